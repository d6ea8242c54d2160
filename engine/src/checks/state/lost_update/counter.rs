//! `lost-update` for a count: a number that each call moves by the same amount falls behind the calls.
//!
//! The number must keep its pace before and after the calls in question, so a limit or a random value does
//! not pass for a count. It must also keep it across a wait, which a clock would not.

use super::Request;
use crate::checks::Case;
use crate::model::program::Action;
use crate::model::violation::{Check, Proof, Violation};
use crate::tactics::races::numbers;

/// How many readings, one call apart, establish the pace.
const CALIBRATION: usize = 4;

struct Reading<'a> {
    request: &'a Request<'a>,
    /// The writes that had been answered by then.
    writes: i128,
    numbers: Vec<i128>,
}

pub(super) fn judge(case: &Case, requests: &[Request]) -> Option<Violation> {
    let wait = case.program.steps.iter().position(|step| matches!(step.action, Action::Wait { .. }))?;
    let writer = requests.iter().find(|request| request.index > wait)?;
    let (tool, reader) = (writer.step.tool()?, requests.last()?);
    let start = requests.iter().position(|request| request.repeats(writer))?;
    let mut readings = Vec::new();
    let mut writes = 0;
    for request in &requests[start..] {
        let is_part = request.repeats(writer) || request.repeats(reader);
        if !is_part || !request.exchange.worked() || request.step.session != writer.step.session {
            return None;
        }
        writes += i128::from(request.repeats(writer));
        let overlaps =
            requests.iter().any(|other| other.group == request.group && other.index != request.index);
        if request.repeats(reader) && !overlaps {
            readings.push(Reading { request, writes, numbers: numbers(request.exchange) });
        }
    }
    let (calibration, [.., before_last, last]) = readings.split_at_checked(CALIBRATION)? else { return None };
    let calibrated = &calibration[CALIBRATION - 1];
    if !(calibration[0].request.index..calibrated.request.index).contains(&wait) {
        return None;
    }
    let (pace, position) = (0..last.numbers.len()).find_map(|position| {
        let advance =
            |from: &Reading, to: &Reading| Some(to.numbers.get(position)? - from.numbers.get(position)?);
        let pace_of =
            |from: &Reading, to: &Reading| advance(from, to).filter(|_| to.writes == from.writes + 1);
        let pace = pace_of(before_last, last).filter(|pace| *pace != 0)?;
        let moved = advance(calibrated, before_last)?;
        let is_count = calibration.windows(2).all(|pair| pace_of(&pair[0], &pair[1]) == Some(pace));
        let fell_behind =
            moved % pace == 0 && (1..before_last.writes - calibrated.writes).contains(&(moved / pace));
        (is_count && fell_behind).then_some((pace, position))
    })?;
    let calls = before_last.writes - calibrated.writes;
    let shown = |thousandths: i128| thousandths as f64 / 1000.0;
    let details = format!(
        "Each call moves a number in the reply of {} by {}. {calls} calls took it from {} to {}, not to {}.",
        reader.step.subject(),
        shown(pace),
        shown(calibrated.numbers[position]),
        shown(before_last.numbers[position]),
        shown(calibrated.numbers[position] + calls * pace),
    );
    let message = format!("overlapping calls of {tool} all succeed, but not all of them are counted");
    let violation = Violation::new(Check::LostUpdate, writer.index, tool, super::LOST_UPDATE, message);
    // The fewer the calls that overlap, the less often a replay would meet the race.
    Some(Violation {
        reducible: false,
        ..violation.with_details(details).with_proof(Proof::AbsentWhenSerial)
    })
}
