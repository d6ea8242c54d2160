//! The only address that our payloads name: a loopback port that answers every request at once.

use std::io::{self, Read, Write};
use std::net::TcpStream;
use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;
use std::thread;
use std::time::Duration;

use crossbeam_channel::{Receiver, Sender};
use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use wallfacer_engine::base::text::shorten;
use wallfacer_engine::model::effect::Effect;
use wallfacer_engine::model::trace::Exchange;
use wallfacer_engine::target::marker::LISTENER_ALIASES;

use super::{Part, Setup};

const REPLY: &[u8] =
    b"HTTP/1.1 200 OK\r\nContent-Type: application/json\r\nContent-Length: 2\r\nConnection: close\r\n\r\n{}";
/// How long a client may keep quiet. Some protocols wait for the server to speak first.
const PATIENCE: Duration = Duration::from_millis(200);
const MAX_UNTAKEN: usize = 64;

pub struct Listener {
    requests: Receiver<Effect>,
    /// The thread ends when this closes.
    _alive: UnixStream,
}

impl Part for Listener {
    fn start(setup: &mut Setup) -> anyhow::Result<Option<Self>> {
        let socket = setup.sandbox.listen()?;
        setup.target.define("listener", format!("http://{}", socket.local_addr()?));
        let port = socket.local_addr()?.port();
        setup.target.define("listener_tls", format!("https://{}/", socket.local_addr()?));
        for (name, host) in LISTENER_ALIASES {
            setup.target.define(name, format!("http://{host}:{port}/"));
        }
        let (alive, dropped) = UnixStream::pair()?;
        let (sender, requests) = crossbeam_channel::bounded(MAX_UNTAKEN);
        socket.set_nonblocking(true)?;
        thread::Builder::new().name("listener".into()).spawn(move || {
            loop {
                let mut waits =
                    [dropped.as_fd(), socket.as_fd()].map(|end| PollFd::new(end, PollFlags::POLLIN));
                if poll(&mut waits, PollTimeout::NONE).is_ok() && waits[0].any() == Some(true) {
                    return;
                }
                if let Ok((client, _)) = socket.accept() {
                    let sender = sender.clone();
                    let _ = thread::Builder::new().spawn(move || answer(client, &sender));
                }
            }
        })?;
        Ok(Some(Self { requests, _alive: alive }))
    }

    fn report(&mut self, exchange: &mut Exchange) {
        exchange.effects.extend(self.requests.try_iter());
    }
}

fn answer(mut client: TcpStream, requests: &Sender<Effect>) -> io::Result<()> {
    client.set_nonblocking(false)?;
    client.set_read_timeout(Some(PATIENCE))?;
    let mut start = [0; 1024];
    let length = client.read(&mut start).unwrap_or(0);
    let text = String::from_utf8_lossy(&start[..length]);
    // Recorded before the reply, so that it belongs to the call that is waiting for that reply.
    let _ =
        requests.try_send(Effect::Fetched { request: shorten(text.lines().next().unwrap_or_default(), 200) });
    client.write_all(REPLY)?;
    // Closing with a body unread would reset the connection.
    io::copy(&mut client.take(1 << 24), &mut io::sink()).map(drop)
}
