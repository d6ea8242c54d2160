//! `hang`: a request that is owed an answer gets none, or the server stops answering at all.

mod short_wait;

use std::time::Duration;

use serde_json::Value;

use super::size_limit::size_limit;
use crate::base::json;
use crate::checks::Case;
use crate::checks::Detector;
use crate::checks::state::session_leak::is_misrouted;
use crate::model::api::{ApiCall, ApiReply};
use crate::model::catalog::Tool;
use crate::model::effect::Effect;
use crate::model::program::template::{Directive, any_directive};
use crate::model::program::{Action, Step};
use crate::model::trace::{Exchange, HttpFault, Outcome};
use crate::model::violation::{Check, Severity, Violation};
use crate::schema::Role;
use crate::tactics::protocol;

pub const DETECTOR: Detector = Detector {
    oracle: judge,
    tactics: &[&protocol::WIRE, &protocol::CANCEL, &protocol::SCRAMBLE, &short_wait::TACTIC],
    #[cfg(test)]
    examples: tests::examples,
};

/// Requests that stay unanswered until something else happens.
const OPEN_ENDED_METHODS: [&str; 2] = ["subscriptions/listen", "tasks/result"];

pub fn judge(case: &Case) -> Vec<Violation> {
    if case.trace.exit.is_some() {
        return Vec::new();
    }
    let mut found = Vec::new();
    for (index, step, exchange) in case.steps().filter(|(_, _, exchange)| exchange.stalled()) {
        found.extend(judge_step(case, index, step, exchange));
        // A step that the server is stuck on may silence all those after it.
        if !exchange.was_dropped() {
            break;
        }
    }
    found
}

fn judge_step(case: &Case, index: usize, step: &Step, exchange: &Exchange) -> Option<Violation> {
    // The protocol and session checks name these causes more exactly.
    let has_its_id_retyped = |stray: &Value| json::as_text(&stray["id"]) == json::as_text(&exchange.id);
    let is_slow_body = exchange.http.as_ref().is_some_and(|reply| reply.fault == Some(HttpFault::SlowBody));
    if is_slow_body || is_misrouted(case) || exchange.strays.iter().any(has_its_id_retyped) {
        return None;
    }
    // `slow-input` judges a call whose processor time is known, and sends it again unmeasured if it has no verdict.
    if exchange.cpu.is_some() {
        return None;
    }
    if asked_for_a_wait(case, step, exchange)
        || may_be_waiting_for_a_service(exchange)
        || was_swollen_by_us(case, index)
    {
        return None;
    }
    if let Some(limit) = size_limit(case, index) {
        return Some(limit);
    }
    let subject = case.subject(index);
    let hang = |cause: &str, message: String| Violation::new(Check::Hang, index, subject, cause, message);
    let waited = match exchange.outcome {
        Outcome::Silence(waited) => format!("nothing came in {} ms", waited.as_millis()),
        _ => "no reply was owed".to_owned(),
    };
    if exchange.still_serving == Some(false) {
        let violation = hang("no answer", format!("the server stops answering after {subject}"));
        return Some(violation.with_details(format!("{waited}, and the next request went unanswered too")));
    }
    if !is_owed_an_answer(case, index, step, exchange) {
        return None;
    }
    let violation = match exchange.extreme_feature() {
        Some(feature) => {
            hang(feature, format!("a well-formed request with {feature} is dropped without an answer"))
                .for_all_tools()
                .with_severity(Severity::Low)
        }
        None => hang("no answer", format!("{subject} gets no answer")),
    };
    Some(violation.with_details(format!("{waited}, while other requests were answered")))
}

/// It may be retrying a service that is not there, backing off from the mock API, or polling for a reply that we did
/// not guess. Only an answer that is no guess and is final leaves it nothing to wait for.
fn may_be_waiting_for_a_service(exchange: &Exchange) -> bool {
    let is_final = |reply: &ApiReply| {
        reply.reset_after_ms.is_none()
            && !reply.is_guessed()
            && !matches!(reply.status, 202 | 401 | 408 | 409 | 425 | 429 | 500..)
    };
    let is_repeated = |(index, call): (usize, &ApiCall)| {
        exchange.api[..index].iter().any(|earlier| earlier.request == call.request)
    };
    exchange.api.iter().enumerate().any(is_repeated)
        || !exchange.api.iter().all(|call| is_final(&call.reply))
        || exchange.effects.iter().any(|effect| matches!(effect, Effect::Dialed { .. }))
}

