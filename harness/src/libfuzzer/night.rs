//! A cargo-fuzz target that runs several jobs, or goes on after a finding.
//!
//! libFuzzer's `-fork` hides its jobs' output, and ends each after a few seconds, with its server and all that it
//! has learned. So this process takes its place: it runs workers for the whole time, and gives one verdict.

use std::process::Command;
use std::time::Duration;

use wallfacer_engine::model::finding::Finding;
use wallfacer_engine::model::summary::{Event, Summary};
use wallfacer_engine::model::violation::Severity;

use super::flags::Flags;
use super::standalone::{crash_with, keeps_going, print_event, print_line, settings};
use super::{MAX_LEN, jobs, libfuzzer_seed};
use crate::interrupt;
use crate::run::Limits;
use crate::sources::campaign::Plan;
use crate::store::{last_run, name_by_content, write_private};

/// Marks the processes that this one starts. A variable would reach the server too.
const WORKER_FLAG: &str = "wallfacer_worker";
/// They give way to the user's. A slow input is one whose bug is being confirmed, and needs no artifact.
const DEFAULTS: [&str; 4] = ["-mutate_depth=2", "-reload=5", "-timeout=0", "-report_slow_units=1000000"];
/// A worker keeps its own limits. libFuzzer reads no flag after the last of these.
const OVERRIDES: [&str; 6] =
    ["-fork=0", "-jobs=0", "-workers=0", "-max_total_time=0", "-runs=-1", "-ignore_remaining_args=1"];
/// Triage runs beside the search only where the clock sets the limit.
const ENDLESS: Duration = Duration::from_secs(10 * 365 * 24 * 3600);
const THRESHOLD: Severity = Severity::Medium;

pub fn is_worker(flags: &Flags) -> bool {
    flags.is_on(WORKER_FLAG)
}

pub fn is_asked_for(flags: &Flags) -> bool {
    flags.searches() && !is_worker(flags) && (jobs_at_once(flags).is_some() || keeps_going())
}

fn jobs_at_once(flags: &Flags) -> Option<u64> {
    flags.number("fork").or(flags.number("jobs").map(|jobs| flags.number("workers").unwrap_or(jobs)))
}

pub fn run(flags: &Flags) -> anyhow::Result<u8> {
    interrupt::catch_signals();
    let jobs = jobs_at_once(flags).unwrap_or(1) as usize;
    let (plan, goes_on) = (plan(flags)?, keeps_going() || flags.is_on("ignore_crashes"));
    let target = std::env::current_exe()?;
    let command = |plan: &Plan| {
        let mut command = Command::new(&target);
        command.arg(format!("-max_len={MAX_LEN}")).args(DEFAULTS).args(std::env::args_os().skip(1));
        command
            .arg(format!("-seed={}", libfuzzer_seed(plan)))
            .args(OVERRIDES)
            .arg(format!("-{WORKER_FLAG}=1"));
        command
    };
    let mut summary = Summary::default();
    let unsaved = jobs::run(&plan, jobs, &command, &mut |job, event| {
        if summary.absorb(job, &event) {
            print_event(event);
        }
        if !goes_on && summary.exit_status(THRESHOLD) == 1 {
            interrupt::request();
        }
    })?;
    summary.error = summary.error.take().or(unsaved);
    conclude(&mut summary, &plan);
    let grave: Vec<&Finding> = summary.findings.iter().filter(|it| it.severity >= THRESHOLD).collect();
    grave.iter().for_each(|finding| write_artifact(finding, flags));
    print_line(format!("{} {}", summary.verdict(THRESHOLD), summary.stats.figures()));
    match grave.first() {
        Some(finding) if !goes_on => crash_with(finding),
        _ => Ok(summary.exit_status(THRESHOLD)),
    }
}

fn plan(flags: &Flags) -> anyhow::Result<Plan> {
    let mut settings = settings()?;
    settings.seed = flags.number("seed").unwrap_or_else(|| fastrand::u64(..1 << 31));
    let (time, calls) = (flags.number("max_total_time").map(Duration::from_secs), flags.number("runs"));
    let limits = Limits { time: time.or(calls.is_none().then_some(ENDLESS)), calls };
    // It may be an artifact's name, mistyped.
    if let Some(missing) = flags.paths().find(|path| !path.is_dir()) {
        anyhow::bail!("there is no folder or file {}", missing.display());
    }
    let (corpus, seeds) = (flags.paths().next(), flags.paths().skip(1).collect());
    Ok(Plan { settings, limits, corpus, seeds, retries_findings: true, ..Plan::default() })
}

/// Says what kept tools from working, fails a run that exercised too little, and keeps the summary for `report`.
fn conclude(summary: &mut Summary, Plan { settings, .. }: &Plan) {
    let remarks = summary.remarks_on_reach(THRESHOLD, settings.config.gate.min_tools);
    remarks.into_iter().filter(|event| summary.absorb(0, event)).for_each(print_event);
    if let Err(error) = last_run::save(&settings.last_run_path(), summary) {
        print_event(Event::Warning(format!("{error:#}")));
    }
}

/// In libFuzzer's words, which cargo-fuzz and ClusterFuzz look for.
fn write_artifact(finding: &Finding, flags: &Flags) {
    let input = finding.repro.program.encode();
    let path = flags.artifact(&format!("crash-{}", name_by_content(&input)));
    match write_private(path.as_ref(), &input) {
        Ok(()) => {
            print_line(format!("{}; Test unit written to {path}", finding.label()));
            flags.hints_for(&path).into_iter().for_each(print_line);
        }
        Err(error) => print_line(format!("{} has no artifact: {error:#}", finding.label())),
    }
}
