//! `protocol`: the server breaks a rule of the revision that the session speaks.
//!
//! Only answers to what a correct client may send are judged. Silence, noise and output schemas have checks
//! of their own. A rule that every stock SDK breaks is left out, since no author can act on it.

mod answers;
mod envelope;
mod http;
mod layout;
mod layouts;
mod lists;
mod messages;
mod modern;
mod promises;
mod provocation;
mod questions;
mod streams;
mod tasks;
mod tactics {
    pub mod answers;
    pub mod changes;
    pub mod http_rules;
    pub mod sessions;
    pub mod surface;
    pub mod tasks;
}
#[cfg(test)]
mod tests;

use std::cell::LazyCell;

use serde_json::Value;

pub use self::http::is_http;
use crate::base::text::shorten;
use crate::checks::Case;
use crate::checks::Detector;
use crate::model::program::{Action, Step};
use crate::model::revision::{META_PREFIX, Revision};
use crate::model::trace::{Exchange, Outcome};
use crate::model::violation::{Check, Severity, Violation};
use crate::tactics::protocol::{SURVEY, UNKNOWN_METHOD, UNKNOWN_NAME, UNKNOWN_URI, UNKNOWN_VERSION};

pub const DETECTOR: Detector = Detector {
    oracle: judge_unprovoked,
    tactics: &[
        &SURVEY,
        &tactics::http_rules::TACTIC,
        &tactics::sessions::TACTIC,
        &tactics::surface::TACTIC,
        &tactics::answers::TACTIC,
        &tactics::tasks::TACTIC,
        &tactics::changes::TACTIC,
    ],
    #[cfg(test)]
    examples: tests::examples,
};

const METHOD_NOT_FOUND: i64 = -32601;
const INVALID_PARAMS: i64 = -32602;
const SHOWN_EVIDENCE: usize = 1000;

/// The messages, then the HTTP that carried them, less what we provoked by breaking a rule first.
fn judge_unprovoked(case: &Case) -> Vec<Violation> {
    let provoked = LazyCell::new(|| provocation::provoked_steps(case));
    let mut found = judge(case);
    found.extend(http::judge(case));
    found.retain(|violation| violation.check != Check::Protocol || !provoked.contains(&violation.step));
    found
}

fn judge(case: &Case) -> Vec<Violation> {
    let turns: Vec<Turn> =
        case.steps().map(|(index, step, exchange)| Turn { case, index, step, exchange }).collect();
    let mut found = Vec::new();
    // A second handshake is rare. Asking once avoids a quadratic search back from each turn of a long history.
    let has_second_handshake = turns.iter().any(Turn::repeats_the_handshake);
    for (position, turn) in turns.iter().enumerate() {
        // Whatever answers an illegal message is the server's own affair.
        if matches!(turn.step.action, Action::Raw { .. })
            || turn.step.http != Default::default()
            || turn.step.credential.is_some()
        {
            continue;
        }
        let earlier = &turns[..position];
        if has_second_handshake
            && turn.same_connection(earlier).chain([turn]).any(Turn::repeats_the_handshake)
        {
            continue;
        }
        found.extend(envelope::judge(turn));
        found.extend(envelope::judge_strays(turn, &turns));
        found.extend(answers::judge(turn, earlier));
        if let Some(revision) = turn.exchange.revision {
            found.extend(lists::judge(turn, earlier, revision));
            found.extend(messages::judge(turn, earlier, revision));
            found.extend(questions::judge(turn));
            found.extend(tasks::judge(turn, earlier));
            found.extend(promises::judge(turn, earlier));
            found.extend(streams::judge(turn, &turns[..=position]));
            if !revision.has_handshake() {
                found.extend(modern::judge(turn));
            }
        }
    }
    found
}

/// One step that was sent, and what came of it.
struct Turn<'a> {
    case: &'a Case<'a>,
    index: usize,
    step: &'a Step,
    exchange: &'a Exchange,
}

