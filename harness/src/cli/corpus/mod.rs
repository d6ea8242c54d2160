//! `wallfacer corpus`: stored findings, and the programs that libFuzzer keeps.

mod accept;
mod cmin;
mod export;
mod import;
mod merge;
mod minimize;
mod replay;

use wallfacer_engine::model::finding::Finding;

use super::{Global, stored, table};
use crate::store::Store;

#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    command: Command,
}

#[derive(clap::Subcommand)]
enum Command {
    /// List the stored findings
    List,
    /// Print one finding as JSON
    Show {
        /// The finding's id, or the start of it
        id: String,
    },
    /// Print a test that fails while a finding's bug is there
    Export(export::Args),
    /// Add a finding to the baseline, so that it fails no run
    Accept(accept::Args),
    /// Turn the artifacts of `cargo fuzz run` into findings
    Import(import::Args),
    /// Say which stored findings still happen
    Replay(replay::Args),
    /// Shrink a finding's calls, and store the result
    Minimize(minimize::Args),
    /// Remove the programs that add no coverage
    Cmin(cmin::Args),
    /// Add the programs and findings of other runs
    Merge(merge::Args),
}

pub fn run(args: Args, global: &Global) -> anyhow::Result<u8> {
    let findings_dir = || stored::settings(global).config.output.corpus_dir;
    match args.command {
        Command::List => list(stored::findings(&findings_dir())),
        Command::Show { id } => say!("{:#}", serde_json::json!(Store::new(findings_dir()).find(&id)?)),
        Command::Export(args) => return export::run(args, global),
        Command::Accept(args) => return accept::run(args, global),
        Command::Import(args) => return import::run(args, global),
        Command::Replay(args) => return replay::run(args, global),
        Command::Minimize(args) => return minimize::run(args, global),
        Command::Cmin(args) => return cmin::run(args, global),
        Command::Merge(args) => return merge::run(args, global),
    }
    Ok(0)
}

fn list(findings: Vec<Finding>) {
    let rows = findings.into_iter().map(|Finding { id, tool, check, kind, severity, message, .. }| {
        [id, tool, check.to_string(), kind.name().into(), severity.to_string(), message]
    });
    table::print(&["ID", "Tool", "Check", "Kind", "Severity", "Message"], rows);
}