/// Whether the calls before it each changed a file and took far longer than the last, as when we replace every `a`
/// with a text that has several. The work is then what we asked for.
fn was_swollen_by_us(case: &Case, index: usize) -> bool {
    const NOTICEABLE: Duration = Duration::from_millis(100);
    let earlier =
        case.steps().filter(|(step, ..)| *step < index && case.subject(*step) == case.subject(index));
    let writes = earlier.map(|(.., exchange)| exchange).filter(|exchange| {
        exchange.worked() && exchange.effects.iter().any(|effect| matches!(effect, Effect::Changed { .. }))
    });
    let times: Vec<Duration> = writes.map(|exchange| exchange.elapsed).collect();
    matches!(times[..], [first, .., before, last] if last >= NOTICEABLE && last >= 8 * first && 2 * last >= 3 * before)
}

/// Whether the arguments explain a silence: they ask for a delay that is not long over, for a great deal of
/// work, or for a command or query that may run for any time.
fn asked_for_a_wait(case: &Case, step: &Step, exchange: &Exchange) -> bool {
    let Some(schema) = step.tool().and_then(|name| case.catalog.tool(name)).map(Tool::input) else {
        return OPEN_ENDED_METHODS.contains(&step.subject());
    };
    let waited = match exchange.outcome {
        Outcome::Silence(waited) => waited,
        _ => Duration::ZERO,
    };
    let mut asked = schema.short_wait(&exchange.sent).is_none_or(|wait| waited < 2 * wait);
    let takes_time = schema.slots().iter().any(|slot| slot.role == Role::Delay && !slot.is_time_limit());
    let large = if takes_time { 100.0 } else { 1e6 };
    json::visit(&exchange.sent, &mut |pointer, value| {
        asked |= match schema.slot_at(pointer).map(|slot| slot.role) {
            Some(Role::Delay) => false,
            Some(Role::Command | Role::Sql) => value.is_string(),
            // A server that keeps serving while it counts to a huge number is doing what it was told.
            _ => exchange.still_serving == Some(true) && value.as_f64() >= Some(large),
        };
    });
    asked
}

/// False for a request that clients must not send, which SDKs drop.
fn is_owed_an_answer(case: &Case, index: usize, step: &Step, exchange: &Exchange) -> bool {
    let params_are_legal = match &step.action {
        Action::Call { .. } => true,
        Action::Open { .. } => return true,
        _ => {
            exchange.sent.is_null()
                || (exchange.sent.is_object() && exchange.sent.get("_meta").is_none_or(is_legal_meta))
        }
    };
    let id = &exchange.id;
    let id_is_legal = id.is_string() || id.is_i64() || id.is_u64();
    let id_is_reused = case.steps().any(|(other, other_step, other_exchange)| {
        other != index && other_step.session == step.session && other_exchange.id == *id
    });
    let is_broken_json = |directive: &Directive| {
        matches!(directive, Directive::Verbatim(text)
            if !text.is_ascii() || serde_json::from_str::<serde::de::IgnoredAny>(text).is_err())
    };
    exchange.revision.is_some()
        && params_are_legal
        && id_is_legal
        && !id_is_reused
        && step.http == Default::default()
        && !any_directive(&exchange.sent, &is_broken_json)
}

