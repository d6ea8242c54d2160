//! `property --corpus-feedback`: holds a corpus to the rules, and varies its calls of the tools that sequences use.
//!
//! A sequence's own steps are never mutated, since what it expects holds only for the arguments that it states.

use std::collections::HashSet;
use std::path::PathBuf;

use anyhow::Result;
use arbitrary::Unstructured;
use fastrand::Rng;
use wallfacer_engine::model::catalog::Tool;
use wallfacer_engine::model::program::Program;
use wallfacer_engine::model::violation::short_digest;
use wallfacer_engine::rules::{Bound, Form, Input, Rule, every_call_oracle};
use wallfacer_engine::schema::dice::seeded_bytes;
use wallfacer_engine::search::{Focus, Knowledge, Parents, Proposal, Search, defuse, mutate};
use wallfacer_engine::triage::Judged;

use super::{bind, call};
use crate::run::{Runner, Source, Tested};
use crate::sources::list::run_each;
use crate::store::write_private;

pub struct Feedback {
    pub directory: PathBuf,
    /// What the directory holds.
    pub inputs: Vec<Vec<u8>>,
    /// The share of the new calls that start from a saved one.
    pub mutate_ratio: f64,
    pub calls_per_tool: usize,
}

impl Feedback {
    pub fn run(&self, runner: &mut Runner, knowledge: Knowledge, rules: &[Rule]) -> Result<()> {
        runner.judge_mut().push_oracle(every_call_oracle(rules.to_vec()));
        let search = Search::new(knowledge, Focus::All, 0.0);
        let programs = self.inputs.iter().filter(|input| Program::parse(input).is_ok());
        let saved: Vec<_> = programs.map(|input| search.decode(input)).collect();
        if saved.is_empty() {
            runner.warn(format!("{} holds no program yet; `fuzz` fills it", self.directory.display()));
        }
        run_each(runner, saved.iter().cloned(), |_, _, _| {})?;

        let sequences = rules.iter().filter(|rule| rule.form == Form::Sequence);
        let bound: Vec<_> = sequences.map(|rule| bind(rule, runner)).collect();
        let used: HashSet<_> = bound.iter().flat_map(Bound::tools).collect();
        let is_used = |tool: &&Tool| used.contains(tool.name.as_str());
        for tool in search.knowledge.tools().filter(is_used) {
            runner.drive(&mut Variations {
                feedback: self,
                knowledge: &search.knowledge,
                tool,
                parents: saved.iter().filter(|program| ends_in(program, tool)).map(Program::encode).collect(),
                random: Rng::with_seed(runner.settings().seed),
                calls_left: self.calls_per_tool,
            })?;
        }
        Ok(())
    }
}

/// New calls of one tool. Those that reach something new are saved.
struct Variations<'a> {
    feedback: &'a Feedback,
    knowledge: &'a Knowledge,
    tool: &'a Tool,
    parents: Vec<Vec<u8>>,
    random: Rng,
    calls_left: usize,
}

impl Source for Variations<'_> {
    fn next(&mut self, _: &Runner) -> Option<Proposal> {
        self.calls_left = self.calls_left.checked_sub(1)?;
        let bytes = seeded_bytes(self.random.u64(..), 512);
        let u = &mut Unstructured::new(&bytes);
        let parent =
            self.random.choice(&self.parents).filter(|_| self.random.f64() < self.feedback.mutate_ratio);
        let parents = parent.map(|parent| Parents { first: parent.clone(), ..Parents::default() });
        let mutated = parents.and_then(|parents| mutate(&parents, self.knowledge, Focus::Tools, u));
        let mut program = mutated
            .filter(|program| ends_in(program, self.tool))
            .unwrap_or_else(|| call(self.knowledge, self.tool, Input::Any, u));
        defuse(&mut program, &self.knowledge.catalog);
        Some(program.into())
    }

    fn observe(&mut self, runner: &mut Runner, proposal: &Proposal, tested: &mut Tested) -> Result<()> {
        let Judged { trace, violations } = &tested.judged;
        let is_answered = trace.exchanges.iter().all(|exchange| exchange.reply().is_some());
        // The built-in checks report a crash or hang, and more of the same is slow.
        if violations.iter().any(|violation| violation.check.is_crash_or_hang()) {
            self.calls_left = 0;
        } else if tested.novel && is_answered && !runner.holds_secret(&proposal.program) {
            let input = proposal.program.encode();
            write_private(&self.feedback.directory.join(short_digest(&input)), &input)?;
            self.parents.push(input);
        }
        Ok(())
    }
}

fn ends_in(program: &Program, tool: &Tool) -> bool {
    program.steps.last().is_some_and(|step| step.tool() == Some(&tool.name))
}
