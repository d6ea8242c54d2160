use serde_json::{Value, json};

use super::*;
use crate::model::finding::{Origin, Stability};
use crate::model::place::SourceFrame;
use crate::model::program::Step;
use crate::model::success::Blocker;
use crate::model::summary::{Accepted, Sample, Skipped, Summary, ToolStats, Unseen};
use crate::model::violation::{Check, Location, Severity, Violation};

const HOSTILE: &str = "<script>\"'&]]>\u{1b}[2J\0\u{202e}\u{FFFF}[click](x){0}";

fn finding(check: Check, tool: &str, text: &str) -> Finding {
    let violation = Violation::new(check, 0, tool, "cause", text).with_details(text);
    let program = Step::call(tool, json!({"text": text})).into();
    Finding::new(violation, program, Stability::Stable, Origin { seed: 1, transport: "stdio", timeout_ms: 5 })
}

/// A summary with `text` wherever a server or a stored file can put some.
fn summary_with(text: &str) -> Summary {
    let mut summary = Summary::default();
    summary.run.target = text.into();
    summary.run.server = text.into();
    summary.findings = vec![finding(Check::Crash, text, text), finding(Check::ErrorLeak, "search", text)];
    summary.findings[0].id = text.into();
    summary.findings[0].location = Some(Location { file: text.into(), line: 7 });
    summary.skipped.push(Skipped { tool: text.into(), reason: text.into() });
    summary.accepted.push(Accepted { id: text.into(), reason: text.into() });
    summary.unseen.push(Unseen { id: "gone".into(), reason: text.into(), retested: true });
    summary.findings[1].details += &format!("\nAPI request: GET {text}\nAPI reply: 500 {text}");
    summary.stats.api_routes.insert(text.into(), [format!("GET /{text}")].into());
    summary.warnings.push(text.into());
    summary.error = Some(text.into());
    summary.stats.calls = 1_234_005;
    for (name, calls, successes) in [(text, 4, 4), ("search", 4, 0), ("sound", 1000, 1), ("unused", 0, 0)] {
        summary.stats.tools.insert(name.into(), ToolStats { calls, successes, ..ToolStats::default() });
    }
    let (blocked_by, error) = (Some(Blocker::Login), Some(text.into()));
    summary
        .stats
        .tools
        .insert("vault".into(), ToolStats { calls: 9, blocked_by, error, ..ToolStats::default() });
    summary.timeline =
        [(1.0, 5), (4.0, 10)].map(|(seconds, edges)| Sample { seconds, calls: 0, edges }).into();
    summary
}

fn sarif_run(summary: &Summary) -> Value {
    let checkout = Checkout { root: "/repo".into(), current_directory: "/repo/app".into() };
    serde_json::from_str::<Value>(&sarif(summary, &checkout)).unwrap()["runs"][0].take()
}

#[test]
fn server_text_adds_no_markup() {
    let markup = |page: &str| page.matches(['<', '>', '"', '\'']).collect::<String>();
    let formats: [fn(&Summary) -> String; 2] = [junit, |summary| html(summary, &summary.run.server)];
    for format in formats {
        let page = format(&summary_with(HOSTILE));
        assert_eq!(markup(&page), markup(&format(&summary_with("plain"))));
        assert!(!page.contains(['\u{1b}', '\0', '\u{202e}', '\u{FFFF}']));
        assert!(page.contains("&lt;script&gt;"));
    }
}

#[test]
fn server_text_makes_no_link_or_placeholder_in_sarif() {
    let run = sarif_run(&summary_with(HOSTILE));
    let text = run["results"][0]["message"]["text"].as_str().unwrap();
    assert!(text.contains("[click] (x){{0}}") && !text.contains("](") && !text.contains('\u{1b}'), "{text}");
}

