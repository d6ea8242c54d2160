//! Choices that cannot fail. When the bytes run out every choice is the first, so put the plainest first.

use arbitrary::Unstructured;

pub trait Dice {
    /// A number from 0 up to but not including `limit`; 0 if there is none.
    fn below(&mut self, limit: usize) -> usize;

    /// False once the bytes have run out.
    fn one_in(&mut self, chances: usize) -> bool {
        self.below(chances) == 1
    }

    fn pick<'a, T>(&mut self, choices: &'a [T]) -> Option<&'a T> {
        choices.get(self.below(choices.len()))
    }

    /// [`Self::pick`] from a list that is never empty.
    fn among<T: Clone, const N: usize>(&mut self, choices: [T; N]) -> T {
        choices[self.below(N)].clone()
    }
}

impl Dice for Unstructured<'_> {
    fn below(&mut self, limit: usize) -> usize {
        self.choose_index(limit).unwrap_or(0)
    }
}

/// The same bytes for the same seed.
pub fn seeded_bytes(seed: u64, length: usize) -> Vec<u8> {
    let mut bytes = vec![0; length];
    fastrand::Rng::with_seed(seed).fill(&mut bytes);
    bytes
}
