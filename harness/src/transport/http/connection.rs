//! One TCP connection, plain or TLS, that never blocks once it is made.

use std::io::{self, ErrorKind, Read, Write};
use std::net::TcpStream;
use std::os::fd::AsFd;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, anyhow};
use nix::poll::{PollFd, PollFlags};
use nix::sys::socket::{setsockopt, sockopt};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, ServerName};
use rustls::{ClientConfig, ClientConnection, RootCertStore};
use url::{Host, Url};

use crate::config::address;
use crate::transport::Dialer;

const TLS_HANDSHAKE_TIMEOUT: Duration = Duration::from_secs(10);
const READ_BYTES: usize = 64 << 10;

/// All that it takes to connect to one origin.
pub struct Connector {
    url: Url,
    dialer: Dialer,
    tls: Option<(Arc<ClientConfig>, ServerName<'static>)>,
}

impl Connector {
    /// `certificates` names a PEM file of authorities to trust beside the public ones.
    pub fn new(url: Url, dialer: Dialer, certificates: Option<&Path>) -> anyhow::Result<Self> {
        let tls = if url.scheme() == "https" {
            Some((tls_config(certificates)?, server_name(&url)?))
        } else {
            None
        };
        Ok(Self { url, dialer, tls })
    }

    /// The first of the host's addresses that accepts. If none does, the first one's error.
    pub fn dial(&self) -> io::Result<TcpStream> {
        let mut first_error = None;
        for address in address::resolve(&self.url)? {
            match (self.dialer)(address).and_then(unless_looped) {
                Ok(socket) => return Ok(socket),
                Err(error) => first_error = first_error.or(Some(error)),
            }
        }
        Err(first_error.unwrap_or_else(|| io::Error::other("the host has no address")))
    }

    pub fn connect(&self) -> io::Result<Connection> {
        let mut socket = self.dial()?;
        socket.set_nodelay(true)?;
        let mut tls = None;
        if let Some((config, name)) = &self.tls {
            let mut client = ClientConnection::new(config.clone(), name.clone()).map_err(io::Error::other)?;
            socket.set_read_timeout(Some(TLS_HANDSHAKE_TIMEOUT))?;
            while client.is_handshaking() {
                match client.complete_io(&mut socket) {
                    Err(error) if error.kind() != ErrorKind::Interrupted => {
                        return Err(io::Error::other(format!("the TLS handshake failed: {error}")));
                    }
                    _ => {}
                }
            }
            tls = Some(Box::new(client));
        }
        socket.set_nonblocking(true)?;
        Ok(Connection { socket, tls, outgoing: Vec::new(), written: 0, requests: 0, write_failed: false })
    }
}

/// Dialling a local port on which nothing listens yet, the kernel may pick that very port for our end, and the
/// socket then connects to itself.
fn unless_looped(socket: TcpStream) -> io::Result<TcpStream> {
    if socket.peer_addr().ok() != Some(socket.local_addr()?) {
        return Ok(socket);
    }
    // An orderly close would keep the port from the server for a minute.
    setsockopt(&socket, sockopt::Linger, &libc::linger { l_onoff: 1, l_linger: 0 })?;
    Err(ErrorKind::ConnectionRefused.into())
}

fn tls_config(certificates: Option<&Path>) -> anyhow::Result<Arc<ClientConfig>> {
    let mut roots = RootCertStore { roots: webpki_roots::TLS_SERVER_ROOTS.to_vec() };
    if let Some(path) = certificates {
        let certificates: Vec<_> = CertificateDer::pem_file_iter(path)
            .and_then(Iterator::collect)
            .map_err(|error| anyhow!("cannot read SSL_CERT_FILE ({}): {error}", path.display()))?;
        roots.add_parsable_certificates(certificates);
    }
    #[allow(deprecated, reason = "ring lacks post-quantum key exchange, but builds with a C compiler alone")]
    let provider = rustls::crypto::ring::default_provider();
    let config = ClientConfig::builder_with_provider(Arc::new(provider))
        .with_safe_default_protocol_versions()?
        .with_root_certificates(roots)
        .with_no_client_auth();
    Ok(Arc::new(config))
}

fn server_name(url: &Url) -> anyhow::Result<ServerName<'static>> {
    Ok(match url.host().context("the URL has no host")? {
        Host::Domain(name) => name.to_owned().try_into().context("the URL's host is no valid TLS name")?,
        Host::Ipv4(address) => address.into(),
        Host::Ipv6(address) => address.into(),
    })
}

pub struct Connection {
    socket: TcpStream,
    tls: Option<Box<ClientConnection>>,
    outgoing: Vec<u8>,
    written: usize,
    requests: usize,
    write_failed: bool,
}

impl Connection {
    pub fn send(&mut self, request: Vec<u8>) {
        self.requests += 1;
        self.outgoing = request;
        self.written = 0;
        self.write();
    }

    /// How many requests it has been given.
    pub fn requests(&self) -> usize {
        self.requests
    }

    pub fn is_writing(&self) -> bool {
        !self.write_failed
            && (self.written < self.outgoing.len() || self.tls.as_ref().is_some_and(|tls| tls.wants_write()))
    }

    /// Whether the last request went out whole.
    pub fn has_written(&self) -> bool {
        !self.write_failed && !self.is_writing()
    }

    pub fn interest(&self) -> PollFd<'_> {
        let writing = if self.is_writing() { PollFlags::POLLOUT } else { PollFlags::empty() };
        PollFd::new(self.socket.as_fd(), PollFlags::POLLIN | writing)
    }

    /// Writes what the socket takes. A failure ends only the writing: a server may answer early and hang up.
    pub fn write(&mut self) {
        while self.is_writing() {
            let rest = &self.outgoing[self.written..];
            let outcome = match &mut self.tls {
                Some(tls) if tls.wants_write() => tls.write_tls(&mut self.socket).map(|_| 0),
                Some(tls) => tls.writer().write(rest),
                None => self.socket.write(rest),
            };
            match outcome {
                Ok(count) => self.written += count,
                Err(error) if is_transient(&error) => return,
                Err(_) => self.write_failed = true,
            }
        }
        self.outgoing = Vec::new();
    }

    /// Some of what has arrived, and whether the connection has ended.
    pub fn read(&mut self) -> (Vec<u8>, bool) {
        let mut bytes = Vec::new();
        let outcome = match &mut self.tls {
            None => {
                (&self.socket).take(READ_BYTES as u64).read_to_end(&mut bytes).map(|count| count < READ_BYTES)
            }
            Some(tls) => tls.read_tls(&mut self.socket).and_then(|_| {
                tls.process_new_packets().map_err(io::Error::other)?;
                tls.reader().read_to_end(&mut bytes).map(|_| true)
            }),
        };
        (bytes, outcome.unwrap_or_else(|error| !is_transient(&error)))
    }
}

fn is_transient(error: &io::Error) -> bool {
    matches!(error.kind(), ErrorKind::WouldBlock | ErrorKind::Interrupted)
}
