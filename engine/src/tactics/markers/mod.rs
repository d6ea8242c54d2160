//! Puts a check's markers into each string that the server takes, while the other arguments keep values that
//! worked. The likeliest places go first.
//!
//! A check may give every place one cheap probe, and keep its full plan for the places that show a [`Sign`].

mod behavior;
mod site;
#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, HashSet, VecDeque};

use arbitrary::Unstructured;

pub use self::behavior::Sighting;
use self::behavior::{Behavior, Sign};
pub use self::site::Site;
use super::protocol::forms::{Filled, Form};
use crate::base::json;
use crate::lexicon::notation::extension_of;
use crate::model::program::Program;
use crate::model::violation::Violation;
use crate::schema::{Mode, Role};
use crate::search::{DEAR, Entry, Focus, Knowledge, Proposal, Run, Tactic};
use crate::target::Case;
use crate::target::marker::PLAIN_NAME;

/// One call for each argument, with a name that is nothing special. The effects show what the argument becomes.
pub static SOUNDING: Entry = Entry {
    name: "sounding",
    order: 10,
    weight: 40,
    focus: Focus::Tools,
    start: || Box::new(Markers::new(|_, _| None, |_, _, _| Vec::new()).probing(sound)),
};

fn sound(site: &Site, context: &Context) -> Vec<Program> {
    let is_a_name = !matches!(site.slot.role, Role::Url | Role::Host | Role::Sql | Role::Command);
    if !(context.knowledge.target.sees_effects && site.takes_text() && is_a_name) {
        return Vec::new();
    }
    vec![site.trying([format!("{PLAIN_NAME}{}", extension_of(&json::as_text(&site.value()))).into()])]
}

/// A place is tried again on another working call, which may take another branch, after this many runs.
const ROUND_STARTS: [u64; 4] = [0, 600, 3000, 15_000];
/// A tool that has not worked after this many calls gets its markers in a call that does not.
const PATIENCE: u64 = 6;
/// Places of this rank and up are long shots. They get two rounds, and wait `RUNS_PER_RANK` for each rank.
const LONG_SHOT: u8 = 2;
const RUNS_PER_RANK: u64 = 60;
const PROGRAMS_PER_RESTART: usize = 16;
/// Looking through all places is not free, so each look starts this many probes.
const PROBES_PER_LOOK: usize = 8;

/// How soon a place with no sign is worth the plan, lowest first. `None` if it is not, or not yet.
type Rank = fn(&Site, &Context) -> Option<u8>;
/// The programs that try a place, the likeliest first.
type Plan = fn(&Site, &Context, &mut Unstructured) -> Vec<Program>;
/// A call or two that would bring out a sign. Also for the places that [take no text](Site::takes_text).
type Probe = fn(&Site, &Context) -> Vec<Program>;
type Oracle = fn(&Case) -> Vec<Violation>;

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
    probe: Option<Probe>,
    sign: Option<Sign>,
    oracle: Option<Oracle>,
    needs_fresh_files: bool,
    hurries_to_slow_programs: bool,
    progress: Progress,
}

/// Why a place is tried, the most pressing first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Reason {
    FirstLead,
    TopRank,
    Probe,
    /// A number or a listed value. Only a server that does not validate lets text through there.
    IllTypedProbe,
    FurtherLead,
    Rank(u8),
}

/// A round, and a reason within it.
type Tier = (usize, Reason);

/// What is done once for each place. The flags say how good a call was known, as a better one earns a new try.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Attempt {
    Lead { index: usize, round: usize },
    Probe { round: usize, flags: [bool; 2] },
    Plan { round: usize, flags: [bool; 2] },
}

struct Try {
    /// A [`Site::identity`], and the round.
    place: (u64, usize),
    program: Program,
}

#[derive(Default)]
struct Progress {
    forms: Option<Vec<Form>>,
    behavior: BTreeMap<String, Behavior>,
    /// By [`Site::identity`].
    tried: HashSet<(u64, Attempt)>,
    /// The subjects that have had a program.
    met: HashSet<String>,
    /// The names of the arguments that have. One that many tools share is likely to go through the same code.
    names: HashSet<String>,
    /// The less likely programs of each place wait until the other places of their tier have had their first.
    waiting: VecDeque<(Tier, Try)>,
    /// The place of the last proposal, and its round.
    last: Option<(u64, usize)>,
    /// The places, each with a round, at which the oracle has fired.
    settled: HashSet<(u64, usize)>,
    has_new_lead: bool,
    runs: u64,
    /// Looking for an untried place is not free, so after finding none we wait until this run.
    idle_until: u64,
    asked_at: Option<u64>,
}

