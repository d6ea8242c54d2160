//! Tactics for all of the protocol that is not a plain tool call: its other methods, the client's side of it,
//! other revisions, and the wire itself.
//!
//! Each has a tactic, and so a budget, of its own. One that keeps crashing the server cannot hold up the rest.

mod answers;
mod cancel;
mod forms;
mod near_miss;
mod relist;
mod sessions;
mod short_wait;
mod surface;
mod survey;
#[cfg(test)]
mod tests;
mod uri_template;
mod wire;

use std::collections::VecDeque;

use arbitrary::Unstructured;
use serde_json::{Value, json};

use super::{Entry, Focus, Knowledge, Proposal, Tactic};
use crate::model::catalog::Tool;
use crate::model::program::{Action, Program, Step};
use crate::model::revision::META_PREFIX;
use crate::model::violation::Check;
use crate::schema::Mode;

pub fn tactics() -> Vec<Entry> {
    vec![
        entry(Agenda::new(survey::programs), 30, &[Check::Protocol, Check::ToolPoisoning]),
        entry(Agenda::new(wire::programs), 15, &[Check::Crash, Check::Hang]),
        entry(cancel::Cancel::default(), 8, &[Check::Crash, Check::Hang]),
        entry(sessions::Sessions::default(), 16, &[Check::Protocol]),
        entry(surface::Surface::default(), 10, &[Check::Protocol]),
        entry(answers::Answers::default(), 6, &[Check::Protocol]),
        entry(relist::Relist::default(), 4, &[Check::ToolPoisoning]),
        entry(wire::Scramble, 1, &[Check::Crash, Check::Hang]),
        Entry { focus: Focus::All, ..entry(near_miss::NearMiss::default(), 4, &[Check::Hang]) },
        Entry { focus: Focus::All, ..entry(short_wait::ShortWait::default(), 4, &[Check::Hang]) },
    ]
}

fn entry(tactic: impl Tactic + 'static, weight: u32, checks: &'static [Check]) -> Entry {
    Entry { tactic: Box::new(tactic), focus: Focus::Protocol, weight, checks }
}

/// A list of programs that is drawn up on the first turn and run once.
struct Agenda {
    plan: fn(&Knowledge) -> Vec<Program>,
    waiting: Option<VecDeque<Program>>,
}

impl Agenda {
    fn new(plan: fn(&Knowledge) -> Vec<Program>) -> Self {
        Self { plan, waiting: None }
    }
}

impl Tactic for Agenda {
    fn propose(&mut self, knowledge: &Knowledge, _: &mut Unstructured) -> Option<Proposal> {
        self.waiting.get_or_insert_with(|| (self.plan)(knowledge).into()).pop_front().map(Proposal::from)
    }
}

fn bare(method: &str) -> Step {
    Step::request(method, Value::Null)
}

fn liveness(knowledge: &Knowledge) -> Step {
    bare(knowledge.catalog.default_revision().liveness_method())
}

fn notify(method: &str, params: Value) -> Step {
    Action::Notify { method: method.into(), params }.into()
}

fn raw(message: Value) -> Step {
    Action::Raw { message }.into()
}

/// The least that a request must say about itself where there is no handshake.
fn modern_meta(version: &str) -> Value {
    json!({format!("{META_PREFIX}protocolVersion"): version, format!("{META_PREFIX}clientCapabilities"): {}})
}

/// A program whose last step is the plainest call to `tool` that is known to work, or else a guess at one.
fn plain_call(knowledge: &Knowledge, tool: &Tool) -> Program {
    let guess = || knowledge.fresh_call(tool, Mode::Conform, &mut Unstructured::new(&[]));
    knowledge.working(&tool.name).first().cloned().unwrap_or_else(guess)
}

/// The same program, whose last call carries more params than a name and arguments.
fn with_extra(mut program: Program, extra: Value) -> Option<Program> {
    program.steps.last_mut()?.extra = extra;
    Some(program)
}
