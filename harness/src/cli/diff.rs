//! `wallfacer diff`: which bugs are new, fixed and still there, between two folders of findings.

use std::path::{Path, PathBuf};

use anyhow::ensure;
use serde_json::{Value, json};
use wallfacer_engine::model::finding::Finding;

use super::stored::{self, warn};
use super::{Global, table};
use crate::config::Settings;
use crate::store::{Baseline, Contents, Store};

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
    let settings = stored::settings(global);
    let baseline = Baseline::load(&settings)?;
    ensure!(
        args.candidate_dir.exists() || is_of_a_clean_run(&args.candidate_dir, &settings),
        "{} does not exist\n  Try: make the folder, if that run found nothing",
        args.candidate_dir.display()
    );
    if !args.baseline_dir.exists() && !is_of_a_clean_run(&args.baseline_dir, &settings) {
        warn(&format!("{} does not exist, and counts as empty", args.baseline_dir.display()));
    }
    let (before, after) = (findings_in(&args.baseline_dir)?, findings_in(&args.candidate_dir)?);
    let is_among =
        |findings: &[Finding], finding: &Finding| findings.iter().any(|it| it.is_same_bug(finding));
    let (persisting, new): (Vec<_>, Vec<_>) = after.iter().partition(|finding| is_among(&before, finding));
    let (accepted, regressions): (Vec<_>, Vec<_>) =
        new.into_iter().partition(|finding| baseline.accepts_finding(finding).is_some());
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

/// A run that finds nothing makes no folder of findings, but leaves its summary beside where that would be.
fn is_of_a_clean_run(directory: &Path, settings: &Settings) -> bool {
    directory.file_name() == settings.config.output.corpus_dir.file_name()
        && settings
            .last_run_path()
            .file_name()
            .is_some_and(|summary| directory.with_file_name(summary).exists())
}

/// A file that cannot be read would pass for a fix, or make a regression of a known bug.
fn findings_in(directory: &Path) -> anyhow::Result<Vec<Finding>> {
    ensure!(!directory.is_file(), "{} is a file, not a folder of findings", directory.display());
    let Contents { findings, warnings } = Store::new(directory).load();
    ensure!(warnings.is_empty(), "the folders cannot be compared:\n  {}", warnings.join("\n  "));
    Ok(findings)
}

fn entry(finding: &Finding) -> Value {
    let Finding { id, tool, kind, check, severity, message, .. } = finding;
    json!({"id": id, "tool": tool, "kind": kind.name(), "check": check, "severity": severity, "message": message})
}
