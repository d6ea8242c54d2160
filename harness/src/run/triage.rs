//! Makes suspects of violations, and findings of what the engine's triage rules on them.

use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::time::Instant;

use anyhow::Result;
use wallfacer_engine::api::with_replies;
use wallfacer_engine::model::finding::Stability;
use wallfacer_engine::model::observation::Feedback;
use wallfacer_engine::model::program::Program;
use wallfacer_engine::model::site::Watch;
use wallfacer_engine::model::summary::Event;
use wallfacer_engine::model::trace::Trace;
use wallfacer_engine::model::violation::{Check, Location, Proof, Severity, Violation};
use wallfacer_engine::triage::{
    Confirmed, History, Judged, Reducing, Reduction, Ruling, Suspect, Task, Triage, locate,
};

use super::reruns::Reruns;
use super::{Extra, Found, Runner};
use crate::interrupt;

/// What the server had been through before a program.
#[derive(Clone, Copy, PartialEq)]
pub enum Past {
    Fresh,
    /// The programs in the executor's journal.
    Journaled,
}

impl Runner {
    /// Every program that is suspected of a bug comes through here, with its trace. Gives the findings that hold
    /// up at once. The rest come of a later step, or at the end of the run.
    pub fn triage(
        &mut self,
        program: &Program,
        Judged { trace, violations }: &Judged,
        past: Past,
        mut extra: Extra,
    ) -> Result<Vec<Found>> {
        let (mut findings, mut history, mut failure) = (Vec::new(), None, None);
        for violation in violations {
            if !self.policy.confirms || self.quotes_foreign_code(violation) {
                continue;
            }
            if !self.is_worth_confirming(violation) {
                self.note_sighting(violation);
                continue;
            }
            // Confirming it would only ask another fresh server for the same list.
            if violation.is_in_a_list && past == Past::Fresh && program.steps.len() == 1 {
                findings.push(self.record(Confirmed::new(
                    violation.clone(),
                    program.clone(),
                    Stability::Stable,
                )));
                continue;
            }
            if self.backlog.holds(violation) {
                self.shun(violation, program);
                continue;
            }
            let history = history.get_or_insert_with(|| self.executor.history(trace)).clone();
            let suspect =
                self.suspect(violation, program, trace, (past == Past::Journaled).then_some(history));
            // A rule's oracle stays on this thread.
            let can_wait = extra.is_none() && violation.rule.is_none() && self.backlog.admits(&suspect);
            if can_wait || failure.is_some() {
                self.shun(violation, program);
                self.backlog.docket.add(Task::Confirm(suspect));
                continue;
            }
            match self.work_here(Task::Confirm(suspect), extra.as_deref_mut()) {
                Ok(found) => findings.extend(found),
                Err(error) => failure = Some(error),
            }
        }
        failure.map_or(Ok(findings), Err)
    }

    /// Reduces a program that has just shown `violation` on a fresh server. `None` if that does not hold up.
    pub fn minimize(
        &mut self,
        violation: Violation,
        program: Program,
        extra: Extra,
    ) -> Result<Option<Confirmed>> {
        self.executor.watch(locate::watch_for(violation.check, violation.severity));
        Ok(self.with_triage(extra, Reducing::AtOnce, |triage| triage.minimize(violation, program))?)
    }

    fn suspect(
        &self,
        violation: &Violation,
        program: &Program,
        trace: &Trace,
        history: Option<Arc<dyn History + Send + Sync>>,
    ) -> Suspect {
        let has_replies = trace.exchanges.iter().any(|exchange| !exchange.api.is_empty());
        let uses_the_api = trace.exchanges.get(violation.step).is_some_and(|it| !it.api.is_empty());
        let failing = self.executor.stats().tools.iter().filter(|(_, tool)| tool.successes == 0);
        Suspect {
            violation: violation.clone(),
            // A crash that does not show again is stored as it ran.
            program: if has_replies { with_replies(program, trace) } else { program.clone() },
            history,
            never_worked: Arc::new(failing.map(|(name, _)| name.clone()).collect()),
            may_share: uses_the_api && !violation.grounds.is_empty(),
            histories_tried: None,
        }
    }

    /// Works on a task with the search's own server, while the search waits.
    pub(super) fn work_here(&mut self, task: Task, extra: Extra) -> Result<Vec<Found>> {
        self.announce(&task);
        let reducing = match self.policy.reduces {
            false => Reducing::OnlyHistories,
            // The time may run out, and a finding must be safe by then.
            true if self.budget.goes_by_the_clock() && extra.is_none() => Reducing::Later,
            true => Reducing::AtOnce,
        };
        self.executor.watch(task.watch());
        match self.with_triage(extra, reducing, |triage| triage.work_on(&task)) {
            Ok(rulings) => Ok(self.take_rulings(&task, rulings, false)),
            Err(error) if interrupt::requested() => {
                self.backlog.docket.add(task);
                Err(error.into())
            }
            Err(error) => {
                // The server does not start any more, and this crash may be why.
                for suspect in task.suspects().iter().filter(|it| it.violation.check == Check::Crash) {
                    let Suspect { violation, program, .. } = suspect.clone();
                    self.record(Confirmed::new(violation, program, Stability::OneShot));
                }
                Err(error.into())
            }
        }
    }

