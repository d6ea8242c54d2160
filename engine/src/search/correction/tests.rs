use serde_json::json;

use super::*;
use crate::model::catalog::Catalog;
use crate::model::program::Step;
use crate::model::trace::Outcome;
use crate::target::Target;
use crate::target::case_builder::CaseBuilder;

/// The arguments of the first correction.
fn corrected(refusal: &str) -> Option<Value> {
    let text = json!({"type": "string"});
    let properties =
        json!({"path": text, "mode": text, "start_day": text, "owner": text, "team_id": text, "sql": text});
    let catalog = Catalog::of_tools([json!({"name": "plan", "inputSchema": {"properties": properties}})]);
    let (knowledge, _) = Knowledge::new(catalog, Target::default(), |_| true, &["plans/q1.ods".into()]);
    let sent = json!({"path": "a.txt", "mode": "alpha", "start_day": "beta", "sql": "SELECT 1"});
    let program = Program::from(Step::call("plan", sent.clone()));
    let exchange =
        Exchange { sent, outcome: Outcome::Error(json!({"message": refusal})), ..Exchange::default() };
    corrections(&program, &exchange, &knowledge).first()?.steps.last()?.payload().cloned()
}

#[test]
fn a_demand_is_met_in_the_argument_that_it_is_about() {
    for (refusal, name, value) in [
        ("Only .ods files are supported", "path", "plans/q1.ods"),
        ("mode must be one of: fast, slow", "mode", "fast"),
        ("'alpha' is not known. Valid options are ['fast', 'slow']", "mode", "fast"),
        ("Mode must be 'fast' or 'slow'", "mode", "fast"),
        ("mode must be fast or slow", "mode", "fast"),
        ("Invalid start day, use DD.MM.YYYY", "start_day", "15.01.2024"),
        ("time data 'beta' does not match format '%Y-%m-%d'", "start_day", "2024-01-15"),
        ("startDay is not valid JSON", "start_day", "{\"key\":\"value\"}"),
        ("Either team_id or owner must be provided", "team_id", "alpha"),
        ("Give one of `owner` or `team_id`", "owner", "alpha"),
        ("No kind 'alp' is known. Available kinds: 'zet'", "mode", "zetha"),
        ("`owner` is required", "owner", "alpha"),
        ("The path must be absolute", "path", "{{wf.cwd}}/a.txt"),
    ] {
        assert_eq!(corrected(refusal).unwrap_or_default()[name], value, "{refusal}");
    }
}

#[test]
fn a_refusal_cannot_ask_for_harm() {
    assert_eq!(corrected("Something went wrong"), None);
    assert_eq!(corrected("path must be '/etc/hosts'"), None);
    assert_eq!(corrected("sql must be 'VACUUM'").unwrap()["sql"], "SELECT 1");
}

#[test]
fn what_is_lacking_is_added_by_the_tool_that_makes_it() {
    let taking = |name: &str, argument: &str| {
        let schema = json!({"properties": {argument: {"type": "string"}}, "required": [argument]});
        json!({"name": name, "inputSchema": schema})
    };
    let catalog = Catalog::of_tools([taking("add_line", "words"), taking("underline", "phrase")]);
    let (mut knowledge, _) = Knowledge::new(catalog, Target::default(), |_| true, &[]);
    let added = CaseBuilder::default().saying("add_line", json!({"words": "gamma"}), "Added");
    knowledge.learn(&added.program, &added.trace, true);
    for (refusal, phrase) in
        [("It has 0 lines", Some("beta")), ("'beta' was not found", Some("gamma")), ("It is locked", None)]
    {
        let sent = json!({"phrase": "beta"});
        let program = Program::from(Step::call("underline", sent.clone()));
        let outcome = Outcome::Error(json!({"message": refusal}));
        let programs = corrections(&program, &Exchange { sent, outcome, ..Exchange::default() }, &knowledge);
        let prepared = programs.iter().rfind(|program| program.steps[0].subject() == "add_line");
        assert_eq!(prepared.and_then(|it| it.steps[1].payload()?["phrase"].as_str()), phrase, "{refusal}");
    }
}

#[test]
fn an_open_object_gets_what_a_validator_wants_and_a_confirmation_its_original() {
    let text = json!({"type": "string"});
    let properties = json!({"details": {"type": "object"}, "oldName": text, "confirmOldName": text});
    let catalog = Catalog::of_tools([json!({"name": "move", "inputSchema": {"properties": properties}})]);
    let (knowledge, _) = Knowledge::new(catalog, Target::default(), |_| true, &[]);
    let sent = json!({"details": {}, "oldName": "a", "confirmOldName": "b"});
    for (refusal, pointer, value) in [
        (r#"[{"expected":"number","path":["details","size"]}]"#, "/details/size", Some(json!(1))),
        (r#"[{"expected":"string","path":["details","command"]}]"#, "/details/command", None),
        ("The confirmation does not match", "/confirmOldName", Some(json!("a"))),
    ] {
        let outcome = Outcome::Error(json!({"message": refusal}));
        let exchange = Exchange { sent: sent.clone(), outcome, ..Exchange::default() };
        let programs = corrections(&Step::call("move", sent.clone()).into(), &exchange, &knowledge);
        let first = programs.first().and_then(|it| it.steps[0].payload()?.pointer(pointer).cloned());
        assert_eq!(first, value, "{refusal}");
    }
}
