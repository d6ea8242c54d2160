//! A small language for the layout of a message, and the check against it.
//!
//! Unknown members are always allowed. The official JSON Schemas are not used: they are generated, and reject
//! some legal messages.

use base64::Engine;
use base64::engine::general_purpose::STANDARD_PAD_INDIFFERENT;
use serde_json::Value;

use super::{Turn, layouts};
use crate::base::json;
use crate::model::revision::Revision;
use crate::model::violation::Violation;

pub enum Layout {
    Anything,
    Text,
    Base64,
    Number,
    Integer,
    Boolean,
    OneOf(&'static [&'static str]),
    List(&'static Layout),
    /// A name that ends in `?` may be left out.
    Record(&'static [(&'static str, Layout)]),
    /// A content block, laid out according to its `type`.
    Content,
    /// A resource's `text` or `blob`.
    Contents,
}

struct Flaw<'v> {
    /// From the inside out, without indices, so that it can name the bug.
    path: Vec<&'static str>,
    problem: String,
    value: &'v Value,
    /// Stock SDKs produce it, and most clients put up with it.
    is_minor: bool,
}

/// `what` is the start of a sentence, such as "the result".
pub(super) fn judge(turn: &Turn, what: &str, layout: &Layout, value: &Value) -> Option<Violation> {
    let mut flaws = Vec::new();
    check(layout, value, turn.exchange.revision.unwrap_or(Revision::NEWEST), &mut flaws);
    flaws.retain(|flaw| !(is_echo(turn, flaw.value) || (flaw.path.len() > 1 && had_invalid_arguments(turn))));
    let flaw = flaws.into_iter().min_by_key(|flaw| flaw.is_minor)?;
    let path: Vec<&str> = flaw.path.into_iter().rev().collect();
    let cause = match path.join(".") {
        path if path.is_empty() => format!("{what} {}", flaw.problem),
        path => format!("in {what}, `{path}` {}", flaw.problem),
    };
    Some(if flaw.is_minor { turn.should(cause, value) } else { turn.must(cause, value) })
}

fn is_echo(turn: &Turn, value: &Value) -> bool {
    let text = value.as_str().filter(|text| !text.is_empty());
    text.is_some_and(|text| turn.case.steps().any(|(_, _, exchange)| json::mentions(&exchange.sent, text)))
}

/// A server that does not validate hands a wrong type straight back, inside a content block.
pub(super) fn had_invalid_arguments(turn: &Turn) -> bool {
    let (tool, arguments) = match turn.step.tool() {
        Some(tool) => (Some(tool), &turn.exchange.sent),
        None => (turn.params()["name"].as_str(), &turn.params()["arguments"]),
    };
    match turn.method() {
        "tools/call" => tool
            .and_then(|tool| turn.case.catalog.tool(tool))
            .is_none_or(|tool| !tool.input().is_valid(arguments)),
        "prompts/get" => {
            !arguments.is_null()
                && !arguments.as_object().is_some_and(|all| all.values().all(Value::is_string))
        }
        _ => false,
    }
}

fn check<'v>(layout: &Layout, value: &'v Value, revision: Revision, flaws: &mut Vec<Flaw<'v>>) {
    let mut flaw = |problem: &str, is_minor| {
        flaws.push(Flaw { path: Vec::new(), problem: problem.into(), value, is_minor })
    };
    match (layout, value) {
        (Layout::Anything, _)
        | (Layout::Text, Value::String(_))
        | (Layout::Number, Value::Number(_))
        | (Layout::Boolean, Value::Bool(_)) => {}
        (Layout::Integer, _) if value.as_f64().is_some_and(|number| number.fract() == 0.0) => {}
        (Layout::Base64, Value::String(text)) if is_base64(text) => {}
        (Layout::OneOf(choices), Value::String(text)) if choices.contains(&text.as_str()) => {}
        (Layout::List(item), Value::Array(items)) => {
            items.iter().for_each(|value| check(item, value, revision, flaws))
        }
        (Layout::Record(fields), Value::Object(_)) => {
            fields.iter().for_each(|(name, layout)| check_member(name, layout, value, revision, flaws));
        }
        (Layout::Content, Value::Object(_)) => {
            match layouts::content(value["type"].as_str().unwrap_or_default()) {
                Some((since, layout)) => {
                    if since > revision {
                        flaw("has a type that this revision lacks", true);
                    }
                    check(layout, value, revision, flaws);
                }
                None => flaw("has no known `type`", false),
            }
        }
        (Layout::Contents, Value::Object(_)) => {
            let is_blob = !value["text"].is_string() && value.get("blob").is_some();
            check(
                if is_blob { &layouts::BLOB_CONTENTS } else { &layouts::TEXT_CONTENTS },
                value,
                revision,
                flaws,
            );
        }
        (Layout::Text, _) => flaw("is not a string", false),
        (Layout::Base64, _) => flaw("is not base64", false),
        (Layout::Number, _) => flaw("is not a number", false),
        (Layout::Integer, _) => flaw("is not an integer", false),
        (Layout::Boolean, _) => flaw("is not a boolean", false),
        (Layout::OneOf(choices), _) => flaw(&format!("is not {}", choices.join(" or ")), false),
        (Layout::List(_), _) => flaw("is not an array", false),
        (Layout::Record(_) | Layout::Content | Layout::Contents, _) => flaw("is not an object", false),
    }
}

fn check_member<'v>(
    name: &'static str,
    layout: &Layout,
    object: &'v Value,
    revision: Revision,
    flaws: &mut Vec<Flaw<'v>>,
) {
    let (name, is_optional) = name.strip_suffix('?').map_or((name, false), |name| (name, true));
    let flaw = |problem: &str| Flaw {
        path: Vec::new(),
        problem: problem.into(),
        value: object,
        is_minor: is_optional,
    };
    let before = flaws.len();
    match object.get(name) {
        None if is_optional => {}
        None => flaws.push(flaw("is missing")),
        Some(Value::Null) if is_optional => flaws.push(flaw("is null rather than left out")),
        Some(member) => check(layout, member, revision, flaws),
    }
    flaws[before..].iter_mut().for_each(|flaw| flaw.path.push(name));
}

/// Line breaks and the URL alphabet are let through: decoders take both.
fn is_base64(text: &str) -> bool {
    let standard = |byte| match byte {
        b'-' | b'_' => b'A',
        other => other,
    };
    let bytes: Vec<u8> = text.bytes().filter(|byte| !matches!(byte, b'\r' | b'\n')).map(standard).collect();
    STANDARD_PAD_INDIFFERENT.decode(bytes).is_ok()
}
