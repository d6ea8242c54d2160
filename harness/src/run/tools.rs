//! Which tools a run calls, and what a source knows of them before its first call.

use std::collections::HashSet;
use std::path::Path;

use wallfacer_engine::model::catalog::Tool;
use wallfacer_engine::model::summary::Skipped;
use wallfacer_engine::search::Knowledge;

use super::late_tools::LateTools;
use super::{Runner, Selection};
use crate::config::shell_words;

#[derive(Default)]
pub(super) struct Tools {
    /// Those whose schema no value satisfies.
    unusable: HashSet<String>,
    pub(super) late: LateTools,
}

impl Tools {
    pub fn is_unusable(&self, tool: &str) -> bool {
        self.unusable.contains(tool)
    }
}

impl Runner {
    /// What is known before the first call. Reports the tools that cannot be called.
    pub fn knowledge(&mut self) -> Knowledge {
        self.knowledge_of(|_| true)
    }

    /// Like [`Self::knowledge`], for some tools only. No call reaches the others from here on.
    pub fn select(&mut self, selection: &Selection) -> anyhow::Result<Knowledge> {
        let selected = selection.matcher(self)?;
        self.tools.late.select(selection.clone());
        self.executor.leave_out(|tool| !selected(tool));
        Ok(self.knowledge_of(selected))
    }

    /// For a run that has made its knowledge before it asks.
    pub fn find_other_era(&mut self, knowledge: &mut Knowledge) -> anyhow::Result<()> {
        self.executor.find_other_era()?;
        self.discard_edges();
        knowledge.catalog.revisions.clone_from(&self.catalog().revisions);
        (knowledge.runs_twice, knowledge.awaits_other_era) = (self.executor.runs_twice(), false);
        Ok(())
    }

    fn knowledge_of(&mut self, selected: impl Fn(&Tool) -> bool) -> Knowledge {
        let executor = &self.executor;
        let is_callable = |tool: &Tool| selected(tool) && executor.objection(&tool.name).is_none();
        let (mut knowledge, unusable) = Knowledge::new(
            executor.catalog().clone(),
            executor.target().clone(),
            is_callable,
            &self.given_values(),
        );
        (knowledge.transport, knowledge.confined) =
            (executor.server().capabilities(), executor.server().confined);
        (knowledge.runs_twice, knowledge.can_restart) = (executor.runs_twice(), executor.server().is_ours);
        for tool in knowledge.catalog.tools.iter().filter(|tool| selected(tool)) {
            self.skip_if_guarded(&tool.name);
        }
        unusable.into_iter().for_each(|skipped| self.skip_unusable(skipped));
        knowledge
    }

    pub(super) fn skip_if_guarded(&mut self, tool: &str) {
        if let Some(why) = self.executor.objection(tool) {
            let flag = shell_words(&["--allow-tool".into(), globset::escape(tool)]);
            self.skip(tool, format!("the server is not confined, and {why}; `{flag}` allows it"));
        }
    }

    pub(super) fn skip_unusable(&mut self, Skipped { tool, reason }: Skipped) {
        self.skip(&tool, reason);
        self.tools.unusable.insert(tool);
    }

    /// Names in the server's roots, and the words of its command line and settings.
    fn given_values(&self) -> Vec<String> {
        fn without_flag(text: &str) -> &str {
            if text.starts_with('-') { text.split_once('=').map_or("", |(_, value)| value) } else { text }
        }
        let target = &self.settings.config.target;
        let words =
            target.args.iter().chain(target.env.values()).flat_map(|text| without_flag(text).split(','));
        let words = words.filter(|word| !self.redactor().holds_secret(word) && !Path::new(word).exists());
        self.executor.server().world.known_values().into_iter().chain(words.map(str::to_owned)).collect()
    }
}
