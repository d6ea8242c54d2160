//! Oracles read a trace and return violations. They never run anything and never panic on a bug.

use crate::catalog::Catalog;
use crate::program::{Program, Step};
use crate::stage::Stage;
use crate::trace::{Exchange, Trace};
use crate::violation::Violation;

/// One run of one program, with what is known about the server.
#[derive(Clone, Copy)]
pub struct Case<'a> {
    pub catalog: &'a Catalog,
    pub stage: &'a Stage,
    pub program: &'a Program,
    pub trace: &'a Trace,
}

/// The verdict depends on the case alone, so that a replay on a fresh server is judged alike. `&mut self`
/// is for caches.
pub trait Oracle {
    fn judge(&mut self, case: &Case) -> Vec<Violation>;
}

impl<F: FnMut(&Case) -> Vec<Violation>> Oracle for F {
    fn judge(&mut self, case: &Case) -> Vec<Violation> {
        self(case)
    }
}

impl<'a> Case<'a> {
    /// The steps that were sent, each with its position and what came of it.
    pub fn steps(&self) -> impl Iterator<Item = (usize, &'a Step, &'a Exchange)> + use<'a> {
        let pairs = self.program.steps.iter().zip(&self.trace.exchanges).enumerate();
        pairs
            .filter(|(_, (_, exchange))| exchange.was_sent())
            .map(|(index, (step, exchange))| (index, step, exchange))
    }
}
