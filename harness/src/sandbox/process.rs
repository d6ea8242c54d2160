//! One running server.

#![allow(unsafe_code)]

use std::fs::File;
use std::io::{self, Read};
use std::net::Shutdown;
use std::os::fd::{AsRawFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Child, Command, ExitStatus, Stdio};

use nix::sys::signal::Signal;

use super::keeper;

/// Dropping it kills the server and all that the server started.
pub struct Process {
    pub stdin: Option<File>,
    pub stdout: Option<File>,
    pub stderr: Option<File>,
    keeper: Child,
    lifeline: UnixStream,
    status: Option<String>,
}

impl Process {
    pub(super) fn start(mut command: Command) -> io::Result<Self> {
        let (lifeline, keepers_end) = UnixStream::pair()?;
        lifeline.set_nonblocking(true)?;
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        // SAFETY: `fork_server` is async-signal-safe.
        unsafe { command.pre_exec(move || keeper::fork_server(keepers_end.as_raw_fd())) };
        let mut keeper = command.spawn()?;
        Ok(Self {
            stdin: keeper.stdin.take().map(into_file),
            stdout: keeper.stdout.take().map(into_file),
            stderr: keeper.stderr.take().map(into_file),
            keeper,
            lifeline,
            status: None,
        })
    }

    /// How the server ended, such as "exit status 1" or "signal SIGSEGV", once it has.
    pub fn try_wait(&mut self) -> Option<String> {
        if self.status.is_none() {
            let mut raw = [0; 4];
            self.status = match self.lifeline.read(&mut raw) {
                Ok(4) => Some(describe(ExitStatus::from_raw(i32::from_ne_bytes(raw)))),
                Ok(_) => Some("signal SIGKILL".into()),
                Err(_) => None,
            };
        }
        self.status.clone()
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        let _ = self.lifeline.shutdown(Shutdown::Both);
        let _ = self.keeper.wait();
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
