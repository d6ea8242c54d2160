//! A user's own rule files, under `property`, `fuzz` and `replay`.

use std::fs;

use serde_json::json;

use crate::support::{Project, Run};

const FEES: &str = "
@server.tool(object_schema(card=TEXT, days={'type': 'integer', 'minimum': 0}))
def get_fee(arguments):
    if arguments['card'].startswith('staff/'):
        if arguments['days'] == 7341:
            return {'fee': -1}
    return {'fee': 1}

@server.tool(object_schema(api_key=TEXT))
def send_reminder(arguments):
    if arguments['api_key'] != 'the-real-key':
        raise ToolError('wrong key')
    return {'sent': 2}

@server.tool()
def get_stuck(arguments):
    import os; os._exit(3)
";

const NEVER_NEGATIVE: &str = "
version: 3
invariants:
  - name: fee_is_never_negative
    tool: get_fee
    input: any
    severity: critical
    assert: [{ kind: at_least, path: $.data.fee, value: 0 }]
";

const ONE_REMINDER: &str = "
version: 3
sequences:
  - name: one_reminder
    steps:
      - call: send_reminder
        with: { api_key: the-real-key }
        assert: [{ kind: equals, lhs: $.data.sent, rhs: 1 }]
";

fn id_of(run: &Run) -> String {
    run.findings()[0]["id"].as_str().unwrap().to_owned()
}

#[test]
fn the_fuzzer_breaks_an_invariant_behind_a_gate_and_replay_needs_no_rule_file() {
    let project = Project::serving(FEES, "invariants = ['rules.yml']");
    project.write("rules.yml", NEVER_NEGATIVE);
    let unguided = project.run("property --format json --seed 1 --cases 40", &[]).exits(0);
    assert!(unguided.json()["stats"]["tools"]["get_fee"]["calls"].as_u64() >= Some(40));

    let fuzzed = project.fuzz("--seed 1 --max-calls 400 --include get_fee", &[]).exits(1);
    assert_eq!(fuzzed.broken(), ["fee_is_never_negative"]);
    let finding = &fuzzed.findings()[0];
    assert_eq!(finding["severity"], "critical");
    assert_eq!(finding["repro"]["tool_call"]["days"], 7341);

    project.run("property --cases 1 --corpus-feedback --mutate-ratio 0.5", &[]).exits(1);
    project.run("property --cases 1 --seed 1 --corpus-feedback --corpus-dir elsewhere", &[]).exits(0);
    fs::remove_file(project.path("rules.yml")).unwrap();
    project.run(&format!("replay {}", id_of(&fuzzed)), &[]).exits(0);
    project.serve(&FEES.replace("-1", "0"));
    project.run(&format!("replay {}", id_of(&fuzzed)), &[]).exits(1);
}

#[test]
fn a_secret_in_a_rule_is_not_stored_and_comes_back_from_the_environment() {
    let project = Project::serving(FEES, "");
    project.write("rules.yaml", ONE_REMINDER);
    let run = project.run("property rules.yaml --format json", &[]).exits(1);
    assert_eq!(run.findings()[0]["kind"]["type"], "sequence_failure");
    assert!(!run.stdout.contains("the-real-key"));

    let replay = format!("replay {}", id_of(&run));
    let restored =
        Run::of(project.command().args(replay.split(' ')).env("WALLFACER_REPLAY_API_KEY", "the-real-key"));
    restored.exits(0);
    assert!(project.run(&replay, &[]).exits(2).stderr.contains("WALLFACER_REPLAY_API_KEY is not set"));
}

#[test]
fn the_mutate_ratio_says_whether_the_tools_of_a_sequence_are_fuzzed_from_the_corpus() {
    let safe = "
@server.tool(object_schema(code=TEXT, turns={'type': 'integer'}))
def open_safe(arguments):
    return {'open': sum(arguments['code'].encode(errors='replace')) == 1953 and arguments['turns'] != 1}
";
    let rules = "
version: 3
invariants:
  - { name: stays_shut, tool: open_safe, input: any, cases: 1, assert: [{ kind: equals, lhs: $.data.open, rhs: false }] }
sequences:
  - { name: answers, steps: [{ call: open_safe, with: { code: a, turns: 0 } }] }
";
    for (ratio, status) in [(0, 0), (1, 1)] {
        let project = Project::serving(safe, "");
        project.write("rules.yaml", rules);
        let saved = json!({"call": "open_safe", "arguments": {"code": "zzzzzzzzzzzzzzzz\u{1}", "turns": 1}});
        project.write("saved/first", json!({"version": 1, "steps": [saved]}).to_string());
        let flags = "--seed 1 --cases 30 --corpus-feedback --corpus-dir saved --mutate-ratio";
        project.run(&format!("property rules.yaml {flags} {ratio}"), &[]).exits(status);
    }
}

