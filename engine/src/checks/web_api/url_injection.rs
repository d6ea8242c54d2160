//! `url-injection`: an argument is pasted into a request unescaped, and so changes where the request goes.
//!
//! A control call shows where a plain value lands. A payload in the same argument counts only if the request is just
//! what pasting would make of it, so that a server which escapes, strips or routes it otherwise is left alone.

use super::api_use::{
    NEAR, api_uses, is_text_of_a_form, names_a_destination, place_of, requesting_arguments, text_slots,
    values_in,
};
use crate::api::route;
use crate::base::json;
use crate::checks::argument::Argument;
use crate::checks::{Case, Detector};
use crate::model::api::{ApiCall, ApiRequest};
use crate::model::catalog::Tool;
use crate::model::program::{Program, Step};
use crate::model::violation::{Check, Severity, Violation};
use crate::search::{ApiSample, Entry, Focus};
use crate::tactics::api_experiments::{Experiments, Plan};
use crate::tactics::markers::{Markers, Sighting};
use crate::target::Target;

const CONTROL: &str = "wf7315";
/// The name of the parameter or header that a payload adds.
const ADDED: &str = "wfadded";
const OTHER_HOST: &str = "wf7316.invalid";

const IN_A_PATH: [&str; 5] =
    ["wf7315/../../wf7316", "..", "wf7315#", "//wf7316.invalid/", "wf7315?wfadded=1"];
const IN_A_HOST: [&str; 2] = ["wf7316.invalid#", "@wf7316.invalid#"];
const IN_A_QUERY: &str = "wf7315&wfadded=1";
const IN_A_HEADER: &str = "wf7315\r\nwfadded: 1";

pub const DETECTOR: Detector = Detector {
    oracle: judge,
    tactics: &[&TACTIC],
    #[cfg(test)]
    examples: tests::examples,
};

static TACTIC: Entry = Entry {
    name: "url-injection",
    order: 5,
    weight: 50,
    focus: Focus::Tools,
    start: || Box::new(Experiments::new(PLAN).with_forms(in_forms())),
};

const PLAN: Plan = Plan {
    follow_up: payloads,
    is_conclusive: |case| judge(case).iter().any(|violation| violation.severity == Severity::High),
    ..Plan::of(controls)
};

fn all_payloads() -> impl Iterator<Item = &'static str> {
    IN_A_PATH.into_iter().chain(IN_A_HOST).chain([IN_A_QUERY, IN_A_HEADER])
}

/// The control in each field of a prompt or a template, and every payload where that reaches the API.
fn in_forms() -> Markers {
    let reaches_the_api = |Sighting { value, exchange, .. }: &Sighting| {
        let holds_it = |request: &ApiRequest| {
            request.line().contains(CONTROL) || request.headers.iter().any(|(_, it)| it.contains(CONTROL))
        };
        (*value == CONTROL && exchange.api.iter().any(|call| holds_it(&call.request))).then(String::new)
    };
    Markers::new(
        |_, _| None,
        |site, _, _| {
            let values = [CONTROL].into_iter().chain(all_payloads()).map(Into::into);
            Vec::from_iter(is_text_of_a_form(site).then(|| site.trying(values)))
        },
    )
    .probing(|site, _| Vec::from_iter(is_text_of_a_form(site).then(|| site.trying([CONTROL.into()]))))
    .following(reaches_the_api)
    .until(judge)
}

fn with_value(tool: &Tool, step: &Step, pointer: &str, value: &str) -> Step {
    let mut step = step.clone();
    step.payload_mut().into_iter().for_each(|arguments| tool.input().set(arguments, pointer, value.into()));
    step
}

/// The control in each argument, beginning with those that seem to be in the path, from its end.
fn controls(tool: &Tool, sample: &ApiSample, _: &Target) -> Vec<Program> {
    let in_requests: Vec<_> = sample.calls.iter().flat_map(|call| values_in(&call.request)).collect();
    let mut slots: Vec<_> = text_slots(tool).collect();
    slots.sort_by_cached_key(|slot| {
        let value =
            sample.step().payload().and_then(|arguments| arguments.pointer(&slot.pointer)).map(json::as_text);
        let is_in_the_path = in_requests
            .iter()
            .any(|(place, it)| place.starts_with("segment") && Some(it.as_str()) == value.as_deref());
        (!is_in_the_path, !slot.required)
    });
    slots
        .iter()
        .map(|slot| sample.ending_in([with_value(tool, sample.step(), &slot.pointer, CONTROL)]))
        .collect()
}

