//! The poll loop: requests are queued, each is sent on a connection of its own, and replies go to an inbox.

use std::collections::{BTreeSet, HashMap, VecDeque};
use std::io;
use std::path::Path;
use std::time::{Duration, Instant};

use nix::poll::{PollTimeout, poll};
use url::Url;
use wallfacer_engine::model::catalog::Catalog;
use wallfacer_engine::model::program::{Closing, Session};
use wallfacer_engine::model::trace::HttpFault;
use wallfacer_engine::target::transport::Capabilities;

use super::Endpoint;
use super::connection::{Connection, Connector};
use super::headers::{Headers, Mirror};
use super::pace::Pace;
use super::pool::Pool;
use super::replies::OpenRequest;
use super::request::{Purpose, Request, SessionState};
use crate::config::address;
use crate::transport::{Incoming, Outgoing, ProcessPipes, Transport};

/// How long we wait for what a working server does at once, such as accepting a notification.
pub(super) const PATIENCE: Duration = Duration::from_secs(2);
/// Well under the usual limit on open files.
const MAX_OPEN_REQUESTS: usize = 512;
/// Streams that are still read after their response, in the hope that they end and free their connection.
const MAX_LINGERING: usize = 64;

pub struct HttpTransport {
    pub(super) url: Url,
    pub(super) pool: Pool,
    pub(super) pace: Pace,
    pub(super) sessions: HashMap<Session, SessionState>,
    pub(super) queue: VecDeque<Request>,
    pub(super) inbox: VecDeque<(Session, Incoming)>,
    pub(super) warnings: BTreeSet<String>,
    /// A POST to the URL has been accepted, so a refused `initialize` is no sign of the old transport.
    pub(super) is_streamable: bool,
    open_requests: Vec<OpenRequest>,
    configured: Headers,
    for_other_user: Headers,
    mirror: Mirror,
    delay: Duration,
}

impl HttpTransport {
    pub fn new(endpoint: Endpoint) -> anyhow::Result<Self> {
        let certificates = std::env::var_os("SSL_CERT_FILE").filter(|path| !path.is_empty());
        Self::trusting(endpoint, certificates.as_deref().map(Path::new))
    }

    pub(super) fn trusting(endpoint: Endpoint, certificates: Option<&Path>) -> anyhow::Result<Self> {
        let url = address::parse(&endpoint.url)?;
        Ok(Self {
            for_other_user: Headers::checked(
                [endpoint.headers.clone(), endpoint.other_user_headers].concat(),
            )?,
            configured: Headers::checked(endpoint.headers)?,
            pace: Pace::new(endpoint.rate)?,
            pool: Pool::new(Connector::new(url.clone(), endpoint.dialer, certificates)?)?,
            url,
            sessions: HashMap::new(),
            queue: VecDeque::new(),
            inbox: VecDeque::new(),
            warnings: BTreeSet::new(),
            is_streamable: false,
            open_requests: Vec::new(),
            mirror: Mirror::default(),
            delay: Duration::ZERO,
        })
    }

