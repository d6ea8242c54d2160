//! SARIF 2.1.0, with what GitHub code scanning needs beyond the standard: help and a severity for each rule, and
//! a location in the repository for each result.

use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use crate::base::text::printable;
use crate::base::uri;
use crate::model::check::{Check, Severity};
use crate::model::finding::Finding;
use crate::model::summary::Summary;

/// Where results point when neither a line nor the server's main file is known.
const LAST_RESORT_FILE: &str = "wallfacer.toml";

/// Findings name files from the current directory, and code scanning from the repository's root.
#[derive(Default)]
pub struct Checkout {
    pub root: PathBuf,
    pub current_directory: PathBuf,
}

pub fn sarif(summary: &Summary, checkout: &Checkout) -> String {
    let fallback = summary.run.source.as_deref().unwrap_or(LAST_RESORT_FILE);
    let results: Vec<Value> = summary.findings.iter().map(|it| result(it, fallback, checkout)).collect();
    let rules: Vec<Value> = Check::ALL.iter().map(|check| rule(*check, &summary.findings)).collect();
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

fn rule(check: Check, findings: &[Finding]) -> Value {
    let row = check.row();
    // GitHub reads a security severity only from the rule, so the rule takes that of its worst result.
    let worst = findings.iter().filter(|it| it.check == check).map(|it| it.severity).max();
    let severity = worst.unwrap_or(row.severity);
    let properties = match check.weakness() {
        Some(number) => json!({
            "tags": ["security", format!("external/cwe/cwe-{number:03}")],
            "security-severity": match severity {
                Severity::Critical => "9.5",
                Severity::High => "8.0",
                Severity::Medium => "5.5",
                Severity::Low => "2.0",
            },
        }),
        None => json!({"tags": ["correctness"]}),
    };
    let help = |mark: &str| {
        format!("{mark}Why it matters:{mark} {}\n\n{mark}Usual fix:{mark} {}", row.harm, row.advice)
    };
    json!({
        "id": row.name,
        "shortDescription": {"text": row.summary.trim_end_matches('.')},
        "fullDescription": {"text": format!("{} {}", row.summary, row.harm)},
        "help": {"text": help(""), "markdown": help("**")},
        "defaultConfiguration": {"level": level(severity)},
        "properties": properties,
    })
}

fn level(severity: Severity) -> &'static str {
    match severity {
        Severity::Critical | Severity::High => "error",
        Severity::Medium => "warning",
        Severity::Low => "note",
    }
}

fn result(finding: &Finding, fallback_file: &str, checkout: &Checkout) -> Value {
    let (file, line) = finding.location.as_ref().map_or((fallback_file, 1), |at| (&at.file, at.line));
    let Finding { id, check, tool, .. } = finding;
    let text = format!("{check} in {tool}: {}\n\n{}", finding.message, super::reproduction(finding));
    let mut result = json!({
        "ruleId": check,
        "level": level(finding.severity),
        "message": message(&text),
        "locations": [checkout.location(file, line)],
        // GitHub's upload adds `primaryLocationLineHash`, and warns of any value but its own.
        "partialFingerprints": {"wallfacerFindingId/v1": finding.shared_id()},
        "properties": {
            "id": id,
            "check": check,
            "kind": finding.kind.name(),
            "severity": finding.severity,
            "stability": finding.stability,
            "tool": tool,
            "shown_in": finding.shown_in,
            "location_kind": finding.location_kind,
            "details": finding.details,
            "repro": finding.repro,
        },
    });
    if finding.stack.len() > 1 {
        // GitHub shows code flows, and not `stacks`.
        let calls = finding.stack.iter().rev().map(|frame| {
            let mut location = checkout.location(&frame.file, frame.line);
            location["message"] = message(&frame.to_string());
            json!({"location": location})
        });
        result["codeFlows"] = json!([{"threadFlows": [{"locations": calls.collect::<Vec<_>>()}]}]);
    }
    result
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

impl Checkout {
    fn location(&self, file: &str, line: u32) -> Value {
        json!({"physicalLocation": {
            "artifactLocation": {"uri": self.uri(file)},
            "region": {"startLine": line.max(1)},
        }})
    }

    fn uri(&self, file: &str) -> String {
        let whole = crate::base::path::normalized(&self.current_directory.join(file));
        let path: &Path = whole.strip_prefix(&self.root).unwrap_or(&whole);
        let encoded = uri::encoded(&path.to_string_lossy(), uri::PATH);
        if path.is_absolute() { format!("file://{encoded}") } else { encoded }
    }
}
