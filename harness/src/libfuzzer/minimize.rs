//! Takes the place of libFuzzer's `-minimize_crash=1`, which `cargo fuzz tmin` runs.
//!
//! libFuzzer's own accepts only fewer bytes. But one step in JSON, with the mock API's replies, is often longer than
//! the ten calls of a raw input.

use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail};
use wallfacer_engine::model::finding::Finding;

use super::Focus;
use super::flags::Flags;
use super::standalone::start_campaign;
use crate::run::{Limits, Runner};
use crate::sources::campaign::Campaign;
use crate::sources::replay::replay;
use crate::store::programs::why_refused;
use crate::store::{name_by_content, write_private};

/// A race does not show every time.
const TRIES: usize = 3;

pub fn run(flags: &Flags) -> Result<u8> {
    let [path] = &flags.paths().collect::<Vec<_>>()[..] else { bail!("`-minimize_crash=1` takes one input") };
    let input = std::fs::read(path).with_context(|| format!("cannot read {}", path.display()))?;
    if let Some(why) = why_refused(&input) {
        bail!("cannot use {}: {why}", path.display());
    }
    let mut campaign = start_campaign(Focus::All);
    let policy = campaign.runner.policy_mut();
    (policy.reduces, policy.stores) = (false, false);
    let time = flags.number("max_total_time").map(Duration::from_secs);
    campaign.runner.limit(Limits { time, calls: None });
    let finding = reduce(&mut campaign, &input)
        .map_err(|error| anyhow!(campaign.runner.redactor().text(&format!("{error:#}"))))?
        .with_context(|| format!("{} shows no bug on this server", path.display()))?;

    let usual = || flags.artifact(&format!("minimized-from-{}", name_by_content(&input)));
    let result = flags.text("exact_artifact_path").map_or_else(usual, str::to_owned);
    write_private(result.as_ref(), &finding.repro.program.encode())?;
    let (before, after) = (campaign.search().decode(&input).steps.len(), finding.repro.program.steps.len());
    let remark = if finding.repro.unreduced { ", when the time ran out" } else { "" };
    eprintln!(
        "wallfacer: {}; steps: from {before} to {after}{remark}; Test unit written to {result}",
        finding.label()
    );
    Ok(0)
}

fn reduce(campaign: &mut Campaign, input: &[u8]) -> Result<Option<Finding>> {
    for _ in 0..TRIES {
        let ran = campaign.run_to_rest(input)?;
        if let Some(found) = campaign.bug_of(input, ran) {
            return shrink(&mut campaign.runner, found.finding).map(Some);
        }
        campaign.runner.executor_mut().refresh();
    }
    Ok(None)
}

/// As `corpus minimize` does. A search would stop at the steps that the oracle names.
fn shrink(runner: &mut Runner, finding: Finding) -> Result<Finding> {
    let mut replayed = replay(runner, &finding)?;
    let Some(violation) = replayed.violation else { return Ok(finding) };
    let confirmed = runner.minimize(violation, replayed.program, replayed.rule.as_deref_mut())?;
    Ok(confirmed.map_or(finding, |confirmed| runner.record(confirmed).finding))
}
