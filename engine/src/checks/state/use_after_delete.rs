//! `use-after-delete`: what was deleted still reads, exactly as it did before.

use serde_json::Value;

use crate::base::json;
use crate::base::text::shorten;
use crate::checks::Case;
use crate::checks::Detector;
use crate::lexicon::purpose::Purpose;
use crate::model::catalog::Tool;
use crate::model::trace::Exchange;
use crate::model::violation::{Check, Violation};
use crate::search::marked_text::marker_in;
use crate::tactics::lifecycle::LIFECYCLE;

pub const DETECTOR: Detector = Detector {
    oracle: judge,
    tactics: &[&LIFECYCLE],
    #[cfg(test)]
    examples: tests::examples,
};

/// Readers whose job is to show what is gone.
const KEEPING_WORDS: [&str; 8] =
    ["history", "log", "audit", "trash", "deleted", "archive", "version", "backup"];
/// A delete that says one of these did not claim to have removed anything yet.
const HEDGES: [&str; 12] = [
    "not ", "no ", "nothing", "unknown", "false", "confirm", "schedul", "queued", "pending", "would ", "dry",
    "soft",
];

/// The pattern is four calls in a row: write a marker, read it, delete, and the same read again.
pub fn judge(case: &Case) -> Vec<Violation> {
    let sends_a_marker = || case.steps().any(|(.., exchange)| marker_in(&exchange.sent).is_some());
    if case.program.steps.len() < 4 || case.program.has_parallel_steps() || !sends_a_marker() {
        return Vec::new();
    }
    let mut calls: Vec<_> = case.calls().collect();
    // A read may take its id from the same read before it.
    calls.dedup_by(|(_, tool, later), (_, before, earlier)| {
        tool.name == before.name && tool.purpose() == Purpose::Read && later.sent == earlier.sent
    });
    let judge_window = |window: &[(usize, &Tool, &Exchange)]| {
        let &[(_, writer, write), (_, reader, before), (_, deleter, delete), (index, again, after)] = window
        else {
            return None;
        };
        let marker = marker_in(&write.sent)?;
        let is_the_pattern = [writer, reader, deleter].map(|tool| tool.purpose())
            == [Purpose::Write, Purpose::Read, Purpose::Delete]
            && deleter.nouns() == writer.nouns()
            && !reader.name_has(&KEEPING_WORDS)
            && again.name == reader.name
            && after.sent == before.sent
            && [write, before, delete, after].iter().all(|exchange| exchange.worked());
        let still_reads = is_the_pattern
            && !json::mentions(&after.sent, &marker)
            && after.reply_text().contains(&marker)
            && after.result() == before.result();
        (still_reads && claims_to_delete(delete, write, before)).then(|| {
            let message = format!("{} still returns what {} said it had deleted", reader.name, deleter.name);
            let details = format!(
                "delete: {}\nread: {}",
                shorten(&delete.reply_text(), 300),
                shorten(&after.reply_text(), 600)
            );
            Violation::new(Check::UseAfterDelete, index, &reader.name, deleter.name.clone(), message)
                .with_details(details)
        })
    };
    calls.windows(4).filter_map(judge_window).collect()
}

/// The delete named the thing just as the read did, asked for nothing else, and reported no doubt.
fn claims_to_delete(delete: &Exchange, write: &Exchange, read: &Exchange) -> bool {
    let (named, read_by) = (leaves(&delete.sent), leaves(&read.sent));
    let is_from_the_write = |value: &Value| {
        leaves(&write.sent).contains(value)
            || write.result().is_some_and(|result| result.to_string().contains(&*json::as_text(value)))
    };
    let names_it = !named.is_empty()
        && named.iter().all(|value| !value.is_boolean() && !value.is_array() && read_by.contains(value))
        && named.iter().all(is_from_the_write)
        && (1..named.len()).all(|index| !named[..index].contains(&named[index]));
    let mut said = delete.reply_text().to_lowercase();
    json::visit(
        &delete.result().map_or(Value::Null, |result| result["structuredContent"].clone()),
        &mut |_, value| {
            if *value == false {
                said.push_str(" false");
            }
        },
    );
    let counts_none = said.split(|character: char| !character.is_alphanumeric()).any(|word| word == "0");
    names_it && !counts_none && !HEDGES.iter().any(|hedge| said.contains(hedge))
}

