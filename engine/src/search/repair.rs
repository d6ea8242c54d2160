//! No stored or mutated program is trusted. This is the one place that makes it fit to run.

use super::Knowledge;
use crate::model::catalog::{Catalog, Tool};
use crate::model::program::{Action, Program, UNKNOWN_TOOL};
use crate::schema::harmless;

pub const LONGEST_WAIT_MS: u64 = 5000;

/// Drops calls to tools that are gone or left out of this run, and steps whose references lead nowhere.
pub fn fit(stored: &Program, knowledge: &Knowledge) -> Program {
    let is_callable = |name: &str| name == UNKNOWN_TOOL || knowledge.tools().any(|tool| tool.name == name);
    stored.retaining(|index| stored.steps[index].tool().is_none_or(is_callable))
}

/// Points every URL in the program at our own listener or a reserved name, and cuts long pauses short.
pub fn defuse(program: &mut Program, catalog: &Catalog) {
    for step in &mut program.steps {
        if let Action::Wait { milliseconds } = &mut step.action {
            *milliseconds = LONGEST_WAIT_MS.min(*milliseconds);
        }
        let schema = step.tool().and_then(|name| catalog.tool(name)).map(Tool::input);
        for (position, template) in step.templates_mut().enumerate() {
            harmless::defuse(schema.filter(|_| position == 0), template);
        }
    }
}
