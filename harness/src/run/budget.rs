//! The limits of a run. Confirming and reducing may add half as much again, and past that they eat into the search.

use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};

/// What one reduction may take where no limit says less.
const REDUCTION_TIME: Duration = Duration::from_secs(60);
const REDUCTION_CALLS: u64 = 200_000;
/// Only a short search needs its time made up, and a long one may have a job's timeout to keep to.
const MOST_TIME_FORGIVEN: Duration = Duration::from_secs(60);
/// Kept back for the handshakes and reruns that verify a reduction.
const RESERVED_CALLS: u64 = 30;

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Limits {
    pub time: Option<Duration>,
    pub calls: Option<u64>,
}

pub struct Budget {
    pub limits: Limits,
    started: Instant,
    triage_time: Duration,
    triage_calls: u64,
}

/// A moment, in both measures.
#[derive(Clone, Copy)]
pub struct Mark {
    pub time: Instant,
    calls: u64,
}

impl Budget {
    /// `spent` has gone already, on starting the server.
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
        // The last finding needs room too, so triage is forgiven less than its half.
        let forgiven_calls = |limit: u64| self.triage_calls.min((limit / 3).saturating_sub(RESERVED_CALLS));
        self.limits.time.is_some_and(|limit| self.elapsed() >= self.end_of_search(limit))
            || self.limits.calls.is_some_and(|limit| calls >= limit.saturating_add(forgiven_calls(limit)))
    }

    fn end_of_search(&self, limit: Duration) -> Duration {
        limit + self.triage_time.min(limit / 3).min(MOST_TIME_FORGIVEN)
    }

    pub fn start_triage(&self, calls: u64) -> Mark {
        Mark { time: Instant::now(), calls }
    }

    pub fn end_triage(&mut self, start: Mark, calls: u64) {
        self.triage_time += start.time.elapsed();
        self.triage_calls += calls - start.calls;
    }

    /// When work on one finding must stop. It gets one of `parts` of the limit, so that others get their turn.
    pub fn allowance(&self, calls: u64, parts: u32) -> Mark {
        let now = Instant::now();
        let time_share =
            |limit: Duration| (now + (limit / parts).min(REDUCTION_TIME)).min(self.started + limit * 7 / 5);
        let call_share = |limit: u64| {
            let last = limit.saturating_add(limit / 2).saturating_sub(RESERVED_CALLS);
            (calls + (limit / u64::from(parts)).clamp(2 * RESERVED_CALLS, REDUCTION_CALLS)).min(last)
        };
        Mark {
            time: self.limits.time.map_or(now + REDUCTION_TIME, time_share),
            calls: self.limits.calls.map_or(calls + REDUCTION_CALLS, call_share),
        }
    }
}

impl Mark {
    pub fn has_room(&self, calls_after: u64) -> bool {
        Instant::now() < self.time && calls_after <= self.calls && !crate::interrupt::requested()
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
