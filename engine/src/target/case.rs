//! What an oracle judges and a tactic learns from.

use super::Target;
use crate::model::catalog::{Catalog, Tool};
use crate::model::program::{Action, Program, Step};
use crate::model::trace::{Exchange, Trace};

/// One run of one program, with what is known about the server.
#[derive(Clone, Copy)]
pub struct Case<'a> {
    pub catalog: &'a Catalog,
    pub target: &'a Target,
    pub program: &'a Program,
    pub trace: &'a Trace,
}

impl<'a> Case<'a> {
    /// The steps that were sent, each with its position and what came of it.
    pub fn steps(&self) -> impl Iterator<Item = (usize, &'a Step, &'a Exchange)> + use<'a> {
        let pairs = self.program.steps.iter().zip(&self.trace.exchanges).enumerate();
        pairs
            .filter(|(_, (_, exchange))| exchange.was_sent())
            .map(|(index, (step, exchange))| (index, step, exchange))
    }

    /// The calls that were sent to tools in the catalog.
    pub fn calls(&self) -> impl Iterator<Item = (usize, &'a Tool, &'a Exchange)> + use<'a> {
        let catalog = self.catalog;
        self.steps()
            .filter_map(move |(index, step, exchange)| Some((index, catalog.tool(step.tool()?)?, exchange)))
    }

    /// What a violation on this step is filed under. A tool that does not exist cannot be to blame.
    pub fn subject(&self, index: usize) -> &'a str {
        match self.program.steps.get(index) {
            Some(step) if step.tool().is_some_and(|name| self.catalog.tool(name).is_none()) => "tools/call",
            Some(Step { action: Action::Request { method, params }, .. }) if method == "tools/call" => {
                // Arguments that are no object never reach the tool.
                let reaches_it = params.get("arguments").is_none_or(|arguments| arguments.is_object());
                params["name"]
                    .as_str()
                    .filter(|name| reaches_it && self.catalog.tool(name).is_some())
                    .unwrap_or(method)
            }
            Some(step) => step.subject(),
            None => "(idle)",
        }
    }
}
