//! One fuzzing job as libFuzzer sees it: something that turns inputs into new inputs, and runs them.

use std::collections::HashMap;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::anyhow;
use serde::{Deserialize, Serialize};
use wallfacer_engine::model::catalog::Tool;
use wallfacer_engine::model::program::{Action, Program, Step};
use wallfacer_engine::model::summary::Event;
use wallfacer_engine::model::usage::Measure;
use wallfacer_engine::model::violation::{Check, Severity};
use wallfacer_engine::schema::Mode;
use wallfacer_engine::search::{Focus, Parents, Proposal, Search};

use super::accepted;
use super::other_era::OtherEra;
use super::rules::hold_every_call;
use super::search::{Searcher, examples};
use crate::config::Settings;
use crate::executor::Patience;
use crate::run::{Found, Limits, Runner, Selection};

const TIME_TO_REST_MS: u64 = 250;

const NAMED_IN_A_WARNING: usize = 8;

/// Everything that defines a job.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Plan {
    pub settings: Settings,
    pub limits: Limits,
    /// A further limit, in calls for each tool.
    pub iterations: Option<u64>,
    pub mode: Mode,
    pub mutate_ratio: Option<f64>,
    pub selection: Selection,
    /// If there are any, the only checks that are searched for.
    pub checks: Vec<Check>,
    /// If there are any, the only tactics that run.
    pub tactics: Vec<String>,
    /// Where libFuzzer keeps its programs. Nowhere when `None`.
    pub corpus: Option<PathBuf>,
    /// Further folders of programs, which are only read.
    pub seeds: Vec<PathBuf>,
    pub dictionary: Option<PathBuf>,
    /// Whether other jobs add to the same corpus.
    pub shares_corpus: bool,
    /// Whether the stored findings run after the corpus, so that the search need not find them again.
    pub retries_findings: bool,
    /// Whether the run is to say which accepted findings no longer show.
    pub retests_accepted: bool,
    /// Whether libFuzzer logs its progress.
    pub shows_log: bool,
}

pub struct Campaign {
    pub runner: Runner,
    searcher: Searcher,
    /// The last proposal, and the input that stands for it.
    proposed: Option<(Vec<u8>, Proposal)>,
    /// For each counter and value, the length of the shortest program in the corpus that gives it.
    fewest_steps: HashMap<(usize, u8), usize>,
    /// Set if the time was up before the search began.
    late_start: Option<String>,
}

/// What came of one input.
pub struct Ran {
    /// Whether it may join the corpus, should it have reached something new.
    pub keep: bool,
    /// Whether the input holds the whole program that ran.
    pub is_faithful: bool,
    findings: Vec<Found>,
    /// For the first input, what the handshake and the lists showed.
    at_start: Vec<Found>,
}