impl Markers {
    pub fn new(rank: Rank, plan: Plan) -> Self {
        Self {
            rank,
            plan,
            probe: None,
            sign: None,
            oracle: None,
            needs_fresh_files: false,
            hurries_to_slow_programs: false,
            progress: Progress::default(),
        }
    }

    /// Every place gets this before any gets the plan, but those of rank 0 and those with a sign.
    pub fn probing(self, probe: Probe) -> Self {
        Self { probe: Some(probe), ..self }
    }

    /// A place that shows this sign gets the plan next, whatever its rank, on the call that showed it.
    pub fn following(self, sign: Sign) -> Self {
        Self { sign: Some(sign), ..self }
    }

    /// A place at which this oracle has fired is left alone until the next round.
    pub fn until(self, oracle: Oracle) -> Self {
        Self { oracle: Some(oracle), ..self }
    }

    /// For programs that count on the sample files, which other calls soon move or empty. Many share one restart.
    pub fn on_fresh_files(self) -> Self {
        Self { needs_fresh_files: true, ..self }
    }

    /// A tool that runs a slow program is probed at once. A short run may not get past the first call to each.
    pub fn hurrying_to_slow_programs(self) -> Self {
        Self { hurries_to_slow_programs: true, ..self }
    }

    /// The most pressing thing that is still to be done at a place.
    fn next_attempt(&self, site: &Site, context: &Context, works: bool) -> Option<(Tier, Attempt)> {
        let (Progress { tried, settled, runs, .. }, behavior) =
            (&self.progress, context.behavior(site.subject));
        let rounds = ROUND_STARTS.iter().filter(|start| *start <= runs).count();
        let identity = site.identity();
        let is_new = |((round, _), attempt): &(Tier, Attempt)| {
            !tried.contains(&(identity, *attempt)) && !settled.contains(&(identity, *round))
        };
        if let Some(leads) = behavior.leads.get(&site.slot.pointer) {
            let reason = |index| if index == 0 { Reason::FirstLead } else { Reason::FurtherLead };
            let turns = (0..leads.len()).map(|index| (index, 0)).chain((1..rounds).map(|round| (0, round)));
            return turns
                .map(|(index, round)| ((round, reason(index)), Attempt::Lead { index, round }))
                .find(is_new);
        }
        let has_got_somewhere = works || behavior.runs_programs() || site.tool.is_none();
        if !(has_got_somewhere || behavior.calls >= PATIENCE || self.needs_fresh_files) {
            return None;
        }
        let flags = [works, behavior.runs_programs()];
        let reason = if site.takes_text() { Reason::Probe } else { Reason::IllTypedProbe };
        let probe_rounds = self.probe.map_or(0, |_| if site.takes_text() { rounds.min(2) } else { 1 });
        let probe =
            (0..probe_rounds).map(|round| ((round, reason), Attempt::Probe { round, flags })).find(is_new);
        let plan = || {
            let round =
                (0..rounds).find(|&round| !tried.contains(&(identity, Attempt::Plan { round, flags })))?;
            let rank = site.takes_text().then(|| (self.rank)(site, context))??;
            let is_due = *runs >= u64::from(rank.saturating_sub(LONG_SHOT - 1)) * RUNS_PER_RANK
                && (rank < LONG_SHOT || round < 2);
            let reason = if rank == 0 { Reason::TopRank } else { Reason::Rank(rank) };
            is_due.then_some(((round, reason), Attempt::Plan { round, flags })).filter(is_new)
        };
        probe.into_iter().chain(plan()).min_by_key(|(tier, _)| *tier)
    }