/// After a control: the payloads for each part of a request in which it landed.
fn payloads(case: &Case) -> Option<Program> {
    let control = api_uses(case).pop().filter(|last| last.step + 1 == case.program.steps.len())?;
    let pointer = place_of(CONTROL, control.exchange)?;
    let lands = |part: fn(&ApiRequest) -> bool| control.exchange.api.iter().any(|call| part(&call.request));
    let parts: [(bool, &[&str]); 4] = [
        (lands(|request| request.origin.contains(CONTROL)), &IN_A_HOST),
        (lands(|request| request.path.contains(CONTROL)), &IN_A_PATH),
        (lands(|request| request.query.contains(CONTROL)), &[IN_A_QUERY]),
        (
            lands(|request| {
                request.headers.iter().any(|(name, value)| name != "host" && value.contains(CONTROL))
            }),
            &[IN_A_HEADER],
        ),
    ];
    let mut program = case.program.clone();
    for payload in parts.iter().filter(|(lands, _)| *lands).flat_map(|(_, payloads)| *payloads) {
        program.push(with_value(control.tool, &case.program.steps[control.step], &pointer, payload));
    }
    (program != *case.program).then_some(program)
}

fn judge(case: &Case) -> Vec<Violation> {
    let is_a_payload = |text: &str| all_payloads().any(|payload| payload == text);
    let sent = requesting_arguments(case, |text| text == CONTROL || is_a_payload(text));
    let (controls, attacks): (Vec<_>, Vec<_>) = sent.iter().partition(|it| it.text == CONTROL);
    let worst_after = |control: &Argument| {
        control.slot().filter(|slot| !names_a_destination(control.tool, slot))?;
        let start = attacks.partition_point(|attack| attack.step + NEAR < control.step);
        let near = attacks[start..].iter().take_while(|attack| attack.step <= control.step + NEAR);
        let injections = near.filter(|attack| attack.is_in_place_of(control)).filter_map(|attack| {
            let plain_calls = control.exchange.api.iter();
            let mut pairs =
                plain_calls.flat_map(|plain| attack.exchange.api.iter().map(move |it| (plain, it)));
            pairs.find_map(|(plain, call)| {
                Some((change(&plain.request, &call.request, &attack.text)?, attack, plain, call))
            })
        });
        let ((severity, change), attack, plain, call) =
            injections.min_by_key(|((severity, _), ..)| std::cmp::Reverse(*severity))?;
        let cause = if severity == Severity::High { "route" } else { "parameters" };
        let message = format!("`{}` goes into an API request unescaped, and can {change}", attack.name());
        let violation = attack.violation(case, Check::UrlInjection, cause, message, "");
        let violation = violation.with_severity(severity).with_details(evidence(plain, call));
        let violation = violation.akin_by(kinship(control, &plain.request, &attack.text));
        Some(Violation { reducible: false, ..violation.resting_on([control.step, attack.step]) })
    };
    controls.into_iter().filter_map(worst_after).collect()
}

/// What tools have in common where one line or helper is the cause. The method decides what harm is done.
fn kinship(control: &Argument, plain: &ApiRequest, payload: &str) -> String {
    let ApiRequest { method, origin, .. } = plain;
    // A payload with slashes is tried first. If only this one gets through, the way of escaping is at fault.
    if payload == ".." {
        return format!("{method} {origin} with dots that are not escaped");
    }
    let depth =
        plain.segments().position(|segment| segment.contains(CONTROL)).map_or(usize::MAX, |it| it + 1);
    let route = route::of(plain, control.values());
    format!(
        "{} after {origin} {}",
        control.name(),
        route.split('/').take(depth).collect::<Vec<_>>().join("/")
    )
}

fn evidence(plain: &ApiCall, call: &ApiCall) -> String {
    format!("With a plain value: {}\n{call}", plain.request.line())
}

/// What the payload did to the request that the control made.
fn change(plain: &ApiRequest, request: &ApiRequest, payload: &str) -> Option<(Severity, &'static str)> {
    let is_added = |request: &ApiRequest| request.parameters().any(|(name, _)| name == ADDED);
    let is_other_host = |origin: &str| origin.split(['/', '@']).next_back() == Some(OTHER_HOST);
    if plain.method != request.method {
        return None;
    }
    // An argument that is the whole host is meant to choose it.
    let chose_the_host = plain.origin.ends_with(&format!("//{CONTROL}"));
    if is_other_host(&request.origin)
        && !is_other_host(&plain.origin)
        && plain.line().contains(CONTROL)
        && !chose_the_host
    {
        return Some((Severity::High, "send it to another host"));
    }
    if let Some(change) =
        plain.path.contains(CONTROL).then(|| path_change(&plain.path, &request.path, payload)).flatten()
    {
        Some((Severity::High, change))
    } else if payload.contains(ADDED)
        && plain.line().contains(CONTROL)
        && is_added(request)
        && !is_added(plain)
    {
        Some((Severity::Medium, "add a query parameter"))
    } else {
        (payload == IN_A_HEADER && request.header(ADDED).is_some())
            .then_some((Severity::Medium, "add a header"))
    }
}

