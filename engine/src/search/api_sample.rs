//! What is known of a tool that calls a web API, for the tactics and edits that vary its replies.

use super::{Knowledge, Run};
use crate::model::api::{ApiCall, ApiReply};
use crate::model::program::{Program, Step};
use crate::model::trace::Exchange;
use crate::target::Case;

/// The plainest call of a tool that has reached the mock API.
#[derive(Clone, Debug)]
pub struct ApiSample {
    /// It ends in the call.
    pub program: Program,
    pub calls: Vec<ApiCall>,
    pub worked: bool,
    /// Whether the probe saw it set a timer that may be its timeout.
    pub has_deadline: bool,
    pub(super) oddity: usize,
}

impl ApiSample {
    /// If the run reached new code, its ordinary calls that worked with the API, each without replies of its own.
    pub fn new_branches(knowledge: &Knowledge, run: &Run) -> Vec<Program> {
        if !run.reached_new_code() || run.case.program.has_parallel_steps() {
            return Vec::new();
        }
        let mut program = run.case.program.clone();
        program.steps.iter_mut().for_each(|step| step.api.clear());
        let is_fit = |(index, _, exchange): &(usize, _, &Exchange)| {
            exchange.worked()
                && !exchange.api.is_empty()
                && knowledge.is_ordinary(&program.steps[*index], exchange)
        };
        run.case.calls().filter(is_fit).map(|(index, ..)| program.leading_to(index)).collect()
    }

    /// Of a program's last call, if that worked.
    pub fn of_last_call(case: &Case) -> Option<Self> {
        let exchange = case.trace.exchanges.last().filter(|exchange| exchange.worked())?;
        let (calls, has_deadline) = (exchange.api.clone(), !exchange.deadlines.is_empty());
        Some(Self { program: case.program.clone(), calls, worked: true, has_deadline, oddity: 0 })
    }

    pub fn step(&self) -> &Step {
        self.program.steps.last().expect("a sample ends in its call")
    }

    /// What the call needs, and then these in its place.
    pub fn ending_in(&self, steps: impl IntoIterator<Item = Step>) -> Program {
        let mut program = self.program.clone();
        program.steps.pop();
        program.steps.extend(steps);
        program
    }

    pub fn with_replies(&self, api: Vec<ApiReply>) -> Step {
        Step { api, ..self.step().clone() }
    }
}
