//! The sandbox's name server. Every name exists, at an address from a range that is reserved for documentation.
//! One name of our own leads to the loopback address.

use std::io::{self, Read, Write};
use std::net::{IpAddr, Ipv4Addr, SocketAddr, TcpStream};
use std::os::unix::net::UnixDatagram;
use std::sync::{Mutex, MutexGuard, PoisonError};

use simple_dns::rdata::RData;
use simple_dns::{CLASS, Packet, PacketFlag, ResourceRecord, TYPE};
use wallfacer_engine::target::marker::LOOPBACK_HOST;

use crate::world::network::Destination;

pub const PORT: u16 = 53;
/// TEST-NET-3 of RFC 5737, which no network routes.
const NETWORK: [u8; 3] = [203, 0, 113];
const ADDRESSES: usize = 250;
const SECONDS_TO_LIVE: u32 = 3600;

/// The names that were looked up, in the order of their addresses. Any further ones share the next address.
#[derive(Default)]
pub struct Names(Mutex<Vec<String>>);

impl Names {
    fn known(&self) -> MutexGuard<'_, Vec<String>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn address_of(&self, name: String) -> Ipv4Addr {
        if name == LOOPBACK_HOST {
            return Ipv4Addr::LOCALHOST;
        }
        let mut names = self.known();
        let index = names.iter().position(|known| *known == name).unwrap_or(names.len());
        if index == names.len() && index < ADDRESSES {
            names.push(name);
        }
        Ipv4Addr::new(NETWORK[0], NETWORK[1], NETWORK[2], index as u8 + 1)
    }

    pub fn destination(&self, address: SocketAddr) -> Destination {
        let name = match address.ip() {
            IpAddr::V4(ip) if ip.octets().starts_with(&NETWORK) => {
                usize::from(ip.octets()[3]).checked_sub(1).and_then(|index| self.known().get(index).cloned())
            }
            _ => None,
        };
        Destination { host: name.unwrap_or_else(|| address.ip().to_string()), port: address.port() }
    }

    pub fn serve_stream(&self, mut stream: TcpStream) -> io::Result<()> {
        loop {
            let mut length = [0; 2];
            stream.read_exact(&mut length)?;
            let mut query = vec![0; u16::from_be_bytes(length).into()];
            stream.read_exact(&mut query)?;
            let reply = self.answer(&query)?;
            stream.write_all(&[&(reply.len() as u16).to_be_bytes()[..], &reply].concat())?;
        }
    }

    /// The empty read at the other end's closing is no query, and so ends this.
    pub fn serve_datagrams(&self, socket: UnixDatagram) -> io::Result<()> {
        let mut query = [0; 1500];
        loop {
            let length = socket.recv(&mut query)?;
            socket.send(&self.answer(&query[..length])?)?;
        }
    }

    fn answer(&self, query: &[u8]) -> io::Result<Vec<u8>> {
        let query = Packet::parse(query).map_err(io::Error::other)?;
        let mut reply = Packet::new_reply(query.id());
        reply.set_flags(
            PacketFlag::AUTHORITATIVE_ANSWER
                | PacketFlag::RECURSION_DESIRED
                | PacketFlag::RECURSION_AVAILABLE,
        );
        for question in query.questions.into_iter().take(1) {
            if question.qtype == TYPE::A.into() {
                let address = RData::A(self.address_of(question.qname.to_string().to_lowercase()).into());
                reply.answers.push(ResourceRecord::new(
                    question.qname.clone(),
                    CLASS::IN,
                    SECONDS_TO_LIVE,
                    address,
                ));
            }
            reply.questions.push(question);
        }
        reply.build_bytes_vec().map_err(io::Error::other)
    }
}
