//! A timer or a background task ends the process during whichever call happens to be running. If the same crash
//! comes during a pause in that call's place, the call is innocent, and an earlier one set it off.

use std::collections::HashSet;
use std::time::Duration;

use wallfacer_engine::model::finding::Stability;
use wallfacer_engine::model::program::{Action, Client, Program, Step};
use wallfacer_engine::model::violation::{Check, Violation};
use wallfacer_engine::search::{LONGEST_WAIT_MS, defuse};
use wallfacer_engine::triage::reduce::reduce;

use super::{Confirmed, Witness};
use crate::executor::{Journal, Patience};
use crate::run::{Extra, Tester};

const NO_TOOL: &str = "(no tool)";
/// Sooner than this after the handshake, a first call has had no time to meet a timer by chance.
const AT_ONCE: Duration = Duration::from_millis(50);

/// The same crash, with nobody to blame.
pub(super) fn of_no_tool(crash: &Violation) -> Violation {
    let details =
        format!("{}\nIt came during {}, which was not shown to be its cause.", crash.details, crash.subject);
    Violation { subject: NO_TOOL.into(), details, ..crash.clone() }
}

/// Enough for a timer that went off within `took` to go off again.
fn pause_for(took: Duration) -> u64 {
    (took.as_millis() as u64 * 3 / 2 + 150).min(LONGEST_WAIT_MS)
}

/// Only requests, since opening a session anew would end the process and its timer.
fn first_of_each_subject(program: &Program) -> Program {
    let mut subjects = HashSet::new();
    let firsts = (0..program.steps.len()).filter(|index| {
        program.steps[*index].awaits_reply() && subjects.insert(program.steps[*index].subject())
    });
    program.excerpt(&firsts.collect::<Vec<_>>())
}

impl Confirmed {
    /// Whether it is a crash that says nothing about the call that was running.
    pub(in crate::run) fn is_delayed_crash(&self) -> bool {
        let ends_in_a_pause =
            matches!(self.program.steps.last(), Some(Step { action: Action::Wait { .. }, .. }));
        self.violation.check == Check::Crash && (ends_in_a_pause || self.violation.subject == NO_TOOL)
    }
}

impl Tester {
    /// For a crash that has shown again. `None` if it needs the step that it came in.
    pub(super) fn acquit(&mut self, seen: &Witness, extra: Extra) -> anyhow::Result<Option<Confirmed>> {
        if seen.violation.step == 0 && seen.took < AT_ONCE {
            return Ok(None);
        }
        let before = seen.program.retaining(|index| index < seen.violation.step);
        self.trace_back(&seen.violation, before, pause_for(seen.took), extra)
    }

    /// For a crash that has not shown again: the replay may just have been over too soon.
    pub(super) fn wait_out(
        &mut self,
        suspect: &Violation,
        program: &Program,
        journal: Option<&Journal>,
        extra: Extra,
    ) -> anyhow::Result<Option<Confirmed>> {
        let Some(journal) = journal else { return Ok(None) };
        let calls = self.executor.stats.calls;
        let allowance = self.budget.allowance(calls, 2);
        let affordable =
            journal.histories().filter(|history| allowance.has_room(calls + history.steps.len() as u64));
        let history = affordable.last().unwrap_or_else(|| program.clone());
        self.trace_back(suspect, history, pause_for(journal.span()), extra)
    }

    /// Cuts `steps` down to those that bring the crash about in a pause after them. The last of them is to blame.
    fn trace_back(
        &mut self,
        crash: &Violation,
        mut steps: Program,
        mut pause: u64,
        extra: Extra,
    ) -> anyhow::Result<Option<Confirmed>> {
        let Some(mut best) = self.show_in_a_pause(crash, &steps, pause, extra)? else { return Ok(None) };
        let allowance = self.budget.allowance(self.executor.stats.calls, 2);
        // Each cut that misses costs a pause, and most timers are set by any call to their tool.
        let sample = first_of_each_subject(&steps);
        if 2 * sample.steps.len() < steps.steps.len()
            && let Some(shown) = self.show_in_a_pause(crash, &sample, pause, extra)?
        {
            (steps, best) = (sample, shown);
        }
        let mut failure = None;
        let steps = reduce(&steps, steps.steps.len(), &mut |candidate| {
            if !allowance.has_room(self.executor.stats.calls + candidate.steps.len() as u64) {
                return None;
            }
            pause = pause.min(pause_for(best.took));
            let shown = self.show_in_a_pause(crash, candidate, pause, extra);
            let shown = shown.map_err(|error| failure = Some(error)).ok()?;
            Some(shown.map(|witness| best = witness).is_some())
        });
        failure.map_or(Ok(()), Err)?;
        // The last step may do no more than pass the time, so the control waits longer.
        let others = steps.retaining(|index| index + 1 < steps.steps.len());
        let (best, stability) = match self.show_in_a_pause(crash, &others, 2 * pause, extra)? {
            None => (best, Stability::Stable),
            Some(unprovoked) if others.steps.is_empty() => (unprovoked, Stability::Stable),
            Some(seen) => (Witness { violation: of_no_tool(&seen.violation), ..seen }, Stability::Flaky),
        };
        // So that the next call which the same timer interrupts is known for a bystander.
        let bystanders = of_no_tool(&best.violation).id();
        if bystanders != best.violation.id() {
            self.settled.insert(bystanders);
        }
        Ok(Some(Confirmed { needs_history: true, ..best.as_confirmed(stability) }))
    }

    fn show_in_a_pause(
        &mut self,
        crash: &Violation,
        steps: &Program,
        pause: u64,
        extra: Extra,
    ) -> anyhow::Result<Option<Witness>> {
        let mut program = steps.clone();
        // Half a URL may name a real host.
        defuse(&mut program, &self.executor.catalog);
        if program.steps.iter().all(|step| matches!(step.action, Action::Wait { .. })) {
            program = Step::from(Action::Open { client: Client::default() }).into();
        }
        program.push(Step::wait(pause));
        let shown = self.show_again(crash, &program, Patience::Learned, extra)?;
        Ok(shown.filter(|witness| witness.violation.cause == crash.cause))
    }
}
