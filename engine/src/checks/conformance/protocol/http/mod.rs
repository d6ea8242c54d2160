//! What only HTTP can get wrong: the exchange itself, the transport's rules, and who is let in.
//!
//! One pass over the exchanges also finds the `hang` of a slow body and the `session-leak` of missing credentials
//! or of a task.

mod challenge;
mod credentials;
mod faults;
pub mod mirrors;
mod rules;
mod task_privacy;
#[cfg(test)]
mod tests;

pub use self::rules::{FOREIGN_HOST, FOREIGN_ORIGIN};
use crate::checks::Case;
use crate::model::violation::Violation;

pub fn is_http(case: &Case) -> bool {
    case.trace.exchanges.iter().any(|exchange| exchange.http.is_some())
}

pub fn judge(case: &Case) -> Vec<Violation> {
    // A server that dies drops its connections, and that is the crash check's to report.
    if case.trace.exit.is_some() || !is_http(case) {
        return Vec::new();
    }
    let mut violations = Vec::new();
    for (index, step, exchange) in case.steps() {
        let of_reply = |reply| {
            let fault = || faults::judge(case, index, reply).or_else(|| rules::judge(case, index, reply));
            challenge::judge(case, index, reply).or_else(|| step.credential.is_none().then(fault)?)
        };
        violations.extend(faults::noise(case, index).or_else(|| exchange.http.as_ref().and_then(of_reply)));
        violations.extend(task_privacy::judge(case, index));
        if step.http.anonymous {
            violations.extend(credentials::judge(case, index));
        }
    }
    violations
}
