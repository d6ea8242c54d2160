//! The notifications and requests that a server sends of its own accord.

use serde_json::Value;

use super::{Turn, layout, layouts, meta};
use crate::model::revision::Revision;
use crate::model::violation::Violation;

pub(super) fn judge(turn: &Turn, earlier: &[Turn], revision: Revision) -> Vec<Violation> {
    let messages = turn.exchange.messages.iter().enumerate();
    let judged = messages.filter_map(|(position, message)| {
        let method = message["method"].as_str()?;
        let of_role = match message.get("id") {
            _ if message["jsonrpc"] != "2.0" => {
                Some(turn.must("a message lacks `\"jsonrpc\": \"2.0\"`", message))
            }
            Some(_) if method.starts_with("notifications/") => {
                Some(turn.must("a notification has an id", message))
            }
            Some(_) => request(turn, earlier, position, revision),
            None if method == "notifications/message" => log_message(turn, earlier, message),
            None => None,
        };
        let of_layout =
            || layout::judge(turn, &format!("`{method}`"), layouts::params(method)?, &message["params"]);
        of_layout().into_iter().chain(of_role).max_by_key(|violation| violation.severity)
    });
    let mut found: Vec<Violation> = Vec::new();
    for violation in judged {
        if found.iter().all(|known| known.cause != violation.cause) {
            found.push(violation.for_all_tools());
        }
    }
    found
}

fn request(turn: &Turn, earlier: &[Turn], position: usize, revision: Revision) -> Option<Violation> {
    let message = &turn.exchange.messages[position];
    let id = &message["id"];
    if !revision.has_handshake() {
        return Some(turn.must("the server sends a request, which this revision forbids", message));
    }
    if !(id.is_string() || id.is_i64() || id.is_u64()) {
        return Some(turn.must("a request's id is neither a string nor an integer", message));
    }
    let before = turn.same_connection(earlier).flat_map(|other| &other.exchange.messages);
    // A server with no sessions starts its ids anew for each HTTP request.
    let before = before.filter(|_| turn.exchange.http.is_none());
    let is_reused = before.chain(&turn.exchange.messages[..position]).any(|other| other["id"] == *id);
    is_reused.then(|| turn.must("the server reuses a request id", message))
}

fn log_message(turn: &Turn, earlier: &[Turn], message: &Value) -> Option<Violation> {
    if turn.is_modern() {
        let asked = earlier.iter().chain([turn]).any(|other| !meta(other.params(), "logLevel").is_null());
        return (!asked)
            .then(|| turn.should("a log message comes although no request set a log level", message));
    }
    // Some SDKs log their own errors this way, in answer to a faulty client.
    let is_provoked = turn.case.program.steps.iter().any(|step| step.tool().is_none());
    (!is_provoked && !turn.case.catalog.declares("logging"))
        .then(|| turn.should("log messages are sent but not declared as a capability", message))
}
