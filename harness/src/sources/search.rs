//! The engine's [`Search`] as a source: what it is told after each program, and how its batches are followed up.

use anyhow::Result;
use wallfacer_engine::base::json;
use wallfacer_engine::model::program::{Program, Step};
use wallfacer_engine::model::trace::Exchange;
use wallfacer_engine::search::{Knowledge, Parents, Proposal, Search};
use wallfacer_engine::triage::Judged;

use super::other_era::OtherEra;
use crate::run::{Found, Past, Runner, Source, Tested};

const WARM_UP_CALLS_PER_TOOL: u64 = 40;
/// A tactic that draws at random may come up empty once and still have more.
const DRAWS_PER_PROPOSAL: usize = 8;

pub struct Searcher {
    search: Search,
    /// They run before anything that the search proposes.
    examples: std::vec::IntoIter<Program>,
    /// A batch with its calls in turn, and the violations that none of its programs has yet shown alone.
    unexplained: Option<(Program, Judged)>,
    other_era: OtherEra,
    /// As of the last program.
    edges: usize,
    /// The rest is for the plain loop. libFuzzer brings its own seeds.
    seeds: fastrand::Rng,
    /// As many as there may be requests, since a proposal that is skipped whole makes none.
    proposals_left: u64,
    /// The count of requests at which to stop. It is set once the examples have run.
    last_call: Option<u64>,
}

/// Runs a search without libFuzzer, until it has no more to try or has made `max_calls` requests.
pub fn run_search(runner: &mut Runner, search: Search, max_calls: u64) -> Result<()> {
    runner.drive(&mut Searcher::limited(runner, search, max_calls))
}

/// Finds a call that works for as many of the tools as it can.
pub fn warm_up(runner: &mut Runner, knowledge: Knowledge) -> Result<Knowledge> {
    let mut searcher = Searcher::warming_up(runner, knowledge);
    runner.drive(&mut searcher)?;
    Ok(searcher.search.knowledge)
}

/// The calls that the config gives as examples.
pub fn examples(runner: &mut Runner) -> Vec<Program> {
    let mut programs = Vec::new();
    for (tool, examples) in runner.settings().config.examples.clone() {
        if runner.catalog().tool(&tool).is_none() {
            runner.warn(format!("`examples.{tool}` names no tool of this server"));
            continue;
        }
        for mut arguments in examples {
            json::edit_strings(&mut arguments, &mut |text| *text = runner.executor().target().portable(text));
            programs.push(Step::call(&tool, arguments).into());
        }
    }
    programs
}

impl Searcher {
    pub fn new(runner: &Runner, search: Search, examples: Vec<Program>) -> Self {
        let (examples, seeds) = (examples.into_iter(), fastrand::Rng::with_seed(runner.settings().seed));
        Self {
            search,
            examples,
            unexplained: None,
            other_era: OtherEra::default(),
            edges: 0,
            seeds,
            proposals_left: u64::MAX,
            last_call: None,
        }
    }

    pub(super) fn with_other_era(self, other_era: OtherEra) -> Self {
        Self { other_era, ..self }
    }

    pub fn limited(runner: &Runner, search: Search, max_calls: u64) -> Self {
        Self { proposals_left: max_calls, ..Self::new(runner, search, Vec::new()) }
    }

    pub fn warming_up(runner: &mut Runner, knowledge: Knowledge) -> Self {
        let proposals_left = WARM_UP_CALLS_PER_TOOL * knowledge.tools().count() as u64;
        let examples = examples(runner);
        Self { proposals_left, ..Self::new(runner, Search::warm_up(knowledge), examples) }
    }

    pub fn search(&self) -> &Search {
        &self.search
    }

    pub fn propose(&mut self, parents: Parents, seed: u64) -> Option<Proposal> {
        self.examples.next().map(Proposal::from).or_else(|| self.search.propose(parents, seed))
    }

