//! A program as writes, each with the reads just before and after it.
//!
//! Mutation runs a program again with the same marks, and with any argument changed. So a mark counts only if a read
//! lacked it before, and a control only if it differs in nothing else.

use std::ops::Range;

use serde_json::Value;

use crate::base::json;
use crate::base::text::{has_word, shorten};
use crate::checks::Case;
use crate::lexicon::purpose::Verb;
use crate::model::catalog::Tool;
use crate::model::program::template::{Directive, any_directive, edit_references};
use crate::model::program::{Action, Step};
use crate::model::trace::Exchange;
use crate::tactics::races::marks;
use crate::tactics::records::meaning::{handles_data, reads};
use crate::tactics::records::reading::{content, entry_with, shown_marks};

/// No trial puts more writes between one and its control.
const NEARBY_WRITES: usize = 16;

#[derive(Clone, Copy)]
pub struct Call<'a> {
    pub index: usize,
    pub tool: &'a Tool,
    pub step: &'a Step,
    pub exchange: &'a Exchange,
}

pub struct History<'a> {
    calls: Vec<Call<'a>>,
    /// For each write, its place among the calls, and those of the reads around it.
    writes: Vec<(usize, Range<usize>, Range<usize>)>,
    case: Case<'a>,
}

#[derive(Clone, Copy)]
pub struct Write<'h> {
    pub call: &'h Call<'h>,
    pub before: &'h [Call<'h>],
    pub after: &'h [Call<'h>],
    history: &'h History<'h>,
    position: usize,
}

impl<'a> History<'a> {
    /// Empty unless one client makes one call at a time, since a change could otherwise be anybody's.
    pub fn of(case: &Case<'a>) -> Self {
        let steps = &case.program.steps;
        let is_orderly = |step: &Step| !step.parallel && step.session == 0 && step.is_by_the_usual_user();
        let mut history = Self { calls: Vec::new(), writes: Vec::new(), case: *case };
        if steps.len() < 2 || case.trace.broke_down() || !steps.iter().all(is_orderly) {
            return history;
        }
        let calls =
            case.calls().map(|(index, tool, exchange)| Call { index, tool, step: &steps[index], exchange });
        let calls: Vec<Call> = calls.collect();
        let is_read: Vec<bool> = calls.iter().map(|call| reads(call.tool)).collect();
        // Whatever else was sent between two calls may have changed something too.
        let follows = |later: usize| {
            !case.trace.exchanges[calls[later - 1].index + 1..calls[later].index]
                .iter()
                .any(Exchange::was_sent)
        };
        for write in (0..calls.len()).filter(|it| !is_read[*it] && handles_data(calls[*it].tool)) {
            let before = (0..write).rev().take_while(|read| is_read[*read] && follows(read + 1)).count();
            let after = (write + 1..calls.len()).take_while(|read| is_read[*read] && follows(*read)).count();
            history.writes.push((write, write - before..write, write + 1..write + 1 + after));
        }
        Self { calls, ..history }
    }

    fn write(&self, position: usize) -> Write<'_> {
        let (call, before, after) = self.writes[position].clone();
        Write {
            call: &self.calls[call],
            before: &self.calls[before],
            after: &self.calls[after],
            history: self,
            position,
        }
    }

    /// The writes that are read after.
    pub fn writes(&self) -> impl Iterator<Item = Write<'_>> {
        (0..self.writes.len()).map(|position| self.write(position)).filter(|write| !write.after.is_empty())
    }

    pub fn call_at(&self, index: usize) -> Option<&Call<'_>> {
        Some(&self.calls[self.calls.binary_search_by_key(&index, |call| call.index).ok()?])
    }

    /// The call that made what this one is about: the latest that it takes a value from.
    pub fn record_of(&self, call: &Call) -> Option<&Call<'_>> {
        self.call_at(call.step.references().into_iter().max()?)
    }

    /// The step that last started the session anew before this call.
    pub fn opening_of(&self, call: &Call) -> Option<usize> {
        self.case.program.steps[..call.index]
            .iter()
            .rposition(|step| matches!(step.action, Action::Open { .. }))
    }
}

impl<'h> Write<'h> {
    /// Whether it kept to its schema, did its work, and was no rehearsal.
    pub fn is_sound(&self) -> bool {
        self.call.exchange.worked()
            && !self.call.has_flag(&["dry", "preview", "simulate", "validate"])
            && self.call.tool.input().is_valid(&self.call.exchange.sent)
    }

