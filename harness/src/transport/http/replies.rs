//! What a response means: messages to pass on, facts about the session, or a reason to ask again.

use std::time::{Duration, Instant};

use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::Value;
use wallfacer_engine::model::trace::{HttpFault, HttpReply};

use super::connection::Connection;
use super::pace::{MAX_PAUSE, pause_after_refusal};
use super::request::{Purpose, Request};
use super::response::{Part, ResponseParser};
use super::{HttpTransport, sse};
use crate::transport::{Incoming, MAX_MESSAGE_BYTES};

const MAX_REDIRECTS: u32 = 5;
const MAX_REFUSALS: u32 = 5;
const MAX_WARNINGS: usize = 16;
const KEPT_BODY_BYTES: usize = 4096;
/// The least pause before the GET stream is opened again, so that a server which ends it at once is not flooded.
const RELISTEN_PAUSE: Duration = Duration::from_secs(1);
const RESUME_PAUSE: Duration = Duration::from_millis(50);

/// A request on its connection.
pub struct OpenRequest {
    pub request: Request,
    pub connection: Connection,
    pub departed: Instant,
    parser: ResponseParser,
    head: HttpReply,
    /// Set when the body is a stream of events. Any other body gathers in `body`.
    events: Option<sse::Parser>,
    body: Vec<u8>,
}

impl OpenRequest {
    pub fn new(request: Request, connection: Connection) -> Self {
        let parser = ResponseParser::for_verb(request.verb());
        let (head, departed) = (HttpReply::default(), Instant::now());
        Self { request, connection, departed, parser, head, events: None, body: Vec::new() }
    }

    /// Whether the response has come and the stream is still open.
    pub fn is_lingering(&self) -> bool {
        self.request.ticket.is_none() && matches!(self.request.purpose, Purpose::Post | Purpose::Resume)
    }
}

/// As much of a message as routing needs.
#[derive(Deserialize)]
struct Envelope {
    id: Option<Value>,
    method: Option<IgnoredAny>,
    jsonrpc: Option<IgnoredAny>,
}

/// The messages in a body or an event, which may be a batch.
fn envelopes(bytes: &[u8]) -> Vec<Envelope> {
    let parsed = match bytes.trim_ascii_start().first() {
        Some(b'[') => serde_json::from_slice(bytes),
        _ => serde_json::from_slice(bytes).map(|envelope| vec![envelope]),
    };
    parsed.unwrap_or_default()
}

fn holds_message(bytes: &[u8]) -> bool {
    envelopes(bytes).iter().any(|envelope| envelope.jsonrpc.is_some())
}

fn is_success(reply: &HttpReply) -> bool {
    matches!(reply.status, Some(200..300))
}

fn start_of(bytes: &[u8]) -> &[u8] {
    &bytes[..bytes.len().min(KEPT_BODY_BYTES)]
}

impl HttpTransport {
    /// Writes and reads what the connection allows without blocking. Returns the request unless it has ended.
    pub(super) fn advance(&mut self, mut open: OpenRequest) -> Option<OpenRequest> {
        open.connection.write();
        let (bytes, closed) = open.connection.read();
        let mut is_head_new = false;
        for part in open.parser.feed(&bytes, closed) {
            let mut ending = None;
            match (part, &mut open.events) {
                (Part::Head(head), _) => {
                    is_head_new = true;
                    self.on_head(&mut open, head);
                    if open.request.purpose == Purpose::Bare && open.events.is_some() {
                        ending = Some(None);
                    }
                }
                (Part::Body(bytes), Some(parser)) => {
                    parser.feed(&bytes).into_iter().for_each(|event| self.on_event(&mut open.request, event));
                }
                (Part::Body(bytes), None) => {
                    open.body.extend(bytes.iter().take(MAX_MESSAGE_BYTES + 1 - open.body.len()));
                    // An answer is read to its end and thrown away, since one that never ends is a hang.
                    let has_deadline = open.request.ticket.is_some() && open.request.id.is_some();
                    ending = (open.body.len() > MAX_MESSAGE_BYTES && !has_deadline).then_some(None);
                }
                (Part::End(fault), _) => ending = Some(fault),
            }
            if let Some(fault) = ending {
                self.on_end(open, fault);
                return None;
            }
        }
        if is_head_new && open.events.is_none() && open.request.purpose == Purpose::Post {
            // This stands only if the executor's deadline comes before the rest of the body.
            let reply = HttpReply { fault: Some(HttpFault::SlowBody), ..open.head.clone() };
            self.report(&open.request, reply, false);
        }
        Some(open)
    }

