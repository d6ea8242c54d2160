//! Connections that wait for a request, and the threads that make more without holding up the poll loop.

use std::io::{self, Read, Write};
use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;
use std::sync::Arc;
use std::thread;

use crossbeam_channel::{Receiver, Sender, unbounded};
use nix::poll::{PollFd, PollFlags};

use super::connection::{Connection, Connector};

/// Also the most connections that are being made at once, which spares a server with a short backlog.
const DIALLING_THREADS: usize = 3;
const MAX_IDLE: usize = 64;

pub struct Pool {
    connector: Arc<Connector>,
    idle: Vec<Connection>,
    orders: Sender<()>,
    deliveries: Receiver<io::Result<Connection>>,
    /// Readable when there is a delivery, so that `poll` can wait for one.
    doorbell: UnixStream,
    on_order: usize,
}

impl Pool {
    pub fn new(connector: Connector) -> io::Result<Self> {
        let connector = Arc::new(connector);
        let (orders, ordered) = unbounded();
        let (deliver, deliveries) = unbounded();
        let (doorbell, button) = UnixStream::pair()?;
        doorbell.set_nonblocking(true)?;
        for _ in 0..DIALLING_THREADS {
            let (connector, ordered, deliver) = (connector.clone(), ordered.clone(), deliver.clone());
            let mut button = button.try_clone()?;
            thread::Builder::new().name("http-dial".into()).spawn(move || {
                while ordered.recv() == Ok(())
                    && deliver.send(connector.connect()).is_ok()
                    && button.write_all(&[0]).is_ok()
                {}
            })?;
        }
        Ok(Self { connector, idle: Vec::new(), orders, deliveries, doorbell, on_order: 0 })
    }

    pub fn is_listening(&self) -> bool {
        self.connector.dial().is_ok()
    }

    /// The most recently used connection that is still open, or with `unused` one that has carried nothing.
    pub fn take(&mut self, unused: bool) -> Option<Connection> {
        loop {
            let index = self.idle.iter().rposition(|connection| !unused || connection.requests() == 0)?;
            let mut connection = self.idle.remove(index);
            if connection.read() == (Vec::new(), false) {
                return Some(connection);
            }
        }
    }

    pub fn put(&mut self, connection: Connection) {
        if self.idle.len() == MAX_IDLE {
            self.idle.remove(0);
        }
        self.idle.push(connection);
    }

    /// Starts connecting in the background, so that this many requests can each have a connection.
    pub fn order(&mut self, wanted: usize) {
        while self.on_order < wanted.min(DIALLING_THREADS) && self.orders.send(()).is_ok() {
            self.on_order += 1;
        }
    }

    pub fn interest(&self) -> PollFd<'_> {
        PollFd::new(self.doorbell.as_fd(), PollFlags::POLLIN)
    }

    /// The attempts that have ended since the last call.
    pub fn collect(&mut self) -> Vec<io::Result<Connection>> {
        // The bytes only serve to wake `poll`, and there may be none.
        let _ = self.doorbell.read(&mut [0; 64]);
        let delivered: Vec<_> = self.deliveries.try_iter().collect();
        self.on_order -= delivered.len();
        delivered
    }
}
