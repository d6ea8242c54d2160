//! The transport against scripted servers.

mod mock;

use std::io::ErrorKind;
use std::net::{SocketAddr, TcpStream};
use std::os::fd::AsRawFd;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::thread;
use std::time::{Duration, Instant};

use mock::{Client, LONG, Mock, STREAM, reply};
use nix::sys::socket::{self, AddressFamily, SockFlag, SockType, SockaddrIn};
use rustls::ServerConfig;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use serde_json::json;
use wallfacer_engine::model::program::{Closing, HttpOptions};
use wallfacer_engine::model::trace::HttpFault;

use super::Endpoint;
use crate::transport::{Incoming, MAX_MESSAGE_BYTES, Transport};

#[test]
fn a_socket_that_met_itself_is_no_listening_server() {
    let looping = |_: SocketAddr| {
        let stream = socket::socket(AddressFamily::Inet, SockType::Stream, SockFlag::SOCK_CLOEXEC, None)?;
        socket::bind(stream.as_raw_fd(), &SockaddrIn::new(127, 0, 0, 1, 0))?;
        socket::connect(stream.as_raw_fd(), &socket::getsockname::<SockaddrIn>(stream.as_raw_fd())?)?;
        Ok(TcpStream::from(stream))
    };
    let mock = Mock::replying(|seen| seen.usual_reply());
    assert!(mock.client().transport.is_listening());
    let looped = Client::new(Endpoint { dialer: Arc::new(looping), ..mock.endpoint() }, None);
    assert!(!looped.transport.is_listening());
}

#[test]
fn a_session_keeps_its_order_id_and_version_and_ends_with_delete() {
    let accepted = AtomicBool::new(false);
    let mock = Mock::replying(move |seen| {
        if seen.message["method"] == "notifications/initialized" {
            thread::sleep(Duration::from_millis(50));
            accepted.store(true, SeqCst);
        }
        let is_early = seen.message["method"] == "ping" && !accepted.load(SeqCst);
        if is_early { reply(400, "", "") } else { seen.usual_reply() }
    });
    let mut client = mock.client().shake_hands();
    assert_eq!(client.ask(1, "ping"), "id=1 200");
    client.transport.close(0, Closing::Politely);
    let seen = mock.seen();
    assert!(!seen[0].has("mcp-") && seen.iter().any(|seen| seen.has("delete /mcp")));
    for header in ["mcp-session-id: s1", "mcp-protocol-version: 2025-11-25", "authorization: bearer t"] {
        assert!(seen[1..].iter().all(|seen| seen.has(header)), "{header}");
    }
}

#[test]
fn a_message_that_names_its_revision_is_mirrored_on_one_kept_connection() {
    let mock = Mock::replying(|seen| seen.usual_reply());
    let mut client = mock.client();
    let params = json!({"name": "t", "_meta": {"io.modelcontextprotocol/protocolVersion": "2026-07-28"}});
    let departures = vec![("mcp-method".into(), None), ("Origin".into(), Some("null".into()))];
    for http in
        [HttpOptions::default(), HttpOptions { headers: departures, anonymous: true, ..Default::default() }]
    {
        client.send(json!({"id": 1, "method": "tools/call", "params": params}), &http);
        assert_eq!(client.outcome(), "id=1 200");
    }
    let [plain, odd] = &mock.seen()[..] else { panic!("not two requests") };
    assert!(plain.has("mcp-protocol-version: 2026-07-28\r\nmcp-method: tools/call\r\nmcp-name: t\r\n"));
    assert!(odd.has("origin: null") && !odd.has("mcp-method") && !odd.has("authorization"));
    assert!(!odd.has("session") && odd.connection == plain.connection);
}

