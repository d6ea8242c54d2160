//! Looks for one call that works for each tool. Every other tactic builds on those.

use std::collections::BTreeMap;

use arbitrary::Unstructured;

use super::{Entry, Focus, Knowledge, Proposal, Run, Tactic, mutate};
use crate::model::program::Program;
use crate::schema::Mode;
use crate::schema::dice::Dice;

/// After this, a tool is left to mutation.
const ATTEMPTS_PER_TOOL: u32 = 120;
/// Every tool gets this many before anything else is tried, so that a short run leaves none out.
const URGENT_ATTEMPTS: u32 = 2;

pub static TACTIC: Entry =
    Entry { order: 0, weight: 80, focus: Focus::All, start: || Box::new(FirstContact::default()) };

#[derive(Default)]
struct FirstContact {
    attempts: BTreeMap<String, u32>,
    /// The latest refused call that got somewhere new: some of its arguments are probably right.
    closest: BTreeMap<String, Program>,
    has_met_all: bool,
}

impl Tactic for FirstContact {
    fn propose(&mut self, knowledge: &Knowledge, u: &mut Unstructured) -> Option<Proposal> {
        let waiting = knowledge.tools().filter(|tool| knowledge.working(&tool.name).is_empty());
        let tool = waiting.min_by_key(|tool| self.attempts.get(&tool.name));
        self.has_met_all |= tool.is_none_or(|tool| self.attempts.get(&tool.name) >= Some(&URGENT_ATTEMPTS));
        let tool = tool?;
        let attempts = self.attempts.entry(tool.name.clone()).or_default();
        *attempts += 1;
        let program = match (*attempts, self.closest.get(&tool.name)) {
            (attempts, _) if attempts > ATTEMPTS_PER_TOOL => return None,
            (1, _) => knowledge.fresh_call(tool, Mode::Conform, &mut Unstructured::new(&[])),
            (_, Some(closest)) if !u.one_in(3) => {
                let mut program = knowledge.with_new_names(closest, u);
                let last = program.steps.len() - 1;
                mutate::replace_value(&mut program, last, knowledge, Mode::Conform, u);
                program
            }
            _ => knowledge.fresh_call(tool, Mode::Conform, u),
        };
        Some(program.into())
    }

    fn is_urgent(&self) -> bool {
        !self.has_met_all
    }

    fn observe(&mut self, _: &Knowledge, run: &Run) {
        let Some((index, tool, exchange)) = run.case.calls().last().filter(|_| run.own) else { return };
        if !exchange.worked()
            && exchange.reply().is_some()
            && (run.novel || !self.closest.contains_key(&tool.name))
        {
            self.closest.insert(tool.name.clone(), run.case.program.leading_to(index));
        }
    }
}
