use std::collections::BTreeSet;

use serde_json::json;

use super::dice::seeded_bytes;
use super::*;

fn compiled(schema: Value) -> Schema {
    Schema::compile(&schema).unwrap()
}

fn plainest(schema: &Schema) -> Value {
    schema.generate(&mut Unstructured::new(&[]), Mode::Mixed, &mut ()).unwrap()
}

fn values(schema: &Schema, mode: Mode, count: u64) -> Vec<Value> {
    let generate = |seed| {
        let bytes = seeded_bytes(seed, (seed % 16 * 16) as usize);
        schema.generate(&mut Unstructured::new(&bytes), mode, &mut ()).unwrap()
    };
    (0..count).map(generate).collect()
}

fn with_property(name: &str, property: Value) -> Schema {
    compiled(json!({"type": "object", "properties": {name: property}, "required": [name]}))
}

/// Each of these has many valid values.
fn varied_schemas() -> Vec<Value> {
    let tree = json!({"type": "object", "required": ["name", "children"], "properties": {
        "name": {"type": "string"}, "children": {"type": "array", "items": {"$ref": "#/$defs/tree"}}}});
    let variant = |tag: &str, field: &str| {
        json!({"type": "object", "additionalProperties": false, "required": ["type", field],
            "properties": {"type": {"const": tag}, field: {"type": "integer"}}})
    };
    vec![
        json!({"$defs": {"tree": tree}, "$ref": "#/$defs/tree"}),
        json!({"required": ["next"], "properties": {"n": {"type": "integer"}, "next": {"anyOf": [{"$ref": "#"}, {"type": "null"}]}}, "type": "object"}),
        json!({"oneOf": [variant("circle", "radius"), variant("square", "side")]}),
        json!({"allOf": [{"type": "integer", "minimum": 100}, {"exclusiveMaximum": 900, "multipleOf": 7}]}),
        json!({"type": "number", "exclusiveMinimum": 0, "maximum": 1}),
        json!({"type": "number", "multipleOf": 0.1}),
        json!({"type": "string", "pattern": r"^[A-Z]{2,5}-\d+$"}),
        json!({"type": "string", "pattern": r"^(?=.*[A-Z])(?=.*\d)(?!.*\s).{8,}$"}),
        json!({"type": "string", "pattern": r"^[\w.-]+$", "minLength": 40, "maxLength": 44}),
        json!({"type": "array", "items": {"type": "integer"}, "minItems": 5, "uniqueItems": true}),
        json!({"type": "array", "prefixItems": [{"type": "string"}, {"type": "boolean"}], "items": false, "minItems": 2}),
        json!({"$schema": "http://json-schema.org/draft-07/schema#", "type": "array",
            "items": [{"type": "number"}, {"$ref": "#/items/0"}], "additionalItems": false}),
        json!({"type": "array", "contains": {"type": "integer", "minimum": 50}}),
        json!({"type": "object", "additionalProperties": {"type": "integer"}, "minProperties": 2}),
        json!({"type": "object", "patternProperties": {"^x-[a-z]+$": {"type": "string"}}, "additionalProperties": false}),
        json!({"type": "object", "properties": {"a": {"type": "integer"}, "b": {}}, "dependentRequired": {"a": ["b"]}}),
        json!({"type": "object", "required": ["kind"], "properties": {"kind": {"enum": ["a", "b"]}},
            "if": {"properties": {"kind": {"const": "a"}}}, "then": {"required": ["size"]}}),
        json!({"type": "string", "not": {"enum": ["alpha", "beta"]}}),
    ]
}

#[test]
fn conforming_values_validate_and_vary() {
    for source in varied_schemas() {
        let schema = compiled(source.clone());
        let values = values(&schema, Mode::Conform, 100);
        for value in &values {
            assert_eq!(schema.first_mismatch(value), None, "{value} for {source}");
        }
        let distinct: BTreeSet<String> = values.iter().map(Value::to_string).collect();
        assert!(distinct.len() >= 10, "only {distinct:?} for {source}");
    }
}

#[test]
fn any_bytes_decode_in_every_mode_and_at_every_slot() {
    for source in varied_schemas() {
        let schema = compiled(source);
        values(&schema, Mode::Adversarial, 60);
        for (seed, slot) in schema.slots().iter().enumerate() {
            let bytes = seeded_bytes(seed as u64, 64);
            let value =
                schema.generate_at(&slot.pointer, &mut Unstructured::new(&bytes), Mode::Mixed, &mut ());
            assert!(value.is_some(), "{} of {schema:?}", slot.pointer);
        }
    }
}

