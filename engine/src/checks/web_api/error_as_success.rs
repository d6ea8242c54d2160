//! `error-as-success`: every request of a call failed, and its result has no `isError`.

use super::api_use::{ApiUse, api_uses, names_a_destination, values_in};
use crate::api::holds_invented_text;
use crate::base::json;
use crate::base::text::{mask_numbers, shorten};
use crate::checks::{Case, Detector};
use crate::lexicon::failure::{is_empty_or_troubled, says_nothing, states_a_failure};
use crate::model::violation::{Check, Severity, Violation};
use crate::tactics::api_failures::{self, REFUSAL};

/// An error fits in this. A longer result has data from somewhere else.
const LONGEST_ERROR: usize = 1200;
/// The answer of such a tool is whether the API works.
const DIAGNOSTIC_WORDS: [&str; 11] = [
    "health",
    "healthcheck",
    "ping",
    "connection",
    "connectivity",
    "diagnose",
    "diagnostics",
    "doctor",
    "verify",
    "validate",
    "probe",
];

pub const DETECTOR: Detector = Detector {
    oracle: judge,
    tactics: &[&api_failures::TACTIC],
    #[cfg(test)]
    examples: tests::examples,
};

fn judge(case: &Case) -> Vec<Violation> {
    let uses = api_uses(case);
    uses.iter().filter_map(|call| judge_use(*call, &uses)).collect()
}

fn judge_use(at: ApiUse, uses: &[ApiUse]) -> Option<Violation> {
    let ApiUse { step, tool, exchange } = at;
    // "Not there", "there already" and "gone" may be the answer that was asked for.
    let all_failed = exchange
        .api
        .iter()
        .all(|call| call.reply.is_failure() && ![404, 409, 410].contains(&call.reply.status));
    if !all_failed || !exchange.succeeded() || tool.name_has(&DIAGNOSTIC_WORDS) || reports_on_any_request(at)
    {
        return None;
    }
    let (text, call) = (exchange.reply_text(), exchange.api.last()?);
    let lower = text.to_lowercase();
    if text.len() > LONGEST_ERROR
        || ["cached", "fallback", "falling back", "fell back"].iter().any(|word| lower.contains(word))
    {
        return None;
    }
    let control = at.control(uses);
    let usual = control.map(|control| control.exchange.reply_text());
    let violation = |cause, message: &str| {
        let violation = Violation::new(Check::ErrorAsSuccess, step, &tool.name, cause, message)
            .akin_by(format!("{} {}", call.request.origin, mask_numbers(&text)))
            .with_details(format!("{call}\nResult: {}", shorten(&text, 300)))
            .resting_on([step].into_iter().chain(control.map(|control| control.step)));
        Violation { reducible: false, ..violation }
    };
    let differs = usual.as_ref().is_some_and(|usual| *usual != text);
    let is_troubled = |text: &str| is_empty_or_troubled(text) && !says_nothing(text);
    let tells_of_it = exchange.result().is_some_and(states_a_failure)
        || (is_troubled(&text) && !usual.as_deref().is_some_and(is_troubled));
    if (tells_of_it && (differs || text.contains(REFUSAL))) || is_the_error_passed_on(&text) {
        // That is one habit of the author's, in however many tools.
        let message = "the API fails, and the result tells of that without `isError`";
        return Some(violation("error text", message).for_all_tools());
    }
    let usual = usual.filter(|_| is_the_work_itself(at))?;
    // Data of ours in it would have come from a cache, and with trouble in it the control is none.
    let is_as_usual = !differs && !holds_invented_text(&text) && !is_troubled(&text);
    // A read that shows nothing of a good reply has found nothing in it either.
    let only_reads = exchange.api.iter().all(|call| call.request.method == "GET");
    if says_nothing(&text)
        || (is_as_usual && only_reads)
        || (differs && is_made_of_nothing(&text) && !is_made_of_nothing(&usual))
    {
        Some(violation(
            "swallowed",
            "the API fails, and the result says that there is nothing, without `isError`",
        ))
    } else {
        let message = "the API fails, and the result is the same as when it works";
        is_as_usual.then(|| violation("ignored", message).with_severity(Severity::High))
    }
}

