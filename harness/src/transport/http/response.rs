//! One HTTP/1.1 response, parsed from bytes that may be cut anywhere. It does no I/O.

use wallfacer_engine::model::trace::{HttpFault, HttpReply};

const MAX_HEAD_BYTES: usize = 256 << 10;
const MAX_HEADERS: usize = 256;

#[derive(Debug, PartialEq)]
pub enum Part {
    Head(HttpReply),
    Body(Vec<u8>),
    /// The last part.
    End(Option<HttpFault>),
}

#[derive(Clone, Copy, Default, PartialEq)]
enum State {
    #[default]
    Head,
    Counted(u64),
    UntilClose,
    ChunkSize,
    Chunk(u64),
    ChunkEnd,
    Trailers,
    Done,
}

#[derive(Default)]
pub struct ResponseParser {
    state: State,
    unread: Vec<u8>,
    is_bodiless: bool,
    keeps_alive: bool,
    has_begun: bool,
}

impl ResponseParser {
    pub fn for_verb(verb: &str) -> Self {
        Self { is_bodiless: verb == "HEAD", ..Self::default() }
    }

    pub fn has_begun(&self) -> bool {
        self.has_begun
    }

    /// Whether the connection can carry another request.
    pub fn ended_cleanly(&self) -> bool {
        self.state == State::Done && self.keeps_alive && self.unread.is_empty()
    }

    /// The parts that these bytes complete. `closed` says that no more will come.
    pub fn feed(&mut self, bytes: &[u8], closed: bool) -> Vec<Part> {
        self.has_begun |= !bytes.is_empty();
        let mut unread = std::mem::take(&mut self.unread);
        unread.extend_from_slice(bytes);
        let mut parts = Vec::new();
        let mut position = 0;
        let mut fault = None;
        while self.state != State::Done && fault.is_none() {
            match self.advance(&unread[position..], &mut parts) {
                Ok(0) if unread.len() - position <= MAX_HEAD_BYTES => break,
                Ok(0) | Err(Malformed) => fault = Some(HttpFault::Malformed),
                Ok(used) => position += used,
            }
        }
        unread.drain(..position);
        self.unread = unread;
        if closed || fault.is_some() {
            self.keeps_alive = false;
            parts.push(Part::End(fault.or(match self.state {
                State::Done | State::UntilClose | State::Trailers => None,
                State::Head => Some(HttpFault::ClosedBeforeReply),
                _ => Some(HttpFault::ClosedMidBody),
            })));
        } else if self.state == State::Done {
            parts.push(Part::End(None));
        }
        parts
    }

    /// How many bytes were used: none if more are needed first.
    fn advance(&mut self, bytes: &[u8], parts: &mut Vec<Part>) -> Result<usize, Malformed> {
        let mut take_body = |most: u64| {
            let length = bytes.len().min(most.try_into().unwrap_or(usize::MAX));
            parts.extend((length > 0).then(|| Part::Body(bytes[..length].to_vec())));
            (length, most - length as u64)
        };
        let (used, next) = match self.state {
            State::Head => return self.read_head(bytes, parts),
            State::Done => (0, State::Done),
            State::UntilClose => (take_body(u64::MAX).0, State::UntilClose),
            State::Counted(left) => match take_body(left) {
                (used, 0) => (used, State::Done),
                (used, left) => (used, State::Counted(left)),
            },
            State::Chunk(left) => match take_body(left) {
                (used, 0) => (used, State::ChunkEnd),
                (used, left) => (used, State::Chunk(left)),
            },
            State::ChunkSize => match httparse::parse_chunk_size(bytes).map_err(|_| Malformed)? {
                httparse::Status::Partial => return Ok(0),
                httparse::Status::Complete((used, 0)) => (used, State::Trailers),
                httparse::Status::Complete((used, size)) => (used, State::Chunk(size)),
            },
            State::ChunkEnd => match bytes {
                [] | [b'\r'] => return Ok(0),
                [b'\r', b'\n', ..] => (2, State::ChunkSize),
                _ => return Err(Malformed),
            },
            State::Trailers => match memchr::memchr(b'\n', bytes) {
                None => return Ok(0),
                Some(end) if bytes[..end].trim_ascii().is_empty() => (end + 1, State::Done),
                Some(end) => (end + 1, State::Trailers),
            },
        };
        self.state = next;
        Ok(used)
    }

