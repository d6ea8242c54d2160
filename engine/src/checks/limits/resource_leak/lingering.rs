//! A stdio server that runs on after its input has ended. Each client that goes away then leaves an orphan.

use std::time::Duration;

use arbitrary::Unstructured;

use super::was_kept_from_a_service;
use crate::checks::Case;
use crate::model::program::{Action, Client, Closing, Program, Step};
use crate::model::usage::{Measure, TIME_TO_EXIT};
use crate::model::violation::{Check, Violation};
use crate::search::{Entry, Focus, Knowledge, Proposal, Run, Tactic};
use crate::tactics::protocol::liveness;

pub static TACTIC: Entry = Entry {
    name: "end-of-input",
    order: 14,
    weight: 5,
    focus: Focus::Protocol,
    start: || Box::new(EndOfInput::default()),
};

/// A shorter run would pay for a start, and be over before the wait is.
const RUNS_BEFORE: usize = 100;
/// A polite close that takes this long has ended in a signal.
const SLOW_EXIT: Duration = Duration::from_secs(1);
const MOST_CALLS: usize = 16;

pub fn judge(case: &Case) -> Option<Violation> {
    let (index, _, exchange) =
        case.steps().last().filter(|(_, step, _)| matches!(step.action, Action::Close { .. }))?;
    // It may be trying to send its last data.
    let is_busy = !exchange.api.is_empty() || was_kept_from_a_service(exchange);
    if exchange.holdings.is_none() || is_busy || case.trace.broke_down() {
        return None;
    }
    let message = "the server keeps running after the end of its input";
    let details = format!("it had not exited {} s after its stdin was closed", TIME_TO_EXIT.as_secs());
    let violation =
        Violation::new(Check::ResourceLeak, index, case.subject(index), "outlives its input", message);
    Some(Violation { reducible: false, ..violation.with_details(details) })
}

/// Closes the input of the search's own server once. If that does not end it soon, the long wait runs aside.
#[derive(Default)]
struct EndOfInput {
    runs: usize,
    has_closed: bool,
    waiting: Vec<Program>,
}

fn close() -> Step {
    Action::Close { close: Closing::Politely }.into()
}

impl Tactic for EndOfInput {
    fn propose(&mut self, knowledge: &Knowledge, _: &mut Unstructured) -> Option<Proposal> {
        if let Some(program) = self.waiting.pop() {
            return Some(Proposal { runs_aside: true, ..program.into() });
        }
        let is_due = !self.has_closed && self.runs >= RUNS_BEFORE && !knowledge.transport.shares_process;
        self.has_closed |= is_due;
        is_due.then(|| Program::new(vec![liveness(knowledge), close()]).into())
    }

    fn is_urgent(&self) -> bool {
        !self.waiting.is_empty()
    }

    fn observe(&mut self, knowledge: &Knowledge, run: &Run) {
        self.runs += 1;
        if !run.own || run.case.trace.exchanges.last().is_none_or(|close| close.elapsed < SLOW_EXIT) {
            return;
        }
        // What holds it may be there from the start, or come of a call.
        for calls in [MOST_CALLS, 0] {
            let mut program = Program::from(Step::from(Action::Open { client: Client::default() }));
            let tools = knowledge.tools().filter_map(|tool| knowledge.working(&tool.name).first());
            tools.take(calls).for_each(|call| _ = program.append(call));
            program.push(close().measuring(Measure::Holdings));
            self.waiting.push(Program::new(program.steps));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::api::ApiReply;
    use crate::model::trace::Outcome;
    use crate::target::case_builder::CaseBuilder;

    #[test]
    fn a_server_that_is_still_there_and_idle_lingers() {
        let closed = |is_still_there: bool| {
            let mut built =
                CaseBuilder::default().with_step(close().measuring(Measure::Holdings), Outcome::Sent);
            built.trace.exchanges[0].holdings = is_still_there.then(Box::default);
            built
        };
        let flushing = closed(true).requesting("POST /events", ApiReply::default());
        assert_eq!(
            [closed(true), closed(false), flushing].map(|it| judge(&it.case()).is_some()),
            [true, false, false]
        );
    }
}
