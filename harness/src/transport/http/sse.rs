//! Server-sent events, parsed from bytes that may be cut anywhere. It does no I/O and holds bounded memory.

use std::time::Duration;

/// Room on a line for the field's name, beyond the limit on data.
const FIELD_NAME_BYTES: usize = "\u{feff}data: ".len();
/// An id goes back to the server in a header.
const MAX_ID_BYTES: usize = 4096;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Event {
    /// Empty when the event has no `event` field.
    pub name: String,
    pub data: Vec<u8>,
    /// There was more data than the limit, and `data` is its start.
    pub overlong: bool,
}

#[derive(Debug, Default)]
pub struct Parser {
    /// The id to resume from: that of the last whole event.
    pub last_id: Option<String>,
    /// How long the server wants us to wait before we reconnect.
    pub retry: Option<Duration>,
    limit: usize,
    line: Vec<u8>,
    event: Event,
    next_id: Option<String>,
    has_data: bool,
    past_first_line: bool,
    after_carriage_return: bool,
}

impl Parser {
    /// A parser that keeps at most `limit` bytes of an event's data.
    pub fn new(limit: usize) -> Self {
        Self { limit, ..Self::default() }
    }

    /// The events that these bytes complete.
    pub fn feed(&mut self, mut bytes: &[u8]) -> Vec<Event> {
        let mut events = Vec::new();
        while !bytes.is_empty() {
            if std::mem::take(&mut self.after_carriage_return) && bytes[0] == b'\n' {
                bytes = &bytes[1..];
                continue;
            }
            let end = memchr::memchr2(b'\r', b'\n', bytes).unwrap_or(bytes.len());
            let room = self.limit + FIELD_NAME_BYTES + 1 - self.line.len();
            self.line.extend_from_slice(&bytes[..end.min(room)]);
            let Some(&terminator) = bytes.get(end) else { break };
            self.after_carriage_return = terminator == b'\r';
            bytes = &bytes[end + 1..];
            events.extend(self.end_line());
        }
        events
    }

    /// Whether the bytes so far stop in the middle of an event.
    pub fn is_mid_event(&self) -> bool {
        self.has_data || self.line.starts_with(b"data")
    }

    fn end_line(&mut self) -> Option<Event> {
        let whole = std::mem::take(&mut self.line);
        let mut line = whole.as_slice();
        if !std::mem::replace(&mut self.past_first_line, true) {
            line = line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(line);
        }
        if line.is_empty() {
            if let Some(id) = self.next_id.take() {
                self.last_id = Some(id).filter(|id| !id.is_empty());
            }
            let event = std::mem::take(&mut self.event);
            return std::mem::take(&mut self.has_data).then_some(event);
        }
        let (field, value) = match memchr::memchr(b':', line) {
            Some(colon) => (&line[..colon], &line[colon + 1..]),
            None => (line, &[][..]),
        };
        let value = value.strip_prefix(b" ").unwrap_or(value);
        let text = || String::from_utf8_lossy(value).into_owned();
        match field {
            b"data" => self.add_data(value),
            b"event" => self.event.name = text(),
            b"id" if !value.contains(&0) && value.len() <= MAX_ID_BYTES => self.next_id = Some(text()),
            b"retry" => self.retry = text().parse().ok().map(Duration::from_millis).or(self.retry),
            _ => {}
        }
        None
    }

    fn add_data(&mut self, value: &[u8]) {
        if std::mem::replace(&mut self.has_data, true) {
            self.event.data.push(b'\n');
        }
        self.event.data.extend_from_slice(value);
        self.event.overlong |= self.event.data.len() > self.limit;
        self.event.data.truncate(self.limit);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const STREAM: &[u8] = b"\xef\xbb\xbfdata: a\r\ndata:b\r\n\r\n: comment\n\nid: 7\nretry: 20\ndata\n\n\
        event: endpoint\rdata:  /x\r\rid: 8\ndata: cut";

    fn event(name: &str, data: &str) -> Event {
        Event { name: name.into(), data: data.into(), overlong: false }
    }

    #[test]
    fn every_legal_oddity_parses_wherever_the_bytes_are_cut() {
        for size in 1..=STREAM.len() {
            let mut parser = Parser::new(100);
            let events: Vec<Event> = STREAM.chunks(size).flat_map(|piece| parser.feed(piece)).collect();
            assert_eq!(events, [event("", "a\nb"), event("", ""), event("endpoint", " /x")]);
            assert_eq!(parser.last_id.as_deref(), Some("7"));
            assert_eq!(parser.retry, Some(Duration::from_millis(20)));
            assert!(parser.is_mid_event());
        }
    }

    #[test]
    fn an_event_past_the_limit_is_cut_and_the_next_is_whole() {
        let stream = format!("data: {}\n\ndata: 12\ndata: 34\n\ndata: 1234\n\n", "x".repeat(999));
        let cut = |data| Event { overlong: true, ..event("", data) };
        assert_eq!(Parser::new(4).feed(stream.as_bytes()), [cut("xxxx"), cut("12\n3"), event("", "1234")]);
    }
}
