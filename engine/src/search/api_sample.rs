//! What is known of a tool that calls a web API, for the tactics and edits that vary its replies.

use crate::model::api::{ApiCall, ApiReply};
use crate::model::program::{Program, Step};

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
