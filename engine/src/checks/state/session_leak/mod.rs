//! `session-leak`: one session gets, or destroys, what belongs to another.

mod misrouting;
mod shared_data;
#[cfg(test)]
mod tests;

use super::request::{Request, requests};
use crate::checks::Case;
use crate::checks::Detector;
use crate::model::violation::Violation;
use crate::tactics::races::{OVERLAPS, STORES, marks};

pub const DETECTOR: Detector = Detector {
    oracle: judge,
    tactics: &[&OVERLAPS, &STORES],
    #[cfg(test)]
    examples: tests::examples,
};

fn judge(case: &Case) -> Vec<Violation> {
    let spans_sessions = case.program.steps.windows(2).any(|pair| pair[0].session != pair[1].session);
    if !spans_sessions || case.trace.exit.is_some() {
        return Vec::new();
    }
    let requests = requests(case);
    Vec::from_iter(misrouting::judge(case, &requests).or_else(|| shared_data::judge(case, &requests)))
}

/// Whether a reply went astray between sessions, which leaves its request unanswered.
pub fn is_misrouted(case: &Case) -> bool {
    misrouting::judge(case, &requests(case)).is_some()
}
