mod code;

use super::Global;
use super::target::TargetArgs;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    lines: code::Args,
    #[command(flatten)]
    target: TargetArgs,
}

pub fn run(args: Args, global: &Global) -> anyhow::Result<u8> {
    anyhow::ensure!(args.lines.code, "this command is not built yet");
    code::run(&args.lines, args.target.settings(global)?, false)
}
