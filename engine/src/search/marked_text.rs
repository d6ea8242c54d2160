//! Free text that starts with a unique marker, so that it can be recognized when it is read back.

use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;

use crate::base::json;
use crate::base::text::{has_word, name_words};
use crate::lexicon::failure::regex;
use crate::schema::{Kind, Role, Slot};

const MARKER_PREFIX: &str = "wfrt";
pub const MARKER_LENGTH: usize = MARKER_PREFIX.len() + 8;
/// Arguments with these names hold free text, which must be stored unchanged. Names and keys may be normalized.
const FREE_TEXT_WORDS: [&str; 11] = [
    "content",
    "contents",
    "text",
    "body",
    "value",
    "note",
    "description",
    "comment",
    "data",
    "memo",
    "message",
];

pub fn marked(serial: u32, text: &str) -> String {
    format!("{MARKER_PREFIX}{serial:08x} {text} end")
}

/// The marker of the first marked text in a payload.
pub fn marker_in(payload: &Value) -> Option<String> {
    marked_texts(payload).first().map(|(_, text)| text[..MARKER_LENGTH].to_owned())
}

pub fn is_free_text(slot: &Slot) -> bool {
    let is_named_so =
        name_words(&slot.name).last().is_some_and(|word| FREE_TEXT_WORDS.contains(&word.as_str()));
    (is_named_so || is_described_as_text(&slot.description))
        && matches!(slot.kind, Kind::String | Kind::Any)
        && !slot.closed
        && matches!(slot.role, Role::Other | Role::Prompt)
}

/// Whether the description's subject is a text: "The fact's content", but neither "Text color" nor "Name of the note".
fn is_described_as_text(description: &str) -> bool {
    static SUBJECT: LazyLock<Regex> = LazyLock::new(|| {
        regex(
            r"(?xi) ^((an?|the)\ )? ((array|list)\ of\ )? (?<before>([\w'-]+\ ){0,3}?) (contents?|texts?|body|sentences?)
            ($|[.,;:]|\ (\(|of\b|to\b|for\b|that\b|\w+ed\b))",
        )
    });
    let others = ["of", "for", "in", "to", "with", "by", "from", "or", "search"];
    SUBJECT.captures(description).is_some_and(|found| !has_word(&found["before"], &others))
}

/// The marked texts of a payload, each after its JSON pointer.
pub fn marked_texts(payload: &Value) -> Vec<(String, String)> {
    let mut texts = Vec::new();
    if json::mentions(payload, MARKER_PREFIX) {
        json::visit(payload, &mut |pointer, value| {
            let is_marked = |text: &&str| {
                text.starts_with(MARKER_PREFIX)
                    && text.get(MARKER_LENGTH..).is_some_and(|rest| rest.starts_with(' '))
            };
            texts.extend(value.as_str().filter(is_marked).map(|text| (pointer.to_owned(), text.to_owned())));
        });
    }
    texts
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_description_can_make_any_argument_free_text() {
        for text in ["An array of fact contents associated with it", "The text to keep", "Markdown body."] {
            assert!(is_described_as_text(text), "{text}");
        }
        for other in ["Text color", "Language of the text", "Content type", "Search text"] {
            assert!(!is_described_as_text(other), "{other}");
        }
    }
}