    /// The nearest first.
    pub fn earlier(&self) -> impl Iterator<Item = Write<'h>> + Clone + use<'h> {
        let history = self.history;
        (0..self.position).rev().take(NEARBY_WRITES).map(move |position| history.write(position))
    }

    pub fn later(&self) -> impl Iterator<Item = Write<'h>> + use<'h> {
        let history = self.history;
        (self.position + 1..history.writes.len())
            .take(NEARBY_WRITES)
            .map(move |position| history.write(position))
    }

    /// The reads that were made both before and after, and that worked before.
    pub fn views(&self) -> impl Iterator<Item = (&'h Call<'h>, &'h Call<'h>)> + use<'h> {
        let before = self.before;
        self.after.iter().filter_map(move |new| {
            let old = before
                .iter()
                .rfind(|old| old.repeats(new) && old.step.references() == new.step.references())?;
            (old.exchange.worked() && new.exchange.reply().is_some()).then_some((old, new))
        })
    }

    /// What this read says of the record that the write made or acted on.
    pub fn record_in(&self, read: &Call) -> Option<Value> {
        let record = self.history.record_of(self.call);
        let edited =
            record.filter(|record| read.asks_for(record) && self.call.tool.verb() != Some(Verb::Create));
        read.part_about(edited.unwrap_or(self.call)).or_else(|| read.part_about(record?))
    }
}

impl Call<'_> {
    pub fn repeats(&self, other: &Call) -> bool {
        self.tool.name == other.tool.name && self.exchange.sent == other.exchange.sent
    }

    /// Whether it asks the same as the other, but for its marks and for which record it is about.
    pub fn is_twin_of(&self, other: &Call) -> bool {
        self.is_alike(other, None)
    }

    /// Whether it is about the same records, and differs only in its marks and in this place.
    pub fn varies(&self, other: &Call, place: &str) -> bool {
        self.is_alike(other, Some(place)) && self.step.references() == other.step.references()
    }

    fn is_alike(&self, other: &Call, but_for: Option<&str>) -> bool {
        let pattern = |call: &Call| {
            let mut payload = call.step.payload().cloned().unwrap_or_default();
            but_for.and_then(|place| json::remove(&mut payload, place));
            edit_references(&mut payload, &mut |step| *step = 0);
            marks::blanked(&payload.to_string())
        };
        self.tool.name == other.tool.name && pattern(self) == pattern(other)
    }

    /// Whether an argument with one of these words in its name is set.
    pub fn has_flag(&self, words: &[&str]) -> bool {
        let mut members = self.exchange.sent.as_object().into_iter().flatten();
        members.any(|(name, value)| *value == true && has_word(name, words))
    }

    /// The marks that it brought into the program.
    pub fn marks(&self) -> Vec<String> {
        self.step.payload().map(marks::all_in).unwrap_or_default()
    }

    /// The marks of the other call that this one's reply holds, though this one did not send them.
    pub fn shown_of(&self, other: &Call) -> Vec<String> {
        shown_marks(self.exchange, &other.marks()).into_iter().cloned().collect()
    }

    /// Whether the other call sends one of this one's marks.
    pub fn is_named_by(&self, other: &Call) -> bool {
        self.marks().iter().any(|mark| json::mentions(&other.exchange.sent, mark))
    }

    /// Whether it names the record itself, by its id or by a mark, and not only the record's parent.
    pub fn asks_for(&self, record: &Call) -> bool {
        let is_its_id =
            |it: &Directive| matches!(it, Directive::Result { step, .. } if *step == record.index);
        self.step.references().into_iter().max() == Some(record.index)
            && (record.is_named_by(self)
                || self.step.payload().is_some_and(|it| any_directive(it, &is_its_id)))
    }

    /// All of the reply if it was asked about this record, else the record's entry in it.
    pub fn part_about(&self, record: &Call) -> Option<Value> {
        let content = Some(self.exchange).filter(|it| it.worked()).map(content)?;
        if self.asks_for(record) { Some(content) } else { entry_with(&content, &record.marks()) }
    }

    /// Logs and histories are meant to keep what is gone, and what failed.
    pub fn reads_a_log(&self) -> bool {
        const LOGS: [&str; 14] = [
            "log",
            "logs",
            "history",
            "audit",
            "activity",
            "journal",
            "errors",
            "attempts",
            "diff",
            "changes",
            "revisions",
            "versions",
            "metrics",
            "trash",
        ];
        self.tool.name_has(&LOGS)
    }

    /// For the evidence of a finding.
    pub fn quoted(&self) -> String {
        shorten(&json::as_text(&content(self.exchange)), 400)
    }
}
