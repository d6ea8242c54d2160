//! The framing of PostgreSQL's protocol, version 3.

use wallfacer_engine::model::statement::SqlError;

pub const VERSION: u32 = 3 << 16;
/// Of a longer message, only the start is read.
const KEPT_BYTES: usize = 32 << 10;
const HEADER: usize = 5;

/// Cuts a stream into messages, however it arrives.
#[derive(Default)]
pub struct Framer {
    /// The header, and the start of the body.
    kept: Vec<u8>,
    /// What is still to come of the body.
    missing: usize,
}

impl Framer {
    pub fn feed(&mut self, mut bytes: &[u8], mut on_message: impl FnMut(u8, Fields)) {
        while !bytes.is_empty() {
            let in_header = self.kept.len() < HEADER;
            let wanted = if in_header { HEADER - self.kept.len() } else { self.missing };
            let (piece, rest) = bytes.split_at(wanted.min(bytes.len()));
            self.kept.extend(&piece[..piece.len().min(KEPT_BYTES - self.kept.len())]);
            bytes = rest;
            if self.kept.len() < HEADER {
                return;
            }
            self.missing = match in_header {
                true => (Fields(&self.kept[1..]).u32().unwrap_or(0) as usize).saturating_sub(4),
                false => self.missing - piece.len(),
            };
            if self.missing == 0 {
                on_message(self.kept[0], Fields(&self.kept[HEADER..]));
                self.kept.clear();
            }
        }
    }
}

/// The unread part of a message's body.
pub struct Fields<'a>(pub &'a [u8]);

impl<'a> Fields<'a> {
    pub fn take(&mut self, length: usize) -> Option<&'a [u8]> {
        self.0.split_off(..length)
    }

    pub fn u16(&mut self) -> Option<u16> {
        Some(u16::from_be_bytes(self.take(2)?.try_into().ok()?))
    }

    pub fn u32(&mut self) -> Option<u32> {
        Some(u32::from_be_bytes(self.take(4)?.try_into().ok()?))
    }

    /// Up to a zero byte, or to where the message was cut.
    pub fn text(&mut self) -> String {
        let end = memchr::memchr(0, self.0).unwrap_or(self.0.len());
        let text = String::from_utf8_lossy(&self.0[..end]).into_owned();
        self.0 = self.0.get(end + 1..).unwrap_or_default();
        text
    }

    /// A counted list, as far as it was kept.
    pub fn list<T>(&mut self, mut item: impl FnMut(&mut Self) -> Option<T>) -> Vec<T> {
        (0..self.u16().unwrap_or(0)).map_while(|_| item(self)).collect()
    }

    /// The values of a row, or a statement's parameters. `None` is NULL.
    pub fn values(&mut self) -> Vec<Option<&'a [u8]>> {
        self.list(|fields| match fields.u32()? {
            u32::MAX => Some(None),
            length => fields.take(length as usize).map(Some),
        })
    }

    pub fn error(mut self) -> SqlError {
        let mut error = SqlError { code: String::new(), message: String::new() };
        while let Some(kind) = self.take(1) {
            match (kind, self.text()) {
                (b"C", code) => error.code = code,
                (b"M", message) => error.message = message,
                _ => {}
            }
        }
        error
    }
}

pub fn message(kind: u8, body: &[u8]) -> Vec<u8> {
    [&[kind][..], &with_length(body)].concat()
}

pub fn with_length(body: &[u8]) -> Vec<u8> {
    [&(body.len() as u32 + 4).to_be_bytes(), body].concat()
}

/// The first message of a session, which has no kind.
pub fn startup(version: u32, parameters: &[(String, String)]) -> Vec<u8> {
    let pairs: String = parameters.iter().map(|(name, value)| format!("{name}\0{value}\0")).collect();
    with_length(&[&version.to_be_bytes(), pairs.as_bytes(), b"\0"].concat())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn messages_are_found_however_the_stream_is_cut() {
        let stream =
            [message(b'S', b""), message(b'Q', &[b'x'; KEPT_BYTES * 2]), message(b'Q', b"end\0")].concat();
        for size in [1, 3, 7, 4096, stream.len()] {
            let (mut framer, mut seen) = (Framer::default(), Vec::new());
            for chunk in stream.chunks(size) {
                framer.feed(chunk, |kind, mut fields| seen.push((kind, fields.text().len())));
            }
            assert_eq!(seen, [(b'S', 0), (b'Q', KEPT_BYTES - HEADER), (b'Q', 3)]);
        }
    }
}
