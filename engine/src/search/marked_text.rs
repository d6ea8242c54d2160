//! Free text that starts with a unique marker, so that it can be recognized when it is read back.

use serde_json::Value;

use crate::base::json;
use crate::base::text::name_words;
use crate::schema::{Kind, Role, Slot};

const MARKER_PREFIX: &str = "wfrt";
pub const MARKER_LENGTH: usize = MARKER_PREFIX.len() + 8;
/// Arguments with these names hold free text, which must be stored unchanged. Names and keys may be normalized.
const FREE_TEXT_WORDS: [&str; 12] = [
    "content",
    "contents",
    "text",
    "body",
    "value",
    "note",
    "description",
    "comment",
    "observations",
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
    is_named_so
        && matches!(slot.kind, Kind::String | Kind::Any)
        && !slot.closed
        && matches!(slot.role, Role::Other | Role::Prompt)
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
