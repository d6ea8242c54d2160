//! Finds how a server's records are made, read and changed, and then reads them before and after writes.
//!
//! A [`Kind`] is a way to make a record, with the reads that show it. A [`Scene`] is a write aimed at such a record,
//! with the reads that it changes. Each costs a short survey, and only a scene that works gets its [`trials`].

mod aim;
pub mod handles;
pub mod kind;
pub mod meaning;
pub mod pager;
pub mod reading;
mod scene;
mod survey;
mod trials {
    pub mod amounts;
    pub mod edits;
    pub mod failures;
    pub mod intruders;
    pub mod pages;
    pub mod staleness;
}

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::rc::Rc;

use arbitrary::Unstructured;

use self::kind::Kind;
use self::pager::Pager;
use self::scene::Scene;
use self::survey::{Outcome, Survey};
pub use self::trials::edits::{AWKWARD_TEXTS, SAMPLE_DAY};
use self::trials::{amounts, edits, failures, intruders, pages, staleness};
use crate::model::catalog::Tool;
use crate::model::program::Program;
use crate::search::{Entry, Focus, Knowledge, Proposal, Run, Tactic};
use crate::target::Case;

pub static RECORDS: Entry = Entry {
    name: "records",
    order: 20,
    weight: 100,
    focus: Focus::Sequences,
    start: || Box::new(Records::default()),
};

/// A writer is aimed at no more kinds than this, and a list is paged with no more.
const SURVEYS_PER_TOOL: usize = 6;
/// Programs that are run again on a fresh server, in a whole run.
const REPEATS: usize = 6;
/// Trials that restart the server twice, in a whole run.
const RESTARTING_TRIALS: usize = 4;

#[derive(Default)]
struct Records {
    /// The tools whose first working call has been taken up.
    seen: BTreeSet<String>,
    has_seen_lists: bool,
    surveys: Vec<Survey>,
    surveys_of: BTreeMap<String, usize>,
    in_flight: Option<(Survey, survey::Layout)>,
    /// A program that could not make its record, perhaps because the store is full or what it takes is gone.
    to_repeat: Option<Program>,
    repeats: usize,
    is_on_a_fresh_server: bool,
    outcomes: Vec<Outcome>,
    /// The writers that are known to change a view, and the lists that have been paged with records of ours.
    settled: BTreeSet<String>,
    /// The scenes whose amount adds to a number, which a writer that takes some away needs first.
    deposits: Vec<Scene>,
    restarting_trials: usize,
    trials: VecDeque<Proposal>,
}

impl Tactic for Records {
    fn propose(&mut self, knowledge: &Knowledge, u: &mut Unstructured) -> Option<Proposal> {
        let again = self.to_repeat.take().map(|program| Proposal { fresh_server: true, ..program.into() });
        let proposal = again.or_else(|| self.next(knowledge, u))?;
        self.is_on_a_fresh_server = proposal.fresh_server;
        Some(proposal)
    }

    fn observe(&mut self, knowledge: &Knowledge, run: &Run) {
        if !run.own || run.case.trace.exchanges.iter().any(|exchange| !exchange.api.is_empty()) {
            return;
        }
        let lacks_its_record = match &self.in_flight {
            Some((survey, layout)) => survey.lacks_its_record(layout, &run.case),
            None => has_lost_its_first_record(&run.case),
        };
        if lacks_its_record && !self.is_on_a_fresh_server && self.repeats < REPEATS {
            (self.to_repeat, self.repeats) = (Some(run.case.program.clone()), self.repeats + 1);
        } else if let Some((survey, layout)) = self.in_flight.take() {
            self.outcomes.extend(survey.outcome(&layout, &run.case, knowledge));
        }
    }
}

/// Whether a trial's first step failed, though later ones build on it.
fn has_lost_its_first_record(case: &Case) -> bool {
    case.trace.exchanges.first().is_some_and(|first| first.refused())
        && case.program.steps.iter().any(|step| step.references().contains(&0))
}

/// The tools whose state is the server's own, and whose arguments are data rather than a program.
fn local_tools(knowledge: &Knowledge) -> impl Iterator<Item = &Tool> {
    knowledge.tools().filter(|tool| knowledge.api_sample(&tool.name).is_none() && meaning::handles_data(tool))
}

