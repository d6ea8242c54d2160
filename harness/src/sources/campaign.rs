//! One fuzzing job as libFuzzer sees it: something that turns inputs into new inputs, and runs them.

use std::collections::{HashMap, HashSet};
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, anyhow, ensure};
use globset::{Glob, GlobSet};
use serde::{Deserialize, Serialize};
use wallfacer_engine::model::catalog::Tool;
use wallfacer_engine::model::program::{Action, Program};
use wallfacer_engine::model::summary::Event;
use wallfacer_engine::model::trace::Exchange;
use wallfacer_engine::schema::Mode;
use wallfacer_engine::search::{Focus, Parents, Proposal, Search};

use crate::config::Settings;
use crate::executor::Patience;
use crate::run::{Found, Limits, Tester};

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
    /// Where libFuzzer keeps its programs. Nowhere when `None`.
    pub corpus: Option<PathBuf>,
    pub dictionary: Option<PathBuf>,
    /// Whether other jobs add to the same corpus.
    pub shares_corpus: bool,
    /// Whether libFuzzer logs its progress.
    pub shows_log: bool,
}

/// Which tools a run is about.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[cfg_attr(feature = "cli", derive(clap::Args))]
pub struct Selection {
    /// Only tools whose name matches (repeatable)
    #[cfg_attr(feature = "cli", arg(long, value_name = "GLOB"))]
    pub include: Vec<String>,
    /// Not tools whose name matches (repeatable)
    #[cfg_attr(feature = "cli", arg(long, value_name = "GLOB"))]
    pub exclude: Vec<String>,
    /// Only the first N of the tools that may be called
    #[cfg_attr(feature = "cli", arg(long, value_name = "N"))]
    pub max_tools: Option<usize>,
}

impl Selection {
    /// Says of each tool whether it is selected, even if the guard then stops it.
    pub fn matcher(&self, tester: &Tester) -> anyhow::Result<impl Fn(&Tool) -> bool + use<>> {
        let matches = self.globs()?;
        let matching = tester.catalog().tools.iter().map(|tool| &tool.name).filter(|name| matches(name));
        let (guarded, free): (Vec<_>, Vec<_>) =
            matching.partition(|name| tester.executor.guarded.contains_key(*name));
        let chosen: HashSet<String> =
            free.into_iter().take(self.max_tools.unwrap_or(usize::MAX)).chain(guarded).cloned().collect();
        ensure!(
            !chosen.is_empty() || tester.catalog().tools.is_empty(),
            "`--include`, `--exclude` and `--max-tools` leave no tool to test"
        );
        Ok(move |tool: &Tool| chosen.contains(&tool.name))
    }

    /// Whether a tool that appears in mid-run is selected. `--max-tools` has been filled by then.
    pub fn admits_late(&self, tool: &str) -> bool {
        self.max_tools.is_none() && self.globs().is_ok_and(|matches| matches(tool))
    }

    fn globs(&self) -> anyhow::Result<impl Fn(&str) -> bool> {
        let compile = |globs: &[String]| {
            GlobSet::new(globs.iter().map(|glob| Glob::new(glob)).collect::<Result<Vec<_>, _>>()?)
        };
        let include = compile(&self.include).context("bad `--include`")?;
        let exclude = compile(&self.exclude).context("bad `--exclude`")?;
        Ok(move |name: &str| (include.is_empty() || include.is_match(name)) && !exclude.is_match(name))
    }
}

pub struct Campaign {
    pub tester: Tester,
    pub search: Search,
    /// To be run before anything that the search proposes.
    queue: Vec<Program>,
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
    pub findings: Vec<Found>,
}

impl Campaign {
    pub fn start(plan: &Plan, focus: Focus, events: Box<dyn FnMut(Event)>) -> anyhow::Result<Self> {
        let mut tester = Tester::start(plan.settings.clone(), events)?;
        tester.patience = Patience::Learned;
        tester.add_configured_rules()?;
        let selected = plan.selection.matcher(&tester)?;
        tester.selection = plan.selection.clone();
        if focus.includes(Focus::Protocol) {
            tester.executor.find_other_era()?;
        }
        tester.executor.leave_out(|tool| !selected(tool));
        let mut knowledge = tester.knowledge(&selected);
        knowledge.mode = plan.mode;
        tester.executor.conforms = plan.mode == Mode::Conform;
        let by_iterations = plan.iterations.map(|each| {
            each.saturating_mul(knowledge.tools().count().max(1) as u64) + tester.executor.stats.calls
        });
        tester
            .limit(Limits { calls: plan.limits.calls.into_iter().chain(by_iterations).min(), ..plan.limits });
        let queue = tester.examples().into_iter().rev().collect();
        let mut search = Search::new(knowledge, focus, plan.mutate_ratio.unwrap_or(0.9).clamp(0.0, 1.0));
        search.counts_calls = plan.limits.calls.is_some() || plan.iterations.is_some();
        let late_start = plan.limits.time.and_then(|limit| check_start_up(&mut tester, limit));
        Ok(Self { tester, search, queue, proposed: None, fewest_steps: HashMap::new(), late_start })
    }

