//! The items of a page, each under something that is the same on whatever page it stands.

use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;

use crate::base::json;
use crate::base::text::{has_word, shorten};
use crate::lexicon::failure::regex;
use crate::model::catalog::List;
use crate::model::trace::Exchange;
use crate::resolve::record::{main_list, text};
use crate::tactics::races::marks;
use crate::tactics::records::reading::content;

const IDS: [&str; 7] = ["id", "_id", "uuid", "key", "uri", "uriTemplate", "path"];

/// The number of a numbered list may start anew on each page.
static BULLET: LazyLock<Regex> = LazyLock::new(|| regex(r"^([-*•]|\d+[.)]) +"));

#[derive(Clone, PartialEq)]
pub struct Item {
    pub identity: String,
    /// Whether it is an id, which no other item can have.
    pub is_id: bool,
}

impl Item {
    pub fn shown(&self) -> String {
        shorten(&self.identity, 300)
    }
}

/// How the pages of one list are read. It is chosen by one page, so that all are read alike.
pub enum Reader<'a> {
    Protocol(&'a List),
    /// The reply is the list. Some SDKs then send a list of one as its item.
    Bare,
    Wrapped,
    /// Prose, in which the records of these marks are looked for.
    Marked(&'a [String]),
    Bullets,
}

impl<'a> Reader<'a> {
    pub fn new(page: &Exchange, list: Option<&'a List>, made: &'a [String]) -> Self {
        let content = content(page);
        let shows_ours = |value: &Value| made.iter().any(|stem| json::mentions(value, stem));
        match (list, main_list(&content)) {
            (Some(list), _) => Self::Protocol(list),
            _ if content.is_array() => Self::Bare,
            (_, Some(items)) if items.iter().any(shows_ours) || !shows_ours(&content) => Self::Wrapped,
            _ if !made.is_empty() => Self::Marked(made),
            _ => Self::Bullets,
        }
    }

    pub fn goes_by_bullets(&self) -> bool {
        matches!(self, Self::Bullets)
    }

    pub fn items(&self, page: &Exchange) -> Vec<Item> {
        let of_list = |list: Option<&Vec<Value>>| list.into_iter().flatten().map(item).collect();
        match self {
            Self::Protocol(list) => {
                let entries =
                    page.result().and_then(|result| result[list.member].as_array()).into_iter().flatten();
                let name = |entry: &'_ Value| {
                    ["uri", "uriTemplate", "name"].iter().find_map(|it| entry.get(it)).cloned()
                };
                entries
                    .filter_map(name)
                    .map(|name| Item { identity: name.to_string(), is_id: true })
                    .collect()
            }
            Self::Bare => match content(page) {
                only @ Value::Object(_) => vec![item(&only)],
                content => of_list(content.as_array()),
            },
            Self::Wrapped => of_list(main_list(&content(page))),
            Self::Marked(made) => {
                // A cursor may be the name of an item.
                let text = text(page);
                let lines =
                    text.lines().filter(|line| !has_word(line, &["cursor", "next", "after", "token"]));
                let found = lines.flat_map(marks::all).map(|mark| marks::stem(&mark).to_owned());
                let mut found: Vec<String> = found.filter(|stem| made.contains(stem)).collect();
                found.dedup();
                found.into_iter().map(|identity| Item { identity, is_id: false }).collect()
            }
            Self::Bullets => (text(page).lines())
                .filter_map(|line| Some(line[BULLET.find(line)?.end()..].to_owned()))
                .map(|identity| Item { identity, is_id: false })
                .collect(),
        }
    }
}

fn item(value: &Value) -> Item {
    // A key or a path may be that of several hits.
    let is_id = ["id", "_id", "uuid"].iter().any(|key| value.get(key).is_some_and(|id| !id.is_null()));
    let id = IDS.iter().find_map(|key| value.get(key)).map(ToString::to_string);
    let parts: Vec<String> = id.into_iter().chain(marks::all_in(value)).collect();
    Item { identity: if parts.is_empty() { value.to_string() } else { parts.join(" ") }, is_id }
}
