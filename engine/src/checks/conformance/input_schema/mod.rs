//! `input-schema`: a tool's input schema is faulty, is one that a major client refuses, or is not what the server
//! goes by.

mod listed;
mod refusals;

use crate::checks::Detector;
use crate::tactics::wrong_types;

pub const DETECTOR: Detector = Detector {
    oracle: |case| listed::judge(case).into_iter().chain(refusals::judge(case)).collect(),
    tactics: &[&wrong_types::TACTIC, &refusals::TACTIC],
    #[cfg(test)]
    examples: refusals::tests::examples,
};
