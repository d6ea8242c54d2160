//! Reads the files of `mcp-wallfacer`, which have no format version, by rewriting them as the JSON of ours.
//!
//! Our own parsers call this, so whatever opens a file of ours opens one of theirs too. Its config and its rule
//! files need no reader, since ours accept the same keys.

use serde_json::{Value, json};

/// The `format_version` that marks a finding or a learned schema as imported.
pub const FORMAT_VERSION: u32 = 0;

/// The packs whose rules do not begin with the pack's own name.
const PACKS_BY_PREFIX: [(&str, &str); 11] = [
    ("authz", "authorization"),
    ("error", "error-shape"),
    ("large", "large-payload"),
    ("mcp-spec", "mcp-spec-conformance"),
    ("path", "path-traversal"),
    ("prompt", "prompt-injection"),
    ("promptv2", "prompt-injection-v2"),
    ("rate", "rate-limit"),
    ("secrets", "secrets-leakage"),
    ("shell", "injection-shell"),
    ("sqli", "injection-sql"),
];

/// The built-in pack that a rule of this name would be from. Our packs have the same names, and other rules.
pub fn pack_of(rule: &str) -> Option<&'static str> {
    let (prefix, _) = rule.split_once('.')?;
    let name = PACKS_BY_PREFIX.iter().find(|(known, _)| *known == prefix).map_or(prefix, |(_, pack)| pack);
    // This one only gathers others.
    wallfacer_packs::PACKS.iter().map(|(pack, _)| *pack).find(|pack| *pack == name && name != "security")
}

/// Adds to a finding the fields that ours have. What is malformed in it is left for the parser to name.
pub fn finding(record: &mut Value) {
    let (kind, tool) = (&record["kind"], &record["tool"]);
    let (check, tool) = match kind["type"].as_str().unwrap_or_default() {
        "crash" => ("crash", tool),
        "hang" => ("hang", tool),
        "protocol_error" => ("protocol", tool),
        "schema_violation" => ("output-schema", tool),
        "state_leak" => ("session-leak", tool),
        "sequence_failure" => ("sequence", &kind["step_call"]),
        _ => ("invariant", tool),
    };
    record["repro"]["program"] = one_call(tool.as_str().unwrap_or_default(), &record["repro"]["tool_call"]);
    record["format_version"] = FORMAT_VERSION.into();
    record["check"] = check.into();
    record["stability"] = "one-shot".into();
}

/// The program for an entry of `fuzz_corpus`, if the bytes are one.
pub fn corpus_entry(bytes: &[u8]) -> Option<Value> {
    let entry: Value = serde_json::from_slice(bytes).ok()?;
    Some(one_call(entry["tool"].as_str()?, entry.get("input")?))
}

/// Its file is a bare schema of `structuredContent`, without the calls that it was learned from.
pub fn learned_schema(tool: &str, schema: Value) -> Value {
    json!({"format_version": FORMAT_VERSION, "tool": tool, "schema": schema, "sometimes_text": false, "programs": []})
}

fn one_call(tool: &str, arguments: &Value) -> Value {
    json!({"version": 1, "steps": [{"call": tool, "arguments": arguments}]})
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::finding::Finding;
    use crate::model::program::Step;
    use crate::model::violation::Check;

    fn read(kind: Value) -> Result<Finding, String> {
        let record = json!({"id": "0a", "kind": kind, "severity": "high", "tool": "find",
            "message": "m", "details": "d", "timestamp": "t",
            "repro": {"seed": 1, "tool_call": {"title": ""}, "transport": "stdio"}});
        Finding::parse(record.to_string().as_bytes()).map_err(|error| error.to_string())
    }

    #[test]
    fn each_kind_of_finding_gets_a_check_and_a_program() {
        let sequence =
            json!({"type": "sequence_failure", "sequence": "s", "step_index": 1, "step_call": "get"});
        for (kind, check, tool) in [
            (json!({"type": "crash"}), Check::Crash, "find"),
            (json!({"type": "hang", "ms": 50}), Check::Hang, "find"),
            (json!({"type": "protocol_error"}), Check::Protocol, "find"),
            (json!({"type": "schema_violation"}), Check::OutputSchema, "find"),
            (json!({"type": "property_failure", "invariant": "i"}), Check::Invariant, "find"),
            (json!({"type": "state_leak"}), Check::SessionLeak, "find"),
            (sequence, Check::Sequence, "get"),
        ] {
            let finding = read(kind).unwrap();
            assert_eq!((finding.check, finding.is_imported()), (check, true));
            assert_eq!(finding.repro.program.steps, [Step::call(tool, json!({"title": ""}))]);
        }
    }

    #[test]
    fn a_rule_s_prefix_names_its_pack() {
        for (prefix, pack) in
            PACKS_BY_PREFIX.into_iter().chain([("auth", "auth"), ("auth-flow", "auth-flow")])
        {
            assert_eq!(pack_of(&format!("{prefix}.some_rule.some_tool")), Some(pack));
        }
        assert_eq!(["shop.polite", "path", "security.own"].map(pack_of), [None; 3]);
    }

    #[test]
    fn an_unknown_kind_is_named() {
        assert!(read(json!({"type": "meltdown"})).unwrap_err().contains("meltdown"));
    }
}
