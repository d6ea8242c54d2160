//! What the engine's triage reruns its programs on: the run's own server, or one beside it.

use std::sync::atomic::{AtomicBool, Ordering};

use wallfacer_engine::model::catalog::Catalog;
use wallfacer_engine::model::program::Program;
use wallfacer_engine::model::violation::Violation;
use wallfacer_engine::target::SandboxLevel;
use wallfacer_engine::triage::{self, Allowance, CannotStart, Judged, Patience, Rerun, sdk};

use super::Extra;
use super::budget::Budget;
use crate::executor::{Executor, Options};
use crate::locator::Locator;
use crate::store::Store;

/// An executor, and the oracles that judge what it runs.
pub(super) trait Host {
    fn executor(&self) -> &Executor;

    fn executor_mut(&mut self) -> &mut Executor;

    /// Runs and judges a program outside the search. Nothing is reported.
    fn rerun(&mut self, program: &Program, options: Options, extra: Extra) -> anyhow::Result<Judged>;
}

/// Takes the edges of the program that has just run, which count for no coverage.
pub(super) fn ran_own_code(executor: &mut Executor) -> bool {
    let Some(probe) = executor.probe_mut() else { return true };
    let mut has_hit = false;
    probe.take_edges(|_, _| has_hit = true);
    has_hit
}

/// Says where in the source each violation of a rerun lies, or that it is the SDK's.
pub(super) fn attribute(
    judged: &mut Judged,
    program: &Program,
    ran_own_code: bool,
    executor: &Executor,
    locator: &Locator,
) {
    for violation in &mut judged.violations {
        locator.locate(violation, executor, program, &judged.trace);
        violation.is_of_the_sdk = !ran_own_code && sdk::may_have_caused(violation, &judged.trace);
    }
}

pub(super) struct Reruns<'a, 'b> {
    pub host: &'a mut dyn Host,
    pub extra: Extra<'b>,
    pub budget: Budget,
    /// Where to look for an earlier run's reproducer.
    pub store: Option<Store>,
    /// Set when more urgent work is waiting.
    pub must_give_way: &'a AtomicBool,
}

impl Reruns<'_, '_> {
    fn calls(&self) -> u64 {
        self.host.executor().stats().calls
    }
}

impl Rerun for Reruns<'_, '_> {
    fn run(
        &mut self,
        program: &Program,
        patience: Patience,
        cutoff: Option<Allowance>,
    ) -> triage::Result<Judged> {
        let cutoff = cutoff.map(|allowance| self.budget.end_of(allowance));
        let options = Options { patience, cutoff, ..Options::default() };
        match self.host.rerun(program, options, self.extra.as_deref_mut()) {
            // What was cut off says nothing, one way or the other.
            _ if self.host.executor().is_cancelled() => Err(CannotStart("interrupted".into())),
            judged => judged.map_err(|error| CannotStart(format!("{error:#}"))),
        }
    }

    fn refresh(&mut self) {
        self.host.executor_mut().refresh_plainly();
    }

    fn refresh_quickly(&mut self) {
        self.host.executor_mut().refresh();
    }

    fn allowance(&self, parts: u32) -> Allowance {
        self.budget.allowance(self.calls(), parts)
    }

    fn has_room(&self, allowance: Allowance, program: &Program) -> bool {
        self.budget.elapsed() < allowance.time
            && self.calls() + program.steps.len() as u64 <= allowance.calls
            && !self.host.executor().is_cancelled()
    }

    fn must_give_way(&self) -> bool {
        self.must_give_way.load(Ordering::Relaxed)
    }

    fn catalog(&self) -> &Catalog {
        self.host.executor().catalog()
    }

    fn has_limits(&self) -> bool {
        let server = self.host.executor().server();
        server.is_ours && server.world.level() != SandboxLevel::None
    }

    fn stored_reproducer(&self, violation: &Violation) -> Option<Program> {
        Some(self.store.as_ref().filter(|_| self.extra.is_none())?.filed_under(violation)?.repro.program)
    }
}
