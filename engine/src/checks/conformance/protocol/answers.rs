//! What each method must answer, and how it must refuse.

use serde_json::Value;

use super::{
    INVALID_PARAMS, METHOD_NOT_FOUND, Turn, UNKNOWN_METHOD, UNKNOWN_NAME, UNKNOWN_URI, UNKNOWN_VERSION,
    items, layout, layouts, modern,
};
use crate::model::program::UNKNOWN_TOOL;
use crate::model::revision::Revision;
use crate::model::violation::{Severity, Violation};

const MAX_COMPLETIONS: usize = 100;
const RESOURCE_NOT_FOUND: i64 = -32002;
/// What SDKs make of any exception in a handler, so that an author has no say in it.
const SDK_DEFAULT_CODES: [i64; 2] = [0, -32603];

pub(super) fn judge(turn: &Turn, earlier: &[Turn]) -> Vec<Violation> {
    let Some(reply) = turn.exchange.reply() else { return Vec::new() };
    // Before a handshake, only an attempt at one has a prescribed answer.
    if turn.exchange.revision.is_none() && turn.method() != "initialize" {
        return Vec::from_iter(modern::judge_first_request(turn, earlier));
    }
    let of_layout = turn.final_result().and_then(|result| {
        // SDKs let structured output stand alone, and their clients fill in the empty `content`.
        if result.get("content").is_none() && result.get("structuredContent").is_some() {
            return Some(turn.should("a result has `structuredContent` but no `content`", result));
        }
        layout::judge(turn, "the result", layouts::result(turn.method())?, result)
    });
    let of_method = match turn.method() {
        "tools/call" => tool_call(turn, reply),
        "ping" if !turn.is_modern() && turn.params().is_null() => ping(turn, reply),
        "initialize" if reply["protocolVersion"] == UNKNOWN_VERSION => {
            Some(turn.should("a protocol version that does not exist is echoed as supported", reply))
        }
        "resources/read" if turn.params()["uri"] == UNKNOWN_URI => missing_resource(turn, reply),
        "prompts/get" => prompt(turn, reply),
        "completion/complete" if items(&reply["completion"]["values"]).len() > MAX_COMPLETIONS => {
            Some(turn.must("a completion has more than 100 values", reply).with_severity(Severity::Medium))
        }
        "logging/setLevel" if turn.params()["level"] == UNKNOWN_NAME && turn.error().is_none() => {
            Some(turn.should("an unknown log level is accepted", reply))
        }
        "tasks/get" => task(turn, earlier, reply),
        UNKNOWN_METHOD if turn.params().is_null() => match turn.error_code() {
            None if turn.error().is_none() => {
                Some(turn.must("an unknown method gets a result", reply).with_severity(Severity::Medium))
            }
            // Older SDKs take an unknown method for a known one with bad params.
            None | Some(METHOD_NOT_FOUND | INVALID_PARAMS) => None,
            Some(_) => Some(turn.should("an unknown method gets another code than -32601", reply)),
        },
        _ => None,
    };
    of_layout.into_iter().chain(of_method).collect()
}

fn tool_call(turn: &Turn, reply: &Value) -> Option<Violation> {
    if turn.step.tool() == Some(UNKNOWN_TOOL) {
        return turn.exchange.worked().then(|| turn.should("a call to an unknown tool succeeds", reply));
    }
    if turn.params().get("task").is_some() && reply.get("task").is_some() {
        let is_working = reply["task"]["status"] == "working";
        return layout::judge(turn, "the result", &layouts::CREATED_TASK, reply)
            .or_else(|| (!is_working).then(|| turn.should("a task does not start as `working`", reply)));
    }
    let result = turn.final_result().filter(|result| result.get("structuredContent").is_some())?;
    if !turn.is_since(Revision::V2025_06_18) {
        return None;
    }
    let of_type =
        (!turn.is_modern()).then(|| layout::judge(turn, "the result", &layouts::STRUCTURED_RESULT, result));
    let lacks_text = result["content"].as_array().is_some_and(Vec::is_empty);
    // An SDK turns a returned empty list into no blocks at all.
    let is_empty = |structured: &Value| {
        structured.as_object().is_none_or(|all| {
            all.values().all(|member| member.is_null() || member.as_array().is_some_and(Vec::is_empty))
        })
    };
    of_type.flatten().or_else(|| {
        (lacks_text && !is_empty(&result["structuredContent"]))
            .then(|| turn.should("`structuredContent` is not repeated in a text block", result))
    })
}

fn ping(turn: &Turn, reply: &Value) -> Option<Violation> {
    if turn.error_code() == Some(METHOD_NOT_FOUND) {
        return Some(turn.must("`ping` is not implemented", reply).with_severity(Severity::Medium));
    }
    let mut members = turn.exchange.result()?.as_object()?.keys();
    members
        .any(|key| !matches!(key.as_str(), "_meta" | "resultType"))
        .then(|| turn.should("`ping` gets a result that is not empty", reply))
}

fn missing_resource(turn: &Turn, reply: &Value) -> Option<Violation> {
    if reply["contents"].as_array().is_some_and(Vec::is_empty) {
        let cause = "a missing resource gets empty `contents` rather than an error";
        return Some(if turn.is_modern() { turn.must(cause, reply) } else { turn.should(cause, reply) });
    }
    // SDKs use the newest revision's code in the older ones too.
    let is_known = turn.error_code()? == RESOURCE_NOT_FOUND || is_properly_refused(turn);
    (!is_known).then(|| turn.should("a missing resource gets another code than -32002 or -32602", reply))
}

fn is_properly_refused(turn: &Turn) -> bool {
    turn.error_code().is_some_and(|code| {
        matches!(code, INVALID_PARAMS | METHOD_NOT_FOUND) || SDK_DEFAULT_CODES.contains(&code)
    })
}

fn prompt(turn: &Turn, reply: &Value) -> Option<Violation> {
    let params = turn.params();
    if is_properly_refused(turn) {
        return None;
    }
    if params["name"] == UNKNOWN_NAME {
        return Some(turn.should("an unknown prompt is not refused with -32602", reply));
    }
    let prompt = turn.case.catalog.prompts.iter().find(|prompt| prompt["name"] == params["name"])?;
    let given = params["arguments"].as_object().filter(|given| given.values().all(Value::is_string))?;
    let is_missing = |argument: &Value| {
        argument["required"] == true
            && argument["name"].as_str().is_some_and(|name| !given.contains_key(name))
    };
    let cause = "a missing required prompt argument is not refused with -32602";
    items(&prompt["arguments"]).iter().any(is_missing).then(|| turn.should(cause, reply))
}

fn task(turn: &Turn, earlier: &[Turn], reply: &Value) -> Option<Violation> {
    let id = &turn.params()["taskId"];
    if id == UNKNOWN_NAME {
        return (!is_properly_refused(turn))
            .then(|| turn.should("an unknown task is not refused with -32602", reply));
    }
    let status = turn.exchange.result()?["status"].as_str()?;
    // Parallel requests may be served in either order.
    let before = turn.same_connection(earlier).filter(|other| !other.step.parallel);
    let mut statuses =
        before.filter_map(|other| other.exchange.result()).filter(|task| task["taskId"] == *id);
    statuses
        .any(|task| matches!(task["status"].as_str(), Some(old @ ("completed" | "failed" | "cancelled")) if old != status))
        .then(|| turn.must("a task leaves its final status", reply))
}
