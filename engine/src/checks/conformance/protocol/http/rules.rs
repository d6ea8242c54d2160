//! `protocol` for the rules of Streamable HTTP. A broken MUST is `medium`, since clients often cope with it.
//! A SHOULD, or a MUST that stock SDKs and their examples break, is `low`.

use std::collections::HashSet;

use serde_json::Value;

use super::mirrors;
use crate::base::json;
use crate::checks::Case;
use crate::model::program::{Action, HttpOptions, Step};
use crate::model::revision::Revision;
use crate::model::trace::{Exchange, HttpReply, Outcome};
use crate::model::violation::Severity::{self, Low, Medium};
use crate::model::violation::{Check, Violation};
use crate::tactics::protocol::{UNKNOWN_METHOD, UNKNOWN_VERSION};

/// Only ever the value of a header. The connection goes to the server's own address.
pub const FOREIGN_HOST: &str = "wallfacer.invalid";
pub const FOREIGN_ORIGIN: &str = "http://wallfacer.invalid";
const ANY_ORIGIN: &str =
    "a request from a foreign Origin is served, which lets any web page reach the server";
const REBINDING: &str =
    "a foreign Host and Origin are served, so any web page can use the server by DNS rebinding";

pub struct Seen<'a> {
    pub case: &'a Case<'a>,
    index: usize,
    pub step: &'a Step,
    pub exchange: &'a Exchange,
    reply: &'a HttpReply,
    pub status: u16,
    pub revision: Revision,
}

/// How much it matters, and what the server does wrong.
pub type Verdict = Option<(Severity, &'static str)>;

const RULES: [fn(&Seen) -> Verdict; 9] = [
    notification_is_accepted,
    origin_is_checked,
    get_is_a_stream,
    session_id_is_visible,
    session_is_required,
    version_is_checked,
    mirrors::are_checked,
    errors_have_their_status,
    mirrored_arguments_are_legal,
];

pub fn judge(case: &Case, index: usize, reply: &HttpReply) -> Option<Violation> {
    let (step, exchange) = (&case.program.steps[index], &case.trace.exchanges[index]);
    // These are about access, and say nothing of the transport.
    let status = reply.status.filter(|status| !matches!(status, 300..=399 | 401 | 403 | 429))?;
    let seen = Seen { case, index, step, exchange, reply, status, revision: exchange.revision? };
    let (severity, wrong) = RULES.iter().find_map(|rule| rule(&seen)).filter(|_| is_streamable(case))?;
    let named =
        |wrong| Violation::new(Check::Protocol, index, case.subject(index), wrong, wrong).for_all_tools();
    // The graver finding stands for the lesser, which a baseline may hold.
    let former_ids = Vec::from_iter((wrong == REBINDING).then(|| named(ANY_ORIGIN).id()));
    let violation = Violation { former_ids, ..named(wrong) };
    let details = format!("HTTP {status}, under revision {}", seen.revision);
    Some(violation.with_severity(severity).with_details(details))
}

/// The old HTTP+SSE transport has none of these rules, and never answers in the body of a POST.
fn is_streamable(case: &Case) -> bool {
    let answered =
        |exchange: &Exchange| exchange.http.as_ref().is_some_and(|reply| reply.status == Some(200));
    case.steps().any(|(_, _, exchange)| exchange.result().is_some() && answered(exchange))
}

fn only_changes_verb(step: &Step, verb: &str) -> bool {
    step.http.verb.as_deref() == Some(verb)
        && HttpOptions { verb: None, ..step.http.clone() } == HttpOptions::default()
}

impl Seen<'_> {
    fn is_plain(&self) -> bool {
        self.step.http == HttpOptions::default()
    }

    /// Whether the request was served although this header was set to this value, or left out.
    fn served_with(&self, name: &str, is_wrong: impl Fn(Option<&str>) -> bool) -> bool {
        let mut headers = self.step.http.headers.iter();
        self.exchange.result().is_some()
            && headers.any(|(key, value)| key.eq_ignore_ascii_case(name) && is_wrong(value.as_deref()))
    }

    /// The earlier steps of this session back to the one that opened it, if the server gave it an id.
    fn history_under_session_id(&self) -> Option<Vec<(&Step, &Exchange)>> {
        let own = self
            .case
            .steps()
            .filter(|(index, step, _)| *index < self.index && step.session == self.step.session);
        let mut history: Vec<_> = own.map(|(_, step, exchange)| (step, exchange)).collect();
        let start = history
            .iter()
            .rposition(|(step, _)| matches!(step.action, Action::Open { .. } | Action::Close { .. }))?;
        history[start].1.http.as_ref()?.header("mcp-session-id")?;
        Some(history.split_off(start))
    }
}