#[test]
fn every_sarif_result_has_a_rule_a_place_and_a_fingerprint() {
    let mut summary = summary_with("src/my tools.py");
    summary.run.source = Some("./server.py".into());
    let run = sarif_run(&summary);
    let rules: Vec<_> =
        run["tool"]["driver"]["rules"].as_array().unwrap().iter().map(|it| &it["id"]).collect();
    assert_eq!(rules, Check::ALL.iter().map(|check| check.row().name).collect::<Vec<_>>());
    let expected =
        [("crash", "error", "app/src/my%20tools.py", 7), ("error-leak", "warning", "app/server.py", 1)];
    for (index, (rule, level, uri, line)) in expected.into_iter().enumerate() {
        let result = &run["results"][index];
        assert_eq!([&result["ruleId"], &result["level"]], [rule, level]);
        let place = json!({"artifactLocation": {"uri": uri}, "region": {"startLine": line}});
        assert_eq!(result["locations"][0]["physicalLocation"], place);
        assert_eq!(
            result["partialFingerprints"],
            json!({"wallfacerFindingId/v1": summary.findings[index].id})
        );
    }
    assert_eq!(run["invocations"][0]["executionSuccessful"], false);
}

#[test]
fn a_sarif_rule_has_help_and_the_security_severity_of_its_worst_result() {
    let mut summary = summary_with("plain");
    summary.findings[0].severity = Severity::Medium;
    let run = sarif_run(&summary);
    let rule =
        |id| run["tool"]["driver"]["rules"].as_array().unwrap().iter().find(|it| it["id"] == id).unwrap();
    let scores =
        ["crash", "path-escape", "pagination"].map(|id| &rule(id)["properties"]["security-severity"]);
    assert_eq!(json!(scores), json!(["5.5", "8.0", null]));
    assert_eq!(rule("path-escape")["properties"]["tags"], json!(["security", "external/cwe/cwe-022"]));
    let (help, row) = (rule("hang")["help"]["text"].as_str().unwrap(), Check::Hang.row());
    assert!(help.contains(row.harm) && help.contains(row.advice));
}

#[test]
fn a_stack_is_a_code_flow_whose_files_are_named_from_the_repository() {
    let mut summary = summary_with("plain");
    let frame = |file: &str| SourceFrame { file: file.into(), line: 2, function: String::new() };
    summary.findings[0].stack = ["/elsewhere/a.py", "/repo/lib/b.py", "../c.py"].map(frame).into();
    let run = sarif_run(&summary);
    let calls = run["results"][0]["codeFlows"][0]["threadFlows"][0]["locations"].as_array().unwrap();
    let uris: Vec<_> =
        calls.iter().map(|it| &it["location"]["physicalLocation"]["artifactLocation"]["uri"]).collect();
    assert_eq!(uris, ["c.py", "lib/b.py", "file:///elsewhere/a.py"]);
}

#[test]
fn junit_passes_only_tools_that_worked_without_a_finding() {
    let report = junit(&summary_with("plain"));
    assert!(report.contains(r#"tests="8" failures="2" errors="1" skipped="4""#), "{report}");
    assert!(report.contains("blocked by: login"));
    assert_eq!(report.matches("no findings").count(), 1);
    assert!(report.contains(r#"<testcase classname="sound" name="no findings"></testcase>"#));
}

#[test]
fn the_page_shows_the_run() {
    let page = html(&summary_with("plain"), "Title");
    for expected in ["1,234,005", "100.0,90.0 400.0,0.0", r#"class="never">0%"#, ">1%", "plain:7"] {
        assert!(page.contains(expected), "{expected} is missing from {page}");
    }
}

#[test]
fn the_page_explains_findings_api_requests_and_blocked_tools() {
    let page = html(&summary_with("plain"), "Title").replace("&#x2f;", "/");
    for expected in [
        "<pre>API request: GET plain\nAPI reply: 500 plain</pre>",
        "<pre>GET /plain</pre>",
        "<b>Usual fix:</b> Log the trace",
        "for want of a login. Give credentials for a test account with <code>--env</code>",
        "<code>vault</code> most often said <q>plain</q>",
        "<code>gone</code> <b>no longer shows</b>",
    ] {
        assert!(page.contains(expected), "{expected} is missing from {page}");
    }
}

#[test]
fn a_page_without_a_run_does_not_look_like_a_pass() {
    let page = html(&Summary::default(), "Title");
    assert!(page.contains("no record of any call") && !page.contains("<svg"));
}
