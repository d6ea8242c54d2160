//! Tells which entries of the baseline no longer show. A search that misses a bug proves nothing, so only a replay of
//! its stored reproducer counts.

use std::collections::HashSet;
use std::time::{Duration, Instant};

use wallfacer_engine::model::finding::{Finding, Stability};
use wallfacer_engine::model::summary::{Event, Unseen};
use wallfacer_engine::model::trace::Exchange;
use wallfacer_engine::model::violation::Check;

use super::replay::{Replayed, replay};
use crate::run::{Limits, Runner};

/// Replays cost a restart each, and may take this share of a search's limits.
const SHARE: u32 = 5;

#[derive(Default)]
pub struct Retests {
    /// The ids of the findings that are shown to be fixed.
    gone: HashSet<String>,
}

impl Retests {
    /// `replayed` is a replay that ran to its end.
    pub fn note(&mut self, finding: &Finding, replayed: &Replayed) {
        // An edit may have given the bug another id, and a crash may hide it.
        let may_linger =
            replayed.others.iter().any(|it| it.check == finding.check || it.check.is_crash_or_hang());
        if replayed.violation.is_none()
            && replayed.why_unjudged(finding).is_none()
            && finding.stability == Stability::Stable
            && replayed.trace.exchanges.iter().all(Exchange::was_sent)
            && !may_linger
        {
            self.gone.insert(finding.id.clone());
        }
    }

    /// Announces every entry as unseen. The summary drops those whose bug shows, before or after.
    pub fn report(&self, runner: &mut Runner, stored: &[Finding]) {
        for entry in runner.reporter().baseline().entries().to_vec() {
            let is_covered = |it: &&Finding| it.ids().chain(&it.group).any(|id| *id == entry.id);
            let mut covered = stored.iter().filter(is_covered).peekable();
            let retested = covered.peek().is_some() && covered.all(|finding| self.gone.contains(&finding.id));
            runner.emit(Event::Unseen(Unseen { id: entry.id, reason: entry.reason, retested }));
        }
    }
}

/// Before a search for these checks, replays the accepted findings that are stored.
pub fn retest(runner: &mut Runner, checks: &[Check], limits: Limits) {
    let mut stored = runner.store().load().findings;
    // Waiting out a hang would use up the share of the others.
    stored.sort_by_key(|finding| finding.check == Check::Hang);
    let (mut retests, started, calls_before) = (Retests::default(), Instant::now(), runner.calls());
    for finding in stored.iter().filter(|finding| checks.contains(&finding.check)) {
        let Some(accepted) = runner.reporter().baseline().accepts_finding(finding).cloned() else { continue };
        let may_wait = if finding.check == Check::Hang {
            runner.settings().config.target.timeout()
        } else {
            Duration::ZERO
        };
        if limits.time.is_some_and(|time| started.elapsed() + may_wait > time / SHARE)
            || limits.calls.is_some_and(|calls| runner.calls() - calls_before >= calls / u64::from(SHARE))
        {
            break;
        }
        // One that cannot be replayed is reported as not retested.
        if let Ok(replayed) = replay(runner, finding) {
            retests.note(finding, &replayed);
            if replayed.violation.is_some() {
                runner.emit(Event::Accepted(accepted));
            }
        }
        runner.executor_mut().refresh();
    }
    retests.report(runner, &stored);
}
