//! `wallfacer differential`: do results keep to their declared schemas, and to the shapes that were learned?

use anyhow::Result;
use wallfacer_engine::model::violation::Check;

use super::Global;
use super::output::{Output, OutputArgs};
use super::target::TargetArgs;
use crate::run::Limits;
use crate::sources::differential::{STORE, compare, learn};

#[derive(clap::Args)]
pub struct Args {
    /// Infer a schema from each tool's replies, and store it for later runs to compare with
    #[arg(long)]
    learn: bool,
    /// [default: random]
    #[arg(long, value_name = "N")]
    seed: Option<u64>,
    /// Calls for each tool
    #[arg(long, value_name = "N", default_value_t = 20)]
    iterations: usize,
    #[command(flatten)]
    output: OutputArgs,
    #[command(flatten)]
    target: TargetArgs,
}

pub fn run(args: Args, global: &Global) -> Result<u8> {
    let mut settings = args.target.settings(global)?;
    settings.seed = args.seed.unwrap_or(settings.seed);
    let output = Output::new(&args.output, &args.target, global, &settings, Limits::default());
    let output = output.test(settings, |runner| {
        runner.judge_mut().keep_only(vec![Check::OutputSchema, Check::Crash, Check::Hang]);
        let knowledge = runner.knowledge();
        if !args.learn {
            return compare(runner, knowledge, args.iterations.max(1));
        }
        let shapes = learn(runner, knowledge, args.iterations.max(1))?;
        note!("Schemas learned: {shapes}, in {STORE}");
        Ok(())
    });
    output.finish()
}
