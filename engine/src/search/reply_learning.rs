//! Repeats each call that reaches the mock API, until a [`Learner`] has found replies with which it works.

use std::collections::BTreeMap;

use arbitrary::Unstructured;
use serde_json::Value;

use super::{Entry, Focus, Knowledge, Proposal, Run, Tactic};
use crate::api::Learner;
use crate::base::json;
use crate::model::api::ReplySource;
use crate::model::program::Program;
use crate::model::program::template::places;
use crate::model::trace::Exchange;

/// Other arguments may lead to other routes, or to code that is easier to please.
const CALLS_PER_SUBJECT: u32 = 6;
/// A proposal that is never run teaches the learner nothing, and so does not bring it to an end.
const MAX_PROPOSALS: u32 = 100;
/// A lesson keeps its turn for this many rounds. Tools share routes, so what one has learned spares the next.
const ROUNDS_PER_TURN: u32 = 8;

/// Every other tactic waits on it.
pub static TACTIC: Entry = Entry {
    name: "reply-learning",
    order: 0,
    weight: 300,
    focus: Focus::All,
    start: || Box::<ReplyLearning>::default(),
};

#[derive(Default)]
struct ReplyLearning {
    /// By tool or method.
    lessons: BTreeMap<String, Lesson>,
    started: BTreeMap<String, Vec<Program>>,
}

struct Lesson {
    call: Program,
    learner: Learner,
    proposals: u32,
    /// Whether it is the first for a tool that has never worked.
    is_first: bool,
}

impl Lesson {
    /// The lowest goes next. To make a tool work is worth more than to take one that works further.
    fn place(&self) -> u32 {
        match self.learner.has_succeeded() {
            true => self.proposals + ROUNDS_PER_TURN,
            false => self.proposals / ROUNDS_PER_TURN * ROUNDS_PER_TURN + u32::from(!self.is_first),
        }
    }
}

impl Tactic for ReplyLearning {
    fn propose(&mut self, knowledge: &Knowledge, u: &mut Unstructured) -> Option<Proposal> {
        let (subject, lesson) = self.lessons.iter_mut().min_by_key(|(_, lesson)| lesson.place())?;
        lesson.proposals += 1;
        // A server may cache what it got for the same arguments.
        let mut program = if lesson.learner.is_starved() {
            with_other_values(&lesson.call, knowledge, u)
        } else {
            lesson.call.clone()
        };
        match lesson.learner.next_replies().filter(|_| lesson.proposals < MAX_PROPOSALS) {
            Some(replies) => {
                program.steps.last_mut()?.api = replies.to_vec();
                Some(Proposal { record_comparisons: true, learns_replies: true, ..program.into() })
            }
            // One plain call shows the rest of the search what works now.
            None => {
                let subject = subject.clone();
                self.lessons.remove(&subject);
                Some(program.into())
            }
        }
    }

    /// Any other tactic would spend its calls on a tool that fails at its first request.
    fn is_urgent(&self) -> bool {
        self.lessons.values().any(|lesson| lesson.place() == 0)
    }

    fn observe(&mut self, knowledge: &Knowledge, run: &Run) {
        let Some((index, step, exchange)) = run.case.steps().last() else { return };
        let subject = step.subject();
        if let Some(lesson) = self.lessons.get_mut(subject) {
            if run.own && index + 1 == run.case.program.steps.len() {
                lesson.learner.observe(exchange, error_of(exchange).as_deref());
            }
            return;
        }
        let has_worked = !knowledge.working(subject).is_empty();
        let is_wanting = exchange.api.iter().any(|call| {
            call.source == ReplySource::Default
                || (call.source == ReplySource::Learned && !exchange.worked() && (run.novel || !has_worked))
        });
        let started = self.started.get(subject).map_or(&[][..], Vec::as_slice);
        if !is_wanting
            || run.own
            || started.len() as u32 == CALLS_PER_SUBJECT
            || !knowledge.is_ordinary(step, exchange)
        {
            return;
        }
        // An argument with a slash or a question mark in it may make a route that no API has.
        if has_worked
            && ["/", "?", "#", ".."].iter().any(|mark| json::mentions(&exchange.sent, mark))
            && !started.is_empty()
        {
            return;
        }
        let call = run.case.program.leading_to(index);
        if !started.contains(&call) && !call.has_parallel_steps() {
            let learner =
                if has_worked && !started.is_empty() { Learner::adding_only() } else { Learner::default() };
            let is_first = !has_worked && started.is_empty() && step.tool().is_some();
            self.started.entry(subject.to_owned()).or_default().push(call.clone());
            self.lessons.insert(subject.to_owned(), Lesson { call, learner, proposals: 0, is_first });
        }
    }
}

/// The same calls, with other words and numbers in the last.
fn with_other_values(program: &Program, knowledge: &Knowledge, u: &mut Unstructured) -> Program {
    let mut varied = program.clone();
    let Some(step) = varied.steps.last_mut() else { return varied };
    let tool = step.tool().and_then(|name| knowledge.catalog.tool(name));
    let (Some(tool), Some(arguments)) = (tool, step.payload_mut()) else { return varied };
    for place in places(arguments) {
        let (mut changed, number) = (arguments.clone(), u.int_in_range(2..=9999).unwrap_or(2));
        match changed.pointer_mut(&place) {
            Some(Value::String(text)) => text.push_str(&number.to_string()),
            Some(old @ Value::Number(_)) => *old = number.into(),
            _ => continue,
        }
        if tool.input().is_valid(&changed) {
            *arguments = changed;
        }
    }
    varied
}

fn error_of(exchange: &Exchange) -> Option<String> {
    (!exchange.worked()).then(|| exchange.reply_text())
}
