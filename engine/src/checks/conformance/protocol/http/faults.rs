//! `protocol` for an exchange that failed: each way to fail is a finding of its own.

use crate::base::text::shorten;
use crate::checks::Case;
use crate::model::program::template::any_directive;
use crate::model::program::{Action, HttpOptions};
use crate::model::trace::{HttpFault, HttpReply, Outcome};
use crate::model::violation::{Check, Severity, Violation};

/// Servers and proxies may hang up on a larger request, whose name may also be copied into a header.
const MODEST_BYTES: usize = 8000;

pub fn judge(case: &Case, index: usize, reply: &HttpReply) -> Option<Violation> {
    let (step, exchange) = (&case.program.steps[index], &case.trace.exchanges[index]);
    let is_silent = matches!(exchange.outcome, Outcome::Silence(_));
    if !(is_silent || exchange.outcome == Outcome::Lost) || !step.awaits_reply() {
        return None;
    }
    let (check, what) = match (reply.fault, reply.status) {
        (Some(HttpFault::SlowBody), _) if is_silent => {
            (Check::Hang, "a slow body, unfinished at the deadline".to_owned())
        }
        _ if is_silent => return None,
        (_, Some(status @ 500..)) => (Check::Protocol, format!("HTTP {status}{}", reason_phrase(status))),
        (_, Some(300..)) => return None,
        (Some(HttpFault::Refused), _) => (Check::Protocol, "a refused connection".to_owned()),
        (Some(HttpFault::ClosedBeforeReply), _) => {
            (Check::Protocol, "a connection closed before any reply".to_owned())
        }
        (Some(HttpFault::ClosedMidBody), _) => {
            (Check::Protocol, "a connection closed in mid-body".to_owned())
        }
        (Some(HttpFault::Malformed), _) => (Check::Protocol, "a reply that is not HTTP".to_owned()),
        (_, Some(200)) if !reply.body.is_empty() => {
            (Check::Protocol, "a body that is neither application/json nor text/event-stream".to_owned())
        }
        (_, Some(status)) => (Check::Protocol, format!("HTTP {status} with no response in it")),
        (_, None) => return None,
    };
    let is_ended_by_us = case.steps().any(|(other, other_step, other_exchange)| match other_step.action {
        Action::Close { .. } | Action::Open { .. } => {
            step.parallel && other > index && other_step.session == step.session
        }
        Action::Cancel { step } => step == index,
        _ => other_step.http.verb.is_some() || (other != index && other_exchange.id == exchange.id),
    });
    if is_ended_by_us || step.http != HttpOptions::default() || exchange.revision.is_none() {
        return None;
    }
    let is_ordinary = step.id.is_none()
        && (exchange.sent.is_object() || exchange.sent.is_null())
        && !any_directive(&exchange.sent, &|_| true)
        && exchange.sent.to_string().len() <= MODEST_BYTES;
    let subject = case.subject(index);
    let violation = if is_ordinary && (step.tool().is_some() || exchange.sent.is_null()) {
        Violation::new(check, index, subject, &what, format!("{subject} gets {what}"))
    } else {
        let message = format!("an extreme or malformed request gets {what}");
        Violation::new(check, index, subject, format!("extreme request: {what}"), message)
            .with_severity(Severity::Low)
    };
    let details = format!("A request is owed a JSON-RPC response.\n{}", shorten(&reply.body, 1000));
    Some(violation.with_details(details.trim_end()).for_all_tools())
}

/// A body or an event that is not a message: the HTTP counterpart of `stdout-noise`.
pub fn noise(case: &Case, index: usize) -> Option<Violation> {
    let start = case.trace.exchanges[index].noise.first()?;
    let message = "a JSON body or an event holds something that is not a message";
    let violation = Violation::new(Check::Protocol, index, case.subject(index), message, message);
    Some(violation.with_details(start).for_all_tools())
}

fn reason_phrase(status: u16) -> &'static str {
    match status {
        500 => " Internal Server Error",
        502 => " Bad Gateway",
        503 => " Service Unavailable",
        504 => " Gateway Timeout",
        _ => "",
    }
}
