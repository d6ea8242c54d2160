//! From a violation to a reproducer: confirm it, reduce it, verify it, and group it with what is known.
//!
//! Nothing here does I/O or reads a clock. Programs run through [`Rerun`], which also keeps the limits.

mod book;
mod confirm;
mod controls;
mod delayed;
mod docket;
pub mod excuse;
pub mod locate;
pub mod reduce;
mod related;
mod rerun;
pub mod sdk;
#[cfg(test)]
mod tests;
mod verify;

use std::collections::HashSet;
use std::sync::Arc;

pub use self::book::{Book, title};
pub use self::docket::{Docket, MOST_TOGETHER, Reduction, Task};
pub use self::related::things_touched;
pub use self::rerun::{Allowance, CannotStart, History, Judged, Patience, Rerun, Result};
use crate::model::finding::Stability;
use crate::model::program::Program;
use crate::model::violation::{Check, Violation};

pub struct Triage<'a> {
    server: &'a mut dyn Rerun,
    book: &'a mut Book,
    reducing: Reducing,
}

/// When a confirmed program is reduced.
#[derive(Clone, Copy, PartialEq)]
pub enum Reducing {
    AtOnce,
    /// At once if it has grown by its history, and else never.
    OnlyHistories,
    /// In a [`Task::Reduce`] of its own, so that other suspects need not wait for it.
    Later,
}

/// A violation, and what is known of the run that showed it.
#[derive(Clone)]
pub struct Suspect {
    pub violation: Violation,
    pub program: Program,
    /// `None` if the program ran on a fresh server.
    pub history: Option<Arc<dyn History + Send + Sync>>,
    /// The tools to which no call has succeeded.
    pub never_worked: Arc<HashSet<String>>,
    /// Whether the steps that it rests on are likely to show it whatever ran before them.
    pub may_share: bool,
    /// Once it has been [put off](Ruling::PutOff), how many of its histories have failed to show it.
    pub histories_tried: Option<usize>,
}

pub enum Ruling {
    /// It held up. The violation may differ from the suspect, since a fresh server's evidence counts.
    Confirmed(Confirmed),
    /// We caused this crash, for this reason.
    Excused(Violation, String),
    /// It did not hold up.
    Doubted,
    /// It did not show on a server that it shared, where the others may have been in its way.
    Crowded,
    /// It does not show alone, nor after this many of its histories. The rest can take long, and others are waiting.
    PutOff(usize),
}

#[derive(Clone)]
pub struct Confirmed {
    pub violation: Violation,
    pub program: Program,
    pub stability: Stability,
    /// The suspect program alone does not show it: it needs some that ran before.
    pub needs_history: bool,
    /// Its reduction is still to come, or was cut short.
    pub unreduced: bool,
    /// Parts of the program that may do alone.
    shortcuts: Vec<Program>,
}

impl Confirmed {
    pub fn new(violation: Violation, program: Program, stability: Stability) -> Self {
        Self { violation, program, stability, needs_history: false, unreduced: false, shortcuts: Vec::new() }
    }

    /// Whether the bug is the suspect's. With calls in flight together, or a timer, another tool may be to blame.
    pub fn settles(&self, suspect: &Violation) -> bool {
        !(suspect.check == Check::Hang || self.is_delayed_crash())
            || self.violation.common_to_tools
            || self.violation.subject == suspect.subject
    }
}

impl<'a> Triage<'a> {
    pub fn new(server: &'a mut dyn Rerun, book: &'a mut Book, reducing: Reducing) -> Self {
        Self { server, book, reducing }
    }

    /// Gives a ruling for each of the task's suspects, or the one that is reduced.
    pub fn work_on(&mut self, task: &Task) -> Result<Vec<Ruling>> {
        match task {
            Task::Confirm(suspect) => Ok(vec![self.examine(suspect)?]),
            Task::ConfirmTogether(suspects) => self.confirm_together(suspects),
            Task::Reduce(Reduction { confirmed, .. }) => Ok(vec![Ruling::Confirmed(self.reduce(confirmed)?)]),
        }
    }

    /// Enters a doubt or an excuse in the book. A confirmed bug is settled by whoever reports it.
    fn examine(&mut self, suspect: &Suspect) -> Result<Ruling> {
        let history = suspect.history.as_deref().map(|history| history as &dyn History);
        let confirmed = match self.confirm(suspect, history)? {
            Ruling::Confirmed(confirmed) => confirmed,
            Ruling::Doubted => {
                // It may need what was forgotten, and then this try does not count.
                self.book.doubt(&suspect.violation, !history.is_some_and(History::has_forgotten));
                return Ok(Ruling::Doubted);
            }
            other => return Ok(other),
        };
        let Some(reason) = self.excuse(suspect, &confirmed)? else { return Ok(Ruling::Confirmed(confirmed)) };
        self.book.excuse(&suspect.violation);
        Ok(Ruling::Excused(confirmed.violation, reason))
    }
}
