//! Says what is wrong with a program that a person wrote.

use serde::Deserialize;
use serde_json::Value;

use super::template::Directive;
use super::{Client, Closing, HttpOptions, Program, Step};
use crate::base::json;
use crate::base::text::shorten;
use crate::model::api::ApiReply;

/// Each action's key, and the key of its payload.
const ACTIONS: [(&str, Option<&str>); 8] = [
    ("call", Some("arguments")),
    ("request", Some("params")),
    ("notify", Some("params")),
    ("raw", None),
    ("cancel", None),
    ("open", None),
    ("close", None),
    ("wait_ms", None),
];
const OPTIONS: [&str; 10] =
    ["session", "parallel", "id", "answer", "extra", "http", "api", "user", "credential", "measure"];
const DIRECTIVES: [&str; 7] = ["$result", "$input", "$repeat", "$join", "$number", "$nest", "$verbatim"];

impl Program {
    /// What is wrong with a file that was meant as a program. Any other bytes are a fair input of libFuzzer's, from
    /// which calls are generated, so a mistake would otherwise run as something else.
    pub fn mistake_in(bytes: &[u8]) -> Option<String> {
        match Self::parse(bytes) {
            Ok(mut program) => program.steps.iter_mut().enumerate().find_map(|(index, step)| {
                let mistake = step.templates_mut().find_map(|template| in_template(template))?;
                Some(format!("step {index}: {mistake}"))
            }),
            Err(error) if is_meant_as_a_program(bytes) => Some(match str::from_utf8(bytes) {
                Ok(text) if !text.contains('\0') => error.to_string(),
                _ => "it is not UTF-8 text; save it as UTF-8".to_owned(),
            }),
            Err(_) => None,
        }
    }
}

/// Zero bytes are passed over, since UTF-16 has one beside each letter.
fn is_meant_as_a_program(bytes: &[u8]) -> bool {
    let start: Vec<u8> = bytes.iter().copied().filter(|byte| *byte != 0).take(4096).collect();
    let start = String::from_utf8_lossy(&start).to_lowercase();
    let is_a_finding = start.contains("\"severity\"") && start.contains("\"kind\"");
    start.contains('{')
        && !is_a_finding
        && ["step", "\"call\"", "\"tool\""].iter().any(|key| start.contains(key))
}

/// Names the mistake in a step. serde would only say that the step matches no variant.
pub(super) fn in_steps(bytes: &[u8]) -> Option<String> {
    let program: Value = serde_json::from_slice(bytes).ok()?;
    let mut steps = program["steps"].as_array()?.iter().enumerate();
    let (index, (step, error)) =
        steps.find_map(|(index, step)| Some((index, (step, Step::deserialize(step).err()?))))?;
    Some(format!("step {index}: {}", in_step(step).unwrap_or_else(|| error.to_string())))
}

fn in_step(step: &Value) -> Option<String> {
    let keys = step.as_object()?;
    let actions: Vec<_> = ACTIONS.into_iter().filter(|(action, _)| keys.contains_key(*action)).collect();
    let possible = if actions.is_empty() { &ACTIONS[..] } else { &actions };
    let own = possible.iter().flat_map(|(action, payload)| [*action].into_iter().chain(*payload));
    let known: Vec<&str> = own.chain(OPTIONS).collect();
    if let Some(key) = keys.keys().find(|key| !known.contains(&key.as_str())) {
        return Some(format!(
            "unknown key `{}`; the nearest known key is `{}`",
            shorten(key, 40),
            nearest(key, &known)
        ));
    }
    let [(action, _)] = actions[..] else {
        return Some(format!("a step has exactly one of: {}", ACTIONS.map(|(action, _)| action).join(", ")));
    };
    if let Some(Err(error)) = keys.get("http").map(HttpOptions::deserialize) {
        return Some(format!("in `http`: {error}"));
    }
    if let Some(Err(error)) = keys.get("api").map(Vec::<ApiReply>::deserialize) {
        return Some(format!("in `api`: {error}"));
    }
    let error = match action {
        "raw" => None,
        "open" => Client::deserialize(&keys[action]).err(),
        "close" => Closing::deserialize(&keys[action]).err(),
        "cancel" | "wait_ms" => u64::deserialize(&keys[action]).err(),
        _ => String::deserialize(&keys[action]).err(),
    };
    error.map(|error| format!("in `{action}`: {error}"))
}

/// A directive that cannot be read would be sent as it stands. Other keys with a `$`, such as `$ref`, are data.
fn in_template(template: &Value) -> Option<String> {
    let mut mistake = None;
    json::visit(template, &mut |_, node| {
        let only_key = node.as_object().filter(|object| object.len() == 1).and_then(|it| it.keys().next());
        let Some(key) = only_key.filter(|key| key.starts_with('$')) else { return };
        let is_meant = |directive: &&str| strsim::damerau_levenshtein(key, directive) <= 1;
        if let (true, Err(error)) =
            (key.len() < 16 && DIRECTIVES.iter().any(is_meant), Directive::deserialize(node))
        {
            mistake.get_or_insert(format!("in `{key}`: {error}"));
        }
    });
    mistake
}

fn nearest<'a>(key: &str, known: &[&'a str]) -> &'a str {
    let likeness = |candidate: &str| strsim::jaro_winkler(&shorten(key, 40).to_lowercase(), candidate);
    known.iter().max_by(|left, right| likeness(left).total_cmp(&likeness(right))).unwrap_or(&"")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_mistyped_key_is_named() {
        for (step, expected) in [
            (
                r#"{"call":"a","argumnets":{}}"#,
                "unknown key `argumnets`; the nearest known key is `arguments`",
            ),
            (r#"{"cal":"a"}"#, "the nearest known key is `call`"),
            (r#"{"call":"a","params":{}}"#, "unknown key `params`"),
            (r#"{"call":"a","wait_ms":1}"#, "exactly one of"),
            (r#"{"open":{"revison":"x"}}"#, "in `open`: unknown field `revison`"),
            (r#"{"request":"ping","http":{"anonymus":true}}"#, "in `http`: unknown field `anonymus`"),
            (r#"{"wait_ms":"5"}"#, "in `wait_ms`: invalid type"),
            (r#"{"call":"a","arguments":{"b":{"$repeat":{"of":"x","time":2}}}}"#, "unknown field `time`"),
            (r#"{"call":"a","arguments":{"b":{"$reslt":{}}}}"#, "in `$reslt`"),
        ] {
            let program = format!(r#"{{"version":1,"steps":[{{"call":"a"}},{step}]}}"#);
            let mistake = Program::mistake_in(program.as_bytes()).unwrap_or_default();
            assert!(mistake.starts_with("step 1: ") && mistake.contains(expected), "{step}: {mistake}");
        }
        for file in
            [r#"{"version":1,"step":[]}"#, "// mine\n{\"version\":1,\"steps\":[]}", "{\0\"\0s\0t\0e\0p\0s\0"]
        {
            assert!(Program::mistake_in(file.as_bytes()).is_some(), "{file}");
        }
    }

    #[test]
    fn data_and_raw_bytes_are_no_mistake() {
        let program = br#"{"version":1,"steps":[{"call":"a","arguments":{"b":{"$ref":"c"},"argumnets":1}}]}"#;
        assert_eq!([&program[..], b"\xff{\x01", b""].map(Program::mistake_in), [None, None, None]);
    }
}
