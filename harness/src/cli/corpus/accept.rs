//! `wallfacer corpus accept`: adds a finding to the baseline.

use std::path::PathBuf;

use anyhow::{Context, ensure};
use wallfacer_engine::base::text::{printable, shorten};
use wallfacer_engine::model::finding::Finding;
use wallfacer_engine::model::summary::Accepted;

use crate::cli::Global;
use crate::config::Settings;
use crate::store::{Baseline, Store};

#[derive(clap::Args)]
pub struct Args {
    /// The finding's id or the start of it, or the whole id of a group
    id: String,
    /// Why the bug may stay
    #[arg(long, value_name = "TEXT")]
    reason: String,
    /// The file of accepted findings [default: wallfacer-baseline.toml]
    #[arg(long, value_name = "FILE")]
    baseline: Option<PathBuf>,
}

pub fn run(args: Args, global: &Global) -> anyhow::Result<u8> {
    ensure!(!args.reason.trim().is_empty(), "`--reason` is empty; say why the bug may stay");
    // A config that does not load may name another baseline, so there is no going on without it.
    let settings = Settings::load(global.config.as_deref())?;
    let store = Store::new(&settings.config.output.corpus_dir);
    let stored = store.load().findings;
    let members = |group: &str| -> Vec<&Finding> {
        stored.iter().filter(|finding| finding.group.as_deref() == Some(group)).collect()
    };
    let (id, title, group) = match members(&args.id)[..] {
        [first, ..] => (args.id, format!("{} in {} and its group", first.check, first.tool), None),
        [] => {
            let Finding { id, check, tool, group, .. } = store.find(&args.id)?;
            (id, format!("{check} in {tool}"), group)
        }
    };
    let title = printable(&shorten(&title, 100)).replace('\n', " ");
    let path = args.baseline.unwrap_or_else(|| Baseline::path(&settings));
    let entry = Accepted { id, reason: args.reason.trim().to_owned() };
    let earlier = Baseline::record(&path, &entry, &title)
        .with_context(|| format!("the baseline {} is left as it is", path.display()))?;
    say!("accepted {} ({title}) in {}", entry.id, path.display());
    if let Some(earlier) = earlier.filter(|earlier| *earlier != entry.reason) {
        say!("  Its reason was: {}", printable(&earlier));
    }
    if let Some(group) = group.filter(|group| members(group).len() > 1) {
        say!(
            "  It has one cause with findings in other tools. `wallfacer corpus accept {group}` accepts them all."
        );
    }
    Ok(0)
}