#[test]
fn the_second_user_keeps_their_headers_for_the_whole_session() {
    let mock = Mock::replying(|seen| seen.usual_reply());
    let mut client = mock.client();
    client.send(
        json!({"id": 0, "method": "initialize"}),
        &HttpOptions { other_user: true, ..Default::default() },
    );
    assert_eq!([client.outcome(), client.ask(1, "ping")], ["id=0 200", "id=1 200"]);
    assert!(mock.seen().iter().all(|seen| seen.has("bearer other") && !seen.has("bearer t")));
}

#[test]
fn a_stream_that_never_ends_does_not_hold_up_its_ticket() {
    let mock = Mock::replying(|seen| {
        format!("{STREAM}data: {{\"method\":\"m\",\"id\":1}}\n\ndata: {}\n\n", seen.result())
    });
    let mut client = mock.client();
    assert_eq!(client.ask(1, "ping"), "id=1 id=1 200");
    client.send(json!({}), &HttpOptions { verb: Some("GET".into()), ..Default::default() });
    assert_eq!(client.outcome(), "200");
}

#[test]
fn the_get_stream_is_heard_and_a_broken_stream_is_resumed() {
    let mock = Mock::start(None, |seen, write| {
        if seen.has("last-event-id: e1") {
            write(&format!("{STREAM}data: {{\"id\":1,\"result\":{{}}}}\n\n"));
        } else if seen.has("get /mcp") {
            write(&format!("{STREAM}data: {{\"id\":\"theirs\",\"method\":\"ping\"}}\n\n"));
        } else if seen.message["method"] == "slow" {
            write(&format!("{STREAM}id: e1\nretry: 1\ndata:\n\n"));
            return false;
        } else {
            write(&seen.usual_reply());
        }
        true
    });
    let mut client = mock.client().shake_hands();
    while !matches!(client.next(), Incoming::Bytes(_)) {}
    assert_eq!(client.ask(1, "slow"), "id=1 200");
}

#[test]
fn the_old_transport_is_found_and_its_end_closes_the_session() {
    let (post, posted) = crossbeam_channel::unbounded::<mock::Seen>();
    let mock = Mock::start(None, move |seen, write| {
        if seen.has("get /mcp") {
            write(&format!("{STREAM}event: endpoint\ndata: /messages?s=1\n\n"));
            let requests = posted.iter().filter(|seen| !seen.message["id"].is_null());
            requests.take(2).for_each(|seen| write(&format!("event: message\ndata: {}\n\n", seen.result())));
            return posted.recv().is_err();
        }
        let is_posted = seen.has("post /messages?s=1") && post.send(seen.clone()).is_ok();
        write(&reply(if is_posted { 202 } else { 405 }, "", ""));
        true
    });
    let mut client = mock.client().shake_hands();
    assert_eq!(client.ask(1, "ping"), "id=1 202");
    assert_eq!(client.ask(2, "ping"), "202 ClosedMidBody");
    assert!(matches!(client.next(), Incoming::Closed));
}

#[test]
fn a_refused_handshake_is_reported_when_there_is_no_old_transport() {
    let mock =
        Mock::replying(
            |seen| if seen.has("get /") { reply(405, "", "") } else { reply(404, "", "no such page") },
        );
    assert_eq!(mock.client().ask(1, "initialize"), "404 no such page");
}

