//! A server's schema can ask for any amount of work, and retries multiply it. All of it draws on one allowance.

/// Counted in characters written and parts of a regular expression visited. Each value costs a fixed amount too.
#[derive(Clone, Copy)]
pub struct Fuel(usize);

impl Fuel {
    pub const FOR_A_VALUE: usize = 1 << 19;

    pub fn new() -> Self {
        Self(Self::FOR_A_VALUE)
    }

    /// For a text of a few words.
    pub fn little() -> Self {
        Self(1000)
    }

    /// `None` if there is not that much, and from then on.
    pub fn burn(&mut self, amount: usize) -> Option<()> {
        let rest = self.0.checked_sub(amount);
        self.0 = rest.unwrap_or(0);
        rest.map(drop)
    }

    pub fn spent(&self) -> usize {
        Self::FOR_A_VALUE - self.0
    }
}
