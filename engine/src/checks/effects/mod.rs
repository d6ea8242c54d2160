//! The checks whose evidence is a marker that took effect, or a change that the sandbox saw.
//!
//! Their controls, such as the plain form that a tool refuses, are steps of the same program.

mod argument_injection;
mod command_injection;
mod false_annotation;
mod outbound_request;
mod path_escape;
mod secret_leak;
mod sql_injection;
#[cfg(test)]
mod tests;

use crate::base::json;
use crate::base::text::{name_words, shorten};
use crate::checks::Case;
use crate::model::catalog::Tool;
use crate::model::program::Step;
use crate::model::trace::Exchange;
use crate::model::violation::{Check, Violation};
use crate::schema::Slot;

pub fn judge(case: &Case) -> Vec<Violation> {
    let checks = [
        path_escape::judge,
        command_injection::judge,
        argument_injection::judge,
        sql_injection::judge,
        outbound_request::judge,
        secret_leak::judge,
        false_annotation::judge,
    ];
    let mut violations: Vec<Violation> = Vec::new();
    for violation in checks.iter().flat_map(|judge| judge(case)) {
        if violations.iter().all(|known| known.id() != violation.id()) {
            violations.push(violation);
        }
    }
    violations
}

/// One string that a step sent.
struct Argument<'a> {
    step: usize,
    subject: &'a str,
    tool: Option<&'a Tool>,
    exchange: &'a Exchange,
    pointer: String,
    text: String,
}

/// The strings of the program that `wanted` picks, in the order that they were sent.
fn arguments<'a>(case: &Case<'a>, wanted: impl Fn(&str) -> bool) -> Vec<Argument<'a>> {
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

fn was_sent(case: &Case, text: &str) -> bool {
    case.trace.exchanges.iter().any(|exchange| json::mentions(&exchange.sent, text))
}

fn replied_with(exchange: &Exchange, text: &str) -> bool {
    exchange.reply().is_some_and(|reply| json::mentions(reply, text))
}

fn file_name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}

/// Whether `path` is `directory` or lies in it.
fn is_within(path: &str, directory: &str) -> bool {
    path.strip_prefix(directory).is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
}

impl Argument<'_> {
    fn slot(&self) -> Option<&Slot> {
        self.tool?.input().slot_at(&self.pointer)
    }

    /// A key that the schema does not list is ours, and must not get into a bug's identity.
    fn name(&self) -> &str {
        match self.slot() {
            Some(slot) => &slot.name,
            None if self.tool.is_some() => "an argument",
            None => json::last_key(&self.pointer),
        }
    }

    fn name_has(&self, words: &[&str]) -> bool {
        name_words(self.name()).iter().any(|word| words.contains(&word.as_str()))
    }

    fn is_in_place_of(&self, other: &Self) -> bool {
        self.subject == other.subject && self.pointer == other.pointer
    }

    /// A violation that this argument triggered, with what was seen.
    fn violation(&self, case: &Case, check: Check, cause: &str, message: String, seen: &str) -> Violation {
        let details = format!("sent {:?} as `{}`; {seen}", shorten(&self.text, 300), self.name());
        Violation::new(check, self.step, self.subject, cause, message)
            .with_details(case.target.portable(&details))
    }
}
