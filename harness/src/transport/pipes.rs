//! The stdio transport: one process and one pair of pipes for each session, polled on the caller's thread.

use std::collections::{BTreeMap, VecDeque};
use std::fs::File;
use std::io::{ErrorKind, Read, Write};
use std::os::fd::AsFd;
use std::time::{Duration, Instant};

use anyhow::Context;
use nix::fcntl::{FcntlArg, OFlag, fcntl};
use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use wallfacer_engine::model::program::{Closing, Session};
use wallfacer_engine::target::transport::Capabilities;

use crate::transport::{Incoming, MAX_MESSAGE_BYTES, Outgoing, ProcessPipes, Transport};

const READ_BYTES: usize = 64 << 10;
const KEPT_OF_OVERLONG: usize = 1024;
/// A reply that comes this soon is awaited by spinning, since sleeping in `poll` would add much to the wait.
const QUICK_REPLY: Duration = Duration::from_micros(400);

pub struct Pipes {
    sessions: BTreeMap<Session, Pair>,
    ready: VecDeque<(Session, Incoming)>,
    buffer: Box<[u8]>,
    /// Whether the last wait was shorter than [`QUICK_REPLY`].
    is_quick: bool,
}

struct Pair {
    stdin: File,
    stdout: File,
    unsent: VecDeque<u8>,
    lines: Lines,
}

/// Splits a stream into lines of bounded length.
#[derive(Default)]
struct Lines {
    partial: Vec<u8>,
    /// Inside a line that was too long.
    skipping: bool,
}

impl Default for Pipes {
    fn default() -> Self {
        Self {
            sessions: BTreeMap::new(),
            ready: VecDeque::new(),
            buffer: vec![0; READ_BYTES].into(),
            is_quick: false,
        }
    }
}

impl Pipes {
    fn wait(&self, deadline: Instant) {
        let mut descriptors = Vec::with_capacity(2 * self.sessions.len());
        for pair in self.sessions.values() {
            descriptors.push(PollFd::new(pair.stdout.as_fd(), PollFlags::POLLIN));
            descriptors.extend(
                (!pair.unsent.is_empty()).then(|| PollFd::new(pair.stdin.as_fd(), PollFlags::POLLOUT)),
            );
        }
        let milliseconds = deadline.saturating_duration_since(Instant::now()).as_micros().div_ceil(1000);
        // libFuzzer's alarm signal can interrupt this. The caller then polls again.
        let _ = poll(&mut descriptors, PollTimeout::try_from(milliseconds).unwrap_or(PollTimeout::MAX));
    }

    fn exchange(&mut self) {
        let Self { sessions, ready, buffer, .. } = self;
        sessions.retain(|session, pair| {
            pair.flush();
            match pair.stdout.read(buffer) {
                Err(error) if matches!(error.kind(), ErrorKind::WouldBlock | ErrorKind::Interrupted) => true,
                Ok(length @ 1..) => {
                    pair.lines.push(&buffer[..length], &mut |incoming| ready.push_back((*session, incoming)));
                    true
                }
                _ => {
                    pair.lines.push(b"\n", &mut |incoming| ready.push_back((*session, incoming)));
                    ready.push_back((*session, Incoming::Closed));
                    false
                }
            }
        });
    }
}

impl Transport for Pipes {
    fn capabilities(&self) -> Capabilities {
        Capabilities::STDIO
    }

    fn open(&mut self, session: Session, pipes: Option<ProcessPipes>) -> anyhow::Result<()> {
        let ProcessPipes { stdin, stdout } = pipes.context("the server's process has no pipes")?;
        fcntl(&stdin, FcntlArg::F_SETFL(OFlag::O_NONBLOCK))?;
        fcntl(&stdout, FcntlArg::F_SETFL(OFlag::O_NONBLOCK))?;
        self.sessions
            .insert(session, Pair { stdin, stdout, unsent: VecDeque::new(), lines: Lines::default() });
        Ok(())
    }

    fn send(&mut self, session: Session, message: Outgoing) {
        if let Some(pair) = self.sessions.get_mut(&session) {
            pair.unsent.extend(message.bytes);
            pair.unsent.push_back(b'\n');
        }
    }

    /// Writing waits until here, so that the messages of a parallel group reach the server together.
    fn flush(&mut self) {
        self.sessions.values_mut().for_each(Pair::flush);
    }

    fn receive(&mut self, deadline: Instant) -> Option<(Session, Incoming)> {
        self.flush();
        if !self.ready.is_empty() {
            return self.ready.pop_front();
        }
        let started = Instant::now();
        while self.ready.is_empty() && self.is_quick && started.elapsed() < QUICK_REPLY {
            self.exchange();
            std::thread::yield_now();
        }
        while self.ready.is_empty() {
            self.wait(deadline);
            self.exchange();
            if Instant::now() >= deadline {
                break;
            }
        }
        self.is_quick = started.elapsed() < QUICK_REPLY;
        self.ready.pop_front()
    }

    fn close(&mut self, session: Session, _: Closing) {
        self.sessions.remove(&session).iter_mut().for_each(Pair::flush);
        self.ready.retain(|(from, _)| *from != session);
    }
}

impl Pair {
    fn flush(&mut self) {
        while !self.unsent.is_empty() {
            match self.stdin.write(self.unsent.as_slices().0) {
                Ok(written) => drop(self.unsent.drain(..written)),
                Err(error) if matches!(error.kind(), ErrorKind::WouldBlock | ErrorKind::Interrupted) => {
                    return;
                }
                // The server has closed its stdin. The executor will see a timeout or an exit.
                Err(_) => self.unsent.clear(),
            }
        }
        self.unsent.shrink_to(READ_BYTES);
    }
}

impl Lines {
    fn push(&mut self, mut bytes: &[u8], emit: &mut dyn FnMut(Incoming)) {
        while !bytes.is_empty() {
            let end = memchr::memchr(b'\n', bytes);
            if !self.skipping {
                self.partial.extend_from_slice(&bytes[..end.unwrap_or(bytes.len())]);
            }
            if self.partial.len() > MAX_MESSAGE_BYTES {
                emit(Incoming::Overlong(std::mem::take(&mut self.partial)[..KEPT_OF_OVERLONG].to_vec()));
                self.skipping = true;
            }
            let Some(end) = end else { return };
            if !std::mem::take(&mut self.skipping) && !self.partial.is_empty() {
                emit(Incoming::Bytes(std::mem::take(&mut self.partial)));
            }
            bytes = &bytes[end + 1..];
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lines_span_reads_and_an_endless_one_is_cut_off_once() {
        let (mut lines, mut seen) = (Lines::default(), Vec::new());
        let flood = vec![b'x'; MAX_MESSAGE_BYTES];
        for chunk in [b"one\ntw".as_slice(), b"o\n\ny", &flood, &flood, b"\nthree\n"] {
            lines.push(chunk, &mut |incoming| match incoming {
                Incoming::Bytes(line) => seen.push(String::from_utf8(line).unwrap()),
                other => seen.push(format!("{other:?}")[..8].to_owned()),
            });
            assert!(lines.partial.len() < 8);
        }
        assert_eq!(seen, ["one", "two", "Overlong", "three"]);
    }
}