impl Campaign {
    pub fn start(plan: &Plan, focus: Focus, events: Box<dyn FnMut(Event)>) -> anyhow::Result<Self> {
        let mut runner = Runner::start_within(plan.limits.time, plan.settings.clone(), events)?;
        runner.policy_mut().patience = Patience::Learned;
        runner.policy_mut().cuts_pauses = true;
        let rule_examples = hold_every_call(&mut runner)?;
        let other_era = match focus.includes(Focus::Protocol) {
            true => {
                let calls = plan.limits.calls.or(plan.iterations);
                OtherEra::ask_or_put_off(&mut runner, Limits { calls, ..plan.limits })?
            }
            false => OtherEra::default(),
        };
        let mut knowledge = runner.select(&plan.selection)?;
        knowledge.awaits_other_era = other_era.is_put_off();
        knowledge.mode = plan.mode;
        if plan.mode == Mode::Conform {
            runner.executor_mut().require_conformance();
        }
        let by_iterations = plan
            .iterations
            .map(|each| each.saturating_mul(knowledge.tools().count().max(1) as u64) + runner.calls());
        let limits =
            Limits { calls: plan.limits.calls.into_iter().chain(by_iterations).min(), ..plan.limits };
        runner.limit(limits);
        let mut examples = [examples(&mut runner), rule_examples].concat();
        let checks = if plan.checks.is_empty() { Check::ALL } else { &plan.checks };
        // A run in which the server broke down must not pass, whatever it was looking for.
        runner.judge_mut().keep_only([checks, &[Check::Crash, Check::Hang]].concat());
        let mutate_ratio = plan.mutate_ratio.unwrap_or(0.9).clamp(0.0, 1.0);
        let mut search = Search::aimed_at(checks, knowledge, focus, mutate_ratio);
        if !plan.tactics.is_empty() {
            let known = search.accounts().map(|account| account.name).collect::<Vec<_>>().join(", ");
            let unknown = |name| anyhow!("`--tactic {name}` names no tactic\n  Try: one of {known}");
            search.keep_only(&plan.tactics).map_err(unknown)?;
        }
        if plan.retries_findings {
            let mut stored = runner.store().load().findings;
            stored.retain(|finding| checks.contains(&finding.check));
            examples.extend(stored.iter().map(|finding| search.decode(&finding.repro.program.encode())));
        }
        search.counts_calls = plan.limits.calls.is_some() || plan.iterations.is_some();
        let late_start = plan.limits.time.and_then(|limit| check_start_up(&mut runner, limit));
        if plan.retests_accepted && plan.settings.job == 0 {
            accepted::retest(&mut runner, checks, limits);
        }
        let searcher = Searcher::new(&runner, search, examples).with_other_era(other_era);
        Ok(Self { runner, searcher, proposed: None, fewest_steps: HashMap::new(), late_start })
    }

    pub fn search(&self) -> &Search {
        self.searcher.search()
    }

    /// The next input, of at most `room` bytes. A larger program still runs, but libFuzzer sees an empty input.
    pub fn mutate(&mut self, parents: Parents, seed: u64, room: usize) -> Vec<u8> {
        let proposed = self.searcher.propose(parents, seed).map(|it| (it.program.encode(), it));
        // libFuzzer takes words from every `memcmp` of this process, and ours compare secrets.
        let has_met_a_secret = |encoded: &[u8]| {
            self.search().is_mutating()
                && self.runner.redactor().holds_secret(&String::from_utf8_lossy(encoded))
        };
        let (encoded, proposal) =
            proposed.filter(|(encoded, _)| !has_met_a_secret(encoded)).unwrap_or_else(|| {
                let program = self.search().decode(&seed.to_le_bytes());
                (program.encode(), program.into())
            });
        let input = if encoded.len() <= room { encoded } else { b"\n".to_vec() };
        self.proposed = Some((input.clone(), proposal));
        input
    }

    pub fn run(&mut self, input: &[u8]) -> anyhow::Result<Ran> {
        let at_start = self.runner.judge_survey()?;
        let (is_faithful, proposal) = match self.proposed.take() {
            Some((proposed, proposal)) if proposed == input => (input.len() > 1, proposal),
            _ => (true, self.search().decode(input).into()),
        };
        let tested = self.runner.step(&mut self.searcher, &proposal)?;
        // The corpus is run again and again, so it takes nothing that costs a restart or a deadline.
        let is_cheap = !proposal.runs_aside
            && !proposal.program.measures(Measure::Cpu)
            && !tested.judged.trace.broke_down()
            && tested.overhead == Duration::ZERO
            && !proposal.program.steps.iter().any(|step| {
                matches!(step.action, Action::Open { .. } | Action::Close { .. } | Action::Wait { .. })
            });
        let keep = is_faithful && is_cheap && self.earns_a_place(&proposal.program);
        Ok(Ran { keep, is_faithful, findings: tested.findings, at_start })
    }

