//! Tactics that need more than one call at a time, more than one session, or HTTP.

mod early_ends;
mod http_rules;
mod overlaps;
mod script;
mod stores;

use std::collections::VecDeque;

use super::{Entry, Focus, Knowledge, Tactic};
use crate::model::program::{Action, Client, Step};
use crate::model::revision::Revision;
use crate::model::violation::Check;

/// How many calls overlap in an ordinary run. More would find little more, and make a longer reproducer.
const WIDTH: usize = 4;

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

pub fn tactics() -> Vec<Entry> {
    let stores = stores::Stores::new(Some(WIDTH), true, None);
    // Those that come to an end weigh the most.
    vec![
        entry(overlaps::EachTool::new(Some(WIDTH), true, None), Focus::Sequences, 25, &[Check::SessionLeak]),
        entry(stores, Focus::Sequences, 15, &[Check::LostUpdate, Check::SessionLeak]),
        entry(overlaps::Medley, Focus::Sequences, 3, &[]),
        entry(early_ends::EarlyEnds::default(), Focus::Sequences, 10, &[]),
        entry(http_rules::HttpRules::default(), Focus::Protocol, 25, &[Check::Protocol]),
    ]
}

impl Torture {
    /// Each comes to an end.
    pub(super) fn tactics(&self) -> Vec<Entry> {
        let width = match self.ordeal {
            Ordeal::Parallel(width) => Some(width),
            Ordeal::StateLeak => None,
        };
        vec![
            entry(overlaps::EachTool::new(width, width.is_none(), self.target.clone()), Focus::All, 1, &[]),
            entry(stores::Stores::new(width, width.is_none(), self.target.clone()), Focus::All, 1, &[]),
        ]
    }
}

fn entry(tactic: impl Tactic + 'static, focus: Focus, weight: u32, checks: &'static [Check]) -> Entry {
    Entry { tactic: Box::new(tactic), focus, weight, checks }
}

/// Programs that are planned and not yet proposed.
type Backlog = VecDeque<crate::model::program::Program>;

/// The steps as one parallel group.
fn at_once(steps: impl IntoIterator<Item = Step>) -> Vec<Step> {
    let mut group: Vec<Step> = steps.into_iter().map(Step::in_parallel).collect();
    if let Some(last) = group.last_mut() {
        last.parallel = false;
    }
    group
}

/// The newest revision under which the server keeps sessions.
fn revision_with_sessions(knowledge: &Knowledge) -> Option<Revision> {
    knowledge.catalog.revisions.iter().copied().filter(|revision| revision.has_handshake()).max()
}

fn open(revision: Option<Revision>) -> Step {
    Action::Open { client: Client { revision, ..Client::default() } }.into()
}

fn liveness(revision: Revision) -> Step {
    Step::request(revision.liveness_method(), serde_json::Value::Null)
}
