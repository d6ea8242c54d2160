//! Ties a [`Search`] to the tester: what it starts out knowing, and what it is told after each program.

use std::path::Path;

use wallfacer_engine::base::json;
use wallfacer_engine::checks::Oracle;
use wallfacer_engine::model::catalog::Tool;
use wallfacer_engine::model::program::{Program, Step};
use wallfacer_engine::model::summary::Skipped;
use wallfacer_engine::model::trace::Trace;
use wallfacer_engine::model::violation::Check;
use wallfacer_engine::search::{Knowledge, Parents, Proposal, Search};

use super::{Tested, Tester};
use crate::config::shell_words;

impl Tester {
    /// What is known before the first call, for the tools that `selected` picks. Reports those among them that
    /// cannot be called.
    pub fn knowledge(&mut self, selected: impl Fn(&Tool) -> bool) -> Knowledge {
        let executor = &self.executor;
        let is_callable = |tool: &Tool| selected(tool) && !executor.guarded.contains_key(&tool.name);
        let (mut knowledge, unusable) = Knowledge::new(
            executor.catalog.clone(),
            executor.target.clone(),
            is_callable,
            &self.given_values(),
        );
        (knowledge.transport, knowledge.confined) =
            (executor.server.capabilities(), executor.server.confined);
        knowledge.runs_twice = executor.runs_twice;
        for tool in knowledge.catalog.tools.iter().filter(|tool| selected(tool)) {
            self.skip_if_guarded(&tool.name);
        }
        unusable.into_iter().for_each(|skipped| self.skip_unusable(skipped));
        knowledge
    }

    pub(super) fn skip_if_guarded(&mut self, tool: &str) {
        if let Some(why) = self.executor.guarded.get(tool) {
            let flag = shell_words(&["--allow-tool".into(), globset::escape(tool)]);
            self.skip(tool, format!("the server is not confined, and {why}; `{flag}` allows it"));
        }
    }

    pub(super) fn skip_unusable(&mut self, Skipped { tool, reason }: Skipped) {
        self.skip(&tool, reason);
        self.unusable.insert(tool);
    }

    /// Names in the server's roots, and the words of its command line and settings.
    fn given_values(&self) -> Vec<String> {
        fn without_flag(text: &str) -> &str {
            if text.starts_with('-') { text.split_once('=').map_or("", |(_, value)| value) } else { text }
        }
        let target = &self.settings.config.target;
        let words =
            target.args.iter().chain(target.env.values()).flat_map(|text| without_flag(text).split(','));
        let words = words.filter(|word| !self.redactor.holds_secret(word) && !Path::new(word).exists());
        self.executor.server.world.known_values().into_iter().chain(words.map(str::to_owned)).collect()
    }

    /// The calls that the config gives as examples, and those that its rules spell out.
    pub fn examples(&mut self) -> Vec<Program> {
        let mut programs = Vec::new();
        for (tool, examples) in self.settings.config.examples.clone() {
            if self.catalog().tool(&tool).is_none() {
                self.warn(format!("`examples.{tool}` names no tool of this server"));
                continue;
            }
            for mut arguments in examples {
                json::edit_strings(&mut arguments, &mut |text| *text = self.executor.target.portable(text));
                programs.push(Step::call(&tool, arguments).into());
            }
        }
        programs.append(&mut self.rule_examples);
        programs
    }

    /// Tests a program and lets the search learn from it.
    pub fn test_for(
        &mut self,
        search: &mut Search,
        proposal: &Proposal,
        extra: Option<&mut dyn Oracle>,
    ) -> anyhow::Result<Tested> {
        let trace = self.run(proposal, &mut || search.prepare())?;
        let mut tested = if proposal.parts.is_empty() {
            self.learn_from(search, proposal, trace, extra)?
        } else {
            self.screen(search, proposal, trace)?
        };
        tested.findings.extend(self.search_late_tools(search, &proposal.program, &tested.trace)?);
        let costly =
            tested.findings.iter().filter(|found| matches!(found.finding.check, Check::Crash | Check::Hang));
        costly.for_each(|found| search.avoid(&found.finding.repro.program));
        Ok(tested)
    }

    fn learn_from(
        &mut self,
        search: &mut Search,
        proposal: &Proposal,
        trace: Trace,
        extra: Option<&mut dyn Oracle>,
    ) -> anyhow::Result<Tested> {
        let mut tested = self.conclude(proposal, trace, extra)?;
        if let Some(probe) = self.executor.server.probe.as_mut().filter(|_| tested.novel) {
            let mut constants = probe.constants();
            constants
                .retain(|constant| !constant.as_str().is_some_and(|text| self.redactor.holds_secret(text)));
            search.knowledge.add_constants(constants);
        }
        search.observe(&proposal.program, &tested.trace, tested.novel, tested.overhead);
        tested.findings.extend(self.follow_up(search, &tested.violations)?);
        Ok(tested)
    }

    /// Runs a search's proposals without libFuzzer, until it has no more or has made `max_calls` requests.
    pub fn drive(&mut self, search: &mut Search, max_calls: u64) -> anyhow::Result<()> {
        let end = self.executor.stats.calls.saturating_add(max_calls);
        let mut seeds = fastrand::Rng::with_seed(self.settings.seed);
        // A proposal may be skipped whole, and so make no request.
        for _ in 0..max_calls {
            if self.is_done() || self.executor.stats.calls >= end {
                break;
            }
            // A tactic that draws at random may come up empty once and still have more.
            let Some(proposal) = (0..8).find_map(|_| search.propose(Parents::default(), seeds.u64(..)))
            else {
                break;
            };
            self.test_for(search, &proposal, None)?;
        }
        Ok(())
    }

    /// Finds a call that works for as many of the tools as it can within `max_calls` requests.
    pub fn warm_up(&mut self, knowledge: Knowledge, max_calls: u64) -> anyhow::Result<Knowledge> {
        let mut search = Search::warm_up(knowledge);
        for example in self.examples() {
            self.test_for(&mut search, &example.into(), None)?;
        }
        self.drive(&mut search, max_calls)?;
        Ok(search.knowledge)
    }
}
