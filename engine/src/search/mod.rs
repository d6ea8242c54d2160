//! Chooses the next program.
//!
//! libFuzzer keeps the corpus and picks parents. Calls are too scarce for blind mutation alone, so the search
//! also takes turns with [tactics](Tactic) that know what to try next. [`turns`] shares them out.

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
mod raw;
mod repair;
mod reply_learning;
mod shapes;
mod table_values;
mod tactic;
#[cfg(test)]
mod tests;
mod turns;
mod values;
mod variation;

use std::collections::HashMap;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::time::Duration;

use arbitrary::Unstructured;

pub use self::api_sample::ApiSample;
use self::batch::Batches;
use self::costs::Costs;
pub(crate) use self::costs::DEAR;
pub use self::knowledge::Knowledge;
pub use self::mutate::{Parents, mutate};
pub use self::paths::{is_an_output, wants_a_directory};
pub use self::repair::{LONGEST_WAIT_MS, defuse};
pub use self::shapes::{SHAPE_MAP_LEN, Shapes};
pub use self::tactic::{Entry, Focus, Proposal, Run, Tactic};
pub use self::turns::Account;
use self::turns::{Standing, Turns};
use crate::conduct;
use crate::model::program::{Program, Step};
use crate::model::trace::Trace;
use crate::model::violation::Violation;
use crate::schema::Mode;
use crate::target::Case;

/// The tactics that get further into a server, whatever is checked there.
pub static TACTICS: [&Entry; 4] =
    [&first_contact::TACTIC, &reply_learning::TACTIC, &compared::TACTIC, &variation::TACTIC];

/// The weight of mutating the corpus, beside those of the tactics.
const MUTATION_WEIGHT: u32 = 40;
const RAW_BYTES_WEIGHT: u32 = 10;
/// Enough for every choice that one program takes.
const ENTROPY_BYTES: usize = 768;
const ATTEMPTS_PER_TURN: usize = 16;
const REPEATS_AFTER_EXPIRY: u8 = 3;

pub struct Search {
    pub knowledge: Knowledge,
    /// Shares out calls and not time, so that a seeded run goes the same way on a busy machine.
    pub counts_calls: bool,
    focus: Focus,
    /// The share of mutation's turns that edit a parent rather than start anew.
    mutate_ratio: f64,
    sources: Vec<Source>,
    turns: Turns,
    /// How many mutated calls each tool has had, by its name's fingerprint.
    mutations: HashMap<u64, u64>,
    costs: Costs,
    shunned: Vec<Step>,
    batches: Batches,
    turn: Option<Turn>,
    /// The parents and the seed of the last proposal, for [`Self::prepare`].
    offered: Option<(Parents, u64)>,
    /// For mutation's next turn.
    prepared: Option<Proposal>,
}

enum Source {
    Tactic(Box<dyn Tactic>),
    /// Of a parent's structure.
    Mutation,
    /// libFuzzer's own mutations, of a parent's [bytes](raw).
    RawBytes,
}

impl Source {
    fn mutates(&self) -> bool {
        !matches!(self, Self::Tactic(_))
    }

    fn standing(&self) -> Standing {
        match self {
            Self::Tactic(tactic) if tactic.is_urgent() => Standing::Urgent,
            Self::Tactic(_) => Standing::Tactic,
            Self::Mutation | Self::RawBytes => Standing::Mutation,
        }
    }
}