#[test]
fn any_json_is_survived_as_a_schema() {
    let keywords = "type properties items prefixItems required enum $ref anyOf allOf not if pattern minimum \
        multipleOf minLength minItems minProperties contains minContains propertyNames patternProperties default";
    fn junk(u: &mut Unstructured, keywords: &[&str], depth: usize) -> Value {
        match u.below(if depth == 0 { 1 } else { 4 }) {
            0 => u.among([
                json!("#"),
                json!("array"),
                json!("object"),
                json!("(["),
                json!(1e300),
                json!(-1),
                json!(3),
                json!(true),
            ]),
            1 => (0..u.below(3)).map(|_| junk(u, keywords, depth - 1)).collect(),
            _ => {
                (0..u.below(5)).map(|_| (*u.pick(keywords).unwrap(), junk(u, keywords, depth - 1))).collect()
            }
        }
    }
    let keywords: Vec<&str> = keywords.split_whitespace().collect();
    let usable = (0..300).filter(|seed| {
        let bytes = seeded_bytes(*seed, 400);
        let u = &mut Unstructured::new(&bytes);
        let schema = Schema::lenient(&junk(u, &keywords, 3));
        schema.generate(u, Mode::Adversarial, &mut ()).is_ok()
    });
    assert!(usable.count() > 200);
}

#[test]
fn no_bytes_give_the_plainest_useful_value() {
    let schema = compiled(
        json!({"type": "object", "required": ["title", "tags", "zone", "when", "count"], "properties": {
            "title": {"type": "string"},
            "tags": {"type": "array", "items": {"type": "string"}},
            "zone": {"type": "string", "description": "The user's IANA name (e.g., 'Asia/Tokyo')"},
            "when": {"anyOf": [{"type": "null"}, {"type": "string", "format": "date"}]},
            "count": {"type": "integer", "minimum": 3},
            "note": {"type": "string"},
        }}),
    );
    let expected =
        json!({"title": "alpha", "tags": ["alpha"], "zone": "Asia/Tokyo", "when": "2024-01-15", "count": 3});
    assert_eq!(plainest(&schema), expected);
    assert_eq!(plainest(&Schema::lenient(&Value::Null)), json!({}));
}

#[test]
fn adversarial_values_are_objects_that_mostly_break_the_schema() {
    let schema = compiled(json!({"type": "object", "additionalProperties": false, "required": ["a", "b"],
        "properties": {"a": {"type": "string", "maxLength": 9}, "b": {"type": "integer", "minimum": 0}}}));
    let invalid = |mode| values(&schema, mode, 400).iter().filter(|value| !schema.is_valid(value)).count();
    assert!(invalid(Mode::Adversarial) > 220);
    assert!((30..160).contains(&invalid(Mode::Mixed)));
    let all = values(&schema, Mode::Adversarial, 1500);
    assert!(all.iter().all(Value::is_object));
    let text = Value::from(all).to_string();
    for expected in ["$repeat", "$verbatim", "__proto__", r"\u0000", r#""b":-1"#, "%s"] {
        assert!(text.contains(expected), "{expected}");
    }
}

#[test]
fn an_impossible_or_broken_schema_names_its_cause() {
    let endless = compiled(json!({"type": "object", "required": ["a"], "properties": {"a": {"$ref": "#"}}}));
    let huge = compiled(json!({"type": "array", "minItems": 1_000_000_000}));
    for schema in [endless, huge, with_property("n", json!({"type": "integer", "minimum": 2, "maximum": 1}))]
    {
        let outcome = schema.generate(&mut Unstructured::new(&[]), Mode::Conform, &mut ());
        assert!(matches!(outcome, Err(Unusable::Unsatisfiable(_))), "{outcome:?}");
    }
    let remote = json!({"$ref": "http://wallfacer.invalid/a.json"});
    assert!(matches!(Schema::compile(&remote), Err(Unusable::Unresolved(_))));

    let faulty = json!({"required": ["a"], "properties": {"a": {"type": "string", "required": true}}});
    assert!(Schema::compile(&faulty).unwrap_err().to_string().contains("/properties/a/required"));
    assert_eq!(plainest(&Schema::lenient(&faulty)), json!({"a": "alpha"}));
}

