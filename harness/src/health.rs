//! Tells whether a program's run shows what the program is worth. On a sick server all programs look alike, and
//! whatever shrinks a corpus would throw the good ones away.

use std::collections::HashMap;

use wallfacer_engine::model::catalog::Catalog;
use wallfacer_engine::model::program::{Program, UNKNOWN_TOOL};
use wallfacer_engine::model::trace::Trace;

/// The requests besides tool calls that reach the server's own code.
const SERVED_METHODS: [&str; 2] = ["resources/read", "prompts/get"];

#[derive(Default)]
pub struct Health {
    by_subject: HashMap<String, Tally>,
}

#[derive(Default)]
struct Tally {
    worked: usize,
    /// Calls that failed although their schema allows them.
    failed: usize,
}

/// What may have kept one run of a program from its usual path.
pub struct Doubts {
    broke_down: bool,
    /// The tools and methods that did not do their work.
    failed: Vec<String>,
}

impl Health {
    pub fn observe(&mut self, catalog: &Catalog, program: &Program, trace: &Trace) -> Doubts {
        let mut failed = Vec::new();
        for (step, exchange) in program.steps.iter().zip(&trace.exchanges) {
            let is_legal = match step.tool().and_then(|name| catalog.tool(name)) {
                Some(tool) => tool.input().is_valid(&exchange.sent),
                None if step.awaits_reply() && SERVED_METHODS.contains(&step.subject()) => true,
                None => continue,
            };
            let tally = self.by_subject.entry(step.subject().to_owned()).or_default();
            if exchange.worked() {
                tally.worked += 1;
            } else {
                tally.failed += usize::from(is_legal);
                failed.push(step.subject().to_owned());
            }
        }
        Doubts { broke_down: trace.broke_down(), failed }
    }

    /// A refusal is taken for the program's own doing only if that tool works more often than not.
    pub fn dispels(&self, doubts: &Doubts) -> bool {
        let is_well = |tally: &Tally| tally.worked > tally.failed;
        !doubts.broke_down
            && doubts.failed.iter().all(|subject| self.by_subject.get(subject).is_some_and(is_well))
    }

    pub fn has_anything_worked(&self) -> bool {
        self.by_subject.values().any(|tally| tally.worked > 0)
    }
}

/// Whether every tool that the program calls is there, and may be called.
pub fn can_run(runner: &crate::run::Runner, program: &Program) -> bool {
    program.steps.iter().filter_map(|step| step.tool()).all(|tool| {
        (tool == UNKNOWN_TOOL || runner.catalog().tool(tool).is_some())
            && runner.executor().objection(tool).is_none()
    })
}