fn leaves(payload: &Value) -> Vec<Value> {
    let mut leaves = Vec::new();
    json::visit(payload, &mut |_, value| {
        // An empty list counts: as the things to delete, it asks for nothing.
        leaves
            .extend((!value.is_object() && value.as_array().is_none_or(Vec::is_empty)).then(|| value.clone()))
    });
    leaves
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::checks::Examples;
    use crate::search::marked_text::marked;
    use crate::target::case_builder::CaseBuilder;

    fn deleting(deleter: &str, deleted_id: u8, answer: &str, suffix: &str) -> CaseBuilder {
        let text = marked(1, "a");
        let builder = ["add_book", "get_book", deleter]
            .iter()
            .fold(CaseBuilder::default(), |builder, name| builder.with_tool(json!({"name": name})));
        builder
            .saying("add_book", json!({"title": text}), "Added book 7")
            .saying("get_book", json!({"id": 7}), &text)
            .saying(deleter, json!({"id": deleted_id}), answer)
            .saying("get_book", json!({"id": 7}), &format!("{text}{suffix}"))
    }

    fn fires(deleter: &str, deleted_id: u8, answer: &str, suffix: &str) -> bool {
        !judge(&deleting(deleter, deleted_id, answer, suffix).case()).is_empty()
    }

    pub fn examples() -> Examples {
        let reading = |suffix| deleting("delete_book", 7, "Deleted.", suffix);
        Examples { fires: reading(""), near_miss: reading(" (deleted)") }
    }

    #[test]
    fn deleting_a_part_that_was_never_written_is_no_bug() {
        for part in ["other", "shelf-1"] {
            let (text, read) = (marked(1, "a"), json!({"names": ["shelf-1", "other"]}));
            let tools = ["add_tag", "get_shelves", "delete_tag"];
            let builder = tools
                .iter()
                .fold(CaseBuilder::default(), |builder, name| builder.with_tool(json!({"name": name})));
            let builder = builder
                .saying("add_tag", json!({"shelf": "shelf-1", "text": text}), "Added.")
                .saying("get_shelves", read.clone(), &text)
                .saying("delete_tag", json!({"shelf": "shelf-1", "text": part}), "Deleted.")
                .saying("get_shelves", read, &text);
            assert_eq!(judge(&builder.case()), []);
        }
    }

    #[test]
    fn a_deleted_record_must_not_read_as_before() {
        assert!(fires("delete_book", 7, "Deleted.", ""));
        let mut twice = deleting("delete_book", 7, "Deleted.", "");
        twice.program.steps.insert(1, twice.program.steps[1].clone());
        twice.trace.exchanges.insert(1, twice.trace.exchanges[1].clone());
        assert_eq!(judge(&twice.case()).len(), 1);
    }

    #[test]
    fn an_empty_list_of_things_to_delete_claims_nothing() {
        let sent =
            |arguments| CaseBuilder::default().saying("any", arguments, "Deleted.").trace.exchanges.remove(0);
        let named = sent(json!({"book": "Dune"}));
        assert!(claims_to_delete(&named, &named, &named));
        assert!(!claims_to_delete(&sent(json!({"book": "Dune", "notes": []})), &named, &named));
    }

    #[test]
    fn another_record_a_part_a_refusal_and_a_tombstone_are_no_bugs() {
        assert!(!fires("delete_book", 8, "Deleted.", ""));
        assert!(!fires("delete_book_cover", 7, "Deleted.", ""));
        assert!(!fires("delete_book", 7, "Deleted 0 books.", ""));
        assert!(!fires("delete_book", 7, "Deleted.", " (withdrawn)"));
    }
}
