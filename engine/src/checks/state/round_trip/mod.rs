//! `round-trip`: text that was written reads back changed.
//!
//! A marker at the start of the text shows where it came back. Escaping, folded white space, and a preview
//! in a list are not changes.

mod edits;
mod fields;
mod typed_values;

use serde_json::Value;

use super::history::History;
use crate::base::json;
use crate::base::text::shorten;
use crate::checks::{Case, Detector, distinct};
use crate::lexicon::purpose::Purpose;
use crate::model::catalog::Tool;
use crate::model::trace::Exchange;
use crate::model::violation::{Check, Violation};
use crate::search::marked_text::{MARKER_LENGTH, is_free_text, marked_texts};
use crate::tactics::lifecycle::LIFECYCLE;
use crate::tactics::records::RECORDS;

pub const DETECTOR: Detector = Detector {
    oracle: |case| distinct([judge(case), judge_records(case), typed_values::judge(case)].concat()),
    tactics: &[&LIFECYCLE, &RECORDS, &typed_values::TACTIC],
    #[cfg(test)]
    examples: tests::examples,
};

const PREVIEWING_WORDS: [&str; 8] =
    ["list", "search", "find", "query", "summary", "preview", "log", "history"];

fn judge_records(case: &Case) -> Vec<Violation> {
    let history = History::of(case);
    history
        .writes()
        .flat_map(|write| [edits::judge(&history, &write), fields::judge(&write)])
        .flatten()
        .collect()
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
    use crate::checks::Examples;
    use crate::search::marked_text::marked;
    use crate::target::case_builder::CaseBuilder;

    fn storing(reader: &str, text: &str, stored: impl Fn(&str) -> String) -> CaseBuilder {
        let save = json!({"name": "save_note", "inputSchema": {"properties": {"body": {"type": "string"}}}});
        let written = marked(1, text);
        let builder = CaseBuilder::default().with_tool(save).with_tool(json!({"name": reader}));
        builder.saying("save_note", json!({"body": written}), "saved").saying(
            reader,
            json!({"id": 1}),
            &stored(&written),
        )
    }

    fn fires(reader: &str, text: &str, stored: impl Fn(&str) -> String) -> bool {
        !judge(&storing(reader, text, stored).case()).is_empty()
    }

    pub fn examples() -> Examples {
        let cut_by = |reader| storing(reader, "a long text", |text| text[..18].to_owned());
        Examples { fires: cut_by("get_note"), near_miss: cut_by("list_notes") }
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
