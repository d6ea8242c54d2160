//! From a suspicion to a reproducer: show it again on a fresh server, shrink it, and see how reliable it is.

mod delayed;

use std::time::Duration;

use wallfacer_engine::checks::{Oracle, crash};
use wallfacer_engine::model::finding::Stability;
use wallfacer_engine::model::program::{Action, Program, UNKNOWN_TOOL};
use wallfacer_engine::model::violation::{Check, Proof, Severity, Violation};
use wallfacer_engine::search::defuse;
use wallfacer_engine::triage::reduce::reduce;

use super::budget::Mark;
use super::{Extra, Tester};
use crate::executor::{Journal, Patience};
use crate::store::Store;

/// How often a program whose outcome depends on timing is tried.
const RACE_RUNS: usize = 3;
const SMALL_PAYLOAD_BYTES: usize = 300;
/// Checks that one call shows whatever came before, so that its reduction needs no restarts.
const STATELESS: [Check; 8] = [
    Check::Crash,
    Check::Hang,
    Check::StdoutNoise,
    Check::Protocol,
    Check::OutputSchema,
    Check::ErrorLeak,
    Check::UnhandledException,
    Check::ToolPoisoning,
];

pub struct Confirmed {
    pub violation: Violation,
    pub program: Program,
    pub stability: Stability,
    pub needs_history: bool,
}

/// A program that has shown a violation on a fresh server.
#[derive(Clone)]
struct Witness {
    violation: Violation,
    program: Program,
    /// How long its steps took.
    took: Duration,
}

impl Witness {
    fn new(violation: Violation, program: Program) -> Self {
        Self { violation, program, took: Duration::ZERO }
    }

    fn as_confirmed(&self, stability: Stability) -> Confirmed {
        Confirmed {
            violation: self.violation.clone(),
            program: self.program.clone(),
            stability,
            needs_history: false,
        }
    }
}

fn depends_on_timing(program: &Program) -> bool {
    program.steps.iter().any(|step| step.parallel || matches!(step.action, Action::Wait { .. }))
}

fn is_breakdown(violation: &Violation) -> bool {
    matches!(violation.check, Check::Crash | Check::Hang)
}

/// Many checks pass over a program in which calls overlap, since they cannot tell whom to blame. But it may have
/// been an overlap that left the state which the suspect needs.
fn ways_to_replay(
    history: Program,
    suspect: &Violation,
    program: &Program,
) -> impl Iterator<Item = Program> + use<> {
    let tries_in_turn =
        history.has_parallel_steps() && !program.has_parallel_steps() && !is_breakdown(suspect);
    tries_in_turn.then(|| history.serialized()).into_iter().chain([history])
}

impl Tester {
    /// `None` if the violation does not hold up.
    pub(super) fn confirm(
        &mut self,
        suspect: &Violation,
        program: &Program,
        journal: Option<&Journal>,
        extra: Extra,
    ) -> anyhow::Result<Option<Confirmed>> {
        let (mut witness, mut misses) = (self.show_stored(suspect, extra)?, 0);
        if witness.is_none() {
            witness = self.show_excerpt(suspect, program, extra)?;
        }
        if witness.is_none() && is_breakdown(suspect) && program.has_parallel_steps() {
            witness = self.show_in_turn(suspect, program, extra)?;
        }
        while witness.is_none() && misses < if depends_on_timing(program) { RACE_RUNS } else { 1 } {
            witness = self.show_again(suspect, program, Patience::Learned, extra)?;
            misses += usize::from(witness.is_none());
        }
        let needs_history = witness.is_none();
        let is_crash = suspect.check == Check::Crash;
        let unexplained =
            || Witness::new(delayed::of_no_tool(suspect), program.clone()).as_confirmed(Stability::OneShot);
        if needs_history && is_crash && self.settled.contains(&unexplained().violation.id()) {
            return Ok(Some(unexplained()));
        }
        let allowance = self.budget.allowance(self.executor.stats.calls, 2);
        let histories = journal.filter(|_| needs_history).into_iter().flat_map(Journal::histories);
        for history in histories.flat_map(|history| ways_to_replay(history, suspect, program)) {
            if witness.is_some()
                || !allowance.has_room(self.executor.stats.calls + history.steps.len() as u64)
            {
                break;
            }
            let shown = self
                .within(allowance, |tester| tester.show_again(suspect, &history, Patience::Learned, extra));
            (witness, misses) = (shown?, 0);
        }
        let Some(witness) = witness else {
            if is_crash && let Some(delayed) = self.wait_out(suspect, program, journal, extra)? {
                return Ok(Some(delayed));
            }
            // A process that ended did end, whether or not it does so again.
            let is_news =
                is_crash && !self.crashes.iter().any(|known| crash::may_be_the_silent_end_of(suspect, known));
            return Ok(is_news.then(unexplained));
        };
        if self.settled.contains(&witness.violation.id()) {
            return Ok(Some(witness.as_confirmed(Stability::Stable)));
        }
        if !self.passes_control(&witness, extra)? {
            return Ok(None);
        }
        if is_crash && let Some(delayed) = self.acquit(&witness, extra)? {
            return Ok(Some(delayed));
        }
        let witness = self.blame_no_tool(witness, extra)?;
        let confirmed = self.reduce_and_verify(witness, self.reduces || needs_history, extra)?;
        Ok(confirmed.map(|confirmed| {
            let stability = if misses > 0 { Stability::Flaky } else { confirmed.stability };
            Confirmed { stability, needs_history, ..confirmed }
        }))
    }

