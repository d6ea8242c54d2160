//! What a run has settled or doubted, so that each bug is looked into and reported once.

use std::collections::{BTreeMap, HashSet};

use crate::checks::crash;
use crate::model::violation::{Check, Violation};

/// How often a violation that does not hold up is looked into.
const DOUBTS_PER_ID: u8 = 2;
/// How often one crash is looked into, only to be excused.
const EXCUSES_PER_ID: u8 = 3;

#[derive(Clone, Default)]
pub struct Book {
    /// The ids and groups that need no more looking into.
    settled: HashSet<String>,
    /// The messages of the settled crashes.
    crashes: Vec<String>,
    /// By id: the title of what did not hold up, and how often.
    doubts: BTreeMap<String, (String, u8)>,
    /// By id: how often we turned out to be the cause.
    excuses: BTreeMap<String, u8>,
    /// Ids, each with a tool that it has shown in.
    sightings: HashSet<(String, String)>,
    /// Digests of the cuts that lost their bug, so that a reduction which was cut short goes on where it stopped.
    failed_cuts: HashSet<String>,
}

impl Book {
    pub fn is_settled(&self, violation: &Violation) -> bool {
        self.settled.contains(&violation.id())
    }

    /// Whether it is settled, belongs to a settled group, or has been excused too often.
    pub fn is_closed(&self, violation: &Violation) -> bool {
        let id = violation.id();
        self.settled.contains(&id)
            || self.excuses.get(&id).is_some_and(|count| *count >= EXCUSES_PER_ID)
            || group(violation).is_some_and(|group| self.settled.contains(&group))
    }

    pub fn has_tries_left(&self, violation: &Violation) -> bool {
        self.doubts.get(&violation.id()).is_none_or(|(_, doubts)| *doubts < DOUBTS_PER_ID)
    }

    pub fn is_doubted(&self, violation: &Violation) -> bool {
        !self.doubts.is_empty() && self.doubts.contains_key(&violation.id())
    }

    /// Returns whether the bug had not been noted in that tool before.
    pub fn note_sighting(&mut self, violation: &Violation) -> bool {
        self.sightings.insert((violation.id(), violation.subject.clone()))
    }

    /// Takes in what a copy has learned on another thread.
    pub fn merge(&mut self, copy: Self) {
        self.settled.extend(copy.settled);
        self.failed_cuts.extend(copy.failed_cuts);
        for (id, (title, doubts)) in copy.doubts {
            let (_, own) = self.doubts.entry(id).or_insert((title, 0));
            *own = doubts.max(*own);
        }
        for (id, excuses) in copy.excuses {
            let own = self.excuses.entry(id).or_default();
            *own = excuses.max(*own);
        }
    }

    pub fn settle(&mut self, violation: &Violation) {
        self.settle_id(violation.id());
        self.settled.extend(group(violation));
        if violation.check == Check::Crash {
            self.crashes.push(violation.message.clone());
        }
    }

    /// The titles of the suspicions that never held up. They may hold secrets.
    pub fn unconfirmed(&self) -> impl Iterator<Item = &str> {
        self.doubts.iter().filter(|(id, _)| !self.settled.contains(*id)).map(|(_, (title, _))| title.as_str())
    }

    pub(super) fn settle_id(&mut self, id: String) {
        self.settled.insert(id);
    }

    pub(super) fn doubt(&mut self, violation: &Violation, uses_a_try: bool) {
        self.doubts.entry(violation.id()).or_insert_with(|| (title(violation), 0)).1 += u8::from(uses_a_try);
    }

    pub(super) fn excuse(&mut self, violation: &Violation) {
        *self.excuses.entry(violation.id()).or_default() += 1;
    }

    pub(super) fn failed_cuts(&mut self) -> &mut HashSet<String> {
        &mut self.failed_cuts
    }

    /// Whether this may be a settled crash whose log came one program before its exit.
    pub(super) fn may_explain(&self, crash: &Violation) -> bool {
        self.crashes.iter().any(|known| crash::may_be_the_silent_end_of(crash, known))
    }
}

pub fn title(violation: &Violation) -> String {
    format!("{} in {}: {}", violation.check, violation.subject, violation.message)
}

/// Noise that quotes data has endless variants, so it is reported once for each tool.
pub(super) fn group(violation: &Violation) -> Option<String> {
    (violation.check == Check::StdoutNoise).then(|| format!("noise {}", violation.subject))
}
