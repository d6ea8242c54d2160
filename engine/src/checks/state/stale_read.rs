//! `stale-read`: after a write, a read gives its old answer.
//!
//! Many writes do not bear on a given read. So the control is the same write and read where the read was not asked
//! before: for a second record, or in a new process. There the read must show the write.

use std::sync::LazyLock;

use regex::Regex;

use super::history::{Call, History, Write};
use crate::checks::{Case, Detector, distinct};
use crate::lexicon::failure::regex;
use crate::model::violation::{Check, Violation};
use crate::tactics::records::RECORDS;
use crate::tactics::records::kind::filled;
use crate::tactics::records::meaning::is_amount;
use crate::tactics::records::reading::{content, figures, word_counts};

pub const DETECTOR: Detector = Detector {
    oracle: judge,
    tactics: &[&RECORDS],
    #[cfg(test)]
    examples: tests::examples,
};

static STATES_A_CACHE_TIME: LazyLock<Regex> = LazyLock::new(|| {
    let (old, time) =
        ("cache|stale|refresh|delay|lag|out.of.date", r"second|minute|hour|daily|\d ?(s|ms|m|min|h)\b");
    regex(&format!(r"(?is)({old}).{{0,80}}({time})|({time}).{{0,40}}({old})|\bttl\b|_ttl|eventual|snapshot"))
});

fn judge(case: &Case) -> Vec<Violation> {
    let history = History::of(case);
    let mut found = Vec::new();
    for write in history.writes() {
        let unchanged = write.views().filter(|(old, new)| old.exchange.reply() == new.exchange.reply());
        for (old, stale) in
            unchanged.filter(|(old, _)| write.is_sound() && old.shown_of(write.call).is_empty())
        {
            let controls =
                write.later().filter(|it| it.call.tool.name == write.call.tool.name && it.is_sound());
            let mut controls =
                controls.flat_map(|control| control.after.iter().map(move |read| (control, read)));
            let fresh = controls.find(|(control, read)| {
                read.is_twin_of(stale)
                    && read.exchange.worked()
                    && !control.before.iter().any(|it| it.repeats(read))
                    && (shows_for_a_twin(&history, &write, stale, control, read).is_some()
                        || shows_after_a_restart(&history, &write, stale, control, read).is_some())
            });
            let texts = [stale.tool.description(), write.call.tool.description(), &stale.quoted()].join("\n");
            let Some((control, fresh)) = fresh.filter(|_| !STATES_A_CACHE_TIME.is_match(&texts)) else {
                continue;
            };
            // One cache is one bug, whichever writes it misses.
            let (writer, reader) = (&write.call.tool.name, &stale.tool.name);
            let message = format!("after {writer}, {reader} still gives its old answer");
            let details = format!(
                "before and after the write:  {}\nwhere it was not asked before: {}",
                stale.quoted(),
                fresh.quoted()
            );
            let start = history.opening_of(old).unwrap_or(old.index);
            let end = control.after.last().unwrap_or(fresh).index;
            let violation = Violation::new(Check::StaleRead, stale.index, reader, "", message);
            found.push(violation.with_details(details).resting_on(start..=end));
        }
    }
    distinct(found)
}

fn shows_for_a_twin(
    history: &History,
    write: &Write,
    stale: &Call,
    control: &Write,
    read: &Call,
) -> Option<()> {
    let (record, twin) = (history.record_of(write.call)?, history.record_of(control.call)?);
    let is_fair = twin.index > stale.index
        && record.exchange.worked()
        && twin.exchange.worked()
        && twin.is_twin_of(record)
        && control.call.is_twin_of(write.call);
    let (old, new) = (stale.part_about(record).filter(|_| is_fair)?, read.part_about(twin));
    if new
        .as_ref()
        .is_some_and(|new| read.shown_of(control.call).iter().any(|mark| new.to_string().contains(mark)))
    {
        return Some(());
    }
    // Times and ids differ between any two records. A word that records made before and after it share does not.
    let others =
        control.earlier().map(|it| it.call).filter(|it| it.index > stale.index && it.is_twin_of(record));
    let others: Vec<_> = (others.filter(|other| other.index != twin.index))
        .filter_map(|other| {
            let mut views = control.after.iter().filter(|view| view.tool.name == read.tool.name);
            Some((other.index > twin.index, word_counts(&views.find_map(|view| view.part_about(other))?)))
        })
        .collect();
    let is_surrounded = [false, true].iter().all(|side| others.iter().any(|(is_later, _)| is_later == side));
    // A write may move a record off a list. Then the first one must be gone from it by now, too.
    let Some(new) = new.as_ref().map(word_counts) else {
        return (is_surrounded && read.repeats(stale) && read.part_about(record).is_none()).then_some(());
    };
    let is_lost = |(word, count): (&String, &usize)| {
        new.get(word).is_none_or(|it| it < count)
            && others.iter().all(|(_, words)| words.get(word) == Some(count))
    };
    (is_surrounded && word_counts(&old).iter().any(is_lost)).then_some(())
}

