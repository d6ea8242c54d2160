//! `wallfacer doctor`: can we start this server, and what would a run do with it?

use std::collections::HashSet;

use wallfacer_engine::base::text::printable;

use super::target::TargetArgs;
use super::{Global, table};
use crate::run::Runner;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    target: TargetArgs,
}

pub fn run(args: Args, global: &Global) -> anyhow::Result<u8> {
    let mut runner = Runner::start(args.target.settings(global)?, Box::new(super::terminal::print_notes))?;
    runner.executor_mut().find_other_era()?;
    let knowledge = runner.knowledge();
    let (header, catalog) = (runner.header(), runner.catalog());
    let count = |capability, count: usize| {
        if catalog.declares(capability) || count > 0 { count.to_string() } else { "n/a".into() }
    };
    let facts = [
        ("Config", runner.settings().path.as_ref().map_or("none".into(), |path| path.display().to_string())),
        ("Target", header.target),
        ("Server", header.server),
        ("Transport", knowledge.transport.name.into()),
        ("Revisions", catalog.revisions.iter().map(ToString::to_string).collect::<Vec<_>>().join(", ")),
        ("Sandbox", header.sandbox.to_string()),
        (
            "Roots",
            if knowledge.target.roots.is_empty() { "none".into() } else { knowledge.target.roots.join(", ") },
        ),
        ("Mock API", if knowledge.target.has_mock_api { "on" } else { "off" }.into()),
        ("Feedback", header.feedback.to_string()),
        ("Tools", count("tools", catalog.tools.len())),
        ("Resources", count("resources", catalog.resources.len() + catalog.resource_templates.len())),
        ("Prompts", count("prompts", catalog.prompts.len())),
    ];
    facts.iter().for_each(|(name, value)| say!("{name:<10} {}", printable(value)));
    let (stats, learned) = (runner.stats(), runner.executor().learned_replies());
    if !stats.api_routes.is_empty() {
        say!("\nMocked as the server started:\n{}", super::terminal::mocked_routes(&stats));
    }
    if !learned.routes().is_empty() {
        say!("\nRoutes whose replies are learned:\n  {}", Vec::from_iter(learned.routes()).join("\n  "));
    }
    if !catalog.tools.is_empty() {
        say!();
        let callable: HashSet<_> = knowledge.tools().map(|tool| &tool.name).collect();
        let rows = catalog.tools.iter().map(|tool| {
            let is_called = callable.contains(&tool.name);
            [
                tool.name.clone(),
                if is_called { "yes" } else { "no" }.into(),
                runner.redactor().text(tool.description()),
            ]
        });
        table::print(&["Tool", "Fuzzed", "Description"], rows);
    }
    runner.executor().server().warnings().into_iter().for_each(|warning| runner.warn(warning));
    Ok(0)
}
