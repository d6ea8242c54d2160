//! `malformed-request`: an ordinary call makes a request that no API would understand as it was meant.

use serde_json::Value;

use super::api_use::{ApiUse, api_uses, is_text_of_a_form, requesting_arguments, text_slots, values_in};
use crate::base::json;
use crate::checks::argument::Argument;
use crate::checks::{Case, Detector};
use crate::model::api::ApiCall;
use crate::model::catalog::Tool;
use crate::model::program::{Program, Step};
use crate::model::violation::{Check, Violation};
use crate::schema::{Kind, Role, Slot};
use crate::search::{ApiSample, Entry, Focus};
use crate::tactics::api_experiments::{Experiments, Plan};
use crate::tactics::markers::{Context, Markers, Site};
use crate::target::Target;

/// Ordinary text with the characters that are most often encoded wrongly. It has no blank, comma or quote, at which
/// a server may have reason to split or rewrite it.
const TEXT: &str = "wf7317+é&wf";
/// Only these count as a change, since a server may also make a slug or markup of an argument.
const DAMAGE: [(&str, &str); 8] = [
    ("wf7317%2B%C3%A9%26wf", "encoded twice"),
    ("wf7317+%C3%A9&wf", "encoded twice"),
    ("wf7317 é&wf", "with its `+` read as a blank"),
    ("wf7317 é", "cut at its `&`, and with its `+` read as a blank"),
    ("wf7317+é", "cut at its `&`"),
    ("wf7317+Ã©&wf", "in the wrong character encoding"),
    ("wf7317+\u{fffd}&wf", "in the wrong character encoding"),
    ("wf7317+?&wf", "in the wrong character encoding"),
];
/// What JavaScript and Python print for a value that is missing or is no text.
const DEBRIS: [&str; 5] = ["undefined", "None", "null", "NaN", "[object Object]"];

pub const DETECTOR: Detector = Detector {
    oracle: judge,
    tactics: &[&TACTIC],
    #[cfg(test)]
    examples: tests::examples,
};

static TACTIC: Entry = Entry {
    name: "malformed-request",
    order: 10,
    weight: 20,
    focus: Focus::Tools,
    start: || {
        let in_forms = Markers::new(|_, _| None, |_, _, _| Vec::new()).probing(text_in_a_form);
        Box::new(Experiments::new(Plan::of(programs)).with_forms(in_forms))
    },
};

fn text_in_a_form(site: &Site, _: &Context) -> Vec<Program> {
    Vec::from_iter(is_text_of_a_form(site).then(|| site.trying([TEXT.into()])))
}

fn programs(tool: &Tool, sample: &ApiSample, _: &Target) -> Vec<Program> {
    let edited = |edit: &dyn Fn(&mut Value)| {
        let mut step: Step = sample.step().clone();
        step.payload_mut().into_iter().for_each(edit);
        step
    };
    let with_and_without = |slot: &Slot| {
        let with = edited(&|arguments| tool.input().set(arguments, &slot.pointer, plain_value(slot)));
        let without = edited(&|arguments| _ = json::remove(arguments, &slot.pointer));
        sample.ending_in([with, without])
    };
    let has_debris = sample
        .calls
        .iter()
        .flat_map(|call| values_in(&call.request))
        .any(|(_, value)| DEBRIS.contains(&value.as_str()));
    // What the sample gives has not yet been seen left out.
    let is_given =
        |slot: &Slot| sample.step().payload().is_some_and(|it| it.pointer(&slot.pointer).is_some());
    let is_suspect = |slot: &&Slot| {
        !slot.required && (has_debris || is_given(slot) || matches!(slot.kind, Kind::Object | Kind::Array))
    };
    let optional = tool.input().slots().iter().filter(is_suspect).take(16).map(with_and_without);
    let with_text = |slot: &Slot| {
        sample.ending_in([edited(&|arguments| tool.input().set(arguments, &slot.pointer, TEXT.into()))])
    };
    optional.chain(text_slots(tool).filter(|slot| slot.role != Role::Cursor).map(with_text)).collect()
}

