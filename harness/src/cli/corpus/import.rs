//! `wallfacer corpus import`: runs libFuzzer's artifacts, and stores the bugs that they show.

use std::path::PathBuf;

use anyhow::Context;
use wallfacer_engine::search::{Focus, Proposal, Search};
use wallfacer_engine::summary::Event;

use crate::cli::Global;
use crate::cli::output::{Output, OutputArgs};
use crate::cli::target::TargetArgs;
use crate::tester::Limits;

#[derive(clap::Args)]
pub struct Args {
    /// Files such as fuzz/artifacts/tools/crash-*, or folders of them
    #[arg(required = true, value_name = "ARTIFACT")]
    artifacts: Vec<PathBuf>,
    #[command(flatten)]
    output: OutputArgs,
    #[command(flatten)]
    target: TargetArgs,
}

pub fn run(args: Args, global: &Global) -> anyhow::Result<u8> {
    let mut inputs = Vec::new();
    for entry in args.artifacts.iter().flat_map(|path| walkdir::WalkDir::new(path).sort_by_file_name()) {
        let path = entry.context("cannot read an artifact")?.into_path();
        if path.is_file() {
            inputs.push((
                std::fs::read(&path).with_context(|| format!("cannot read {}", path.display()))?,
                path,
            ));
        }
    }
    let settings = args.target.settings(global)?;
    let mut output = Output::new(&args.output, &args.target, global, &settings, Limits::default());
    output.needs_success = false;
    let output = output.test(settings, |tester| {
        tester.add_configured_rules()?;
        let search = Search::new(tester.knowledge(|_| true), Focus::All, 0.0);
        let shown_at_the_start = !tester.judge_survey()?.is_empty();
        for (done, (bytes, path)) in inputs.iter().enumerate() {
            if tester.is_done() {
                let error = format!("interrupted after {done} of {} artifacts", inputs.len());
                tester.emit(Event::Failed(error));
                break;
            }
            let proposal = Proposal { fresh_server: true, ..search.decode(bytes).into() };
            if tester.test_with(&proposal, None)?.violations.is_empty() && !shown_at_the_start {
                tester.warn(format!("{} shows no bug on this server", path.display()));
            }
        }
        Ok(())
    });
    // Findings are what an import is for, so they are no failure.
    let failed = output.summary.error.is_some();
    output.finish().map(|_| if failed { 2 } else { 0 })
}
