//! Multiplies out `$ref`, `allOf`, `anyOf`, `oneOf` and `if` into alternatives that hold only plain keywords.

use std::collections::HashSet;

use serde_json::Value;

use crate::schema::references::{KEYWORDS, resolve};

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

        let references =
            KEYWORDS.into_iter().filter_map(|keyword| resolve(self.root, schema[keyword].as_str()?));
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
