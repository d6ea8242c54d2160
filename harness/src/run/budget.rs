//! The limits of a run, and where its time went.
//!
//! Triage may go past a limit: by half the calls, or by a tenth of the time and a little more.

use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};
use wallfacer_engine::model::summary::Seconds;
use wallfacer_engine::triage::Allowance;

/// What one reduction may take where no limit says less.
const REDUCTION_TIME: Duration = Duration::from_secs(60);
const REDUCTION_CALLS: u64 = 200_000;
/// Kept back for the handshakes and reruns that verify a reduction.
const RESERVED_CALLS: u64 = 30;
/// Of the 3 s that a run may take beyond a tenth more, the rest is for ending the servers and writing the reports.
const OVERTIME: Duration = Duration::from_millis(1500);

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Limits {
    pub time: Option<Duration>,
    pub calls: Option<u64>,
}

#[derive(Clone, Copy)]
pub struct Budget {
    limits: Limits,
    started: Instant,
    /// Whether all work ends at [`Self::deadline`], whatever it leaves undone.
    is_strict: bool,
    /// What a launcher took to install the server.
    forgiven: Duration,
    /// What came before the search, less the starts that the executor has counted.
    preparing: Duration,
    triage_time: Duration,
    starts_in_triage: Duration,
    triage_calls: u64,
}

/// When a run that began at `started` must stop all work, to keep the promise of its time limit.
pub fn deadline(started: Instant, limit: Duration) -> Option<Instant> {
    started.checked_add(limit.checked_add(limit / 10 + OVERTIME)?)
}

impl Budget {
    /// `promised` is a time limit that nothing may overrun.
    pub fn new(promised: Option<Duration>) -> Self {
        Self {
            limits: Limits { time: promised, calls: None },
            started: Instant::now(),
            is_strict: promised.is_some(),
            forgiven: Duration::ZERO,
            preparing: Duration::ZERO,
            triage_time: Duration::ZERO,
            starts_in_triage: Duration::ZERO,
            triage_calls: 0,
        }
    }

    pub fn elapsed(&self) -> Duration {
        self.started.elapsed()
    }

    /// Takes a time that has passed off the clock.
    pub fn forgive(&mut self, time: Duration) {
        self.started += time;
        self.forgiven += time;
    }

    pub fn deadline(&self) -> Option<Instant> {
        deadline(self.started, self.limits.time.filter(|_| self.is_strict)?)
    }

    /// When a program of the search is given up, to leave triage its overtime.
    pub fn end_of_search(&self) -> Option<Instant> {
        self.started.checked_add(self.limits.time.filter(|_| self.is_strict)?)
    }

    /// Whether the clock decides how the run goes, so that it cannot be repeated anyway.
    pub fn goes_by_the_clock(&self) -> bool {
        self.is_strict && self.limits.calls.is_none()
    }

    pub fn is_search_over(&self, calls: u64) -> bool {
        // The search gets back a third at most, which leaves room to triage its last finding.
        let forgiven_calls = |limit: u64| self.triage_calls.min((limit / 3).saturating_sub(RESERVED_CALLS));
        self.limits.time.is_some_and(|limit| self.elapsed() >= limit)
            || self.limits.calls.is_some_and(|limit| calls >= limit.saturating_add(forgiven_calls(limit)))
    }

    /// A second world takes as long to make as the first, and suspects would wait for it.
    pub fn has_time_for_a_twin(&self) -> bool {
        self.limits.time.is_none_or(|limit| self.forgiven + self.preparing < limit / 3)
    }

    pub fn is_a_world_quickly_made(&self) -> bool {
        self.forgiven + self.preparing < OVERTIME / 2
    }

    pub fn has_time_to_reduce(&self) -> bool {
        self.limits.time.is_none_or(|limit| self.elapsed() < end_of_reducing(limit))
    }

    /// `starting` is the executor's count so far.
    pub fn note_ready(&mut self, starting: Duration) {
        self.preparing = self.elapsed().saturating_sub(starting);
    }

    /// For what the search waited for. `starting` is the part of `time` that went to starts of the server.
    pub fn charge_triage(&mut self, time: Duration, starting: Duration, calls: u64) {
        self.triage_time += time;
        self.starts_in_triage += starting;
        self.triage_calls += calls;
    }

    /// `starting` is all the time that the executor has spent on starts.
    pub fn seconds(&self, starting: Duration) -> Seconds {
        let starting = self.preparing + starting.saturating_sub(self.starts_in_triage);
        Seconds {
            starting: starting.as_secs_f64(),
            searching: self.elapsed().saturating_sub(starting + self.triage_time).as_secs_f64(),
            triage: self.triage_time.as_secs_f64(),
        }
    }

    pub fn set_limits(&mut self, limits: Limits) {
        self.limits = limits;
    }

    pub fn end_of(&self, allowance: Allowance) -> Instant {
        self.started + allowance.time
    }

    /// When work on one finding must stop. It gets one of `parts` of the limit, so that others get their turn.
    pub fn allowance(&self, calls: u64, parts: u32) -> Allowance {
        let now = self.elapsed();
        let time_share =
            |limit: Duration| (now + (limit / parts).min(REDUCTION_TIME)).min(end_of_reducing(limit));
        let call_share = |limit: u64| {
            let last = limit.saturating_add(limit / 2).saturating_sub(RESERVED_CALLS);
            (calls + (limit / u64::from(parts)).clamp(2 * RESERVED_CALLS, REDUCTION_CALLS)).min(last)
        };
        Allowance {
            time: self.limits.time.map_or(now + REDUCTION_TIME, time_share),
            calls: self.limits.calls.map_or(calls + REDUCTION_CALLS, call_share),
        }
    }
}

/// It leaves the rest of the overtime for verifying the result.
fn end_of_reducing(limit: Duration) -> Duration {
    limit.saturating_add(limit / 30 + OVERTIME / 4)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_search_ends_first_then_reducing_then_all_within_the_promise() {
        for limit in [1, 60, 28_800].map(Duration::from_secs) {
            let budget = Budget::new(Some(limit));
            let [search, all] =
                [budget.end_of_search(), budget.deadline()].map(|end| end.unwrap() - budget.started);
            let promised = limit * 11 / 10 + Duration::from_secs(3);
            assert!([search, end_of_reducing(limit), all, promised].is_sorted_by(|first, next| first < next));
        }
        assert_eq!(Budget::new(Some(Duration::MAX)).deadline(), None);
    }

    #[test]
    fn a_start_for_triage_counts_as_triage() {
        let (mut budget, seconds) = (Budget::new(None), Duration::from_secs);
        budget.charge_triage(seconds(5), seconds(3), 0);
        let Seconds { starting, triage, .. } = budget.seconds(seconds(4));
        assert_eq!((starting, triage), (1.0, 5.0));
    }
}