fn notification_is_accepted(seen: &Seen) -> Verdict {
    let is_notification = matches!(seen.step.action, Action::Notify { .. }) && seen.is_plain();
    match seen.status {
        202 if is_notification && !seen.reply.body.is_empty() => {
            Some((Low, "the 202 for a notification has a body"))
        }
        200 | 201 | 203..300 if is_notification && seen.step.subject().starts_with("notifications/") => {
            // A refusal under 200 is a different matter: the notification may have been malformed.
            let is_refusal = seen.exchange.refused() || !seen.exchange.strays.is_empty();
            Some((Medium, "an accepted notification does not get 202")).filter(|_| !is_refusal)
        }
        _ => None,
    }
}

/// A page that has pointed its own name at this machine sends that name in both headers. Checking either stops it.
fn is_rebound(step: &Step) -> bool {
    let has = |name: &str, value: &str| {
        step.http
            .headers
            .iter()
            .any(|(key, it)| key.eq_ignore_ascii_case(name) && it.as_deref() == Some(value))
    };
    has("host", FOREIGN_HOST) && has("origin", FOREIGN_ORIGIN)
}

/// The first request that was served in a session which such a page opened. With credentials it would have none.
fn rebound_step(case: &Case) -> Option<usize> {
    let tenancy = &case.target.tenancy;
    let served =
        || case.steps().filter(|(_, step, exchange)| is_rebound(step) && exchange.result().is_some());
    let (_, opening, _) = served().find(|(_, step, _)| matches!(step.action, Action::Open { .. }))?;
    let (index, ..) = served().find(|(_, step, _)| step.awaits_reply() && step.session == opening.session)?;
    Some(index).filter(|_| tenancy.is_local && !tenancy.has_credentials)
}

fn origin_is_checked(seen: &Seen) -> Verdict {
    if !seen.served_with("origin", |origin| origin == Some(FOREIGN_ORIGIN)) {
        return None;
    }
    match rebound_step(seen.case) {
        Some(index) => (index == seen.index).then_some((Medium, REBINDING)),
        None => (!is_rebound(seen.step)).then_some((Low, ANY_ORIGIN)),
    }
}

fn get_is_a_stream(seen: &Seen) -> Verdict {
    if !only_changes_verb(seen.step, "GET") {
        return None;
    }
    let has_sessions = seen.case.catalog.revisions.iter().any(|revision| revision.has_handshake());
    match seen.status {
        200..300 if !has_sessions => Some((Low, "GET does not get 405 from a server that has no sessions")),
        _ if !seen.revision.has_handshake() => None,
        200..300 if !seen.reply.has_type("text/event-stream") => {
            Some((Medium, "GET succeeds with something other than an event stream"))
        }
        404 | 500.. => Some((Low, "GET gets neither an event stream nor 405")),
        _ => None,
    }
}

fn session_id_is_visible(seen: &Seen) -> Verdict {
    let id =
        seen.reply.header("mcp-session-id").filter(|_| matches!(seen.step.action, Action::Open { .. }))?;
    (!id.bytes().all(|byte| byte.is_ascii_graphic()))
        .then_some((Medium, "a session id holds more than visible ASCII"))
}

