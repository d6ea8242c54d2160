//! How reliably several runs find each bug.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;
use wallfacer_engine::model::finding::{Finding, Stability};

use crate::cli::table;

#[derive(Serialize)]
pub struct Bucket<'a> {
    bucket: String,
    tool: &'a str,
    kind: &'static str,
    unique_inputs: usize,
    /// In how many runs.
    occurrences: usize,
    label: Stability,
    sample: &'a Finding,
}

/// The most reliable first.
pub fn buckets(runs: &[Vec<Finding>]) -> Vec<Bucket<'_>> {
    let mut by_name: BTreeMap<String, Vec<(usize, &Finding)>> = BTreeMap::new();
    for (run, finding) in
        runs.iter().enumerate().flat_map(|(run, findings)| findings.iter().map(move |finding| (run, finding)))
    {
        let name =
            [&finding.tool, finding.kind.name(), finding.kind.rule_name().unwrap_or_default()].join("|");
        by_name.entry(name).or_default().push((run, finding));
    }
    let summarize = |(bucket, found): (String, Vec<(usize, _)>)| {
        let sample: &Finding = found[0].1;
        let occurrences = found.iter().map(|(run, _)| run).collect::<BTreeSet<_>>().len();
        let unique_inputs =
            found.iter().map(|(_, finding)| finding.repro.program.encode()).collect::<BTreeSet<_>>().len();
        let label = match occurrences {
            all if all == runs.len() => Stability::Stable,
            1 => Stability::OneShot,
            _ => Stability::Flaky,
        };
        Bucket {
            bucket,
            tool: &sample.tool,
            kind: sample.kind.name(),
            unique_inputs,
            occurrences,
            label,
            sample,
        }
    };
    let mut buckets: Vec<_> = by_name.into_iter().map(summarize).collect();
    buckets.sort_by_key(|bucket| bucket.label);
    buckets
}

pub fn print(buckets: &[Bucket], runs: usize) {
    let rows = buckets.iter().map(|bucket| {
        [
            bucket.label.to_string(),
            format!("{} of {runs}", bucket.occurrences),
            bucket.tool.into(),
            bucket.sample.check.to_string(),
            bucket.sample.id.clone(),
        ]
    });
    say!();
    table::print(&["Label", "Runs", "Tool", "Check", "ID"], rows);
}