    /// Shrinks a program that has just shown `violation` on a fresh server. `None` if that does not hold up.
    pub fn minimize(
        &mut self,
        violation: Violation,
        program: Program,
        mut extra: Option<&mut dyn Oracle>,
    ) -> anyhow::Result<Option<Confirmed>> {
        self.reduce_and_verify(Witness::new(violation, program), true, &mut extra)
    }

    fn reduce_and_verify(
        &mut self,
        witness: Witness,
        reduces: bool,
        extra: Extra,
    ) -> anyhow::Result<Option<Confirmed>> {
        let Witness { violation, program, .. } = &witness;
        let reduced =
            if reduces && violation.reducible { self.shrink(&witness, extra)? } else { program.clone() };
        let smaller = if reduced == *program { None } else { self.verify(violation, &reduced, extra)? };
        // A reduction can turn a sure thing into a race, and then the longer program is the better one.
        if smaller.as_ref().is_some_and(|smaller| smaller.stability == Stability::Stable) {
            return Ok(smaller);
        }
        let needs_proof = violation.check == Check::Hang || matches!(violation.proof, Proof::SameEvidence(_));
        if !needs_proof && !depends_on_timing(program) {
            return Ok(Some(witness.as_confirmed(Stability::Stable)));
        }
        let candidates = [smaller, self.verify(violation, program, extra)?].into_iter().flatten();
        let best = candidates.min_by_key(|confirmed| confirmed.stability);
        Ok(best.or_else(|| (!needs_proof).then(|| witness.as_confirmed(Stability::Flaky))))
    }

    /// The last word on a program, by the strictest rules.
    fn verify(
        &mut self,
        violation: &Violation,
        program: &Program,
        extra: Extra,
    ) -> anyhow::Result<Option<Confirmed>> {
        let (is_hang, must_agree) =
            (violation.check == Check::Hang, matches!(violation.proof, Proof::SameEvidence(_)));
        let runs = if must_agree || (depends_on_timing(program) && !is_hang) { 2 } else { 1 };
        let patience = match violation.severity {
            _ if !is_hang => Patience::Learned,
            // Later requests were answered, so this one was dropped and is not just slow.
            Severity::Low => Patience::BriefTwice,
            _ => Patience::Doubled,
        };
        let mut shown = Vec::new();
        for _ in 0..runs {
            let again = self.show_again(violation, program, patience, extra)?;
            shown.extend(again.filter(|again| again.violation.id() == violation.id()));
        }
        let agree = shown.len() == runs
            && shown.iter().all(|witness| witness.violation.proof == shown[0].violation.proof);
        let Some(witness) = shown.pop().filter(|_| agree || !must_agree) else { return Ok(None) };
        Ok(self
            .passes_control(&witness, extra)?
            .then(|| witness.as_confirmed(if agree { Stability::Stable } else { Stability::Flaky })))
    }

    /// A long program on a server that state slows down could otherwise run for minutes past the limit.
    fn within<T>(&mut self, allowance: Mark, run: impl FnOnce(&mut Self) -> T) -> T {
        self.executor.cutoff = Some(allowance.time);
        let outcome = run(self);
        self.executor.cutoff = None;
        outcome
    }

    fn show_again(
        &mut self,
        suspect: &Violation,
        program: &Program,
        patience: Patience,
        extra: Extra,
    ) -> anyhow::Result<Option<Witness>> {
        self.executor.refresh();
        let (trace, violations) = self.rerun(program, patience, extra)?;
        let took = trace.exchanges.iter().map(|exchange| exchange.elapsed).sum();
        // On a used server, the log that names a crash may be muddled by earlier calls. The fresh one's counts.
        let is_it = |violation: &Violation| {
            violation.id() == suspect.id()
                || (suspect.check == Check::Crash && violation.check == Check::Crash)
        };
        Ok(violations.into_iter().find(is_it).map(|violation| Witness {
            violation,
            program: program.clone(),
            took,
        }))
    }

