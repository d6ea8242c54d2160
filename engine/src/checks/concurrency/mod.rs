//! `lost-update` and `session-leak`: what goes wrong only when calls overlap or clients share a server.

mod counter;
mod lost_write;
pub mod marks;
mod misrouting;
mod shared_data;
#[cfg(test)]
mod tests;

pub use self::counter::numbers;
use super::Case;
use crate::model::program::{Action, Step};
use crate::model::trace::Exchange;
use crate::model::violation::Violation;

/// A lost write and a lost count in one tool are the same missing lock.
const LOST_UPDATE: &str = "overlapping calls lose an update";

pub fn judge(case: &Case) -> Vec<Violation> {
    if case.program.steps.len() < 2 || case.trace.exit.is_some() {
        return Vec::new();
    }
    let steps = &case.program.steps;
    let spans_sessions = steps.windows(2).any(|pair| pair[0].session != pair[1].session);
    let may_count = steps.iter().any(|step| matches!(step.action, Action::Wait { .. }));
    if !spans_sessions && !may_count && !case.steps().any(|(.., exchange)| marks::may_be_in(&exchange.sent)) {
        return Vec::new();
    }
    let requests = requests(case);
    let mut violations = Vec::new();
    violations.extend(lost_write::judge(&requests).or_else(|| counter::judge(case, &requests)));
    if spans_sessions {
        violations.extend(misrouting::judge(case, &requests).or_else(|| shared_data::judge(case, &requests)));
    }
    violations
}

/// Whether a reply went astray between sessions, which leaves its request unanswered.
pub fn is_misrouted(case: &Case) -> bool {
    misrouting::judge(case, &requests(case)).is_some()
}

/// A step that was sent and awaited a reply.
struct Request<'a> {
    index: usize,
    step: &'a Step,
    exchange: &'a Exchange,
    /// Requests of one group were in flight together.
    group: usize,
    /// The marks that it sent.
    marks: Vec<String>,
}

impl Request<'_> {
    /// A mark of the other request that this one's reply holds, though this one did not send it.
    fn shown_mark<'a>(&self, other: &'a Request) -> Option<&'a String> {
        other.marks.iter().find(|mark| !self.marks.contains(mark) && self.reply_holds(mark))
    }

    fn shows(&self, other: &Request) -> bool {
        self.shown_mark(other).is_some()
    }

    fn reply_holds(&self, mark: &str) -> bool {
        self.exchange.reply().is_some_and(|reply| crate::base::json::mentions(reply, mark))
    }

    /// Whether it asks the same of the server as the other.
    fn repeats(&self, other: &Request) -> bool {
        self.step.subject() == other.step.subject() && self.exchange.sent == other.exchange.sent
    }
}

fn requests<'a>(case: &Case<'a>) -> Vec<Request<'a>> {
    let mut group = 0;
    let awaiting = case.steps().filter(|(_, step, _)| step.awaits_reply());
    awaiting
        .map(|(index, step, exchange)| {
            let request = Request { index, step, exchange, group, marks: marks::find(&exchange.sent) };
            group += usize::from(!step.parallel);
            request
        })
        .collect()
}
