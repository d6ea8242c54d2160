//! Hands violations to the engine's triage, and gives it a server to rerun them on.

use std::path::Path;
use std::time::Instant;

use anyhow::Result;
use wallfacer_engine::api::with_replies;
use wallfacer_engine::model::catalog::Catalog;
use wallfacer_engine::model::finding::Stability;
use wallfacer_engine::model::observation::Feedback;
use wallfacer_engine::model::program::Program;
use wallfacer_engine::model::summary::Event;
use wallfacer_engine::model::violation::{Check, Location, Proof, Severity, Violation};
use wallfacer_engine::target::SandboxLevel;
use wallfacer_engine::triage::{
    self, Allowance, CannotStart, Conditions, Confirmed, History, Judged, Patience, Rerun, Ruling, Suspect,
    Triage,
};

use super::{Extra, Found, Runner};
use crate::executor::Options;
use crate::interrupt;

/// What the server had been through before a program.
#[derive(Clone, Copy, PartialEq)]
pub enum Past {
    Fresh,
    /// The programs in the executor's journal.
    Journaled,
}

impl Runner {
    /// Reports the violations that hold up. Every program that is suspected of a bug comes through here, with
    /// its trace.
    pub fn triage(
        &mut self,
        program: &Program,
        judged: &Judged,
        past: Past,
        extra: Extra,
    ) -> Result<Vec<Found>> {
        let findings = self.examine_each(program, judged, past, extra);
        if interrupt::requested() {
            let is_open = |it: &&Violation| it.severity > Severity::Low && !self.book.is_settled(it);
            judged.violations.iter().filter(is_open).for_each(|it| self.status.note_undecided(it));
        }
        findings
    }

    /// Reduces a program that has just shown `violation` on a fresh server. `None` if that does not hold up.
    pub fn minimize(
        &mut self,
        violation: Violation,
        program: Program,
        extra: Extra,
    ) -> Result<Option<Confirmed>> {
        Ok(self.with_triage(extra, |triage| triage.minimize(violation, program))?)
    }

    fn examine_each(
        &mut self,
        program: &Program,
        Judged { trace, violations }: &Judged,
        past: Past,
        mut extra: Extra,
    ) -> Result<Vec<Found>> {
        let (mut findings, mut journal) = (Vec::new(), None);
        for violation in violations {
            if self.quotes_foreign_code(violation) || !self.is_worth_confirming(violation) {
                continue;
            }
            if extra.is_none() && self.postpone(violation, program, trace) {
                continue;
            }
            // A crash that does not show again is stored as it ran.
            let program = &if trace.exchanges.iter().any(|it| !it.api.is_empty()) {
                with_replies(program, trace)
            } else {
                program.clone()
            };
            if violation.check == Check::Hang && violation.severity > Severity::Low {
                self.emit(Event::Confirming(self.redactor().text(&violation.subject)));
            }
            let journal = &*journal.get_or_insert_with(|| self.executor.take_journal());
            let tools = self.executor.stats().tools.iter();
            let failing: Vec<_> =
                tools.filter(|(_, tool)| tool.successes == 0).map(|(name, _)| name.clone()).collect();
            let suspect = Suspect {
                violation,
                program,
                history: (past == Past::Journaled).then_some(journal),
                has_never_worked: &|tool| failing.iter().any(|name| name == tool),
            };
            match self.with_triage(extra.as_deref_mut(), |triage| triage.examine(&suspect)) {
                Ok(Ruling::Confirmed(confirmed)) => {
                    let is_new = confirmed.violation.id() == violation.id()
                        || self.is_worth_confirming(&confirmed.violation);
                    if confirmed.settles(violation) {
                        self.settle(violation);
                    }
                    if !confirmed.needs_history {
                        self.postponed.proven.insert(violation.check);
                    }
                    findings.extend(is_new.then(|| self.record(confirmed)));
                }
                Ok(Ruling::Excused(crash, reason)) => self.judge.note_excuse(&crash, &reason),
                Ok(Ruling::Doubted) if journal.has_forgotten() => self.executor.keep_whole_history(),
                Ok(Ruling::Doubted) => {}
                Err(error) => {
                    // The server does not start any more, and this crash may be why.
                    if violation.check == Check::Crash && !interrupt::requested() {
                        let (violation, program) = (violation.clone(), program.clone());
                        self.record(Confirmed {
                            violation,
                            program,
                            stability: Stability::OneShot,
                            needs_history: false,
                        });
                    }
                    return Err(error.into());
                }
            }
        }
        Ok(findings)
    }

