//! Which of the server's sleeps the probe cuts short.

use std::time::Duration;

use wallfacer_engine::model::program::Step;

use super::Executor;
use crate::world::StepInput;

const LONGEST_BACK_OFF: Duration = Duration::from_secs(60);
/// A rate limiter keeps a tool waiting before its first request, when it is not yet known to use the API.
const LONGEST_RATE_LIMIT: Duration = Duration::from_secs(5);

impl Executor {
    /// Comes before a step's message is sent, or a session is opened. `searching` is the step, if it is the search's.
    pub(super) fn begin_step(&mut self, input: &StepInput, searching: Option<&Step>) {
        self.server.world.begin_step(input);
        // A race or a cancellation needs the call to last, and outside the sandbox a pause may spare a real service.
        let untimed = searching
            .filter(|_| self.server.confined && !input.overlaps)
            .filter(|step| step.awaits_reply() && !step.parallel && step.api.is_empty());
        let longest = match self.server.mock_api.as_ref().is_some_and(|api| api.lock().may_hurry()) {
            true => LONGEST_BACK_OFF,
            false => untimed.map_or(Duration::ZERO, |step| self.longest_pause_of(step)),
        };
        self.server.probe.iter_mut().for_each(|probe| probe.hurry(longest));
    }

    /// The longest sleep that this step may be waiting for.
    fn longest_pause_of(&self, step: &Step) -> Duration {
        let has_used_the_api = self.server.mock_api.as_ref().is_some_and(|api| api.lock().requests() > 0);
        let habit = self.deadlines.habit(step.subject());
        if has_used_the_api && step.tool().is_some() { habit.max(LONGEST_RATE_LIMIT) } else { habit }
    }
}