    /// Waits once for something to happen, and deals with it. With `only`, other sessions are left unread.
    fn turn(&mut self, deadline: Instant, only: Option<Session>) {
        let start = Instant::now();
        // Polling finds a reply at most one pause late, so only the first pause is not the server's own time.
        let is_delayed = self.queue.iter().filter(|request| request.ticket.is_some()).any(|request| {
            self.pace.next() > start || (request.resumptions <= 1 && request.not_before > Some(start))
        });
        let departures = self.queue.iter().map(|request| self.earliest_departure(request));
        let timers = departures.chain(self.open_requests.iter().map(|open| open.departed + PATIENCE));
        let wake = timers.filter(|time| *time > start).fold(deadline, Instant::min);
        let milliseconds = wake.saturating_duration_since(start).as_micros().div_ceil(1000);

        let watched: Vec<usize> = (0..self.open_requests.len())
            .filter(|&index| only.is_none_or(|session| self.open_requests[index].request.session == session))
            .collect();
        let mut interests: Vec<_> =
            watched.iter().map(|&index| self.open_requests[index].connection.interest()).collect();
        interests.push(self.pool.interest());
        // An interrupted wait leaves nothing ready, and the caller comes back.
        let _ = poll(&mut interests, PollTimeout::try_from(milliseconds).unwrap_or(PollTimeout::MAX));
        let mut is_ready = vec![false; self.open_requests.len()];
        for (&index, interest) in watched.iter().zip(&interests) {
            is_ready[index] = interest.any() != Some(false);
        }
        if is_delayed {
            self.delay += start.elapsed();
        }

        for (open, is_ready) in std::mem::take(&mut self.open_requests).into_iter().zip(is_ready) {
            let open = if is_ready { self.advance(open) } else { Some(open) };
            self.open_requests.extend(open);
        }
        self.drop_stale_work();
        self.dispatch();
    }

    fn earliest_departure(&self, request: &Request) -> Instant {
        request.not_before.map_or(self.pace.next(), |time| time.max(self.pace.next()))
    }

    fn drop_stale_work(&mut self) {
        let mut lingering = self.open_requests.iter().filter(|open| open.is_lingering()).count();
        for open in std::mem::take(&mut self.open_requests) {
            if open.request.purpose == Purpose::FindEndpoint && open.departed.elapsed() >= PATIENCE {
                self.conclude(open.request);
            } else if open.is_lingering() && lingering > MAX_LINGERING {
                lingering -= 1;
            } else {
                self.open_requests.push(open);
            }
        }
        self.open_requests.retain(|open| self.sessions.contains_key(&open.request.session));
        self.queue.retain(|request| self.sessions.contains_key(&request.session));
    }

    /// The positions in the queue of the requests that lack only a connection.
    fn ready_to_leave(&self) -> Vec<usize> {
        let now = Instant::now();
        let mut held: Vec<Session> = (self.open_requests.iter())
            .filter(|open| open.request.holds_back_others() && now < open.departed + PATIENCE)
            .map(|open| open.request.session)
            .collect();
        let mut ready = Vec::new();
        for (index, request) in self.queue.iter().enumerate() {
            if !held.contains(&request.session) && self.earliest_departure(request) <= now {
                ready.push(index);
            }
            held.extend(request.holds_back_others().then_some(request.session));
        }
        ready.truncate(MAX_OPEN_REQUESTS.saturating_sub(self.open_requests.len()));
        ready
    }

    fn dispatch(&mut self) {
        let mut attempts = self.pool.collect();
        loop {
            let ready = self.ready_to_leave();
            let Some(&index) = ready.first() else { break };
            let wants_unused = self.queue[index].met_stale_connection;
            let Some(attempt) = attempts.pop().or_else(|| self.pool.take(wants_unused).map(Ok)) else {
                self.pool.order(ready.len());
                break;
            };
            let Some(request) = self.queue.remove(index) else { break };
            self.pace.note_request();
            match attempt {
                Ok(connection) => self.launch(request, connection),
                Err(error) => self.fail_to_connect(request, &error),
            }
        }
        attempts.into_iter().flatten().for_each(|connection| self.pool.put(connection));
    }

    fn launch(&mut self, request: Request, mut connection: Connection) {
        let Some(session) = self.sessions.get_mut(&request.session) else { return };
        if let (Some(_), Some(ticket), Some(id)) = (&session.post_url, request.ticket, &request.id) {
            session.owed.retain(|(owed, _)| *owed != ticket);
            session.owed.push((ticket, id.clone()));
        }
        let configured = if session.is_other_user { &self.for_other_user } else { &self.configured };
        connection.send(request.encode(&self.url, configured, session));
        self.open_requests.push(OpenRequest::new(request, connection));
    }

