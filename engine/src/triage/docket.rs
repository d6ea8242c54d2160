//! The work that waits for triage. Every suspect comes before any reduction, and the worst of each goes first.

use std::cmp::Reverse;
use std::collections::HashSet;

use super::{Book, Confirmed, Suspect, book};
use crate::model::violation::{Check, Severity, Violation};

/// So many suspects share one fresh server at most.
pub const MOST_TOGETHER: usize = 32;
/// A reduction that has used up its share of the run this often is left as it is.
const MOST_ROUNDS: u8 = 4;

#[derive(Clone)]
pub enum Task {
    Confirm(Suspect),
    /// One slip of an API wrapper is often repeated in dozens of its tools, and a restart to confirm each would use up
    /// the run. So once a check has a finding, its further suspects share a fresh server.
    ConfirmTogether(Vec<Suspect>),
    Reduce(Reduction),
}

#[derive(Clone)]
pub struct Reduction {
    pub confirmed: Confirmed,
    /// How often it has used up its share of the run.
    pub rounds: u8,
}

#[derive(Default)]
pub struct Docket {
    suspects: Vec<Suspect>,
    reductions: Vec<Reduction>,
    /// The checks with a finding that needed no earlier calls.
    proven: HashSet<Check>,
}

impl Task {
    pub fn violations(&self) -> impl Iterator<Item = &Violation> {
        let reduced =
            if let Self::Reduce(reduction) = self { Some(&reduction.confirmed.violation) } else { None };
        self.suspects().iter().map(|suspect| &suspect.violation).chain(reduced)
    }

    pub fn suspects(&self) -> &[Suspect] {
        match self {
            Self::Confirm(suspect) => std::slice::from_ref(suspect),
            Self::ConfirmTogether(suspects) => suspects,
            Self::Reduce(_) => &[],
        }
    }
}

impl Suspect {
    fn has_missed(&self, book: &Book) -> bool {
        self.histories_tried.is_some() || book.is_doubted(&self.violation)
    }

    /// Whether its ruling will do for this violation too.
    pub fn stands_for(&self, violation: &Violation) -> bool {
        let own = &self.violation;
        own.check == violation.check
            && (own.has_same_id(violation)
                || book::group(violation).is_some_and(|group| book::group(own) == Some(group)))
    }
}

impl Docket {
    pub fn suspects(&self) -> &[Suspect] {
        &self.suspects
    }

    pub fn add(&mut self, task: Task) {
        match task {
            Task::Confirm(suspect) => self.suspects.push(suspect),
            Task::ConfirmTogether(suspects) => self.suspects.extend(suspects),
            Task::Reduce(reduction) if reduction.rounds < MOST_ROUNDS => self.reductions.push(reduction),
            Task::Reduce(_) => {}
        }
    }

    pub fn note_proven(&mut self, check: Check) {
        self.proven.insert(check);
    }

    /// Whether the suspect needs no server to itself.
    pub fn can_share(&self, suspect: &Suspect) -> bool {
        suspect.may_share
            && suspect.histories_tried.is_none()
            && self.proven.contains(&suspect.violation.check)
    }

    /// Whether one of the suspects that `fits` picks has yet to have its first try.
    pub fn has_new_suspect(&self, book: &Book, fits: impl Fn(&Violation) -> bool) -> bool {
        self.suspects.iter().any(|suspect| fits(&suspect.violation) && !suspect.has_missed(book))
    }

    /// The worst of the suspects that `fits` picks, with those that can share its server.
    pub fn next_suspects(&mut self, book: &Book, fits: impl Fn(&Violation) -> bool) -> Option<Task> {
        self.suspects.retain(|suspect| !book.is_closed(&suspect.violation));
        let fitting = self.suspects.iter().enumerate().filter(|(_, suspect)| fits(&suspect.violation));
        let (worst, suspect) = fitting.min_by_key(|(_, suspect @ Suspect { violation, .. })| {
            (suspect.has_missed(book), Reverse(violation.severity), self.proven.contains(&violation.check))
        })?;
        let shares = self.can_share(suspect);
        let worst = self.suspects.remove(worst);
        if !shares {
            return Some(Task::Confirm(worst));
        }
        let mut together = vec![worst];
        for suspect in std::mem::take(&mut self.suspects) {
            let joins = together.len() < MOST_TOGETHER && self.can_share(&suspect);
            if joins { &mut together } else { &mut self.suspects }.push(suspect);
        }
        Some(Task::ConfirmTogether(together))
    }

    /// Each finding that counts gets a first round before any gets a second.
    pub fn next_reduction(&mut self, fits: impl Fn(&Reduction) -> bool) -> Option<Task> {
        let fitting = self.reductions.iter().enumerate().filter(|(_, reduction)| fits(reduction));
        let (first, _) = fitting.min_by_key(|(_, Reduction { confirmed, rounds })| {
            let severity = confirmed.violation.severity;
            (severity == Severity::Low, *rounds, Reverse(severity))
        })?;
        Some(Task::Reduce(self.reductions.remove(first)))
    }
}
