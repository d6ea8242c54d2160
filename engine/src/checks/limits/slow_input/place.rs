//! Where a text can be grown: in an argument, or in the mock API's reply.

use serde_json::Value;

use crate::api::{holds_invented_text, is_invented_text, replies_of};
use crate::base::json;
use crate::model::api::{ApiReply, HTML};
use crate::model::catalog::Tool;
use crate::model::program::template::Directive;
use crate::model::program::{Program, Step};
use crate::model::trace::Exchange;
use crate::schema::{Pump, Role};
use crate::search::{ApiSample, Knowledge};
use crate::tactics::markers::Site;
use crate::tactics::protocol::plain_call;

/// Marks the place in a step. It is never sent.
const HOLE: &str = "wallfacerhole";
const INVENTED_TEXT: &str = "text-1";
/// A page of the mock API, for a tool that fetches what it is told to.
const PAGE_URL: &str = "https://api.invalid/page";

pub struct Place {
    /// What the step needs before it.
    setup: Program,
    step: Step,
    /// An ordinary text for the place.
    usual: Value,
    /// `None` in a reply.
    pointer: Option<String>,
}

impl Place {
    fn new(mut setup: Program, usual: Value, pointer: Option<String>) -> Option<Self> {
        let step = setup.steps.pop()?;
        Some(Self { setup, step, usual, pointer })
    }

    /// For [`Self::of_argument`]: the call as it is, and then with the hole.
    pub fn marked(site: &Site) -> Program {
        site.trying([site.value(), HOLE.into()])
    }

    pub fn of_argument(mut marked: Program) -> Option<Self> {
        let mut pointer = None;
        json::visit(marked.steps.last()?.payload()?, &mut |at, node| {
            if node.as_str().is_some_and(|text| text.contains(HOLE)) {
                pointer = Some(at.to_owned());
            }
        });
        let usual = marked.steps.remove(marked.steps.len().checked_sub(2)?);
        let usual = usual.payload()?.pointer(pointer.as_ref()?)?.clone();
        Self::new(marked, usual, pointer)
    }

    /// The same for the same place in another call.
    pub fn identity(&self) -> String {
        let form = self.step.payload().filter(|_| self.step.tool().is_none());
        let form = form.map(|params| format!("{} {}", params["name"], params["uri"]));
        format!("{} {:?} {form:?}", self.subject(), self.pointer)
    }

    /// In each text that we made up, or at the end of a page, where nothing closes what the text opens.
    pub fn in_replies(sample: &ApiSample) -> Option<Self> {
        let mut replies = replies_of(&sample.calls);
        for reply in &mut replies {
            let is_prose = |text: &str| text.contains(' ') || is_invented_text(&text.into());
            match &mut reply.json {
                Some(body) => json::edit_strings(body, &mut |text| {
                    if is_prose(text) {
                        *text = HOLE.into();
                    }
                }),
                None if reply.media_type.contains("xml") => {
                    reply.text = reply.text.replace(INVENTED_TEXT, HOLE)
                }
                None if !reply.text.is_empty() => reply.text += HOLE,
                None => {}
            }
        }
        let has_hole =
            |it: &ApiReply| it.text.contains(HOLE) || it.json.iter().any(|body| json::mentions(body, HOLE));
        replies.iter().any(has_hole).then_some(())?;
        Self::new(sample.ending_in([sample.with_replies(replies)]), INVENTED_TEXT.into(), None)
    }

    pub fn in_fetched_page(tool: &Tool, knowledge: &Knowledge) -> Option<Self> {
        let slot = tool.input().slots().iter().find(|slot| slot.role == Role::Url && !slot.closed)?;
        let mut program = plain_call(knowledge, tool);
        let step = program.steps.last_mut()?;
        step.api = vec![ApiReply::text(
            200,
            HTML,
            &format!("<!doctype html><html><body><h1>heading-1</h1><p>{HOLE}"),
        )];
        tool.input().set(step.payload_mut()?, &slot.pointer, PAGE_URL.into());
        Self::new(program, INVENTED_TEXT.into(), None)
    }

    pub fn subject(&self) -> &str {
        self.step.subject()
    }

    pub fn is_in_a_reply(&self) -> bool {
        self.pointer.is_none()
    }

    pub fn usual_text(&self) -> &str {
        self.usual.as_str().unwrap_or_default()
    }

    /// Whether a text that the server matched against a pattern seems to have come from here.
    pub fn is_source_of(&self, matched: &str, exchange: &Exchange) -> bool {
        let Some(pointer) = &self.pointer else { return holds_invented_text(matched) };
        let sent = exchange.sent.pointer(pointer).and_then(Value::as_str).unwrap_or_default().to_lowercase();
        let matched = matched.to_lowercase();
        !sent.is_empty() && !matched.is_empty() && (sent.contains(&matched) || matched.contains(&sent))
    }

    pub fn usual_step(&self) -> Step {
        self.step_with(self.usual_text(), |_, _| self.usual.clone())
    }

    pub fn pumped(&self, pump: &Pump, times: usize) -> Step {
        let text = format!("{}{}{}", pump.start, pump.unit.repeat(times), Pump::ENDING);
        self.step_with(&text, |before, after| {
            let repeated = Directive::Repeat { of: pump.unit.as_str().into(), times }.into();
            let (start, ending) = (format!("{before}{}", pump.start), format!("{}{after}", Pump::ENDING));
            Directive::Join(vec![start.into(), repeated, ending.into()]).into()
        })
    }

    /// A reply gets the text itself. An argument gets a template, made from what stands before and after the hole.
    fn step_with(&self, text: &str, template: impl Fn(&str, &str) -> Value) -> Step {
        let mut step = self.step.clone();
        for reply in &mut step.api {
            reply.text = reply.text.replace(HOLE, text);
            reply
                .json
                .iter_mut()
                .for_each(|body| json::edit_strings(body, &mut |it| *it = it.replace(HOLE, text)));
        }
        if let Some(place) =
            self.pointer.as_ref().and_then(|pointer| step.payload_mut()?.pointer_mut(pointer))
            && let Some((before, after)) = place.as_str().and_then(|it| it.split_once(HOLE))
        {
            *place = template(before, after);
        }
        step
    }

    pub fn program(&self, steps: impl IntoIterator<Item = Step>) -> Program {
        Program::new(self.setup.steps.iter().cloned().chain(steps).collect())
    }
}