fn session_is_required(seen: &Seen) -> Verdict {
    if !seen.step.awaits_reply() || seen.step.session == 0 || seen.step.subject() == "initialize" {
        return None;
    }
    let history = seen.history_under_session_id()?;
    if seen.served_with("mcp-session-id", |id| id.is_none()) {
        return Some((Low, "a request without its session's id does not get 400"));
    }
    let (previous, exchange) = history.last()?;
    let has_ended = only_changes_verb(previous, "DELETE")
        && !previous.parallel
        && matches!(exchange.http.as_ref()?.status, Some(200 | 204));
    match seen.status {
        _ if !has_ended || !seen.is_plain() => None,
        404 => None,
        _ if seen.exchange.result().is_some() => {
            Some((Medium, "a session is still served after DELETE has ended it"))
        }
        _ => Some((Low, "an ended session gets a status other than 404")),
    }
}

fn version_is_checked(seen: &Seen) -> Verdict {
    let is_served = seen.served_with("mcp-protocol-version", |version| version == Some(UNKNOWN_VERSION));
    let applies = seen.revision >= Revision::V2025_06_18 && seen.step.subject() != "initialize";
    // Where the body states the version as well, this is a mismatch, which stock SDKs let through.
    let severity = if seen.revision.has_handshake() { Medium } else { Low };
    (is_served && applies).then_some((severity, "an unsupported MCP-Protocol-Version does not get 400"))
}

fn errors_have_their_status(seen: &Seen) -> Verdict {
    let Outcome::Error(error) = &seen.exchange.outcome else { return None };
    match error["code"].as_i64().filter(|_| !seen.revision.has_handshake())? {
        -32601 if seen.step.subject() == UNKNOWN_METHOD && seen.is_plain() && seen.status != 404 => {
            Some((Medium, "an unknown method does not get 404"))
        }
        -32020 | -32022 if seen.status != 400 => {
            Some((Medium, "a header mismatch or an unsupported version does not get 400"))
        }
        // Once a stream has begun, its status cannot change.
        -32021
            if seen.status != 400
                && !seen.reply.has_type("text/event-stream")
                && seen.exchange.task.is_none() =>
        {
            Some((Low, "a missing client capability does not get 400"))
        }
        -32601
            if seen.step.subject() == UNKNOWN_METHOD
                && seen.is_plain()
                && seen.exchange.envelope["id"] != seen.exchange.id
                && seen.exchange.envelope.is_object() =>
        {
            Some((Low, "the error for an unknown method lacks the request's id"))
        }
        _ => None,
    }
}

fn mirrored_arguments_are_legal(seen: &Seen) -> Verdict {
    let tools =
        seen.exchange.result().filter(|_| seen.step.subject() == "tools/list")?["tools"].as_array()?;
    (!seen.revision.has_handshake() && tools.iter().any(|tool| misuses_mirroring(&tool["inputSchema"])))
        .then_some((
            Medium,
            "an x-mcp-header is not a unique HTTP token on a string, integer or boolean property",
        ))
}

fn misuses_mirroring(schema: &Value) -> bool {
    let mut names = HashSet::new();
    let mut is_misused = false;
    json::visit(schema, &mut |pointer, node| {
        let Some(name) = node["x-mcp-header"].as_str() else { return };
        let is_primitive = |name: &Value| !matches!(name.as_str(), Some("number" | "object" | "array"));
        let types = node["type"].as_array().map_or(std::slice::from_ref(&node["type"]), Vec::as_slice);
        is_misused |= !crate::base::text::is_http_token(name)
            || !names.insert(name.to_ascii_lowercase())
            || !types.iter().all(is_primitive)
            || !pointer.split('/').skip(1).step_by(2).all(|keyword| keyword == "properties");
    });
    is_misused
}
