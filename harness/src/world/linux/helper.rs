//! Forks that do for us what a threaded process cannot, and the passing of descriptors back from them.

#![allow(unsafe_code)]

use std::io::{self, IoSlice, IoSliceMut, Write};
use std::mem::MaybeUninit;
use std::net::Shutdown;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::os::unix::net::UnixStream;

use nix::errno::Errno;
use nix::sys::wait::waitpid;
use nix::unistd::{ForkResult, Pid, fork};
use rustix::cmsg_space;
use rustix::io::retry_on_intr;
use rustix::net::{
    RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, SendAncillaryBuffer, SendAncillaryMessage,
    SendFlags, recvmsg, sendmsg,
};

use crate::interrupt::exit_now;
use crate::world::reaper;

/// Dropping it closes its socket and waits for it to end.
pub struct Helper {
    pub id: Pid,
    socket: UnixStream,
}

impl Helper {
    /// Runs `work`, with its end of the socket, in a fork.
    ///
    /// # Safety
    /// `work` must be async-signal-safe.
    pub unsafe fn start(work: impl FnOnce(BorrowedFd)) -> io::Result<Self> {
        let (socket, helpers_end) = UnixStream::pair()?;
        // SAFETY: the child runs only `work` and async-signal-safe calls, and never returns.
        match unsafe { fork() }? {
            ForkResult::Parent { child } => Ok(Self { id: child, socket }),
            ForkResult::Child => {
                reaper::detach();
                work(helpers_end.as_fd());
                exit_now(0)
            }
        }
    }

    pub fn ask(&self, request: u8) -> io::Result<OwnedFd> {
        (&self.socket).write_all(&[request])?;
        self.receive()
    }

    pub fn receive(&self) -> io::Result<OwnedFd> {
        receive(&self.socket)
    }
}

impl Drop for Helper {
    fn drop(&mut self) {
        let _ = self.socket.shutdown(Shutdown::Both);
        while waitpid(self.id, None) == Err(Errno::EINTR) {}
    }
}

/// Sends a descriptor, or else an error number. Async-signal-safe, which nix's `sendmsg` is not.
pub fn send(socket: BorrowedFd, outcome: nix::Result<OwnedFd>) {
    let errno = outcome.as_ref().err().map_or(0, |errno| *errno as i32);
    let descriptor = outcome.as_ref().ok().map(AsFd::as_fd);
    let mut space = [MaybeUninit::uninit(); cmsg_space!(ScmRights(1))];
    let mut control = SendAncillaryBuffer::new(&mut space);
    if descriptor.is_some() {
        control.push(SendAncillaryMessage::ScmRights(descriptor.as_slice()));
    }
    let _ = sendmsg(socket, &[IoSlice::new(&errno.to_ne_bytes())], &mut control, SendFlags::NOSIGNAL);
}

pub fn receive(socket: &UnixStream) -> io::Result<OwnedFd> {
    let mut errno = [0; size_of::<i32>()];
    let mut space = [MaybeUninit::uninit(); cmsg_space!(ScmRights(1))];
    let mut control = RecvAncillaryBuffer::new(&mut space);
    retry_on_intr(|| {
        recvmsg(socket, &mut [IoSliceMut::new(&mut errno)], &mut control, RecvFlags::CMSG_CLOEXEC)
    })?;
    let descriptor = control.drain().find_map(|message| match message {
        RecvAncillaryMessage::ScmRights(mut descriptors) => descriptors.next(),
        _ => None,
    });
    descriptor.ok_or_else(|| match i32::from_ne_bytes(errno) {
        0 => io::ErrorKind::UnexpectedEof.into(),
        errno => io::Error::from_raw_os_error(errno),
    })
}