/// The proposal that has not been observed yet.
struct Turn {
    source: usize,
    /// Urgent work is not charged, or it would use up the tactic's share for long after.
    is_urgent: bool,
    /// A copy, if a login may expire in the middle of it, and how often that has happened.
    repeatable: Option<(Proposal, u8)>,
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
        let tactics = entries.into_iter().map(|entry| (entry.name, (entry.start)(), entry.weight));
        Self::of_tactics(knowledge, tactics)
    }

    /// Only these tactics, each with its name and weight.
    pub fn of_tactics(
        knowledge: Knowledge,
        tactics: impl IntoIterator<Item = (&'static str, Box<dyn Tactic>, u32)>,
    ) -> Self {
        let (mut sources, mut turns) = (Vec::new(), Turns::default());
        for (name, tactic, weight) in tactics {
            sources.push(Source::Tactic(tactic));
            turns.add(name, weight);
        }
        Self {
            knowledge,
            counts_calls: true,
            focus: Focus::All,
            mutate_ratio: 0.0,
            sources,
            turns,
            mutations: HashMap::new(),
            costs: Costs::default(),
            shunned: Vec::new(),
            batches: Batches::default(),
            turn: None,
            offered: None,
            prepared: None,
        }
    }

    /// Lets mutation take turns with the tactics.
    pub fn with_mutation(mut self, focus: Focus, mutate_ratio: f64) -> Self {
        self.sources.extend([Source::Mutation, Source::RawBytes]);
        self.turns.add("mutation", MUTATION_WEIGHT);
        self.turns.add("raw-bytes", RAW_BYTES_WEIGHT);
        Self { focus, mutate_ratio, ..self }
    }

    /// Leaves out all tactics but these, by the names in their [accounts](Self::accounts). Gives back a name that none has.
    pub fn keep_only<'a>(&mut self, names: &'a [String]) -> Result<(), &'a str> {
        if let Some(unknown) = names.iter().find(|name| self.accounts().all(|it| it.name != *name)) {
            return Err(unknown);
        }
        let is_kept = |account: &Account| names.iter().any(|name| name == account.name);
        let mut kept = self.accounts().map(is_kept).collect::<Vec<_>>().into_iter();
        self.sources.retain(|_| kept.next() == Some(true));
        self.turns.retain(is_kept);
        Ok(())
    }

    /// What each tactic, and mutation, has spent and earned.
    pub fn accounts(&self) -> impl Iterator<Item = &Account> {
        self.turns.accounts()
    }

    /// The next program to run, or `None` when no source has one.
    pub fn propose(&mut self, parents: Parents, seed: u64) -> Option<Proposal> {
        if let Some((again, 1..)) = self.turn.as_ref().and_then(|turn| turn.repeatable.as_ref()) {
            return Some(again.clone());
        }
        if let Some(program) = self.batches.next_to_repeat() {
            self.turn = self.mutation().map(|source| Turn { source, is_urgent: false, repeatable: None });
            return Some(program.into());
        }
        let mut random = fastrand::Rng::with_seed(seed);
        let order = self.turns.order(self.sources.iter().map(Source::standing));
        let (rank, standing, proposal) = order.iter().enumerate().find_map(|(rank, &source)| {
            let standing = self.sources[source].standing();
            let prepared = self.prepared.take_if(|_| matches!(self.sources[source], Source::Mutation));
            Some((rank, standing, prepared.or_else(|| self.next_of(source, &parents, &mut random))?))
        })?;
        let source = order[rank];
        self.turns.give(source, &order[..rank]);
        let may_expire = standing != Standing::Mutation && self.knowledge.target.tenancy.has_credentials;
        let repeatable = may_expire.then(|| (proposal.clone(), 0));
        self.turn = Some(Turn { source, is_urgent: standing == Standing::Urgent, repeatable });
        self.offered = Some((parents, random.u64(..)));
        Some(proposal)
    }

    /// Whether the last proposal is a mutation, and no tactic's.
    pub fn is_mutating(&self) -> bool {
        self.turn.as_ref().is_some_and(|turn| self.sources[turn.source].mutates())
    }

    /// Makes mutation's next program ahead of its turn. It is work for the time that the server takes to reply.
    pub fn prepare(&mut self) {
        if let (None, Some(mutation), Some((parents, seed))) =
            (&self.prepared, self.mutation(), self.offered.take())
        {
            self.prepared = self.next_of(mutation, &parents, &mut fastrand::Rng::with_seed(seed));
        }
    }

    fn mutation(&self) -> Option<usize> {
        self.sources.iter().rposition(|source| matches!(source, Source::Mutation))
    }

    fn next_of(&mut self, source: usize, parents: &Parents, random: &mut fastrand::Rng) -> Option<Proposal> {
        // Over HTTP, each call of a batch would take a connection of its own.
        let may_gather = self.sources[source].mutates()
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
        let is_mutation = self.sources[source].mutates();
        let mut entropy = [0; ENTROPY_BYTES];
        for _ in 0..ATTEMPTS_PER_TURN {
            random.fill(&mut entropy);
            let proposal = self.ask(source, parents, &mut Unstructured::new(&entropy))?;
            let program = &proposal.program;
            let is_too_dear = self.shunned.iter().any(|shunned| program.steps.contains(shunned))
                || match is_mutation {
                    true => {
                        self.costs.vetoes_mutation(program, random)
                            || self.knowledge.is_one_refusal_too_many(program, random)
                    }
                    false => self.costs.vetoes(program, random),
                };
            let is_allowed = self.knowledge.mode != Mode::Conform
                || conduct::allows_program(program, &self.knowledge.catalog);
            if !program.steps.is_empty() && !is_too_dear && is_allowed {
                return Some(proposal);
            }
        }
        None
    }

    fn ask(&mut self, source: usize, parents: &Parents, u: &mut Unstructured) -> Option<Proposal> {
        let mut proposal = match &mut self.sources[source] {
            Source::Tactic(tactic) => tactic.propose(&self.knowledge, u)?,
            Source::RawBytes => raw::mutate(parents, &self.knowledge, u)?.into(),
            Source::Mutation => {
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

    /// The program that any bytes stand for: a stored one, repaired for today's catalog, or else that of [raw] bytes.
    pub fn decode(&self, bytes: &[u8]) -> Program {
        let mut program = match Program::parse(bytes) {
            Ok(stored) => repair::fit(&stored, &self.knowledge),
            Err(_) => raw::decode(bytes, &self.knowledge),
        };
        defuse(&mut program, &self.knowledge.catalog);
        program
    }

    /// Credits the last proposal's source. It comes before [`Self::observe`].
    pub fn credit(&mut self, new_edges: usize, violations: &[Violation]) {
        if let Some(turn) = &self.turn {
            self.turns.credit(turn.source, new_edges, violations);
        }
    }

    /// Learns from a run. `overhead` is the time that it cost beyond its steps, as for a restart.
    pub fn observe(&mut self, program: &Program, trace: &Trace, novel: bool, overhead: Duration) {
        let cost = self.costs.record(program, trace, novel, overhead, self.counts_calls);
        self.knowledge.learn(program, trace, novel);
        self.batches.observe(program, trace, novel);
        let mut turn = self.turn.take();
        if let Some(Turn { source, is_urgent, .. }) = turn {
            self.turns.note_spending(source, calls_in(trace), cost.time);
            self.count_mutations(source, program);
            self.turns.note_wait(source, cost.is_dear);
            let cost = if self.counts_calls { cost.calls } else { cost.time.as_secs_f64() * 1000.0 };
            self.turns.charge(source, if is_urgent { 0.0 } else { cost }, novel && !is_urgent);
        }
        self.turns.end_turn(novel);
        // A tactic tries each thing once, so an experiment that our own login spoiled is made again.
        if let Some((_, repeats @ ..REPEATS_AFTER_EXPIRY)) =
            turn.as_mut().and_then(|it| it.repeatable.as_mut())
            && has_lost_its_login(program, trace)
        {
            *repeats += 1;
            self.turn = turn;
            return;
        }
        let case = Case { catalog: &self.knowledge.catalog, target: &self.knowledge.target, program, trace };
        for (index, source) in self.sources.iter_mut().enumerate() {
            let own = turn.as_ref().is_some_and(|turn| turn.source == index);
            if let Source::Tactic(tactic) = source {
                tactic.observe(&self.knowledge, &Run { case, novel, own });
            }
        }
    }

    fn count_mutations(&mut self, source: usize, program: &Program) {
        let mut most = 0;
        for tool in program.steps.iter().filter_map(Step::tool).filter(|_| self.sources[source].mutates()) {
            let count = self.mutations.entry(fingerprint(tool)).or_default();
            *count += 1;
            most = most.max(*count);
        }
        self.turns.note_tools(self.knowledge.catalog.tools.len(), most);
    }

    /// In place of [`Self::observe`], for a batch in which something may have happened.
    pub fn repeat_singly(&mut self, batch: &Proposal, trace: &Trace) {
        if let Some(turn) = self.turn.take() {
            let longest = trace.exchanges.iter().map(|exchange| exchange.elapsed).max();
            self.turns.note_spending(turn.source, calls_in(trace), longest.unwrap_or_default());
        }
        self.batches.repeat(&batch.parts);
    }

    /// Whether some of a batch's programs are still to be proposed one by one.
    pub fn is_repeating(&self) -> bool {
        self.batches.is_repeating()
    }

    /// Sends none of these very steps, which are suspected of a crash or hang. They replace those given before.
    pub fn shun(&mut self, steps: Vec<Step>) {
        (self.shunned, self.prepared) = (steps, None);
    }

    /// Steers away from the reduced trigger of a crash or hang, which has nothing more to tell.
    pub fn avoid(&mut self, trigger: &Program) {
        self.costs.avoid(trigger);
        self.prepared = None;
    }
}

fn calls_in(trace: &Trace) -> u64 {
    trace.exchanges.iter().filter(|exchange| !exchange.id.is_null()).count() as u64
}

/// Whether a step with a user's own credentials got HTTP 401. They are renewed before the next program.
fn has_lost_its_login(program: &Program, trace: &Trace) -> bool {
    program.steps.iter().zip(&trace.exchanges).any(|(step, exchange)| {
        let is_refused = exchange.http.as_ref().is_some_and(|http| http.status == Some(401));
        is_refused && step.credential.is_none() && step.http == Default::default()
    })
}
