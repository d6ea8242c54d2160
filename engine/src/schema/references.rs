//! Follows references within one schema document.

use std::collections::HashMap;

use serde_json::Value;

use crate::base::json;
use crate::base::uri;

pub const KEYWORDS: [&str; 3] = ["$ref", "$dynamicRef", "$recursiveRef"];
/// The other keywords whose subschemas apply to the very same value.
const COMBINATORS: [&str; 7] = ["allOf", "anyOf", "oneOf", "not", "if", "then", "else"];
const MAX_DEPTH: usize = 32;
const MAX_VISITS: usize = 100_000;

/// Whether references that fan out, or lead in a circle, put exponentially many subschemas on one value.
/// A validator visits them all.
pub fn fan_out_without_bound(root: &Value) -> bool {
    let mut references = Vec::new();
    json::visit(root, &mut |_, node| references.extend(references_in(node).map(str::to_owned)));
    references.sort_unstable();
    references.dedup();
    let targets: HashMap<&str, &Value> = references
        .iter()
        .filter_map(|reference| Some((reference.as_str(), resolve(root, reference)?)))
        .collect();
    targets.values().any(|target| {
        let mut pending = vec![(*target, 0)];
        for _ in 0..MAX_VISITS {
            let Some((schema, depth)) = pending.pop() else { return false };
            let referred = references_in(schema).filter_map(|reference| targets.get(reference).copied());
            let combined = (COMBINATORS.iter().filter_map(|keyword| schema.get(keyword)))
                .flat_map(|part| part.as_array().map_or(std::slice::from_ref(part), Vec::as_slice));
            pending
                .extend(referred.chain(combined).filter(|_| depth < MAX_DEPTH).map(|part| (part, depth + 1)));
        }
        true
    })
}

fn references_in(schema: &Value) -> impl Iterator<Item = &str> {
    KEYWORDS.iter().filter_map(|keyword| schema[keyword].as_str())
}

/// Finds a reference's target in this document. An `$id` is matched by its ending, with no regard for base
/// URIs: a wrong guess costs a value that the validator then turns down, or miscounts the fan-out.
pub fn resolve<'s>(root: &'s Value, reference: &str) -> Option<&'s Value> {
    let (address, fragment) = reference.split_once('#').unwrap_or((reference, ""));
    let address = address.trim_start_matches("./");
    let document = match address {
        "" => root,
        _ => find(root, &|schema| schema["$id"].as_str().is_some_and(|id| id.ends_with(address)))?,
    };
    if fragment.is_empty() || fragment.starts_with('/') {
        let pointer = uri::decoded(fragment);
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
