//! `wallfacer corpus import`: runs libFuzzer's artifacts, and stores the bugs that they show.

use std::path::PathBuf;

use anyhow::{Context, bail, ensure};
use wallfacer_engine::model::program::Program;
use wallfacer_engine::model::summary::Event;
use wallfacer_engine::search::{Focus, Proposal, Search};

use crate::cli::Global;
use crate::cli::output::{Output, OutputArgs};
use crate::cli::target::TargetArgs;
use crate::run::Limits;
use crate::sources::list::{can_run, run_each};
use crate::sources::rules::hold_every_call;
use crate::store::programs::why_refused;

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
            let bytes = std::fs::read(&path).with_context(|| format!("cannot read {}", path.display()))?;
            if let Some(why) = why_refused(&bytes) {
                bail!("cannot use {}: {why}", path.display());
            }
            inputs.push((bytes, path));
        }
    }
    let settings = args.target.settings(global)?;
    let mut output = Output::new(&args.output, &args.target, global, &settings, Limits::default());
    output.needs_success = false;
    let output = output.test(settings, |runner| {
        hold_every_call(runner)?;
        let search = Search::new(runner.knowledge(), Focus::All, 0.0);
        let shown_at_the_start = !runner.judge_survey()?.is_empty();
        let (mut done, mut not_run) = (0, Vec::new());
        let proposals =
            inputs.iter().map(|(bytes, _)| Proposal { fresh_server: true, ..search.decode(bytes).into() });
        run_each(runner, proposals, |runner, _, tested| {
            let (bytes, path) = &inputs[done];
            done += 1;
            if !tested.judged.violations.is_empty() {
                return;
            }
            if Program::parse(bytes).is_ok_and(|program| !can_run(runner, &program)) {
                not_run.push(path.display().to_string());
            } else if !shown_at_the_start {
                runner.warn(format!("{} shows no bug on this server", path.display()));
            }
        })?;
        if done < inputs.len() {
            runner.emit(Event::Failed(format!("interrupted after {done} of {} artifacts", inputs.len())));
        }
        ensure!(
            not_run.is_empty(),
            "these call a tool that is absent or may not be called, and so did not run whole: {}",
            not_run.join(", ")
        );
        Ok(())
    });
    output.finish()
}