    fn learn(&mut self, runner: &mut Runner, program: &Program, tested: &Tested) {
        if let Some(probe) = runner.executor_mut().probe_mut().filter(|_| tested.novel) {
            let mut constants = probe.constants();
            constants.retain(|constant| {
                !constant.as_str().is_some_and(|text| runner.redactor().holds_secret(text))
            });
            self.search.knowledge.add_constants(constants);
        }
        let edges = runner.coverage().edges(runner.executor().probe());
        let new_edges = edges.saturating_sub(std::mem::replace(&mut self.edges, edges));
        self.search.credit(new_edges, &tested.judged.violations);
        self.search.observe(program, &tested.judged.trace, tested.novel, tested.overhead);
    }

    /// Decides whether the programs of a batch need running one by one.
    fn screen(
        &mut self,
        runner: &Runner,
        batch: &Proposal,
        Tested { judged, novel, overhead, .. }: &mut Tested,
    ) {
        let is_eventful = |exchange: &Exchange| {
            !exchange.exceptions.is_empty() || !exchange.effects.is_empty() || !exchange.api.is_empty()
        };
        let has_suspects = judged.violations.iter().any(|violation| !runner.is_done_with(violation));
        if judged.trace.broke_down() {
            self.search.repeat_singly(batch, &judged.trace);
        } else if *novel || has_suspects || judged.trace.exchanges.iter().any(is_eventful) {
            self.search.repeat_singly(batch, &judged.trace);
            let mut suspects = judged.clone();
            // A verdict on several calls assumes an order, which a batch does not have.
            suspects.violations.retain(|violation| violation.grounds.len() <= 1);
            self.unexplained = Some((batch.program.serialized(), suspects));
        } else {
            // Each call has also waited for those before it.
            let mut calls_ahead = 0;
            for (step, exchange) in batch.program.steps.iter().zip(&mut judged.trace.exchanges) {
                exchange.elapsed /= calls_ahead + 1;
                calls_ahead = if step.parallel { calls_ahead + 1 } else { 0 };
            }
            self.search.observe(&batch.program.serialized(), &judged.trace, false, *overhead);
        }
    }

    /// A bug that shows only once for each state cannot show again after the batch. So what none of the batch's
    /// programs has shown alone still goes to triage.
    fn follow_up(&mut self, runner: &mut Runner, alone: &Judged) -> Result<Vec<Found>> {
        if let Some((_, suspects)) = &mut self.unexplained {
            suspects
                .violations
                .retain(|suspect| alone.violations.iter().all(|other| other.check != suspect.check));
        }
        let Some((in_turn, suspects)) = self.unexplained.take_if(|_| !self.search.is_repeating()) else {
            return Ok(Vec::new());
        };
        let findings = runner.triage(&in_turn, &suspects, Past::Journaled, None)?;
        Ok(findings.into_iter().map(|found| Found { needs_history: true, ..found }).collect())
    }
}

impl Source for Searcher {
    fn next(&mut self, runner: &Runner) -> Option<Proposal> {
        if let Some(example) = self.examples.next() {
            return Some(example.into());
        }
        let last_call = *self.last_call.get_or_insert(runner.calls().saturating_add(self.proposals_left));
        self.proposals_left = self.proposals_left.checked_sub(1).filter(|_| runner.calls() < last_call)?;
        (0..DRAWS_PER_PROPOSAL).find_map(|_| self.search.propose(Parents::default(), self.seeds.u64(..)))
    }

    fn prepare(&mut self) {
        self.search.prepare();
    }

    fn observe(&mut self, runner: &mut Runner, proposal: &Proposal, tested: &mut Tested) -> Result<()> {
        if proposal.parts.is_empty() {
            self.learn(runner, &proposal.program, tested);
            tested.findings.extend(self.follow_up(runner, &tested.judged)?);
        } else {
            self.screen(runner, proposal, tested);
        }
        let knowledge = &mut self.search.knowledge;
        tested.findings.extend(runner.add_late_tools(knowledge, &proposal.program, &tested.judged.trace)?);
        runner.take_shunned_steps().into_iter().for_each(|steps| self.search.shun(steps));
        let costly = tested.findings.iter().filter(|found| found.finding.check.is_crash_or_hang());
        costly.for_each(|found| self.search.avoid(&found.finding.repro.program));
        if self.search.is_repeating() {
            Ok(())
        } else {
            self.other_era.ask_if_due(runner, &mut self.search.knowledge)
        }
    }
}