    /// For an input that the user names. Work that its last call left behind may end the server just after the reply,
    /// and no later input is there to notice.
    pub fn run_to_rest(&mut self, input: &[u8]) -> anyhow::Result<Ran> {
        let mut ran = self.run(input)?;
        if ran.findings.is_empty() {
            let pause = Program::from(Step::wait(TIME_TO_REST_MS)).into();
            let late = self.runner.step(&mut self.searcher, &pause)?.findings;
            ran.findings.extend(late.into_iter().map(|found| Found { needs_history: false, ..found }));
        }
        Ok(ran)
    }

    /// The one bug of `medium` or above that an input stands for: the one that it is stored for, or else its gravest.
    /// What every start of the server shows comes last.
    pub fn bug_of(&self, input: &[u8], Ran { findings, at_start, .. }: Ran) -> Option<Found> {
        let is_grave = |found: &Found| found.finding.severity >= Severity::Medium;
        let own = findings.into_iter().map(|found| (true, found));
        let shown = own.chain(at_start.into_iter().map(|found| (false, found)));
        let shown: Vec<_> = shown.filter(|(_, found)| is_grave(found)).collect();
        let mut stored = if shown.len() > 1 { self.runner.store().load().findings } else { Vec::new() };
        stored.retain(|finding| finding.repro.program.encode() == input);
        let rank = |(is_own, Found { finding, .. }): &(bool, Found)| {
            (stored.iter().any(|it| it.id == finding.id), *is_own, finding.severity)
        };
        shown.into_iter().max_by_key(rank).map(|(_, found)| found)
    }

    /// libFuzzer would also keep each program that is a byte shorter, and a corpus on disk would never settle.
    /// What a program costs is its steps.
    fn earns_a_place(&mut self, program: &Program) -> bool {
        let (hits, steps) = (self.runner.coverage().last(), program.steps.len());
        let is_best = |hit| self.fewest_steps.get(hit).is_none_or(|fewest| steps < *fewest);
        let earns =
            (self.fewest_steps.is_empty() || hits.iter().any(is_best)) && !self.runner.holds_secret(program);
        // A run without feedback has no hits. The extra entry makes it keep its first program and no other.
        for hit in hits.iter().chain(&[(0, 0)]).filter(|_| earns) {
            self.fewest_steps.entry(*hit).and_modify(|fewest| *fewest = steps.min(*fewest)).or_insert(steps);
        }
        earns
    }

    /// Says how deep the run got, and ends it.
    pub fn finish(mut self, outcome: anyhow::Result<()>) {
        self.runner.reporter_mut().keep_accounts(self.searcher.search().accounts().cloned().collect());
        let stats = self.runner.stats();
        let knowledge = &self.searcher.search().knowledge;
        let unreached: Vec<&Tool> =
            knowledge.tools().filter(|tool| stats.tools[&tool.name].calls == 0).collect();
        if !unreached.is_empty() && outcome.is_ok() {
            let named: Vec<&str> =
                unreached.iter().take(NAMED_IN_A_WARNING).map(|tool| tool.name.as_str()).collect();
            self.runner.warn(format!(
                "shallow run: fuzzing ended before it got to {} of {} tools, such as {}. Give it more time or calls.",
                unreached.len(),
                knowledge.tools().count(),
                named.join(", ")
            ));
        }
        if let Some(warning) = self.runner.coverage().warning(self.runner.executor().probe()) {
            self.runner.warn(warning);
        }
        let outcome = outcome.and_then(|()| self.late_start.map_or(Ok(()), |why| Err(anyhow!(why))));
        self.runner.finish(outcome);
    }
}

/// Warns if starting the server took most of the time. If it took all, gives the reason why the run fails.
fn check_start_up(runner: &mut Runner, limit: Duration) -> Option<String> {
    let (spent, limit) = (runner.stats().elapsed_seconds, limit.as_secs_f64());
    let cause = format!("starting the server took {spent:.1} s of the run's {limit:.1} s");
    if spent >= limit {
        return Some(format!("nothing was tested: {cause}\n  Try: a longer time limit"));
    }
    if spent > limit / 2.0 {
        runner.warn(format!("shallow run: {cause}. Give it more time."));
    }
    None
}
