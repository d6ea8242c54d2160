//! The requests of a program with the marks that each sent, for the checks of overlapping calls and sessions.

use crate::checks::Case;
use crate::model::program::Step;
use crate::model::trace::Exchange;
use crate::tactics::races::marks;

/// A step that was sent and awaited a reply.
pub struct Request<'a> {
    pub index: usize,
    pub step: &'a Step,
    pub exchange: &'a Exchange,
    /// Requests of one group were in flight together.
    pub group: usize,
    /// The marks that it sent.
    pub marks: Vec<String>,
}

impl Request<'_> {
    /// A mark of the other request that this one's reply holds, though this one did not send it.
    pub fn shown_mark<'a>(&self, other: &'a Request) -> Option<&'a String> {
        other.marks.iter().find(|mark| !self.marks.contains(mark) && self.reply_holds(mark))
    }

    pub fn shows(&self, other: &Request) -> bool {
        self.shown_mark(other).is_some()
    }

    pub fn reply_holds(&self, mark: &str) -> bool {
        self.exchange.reply().is_some_and(|reply| crate::base::json::mentions(reply, mark))
    }

    /// Whether it asks the same of the server as the other.
    pub fn repeats(&self, other: &Request) -> bool {
        self.step.subject() == other.step.subject() && self.exchange.sent == other.exchange.sent
    }
}

pub fn requests<'a>(case: &Case<'a>) -> Vec<Request<'a>> {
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
