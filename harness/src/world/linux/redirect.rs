//! Leads the server's connections to our parts, by swapping its socket for one that is already connected there.
//!
//! The server's own `connect` never runs, so nothing leaves even where there is no network namespace, and it works
//! for any language. If a swap fails, the call is judged like any other.

use std::net::{SocketAddr, TcpListener, TcpStream};
use std::os::fd::{OwnedFd, RawFd};
use std::path::Path;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, PoisonError};
use std::{fs, io, thread};

use nix::fcntl::{FcntlArg, OFlag, fcntl};
use nix::sys::socket::{AddressFamily, SockFlag, SockType, socketpair};

use super::caller::Caller;
use super::names::{self, Names};
use crate::transport::Dialer;
use crate::world::network::{Destination, Interceptor};

pub struct Redirect {
    interceptors: Mutex<Vec<Arc<dyn Interceptor>>>,
    names: Arc<Names>,
    admitted: AtomicU64,
    /// On the server's loopback. Only we connect to it, to make pairs of sockets.
    listener: Mutex<TcpListener>,
    dialer: Dialer,
}

/// A socket for the server, in answer to its system call.
pub struct Handover {
    pub socket: OwnedFd,
    /// The descriptor that it takes the place of. A new one, which the call returns, when `None`.
    pub replaces: Option<RawFd>,
    pub closes_on_exec: bool,
}

impl Redirect {
    /// The C library then looks names up over TCP. With UDP, it would set options that our socket does not have.
    pub const VARIABLE: (&str, &str) = ("RES_OPTIONS", "use-vc");

    pub fn new(listener: TcpListener, dialer: Dialer) -> Self {
        Self {
            interceptors: Mutex::default(),
            names: Arc::default(),
            admitted: AtomicU64::new(0),
            listener: Mutex::new(listener),
            dialer,
        }
    }

    pub fn add(&self, interceptor: Arc<dyn Interceptor>) {
        self.interceptors.lock().unwrap_or_else(PoisonError::into_inner).push(interceptor);
    }

    /// How many connections the parts have taken.
    pub fn admitted(&self) -> u64 {
        self.admitted.load(Ordering::Relaxed)
    }

    pub fn destination(&self, address: SocketAddr) -> Destination {
        self.names.destination(address)
    }

    /// In answer to `connect`.
    pub fn connect(&self, caller: &Caller, address: SocketAddr) -> Option<Handover> {
        let descriptor = caller.arguments[0] as RawFd;
        let flags = flags_of(caller, descriptor)?;
        let (names, destination) = (self.names.clone(), self.destination(address));
        let socket = match (is_tcp(caller, descriptor), destination.port) {
            (true, names::PORT) => {
                let (theirs, ours) = self.stream_pair().ok()?;
                thread::Builder::new().spawn(move || names.serve_stream(ours)).ok()?;
                theirs.into()
            }
            (false, names::PORT) => {
                let (theirs, ours) = datagram_pair().ok()?;
                thread::Builder::new().spawn(move || names.serve_datagrams(ours.into())).ok()?;
                theirs
            }
            (true, _) => {
                let interceptors = self.interceptors.lock().unwrap_or_else(PoisonError::into_inner);
                let interceptor = interceptors.iter().find(|interceptor| interceptor.takes(&destination))?;
                let (theirs, ours) = self.stream_pair().ok()?;
                self.admitted.fetch_add(1, Ordering::Relaxed);
                interceptor.admit(ours, destination);
                theirs.into()
            }
            (false, _) => return None,
        };
        handover(socket, Some(descriptor), flags)
    }

    /// In answer to `connect` on a Unix socket. A client does not notice that it gets a TCP one.
    pub fn connect_to_file(&self, caller: &Caller, path: &Path) -> Option<Handover> {
        let (descriptor, name) = (caller.arguments[0] as RawFd, path.file_name()?.to_str()?);
        let interceptors = self.interceptors.lock().unwrap_or_else(PoisonError::into_inner);
        let interceptor = interceptors.iter().find(|interceptor| interceptor.takes_socket_file(name))?;
        let (flags, (theirs, ours)) = (flags_of(caller, descriptor)?, self.stream_pair().ok()?);
        interceptor.admit(ours, Destination { host: path.display().to_string(), port: 0 });
        handover(theirs.into(), Some(descriptor), flags)
    }

    fn stream_pair(&self) -> io::Result<(TcpStream, TcpStream)> {
        let listener = self.listener.lock().unwrap_or_else(PoisonError::into_inner);
        let theirs = (self.dialer)(listener.local_addr()?)?;
        loop {
            // Without a network namespace, any program may have connected.
            let (ours, peer) = listener.accept()?;
            if peer == theirs.local_addr()? {
                ours.set_nodelay(true)?;
                theirs.set_nodelay(true)?;
                return Ok((theirs, ours));
            }
        }
    }
}

/// In answer to `socket`, where a real UDP socket could reach any host: one that leads nowhere. It is swapped again
/// if the server connects it to a name server.
pub fn dead_end(caller: &Caller) -> Option<Handover> {
    // `SOCK_NONBLOCK` and `SOCK_CLOEXEC` have the values of their `O_` namesakes.
    handover(datagram_pair().ok()?.0, None, OFlag::from_bits_truncate(caller.arguments[1] as i32))
}

fn flags_of(caller: &Caller, descriptor: RawFd) -> Option<OFlag> {
    let information = fs::read_to_string(format!("/proc/{}/fdinfo/{descriptor}", caller.thread)).ok()?;
    let flags = information.lines().find_map(|line| line.strip_prefix("flags:"))?;
    Some(OFlag::from_bits_truncate(i32::from_str_radix(flags.trim(), 8).ok()?))
}

fn handover(socket: OwnedFd, replaces: Option<RawFd>, flags: OFlag) -> Option<Handover> {
    fcntl(&socket, FcntlArg::F_SETFL(flags & OFlag::O_NONBLOCK)).ok()?;
    Some(Handover { socket, replaces, closes_on_exec: flags.contains(OFlag::O_CLOEXEC) })
}

/// Whatever address a message on such a socket names, it goes to the other end.
fn datagram_pair() -> nix::Result<(OwnedFd, OwnedFd)> {
    socketpair(AddressFamily::Unix, SockType::SeqPacket, None, SockFlag::SOCK_CLOEXEC)
}

fn is_tcp(caller: &Caller, descriptor: RawFd) -> bool {
    let mut protocol = [0; 32];
    let path = format!("/proc/{}/fd/{descriptor}", caller.thread);
    // Go asks for multipath TCP where the kernel has it.
    rustix::fs::getxattr(path, "system.sockprotoname", &mut protocol).is_ok()
        && (protocol.starts_with(b"TCP") || protocol.starts_with(b"MPTCP"))
}

/// Whether a socket listens on this port in the caller's network namespace.
pub fn is_listening(caller: &Caller, port: u16) -> bool {
    const LISTENING: &str = "0A";
    let ending = format!(":{port:04X}");
    ["tcp", "tcp6"].iter().filter_map(|table| fs::read_to_string(format!("/proc/{}/net/{table}", caller.thread)).ok()).any(|table| {
        table.lines().any(|line| matches!(line.split_whitespace().collect::<Vec<_>>()[..], [_, local, _, LISTENING, ..] if local.ends_with(&ending)))
    })
}