impl Records {
    fn next(&mut self, knowledge: &Knowledge, u: &mut Unstructured) -> Option<Proposal> {
        self.in_flight = None;
        for outcome in std::mem::take(&mut self.outcomes) {
            self.follow_up(outcome, knowledge, u);
        }
        self.take_up_tools(knowledge);
        // A trial that restarts the server waits for all that is likely and cheap.
        let has_likely_surveys = self.surveys.iter().any(Survey::is_likely);
        let cheap = self.trials.iter().position(|it| !it.fresh_server && !it.program.opens_lasting_session());
        if let Some(trial) =
            cheap.or((!has_likely_surveys).then_some(0)).and_then(|next| self.trials.remove(next))
        {
            return Some(trial);
        }
        while let Some(next) = (0..self.surveys.len()).min_by_key(|index| self.surveys[*index].rank()) {
            let survey = self.surveys.remove(next).funded_by(&self.deposits);
            if let Some(tool) = survey.contested_tool() {
                let count = self.surveys_of.entry(tool.to_owned()).or_default();
                *count += 1;
                if self.settled.contains(tool) || *count > SURVEYS_PER_TOOL {
                    continue;
                }
            }
            if let Some((proposal, layout)) = survey.program(knowledge, u) {
                self.in_flight = Some((survey, layout));
                return Some(proposal);
            }
        }
        self.trials.pop_front()
    }

    fn take_up_tools(&mut self, knowledge: &Knowledge) {
        if !std::mem::replace(&mut self.has_seen_lists, true) {
            self.surveys.extend(pages::protocol_lists(knowledge).map(Survey::Pages));
        }
        let is_new =
            |tool: &&Tool| !self.seen.contains(&tool.name) && !knowledge.working(&tool.name).is_empty();
        for tool in knowledge.tools().filter(is_new).collect::<Vec<_>>() {
            self.seen.insert(tool.name.clone());
            if knowledge.api_sample(&tool.name).is_none() && meaning::handles_data(tool) {
                self.surveys.extend(Survey::first_of(tool, knowledge));
            }
        }
    }

    fn follow_up(&mut self, outcome: Outcome, knowledge: &Knowledge, u: &mut Unstructured) {
        match outcome {
            Outcome::Next(survey) => self.surveys.push(survey),
            Outcome::Kind(kind) => self.take_up_kind(&Rc::new(kind), knowledge, u),
            Outcome::Changed(scene, round_trip) => {
                self.settled.insert(scene.write.subject().to_owned());
                self.trials.extend(edits::texts(&scene, knowledge, u));
                self.trials.extend(edits::bystander(&scene, knowledge, u));
                self.trials
                    .extend(round_trip.into_iter().flat_map(|it| amounts::races(&scene, it, knowledge, u)));
                self.try_values(&scene, knowledge, u);
            }
            Outcome::Deposit(scene) => self.deposits.push(scene),
            Outcome::Unchanged(scene) if scene.kind.maker.is_some() && !scene.makes() => {
                self.trials.extend(staleness::with_twins(&scene, knowledge, u));
            }
            Outcome::Unchanged(scene) if self.restarting_trials < RESTARTING_TRIALS => {
                self.restarting_trials += 1;
                self.trials.extend(staleness::with_restarts(&scene, knowledge, u));
            }
            Outcome::Unchanged(_) => {}
            Outcome::Pages(listing) => {
                self.settled.extend(listing.is_fed.then(|| listing.first.subject().to_owned()));
                self.trials.extend(listing.walk(knowledge, u));
            }
        }
    }

    fn take_up_kind(&mut self, kind: &Rc<Kind>, knowledge: &Knowledge, u: &mut Unstructured) {
        for tool in local_tools(knowledge) {
            self.trials.extend(intruders::under_another_parent(kind, tool, knowledge, u));
            if !meaning::reads(tool) {
                self.surveys.extend(Survey::of_writer(kind, tool, knowledge));
            } else if Pager::of(tool).is_some() {
                self.surveys.extend(pages::Listing::of(kind, tool, knowledge).map(Survey::Pages));
            }
        }
        if let Some(scene) = Scene::of_maker(kind, kind.views.clone()).filter(|it| !it.views.is_empty()) {
            self.settled.extend(kind.has_issued_key().then(|| scene.write.subject().to_owned()));
            self.try_values(&scene, knowledge, u);
        }
    }

    /// The trials that suit a maker as well as an editor.
    fn try_values(&mut self, scene: &Scene, knowledge: &Knowledge, u: &mut Unstructured) {
        self.trials.extend(edits::typed_values(scene, knowledge, u));
        self.trials.extend(failures::spoiled_calls(scene, knowledge, u));
        self.trials.extend(amounts::odd_amounts(scene, knowledge, u));
    }
}
