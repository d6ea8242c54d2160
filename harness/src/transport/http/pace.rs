//! When the next request may leave: the user's rate, and the server's `Retry-After`.

use std::time::{Duration, Instant, SystemTime};

use anyhow::Context;
use jiff::fmt::rfc2822::DateTimeParser;

/// A server that asks for a longer pause gets its 429 passed on instead.
pub const MAX_PAUSE: Duration = Duration::from_secs(60);
const FIRST_BACKOFF: Duration = Duration::from_millis(500);
const SLOWEST_INTERVAL: Duration = Duration::from_secs(3600);

pub struct Pace {
    interval: Duration,
    next: Instant,
}

impl Pace {
    pub fn new(rate: Option<f64>) -> anyhow::Result<Self> {
        let interval =
            rate.map_or(Some(Duration::ZERO), |rate| Duration::try_from_secs_f64(rate.recip()).ok());
        let interval = interval
            .filter(|interval| *interval <= SLOWEST_INTERVAL)
            .context("the rate must be a positive number of requests a second, and at least one an hour")?;
        Ok(Self { interval, next: Instant::now() })
    }

    pub fn next(&self) -> Instant {
        self.next
    }

    pub fn note_request(&mut self) {
        self.pause(self.interval);
    }

    pub fn pause(&mut self, length: Duration) {
        self.next = self.next.max(Instant::now() + length);
    }
}

/// How long to wait after a 429 to a request that has been refused `refusals` times before.
pub fn pause_after_refusal(retry_after: Option<&str>, refusals: u32) -> Duration {
    let until = |date| {
        let seconds = DateTimeParser::new().parse_timestamp(date).ok()?.as_second();
        let time = SystemTime::UNIX_EPOCH + Duration::from_secs(seconds.try_into().unwrap_or(0));
        Some(time.duration_since(SystemTime::now()).unwrap_or_default())
    };
    let stated = retry_after.and_then(|text| match text.parse() {
        Ok(seconds) => Duration::try_from_secs_f64(seconds).ok(),
        Err(_) => until(text),
    });
    stated.unwrap_or(FIRST_BACKOFF * 2u32.pow(refusals))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_rate_must_be_positive() {
        for rate in [0.0, -1.0, f64::NAN, 1e-18] {
            assert!(Pace::new(Some(rate)).is_err(), "{rate}");
        }
    }

    #[test]
    fn the_server_chooses_the_pause_or_it_doubles() {
        assert_eq!(pause_after_refusal(Some("7"), 2), Duration::from_secs(7));
        assert_eq!(pause_after_refusal(Some("-1"), 0), FIRST_BACKOFF);
        assert_eq!(pause_after_refusal(Some("Wed, 21 Oct 2015 07:28:00 GMT"), 0), Duration::ZERO);
        assert!(pause_after_refusal(Some("Fri, 01 Jan 2500 00:00:00 GMT"), 0) > MAX_PAUSE);
        assert_eq!(pause_after_refusal(None, 2), FIRST_BACKOFF * 4);
    }
}
