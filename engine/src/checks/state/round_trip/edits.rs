//! What a write does to a record that exists: to the text that it brings, to the rest, and to other records.

use serde_json::Value;

use crate::base::json;
use crate::base::text::{has_word, shorten};
use crate::checks::state::history::{Call, History, Write};
use crate::lexicon::purpose::Verb;
use crate::model::violation::{Check, Violation};
use crate::search::marked_text::is_free_text;
use crate::tactics::races::marks;
use crate::tactics::records::AWKWARD_TEXTS;
use crate::tactics::records::kind::filled;
use crate::tactics::records::meaning::{is_id, is_new_text, is_old_text, leaves, moves};
use crate::tactics::records::reading::{content, entry_with};

/// A tool that says so may take `$1` or `\n` for an instruction.
const INTERPRETS: [&str; 8] =
    ["regex", "regexp", "regular", "backreferences", "escape", "escapes", "template", "sed"];

pub fn judge(history: &History, write: &Write) -> Option<Violation> {
    let record = history.record_of(write.call).filter(|record| !record.marks().is_empty())?;
    if write.call.has_flag(&["regex", "overwrite", "replace"])
        || !write.is_sound()
        || !record.exchange.worked()
    {
        return None;
    }
    garbled(write).or_else(|| lost_text(write, record)).or_else(|| disturbed(write, record))
}

fn violation(write: &Write, cause: &str, message: String, reads: &[&Call]) -> Violation {
    let grounds = reads.iter().map(|read| read.index).chain([write.call.index]);
    Violation::new(Check::RoundTrip, write.call.index, &write.call.tool.name, cause, message)
        .resting_on(grounds)
}

/// The text between two marks comes back as something else.
fn garbled(write: &Write) -> Option<Violation> {
    let (tool, sent) = (write.call.tool, &write.call.exchange.sent);
    let (slot, text, ends) = filled(tool, sent).find_map(|(slot, value)| {
        let is_kept = (is_free_text(slot) || is_new_text(slot)) && !is_old_text(tool, slot);
        let text = value.as_str().filter(|_| is_kept)?;
        Some((slot, text, <[String; 2]>::try_from(marks::all(text)).ok()?))
    })?;
    let between = |text: &str| Some(text.split_once(&ends[0])?.1.split_once(&ends[1])?.0.to_owned());
    // Other characters may be ones that a careful server strips.
    let written = between(text).filter(|text| AWKWARD_TEXTS.iter().any(|it| it.contains(text.trim())))?;
    if write.before.iter().any(|old| old.shown_of(write.call).contains(&ends[0]))
        || has_word(&format!("{} {}", tool.description(), slot.description), &INTERPRETS)
    {
        return None;
    }
    let mut copies = Vec::new();
    for read in write.after.iter().filter(|read| read.exchange.worked() && !read.reads_a_log()) {
        json::visit(&content(read.exchange), &mut |_, value| {
            copies.extend(value.as_str().and_then(between).map(|it| (read, it)))
        });
    }
    // One faithful view shows that the text is stored as it came.
    let (read, copy) =
        copies.first().filter(|_| !copies.iter().any(|(_, copy)| is_faithful(&written, copy)))?;
    let message = format!("text written with {} reads back changed from {}", tool.name, read.tool.name);
    let details = format!("written: {}\nread:    {}", written.trim(), shorten(copy.trim(), 300));
    Some(violation(write, "", message, &[read]).with_details(details))
}

/// But for white space, escapes and an ellipsis.
fn is_faithful(written: &str, copy: &str) -> bool {
    let bare =
        |text: &str| text.replace("&amp;", "&").replace(|it: char| it == '\\' || it.is_whitespace(), "");
    let (written, copy) = (bare(written), bare(copy));
    let agreeing = written.chars().zip(copy.chars()).take_while(|(left, right)| left == right).count();
    let (lost, instead): (String, String) =
        (written.chars().skip(agreeing).collect(), copy.chars().skip(agreeing).collect());
    let is_escaped = instead.starts_with(['&', '%']) && !lost.is_empty()
        || instead.starts_with(['u', 'x']) && lost.starts_with(|it: char| !it.is_ascii() || it == '\'')
        || instead.starts_with("u0026");
    written == copy || is_escaped || instead.contains("...") || instead.contains('…')
}

