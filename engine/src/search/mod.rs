//! Chooses the next program.
//!
//! libFuzzer keeps the corpus and picks parents. Calls are too scarce for blind mutation alone, so the search
//! also takes turns with [tactics](Tactic) that know what to try next. Turns are shared out by cost, not by count.

mod api_sample;
mod batch;
mod compared;
mod correction;
mod costs;
mod first_contact;
mod knowledge;
pub(crate) mod marked_text;
mod mutate;
mod names;
mod outputs;
mod paths;
mod repair;
mod reply_learning;
mod shapes;
mod table_values;
mod tactic;
#[cfg(test)]
mod tests;
mod values;

use std::hash::{DefaultHasher, Hash, Hasher};
use std::time::Duration;

use arbitrary::Unstructured;

pub use self::api_sample::ApiSample;
use self::batch::Batches;
use self::costs::Costs;
pub use self::knowledge::Knowledge;
pub use self::mutate::{Parents, mutate};
pub use self::paths::{is_an_output, wants_a_directory};
pub use self::repair::{LONGEST_WAIT_MS, defuse};
pub use self::shapes::{SHAPE_MAP_LEN, Shapes};
pub use self::tactic::{Entry, Focus, Proposal, Run, Tactic};
use crate::conduct;
use crate::model::program::Program;
use crate::model::trace::Trace;
use crate::schema::Mode;
use crate::target::Case;

/// The tactics that get further into a server, whatever is checked there.
pub static TACTICS: [&Entry; 3] = [&first_contact::TACTIC, &reply_learning::TACTIC, &compared::TACTIC];

/// The weight of mutating the corpus, beside those of the tactics.
const MUTATION_WEIGHT: u32 = 40;
/// Enough for every choice that one program takes.
const ENTROPY_BYTES: usize = 768;
const ATTEMPTS_PER_TURN: usize = 16;
const BLANKS_PER_TURN_OF_REST: u32 = 32;
const LONGEST_REST: u32 = 32;

pub struct Search {
    pub knowledge: Knowledge,
    /// Shares out calls and not time, so that a seeded run goes the same way on a busy machine.
    pub counts_calls: bool,
    focus: Focus,
    /// The share of mutation's turns that edit a parent rather than start anew.
    mutate_ratio: f64,
    sources: Vec<Source>,
    costs: Costs,
    batches: Batches,
    /// The source of the proposal that has not been observed yet.
    turn: Option<usize>,
    /// The parents and the seed of the last proposal, for [`Self::prepare`].
    offered: Option<(Parents, u64)>,
    /// For mutation's next turn.
    prepared: Option<Proposal>,
}

struct Source {
    /// `None` is mutation.
    tactic: Option<Box<dyn Tactic>>,
    weight: u32,
    /// Cost so far, divided by the weight. The source that is furthest behind goes next.
    clock: f64,
    /// How often in a row it had nothing to offer.
    blanks: u32,
    /// Asking is not free, so after many blanks it goes last for this many turns, or until something is new.
    rest: u32,
}

impl Source {
    fn new(tactic: Option<Box<dyn Tactic>>, weight: u32) -> Self {
        Self { tactic, weight, clock: 0.0, blanks: 0, rest: 0 }
    }

    /// The lowest is asked first.
    fn place(&self) -> f64 {
        match &self.tactic {
            Some(tactic) if tactic.is_urgent() => f64::MIN,
            Some(_) if self.rest > 0 => f64::MAX,
            _ => self.clock,
        }
    }

    /// It saves up no credit while it has nothing to offer.
    fn pass(&mut self, now: f64) {
        self.clock = self.clock.max(now);
        self.blanks = self.blanks.saturating_add(1);
        self.rest = (self.blanks / BLANKS_PER_TURN_OF_REST).min(LONGEST_REST);
    }
}

/// The same in every run, unlike the hashes of a `HashMap`. It may change with the compiler, so it is never stored.
fn fingerprint(value: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}

impl Search {
    /// Only looks for a call that works for each tool, and ends when it has them or runs out of ideas.
    pub fn warm_up(knowledge: Knowledge) -> Self {
        Self::of_entries(knowledge, [&first_contact::TACTIC, &reply_learning::TACTIC])
    }

    /// Only these tactics.
    pub fn of_entries(knowledge: Knowledge, entries: impl IntoIterator<Item = &'static Entry>) -> Self {
        Self::of_tactics(knowledge, entries.into_iter().map(|entry| ((entry.start)(), entry.weight)))
    }

    /// Only these tactics, each with its weight.
    pub fn of_tactics(
        knowledge: Knowledge,
        tactics: impl IntoIterator<Item = (Box<dyn Tactic>, u32)>,
    ) -> Self {
        let sources = tactics.into_iter().map(|(tactic, weight)| Source::new(Some(tactic), weight));
        Self {
            knowledge,
            counts_calls: true,
            focus: Focus::All,
            mutate_ratio: 0.0,
            sources: sources.collect(),
            costs: Costs::default(),
            batches: Batches::default(),
            turn: None,
            offered: None,
            prepared: None,
        }
    }

    /// Lets mutation take turns with the tactics.
    pub fn with_mutation(mut self, focus: Focus, mutate_ratio: f64) -> Self {
        self.sources.push(Source::new(None, MUTATION_WEIGHT));
        Self { focus, mutate_ratio, ..self }
    }