#[test]
fn a_crash_is_no_refusal() {
    let project = Project::serving(FEES, "");
    project.write(
        "rules.yaml",
        "version: 1\ninvariants: [{name: refuses, tool: get_stuck, fixed: {}, expect: error}]",
    );
    assert_eq!(project.run("property rules.yaml --format json", &[]).exits(1).broken(), ["crash", "refuses"]);
}

#[test]
fn a_run_in_which_every_rule_is_skipped_does_not_pass() {
    let project = Project::serving(FEES, "");
    project.write("rules.yaml", ONE_REMINDER);
    let reason = |flags: &str| {
        let run = project.run(&format!("property rules.yaml --format json {flags}"), &[]).exits(2);
        assert_eq!(run.json()["stats"]["tools"]["send_reminder"]["calls"], 0);
        run.reason_for_skipping("one_reminder")
    };
    assert!(reason("--sandbox none").contains("nothing shows that it only reads"));
    for filter in ["--exclude send_*", "--include get_*", "--max-tools 1"] {
        assert!(reason(filter).contains("left out"), "{filter}");
    }
}

#[test]
fn a_bad_file_or_parameter_is_an_error_before_the_server_starts() {
    let project = Project::new();
    project.write("typo.yaml", NEVER_NEGATIVE.replace("$.data", "$.dta"));
    project.write("latin.yaml", b"version: 3\n# caf\xe9\n");
    let table = [
        ("property typo.yaml", "typo.yaml:8: in `$.dta.fee`: unknown name `dta`; did you mean `data`?"),
        ("property latin.yaml", "latin.yaml:2: the file is not UTF-8"),
        ("property absent.yaml", "cannot read absent.yaml"),
        ("property --pack pagnation", "did you mean `pagination`?"),
        ("property --pack ../auth", "cannot hold `/`"),
        ("property --pack unicode --param witness_tol=a", "did you mean `witness_tool`?"),
        ("property", "no rules to check"),
    ];
    for (command, cause) in table {
        let run = project.run(command, &["no-such-server"]).exits(2);
        assert!(run.stderr.contains(cause), "{command}: {}", run.stderr);
    }
}

#[test]
fn fuzzing_makes_the_call_that_a_rule_spells_out() {
    let project = Project::serving(FEES, "invariants = ['rules.yml']");
    let rule = |fee| {
        format!(
            "version: 3\ninvariants:\n- {{ name: usual_fee, tool: get_fee, fixed: {{ card: zq81kk, days: 4 }}, \
             assert: [{{ kind: equals, lhs: $.data.fee, rhs: {fee} }}] }}"
        )
    };
    let flags = "--seed 1 --max-calls 30 --include get_fee";
    project.write("rules.yml", rule(1));
    project.fuzz(flags, &[]).exits(0);
    project.write("rules.yml", rule(2));
    assert_eq!(project.fuzz(flags, &[]).exits(1).broken(), ["usual_fee"]);
}

#[test]
fn an_older_finding_replays_by_the_rule_that_it_names_and_never_passes_without_it() {
    let project = Project::serving(FEES, "invariants = ['rules.yml']");
    let sequence = json!({"type": "sequence_failure", "sequence": "one_reminder", "step_index": 0, "step_call": "send_reminder"});
    let invariant = json!({"type": "property_failure", "invariant": "fee_is_never_negative"});
    for (id, kind, days, rules, status) in [
        ("a1", &invariant, 7341, NEVER_NEGATIVE, 0),
        ("a2", &invariant, 1, NEVER_NEGATIVE, 1),
        ("a3", &invariant, 7341, ONE_REMINDER, 2),
        ("a4", &sequence, 1, ONE_REMINDER, 0),
    ] {
        let record = json!({
            "id": id, "kind": kind, "severity": "high", "tool": "get_fee", "message": "", "details": "",
            "repro": {"seed": 1, "tool_call": {"card": "staff/", "days": days}, "transport": "stdio"},
            "timestamp": "2026-01-02T03:04:05Z",
        });
        project.write(&format!(".wallfacer/corpus/get_fee/{id}.json"), record.to_string());
        project.write("rules.yml", rules);
        project.run(&format!("replay {id}"), &[]).exits(status);
    }
}
