//! `slow-input`: the server's processor time grows much faster than a text does.
//!
//! The evidence is four calls: a harmless text of full length, and then the suspect at a quarter, half and all of it.

mod ladder;
mod place;

use std::collections::BTreeSet;
use std::time::Duration;

use crate::base::json;
use crate::base::text::shorten;
use crate::checks::{Case, Detector};
use crate::model::api::ApiCall;
use crate::model::trace::Exchange;
use crate::model::usage::Measure;
use crate::model::violation::{Check, Severity, Violation};

pub const DETECTOR: Detector = Detector {
    oracle: |case| Vec::from_iter(judge(case)),
    tactics: &[&ladder::TACTIC],
    #[cfg(test)]
    examples: tests::examples,
};

/// In bytes. A larger input is not small.
const LONGEST_TEXT: usize = 64 << 10;
/// For what surrounds the text.
const SLACK: usize = 2 << 10;
const LONGEST_UNIT: usize = 8;
const SLOW: Duration = Duration::from_millis(250);
/// If a text this short is slow, one that is a little longer stops the server for good.
const SHORT_TEXT: usize = 1 << 10;

fn judge(case: &Case) -> Option<Violation> {
    let steps: &[_; 4] = case.program.steps.last_chunk()?;
    if !steps.iter().all(|step| step.measure == Some(Measure::Cpu) && step.subject() == steps[0].subject()) {
        return None;
    }
    let exchanges: &[Exchange; 4] = case.trace.exchanges.last_chunk()?;
    let [control, quarter, half, whole] = exchanges;
    let times = [control.cpu?, quarter.cpu?, half.cpu?, whole.cpu?];
    let in_a_reply = whole.sent == half.sent;
    let texts =
        exchanges.each_ref().map(|it| if in_a_reply { longest_in_replies(it) } else { longest_in(&it.sent) });
    let sizes = texts.each_ref().map(|(_, text)| text.len());
    let is_a_ladder = sizes[1] < sizes[2]
        && sizes[2] < sizes[3]
        && sizes[3] <= sizes[0].min(4 * sizes[1]).min(LONGEST_TEXT + SLACK)
        && exchanges[..3].iter().all(|it| it.reply().is_some());
    // Four times the text takes four times as long if the work is linear, and sixteen if it is quadratic.
    let is_steep = times[3] >= 8 * times[1] && (whole.stalled() || 2 * times[3] >= 5 * times[2]);
    if !(is_a_ladder && is_steep && times[3] >= SLOW.max(8 * times[0])) {
        return None;
    }
    let index = case.program.steps.len() - 1;
    let (pointer, text) = &texts[3];
    let slot = steps[0].tool().and_then(|name| case.catalog.tool(name)?.input().slot_at(pointer));
    let place = match slot {
        _ if in_a_reply => "a text in the API's reply".to_owned(),
        Some(slot) => format!("`{}`", slot.name),
        None => format!("`{}`", json::last_key(pointer)),
    };
    let [control_ms, quarter_ms, half_ms, whole_ms] = times.map(|time| time.as_millis());
    let unanswered = if whole.stalled() { " and was not answered" } else { "" };
    let details = format!(
        "{:?}\n{} bytes took {quarter_ms} ms, {} took {half_ms} ms, and {} took {whole_ms} ms{unanswered}. \
         A harmless text of that length took {control_ms} ms",
        shorten(text, 80),
        sizes[1],
        sizes[2],
        sizes[3]
    );
    let message = format!("processor time grows much faster than {place} does");
    let severity = if sizes[3] <= SHORT_TEXT { Severity::High } else { Severity::Medium };
    let violation = Violation::new(Check::SlowInput, index, case.subject(index), place, message);
    // Tools that are slow on the same text in an argument of the same name share a pattern or a helper.
    let repeated: BTreeSet<char> = text.chars().skip(text.chars().count() / 2).take(LONGEST_UNIT).collect();
    let violation = violation.akin_by(String::from_iter(repeated));
    Some(Violation { reducible: false, ..violation.with_details(details).with_severity(severity) })
}

/// The longest string, and its pointer.
fn longest_in(value: &serde_json::Value) -> (String, String) {
    let mut longest = (String::new(), String::new());
    json::visit(value, &mut |pointer, node| {
        if let Some(text) = node.as_str().filter(|text| text.len() > longest.1.len()) {
            longest = (pointer.to_owned(), text.to_owned());
        }
    });
    longest
}

fn longest_in_replies(exchange: &Exchange) -> (String, String) {
    let longest = |call: &ApiCall| {
        call.reply.json.as_ref().map_or((String::new(), call.reply.text.clone()), longest_in)
    };
    exchange.api.iter().map(longest).max_by_key(|(_, text)| text.len()).unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::checks::Examples;
    use crate::target::case_builder::CaseBuilder;

    fn taking(milliseconds: [u64; 4], size: usize) -> CaseBuilder {
        let mut built = CaseBuilder::default().with_tool(json!({"name": "trim", "inputSchema": {}}));
        for (time, size) in milliseconds.into_iter().zip([size, size / 4, size / 2, size]) {
            built = built.saying("trim", json!({"text": " ".repeat(size)}), "done");
            built.program.steps.last_mut().unwrap().measure = Some(Measure::Cpu);
            built.trace.exchanges.last_mut().unwrap().cpu = Some(Duration::from_millis(time));
        }
        built
    }

    pub fn examples() -> Examples {
        Examples { fires: taking([2, 40, 150, 600], 40_000), near_miss: taking([2, 150, 300, 600], 40_000) }
    }

    #[test]
    fn the_same_text_makes_kin_whatever_its_length() {
        let group = |size| judge(&taking([2, 40, 150, 600], size).case()).unwrap().group().unwrap();
        assert_eq!(group(40_000), group(30_000));
    }

    #[test]
    fn work_that_any_such_text_takes_or_that_needs_a_large_one_is_let_pass() {
        assert_eq!(judge(&taking([500, 40, 150, 600], 40_000).case()), None);
        assert_eq!(judge(&taking([2, 40, 150, 600], 400_000).case()), None);
        assert_eq!(judge(&taking([1, 10, 40, 160], 40_000).case()), None);
    }
}
