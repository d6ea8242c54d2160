//! Tells whether a program's run shows what the program is worth. On a sick server all programs look alike, and
//! whatever shrinks a corpus would throw the good ones away.

use std::collections::HashMap;

use wallfacer_engine::lexicon::purpose::Verb;
use wallfacer_engine::model::program::Program;
use wallfacer_engine::model::success::Blocker;
use wallfacer_engine::model::trace::{Exchange, Trace};

use crate::run::Runner;

/// The requests besides tool calls that reach the server's own code.
const SERVED_METHODS: [&str; 2] = ["resources/read", "prompts/get"];
/// A corpus is rich in refusals, so one success outweighs this many that name no cause.
const REFUSALS_PER_SUCCESS: usize = 4;

#[derive(Default)]
pub struct Health {
    by_subject: HashMap<String, Tally>,
}

#[derive(Default)]
struct Tally {
    worked: usize,
    /// What the calls that should have worked say against it, by [`weight_of`].
    against: usize,
}

/// What may have kept one run of a program from its usual path.
pub struct Doubts {
    broke_down: bool,
    /// The tools and methods that did not do their work.
    failed: Vec<String>,
}

impl Health {
    pub fn observe(&mut self, runner: &Runner, program: &Program, trace: &Trace) -> Doubts {
        let (catalog, logs_in) = (runner.catalog(), runner.executor().target().tenancy.logs_in);
        let mut failed = Vec::new();
        for (step, exchange) in program.steps.iter().zip(&trace.exchanges) {
            let is_legal = match step.tool().and_then(|name| catalog.tool(name)) {
                // No program has the password, and our own logins show that the tool works.
                Some(tool) if logs_in && tool.verb() == Some(Verb::Login) => continue,
                None if !step.awaits_reply() || !SERVED_METHODS.contains(&step.subject()) => continue,
                // It has chosen the API's replies or a bad credential, and so may be meant to fail.
                _ if !step.api.is_empty() || step.credential.is_some() => false,
                tool => tool.is_none_or(|tool| tool.input().is_valid(&exchange.sent)),
            };
            let tally = self.by_subject.entry(step.subject().to_owned()).or_default();
            if exchange.worked() {
                tally.worked += 1;
            } else {
                tally.against += if is_legal { weight_of(exchange) } else { 0 };
                failed.push(step.subject().to_owned());
            }
        }
        Doubts { broke_down: trace.broke_down(), failed }
    }

    /// A refusal is taken for the program's own doing only if that tool is seen to be well.
    pub fn dispels(&self, doubts: &Doubts) -> bool {
        let is_well = |tally: &Tally| tally.worked * REFUSALS_PER_SUCCESS > tally.against;
        !doubts.broke_down
            && doubts.failed.iter().all(|subject| self.by_subject.get(subject).is_some_and(is_well))
    }

    pub fn has_anything_worked(&self) -> bool {
        self.by_subject.values().any(|tally| tally.worked > 0)
    }
}

fn weight_of(failure: &Exchange) -> usize {
    match failure.blocker() {
        Blocker::Arguments => 0,
        Blocker::Unknown => 1,
        _ => REFUSALS_PER_SUCCESS,
    }
}
