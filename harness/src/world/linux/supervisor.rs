//! The thread that answers one server's watched system calls.

use std::os::fd::{AsFd, AsRawFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::{io, thread};

use nix::errno::Errno;
use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use nix::unistd::Pid;

use super::caller::Caller;
use super::policy::Policy;
use super::redirect::Handover;
use super::{helper, sys, syscalls};

/// Returns the socket on which the server is to send its filter's descriptor. The thread ends with the server.
pub fn start(policy: Policy) -> io::Result<UnixStream> {
    let (ours, servers) = UnixStream::pair()?;
    thread::Builder::new().name("supervisor".into()).spawn(move || {
        if let Ok(calls) = helper::receive(&ours) {
            supervise(&calls, &policy);
        }
    })?;
    Ok(servers)
}

fn supervise(calls: &OwnedFd, policy: &Policy) {
    sys::wake_synchronously(calls);
    loop {
        let mut waiting = [PollFd::new(calls.as_fd(), PollFlags::POLLIN)];
        match poll(&mut waiting, PollTimeout::NONE) {
            Err(Errno::EINTR) => {}
            Ok(_) if waiting[0].revents().is_some_and(|events| events.contains(PollFlags::POLLIN)) => {
                answer(calls, policy)
            }
            // This is how the descriptor reports a signal that came during the poll.
            Ok(_) if waiting[0].revents() == Some(PollFlags::POLLERR) => {}
            _ => return,
        }
    }
}

fn answer(calls: &OwnedFd, policy: &Policy) {
    let Ok(call) = sys::receive_call(calls) else { return };
    let caller = Caller { thread: Pid::from_raw(call.pid as i32), arguments: call.data.args };
    let shape = syscalls::shape_of(call.data.nr.into());
    let handed_over = shape.and_then(|shape| hand_over(calls, call.id, &policy.handover(shape, &caller)?));
    let verdict = || shape.ok_or(Errno::ENOSYS).and_then(|shape| policy.judge(shape, &caller));
    let (val, error, flags) = match handed_over.ok_or_else(verdict) {
        Ok(result) => (result.into(), 0, 0),
        Err(Ok(())) => (0, 0, libc::SECCOMP_USER_NOTIF_FLAG_CONTINUE as u32),
        Err(Err(errno)) => (0, -(errno as i32), 0),
    };
    let reply = libc::seccomp_notif_resp { id: call.id, val, error, flags };
    while sys::answer_call(calls, &reply) == Err(Errno::EINTR) {}
}

/// Puts the socket among the caller's descriptors, and returns the result of its call.
fn hand_over(calls: &OwnedFd, id: u64, handover: &Handover) -> Option<i32> {
    let request = libc::seccomp_notif_addfd {
        id,
        flags: handover.replaces.map_or(0, |_| libc::SECCOMP_ADDFD_FLAG_SETFD as u32),
        srcfd: handover.socket.as_raw_fd() as u32,
        newfd: handover.replaces.unwrap_or(0) as u32,
        newfd_flags: if handover.closes_on_exec { libc::O_CLOEXEC as u32 } else { 0 },
    };
    let descriptor = sys::add_descriptor(calls, &request).ok()?;
    Some(if handover.replaces.is_some() { 0 } else { descriptor })
}
