//! `wallfacer corpus`: stored findings, and the programs that libFuzzer keeps.

mod import;

use wallfacer_engine::text::printable;

use super::{Global, table};
use crate::config::Settings;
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
    /// Turn the artifacts of `cargo fuzz run` into findings
    Import(import::Args),
}

pub fn run(args: Args, global: &Global) -> anyhow::Result<u8> {
    match args.command {
        Command::List => {
            let contents = store(global).load();
            contents.warnings.iter().for_each(|warning| eprintln!("warning: {}", printable(warning)));
            let rows = contents.findings.into_iter().map(|finding| {
                [
                    finding.id,
                    finding.tool,
                    finding.check.to_string(),
                    finding.kind.name().into(),
                    finding.severity.to_string(),
                    finding.message,
                ]
            });
            table::print(&["ID", "Tool", "Check", "Kind", "Severity", "Message"], rows);
        }
        Command::Show { id } => say!("{:#}", serde_json::json!(store(global).find(&id)?)),
        Command::Import(args) => return import::run(args, global),
    }
    Ok(0)
}

/// Findings can be read without the secrets that the config asks for.
pub fn store(global: &Global) -> Store {
    let settings = Settings::load(global.config.as_deref()).unwrap_or_else(|error| {
        eprintln!(
            "warning: {}\nLooking for findings in the default place.",
            printable(&format!("{error:#}"))
        );
        Settings::default()
    });
    Store::new(settings.config.output.corpus_dir)
}
