//! The thread that answers one server's watched system calls.

use std::os::fd::{AsFd, AsRawFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::{io, thread};

use nix::errno::Errno;
use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use nix::unistd::Pid;

use super::caller::Caller;
use super::policy::Policy;
use super::redirect::Handover;
use super::spare::{Gate, Passage};
use super::{helper, sys, syscalls};

/// The rules for one tree of processes. Those of a server that was started ahead change as it runs.
pub struct Supervision {
    state: Mutex<State>,
    gate_opened: Condvar,
}

pub struct State {
    pub policy: Policy,
    pub gate: Option<Gate>,
}

impl Supervision {
    pub fn new(policy: Policy, gate: Option<Gate>) -> Arc<Self> {
        Arc::new(Self { state: Mutex::new(State { policy, gate }), gate_opened: Condvar::new() })
    }

    /// No call is answered while this is held.
    pub fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn open_gate(&self) {
        self.state().gate = None;
        self.gate_opened.notify_all();
    }

    /// Puts the processes under the server's policy. What a spare has written makes the server's files dirty.
    pub fn hand_over_to(&self, policy: Policy) {
        let mut state = self.state();
        let has_written = state.gate.is_some() && state.policy.log().is_dirty;
        policy.log().is_dirty |= has_written;
        *state = State { policy, gate: None };
        self.gate_opened.notify_all();
    }
}

/// Returns the socket on which the server is to send its filter's descriptor. The thread ends with the server.
pub fn start(supervision: Arc<Supervision>) -> io::Result<UnixStream> {
    let (ours, servers) = UnixStream::pair()?;
    thread::Builder::new().name("supervisor".into()).spawn(move || {
        if let Ok(calls) = helper::receive(&ours) {
            supervise(&calls, &supervision);
        }
    })?;
    Ok(servers)
}

fn supervise(calls: &OwnedFd, supervision: &Supervision) {
    sys::wake_synchronously(calls);
    loop {
        let mut waiting = [PollFd::new(calls.as_fd(), PollFlags::POLLIN)];
        match poll(&mut waiting, PollTimeout::NONE) {
            Err(Errno::EINTR) => {}
            Ok(_) if waiting[0].revents().is_some_and(|events| events.contains(PollFlags::POLLIN)) => {
                answer(calls, supervision)
            }
            // This is how the descriptor reports a signal that came during the poll.
            Ok(_) if waiting[0].revents() == Some(PollFlags::POLLERR) => {}
            _ => return,
        }
    }
}

fn answer(calls: &OwnedFd, supervision: &Supervision) {
    let Ok(call) = sys::receive_call(calls) else { return };
    let caller = Caller { thread: Pid::from_raw(call.pid as i32), arguments: call.data.args };
    let shape = syscalls::shape_of(call.data.nr.into());
    let mut state = supervision.state();
    let State { policy, gate } = &mut *state;
    let substitute = match gate.as_mut().zip(shape).map(|(gate, shape)| gate.screen(policy, shape, &caller)) {
        Some(Passage::Substituted(file)) => Some(file),
        Some(Passage::Held) => {
            let opened = supervision.gate_opened.wait_while(state, |state| state.gate.is_some());
            state = opened.unwrap_or_else(PoisonError::into_inner);
            None
        }
        Some(Passage::Free) | None => None,
    };
    let policy = &state.policy;
    let handover = substitute.or_else(|| policy.handover(shape?, &caller));
    let handed_over = handover.and_then(|handover| hand_over(calls, call.id, &handover));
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