/// Text that the write had no reason to touch is gone, or the text that it was to replace is not.
fn lost_text(write: &Write, record: &Call) -> Option<Violation> {
    let (tool, sent) = (write.call.tool, &write.call.exchange.sent);
    let old = write
        .before
        .iter()
        .find(|old| old.asks_for(record) && old.exchange.worked() && !old.reads_a_log())?;
    let is_the_view = |new: &&Call| new.tool.name == old.tool.name && new.exchange.worked();
    let by_new_name =
        write.after.iter().filter(is_the_view).find(|new| moves(tool) && new.asks_for(write.call));
    let new = by_new_name.or_else(|| {
        write
            .after
            .iter()
            .filter(is_the_view)
            .find(|new| new.repeats(old) && !new.shown_of(write.call).is_empty())
    })?;
    let kept = new.shown_of(record);
    let mut lost = old.shown_of(record);
    lost.retain(|mark| !kept.contains(mark));
    let replaced =
        filled(tool, sent).find(|(slot, _)| is_old_text(tool, slot)).and_then(|(_, text)| text.as_str());
    let is_left_out = |mark: &String| {
        let place = filled(record.tool, &record.exchange.sent).find(|(_, value)| json::mentions(value, mark));
        place.is_some_and(|(place, _)| {
            leaves(tool).any(|it| it.name == place.name && sent.pointer(&it.pointer).is_none())
        })
    };
    let says_it_replaces =
        has_word(tool.description(), &["replace", "replaces", "overwrite", "overwrites", "cleared"]);
    let harm = match replaced {
        Some(text) if !record.marks().iter().any(|mark| mark == text) => return None,
        // A title or a summary may have been drawn from the text.
        Some(text)
            if times(sent, text) == 1
                && times(&record.exchange.sent, text) == 1
                && times(&content(new.exchange), text) >= times(&content(old.exchange), text).max(1) =>
        {
            "leaves the text that it replaces"
        }
        Some(_) if lost.iter().any(|mark| !json::mentions(sent, mark) && is_free(record, mark)) => {
            "loses the text around the one that it replaces"
        }
        Some(_) => return None,
        None if tool.name_has(&["append", "prepend"]) && !lost.is_empty() => "loses the text that was there",
        // The new name may take the place of one text.
        None if moves(tool)
            && lost.len() > usize::from(by_new_name.is_none())
            && lost.iter().any(|it| is_free(record, it)) =>
        {
            "loses the record's text"
        }
        None if tool.name_has(&["update", "edit", "patch", "modify"])
            && !says_it_replaces
            && lost.iter().any(is_left_out) =>
        {
            "clears a field that it was not given"
        }
        None => return None,
    };
    let reader = &old.tool.name;
    let details = format!("{reader} before: {}\n{reader} after:  {}", old.quoted(), new.quoted());
    Some(violation(write, harm, format!("{} {harm}", tool.name), &[old, new]).with_details(details))
}

fn times(value: &Value, mark: &str) -> usize {
    value.to_string().matches(mark).count()
}

fn is_free(record: &Call, mark: &str) -> bool {
    filled(record.tool, &record.exchange.sent)
        .any(|(slot, value)| is_free_text(slot) && json::mentions(value, mark))
}

/// A twin of the record gets the write's text, or loses its own.
fn disturbed(write: &Write, record: &Call) -> Option<Violation> {
    // The record must exist beside its twins, and be named by a key of its own rather than by a parent that they share.
    let (own_view, own_change) = write.views().find(|(old, new)| {
        !old.shown_of(record).is_empty() && old.part_about(record) != new.part_about(record)
    })?;
    if !write.call.asks_for(record) || may_ask_for_more(write.call) {
        return None;
    }
    let is_twin =
        |call: &&Call| call.is_twin_of(record) && !write.call.step.references().contains(&call.index);
    let twins: Vec<&Call> = write.earlier().map(|it| it.call).filter(is_twin).collect();
    let (old, new) = write.views().filter(|(old, _)| !old.reads_a_log()).find(|(old, new)| {
        let is_shown =
            |twin: &&&Call| !old.shown_of(twin).is_empty() && entry_apart(old, twin, record).is_some();
        twins.iter().filter(is_shown).any(|twin| {
            let entry = entry_apart(new, twin, record).unwrap_or_default();
            let was_there = entry_apart(old, twin, record).unwrap_or_default();
            write.call.marks().iter().any(|mark| entry.contains(mark) && !was_there.contains(mark))
                || has_lost(write, twin, old, new)
        })
    })?;
    let (writer, reader) = (&write.call.tool.name, &old.tool.name);
    let details = format!("{reader} before: {}\n{reader} after:  {}", old.quoted(), new.quoted());
    let message = format!("{writer} on one record changes another");
    let grounds = [&twins[..], &[own_view, own_change, old, new]].concat();
    Some(violation(write, "changes another record", message, &grounds).with_details(details))
}