    /// Among calls in flight together, a crash or a hang may be laid at the wrong one's door.
    fn show_in_turn(
        &mut self,
        suspect: &Violation,
        program: &Program,
        extra: Extra,
    ) -> anyhow::Result<Option<Witness>> {
        let program = program.serialized();
        self.executor.refresh();
        let (_, violations) = self.rerun(&program, Patience::Learned, extra)?;
        let is_it = |violation: &Violation| {
            (violation.check, violation.severity) == (suspect.check, suspect.severity)
        };
        Ok(violations.into_iter().find(is_it).map(|violation| Witness::new(violation, program)))
    }

    /// Tries the reproducer that an earlier run stored for this bug, so that a longer one never replaces it.
    fn show_stored(&mut self, suspect: &Violation, extra: Extra) -> anyhow::Result<Option<Witness>> {
        let store = Store::new(&self.settings.config.output.corpus_dir);
        let stored = (self.stores && extra.is_none()).then(|| store.filed_under(suspect)).flatten();
        let Some(mut program) = stored.map(|finding| finding.repro.program) else { return Ok(None) };
        defuse(&mut program, &self.executor.catalog);
        let witness = self.show_again(suspect, &program, Patience::Learned, extra)?;
        Ok(witness.filter(|witness| witness.violation.id() == suspect.id()))
    }

    /// Tries only the steps that the oracle named. If they are small too, reducing would buy little with many restarts.
    fn show_excerpt(
        &mut self,
        suspect: &Violation,
        program: &Program,
        extra: Extra,
    ) -> anyhow::Result<Option<Witness>> {
        if suspect.grounds.is_empty() {
            return Ok(None);
        }
        let excerpt = program.excerpt(&suspect.grounds);
        let is_small = excerpt
            .steps
            .iter()
            .filter_map(|step| step.payload())
            .all(|payload| payload.to_string().len() <= SMALL_PAYLOAD_BYTES);
        let mut witness = self.show_again(suspect, &excerpt, Patience::Learned, extra)?;
        witness.iter_mut().for_each(|witness| witness.violation.reducible &= !is_small);
        Ok(witness)
    }

    fn passes_control(&mut self, witness: &Witness, extra: Extra) -> anyhow::Result<bool> {
        Ok(witness.violation.proof != Proof::AbsentWhenSerial
            || self
                .show_again(&witness.violation, &witness.program.serialized(), Patience::Full, extra)?
                .is_none())
    }

    /// If a tool that does not exist fails in the same way, the cause is common to all tools.
    fn blame_no_tool(&mut self, witness: Witness, extra: Extra) -> anyhow::Result<Witness> {
        let Witness { violation, program, .. } = &witness;
        let mut anonymous = program.clone();
        match anonymous.steps.get_mut(violation.step).map(|step| &mut step.action) {
            Some(Action::Call { tool, .. }) if is_breakdown(violation) && !violation.common_to_tools => {
                *tool = UNKNOWN_TOOL.to_owned();
            }
            _ => return Ok(witness),
        }
        let (_, violations) = self.rerun(&anonymous, Patience::Learned, extra)?;
        let same = violations.into_iter().find(|other| {
            (other.check, &other.cause, other.step) == (violation.check, &violation.cause, violation.step)
        });
        Ok(same.map_or(witness, |violation| Witness::new(violation, anonymous)))
    }

    fn shrink(&mut self, witness: &Witness, extra: Extra) -> anyhow::Result<Program> {
        let (id, is_stateless) = (witness.violation.id(), STATELESS.contains(&witness.violation.check));
        let mut steps = witness.program.steps.len();
        let allowance = self.budget.allowance(self.executor.stats.calls, if steps > 16 { 2 } else { 8 });
        let (mut failure, mut left_a_session) = (None, witness.program.opens_lasting_session());
        let reduced = reduce(&witness.program, witness.violation.step, &mut |candidate| {
            if !allowance.has_room(self.executor.stats.calls + candidate.steps.len() as u64) {
                return None;
            }
            // Half a URL may name a real host.
            let mut defused = candidate.clone();
            defuse(&mut defused, &self.executor.catalog);
            if defused != *candidate {
                return Some(false);
            }
            // A minor note is not worth a restart for each candidate. The result is verified on a fresh server.
            let may_need_state = (steps > 1 || !is_stateless) && witness.violation.severity > Severity::Low;
            if std::mem::replace(&mut left_a_session, candidate.opens_lasting_session()) || may_need_state {
                self.executor.refresh();
            }
            let (_, violations) = self
                .within(allowance, |tester| tester.rerun(candidate, Patience::Learned, extra))
                .map_err(|error| failure = Some(error))
                .ok()?;
            let fails = violations
                .iter()
                .any(|violation| violation.id() == id && violation.severity >= witness.violation.severity);
            steps = if fails { candidate.steps.len() } else { steps };
            Some(fails)
        });
        failure.map_or(Ok(reduced), Err)
    }
}
