use super::Global;

#[derive(clap::Args)]
pub struct Args {}

pub fn run(_: Args, _: &Global) -> anyhow::Result<u8> {
    anyhow::bail!("this command is not built yet")
}
