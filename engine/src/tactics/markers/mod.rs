//! Puts a check's markers into each string that the server takes, while the other arguments keep values that
//! worked. The likeliest places go first.

mod behavior;
mod site;

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use arbitrary::Unstructured;

use self::behavior::Behavior;
pub use self::site::Site;
use crate::model::program::Program;
use crate::search::{Knowledge, Proposal, Run, Tactic};

/// A place is tried again on another working call, which may take another branch, after this many runs.
const ROUND_STARTS: [u64; 4] = [0, 600, 3000, 15_000];
/// A tool that has not worked after this many calls gets its markers in a call that does not.
const PATIENCE: u64 = 6;
/// Places of this rank and up are long shots. They get two rounds, and wait `RUNS_PER_RANK` for each rank.
const LONG_SHOT: u8 = 2;
const RUNS_PER_RANK: u64 = 60;
const PROGRAMS_PER_RESTART: usize = 16;

/// How soon a place is worth trying, lowest first. `None` if it is not, or not yet.
type Rank = fn(&Site, &Context) -> Option<u8>;
/// The programs that try a place, the likeliest first.
type Plan = fn(&Site, &Context, &mut Unstructured) -> Vec<Program>;

pub struct Context<'a> {
    pub knowledge: &'a Knowledge,
    behavior: &'a BTreeMap<String, Behavior>,
}

impl Context<'_> {
    pub fn behavior(&self, subject: &str) -> &Behavior {
        self.behavior.get(subject).unwrap_or(&behavior::UNSEEN)
    }
}

/// The tactic for one kind of marker.
pub struct Markers {
    rank: Rank,
    plan: Plan,
    needs_fresh_files: bool,
    progress: Progress,
}

/// A round, and a rank within it.
type Tier = (usize, u8);

#[derive(Default)]
struct Progress {
    behavior: BTreeMap<String, Behavior>,
    /// Each place that was tried, with the round and how good a call was known. A better call earns a new try.
    tried: BTreeSet<(String, usize, [bool; 2])>,
    /// The less likely programs of each place wait until the other places of their tier have had their first.
    waiting: VecDeque<(Tier, Program)>,
    runs: u64,
    /// Looking for an untried place is not free, so after finding none we wait until this run.
    idle_until: u64,
    asked_at: Option<u64>,
}

impl Markers {
    pub fn new(rank: Rank, plan: Plan) -> Self {
        Self { rank, plan, needs_fresh_files: false, progress: Progress::default() }
    }

    /// For programs that count on the sample files, which other calls soon move or empty. Many share one restart.
    pub fn on_fresh_files(self) -> Self {
        Self { needs_fresh_files: true, ..self }
    }

    fn start_next_site(&mut self, knowledge: &Knowledge, u: &mut Unstructured) -> Option<Program> {
        let Progress { behavior, tried, waiting, runs, .. } = &mut self.progress;
        let context = Context { knowledge, behavior };
        let rounds = ROUND_STARTS.iter().filter(|start| *start <= runs).count();
        let candidates = site::all(knowledge).into_iter().filter_map(|site| {
            let (works, behavior) = (site.has_working_call(knowledge), context.behavior(site.subject));
            let has_got_somewhere = works || behavior.runs_programs() || site.tool.is_none();
            let is_ready = has_got_somewhere || behavior.calls >= PATIENCE || self.needs_fresh_files;
            let rank = (self.rank)(&site, &context).filter(|rank| {
                is_ready && *runs >= u64::from(rank.saturating_sub(LONG_SHOT - 1)) * RUNS_PER_RANK
            })?;
            let rounds = if rank >= LONG_SHOT { rounds.min(2) } else { rounds };
            let mut keys =
                (0..rounds).map(|round| (site.identity(), round, [works, behavior.runs_programs()]));
            let key = keys.find(|key| !tried.contains(key))?;
            Some(((key.1, rank), key, site))
        });
        let (tier, key, mut site) = candidates.min_by_key(|(tier, _, site)| {
            (*tier, !site.slot.required, !site.only_reads(), site.tool.map(|tool| tool.input().slots().len()))
        })?;
        if waiting.front().is_some_and(|(first, _)| *first < tier) {
            return None;
        }
        tried.insert(key);
        site.choose_call(knowledge, context.behavior(site.subject), tier.0, u);
        let mut programs = (self.plan)(&site, &context, u).into_iter();
        let first = programs.next();
        for program in programs {
            waiting.insert(waiting.partition_point(|(other, _)| *other <= tier), (tier, program));
        }
        first
    }
}

impl Tactic for Markers {
    fn propose(&mut self, knowledge: &Knowledge, u: &mut Unstructured) -> Option<Proposal> {
        // Asked again with no run in between, we are the only source left, and there is nobody to wait for.
        if self.progress.asked_at == Some(self.progress.runs) {
            self.progress.runs += RUNS_PER_RANK;
        }
        self.progress.asked_at = Some(self.progress.runs);
        if self.progress.runs < self.progress.idle_until {
            return None;
        }
        let count = if self.needs_fresh_files { PROGRAMS_PER_RESTART } else { 1 };
        let next =
            || self.start_next_site(knowledge, u).or_else(|| Some(self.progress.waiting.pop_front()?.1));
        let programs: Vec<Program> = std::iter::from_fn(next).take(count).collect();
        if programs.is_empty() {
            self.progress.idle_until = self.progress.runs + 4 + self.progress.runs / 16;
            return None;
        }
        Some(Proposal { fresh_server: self.needs_fresh_files, ..Program::concatenate(&programs).into() })
    }

    fn observe(&mut self, _: &Knowledge, run: &Run) {
        self.progress.runs += 1;
        for (step, tool, exchange) in run.case.calls() {
            let behavior = match self.progress.behavior.get_mut(&tool.name) {
                Some(known) => known,
                None => self.progress.behavior.entry(tool.name.clone()).or_default(),
            };
            behavior.note(tool, run.case.program, step, exchange);
        }
    }
}
