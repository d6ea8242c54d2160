//! `partial-write`: a call reports failure, yet part of its change stays.
//!
//! Either a read gains text that the failed call sent, or a read that is steady by itself changes with the call.

use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;

use super::history::{Call, History, Write};
use crate::base::json;
use crate::base::text::{has_word, shorten};
use crate::checks::{Detector, distinct};
use crate::lexicon::failure::{regex, states_a_failure};
use crate::lexicon::purpose::Verb;
use crate::model::violation::{Check, Violation};
use crate::tactics::records::RECORDS;
use crate::tactics::records::reading::{content, entry_with, figures, word_counts};

pub const DETECTOR: Detector = Detector {
    oracle: |case| distinct(History::of(case).writes().filter_map(|write| judge(&write)).collect()),
    tactics: &[&RECORDS],
    #[cfg(test)]
    examples: tests::examples,
};

/// A failure that owns up to the part that was done.
static OWNS_UP: LazyLock<Regex> = LazyLock::new(|| {
    let done = "succe[a-z]+|created|added|applied|imported|inserted|saved|updated|deleted|removed|processed|done|completed|moved";
    regex(&format!(
        r#"(?xi) partial | \b[1-9]\d*\s*(of|/|out\ of)\s*\d+\b | \b[1-9]\d*\ (\w+\ ){{0,3}}({done})
        | (^|[^\w\ ]\ ?|successfully\ )({done})\w*["']?\s*[:=]?\s*([1-9]|true|\[\s*[^\]\s]|["'`]?wfm) | \b(was|were)\ ({done}) | \bbut\b"#
    ))
});
/// A record of the failure itself.
static FAILED: LazyLock<Regex> =
    LazyLock::new(|| regex("(?i)fail|error|reject|denied|declin|invalid|abort|cancel"));

fn judge(write: &Write) -> Option<Violation> {
    let (call, exchange) = (write.call, write.call.exchange);
    if !(exchange.refused() || exchange.result().is_some_and(states_a_failure)) {
        return None;
    }
    let (old, read) = write.after.iter().filter(|read| !read.reads_a_log()).find_map(|new| {
        let old = write.before.iter().rfind(|old| old.repeats(new) && old.exchange.reply().is_some())?;
        (keeps_its_text(write, old, new) || has_changed(write, old, new)).then_some((old, new))
    })?;
    let failure = format!("{}\n{}", content(exchange), exchange.reply_text());
    if OWNS_UP.is_match(&failure) || OWNS_UP.is_match(call.tool.description()) {
        return None;
    }
    let (writer, reader) = (&call.tool.name, &read.tool.name);
    let details = format!(
        "{writer} says: {}\n{reader} before: {}\n{reader} after:  {}",
        shorten(&exchange.reply_text(), 200),
        old.quoted(),
        read.quoted()
    );
    let steady = steady_pair(write, old).into_iter().flatten();
    let message = format!("{writer} reports a failure, but part of its change stays");
    let violation =
        Violation::new(Check::PartialWrite, call.index, writer, "", message).with_details(details);
    Some(violation.resting_on(steady.chain([old.index, call.index, read.index])))
}

fn keeps_its_text(write: &Write, old: &Call, new: &Call) -> bool {
    let entry = || entry_with(&content(new.exchange), &new.shown_of(write.call));
    new.exchange.worked()
        && old.shown_of(write.call).is_empty()
        && entry().is_some_and(|entry| !FAILED.is_match(&entry.to_string()))
}

/// Two reads like this one, with no write between them, that gave the same.
fn steady_pair(write: &Write, view: &Call) -> Option<[usize; 2]> {
    std::iter::once(*write).chain(write.earlier()).find_map(|write| {
        let mut alike = write.before.iter().rev().filter(|read| read.repeats(view));
        let (second, first) = (alike.next()?, alike.next()?);
        (first.exchange.reply() == second.exchange.reply()).then_some([first.index, second.index])
    })
}

/// Whether a number moved by an amount that the call sent, or the words of its record changed. Times, versions and
/// counts of attempts do neither.
fn has_changed(write: &Write, old: &Call, new: &Call) -> bool {
    if !old.exchange.worked()
        || old.exchange.reply() == new.exchange.reply()
        || steady_pair(write, old).is_none()
    {
        return false;
    }
    let failures = |read: &Call| FAILED.find_iter(&content(read.exchange).to_string()).count();
    let Some(old_record) = write.record_in(old).filter(|_| new.exchange.worked()) else {
        let has_effect = has_moved(write, old, new) || has_gained_a_value(write, old, new);
        return failures(new) <= failures(old) && has_effect || is_gone(write, old, new);
    };
    let words = |record: &Value| {
        let mut words = word_counts(record);
        words.retain(|word, _| !word.contains(|it: char| it.is_ascii_digit()));
        words
    };
    // An entry that is new, such as a note of the attempt, takes no word away.
    let has_lost_words = write.record_in(new).is_none_or(|new_record| {
        let kept = words(&new_record);
        words(&old_record)
            .iter()
            .any(|(word, count)| word != "null" && kept.get(word).is_none_or(|it| it < count))
    });
    failures(new) <= failures(old) && (has_lost_words || has_moved(write, old, new))
}

fn has_moved(write: &Write, old: &Call, new: &Call) -> bool {
    let mut amounts = Vec::new();
    json::visit(write.call.step.payload().unwrap_or(&Value::Null), &mut |key, value| {
        amounts.extend(
            value.as_f64().filter(|it| *it > 2.0 && !key.ends_with("/step") && !key.ends_with("/word")),
        );
    });
    let (old, new) = (figures(&content(old.exchange)), figures(&content(new.exchange)));
    let mut pairs = old.iter().filter_map(|(key, old)| Some((old, new.get(key)?)));
    old.len() == new.len()
        && pairs
            .any(|(old, new)| old != new && (amounts.contains(&(new - old).abs()) || amounts.contains(new)))
}

/// Whether the entry of something that the call listed has lost a null to a value that it sent, as when a free seat
/// has got its guest. A note of the attempt would be an entry of its own.
fn has_gained_a_value(write: &Write, old: &Call, new: &Call) -> bool {
    let sent = || write.call.exchange.sent.as_object().into_iter().flat_map(|it| it.values());
    let is_listed = |value: &Value| sent().filter_map(Value::as_array).any(|list| list.contains(value));
    let (new, mut has_gained) = (content(new.exchange), false);
    json::visit(&content(old.exchange), &mut |pointer, entry| {
        let Some((old, new)) = entry.as_object().zip(new.pointer(pointer)) else { return };
        let is_filled = |(name, value): (&String, &Value)| {
            value.is_null() && sent().any(|it| it.is_string() && *it == new[name])
        };
        has_gained |= old.iter().any(is_filled) && old.values().any(is_listed);
    });
    has_gained
}

/// The record could be read by its id, and now cannot.
fn is_gone(write: &Write, old: &Call, new: &Call) -> bool {
    let is_throttled = has_word(&new.exchange.reply_text(), &["rate", "many", "locked", "busy"]);
    write.call.tool.verb() == Some(Verb::Delete)
        && write.record_in(old).is_some()
        && !new.exchange.worked()
        && !is_throttled
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::checks::Examples;
    use crate::checks::state::test_steps::{by_id, on_records};
    use crate::target::case_builder::CaseBuilder;

    fn transferring(failure: &str, reads: [&str; 3]) -> CaseBuilder {
        on_records(&["get_account", "transfer"])
            .saying("get_account", by_id(0), reads[0])
            .saying("get_account", by_id(0), reads[1])
            .saying("transfer", json!({"id": by_id(0)["id"], "to": 9, "amount": 7}), failure)
            .saying("get_account", by_id(0), reads[2])
    }

    pub fn examples() -> Examples {
        let reads = ["Balance: 100", "Balance: 100", "Balance: 93"];
        Examples {
            fires: transferring("Error: no such account", reads),
            near_miss: transferring("Error: 1 of 2 steps ran", reads),
        }
    }

    #[test]
    fn only_a_change_of_the_record_counts() {
        for (reads, fires) in [
            (["open", "open", "closed"], true),
            (["Balance: 107", "Balance: 100", "Balance: 93"], false),
            (["version 1", "version 1", "version 2"], false),
            (["pending", "pending", "declined"], false),
        ] {
            let found = (DETECTOR.oracle)(&transferring("Error: no such account", reads).case());
            assert_eq!(!found.is_empty(), fires, "{reads:?}");
        }
    }

    #[test]
    fn a_free_place_must_not_be_filled_by_a_call_that_fails() {
        let free = r#"[{"seat": "A1", "guest": null}]"#;
        for (after, fires) in [
            (r#"[{"seat": "A1", "guest": "ada"}]"#, true),
            (r#"[{"seat": "A1", "guest": "bob"}]"#, false),
            (r#"[{"seat": "A1", "guest": null}, {"asked_by": "ada"}]"#, false),
        ] {
            let built = on_records(&["list_seats", "book"])
                .saying("list_seats", json!({}), free)
                .saying("list_seats", json!({}), free)
                .saying("book", json!({"guest": "ada", "seats": ["A1", "Z9"]}), "Error: no such seat")
                .saying("list_seats", json!({}), after);
            assert_eq!(!(DETECTOR.oracle)(&built.case()).is_empty(), fires, "{after}");
        }
    }
}
