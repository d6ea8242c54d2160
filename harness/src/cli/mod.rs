//! The command line. Each command is one small file; what they share is in `target` and `output`.

#[macro_use]
mod print;

mod ci;
mod completions;
mod corpus;
mod coverage;
mod debugger;
mod diff;
mod differential;
mod doctor;
mod fuzz;
mod init;
mod instrument;
mod output;
mod pack;
mod property;
mod replay;
mod report;
mod stored;
mod suggest;
mod table;
mod target;
mod terminal;
mod torture;

use std::cell::OnceCell;
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;

use clap::{ArgAction, Parser, Subcommand};
use wallfacer_engine::base::text::printable;
use wallfacer_engine::redact::Redactor;

/// A coverage-guided fuzzer and invariant tester for MCP servers
#[derive(Parser)]
#[command(name = "wallfacer", version)]
pub struct Cli {
    #[command(flatten)]
    global: Global,
    #[command(subcommand)]
    command: Option<Command>,
}

#[derive(clap::Args)]
pub struct Global {
    /// The config file [default: wallfacer.toml, here or above]
    #[arg(long, global = true, env = "WALLFACER_CONFIG", value_name = "PATH")]
    pub config: Option<PathBuf>,
    /// Show the server's stderr, and what each tactic spent and found; twice, libFuzzer's log too
    #[arg(short, long, global = true, action = ArgAction::Count)]
    pub verbose: u8,
    /// Known once a command has settled on its server. The error that ends a command may quote that server.
    #[arg(skip)]
    redactor: OnceCell<Redactor>,
}

#[derive(Subcommand)]
enum Command {
    /// Write a config for the server in this directory
    Init(init::Args),
    /// Start the server and show what it offers, without calling a tool
    Doctor(doctor::Args),
    /// Search for bugs
    Fuzz(fuzz::Args),
    /// Run a stored finding again. Exits 0 if it reproduces, 1 if not
    Replay(replay::Args),
    /// List, show, export, accept, import, replay and minimize findings and programs
    Corpus(corpus::Args),
    /// Check YAML invariants and rule packs
    Property(property::Args),
    /// List, show, copy and test rule packs
    Pack(pack::Args),
    /// Propose the packs that suit the server
    Suggest(suggest::Args),
    /// Show which packs reach which tools, or which lines the corpus reaches
    Coverage(coverage::Args),
    /// Check results against declared and learned schemas
    Differential(differential::Args),
    /// Look for races, and for leaks between sessions
    Torture(torture::Args),
    /// A short, seeded gate: stored findings, the corpus, packs and fresh fuzzing
    Ci(ci::Args),
    /// Compare two folders of findings
    Diff(diff::Args),
    /// Write stored findings as one page
    Report(report::Args),
    /// Build a Rust, C or C++ server with coverage
    Instrument(instrument::Args),
    /// Print a shell's completion script
    Completions(completions::Args),
    #[command(name = "__worker", hide = true)]
    Worker,
}

pub fn main() -> ExitCode {
    if let Some(target) = crate::libfuzzer::launched::name() {
        crate::libfuzzer::embedded::run_as_target(&target);
    }
    let Cli { global, command } = Cli::parse();
    crate::interrupt::catch_signals();
    let status = match command {
        None => {
            say!("wallfacer {}", env!("CARGO_PKG_VERSION"));
            Ok(0)
        }
        Some(Command::Init(args)) => init::run(args, &global),
        Some(Command::Doctor(args)) => doctor::run(args, &global),
        Some(Command::Fuzz(args)) => fuzz::run(args, &global),
        Some(Command::Replay(args)) => replay::run(args, &global),
        Some(Command::Corpus(args)) => corpus::run(args, &global),
        Some(Command::Property(args)) => property::run(args, &global),
        Some(Command::Pack(args)) => pack::run(args, &global),
        Some(Command::Suggest(args)) => suggest::run(args, &global),
        Some(Command::Coverage(args)) => coverage::run(args, &global),
        Some(Command::Differential(args)) => differential::run(args, &global),
        Some(Command::Torture(args)) => torture::run(args, &global),
        Some(Command::Ci(args)) => ci::run(args, &global),
        Some(Command::Diff(args)) => diff::run(args, &global),
        Some(Command::Report(args)) => report::run(args, &global),
        Some(Command::Instrument(args)) => instrument::run(args, &global),
        Some(Command::Completions(args)) => completions::run(args, &global),
        Some(Command::Worker) => crate::libfuzzer::embedded::work(),
    };
    let status = status.and_then(|status| print::check_stdout().map(|()| status));
    ExitCode::from(status.unwrap_or_else(|error| {
        let error = format!("{error:#}");
        note!("Error: {}", printable(&global.redactor.get().map(|it| it.text(&error)).unwrap_or(error)));
        2
    }))
}

/// `90`, `500ms`, `30s`, `10m` or `8h`.
pub fn parse_duration(text: &str) -> Result<Duration, String> {
    let bare_seconds = text.parse().map(Duration::from_secs);
    let duration = bare_seconds
        .or_else(|_| humantime::parse_duration(text))
        .map_err(|error| format!("{error}; write it as 30s, 10m or 8h"))?;
    // Deadlines are sums of these, and must not overflow.
    Ok(duration.min(Duration::from_secs(u32::MAX.into())))
}
