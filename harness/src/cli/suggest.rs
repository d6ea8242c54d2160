//! `wallfacer suggest`: the packs that have a rule for some tool of this server.

use serde::Serialize;
use wallfacer_engine::text::printable;

use super::target::TargetArgs;
use super::{Global, table, terminal};
use crate::config::shell_words;
use crate::rulebook::{Rulebook, bind};
use crate::tester::Tester;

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
    reason: String,
}

pub fn run(args: Args, global: &Global) -> anyhow::Result<u8> {
    let settings = args.target.settings(global)?;
    let rulebook = Rulebook::new(&settings, &[]);
    let names = rulebook.pack_names();
    let sets = rulebook.load(&[], &names)?;
    let tester = Tester::start(settings, Box::new(terminal::print_notes))?;

    let suggestions = names.into_iter().zip(sets).filter_map(|(pack, set)| {
        let own = set.rules.iter().filter(|rule| rule.pack.as_ref() == Some(&pack));
        let bound = own.map(|rule| (rule, bind(rule, &tester))).filter(|(_, bound)| bound.reason.is_none());
        // A rule that picks its tools says more than one that takes them all.
        let (rule, bound) = bound.min_by_key(|(rule, _)| rule.purpose().is_none())?;
        let witness_tool = rule.purpose().and_then(|_| bound.instances[0].tools().next()).map(str::to_owned);
        let reason =
            witness_tool.as_ref().zip(rule.purpose()).map(|(tool, purpose)| format!("`{tool}` {purpose}"));
        Some(Suggestion { witness_tool, reason: reason.unwrap_or("it applies to any server".into()), pack })
    });
    let suggestions: Vec<_> = suggestions.collect();

    match args.format.as_str() {
        "json" => say!("{:#}", serde_json::json!(suggestions)),
        "toml" => {
            say!(
                "# Packs find their tools by themselves. `wallfacer pack params NAME` lists what can be overridden."
            );
            for Suggestion { pack, reason, .. } in &suggestions {
                let is_bare =
                    pack.chars().all(|letter| letter.is_ascii_alphanumeric() || "-_".contains(letter));
                let key = if is_bare { pack.clone() } else { serde_json::json!(pack).to_string() };
                say!("\n# {}\n[packs.{key}]", printable(reason).replace('\n', " "));
            }
        }
        _ => {
            table::print(
                &["Pack", "Why"],
                suggestions.iter().map(|found| [found.pack.clone(), found.reason.clone()]),
            );
            let flags = suggestions.iter().flat_map(|found| ["--pack".to_owned(), found.pack.clone()]);
            let typed = args.target.as_typed(global, &tester.settings);
            let command = format!("wallfacer property {} {typed}", shell_words(&flags.collect::<Vec<_>>()));
            say!("\n{}", printable(command.trim_end()));
        }
    }
    Ok(0)
}