    /// Reports the crashes that the time left unconfirmed. One with a trace goes first, as it may explain silent ones.
    pub(super) fn report_unseen_crashes(&mut self) {
        let crashes = self.backlog.suspects().filter(|suspect| suspect.violation.check == Check::Crash);
        let mut crashes: Vec<Suspect> = crashes.cloned().collect();
        crashes.sort_by_key(|crash| crash.violation.location.is_none());
        for crash in crashes {
            if self.is_worth_confirming(&crash.violation)
                && let Some(confirmed) =
                    self.with_triage(None, Reducing::Later, |triage| triage.rule_unseen(&crash))
            {
                self.is_worth_confirming(&confirmed.violation).then(|| self.record(confirmed));
                self.settle(&crash.violation);
            }
        }
    }

    pub(super) fn announce(&mut self, task: &Task) {
        for Suspect { violation, .. } in task.suspects() {
            if violation.check == Check::Hang && violation.severity > Severity::Low {
                self.emit(Event::Confirming(self.redactor().text(&violation.subject)));
            }
        }
    }

    /// `gave_way` says that a reduction may have stopped for more urgent work, before it had had its share.
    pub(super) fn take_rulings(&mut self, task: &Task, rulings: Vec<Ruling>, gave_way: bool) -> Vec<Found> {
        let mut findings = Vec::new();
        for (index, ruling) in rulings.into_iter().enumerate() {
            match (task, ruling) {
                (Task::Reduce(Reduction { rounds, .. }), Ruling::Confirmed(confirmed)) => {
                    findings.push(self.record_and_go_on(confirmed, rounds + u8::from(!gave_way)));
                }
                (_, ruling) => findings.extend(self.take_ruling(&task.suspects()[index], ruling)),
            }
        }
        findings
    }

    fn take_ruling(&mut self, suspect: &Suspect, ruling: Ruling) -> Option<Found> {
        let violation = &suspect.violation;
        match ruling {
            Ruling::Confirmed(mut confirmed) => {
                let is_new = self.is_worth_confirming(&confirmed.violation);
                if confirmed.settles(violation) {
                    self.settle(violation);
                }
                if confirmed.needs_history || !confirmed.settles(violation) {
                    self.stop_shunning(violation);
                }
                if !confirmed.needs_history {
                    self.backlog.docket.note_proven(violation.check);
                }
                confirmed.unreduced &= !self.is_stored_as_reduced(&confirmed);
                return is_new.then(|| self.record_and_go_on(confirmed, 0));
            }
            Ruling::Excused(crash, reason) => self.judge.note_excuse(&crash, &reason),
            Ruling::Doubted if suspect.history.as_ref().is_some_and(|history| history.has_forgotten()) => {
                self.executor.keep_whole_history();
            }
            Ruling::Doubted => {}
            Ruling::PutOff(tried) => {
                self.backlog
                    .docket
                    .add(Task::Confirm(Suspect { histories_tried: Some(tried), ..suspect.clone() }));
                return None;
            }
            Ruling::Crowded => {
                self.backlog.docket.add(Task::Confirm(Suspect { may_share: false, ..suspect.clone() }));
            }
        }
        self.stop_shunning(violation);
        None
    }

    fn record_and_go_on(&mut self, confirmed: Confirmed, rounds: u8) -> Found {
        if confirmed.unreduced && self.budget.goes_by_the_clock() {
            self.backlog.docket.add(Task::Reduce(Reduction { confirmed: confirmed.clone(), rounds }));
        }
        self.record(confirmed)
    }

    fn is_stored_as_reduced(&self, Confirmed { violation, program, unreduced, .. }: &Confirmed) -> bool {
        let stored =
            (*unreduced && self.policy.stores).then(|| self.store().filed_under(violation)).flatten();
        stored.is_some_and(|stored| !stored.repro.unreduced && stored.repro.program == *program)
    }

    /// Lends triage the book and the search's server, and charges what it takes to the budget.
    fn with_triage<T>(&mut self, extra: Extra, reducing: Reducing, work: impl FnOnce(&mut Triage) -> T) -> T {
        let (started, starting, calls) = (Instant::now(), self.executor.time_starting(), self.calls());
        let (mut book, budget) = (std::mem::take(&mut self.book), self.budget);
        let (store, must_give_way) = (self.policy.stores.then(|| self.store()), &AtomicBool::new(false));
        let end_of_search = self.executor.cancel_at(None);
        let mut reruns = Reruns { host: self, extra, budget, store, must_give_way };
        let outcome = work(&mut Triage::new(&mut reruns, &mut book, reducing));
        self.executor.cancel_at(end_of_search);
        self.executor.watch(Watch::Nothing);
        self.book = book;
        let starting = self.executor.time_starting() - starting;
        self.budget.charge_triage(started.elapsed(), starting, self.calls() - calls);
        outcome
    }

    /// Whether triage would pass over the violation, since it is reported or has not held up.
    pub fn is_done_with(&self, violation: &Violation) -> bool {
        self.book.is_closed(violation) || !self.book.has_tries_left(violation)
    }

    pub(super) fn is_worth_confirming(&mut self, violation: &Violation) -> bool {
        if self.book.is_closed(violation) {
            return false;
        }
        if let Some(accepted) = self
            .reporter
            .baseline()
            .accepts(&violation.id(), &violation.former_ids, violation.group().as_ref())
            .cloned()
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