impl<'a> Turn<'a> {
    fn method(&self) -> &'a str {
        match &self.step.action {
            Action::Call { .. } => "tools/call",
            Action::Open { .. } if self.exchange.sent.get("_meta").is_some() => "server/discover",
            _ => self.step.subject(),
        }
    }

    /// The request's params. For a tool call, only those other than its name and arguments.
    fn params(&self) -> &'a Value {
        if self.step.tool().is_some() { &self.step.extra } else { &self.exchange.sent }
    }

    /// No revision says what becomes of a session after that.
    fn repeats_the_handshake(&self) -> bool {
        let is_a_message = matches!(self.step.action, Action::Request { .. } | Action::Raw { .. });
        is_a_message
            && self.step.subject() == "initialize"
            && self.exchange.revision.is_some_and(Revision::has_handshake)
    }

    fn is_modern(&self) -> bool {
        self.exchange.revision.is_some_and(|revision| !revision.has_handshake())
    }

    fn is_since(&self, revision: Revision) -> bool {
        self.exchange.revision >= Some(revision)
    }

    fn error(&self) -> Option<&'a Value> {
        match &self.exchange.outcome {
            Outcome::Error(error) => Some(error),
            _ => None,
        }
    }

    fn error_code(&self) -> Option<i64> {
        self.error()?["code"].as_i64()
    }

    /// By its own params, or because the executor makes a task of every call to a tool that requires one.
    fn asks_for_a_task(&self) -> bool {
        let tool = self.step.tool().and_then(|name| self.case.catalog.tool(name));
        self.params().get("task").is_some() || tool.is_some_and(|tool| tool.requires_a_task())
    }

    /// The result, unless it only asks for input or names a task.
    fn final_result(&self) -> Option<&'a Value> {
        let is_task = |result: &Value| self.asks_for_a_task() && result.get("task").is_some();
        let is_interim =
            |result: &Value| matches!(result["resultType"].as_str(), Some("input_required" | "task"));
        self.exchange.result().filter(|result| result.is_object() && !is_task(result) && !is_interim(result))
    }

    /// Whether the client declared a capability: in this request, or else for the session.
    fn client_has(&self, pointer: &str) -> bool {
        let own =
            Some(meta(self.params(), "clientCapabilities")).filter(|own| self.is_modern() && own.is_object());
        own.unwrap_or(&self.exchange.client_capabilities).pointer(pointer).is_some()
    }

    /// The turns of `earlier` on this turn's connection, latest first.
    fn same_connection<'t>(
        &self,
        earlier: &'t [Turn<'a>],
    ) -> impl Iterator<Item = &'t Turn<'a>> + use<'t, 'a> {
        let session = self.step.session;
        let is_boundary =
            |turn: &Turn| matches!(turn.step.action, Action::Open { .. } | Action::Close { .. });
        let starts_here = is_boundary(self);
        let of_session = earlier.iter().rev().filter(move |turn| turn.step.session == session);
        of_session.take_while(move |turn| !starts_here && !is_boundary(turn))
    }

    /// A broken MUST. `cause` names the bug and `evidence` is the message that shows it.
    fn must(&self, cause: impl Into<String>, evidence: &Value) -> Violation {
        let cause = cause.into();
        let revision =
            self.exchange.revision.map(|revision| format!("revision {revision}: ")).unwrap_or_default();
        Violation::new(Check::Protocol, self.index, self.case.subject(self.index), &cause, &cause)
            .with_details(format!("{revision}{}", shorten(&evidence.to_string(), SHOWN_EVIDENCE)))
    }

    /// A broken SHOULD, or a MUST that a stock SDK breaks on its author's behalf.
    fn should(&self, cause: impl Into<String>, evidence: &Value) -> Violation {
        self.must(cause, evidence).with_severity(Severity::Low).for_all_tools()
    }
}

/// A reserved key of the `_meta` in some params or result.
fn meta<'v>(holder: &'v Value, key: &str) -> &'v Value {
    holder.get("_meta").map_or(&Value::Null, |meta| &meta[format!("{META_PREFIX}{key}")])
}

fn items(list: &Value) -> &[Value] {
    list.as_array().map_or(&[], Vec::as_slice)
}
