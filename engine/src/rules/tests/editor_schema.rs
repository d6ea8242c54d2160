//! Keeps the JSON Schema for editors in step with the loader.

use std::collections::BTreeSet;

use super::super::assertion::KINDS;
use super::super::fixture::{CALL_FIXTURE_KEYS, SEQUENCE_FIXTURE_KEYS};
use super::super::generator::TYPES;
use super::super::load::{FILE_KEYS, METADATA_KEYS};
use super::super::rule::APPLY_KEYS;
use super::super::selector::{ARGUMENT_KEYS, ARGUMENT_ROLES, HINTS, NAMING_KEYS, TOOL_KEYS, TOOL_ROLES};
use super::super::step::{CALL_KEYS, STEP_KEYS};
use super::*;
use crate::schema::Schema;

fn schema() -> Value {
    let path = concat!(env!("CARGO_MANIFEST_DIR"), "/../docs/schemas/rules.schema.json");
    serde_json::from_slice(&std::fs::read(path).unwrap()).unwrap()
}

#[test]
fn it_has_exactly_the_keys_and_words_that_the_loader_takes() {
    let schema = schema();
    let definitions = &schema["definitions"];
    let same_keys = |object: &Value, groups: &[&[&str]]| {
        let listed: BTreeSet<_> =
            object["properties"].as_object().unwrap().keys().map(String::as_str).collect();
        assert_eq!(listed, groups.concat().into_iter().chain(["description"]).collect());
    };
    same_keys(&schema, &[&FILE_KEYS]);
    for form in Form::IN_FILES {
        same_keys(&definitions[form.section()], &[&form.keys()]);
    }
    same_keys(&definitions["metadata"], &[&METADATA_KEYS]);
    same_keys(&definitions["parameter"], &[&parameters::KEYS]);
    same_keys(&definitions["apply"], &[&CALL_KEYS, &APPLY_KEYS]);
    same_keys(&definitions["step"], &[&CALL_KEYS, &STEP_KEYS]);
    same_keys(&definitions["tool"], &[&NAMING_KEYS, &TOOL_KEYS]);
    same_keys(&definitions["annotations"], &[&HINTS]);
    same_keys(&definitions["argument"], &[&NAMING_KEYS, &ARGUMENT_KEYS]);
    same_keys(&definitions["assertion"], &[&["kind", "message"], &KINDS.map(|(_, keys)| keys).concat()]);
    same_keys(&definitions["generator"], &[&["type"], &TYPES.map(|(_, keys)| keys).concat()]);
    same_keys(&definitions["call_fixture"], &[&CALL_FIXTURE_KEYS]);
    same_keys(&definitions["sequence_fixture"], &[&SEQUENCE_FIXTURE_KEYS]);

    let words =
        |definition: &str, rest: &str| definitions[definition]["properties"].pointer(rest).cloned().unwrap();
    assert_eq!(words("assertion", "/kind/enum"), json!(KINDS.map(|(kind, _)| kind)));
    assert_eq!(words("generator", "/type/enum"), json!(TYPES.map(|(name, _)| name)));
    assert_eq!(words("tool", "/role/anyOf/0/enum"), json!(TOOL_ROLES.map(|(role, _)| role)));
    assert_eq!(words("argument", "/role/anyOf/0/enum"), json!(ARGUMENT_ROLES.map(|(role, _)| role)));
}

#[test]
fn it_accepts_every_pack_and_refuses_an_incomplete_assertion() {
    let schema = Schema::compile(&schema()).unwrap();
    let mismatch =
        |text| schema.first_mismatch(&yaml::parse(text).ok().unwrap()).map(|found| found.to_string());
    for (name, text) in PACKS {
        assert_eq!(mismatch(text), None, "{name}");
    }
    assert!(
        mismatch("version: 3\ninvariants: [{name: a, tool: b, assert: [{kind: equals, lhs: 1}]}]").is_some()
    );
}
