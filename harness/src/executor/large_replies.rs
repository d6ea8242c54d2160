//! A replayed history has thousands of steps, and a server with state may answer each with all that it holds.

use std::collections::VecDeque;

const LARGE_BYTES: usize = 2 << 10;
/// Measured on the wire. Parsed replies take about ten times as much.
const MAX_BYTES: usize = 2 << 20;
/// The latest steps keep their replies: references and the program under suspicion need them.
const SPARED_STEPS: usize = 64;

/// The steps that hold a large reply, and its size, oldest first.
#[derive(Default)]
pub struct LargeReplies {
    held: VecDeque<(usize, usize)>,
    bytes: usize,
}

impl LargeReplies {
    /// Notes a step's reply, and returns the steps whose replies must make room for it.
    pub fn admit(&mut self, step: usize, size: usize) -> Vec<usize> {
        if size >= LARGE_BYTES {
            self.held.push_back((step, size));
            self.bytes += size;
        }
        let mut evicted = Vec::new();
        while let Some(&(oldest, size)) = self.held.front()
            && self.bytes > MAX_BYTES
            && oldest + SPARED_STEPS < step
        {
            self.held.pop_front();
            self.bytes -= size;
            evicted.push(oldest);
        }
        evicted
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn evicted(steps: usize, size: usize) -> Vec<usize> {
        let mut replies = LargeReplies::default();
        (0..steps).flat_map(|step| replies.admit(step, size)).collect()
    }

    #[test]
    fn the_oldest_large_replies_make_room() {
        assert_eq!(evicted(131, MAX_BYTES / 128), [0, 1, 2]);
    }

    #[test]
    fn small_replies_and_those_of_a_short_program_stay() {
        assert!(evicted(30_000, LARGE_BYTES - 1).is_empty());
        assert!(evicted(SPARED_STEPS, MAX_BYTES).is_empty());
    }
}
