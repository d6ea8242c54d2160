//! The one test-case type: generated, mutated, stored, reduced and replayed in the same form.
//!
//! Tools are named, never numbered, and values are [templates](template), so a program means the same on
//! another machine and after the server's catalog has changed.

mod codec;
mod edit;
mod mistakes;
pub mod template;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::model::api::ApiReply;
use crate::model::revision::Revision;
use crate::model::usage::Measure;

/// The newest that is read. A program is written with the oldest that can hold it.
pub const FORMAT_VERSION: u32 = 2;

/// A name that no server has, and that the guard therefore lets through.
pub const UNKNOWN_TOOL: &str = "wallfacer_no_such_tool";

/// Session 0 lasts from one program to the next. The others open on first use and end with the program.
pub type Session = u8;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Program {
    pub version: u32,
    pub steps: Vec<Step>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Step {
    #[serde(flatten)]
    pub action: Action,
    #[serde(default, skip_serializing_if = "is_default")]
    pub session: Session,
    /// The next step starts without waiting for this one. A parallel group is a run of such steps and the
    /// first step after them that awaits a reply; all its replies are awaited before the program goes on.
    #[serde(default, skip_serializing_if = "is_default")]
    pub parallel: bool,
    /// A template for the request's id, in place of the next free number.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub id: Option<Value>,
    /// A template for the result that we give to whatever the server asks during this step.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub answer: Option<Value>,
    /// More members for a call's params, such as `_meta`. They are sent as they are.
    #[serde(default, skip_serializing_if = "Value::is_null")]
    pub extra: Value,
    #[serde(default, skip_serializing_if = "is_default")]
    pub http: HttpOptions,
    /// What the mock API answers to the requests that this step causes.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub api: Vec<ApiReply>,
    /// The `[users.NAME]` who takes the step. The first one when absent.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub user: Option<String>,
    /// In place of that user's own credential.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub credential: Option<Credential>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub measure: Option<Measure>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Credential {
    /// No login is made, and no argument is filled in. [`HttpOptions::anonymous`] also leaves out the headers.
    Missing,
    /// A token of the right shape that nobody was given.
    Wrong,
    /// The first half of the token.
    Cut,
    /// The session's last login, which is not renewed after a logout.
    LoggedOut,
    /// The user's own token, with the ids that this other user's login returned.
    IdsOf(String),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(untagged, deny_unknown_fields)]
pub enum Action {
    /// A well-formed `tools/call`.
    Call {
        #[serde(rename = "call")]
        tool: String,
        #[serde(default = "empty_object")]
        arguments: Value,
    },
    /// Any request. Null `params` are left out.
    Request {
        #[serde(rename = "request")]
        method: String,
        #[serde(default, skip_serializing_if = "Value::is_null")]
        params: Value,
    },
    Notify {
        #[serde(rename = "notify")]
        method: String,
        #[serde(default, skip_serializing_if = "Value::is_null")]
        params: Value,
    },
    /// A whole message, envelope included, which may be illegal. No reply is owed.
    Raw {
        #[serde(rename = "raw")]
        message: Value,
    },
    /// Cancels the request of an earlier step, which is then owed no reply.
    Cancel {
        #[serde(rename = "cancel")]
        step: usize,
    },
    /// Ends the session if it is open and starts it anew. On stdio that is a new process on the same files.
    Open {
        #[serde(rename = "open")]
        client: Client,
    },
    /// Ends the session, without waiting for requests in flight.
    Close { close: Closing },
    Wait {
        #[serde(rename = "wait_ms")]
        milliseconds: u64,
    },
}

/// How a session introduces itself.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Client {
    /// The server's default revision when absent.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub revision: Option<Revision>,
    /// When absent, all that the revision has of roots, sampling, elicitation and tasks.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub capabilities: Option<Value>,
    /// Leaves the handshake to the program's own steps.
    #[serde(default, skip_serializing_if = "is_default")]
    pub skip_handshake: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Closing {
    /// Closes stdin, or sends `DELETE`.
    Politely,
    /// Drops the connections without a word.
    Abruptly,
}

/// Departures from a correct HTTP request. They mean nothing on stdio.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct HttpOptions {
    /// In place of `POST`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub verb: Option<String>,
    /// Headers to set, or with a null value to leave out.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub headers: Vec<(String, Option<String>)>,
    /// Leaves out the configured headers and so the credentials.
    #[serde(default, skip_serializing_if = "is_default")]
    pub anonymous: bool,
    /// On the step that opens a session: all of that session uses the second user's headers.
    #[serde(default, skip_serializing_if = "is_default")]
    pub other_user: bool,
}

