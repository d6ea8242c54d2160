//! A request that is yet to be sent, the state of its session, and how the two are encoded as HTTP.

use std::time::{Duration, Instant};

use serde_json::Value;
use url::{Position, Url};
use wallfacer_engine::base::text::is_http_token;
use wallfacer_engine::model::program::{HttpOptions, Session};
use wallfacer_engine::model::revision::{META_PREFIX, Revision};
use wallfacer_engine::model::trace::HttpReply;

use super::headers::{self, Headers, Mirror, PROTOCOL_VERSION, SESSION_ID};
use crate::transport::Outgoing;

/// What the messages that passed have shown about one session.
#[derive(Default)]
pub struct SessionState {
    pub id: Option<String>,
    /// The version that `initialize` settled on.
    pub negotiated: Option<String>,
    /// The revision of the last request that named its own, for the messages that do not.
    pub stated: Option<Revision>,
    /// Where messages go under the old HTTP+SSE transport.
    pub post_url: Option<Url>,
    /// Under that transport, the tickets and ids of requests whose responses are due on the stream.
    pub owed: Vec<(u64, Value)>,
    pub has_listened: bool,
    pub is_other_user: bool,
    pub credentials: Headers,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Purpose {
    #[default]
    Post,
    /// A step's own verb, with no body.
    Bare,
    /// The GET stream, for what the server says unprompted.
    Listen,
    /// A GET that goes on where the stream of a POST broke off.
    Resume,
    /// A GET that asks whether a server which refused `initialize` speaks the old HTTP+SSE transport.
    FindEndpoint,
    Delete,
}

/// One request may take several HTTP exchanges, and changes its purpose between them.
#[derive(Default)]
pub struct Request {
    pub session: Session,
    pub purpose: Purpose,
    /// `None` for our own requests, and once the executor has been told that this one is finished.
    pub ticket: Option<u64>,
    pub method: Option<String>,
    /// The id of the response that is owed, if one is.
    pub id: Option<Value>,
    /// What the executor will be told.
    pub reply: HttpReply,
    /// The body that came with `reply`, unless that was a stream.
    pub response_body: Vec<u8>,
    pub redirected_to: Option<Url>,
    pub last_event_id: Option<String>,
    /// The pause before a stream is resumed, as the server last set it.
    pub retry: Option<Duration>,
    pub not_before: Option<Instant>,
    /// A kept-alive connection closed under it, so it is tried once more, on a new one.
    pub met_stale_connection: bool,
    pub redirects: u32,
    pub refusals: u32,
    pub resumptions: u32,
    /// The session's when it was queued. Our own requests take those of the moment.
    pub credentials: Option<Headers>,
    body: Vec<u8>,
    version: Option<String>,
    mirrored: Headers,
    options: HttpOptions,
}

impl Request {
    pub fn own(session: Session, purpose: Purpose) -> Self {
        Self { session, purpose, ..Self::default() }
    }

    pub fn carrying(session: Session, outgoing: &Outgoing, mirror: &Mirror) -> Self {
        let message = outgoing.message;
        let version = message["params"]["_meta"][format!("{META_PREFIX}protocolVersion")].as_str();
        let request = Self {
            session,
            ticket: Some(outgoing.ticket),
            version: version.map(str::to_owned),
            options: outgoing.http.clone(),
            ..Self::default()
        };
        if outgoing.http.verb.as_ref().is_some_and(|verb| verb != "POST") {
            return Self { purpose: Purpose::Bare, ..request };
        }
        Self {
            method: message["method"].as_str().map(str::to_owned),
            id: message.get("method").and(message.get("id")).cloned(),
            body: outgoing.bytes.to_vec(),
            mirrored: mirror.headers(message),
            ..request
        }
    }

    pub fn stated_revision(&self) -> Option<Revision> {
        Revision::parse(self.version.as_deref()?).filter(|revision| !revision.has_handshake())
    }

    pub fn is_initialize(&self) -> bool {
        self.method.as_deref() == Some("initialize")
    }

    /// Whether the session's later messages wait for this one, as they would in a pipe. Two connections give
    /// no order of their own.
    pub fn holds_back_others(&self) -> bool {
        self.ticket.is_some() && (self.is_initialize() || (self.method.is_some() && self.id.is_none()))
    }

    /// Whether it carries the session's id as a correct client would, so that a refusal is about the session.
    pub fn speaks_for_session(&self) -> bool {
        self.version.is_none() && self.options == HttpOptions::default()
    }

    pub fn verb(&self) -> &str {
        match self.purpose {
            Purpose::Post => "POST",
            Purpose::Delete => "DELETE",
            Purpose::Bare => self.options.verb.as_deref().filter(|verb| is_http_token(verb)).unwrap_or("GET"),
            Purpose::Listen | Purpose::Resume | Purpose::FindEndpoint => "GET",
        }
    }

    pub fn url<'a>(&'a self, endpoint: &'a Url, session: &'a SessionState) -> &'a Url {
        let post_url = session.post_url.as_ref().filter(|_| self.purpose == Purpose::Post);
        self.redirected_to.as_ref().or(post_url).unwrap_or(endpoint)
    }

    pub fn encode(&self, endpoint: &Url, configured: &Headers, session: &SessionState) -> Vec<u8> {
        let url = self.url(endpoint, session);
        let mut headers = Headers::default();
        headers.set("Host", &url[Position::BeforeHost..Position::AfterPort]);
        headers.set("User-Agent", concat!("wallfacer/", env!("CARGO_PKG_VERSION")));
        let accepted =
            if self.verb() == "GET" { "text/event-stream" } else { "application/json, text/event-stream" };
        headers.set("Accept", accepted);
        let body = if self.purpose == Purpose::Post { self.body.as_slice() } else { &[] };
        if self.purpose == Purpose::Post {
            headers.set("Content-Type", "application/json");
        }
        self.add_protocol_headers(session, &mut headers);
        if !self.options.anonymous {
            headers.set_all(configured);
            if !session.is_other_user {
                headers.set_all(self.credentials.as_ref().unwrap_or(&session.credentials));
            }
        }
        for (name, value) in &self.options.headers {
            match value {
                Some(value) => headers.set(name, value),
                None => headers.remove(name),
            }
        }
        // The framing is always true, so that no step can smuggle a second request past a proxy.
        headers.remove("Transfer-Encoding");
        headers.remove("Content-Length");
        if self.verb() != "GET" {
            headers.set("Content-Length", &body.len().to_string());
        }
        let target = &url[Position::BeforePath..Position::AfterQuery];
        [format!("{} {target} HTTP/1.1\r\n{}\r\n", self.verb(), headers.lines()).as_bytes(), body].concat()
    }

    fn add_protocol_headers(&self, session: &SessionState, headers: &mut Headers) {
        let inherited = session.stated.filter(|_| session.negotiated.is_none() && !self.is_initialize());
        if let Some(version) = self.version.as_deref().or(inherited.map(|revision| revision.as_str())) {
            headers.set(PROTOCOL_VERSION, &headers::encode(version));
            headers.set_all(&self.mirrored);
            return;
        }
        let first_with_header = Revision::V2025_06_18.as_str();
        let version = session.negotiated.as_ref().filter(|version| version.as_str() >= first_with_header);
        let known = [
            (PROTOCOL_VERSION, version),
            (SESSION_ID, session.id.as_ref()),
            ("Last-Event-ID", self.last_event_id.as_ref()),
        ];
        for (name, value) in known {
            value.inspect(|value| headers.set(name, value));
        }
    }
}
