//! The rules that came with the revision that has no handshake.

use serde_json::{Value, json};

use super::{INVALID_PARAMS, METHOD_NOT_FOUND, Turn, UNKNOWN_VERSION, layout, layouts, meta};
use crate::model::catalog::LISTS;
use crate::model::program::Action;
use crate::model::revision::Revision;
use crate::model::violation::{Severity, Violation};
use crate::tactics::protocol::modern_meta;

const HEADER_MISMATCH: i64 = -32020;
const CAPABILITY_MISSING: i64 = -32021;
const VERSION_UNSUPPORTED: i64 = -32022;
const WITHDRAWN_METHODS: [&str; 4] =
    ["ping", "logging/setLevel", "resources/subscribe", "resources/unsubscribe"];
const MAY_ASK_FOR_INPUT: [&str; 3] = ["tools/call", "prompts/get", "resources/read"];

pub(super) fn judge(turn: &Turn) -> Vec<Violation> {
    let Some(reply) = turn.exchange.reply() else { return Vec::new() };
    let params = turn.params();
    // A server of both eras may serve a request as an older revision if its `_meta` is spoiled, or if it is
    // a handshake.
    let version = meta(params, "protocolVersion");
    let has_sound_meta = (params.is_null() || params.is_object())
        && params.get("_meta").is_none_or(Value::is_object)
        && (version.is_null() || version.as_str().and_then(Revision::parse) == turn.exchange.revision);
    if !has_sound_meta || turn.method() == "initialize" {
        return Vec::new();
    }
    if WITHDRAWN_METHODS.contains(&turn.method()) {
        let cause = "a method that this revision withdrew is served";
        return Vec::from_iter(turn.exchange.result().map(|result| turn.should(cause, result)));
    }
    let of_reply = match turn.error_code() {
        Some(code) => error(turn, code, reply),
        // The result inside a task is no response of its own.
        None if turn.error().is_none() && reply.is_object() && turn.exchange.task.is_none() => {
            result(turn, reply)
        }
        None => None,
    };
    let rounds = turn.exchange.messages.iter().map(|message| message.get("result").unwrap_or(message));
    let of_rounds = rounds
        .chain([reply])
        .filter(|round| round["resultType"] == "input_required")
        .find_map(|round| input_required(turn, round));
    of_reply.into_iter().chain(of_rounds).map(Violation::for_all_tools).collect()
}

/// A stock SDK checks the version only until it has served a request, so only the first is judged.
pub(super) fn judge_first_request(turn: &Turn, earlier: &[Turn]) -> Option<Violation> {
    let applies = meta(turn.params(), "protocolVersion") == UNKNOWN_VERSION
        && turn.case.catalog.revisions.contains(&Revision::NEWEST)
        && !meta(turn.params(), "clientCapabilities").is_null()
        && turn.same_connection(earlier).next().is_none();
    let reply = turn.exchange.reply().filter(|_| applies)?;
    match turn.error_code() {
        Some(VERSION_UNSUPPORTED) => error(turn, VERSION_UNSUPPORTED, reply),
        // A server of both eras may take it for a request of the older one that came too early.
        Some(_) => Some(turn.should("an unsupported protocol version gets another code than -32022", reply)),
        None => Some(
            turn.must("an unsupported protocol version is served", reply).with_severity(Severity::Medium),
        ),
    }
}

/// What a request must say about itself, and what it may leave out. Only `server/discover` is judged, since no older
/// revision could serve that.
pub(super) fn judge_meta(turn: &Turn) -> Option<Violation> {
    let is_judged = turn.method() == "server/discover"
        && matches!(turn.step.action, Action::Request { .. })
        && turn.case.catalog.revisions.contains(&Revision::NEWEST);
    let reply = turn.exchange.reply().filter(|_| is_judged)?;
    let (version, capabilities) =
        (meta(turn.params(), "protocolVersion"), meta(turn.params(), "clientCapabilities"));
    if version.is_null() || capabilities.is_null() {
        return turn
            .error()
            .is_none()
            .then(|| turn.should("a request that lacks a required `_meta` key is served", reply));
    }
    let is_sound = *turn.params() == json!({"_meta": modern_meta(Revision::NEWEST.as_str())});
    let cause = "a request without the optional `clientInfo` is refused";
    (is_sound && turn.error_code() == Some(INVALID_PARAMS))
        .then(|| turn.must(cause, reply).with_severity(Severity::Medium))
}

fn error(turn: &Turn, code: i64, error: &Value) -> Option<Violation> {
    let cause = match code {
        METHOD_NOT_FOUND if turn.method() == "server/discover" => "`server/discover` is not implemented",
        -32002 => "an error has the code -32002, which this revision withdrew",
        CAPABILITY_MISSING if !error["data"]["requiredCapabilities"].is_object() => {
            "error -32021 lacks `data.requiredCapabilities`"
        }
        VERSION_UNSUPPORTED if !error["data"]["supported"].is_array() => {
            "error -32022 lacks `data.supported`"
        }
        VERSION_UNSUPPORTED if !error["data"]["requested"].is_string() => {
            return Some(turn.should("error -32022 lacks `data.requested`", error));
        }
        HEADER_MISMATCH | CAPABILITY_MISSING | VERSION_UNSUPPORTED => return None,
        -32099..=-32023 => "an error has a code that the protocol reserves and does not define",
        -32019..=-32000 => return Some(turn.should("an error has a code from -32000 to -32019", error)),
        _ => return None,
    };
    Some(turn.must(cause, error).with_severity(Severity::Medium))
}

fn result(turn: &Turn, result: &Value) -> Option<Violation> {
    match result["resultType"].as_str() {
        Some("complete") => {}
        Some("input_required") => return None,
        Some("task") if turn.client_has("/extensions/io.modelcontextprotocol~1tasks") => return None,
        Some(_) => {
            return Some(turn.must("a result has a `resultType` that the client did not declare", result));
        }
        None => return Some(turn.must("a result lacks `resultType`", result)),
    }
    let method = turn.method();
    if matches!(method, "server/discover" | "resources/read")
        || LISTS.iter().any(|list| list.method == method)
    {
        let negative = || turn.must("in a cacheable result, `ttlMs` is negative", result);
        let of_hints = layout::judge(turn, "a cacheable result", &layouts::CACHE_HINTS, result)
            .or_else(|| result["ttlMs"].as_f64().filter(|ttl| *ttl < 0.0).map(|_| negative()));
        if of_hints.is_some() {
            return of_hints;
        }
    }
    (method == "server/discover" && meta(result, "serverInfo").is_null())
        .then(|| turn.should("`server/discover` does not name the server in `_meta`", result))
}

fn input_required(turn: &Turn, round: &Value) -> Option<Violation> {
    // In a parallel group, a round may be filed under a neighbour.
    if !MAY_ASK_FOR_INPUT.contains(&turn.method()) && !turn.case.program.has_parallel_steps() {
        return Some(turn.must("`input_required` answers a method that cannot ask for input", round));
    }
    (!round["inputRequests"].is_object() && !round["requestState"].is_string())
        .then(|| turn.must("`input_required` has neither `inputRequests` nor `requestState`", round))
}
