//! Lets the API fail in each of the ways that any API does. The same call with a working API follows as the control.

use serde_json::json;

use super::api_experiments::{Experiments, Plan};
use crate::api::replies_of;
use crate::model::api::{ApiReply, HTML};
use crate::model::catalog::Tool;
use crate::model::program::Program;
use crate::search::{ApiSample, Entry, Focus};
use crate::target::Target;

/// In the body of each failure, so that a result which passes it on can be told.
pub const REFUSAL: &str = "wallfacer refusal";

pub static TACTIC: Entry = Entry {
    name: "api-failures",
    order: 5,
    weight: 50,
    focus: Focus::Tools,
    start: || Box::new(Experiments::new(Plan::of(programs))),
};

/// Those that clients do not retry come first. A 401 is last, since it may cost the server its login.
pub fn failures() -> [ApiReply; 9] {
    let json = |status| {
        ApiReply::json(status, json!({"error": {"code": status, "message": REFUSAL}, "message": REFUSAL}))
    };
    [
        json(400),
        ApiReply::text(502, HTML, &format!("<html><body><h1>{REFUSAL}</h1></body></html>")),
        ApiReply::reset_after(0),
        json(500),
        json(403),
        ApiReply::text(503, "text/plain", ""),
        json(404),
        json(429),
        json(401),
    ]
}

fn programs(_: &Tool, sample: &ApiSample, _: &Target) -> Vec<Program> {
    let mut scripts: Vec<Vec<ApiReply>> = failures().into_iter().map(|failure| vec![failure]).collect();
    // The first request of several hides what the server does when a later one fails.
    for (index, later) in replies_of(&sample.calls).into_iter().enumerate().skip(1).take(3) {
        let failing =
            failures().into_iter().take(3).map(|failure| vec![ApiReply { to: later.to.clone(), ..failure }]);
        scripts.splice(2 + index..2 + index, failing);
    }
    // The failure goes first, so that no cache answers for it.
    scripts
        .into_iter()
        .map(|script| sample.ending_in([sample.with_replies(script), sample.step().clone()]))
        .collect()
}
