//! Keeps `docs/schemas/config.schema.json`, which editors use, in step with [`Config`].

use std::fs;
use std::path::Path;

use serde_json::{Value, json};
use wallfacer_engine::model::revision::Revision;
use wallfacer_engine::schema::Schema;

use super::Config;

fn read(path: &str) -> String {
    fs::read_to_string(Path::new(env!("CARGO_MANIFEST_DIR")).join("..").join(path)).unwrap()
}

fn schema() -> Value {
    serde_json::from_str(&read("docs/schemas/config.schema.json")).unwrap()
}

fn assert_same_keys(schema: &Value, defaults: &Value) {
    let keys =
        |map: &Value| map.as_object().into_iter().flatten().map(|(key, _)| key.clone()).collect::<Vec<_>>();
    assert_eq!(keys(&schema["properties"]), keys(defaults), "update docs/schemas/config.schema.json");
    keys(defaults).iter().for_each(|key| assert_same_keys(&schema["properties"][key], &defaults[key]));
}

#[test]
fn it_has_the_keys_of_the_config() {
    assert_same_keys(&schema(), &json!(Config::default()));
    assert_eq!(schema()["properties"]["target"]["properties"]["revision"]["enum"], json!(Revision::ALL));
}

#[test]
fn it_accepts_an_example_and_refuses_a_misspelt_key() {
    let schema = Schema::compile(&schema()).unwrap();
    let is_valid = |text: &str| schema.is_valid(&toml::from_str(text).unwrap());
    let example = read("examples/python_server/wallfacer.toml");
    assert!(is_valid(&example));
    assert!(!is_valid(&example.replace("command", "comand")));
}
