//! From a violation to a reproducer: confirm it, reduce it, verify it, and group it with what is known.
//!
//! Nothing here does I/O or reads a clock. Programs run through [`Rerun`], which also keeps the limits.

mod book;
mod confirm;
mod controls;
mod delayed;
pub mod excuse;
pub mod reduce;
mod rerun;
#[cfg(test)]
mod tests;
mod verify;

pub use self::book::{Book, title};
pub use self::rerun::{Allowance, CannotStart, Conditions, History, Judged, Patience, Rerun, Result};
use crate::model::finding::Stability;
use crate::model::program::Program;
use crate::model::violation::{Check, Violation};

pub struct Triage<'a> {
    server: &'a mut dyn Rerun,
    book: &'a mut Book,
    reduces: bool,
}

/// A violation, and what is known of the run that showed it.
pub struct Suspect<'a> {
    pub violation: &'a Violation,
    pub program: &'a Program,
    /// `None` if the program ran on a fresh server.
    pub history: Option<&'a dyn History>,
    /// Whether a name is that of a tool to which no call has succeeded.
    pub has_never_worked: &'a dyn Fn(&str) -> bool,
}

pub enum Ruling {
    /// It held up. The violation may differ from the suspect, since a fresh server's evidence counts.
    Confirmed(Confirmed),
    /// We caused this crash, for this reason.
    Excused(Violation, String),
    /// It did not hold up.
    Doubted,
}

pub struct Confirmed {
    pub violation: Violation,
    pub program: Program,
    pub stability: Stability,
    /// The suspect program alone does not show it: it needs some that ran before.
    pub needs_history: bool,
}

impl Confirmed {
    /// Whether the bug is the suspect's. With calls in flight together, or a timer, another tool may be to blame.
    pub fn settles(&self, suspect: &Violation) -> bool {
        !(suspect.check == Check::Hang || self.is_delayed_crash())
            || self.violation.common_to_tools
            || self.violation.subject == suspect.subject
    }
}

impl<'a> Triage<'a> {
    /// Without `reduces`, only a program that has grown by its history is reduced.
    pub fn new(server: &'a mut dyn Rerun, book: &'a mut Book, reduces: bool) -> Self {
        Self { server, book, reduces }
    }

    /// Enters a doubt or an excuse in the book. A confirmed bug is settled by whoever reports it.
    pub fn examine(&mut self, suspect: &Suspect) -> Result<Ruling> {
        let Some(confirmed) = self.confirm(suspect.violation, suspect.program, suspect.history)? else {
            // It may need what was forgotten, and then this try does not count.
            self.book.doubt(suspect.violation, !suspect.history.is_some_and(History::has_forgotten));
            return Ok(Ruling::Doubted);
        };
        let Some(reason) = self.excuse(suspect, &confirmed)? else { return Ok(Ruling::Confirmed(confirmed)) };
        self.book.excuse(suspect.violation);
        Ok(Ruling::Excused(confirmed.violation, reason))
    }
}
