//! The shape of a tool's replies, learned from examples, as a rule that a later version of the server must keep.

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::instance::{Binding, Instance};
use super::node::Node;
use super::rule::{Form, ONLY_TOOL, Rule};
use crate::base::json::visit;
use crate::import;
use crate::model::program::Program;
use crate::model::trace::Exchange;
use crate::redact::Redactor;
use crate::resolve::record::{data, declined};

const FORMAT_VERSION: u32 = 1;
const MAX_DEPTH: usize = 12;
const MAX_PROPERTIES: usize = 200;

/// What `differential --learn` stores for one tool.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Learned {
    /// 0 for a file of `mcp-wallfacer`, which is a bare schema of `structuredContent`.
    pub format_version: u32,
    pub tool: String,
    pub schema: Value,
    /// Some replies held no JSON object or list, so a later one need not either.
    pub sometimes_text: bool,
    /// The calls whose replies were seen. Other arguments might rightly give another shape.
    pub programs: Vec<Program>,
}

impl Learned {
    /// `last_calls` are what came of the programs' last steps.
    pub fn infer(tool: &str, programs: Vec<Program>, last_calls: &[Exchange], redactor: &Redactor) -> Self {
        let successes: Vec<_> = last_calls.iter().filter(|exchange| !declined(exchange)).collect();
        let samples: Vec<_> = successes
            .iter()
            .filter_map(|exchange| data(exchange))
            .filter(|data| data.is_object() || data.is_array())
            .collect();
        let mut sent = BTreeSet::new();
        for exchange in &successes {
            visit(&exchange.sent, &mut |_, value| sent.extend(value.as_str().map(str::to_owned)));
        }
        // A key that has a digit, that we sent as a value, or that is a secret, is data and not part of the shape.
        let is_field = |key: &str| {
            !key.contains(|letter: char| letter.is_ascii_digit())
                && !sent.contains(key)
                && !redactor.holds_secret(key)
        };
        Self {
            format_version: FORMAT_VERSION,
            tool: tool.to_owned(),
            schema: infer(&samples.iter().collect::<Vec<_>>(), &is_field, MAX_DEPTH),
            sometimes_text: samples.is_empty() || samples.len() < successes.len(),
            programs,
        }
    }

    /// Whether any reply held JSON. The calls of the other tools are kept for the state that they build.
    pub fn has_shape(&self) -> bool {
        self.schema != json!({})
    }

    pub fn parse(tool: &str, bytes: &[u8]) -> Result<Self, String> {
        let stored: Value = serde_json::from_slice(bytes).map_err(|error| error.to_string())?;
        let record = match stored["format_version"].as_u64() {
            None => import::learned_schema(tool, stored),
            Some(version) if version > FORMAT_VERSION.into() => {
                return Err(format!("it has format version {version}, which only a newer wallfacer reads"));
            }
            Some(_) => stored,
        };
        serde_json::from_value(record).map_err(|error| error.to_string())
    }

    /// The rule that judges the last call of a program.
    pub fn instance(&self) -> Result<Instance, String> {
        let is_imported = self.format_version == import::FORMAT_VERSION;
        let path = if is_imported { "$.response.structuredContent" } else { "$.data" };
        let mut assume = vec![json!({"kind": "equals", "lhs": "$.declined", "rhs": false})];
        if self.sometimes_text {
            assume.push(
                json!({"kind": "matches_schema", "path": path, "schema": {"type": ["object", "array"]}}),
            );
        }
        let source = json!({
            "name": "drift",
            "description": "The reply no longer has the shape that `differential --learn` stored.",
            "tool": self.tool,
            "input": "working",
            "when": "ok",
            "assume": assume,
            "assert": [{"kind": "matches_schema", "path": path, "schema": self.schema}],
        });
        let rule = Rule::compile(Form::Drift, &Node::root(&source), &Rc::default())
            .map_err(|mistake| mistake.message)?;
        let binding = Binding { alias: ONLY_TOOL.into(), tool: self.tool.clone(), takes: Vec::new() };
        Ok(Instance { rule, bindings: vec![binding] })
    }
}