    fn fail_to_connect(&mut self, mut request: Request, error: &io::Error) {
        // Keep the status or fault of an earlier attempt, which says more than "connection refused".
        if request.reply.status.is_none() && request.reply.fault.is_none() {
            request.reply.fault = Some(HttpFault::Refused);
            request.reply.body = error.to_string();
        }
        self.conclude(request);
    }

    /// Runs one session until `is_done`, for a bounded time. What it receives meanwhile is dropped.
    fn wind_down(&mut self, session: Session, is_done: impl Fn(&OpenRequest) -> bool) {
        let now = Instant::now();
        let deadline = self.pace.next().clamp(now, now + PATIENCE) + PATIENCE;
        self.dispatch();
        while Instant::now() < deadline
            && (self
                .queue
                .iter()
                .any(|request| request.session == session && request.purpose != Purpose::Listen)
                || self.open_requests.iter().any(|open| open.request.session == session && !is_done(open)))
        {
            self.turn(deadline, Some(session));
            self.inbox.retain(|(source, _)| *source != session);
        }
    }

    fn forget(&mut self, session: Session) {
        self.sessions.remove(&session);
        self.inbox.retain(|(source, _)| *source != session);
        self.drop_stale_work();
    }
}

impl Transport for HttpTransport {
    fn capabilities(&self) -> Capabilities {
        Capabilities::HTTP
    }

    fn open(&mut self, session: Session, _: Option<ProcessPipes>) -> anyhow::Result<()> {
        self.forget(session);
        self.sessions.insert(session, SessionState::default());
        Ok(())
    }

    fn send(&mut self, session: Session, message: Outgoing) {
        // Attempts to connect that ended before now say nothing about this message.
        self.dispatch();
        let mut request = Request::carrying(session, &message, &self.mirror);
        let Some(state) = self.sessions.get_mut(&session) else { return self.conclude(request) };
        state.stated = request.stated_revision().or(state.stated);
        state.is_other_user |= message.http.other_user;
        request.credentials = Some(state.credentials.clone());
        self.queue.push_back(request);
        self.dispatch();
    }

    fn receive(&mut self, deadline: Instant) -> Option<(Session, Incoming)> {
        while self.inbox.is_empty() {
            self.dispatch();
            self.turn(if self.inbox.is_empty() { deadline } else { Instant::now() }, None);
            if Instant::now() >= deadline {
                break;
            }
        }
        self.inbox.pop_front()
    }

    fn close(&mut self, session: Session, how: Closing) {
        // What was sent before the end must reach the server before it, as it would through a pipe.
        self.wind_down(session, |open| !open.connection.is_writing());
        if how == Closing::Politely && self.sessions.get(&session).is_some_and(|state| state.id.is_some()) {
            self.queue.push_back(Request::own(session, Purpose::Delete));
            self.wind_down(session, |open| open.request.purpose != Purpose::Delete);
        }
        self.forget(session);
    }

    fn abandon(&mut self, ticket: u64) {
        self.queue.retain(|request| request.ticket != Some(ticket));
        self.open_requests.retain(|open| open.request.ticket != Some(ticket));
        for session in self.sessions.values_mut() {
            session.owed.retain(|(owed, _)| *owed != ticket);
        }
    }

    fn set_credentials(&mut self, session: Session, headers: &[(String, String)]) {
        if let Some(state) = self.sessions.get_mut(&session) {
            state.credentials = Headers::default();
            headers.iter().for_each(|(name, value)| state.credentials.set(name, value));
        }
    }

    fn set_catalog(&mut self, catalog: &Catalog) {
        self.mirror = Mirror::new(catalog);
    }

    fn is_listening(&self) -> bool {
        self.pool.is_listening()
    }

    fn take_delay(&mut self) -> Duration {
        std::mem::take(&mut self.delay)
    }

    fn warnings(&self) -> Vec<String> {
        self.warnings.iter().cloned().collect()
    }
}
