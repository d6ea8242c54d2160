//! The strings that a program sent, among which an oracle looks for its markers and their controls.

use std::borrow::Cow;
use std::rc::Rc;

use serde_json::Value;

use crate::base::text::{has_word, shorten};
use crate::base::{json, uri};
use crate::checks::Case;
use crate::model::catalog::Tool;
use crate::model::program::Step;
use crate::model::trace::Exchange;
use crate::model::violation::{Check, Violation};
use crate::schema::Slot;
use crate::tactics::protocol::forms::Filled;

/// One string that a step sent: in a tool's or a prompt's arguments, or as a variable of a resource template.
pub struct Argument<'a> {
    pub step: usize,
    pub subject: &'a str,
    pub tool: Option<&'a Tool>,
    pub exchange: &'a Exchange,
    /// In [`Self::values`].
    pub pointer: String,
    pub text: String,
    form: Option<Rc<Filled<'a>>>,
    slot: Option<Cow<'a, Slot>>,
}

/// The strings of the program that `wanted` picks, in the order that they were sent.
pub fn arguments<'a>(case: &Case<'a>, wanted: impl Fn(&str) -> bool) -> Vec<Argument<'a>> {
    let mut found = Vec::new();
    // A call that is spelled out as a request would be judged without regard to its tool's purpose.
    let is_judged = |index: usize, step: &Step| step.awaits_reply() && case.subject(index) != "tools/call";
    for (step, action, exchange) in case.steps().filter(|(index, step, _)| is_judged(*index, step)) {
        let form = Filled::of(case.catalog, action, &exchange.sent).map(Rc::new);
        json::visit(form.as_ref().map_or(&exchange.sent, |form| &form.values), &mut |pointer, value| {
            if let Some(text) = value.as_str().filter(|text| wanted(text)) {
                let tool = action.tool().and_then(|name| case.catalog.tool(name));
                let slot = match &form {
                    Some(form) => form.slot(json::last_key(pointer)).map(Cow::Owned),
                    None => tool.and_then(|tool| slot_for(tool, pointer)).map(Cow::Borrowed),
                };
                let (pointer, text, form) = (pointer.to_owned(), text.to_owned(), form.clone());
                found.push(Argument {
                    step,
                    subject: case.subject(step),
                    tool,
                    exchange,
                    pointer,
                    text,
                    form,
                    slot,
                });
            }
        });
    }
    found
}

/// A list that stands in for a text is that text's argument.
fn slot_for<'a>(tool: &'a Tool, pointer: &str) -> Option<&'a Slot> {
    tool.input().slot_at(pointer).or_else(|| tool.input().slot_at(pointer.strip_suffix("/0")?))
}

pub fn was_sent(case: &Case, text: &str) -> bool {
    let is_encoded_in = |uri: &str| uri.contains('%') && uri::decoded(uri).contains(text);
    let mut payloads = case.trace.exchanges.iter().map(|exchange| &exchange.sent);
    payloads.any(|sent| json::mentions(sent, text) || sent["uri"].as_str().is_some_and(is_encoded_in))
}

pub fn replied_with(exchange: &Exchange, text: &str) -> bool {
    exchange.reply().is_some_and(|reply| json::mentions(reply, text))
}

/// Whether `path` is `directory` or lies in it.
pub fn is_within(path: &str, directory: &str) -> bool {
    path.strip_prefix(directory).is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
}

impl Argument<'_> {
    pub fn slot(&self) -> Option<&Slot> {
        self.slot.as_deref()
    }

    /// All the arguments or variables of its request.
    pub fn values(&self) -> &Value {
        self.form.as_ref().map_or(&self.exchange.sent, |form| &form.values)
    }

    pub fn description(&self) -> &str {
        self.slot().map_or("", |slot| &slot.description)
    }

    /// A key that the schema does not list is ours, and must not get into a bug's identity.
    pub fn name(&self) -> &str {
        match self.slot() {
            Some(slot) => &slot.name,
            None if self.tool.is_some() || self.form.is_some() => "an argument",
            None => json::last_key(&self.pointer),
        }
    }

    pub fn name_has(&self, words: &[&str]) -> bool {
        has_word(self.name(), words)
    }

    /// Whether both went to the same tool, prompt or template.
    pub fn is_beside(&self, other: &Self) -> bool {
        self.subject == other.subject
            && self.form.as_ref().map(|it| it.name) == other.form.as_ref().map(|it| it.name)
    }

    pub fn is_in_place_of(&self, other: &Self) -> bool {
        self.is_beside(other) && self.pointer == other.pointer
    }

    /// Whether the two calls are the same but for this argument, so that nothing else explains their replies.
    pub fn is_all_that_differs_from(&self, other: &Self) -> bool {
        self.is_in_place_of(other) && {
            let mut sent = self.values().clone();
            sent.pointer_mut(&self.pointer).into_iter().for_each(|text| *text = other.text.as_str().into());
            sent == *other.values()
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
        let violation = Violation::new(check, self.step, self.subject, cause, message)
            .with_details(case.target.portable(&details));
        let Some(form) = &self.form else { return violation };
        // All prompts share one subject, and so do all templates. Their ids once held nothing more.
        let former = if cause == self.name() && !form.is_prompt { "uri" } else { cause };
        Violation {
            cause: format!("{} {cause}", form.name),
            message: format!("in `{}`, {}", form.name, violation.message),
            former_ids: vec![Violation::new(check, self.step, self.subject, former, "").id()],
            ..violation
        }
    }
}
