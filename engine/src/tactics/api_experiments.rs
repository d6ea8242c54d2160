//! Runs a list of programs for each tool that calls a web API. Every tool gets its first before any gets its second.

use std::collections::{BTreeMap, VecDeque};
use std::time::Duration;

use arbitrary::Unstructured;

use super::markers::Markers;
use crate::model::catalog::Tool;
use crate::model::program::{Program, Step};
use crate::search::{ApiSample, Knowledge, Proposal, Run, Tactic};
use crate::target::{Case, Target};

/// A failure after which the server backs off for this long is given to only a few of its tools.
const BACK_OFF: Duration = Duration::from_millis(400);
const BACK_OFFS_PER_FAILURE: u32 = 2;

#[derive(Clone, Copy)]
pub struct Plan {
    /// The most telling program comes first.
    pub programs: fn(&Tool, &ApiSample, &Target) -> Vec<Program>,
    /// What to run next, given how one of the programs went.
    pub follow_up: fn(&Case) -> Option<Program>,
    /// Whether one of the programs has shown all that is wanted of its tool.
    pub is_conclusive: fn(&Case) -> bool,
    /// Its programs wait for a long time, and so run on a server of their own.
    pub runs_aside: bool,
}

impl Plan {
    pub const fn of(programs: fn(&Tool, &ApiSample, &Target) -> Vec<Program>) -> Self {
        Self { programs, follow_up: |_| None, is_conclusive: |_| false, runs_aside: false }
    }
}

pub struct Experiments {
    plan: Plan,
    progress: BTreeMap<String, Progress>,
    follow_ups: VecDeque<Program>,
    back_offs: BTreeMap<String, u32>,
    /// For prompts and resource templates, of which no sample is kept.
    forms: Option<Markers>,
    is_turn_of_forms: bool,
}

#[derive(Default)]
struct Progress {
    next: usize,
    is_done: bool,
    /// It starts over once the tool has worked.
    had_worked: bool,
}

impl Experiments {
    pub fn new(plan: Plan) -> Self {
        let (progress, follow_ups, back_offs) = Default::default();
        Self { plan, progress, follow_ups, back_offs, forms: None, is_turn_of_forms: false }
    }

    /// These markers take turns with the plan, on a server that has prompts or resource templates.
    pub fn with_forms(self, markers: Markers) -> Self {
        Self { forms: Some(markers), ..self }
    }

    fn forms(&mut self, Knowledge { catalog, target, .. }: &Knowledge) -> Option<&mut Markers> {
        let has_forms = !(catalog.prompts.is_empty() && catalog.resource_templates.is_empty());
        self.forms.as_mut().filter(|_| has_forms && target.has_mock_api)
    }

    fn next_planned(&mut self, knowledge: &Knowledge) -> Option<Program> {
        loop {
            let unfinished = knowledge.tools().filter_map(|tool| {
                let sample = knowledge.api_sample(&tool.name)?;
                match self.progress.get(&tool.name).filter(|progress| progress.had_worked >= sample.worked) {
                    Some(progress) => (!progress.is_done).then_some((progress.next, tool, sample)),
                    None => Some((0, tool, sample)),
                }
            });
            let (next, tool, sample) = unfinished.min_by_key(|(next, _, sample)| (*next, !sample.worked))?;
            let program = (self.plan.programs)(tool, sample, &knowledge.target).into_iter().nth(next);
            let progress = Progress { next: next + 1, is_done: program.is_none(), had_worked: sample.worked };
            self.progress.insert(tool.name.clone(), progress);
            let is_quick = |step: &Step| self.back_offs.get(&failure_of(step)) < Some(&BACK_OFFS_PER_FAILURE);
            if let Some(program) = program.filter(|program| program.steps.iter().all(is_quick)) {
                return Some(program);
            }
        }
    }
}

fn failure_of(step: &Step) -> String {
    step.api.iter().filter(|reply| reply.is_failure()).map(ToString::to_string).collect()
}

impl Tactic for Experiments {
    fn propose(&mut self, knowledge: &Knowledge, u: &mut Unstructured) -> Option<Proposal> {
        self.is_turn_of_forms = !self.is_turn_of_forms && self.follow_ups.is_empty();
        if self.is_turn_of_forms
            && let Some(proposal) = self.forms(knowledge).and_then(|forms| forms.propose(knowledge, u))
        {
            return Some(proposal);
        }
        self.is_turn_of_forms = false;
        let program = self.follow_ups.pop_front().or_else(|| self.next_planned(knowledge))?;
        Some(Proposal { runs_aside: self.plan.runs_aside, ..program.into() })
    }

    fn observe(&mut self, knowledge: &Knowledge, run: &Run) {
        let is_of_forms = run.own && self.is_turn_of_forms;
        if let Some(forms) = self.forms(knowledge) {
            forms.observe(knowledge, &Run { own: is_of_forms, ..*run });
        }
        let Some((_, last, _)) = run.case.steps().last().filter(|_| run.own && !is_of_forms) else { return };
        for (_, step, _) in
            run.case.steps().filter(|(_, step, it)| it.elapsed >= BACK_OFF && !failure_of(step).is_empty())
        {
            *self.back_offs.entry(failure_of(step)).or_default() += 1;
        }
        if (self.plan.is_conclusive)(&run.case) {
            self.progress
                .entry(last.subject().to_owned())
                .and_modify(|it| (it.is_done, it.had_worked) = (true, true));
        } else {
            self.follow_ups.extend((self.plan.follow_up)(&run.case));
        }
    }
}
