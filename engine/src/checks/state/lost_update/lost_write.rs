//! `lost-update` for a store: of several marked writes that all succeeded, one in the middle is gone.
//!
//! The first and last write must both read back. That rules out a value that is meant to be overwritten, and a
//! list that keeps only its oldest or newest entries. Overlap is not asked for here, so that the serial control
//! is judged by the same rule and can fail.

use super::Request;
use crate::base::text::shorten;
use crate::model::violation::{Check, Proof, Violation};

pub(super) fn judge(requests: &[Request]) -> Option<Violation> {
    let is_same_writer = |left: &Request, right: &Request| {
        left.step.tool() == right.step.tool() && !left.marks.is_empty() && !right.marks.is_empty()
    };
    let mut end = 0;
    requests.chunk_by(is_same_writer).find_map(|writes| {
        end += writes.len();
        judge_writes(writes, &requests[end..])
    })
}

fn judge_writes(writes: &[Request], later: &[Request]) -> Option<Violation> {
    let [first, middle @ .., last] = writes else { return None };
    let (writer, reader) = (first.step.tool()?, later.first()?.step.tool()?);
    let reads: Vec<&Request> = later.iter().take_while(|read| read.step.tool() == Some(reader)).collect();
    let is_seen = |write: &Request| reads.iter().any(|read| read.shows(write));
    let is_orderly = writes.iter().all(|write| write.exchange.worked())
        && reads.iter().all(|read| read.group > last.group && read.exchange.reply().is_some())
        && writes
            .iter()
            .chain(reads.iter().copied())
            .all(|request| request.step.session == first.step.session);
    if !is_orderly || first.marks == last.marks || !is_seen(first) || !is_seen(last) {
        return None;
    }
    let looked_for = |write: &Request| {
        reads.iter().copied().find(|read| {
            let is_keyed =
                read.marks.iter().any(|key| write.marks.contains(key) && !first.marks.contains(key))
                    || read.step.references().contains(&write.index);
            write.marks.len() == first.marks.len() && (is_keyed || (read.shows(first) && read.shows(last)))
        })
    };
    let lost: Vec<_> = middle
        .iter()
        .filter(|write| !is_seen(write))
        .filter_map(|write| Some((write, looked_for(write)?)))
        .collect();
    let (write, read) = lost.first()?;
    let message = format!("overlapping calls of {writer} all succeed, but what one of them wrote is lost");
    let details = format!(
        "{reader} shows the first and last of {} writes, but not {} of those between, such as {}. It says:\n{}",
        writes.len(),
        lost.len(),
        write.marks[0],
        shorten(&read.exchange.reply_text(), 1000),
    );
    let violation = Violation::new(Check::LostUpdate, write.index, writer, super::LOST_UPDATE, message);
    Some(violation.with_details(details).with_proof(Proof::AbsentWhenSerial))
}