    /// Lends triage the book and a server, and charges what it takes to the budget.
    pub(super) fn with_triage<T>(&mut self, extra: Extra, work: impl FnOnce(&mut Triage) -> T) -> T {
        let (started, calls, reduces) = (Instant::now(), self.calls(), self.policy.reduces);
        let mut book = std::mem::take(&mut self.book);
        let outcome = work(&mut Triage::new(&mut Reruns { runner: self, extra }, &mut book, reduces));
        self.book = book;
        self.budget.charge_triage(started.elapsed(), self.calls() - calls);
        outcome
    }

    pub(super) fn is_worth_confirming(&mut self, violation: &Violation) -> bool {
        if self.book.is_closed(violation) {
            return false;
        }
        if let Some(accepted) =
            self.reporter.baseline().accepts(&violation.id(), &violation.former_ids).cloned()
        {
            self.accept(violation, accepted);
            return false;
        }
        self.book.has_tries_left(violation)
    }

    /// A probed script has its code on this machine, so a stack trace that names a missing file is only quoted.
    fn quotes_foreign_code(&self, violation: &Violation) -> bool {
        let Some(Location { file, .. }) =
            violation.location.as_ref().filter(|_| violation.proof == Proof::OwnCode)
        else {
            return false;
        };
        let probe = self.executor.probe();
        // A source map may name files that were never shipped.
        let may_be_mapped = [".ts", ".mts", ".cts", ".tsx"].iter().any(|ending| file.ends_with(ending));
        matches!(self.coverage.kind(probe), Feedback::Python | Feedback::Node)
            && !may_be_mapped
            && !file.starts_with("node:")
            && !self.settings.config.target.cwd.as_deref().unwrap_or(Path::new("")).join(file).exists()
    }
}

/// Reruns on the run's own executor. To give triage a server of its own, replace this.
struct Reruns<'a, 'b> {
    runner: &'a mut Runner,
    extra: Extra<'b>,
}

impl Rerun for Reruns<'_, '_> {
    fn run(
        &mut self,
        program: &Program,
        patience: Patience,
        cutoff: Option<Allowance>,
    ) -> triage::Result<Judged> {
        let cutoff = cutoff.map(|allowance| self.runner.budget.end_of(allowance));
        let options = Options { patience, cutoff, ..Options::default() };
        let judged = self.runner.rerun(program, options, self.extra.as_deref_mut());
        judged.map_err(|error| CannotStart(format!("{error:#}")))
    }

    fn refresh(&mut self) {
        self.runner.executor.refresh();
    }

    fn allowance(&self, parts: u32) -> Allowance {
        self.runner.budget.allowance(self.runner.calls(), parts)
    }

    fn has_room(&self, allowance: Allowance, program: &Program) -> bool {
        self.runner.budget.elapsed() < allowance.time
            && self.runner.calls() + program.steps.len() as u64 <= allowance.calls
            && !interrupt::requested()
    }

    fn catalog(&self) -> &Catalog {
        self.runner.catalog()
    }

    fn conditions(&self) -> Conditions {
        let server = self.runner.executor.server();
        Conditions {
            has_limits: server.is_ours && server.world.level() != SandboxLevel::None,
            has_process_per_session: server.is_ours && !server.capabilities().shares_process,
        }
    }

    fn stored_reproducer(&self, violation: &Violation) -> Option<Program> {
        let may_use_the_store = self.runner.policy.stores && self.extra.is_none();
        Some(may_use_the_store.then(|| self.runner.store().filed_under(violation))??.repro.program)
    }
}
