//! `outbound-request`: an argument steered a connection to our own listener.

use arbitrary::Unstructured;

use crate::checks::argument::{arguments, was_sent};
use crate::checks::{Case, Detector, distinct};
use crate::model::effect::Effect;
use crate::model::program::Program;
use crate::model::violation::{Check, Violation};
use crate::schema::Role;
use crate::schema::harmless::LISTENER;
use crate::search::{Entry, Focus};
use crate::tactics::markers::{Context, Markers, Site};
use crate::target::marker::FILTER_PATH;

pub const DETECTOR: Detector = Detector {
    oracle: |case| distinct(judge(case)),
    tactics: &[&TACTIC],
    #[cfg(test)]
    examples: tests::examples,
};

static TACTIC: Entry = Entry {
    name: "outbound-request",
    order: 10,
    weight: 2,
    focus: Focus::Tools,
    start: || Box::new(Markers::new(rank, plan)),
};

pub fn judge(case: &Case) -> Vec<Violation> {
    // What gets past a filter is for `url-filter-bypass`.
    if case.program.has_parallel_steps() || was_sent(case, FILTER_PATH) {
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

/// An argument that is known to be a URL names the listener in every call already.
fn rank(site: &Site, _: &Context) -> Option<u8> {
    matches!(site.slot.role, Role::Other | Role::Path | Role::Id).then_some(2)
}

fn plan(site: &Site, _: &Context, _: &mut Unstructured) -> Vec<Program> {
    vec![site.trying([format!("{LISTENER}/").into()])]
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::checks::Examples;
    use crate::checks::security::test_server::{call, server};
    use crate::target::Claim;

    pub fn examples() -> Examples {
        let fetching = |effects: &[Effect]| {
            let builder = server(Claim::Named, json!({}));
            let url = builder.target.expand(LISTENER);
            call(builder, &url, &url, effects)
        };
        Examples { fires: fetching(&[Effect::Fetched { request: "GET /".into() }]), near_miss: fetching(&[]) }
    }
}
