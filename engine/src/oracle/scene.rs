//! Builds a [`Case`] by hand, for the tests of oracles.

use serde_json::{Value, json};

use super::Case;
use crate::catalog::{Catalog, Tool};
use crate::program::{Program, Step};
use crate::revision::Revision;
use crate::stage::Stage;
use crate::trace::{Exchange, Outcome, Trace};

pub struct Scene {
    pub catalog: Catalog,
    pub stage: Stage,
    pub program: Program,
    pub trace: Trace,
}

impl Default for Scene {
    fn default() -> Self {
        Self {
            catalog: Catalog::of_tools([]),
            stage: Stage::default(),
            program: Program::new(Vec::new()),
            trace: Trace::default(),
        }
    }
}

impl Scene {
    pub fn with_tool(mut self, entry: Value) -> Self {
        self.catalog.tools.extend(Tool::from_entry(entry));
        self
    }

    pub fn with_step(mut self, step: Step, outcome: Outcome) -> Self {
        self.trace.exchanges.push(Exchange {
            revision: Some(Revision::NEWEST_WITH_HANDSHAKE),
            id: self.program.steps.len().into(),
            sent: step.payload().cloned().unwrap_or_default(),
            outcome,
            ..Exchange::default()
        });
        self.program.push(step);
        self
    }

    /// Adds a call with this outcome.
    pub fn ending(self, tool: &str, arguments: Value, outcome: Outcome) -> Self {
        self.with_step(Step::call(tool, arguments), outcome)
    }

    /// Adds a call that succeeds with this text.
    pub fn saying(self, tool: &str, arguments: Value, text: &str) -> Self {
        self.ending(tool, arguments, Outcome::Result(json!({"content": [{"type": "text", "text": text}]})))
    }

    pub fn case(&self) -> Case<'_> {
        Case { catalog: &self.catalog, stage: &self.stage, program: &self.program, trace: &self.trace }
    }
}
