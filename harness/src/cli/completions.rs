//! `wallfacer completions`: a completion script for a shell.

use clap::CommandFactory;
use clap_complete::Shell;

use super::{Cli, Global};

#[derive(clap::Args)]
pub struct Args {
    shell: Shell,
}

pub fn run(args: Args, _: &Global) -> anyhow::Result<u8> {
    // Given stdout itself, the generator panics when the reader has gone.
    let mut script = Vec::new();
    clap_complete::generate(args.shell, &mut Cli::command(), "wallfacer", &mut script);
    say!("{}", String::from_utf8_lossy(&script).trim_end());
    Ok(0)
}
