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
use super::standalone::{crash_with, fail, keeps_going, print_event, settings};
use super::{MAX_LEN, jobs, libfuzzer_seed};
use crate::interrupt::{self, exit_now};
use crate::run::Limits;
use crate::sources::campaign::Plan;
use crate::store::{last_run, name_by_content, write_private};

/// Set for the processes that this one starts.
const WORKER_VARIABLE: &str = "WALLFACER_WORKER";
/// A worker keeps its own limits.
const OVERRIDES: [&str; 5] = ["-fork=0", "-jobs=0", "-workers=0", "-max_total_time=0", "-runs=-1"];
/// Triage runs beside the search only where the clock sets the limit.
const ENDLESS: Duration = Duration::from_secs(10 * 365 * 24 * 3600);
const THRESHOLD: Severity = Severity::Medium;

pub fn is_worker() -> bool {
    std::env::var_os(WORKER_VARIABLE).is_some()
}

/// Does not return if the flags ask for such a run.
pub fn take_over(flags: &Flags) {
    let in_parallel =
        flags.number("fork").or(flags.number("jobs").map(|jobs| flags.number("workers").unwrap_or(jobs)));
    if flags.searches() && !is_worker() && (in_parallel.is_some() || keeps_going()) {
        let status = run(flags, in_parallel.unwrap_or(1) as usize);
        exit_now(status.unwrap_or_else(|error| fail(format!("{error:#}"))).into())
    }
}

fn run(flags: &Flags, jobs: usize) -> anyhow::Result<u8> {
    interrupt::catch_signals();
    let (plan, goes_on) = (plan(flags)?, keeps_going() || flags.is_on("ignore_crashes"));
    let target = std::env::current_exe()?;
    let command = |plan: &Plan| {
        let mut command = Command::new(&target);
        command
            .env(WORKER_VARIABLE, "1")
            .arg(format!("-max_len={MAX_LEN}"))
            .args(std::env::args_os().skip(1));
        command.args(OVERRIDES).arg(format!("-seed={}", libfuzzer_seed(plan)));
        command
    };
    let mut summary = Summary::default();
    jobs::run(&plan, jobs, &command, &mut |job, event| {
        if summary.absorb(job, &event) {
            print_event(event);
        }
        if !goes_on && summary.exit_status(THRESHOLD) == 1 {
            interrupt::request();
        }
    })?;
    conclude(&mut summary, &plan);
    let grave: Vec<&Finding> = summary.findings.iter().filter(|it| it.severity >= THRESHOLD).collect();
    grave.iter().for_each(|finding| write_artifact(finding, flags));
    eprintln!("wallfacer: {} {}", summary.verdict(THRESHOLD), summary.stats.figures());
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
    Ok(Plan { settings, limits, corpus: flags.paths().next(), retries_findings: true, ..Plan::default() })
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
    let path = format!("{}crash-{}", flags.text("artifact_prefix").unwrap_or("./"), name_by_content(&input));
    match write_private(path.as_ref(), &input) {
        Ok(()) => eprintln!("wallfacer: {}; Test unit written to {path}", finding.label()),
        Err(error) => eprintln!("wallfacer: {} has no artifact: {error:#}", finding.label()),
    }
}