/// Whether a list, a flag or an id of its own may take in other records.
fn may_ask_for_more(write: &Call) -> bool {
    let arguments = write.step.payload().unwrap_or(&Value::Null);
    let mut has_more = write.has_flag(&["all", "cascade", "recursive"]);
    json::visit(arguments, &mut |_, value| has_more |= value.as_array().is_some_and(|items| items.len() > 1));
    has_more
        || filled(write.tool, arguments)
            .any(|(slot, value)| is_id(slot) && !value.is_object() && !marks::may_be_in(value))
}

/// What a read says of the twin, unless that cannot be told from what it says of the record.
fn entry_apart(read: &Call, twin: &Call, record: &Call) -> Option<String> {
    let part = read.part_about(twin)?;
    let entry = entry_with(&part, &twin.marks()).filter(Value::is_object).unwrap_or(part).to_string();
    (!record.marks().iter().any(|mark| entry.contains(mark))).then_some(entry)
}

/// A write may push an entry off a list's page, but a delete cannot. A delete or a move may shift ids that are
/// positions, but not names.
fn has_lost(write: &Write, twin: &Call, old: &Call, new: &Call) -> bool {
    let deletes = write.call.tool.verb() == Some(Verb::Delete);
    let is_telling = match old.asks_for(twin) {
        true => {
            twin.is_named_by(old) || (write.call.tool.verb() == Some(Verb::Update) && !moves(write.call.tool))
        }
        false => deletes,
    };
    is_telling && (new.exchange.worked() || deletes) && new.shown_of(twin).len() < old.shown_of(twin).len()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::checks::state::test_steps::{by_id, on_records};
    use crate::tactics::races::marks::mark;
    use crate::target::case_builder::CaseBuilder;

    fn messages(built: &CaseBuilder) -> Vec<String> {
        let history = History::of(&built.case());
        history.writes().filter_map(|write| judge(&history, &write)).map(|it| it.message).collect()
    }

    fn editing(tool: &str, text: &str, after: &str) -> CaseBuilder {
        on_records(&["get", tool])
            .saying("get", by_id(0), &mark(1, 0, 0))
            .saying(tool, json!({"id": by_id(0)["id"], "text": text}), "ok")
            .saying("get", by_id(0), after)
    }

    #[test]
    fn a_replacement_must_not_be_expanded_but_may_be_escaped() {
        let between = |text: &str| format!("{} {text} {}", mark(1, 2, 0), mark(1, 2, 1));
        for (written, read, fires) in [
            ("$& $1", "old $1", true),
            (r"C:\new", "C:\new", true),
            ("$& $1", "$&amp; $1", false),
            ("é", r"\u00e9", false),
            (r"C:\new", r"C:\\new", false),
        ] {
            assert_eq!(
                !messages(&editing("edit", &between(written), &between(read))).is_empty(),
                fires,
                "{read}"
            );
        }
    }

    #[test]
    fn an_append_keeps_what_was_there_and_an_edit_need_not() {
        let (old, new) = (mark(1, 0, 0), mark(1, 2, 0));
        assert_eq!(messages(&editing("append", &new, &new)), ["append loses the text that was there"]);
        assert!(messages(&editing("append", &new, &format!("{old} {new}"))).is_empty());
        assert!(messages(&editing("edit", &new, &new)).is_empty());
    }

    #[test]
    fn a_write_leaves_other_records_alone() {
        let (own, other, new) = (mark(1, 0, 0), mark(1, 1, 0), mark(1, 4, 0));
        for (after, count) in [(&new, 1), (&other, 0)] {
            let built = on_records(&["get", "edit"])
                .saying("create", json!({"text": other}), "made")
                .saying("get", by_id(0), &own)
                .saying("get", by_id(1), &other)
                .saying("edit", json!({"id": by_id(0)["id"], "text": new}), "ok")
                .saying("get", by_id(0), &new)
                .saying("get", by_id(1), after);
            assert_eq!(messages(&built).len(), count);
        }
    }
}
