//! `wallfacer torture`: many calls at once, or several sessions that should not meet.

use std::time::Duration;

use anyhow::ensure;
use wallfacer_engine::tactics::{Ordeal, Torture};

use super::output::{Output, OutputArgs};
use super::target::TargetArgs;
use super::{Global, parse_duration};
use crate::run::Limits;
use crate::sources::torture::inflict;

const PER_CALL_TIMEOUT: Duration = Duration::from_secs(30);
const TIMEOUTS_PER_RUN: u32 = 4;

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
        .test(settings, |runner| {
            runner.limit(limits);
            inflict(&torture, warm_up_timeout, runner)
        })
        .finish()
}
