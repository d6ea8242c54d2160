//! Forks that do for us what a threaded process cannot, and the passing of descriptors back from them.

use std::io::{self, Write};
use std::net::Shutdown;
use std::os::fd::{AsRawFd, FromRawFd, OwnedFd, RawFd};
use std::os::unix::net::UnixStream;
use std::{mem, ptr};

use nix::errno::Errno;
use nix::sys::wait::waitpid;
use nix::unistd::{ForkResult, Pid, fork};

use crate::world::reaper;

/// Where a helper's end of the socket is once it has called [`reaper::keep_only`].
pub const SOCKET: RawFd = 0;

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
    pub unsafe fn start(work: impl FnOnce(RawFd)) -> io::Result<Self> {
        let (socket, helpers_end) = UnixStream::pair()?;
        // SAFETY: the child runs only `work` and async-signal-safe calls, and never returns.
        unsafe {
            match fork()? {
                ForkResult::Parent { child } => Ok(Self { id: child, socket }),
                ForkResult::Child => {
                    libc::setsid();
                    reaper::restore_signals();
                    work(helpers_end.as_raw_fd());
                    libc::_exit(0)
                }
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

/// Room for one descriptor, aligned as a control message.
#[repr(C)]
struct Control {
    header: libc::cmsghdr,
    descriptor: RawFd,
}

/// Calls `transfer` with a message whose data is an error number and whose control part is `control`.
fn with_message(
    errno: &mut i32,
    control: &mut Control,
    transfer: impl FnOnce(&mut libc::msghdr) -> isize,
) -> isize {
    let mut data = libc::iovec { iov_base: ptr::from_mut(errno).cast(), iov_len: size_of::<i32>() };
    // SAFETY: zero is valid for this C struct.
    let mut message: libc::msghdr = unsafe { mem::zeroed() };
    message.msg_iov = &mut data;
    message.msg_iovlen = 1;
    message.msg_control = ptr::from_mut(control).cast();
    message.msg_controllen = size_of::<Control>() as _;
    transfer(&mut message)
}

/// Sends a descriptor, which is then closed here, or an error. Async-signal-safe, which nix's `sendmsg` is not.
pub fn send(socket: RawFd, outcome: nix::Result<RawFd>) {
    // SAFETY: zero is valid for `Control`, the message points at live locals, and the descriptor is given to us.
    unsafe {
        let mut control: Control = mem::zeroed();
        control.header.cmsg_len = libc::CMSG_LEN(size_of::<RawFd>() as u32) as _;
        control.header.cmsg_level = libc::SOL_SOCKET;
        control.header.cmsg_type = libc::SCM_RIGHTS;
        control.descriptor = outcome.unwrap_or(-1);
        with_message(&mut outcome.err().map_or(0, |errno| errno as i32), &mut control, |message| {
            if outcome.is_err() {
                message.msg_controllen = 0;
            }
            libc::sendmsg(socket, message, libc::MSG_NOSIGNAL)
        });
        libc::close(control.descriptor);
    }
}

pub fn receive(socket: &UnixStream) -> io::Result<OwnedFd> {
    loop {
        let mut errno = 0;
        // SAFETY: zero is valid for `Control`, and the message points at live locals.
        let (length, control) = unsafe {
            let mut control: Control = mem::zeroed();
            let receive =
                |message: &mut _| libc::recvmsg(socket.as_raw_fd(), message, libc::MSG_CMSG_CLOEXEC);
            (with_message(&mut errno, &mut control, receive), control)
        };
        return match Errno::result(length) {
            Err(Errno::EINTR) => continue,
            Err(error) => Err(error.into()),
            Ok(_) if errno != 0 => Err(io::Error::from_raw_os_error(errno)),
            Ok(_) if control.header.cmsg_type == libc::SCM_RIGHTS => {
                // SAFETY: the kernel has just made this descriptor for us.
                Ok(unsafe { OwnedFd::from_raw_fd(control.descriptor) })
            }
            Ok(_) => Err(io::ErrorKind::UnexpectedEof.into()),
        };
    }
}
