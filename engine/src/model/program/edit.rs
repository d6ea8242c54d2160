//! Adds and removes steps while every reference keeps pointing at the step that it meant.

use std::collections::BTreeSet;

use super::template::edit_references;
use super::{Action, Closing, Program, Step};
use crate::model::revision::Revision;

impl Step {
    fn edit_references(&mut self, edit: &mut dyn FnMut(&mut usize)) {
        if let Action::Cancel { step } = &mut self.action {
            edit(step);
        }
        self.templates_mut().for_each(|template| edit_references(template, edit));
    }

    /// The steps that this one refers to.
    pub fn references(&self) -> Vec<usize> {
        let mut targets = Vec::new();
        self.clone().edit_references(&mut |step| targets.push(*step));
        targets
    }
}

impl Program {
    /// Puts all of `other` before the step at `position`. Returns where its last step now is.
    pub fn insert(&mut self, position: usize, other: &Program) -> usize {
        let mut moved = other.steps.clone();
        for step in &mut moved {
            step.edit_references(&mut |target| *target = target.saturating_add(position));
        }
        self.insert_counted(position, moved);
        (position + other.steps.len()).saturating_sub(1)
    }

    /// Like [`Self::insert`], for steps whose references are already counted in this program.
    pub fn insert_counted(&mut self, position: usize, steps: Vec<Step>) {
        let added = steps.len();
        for step in &mut self.steps[position..] {
            step.edit_references(&mut |target| {
                *target = target.saturating_add(if *target >= position { added } else { 0 })
            });
        }
        self.steps.splice(position..position, steps);
    }

    /// Puts all of `other` at the end. Returns where its last step now is.
    pub fn append(&mut self, other: &Program) -> usize {
        self.insert(self.steps.len(), other)
    }

    /// Adds a step whose references are already counted in this program. Returns where it is.
    pub fn push(&mut self, step: impl Into<Step>) -> usize {
        self.steps.push(step.into());
        self.steps.len() - 1
    }

    /// One program that does what these did when they were run in turn.
    pub fn concatenate<'a>(programs: impl IntoIterator<Item = &'a Program>) -> Program {
        let mut whole = Program::new(Vec::new());
        let mut open_sessions = BTreeSet::new();
        for program in programs {
            for session in std::mem::take(&mut open_sessions) {
                whole.push(Step::from(Action::Close { close: Closing::Politely }).in_session(session));
            }
            if let Some(last) = whole.steps.last_mut() {
                last.parallel = false;
            }
            whole.append(program);
            open_sessions
                .extend(program.steps.iter().map(|step| step.session).filter(|session| *session != 0));
        }
        whole
    }

    /// The steps that `keep` picks, less those whose references would lead nowhere.
    pub fn retaining(&self, keep: impl Fn(usize) -> bool) -> Program {
        let mut new_positions: Vec<Option<usize>> = Vec::with_capacity(self.steps.len());
        let mut kept = Program::new(Vec::new());
        for (index, step) in self.steps.iter().enumerate() {
            let moved = keep(index).then(|| step.clone()).and_then(|mut step| {
                let mut whole = true;
                step.edit_references(&mut |target| match new_positions.get(*target) {
                    Some(Some(position)) => *target = *position,
                    _ => whole = false,
                });
                whole.then_some(step)
            });
            new_positions.push(moved.map(|step| kept.push(step)));
        }
        kept
    }

    /// One step, last, with the steps that it refers to, directly or not.
    pub fn leading_to(&self, index: usize) -> Program {
        self.excerpt(&[index])
    }

    /// These steps, with the earlier ones that they refer to, directly or not.
    pub fn excerpt(&self, steps: &[usize]) -> Program {
        let mut needed: BTreeSet<usize> = steps.iter().copied().collect();
        for (index, step) in self.steps.iter().enumerate().rev() {
            if needed.contains(&index) {
                needed.extend(step.references().into_iter().filter(|target| *target < index));
            }
        }
        self.retaining(|step| needed.contains(&step))
    }

    /// The same steps, each waiting for the one before.
    pub fn serialized(&self) -> Program {
        Program::new(self.steps.iter().map(|step| Step { parallel: false, ..step.clone() }).collect())
    }

    /// Whether it opens a session in the revision without a handshake, or asks for that.
    pub fn speaks_newest_revision(&self) -> bool {
        self.steps.iter().any(|step| match &step.action {
            Action::Open { client } => client.revision == Some(Revision::NEWEST),
            Action::Request { method, .. } => method == "server/discover",
            _ => false,
        })
    }

    /// Session 0 outlives a program, so the settings that this gives it hold for later programs too.
    pub fn opens_lasting_session(&self) -> bool {
        self.steps.iter().any(|step| step.session == 0 && matches!(step.action, Action::Open { .. }))
    }

    pub fn has_parallel_steps(&self) -> bool {
        self.steps.iter().any(|step| step.parallel)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn using(tool: &str, step: usize) -> Step {
        Step::call(tool, json!({"id": {"$result": {"step": step, "path": "/id"}}}))
    }

    fn sample() -> Program {
        Program::new(vec![Step::call("other", json!({})), Step::call("make", json!({})), using("use", 1)])
    }

    #[test]
    fn references_follow_their_steps() {
        let mut program = sample();
        assert_eq!(program.insert(1, &sample()), 3);
        assert_eq!((&program.steps[3], &program.steps[5]), (&using("use", 2), &using("use", 4)));
        assert_eq!(sample().leading_to(2).steps, [Step::call("make", json!({})), using("use", 0)]);
    }

    #[test]
    fn a_step_goes_with_the_one_that_it_refers_to() {
        assert_eq!(sample().retaining(|index| index != 1).steps, [Step::call("other", json!({}))]);
    }

    #[test]
    fn concatenation_ends_the_sessions_that_each_program_opened() {
        let second_session = Program::from(Step::call("a", json!({})).in_session(1));
        let whole = Program::concatenate([&second_session, &sample()]);
        assert!(matches!(whole.steps[1], Step { action: Action::Close { .. }, session: 1, .. }));
        assert_eq!(whole.steps[4], using("use", 3));
    }
}
