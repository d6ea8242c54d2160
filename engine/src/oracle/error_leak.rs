//! `error-leak`: a reply holds a stack trace of the server.

use serde_json::Value;

use super::Case;
use crate::backtrace::Backtrace;
use crate::catalog::Tool;
use crate::json;
use crate::program::Step;
use crate::schema::Role;
use crate::text::shorten;
use crate::trace::Exchange;
use crate::violation::{Check, Violation};

pub fn judge(case: &Case) -> Vec<Violation> {
    let judge_step = |(index, step, exchange): (usize, &Step, &Exchange)| {
        let (text, backtrace) = leaked_trace(exchange)?;
        let is_data = exchange.succeeded() && may_return_logs(case, step);
        if is_data
            || backtrace.is_of_submitted_code()
            || json::mentions(&exchange.sent, &backtrace.frame.file)
        {
            return None;
        }
        let message = format!("a reply shows a stack trace: {}", backtrace.title());
        // However many different errors it shows, one handler prints them all.
        let violation = Violation::new(Check::ErrorLeak, index, case.subject(index), "stack trace", message);
        Some(Violation {
            location: Some(backtrace.location()),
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

/// A file, a resource or a command's output may hold anybody's trace.
fn may_return_logs(case: &Case, step: &Step) -> bool {
    let schema = step.tool().and_then(|name| case.catalog.tool(name)).map(Tool::input);
    schema.is_none_or(|schema| {
        schema.slots().iter().any(|slot| matches!(slot.role, Role::Path | Role::Command | Role::Url))
    })
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::oracle::scene::Scene;

    const TRACE: &str =
        "Traceback (most recent call last):\n  File \"/app/s.py\", line 3, in due\n    x[0]\nKeyError: 0";

    fn fires(arguments: Value, text: &str) -> bool {
        let name = arguments.as_object().unwrap().keys().next().unwrap().clone();
        let tool = json!({"name": "due", "inputSchema": {"properties": {name: {"type": "string"}}}});
        !judge(&Scene::default().with_tool(tool).saying("due", arguments, text).case()).is_empty()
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
}
