//! SARIF 2.1.0, with what GitHub code scanning needs beyond the standard: a description for each rule, and
//! a location and a fingerprint for each result.

use serde_json::{Value, json};

use crate::base::text::printable;
use crate::base::uri;
use crate::model::check::{Check, KindType, Severity};
use crate::model::finding::Finding;
use crate::model::summary::Summary;

/// Where results point when neither the faulty line nor the server's main file is known.
const LAST_RESORT_FILE: &str = "wallfacer.toml";

pub fn sarif(summary: &Summary) -> String {
    let fallback = summary.run.source.as_deref().unwrap_or(LAST_RESORT_FILE);
    let results: Vec<Value> = summary.findings.iter().map(|finding| result(finding, fallback)).collect();
    let rules: Vec<Value> = KindType::ALL.map(rule).into();
    let log = json!({
        "$schema": "https://json.schemastore.org/sarif-2.1.0.json",
        "version": "2.1.0",
        "runs": [{
            "tool": {"driver": {"name": "wallfacer", "version": env!("CARGO_PKG_VERSION"), "rules": rules}},
            "invocations": [{
                "executionSuccessful": summary.error.is_none(),
                "toolExecutionNotifications": notifications(summary),
            }],
            "results": results,
        }],
    });
    format!("{log:#}\n")
}

fn rule(kind: KindType) -> Value {
    let rows = Check::ALL.iter().map(|check| check.row()).filter(|row| row.kind == kind);
    let help: Vec<String> = rows.map(|row| format!("{}: {} {}", row.name, row.summary, row.advice)).collect();
    let title = kind.title();
    json!({
        "id": kind.name(),
        "shortDescription": {"text": title},
        "fullDescription": {"text": format!("{title}.")},
        "help": {"text": help.join("\n")},
    })
}

fn result(finding: &Finding, fallback_file: &str) -> Value {
    let (file, line) = finding.location.as_ref().map_or((fallback_file, 1), |at| (&at.file, at.line.max(1)));
    let Finding { id, check, tool, .. } = finding;
    let text = format!("{check} in {tool}: {}\n\n{}", finding.message, super::reproduction(finding));
    json!({
        "ruleId": finding.kind.name(),
        "level": match finding.severity {
            Severity::Critical | Severity::High => "error",
            Severity::Medium => "warning",
            Severity::Low => "note",
        },
        "message": message(&text),
        "locations": [{"physicalLocation": {
            "artifactLocation": {"uri": uri(file)},
            "region": {"startLine": line},
        }}],
        // The only key that GitHub reads. Left to itself it hashes the line, and merges bugs that share one.
        "partialFingerprints": {"primaryLocationLineHash": finding.shared_id()},
        "properties": {
            "id": id,
            "check": check,
            "severity": finding.severity,
            "stability": finding.stability,
            "tool": tool,
            "shown_in": finding.shown_in,
            "details": finding.details,
            "repro": finding.repro,
        },
    })
}

fn notifications(summary: &Summary) -> Vec<Value> {
    let errors = summary.error.iter().map(|error| ("error", error.clone()));
    let warnings = summary.warnings.iter().map(|warning| ("warning", warning.clone()));
    let skips =
        summary.skipped.iter().map(|skip| ("note", format!("Skipped {}: {}", skip.tool, skip.reason)));
    let notes = summary.notes.iter().map(|note| ("note", note.clone()));
    let all = errors.chain(warnings).chain(skips).chain(notes);
    all.map(|(level, text)| json!({"level": level, "message": message(&text)})).collect()
}

/// In a message, `[text](address)` would be a link and `{0}` a placeholder.
fn message(text: &str) -> Value {
    let text = printable(text).replace("](", "] (").replace('{', "{{").replace('}', "}}");
    json!({"text": text})
}

fn uri(path: &str) -> String {
    let encoded = uri::encoded(path.trim_start_matches("./"), uri::PATH);
    if path.starts_with('/') { format!("file://{encoded}") } else { encoded }
}
