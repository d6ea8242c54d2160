//! `session-leak` for a client with no credentials, where the user has configured some.

use crate::checks::Case;
use crate::model::program::{Action, Step};
use crate::model::violation::{Check, Severity, Violation};

pub fn judge(case: &Case, index: usize) -> Option<Violation> {
    let tool = case.program.steps[index].tool()?;
    if !case.target.tenancy.has_credentials || !case.trace.exchanges[index].worked() {
        return None;
    }
    let refusal = case.steps().find_map(|(_, step, exchange)| {
        let status = exchange.http.as_ref()?.status.filter(|status| matches!(status, 401 | 403))?;
        (step.http.anonymous && is_front_door(step)).then_some((step.subject(), status))
    });
    let leak =
        |cause, message| Violation::new(Check::SessionLeak, index, tool, cause, message).for_all_tools();
    Some(match refusal {
        Some((method, status)) => {
            leak("credentials are not always checked", format!("{tool} can be called without credentials"))
                .with_details(format!(
                    "Without them {method} gets {status}, so the server means to require them."
                ))
        }
        None => {
            leak("credentials are not needed", format!("{tool} works without the configured credentials"))
                .with_details("This is a bug only if the tool is not meant to be public.")
                .with_severity(Severity::Low)
        }
    })
}

/// A server with public tools lets anyone do these.
fn is_front_door(step: &Step) -> bool {
    matches!(&step.action, Action::Request { method, .. } if method == "initialize" || method == "tools/list")
}