fn plain_value(slot: &Slot) -> Value {
    slot.examples.iter().find(|example| !example.is_null()).cloned().unwrap_or_else(|| match slot.kind {
        Kind::Integer | Kind::Number => 7.into(),
        Kind::Boolean => true.into(),
        Kind::Array => serde_json::json!(["wf7318"]),
        Kind::Object => serde_json::json!({"key": "wf7318"}),
        Kind::String | Kind::Any => "wf7318".into(),
    })
}

fn judge(case: &Case) -> Vec<Violation> {
    let uses = api_uses(case);
    let texts = requesting_arguments(case, |text| text == TEXT);
    let damaged = texts.iter().filter_map(|argument| damaged_text(case, argument));
    damaged.chain(uses.iter().filter_map(|call| debris(call, &uses).or_else(|| breach(call)))).collect()
}

fn violation(at: &ApiUse, control: Option<usize>, cause: &str, message: String, call: &ApiCall) -> Violation {
    let violation = Violation::new(Check::MalformedRequest, at.step, &at.tool.name, cause, message);
    Violation {
        reducible: false,
        ..violation.with_details(call.to_string()).resting_on(control.into_iter().chain([at.step]))
    }
}

fn damaged_text(case: &Case, argument: &Argument) -> Option<Violation> {
    // In a URI, text that we did not encode is ambiguous.
    let is_spelled_well =
        argument.tool.is_some() || argument.exchange.sent["uri"].as_str().is_none_or(str::is_ascii);
    argument.exchange.api.iter().filter(|_| is_spelled_well).find_map(|call| {
        // Where it also arrives whole, the other form is derived from it on purpose.
        let values =
            Some(values_in(&call.request)).filter(|values| values.iter().all(|(_, value)| value != TEXT))?;
        let (place, how) = values.iter().find_map(|(place, value)| {
            Some((place, DAMAGE.iter().find(|(damaged, _)| damaged.eq_ignore_ascii_case(value))?.1))
        })?;
        let message = format!("`{}` reaches the API {how}, as {place}", argument.name());
        let violation = argument.violation(case, Check::MalformedRequest, "changed", message, "");
        Some(Violation {
            reducible: false,
            ..violation.with_details(call.to_string()).resting_on([argument.step])
        })
    })
}

/// Debris may also come of a reply that we guessed. So it counts only in the first request, and if a call that differs
/// by one argument is free of it.
fn debris(at: &ApiUse, uses: &[ApiUse]) -> Option<Violation> {
    let call = at.exchange.api.first()?;
    let is_debris = |value: &str| DEBRIS.contains(&value) && !json::mentions(&at.exchange.sent, value);
    values_in(&call.request).into_iter().filter(|(_, value)| is_debris(value)).find_map(|(place, value)| {
        at.neighbours(uses).find_map(|control| {
            let (name, is_left_out) = only_difference(&at.exchange.sent, &control.exchange.sent)?;
            let request = &control.exchange.api.first()?.request;
            let instead =
                values_in(request).into_iter().find(|(other, _)| *other == place).map(|(_, value)| value);
            // Some APIs take `null` or `None` as a value, and a server may default to that on purpose.
            let is_deliberate = at.tool.input().slot_at(&format!("/{name}")).is_some_and(|slot| {
                slot.examples.iter().any(|example| *example == value)
                    || (value == "null" && slot.description.contains("null"))
            });
            let is_shown = match is_left_out {
                true => instead.is_some_and(|instead| !DEBRIS.contains(&instead.as_str())) && !is_deliberate,
                false => value == "[object Object]" && instead.as_ref() != Some(&value),
            };
            let subject =
                if is_left_out { format!("when `{name}` is left out, it") } else { format!("`{name}`") };
            let message = format!("{subject} reaches the API as `{value}`, in {place}");
            (is_shown && request.method == call.request.method)
                .then(|| violation(at, Some(control.step), "debris", message, call))
        })
    })
}

/// The one argument in which two calls differ, and whether the first leaves it out.
fn only_difference<'a>(sent: &'a Value, other: &'a Value) -> Option<(&'a str, bool)> {
    let names =
        sent.as_object()?.keys().chain(other.as_object()?.keys().filter(|name| sent.get(name).is_none()));
    match names.filter(|name| sent.get(name) != other.get(name)).collect::<Vec<_>>()[..] {
        [name] => Some((name, sent.get(name).is_none())),
        _ => None,
    }
}

