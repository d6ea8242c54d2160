//! `wallfacer property`: runs a rule file or packs.

use std::path::PathBuf;

use anyhow::ensure;
use wallfacer_engine::model::violation::Check;

use super::Global;
use super::output::{Output, OutputArgs};
use super::pack::{PackChoice, Parameters};
use super::target::TargetArgs;
use crate::run::{Limits, Selection};
use crate::sources::rules::{Feedback, RuleRun, Rulebook, distinct_rules};
use crate::sources::search::warm_up;
use crate::store::programs::files_in;

/// No rule can be judged on a server that shows one of these, so they apply whatever the rules name.
const ALWAYS: [Check; 3] = [Check::Crash, Check::Hang, Check::StdoutNoise];

#[derive(clap::Args)]
pub struct Args {
    /// A YAML file of rules [default: the config's `invariants`]
    #[arg(conflicts_with_all = ["pack", "pack_all"])]
    file: Option<PathBuf>,
    #[command(flatten)]
    packs: PackChoice,
    #[command(flatten)]
    parameters: Parameters,
    /// [default: random]
    #[arg(long, value_name = "N")]
    seed: Option<u64>,
    /// Calls for each invariant that states no `cases`
    #[arg(long, value_name = "N", default_value_t = 100)]
    cases: usize,
    /// Stop after this many requests. The rules that are left are listed as skipped
    #[arg(long, value_name = "N")]
    max_calls: Option<u64>,
    #[command(flatten)]
    selection: Selection,
    /// Also hold the corpus of `fuzz` to the rules, and make --cases more calls of each tool that a sequence uses
    #[arg(long)]
    corpus_feedback: bool,
    /// Where the corpus is [default: .wallfacer/fuzz_corpus]
    #[arg(long, value_name = "DIR")]
    corpus_dir: Option<PathBuf>,
    /// The share of those calls that start from one in the corpus
    #[arg(long, value_name = "F", default_value_t = 0.9, allow_negative_numbers = true)]
    mutate_ratio: f64,
    #[command(flatten)]
    output: OutputArgs,
    #[command(flatten)]
    target: TargetArgs,
}

pub fn run(args: Args, global: &Global) -> anyhow::Result<u8> {
    let mut settings = args.target.settings(global)?;
    settings.seed = args.seed.unwrap_or(settings.seed);
    let rulebook = Rulebook::new(&settings, &args.parameters.param);
    let packs = args.packs.names(&rulebook);
    let files = match args.file {
        None if packs.is_empty() => settings.config.invariants.clone(),
        file => Vec::from_iter(file),
    };
    ensure!(
        !files.is_empty() || !packs.is_empty(),
        "no rules to check\n  Try: a FILE, `--pack NAME` or `--pack-all`"
    );
    let rules = distinct_rules(&rulebook.load(&files, &packs)?);
    ensure!(!rules.is_empty(), "nothing was tested: there is no rule");
    let directory = args.corpus_dir.unwrap_or_else(|| settings.fuzz_corpus_dir());
    let stored = if args.corpus_feedback && directory.exists() { files_in(&directory)? } else { Vec::new() };
    let feedback = args.corpus_feedback.then(|| Feedback {
        directory,
        inputs: stored.into_iter().map(|file| file.bytes).collect(),
        mutate_ratio: args.mutate_ratio.clamp(0.0, 1.0),
        calls_per_tool: args.cases,
    });

    let limits = Limits { time: None, calls: args.max_calls };
    let output = Output::new(&args.output, &args.target, global, &settings, limits);
    let output = output.test(settings, |runner| {
        runner.limit(limits);
        runner
            .judge_mut()
            .keep_only(rules.iter().flat_map(|rule| rule.checks.clone()).chain(ALWAYS).collect());
        let knowledge = runner.select(&args.selection)?;
        let applied = RuleRun::new(runner, knowledge.clone(), args.cases).run(&rules)?;
        feedback.map(|feedback| feedback.run(runner, knowledge.clone(), &rules)).transpose()?;
        // A server that refuses everything keeps every rule about refusals, so show that this one can do more.
        if applied > 0 && runner.executor().stats().successful_calls == 0 {
            warm_up(runner, knowledge)?;
        }
        if runner.is_done() {
            runner.warn("the run was cut short, so not every case was tried");
        }
        ensure!(applied > 0, "nothing was tested: every rule was skipped");
        Ok(())
    });
    output.finish()
}