    fn start_next_site(&mut self, knowledge: &Knowledge, u: &mut Unstructured) -> Option<Try> {
        let next_waiting = self.progress.waiting.front().map(|(tier, _)| *tier);
        let is_probing = matches!(next_waiting, Some((_, Reason::Probe | Reason::IllTypedProbe)));
        if !std::mem::take(&mut self.progress.has_new_lead) && is_probing {
            return None;
        }
        let forms = self.progress.forms.take().unwrap_or_else(|| Form::all_of(&knowledge.catalog));
        let context = Context { knowledge, behavior: &self.progress.behavior };
        let with_ill_typed = self.probe.is_some() && knowledge.mode != Mode::Conform;
        let mut working = BTreeMap::new();
        let mut candidates: Vec<_> = (site::all(knowledge, &forms, with_ill_typed).into_iter())
            .filter_map(|site| {
                let works = *working.entry(site.subject).or_insert_with(|| site.has_working_call(knowledge));
                Some((self.next_attempt(&site, &context, works)?, site))
            })
            .filter(|((tier, _), _)| next_waiting.is_none_or(|first| *tier <= first))
            .collect();
        candidates.sort_by_cached_key(|((tier, _), site)| {
            let size = site.tool.map(|tool| tool.input().slots().len());
            let is_inert = tier.1 == Reason::Probe && !context.behavior(site.subject).runs_programs();
            (
                *tier,
                is_inert,
                self.progress.names.contains(&site.slot.name),
                !site.slot.required,
                !site.only_reads(),
                size,
            )
        });
        let (mut first, mut started) = (None, 0);
        for ((tier, attempt), mut site) in candidates {
            let probe = self.probe.filter(|_| matches!(attempt, Attempt::Probe { .. }));
            if first.is_some() && (probe.is_none() || started == PROBES_PER_LOOK) {
                break;
            }
            self.progress.tried.insert((site.identity(), attempt));
            let behavior = context.behavior(site.subject);
            site.choose_call(knowledge, behavior, tier.0, u);
            if let Attempt::Lead { index, round } = attempt {
                let basis = behavior.leads[&site.slot.pointer][index].basis.as_ref();
                site.follow(basis.filter(|_| round == 0));
            }
            self.progress.names.insert(site.slot.name.clone());
            site.is_first_of_its_subject = self.progress.met.insert(site.subject.to_owned());
            let programs = match probe {
                Some(probe) => probe(&site, &context),
                None => (self.plan)(&site, &context, u),
            };
            started += usize::from(!programs.is_empty());
            let mut tries =
                programs.into_iter().map(|program| Try { place: (site.identity(), tier.0), program });
            first = first.or_else(|| tries.next());
            // The rest of one place's plan must not keep the others from their first programs.
            let tier = if probe.is_none() && self.sign.is_some() {
                tier.max((tier.0, Reason::FurtherLead))
            } else {
                tier
            };
            for next in tries {
                let waiting = &mut self.progress.waiting;
                waiting.insert(waiting.partition_point(|(other, _)| *other <= tier), (tier, next));
            }
            if first.is_some() && probe.is_none() {
                break;
            }
        }
        self.progress.forms = Some(forms);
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
        if self.progress.runs < self.progress.idle_until && !self.progress.has_new_lead {
            return None;
        }
        let count = if self.needs_fresh_files { PROGRAMS_PER_RESTART } else { 1 };
        let next =
            || self.start_next_site(knowledge, u).or_else(|| Some(self.progress.waiting.pop_front()?.1));
        let tries: Vec<Try> = std::iter::from_fn(next).take(count).collect();
        self.progress.last = tries.last().map(|last| last.place);
        if tries.is_empty() {
            self.progress.idle_until = self.progress.runs + 4 + self.progress.runs / 16;
            return None;
        }
        let program = Program::concatenate(tries.iter().map(|it| &it.program));
        Some(Proposal { fresh_server: self.needs_fresh_files, ..program.into() })
    }

    fn is_urgent(&self) -> bool {
        self.progress.has_new_lead
    }

    fn observe(&mut self, knowledge: &Knowledge, run: &Run) {
        let has_fired = |oracle: Oracle| run.own && !oracle(&run.case).is_empty();
        if let Some(place) = self.progress.last.filter(|_| self.oracle.is_some_and(has_fired)) {
            self.progress.settled.insert(place);
            self.progress.waiting.retain(|(_, next)| next.place != place);
        }
        let Progress { forms, behavior, has_new_lead, runs, .. } = &mut self.progress;
        let (forms, case) = (forms.get_or_insert_with(|| Form::all_of(&knowledge.catalog)), &run.case);
        *runs += 1;
        // The effects of calls that overlap are recorded with the last of them.
        let sign = self.sign.filter(|_| !case.program.has_parallel_steps());
        for (index, step, exchange) in case.steps() {
            let filled = Filled::of(case.catalog, step, &exchange.sent);
            let form =
                filled.as_ref().and_then(|it| Some((forms.iter().find(|form| form.is(it))?, &it.values)));
            let (subject, tool, values) = match (form, step.tool().and_then(|name| case.catalog.tool(name))) {
                (Some((form, values)), _) => (&form.subject, &form.stand_in, values),
                (None, Some(tool)) => (&tool.name, tool, &exchange.sent),
                (None, None) => continue,
            };
            let behavior = match behavior.get_mut(subject) {
                Some(known) => known,
                None => behavior.entry(subject.clone()).or_default(),
            };
            let was_inert = !behavior.runs_programs();
            behavior.note(tool, values, case, index);
            *has_new_lead |= self.hurries_to_slow_programs
                && was_inert
                && behavior.runs_programs()
                && (exchange.elapsed >= DEAR || exchange.stalled());
            // Most runs are mutation's and have no effect, so they are not worth a look at each string.
            let may_show = || run.own || !exchange.effects.is_empty() || json::mentions(values, PLAIN_NAME);
            if let Some(sign) = sign.filter(|_| may_show()) {
                *has_new_lead |= behavior.follow(sign, tool, values, case, index);
            }
        }
    }
}
