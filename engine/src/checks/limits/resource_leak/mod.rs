//! `resource-leak`: what the server holds grows in step with repeated requests, or it outlives the end of its input.

mod growth;
mod lingering;
mod repeats;

use crate::checks::Detector;
use crate::model::effect::Effect;
use crate::model::trace::Exchange;
use crate::model::usage::Measure;

pub const DETECTOR: Detector = Detector {
    oracle: |case| {
        if !case.program.measures(Measure::Holdings) {
            return Vec::new();
        }
        growth::judge(case).into_iter().chain(lingering::judge(case)).collect()
    },
    tactics: &[&repeats::TACTIC, &lingering::TACTIC],
    #[cfg(test)]
    examples: growth::tests::examples,
};

/// The server may then be waiting to try again, for a service that only our sandbox lacks.
fn was_kept_from_a_service(exchange: &Exchange) -> bool {
    let is_refused = |effect: &Effect| matches!(effect, Effect::Dialed { address, blocked: true } if !address.starts_with('/'));
    exchange.effects.iter().any(is_refused)
}
