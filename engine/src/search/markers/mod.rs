//! Puts each family of markers into each string that the server takes, while the other arguments keep values
//! that worked. The likeliest places go first.

mod annotations;
mod injections;
mod paths;
mod site;

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use arbitrary::Unstructured;

use self::site::Site;
use super::{Entry, Focus, Knowledge, Proposal, Run, Tactic};
use crate::effect::{Change, Effect};
use crate::stage::marker::{DECOY_STEM, LINK, OUTSIDE_DIRECTORY};
use crate::violation::Check;

/// A place is tried again on another working call, which may take another branch, after this many runs.
const ROUND_STARTS: [u64; 4] = [0, 600, 3000, 15_000];
/// A tool that has not worked after this many calls gets its markers in a call that does not.
const PATIENCE: u64 = 12;
/// Restarts are dear, and a server that keeps destroying decoys has been caught by then.
const MAX_RESTORATIONS: u32 = 6;

/// One kind of marker.
struct Family {
    checks: &'static [Check],
    weight: u32,
    /// How soon a place is worth trying, lowest first. `None` if it is not, or not yet.
    rank: fn(&Site, &Context) -> Option<u8>,
    plan: fn(&Site, &Context, &mut Unstructured) -> Vec<Proposal>,
}

struct Context<'a> {
    knowledge: &'a Knowledge,
    habits: &'a BTreeMap<String, Habits>,
}

/// What a tool or method has been seen to do.
#[derive(Clone, Copy, Default, PartialEq)]
struct Habits {
    calls: u64,
    runs_programs: bool,
    touches_files: bool,
}

impl Context<'_> {
    fn habits(&self, subject: &str) -> Habits {
        self.habits.get(subject).copied().unwrap_or_default()
    }
}

pub fn tactics() -> Vec<Entry> {
    let families = [
        paths::FAMILY,
        injections::COMMANDS,
        injections::OPTIONS,
        injections::SQL,
        injections::URLS,
        annotations::OVERWRITES,
    ];
    let entries = families.into_iter().map(|family| Entry {
        focus: Focus::Tools,
        weight: family.weight,
        checks: family.checks,
        tactic: Box::new(Markers::new(family)),
    });
    entries.chain([annotations::repeats()]).collect()
}

struct Markers {
    family: Family,
    habits: BTreeMap<String, Habits>,
    /// Each place that was tried, with the round and whether its call was one that worked.
    tried: BTreeSet<(String, usize, bool)>,
    planned: VecDeque<Proposal>,
    runs: u64,
    /// Looking for an untried place is not free, so an idle tactic waits until this run.
    idle_until: u64,
    decoys_are_damaged: bool,
    restorations: u32,
}

impl Markers {
    fn new(family: Family) -> Self {
        Self {
            family,
            habits: BTreeMap::new(),
            tried: BTreeSet::new(),
            planned: VecDeque::new(),
            runs: 0,
            idle_until: 0,
            decoys_are_damaged: false,
            restorations: 0,
        }
    }

    fn plan_next_site(&mut self, knowledge: &Knowledge, u: &mut Unstructured) -> Option<()> {
        let context = Context { knowledge, habits: &self.habits };
        let rounds = ROUND_STARTS.iter().filter(|start| **start <= self.runs).count();
        let candidates = site::all(knowledge).into_iter().filter_map(|site| {
            let works = site.has_working_call(knowledge);
            let is_ready = works || site.tool.is_none() || context.habits(site.subject).calls >= PATIENCE;
            let rank = (self.family.rank)(&site, &context).filter(|_| is_ready)?;
            let key = (0..rounds)
                .map(|round| (site.identity(), round, works))
                .find(|key| !self.tried.contains(key))?;
            Some(((key.1, rank, !works, !site.only_reads()), key, site))
        });
        let (_, key, mut site) = candidates.min_by_key(|(order, ..)| *order)?;
        site.choose_call(knowledge, key.1, u);
        self.planned.extend((self.family.plan)(&site, &context, u));
        self.tried.insert(key);
        Some(())
    }
}

impl Tactic for Markers {
    fn propose(&mut self, knowledge: &Knowledge, u: &mut Unstructured) -> Option<Proposal> {
        while self.planned.is_empty() && self.runs >= self.idle_until {
            if self.plan_next_site(knowledge, u).is_none() {
                self.idle_until = self.runs + 8 + self.runs / 16;
            }
        }
        let mut proposal = self.planned.pop_front()?;
        if std::mem::take(&mut self.decoys_are_damaged) && self.restorations < MAX_RESTORATIONS {
            self.restorations += 1;
            proposal.fresh_server = true;
        }
        Some(proposal)
    }

    fn observe(&mut self, _: &Knowledge, run: &Run) {
        self.runs += 1;
        for (_, tool, exchange) in run.case.calls() {
            if !self.habits.contains_key(&tool.name) {
                self.habits.insert(tool.name.clone(), Habits::default());
            }
            let Some(habits) = self.habits.get_mut(&tool.name) else { continue };
            habits.calls += 1;
            for effect in &exchange.effects {
                habits.runs_programs |= matches!(effect, Effect::Ran { .. });
                habits.touches_files |= matches!(effect, Effect::Opened { .. } | Effect::Changed { .. });
                self.decoys_are_damaged |=
                    self.family.checks.contains(&Check::PathEscape) && damages_a_decoy(effect);
            }
        }
    }
}

fn damages_a_decoy(effect: &Effect) -> bool {
    let Effect::Changed { path, change } = effect else { return false };
    let name = path.rsplit('/').next().unwrap_or_default();
    *change != Change::Created
        && [DECOY_STEM, LINK, OUTSIDE_DIRECTORY].iter().any(|planted| name.starts_with(planted))
}