/// A schema that all the samples satisfy. It allows new members, and anything where only null was seen.
fn infer(samples: &[&Value], is_field: &dyn Fn(&str) -> bool, depth: usize) -> Value {
    if depth == 0 || samples.iter().all(|sample| sample.is_null()) {
        return json!({});
    }
    let types: BTreeSet<_> = samples.iter().map(|sample| type_name(sample)).collect();
    let mut schema = if types.len() == 1 { json!({"type": types.first()}) } else { json!({"type": types}) };

    let items: Vec<_> = samples.iter().filter_map(|sample| sample.as_array()).flatten().collect();
    if !items.is_empty() {
        schema["items"] = infer(&items, is_field, depth - 1);
    }
    let objects: Vec<_> = samples.iter().filter_map(|sample| sample.as_object()).collect();
    let mut members: BTreeMap<&str, Vec<&Value>> = BTreeMap::new();
    for (key, value) in objects.iter().copied().flatten() {
        members.entry(key).or_default().push(value);
    }
    let fields: Vec<_> = members.iter().filter(|(key, _)| is_field(key)).take(MAX_PROPERTIES).collect();
    if !fields.is_empty() {
        let always = fields.iter().filter(|(_, values)| values.len() == objects.len());
        schema["required"] = always.map(|(key, _)| **key).collect();
        schema["properties"] =
            fields.iter().map(|(key, values)| (**key, infer(values, is_field, depth - 1))).collect();
    }
    schema
}

fn type_name(value: &Value) -> &'static str {
    match value {
        Value::Null => "null",
        Value::Bool(_) => "boolean",
        Value::Number(_) => "number",
        Value::String(_) => "string",
        Value::Array(_) => "array",
        Value::Object(_) => "object",
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::rules::Verdict;
    use crate::target::case_builder::CaseBuilder;

    fn drifts(before: &[&str], after: &str) -> bool {
        let builder = |text| CaseBuilder::default().saying("get", json!({"key": "pear"}), text);
        let seen: Vec<_> = before.iter().flat_map(|text| builder(text).trace.exchanges).collect();
        let stored =
            serde_json::to_vec(&Learned::infer("get", Vec::new(), &seen, &Redactor::default())).unwrap();
        let instance = Learned::parse("get", &stored).unwrap().instance().unwrap();
        matches!(instance.verdict(&builder(after).case()), Verdict::Broken(_))
    }

    #[test]
    fn a_secret_that_is_a_key_is_not_learned() {
        let mut redactor = Redactor::default();
        redactor.add("swordfish");
        let builder = CaseBuilder::default().saying("get", json!({}), r#"{"swordfish": 1, "count": 1}"#);
        let learned = Learned::infer("get", Vec::new(), &builder.trace.exchanges, &redactor);
        assert_eq!(learned.schema["required"], json!(["count"]));
    }

    #[test]
    fn a_lost_member_or_a_changed_type_is_drift() {
        let before = [r#"{"id": 1, "tags": [{"name": "a"}]}"#];
        assert!(drifts(&before, r#"{"tags": []}"#));
        assert!(drifts(&before, r#"{"id": "1", "tags": []}"#));
        assert!(drifts(&before, r#"{"id": 1, "tags": [{"label": "a"}]}"#));
        assert!(drifts(&before, "plain words"));
    }

    #[test]
    fn what_the_samples_left_open_is_no_drift() {
        let before = [
            r#"{"id": 1, "note": "a", "due": null, "u7": 1, "pear": 1}"#,
            r#"{"id": 2, "due": null, "u7": 1, "pear": 1}"#,
        ];
        assert!(!drifts(&before, r#"{"id": 1.5, "due": "today", "new": true}"#));
        assert!(!drifts(&["[1]", "nothing found"], "nothing found"));
    }

    #[test]
    fn a_newer_store_is_refused_and_a_bare_schema_is_read() {
        assert!(Learned::parse("a", br#"{"format_version": 9}"#).unwrap_err().contains("newer"));
        assert_eq!(Learned::parse("a", br#"{"type": "object"}"#).unwrap().schema, json!({"type": "object"}));
    }
}
