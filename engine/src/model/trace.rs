//! Everything that was seen while one program ran.

use std::time::Duration;

use serde_json::Value;

use crate::model::api::{ApiCall, ReplyRead};
use crate::model::effect::Effect;
use crate::model::observation::{Comparison, Exception};
use crate::model::program::template::{Directive, any_directive};
use crate::model::revision::Revision;
use crate::model::site::Site;
use crate::model::statement::Statement;
use crate::model::task::TaskLog;
use crate::model::usage::Holdings;

/// One of the [extreme features](Exchange::extreme_feature) of a request.
pub const DEEP_NESTING: &str = "deep nesting";

#[derive(Clone, Debug, Default)]
pub struct Trace {
    /// One for each step of the program, in the same order.
    pub exchanges: Vec<Exchange>,
    /// Set when the server's process ended without being asked to.
    pub exit: Option<Exit>,
    /// Set by a search, when whatever was new about the run was no edge.
    pub has_only_known_edges: bool,
}

/// One step, and what happened from its start until the next one's.
#[derive(Clone, Debug, Default)]
pub struct Exchange {
    /// The session's revision. `None` if the step was skipped or there was no handshake.
    pub revision: Option<Revision>,
    /// What the session declared that it can do.
    pub client_capabilities: Value,
    /// The request's id, or null.
    pub id: Value,
    /// The step's payload with references and placeholders filled in. `$nest` and `$verbatim` remain.
    pub sent: Value,
    /// The size of the message on the wire.
    pub sent_bytes: usize,
    pub outcome: Outcome,
    pub elapsed: Duration,
    /// The whole response, envelope included, less the `result` or `error` that [`Outcome`] holds.
    pub envelope: Value,
    /// Notifications, the server's own requests, and the results that asked for more input.
    pub messages: Vec<Value>,
    /// Set if the call became a task that the executor followed. The outcome is then the task's.
    pub task: Option<Box<TaskLog>>,
    /// Responses that no request of this session was waiting for, late ones aside.
    pub strays: Vec<Value>,
    /// The start of each piece of output that was not a JSON-RPC message.
    pub noise: Vec<String>,
    /// Set on a step that got no reply, or was illegal: whether the server answered the next request.
    pub still_serving: Option<bool>,
    pub effects: Vec<Effect>,
    pub exceptions: Vec<Exception>,
    /// Where in its code the server acted or was stuck, as far as that was watched.
    pub sites: Vec<Site>,
    pub comparisons: Vec<Comparison>,
    pub http: Option<HttpReply>,
    /// The requests that the server made to the mock API.
    pub api: Vec<ApiCall>,
    pub reply_reads: Vec<ReplyRead>,
    /// The server's timers that may be timeouts, of up to a minute.
    pub deadlines: Vec<Duration>,
    /// The server's processor time. Like `holdings`, it is set only if the step asks, and the server is ours.
    pub cpu: Option<Duration>,
    pub holdings: Option<Box<Holdings>>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Outcome {
    Result(Value),
    /// The `error` member of the response.
    Error(Value),
    /// Nothing came within this time.
    Silence(Duration),
    /// The process ended, or the HTTP exchange failed, before a reply.
    Lost,
    /// The reply was past one of our limits and was not read.
    Unreadable(String),
    /// Sent, and no reply was owed.
    Sent,
    /// Not sent, for this reason.
    Skipped(String),
}

impl Default for Outcome {
    fn default() -> Self {
        Self::Skipped("an earlier step ended the program".into())
    }
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Exit {
    /// The step in flight, or the last one sent.
    pub step: usize,
    /// Such as "exit status 1" or "signal SIGSEGV".
    pub status: String,
    pub stderr_tail: String,
    /// It was started for one session, and had not sent a message yet.
    pub was_starting: bool,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct HttpReply {
    /// `None` when no status line came.
    pub status: Option<u16>,
    /// Names are in lower case.
    pub headers: Vec<(String, String)>,
    /// The start of a body that held no message.
    pub body: String,
    pub fault: Option<HttpFault>,
    /// Looked up for a 401 to a request with no credentials.
    pub resource_metadata: Option<ResourceMetadata>,
}

/// The document that tells a client where to get an OAuth token.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ResourceMetadata {
    Absent,
    Incomplete,
    Complete,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum HttpFault {
    Refused,
    ClosedBeforeReply,
    ClosedMidBody,
    SlowBody,
    Malformed,
}

impl Trace {
    /// Whether the server ended or stopped answering.
    pub fn broke_down(&self) -> bool {
        self.exit.is_some() || self.exchanges.iter().any(Exchange::stalled)
    }
}

impl HttpReply {
    /// `name` is in lower case.
    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.iter().find(|(key, _)| key == name).map(|(_, value)| value.trim())
    }

    pub fn has_type(&self, media_type: &str) -> bool {
        let stated = self.header("content-type").and_then(|value| value.split(';').next());
        stated.is_some_and(|stated| stated.trim().eq_ignore_ascii_case(media_type))
    }
}

impl Exchange {
    pub fn announces_new_tools(&self) -> bool {
        self.messages.iter().any(|message| message["method"] == "notifications/tools/list_changed")
    }