    fn on_head(&mut self, open: &mut OpenRequest, head: HttpReply) {
        let request = &mut open.request;
        if let Some(session) = self.sessions.get_mut(&request.session)
            && request.purpose == Purpose::Post
            && is_success(&head)
        {
            self.is_streamable |= session.post_url.is_none();
            if request.is_initialize() && session.negotiated.is_none() {
                session.id = head.header("mcp-session-id").map(str::to_owned);
            }
        }
        if is_success(&head) && head.has_type("text/event-stream") {
            open.events = Some(sse::Parser::new(MAX_MESSAGE_BYTES));
            if request.purpose == Purpose::Post {
                request.reply = head.clone();
                self.report(request, head.clone(), false);
            }
        }
        open.head = head;
    }

    fn on_event(&mut self, request: &mut Request, event: sse::Event) {
        if request.purpose == Purpose::FindEndpoint {
            if event.name == "endpoint" {
                self.adopt_old_transport(request, &String::from_utf8_lossy(&event.data));
            }
        } else if event.overlong {
            self.inbox.push_back((request.session, Incoming::Overlong(start_of(&event.data).to_vec())));
        } else if matches!(event.name.as_str(), "" | "message") && !event.data.trim_ascii().is_empty() {
            let answered: Vec<Value> = (envelopes(&event.data).into_iter())
                .filter_map(|envelope| envelope.id.filter(|_| envelope.method.is_none()))
                .collect();
            self.deliver(request, event.data);
            if request.id.as_ref().is_some_and(|id| answered.contains(id)) {
                request.reply.fault = None;
                self.finish(request);
            }
            answered.iter().for_each(|id| self.settle_owed(request, id));
        }
    }

    /// Turns the probing GET into the session's stream, and sends `initialize` again where the server says.
    fn adopt_old_transport(&mut self, request: &mut Request, location: &str) {
        let Some(post_url) = self.within_origin(request, location.trim()) else { return };
        let Some(session) = self.sessions.get_mut(&request.session) else { return };
        session.post_url = Some(post_url);
        session.has_listened = true;
        let mut initialize = std::mem::replace(request, Request::own(request.session, Purpose::Listen));
        initialize.purpose = Purpose::Post;
        initialize.redirected_to = None;
        initialize.reply = HttpReply::default();
        initialize.response_body.clear();
        self.queue.push_front(initialize);
    }

    /// Under the old transport, a ticket ends when its response comes on the stream.
    fn settle_owed(&mut self, stream: &Request, id: &Value) {
        let Some(session) = self.sessions.get_mut(&stream.session) else { return };
        let Some(index) = session.owed.iter().position(|(_, owed)| owed == id) else { return };
        let (ticket, _) = session.owed.remove(index);
        let reply = HttpReply { status: Some(202), ..HttpReply::default() };
        self.inbox.push_back((stream.session, Incoming::Http { ticket, reply, finished: true }));
    }

    fn deliver(&mut self, request: &Request, bytes: Vec<u8>) {
        let Some(session) = self.sessions.get_mut(&request.session) else { return };
        if session.negotiated.is_none() && (request.is_initialize() || session.post_url.is_some()) {
            let message: Value = serde_json::from_slice(&bytes).unwrap_or_default();
            session.negotiated = message["result"]["protocolVersion"].as_str().map(str::to_owned);
        }
        self.inbox.push_back((request.session, Incoming::Bytes(bytes)));
    }

