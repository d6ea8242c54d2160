//! How a tool or a list of the protocol is asked for a page.

use serde_json::Value;

use super::meaning::{is_at_the_top, is_number};
use crate::base::json;
use crate::base::text::{has_word, name_words};
use crate::model::catalog::Tool;
use crate::model::program::template::{Directive, words};
use crate::model::trace::Exchange;
use crate::schema::{Kind, Role, Slot};

const SIZES: &str = "limit pagesize perpage maxresults maxitems numresults count size first top take max pagelimit itemsperpage";
const OFFSETS: &str = "offset skip start startindex startat";
const PAGE_NUMBERS: &str = "page pagenumber pagenum pageno pageindex";
const CURSORS: &str = "after marker continuation startingafter";

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Style {
    Cursor,
    Offset,
    PageNumber,
}

#[derive(Clone)]
pub struct Pager {
    pub style: Style,
    pub position: Slot,
    pub size: Option<Slot>,
}

impl Pager {
    pub fn of(tool: &Tool) -> Option<Self> {
        let is_named =
            |slot: &Slot, names: &str| names.split(' ').any(|it| it == name_words(&slot.name).concat());
        let slots = || tool.input().slots().iter().filter(|slot| is_at_the_top(slot));
        let (style, position) = slots().find_map(|slot| {
            let style = match () {
                () if slot.role == Role::Cursor || is_named(slot, CURSORS) => Style::Cursor,
                () if is_number(slot) && is_named(slot, OFFSETS) => Style::Offset,
                () if is_number(slot) && is_named(slot, PAGE_NUMBERS) => Style::PageNumber,
                () => return None,
            };
            Some((style, slot.clone()))
        })?;
        let size = slots().find(|slot| is_number(slot) && is_named(slot, SIZES)).cloned();
        Some(Self { style, position, size })
    }

    pub fn of_protocol() -> Self {
        let position = Slot { pointer: "/cursor".into(), ..Slot::named("cursor", Kind::String) };
        Self { style: Style::Cursor, position, size: None }
    }
}

/// The cursor for the next page, and a reference to its place in the reply of this step.
pub fn next_cursor(page: &Exchange, step: usize) -> Option<(Value, Directive)> {
    let mut found = Vec::new();
    json::visit_embedded(page.result()?, &mut |pointer, value| {
        let key = json::last_key(pointer);
        let reference = |word| Directive::Result { step, path: pointer.to_owned(), word };
        let is_next = has_word(key, &["next", "end", "continuation"]);
        let is_a_token =
            value.is_number() || value.as_str().is_some_and(|it| !it.is_empty() && !it.contains("://"));
        let is_in_an_item = pointer.split('/').skip(3).any(|token| token.parse::<usize>().is_ok());
        let is_a_cursor = has_word(key, &["cursor", "token", "after", "marker"]) || key == "next";
        if is_a_token && is_a_cursor && !is_in_an_item && (is_next || key == "cursor") {
            // A bare `cursor` may be the one that was sent.
            if is_next || !page.sent.as_object().is_some_and(|sent| sent.values().any(|it| it == value)) {
                found.push((!is_next, value.clone(), reference(None)));
            }
        } else if let Some(text) = value.as_str().filter(|_| key == "text") {
            let words: Vec<&str> = words(text).collect();
            let is_label = |word: &&str| has_word(word, &["cursor", "token"]);
            let token =
                words.iter().rposition(is_label).and_then(|label| Some((label + 1, *words.get(label + 1)?)));
            let token = token.filter(|(_, word)| word.len() > 10 || !word.chars().all(char::is_alphabetic));
            found.extend(token.map(|(index, word)| (true, word.into(), reference(Some(index)))));
        }
    });
    found.into_iter().min_by_key(|(is_doubtful, ..)| *is_doubtful).map(|(_, cursor, place)| (cursor, place))
}
