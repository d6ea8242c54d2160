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
        return Vec::from_iter(
            modern::judge_first_request(turn, earlier).or_else(|| modern::judge_meta(turn)),
        );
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
    of_layout.into_iter().chain(of_method).chain(declared_but_missing(turn, reply)).collect()
}

/// A method that a capability stands for is not there.
fn declared_but_missing(turn: &Turn, reply: &Value) -> Option<Violation> {
    // A server of both eras may declare other things in each.
    let catalog = turn.case.catalog;
    if turn.error_code() != Some(METHOD_NOT_FOUND)
        || turn.exchange.revision != Some(catalog.default_revision())
    {
        return None;
    }
    let capabilities = &catalog.greeting["capabilities"];
    let is_set =
        |pointer: &&str| capabilities.pointer(pointer).is_some_and(|it| it.is_object() || it == true);
    let pointers: &[&str] = match (turn.method(), turn.is_modern()) {
        ("completion/complete", _) => &["/completions"],
        ("logging/setLevel", false) => &["/logging"],
        ("resources/subscribe" | "resources/unsubscribe", false) => &["/resources/subscribe"],
        ("tasks/list", false) => &["/tasks/list"],
        ("tasks/cancel", false) => &["/tasks/cancel"],
        ("subscriptions/listen", true) => {
            &["/tools/listChanged", "/prompts/listChanged", "/resources/listChanged", "/resources/subscribe"]
        }
        _ => return None,
    };
    let cause = format!("`{}` is not implemented, though a capability promises it", turn.method());
    pointers.iter().any(is_set).then(|| turn.should(cause, reply))
}

fn tool_call(turn: &Turn, reply: &Value) -> Option<Violation> {
    if turn.step.tool() == Some(UNKNOWN_TOOL) {
        return turn.exchange.worked().then(|| turn.should("a call to an unknown tool succeeds", reply));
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

pub(super) fn is_properly_refused(turn: &Turn) -> bool {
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
