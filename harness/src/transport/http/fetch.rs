//! One request that is no MCP message, and its whole response. A redirect is never followed.

use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::{Context, bail, ensure};
use nix::poll::{PollTimeout, poll};
use serde_json::Value;
use url::{Position, Url};
use wallfacer_engine::model::trace::HttpReply;

use super::connection::Connector;
use super::headers::Headers;
use super::response::{Part, ResponseParser};
use crate::transport::Dialer;

const TIMEOUT: Duration = Duration::from_secs(10);
const LARGEST_BODY: usize = 256 << 10;

pub struct Fetched {
    pub head: HttpReply,
    /// Null unless the body is JSON.
    pub json: Value,
}

/// A POST if there is a body, else a GET.
pub fn fetch(
    url: &Url,
    dialer: &Dialer,
    extra: &[(&str, &str)],
    body: Option<&str>,
) -> anyhow::Result<Fetched> {
    let certificates = std::env::var_os("SSL_CERT_FILE").filter(|path| !path.is_empty());
    let connector = Connector::new(url.clone(), dialer.clone(), certificates.as_deref().map(Path::new))?;
    let mut connection = connector.connect().context("cannot connect")?;
    let mut headers = Headers::default();
    headers.set("Host", &url[Position::BeforeHost..Position::AfterPort]);
    headers.set("User-Agent", concat!("wallfacer/", env!("CARGO_PKG_VERSION")));
    headers.set("Accept", "application/json");
    extra.iter().for_each(|(name, value)| headers.set(name, value));
    body.inspect(|body| headers.set("Content-Length", &body.len().to_string()));
    let verb = if body.is_some() { "POST" } else { "GET" };
    let target = &url[Position::BeforePath..Position::AfterQuery];
    let request = format!("{verb} {target} HTTP/1.1\r\n{}\r\n{}", headers.lines(), body.unwrap_or_default());
    connection.send(request.into_bytes());

    let (mut parser, deadline) = (ResponseParser::default(), Instant::now() + TIMEOUT);
    let (mut head, mut received) = (HttpReply::default(), Vec::new());
    while Instant::now() < deadline && !crate::interrupt::requested() {
        let _ = poll(&mut [connection.interest()], PollTimeout::from(100_u8));
        connection.write();
        let (bytes, closed) = connection.read();
        for part in parser.feed(&bytes, closed) {
            match part {
                // Such a stream may never end.
                Part::Head(head) if head.has_type("text/event-stream") => {
                    return Ok(Fetched { head, json: Value::Null });
                }
                Part::Head(reply) => head = reply,
                Part::Body(bytes) => received.extend(bytes),
                Part::End(None) => {
                    return Ok(Fetched { head, json: serde_json::from_slice(&received).unwrap_or_default() });
                }
                Part::End(Some(_)) => bail!("the response is cut short, or is not HTTP"),
            }
        }
        ensure!(received.len() <= LARGEST_BODY, "the response is over {} KiB", LARGEST_BODY >> 10);
    }
    bail!("no response within {} s", TIMEOUT.as_secs())
}
