//! We invent the mock API's replies and a stand-in's output, so a server that trips over one is not always wrong.

use super::Case;
use crate::api::holds_invented_text;
use crate::model::api::ApiCall;
use crate::model::check::Mocked;
use crate::model::effect::Effect;
use crate::model::program::Action;
use crate::model::trace::Exchange;
use crate::model::violation::{Check, Severity, Violation};
use crate::target::marker::stand_in_at;

/// The violation as far as it may be blamed on the server, by its check's row in the table.
pub fn fairly(case: &Case, violation: Violation) -> Option<Violation> {
    if compares_two_users(case, &violation) {
        return None;
    }
    // An earlier call may have left what it got in a cache. What the start takes in is known from the target.
    let calls_until = |last: usize| {
        let steps = case
            .steps()
            .filter(move |(index, step, _)| *index <= last && !matches!(step.action, Action::Open { .. }));
        steps.flat_map(|(_, _, exchange)| &exchange.api)
    };
    let quotes_a_cache = || {
        let reply = case.trace.exchanges.get(violation.step).filter(|it| it.api.is_empty());
        case.target.has_had_guesses && reply.is_some_and(|it| holds_invented_text(&it.reply_text()))
    };
    // The requests of calls that overlap are recorded with the last of them.
    let overlapping = case.program.steps.iter().skip(violation.step).take_while(|step| step.parallel).count();
    let has_guesses = || {
        calls_until(violation.step + overlapping).any(|call: &ApiCall| call.reply.is_guessed())
            || quotes_a_cache()
            || ran_a_stand_in(case, violation.step)
    };
    match violation.check.row().mocked {
        // It may be polling for what the real program would have done.
        _ if violation.check == Check::Hang
            && case.trace.exchanges.get(violation.step).is_some_and(has_a_stand_in) =>
        {
            None
        }
        Mocked::Always => Some(violation),
        Mocked::Never => (calls_until(usize::MAX).next().is_none() && !ran_a_stand_in(case, usize::MAX))
            .then_some(violation),
        Mocked::NotOnGuesses if has_guesses() => None,
        _ if has_guesses() || case.target.starts_on_guesses => Some(violation.with_severity(Severity::Low)),
        _ => Some(violation),
    }
}

fn ran_a_stand_in(case: &Case, last: usize) -> bool {
    case.steps().any(|(index, _, exchange)| index <= last && has_a_stand_in(exchange))
}

fn has_a_stand_in(exchange: &Exchange) -> bool {
    exchange
        .effects
        .iter()
        .any(|it| matches!(it, Effect::Ran { program, .. } if stand_in_at(program).is_some()))
}

/// These checks compare nearby calls, and take them for one user's.
fn compares_two_users(case: &Case, violation: &Violation) -> bool {
    const NEARBY: usize = 4;
    let compares_calls = matches!(
        violation.check,
        Check::FalseAnnotation
            | Check::LostUpdate
            | Check::RoundTrip
            | Check::UseAfterDelete
            | Check::SessionLeak
    );
    let mut nearby = case.program.steps.iter().skip(violation.step.saturating_sub(NEARBY)).take(2 * NEARBY);
    compares_calls && nearby.any(|step| !step.is_by_the_usual_user())
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::model::api::{ApiReply, Requirements};
    use crate::target::case_builder::CaseBuilder;

    #[test]
    fn what_a_stand_in_prints_is_a_guess() {
        let blamed = |program: &str| {
            let mut built = CaseBuilder::default().saying("get", json!({}), "ok");
            built.trace.exchanges[0]
                .effects
                .push(Effect::Ran { program: program.into(), arguments: Vec::new() });
            [Check::Crash, Check::Hang, Check::UnhandledException, Check::RoundTrip]
                .map(|check| fairly(&built.case(), Violation::new(check, 0, "get", "", "")).is_some())
        };
        assert_eq!(blamed("/a/wallfacer-stand-ins/tool"), [true, false, false, false]);
        assert_eq!(blamed("/bin/tool"), [true; 4]);
    }

    #[test]
    fn each_check_is_held_to_its_row() {
        let guessed = ApiReply::json(200, json!({}));
        let documented = ApiReply { documented: Some(Requirements::default()), ..guessed.clone() };
        let severities = |reply: &ApiReply| {
            let built =
                CaseBuilder::default().saying("get", json!({}), "ok").requesting("GET /a", reply.clone());
            [Check::Crash, Check::OutputSchema, Check::Invariant, Check::RoundTrip].map(|check| {
                fairly(&built.case(), Violation::new(check, 0, "get", "", "")).map(|it| it.severity)
            })
        };
        let [critical, medium, low] = [Severity::Critical, Severity::Medium, Severity::Low].map(Some);
        assert_eq!(severities(&guessed), [critical, None, low, None]);
        assert_eq!(severities(&documented), [critical, medium, medium, None]);
    }

    #[test]
    fn a_guess_may_have_gone_to_any_of_the_calls_that_overlap() {
        for is_parallel in [true, false] {
            let built = CaseBuilder::default().saying("get", json!({}), "a").saying("get", json!({}), "b");
            let mut built = built.requesting("GET /a", ApiReply::json(200, json!({})));
            built.program.steps[0].parallel = is_parallel;
            let violation = Violation::new(Check::OutputSchema, 0, "get", "", "");
            assert_eq!(fairly(&built.case(), violation).is_none(), is_parallel);
        }
    }

    #[test]
    fn a_guess_that_comes_back_from_a_cache_is_still_a_guess() {
        for (has_had_guesses, text, is_blamed) in
            [(true, "id-1", false), (true, "a", true), (false, "id-1", true)]
        {
            let mut built = CaseBuilder::default().saying("get", json!({}), text);
            built.target.has_had_guesses = has_had_guesses;
            let violation = Violation::new(Check::OutputSchema, 0, "get", "", "");
            assert_eq!(fairly(&built.case(), violation).is_some(), is_blamed, "{text}");
        }
    }
}
