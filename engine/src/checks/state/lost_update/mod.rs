//! `lost-update`: calls that overlap lose a write or a count that the same calls in turn keep.

mod counter;
mod lost_write;
#[cfg(test)]
mod tests;

use super::request::{Request, requests};
use crate::checks::Case;
use crate::checks::Detector;
use crate::model::program::Action;
use crate::model::violation::Violation;
use crate::tactics::races::{STORES, marks};
use crate::tactics::records::RECORDS;

pub const DETECTOR: Detector = Detector {
    oracle: judge,
    tactics: &[&STORES, &RECORDS],
    #[cfg(test)]
    examples: tests::examples,
};

/// A lost write and a lost count in one tool are the same missing lock.
const LOST_UPDATE: &str = "overlapping calls lose an update";

fn judge(case: &Case) -> Vec<Violation> {
    if case.program.steps.len() < 2 || case.trace.exit.is_some() {
        return Vec::new();
    }
    let may_count = case.program.steps.iter().any(|step| matches!(step.action, Action::Wait { .. }));
    if !may_count && !case.steps().any(|(.., exchange)| marks::may_be_in(&exchange.sent)) {
        return Vec::new();
    }
    let requests = requests(case);
    Vec::from_iter(lost_write::judge(&requests).or_else(|| counter::judge(case, &requests)))
}