fn is_legal_meta(meta: &Value) -> bool {
    meta.as_object().is_some_and(|meta| {
        meta.iter().all(|(key, value)| key == "progressToken" && (value.is_string() || value.is_u64()))
    })
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::checks::Examples;
    use crate::target::case_builder::CaseBuilder;

    fn silent(tool: &str, arguments: Value, still_serving: bool) -> Vec<Severity> {
        let nap =
            json!({"name": "nap", "inputSchema": {"properties": {"delay_seconds": {"type": "number"}}}});
        let find = json!({"name": "find", "inputSchema": {"properties": {"timeout": {"type": "number"}}}});
        let builder = CaseBuilder::default()
            .with_tool(find)
            .with_tool(nap)
            .with_tool(json!({"name": "add", "inputSchema": {}}));
        let mut builder = builder.ending(tool, arguments, Outcome::Silence(Duration::from_secs(10)));
        builder.trace.exchanges[0].still_serving = Some(still_serving);
        judge(&builder.case()).iter().map(|violation| violation.severity).collect()
    }

    pub fn examples() -> Examples {
        let napping = |seconds: u32| {
            let nap =
                json!({"name": "nap", "inputSchema": {"properties": {"delay_seconds": {"type": "number"}}}});
            let silence = Outcome::Silence(Duration::from_secs(10));
            CaseBuilder::default().with_tool(nap).ending("nap", json!({"delay_seconds": seconds}), silence)
        };
        Examples { fires: napping(0), near_miss: napping(3600) }
    }

    #[test]
    fn a_valid_request_must_be_answered() {
        assert_eq!(silent("add", json!({"a": 1}), true), [Severity::High]);
        assert_eq!(silent("nap", json!({"delay_seconds": 0}), true), [Severity::High]);
    }

    #[test]
    fn an_answer_under_an_id_of_another_type_is_left_to_the_protocol_check() {
        let hangs = |answered_id: u8| {
            let builder = CaseBuilder::default().with_tool(json!({"name": "add", "inputSchema": {}}));
            let mut builder = builder.ending("add", json!({}), Outcome::Silence(Duration::from_secs(10)));
            builder.trace.exchanges[0].id = json!("1");
            builder.trace.exchanges[0].strays.push(json!({"id": answered_id, "result": {}}));
            judge(&builder.case()).len()
        };
        assert_eq!([1, 2].map(hangs), [0, 1]);
    }

    #[test]
    fn a_delay_that_was_asked_for_is_no_hang() {
        assert_eq!(silent("nap", json!({"delay_seconds": 3600}), false), []);
        assert_eq!(silent("nap", json!({"delay_seconds": 0, "steps": 1e308}), true), []);
        assert_eq!(silent("add", json!({"a": 1e308}), false), [Severity::High]);
    }

    #[test]
    fn an_extreme_request_is_low_only_while_the_server_goes_on() {
        assert_eq!(silent("add", json!({"a": {"$nest": 300}}), true), [Severity::Low]);
        assert_eq!(silent("add", json!({"a": {"$nest": 300}}), false), [Severity::High]);
    }

    #[test]
    fn a_later_silence_counts_only_after_a_request_that_was_dropped() {
        let blamed = |first: Value| {
            let silence = || Outcome::Silence(Duration::from_secs(10));
            let builder = CaseBuilder::default().with_tool(json!({"name": "add", "inputSchema": {}}));
            let mut builder = builder.ending("add", first, silence()).ending("add", json!({}), silence());
            for (id, exchange) in builder.trace.exchanges.iter_mut().enumerate() {
                (exchange.id, exchange.still_serving) = (json!(id), Some(true));
            }
            judge(&builder.case()).iter().map(|violation| violation.step).collect::<Vec<_>>()
        };
        assert_eq!(blamed(json!({"a": {"$nest": 300}})), [0, 1]);
        assert_eq!(blamed(json!({"a": 1})), [0]);
    }

    #[test]
    fn a_silence_after_an_api_s_reply_is_a_hang_only_if_that_reply_is_final() {
        let hangs = |reply: ApiReply| {
            let built = CaseBuilder::default().with_tool(json!({"name": "add", "inputSchema": {}}));
            let built = built.ending("add", json!({}), Outcome::Silence(Duration::from_secs(10)));
            !judge(&built.requesting("GET /sum", reply).case()).is_empty()
        };
        let replies = [404, 503, 200].map(|status| ApiReply::json(status, json!({})));
        assert_eq!(replies.map(hangs), [true, false, false]);
        assert!(!hangs(ApiReply::reset_after(20_000)));
    }

    #[test]
    fn a_file_that_we_multiplied_explains_a_silence() {
        let hangs_after = |times: [u64; 3]| {
            let mut built = CaseBuilder::default().with_tool(json!({"name": "add", "inputSchema": {}}));
            for time in times {
                built = built.saying("add", json!({}), "done");
                let exchange = built.trace.exchanges.last_mut().unwrap();
                let change = crate::model::effect::Change::Extended;
                exchange.effects.push(Effect::Changed { path: "/a".into(), change });
                exchange.elapsed = Duration::from_millis(time);
            }
            !judge(&built.ending("add", json!({}), Outcome::Silence(Duration::from_secs(10))).case())
                .is_empty()
        };
        assert_eq!([[20, 300, 2000], [300, 300, 300]].map(hangs_after), [false, true]);
    }

    #[test]
    fn an_illegal_message_may_be_dropped() {
        assert_eq!(silent("add", json!({"a": {"$verbatim": "\"\u{ff}\""}}), true), []);
    }

    #[test]
    fn a_time_limit_excuses_a_silence_only_until_it_has_passed() {
        assert_eq!(silent("find", json!({"timeout": 1, "page": 500}), true), [Severity::High]);
        assert_eq!(silent("find", json!({"timeout": 30}), true), []);
        assert_eq!(silent("find", json!({}), true), []);
    }
}
