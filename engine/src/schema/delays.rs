//! How long a call's arguments ask the server to wait.

use std::time::Duration;

use serde_json::Value;

use super::{Role, Schema, Slot};
use crate::base::json;
use crate::base::text::name_words;
use crate::lexicon::role::is_among;

/// The longest requested delay that we wait for. Silence beyond it suggests a hang.
const SHORT_SECONDS: f64 = 2.0;

impl Schema {
    /// The longest that these arguments ask the server to wait, or allow it to. `None` if that is long, or
    /// unknown, as is the default of a delay that was left out.
    pub fn short_wait(&self, arguments: &Value) -> Option<Duration> {
        let mut delays = self.slots().iter().filter(|slot| slot.role == Role::Delay).peekable();
        if delays.peek().is_none() {
            return Some(Duration::ZERO);
        }
        if delays.any(|slot| arguments.pointer(&slot.pointer).is_none()) {
            return None;
        }
        let (mut limits, mut pauses, mut repeats) = (0.0, 0.0, 1.0_f64);
        json::visit(arguments, &mut |pointer, value| match self.slot_at(pointer) {
            Some(slot) if slot.role == Role::Delay => {
                let total = if slot.is_time_limit() { &mut limits } else { &mut pauses };
                *total += seconds(slot, value).unwrap_or(f64::INFINITY);
            }
            // A pause may be taken once for each of some count.
            _ => repeats = repeats.max(value.as_f64().unwrap_or_default()),
        });
        let total = limits + pauses * repeats;
        (total <= SHORT_SECONDS).then(|| Duration::from_secs_f64(total))
    }
}

fn seconds(slot: &Slot, value: &Value) -> Option<f64> {
    let text = json::as_text(value);
    let digits = text.trim().trim_end_matches(char::is_alphabetic);
    let unit = match &text.trim()[digits.len()..] {
        "" => unit_of(slot),
        "s" => 1.0,
        "ms" => 0.001,
        _ => return None,
    };
    let amount: f64 = digits.parse().ok()?;
    // By custom, a limit of 0 is no limit, and a negative wait is an endless one.
    (amount > 0.0 || (amount == 0.0 && !slot.is_time_limit())).then_some(amount.abs() * unit)
}

/// In seconds. Units of a minute and over are all too long to sit out.
fn unit_of(slot: &Slot) -> f64 {
    let names = |units: &str| {
        name_words(&format!("{} {}", slot.name, slot.description)).iter().any(|word| is_among(word, units))
    };
    if slot.counts_milliseconds() {
        0.001
    } else if names("minute min hour day") && !names("second sec") {
        60.0
    } else {
        1.0
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn milliseconds(name: &str, arguments: Value) -> Option<u128> {
        let schema = Schema::lenient(&json!({"properties": {name: {}, "times": {"type": "integer"}}}));
        schema.short_wait(&arguments).map(|wait| wait.as_millis())
    }

    #[test]
    fn a_wait_is_read_in_its_unit_and_a_pause_may_be_repeated() {
        assert_eq!(milliseconds("title", json!({"times": 50})), Some(0));
        assert_eq!(milliseconds("timeout", json!({"timeout": 1, "times": 50})), Some(1000));
        assert_eq!(milliseconds("timeout_ms", json!({"timeout_ms": 500})), Some(500));
        assert_eq!(milliseconds("delay", json!({"delay": "250ms", "times": 2})), Some(500));
        assert_eq!(milliseconds("delay", json!({"delay": 0, "times": 50})), Some(0));
    }

    #[test]
    fn a_long_or_unknown_wait_is_not_short() {
        for timeout in [json!(30), json!(0), json!(-1), json!(null), json!("soon")] {
            assert_eq!(milliseconds("timeout", json!({"timeout": timeout})), None);
        }
        assert_eq!(milliseconds("timeout", json!({})), None);
        assert_eq!(milliseconds("timeout_minutes", json!({"timeout_minutes": 1})), None);
        assert_eq!(milliseconds("delay", json!({"delay": 1, "times": 50})), None);
    }
}