#[test]
fn only_a_forgotten_session_is_closed() {
    let mock = Mock::replying(|seen| match seen.message["method"].as_str() {
        Some("unknown") => reply(404, "", r#"{"jsonrpc":"2.0","id":1,"error":{"code":-32601}}"#),
        Some("late") => reply(404, "", ""),
        _ => seen.usual_reply(),
    });
    let mut client = mock.client().shake_hands();
    assert_eq!(client.ask(1, "unknown"), "id=1 404");
    assert_eq!(client.ask(2, "late"), "404");
    assert!(matches!(client.next(), Incoming::Closed));
}

#[test]
fn a_redirect_is_followed_only_within_the_origin() {
    let elsewhere = Mock::replying(|seen| seen.usual_reply());
    let away = format!("Location: {}\r\n", elsewhere.endpoint().url);
    let mock = Mock::replying(move |seen| match seen.message["method"].as_str() {
        Some("away") => reply(307, &away, ""),
        Some("loop") => reply(307, "Location: /loop\r\n", ""),
        _ if seen.has("post /mcp/ ") => seen.usual_reply(),
        _ => reply(307, "Location: /mcp/\r\n", ""),
    });
    let mut client = mock.client();
    assert_eq!([client.ask(1, "ping"), client.ask(2, "ping")], ["id=1 200", "id=2 200"]);
    assert_eq!(mock.seen().len(), 3);
    assert_eq!([client.ask(3, "away"), client.ask(4, "loop")], ["307", "307"]);
    assert!(elsewhere.seen().is_empty() && client.transport.warnings()[0].contains("another origin"));
}

#[test]
fn retry_after_is_honoured_within_reason() {
    let is_first = AtomicBool::new(true);
    let mock = Mock::replying(move |seen| match seen.message["method"].as_str() {
        Some("never") => reply(429, "Retry-After: 86400\r\n", ""),
        _ if is_first.swap(false, SeqCst) => reply(429, "Retry-After: 1\r\n", ""),
        _ => seen.usual_reply(),
    });
    let (mut client, start) = (mock.client(), Instant::now());
    assert_eq!(client.ask(1, "ping"), "id=1 200");
    assert!(start.elapsed() >= Duration::from_secs(1) && client.transport.take_delay() > Duration::ZERO);
    assert_eq!(client.transport.take_delay(), Duration::ZERO);
    assert_eq!(client.ask(2, "never"), "429");
}

#[test]
fn requests_keep_to_the_rate() {
    let mock = Mock::replying(|seen| seen.usual_reply());
    let (mut client, start) =
        (Client::new(Endpoint { rate: Some(20.0), ..mock.endpoint() }, None), Instant::now());
    (0..5).for_each(|id| assert_eq!(client.ask(id, "ping"), format!("id={id} 200")));
    assert!(start.elapsed() >= Duration::from_millis(200));
}

#[test]
fn a_stale_connection_is_replaced_once() {
    let mock = Mock::start(None, |seen, write| {
        let hangs_up = seen.message["id"] == 3 || (seen.message["id"] == 2 && seen.connection == 0);
        write(&if hangs_up { String::new() } else { seen.usual_reply() });
        !hangs_up
    });
    let mut client = mock.client();
    assert_eq!([1, 2, 3].map(|id| client.ask(id, "ping")), ["id=1 200", "id=2 200", "ClosedBeforeReply"]);
    assert_eq!(mock.seen().len(), 5);
}

#[test]
fn faults_are_told_apart() {
    let mock = Mock::start(None, |seen, write| {
        let whole = seen.usual_reply();
        match seen.message["method"].as_str().unwrap() {
            "gateway" => write(&reply(502, "", "bad gateway")),
            "cut" | "slow" => write(&whole[..whole.len() - seen.result().len()]),
            "cut stream" => write(&format!("{STREAM}data: {{")),
            _ => write("not HTTP\r\n\r\n"),
        }
        seen.message["method"] == "slow"
    });
    let outcomes = ["gateway", "cut", "cut stream", "other"].map(|method| mock.client().ask(1, method));
    assert_eq!(outcomes, ["502 bad gateway", "200 ClosedMidBody", "200 ClosedMidBody", "Malformed"]);

    let mut client = mock.client();
    client.send(json!({"id": 1, "method": "slow"}), &HttpOptions::default());
    let Incoming::Http { reply, finished: false, .. } = client.next() else { panic!("no status") };
    assert_eq!(reply.fault, Some(HttpFault::SlowBody));

    let dialer = Arc::new(|_| Err(ErrorKind::ConnectionRefused.into()));
    let mut client = Client::new(Endpoint { dialer, ..mock.endpoint() }, None);
    assert!(!client.transport.is_listening() && mock.client().transport.is_listening());
    assert_eq!(client.ask(1, "ping"), "Refused connection refused");
}

#[test]
fn a_flood_is_cut_off_and_is_an_answer_only_if_it_ends() {
    let mock = Mock::start(None, |seen, write| {
        write("HTTP/1.1 200 OK\r\nContent-Type: application/json\r\n\r\n");
        write(&"x".repeat(MAX_MESSAGE_BYTES + (1 << 20)));
        seen.message["method"] == "endless"
    });
    assert_eq!(mock.client().ask(1, "ping"), "overlong 200");

    let mut client = mock.client();
    client.send(json!({"id": 1, "method": "endless"}), &HttpOptions::default());
    assert!(matches!(client.next(), Incoming::Http { finished: false, .. }));
    assert!(client.transport.receive(Instant::now() + Duration::from_millis(500)).is_none());
}

#[test]
fn a_server_that_does_not_read_blocks_nothing() {
    let deaf = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let mock = Mock { port: deaf.local_addr().unwrap().port(), seen: crossbeam_channel::never() };
    let (mut client, start) = (mock.client(), Instant::now());
    client.send(json!({"id": 1, "method": "x".repeat(8 << 20)}), &HttpOptions::default());
    assert!(client.transport.receive(Instant::now() + Duration::from_millis(100)).is_none());
    assert!(start.elapsed() < LONG);
}

#[test]
fn tls_needs_a_trusted_certificate() {
    let certificate = Path::new(env!("CARGO_MANIFEST_DIR")).join("src/transport/http/tests/localhost.crt");
    // The certificate's Ed25519 key is all zeros, in PKCS #8.
    let key = [&b"\x30\x2e\x02\x01\x00\x30\x05\x06\x03\x2b\x65\x70\x04\x22\x04\x20"[..], &[0; 32]].concat();
    let chain = vec![CertificateDer::from_pem_file(&certificate).unwrap()];
    #[allow(deprecated, reason = "ring is the only provider in this build")]
    let tls = ServerConfig::builder()
        .with_no_client_auth()
        .with_single_cert(chain, PrivateKeyDer::Pkcs8(key.into()));
    let mock = Mock::start(Some(Arc::new(tls.unwrap())), |seen, write| {
        write(&reply(200, "", &seen.message.to_string()));
        true
    });
    let endpoint = Endpoint { url: format!("https://localhost:{}/mcp", mock.port), ..mock.endpoint() };
    let outcome = Client::new(endpoint.clone(), None).ask(1, "ping");
    assert!(outcome.starts_with("Refused the TLS handshake failed") && mock.seen().is_empty(), "{outcome}");
    let mut client = Client::new(endpoint, Some(&certificate));
    assert_eq!([client.ask(1, &"x".repeat(1 << 20)), client.ask(2, "ping")], ["id=1 200", "id=2 200"]);
}

#[test]
fn a_server_is_polled_as_often_as_it_asks_and_on_its_own_time() {
    const POLLS: usize = 24;
    let mock = Mock::start(None, |seen, write| {
        let poll = (0..=POLLS).find(|poll| seen.has(&format!("last-event-id: e{poll:02}")));
        match poll {
            Some(POLLS) => write(&format!("{STREAM}data: {{\"id\":1,\"result\":{{}}}}\n\n")),
            Some(poll) => write(&format!("{STREAM}id: e{:02}\ndata:\n\n", poll + 1)),
            None if seen.message["method"] == "slow" => {
                write(&format!("{STREAM}id: e00\nretry: 1\ndata:\n\n"))
            }
            None => write(&seen.usual_reply()),
        }
        poll.is_none() && seen.message["method"] != "slow"
    });
    let mut client = mock.client().shake_hands();
    let started = Instant::now();
    assert_eq!(client.ask(1, "slow"), "id=1 200");
    assert!(client.transport.take_delay() < started.elapsed() / 2);
}
