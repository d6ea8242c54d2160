//! `session-leak` for replies: what was meant for one session is sent to another.

use serde_json::Value;

use super::{Request, marks};
use crate::base::text::shorten;
use crate::checks::Case;
use crate::model::trace::Outcome;
use crate::model::violation::{Check, Proof, Violation};

pub(super) fn judge(case: &Case, requests: &[Request]) -> Option<Violation> {
    // On stdio each session has a process and pipes of its own.
    let receivers = requests.iter().filter(|request| request.exchange.http.is_some());
    let mut pairs = receivers.flat_map(|receiver| requests.iter().map(move |owner| (owner, receiver)));
    pairs.find_map(|(owner, receiver)| {
        if owner.step.session == receiver.step.session {
            return None;
        }
        let violation = misdelivered_message(case, requests, owner, receiver).or_else(|| {
            let found =
                routed_by_id(case, requests, owner, receiver).or_else(|| mixed_data(case, owner, receiver));
            Some(found.filter(|_| owner.group == receiver.group)?.with_proof(Proof::AbsentWhenSerial))
        })?;
        // Each smaller program would wait out a reply that never comes, and this one is small already.
        Some(Violation { reducible: false, ..violation })
    })
}

fn leak(case: &Case, owner: &Request, cause: &str, message: &str, details: String) -> Violation {
    Violation::new(Check::SessionLeak, owner.index, case.subject(owner.index), cause, message)
        .with_details(details)
}

fn got_the_reply_of(receiver: &Request, owner: &Request) -> bool {
    receiver.shows(owner) && !receiver.marks.iter().any(|mark| receiver.reply_holds(mark))
}

fn routed_by_id(case: &Case, requests: &[Request], owner: &Request, receiver: &Request) -> Option<Violation> {
    if owner.exchange.id != receiver.exchange.id || receiver.exchange.reply().is_none() {
        return None;
    }
    let status = owner.exchange.http.as_ref().and_then(|reply| reply.status);
    let is_unanswered = matches!(owner.exchange.outcome, Outcome::Silence(_) | Outcome::Lost)
        && status.is_none_or(|status| status < 400);
    let works_with_distinct_ids = || {
        requests.windows(2).any(|pair| {
            pair[0].group == pair[1].group
                && pair[0].exchange.id != pair[1].exchange.id
                && pair.iter().all(|request| request.exchange.reply().is_some())
                && [owner, receiver]
                    .iter()
                    .all(|of| pair.iter().any(|request| request.step.subject() == of.step.subject()))
        })
    };
    let (first, second, id) = (owner.step.session, receiver.step.session, &owner.exchange.id);
    let evidence = if got_the_reply_of(receiver, owner)
        && (is_unanswered || got_the_reply_of(owner, receiver))
    {
        let reply = shorten(&receiver.exchange.reply_text(), 500);
        format!("Session {second} got the reply to the request of session {first}:\n{reply}")
    } else if is_unanswered && works_with_distinct_ids() {
        format!("Session {first} got no reply, though the same pair of requests works with different ids.")
    } else {
        return None;
    };
    let message = "a reply goes astray when two sessions use the same request id at the same time";
    let details = format!("Both sessions used the id {id}. {evidence}");
    Some(leak(case, owner, "replies are routed by id alone", message, details).for_all_tools())
}

/// A tool that stores nothing has no way to know another client's arguments, unless requests share a variable.
fn mixed_data(case: &Case, owner: &Request, receiver: &Request) -> Option<Violation> {
    let tool = case.catalog.tool(receiver.step.tool()?)?;
    let is_mixed = tool.hint("readOnlyHint") == Some(true)
        && owner.step.tool() == receiver.step.tool()
        && !receiver.marks.is_empty()
        && got_the_reply_of(receiver, owner);
    let message = format!("{} answers one session with the arguments of another that overlaps it", tool.name);
    let details = || {
        format!("It sent {} and got:\n{}", receiver.marks[0], shorten(&receiver.exchange.reply_text(), 500))
    };
    is_mixed.then(|| leak(case, owner, "overlapping calls share data", &message, details()))
}

/// A response or a progress notification that bears the marked id or token of another session's request.
fn misdelivered_message(
    case: &Case,
    requests: &[Request],
    owner: &Request,
    receiver: &Request,
) -> Option<Violation> {
    let token = owner.exchange.sent.pointer("/_meta/progressToken");
    let is_foreign = |label: &Value| {
        let is_own = |request: &Request| {
            request.exchange.id == *label
                || label.as_str().is_some_and(|text| request.marks.iter().any(|mark| mark == text))
        };
        !marks::find(label).is_empty()
            && !requests
                .iter()
                .any(|request| request.step.session == receiver.step.session && is_own(request))
    };
    let response = receiver
        .exchange
        .strays
        .iter()
        .find(|stray| stray["id"] == owner.exchange.id && is_foreign(&stray["id"]));
    let progress = receiver.exchange.messages.iter().find(|message| {
        message
            .pointer("/params/progressToken")
            .is_some_and(|label| Some(label) == token && is_foreign(label))
    });
    let details = format!(
        "Session {} received:\n{}",
        receiver.step.session,
        shorten(&response.or(progress)?.to_string(), 500)
    );
    let message = "a message about one session's request is sent to another session";
    Some(leak(case, owner, "messages go to the wrong session", message, details).for_all_tools())
}
