//! A timer or a background task ends the process during whichever call happens to be running. If the same crash
//! comes during a pause in that call's place, the call is innocent, and an earlier one set it off.

use std::collections::HashSet;
use std::time::Duration;

use super::confirm::Witness;
use super::reduce::reduce;
use super::{Confirmed, History, Patience, Reducing, Result, Triage};
use crate::model::finding::Stability;
use crate::model::program::{Action, Client, Program, Step};
use crate::model::violation::{Check, Violation};
use crate::search::{LONGEST_WAIT_MS, defuse};

const NO_TOOL: &str = "(no tool)";
/// Sooner than this after the handshake, a first call has had no time to meet a timer by chance.
const AT_ONCE: Duration = Duration::from_millis(50);

/// The same crash, with nobody to blame.
fn of_no_tool(crash: &Violation) -> Violation {
    let details =
        format!("{}\nIt came during {}, which was not shown to be its cause.", crash.details, crash.subject);
    Violation { subject: NO_TOOL.into(), details, ..crash.clone() }
}

/// A crash that has not shown again. An exit is a fact all the same, so it is reported as seen once.
pub(super) fn seen_once(crash: &Violation, program: &Program, past: Option<&dyn History>) -> Confirmed {
    let crash = if is_only_suspect(crash, program, past) { crash.clone() } else { of_no_tool(crash) };
    Confirmed::new(crash, program.clone(), Stability::OneShot)
}

/// Whether the process had been given no other tool to run, which could have set the crash off.
fn is_only_suspect(crash: &Violation, program: &Program, past: Option<&dyn History>) -> bool {
    let history = past.and_then(|past| past.endings().last());
    let mut tools = history.as_ref().unwrap_or(program).steps.iter().filter_map(Step::tool);
    tools.all(|tool| tool == crash.subject) && !past.is_some_and(History::has_forgotten)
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
    pub(super) fn is_delayed_crash(&self) -> bool {
        let ends_in_a_pause =
            matches!(self.program.steps.last(), Some(Step { action: Action::Wait { .. }, .. }));
        self.violation.check == Check::Crash && (ends_in_a_pause || self.violation.subject == NO_TOOL)
    }
}

impl Triage<'_> {
    /// For a crash that has shown again. `None` if it needs the step that it came in.
    pub(super) fn acquit(&mut self, seen: &Witness) -> Result<Option<Confirmed>> {
        if seen.violation.step == 0 && seen.took < AT_ONCE {
            return Ok(None);
        }
        let before = seen.program.retaining(|index| index < seen.violation.step);
        self.trace_back(&seen.violation, before, pause_for(seen.took))
    }

    /// For a crash that has not shown again: the replay may just have been over too soon.
    pub(super) fn wait_out(
        &mut self,
        suspect: &Violation,
        program: &Program,
        past: Option<&dyn History>,
    ) -> Result<Option<Confirmed>> {
        let Some(past) = past else { return Ok(None) };
        let allowance = self.server.allowance(2);
        let affordable = past.endings().filter(|history| self.server.has_room(allowance, history));
        let history = affordable.last().unwrap_or_else(|| program.clone());
        self.trace_back(suspect, history, pause_for(past.span()))
    }

    /// Cuts `steps` down to those that bring the crash about in a pause after them. The last of them is to blame.
    fn trace_back(
        &mut self,
        crash: &Violation,
        mut steps: Program,
        mut pause: u64,
    ) -> Result<Option<Confirmed>> {
        let Some(mut best) = self.show_in_a_pause(crash, &steps, pause)? else { return Ok(None) };
        // A crash that was on its way is often noticed only in the next step.
        if self.book.is_settled(&best.violation) {
            return Ok(Some(best.as_confirmed(Stability::Stable)));
        }
        let allowance = self.server.allowance(if self.reducing == Reducing::Later { 4 } else { 2 });
        // Each cut that misses costs a pause, and most timers are set by any call to their tool.
        let sample = first_of_each_subject(&steps);
        if 2 * sample.steps.len() < steps.steps.len()
            && let Ok(Some(shown)) = self.show_in_a_pause(crash, &sample, pause)
        {
            (steps, best) = (sample, shown);
        }
        let mut unreduced = false;
        let steps = reduce(&steps, steps.steps.len(), &[], &mut |candidate| {
            if !self.server.has_room(allowance, candidate) {
                unreduced = true;
                return None;
            }
            pause = pause.min(pause_for(best.took));
            let shown = self.show_in_a_pause(crash, candidate, pause);
            let shown = shown.inspect_err(|_| unreduced = true).ok()?;
            Some(shown.map(|witness| best = witness).is_some())
        });
        // The last step may do no more than pass the time, so the control waits longer.
        let others = steps.retaining(|index| index + 1 < steps.steps.len());
        let of_nobody =
            |seen: Witness| (Witness { violation: of_no_tool(&seen.violation), ..seen }, Stability::Flaky);
        let (best, stability) = match self.show_in_a_pause(crash, &others, 2 * pause) {
            Ok(None) => (best, Stability::Stable),
            Ok(Some(unprovoked)) if others.steps.is_empty() => (unprovoked, Stability::Stable),
            Ok(Some(seen)) => of_nobody(seen),
            // The crash has shown again, and is not to be lost because the time is up.
            Err(_) => of_nobody(best),
        };
        // Reducing keeps to one id, which a crash of no tool does not show under.
        unreduced &= best.violation.subject != NO_TOOL;
        // The same timer will interrupt other calls, and those crashes need no second look.
        let bystanders = of_no_tool(&best.violation).id();
        if bystanders != best.violation.id() {
            self.book.settle_id(bystanders);
        }
        Ok(Some(Confirmed { needs_history: true, unreduced, ..best.as_confirmed(stability) }))
    }

    fn show_in_a_pause(&mut self, crash: &Violation, steps: &Program, pause: u64) -> Result<Option<Witness>> {
        let mut program = steps.clone();
        // A shortened URL may name a real host.
        defuse(&mut program, self.server.catalog());
        if program.steps.iter().all(|step| matches!(step.action, Action::Wait { .. })) {
            program = Step::from(Action::Open { client: Client::default() }).into();
        }
        program.push(Step::wait(pause));
        let shown = self.show_again(crash, &program, Patience::Learned)?;
        Ok(shown.filter(|witness| witness.violation.cause == crash.cause))
    }
}
