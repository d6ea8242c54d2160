//! A request that the server made to a web API, and the reply that the mock API gave it.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::base::text::shorten;

pub const JSON: &str = "application/json";
pub const EVENT_STREAM: &str = "text/event-stream";
pub const HTML: &str = "text/html";

const SHOWN_BODY: usize = 300;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct ApiRequest {
    pub method: String,
    /// The scheme, the host, and the port unless it is the usual one.
    pub origin: String,
    /// As it came, so still percent-encoded.
    pub path: String,
    pub query: String,
    /// Names are in lower case. They hold the server's credentials, and are never shown or stored.
    pub headers: Vec<(String, String)>,
    /// Its start, if it is long.
    pub body: String,
}

/// What the mock API answers. A step holds these, so the serialized form is part of a program.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ApiReply {
    /// The requests that get it, such as `GET /users/*/posts`. Any request, when empty.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub to: String,
    #[serde(skip_serializing_if = "is_ok")]
    pub status: u16,
    /// JSON when empty. An event stream gets `json` as its one event.
    #[serde(rename = "type", skip_serializing_if = "String::is_empty")]
    pub media_type: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub json: Option<Value>,
    /// The body, where there is no `json`.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub text: String,
    /// In place of any answer: silence for this long, and then the connection is cut.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reset_after_ms: Option<u64>,
    /// Set if the user's HAR or OpenAPI file vouches for the reply.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub documented: Option<Requirements>,
}

/// What an OpenAPI file demands of a request.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Requirements {
    /// The query parameters that it must have.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub query: Vec<String>,
    /// The members that its JSON body must have.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub members: Vec<String>,
    /// The JSON Schema type of each member of its body that has just one.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub types: BTreeMap<String, String>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct ApiCall {
    pub request: ApiRequest,
    /// Its `to` is never empty unless the step said so.
    pub reply: ApiReply,
    pub source: ReplySource,
    /// The server hung up while the API was silent.
    pub abandoned: bool,
    /// Other bodies that the user's files allow here.
    pub alternatives: Arc<[Value]>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum ReplySource {
    /// The step's own reply with this index.
    Step(usize),
    Documented,
    Learned,
    /// Nothing was known of the route.
    #[default]
    Default,
}

/// What the server's code did with a part of a parsed reply, as a probe saw it.
#[derive(Clone, Debug, PartialEq, Deserialize)]
pub struct ReplyRead {
    /// The index among the step's replies.
    pub reply: usize,
    /// The JSON pointer of an object in that reply.
    pub pointer: String,
    pub access: Access,
    /// Empty unless `access` needs one.
    pub name: String,
    /// False if a library did it.
    pub by_own_code: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Access {
    /// Looked for a member that it lacks.
    Member,
    /// The same, in a language where that may be a method too.
    Property,
    /// Looked for a method that it lacks.
    Method,
    /// Went through it or took an item by position, as with a list.
    Items,
    /// Went through its members.
    Entries,
    /// Made text or a number of it.
    Scalar,
}

impl Default for ApiReply {
    fn default() -> Self {
        Self {
            to: String::new(),
            status: 200,
            media_type: String::new(),
            json: None,
            text: String::new(),
            reset_after_ms: None,
            documented: None,
        }
    }
}

impl ApiReply {
    pub fn json(status: u16, body: Value) -> Self {
        Self { status, json: Some(body), ..Self::default() }
    }

    pub fn text(status: u16, media_type: &str, body: &str) -> Self {
        Self { status, media_type: media_type.into(), text: body.into(), ..Self::default() }
    }

    pub fn reset_after(milliseconds: u64) -> Self {
        Self { reset_after_ms: Some(milliseconds), ..Self::default() }
    }

    /// A success that becomes a failure gets a body to match. No file vouches for the result.
    pub fn change_status(&mut self, status: u16) {
        if status >= 400 && self.status < 400 {
            *self = Self {
                to: std::mem::take(&mut self.to),
                ..Self::json(status, json!({"message": "message-1"}))
            };
        }
        (self.status, self.documented) = (status, None);
    }

    /// Any API may fail in any of these ways.
    pub fn is_failure(&self) -> bool {
        self.status >= 400 || self.reset_after_ms.is_some()
    }

    /// A success whose shape is our invention, so that a server which trips over it may well be right.
    pub fn is_guessed(&self) -> bool {
        !self.is_failure() && self.documented.is_none()
    }
}

impl ApiRequest {
    /// From a line such as `GET /a?b=c`, which may end in a body.
    #[cfg(test)]
    pub fn of(line: &str) -> Self {
        let mut parts = line.splitn(3, ' ').map(str::to_owned);
        let [method, target, body] = [(); 3].map(|()| parts.next().unwrap_or_default());
        let (path, query) = target.split_once('?').unwrap_or((&target, ""));
        Self {
            method,
            origin: "https://api.invalid".into(),
            path: path.into(),
            query: query.into(),
            headers: Vec::new(),
            body,
        }
    }

    /// `name` is in lower case.
    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.iter().find(|(key, _)| key == name).map(|(_, value)| value.as_str())
    }

    /// Still percent-encoded.
    pub fn segments(&self) -> impl Iterator<Item = &str> + Clone {
        self.path.split('/').skip(1)
    }

    /// Decoded.
    pub fn parameters(&self) -> impl Iterator<Item = (String, String)> {
        form_urlencoded::parse(self.query.as_bytes()).into_owned()
    }

    pub fn json(&self) -> Option<Value> {
        serde_json::from_str(&self.body).ok()
    }

    /// The method and the URL.
    pub fn line(&self) -> String {
        let mark = if self.query.is_empty() { "" } else { "?" };
        shorten(&format!("{} {}{}{mark}{}", self.method, self.origin, self.path, self.query), 2 * SHOWN_BODY)
    }
}

impl fmt::Display for ApiReply {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (self.reset_after_ms, &self.json) {
            (Some(0), _) => write!(formatter, "a reset"),
            (Some(milliseconds), _) => write!(formatter, "silence for {milliseconds} ms"),
            (_, Some(body)) => {
                write!(formatter, "{} {}", self.status, shorten(&body.to_string(), SHOWN_BODY))
            }
            _ if self.text.is_empty() => write!(formatter, "{} with no body", self.status),
            _ => write!(formatter, "{} {}", self.status, shorten(&self.text, SHOWN_BODY)),
        }
    }
}

impl ApiCall {
    pub const HEADING: &str = "API request:";
    pub const REPLY_HEADING: &str = "API reply:";
}

/// Two lines for a finding.
impl fmt::Display for ApiCall {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let body = shorten(&self.request.body, SHOWN_BODY).replace(['\r', '\n'], " ");
        let request = format!("{} {body}", self.request.line());
        write!(formatter, "{} {}\n{} {}", Self::HEADING, request.trim_end(), Self::REPLY_HEADING, self.reply)
    }
}

fn is_ok(status: &u16) -> bool {
    *status == 200
}