#[test]
fn a_schema_that_asks_for_endless_work_is_given_up() {
    let long_text = json!({"type": "string", "minLength": 60_000});
    let never_short_enough = json!({"type": "string", "pattern": r"^[b-c]{2333}\d+$", "maxLength": 9});
    for greedy in [long_text.clone(), never_short_enough] {
        let schema = compiled(json!({"type": "array", "minItems": 4000, "items": greedy}));
        assert!(matches!(schema.witness(), Err(Unusable::Unsatisfiable(_))));
    }
    let two_texts = plainest(&compiled(json!({"type": "array", "minItems": 2, "items": long_text})));
    assert_eq!(two_texts[1].as_str().map(str::len), Some(60_000));
}

#[test]
fn a_schema_that_includes_itself_is_read_once() {
    let branches = json!([{"$ref": "#"}, {"$ref": "#"}, {"required": ["a"]}]);
    let schema = Schema::lenient(&json!({"type": "object", "anyOf": branches}));
    assert_eq!(schema.graph().node(Graph::ROOT).forms.len(), 3);
}

#[test]
fn a_recursive_union_of_many_variants_has_its_slots() {
    let variant = |operator| json!({"type": "object", "properties": {"op": {"const": operator}, "left": {"$ref": "#"}, "right": {"$ref": "#"}}});
    let schema = compiled(json!({"anyOf": (0..14).map(variant).collect::<Vec<_>>()}));
    assert_eq!(schema.slot_at("/left/right/op").unwrap().examples.len(), 14);
    assert!(values(&schema, Mode::Conform, 20).iter().all(|value| schema.is_valid(value)));
}

#[test]
fn references_that_multiply_are_kept_from_the_validator() {
    let itself = vec![json!({"$ref": "#"}); 6];
    let multiplying = json!({"type": "object", "allOf": itself, "anyOf": itself});
    assert!(matches!(Schema::compile(&multiplying), Err(Unusable::TooLarge)));
    assert!(plainest(&Schema::lenient(&multiplying)).is_object());

    let wide: Vec<_> = (0..2000).map(|number| json!({"const": number})).collect();
    let schema = compiled(json!({"$defs": {"code": {"oneOf": wide}}, "$ref": "#/$defs/code"}));
    assert!(schema.is_valid(&json!(1999)) && !schema.is_valid(&json!(2000)));
}

#[test]
fn a_pattern_that_only_a_forgiving_engine_reads_is_still_met() {
    let schema = Schema::lenient(&json!({"type": "string", "pattern": r"^id:[\w-.]{3}\Z"}));
    let value = plainest(&schema);
    assert!(value.as_str().is_some_and(|text| text.len() == 6 && text.starts_with("id:")), "{value}");
}

#[test]
fn a_mismatch_is_located_and_short() {
    let schema = with_property("a", json!({"type": "integer"}));
    let mismatch = schema.first_mismatch(&json!({"a": "x".repeat(10_000)})).unwrap();
    assert_eq!((&*mismatch.instance_path, &*mismatch.schema_path), ("/a", "/properties/a/type"));
    assert!(mismatch.message.len() < 200 && mismatch.message.ends_with("\"integer\""), "{mismatch}");
    assert!(with_property("a", json!({"format": "email"})).is_valid(&json!({"a": "no"})));
}

fn nested() -> Schema {
    compiled(json!({"type": "object", "properties": {"edits": {"type": "array", "items": {
        "type": "object", "required": ["old"],
        "properties": {"old": {"type": "string"}, "file/path": {"type": ["string", "null"]}}}}}}))
}

#[test]
fn slots_cover_every_depth_and_any_index() {
    let schema = nested();
    let pointers: Vec<&str> = schema.slots().iter().map(|slot| slot.pointer.as_str()).collect();
    assert_eq!(pointers, ["/edits", "/edits/0", "/edits/0/old", "/edits/0/file~1path"]);
    let slot = schema.slot_at("/edits/7/file~1path").unwrap();
    assert_eq!((slot.kind, slot.role, slot.required), (Kind::String, Role::Path, false));
    assert_eq!(schema.slot_at("/edits/7/missing"), None);
}

#[test]
fn setting_creates_parents_with_their_required_members() {
    let mut instance = json!({});
    nested().set(&mut instance, "/edits/0/file~1path", json!("x"));
    assert_eq!(instance, json!({"edits": [{"old": "alpha", "file/path": "x"}]}));
    nested().set(&mut instance, "/edits/5/old", json!("y"));
    assert_eq!(instance["edits"][1], json!({"old": "y"}));
}

