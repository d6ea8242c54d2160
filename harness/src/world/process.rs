//! One running server.

#![allow(unsafe_code)]

use std::fs::File;
use std::io::{self, Read, Write};
use std::net::Shutdown;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use crossbeam_channel::{Receiver, RecvTimeoutError, Sender};
use nix::sys::signal::Signal;

use super::reaper;

/// How long a server has to end after `SIGTERM`.
const GRACE: Duration = Duration::from_millis(500);
const TIME_TO_KILL: Duration = Duration::from_secs(2);

/// Dropping it kills the server and all that the server started.
pub struct Process {
    pub stdin: Option<File>,
    pub stdout: Option<File>,
    pub stderr: Option<File>,
    reaper: Reaper,
    lifeline: UnixStream,
    status: Option<String>,
    /// Takes the place of the status when a watchdog stopped the server.
    verdict: Arc<OnceLock<String>>,
    /// Closes when this is dropped, which ends the watchdog's watch.
    alive: Option<Sender<()>>,
    /// No reset would remove a lock file of its own at a fixed path, so it is asked to end before it is killed.
    is_unconfined: bool,
}

/// The process that reports the server's end on the lifeline, and kills its tree when that closes.
enum Reaper {
    Ours(Child),
    /// A child of a fork server.
    Forked {
        id: i32,
        /// On a plain start, a launcher would have turned a signal into an exit status.
        is_behind_launcher: bool,
    },
}

/// Lets another thread stop the server.
pub(super) struct Watchdog {
    pub reaper: i32,
    lifeline: UnixStream,
    verdict: Arc<OnceLock<String>>,
    alive: Receiver<()>,
}

impl Watchdog {
    pub fn is_running_after(&self, pause: Duration) -> bool {
        self.alive.recv_timeout(pause) == Err(RecvTimeoutError::Timeout)
    }

    pub fn stop(&self, status: String) {
        let _ = self.verdict.set(status);
        let _ = self.lifeline.shutdown(Shutdown::Both);
    }
}

impl Process {
    pub(super) fn start_unconfined(command: Command) -> io::Result<Self> {
        // SAFETY: doing nothing is async-signal-safe.
        let mut process = unsafe { Self::start(command, Stdio::piped(), || Ok(())) }?;
        process.is_unconfined = true;
        Ok(process)
    }

    /// `restrict` runs in the server, just before its `exec`.
    ///
    /// # Safety
    /// `restrict` must be async-signal-safe.
    pub(super) unsafe fn start(
        mut command: Command,
        stdin: Stdio,
        restrict: impl FnMut() -> io::Result<()> + Send + Sync + 'static,
    ) -> io::Result<Self> {
        let (lifeline, reapers_end) = UnixStream::pair()?;
        lifeline.set_nonblocking(true)?;
        command.stdin(stdin).stdout(Stdio::piped()).stderr(Stdio::piped());
        // SAFETY: `fork_server` is async-signal-safe, and the caller vouches for `restrict`.
        unsafe { command.pre_exec(move || reaper::fork_server(reapers_end.as_fd())).pre_exec(restrict) };
        let mut reaper = command.spawn()?;
        let streams = [
            reaper.stdin.take().map(into_file),
            reaper.stdout.take().map(into_file),
            reaper.stderr.take().map(into_file),
        ];
        Ok(Self::new(Reaper::Ours(reaper), lifeline, streams))
    }

    /// A server that a fork server has started, under the reaper with this id.
    pub(super) fn forked(
        id: i32,
        lifeline: UnixStream,
        streams: [OwnedFd; 3],
        is_behind_launcher: bool,
    ) -> io::Result<Self> {
        lifeline.set_nonblocking(true)?;
        Ok(Self::new(Reaper::Forked { id, is_behind_launcher }, lifeline, streams.map(|it| Some(it.into()))))
    }

    fn new(reaper: Reaper, lifeline: UnixStream, [stdin, stdout, stderr]: [Option<File>; 3]) -> Self {
        let (status, verdict) = (None, Arc::default());
        Self { stdin, stdout, stderr, reaper, lifeline, status, verdict, alive: None, is_unconfined: false }
    }

    /// The server and all that it starts descend from this process.
    pub(super) fn reaper_id(&self) -> i32 {
        match &self.reaper {
            Reaper::Ours(child) => child.id() as i32,
            Reaper::Forked { id, .. } => *id,
        }
    }

    pub(super) fn watchdog(&mut self) -> io::Result<Watchdog> {
        let (sender, alive) = crossbeam_channel::bounded(0);
        self.alive = Some(sender);
        let (lifeline, verdict) = (self.lifeline.try_clone()?, self.verdict.clone());
        Ok(Watchdog { reaper: self.reaper_id(), lifeline, verdict, alive })
    }

    /// Sends `SIGTERM` unless the server has ended, and gives it a moment to.
    pub fn terminate(&mut self) {
        let deadline = Instant::now() + GRACE;
        if self.try_wait().is_none() && self.lifeline.write_all(&[0]).is_ok() {
            while self.try_wait().is_none() && Instant::now() < deadline {
                std::thread::sleep(Duration::from_millis(1));
            }
        }
    }

    /// How the server ended, such as "exit status 1" or "signal SIGSEGV", once it has.
    pub fn try_wait(&mut self) -> Option<String> {
        if self.status.is_none() {
            let mut raw = [0; 4];
            self.status = match self.lifeline.read(&mut raw) {
                Ok(4) => Some(self.describe(ExitStatus::from_raw(i32::from_ne_bytes(raw)))),
                Ok(_) => Some(self.verdict.get().map_or("signal SIGKILL", String::as_str).to_owned()),
                Err(_) => None,
            };
        }
        self.status.clone()
    }

    fn describe(&self, status: ExitStatus) -> String {
        match (status.signal(), &self.reaper) {
            (Some(number), Reaper::Forked { is_behind_launcher: true, .. }) => {
                format!("exit status {}", 128 + number)
            }
            _ => describe(status),
        }
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        if self.is_unconfined {
            self.terminate();
        }
        match &mut self.reaper {
            Reaper::Ours(child) => {
                let _ = self.lifeline.shutdown(Shutdown::Both);
                let _ = child.wait();
            }
            // It closes its end when the tree is gone. If it does not, the next reset ends its fork server.
            Reaper::Forked { .. } => {
                let _ = self.lifeline.shutdown(Shutdown::Write);
                let _ = self.lifeline.set_nonblocking(false);
                let _ = self.lifeline.set_read_timeout(Some(TIME_TO_KILL));
                let _ = (&self.lifeline).take(64).read_to_end(&mut Vec::new());
            }
        }
    }
}

fn into_file(pipe: impl Into<OwnedFd>) -> File {
    pipe.into().into()
}

fn describe(status: ExitStatus) -> String {
    match status.signal() {
        Some(number) => match Signal::try_from(number) {
            Ok(signal) => format!("signal {signal}"),
            Err(_) => format!("signal {number}"),
        },
        None => format!("exit status {}", status.code().unwrap_or_default()),
    }
}
