//! `wallfacer corpus cmin`: removes the programs that add nothing to the corpus.

use std::path::PathBuf;

use crate::cli::target::TargetArgs;
use crate::cli::{Global, terminal};
use crate::run::Runner;
use crate::sources::cmin;
use crate::store::programs::{File, files_in};

#[derive(clap::Args)]
pub struct Args {
    /// The folder of programs [default: .wallfacer/fuzz_corpus]
    directory: Option<PathBuf>,
    /// Say what would be kept, and remove nothing
    #[arg(long)]
    dry_run: bool,
    #[command(flatten)]
    target: TargetArgs,
}

pub fn run(args: Args, global: &Global) -> anyhow::Result<u8> {
    let settings = args.target.settings(global)?;
    let directory = args.directory.unwrap_or_else(|| settings.fuzz_corpus_dir());
    let (cut_off, files): (Vec<_>, Vec<_>) = files_in(&directory)?.into_iter().partition(File::is_cut_off);
    anyhow::ensure!(!files.is_empty(), "{} holds no program", directory.display());
    let mut runner = Runner::start(settings, Box::new(terminal::print_notes))?;
    let choice = cmin::choose(&mut runner, &files, &|_| false)?;
    if !args.dry_run {
        choice.needless.iter().copied().chain(&cut_off).try_for_each(File::remove)?;
    }
    say!("{} {choice}", if args.dry_run { "would keep" } else { "kept" });
    Ok(0)
}
