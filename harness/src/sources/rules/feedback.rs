//! `property --corpus-feedback`: holds a corpus to the rules, and varies its calls of the tools that sequences use.
//!
//! A sequence's own steps are never mutated, since what it expects holds only for the arguments that it states.

use std::path::PathBuf;

use anyhow::Result;
use arbitrary::Unstructured;
use fastrand::Rng;
use wallfacer_engine::model::catalog::Tool;
use wallfacer_engine::model::program::Program;
use wallfacer_engine::model::violation::{Check, short_digest};
use wallfacer_engine::rules::{Form, Input, Instance, Rule, every_call_oracle};
use wallfacer_engine::schema::dice::seeded_bytes;
use wallfacer_engine::search::{Focus, Knowledge, Search, defuse};

use super::{bind, call};
use crate::run::Tester;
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
    pub fn run(&self, tester: &mut Tester, knowledge: Knowledge, rules: &[Rule]) -> Result<()> {
        tester.oracles.push(every_call_oracle(rules.to_vec()));
        let search = Search::new(knowledge, Focus::All, 0.0);
        let programs = self.inputs.iter().filter(|input| Program::parse(input).is_ok());
        let saved: Vec<_> = programs.map(|input| search.decode(input)).collect();
        if saved.is_empty() {
            tester.warn(format!("{} holds no program yet; `fuzz` fills it", self.directory.display()));
        }
        for program in &saved {
            if !tester.is_done() {
                tester.test(program)?;
            }
        }

        let sequences = rules.iter().filter(|rule| rule.form == Form::Sequence);
        let instances: Vec<_> = sequences.flat_map(|rule| bind(rule, tester).instances).collect();
        let is_used = |tool: &&Tool| instances.iter().flat_map(Instance::tools).any(|name| name == tool.name);
        for tool in search.knowledge.tools().filter(is_used) {
            let ends_in_it =
                |program: &&Program| program.steps.last().is_some_and(|step| step.tool() == Some(&tool.name));
            self.explore(
                tester,
                &search.knowledge,
                tool,
                saved.iter().filter(ends_in_it).cloned().collect(),
            )?;
        }
        Ok(())
    }

    /// Makes new calls of one tool, and saves those that reach something new.
    fn explore(
        &self,
        tester: &mut Tester,
        knowledge: &Knowledge,
        tool: &Tool,
        mut parents: Vec<Program>,
    ) -> Result<()> {
        let mut random = Rng::with_seed(tester.settings.seed);
        for _ in 0..self.calls_per_tool {
            if tester.is_done() {
                break;
            }
            let bytes = seeded_bytes(random.u64(..), 512);
            let fresh = call(knowledge, tool, Input::Any, &mut Unstructured::new(&bytes));
            let parent = random.choice(&parents).filter(|_| random.f64() < self.mutate_ratio);
            let mutated = parent.and_then(|parent| with_one_argument_of(&fresh, parent, &mut random));
            let mut program = mutated.unwrap_or(fresh);
            defuse(&mut program, &knowledge.catalog);

            let tested = tester.test(&program)?;
            let is_answered = tested.trace.exchanges.iter().all(|exchange| exchange.reply().is_some());
            // The built-in checks have had their say on a crash or hang, and more of the same is slow.
            if tested.violations.iter().any(|violation| matches!(violation.check, Check::Crash | Check::Hang))
            {
                break;
            }
            if tested.novel && is_answered && !tester.holds_secret(&program) {
                let input = program.encode();
                write_private(&self.directory.join(short_digest(&input)), &input)?;
                parents.push(program);
            }
        }
        Ok(())
    }
}

/// The parent, with one argument of its last call taken from the last call of `fresh`.
fn with_one_argument_of(fresh: &Program, parent: &Program, random: &mut Rng) -> Option<Program> {
    let mut program = parent.clone();
    let mut last = program.steps.pop()?;
    program.append(fresh);
    let donor = program.steps.pop()?;
    let (name, value) = random.choice(donor.payload()?.as_object()?)?;
    last.payload_mut()?.as_object_mut()?.insert(name.clone(), value.clone());
    program.push(last);
    Some(program)
}
