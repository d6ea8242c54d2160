//! `wallfacer diff`: which bugs are new, fixed and still there, between two folders of findings.

use std::path::{Path, PathBuf};

use anyhow::ensure;
use serde_json::{Value, json};
use wallfacer_engine::finding::Finding;

use super::stored::{self, warn};
use super::{Global, table};
use crate::config::Baseline;

#[derive(clap::Args)]
pub struct Args {
    /// The findings before a change
    baseline_dir: PathBuf,
    /// The findings after it
    candidate_dir: PathBuf,
    #[arg(long, default_value = "human", value_parser = ["human", "json"])]
    format: String,
    /// Exit 1 if a finding is only in the second folder
    #[arg(long)]
    fail_on_regression: bool,
}

pub fn run(args: Args, global: &Global) -> anyhow::Result<u8> {
    let baseline = Baseline::load(&stored::settings(global))?;
    let (before, after) = (findings_in(&args.baseline_dir)?, findings_in(&args.candidate_dir)?);
    let is_among = |findings: &[Finding], finding: &Finding| findings.iter().any(|it| it.id == finding.id);
    let (persisting, new): (Vec<_>, Vec<_>) = after.iter().partition(|finding| is_among(&before, finding));
    let (accepted, regressions): (Vec<_>, Vec<_>) =
        new.into_iter().partition(|finding| baseline.accepts(&finding.id).is_some());
    let fixes = before.iter().filter(|finding| !is_among(&after, finding)).collect();
    let status = u8::from(args.fail_on_regression && !regressions.is_empty());
    let groups =
        [("regressions", regressions), ("fixes", fixes), ("persisting", persisting), ("accepted", accepted)];
    if args.format == "json" {
        let lists = groups.map(|(name, group)| (name, group.into_iter().map(entry).collect::<Value>()));
        say!("{:#}", Value::from_iter(lists));
        return Ok(status);
    }
    for (name, group) in groups.into_iter().filter(|(name, group)| *name != "accepted" || !group.is_empty()) {
        say!("{name}: {}", group.len());
        if !group.is_empty() {
            let rows = group.into_iter().map(|finding| {
                let Finding { id, tool, check, severity, message, .. } = finding.clone();
                [id, tool, check.to_string(), severity.to_string(), message]
            });
            table::print(&["ID", "Tool", "Check", "Severity", "Message"], rows);
            say!();
        }
    }
    Ok(status)
}

/// A run that finds nothing makes no folder, so a missing one is empty. But it may be a slip, hence the warning.
fn findings_in(directory: &Path) -> anyhow::Result<Vec<Finding>> {
    if !directory.exists() {
        warn(&format!("{} does not exist, and counts as empty", directory.display()));
    }
    ensure!(!directory.is_file(), "{} is a file, not a folder of findings", directory.display());
    Ok(stored::findings(directory))
}

fn entry(finding: &Finding) -> Value {
    let Finding { id, tool, kind, check, severity, message, .. } = finding;
    json!({"id": id, "tool": tool, "kind": kind.name(), "check": check, "severity": severity, "message": message})
}