    fn on_end(&mut self, open: OpenRequest, fault: Option<HttpFault>) {
        let OpenRequest { mut request, connection, parser, head, events, body, .. } = open;
        let was_stale = connection.requests() > 1 && !parser.has_begun();
        if parser.ended_cleanly() && connection.has_written() {
            self.pool.put(connection);
        }
        if matches!(request.purpose, Purpose::Post | Purpose::Bare) {
            request.reply = HttpReply { fault, ..head.clone() };
        }
        let is_wanted =
            request.ticket.is_some() || matches!(request.purpose, Purpose::Listen | Purpose::Delete);
        let goes_again = is_wanted
            && if was_stale {
                !std::mem::replace(&mut request.met_stale_connection, true)
            } else if let Some(events) = &events {
                self.plan_reconnection(&mut request, events)
            } else {
                self.plan_retry(&mut request, &head)
            };
        if goes_again {
            return self.queue.push_front(request);
        }
        if matches!(request.purpose, Purpose::Post | Purpose::Bare) {
            request.response_body = body;
            if self.may_be_old_transport(&request) {
                request.purpose = Purpose::FindEndpoint;
                return self.queue.push_front(request);
            }
        }
        self.conclude(request);
    }

    /// Whether a stream that has ended should be taken up again with a GET.
    fn plan_reconnection(&mut self, request: &mut Request, events: &sse::Parser) -> bool {
        if events.is_mid_event() && request.purpose == Purpose::Post {
            request.reply.fault.get_or_insert(HttpFault::ClosedMidBody);
        }
        let Some(session) = self.sessions.get(&request.session) else { return false };
        if session.post_url.is_some() || (session.negotiated.is_none() && !request.is_initialize()) {
            return false;
        }
        request.last_event_id = events.last_id.clone().or(request.last_event_id.take());
        request.retry = events.retry.or(request.retry);
        request.met_stale_connection = false;
        // A server may ask to be polled any number of times. The executor's deadline puts an end to it.
        let can_resume = request.id.is_some() && request.last_event_id.is_some();
        let least_pause = match request.purpose {
            Purpose::Listen => RELISTEN_PAUSE,
            Purpose::Post | Purpose::Resume if can_resume => {
                request.purpose = Purpose::Resume;
                request.resumptions = request.resumptions.saturating_add(1);
                RESUME_PAUSE
            }
            _ => return false,
        };
        request.not_before =
            Some(Instant::now() + request.retry.unwrap_or_default().clamp(least_pause, MAX_PAUSE));
        true
    }

    /// Whether the status asks for the same request again, later or elsewhere.
    fn plan_retry(&mut self, request: &mut Request, head: &HttpReply) -> bool {
        match (head.status, head.header("location")) {
            (Some(429), _) => {
                let pause = pause_after_refusal(head.header("retry-after"), request.refusals);
                self.pace.pause(pause.min(MAX_PAUSE));
                self.warn("The server answered 429 (too many requests), so the run slowed down; see --rate.");
                request.refusals += 1;
                pause <= MAX_PAUSE && request.refusals <= MAX_REFUSALS
            }
            (Some(301 | 302 | 307 | 308), Some(location)) if request.redirects < MAX_REDIRECTS => {
                let Some(target) = self.within_origin(request, location) else { return false };
                // Frameworks redirect every request to add or drop a final slash. Once is enough.
                if target.as_str().trim_end_matches('/') == self.url.as_str().trim_end_matches('/') {
                    self.url = target.clone();
                }
                request.redirected_to = Some(target);
                request.redirects += 1;
                true
            }
            _ => false,
        }
    }

    /// Where the server sends us, unless that is another origin: credentials and payloads stay with this one.
    fn within_origin(&mut self, request: &Request, location: &str) -> Option<url::Url> {
        let target = request.url(&self.url, self.sessions.get(&request.session)?).join(location).ok()?;
        if target.origin() == self.url.origin() {
            return Some(target);
        }
        let origin = target.origin().ascii_serialization();
        self.warn(&format!("The server pointed to another origin, {origin}, and was not followed there."));
        None
    }

