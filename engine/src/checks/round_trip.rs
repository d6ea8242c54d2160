//! `round-trip`: text that was written reads back changed.
//!
//! A marker at the start of the text shows where it came back. Escaping, folded white space, and a preview
//! in a list are not changes.

use serde_json::Value;

use super::Case;
use crate::base::json;
use crate::base::text::{name_words, shorten};
use crate::lexicon::purpose::Purpose;
use crate::model::catalog::Tool;
use crate::model::trace::Exchange;
use crate::model::violation::{Check, Violation};
use crate::schema::{Kind, Role, Slot};

const MARKER_PREFIX: &str = "wfrt";
const MARKER_LENGTH: usize = MARKER_PREFIX.len() + 8;
/// Names and keys may fairly be normalized. These may not.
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
const PREVIEWING_WORDS: [&str; 8] =
    ["list", "search", "find", "query", "summary", "preview", "log", "history"];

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

fn marked_texts(payload: &Value) -> Vec<(String, String)> {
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

pub fn judge(case: &Case) -> Vec<Violation> {
    let mut violations = Vec::new();
    if case.program.steps.len() < 2 {
        return violations;
    }
    for (write, writer, written) in case.calls() {
        let [(pointer, text)] = &marked_texts(&written.sent)[..] else { continue };
        let marker = &text[..MARKER_LENGTH];
        let sent_once =
            case.steps().filter(|(_, _, exchange)| json::mentions(&exchange.sent, marker)).count() == 1;
        let promises_to_keep = writer.purpose() == Purpose::Write
            && writer.input().slot_at(pointer).is_some_and(is_free_text)
            && writer.input().is_valid(&written.sent);
        if !written.worked() || !sent_once || !promises_to_keep || !is_plain_text(text) {
            continue;
        }
        // Any other kind of call may have changed the text on purpose.
        let reads = case
            .calls()
            .filter(|(index, _, _)| *index > write)
            .take_while(|(_, tool, _)| tool.purpose() == Purpose::Read);
        violations.extend(reads.filter(|(_, _, read)| read.worked()).find_map(|(index, reader, read)| {
            let returned = changed_copy(text, reader, read)?;
            let message =
                format!("text written with {} reads back changed from {}", writer.name, reader.name);
            let violation = Violation::new(Check::RoundTrip, index, &writer.name, "", message);
            Some(violation.with_details(format!(
                "written: {}\nread:    {}",
                shorten(text, 300),
                shorten(&returned, 300)
            )))
        }));
    }
    violations
}

/// Characters that a careful server may escape or strip prove nothing.
fn is_plain_text(text: &str) -> bool {
    !text.contains(|character: char| character.is_control() || "\\<>\"%".contains(character))
}

/// What came back in place of `text`, if no copy in the reply is faithful.
fn changed_copy(text: &str, reader: &Tool, read: &Exchange) -> Option<String> {
    let marker = &text[..MARKER_LENGTH];
    let mut copies = Vec::new();
    json::visit_embedded(read.result()?, &mut |_, value| {
        let reply = value.as_str().unwrap_or_default();
        let start = reply.find(marker).or_else(|| reply.find(&marker.to_uppercase()));
        copies.extend(start.map(|start| reply[start..].to_owned()));
    });
    let fold = |text: &str| text.split_whitespace().collect::<Vec<_>>().join(" ");
    let shows_it_whole = !reader.name_has(&PREVIEWING_WORDS) && !asks_for_a_part(&read.sent);
    let is_faithful = |copy: &String| {
        let (copy, text) = (fold(copy), fold(text));
        let agreeing = copy.chars().zip(text.chars()).take_while(|(left, right)| left == right).count();
        let rest: String = copy.chars().skip(agreeing).take(24).collect();
        let is_escaped = rest.starts_with(['\\', '%', '&']) || rest.starts_with("amp;");
        let is_elided = ["...", "…", "trunc", "[+"].iter().any(|sign| rest.to_lowercase().contains(sign));
        let is_garbled = rest.contains('\u{fffd}') || rest.starts_with(['?', 'Ã']);
        copy.starts_with(&text) || is_escaped || is_elided || (!is_garbled && !shows_it_whole)
    };
    copies.first().filter(|_| !copies.iter().any(is_faithful)).cloned()
}

/// Whether an argument besides the identifier may have asked for less than the whole.
fn asks_for_a_part(sent: &Value) -> bool {
    sent.as_object().is_some_and(|arguments| arguments.len() > 1)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::checks::case_builder::CaseBuilder;

    fn fires(reader: &str, text: &str, stored: impl Fn(&str) -> String) -> bool {
        let save = json!({"name": "save_note", "inputSchema": {"properties": {"body": {"type": "string"}}}});
        let written = marked(1, text);
        let built = CaseBuilder::default().with_tool(save).with_tool(json!({"name": reader}));
        let built = built.saying("save_note", json!({"body": written}), "saved").saying(
            reader,
            json!({"id": 1}),
            &stored(&written),
        );
        !judge(&built.case()).is_empty()
    }

    #[test]
    fn lost_or_garbled_text_is_reported() {
        assert!(fires("get_note", "MiXed", str::to_lowercase));
        assert!(fires("get_note", "a long text", |text| text[..18].to_owned()));
        assert!(fires("list_notes", "é", |text| text.replace('é', "?")));
    }

    #[test]
    fn escapes_and_previews_are_not() {
        assert!(!fires("get_note", "é  it's", |text| json!({"body": text}).to_string()));
        assert!(!fires("get_note", "$& é", |text| format!(
            "Note: {}",
            text.replace('&', "&amp;").replace('é', "\\xe9")
        )));
        assert!(!fires("get_note", "a long text", |text| format!("{}...", &text[..18])));
        assert!(!fires("list_notes", "a long text", |text| text[..18].to_owned()));
    }
}
