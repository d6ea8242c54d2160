//! `bad-amount`: an amount that makes no sense is accepted, and spoils a stored number.
//!
//! Two ordinary amounts show that the number follows the argument, and which way. A total that merely falls below
//! zero may be an overdraft, so that is not reported.

use std::sync::LazyLock;

use regex::Regex;
use serde_json::{Value, json};

use super::history::{Call, History, Write};
use crate::base::text::has_word;
use crate::checks::{Detector, distinct};
use crate::lexicon::failure::regex;
use crate::model::violation::{Check, Violation};
use crate::schema::Slot;
use crate::tactics::records::RECORDS;
use crate::tactics::records::kind::filled;
use crate::tactics::records::meaning::{is_amount, is_count};
use crate::tactics::records::reading::{Figures, content, figures};

pub const DETECTOR: Detector = Detector {
    oracle: |case| distinct(History::of(case).writes().filter_map(|write| judge(&write)).collect()),
    tactics: &[&RECORDS],
    #[cfg(test)]
    examples: tests::examples,
};

const HUGE: f64 = i32::MAX as f64;
/// Names of a change that may go either way.
const SIGNED_WORDS: [&str; 11] = [
    "adjust",
    "adjustment",
    "change",
    "delta",
    "modify",
    "offset",
    "correct",
    "correction",
    "transaction",
    "entry",
    "increment",
];

static ALLOWS_A_SIGN: LazyLock<Regex> = LazyLock::new(|| {
    regex(r"(?i)negative|\bsigned|minus|\+/-|±|[\s(]-\d|\bor (subtract|remove|decrease|debit|withdraw)")
});
static FORBIDS_A_SIGN: LazyLock<Regex> =
    LazyLock::new(|| regex(r"(?i)(non-?|not |not be |never |no )negative"));

/// One number of one view, around one write.
struct Move {
    amount: f64,
    before: Option<f64>,
    after: f64,
}

fn judge(write: &Write) -> Option<Violation> {
    let call = write.call;
    let is_odd = |amount: f64| amount < 0.0 || amount.fract() != 0.0 || amount >= HUGE;
    let (slot, amount) = filled(call.tool, &call.exchange.sent)
        .filter_map(|(slot, value)| Some((slot, value.as_f64().filter(|it| is_odd(*it))?)))
        .find(|(slot, _)| is_amount(call.tool, slot) && call.exchange.worked())?;
    if amount < 0.0 && may_be_negative(call, slot) {
        return None;
    }
    let amount_of = |write: &Write| write.call.exchange.sent.pointer(&slot.pointer)?.as_f64();
    let is_ordinary = |earlier: &Write| {
        earlier.call.varies(call, &slot.pointer)
            && earlier.is_sound()
            && amount_of(earlier).is_some_and(|it| it > 0.0 && !is_odd(it))
    };
    let mut ordinary = write.earlier().filter(is_ordinary);
    let controls = [ordinary.next()?, ordinary.next()?];
    let (read, label, harm) = write.after.iter().find_map(|read| {
        let readings = [&controls[0], &controls[1], write].map(|write| readings(write, read));
        readings[2].as_ref()?.1.keys().find_map(|key| {
            let moves =
                [&controls[0], &controls[1], write].into_iter().zip(&readings).map(|(write, readings)| {
                    let (before, after) = readings.as_ref()?;
                    Some(Move {
                        amount: amount_of(write)?,
                        before: before.get(key).copied(),
                        after: *after.get(key)?,
                    })
                });
            Some((read, key.0.clone(), harm(&moves.collect::<Option<Vec<_>>>()?, slot)?))
        })
    })?;
    let (writer, reader) = (&call.tool.name, &read.tool.name);
    let sort = if amount < 0.0 {
        "negative"
    } else if amount >= HUGE {
        "huge"
    } else {
        "fractional"
    };
    let message = format!("{writer} accepts a {sort} `{}`, and a stored number {harm}", slot.name);
    let details =
        format!("After `{}` was {}, see `{label}` in {reader}: {}", slot.name, json!(amount), read.quoted());
    let start = controls[1].before.first().unwrap_or(controls[1].call).index;
    let violation = Violation::new(Check::BadAmount, call.index, writer, &slot.name, message);
    Some(violation.with_details(details).resting_on(start..=read.index))
}

