//! The process between us and a server, which ends the server's whole tree when we let go or die.
//!
//! It is a fork of a threaded program that never calls `exec`, so all here is async-signal-safe: no
//! allocation, no lock, no panic.

#![allow(unsafe_code)]

use std::os::fd::RawFd;
use std::{io, mem, ptr};

use libc::{c_int, pid_t};
use nix::errno::Errno;

/// The reaper moves its end of the lifeline here and closes everything else.
const LIFELINE: RawFd = 0;
const LAST_SIGNAL: c_int = 64;

/// Forks, and returns only in the child, which is to become the server. The parent stays as its reaper: it
/// writes the server's wait status to `lifeline`, and kills every descendant once the other end closes. A byte
/// from that end has it send `SIGTERM` to the server's group.
pub fn fork_server(lifeline: RawFd) -> io::Result<()> {
    restore_signals();
    // SAFETY: these calls take no pointers, and both sides of the fork stay async-signal-safe.
    unsafe {
        // Out of our session, Ctrl-C does not reach the reaper and the server cannot use our terminal.
        libc::setsid();
        #[cfg(target_os = "linux")]
        libc::prctl(libc::PR_SET_CHILD_SUBREAPER, 1);
        match Errno::result(libc::fork())? {
            0 => {
                libc::setsid();
                close_from(3, Closing::OnExec);
                Ok(())
            }
            server => {
                keep_only(lifeline);
                watch(server);
                kill_descendants(server);
                libc::_exit(0)
            }
        }
    }
}

/// Drops the handlers, ignored signals and mask that came from us.
pub fn restore_signals() {
    // SAFETY: the set is initialized before use, and a signal that cannot be changed only gives an error.
    unsafe {
        for signal in 1..=LAST_SIGNAL {
            libc::signal(signal, libc::SIG_DFL);
        }
        let mut none = mem::zeroed();
        libc::sigemptyset(&mut none);
        libc::sigprocmask(libc::SIG_SETMASK, &none, ptr::null_mut());
    }
}

/// Moves `descriptor` to 0 and closes the rest, so that a fork holds none of our pipes open.
pub fn keep_only(descriptor: RawFd) {
    // SAFETY: the caller is a fork that never returns to the code that owns the other descriptors.
    unsafe { libc::dup2(descriptor, LIFELINE) };
    close_from(LIFELINE + 1, Closing::Now);
}

#[derive(Clone, Copy, PartialEq)]
enum Closing {
    Now,
    OnExec,
}

fn close_from(first: RawFd, closing: Closing) {
    // SAFETY: as in `keep_only`; no pointers are passed.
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
fn watch(server: pid_t) {
    extern "C" fn wake(_: c_int) {}
    // SAFETY: every pointer is to a local that outlives the call, and zero is valid for these C structs.
    unsafe {
        let (mut all, mut all_but_children) = (mem::zeroed(), mem::zeroed());
        libc::sigfillset(&mut all);
        libc::sigfillset(&mut all_but_children);
        libc::sigdelset(&mut all_but_children, libc::SIGCHLD);
        libc::sigprocmask(libc::SIG_SETMASK, &all, ptr::null_mut());
        libc::signal(libc::SIGCHLD, wake as *const () as libc::sighandler_t);
        loop {
            let mut status = 0;
            match libc::waitpid(-1, &mut status, libc::WNOHANG) {
                // After a failed `exec`, `Command::spawn` waits for the reaper to end.
                -1 => return,
                0 => {}
                child => {
                    if child == server {
                        libc::write(LIFELINE, (&raw const status).cast(), size_of::<c_int>());
                    }
                    continue;
                }
            }
            let mut readable = mem::zeroed();
            libc::FD_SET(LIFELINE, &mut readable);
            let unused = ptr::null_mut();
            if libc::pselect(LIFELINE + 1, &mut readable, unused, unused, ptr::null(), &all_but_children) > 0
            {
                let mut request = 0u8;
                if libc::read(LIFELINE, (&raw mut request).cast(), 1) != 1 {
                    return;
                }
                libc::kill(-server, libc::SIGTERM);
            }
        }
    }
}

fn kill_descendants(server: pid_t) {
    // SAFETY: only the server's group and our own children are signalled; `waitpid` accepts a null status.
    unsafe {
        libc::kill(-server, libc::SIGKILL);
        // Orphans become our children, so each round uncovers the next generation.
        while kill_children() && libc::waitpid(-1, ptr::null_mut(), 0) > 0 {
            while libc::waitpid(-1, ptr::null_mut(), libc::WNOHANG) > 0 {}
        }
    }
}

/// Whether there were any. Only Linux lists them; elsewhere a process that left the group gets away.
fn kill_children() -> bool {
    let mut list = [0u8; 4096];
    // SAFETY: the path ends in a NUL, and `read` is given the buffer's own length.
    let length = unsafe {
        let file = libc::open(c"/proc/thread-self/children".as_ptr(), libc::O_RDONLY);
        let length = libc::read(file, list.as_mut_ptr().cast(), list.len());
        libc::close(file);
        usize::try_from(length).unwrap_or(0)
    };
    // A number that the buffer cut short has no space after it.
    let entries = list[..length].split_inclusive(|byte| *byte == b' ');
    for child in entries.filter_map(|entry| str::from_utf8(entry.strip_suffix(b" ")?).ok()?.parse().ok()) {
        // SAFETY: an unreaped child's id cannot have passed to another process.
        unsafe { libc::kill(child, libc::SIGKILL) };
    }
    length > 0
}
