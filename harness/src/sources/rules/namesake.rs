//! Judges a finding of one of `mcp-wallfacer`'s packs by our pack of the same name.
//!
//! The stored call comes first. But our checks know a bug by their own markers, and our sequences by their own
//! controls, so if that call shows nothing, the pack makes its calls of the same tool.

use anyhow::{Result, ensure};
use wallfacer_engine::import;
use wallfacer_engine::model::finding::Finding;
use wallfacer_engine::model::program::Program;
use wallfacer_engine::model::trace::Trace;
use wallfacer_engine::model::violation::{Severity, Violation};
use wallfacer_engine::rules::{Form, Rule, every_call_oracle};
use wallfacer_engine::search::{Knowledge, Proposal, Search};
use wallfacer_engine::triage::Judged;

use super::run::{CHECK_CALLS_PER_TOOL, Cases};
use super::{Rulebook, bind, distinct_rules};
use crate::run::Runner;
use crate::sources::search::Searcher;
use crate::sources::watch::{Listed, watch, watch_warm_up};

const CASES_PER_RULE: usize = 20;

pub struct Namesake {
    pub pack: &'static str,
    rules: Vec<Rule>,
    tool: String,
}

pub struct Breach {
    pub program: Program,
    pub trace: Trace,
    pub violation: Violation,
}

impl Namesake {
    pub fn of(finding: &Finding, runner: &Runner) -> Result<Option<Self>> {
        let pack = finding.unstored_rule().and_then(import::pack_of);
        let Some((pack, call)) = pack.zip(finding.repro.program.steps.first()) else { return Ok(None) };
        let rules = distinct_rules(&[Rulebook::new(runner.settings(), &[]).load_pack(pack)?]);
        Ok(Some(Self { pack, rules, tool: call.subject().to_owned() }))
    }

    /// Fails if no rule of the pack applies to the tool, since the bug may then still be there.
    pub fn judge(&self, runner: &mut Runner, stored: &Program) -> Result<Option<Breach>> {
        let Self { pack, tool, .. } = self;
        ensure!(runner.catalog().tool(tool).is_some(), "the server has no tool {tool}");
        let mut oracle = every_call_oracle(self.rules.clone());
        let proposals = vec![Proposal { fresh_server: true, ..stored.clone().into() }].into_iter();
        let source = &mut Listed { proposals, oracle: Some(oracle.as_mut()) };
        if let Some(breach) = watch(runner, source, |program, judged| self.breach(program, judged))? {
            return Ok(Some(breach));
        }

        runner.executor_mut().refresh();
        let knowledge = runner.knowledge();
        let (knowledge, _) = watch_warm_up(runner, knowledge, |_, _| None::<()>)?;
        let mut has_applied = false;
        for rule in &self.rules {
            if let Some(breach) = self.run(rule, runner, &knowledge, &mut has_applied)? {
                return Ok(Some(breach));
            }
        }
        ensure!(
            has_applied,
            "no rule of the pack `{pack}` applies to {tool}, so nothing judged the finding\n  Try: `wallfacer property --pack {pack}` says why"
        );
        Ok(None)
    }

    fn run(
        &self,
        rule: &Rule,
        runner: &mut Runner,
        knowledge: &Knowledge,
        has_applied: &mut bool,
    ) -> Result<Option<Breach>> {
        let look = |program: &Program, judged: &Judged| self.breach(program, judged);
        let bound = bind(rule, runner);
        for instance in bound.instances().flatten().filter(|it| it.tools().any(|tool| tool == self.tool)) {
            let mut cases = Cases::new(&instance, knowledge, CASES_PER_RULE, String::new());
            if let Some(breach) = watch(runner, &mut cases, look)? {
                return Ok(Some(breach));
            }
            *has_applied |= cases.has_applied();
        }
        if rule.form != Form::Checks || !bound.tools().any(|tool| tool == self.tool) {
            return Ok(None);
        }
        // A check may read with one tool what it writes with another.
        let nouns = knowledge.catalog.tool(&self.tool).map(|tool| tool.nouns());
        let mut knowledge = knowledge.clone();
        knowledge.narrow(|tool| Some(tool.nouns()) == nouns);
        let max_calls = CHECK_CALLS_PER_TOOL * knowledge.tools().count() as u64;
        let mut searcher = Searcher::limited(runner, Search::for_checks(knowledge, &rule.checks), max_calls);
        watch(runner, &mut searcher, |program, judged| {
            *has_applied |= self.is_called_by(program);
            look(program, judged)
        })
    }

    fn is_called_by(&self, program: &Program) -> bool {
        program.steps.iter().any(|step| step.tool() == Some(&self.tool))
    }

    fn breach(&self, program: &Program, Judged { trace, violations }: &Judged) -> Option<Breach> {
        let is_of_the_pack = |violation: &&Violation| {
            let is_of_the_tool = violation.subject == self.tool
                || program.steps.get(violation.step).is_some_and(|step| step.subject() == self.tool);
            let is_asked_for = violation.check.is_crash_or_hang()
                || self.rules.iter().any(|rule| rule.checks.contains(&violation.check));
            match violation.rule {
                Some(_) => self.is_called_by(program),
                None => is_of_the_tool && is_asked_for && violation.severity > Severity::Low,
            }
        };
        let mut violation = violations.iter().find(is_of_the_pack)?.clone();
        violation.message += &format!(" (judged by the pack `{}`)", self.pack);
        Some(Breach { program: program.clone(), trace: trace.clone(), violation })
    }
}