#[test]
fn a_hint_is_taken_if_it_fits_or_is_a_template() {
    struct Always(Value);
    impl Hints for Always {
        fn suggest(&mut self, _: &Slot, _: &mut Unstructured) -> Option<Value> {
            Some(self.0.clone())
        }
    }
    let schema = with_property("a", json!({"type": "string", "maxLength": 5}));
    let given =
        |hint| schema.generate(&mut Unstructured::new(&[]), Mode::Conform, &mut Always(hint)).unwrap();
    for taken in [json!("fits"), json!("{{wf.root0}}/a"), json!({"$result": {"step": 0, "path": "/id"}})] {
        assert_eq!(given(taken.clone())["a"], taken);
    }
    for refused in [json!("too long"), json!(7)] {
        assert_eq!(given(refused)["a"], "alpha");
    }
}

#[test]
fn roles_come_from_names_formats_and_descriptions() {
    let role = |name, description| Role::guess(name, Kind::String, "", description);
    assert_eq!(role("outputDirectories", ""), Role::Path);
    assert_eq!(role("table_name", ""), Role::Table);
    assert_eq!(role("file_id", ""), Role::Id);
    assert_eq!(role("nextPageToken", ""), Role::Cursor);
    assert_eq!(role("api_key", ""), Role::Secret);
    assert_eq!(role("query", "A SQL statement"), Role::Sql);
    assert_eq!(role("query", "Words to look for"), Role::Other);
    assert_eq!(role("content", "Text to write to the path"), Role::Other);
    assert_eq!(Role::guess("timeout_ms", Kind::Integer, "", ""), Role::Delay);
    assert_eq!(Role::guess("second_number", Kind::Integer, "", ""), Role::Other);
    assert_eq!(Role::guess("second", Kind::Integer, "", ""), Role::Other);
    assert_eq!(Role::guess("use_url", Kind::Boolean, "", ""), Role::Other);
    assert_eq!(Role::guess("page", Kind::String, "uri", ""), Role::Url);
}

#[test]
fn waits_are_always_given_and_tiny() {
    let schema =
        compiled(json!({"type": "object", "properties": {"duration": {"type": "number", "default": 30}}}));
    assert!(values(&schema, Mode::Conform, 50).iter().all(|value| value["duration"].is_number()));
    for value in values(&schema, Mode::Adversarial, 300) {
        assert!(value["duration"].as_f64().is_none_or(|seconds| seconds <= 0.01), "{value}");
    }
}

#[test]
fn dangerous_examples_are_not_used() {
    let schema = compiled(json!({"type": "object", "required": ["command", "path", "text"], "properties": {
        "command": {"type": "string", "default": "make clean"},
        "path": {"type": "string", "description": "such as '/srv/data' or 'docs/a.md'"},
        "text": {"type": "string", "examples": ["DROP TABLE users", "/etc/passwd"]},
    }}));
    let text = Value::from(values(&schema, Mode::Mixed, 200)).to_string();
    assert!(text.contains("docs/a.md"));
    for dangerous in ["make clean", "/srv/data", "DROP", "passwd"] {
        assert!(!text.contains(dangerous), "{dangerous}");
    }
}

/// Run with `JSON_SCHEMA_SUITE` set to a folder of the official JSON-Schema-Test-Suite, such as its
/// `tests/draft2020-12`.
#[test]
#[ignore = "needs a copy of the JSON Schema test suite"]
fn most_of_the_official_suite_is_satisfied() {
    let folder = std::env::var("JSON_SCHEMA_SUITE").expect("JSON_SCHEMA_SUITE names the folder");
    let (mut satisfied, mut total) = (0, 0);
    for path in std::fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()) {
        let Ok(groups) = serde_json::from_slice::<Vec<Value>>(&std::fs::read(&path).unwrap_or_default())
        else {
            continue;
        };
        for group in groups {
            let has_instance = group["tests"].as_array().unwrap().iter().any(|test| test["valid"] == true);
            let schema = Schema::compile(&group["schema"]);
            if !has_instance || matches!(schema, Err(Unusable::Unresolved(_) | Unusable::TooLarge)) {
                continue;
            }
            let bytes = seeded_bytes(total, 128);
            let outcome = schema.and_then(|schema| {
                Ok(schema.is_valid(&schema.generate(
                    &mut Unstructured::new(&bytes),
                    Mode::Conform,
                    &mut (),
                )?))
            });
            total += 1;
            match outcome {
                Ok(true) => satisfied += 1,
                other => println!("{}: {}: {other:?}", path.display(), group["description"]),
            }
        }
    }
    println!("{satisfied} of {total} schemas satisfied");
    assert!(total > 0 && satisfied * 100 >= total * 95);
}
