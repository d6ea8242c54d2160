//! Repeats a request a few times between two counts of what the server holds, and many times if a count rose.

use std::collections::{BTreeMap, VecDeque};
use std::time::Duration;

use arbitrary::Unstructured;

use super::growth::{self, PAUSE_MS, ROUNDS, Resource, SHORTEST_ROUND};
use crate::model::api::ApiReply;
use crate::model::program::{Action, Client, Closing, Program, Step};
use crate::model::usage::Measure;
use crate::search::{Entry, Focus, Knowledge, Proposal, Run, Tactic};
use crate::tactics::protocol::{liveness, survey};
use crate::tactics::races::revision_with_sessions;
use crate::target::Case;

pub static TACTIC: Entry = Entry {
    name: "leaks",
    order: 13,
    weight: 8,
    focus: Focus::Sequences,
    start: || Box::new(Repeats::default()),
};

const FEW: usize = 2;
/// Three such rounds pass the size of a usual pool. A slower request gets shorter ones.
const LONG_ROUND: usize = 40;
const QUICK: Duration = Duration::from_millis(10);
const TOO_SLOW: Duration = Duration::from_millis(250);
const LARGEST_REQUEST: usize = 1000;
/// Of the calls to one tool that work, and again of those that fail: cleanup is most often missing after an error.
const CALLS_PER_TOOL: usize = 2;
/// For cleanup that follows the reply.
const SETTLE_MS: u64 = 2;

#[derive(Default)]
struct Repeats {
    has_begun: bool,
    /// Nothing can be counted, or every request leaks, so that no tool can be blamed.
    is_over: bool,
    waiting: VecDeque<Cycle>,
    /// The cycle of the program that has not been observed yet.
    current: Option<Cycle>,
    /// By tool, and whether they worked.
    calls: BTreeMap<String, [usize; 2]>,
}

struct Cycle {
    setup: Program,
    steps: Vec<Step>,
    /// Set once a few repeats have given a sign.
    round: Option<usize>,
}

impl Cycle {
    fn of_last_step(mut setup: Program) -> Self {
        let steps = Vec::from_iter(setup.steps.pop().map(|step| Step { measure: None, ..step }));
        Self { setup, steps, round: None }
    }

    fn subject(&self) -> Option<&str> {
        self.steps.last().map(Step::subject)
    }

    fn program(&self) -> Program {
        // The first request opens what is opened only once.
        let mut rounds = vec![(1, SETTLE_MS)];
        match self.round {
            None => rounds.push((FEW, SETTLE_MS)),
            Some(length) => {
                rounds.extend([(length, SETTLE_MS); ROUNDS - 1]);
                rounds.push((length, PAUSE_MS));
            }
        }
        let mut program = self.setup.clone();
        for (repeats, pause) in rounds {
            (0..repeats).for_each(|_| program.steps.extend(self.steps.iter().cloned()));
            program.push(Step::wait(pause).measuring(Measure::Holdings));
        }
        Program::new(program.steps)
    }
}

/// The liveness request goes first: it is the control for every tool.
fn beyond_tools(knowledge: &Knowledge) -> Vec<Cycle> {
    let mut cycles = vec![Cycle::of_last_step(liveness(knowledge).into())];
    if let Some(revision) = revision_with_sessions(knowledge).filter(|_| knowledge.transport.shares_process) {
        let client = Client { revision: Some(revision), ..Client::default() };
        let visit = [Action::Open { client }, Action::Close { close: Closing::Politely }];
        let steps = visit.map(|action| Step::from(action).in_session(1)).into();
        cycles.push(Cycle { setup: Program::new(Vec::new()), steps, round: None });
    }
    cycles.extend(survey::read_listed(knowledge, 0).map(Cycle::of_last_step));
    cycles
}

impl Repeats {
    fn note_call(&mut self, run: &Run) {
        let Some((index, tool, exchange)) = run.case.calls().last() else { return };
        let counts = self.calls.get(&tool.name).copied().unwrap_or_default();
        if !run.novel && counts[1] > 0 {
            return;
        }
        let (step, worked) = (&run.case.program.steps[index], exchange.worked());
        let is_fit = counts[usize::from(worked)] < CALLS_PER_TOOL
            && (run.novel || worked)
            && exchange.reply().is_some()
            && exchange.elapsed < TOO_SLOW
            && exchange.sent_bytes <= LARGEST_REQUEST
            && *step == Step::call(&tool.name, step.payload().cloned().unwrap_or_default())
            && tool.input().is_valid(&exchange.sent);
        if !is_fit {
            return;
        }
        self.calls.entry(tool.name.clone()).or_default()[usize::from(worked)] += 1;
        let cycle = || Cycle::of_last_step(run.case.program.leading_to(index).serialized());
        self.waiting.push_back(cycle());
        if worked && counts[1] == 0 && !exchange.api.is_empty() {
            let mut refused = cycle();
            refused
                .steps
                .iter_mut()
                .for_each(|step| step.api = vec![ApiReply::json(404, serde_json::json!({}))]);
            self.waiting.push_back(refused);
        }
    }

    fn follow_up(&mut self, cycle: Cycle, case: &Case) {
        let checkpoints = growth::checkpoints(case);
        self.is_over |= checkpoints.is_empty() && !case.trace.broke_down();
        if cycle.round.is_some() {
            let is_liveness = cycle.subject() == Some(case.catalog.default_revision().liveness_method());
            self.is_over |= is_liveness && growth::judge(case).is_some();
            // One long look at a tool is enough.
            self.waiting.retain(|other| other.subject() != cycle.subject());
            self.calls.extend(cycle.subject().map(|tool| (tool.to_owned(), [CALLS_PER_TOOL; 2])));
        } else if let [(_, before), (end, after)] = checkpoints[..] {
            let rose = |it: Resource| {
                it.count(after) >= it.count(before) + FEW && !growth::is_meant(case, end - 1, it, after)
            };
            let took = case.trace.exchanges[end - cycle.steps.len()..end]
                .iter()
                .map(|it| it.elapsed)
                .sum::<Duration>();
            if Resource::ALL.into_iter().any(rose) && took < TOO_SLOW {
                let round = Some(if took < QUICK { LONG_ROUND } else { SHORTEST_ROUND });
                self.waiting.push_front(Cycle { round, ..cycle });
            }
        }
    }
}

impl Tactic for Repeats {
    fn propose(&mut self, knowledge: &Knowledge, _: &mut Unstructured) -> Option<Proposal> {
        if !std::mem::replace(&mut self.has_begun, true) {
            beyond_tools(knowledge).into_iter().rev().for_each(|cycle| self.waiting.push_front(cycle));
        }
        self.current = self.waiting.pop_front().filter(|_| !self.is_over);
        Some(self.current.as_ref()?.program().into())
    }

    fn is_urgent(&self) -> bool {
        self.waiting.front().is_some_and(|cycle| cycle.round.is_some())
    }

    fn observe(&mut self, _: &Knowledge, run: &Run) {
        match self.current.take() {
            Some(cycle) if run.own => self.follow_up(cycle, &run.case),
            _ if !self.is_over => self.note_call(run),
            _ => {}
        }
    }
}
