//! `unhandled-exception`: a programming error left the server's own code.
//!
//! The probe decides what is one: see `harness/probes/`. An SDK turns it into an error reply, so without a probe
//! it looks like any refusal.

use crate::base::faulty_line::FaultyLine;
use crate::base::path::file_name;
use crate::base::text::shorten;
use crate::checks::Case;
use crate::checks::Detector;
use crate::model::observation::Exception;
use crate::model::program::{Action, Step};
use crate::model::trace::Exchange;
use crate::model::violation::{Check, Location, Severity, Violation};

pub const DETECTOR: Detector = Detector {
    oracle: judge,
    tactics: &[],
    #[cfg(test)]
    examples: tests::examples,
};

pub fn judge(case: &Case) -> Vec<Violation> {
    let mut violations = Vec::new();
    let mut has_loose_end = false;
    for (index, step, exchange) in case.steps() {
        // The handler of a message that we did not see through may still be running, and fail at any time.
        let may_be_anothers = has_loose_end;
        has_loose_end |=
            matches!(step.action, Action::Raw { .. }) || (step.awaits_reply() && exchange.reply().is_none());
        // With several calls in flight, there is no telling which one an error belongs to.
        if step.parallel || (index > 0 && case.program.steps[index - 1].parallel) {
            continue;
        }
        // If the call succeeded, something dealt with the error. If the process ended, that is a `crash`.
        let ended = case.trace.exit.as_ref().is_some_and(|exit| exit.step == index);
        let own = exchange
            .exceptions
            .iter()
            .rfind(|exception| !may_be_anothers || exception.is_quoted_by(exchange));
        // `upstream-reply` judges what a failure of the API leads to.
        let api_failed = exchange.api.iter().any(|call| call.reply.is_failure());
        if let Some(exception) = own.filter(|_| exchange.refused() && !ended && !api_failed) {
            violations.push(violation(case.subject(index), index, exception, is_legal(case, step, exchange)));
        }
    }
    violations
}

/// Whether a client that follows the catalog could have sent it.
fn is_legal(case: &Case, step: &Step, exchange: &Exchange) -> bool {
    let sent = &exchange.sent;
    match (step.tool(), step.subject()) {
        (Some(name), _) => case.catalog.tool(name).is_some_and(|tool| tool.input().is_valid(sent)),
        (None, "prompts/get") => case.catalog.prompts.iter().any(|prompt| {
            let mut declared = prompt["arguments"].as_array().into_iter().flatten();
            prompt["name"] == sent["name"]
                && declared.all(|argument| {
                    let given = &sent["arguments"][argument["name"].as_str().unwrap_or_default()];
                    given.is_string() || (given.is_null() && argument["required"] != true)
                })
        }),
        (None, "resources/read") => sent["uri"].is_string(),
        _ => false,
    }
}

fn violation(subject: &str, step: usize, exception: &Exception, is_legal: bool) -> Violation {
    let Exception { kind, message, file, line, function } = exception;
    let name = file_name(file);
    // Illegal input trips every line that reads an argument, for the one reason that nothing validates it.
    let cause = if is_legal { format!("{kind} in {name}:{line}") } else { "unvalidated input".to_owned() };
    let circumstance = if is_legal { "" } else { ", on input that the server should have refused" };
    let summary = format!("{kind} at {name}:{line} is not handled{circumstance}: {}", shorten(message, 120));
    let violation = Violation::new(Check::UnhandledException, step, subject, cause, summary)
        .with_details(format!("{kind}: {message}\n  in {function} at {file}:{line}"))
        .for_all_tools();
    Violation {
        location: Some(Location { file: file.clone(), line: *line }),
        faulty_line: FaultyLine::new(kind, file, function).filter(|_| is_legal),
        severity: if is_legal { violation.severity } else { Severity::Low },
        ..violation
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;
    use crate::checks::Examples;
    use crate::model::trace::{Exit, Outcome};
    use crate::target::case_builder::CaseBuilder;

    fn raising(arguments: Value, outcome: Outcome) -> CaseBuilder {
        let schema = json!({"type": "object", "properties": {"key": {"type": "string"}}});
        let message = arguments["key"].to_string();
        let tool = json!({"name": "get", "inputSchema": schema});
        let mut builder = CaseBuilder::default().with_tool(tool).ending("get", arguments, outcome);
        let (kind, file, function) = ("KeyError".into(), "src/app.py".into(), "get".into());
        builder.trace.exchanges[0].exceptions.push(Exception { kind, message, file, line: 7, function });
        builder
    }

    fn refusal() -> Outcome {
        Outcome::Result(json!({"isError": true}))
    }

    pub fn examples() -> Examples {
        let ending = |outcome| raising(json!({"key": "a"}), outcome);
        Examples { fires: ending(refusal()), near_miss: ending(Outcome::Result(json!({"content": []}))) }
    }

    #[test]
    fn one_line_is_one_bug_whatever_the_input() {
        let [first, second] =
            ["a", "b"].map(|key| judge(&raising(json!({"key": key}), refusal()).case()).remove(0));
        assert_eq!(first.id(), second.id());
        assert_eq!(first.severity, Severity::Medium);
        assert_eq!(first.location, Some(Location { file: "src/app.py".into(), line: 7 }));
    }

    #[test]
    fn arguments_that_break_the_schema_make_it_a_lesser_bug() {
        let illegal = judge(&raising(json!({"key": 1}), refusal()).case()).remove(0);
        assert_eq!(illegal.severity, Severity::Low);
        assert_ne!(illegal.id(), judge(&raising(json!({"key": "a"}), refusal()).case())[0].id());
    }

    #[test]
    fn an_error_that_the_call_survived_or_the_process_did_not_is_none() {
        assert!(judge(&raising(json!({}), Outcome::Result(json!({}))).case()).is_empty());
        let mut crashed = raising(json!({}), refusal());
        crashed.trace.exit = Some(Exit::default());
        assert!(judge(&crashed.case()).is_empty());
    }

    #[test]
    fn after_a_raw_message_a_call_is_blamed_only_for_an_error_that_its_reply_quotes() {
        let blamed = |reply: &str| {
            let mut builder = raising(json!({"key": "a"}), Outcome::Error(json!({"message": reply})));
            builder.program.steps.insert(0, Action::Raw { message: json!({"method": "tools/call"}) }.into());
            builder.trace.exchanges.insert(0, Exchange { outcome: Outcome::Sent, ..Exchange::default() });
            judge(&builder.case()).len()
        };
        assert_eq!([blamed("the database is down"), blamed("KeyError: \"a\"")], [0, 1]);
    }
}
