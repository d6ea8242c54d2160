//! `wallfacer fuzz`: the search for bugs.

mod aggregate;
mod dictionary;
pub mod workers;

use std::path::PathBuf;
use std::time::Duration;

use anyhow::ensure;
use wallfacer_engine::base::text::printable;
use wallfacer_engine::model::summary::Event;
use wallfacer_engine::model::violation::Check;
use wallfacer_engine::schema::Mode;

use super::output::{Format, Output, OutputArgs};
use super::target::TargetArgs;
use super::{Global, parse_duration};
use crate::config::FeedbackChoice;
use crate::run::{Limits, Runner, Selection};
use crate::sources::campaign::Plan;

const DEFAULT_TIME: Duration = Duration::from_secs(30);

#[derive(clap::Args)]
pub struct Args {
    /// Search for this long: 30s, 10m, 8h [default: 30s, if no other limit is given]
    #[arg(long, value_name = "DURATION", value_parser = parse_duration)]
    time: Option<Duration>,
    /// Search for this many requests, over all jobs
    #[arg(long, value_name = "N")]
    max_calls: Option<u64>,
    /// Search for this many requests times the number of tools
    #[arg(long, value_name = "N")]
    iterations: Option<u64>,
    /// [default: random]
    #[arg(long, value_name = "N")]
    seed: Option<u64>,
    /// Servers to run side by side, on one corpus
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = clap::value_parser!(u16).range(1..=256))]
    jobs: u16,
    /// What guides the search
    #[arg(long, value_enum, default_value = "auto")]
    feedback: FeedbackChoice,
    /// How arguments relate to their schema
    #[arg(long, default_value = "mixed", value_parser = ["conform", "adversarial", "mixed"])]
    mode: String,
    #[command(flatten)]
    selection: Selection,
    /// Search only for this check, by its name in the manual. A crash or hang is still reported (repeatable)
    #[arg(long = "check", value_name = "NAME")]
    checks: Vec<Check>,
    /// Run only this tactic, by its name in the table of `-v` (repeatable)
    #[arg(long = "tactic", value_name = "NAME")]
    tactics: Vec<String>,
    /// A YAML file of rules to hold every call to (repeatable)
    #[arg(long, value_name = "FILE")]
    invariants: Vec<PathBuf>,
    /// Print the tools that would be called, and call none
    #[arg(long)]
    dry_run: bool,
    /// Exit 2 if no input can be generated for some tool
    #[arg(long)]
    coverage_strict: bool,
    /// Where programs that reach new code are kept [default: .wallfacer/fuzz_corpus]
    #[arg(long, value_name = "DIR")]
    corpus_dir: Option<PathBuf>,
    /// Neither resume from a corpus nor keep one
    #[arg(long, conflicts_with_all = ["corpus_dir", "corpus_feedback"])]
    no_corpus: bool,
    /// Keep and reuse the corpus, as is the default
    #[arg(long)]
    corpus_feedback: bool,
    /// A libFuzzer dictionary of strings worth trying
    #[arg(long, value_name = "FILE")]
    dict: Option<PathBuf>,
    /// The share of mutations that edit a known program rather than start anew [default: 0.9]
    #[arg(long, value_name = "F", allow_negative_numbers = true)]
    mutate_ratio: Option<f64>,
    /// Run this many times, with seeds counting up
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = clap::value_parser!(u16).range(1..))]
    runs: u16,
    /// Say in how many of the runs each bug was found
    #[arg(long)]
    aggregate: bool,
    #[command(flatten)]
    output: OutputArgs,
    #[command(flatten)]
    target: TargetArgs,
}

pub fn run(args: Args, global: &Global) -> anyhow::Result<u8> {
    ensure!(!args.aggregate || args.runs >= 2, "`--aggregate` needs `--runs` of 2 or more");
    let plan = plan(&args, global)?;
    if args.dry_run {
        return list_tools(plan);
    }
    let mut output = Output::new(&args.output, &args.target, global, &plan.settings, plan.limits);
    let mut runs = Vec::new();
    // The first run always starts, since it is what says that nothing was tested.
    for run in (0..args.runs).take_while(|run| *run == 0 || !crate::interrupt::requested()) {
        let mut plan = plan.clone();
        plan.settings.seed = plan.settings.seed.wrapping_add(run.into());
        let mut found = Vec::new();
        let unsaved = workers::run(&plan, args.jobs.into(), &mut |job, event| {
            if let Event::Found(finding) = &event {
                found.push((**finding).clone());
            }
            output.take(usize::from(run) * usize::from(args.jobs) + job, &event);
        })?;
        runs.push(found);
        if let Some(why) = unsaved.filter(|_| output.summary.error.is_none()) {
            output.take(0, &Event::Failed(format!("{why}\n  Try: `--corpus-dir DIR`, or `--no-corpus`")));
        }
    }
    if let Some(unusable) =
        output.summary.skipped.iter().find(|skipped| args.coverage_strict && skipped.is_unusable()).cloned()
    {
        output.take(
            0,
            &Event::Failed(format!("`--coverage-strict`: no input can be generated for {}", unusable.tool)),
        );
    }
    if !args.aggregate {
        return output.finish();
    }
    let buckets = aggregate::buckets(&runs);
    match args.output.format {
        Format::Json => output.finish_with(|summary| {
            let mut document = serde_json::json!(summary);
            (document["runs"], document["aggregate"]) = (runs.len().into(), serde_json::json!(buckets));
            Some(format!("{document:#}"))
        }),
        Format::Human => output.finish_with(|_| {
            aggregate::print(&buckets, runs.len());
            None
        }),
        _ => output.finish(),
    }
}

fn plan(args: &Args, global: &Global) -> anyhow::Result<Plan> {
    let mut settings = args.target.settings(global)?;
    settings.seed = args.seed.unwrap_or(settings.seed);
    settings.feedback = args.feedback;
    settings.config.invariants.extend(args.invariants.iter().cloned());
    let has_no_limit = args.time.is_none() && args.max_calls.is_none() && args.iterations.is_none();
    // Runs that are to be compared must not learn from each other.
    let keeps_corpus = !args.no_corpus && (!args.aggregate || args.corpus_feedback);
    args.dict.as_deref().map(dictionary::check).transpose()?;
    Ok(Plan {
        limits: Limits { time: args.time.or(has_no_limit.then_some(DEFAULT_TIME)), calls: args.max_calls },
        iterations: args.iterations,
        mode: serde_json::from_value::<Mode>(args.mode.as_str().into())?,
        mutate_ratio: args.mutate_ratio,
        selection: args.selection.clone(),
        checks: args.checks.clone(),
        tactics: args.tactics.clone(),
        corpus: keeps_corpus.then(|| args.corpus_dir.clone().unwrap_or_else(|| settings.fuzz_corpus_dir())),
        seeds: Vec::new(),
        dictionary: args.dict.clone(),
        shares_corpus: args.jobs > 1,
        retries_findings: keeps_corpus && args.tactics.is_empty(),
        retests_accepted: true,
        shows_log: global.verbose > 1,
        settings,
    })
}

fn list_tools(plan: Plan) -> anyhow::Result<u8> {
    let mut runner = Runner::start(plan.settings, Box::new(super::terminal::print_notes))?;
    runner.select(&plan.selection)?.tools().for_each(|tool| say!("{}", printable(&tool.name)));
    Ok(0)
}
