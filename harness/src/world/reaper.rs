//! The process between us and a server, which ends the server's whole tree when we let go or die.
//!
//! It is a fork of a threaded program that never calls `exec`, so all here is async-signal-safe: no
//! allocation, no lock, no panic.

#![allow(unsafe_code)]

use std::io;
use std::os::fd::{BorrowedFd, RawFd};

use libc::c_int;
use nix::fcntl::{OFlag, open};
use nix::sys::select::{FdSet, pselect};
use nix::sys::signal::{SigHandler, SigSet, Signal, kill, killpg, signal};
use nix::sys::stat::Mode;
use nix::unistd::{ForkResult, Pid, dup2_stdin, fork, read, setsid, write};
// nix's `waitpid` fails on a child that a real-time signal ended.
use rustix::process::{WaitOptions, wait};

use crate::interrupt::exit_now;

const LAST_SIGNAL: c_int = 64;

/// Forks, and returns only in the child, which is to become the server. The parent stays as its reaper: it
/// writes the server's wait status to `lifeline`, and kills every descendant once the other end closes. A byte
/// from that end has it send `SIGTERM` to the server's group.
pub fn fork_server(lifeline: BorrowedFd) -> io::Result<()> {
    detach();
    #[cfg(target_os = "linux")]
    let _ = nix::sys::prctl::set_child_subreaper(true);
    // SAFETY: both sides of the fork stay async-signal-safe.
    match unsafe { fork() }? {
        ForkResult::Child => {
            let _ = setsid();
            close_from(3, Closing::OnExec);
            Ok(())
        }
        ForkResult::Parent { child: server } => {
            watch(server, keep_only(lifeline));
            kill_descendants(server);
            exit_now(0)
        }
    }
}

/// Makes a fork leave our session, so that Ctrl-C does not reach it and it cannot use our terminal. Drops the
/// handlers, ignored signals and mask that came from us.
pub fn detach() {
    for signal in 1..=LAST_SIGNAL {
        // SAFETY: no handler is installed, and a signal that cannot be changed only gives an error. nix cannot
        // name real-time signals.
        unsafe { libc::signal(signal, libc::SIG_DFL) };
    }
    let _ = SigSet::empty().thread_set_mask();
    let _ = setsid();
}

/// Moves `descriptor` to 0 and closes the rest, so that a fork holds none of our pipes open. Only for a fork that
/// never returns to the code that owns the others.
pub fn keep_only(descriptor: BorrowedFd) -> BorrowedFd<'static> {
    let _ = dup2_stdin(descriptor);
    close_from(1, Closing::Now);
    rustix::stdio::stdin()
}

/// As [`keep_only`], and keeps none.
pub fn close_all() {
    close_from(0, Closing::Now);
}

#[derive(Clone, Copy, PartialEq)]
enum Closing {
    Now,
    OnExec,
}

fn close_from(first: RawFd, closing: Closing) {
    // SAFETY: no pointers are passed, and the caller is a fork that never uses a closed descriptor again.
    unsafe {
        #[cfg(target_os = "linux")]
        {
            let flags = if closing == Closing::OnExec { libc::CLOSE_RANGE_CLOEXEC } else { 0 };
            if libc::syscall(libc::SYS_close_range, first, c_int::MAX, flags) == 0 {
                return;
            }
        }
        for descriptor in first..libc::sysconf(libc::_SC_OPEN_MAX).clamp(1024, 65_536) as RawFd {
            match closing {
                Closing::Now => libc::close(descriptor),
                Closing::OnExec => libc::fcntl(descriptor, libc::F_SETFD, libc::FD_CLOEXEC),
            };
        }
    }
}

/// Reaps children until the lifeline closes or none is left.
fn watch(server: Pid, lifeline: BorrowedFd) {
    extern "C" fn wake(_: c_int) {}
    let mut all_but_children = SigSet::all();
    all_but_children.remove(Signal::SIGCHLD);
    let _ = SigSet::all().thread_set_mask();
    // SAFETY: the handler does nothing.
    let _ = unsafe { signal(Signal::SIGCHLD, SigHandler::Handler(wake)) };
    loop {
        match wait(WaitOptions::NOHANG) {
            // After a failed `exec`, `Command::spawn` waits for the reaper to end.
            Err(_) => return,
            Ok(Some((child, status))) => {
                if child.as_raw_nonzero().get() == server.as_raw() {
                    let _ = write(lifeline, &status.as_raw().to_ne_bytes());
                }
                continue;
            }
            Ok(None) => {}
        }
        let mut readable = FdSet::new();
        readable.insert(lifeline);
        if pselect(None, &mut readable, None, None, None, &all_but_children).is_ok() {
            if read(lifeline, &mut [0]) != Ok(1) {
                return;
            }
            let _ = killpg(server, Signal::SIGTERM);
        }
    }
}

fn kill_descendants(server: Pid) {
    let _ = killpg(server, Signal::SIGKILL);
    // Orphans become our children, so each round uncovers the next generation.
    while kill_children() && wait(WaitOptions::empty()).is_ok() {
        while let Ok(Some(_)) = wait(WaitOptions::NOHANG) {}
    }
}

/// Whether there were any. Only Linux lists them; elsewhere a process that left the group gets away.
fn kill_children() -> bool {
    let mut list = [0u8; 4096];
    let file = open(c"/proc/thread-self/children", OFlag::O_RDONLY, Mode::empty());
    let length = file.and_then(|file| read(file, &mut list)).unwrap_or(0);
    // A number that the buffer cut short has no space after it.
    let entries = list[..length].split_inclusive(|byte| *byte == b' ');
    for child in entries.filter_map(|entry| str::from_utf8(entry.strip_suffix(b" ")?).ok()?.parse().ok()) {
        // An unreaped child's id cannot have passed to another process.
        let _ = kill(Pid::from_raw(child), Signal::SIGKILL);
    }
    length > 0
}
