//! Finding files in the format of `mcp-wallfacer` 0.8.1.

use serde_json::{Value, json};

use super::shop;
use crate::support::Project;

fn store(project: &Project, id: &str, kind: Value, tool: &str, item: &str) {
    let record = json!({
        "id": id, "kind": kind, "severity": "high", "tool": tool, "message": "it failed", "details": "",
        "repro": {"seed": u64::MAX, "tool_call": {"item": item}, "transport": "stdio"},
        "timestamp": "2026-01-02T03:04:05.678901234Z",
    });
    project.write(&format!(".wallfacer/corpus/{tool}/{id}.json"), record.to_string());
}

#[test]
fn every_kind_lists_replays_and_reports() {
    let project = shop();
    let kinds = [
        json!({"type": "crash"}),
        json!({"type": "hang", "ms": 5000}),
        json!({"type": "protocol_error"}),
        json!({"type": "schema_violation"}),
        json!({"type": "property_failure", "invariant": "shop.polite"}),
        json!({"type": "state_leak"}),
        json!({"type": "sequence_failure", "sequence": "shop.flow", "step_index": 1, "step_call": "order"}),
    ];
    for (number, kind) in kinds.iter().enumerate() {
        let tool = kind["sequence"].as_str().unwrap_or("order");
        store(
            &project,
            &format!("{number}00000000000000a"),
            kind.clone(),
            tool,
            ["boom", "tea"][number.min(1)],
        );
    }
    assert_eq!(project.run("corpus list", &[]).exits(0).stdout.matches("it failed").count(), kinds.len());
    assert!(project.run("replay 00", &[]).exits(0).stdout.starts_with("reproduced:"));
    assert!(project.run("replay 00 --env FIXED=1", &[]).exits(1).stdout.starts_with("did not reproduce:"));

    let table = project.run("corpus replay --all", &[]).exits(0).stdout;
    assert_eq!((table.matches("same crash").count(), table.matches("replayed").count()), (1, 6), "{table}");
    let report = project.run("report --format json -o -", &[]).exits(0).json();
    assert_eq!((&report["findings_count"], &report["title"]), (&json!(kinds.len()), &Value::Null));
    assert_eq!(report["findings"][6]["kind"], kinds[6]);
    assert!(project.run("report -o -", &[]).exits(0).stdout.contains("wallfacer replay 600000000000000a"));
}

#[test]
fn minimizing_one_stores_it_in_our_format() {
    let project = shop();
    store(&project, "000000000000000a", json!({"type": "crash"}), "order", "big boom");
    assert_eq!(project.run("corpus minimize 000000000000000a --replay", &[]).exits(0).json()["item"], "boom");
    assert_eq!(project.run("report --format json -o -", &[]).json()["findings_count"], 2);
}

#[test]
fn a_finding_of_one_of_its_packs_is_judged_by_ours_of_that_name() {
    let project = shop();
    let broke = |rule: &str| json!({"type": "property_failure", "invariant": rule});
    store(&project, "100000000000000a", broke("error.no_stack_trace"), "order", "trace");
    store(&project, "200000000000000a", broke("pagination.limit_holds"), "order", "tea");
    assert!(project.run("replay 10 --env LEAKY=1", &[]).exits(0).stdout.contains("`error-shape`"));
    project.run("replay 10 --env FIXED=1", &[]).exits(1);
    assert!(project.run("replay 20", &[]).exits(2).stderr.contains("no rule of the pack `pagination`"));
}
