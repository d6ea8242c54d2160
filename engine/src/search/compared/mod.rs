//! Gets past a condition by sending the value that the server compared ours with.
//!
//! A program that reaches something new is run again with comparisons recorded. Each operand that can be traced
//! to a leaf of the input gives an edit, and the edited program is recorded in its turn, so nested conditions
//! fall one after another at a call or two each. Tracing is by resemblance, since probes follow no data flow;
//! the [`Agenda`] keeps the wrong guesses from taking over.

mod agenda;
mod edit;
mod numbers;
#[cfg(test)]
mod tests;
mod texts;

use std::collections::VecDeque;
use std::rc::Rc;

use arbitrary::Unstructured;
use serde_json::Value;

use self::agenda::{Agenda, Attempt};
use self::edit::{Confidence, Leaf};
use super::{Entry, Focus, Knowledge, Proposal, Run, Tactic, fingerprint};
use crate::model::program::{Program, Step};
use crate::model::trace::Exchange;
use crate::target::Case;

const MAX_STEPS: usize = 12;
const MAX_UNRECORDED: usize = 64;
/// After this many recordings without one comparison, the server is taken to have no probe.
const PATIENCE: u32 = 24;
/// Words with which a server refuses to create something a second time.
const TAKEN: [&str; 3] = ["already", "duplicate", "taken"];

pub static TACTIC: Entry = Entry {
    name: "compared-values",
    order: 1,
    weight: 100,
    focus: Focus::All,
    start: || Box::new(Compared::default()),
};

#[derive(Default)]
struct Compared {
    /// Programs whose comparisons we have yet to see.
    unrecorded: VecDeque<Program>,
    /// A program that failed only because an earlier run had used its names.
    to_rename: Option<Program>,
    agenda: Agenda,
    last: Option<Turn>,
    recordings: u32,
    has_probe: bool,
}

enum Turn {
    Recording,
    Renaming,
    Trying(Box<Attempt>),
}

impl Tactic for Compared {
    fn propose(&mut self, knowledge: &Knowledge, u: &mut Unstructured) -> Option<Proposal> {
        let (program, turn) = if let Some(program) = self.to_rename.take() {
            (knowledge.with_new_names(&program, u), Turn::Renaming)
        } else if !self.agenda.is_promising()
            && let Some(program) = self.unrecorded.pop_front()
        {
            self.recordings += 1;
            (program, Turn::Recording)
        } else {
            let (attempt, program) = self.agenda.pop()?;
            (program, Turn::Trying(attempt.into()))
        };
        self.last = Some(turn);
        Some(Proposal { record_comparisons: true, ..program.into() })
    }

    fn observe(&mut self, _: &Knowledge, run: &Run) {
        let case = &run.case;
        if run.own {
            let turn = self.last.take();
            if !matches!(turn, Some(Turn::Renaming)) && case.trace.exchanges.iter().any(says_taken) {
                self.to_rename = Some(case.program.clone());
            }
            if let Some(Turn::Trying(attempt)) = turn {
                self.agenda.settle(*attempt, case.trace, run.novel);
            }
            if is_worth_repeating(case) {
                self.plan(case);
            }
        } else if run.novel && (self.has_probe || self.recordings < PATIENCE) && is_worth_repeating(case) {
            self.unrecorded.truncate(MAX_UNRECORDED - 1);
            self.unrecorded.push_back(case.program.serialized());
        }
    }
}

impl Compared {
    /// Puts the edits that a run's comparisons suggest on the agenda.
    fn plan(&mut self, case: &Case) {
        let mut leaves = Vec::new();
        let mut context = 0;
        for (index, step, exchange) in case.steps() {
            leaves.extend(Leaf::all_of(index, step.payload().unwrap_or(&Value::Null), &exchange.sent));
            self.has_probe |= !exchange.comparisons.is_empty();
            let subject = fingerprint(case.subject(index));
            let mut found = Vec::new();
            for comparison in &exchange.comparisons {
                if self.agenda.is_open(comparison.site, subject) {
                    let edits = edit::suggested_by(comparison, &leaves, index, case.target);
                    found.extend(edits.into_iter().map(|edit| (comparison.site, edit)));
                }
            }
            // The way that the input took to get here, as far as its conditions tell.
            let traced = found.iter().filter(|(_, edit)| edit.confidence == Confidence::Sure);
            let mut sites: Vec<u32> = traced.map(|(site, _)| *site).collect();
            sites.dedup();
            context = fingerprint((context, subject, sites));

            let base = Rc::new(case.program.retaining(|earlier| earlier <= index));
            for (site, edit) in found {
                self.agenda.push(Attempt { base: base.clone(), site, edit }, subject, context);
            }
        }
    }
}

/// Only short, plain exchanges: the rest is slow, or is about the protocol and not about values.
fn is_worth_repeating(case: &Case) -> bool {
    let is_plain = |step: &Step| step.awaits_reply() && step.id.is_none();
    case.program.steps.len() <= MAX_STEPS
        && case.program.steps.iter().all(is_plain)
        && case.trace.exit.is_none()
        && case.steps().all(|(_, _, exchange)| exchange.reply().is_some())
}

fn says_taken(exchange: &Exchange) -> bool {
    !exchange.worked() && {
        let text = exchange.reply_text().to_lowercase();
        TAKEN.iter().any(|word| text.contains(word))
    }
}
