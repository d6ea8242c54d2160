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

/// Dropping it kills the server and all that the server started.
pub struct Process {
    pub stdin: Option<File>,
    pub stdout: Option<File>,
    pub stderr: Option<File>,
    reaper: Child,
    lifeline: UnixStream,
    status: Option<String>,
    /// Takes the place of the status when a watchdog stopped the server.
    verdict: Arc<OnceLock<String>>,
    /// Closes when this is dropped, which ends the watchdog's watch.
    alive: Option<Sender<()>>,
    /// No reset would remove a lock file of its own at a fixed path, so it is asked to end before it is killed.
    is_unconfined: bool,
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
        let mut process = unsafe { Self::start(command, || Ok(())) }?;
        process.is_unconfined = true;
        Ok(process)
    }

    /// `restrict` runs in the server, just before its `exec`.
    ///
    /// # Safety
    /// `restrict` must be async-signal-safe.
    pub(super) unsafe fn start(
        mut command: Command,
        restrict: impl FnMut() -> io::Result<()> + Send + Sync + 'static,
    ) -> io::Result<Self> {
        let (lifeline, reapers_end) = UnixStream::pair()?;
        lifeline.set_nonblocking(true)?;
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        // SAFETY: `fork_server` is async-signal-safe, and the caller vouches for `restrict`.
        unsafe { command.pre_exec(move || reaper::fork_server(reapers_end.as_fd())).pre_exec(restrict) };
        let mut reaper = command.spawn()?;
        Ok(Self {
            stdin: reaper.stdin.take().map(into_file),
            stdout: reaper.stdout.take().map(into_file),
            stderr: reaper.stderr.take().map(into_file),
            reaper,
            lifeline,
            status: None,
            verdict: Arc::default(),
            alive: None,
            is_unconfined: false,
        })
    }

    pub(super) fn watchdog(&mut self) -> io::Result<Watchdog> {
        let (sender, alive) = crossbeam_channel::bounded(0);
        self.alive = Some(sender);
        let (lifeline, verdict) = (self.lifeline.try_clone()?, self.verdict.clone());
        Ok(Watchdog { reaper: self.reaper.id() as i32, lifeline, verdict, alive })
    }

    /// The process under which the server and all that it starts run.
    pub(super) fn reaper_id(&self) -> i32 {
        self.reaper.id() as i32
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
                Ok(4) => Some(describe(ExitStatus::from_raw(i32::from_ne_bytes(raw)))),
                Ok(_) => Some(self.verdict.get().map_or("signal SIGKILL", String::as_str).to_owned()),
                Err(_) => None,
            };
        }
        self.status.clone()
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        if self.is_unconfined {
            self.terminate();
        }
        let _ = self.lifeline.shutdown(Shutdown::Both);
        let _ = self.reaper.wait();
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