fn may_be_negative(call: &Call, slot: &Slot) -> bool {
    let texts = format!("{}\n{}", call.tool.description(), slot.description);
    let bounds = &call.tool.input_schema()["properties"][&slot.name];
    let is_below_zero = |value: &Value| value.as_f64().is_some_and(|it| it < 0.0 && it > -HUGE);
    ALLOWS_A_SIGN.is_match(&FORBIDS_A_SIGN.replace_all(&texts, ""))
        || has_word(&format!("{} {}", call.tool.name, slot.name), &SIGNED_WORDS)
        || slot.examples.iter().chain([&bounds["minimum"], &bounds["exclusiveMinimum"]]).any(is_below_zero)
}

/// The numbers of a view like this one, before and after the write.
fn readings(write: &Write, view: &Call) -> Option<(Figures, Figures)> {
    let read = |call: &Call| figures(&write.record_in(call).unwrap_or_else(|| content(call.exchange)));
    let after = write.after.iter().find(|read| read.is_twin_of(view) && read.exchange.worked())?;
    let before = write.before.iter().rfind(|read| read.repeats(after) && read.exchange.worked());
    Some((before.map(read).unwrap_or_default(), read(after)))
}

/// What the last move did, if the two before it show that the number follows the amount.
fn harm(moves: &[Move], slot: &Slot) -> Option<&'static str> {
    let [first, second, odd] = moves else { return None };
    if first.amount == second.amount {
        return None;
    }
    if moves.iter().all(|it| it.after == it.amount) {
        return (odd.amount < 0.0 && is_count(slot)).then_some("reads as negative");
    }
    let rate = |it: &Move| Some((it.after - it.before?) / it.amount).filter(|rate| rate.is_normal());
    let (rate, other_rate) = (rate(first)?, rate(second)?);
    let before = odd.before.filter(|it| it.is_finite() && (rate / other_rate - 1.0).abs() < 1e-6)?;
    match odd.after {
        after if !after.is_finite() => Some("is no longer a number"),
        after if (after - before) * rate < 0.0 => Some("moves the wrong way"),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::checks::Examples;
    use crate::checks::state::test_steps::{by_id, on_records};
    use crate::target::case_builder::CaseBuilder;

    fn withdrawing(description: &str, amount: f64, balance: &str) -> CaseBuilder {
        let schema = json!({"properties": {"amount": {"type": "number", "description": description}}});
        let built =
            on_records(&["get_account"]).with_tool(json!({"name": "withdraw", "inputSchema": schema}));
        let built = built.saying("get_account", by_id(0), "Balance: 100");
        [(7.0, "93"), (3.0, "90"), (amount, balance)].into_iter().fold(built, |built, (amount, balance)| {
            let built = built.saying("withdraw", json!({"id": by_id(0)["id"], "amount": amount}), "ok");
            built.saying("get_account", by_id(0), &format!("Balance: {balance}"))
        })
    }

    pub fn examples() -> Examples {
        Examples {
            fires: withdrawing("", -5.0, "95"),
            near_miss: withdrawing("Negative for a refund", -5.0, "95"),
        }
    }

    #[test]
    fn an_overdraft_passes_but_a_number_that_is_lost_does_not() {
        let fires = |built: CaseBuilder| !(DETECTOR.oracle)(&built.case()).is_empty();
        assert!(!fires(withdrawing("", 3e9, "-2999999910")));
        assert!(!fires(withdrawing("", -5.0, "85")));
        assert!(fires(withdrawing("", 3e9, "1294967386")));
        assert!(fires(withdrawing("", 0.5, "NaN")));
        assert!(fires(withdrawing("Must be non-negative", -5.0, "95")));
    }
}