    /// The next input, of at most `room` bytes. A program that is larger still runs, behind an empty stand-in.
    pub fn mutate(&mut self, parents: Parents, seed: u64, room: usize) -> Vec<u8> {
        let queued = self.queue.pop().map(Proposal::from);
        let proposal = queued
            .or_else(|| self.search.propose(parents, seed))
            .unwrap_or_else(|| self.search.decode(&seed.to_le_bytes()).into());
        let input = Some(proposal.program.encode())
            .filter(|encoded| encoded.len() <= room)
            .unwrap_or_else(|| b"\n".to_vec());
        self.proposed = Some((input.clone(), proposal));
        input
    }

    pub fn run(&mut self, input: &[u8]) -> anyhow::Result<Ran> {
        let mut findings = self.tester.judge_survey()?;
        let (is_faithful, proposal) = match self.proposed.take() {
            Some((proposed, proposal)) if proposed == input => (input.len() > 1, proposal),
            _ => (true, self.search.decode(input).into()),
        };
        let tested = self.tester.test_for(&mut self.search, &proposal, None)?;
        // The corpus is run again and again, so it takes nothing that costs a restart or a deadline.
        let is_cheap = tested.trace.exit.is_none()
            && tested.overhead == Duration::ZERO
            && !tested.trace.exchanges.iter().any(Exchange::stalled)
            && !proposal.program.steps.iter().any(|step| {
                matches!(step.action, Action::Open { .. } | Action::Close { .. } | Action::Wait { .. })
            });
        let keep = is_faithful && is_cheap && self.earns_a_place(&proposal.program);
        findings.extend(tested.findings);
        Ok(Ran { keep, is_faithful, findings })
    }

    /// libFuzzer would also keep each program that is a byte shorter, and a corpus on disk would never settle.
    /// What a program costs is its steps.
    fn earns_a_place(&mut self, program: &Program) -> bool {
        let (hits, steps) = (self.tester.coverage.last(), program.steps.len());
        let is_best = |hit| self.fewest_steps.get(hit).is_none_or(|fewest| steps < *fewest);
        let earns =
            (self.fewest_steps.is_empty() || hits.iter().any(is_best)) && !self.tester.holds_secret(program);
        // The extra entry tells a blind run, which has no hits, that it has its one parent.
        for hit in hits.iter().chain(&[(0, 0)]).filter(|_| earns) {
            self.fewest_steps.entry(*hit).and_modify(|fewest| *fewest = steps.min(*fewest)).or_insert(steps);
        }
        earns
    }

    /// Says how deep the run got, and ends it.
    pub fn finish(mut self, outcome: anyhow::Result<()>) {
        let stats = self.tester.stats();
        let knowledge = &self.search.knowledge;
        let unreached: Vec<&Tool> =
            knowledge.tools().filter(|tool| stats.tools[&tool.name].calls == 0).collect();
        if !unreached.is_empty() && outcome.is_ok() {
            let named: Vec<&str> =
                unreached.iter().take(NAMED_IN_A_WARNING).map(|tool| tool.name.as_str()).collect();
            self.tester.warn(format!(
                "shallow run: fuzzing ended before it got to {} of {} tools, such as {}. Give it more time or calls.",
                unreached.len(),
                knowledge.tools().count(),
                named.join(", ")
            ));
        }
        if let Some(warning) = self.tester.coverage.warning(self.tester.executor.server.probe.as_ref()) {
            self.tester.warn(warning);
        }
        let outcome = outcome.and_then(|()| self.late_start.map_or(Ok(()), |why| Err(anyhow!(why))));
        self.tester.finish(outcome);
    }
}

/// Warns if starting the server took most of the time. If it took all, gives the reason why the run fails.
fn check_start_up(tester: &mut Tester, limit: Duration) -> Option<String> {
    let (spent, limit) = (tester.stats().elapsed_seconds, limit.as_secs_f64());
    let cause = format!("starting the server took {spent:.1} s of the run's {limit:.1} s");
    if spent >= limit {
        return Some(format!("nothing was tested: {cause}\n  Try: a longer time limit"));
    }
    if spent > limit / 2.0 {
        tester.warn(format!("shallow run: {cause}. Give it more time."));
    }
    None
}