/// A request that breaks the user's OpenAPI file. Later ones may lack what an earlier, guessed reply lacked.
fn breach(at: &ApiUse) -> Option<Violation> {
    let vouched = at.exchange.api.iter().map_while(|call| Some((call, call.reply.documented.as_ref()?)));
    vouched.into_iter().find_map(|(call, required)| {
        let body = call.request.json().filter(Value::is_object);
        let lacks_parameter =
            required.query.iter().find(|name| call.request.parameters().all(|(given, _)| given != **name));
        let lacks_member =
            required.members.iter().find(|name| body.as_ref().is_some_and(|body| body.get(name).is_none()));
        let is_mistyped = |(name, kind): &(&String, &String)| {
            let given = body.as_ref().and_then(|body| body.get(name)).and_then(Kind::of);
            let given = given.map(|given| format!("{given:?}").to_lowercase());
            given.is_some_and(|given| given != **kind && !(given == "integer" && *kind == "number"))
        };
        let problem = match (lacks_parameter, lacks_member, required.types.iter().find(is_mistyped)) {
            (Some(name), ..) => format!("it lacks the query parameter `{name}`"),
            (_, Some(name), _) => format!("its body lacks `{name}`"),
            (.., Some((name, kind))) => format!("`{name}` in its body is no {kind}"),
            _ => return None,
        };
        // An empty or unusual argument may have been dropped or passed on with good reason.
        let mut is_ordinary = true;
        json::visit(&at.exchange.sent, &mut |pointer, value| {
            let is_typed = at.tool.input().slot_at(pointer).is_some_and(|slot| slot.kind != Kind::Any);
            is_ordinary &= pointer.is_empty() || (is_typed && !json::is_blank(value));
        });
        is_ordinary.then(|| {
            violation(
                at,
                None,
                "specification",
                format!("a request breaks the OpenAPI file: {problem}"),
                call,
            )
        })
    })
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::checks::Examples;
    use crate::checks::web_api::test_api::{TOOL, success, wrapper};
    use crate::model::api::{ApiReply, Requirements};
    use crate::target::case_builder::CaseBuilder;

    fn call(built: CaseBuilder, arguments: Value, line: &str) -> CaseBuilder {
        built.saying(TOOL, arguments, "ok").requesting(line, success(json!({})))
    }

    pub fn examples() -> Examples {
        let making = |line| call(wrapper(&["q"]), json!({"q": TEXT}), line);
        Examples {
            fires: making("GET /notes?q=wf7317%252B%25C3%25A9%2526wf"),
            near_miss: making("GET /notes?q=WF7317%2B%C3%A9%26wf"),
        }
    }

    #[test]
    fn a_missing_argument_that_is_printed_counts_only_beside_a_call_that_has_it() {
        let fires = |with: &str, without: &str| {
            !judge(&call(call(wrapper(&["tag"]), json!({"tag": "a"}), with), json!({}), without).case())
                .is_empty()
        };
        assert!(
            fires("GET /notes?tag=a", "GET /notes?tag=undefined")
                && fires(r#"POST /n {"tag":"a"}"#, r#"POST /n {"tag":"None"}"#)
        );
        // The team's id came from a reply of ours.
        assert!(!fires("GET /teams/undefined?tag=a", "GET /teams/undefined"));
        assert!(!fires(r#"POST /n {"tag":"a"}"#, r#"POST /n {"tag":null}"#));
    }

    #[test]
    fn a_request_is_held_to_the_specification() {
        let types = [("size".to_owned(), "number".to_owned())].into();
        let documented = Some(Requirements { query: vec!["v".into()], members: vec!["title".into()], types });
        let fires = |line| {
            let reply = ApiReply { documented: documented.clone(), ..success(json!({})) };
            !judge(&wrapper(&[]).saying(TOOL, json!({}), "ok").requesting(line, reply).case()).is_empty()
        };
        let lines = [
            r#"PUT /n?v=1 {"title":"a","size":1}"#,
            r#"PUT /n {"title":"a"}"#,
            "PUT /n?v=1 {}",
            r#"PUT /n?v=1 {"title":"a","size":"1"}"#,
        ];
        assert_eq!(lines.map(fires), [false, true, true, true]);
    }
}
