//! Keeps the search away from a crash or hang while triage is still looking into it, since each costs a restart.

use std::collections::HashSet;
use std::time::Instant;

use wallfacer_engine::model::program::{Program, Step};
use wallfacer_engine::model::violation::{Check, Severity, Violation};

use super::Runner;

const MOST_STEPS: usize = 64;

#[derive(Default)]
pub(super) struct Steering {
    /// Each with the id of the bug that it seems to set off.
    steps: Vec<(String, Step)>,
    has_changed: bool,
    /// The tools and methods that first fell silent less than a timeout before the end of the search.
    late_silences: HashSet<String>,
}

impl Runner {
    /// The steps not to send again, if they are not what they were when last asked for.
    pub fn take_shunned_steps(&mut self) -> Option<Vec<Step>> {
        let Steering { steps, has_changed, .. } = &mut self.steering;
        std::mem::take(has_changed).then(|| steps.iter().map(|(_, step)| step.clone()).collect())
    }

    pub(super) fn shun(&mut self, violation: &Violation, program: &Program) {
        if !violation.check.is_crash_or_hang() || violation.severity == Severity::Low {
            return;
        }
        if violation.check == Check::Hang && !violation.common_to_tools {
            let deadlines = self.executor.deadlines_mut();
            let is_late =
                self.budget.end_of_search().is_some_and(|end| end < Instant::now() + deadlines.timeout());
            if is_late && !deadlines.is_known_to_hang(&violation.subject) {
                self.steering.late_silences.insert(violation.subject.clone());
            }
            deadlines.note_hang(&violation.subject);
        }
        if let Some(step) =
            program.steps.get(violation.step).filter(|_| self.steering.steps.len() < MOST_STEPS)
        {
            self.steering.steps.push((violation.id(), step.clone()));
            self.steering.has_changed = true;
        }
    }

    pub(super) fn is_recent_hang(&self, violation: &Violation) -> bool {
        self.steering.late_silences.contains(&violation.subject)
    }

    /// For a suspect whose step has turned out not to be enough, or not to blame.
    pub(super) fn stop_shunning(&mut self, violation: &Violation) {
        if violation.check == Check::Hang && !self.book.is_settled(violation) {
            self.executor.deadlines_mut().forget_hang(&violation.subject);
        }
        let (id, before) = (violation.id(), self.steering.steps.len());
        self.steering.steps.retain(|(own, _)| *own != id);
        self.steering.has_changed |= self.steering.steps.len() < before;
    }
}
