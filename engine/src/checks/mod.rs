//! Oracles read a trace and return violations. They never run anything and never panic on a bug.

#[cfg(test)]
pub mod case_builder;
pub(crate) mod concurrency;
pub mod crash;
pub(crate) mod effects;
mod error_leak;
mod hang;
pub(crate) mod http;
mod output_schema;
pub(crate) mod protocol;
mod provocation;
pub mod round_trip;
mod stdout_noise;
mod tool_poisoning;
mod unhandled_exception;
mod use_after_delete;

use std::cell::LazyCell;

use crate::model::catalog::{Catalog, Tool};
use crate::model::program::{Action, Program, Step};
use crate::model::trace::{Exchange, Trace};
use crate::model::violation::{Check, Severity, Violation};
use crate::target::Target;

/// Past this size, a server may turn a request down by any means short of crashing.
const LARGE_REQUEST_BYTES: usize = 1 << 20;

const BUILT_IN: [fn(&Case) -> Vec<Violation>; 13] = [
    crash::judge,
    hang::judge,
    stdout_noise::judge,
    protocol::judge,
    http::judge,
    output_schema::judge,
    unhandled_exception::judge,
    error_leak::judge,
    tool_poisoning::judge,
    effects::judge,
    concurrency::judge,
    round_trip::judge,
    use_after_delete::judge,
];

/// The verdict of every built-in check.
pub fn built_in(case: &Case) -> Vec<Violation> {
    let provoked = LazyCell::new(|| provocation::provoked_steps(case));
    let is_provoked =
        |violation: &Violation| violation.check == Check::Protocol && provoked.contains(&violation.step);
    BUILT_IN.iter().flat_map(|judge| judge(case)).filter(|violation| !is_provoked(violation)).collect()
}

/// One run of one program, with what is known about the server.
#[derive(Clone, Copy)]
pub struct Case<'a> {
    pub catalog: &'a Catalog,
    pub target: &'a Target,
    pub program: &'a Program,
    pub trace: &'a Trace,
}

/// The verdict depends on the case alone, so that a replay on a fresh server is judged alike. `&mut self`
/// is for caches.
pub trait Oracle {
    fn judge(&mut self, case: &Case) -> Vec<Violation>;
}

impl<F: FnMut(&Case) -> Vec<Violation>> Oracle for F {
    fn judge(&mut self, case: &Case) -> Vec<Violation> {
        self(case)
    }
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

/// The one note for a very large request that ends in silence or an orderly exit.
fn size_limit(case: &Case, index: usize) -> Option<Violation> {
    let bytes = case.trace.exchanges.get(index)?.sent_bytes;
    (bytes > LARGE_REQUEST_BYTES).then(|| {
        let message = "a request over 1 MiB is dropped or ends the connection, without an error";
        let violation = Violation::new(Check::Hang, index, case.subject(index), "size limit", message);
        let violation =
            violation.with_details(format!("the request had {bytes} bytes")).with_severity(Severity::Low);
        Violation { reducible: false, ..violation.for_all_tools() }
    })
}