/// Both halves must start anew, or a list that was merely full would pass for stale.
fn shows_after_a_restart(
    history: &History,
    write: &Write,
    stale: &Call,
    control: &Write,
    read: &Call,
) -> Option<()> {
    if history.opening_of(stale)? == history.opening_of(control.call)? {
        return None;
    }
    let amount = |call: &Call| {
        filled(call.tool, &call.exchange.sent).find(|(slot, _)| is_amount(call.tool, slot))?.1.as_f64()
    };
    let shows_the_amount = amount(write.call).zip(amount(control.call)).is_some_and(|(first, second)| {
        let (old, new) = (figures(&content(stale.exchange)), figures(&content(read.exchange)));
        let mut pairs = old.iter().filter_map(|(key, old)| Some((old, new.get(key)?)));
        first != second
            && pairs.any(|(old, new)| {
                old != new && (*new == second || [second, first + second].contains(&(new - old).abs()))
            })
    });
    let shows_the_text = control.call.is_twin_of(write.call)
        && !read.shown_of(control.call).is_empty()
        && stale.shown_of(control.call).is_empty();
    (shows_the_amount || shows_the_text).then_some(())
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::checks::Examples;
    use crate::checks::state::test_steps::{by_id, on_records};
    use crate::tactics::races::marks::mark;
    use crate::target::case_builder::CaseBuilder;

    /// Closes one task after reading it, and then the second of three more.
    fn closing(reads: [&str; 3]) -> CaseBuilder {
        let mut built = on_records(&["get_task", "close_task"])
            .saying("get_task", by_id(0), "state: open")
            .saying("close_task", by_id(0), "ok")
            .saying("get_task", by_id(0), "state: open");
        for number in 1..4 {
            built = built.saying("create", json!({"text": mark(1, number, 0)}), "made");
        }
        built = built.saying("close_task", by_id(5), "ok");
        (4..).zip(reads).fold(built, |built, (record, text)| built.saying("get_task", by_id(record), text))
    }

    pub fn examples() -> Examples {
        Examples {
            fires: closing(["state: open", "state: done", "state: open"]),
            near_miss: closing(["state: open"; 3]),
        }
    }

    #[test]
    fn a_field_that_varies_by_itself_and_a_stated_cache_time_pass() {
        assert!(judge(&closing(["state: busy", "state: done", "state: open"]).case()).is_empty());
        let mut stated = examples().fires;
        stated.catalog.tools[1].entry["description"] = "Cached for 30 seconds.".into();
        assert!(judge(&stated.case()).is_empty());
    }

    #[test]
    fn a_record_that_was_moved_off_a_list_must_leave_it() {
        let listing =
            |records: &[usize]| records.iter().map(|it| mark(1, *it, 0)).collect::<Vec<_>>().join("\n");
        for (at_last, fires) in
            [(&[1, 3][..], true), (&[0, 1, 2, 3], false), (&[0, 1, 3], false), (&[1], false)]
        {
            let mut built = on_records(&["list_shelf", "move_book"])
                .saying("list_shelf", json!({}), &listing(&[0]))
                .saying("move_book", by_id(0), "ok")
                .saying("list_shelf", json!({}), &listing(&[0]));
            for number in 1..4 {
                built = built.saying("create", json!({"text": mark(1, number, 0)}), "made");
            }
            let built =
                built.saying("move_book", by_id(5), "ok").saying("list_shelf", json!({}), &listing(at_last));
            assert_eq!(!judge(&built.case()).is_empty(), fires, "{at_last:?}");
        }
    }
}
