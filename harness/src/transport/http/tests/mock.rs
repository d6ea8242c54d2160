//! A scripted HTTP server on loopback, and a client that shows what the transport reports as short lines.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::path::Path;
use std::sync::Arc;
use std::thread;
use std::time::{Duration, Instant};

use crossbeam_channel::{Receiver, unbounded};
use rustls::{ServerConfig, ServerConnection, StreamOwned};
use serde_json::{Value, json};
use wallfacer_engine::model::program::HttpOptions;

use crate::transport::http::{Endpoint, HttpTransport};
use crate::transport::{Incoming, Outgoing, Transport};

/// Only a failing test waits this long.
pub const LONG: Duration = Duration::from_secs(30);
pub const STREAM: &str = "HTTP/1.1 200 OK\r\nContent-Type: text/event-stream\r\n\r\n";

#[derive(Clone, Debug)]
pub struct Seen {
    /// The request line and the headers, in lower case.
    pub head: String,
    pub message: Value,
    /// Connections are numbered from 0 as they are accepted.
    pub connection: usize,
}

impl Seen {
    pub fn has(&self, text: &str) -> bool {
        self.head.contains(text)
    }

    pub fn result(&self) -> String {
        json!({"jsonrpc": "2.0", "id": self.message["id"], "result": {"protocolVersion": "2025-11-25"}})
            .to_string()
    }

    /// What a plain server with sessions says.
    pub fn usual_reply(&self) -> String {
        match (&self.message["id"], self.head.starts_with("post")) {
            (_, false) => reply(405, "", ""),
            (Value::Null, _) => reply(202, "", ""),
            _ => reply(200, "Mcp-Session-Id: s1\r\n", &self.result()),
        }
    }
}

pub fn reply(status: u16, headers: &str, body: &str) -> String {
    let length = body.len();
    format!(
        "HTTP/1.1 {status} X\r\n{headers}Content-Type: application/json\r\nContent-Length: {length}\r\n\r\n{body}"
    )
}

/// Writes a reply, and says whether to keep the connection.
pub trait Script: Fn(&Seen, &mut dyn FnMut(&str)) -> bool + Send + Sync + 'static {}
impl<F: Fn(&Seen, &mut dyn FnMut(&str)) -> bool + Send + Sync + 'static> Script for F {}

pub struct Mock {
    pub port: u16,
    pub seen: Receiver<Seen>,
}

impl Mock {
    pub fn replying(answer: impl Fn(&Seen) -> String + Send + Sync + 'static) -> Self {
        Self::start(None, move |seen, write| {
            write(&answer(seen));
            true
        })
    }

    pub fn start(
        tls: Option<Arc<ServerConfig>>,
        script: impl Fn(&Seen, &mut dyn FnMut(&str)) -> bool + Send + Sync + 'static,
    ) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let port = listener.local_addr().unwrap().port();
        let (record, seen) = unbounded();
        let script = Arc::new(move |seen: &Seen, write: &mut dyn FnMut(&str)| {
            record.send(seen.clone()).is_ok() && script(seen, write)
        });
        thread::spawn(move || {
            for (number, socket) in listener.incoming().flatten().enumerate() {
                let (script, tls) = (script.clone(), tls.clone());
                thread::spawn(move || match tls {
                    Some(tls) => {
                        serve(StreamOwned::new(ServerConnection::new(tls).unwrap(), socket), number, &*script)
                    }
                    None => serve(socket, number, &*script),
                });
            }
        });
        Self { port, seen }
    }

    pub fn endpoint(&self) -> Endpoint {
        Endpoint {
            url: format!("http://127.0.0.1:{}/mcp", self.port),
            headers: vec![("Authorization".into(), "Bearer t".into())],
            other_user_headers: vec![("authorization".into(), "Bearer other".into())],
            rate: None,
            dialer: Arc::new(TcpStream::connect),
        }
    }

    pub fn client(&self) -> Client {
        Client::new(self.endpoint(), None)
    }

    pub fn seen(&self) -> Vec<Seen> {
        self.seen.try_iter().collect()
    }
}

fn serve(stream: impl Read + Write, connection: usize, script: &impl Script) -> Option<()> {
    let mut stream = BufReader::new(stream);
    loop {
        let mut head = String::new();
        while !head.ends_with("\r\n\r\n") {
            stream.read_line(&mut head).ok().filter(|count| *count > 0)?;
        }
        let head = head.to_lowercase();
        let length = head.lines().find_map(|line| line.strip_prefix("content-length: ")?.parse().ok());
        let mut body = vec![0; length.unwrap_or(0)];
        stream.read_exact(&mut body).ok()?;
        let seen = Seen { head, message: serde_json::from_slice(&body).unwrap_or_default(), connection };
        let stream = stream.get_mut();
        script(&seen, &mut |text| drop(stream.write_all(text.as_bytes()).and_then(|()| stream.flush())))
            .then_some(())?;
    }
}

pub struct Client {
    pub transport: HttpTransport,
    tickets: u64,
}

impl Client {
    pub fn new(endpoint: Endpoint, certificates: Option<&Path>) -> Self {
        let mut transport = HttpTransport::trusting(endpoint, certificates).unwrap();
        transport.open(0, None).unwrap();
        Self { transport, tickets: 0 }
    }

    pub fn send(&mut self, message: Value, http: &HttpOptions) {
        self.tickets += 1;
        let bytes = message.to_string().into_bytes();
        self.transport.send(0, Outgoing { bytes: &bytes, message: &message, ticket: self.tickets, http });
    }

    pub fn next(&mut self) -> Incoming {
        self.transport.receive(Instant::now() + LONG).expect("the transport fell silent").1
    }

    /// The messages that come until the last ticket is finished, and then its status, fault and body.
    pub fn outcome(&mut self) -> String {
        let mut words = Vec::new();
        loop {
            match self.next() {
                Incoming::Bytes(bytes) => {
                    words.push(format!("id={}", serde_json::from_slice::<Value>(&bytes).unwrap()["id"]))
                }
                Incoming::Overlong(_) => words.push("overlong".into()),
                Incoming::Closed => words.push("closed".into()),
                Incoming::Http { ticket, reply, finished: true } if ticket == self.tickets => {
                    words.extend(reply.status.map(|status| status.to_string()));
                    words.extend(reply.fault.map(|fault| format!("{fault:?}")));
                    words.push(reply.body);
                    return words.join(" ").trim_end().to_owned();
                }
                Incoming::Http { .. } => {}
            }
        }
    }

    pub fn ask(&mut self, id: u32, method: &str) -> String {
        self.send(json!({"id": id, "method": method}), &HttpOptions::default());
        self.outcome()
    }

    pub fn shake_hands(mut self) -> Self {
        assert!(self.ask(0, "initialize").starts_with("id=0 20"));
        self.send(json!({"method": "notifications/initialized"}), &HttpOptions::default());
        self
    }
}
