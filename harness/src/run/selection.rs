//! `--include`, `--exclude` and `--max-tools`.

use std::collections::HashSet;

use anyhow::{Context, ensure};
use globset::{Glob, GlobSet};
use serde::{Deserialize, Serialize};
use wallfacer_engine::model::catalog::Tool;

use super::Runner;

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
    pub(super) fn matcher(&self, runner: &Runner) -> anyhow::Result<impl Fn(&Tool) -> bool + use<>> {
        let matches = self.globs()?;
        let matching = runner.catalog().tools.iter().map(|tool| &tool.name).filter(|name| matches(name));
        let (guarded, free): (Vec<_>, Vec<_>) =
            matching.partition(|name| runner.executor().objection(name).is_some());
        let chosen: HashSet<String> =
            free.into_iter().take(self.max_tools.unwrap_or(usize::MAX)).chain(guarded).cloned().collect();
        ensure!(
            !chosen.is_empty() || runner.catalog().tools.is_empty(),
            "`--include`, `--exclude` and `--max-tools` leave no tool to test"
        );
        Ok(move |tool: &Tool| chosen.contains(&tool.name))
    }

    /// Whether a tool that appears in mid-run is selected. `--max-tools` has been filled by then.
    pub(super) fn admits_late(&self, tool: &str) -> bool {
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
