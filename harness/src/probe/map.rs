//! The memory shared with the server: edge counters, then control bytes.
#![allow(unsafe_code)]

use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;
use std::time::Duration;

use memmap2::MmapMut;
use wallfacer_engine::model::observation::Feedback;
use wallfacer_engine::model::site::Watch;

use super::EDGE_MAP_LEN;

pub const FILE_NAME: &str = "map";

/// Ours to write: 0, or the round in which comparisons are being recorded.
const ROUND_OFFSET: u64 = EDGE_MAP_LEN as u64;
/// A probe's to write: the first letter of its language.
const KIND_OFFSET: u64 = ROUND_OFFSET + 1;
const KINDS: [(u8, Feedback); 3] =
    [(b'p', Feedback::Python), (b'j', Feedback::Node), (b'c', Feedback::Native)];
/// Ours to write: the longest pause of the server's that the probes cut short, in quarters of a second.
const HURRY_OFFSET: u64 = KIND_OFFSET + 1;
/// Ours to write: a bit for each thing that is watched, then the debugger's port in two bytes.
const WATCH_OFFSET: u64 = HURRY_OFFSET + 1;
const FILE_LEN: u64 = WATCH_OFFSET + 3;

pub struct Map {
    file: File,
    counters: MmapMut,
}

impl Map {
    pub fn new(mut file: File) -> io::Result<Self> {
        // Written out, because touching a hole in a mapped file on a full disk is SIGBUS.
        io::Write::write_all(&mut file, &vec![0; FILE_LEN as usize])?;
        // SAFETY: the server writes to this memory while we read it, but any bytes are valid counters and
        // none is used as an index or a length. `take_edges` checks that the file has not shrunk.
        let counters = unsafe { memmap2::MmapOptions::new().len(EDGE_MAP_LEN).map_mut(&file)? };
        Ok(Self { file, counters })
    }

    pub fn file(&self) -> &File {
        &self.file
    }

    pub fn kind(&self) -> Option<Feedback> {
        let mut letter = [0];
        self.file.read_exact_at(&mut letter, KIND_OFFSET).ok()?;
        KINDS.into_iter().find(|(its_letter, _)| [*its_letter] == letter).map(|(_, kind)| kind)
    }

    pub fn set_kind(&self, kind: Option<Feedback>) {
        if let Some((letter, _)) = KINDS.into_iter().find(|(_, known)| Some(*known) == kind) {
            // If this fails, the probe says it again as it starts.
            let _ = self.file.write_all_at(&[letter], KIND_OFFSET);
        }
    }

    pub fn set_round(&self, round: u8) {
        // If this fails, comparisons are missed and nothing else.
        let _ = self.file.write_all_at(&[round], ROUND_OFFSET);
    }

    pub fn set_hurry(&self, longest: Duration) {
        let quarters = u8::try_from(longest.as_millis().div_ceil(250)).unwrap_or(u8::MAX);
        // If this fails, a call takes longer and nothing else.
        let _ = self.file.write_all_at(&[quarters], HURRY_OFFSET);
    }

    pub fn set_watch(&self, watch: Watch) {
        let [effects, stalls, debugger, unchanged_code] = [1, 2, 4, 8];
        let (bits, port) = match watch {
            Watch::Nothing => (0, 0),
            Watch::Effects => (effects, 0),
            Watch::Computing => (stalls, 0),
            Watch::Stalls => (effects | stalls, 0),
            Watch::Debugger { port, needs_probe: true } => (debugger, port),
            Watch::Debugger { port, needs_probe: false } => (debugger | unchanged_code, port),
        };
        let [low, high] = port.to_le_bytes();
        // If this fails, a finding points at its tool's definition.
        let _ = self.file.write_all_at(&[bits, low, high], WATCH_OFFSET);
    }

    pub fn take_edges(&mut self, hit: &mut impl FnMut(usize, u8)) {
        // Reading past the end of a file that a call has truncated would be SIGBUS.
        let is_whole = self.file.metadata().is_ok_and(|metadata| metadata.len() >= FILE_LEN);
        if is_whole || self.file.set_len(FILE_LEN).is_ok() {
            drain_counters(&mut self.counters, hit);
        }
    }
}

/// Nearly all counters are zero, so whole blocks are skipped. Not with `memcmp`, which libFuzzer intercepts.
fn drain_counters(counters: &mut [u8], hit: &mut impl FnMut(usize, u8)) {
    const BLOCK: usize = 256;
    for (number, block) in counters.as_chunks_mut::<BLOCK>().0.iter_mut().enumerate() {
        let words = block.as_chunks().0.iter().map(|word| u128::from_ne_bytes(*word));
        if words.fold(0, |all, word| all | word) != 0 {
            for (offset, counter) in block.iter_mut().enumerate().filter(|(_, counter)| **counter != 0) {
                hit(number * BLOCK + offset, std::mem::take(counter));
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn counters_are_taken_once() {
        let mut map = Map::new(tempfile::tempfile().unwrap()).unwrap();
        map.file.write_all_at(&[3, 200], 700).unwrap();
        let mut hits = Vec::new();
        (0..2).for_each(|_| map.take_edges(&mut |edge, count| hits.push((edge, count))));
        assert_eq!(hits, [(700, 3), (701, 200)]);
    }

    #[test]
    fn a_truncated_map_is_grown_again() {
        let mut map = Map::new(tempfile::tempfile().unwrap()).unwrap();
        map.file.set_len(0).unwrap();
        assert_eq!(map.kind(), None);
        map.take_edges(&mut |_, _| {});
        assert_eq!(map.file.metadata().unwrap().len(), FILE_LEN);
    }
}
