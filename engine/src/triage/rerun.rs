//! All that triage needs from the outside. The server behind it need not be the one that raised the suspicion.

use std::time::Duration;

use crate::model::catalog::Catalog;
use crate::model::program::Program;
use crate::model::trace::Trace;
use crate::model::violation::Violation;

pub trait Rerun {
    /// Runs a program on the state that the previous rerun left, and judges it. No step is sent after `cutoff`.
    fn run(&mut self, program: &Program, patience: Patience, cutoff: Option<Allowance>) -> Result<Judged>;

    /// The next rerun gets a new process with fresh files, started just as the user would start it.
    fn refresh(&mut self);

    /// The same by the quickest means, for a rerun whose result is verified afterwards.
    fn refresh_quickly(&mut self) {
        self.refresh();
    }

    /// A share of the run's limits, starting now: one of `parts`.
    fn allowance(&self, parts: u32) -> Allowance;

    /// Whether there is still time for a program, and calls for its steps.
    fn has_room(&self, allowance: Allowance, program: &Program) -> bool;

    /// Whether more urgent work is waiting for the server.
    fn must_give_way(&self) -> bool;

    fn catalog(&self) -> &Catalog;

    /// Whether the sandbox limits the server's memory, processes and files.
    fn has_limits(&self) -> bool;

    /// The reproducer that an earlier run stored for this bug.
    fn stored_reproducer(&self, violation: &Violation) -> Option<Program>;
}

/// What the server that raised a suspicion had been sent since it was fresh.
pub trait History {
    /// Programs that end in the suspect one, the cheapest first. The last is the whole history.
    fn endings(&self) -> Box<dyn Iterator<Item = Program> + '_>;

    /// About how long it took, from the first program to the last.
    fn span(&self) -> Duration;

    /// Whether it lacks early programs that a later suspicion's history would have.
    fn has_forgotten(&self) -> bool;
}

pub type Result<T> = std::result::Result<T, CannotStart>;

/// The server does not start any more, or the run is over, for this reason.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct CannotStart(pub String);

/// One run of a program, and all that the oracles said of it.
#[derive(Clone, Default)]
pub struct Judged {
    pub trace: Trace,
    pub violations: Vec<Violation>,
}

/// Where a piece of work must stop, counted from the start of the run.
#[derive(Clone, Copy)]
pub struct Allowance {
    pub time: Duration,
    pub calls: u64,
}

/// How long to wait for each reply.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Patience {
    /// For a request that SDKs are known to drop, or that is known to hang. If the server is only busy with it,
    /// the liveness request that follows gives it more time.
    Brief,
    /// Several times the slowest reply so far, so that a search loses little time to a hang.
    Learned,
    /// What it takes to say that a request was dropped: at least twice [`Self::Brief`].
    BriefTwice,
    /// The configured timeout.
    #[default]
    Full,
    /// Twice that: what it takes to call something a hang.
    Doubled,
}
