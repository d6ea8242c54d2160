//! Multiplies out `$ref`, `allOf`, `anyOf`, `oneOf` and `if` into alternatives that hold only plain keywords.

use std::collections::HashSet;

use serde_json::Value;

use crate::text::percent_decoded;

const MAX_ALTERNATIVES: usize = 128;
const MAX_DEPTH: usize = 24;
/// Subschemas visited for one node, so that references that fan out cannot take exponential time.
const FUEL: usize = 1000;

/// Schema objects whose own keywords must all hold.
pub type Conjunction<'s> = Vec<&'s Value>;

pub fn alternatives<'s>(root: &'s Value, schemas: &[&'s Value]) -> Vec<Conjunction<'s>> {
    let mut flattener = Flattener { root, fuel: FUEL, open: Vec::new() };
    let mut all =
        schemas.iter().fold(vec![Vec::new()], |so_far, schema| both(&so_far, &flattener.flatten(schema)));
    for parts in &mut all {
        let mut seen = HashSet::new();
        parts.retain(|part| seen.insert(std::ptr::from_ref(*part)));
    }
    all
}

struct Flattener<'s> {
    root: &'s Value,
    fuel: usize,
    /// The schemas that are being flattened. One that refers to itself adds nothing by that.
    open: Vec<&'s Value>,
}

impl<'s> Flattener<'s> {
    fn flatten(&mut self, schema: &'s Value) -> Vec<Conjunction<'s>> {
        let admits_all =
            |schema: &Value| schema == true || schema.as_object().is_some_and(|map| map.is_empty());
        if schema == false || admits_all(&schema["not"]) {
            return Vec::new();
        }
        let is_open = self.open.iter().any(|open| std::ptr::eq(*open, schema));
        if !schema.is_object() || is_open || self.open.len() > MAX_DEPTH || self.fuel == 0 {
            return vec![Vec::new()];
        }
        self.fuel -= 1;
        self.open.push(schema);
        let list = |keyword: &str| schema[keyword].as_array().into_iter().flatten();

        let references = ["$ref", "$dynamicRef", "$recursiveRef"]
            .into_iter()
            .filter_map(|keyword| resolve(self.root, schema[keyword].as_str()?));
        let dependents = list("required")
            .filter_map(Value::as_str)
            .flat_map(|name| [&schema["dependentSchemas"][name], &schema["dependencies"][name]])
            .filter(|dependent| dependent.is_object());
        let musts: Vec<&Value> = references.chain(list("allOf")).chain(dependents).collect();

        let mut result = vec![vec![schema]];
        for must in musts {
            result = both(&result, &self.flatten(must));
        }
        for keyword in ["anyOf", "oneOf"].into_iter().filter(|keyword| schema[keyword].is_array()) {
            let branches: Vec<_> = list(keyword).flat_map(|branch| self.flatten(branch)).collect();
            result = both(&result, &branches);
        }
        if let Some(condition) = schema.get("if") {
            let mut branches = both(&self.flatten(condition), &self.flatten(&schema["then"]));
            branches.extend(self.flatten(&schema["else"]));
            result = both(&result, &branches);
        }
        self.open.pop();
        result
    }
}

fn both<'s>(left: &[Conjunction<'s>], right: &[Conjunction<'s>]) -> Vec<Conjunction<'s>> {
    let pairs = left.iter().flat_map(|left| right.iter().map(move |right| [left.as_slice(), right].concat()));
    pairs.take(MAX_ALTERNATIVES).collect()
}

/// Finds a reference's target in this document. An `$id` is matched by its ending, with no regard for base
/// URIs: a wrong guess only costs a value that the validator then turns down.
fn resolve<'s>(root: &'s Value, reference: &str) -> Option<&'s Value> {
    let (address, fragment) = reference.split_once('#').unwrap_or((reference, ""));
    let address = address.trim_start_matches("./");
    let document = match address {
        "" => root,
        _ => find(root, &|schema| schema["$id"].as_str().is_some_and(|id| id.ends_with(address)))?,
    };
    if fragment.is_empty() || fragment.starts_with('/') {
        let pointer = percent_decoded(fragment);
        return find(document, &|schema| schema.pointer(&pointer).is_some())?.pointer(&pointer);
    }
    find(document, &|schema| {
        schema["$anchor"] == fragment
            || schema["$dynamicAnchor"] == fragment
            || schema["$id"].as_str().and_then(|id| id.strip_prefix('#')) == Some(fragment)
    })
}

fn find<'s>(value: &'s Value, wanted: &dyn Fn(&Value) -> bool) -> Option<&'s Value> {
    match value {
        Value::Object(_) if wanted(value) => Some(value),
        Value::Object(members) => members.values().find_map(|member| find(member, wanted)),
        Value::Array(items) => items.iter().find_map(|item| find(item, wanted)),
        _ => None,
    }
}
