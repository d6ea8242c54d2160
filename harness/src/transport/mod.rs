//! The stream of messages between the executor and a server, the same over pipes and over HTTP.

pub mod http;
pub mod pipes;

use std::fs::File;
use std::io;
use std::net::{SocketAddr, TcpStream};
use std::sync::Arc;
use std::time::{Duration, Instant};

use serde_json::Value;
use wallfacer_engine::model::catalog::Catalog;
use wallfacer_engine::model::program::{Closing, HttpOptions, Session};
use wallfacer_engine::model::trace::HttpReply;
use wallfacer_engine::target::transport::Capabilities;

/// The longest message that is read. A longer one is dropped as it arrives.
pub const MAX_MESSAGE_BYTES: usize = 32 << 20;

/// Connects to an address as the server sees it, inside its network namespace if it has one.
pub type Dialer = Arc<dyn Fn(SocketAddr) -> io::Result<TcpStream> + Send + Sync>;

pub struct Outgoing<'a> {
    /// The exact bytes, with no newline. They may be no JSON at all.
    pub bytes: &'a [u8],
    /// The same message as a value, to derive HTTP headers from.
    pub message: &'a Value,
    /// Comes back in [`Incoming::Http`].
    pub ticket: u64,
    pub http: &'a HttpOptions,
}

#[derive(Debug)]
pub enum Incoming {
    /// A line of stdout, a JSON body or an SSE event. Untrusted: it may be no message.
    Bytes(Vec<u8>),
    /// A message past [`MAX_MESSAGE_BYTES`], with its first bytes.
    Overlong(Vec<u8>),
    /// How one HTTP exchange went. It precedes the messages of that exchange if they come whole. `finished`
    /// says that no more will come of it; an exchange may be reported first unfinished and then finished.
    Http { ticket: u64, reply: HttpReply, finished: bool },
    /// The session is over: stdout closed, or the server has forgotten the session's id.
    Closed,
}

/// Our ends of a process's standard input and output.
pub struct ProcessPipes {
    pub stdin: File,
    pub stdout: File,
}

pub trait Transport {
    fn capabilities(&self) -> Capabilities;

    /// Makes `session` ready for its first message. It has `pipes` if it has a process of its own.
    fn open(&mut self, session: Session, pipes: Option<ProcessPipes>) -> anyhow::Result<()>;

    /// Queues a message. Never blocks on a server that is not reading.
    fn send(&mut self, session: Session, message: Outgoing);

    /// Writes what is queued, as far as that does not block. [`Self::receive`] does so too.
    fn flush(&mut self) {}

    /// The next thing from any session, or `None` at the deadline.
    fn receive(&mut self, deadline: Instant) -> Option<(Session, Incoming)>;

    /// Nothing more is received from the session until it is opened again.
    fn close(&mut self, session: Session, how: Closing);

    /// We no longer wait for this ticket's reply: it timed out or was cancelled.
    fn abandon(&mut self, _ticket: u64) {}

    /// Headers for all that the session sends from now on, laid over the configured ones.
    fn set_credentials(&mut self, _session: Session, _headers: &[(String, String)]) {}

    /// Tools can ask for arguments to be copied into headers.
    fn set_catalog(&mut self, _catalog: &Catalog) {}

    /// Whether a process that all sessions share takes connections. Makes one attempt.
    fn is_listening(&self) -> bool {
        false
    }

    /// How long we have held messages back since the last call, to keep to a rate or because the server asked.
    /// That time is no slowness of the server.
    fn take_delay(&mut self) -> Duration {
        Duration::ZERO
    }

    fn warnings(&self) -> Vec<String> {
        Vec::new()
    }
}
