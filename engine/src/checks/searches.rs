//! Gives a search the tactics of the checks. These constructors are here because `search` knows no check.

use super::detector;
use crate::model::violation::Check;
use crate::search::{self, Entry, Focus, Knowledge, Search};
use crate::tactics;

impl Search {
    /// Mutation, and every tactic of this focus.
    pub fn new(knowledge: Knowledge, focus: Focus, mutate_ratio: f64) -> Self {
        Self::aimed_at(Check::ALL, knowledge, focus, mutate_ratio)
    }

    /// Mutation, and the tactics of this focus that get into the server or feed these checks.
    pub fn aimed_at(checks: &[Check], knowledge: Knowledge, focus: Focus, mutate_ratio: f64) -> Self {
        let general = tactics::GENERAL.into_iter().filter(|_| checks.contains(&Check::Crash));
        let mut entries = in_order(search::TACTICS.into_iter().chain(general).chain(tactics_of(checks)));
        entries.retain(|entry| focus.includes(entry.focus));
        Self::of_entries(knowledge, entries).with_mutation(focus, mutate_ratio)
    }

    /// Only the tactics that feed these checks.
    pub fn for_checks(knowledge: Knowledge, checks: &[Check]) -> Self {
        Self::of_entries(knowledge, tactics_of(checks))
    }
}

pub(super) fn tactics_of(checks: &[Check]) -> Vec<&'static Entry> {
    let detectors = Check::ALL.iter().filter(|check| checks.contains(check)).filter_map(|it| detector(*it));
    in_order(detectors.flat_map(|detector| detector.tactics).copied())
}

/// Each tactic once, however many checks share it.
fn in_order(entries: impl Iterator<Item = &'static Entry>) -> Vec<&'static Entry> {
    let mut distinct: Vec<&Entry> = Vec::new();
    for entry in entries {
        if !distinct.iter().any(|known| std::ptr::eq(*known, entry)) {
            distinct.push(entry);
        }
    }
    distinct.sort_by_key(|entry| entry.order);
    distinct
}
