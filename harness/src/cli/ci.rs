//! `wallfacer ci`: a gate that is seeded and bounded by calls. It runs the stored findings and the packs, and
//! then fuzzes on from the corpus.

use std::time::{Duration, Instant};

use wallfacer_engine::model::program::Program;
use wallfacer_engine::model::summary::{Event, Stage};

use super::fuzz::workers;
use super::output::{Output, OutputArgs};
use super::pack::PackChoice;
use super::target::TargetArgs;
use super::{Global, parse_duration};
use crate::config::Settings;
use crate::interrupt;
use crate::run::{Limits, Runner, deadline};
use crate::sources::accepted::Retests;
use crate::sources::campaign::Plan;
use crate::sources::replay::retest;
use crate::sources::rules::{NEEDS_ITS_OWN_CALLS, Rulebook, run_packs};
use crate::store::programs;

const DEFAULT_CALLS: u64 = 5000;
const CASES_PER_RULE: usize = 20;

#[derive(clap::Args)]
pub struct Args {
    /// Requests of fresh fuzzing [default: 5000, or what a rate limit allows in half of --max-duration]
    #[arg(long, value_name = "N")]
    max_calls: Option<u64>,
    /// Exit 2 if the gate takes longer
    #[arg(long, value_name = "DURATION", default_value = "10m", value_parser = parse_duration)]
    max_duration: Duration,
    #[arg(long, value_name = "N", default_value_t = 0)]
    seed: u64,
    #[command(flatten)]
    packs: PackChoice,
    #[command(flatten)]
    output: OutputArgs,
    #[command(flatten)]
    target: TargetArgs,
}

pub fn run(args: Args, global: &Global) -> anyhow::Result<u8> {
    let started = Instant::now();
    interrupt::set_deadline(deadline(started, args.max_duration));
    let settings = Settings { seed: args.seed, ..args.target.settings(global)? };
    let calls = fuzzing_calls(&args, &settings)?;
    let rulebook = Rulebook::new(&settings, &[]);
    let packs = args.packs.names(&rulebook);
    // A mistyped name must not hide behind the exit status of a finding.
    rulebook.load(&settings.config.invariants, &packs)?;
    let output = Output::new(&args.output, &args.target, global, &settings, Limits::default());
    let (mut can_go_on, mut failure) = (false, None);
    let mut output = output.test(settings.clone(), |runner| {
        runner.limit(Limits { time: Some(args.max_duration), calls: None });
        runner.judge_survey()?;
        let unreplayed = replay_stored_findings(runner);
        run_packs(runner, &packs, CASES_PER_RULE)?;
        failure = match unreplayed.as_slice() {
            [] => runner.reporter().store_error().map(str::to_owned),
            [first, ..] => {
                Some(format!("stored findings that could not be replayed: {}\n  {first}", unreplayed.len()))
            }
        };
        can_go_on = true;
        Ok(())
    });
    if can_go_on {
        // So far there may have been nothing to run. Whether anything was tested is for the fuzzing to say.
        output.summary.error = None;
    }

    let time_left = || args.max_duration.checked_sub(started.elapsed());
    if let Some(time) = time_left().filter(|_| can_go_on && !interrupt::requested()) {
        let limits = Limits { time: Some(time), calls: Some(calls) };
        let (corpus, shows_log) = (Some(settings.fuzz_corpus_dir()), global.verbose > 1);
        let plan = Plan { corpus, limits, settings, shows_log, ..Plan::default() };
        let (seconds_so_far, earlier) = (started.elapsed().as_secs_f64(), output.summary.stats.seconds);
        let name = format!("Running the corpus, and fuzzing on: {calls} calls");
        output.count_down(calls);
        output.take(0, &Event::Stage(Stage { name, subject: String::new() }));
        workers::run(&plan, 1, &mut |_, mut event| {
            // The gate has made those calls already.
            if matches!(&event, Event::Skipped(rule) if rule.reason == NEEDS_ITS_OWN_CALLS) {
                return;
            }
            if let Event::Progress(stats) = &mut event {
                stats.elapsed_seconds += seconds_so_far;
                stats.seconds.starting += earlier.starting;
                stats.seconds.triage += earlier.triage;
                stats.seconds.searching += seconds_so_far - earlier.starting - earlier.triage;
            }
            output.take(1, &event);
        })?;
    }
    if interrupt::requested() && !interrupt::is_time_up() {
        output.take(0, &Event::Failed("the gate was interrupted".into()));
    } else if interrupt::is_time_up() || (time_left().is_none() && output.summary.error.is_none()) {
        let limit = humantime::format_duration(args.max_duration);
        let advice = "Try: a longer `--max-duration`, fewer `--max-calls`, or `wallfacer corpus cmin`";
        output.take(0, &Event::Failed(format!("the gate did not finish in {limit}\n  {advice}")));
    }
    if let Some(failure) = failure.filter(|_| output.summary.error.is_none()) {
        output.take(0, &Event::Failed(failure));
    }
    output.finish()
}

/// The corpus is run first, and must not use up the calls that are meant for fresh fuzzing.
fn fuzzing_calls(args: &Args, settings: &Settings) -> anyhow::Result<u64> {
    let rate = settings.config.target.permitted_rate()?;
    let affordable = rate.map_or(u64::MAX, |rate| (rate * args.max_duration.as_secs_f64() / 2.0) as u64);
    let corpus = settings.fuzz_corpus_dir();
    let files = if corpus.is_dir() { programs::files_in(&corpus)? } else { Vec::new() };
    let steps = files.iter().map(|file| Program::parse(&file.bytes).map_or(1, |it| it.steps.len() as u64));
    Ok(args.max_calls.unwrap_or(DEFAULT_CALLS.min(affordable)).saturating_add(steps.sum()))
}

/// Each stored finding is a regression test. Gives a line for each one that could not be run as such.
fn replay_stored_findings(runner: &mut Runner) -> Vec<String> {
    let stored = runner.store().load();
    let mut unreplayed = stored.warnings;
    let (mut retests, count) = (Retests::default(), stored.findings.len());
    for (index, finding) in stored.findings.iter().enumerate() {
        if runner.is_done() {
            break;
        }
        runner.enter(&format!("Replaying stored findings: {count}"), &format!("{} of {count}", index + 1));
        match retest(runner, finding) {
            Ok(replayed) => replayed.iter().for_each(|replayed| retests.note(finding, replayed)),
            Err(error) => unreplayed.push(
                runner.redactor().text(&format!("finding {} could not be replayed: {error:#}", finding.id)),
            ),
        }
    }
    retests.report(runner, &stored.findings);
    unreplayed.iter().for_each(|why| runner.warn(why));
    unreplayed
}
