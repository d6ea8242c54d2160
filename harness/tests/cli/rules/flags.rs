//! Flags of `mcp-wallfacer` that no other test passes.

use std::fs;

use serde_json::{Value, json};

use crate::support::Project;

const GREETER: &str = "
print('the greeter is up', file=__import__('sys').stderr, flush=True)

@server.tool(object_schema(name=TEXT))
def get_greeting(arguments):
    return 'Hello, ' + arguments['name']
";

const SHORT: &str = "
version: 2
invariants:
  - name: short
    tool: get_greeting
    input: any
    assert: [{ kind: length_at_most, path: $.text, value: 8 }]
";

#[test]
fn global_flags_go_before_or_after_the_command() {
    let project = Project::serving(GREETER, "");
    fs::rename(project.path("wallfacer.toml"), project.path("other.toml")).unwrap();
    project.run("doctor", &[]).exits(2);
    assert!(!project.run("--config other.toml doctor", &[]).exits(0).stderr.contains("the greeter is up"));
    assert!(project.run("doctor --config other.toml -v", &[]).exits(0).stderr.contains("the greeter is up"));
    assert_eq!(project.run("--version", &[]).exits(0).stdout, project.run("", &[]).exits(0).stdout);
}

#[test]
fn the_rule_file_that_init_writes_loads() {
    let project = Project::new();
    project.serve(GREETER);
    project.run("init --stdio", &[]).exits(0);
    fs::create_dir(project.path("packs")).unwrap();
    fs::rename(project.path("invariants.yaml"), project.path("packs/starter.yaml")).unwrap();
    project.run("pack test starter", &[]).exits(0);
}

#[test]
fn a_rule_file_guides_fuzzing_and_the_reduction_of_an_older_finding() {
    let project = Project::serving(GREETER, "");
    project.write("short.yaml", SHORT);
    let fuzz = "--seed 1 --max-calls 40 --invariants short.yaml --mutate-ratio 0.5";
    assert_eq!(project.fuzz(fuzz, &[]).exits(1).broken(), ["short"]);

    let older = json!({
        "id": "0a1b2c3d4e5f6071", "kind": {"type": "property_failure", "invariant": "short"}, "severity": "medium",
        "tool": "get_greeting", "message": "", "details": "", "timestamp": "2026-01-02T03:04:05Z",
        "repro": {"seed": 1, "tool_call": {"name": "Bartholomew"}, "transport": "stdio"},
    });
    project.write(".wallfacer/corpus/get_greeting/0a1b2c3d4e5f6071.json", older.to_string());
    let reduced =
        project.run("corpus minimize 0a1b2c3d4e5f6071 --replay --invariants short.yaml", &[]).exits(0);
    assert!(reduced.stdout.contains("name") && !reduced.stdout.contains("Bartholomew"), "{}", reduced.stdout);

    project.run("report --format json --out all.json --target greeter", &[]).exits(0);
    let report: Value = serde_json::from_slice(&fs::read(project.path("all.json")).unwrap()).unwrap();
    assert_eq!(report["target"], "greeter");
}
