//! `outbound-request`: an argument steered a connection to our own listener.

use super::arguments;
use crate::checks::Case;
use crate::model::effect::Effect;
use crate::model::violation::{Check, Violation};
use crate::schema::harmless::LISTENER;

pub fn judge(case: &Case) -> Vec<Violation> {
    if case.program.has_parallel_steps() {
        return Vec::new();
    }
    let violations = case.steps().filter_map(|(step, _, exchange)| {
        let request = exchange.effects.iter().find_map(|effect| match effect {
            Effect::Fetched { request } => Some(request),
            _ => None,
        })?;
        let url = case.target.expand(LISTENER);
        let steering = arguments(case, |text| text.contains(url.trim_start_matches("http://")));
        let trigger = steering.iter().rfind(|argument| argument.step <= step)?;
        let message = format!(
            "`{}` makes the server connect to a loopback address of the caller's choice",
            trigger.name()
        );
        let seen = format!("our listener got {request:?}");
        let violation = trigger.violation(case, Check::OutboundRequest, "loopback", message, &seen);
        Some(violation.resting_on([trigger.step, step]))
    });
    violations.collect()
}
