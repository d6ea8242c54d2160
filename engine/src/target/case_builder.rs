//! Builds a [`Case`] by hand, for the tests of oracles.

use serde_json::{Value, json};

use super::Case;
use crate::model::api::{ApiCall, ApiReply, ApiRequest};
use crate::model::catalog::{Catalog, Tool};
use crate::model::program::{Program, Step};
use crate::model::revision::Revision;
use crate::model::trace::{Exchange, Outcome, Trace};
use crate::target::Target;

pub struct CaseBuilder {
    pub catalog: Catalog,
    pub target: Target,
    pub program: Program,
    pub trace: Trace,
}

impl Default for CaseBuilder {
    fn default() -> Self {
        Self {
            catalog: Catalog::of_tools([]),
            target: Target::default(),
            program: Program::new(Vec::new()),
            trace: Trace::default(),
        }
    }
}

impl CaseBuilder {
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

    /// Adds a request to the mock API, such as `GET /a?b=c`, to the last step.
    pub fn requesting(mut self, line: &str, reply: ApiReply) -> Self {
        let call = ApiCall { request: ApiRequest::of(line), reply, ..ApiCall::default() };
        self.trace.exchanges.last_mut().unwrap().api.push(call);
        self
    }

    pub fn case(&self) -> Case<'_> {
        Case { catalog: &self.catalog, target: &self.target, program: &self.program, trace: &self.trace }
    }
}
