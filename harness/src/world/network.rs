//! How a part takes over connections that a confined server makes, to whatever host.

use std::fmt;
use std::net::TcpStream;

pub trait Interceptor: Send + Sync {
    /// The server's `connect` waits for the answer. Interceptors are asked in the order in which they were added.
    fn takes(&self, destination: &Destination) -> bool;

    /// Whether it takes a connection to a Unix socket of this name, in any directory. Its `host` is then the path.
    fn takes_socket_file(&self, _name: &str) -> bool {
        false
    }

    /// Hands over our end of the connection. It must not block.
    fn admit(&self, stream: TcpStream, destination: Destination);
}

#[derive(Clone, Debug, PartialEq)]
pub struct Destination {
    /// The name that the server looked up in the sandbox's name server, or else an address.
    pub host: String,
    pub port: u16,
}

impl fmt::Display for Destination {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.host.contains(':') {
            true => write!(formatter, "[{}]:{}", self.host, self.port),
            false => write!(formatter, "{}:{}", self.host, self.port),
        }
    }
}
