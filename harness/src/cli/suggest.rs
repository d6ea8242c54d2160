//! `wallfacer suggest`: the packs that have a rule for some tool of this server.

use std::collections::BTreeMap;

use serde::Serialize;
use wallfacer_engine::base::text::printable;
use wallfacer_engine::rules::{Bound, RuleSet};

use super::target::TargetArgs;
use super::{Global, table, terminal};
use crate::config::shell_words;
use crate::run::Runner;
use crate::sources::rules::{Rulebook, bind};

#[derive(clap::Args)]
pub struct Args {
    /// What stdout carries. `toml` is for pasting into the config
    #[arg(long, default_value = "human", value_parser = ["human", "toml", "json"])]
    format: String,
    #[command(flatten)]
    target: TargetArgs,
}

#[derive(Serialize)]
struct Suggestion {
    pack: String,
    /// `None` when the pack is about any tool.
    witness_tool: Option<String>,
    /// The parameters that would tie the pack to that tool.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    param_overrides: BTreeMap<String, String>,
    reason: String,
    /// The pack has other tools or arguments to try, which those parameters would leave out.
    #[serde(skip)]
    has_alternatives: bool,
}

impl Suggestion {
    fn of(pack: String, set: &RuleSet, runner: &Runner) -> Option<Self> {
        let own = set.rules.iter().filter(|rule| rule.pack.as_ref() == Some(&pack));
        let bound: Vec<_> = own.map(|rule| bind(rule, runner)).collect();
        let firsts = bound.iter().filter_map(|bound| bound.instances().flatten().next());
        // A rule that picks its tools says more than one that takes them all.
        let first = firsts.min_by_key(|instance| instance.rule.purpose().is_none())?;
        let witness = first.tools().next().zip(first.rule.purpose());
        let param_overrides = witness.map(|_| first.parameter_values()).unwrap_or_default();
        let instances = bound.iter().flat_map(Bound::instances).flatten();
        let mut all_values = instances.flat_map(|instance| instance.parameter_values());
        Some(Self {
            pack,
            witness_tool: witness.map(|(tool, _)| tool.to_owned()),
            reason: witness
                .map_or("it applies to any server".into(), |(tool, purpose)| format!("`{tool}` {purpose}")),
            has_alternatives: all_values
                .any(|(name, value)| param_overrides.get(&name).is_some_and(|first| *first != value)),
            param_overrides,
        })
    }

    /// Pasting it into the config must not make the pack test less.
    fn toml_table(&self) -> String {
        let quoted = |text: &str| serde_json::json!(printable(text)).to_string();
        let key = |name: &str| {
            let is_bare = name.chars().all(|letter| letter.is_ascii_alphanumeric() || "-_".contains(letter));
            if is_bare { name.to_owned() } else { quoted(name) }
        };
        let mut table =
            format!("# {}\n[packs.{}]", printable(&self.reason).replace('\n', " "), key(&self.pack));
        if self.has_alternatives {
            table += "\n# Others fit too. To try only this one:";
        }
        let margin = if self.has_alternatives { "# " } else { "" };
        for (name, value) in &self.param_overrides {
            table += &format!("\n{margin}{} = {}", key(name), quoted(value));
        }
        table
    }
}

pub fn run(args: Args, global: &Global) -> anyhow::Result<u8> {
    let settings = args.target.settings(global)?;
    let rulebook = Rulebook::new(&settings, &[]);
    let names = rulebook.pack_names();
    let sets = rulebook.load(&[], &names)?;
    let runner = Runner::start(settings, Box::new(terminal::print_notes))?;

    let suggestions: Vec<_> =
        names.into_iter().zip(&sets).filter_map(|(pack, set)| Suggestion::of(pack, set, &runner)).collect();

    match args.format.as_str() {
        "json" => say!("{:#}", serde_json::json!(suggestions)),
        "toml" => {
            say!(
                "# Packs find their tools by themselves. `wallfacer pack params NAME` lists what can be overridden."
            );
            suggestions.iter().for_each(|suggestion| say!("\n{}", suggestion.toml_table()));
        }
        _ => {
            table::print(
                &["Pack", "Why"],
                suggestions.iter().map(|found| [found.pack.clone(), found.reason.clone()]),
            );
            let flags = suggestions.iter().flat_map(|found| ["--pack".to_owned(), found.pack.clone()]);
            let typed = args.target.as_typed(global, runner.settings());
            let command = format!("wallfacer property {} {typed}", shell_words(&flags.collect::<Vec<_>>()));
            say!("\n{}", printable(command.trim_end()));
        }
    }
    Ok(0)
}
