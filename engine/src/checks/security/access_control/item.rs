//! Something that one user made, and the listings that may show it to a user.

use serde_json::{Value, json};

use crate::base::json;
use crate::checks::Case;
use crate::lexicon::purpose::{Purpose, Verb};
use crate::lexicon::role::Role;
use crate::model::catalog::{Catalog, Tool};
use crate::model::program::Step;
use crate::model::trace::Exchange;
use crate::schema::{Kind, Slot};
use crate::search::marked_text::{MARKER_LENGTH, marked_texts};
pub use crate::tactics::records::meaning::share_a_noun;

const MAX_LISTINGS: usize = 8;
/// Listings whose names have no verb.
const LISTING_WORDS: [&str; 7] = ["my", "mine", "all", "feed", "timeline", "inbox", "history"];

#[derive(Clone, Copy)]
pub struct Call<'a> {
    pub index: usize,
    pub tool: &'a Tool,
    pub step: &'a Step,
    pub exchange: &'a Exchange,
}

/// The calls that were sent, less those that overlap others.
pub fn calls<'a>(case: &Case<'a>) -> Vec<Call<'a>> {
    let steps = &case.program.steps;
    let calls =
        case.calls().map(|(index, tool, exchange)| Call { index, tool, step: &steps[index], exchange });
    calls.filter(|call| !call.step.parallel && (call.index == 0 || !steps[call.index - 1].parallel)).collect()
}

impl Call<'_> {
    pub fn asks_the_same_as(&self, other: &Call) -> bool {
        self.tool.name == other.tool.name && self.exchange.sent == other.exchange.sent
    }

    pub fn has_word(&self, word: &str) -> bool {
        has_word(&self.exchange.reply_text(), word)
    }
}

pub fn has_word(text: &str, word: &str) -> bool {
    let is_edge = |next: Option<char>| next.is_none_or(|next| !next.is_alphanumeric());
    !word.is_empty()
        && text.match_indices(word).any(|(start, _)| {
            is_edge(text[..start].chars().next_back()) && is_edge(text[start + word.len()..].chars().next())
        })
}

pub struct Item {
    /// The marked texts that it was made with.
    texts: Vec<String>,
}

impl Item {
    pub fn made_by(write: &Exchange) -> Self {
        Self { texts: marked_texts(&write.sent).into_iter().map(|(_, text)| text).collect() }
    }

    pub fn is_marked(&self) -> bool {
        !self.texts.is_empty()
    }

    /// Whether the reply has more of its text than the call itself sent.
    pub fn is_quoted_by(&self, exchange: &Exchange) -> bool {
        let reply = exchange.reply_text();
        self.texts.iter().any(|text| {
            let mut telling = [&text[..MARKER_LENGTH], text].into_iter();
            telling.any(|part| !json::mentions(&exchange.sent, part) && reply.contains(part))
        })
    }

    /// The calls by which a user could come across it without knowing its id, the likeliest first.
    pub fn listings(&self, writer: &Tool, catalog: &Catalog) -> Vec<Step> {
        let mut tools: Vec<&Tool> = catalog.tools.iter().filter(|tool| only_reads(tool)).collect();
        tools.sort_by_key(|tool| (!share_a_noun(tool, writer), tool.verb() == Some(Verb::Read)));
        let listing = |tool: &Tool| Some(Step::call(&tool.name, self.arguments_to_list(tool)?));
        tools.into_iter().filter_map(listing).take(MAX_LISTINGS).collect()
    }

    fn arguments_to_list(&self, tool: &Tool) -> Option<Value> {
        match required_slots(tool)[..] {
            [] => Some(json!({})),
            [query] if tool.verb() == Some(Verb::List) && query.kind == Kind::String && !query.closed => {
                let marker = &self.texts.first().filter(|_| query.role != Role::Id)?[..MARKER_LENGTH];
                Some(json!({&query.name: marker}))
            }
            _ => None,
        }
    }
}

pub fn required_slots(tool: &Tool) -> Vec<&Slot> {
    tool.input().slots().iter().filter(|slot| slot.required && slot.pointer.rfind('/') == Some(0)).collect()
}

pub fn only_reads(tool: &Tool) -> bool {
    tool.purpose() == Purpose::Read
        || tool.verb().map_or_else(|| tool.name_has(&LISTING_WORDS), |verb| !verb.changes_something())
}

pub fn is_login_or_logout(tool: &Tool) -> bool {
    matches!(tool.verb(), Some(Verb::Login | Verb::Logout))
}

/// Whether its job is to change the thing that it is given. Paying into another's account changes it too, by right.
pub fn is_an_editor(tool: &Tool) -> bool {
    const OWNERS_VERBS: [&str; 12] = [
        "archive", "assign", "cancel", "close", "complete", "disable", "mark", "publish", "refund", "reset",
        "share", "toggle",
    ];
    matches!(tool.verb(), Some(Verb::Update | Verb::Delete))
        || (!only_reads(tool) && tool.name_has(&OWNERS_VERBS))
}
