//! JSON-RPC's rules for responses.

use serde_json::Value;

use super::{Turn, layout, layouts};
use crate::base::json;
use crate::model::program::Action;
use crate::model::program::template::any_directive;
use crate::model::trace::Outcome;
use crate::model::violation::Violation;

pub(super) fn judge(turn: &Turn) -> Option<Violation> {
    let reply = turn.exchange.reply()?;
    let envelope = &turn.exchange.envelope;
    let violation = match &turn.exchange.outcome {
        // The body of an HTTP error need not be JSON-RPC.
        _ if turn.exchange.http.as_ref().is_some_and(|http| http.status >= Some(400)) => return None,
        _ if envelope.is_object() && envelope["jsonrpc"] != "2.0" => {
            turn.must("a response lacks `\"jsonrpc\": \"2.0\"`", envelope)
        }
        _ if !envelope["result"].is_null() || !envelope["error"].is_null() => {
            turn.must("a response has both `result` and `error`", envelope)
        }
        Outcome::Error(Value::Null) => {
            return Some(turn.must("a response has neither `result` nor `error`", envelope));
        }
        Outcome::Error(error) => layout::judge(turn, "an error", &layouts::ERROR, error)?,
        _ if !reply.is_object() => return Some(turn.must("the result is not an object", reply)),
        _ if envelope.get("result").or(envelope.get("error")).is_some() => {
            turn.should("a response has a null `result` or `error` beside the other", envelope)
        }
        _ => return None,
    };
    Some(violation.for_all_tools())
}

/// Responses that nothing asked for. One illegal or cancelled message anywhere excuses them all.
pub(super) fn judge_strays(turn: &Turn, turns: &[Turn]) -> Option<Violation> {
    let stray = turn.exchange.strays.first().filter(|_| turns.iter().all(is_beyond_reproach))?;
    let id = &stray["id"];
    let so_far =
        || turns.iter().filter(|other| other.index <= turn.index && other.step.session == turn.step.session);
    let cause = if id.is_null() {
        let notified =
            so_far().any(|other| matches!(other.step.action, Action::Notify { .. } | Action::Open { .. }));
        let all_answered =
            so_far().all(|other| !other.step.awaits_reply() || other.exchange.reply().is_some());
        // An error with no id is the legal answer to a request that could not be read, and over HTTP to a
        // notification that was refused.
        match (notified && all_answered, stray.get("error")) {
            (true, _) if turn.exchange.http.is_none() => "a notification gets a response",
            (false, None) => "a result has no id",
            _ => return None,
        }
    } else if so_far().any(|other| other.exchange.id == *id) {
        "a request gets two responses"
    } else if so_far().any(|other| json::as_text(&other.exchange.id) == json::as_text(id)) {
        "a response's id has another type than the request's"
    } else {
        "a response has an id that no request had"
    };
    Some(turn.must(cause, stray).for_all_tools())
}

fn is_beyond_reproach(turn: &Turn) -> bool {
    let sent = &turn.exchange.sent;
    let has_plain_id = |id: &Value| {
        id.as_str().is_some_and(|id| !id.is_empty()) || id.as_u64().is_some_and(|id| id < 1 << 31)
    };
    let is_legal = match &turn.step.action {
        Action::Raw { .. } | Action::Cancel { .. } | Action::Close { .. } => false,
        Action::Open { client } => !client.skip_handshake,
        Action::Notify { method, .. } => method.starts_with("notifications/") && sent.is_null(),
        _ => sent.is_null() || sent.is_object(),
    };
    is_legal && turn.step.id.as_ref().is_none_or(has_plain_id) && !any_directive(sent, &|_| true)
}
