//! `session-leak` for tasks: one client gets at the task that another started.
//!
//! With credentials a task belongs to its user, in any session. Without them all that protects it is its id, so that
//! must be neither listed to others nor easy to guess.

use serde_json::Value;

use crate::base::text::shorten;
use crate::checks::Case;
use crate::model::program::{Action, Session};
use crate::model::task;
use crate::model::violation::{Check, Severity, Violation};

/// A shorter id holds under 64 bits if it is hexadecimal, and under 54 if it is a number.
const SHORTEST_SAFE_ID: usize = 16;

pub fn judge(case: &Case, index: usize) -> Option<Violation> {
    let (step, exchange) = (&case.program.steps[index], &case.trace.exchanges[index]);
    let result =
        exchange.result().filter(|_| step.subject().starts_with("tasks/") && step.credential.is_none())?;
    let is_listing = step.subject() == "tasks/list";
    let shown: Vec<&Value> = match result["tasks"].as_array() {
        Some(listed) if is_listing => listed.iter().map(|listed| &listed["taskId"]).collect(),
        _ => vec![&exchange.sent["taskId"]],
    };
    let mut others = case.steps().filter(|(other, by, _)| *other < index && by.session != step.session);
    let (owner, id) = others.find_map(|(_, owner, exchange)| {
        let id = &task::created(exchange.result().filter(|_| owner.tool().is_some())?)?["taskId"];
        Some((owner, id.as_str().filter(|_| shown.contains(&id))?))
    })?;
    // Where each session counts from 1, the same id may name a task of its own.
    if case
        .steps()
        .any(|(other, own, _)| other < index && own.session == step.session && own.tool().is_some())
    {
        return None;
    }
    let tenancy = &case.target.tenancy;
    let user = |name: &Option<String>| name.clone().or(tenancy.users.first().cloned());
    let (severity, how) = if tenancy.has_credentials {
        Some((Severity::High, "is served to another user"))
            .filter(|_| user(&owner.user) != user(&step.user))?
    } else if is_listing {
        // A server with no sessions cannot tell its clients apart, and an SDK lists their tasks all the same.
        let is_apart = has_an_id(case, step.session) && has_an_id(case, owner.session);
        (if is_apart { Severity::Medium } else { Severity::Low }, "is listed to any other")
    } else {
        Some((Severity::Medium, "is served to any other, by an id that can be guessed"))
            .filter(|_| id.len() < SHORTEST_SAFE_ID)?
    };
    let message = format!("one session's task {how}");
    let details = format!(
        "Session {} started the task {}, and session {} got:\n{}",
        owner.session,
        shorten(id, 100),
        step.session,
        shorten(&result.to_string(), 1000)
    );
    let violation = Violation::new(Check::SessionLeak, index, step.subject(), &message, &message);
    Some(violation.with_severity(severity).with_details(details).for_all_tools())
}

fn has_an_id(case: &Case, session: Session) -> bool {
    case.steps().any(|(_, step, exchange)| {
        step.session == session
            && matches!(step.action, Action::Open { .. })
            && exchange.http.as_ref().is_some_and(|reply| reply.header("mcp-session-id").is_some())
    })
}
