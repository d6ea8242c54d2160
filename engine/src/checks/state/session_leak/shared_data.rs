//! `session-leak` for stored data: a session sees, or destroys, what another one wrote.

use super::Request;
use crate::base::text::shorten;
use crate::checks::Case;
use crate::model::program::Action;
use crate::model::violation::{Check, Violation};

pub(super) fn judge(case: &Case, requests: &[Request]) -> Option<Violation> {
    let writes = requests.iter().filter(|write| !write.marks.is_empty() && write.exchange.worked());
    let pairs = writes.flat_map(|write| {
        let reads =
            requests.iter().filter(|read| read.group > write.group && read.exchange.reply().is_some());
        reads.map(move |read| (write, read))
    });
    // A value that all sessions share is both seen and overwritten, and that is one bug.
    (pairs.clone().find_map(|(write, read)| seen(case, requests, write, read)))
        .or_else(|| pairs.clone().find_map(|(write, read)| destroyed(case, requests, write, read)))
}

fn seen(case: &Case, requests: &[Request], write: &Request, read: &Request) -> Option<Violation> {
    let (owner, other) = (write.step.session, read.step.session);
    let mark = read.shown_mark(write).filter(|_| owner != other)?;
    if requests.iter().any(|request| request.step.session == other && request.marks.contains(mark)) {
        return None;
    }
    let reason = reason_to_be_apart(case, write, read, read.index)?;
    let (writer, reader) = (write.step.subject(), read.step.subject());
    let message = format!("{reader} shows one session what another session gave to {writer}");
    let reply = shorten(&read.exchange.reply_text(), 500);
    let details = format!("Session {owner} wrote {mark}, and {reason}. Session {other} read:\n{reply}");
    Some(
        Violation::new(Check::SessionLeak, read.index, reader, "data is seen", message).with_details(details),
    )
}

/// The owner must have read its data twice before, since some reads use up what they return.
fn destroyed(case: &Case, requests: &[Request], write: &Request, read: &Request) -> Option<Violation> {
    let owner = write.step.session;
    let mut earlier =
        requests.iter().rev().filter(|request| request.step.session == owner && request.index < read.index);
    let sightings = [earlier.next()?, earlier.next()?];
    let is_gone = read.step.session == owner
        && !read.shows(write)
        && sightings.iter().all(|sighting| sighting.repeats(read) && sighting.shows(write));
    if !is_gone {
        return None;
    }
    let between = sightings[0].index + 1..read.index;
    let is_foreign = |index: usize| {
        let step = &case.program.steps[index];
        step.session != owner && !matches!(step.action, Action::Wait { .. })
    };
    let culprit = between.clone().next().filter(|_| between.clone().all(is_foreign))?;
    let reason = reason_to_be_apart(case, write, read, culprit)?;
    let (writer, reader) = (write.step.subject(), read.step.subject());
    let message = format!("what one session gave to {writer} is gone after another session has come by");
    let deeds: Vec<&str> = between.map(|index| case.program.steps[index].subject()).collect();
    let details = format!(
        "Session {owner} could read back {}, and {reason}. After another session's {}, {reader} says:\n{}",
        write.marks[0],
        deeds.join(", "),
        shorten(&read.exchange.reply_text(), 500),
    );
    Some(
        Violation::new(Check::SessionLeak, read.index, reader, "data is destroyed", message)
            .with_details(details),
    )
}

/// Why the session of the step at `stranger` should have nothing to do with this write.
fn reason_to_be_apart(case: &Case, write: &Request, read: &Request, stranger: usize) -> Option<&'static str> {
    if is_other_user(case, write.index) != is_other_user(case, stranger) {
        return Some("the two sessions belong to different users");
    }
    let tool = |request: &Request| case.catalog.tool(request.step.tool()?);
    case.target.tenancy.reason_for_privacy(tool(write)?, tool(read)?)
}

/// A session keeps the credentials that it was opened with.
fn is_other_user(case: &Case, index: usize) -> bool {
    let steps = &case.program.steps;
    let mut own =
        steps[..=index].iter().enumerate().rev().filter(|(_, step)| step.session == steps[index].session);
    let latest_change = own.find(|(position, step)| match step.action {
        Action::Close { .. } => *position < index,
        _ => matches!(step.action, Action::Open { .. }),
    });
    case.target.tenancy.has_other_user && latest_change.is_some_and(|(_, step)| step.http.other_user)
}
