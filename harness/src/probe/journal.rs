//! The file that probes append lines to.
//!
//! An append is atomic, so any number of processes can share it with no lock, and unlike a pipe it never
//! makes the server wait for us.

use std::fs::File;
use std::os::unix::fs::FileExt;

pub const FILE_NAME: &str = "journal";

/// A longer line is lost.
const BUFFER_LEN: usize = 1 << 20;

/// The file is emptied once this much of it was read. A line appended at that very moment is lost.
const EMPTY_AT: u64 = 8 << 20;

pub struct Journal {
    file: File,
    offset: u64,
    buffer: Vec<u8>,
}

impl Journal {
    pub fn new(file: File) -> Self {
        Self { file, offset: 0, buffer: vec![0; BUFFER_LEN] }
    }

    pub fn file(&self) -> &File {
        &self.file
    }

    pub fn has_shrunk(&self) -> bool {
        self.file.metadata().is_ok_and(|metadata| metadata.len() < self.offset)
    }

    /// Hands over the whole lines that are new, in a bounded number of pieces.
    pub fn read(&mut self, mut absorb: impl FnMut(&[u8])) {
        while let Ok(length @ 1..) = self.file.read_at(&mut self.buffer, self.offset) {
            let is_full = length == BUFFER_LEN;
            let whole_lines = memchr::memrchr(b'\n', &self.buffer[..length]).map_or(0, |end| end + 1);
            absorb(&self.buffer[..whole_lines]);
            self.offset += if is_full && whole_lines == 0 { length } else { whole_lines } as u64;
            if !is_full || self.offset >= 2 * EMPTY_AT {
                break;
            }
        }
        if self.offset >= EMPTY_AT && self.file.set_len(0).is_ok() {
            self.offset = 0;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(journal: &mut Journal) -> Vec<u8> {
        let mut all = Vec::new();
        journal.read(|lines| all.extend(lines));
        all
    }

    #[test]
    fn half_a_line_waits_for_the_rest() {
        let mut journal = Journal::new(tempfile::tempfile().unwrap());
        journal.file.write_all_at(b"one\ntw", 0).unwrap();
        assert_eq!(read(&mut journal), b"one\n");
        journal.file.write_all_at(b"o\n", 6).unwrap();
        assert_eq!(read(&mut journal), b"two\n");
    }

    #[test]
    fn an_endless_line_is_dropped_and_the_file_emptied() {
        let mut journal = Journal::new(tempfile::tempfile().unwrap());
        journal.file.set_len(1 << 36).unwrap();
        assert_eq!(read(&mut journal), b"");
        journal.file.write_all_at(b"next\n", 0).unwrap();
        assert_eq!(read(&mut journal), b"next\n");
    }
}
