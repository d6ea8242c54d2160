//! What the checks of web APIs share: the calls that made requests, and the values in those requests.

use serde_json::Value;

use crate::base::json;
use crate::base::text::has_word;
use crate::base::uri;
use crate::checks::Case;
use crate::checks::argument::{Argument, arguments};
use crate::model::api::ApiRequest;
use crate::model::catalog::Tool;
use crate::model::trace::Exchange;
use crate::schema::{Kind, Role, Slot};
use crate::tactics::markers::Site;

const MAX_SLOTS_PER_TOOL: usize = 24;
/// A control is at most this many steps away.
pub const NEAR: usize = 16;

/// A call with valid arguments that made requests.
#[derive(Clone, Copy)]
pub struct ApiUse<'a> {
    pub step: usize,
    pub tool: &'a Tool,
    pub exchange: &'a Exchange,
}

/// None where calls overlap, since a request may then be anyone's.
pub fn api_uses<'a>(case: &Case<'a>) -> Vec<ApiUse<'a>> {
    let uses = case
        .calls()
        .filter(|(_, tool, exchange)| !exchange.api.is_empty() && tool.input().is_valid(&exchange.sent));
    uses.filter(|_| !case.program.has_parallel_steps())
        .map(|(step, tool, exchange)| ApiUse { step, tool, exchange })
        .collect()
}

/// The strings that `wanted` picks, of such calls and of the prompts and resource templates that made requests.
pub fn requesting_arguments<'a>(case: &Case<'a>, wanted: impl Fn(&str) -> bool) -> Vec<Argument<'a>> {
    if case.trace.exchanges.iter().all(|it| it.api.is_empty()) || case.program.has_parallel_steps() {
        return Vec::new();
    }
    let mut found = arguments(case, wanted);
    found.retain(|it| {
        let is_valid = it.tool.is_none_or(|tool| tool.input().is_valid(&it.exchange.sent));
        !it.exchange.api.is_empty() && it.slot().is_some() && is_valid
    });
    found
}

/// Whether the place is in a prompt or a resource template, and takes text that is no destination.
pub fn is_text_of_a_form(site: &Site) -> bool {
    site.tool.is_none() && !names_a_destination(None, &site.slot)
}

impl<'a> ApiUse<'a> {
    /// The calls of the same tool that are near enough to be its control.
    pub fn neighbours(self, uses: &[Self]) -> impl Iterator<Item = Self> {
        let start = uses.partition_point(|other| other.step + NEAR < self.step);
        let near = uses[start..].iter().take_while(move |other| other.step <= self.step + NEAR).copied();
        near.filter(move |other| other.step != self.step && other.tool.name == self.tool.name)
    }

    /// The same call where it worked, with no request failing.
    pub fn control(self, uses: &[Self]) -> Option<Self> {
        let working = self.neighbours(uses).filter(|other| {
            other.exchange.sent == self.exchange.sent
                && other.exchange.worked()
                && !other.exchange.api.iter().any(|call| call.reply.is_failure())
        });
        // Tactics put it last. Those before it may have edited replies.
        working.last()
    }
}

/// The arguments that take any text, other than those whose purpose is to say where a request goes.
pub fn text_slots(tool: &Tool) -> impl Iterator<Item = &Slot> {
    let is_open = |slot: &&Slot| matches!(slot.kind, Kind::String | Kind::Any) && !slot.closed;
    tool.input()
        .slots()
        .iter()
        .filter(is_open)
        .filter(|slot| !names_a_destination(Some(tool), slot))
        .take(MAX_SLOTS_PER_TOOL)
}

pub fn names_a_destination(tool: Option<&Tool>, slot: &Slot) -> bool {
    let is_about_the_api = || {
        has_word(&format!("{} {}", slot.name, slot.description), &["api", "endpoint", "route", "url"])
            || tool.is_some_and(|tool| tool.input().slots().iter().any(|other| other.name == "method"))
    };
    matches!(slot.role, Role::Url | Role::Host)
        || slot.name == "route"
        || (slot.role == Role::Path && is_about_the_api())
}

/// Each value in a request's path, query and JSON or form body, decoded, with a name for its place.
pub fn values_in(request: &ApiRequest) -> Vec<(String, String)> {
    let segments = request
        .segments()
        .enumerate()
        .map(|(index, it)| (format!("segment {} of the path", index + 1), uri::decoded(it)));
    let parameters =
        request.parameters().map(|(name, value)| (format!("the query parameter `{name}`"), value));
    let mut values: Vec<_> = segments.chain(parameters).collect();
    if request.header("content-type").is_some_and(|kind| kind.contains("x-www-form-urlencoded")) {
        let fields = form_urlencoded::parse(request.body.as_bytes());
        values.extend(fields.map(|(name, value)| (format!("the form field `{name}`"), value.into_owned())));
    }
    json::visit(&request.json().unwrap_or_default(), &mut |pointer, value| {
        if matches!(value, Value::String(_) | Value::Number(_)) {
            values.push((format!("`{pointer}` in the body"), json::as_text(value).into_owned()));
        }
    });
    values
}

/// The pointer of the argument that is exactly this text.
pub fn place_of(text: &str, exchange: &Exchange) -> Option<String> {
    let mut place = None;
    json::visit(&exchange.sent, &mut |pointer, value| {
        place = place.take().or((value == text).then(|| pointer.to_owned()))
    });
    place
}