impl Program {
    pub fn new(steps: Vec<Step>) -> Self {
        let program = Self { version: 1, steps };
        Self { version: program.needed_version(), ..program }
    }

    /// Version 2 added `api`, `user`, `credential` and `measure`.
    pub fn needed_version(&self) -> u32 {
        let is_new =
            |step: &Step| !step.api.is_empty() || !step.is_by_the_usual_user() || step.measure.is_some();
        if self.steps.iter().any(is_new) { 2 } else { 1 }
    }

    pub fn measures(&self, measure: Measure) -> bool {
        self.steps.iter().any(|step| step.measure == Some(measure))
    }
}

impl From<Step> for Program {
    fn from(step: Step) -> Self {
        Self::new(vec![step])
    }
}

impl Action {
    fn payload_mut(&mut self) -> Option<&mut Value> {
        match self {
            Action::Call { arguments: value, .. }
            | Action::Request { params: value, .. }
            | Action::Notify { params: value, .. }
            | Action::Raw { message: value } => Some(value),
            _ => None,
        }
    }
}

impl From<Action> for Step {
    fn from(action: Action) -> Self {
        Self {
            action,
            session: 0,
            parallel: false,
            id: None,
            answer: None,
            extra: Value::Null,
            http: HttpOptions::default(),
            api: Vec::new(),
            user: None,
            credential: None,
            measure: None,
        }
    }
}

impl Step {
    pub fn call(tool: impl Into<String>, arguments: Value) -> Self {
        Action::Call { tool: tool.into(), arguments }.into()
    }

    pub fn request(method: impl Into<String>, params: Value) -> Self {
        Action::Request { method: method.into(), params }.into()
    }

    pub fn wait(milliseconds: u64) -> Self {
        Action::Wait { milliseconds }.into()
    }

    pub fn in_session(self, session: Session) -> Self {
        Self { session, ..self }
    }

    pub fn in_parallel(self) -> Self {
        Self { parallel: true, ..self }
    }

    pub fn measuring(self, measure: Measure) -> Self {
        Self { measure: Some(measure), ..self }
    }

    /// The tool that a well-formed call names.
    pub fn tool(&self) -> Option<&str> {
        match &self.action {
            Action::Call { tool, .. } => Some(tool),
            _ => None,
        }
    }

    /// What a finding on this step is filed under: the tool, else the method.
    pub fn subject(&self) -> &str {
        match &self.action {
            Action::Call { tool, .. } => tool,
            Action::Request { method, .. } | Action::Notify { method, .. } => method,
            Action::Raw { message } => message["method"].as_str().unwrap_or("(raw message)"),
            Action::Cancel { .. } => "notifications/cancelled",
            Action::Open { .. } => "initialize",
            Action::Close { .. } => "(end of session)",
            Action::Wait { .. } => "(idle)",
        }
    }

    /// The arguments, params or message: the part that mutation and reduction edit.
    pub fn payload(&self) -> Option<&Value> {
        match &self.action {
            Action::Call { arguments: value, .. }
            | Action::Request { params: value, .. }
            | Action::Notify { params: value, .. }
            | Action::Raw { message: value } => Some(value),
            _ => None,
        }
    }

    pub fn payload_mut(&mut self) -> Option<&mut Value> {
        self.action.payload_mut()
    }

    /// The payload, the id and the answer.
    pub fn templates_mut(&mut self) -> impl Iterator<Item = &mut Value> {
        self.action.payload_mut().into_iter().chain(&mut self.id).chain(&mut self.answer)
    }

    /// Whether it names no user, and leaves the credential alone.
    pub fn is_by_the_usual_user(&self) -> bool {
        self.user.is_none() && self.credential.is_none()
    }

    pub fn awaits_reply(&self) -> bool {
        matches!(self.action, Action::Call { .. } | Action::Request { .. })
    }
}

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

fn empty_object() -> Value {
    Value::Object(Default::default())
}