    fn read_head(&mut self, bytes: &[u8], parts: &mut Vec<Part>) -> Result<usize, Malformed> {
        let mut headers = [httparse::EMPTY_HEADER; MAX_HEADERS];
        let mut head = httparse::Response::new(&mut headers);
        let httparse::Status::Complete(used) = head.parse(bytes).map_err(|_| Malformed)? else {
            return Ok(0);
        };
        if matches!(head.code, Some(100..200)) {
            return Ok(used);
        }
        // A cookie is a credential that no check needs, so it goes no further.
        let headers = (head.headers.iter())
            .map(|header| (header.name.to_ascii_lowercase(), String::from_utf8_lossy(header.value).into()))
            .filter(|(name, _)| name != "set-cookie");
        let reply = HttpReply { status: head.code, headers: headers.collect(), ..HttpReply::default() };
        let says = |name, word| reply.header(name).is_some_and(|value| value.to_lowercase().contains(word));
        self.keeps_alive = head.version == Some(1) && !says("connection", "close");
        self.state = if self.is_bodiless || matches!(head.code, Some(204 | 304)) {
            State::Done
        } else if says("transfer-encoding", "chunked") {
            State::ChunkSize
        } else {
            match reply.header("content-length").map(str::parse).transpose().map_err(|_| Malformed)? {
                Some(0) => State::Done,
                Some(length) => State::Counted(length),
                None => State::UntilClose,
            }
        };
        parts.push(Part::Head(reply));
        Ok(used)
    }
}

struct Malformed;

#[cfg(test)]
mod tests {
    use super::*;

    /// The body and the ending, which must not depend on where the bytes are cut.
    fn parse(response: &str) -> (String, Option<HttpFault>) {
        let mut outcomes = (1..=response.len().max(1)).map(|size| {
            let mut parser = ResponseParser::default();
            let mut body = Vec::new();
            let pieces = response.as_bytes().chunks(size).map(|piece| (piece, false));
            for (piece, closed) in pieces.chain([(&[][..], true)]) {
                for part in parser.feed(piece, closed) {
                    match part {
                        Part::Head(reply) => assert_eq!(reply.status, Some(200)),
                        Part::Body(bytes) => body.extend(bytes),
                        Part::End(fault) => return (String::from_utf8(body).unwrap(), fault),
                    }
                }
            }
            panic!("no end")
        });
        let first = outcomes.next().unwrap();
        assert!(outcomes.all(|outcome| outcome == first));
        first
    }

    #[test]
    fn every_framing_gives_the_body() {
        for response in [
            "HTTP/1.1 200 OK\r\nContent-Length: 5\r\n\r\nhello",
            "HTTP/1.1 100 Continue\r\n\r\nHTTP/1.0 200 OK\r\n\r\nhello",
            "HTTP/1.1 200 OK\r\ntransfer-encoding: Chunked\r\n\r\n2;x\r\nhe\r\n3\r\nllo\r\n0\r\nA: b\r\n\r\n",
        ] {
            assert_eq!(parse(response), ("hello".into(), None));
        }
    }

    #[test]
    fn faults_are_told_apart() {
        for (response, fault) in [
            ("", HttpFault::ClosedBeforeReply),
            ("HTTP/1.1 200 OK\r\nContent-Length: 5\r\n\r\nhe", HttpFault::ClosedMidBody),
            ("HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n2\r\nhe\r\n", HttpFault::ClosedMidBody),
            ("HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n2\r\nhello", HttpFault::Malformed),
            ("HTTP/1.1 200 OK\r\nContent-Length: -1\r\n\r\n", HttpFault::Malformed),
            ("{\"jsonrpc\": \"2.0\"}\n", HttpFault::Malformed),
        ] {
            assert_eq!(parse(response).1, Some(fault), "{response}");
        }
    }

    #[test]
    fn an_endless_head_is_malformed() {
        let head = format!("HTTP/1.1 200 OK\r\nA: {}", "a".repeat(MAX_HEAD_BYTES));
        let parts = ResponseParser::default().feed(head.as_bytes(), false);
        assert_eq!(parts, [Part::End(Some(HttpFault::Malformed))]);
    }
}