    fn may_be_old_transport(&self, request: &Request) -> bool {
        request.is_initialize()
            && matches!(request.reply.status, Some(400 | 404 | 405))
            && !self.is_streamable
            && self.sessions.get(&request.session).is_some_and(|session| session.post_url.is_none())
    }

    /// Tells the executor how a request ended, and draws the consequences for its session.
    pub(super) fn conclude(&mut self, mut request: Request) {
        let body = std::mem::take(&mut request.response_body);
        let has_expired = self.says_session_is_gone(&request, &body);
        let Some(session) = self.sessions.get_mut(&request.session) else { return self.finish(&mut request) };
        let is_old_transport = session.post_url.is_some();
        if is_old_transport && request.id.is_some() {
            let owed = session.owed.iter().position(|(ticket, _)| Some(*ticket) == request.ticket);
            match owed {
                Some(_) if is_success(&request.reply) && !holds_message(&body) => {
                    return self.report(&request, request.reply.clone(), false);
                }
                Some(index) => drop(session.owed.remove(index)),
                None if is_success(&request.reply) => return,
                None => {}
            }
        }
        let starts_listening = request.method.as_deref() == Some("notifications/initialized")
            && is_success(&request.reply)
            && session.negotiated.is_some()
            && !std::mem::replace(&mut session.has_listened, true);
        if starts_listening {
            self.queue.push_front(Request::own(request.session, Purpose::Listen));
        }
        self.pass_on_body(&mut request, body);
        self.finish(&mut request);
        if has_expired || (is_old_transport && request.purpose == Purpose::Listen) {
            self.expire(&request);
        }
    }

    fn pass_on_body(&mut self, request: &mut Request, body: Vec<u8>) {
        let reply = &request.reply;
        if body.trim_ascii().is_empty() {
            return;
        }
        let is_whole_json =
            reply.has_type("application/json") && reply.fault.is_none() && request.purpose != Purpose::Bare;
        let is_answer = reply.status == Some(200) && request.id.is_some();
        if !is_whole_json || !(is_answer || holds_message(&body)) {
            request.reply.body = String::from_utf8_lossy(start_of(&body)).into_owned();
            return;
        }
        self.report(request, reply.clone(), false);
        if body.len() > MAX_MESSAGE_BYTES {
            self.inbox.push_back((request.session, Incoming::Overlong(start_of(&body).to_vec())));
        } else {
            self.deliver(request, body);
        }
    }

    /// The protocol says 404. Many servers say 400 and name the session id instead.
    fn says_session_is_gone(&self, request: &Request, body: &[u8]) -> bool {
        let has_identity = (self.sessions.get(&request.session)).is_some_and(|session| {
            session.negotiated.is_some() && (session.id.is_some() || session.post_url.is_some())
        });
        let mentions = |words| String::from_utf8_lossy(start_of(body)).to_lowercase().contains(words);
        has_identity
            && request.purpose == Purpose::Post
            && request.speaks_for_session()
            && match request.reply.status {
                Some(404) => !mentions("-32601"),
                Some(400) => mentions("session id") && !request.is_initialize(),
                _ => false,
            }
    }

    fn expire(&mut self, request: &Request) {
        let Some(session) = self.sessions.remove(&request.session) else { return };
        for (ticket, _) in session.owed {
            let reply = HttpReply {
                status: Some(202),
                fault: Some(HttpFault::ClosedMidBody),
                ..HttpReply::default()
            };
            self.inbox.push_back((request.session, Incoming::Http { ticket, reply, finished: true }));
        }
        self.inbox.push_back((request.session, Incoming::Closed));
    }

    fn finish(&mut self, request: &mut Request) {
        let reply = std::mem::take(&mut request.reply);
        self.report(request, reply, true);
        request.ticket = None;
    }

    fn report(&mut self, request: &Request, reply: HttpReply, finished: bool) {
        if let Some(ticket) = request.ticket {
            self.inbox.push_back((request.session, Incoming::Http { ticket, reply, finished }));
        }
    }

    fn warn(&mut self, warning: &str) {
        if self.warnings.len() < MAX_WARNINGS {
            self.warnings.insert(warning.to_owned());
        }
    }
}
