//! `access-control`: a user reaches what is another's, or a bad credential is as good as the right one.

mod credentials;
mod item;
mod nesting;
mod ownership;
mod tactics {
    pub mod bad_credentials;
    pub mod trespass;
}
#[cfg(test)]
mod tests;

use crate::checks::{Case, Detector, distinct};
use crate::model::violation::Violation;
use crate::tactics::records::RECORDS;

pub const DETECTOR: Detector = Detector {
    oracle: judge,
    tactics: &[&tactics::bad_credentials::TACTIC, &tactics::trespass::TACTIC, &RECORDS],
    #[cfg(test)]
    examples: tests::examples,
};

fn judge(case: &Case) -> Vec<Violation> {
    if case.program.steps.iter().all(|step| step.is_by_the_usual_user()) {
        return Vec::new();
    }
    let calls: Vec<item::Call> = item::calls(case);
    distinct([credentials::judge(&calls), ownership::judge(case, &calls), nesting::judge(&calls)].concat())
}