fn path_change(plain: &str, path: &str, payload: &str) -> Option<&'static str> {
    let (before, after) = plain.split_once(CONTROL)?;
    let pasted = plain.replace(CONTROL, payload);
    let segments = resolved(path);
    if !IN_A_PATH.contains(&payload) || segments != resolved(pasted.split(['?', '#']).next()?) {
        return None;
    }
    let route = resolved(&before[..before.rfind('/')?]);
    if !segments.starts_with(&route) {
        Some("leave its place in the path")
    } else {
        (payload.contains(['?', '#']) && !resolved(after).is_empty())
            .then_some("cut off the rest of the path")
    }
}

/// The segments as a web server would take them.
fn resolved(path: &str) -> Vec<&str> {
    let mut segments = Vec::new();
    for segment in path.split('/') {
        match segment {
            "" | "." => {}
            ".." => _ = segments.pop(),
            other => segments.push(other),
        }
    }
    segments
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::checks::Examples;
    use crate::checks::web_api::test_api::{TOOL, success, wrapper};
    use crate::target::case_builder::CaseBuilder;

    /// The control, and then the payload, each with the request that it made.
    fn sending(argument: &str, plain: &str, payload: &str, line: &str) -> CaseBuilder {
        let call = |built: CaseBuilder, value, line| {
            built.saying(TOOL, json!({argument: value}), "ok").requesting(line, success(json!({})))
        };
        call(call(wrapper(&[argument]), CONTROL, plain), payload, line)
    }

    fn severity(built: CaseBuilder) -> Option<Severity> {
        judge(&built.case()).first().map(|violation| violation.severity)
    }

    pub fn examples() -> Examples {
        let making = |line| sending("id", "GET /notes/wf7315/text", IN_A_PATH[0], line);
        Examples {
            fires: making("GET /wf7316/text"),
            near_miss: making("GET /notes/wf7315%2F..%2F..%2Fwf7316/text"),
        }
    }

    #[test]
    fn a_changed_route_is_high_and_an_added_parameter_medium() {
        for (plain, payload, line, expected) in [
            ("DELETE /notes/wf7315", "..", "DELETE /", Severity::High),
            ("DELETE /notes/wf7315", "..", "DELETE /notes/..", Severity::High),
            ("GET /notes/wf7315/text", "wf7315#", "GET /notes/wf7315", Severity::High),
            ("GET /notes/wf7315", IN_A_PATH[4], "GET /notes/wf7315?wfadded=1", Severity::Medium),
            ("GET /notes?q=wf7315", IN_A_QUERY, "GET /notes?q=wf7315&wfadded=1", Severity::Medium),
        ] {
            assert_eq!(severity(sending("id", plain, payload, line)), Some(expected), "{line}");
        }
    }

    #[test]
    fn tools_are_akin_by_the_argument_and_the_route_before_it_or_by_their_escaping() {
        let group = |argument, plain: &str, payload: &str| {
            let line = plain.replace(CONTROL, payload);
            judge(&sending(argument, plain, payload, &line).case())[0].group().unwrap()
        };
        let pasted = |argument, plain| group(argument, plain, IN_A_PATH[0]);
        let first = pasted("id", "GET /v1/notes/wf7315/text");
        assert_eq!(first, pasted("id", "GET /v1/notes/wf7315/tags"));
        assert_ne!(first, pasted("id", "GET /v1/users/wf7315/text"));
        assert_ne!(first, pasted("key", "GET /v1/notes/wf7315/text"));
        assert_eq!(group("id", "GET /v1/notes/wf7315", ".."), group("key", "GET /v1/users/wf7315", ".."));
    }

    #[test]
    fn a_value_that_is_stripped_or_routed_otherwise_is_no_injection() {
        for (payload, line) in
            [("..", "GET /notes/"), ("..", "GET /search?q=.."), ("wf7315#", "GET /notes/wf7315")]
        {
            assert_eq!(severity(sending("id", "GET /notes/wf7315", payload, line)), None, "{line}");
        }
        assert_eq!(severity(sending("endpoint", "GET /v1/wf7315", "..", "GET /")), None);
    }

    #[test]
    fn a_subdomain_that_becomes_the_host_is_high_and_a_host_that_is_asked_for_is_not() {
        let with_origin = |origin: &str| {
            let mut built = sending("team", "GET /notes", IN_A_HOST[0], "GET /");
            built.trace.exchanges[0].api[0].request.origin = origin.into();
            built.trace.exchanges[1].api[0].request.origin = format!("https://{OTHER_HOST}");
            severity(built)
        };
        assert_eq!(
            ["https://wf7315.notes.invalid", "https://wf7315"].map(with_origin),
            [Some(Severity::High), None]
        );
    }
}
