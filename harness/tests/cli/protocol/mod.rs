//! The whole surface and the wire, against a server whose flaws each test picks.

mod blame;
mod tasks;

use serde_json::{Value, json};
use wallfacer_engine::model::program::Program;

use crate::support::{Project, Run, python, repository};

fn fuzz(flaws: &str, flags: &str) -> Run {
    let project = Project::new();
    project.write("wallfacer.toml", "[target]\ntimeout_ms = 1500\n");
    let script = repository("harness/tests/cli/protocol/server.py");
    let server: Vec<&str> = [python(), &script].into_iter().chain(flaws.split_whitespace()).collect();
    project.fuzz(&format!("--seed 1 --no-corpus --allow-tool * {flags}"), &server)
}

#[track_caller]
fn finding(run: &Run, text: &str) -> Value {
    let found =
        run.findings().into_iter().find(|finding| finding["message"].as_str().unwrap().contains(text));
    found.unwrap_or_else(|| panic!("no finding says {text:?}:\n{}", run.stdout))
}

#[test]
fn a_correct_server_has_no_finding_of_any_severity() {
    assert_eq!(fuzz("", "--max-calls 2000").exits(0).findings(), [] as [Value; 0]);
}

#[test]
fn each_crash_on_the_wire_is_found_beside_the_others() {
    let run = fuzz("params utf8 cancel", "--max-calls 1500").exits(1);
    assert_eq!(finding(&run, "status 11")["tool"], "tools/call");
    assert!(finding(&run, "status 12")["repro"]["program"].to_string().contains("$verbatim"));
    assert_eq!(finding(&run, "status 13")["tool"], "notifications/cancelled");
}

#[test]
fn a_dropped_request_is_a_low_hang() {
    let run = fuzz("nesting", "--max-calls 300");
    let dropped = finding(&run, "deep nesting");
    assert_eq!((&dropped["check"], &dropped["severity"]), (&"hang".into(), &"low".into()));
    assert_eq!(run.exits(0).bugs(), [] as [&str; 0]);
}

#[test]
fn a_near_miss_makes_a_regular_expression_explode() {
    assert_eq!(
        fuzz("regex", "--max-calls 300 --include echo --check slow-input").exits(1).bugs(),
        ["slow-input echo"]
    );
}

#[test]
fn templates_prompts_and_answers_are_inputs_too() {
    let run = fuzz("template prompt decline", "--max-calls 1500").exits(1);
    assert_eq!(run.bugs(), ["crash confirm", "crash resources/read", "protocol prompts/get"]);
    assert_eq!(finding(&run, "status 15")["repro"]["program"]["steps"][0]["answer"]["action"], "cancel");
}

#[test]
fn other_revisions_and_orders_of_opening_are_tried() {
    let run = fuzz("old-revision early", "--max-calls 1500").exits(1);
    let steps = &finding(&run, "`content` is not an array")["repro"]["program"]["steps"];
    assert_eq!((&steps[0]["open"]["revision"], &steps[1]["call"]), (&"2024-11-05".into(), &"hello".into()));
    assert_eq!(finding(&run, "status 16")["repro"]["program"]["steps"][0]["open"]["skip_handshake"], true);
}

#[test]
fn a_minor_note_that_needs_an_old_revision_is_reduced_to_the_opening_and_the_call() {
    let run = fuzz("audio", "--max-calls 1500").exits(0);
    let steps = &finding(&run, "this revision lacks")["repro"]["program"]["steps"];
    let expected = json!([{"open": {"revision": "2024-11-05"}}, {"call": "hello", "arguments": {}}]);
    assert_eq!(steps, &expected);
}

#[test]
fn poisoned_and_changing_descriptions_are_found() {
    let run = fuzz("poison rug-pull", "--max-calls 800").exits(1);
    assert_eq!(run.bugs(), ["tool-poisoning echo", "tool-poisoning hello"]);
}

#[test]
fn every_seed_is_a_program_and_the_dictionary_loads() {
    let paths = std::fs::read_dir(repository("corpus-seeds")).unwrap().map(|entry| entry.unwrap().path());
    let seeds: Vec<_> =
        paths.filter(|path| path.extension().is_some_and(|ending| ending == "json")).collect();
    assert!(seeds.len() > 5);
    for path in seeds {
        let parsed = Program::parse(&std::fs::read(&path).unwrap());
        assert!(parsed.is_ok_and(|program| !program.steps.is_empty()), "{}", path.display());
    }
    fuzz("", &format!("--max-calls 50 --dict {}", repository("corpus-seeds/values.dict"))).exits(0);
}
