//! `wallfacer corpus minimize`: shrinks a stored finding's calls on the live server, and stores the result.

use std::path::PathBuf;

use anyhow::{Context, ensure};
use wallfacer_engine::model::finding::Finding;

use crate::cli::target::TargetArgs;
use crate::cli::{Global, stored, terminal};
use crate::run::Runner;
use crate::sources::replay::replay;
use crate::sources::rules::hold_every_call;
use crate::store::Store;

#[derive(clap::Args)]
pub struct Args {
    /// The finding's id, or the start of it
    id: String,
    /// Fail if no server is configured, rather than print the finding as it is
    #[arg(long)]
    replay: bool,
    /// A YAML file with the rule that the finding broke, if the finding does not hold it
    #[arg(long, value_name = "FILE")]
    invariants: Vec<PathBuf>,
    #[command(flatten)]
    target: TargetArgs,
}

pub fn run(args: Args, global: &Global) -> anyhow::Result<u8> {
    let settings = args.target.settings(global);
    let has_server = settings
        .as_ref()
        .is_ok_and(|it| it.config.target.command.is_some() || it.config.target.url.is_some());
    if !has_server && !args.replay {
        let finding = Store::new(stored::settings(global).config.output.corpus_dir).find(&args.id)?;
        stored::warn("no server is configured, so the finding is printed as it is");
        say!("{:#}", serde_json::json!(finding));
        return Ok(0);
    }
    let mut settings = settings?;
    let store = Store::new(&settings.config.output.corpus_dir);
    let finding = store.find(&args.id)?;
    settings.seed = finding.repro.seed;
    settings.config.invariants.extend(args.invariants);
    let mut runner = Runner::start(settings, Box::new(terminal::print_notes))?;
    hold_every_call(&mut runner)?;
    runner.policy_mut().stores = false;

    let gone = || format!("{} does not reproduce, so it is left as it is", finding.id);
    let mut replayed = replay(&mut runner, &finding)?;
    let rule = replayed.rule.as_deref_mut();
    let confirmed = runner.minimize(replayed.violation.with_context(gone)?, replayed.program, rule)?;
    let smaller = runner.record(confirmed.with_context(gone)?).finding;
    ensure!(
        smaller.stability <= finding.stability,
        "{} showed less reliably than when it was stored, so it is left as it is",
        finding.id
    );
    // A file of `mcp-wallfacer` stays, for that tool to read.
    let path =
        if finding.is_imported() { store.save(&smaller)? } else { store.replace(&finding, &smaller)? };
    note!("from {} to {}, in {}\n{}", size(&finding), size(&smaller), path.display(), smaller.repro.program);
    say!("{:#}", smaller.repro.tool_call);
    Ok(0)
}

fn size(finding: &Finding) -> String {
    let program = &finding.repro.program;
    let steps = program.steps.len();
    format!("{steps} step{} ({} bytes)", if steps == 1 { "" } else { "s" }, program.encode().len())
}