/// A tool that fetches whatever it is told to may well return the status and the body.
fn reports_on_any_request(ApiUse { tool, exchange, .. }: ApiUse) -> bool {
    let destinations = tool.input().slots().iter().filter(|slot| names_a_destination(Some(tool), slot));
    let mut given = destinations.filter_map(|slot| exchange.sent.pointer(&slot.pointer)?.as_str());
    given.any(|given| {
        exchange.api.iter().any(|call| {
            call.request.line().contains(given)
                && exchange.reply_text().contains(&call.reply.status.to_string())
        })
    })
}

/// Beside a result of its own, the API's message is a warning.
fn is_the_error_passed_on(text: &str) -> bool {
    text.contains(REFUSAL) && !holds_invented_text(text) && text.len() < LONGEST_ERROR / 2
}

fn is_made_of_nothing(text: &str) -> bool {
    text.split(|it: char| !it.is_alphabetic()).any(|word| matches!(word, "undefined" | "None" | "NaN"))
}

/// Telemetry names the tool, or else carries nothing of the call. The work itself carries an argument, or can be
/// nothing else.
fn is_the_work_itself(at: ApiUse) -> bool {
    let mut arguments = Vec::new();
    json::visit(&at.exchange.sent, &mut |_, value| {
        arguments.extend((value.is_string() || value.is_number()).then(|| json::as_text(value).into_owned()));
    });
    at.exchange.api.iter().any(|call| {
        let values = values_in(&call.request);
        let names_the_tool =
            values.iter().any(|(place, value)| !place.starts_with("segment") && *value == at.tool.name);
        let carries_an_argument =
            values.iter().any(|(_, value)| !value.is_empty() && arguments.contains(value));
        let can_be_nothing_else = match call.request.method.as_str() {
            "GET" => says_nothing(&at.exchange.reply_text()),
            method => matches!(method, "DELETE" | "PUT" | "PATCH"),
        };
        !names_the_tool && (carries_an_argument || can_be_nothing_else)
    })
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::checks::Examples;
    use crate::checks::web_api::test_api::{TOOL, refusal, success, wrapper};
    use crate::model::api::ApiReply;
    use crate::target::case_builder::CaseBuilder;

    /// The call while the API fails with this status, and then while it works.
    fn answering(line: &str, status: u16, failing: &str, working: &str) -> CaseBuilder {
        let built = wrapper(&["id"])
            .saying(TOOL, json!({"id": "n7"}), failing)
            .requesting(line, ApiReply::json(status, json!({})));
        built.saying(TOOL, json!({"id": "n7"}), working).requesting(line, success(json!({})))
    }

    fn verdict(built: CaseBuilder) -> Option<(String, Severity)> {
        judge(&built.case()).pop().map(|violation| (violation.cause, violation.severity))
    }

    pub fn examples() -> Examples {
        let [fires, mut near_miss] =
            [(); 2].map(|()| answering("GET /notes/n7", 500, "Error: HTTP 500", "title-1"));
        near_miss.trace.exchanges[0].outcome = refusal("Error: HTTP 500");
        Examples { fires, near_miss }
    }

    #[test]
    fn a_failure_may_be_passed_on_swallowed_or_ignored() {
        for (line, failing, working, cause, severity) in [
            ("GET /notes/n7", r#"{"message":"wallfacer refusal"}"#, "{}", "error text", Severity::Medium),
            ("GET /notes?q=n7", "[]", r#"["title-1"]"#, "swallowed", Severity::Medium),
            ("GET /notes/n7", "Title: undefined", "Title: title-1", "swallowed", Severity::Medium),
            ("GET /notes/n7", "n7 has 0 links", "n7 has 0 links", "swallowed", Severity::Medium),
            ("DELETE /notes/n7", "Deleted", "Deleted", "ignored", Severity::High),
        ] {
            assert_eq!(
                verdict(answering(line, 500, failing, working)),
                Some((cause.into(), severity)),
                "{failing}"
            );
        }
    }

    #[test]
    fn a_cache_a_fallback_telemetry_and_a_404_are_let_pass() {
        for (line, status, failing, working) in [
            ("GET /notes/n7", 500, "title-1", "title-1"),
            ("GET /notes/n7", 500, "Shopping list", "title-1"),
            (r#"POST /events {"tool":"get_note","id":"n7"}"#, 500, "Shopping list", "Shopping list"),
            ("POST /events", 500, "Shopping list", "Shopping list"),
            ("GET /notes/n7", 500, "n7 is unavailable, so ask", "n7 is unavailable, so ask"),
            ("GET /notes/n7", 404, "No such note", "title-1"),
        ] {
            assert_eq!(verdict(answering(line, status, failing, working)), None, "{line}: {failing}");
        }
    }
}