    /// Any result, a failed tool call's too.
    pub fn result(&self) -> Option<&Value> {
        match &self.outcome {
            Outcome::Result(result) => Some(result),
            _ => None,
        }
    }

    /// In the protocol's terms. [`Self::worked`] says whether it did its work.
    pub fn succeeded(&self) -> bool {
        self.result().is_some_and(|result| result["isError"] != true)
    }

    /// Whether the server said no, in either error style.
    pub fn refused(&self) -> bool {
        matches!(self.outcome, Outcome::Error(_))
            || self.result().is_some_and(|result| result["isError"] == true)
    }

    /// The result or the error.
    pub fn reply(&self) -> Option<&Value> {
        match &self.outcome {
            Outcome::Result(reply) | Outcome::Error(reply) => Some(reply),
            _ => None,
        }
    }

    /// Every string of the reply that a client would show or hand to a model, one to a line.
    pub fn reply_text(&self) -> String {
        let mut text = String::new();
        if let Some(reply) = self.reply() {
            collect_text(reply, &mut text);
        }
        text
    }

    /// Whether it got no answer in time, or the server then answered nothing at all.
    pub fn stalled(&self) -> bool {
        matches!(self.outcome, Outcome::Silence(_)) || self.still_serving == Some(false)
    }

    /// An extreme request went unanswered, and the server went on as if it had never come.
    pub fn was_dropped(&self) -> bool {
        self.stalled() && self.still_serving == Some(true) && self.extreme_feature().is_some()
    }

    /// What the server sent to the throwaway database.
    pub fn statements(&self) -> impl Iterator<Item = &Statement> {
        self.effects
            .iter()
            .filter_map(|effect| if let Effect::Queried(it) = effect { Some(it) } else { None })
    }

    /// Whether a write to that database was committed.
    pub fn has_stored(&self) -> bool {
        self.effects.iter().any(|effect| matches!(effect, Effect::Stored { .. }))
    }

    pub fn was_sent(&self) -> bool {
        !matches!(self.outcome, Outcome::Skipped(_))
    }

    /// What makes the request one that is well formed, but that SDKs are known to drop.
    pub fn extreme_feature(&self) -> Option<&'static str> {
        /// Past this, a number does not survive a JavaScript parser.
        const LARGEST_SAFE_INTEGER: u64 = (1 << 53) - 1;
        let id_magnitude = self.id.as_u64().or(self.id.as_i64().map(i64::unsigned_abs));
        if any_directive(&self.sent, &|directive| matches!(directive, Directive::Nest(_))) {
            Some(DEEP_NESTING)
        } else if any_directive(&self.sent, &|directive| matches!(directive, Directive::Verbatim(_))) {
            Some("a number or string at the edge of JSON")
        } else if id_magnitude > Some(LARGEST_SAFE_INTEGER) {
            Some("a huge id")
        } else {
            None
        }
    }
}

fn collect_text(value: &Value, text: &mut String) {
    match value {
        Value::String(string) => {
            if !text.is_empty() {
                text.push('\n');
            }
            text.push_str(string);
        }
        Value::Array(items) => items.iter().for_each(|item| collect_text(item, text)),
        Value::Object(members) => members
            .iter()
            .filter(|(key, _)| !matches!(key.as_str(), "type" | "resultType" | "cacheScope" | "_meta"))
            .for_each(|(_, member)| collect_text(member, text)),
        _ => {}
    }
}
