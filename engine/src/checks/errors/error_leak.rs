//! `error-leak`: a reply holds a stack trace of the server.

use serde_json::Value;

use crate::base::backtrace::Backtrace;
use crate::base::json;
use crate::base::text::{name_words, shorten};
use crate::checks::Case;
use crate::checks::Detector;
use crate::lexicon::purpose::singular;
use crate::model::effect::Effect;
use crate::model::program::Step;
use crate::model::trace::Exchange;
use crate::model::violation::{Check, Proof, Violation};
use crate::schema::{Role, Slot};
use crate::tactics::api_failures;

pub const DETECTOR: Detector = Detector {
    oracle: judge,
    tactics: &[&api_failures::TACTIC],
    #[cfg(test)]
    examples: tests::examples,
};

const LOG_WORDS: [&str; 9] =
    ["log", "trace", "traceback", "stacktrace", "backtrace", "exception", "crash", "stderr", "console"];

pub fn judge(case: &Case) -> Vec<Violation> {
    let judge_step = |(index, step, exchange): (usize, &Step, &Exchange)| {
        let (text, backtrace) = leaked_trace(exchange)?;
        let is_data = (exchange.succeeded() && may_return_logs(case, step)) || is_of_a_child(exchange, &text);
        if is_data
            || backtrace.is_of_submitted_code()
            || json::mentions(&exchange.sent, &backtrace.frame.file)
        {
            return None;
        }
        let message = format!("a reply shows a stack trace: {}", backtrace.title());
        // However many different errors it shows, one handler prints them all.
        let violation = Violation::new(Check::ErrorLeak, index, case.subject(index), "stack trace", message);
        let violation = violation.akin_by(backtrace.identity());
        Some(Violation {
            location: Some(backtrace.location()),
            proof: if exchange.succeeded() { Proof::OwnCode } else { Proof::Recurs },
            ..violation.with_details(shorten(&text, 4000))
        })
    };
    case.steps().filter_map(judge_step).collect()
}

fn leaked_trace(exchange: &Exchange) -> Option<(String, Backtrace)> {
    let reply = exchange.reply().filter(|reply| may_hold_frames(reply) && !exchange.worked())?;
    let mut leak = None;
    json::visit_embedded(reply, &mut |_, value| {
        if let Some(text) = value.as_str().filter(|_| leak.is_none() && may_hold_frames(value)) {
            leak = Backtrace::find(text).map(|backtrace| (text.to_owned(), backtrace));
        }
    });
    leak
}

/// Spares nearly every reply the cost of parsing. The signs also show in JSON that a string holds.
fn may_hold_frames(value: &Value) -> bool {
    const SHORTEST_TRACE: usize = 16;
    match value {
        Value::String(text) => {
            text.len() >= SHORTEST_TRACE
                && (text.contains('\n') || text.contains("\\n"))
                && ["File \"", "File \\", "  at ", "\tat ", "\\tat ", "panic"]
                    .iter()
                    .any(|sign| text.contains(sign))
        }
        Value::Array(items) => items.iter().any(may_hold_frames),
        Value::Object(members) => members.values().any(may_hold_frames),
        _ => false,
    }
}

/// A file, a resource, a command's output or a log may hold anybody's trace.
fn may_return_logs(case: &Case, step: &Step) -> bool {
    let fetches = |slot: &Slot| matches!(slot.role, Role::Path | Role::Command | Role::Url);
    step.tool().and_then(|name| case.catalog.tool(name)).is_none_or(|tool| {
        let is_about =
            |text: &str| name_words(text).iter().any(|word| LOG_WORDS.contains(&singular(word).as_str()));
        // Later sentences tell of the tool's own errors.
        let summary = tool.description().trim_start().split(['.', '\n']).next().unwrap_or_default();
        tool.input().slots().iter().any(fetches) || is_about(&tool.name) || is_about(summary)
    })
}

/// The call ran a program, and the trace does not lead through the code that started it.
fn is_of_a_child(exchange: &Exchange, trace: &str) -> bool {
    exchange.effects.iter().any(|effect| matches!(effect, Effect::Ran { .. }))
        && exchange.exceptions.is_empty()
        && !["subprocess.py", "child_process"].iter().any(|launcher| trace.contains(launcher))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::checks::Examples;
    use crate::model::trace::Outcome;
    use crate::target::case_builder::CaseBuilder;

    const TRACE: &str =
        "Traceback (most recent call last):\n  File \"/app/s.py\", line 3, in due\n    x[0]\nKeyError: 0";

    fn fires(arguments: Value, text: &str) -> bool {
        let name = arguments.as_object().unwrap().keys().next().unwrap().clone();
        let tool = json!({"name": "due", "inputSchema": {"properties": {name: {"type": "string"}}}});
        !judge(&CaseBuilder::default().with_tool(tool).saying("due", arguments, text).case()).is_empty()
    }

    pub fn examples() -> Examples {
        let titled = |title| {
            CaseBuilder::default().with_tool(json!({"name": "due"})).saying(
                "due",
                json!({"title": title}),
                TRACE,
            )
        };
        Examples { fires: titled("a"), near_miss: titled(TRACE) }
    }

    #[test]
    fn a_trace_in_a_reply_is_a_leak() {
        assert!(fires(json!({"title": "a"}), TRACE));
        assert!(fires(json!({"title": "a"}), &json!({"error": TRACE}).to_string()));
        let java = "java.lang.NullPointerException\n\tat shop.Till.add(Till.java:7)";
        assert!(fires(json!({"title": "a"}), &json!({"error": java}).to_string()));
    }

    #[test]
    fn an_echo_a_file_and_a_bare_message_are_not() {
        assert!(!fires(json!({"title": TRACE}), TRACE));
        assert!(!fires(json!({"path": "app.log"}), TRACE));
        assert!(!fires(json!({"title": "a"}), "KeyError: 0"));
    }

    #[test]
    fn a_log_that_a_tool_exists_to_return_is_no_leak_but_its_own_failure_is() {
        let leaks = |name: &str, description: &str, is_error: bool| {
            let reply = json!({"isError": is_error, "content": [{"type": "text", "text": TRACE}]});
            let builder = CaseBuilder::default().with_tool(json!({"name": name, "description": description}));
            !judge(&builder.ending(name, json!({}), Outcome::Result(reply)).case()).is_empty()
        };
        assert!(!leaks("podLogs", "", false));
        assert!(!leaks("last_failure", "Shows the stack trace of a job.", false));
        assert!(leaks("podLogs", "", true));
        assert!(leaks("add", "Adds. Raises an exception on overflow.", false));
    }

    #[test]
    fn the_trace_of_a_program_that_the_call_ran_is_no_leak() {
        let leaks = |trace: &str| {
            let mut builder =
                CaseBuilder::default().ending("check", json!({}), Outcome::Error(json!({"message": trace})));
            builder.trace.exchanges[0]
                .effects
                .push(Effect::Ran { program: "pytest".into(), arguments: vec![] });
            !judge(&builder.case()).is_empty()
        };
        assert!(!leaks(TRACE));
        assert!(leaks(
            &TRACE.replace("KeyError", "  File \"/usr/lib/python3/subprocess.py\", line 9, in run\nKeyError")
        ));
    }
}
