//! The one step that every program takes, and the plain loop around it. libFuzzer has its own loop.

use std::time::Duration;

use anyhow::Result;
use wallfacer_engine::checks::Case;
use wallfacer_engine::model::program::Program;
use wallfacer_engine::model::summary::Event;
use wallfacer_engine::model::trace::Trace;
use wallfacer_engine::model::violation::Check;
use wallfacer_engine::search::Proposal;
use wallfacer_engine::triage::Judged;

use super::reruns::{Host, attribute, ran_own_code};
use super::{Coverage, Extra, Found, Past, Runner};
use crate::executor::{Executor, Options, Patience};
use crate::probe::Probe;

/// Chooses programs, and hears what came of each.
pub trait Source {
    /// `None` when it has no more.
    fn next(&mut self, runner: &Runner) -> Option<Proposal>;

    /// Findings that it adds to `tested` count as this step's.
    fn observe(&mut self, runner: &mut Runner, proposal: &Proposal, tested: &mut Tested) -> Result<()>;

    /// Judges this source's programs and their reruns, beside the run's own oracles.
    fn oracle(&mut self) -> Extra<'_> {
        None
    }

    /// Work for the time that the server takes to reply.
    fn prepare(&mut self) {}

    /// Whether its programs are known reproducers. Those are judged, but add no coverage and get no triage.
    fn is_replay(&self) -> bool {
        false
    }
}

#[derive(Default)]
pub struct Tested {
    /// Its violations are unconfirmed, and include known bugs.
    pub judged: Judged,
    /// The bugs that are new to this run, or whose reproducers have just been reduced.
    pub findings: Vec<Found>,
    /// It reached a new edge or got a new shape of reply.
    pub novel: bool,
    /// Time that it cost beyond its steps: a restart, before it or because of it.
    pub overhead: Duration,
}

impl Runner {
    /// Takes steps until the source has no more, a limit is reached or the user interrupts.
    pub fn drive(&mut self, source: &mut dyn Source) -> Result<()> {
        while !self.is_done()
            && let Some(proposal) = source.next(self)
        {
            self.step(source, &proposal)?;
        }
        Ok(())
    }

    /// Runs a program, judges it, hands its violations to triage, and tells the source.
    pub fn step(&mut self, source: &mut dyn Source, proposal: &Proposal) -> Result<Tested> {
        // Some rules hold only for a server of that era, so a stored program would pass unjudged.
        if self.executor.may_speak_other_era()
            && proposal.program.speaks_newest_revision()
            && !self.executor.is_debugged()
        {
            self.executor.find_other_era()?;
            self.discard_edges();
        }
        if proposal.fresh_server {
            self.executor.refresh();
        }
        let mut tested = if proposal.runs_aside {
            self.set_aside(&proposal.program);
            Tested::default()
        } else if source.is_replay() {
            let options = Options { patience: Patience::Full, ..Options::default() };
            Tested { judged: self.rerun(&proposal.program, options, source.oracle())?, ..Tested::default() }
        } else {
            self.explore(source, proposal)?
        };
        let meanwhile = self.tend_backlog()?.into_iter().chain(self.tend_aside());
        tested.findings.extend(meanwhile.map(|found| Found { needs_history: true, ..found }));
        source.observe(self, proposal, &mut tested)?;
        Ok(tested)
    }

    fn explore(&mut self, source: &mut dyn Source, proposal: &Proposal) -> Result<Tested> {
        let options = Options {
            patience: self.policy.patience,
            record_comparisons: proposal.record_comparisons,
            watches_replies: proposal.watches_replies,
            learns_replies: proposal.learns_replies,
            skips_known_hangs: true,
            cuts_pauses: self.policy.cuts_pauses,
            ..Options::default()
        };
        let mut trace = self.executor.run_meanwhile(&proposal.program, options, &mut || source.prepare())?;
        // Any call of a batch may be to blame, so the search repeats them one by one. Only a crash or a hang goes
        // to triage at once: it may need the overlap, or the state that a restart would lose.
        let is_batch = !proposal.parts.is_empty();
        let screened = (is_batch && !trace.broke_down()).then(|| proposal.program.serialized());
        let program = screened.as_ref().unwrap_or(&proposal.program);
        let asks_for_a_start = proposal.fresh_server || program.steps.iter().any(|step| step.session != 0);
        let overhead = self.executor.take_overhead(asks_for_a_start);
        let take_in = if is_batch { Coverage::glimpse } else { Coverage::record };
        let edges = self.coverage.edges(self.executor.probe());
        let novel = take_in(&mut self.coverage, program, &trace, self.executor.probe_mut());
        trace.has_only_known_edges = novel && self.coverage.edges(self.executor.probe()) == edges;
        self.status.check_credentials(program, &trace)?;
        let mut judged = self.judge(program, trace, source.oracle());
        // Of a program that was cut off, only an exit is a fact.
        judged.violations.retain(|it| it.check == Check::Crash || !self.executor.is_cancelled());
        self.note_progress(&judged.trace);
        let findings = match screened {
            Some(_) => Vec::new(),
            None => self.triage(program, &judged, Past::Journaled, source.oracle())?,
        };
        Ok(Tested { judged, findings, novel, overhead })
    }

    /// Reports what the handshake and the lists showed. Later calls find nothing left to report.
    pub fn judge_survey(&mut self) -> Result<Vec<Found>> {
        let mut findings = Vec::new();
        for (program, trace) in std::mem::take(&mut self.survey) {
            let judged = self.judge(&program, trace, None);
            findings.extend(self.triage(&program, &judged, Past::Fresh, None)?);
        }
        Ok(findings)
    }

    pub(super) fn judge(&mut self, program: &Program, trace: Trace, extra: Extra) -> Judged {
        self.reporter.keep_tokens(self.executor.take_issued_tokens());
        let case =
            Case { catalog: self.executor.catalog(), target: self.executor.target(), program, trace: &trace };
        let violations = self.judge.violations(&case, extra);
        // A reply is only ever stored along with a finding, so only then is it searched for secrets.
        if violations.iter().any(|violation| !self.book.is_settled(violation)) {
            self.reporter.learn_secrets(&trace);
        }
        Judged { trace, violations }
    }

    /// For runs that are not part of the search.
    pub(super) fn discard_edges(&mut self) {
        self.executor.probe_mut().into_iter().for_each(Probe::discard_edges);
    }

    fn note_progress(&mut self, trace: &Trace) {
        self.status.note_calls(trace);
        if self.reporter.is_progress_due() {
            self.emit(Event::Progress(self.stats()));
            self.save_replies_if_due();
        }
    }
}

impl Host for Runner {
    fn executor(&self) -> &Executor {
        &self.executor
    }

    fn executor_mut(&mut self) -> &mut Executor {
        &mut self.executor
    }

    fn rerun(&mut self, program: &Program, options: Options, extra: Extra) -> Result<Judged> {
        let trace = self.executor.run(program, Options { settle: true, ..options })?;
        let is_own = ran_own_code(&mut self.executor);
        self.meet_called_tools(program, &trace)?;
        self.note_progress(&trace);
        let mut judged = self.judge(program, trace, extra);
        attribute(&mut judged, program, is_own, &self.executor, &self.locator);
        Ok(judged)
    }
}
