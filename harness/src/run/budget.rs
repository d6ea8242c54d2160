//! The limits of a run. Confirming and reducing may extend them by half; beyond that, the search gets less.

use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};
use wallfacer_engine::triage::Allowance;

/// What one reduction may take where no limit says less.
const REDUCTION_TIME: Duration = Duration::from_secs(60);
const REDUCTION_CALLS: u64 = 200_000;
/// The most time that a search gets back from triage. A long run may have to fit the timeout of a CI job.
const MOST_TIME_FORGIVEN: Duration = Duration::from_secs(60);
/// Kept back for the handshakes and reruns that verify a reduction.
const RESERVED_CALLS: u64 = 30;

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Limits {
    pub time: Option<Duration>,
    pub calls: Option<u64>,
}

pub struct Budget {
    limits: Limits,
    started: Instant,
    triage_time: Duration,
    triage_calls: u64,
}

impl Budget {
    /// `spent` is the time that starting the server took.
    pub fn new(spent: Duration) -> Self {
        Self {
            limits: Limits::default(),
            started: Instant::now() - spent,
            triage_time: Duration::ZERO,
            triage_calls: 0,
        }
    }

    pub fn elapsed(&self) -> Duration {
        self.started.elapsed()
    }

    pub fn is_search_over(&self, calls: u64) -> bool {
        // The search gets back a third at most, which leaves room to triage its last finding.
        let forgiven_calls = |limit: u64| self.triage_calls.min((limit / 3).saturating_sub(RESERVED_CALLS));
        self.limits.time.is_some_and(|limit| self.elapsed() >= self.end_of_search(limit))
            || self.limits.calls.is_some_and(|limit| calls >= limit.saturating_add(forgiven_calls(limit)))
    }

    fn end_of_search(&self, limit: Duration) -> Duration {
        limit + self.triage_time.min(limit / 3).min(MOST_TIME_FORGIVEN)
    }

    pub fn charge_triage(&mut self, time: Duration, calls: u64) {
        self.triage_time += time;
        self.triage_calls += calls;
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
        let time_share = |limit: Duration| (now + (limit / parts).min(REDUCTION_TIME)).min(limit * 7 / 5);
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn triage_extends_a_search_by_at_most_a_third_and_at_most_a_minute() {
        let end = |limit, triage| {
            let budget = Budget { triage_time: Duration::from_secs(triage), ..Budget::new(Duration::ZERO) };
            budget.end_of_search(Duration::from_secs(limit)).as_secs()
        };
        assert_eq!([end(60, 0), end(60, 5), end(60, 50), end(1800, 500)], [60, 65, 80, 1860]);
    }
}
