//! Gets past a condition by sending the value that the server compared ours with.
//!
//! A program that reaches something new is run again with comparisons recorded. Each operand that can be traced
//! to a leaf of the arguments or of the mock API's replies gives an edit, and the edited program is recorded in its turn, so nested conditions
//! fall one after another at a call or two each. Tracing is by resemblance, since probes follow no data flow;
//! the [`Agenda`] keeps the wrong guesses from taking over.

mod agenda;
mod edit;
mod numbers;
mod replies;
#[cfg(test)]
mod tests;
mod texts;

use std::collections::{HashSet, VecDeque};
use std::rc::Rc;

use arbitrary::Unstructured;
use serde_json::Value;

use self::agenda::{Agenda, Attempt};
use self::edit::{Confidence, Leaf};
use self::replies::{ReplyLeaves, can_hold};
use super::{Entry, Focus, Knowledge, Proposal, Run, Tactic, fingerprint};
use crate::api::replies_of;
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
    /// Fingerprints of the optional arguments that a working call has given, each with its tool.
    given: HashSet<u64>,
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
        let gives_more = self.note_optional_arguments(case);
        if run.own {
            let turn = self.last.take();
            if !matches!(turn, Some(Turn::Renaming)) && case.trace.exchanges.iter().any(says_taken) {
                self.to_rename = Some(case.program.clone());
            }
            if let Some(Turn::Trying(attempt)) = turn {
                // Each set of tools is switched on by the same code.
                let brings_out_tools = case.trace.exchanges.iter().any(Exchange::announces_new_tools);
                self.agenda.settle(*attempt, case.trace, run.novel || brings_out_tools);
            }
            if is_worth_repeating(case) {
                self.plan(case);
            }
        } else if run.novel && has_comparisons(case) {
            // Another tactic has had them recorded, which saves a call.
            if is_worth_repeating(case) && !case.program.has_parallel_steps() {
                self.plan(case);
            }
        } else if (run.reached_new_code() || gives_more)
            && (self.has_probe || self.recordings < PATIENCE)
            && is_worth_repeating(case)
        {
            self.unrecorded.truncate(MAX_UNRECORDED - 1);
            self.unrecorded.push_back(case.program.serialized());
        }
    }
}

impl Compared {
    /// Whether one is given for the first time. That takes no new edge where its default met the same comparisons.
    fn note_optional_arguments(&mut self, case: &Case) -> bool {
        let Some((_, tool, exchange)) = case.calls().last().filter(|_| case.program.steps.len() <= MAX_STEPS)
        else {
            return false;
        };
        let given = tool.input().slots().iter().filter(|slot| !slot.required);
        let given = given.filter(|slot| exchange.sent.pointer(&slot.pointer).is_some_and(|it| !it.is_null()));
        let new: Vec<u64> = given
            .map(|slot| fingerprint((&tool.name, &slot.pointer)))
            .filter(|it| !self.given.contains(it))
            .collect();
        let is_news = !new.is_empty() && exchange.worked() && is_worth_repeating(case);
        self.given.extend(new.into_iter().filter(|_| is_news));
        is_news
    }

    /// Puts the edits that a run's comparisons suggest on the agenda.
    fn plan(&mut self, case: &Case) {
        let mut leaves = Vec::new();
        let mut context = 0;
        for (index, step, exchange) in case.steps() {
            leaves.extend(Leaf::all_of(index, step.payload().unwrap_or(&Value::Null), &exchange.sent));
            self.has_probe |= !exchange.comparisons.is_empty();
            let subject = fingerprint(case.subject(index));
            let replies = replies_of(&exchange.api);
            let reply_leaves = ReplyLeaves::of(&replies);
            let (mut found, mut in_replies) = (Vec::new(), Vec::new());
            for comparison in &exchange.comparisons {
                if self.agenda.is_open(comparison.site, subject) {
                    let edits = edit::suggested_by(comparison, &leaves, index, case.target);
                    found.extend(edits.into_iter().map(|edit| (comparison.site, edit)));
                    let leaves = reply_leaves.compared_in(comparison, index);
                    let edits = edit::suggested_by(comparison, &leaves, index, case.target).into_iter();
                    let edits =
                        edits.filter(|it| it.confidence == Confidence::Sure && can_hold(it.part, &it.value));
                    in_replies.extend(edits.map(|edit| (comparison.site, edit)));
                }
            }
            // The way that the input took to get here, as far as its conditions tell.
            let traced = found.iter().filter(|(_, edit)| edit.confidence == Confidence::Sure);
            let mut sites: Vec<u32> = traced.map(|(site, _)| *site).collect();
            sites.dedup();
            context = fingerprint((context, subject, sites));

            let base = case.program.retaining(|earlier| earlier <= index);
            let mut with_replies = base.clone();
            let Some(step) = with_replies.steps.get_mut(index) else { return };
            step.api = replies;
            for (base, edits) in [(Rc::new(base), found), (Rc::new(with_replies), in_replies)] {
                for (site, edit) in edits {
                    self.agenda.push(Attempt { base: base.clone(), site, edit }, subject, context);
                }
            }
        }
    }
}

/// Only short, plain exchanges: the rest is slow, or is about the protocol and not about values.
fn is_worth_repeating(case: &Case) -> bool {
    let is_plain = |step: &Step| {
        step.awaits_reply()
            && step.id.is_none()
            && step.api.iter().all(|reply| reply.reset_after_ms <= Some(0))
    };
    case.program.steps.len() <= MAX_STEPS
        && case.program.steps.iter().all(is_plain)
        && case.trace.exit.is_none()
        && case.steps().all(|(_, _, exchange)| exchange.reply().is_some())
}

fn has_comparisons(case: &Case) -> bool {
    case.trace.exchanges.iter().any(|exchange| !exchange.comparisons.is_empty())
}

fn says_taken(exchange: &Exchange) -> bool {
    !exchange.worked() && {
        let text = exchange.reply_text().to_lowercase();
        TAKEN.iter().any(|word| text.contains(word))
    }
}
