//! `wallfacer instrument`: runs a build so that the server it makes reports coverage.

use std::path::PathBuf;

use anyhow::{Context, ensure};

use super::Global;
use crate::probe::native;
use crate::scratch::Scratch;

#[derive(clap::Args)]
pub struct Args {
    /// Such as `cargo build`, `go build`, `cc server.c -o server` or `make`
    #[arg(required = true, trailing_var_arg = true, value_name = "BUILD_COMMAND")]
    build: Vec<String>,
}

pub fn run(args: Args, _: &Global) -> anyhow::Result<u8> {
    let configured = std::env::var_os("XDG_CACHE_HOME").map(PathBuf::from).filter(|path| path.is_absolute());
    let cache = configured.or_else(|| Some(std::env::home_dir()?.join(".cache")));
    let cache = cache.context("there is no home directory to keep the runtime in; set XDG_CACHE_HOME")?;
    let program = &args.build[0];
    let scratch = Scratch::new()?;
    let mut build = native::instrumented(&args.build, &cache.join("wallfacer"), scratch.path())?;
    let status = build.status().with_context(|| format!("cannot run `{program}`"))?;
    ensure!(status.success(), "`{program}` failed with {status}");
    Ok(0)
}
