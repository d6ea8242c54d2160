//! `wallfacer torture`: many calls at once, or several sessions that should not meet.

use std::time::Duration;

use anyhow::{bail, ensure};
use wallfacer_engine::search::Knowledge;
use wallfacer_engine::tactics::{Ordeal, Torture};

use super::output::{Output, OutputArgs};
use super::target::TargetArgs;
use super::{Global, parse_duration};
use crate::executor::Patience;
use crate::run::{Limits, Tester};

const PER_CALL_TIMEOUT: Duration = Duration::from_secs(30);
const TIMEOUTS_PER_RUN: u32 = 4;
const TOO_LATE: &str = "the time was up before any calls overlapped\n  Try: a longer `--global-deadline`";
const WARM_UP_CALLS_PER_TOOL: u64 = 40;

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Mode {
    /// Overlapping calls in one session: lost updates, deadlocks and dropped requests
    Parallel,
    /// Several sessions: misrouted replies, and private data that is seen or destroyed
    StateLeak,
}

#[derive(clap::Args)]
pub struct Args {
    /// What to put the server through
    #[arg(long, value_enum, default_value = "parallel")]
    mode: Mode,
    /// The tool to call [default: every tool that may be called]
    #[arg(long, value_name = "NAME")]
    target_tool: Option<String>,
    /// How many calls overlap
    #[arg(long, value_name = "N", default_value_t = 50, value_parser = clap::value_parser!(u16).range(2..=500))]
    concurrency: u16,
    /// How long to wait for each reply [default: --timeout if given, else 30s]
    #[arg(long, value_name = "DURATION", value_parser = parse_duration)]
    per_call_timeout: Option<Duration>,
    /// When to stop making new calls [default: four times the per-call timeout]
    #[arg(long, value_name = "DURATION", value_parser = parse_duration)]
    global_deadline: Option<Duration>,
    #[arg(long, hide = true, value_parser = parse_duration)]
    duration: Option<Duration>,
    /// Makes the same choices as an earlier run [default: random]
    #[arg(long, value_name = "N")]
    seed: Option<u64>,
    #[command(flatten)]
    output: OutputArgs,
    #[command(flatten)]
    target: TargetArgs,
}

pub fn run(args: Args, global: &Global) -> anyhow::Result<u8> {
    let mut settings = args.target.settings(global)?;
    if args.duration.is_some() {
        settings.warnings.push("`--duration` is deprecated; use `--per-call-timeout`".into());
    }
    let given = args.duration.or(args.per_call_timeout).or(args.target.timeout);
    let timeout = given.unwrap_or(PER_CALL_TIMEOUT);
    // The long default is for calls that queue behind each other. One hang in the warm-up would use up the run.
    let warm_up_timeout = given.unwrap_or(settings.config.target.timeout());
    ensure!(timeout.as_millis() > 0, "`--per-call-timeout` must be above 0");
    settings.config.target.timeout_ms = timeout.as_millis() as u64;
    settings.seed = args.seed.unwrap_or(settings.seed);
    let limits =
        Limits { time: Some(args.global_deadline.unwrap_or(timeout * TIMEOUTS_PER_RUN)), calls: None };
    let ordeal = match args.mode {
        Mode::Parallel => Ordeal::Parallel(args.concurrency.into()),
        Mode::StateLeak => Ordeal::StateLeak,
    };
    let torture = Torture { ordeal, target: args.target_tool };
    let output = Output::new(&args.output, &args.target, global, &settings, limits);
    output
        .test(settings, |tester| {
            tester.limit(limits);
            inflict(&torture, warm_up_timeout, tester)
        })
        .finish()
}

fn inflict(torture: &Torture, warm_up_timeout: Duration, tester: &mut Tester) -> anyhow::Result<()> {
    if let Some(name) = &torture.target {
        ensure!(
            tester.catalog().tool(name).is_some(),
            "the server has no tool named {name}\n  Try: `wallfacer doctor` lists its tools"
        );
    }
    let knowledge = tester.knowledge(|_| true);
    let is_target = |name: &String| torture.target.as_ref().is_none_or(|target| target == name);
    let targets: Vec<String> = knowledge.tools().map(|tool| tool.name.clone()).filter(is_target).collect();
    ensure!(!targets.is_empty(), "nothing was tested: there is no tool to torture that may be called");

    let warm_up_calls = WARM_UP_CALLS_PER_TOOL * knowledge.tools().count() as u64;
    let timeout = std::mem::replace(&mut tester.executor.timeout, warm_up_timeout);
    tester.patience = Patience::Learned;
    let knowledge = tester.warm_up(knowledge, warm_up_calls)?;
    (tester.executor.timeout, tester.patience) = (timeout, Patience::Full);
    ensure!(!tester.is_done(), TOO_LATE);
    let failing: Vec<&String> = targets.iter().filter(|name| knowledge.working(name).is_empty()).collect();
    for name in &failing {
        let error = knowledge.commonest_error(name).map(|error| format!(", most often: {error}"));
        tester.skip(*name, format!("no call to it worked{}", error.unwrap_or_default()));
    }
    if failing.len() == targets.len() {
        bail!(
            "no call worked, so none was made to overlap\n  Try: give arguments that work under `[examples.TOOL]` in the config"
        );
    }
    if torture.ordeal == Ordeal::StateLeak && !promises_privacy(&knowledge) {
        tester.warn(
            "no tool says that its data is private, so data that sessions share is no finding; \
             name such tools in `sessions.private_tools`",
        );
    }

    let calls_before = tester.executor.stats.calls;
    tester.drive(&mut torture.search(knowledge), u64::MAX)?;
    if tester.is_done() {
        ensure!(tester.executor.stats.calls > calls_before, TOO_LATE);
        tester.warn("the run was stopped before every tool had been tried; see `--global-deadline`");
    }
    Ok(())
}

fn promises_privacy(knowledge: &Knowledge) -> bool {
    let tenancy = &knowledge.target.tenancy;
    tenancy.has_other_user || knowledge.tools().any(|tool| tenancy.reason_for_privacy(tool, tool).is_some())
}
