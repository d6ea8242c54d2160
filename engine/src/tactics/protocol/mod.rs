//! Tactics that go beyond a plain tool call: the other methods, cancellation and the wire itself. Also the
//! pieces that checks build such tactics from.
//!
//! Each has a tactic, and so a budget, of its own. One that keeps crashing the server cannot hold up the rest.

mod cancel;
pub mod forms;
pub mod survey;
mod uri_template;
mod wire;

use std::collections::VecDeque;

use arbitrary::Unstructured;
use serde_json::{Value, json};

use crate::model::catalog::Tool;
use crate::model::program::{Action, Program, Step};
use crate::model::revision::META_PREFIX;
use crate::schema::Mode;
use crate::search::{Entry, Focus, Knowledge, Proposal, Tactic};

pub static SURVEY: Entry = Entry {
    name: "survey",
    order: 31,
    weight: 30,
    focus: Focus::Protocol,
    start: || Box::new(Agenda::new(survey::programs)),
};
pub static WIRE: Entry = Entry {
    name: "wire",
    order: 32,
    weight: 15,
    focus: Focus::Protocol,
    start: || Box::new(Agenda::new(wire::programs)),
};
pub static CANCEL: Entry = Entry {
    name: "cancel",
    order: 33,
    weight: 8,
    focus: Focus::Protocol,
    start: || Box::new(cancel::Cancel::default()),
};
pub static SCRAMBLE: Entry = Entry {
    name: "scramble",
    order: 38,
    weight: 1,
    focus: Focus::Protocol,
    start: || Box::new(wire::Scramble),
};

/// A name that no server has a prompt, task, cursor or log level by.
pub const UNKNOWN_NAME: &str = "wallfacer-unknown";
pub const UNKNOWN_METHOD: &str = "wallfacer/unknown";
pub const UNKNOWN_URI: &str = "wallfacer://unknown";
pub const UNKNOWN_VERSION: &str = "1999-01-01";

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

pub fn bare(method: &str) -> Step {
    Step::request(method, Value::Null)
}

pub fn liveness(knowledge: &Knowledge) -> Step {
    bare(knowledge.catalog.default_revision().liveness_method())
}

pub fn notify(method: &str, params: Value) -> Step {
    Action::Notify { method: method.into(), params }.into()
}

pub fn raw(message: Value) -> Step {
    Action::Raw { message }.into()
}

/// The least that a request must say about itself where there is no handshake.
pub fn modern_meta(version: &str) -> Value {
    json!({format!("{META_PREFIX}protocolVersion"): version, format!("{META_PREFIX}clientCapabilities"): {}})
}

/// A program whose last step is the plainest call to `tool` that is known to work, or else a guess at one.
pub fn plain_call(knowledge: &Knowledge, tool: &Tool) -> Program {
    let guess = || knowledge.fresh_call(tool, Mode::Conform, &mut Unstructured::new(&[]));
    knowledge.working(&tool.name).first().cloned().unwrap_or_else(guess)
}

/// The same program, whose last call carries more params than a name and arguments.
pub fn with_extra(mut program: Program, extra: Value) -> Option<Program> {
    program.steps.last_mut()?.extra = extra;
    Some(program)
}
