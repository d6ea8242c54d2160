//! The strings that a program sent, among which an oracle looks for its markers and their controls.

use crate::base::json;
use crate::base::text::{has_word, shorten};
use crate::checks::Case;
use crate::model::catalog::Tool;
use crate::model::program::Step;
use crate::model::trace::Exchange;
use crate::model::violation::{Check, Violation};
use crate::schema::Slot;

/// One string that a step sent.
pub struct Argument<'a> {
    pub step: usize,
    pub subject: &'a str,
    pub tool: Option<&'a Tool>,
    pub exchange: &'a Exchange,
    pub pointer: String,
    pub text: String,
}

/// The strings of the program that `wanted` picks, in the order that they were sent.
pub fn arguments<'a>(case: &Case<'a>, wanted: impl Fn(&str) -> bool) -> Vec<Argument<'a>> {
    let mut found = Vec::new();
    // A call that is spelled out as a request would be judged without regard to its tool's purpose.
    let is_judged = |index: usize, step: &Step| step.awaits_reply() && case.subject(index) != "tools/call";
    for (step, action, exchange) in case.steps().filter(|(index, step, _)| is_judged(*index, step)) {
        json::visit(&exchange.sent, &mut |pointer, value| {
            if let Some(text) = value.as_str().filter(|text| wanted(text)) {
                let tool = action.tool().and_then(|name| case.catalog.tool(name));
                let (pointer, text) = (pointer.to_owned(), text.to_owned());
                found.push(Argument { step, subject: case.subject(step), tool, exchange, pointer, text });
            }
        });
    }
    found
}

pub fn was_sent(case: &Case, text: &str) -> bool {
    case.trace.exchanges.iter().any(|exchange| json::mentions(&exchange.sent, text))
}

pub fn replied_with(exchange: &Exchange, text: &str) -> bool {
    exchange.reply().is_some_and(|reply| json::mentions(reply, text))
}

pub fn file_name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}

/// Whether `path` is `directory` or lies in it.
pub fn is_within(path: &str, directory: &str) -> bool {
    path.strip_prefix(directory).is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
}

impl Argument<'_> {
    pub fn slot(&self) -> Option<&Slot> {
        self.tool?.input().slot_at(&self.pointer)
    }

    /// A key that the schema does not list is ours, and must not get into a bug's identity.
    pub fn name(&self) -> &str {
        match self.slot() {
            Some(slot) => &slot.name,
            None if self.tool.is_some() => "an argument",
            None => json::last_key(&self.pointer),
        }
    }

    pub fn name_has(&self, words: &[&str]) -> bool {
        has_word(self.name(), words)
    }

    pub fn is_in_place_of(&self, other: &Self) -> bool {
        self.subject == other.subject && self.pointer == other.pointer
    }

    /// Whether the two calls are the same but for this argument, so that nothing else explains their replies.
    pub fn is_all_that_differs_from(&self, other: &Self) -> bool {
        self.is_in_place_of(other) && {
            let mut sent = self.exchange.sent.clone();
            sent.pointer_mut(&self.pointer).into_iter().for_each(|text| *text = other.text.as_str().into());
            sent == other.exchange.sent
        }
    }

    /// A violation that this argument triggered, with what was seen.
    pub fn violation(
        &self,
        case: &Case,
        check: Check,
        cause: &str,
        message: String,
        seen: &str,
    ) -> Violation {
        let details = format!("sent {:?} as `{}`; {seen}", shorten(&self.text, 300), self.name());
        Violation::new(check, self.step, self.subject, cause, message)
            .with_details(case.target.portable(&details))
    }
}