    /// The next program to run, or `None` when no source has one.
    pub fn propose(&mut self, parents: Parents, seed: u64) -> Option<Proposal> {
        if let Some(program) = self.batches.next_to_repeat() {
            return Some(program.into());
        }
        let mut random = fastrand::Rng::with_seed(seed);
        let mut order: Vec<(f64, usize)> = self.sources.iter().map(Source::place).zip(0..).collect();
        order.sort_by(|(left, _), (right, _)| left.total_cmp(right));
        let (rank, proposal) = order.iter().enumerate().find_map(|(rank, &(_, index))| {
            let prepared = self.prepared.take_if(|_| self.sources[index].tactic.is_none());
            Some((rank, prepared.or_else(|| self.next_of(index, &parents, &mut random))?))
        })?;
        let (_, index) = order[rank];
        let now = self.sources[index].clock;
        order[..rank].iter().for_each(|(_, idle)| self.sources[*idle].pass(now));
        self.sources[index].blanks = 0;
        (self.turn, self.offered) = (Some(index), Some((parents, random.u64(..))));
        Some(proposal)
    }

    /// Makes mutation's next program ahead of its turn. It is work for the time that the server takes to reply.
    pub fn prepare(&mut self) {
        let mutation = self.sources.iter().position(|source| source.tactic.is_none());
        if let (None, Some(mutation), Some((parents, seed))) = (&self.prepared, mutation, self.offered.take())
        {
            self.prepared = self.next_of(mutation, &parents, &mut fastrand::Rng::with_seed(seed));
        }
    }

    fn next_of(&mut self, source: usize, parents: &Parents, random: &mut fastrand::Rng) -> Option<Proposal> {
        // Over HTTP, each call of a batch would take a connection of its own.
        let may_gather = self.sources[source].tactic.is_none()
            && self.knowledge.confined
            && self.knowledge.transport.is_one_stream;
        loop {
            let proposal = self.draw(source, parents, random)?;
            if !may_gather || !self.batches.admits(&proposal.program, self.counts_calls) {
                return Some(proposal);
            }
            if let Some(batch) = self.batches.add(proposal.program) {
                return Some(batch);
            }
        }
    }

    /// A source's next program that is worth what it is likely to cost.
    fn draw(&mut self, source: usize, parents: &Parents, random: &mut fastrand::Rng) -> Option<Proposal> {
        let is_mutation = self.sources[source].tactic.is_none();
        let mut entropy = [0; ENTROPY_BYTES];
        for _ in 0..ATTEMPTS_PER_TURN {
            random.fill(&mut entropy);
            let proposal = self.ask(source, parents, &mut Unstructured::new(&entropy))?;
            let (program, costs) = (&proposal.program, &self.costs);
            let is_too_dear = costs.vetoes(program, is_mutation, random)
                || (is_mutation
                    && (costs.has_had_its_share(program)
                        || costs.is_one_bulk_too_many(program, random)
                        || self.knowledge.is_one_refusal_too_many(program, random)));
            let is_allowed = self.knowledge.mode != Mode::Conform
                || conduct::allows_program(program, &self.knowledge.catalog);
            if !program.steps.is_empty() && !is_too_dear && is_allowed {
                return Some(proposal);
            }
        }
        None
    }

    fn ask(&mut self, source: usize, parents: &Parents, u: &mut Unstructured) -> Option<Proposal> {
        let mut proposal = match &mut self.sources[source].tactic {
            Some(tactic) => tactic.propose(&self.knowledge, u)?,
            None => {
                let from_parent =
                    f64::from(u.int_in_range(0..=999_u16).unwrap_or(0)) < self.mutate_ratio * 1000.0;
                let mutated =
                    from_parent.then(|| mutate::mutate(parents, &self.knowledge, self.focus, u)).flatten();
                mutated.unwrap_or_else(|| self.knowledge.generate(u)).into()
            }
        };
        defuse(&mut proposal.program, &self.knowledge.catalog);
        Some(proposal)
    }

    /// The program that any bytes stand for: a stored one, repaired for today's catalog, or else a generated one.
    pub fn decode(&self, bytes: &[u8]) -> Program {
        let mut program = match Program::parse(bytes) {
            Ok(stored) => repair::fit(&stored, &self.knowledge),
            Err(_) => self.knowledge.generate_from_schemas(&mut Unstructured::new(bytes)),
        };
        defuse(&mut program, &self.knowledge.catalog);
        program
    }

    /// Learns from a run. `overhead` is the time that it cost beyond its steps, as for a restart.
    pub fn observe(&mut self, program: &Program, trace: &Trace, novel: bool, overhead: Duration) {
        let cost = self.costs.record(program, trace, overhead);
        let cost = if self.counts_calls { cost.calls } else { cost.milliseconds };
        let turn = self.turn.take();
        self.knowledge.learn(program, trace, novel);
        self.batches.observe(program, trace, novel);
        let case = Case { catalog: &self.knowledge.catalog, target: &self.knowledge.target, program, trace };
        for (index, source) in self.sources.iter_mut().enumerate() {
            let own = turn == Some(index);
            source.rest = if novel { 0 } else { source.rest.saturating_sub(1) };
            if own {
                source.clock += cost / f64::from(source.weight.max(1));
            }
            if let Some(tactic) = &mut source.tactic {
                tactic.observe(&self.knowledge, &Run { case, novel, own });
            }
        }
    }

    /// In place of [`Self::observe`], for a batch in which something may have happened.
    pub fn repeat_singly(&mut self, batch: &Proposal) {
        self.turn = None;
        self.batches.repeat(&batch.parts);
    }

    /// Whether some of a batch's programs are still to be proposed one by one.
    pub fn is_repeating(&self) -> bool {
        self.batches.is_repeating()
    }

    /// Steers away from the reduced trigger of a crash or hang, which has nothing more to tell.
    pub fn avoid(&mut self, trigger: &Program) {
        self.costs.avoid(trigger);
        self.prepared = None;
    }
}
