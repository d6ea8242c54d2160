//! Tactics that need more than one call at a time, or more than one session.

mod early_ends;
pub mod marks;
mod numbers;
mod overlaps;
mod script;
mod stores;

use std::collections::VecDeque;

pub use self::numbers::numbers;
pub use self::stores::count_race;
use crate::model::program::{Action, Client, Step};
use crate::model::revision::Revision;
use crate::search::{Entry, Focus, Knowledge, Search, Tactic};

/// How many calls overlap in an ordinary run. More would find little more, and make a longer reproducer.
pub const WIDTH: usize = 4;

/// What `torture` puts a server through.
#[derive(Clone, Debug)]
pub struct Torture {
    pub ordeal: Ordeal,
    /// The tool to call. Others may still be called, to prepare its arguments and to read what it did.
    pub target: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Ordeal {
    /// This many calls at once.
    Parallel(usize),
    StateLeak,
}

// Tactics that run out of programs get more weight than the endless `MEDLEY`.
pub static OVERLAPS: Entry = Entry {
    name: "overlaps",
    order: 21,
    weight: 25,
    focus: Focus::Sequences,
    start: || Box::new(overlaps::EachTool::new(Some(WIDTH), true, None)),
};
pub static STORES: Entry = Entry {
    name: "stores",
    order: 22,
    weight: 15,
    focus: Focus::Sequences,
    start: || Box::new(stores::Stores::new(Some(WIDTH), true, None)),
};
pub static MEDLEY: Entry = Entry {
    name: "medley",
    order: 23,
    weight: 3,
    focus: Focus::Sequences,
    start: || Box::new(overlaps::Medley),
};
pub static EARLY_ENDS: Entry = Entry {
    name: "early-ends",
    order: 24,
    weight: 10,
    focus: Focus::Sequences,
    start: || Box::new(early_ends::EarlyEnds::default()),
};

impl Torture {
    /// A search that comes to an end.
    pub fn search(&self, knowledge: Knowledge) -> Search {
        let width = match self.ordeal {
            Ordeal::Parallel(width) => Some(width),
            Ordeal::StateLeak => None,
        };
        let tactics: [Box<dyn Tactic>; 2] = [
            Box::new(overlaps::EachTool::new(width, width.is_none(), self.target.clone())),
            Box::new(stores::Stores::new(width, width.is_none(), self.target.clone())),
        ];
        Search::of_tactics(knowledge, tactics.map(|tactic| ("torture", tactic, 1)))
    }
}

/// Programs that are planned and not yet proposed.
pub type Backlog = VecDeque<crate::model::program::Program>;

/// The steps as one parallel group.
fn at_once(steps: impl IntoIterator<Item = Step>) -> Vec<Step> {
    let mut group: Vec<Step> = steps.into_iter().map(Step::in_parallel).collect();
    if let Some(last) = group.last_mut() {
        last.parallel = false;
    }
    group
}

/// The newest revision under which the server keeps sessions.
pub fn revision_with_sessions(knowledge: &Knowledge) -> Option<Revision> {
    knowledge.catalog.revisions.iter().copied().filter(|revision| revision.has_handshake()).max()
}

pub fn open(revision: Option<Revision>) -> Step {
    Action::Open { client: Client { revision, ..Client::default() } }.into()
}

pub fn liveness(revision: Revision) -> Step {
    Step::request(revision.liveness_method(), serde_json::Value::Null)
}
