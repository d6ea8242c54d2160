use serde_json::{Value, json};

use super::*;
use crate::model::check::KindType;
use crate::model::finding::{Origin, Stability};
use crate::model::program::Step;
use crate::model::success::Blocker;
use crate::model::summary::{Accepted, Sample, Skipped, Summary, ToolStats};
use crate::model::violation::{Check, Location, Violation};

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
    serde_json::from_str::<Value>(&sarif(summary)).unwrap()["runs"][0].take()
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
    assert_eq!(rules, KindType::ALL.map(KindType::name));
    let expected =
        [("crash", "error", "src/my%20tools.py", 7), ("property_failure", "warning", "server.py", 1)];
    for (index, (rule, level, uri, line)) in expected.into_iter().enumerate() {
        let result = &run["results"][index];
        assert_eq!([&result["ruleId"], &result["level"]], [rule, level]);
        let place = json!({"artifactLocation": {"uri": uri}, "region": {"startLine": line}});
        assert_eq!(result["locations"][0]["physicalLocation"], place);
        assert_eq!(result["partialFingerprints"]["primaryLocationLineHash"], summary.findings[index].id);
    }
    assert_eq!(run["invocations"][0]["executionSuccessful"], false);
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
    for expected in
        ["1,234,005", "100.0,90.0 400.0,0.0", r#"class="never">0%"#, ">1%", "plain:7", "<td>login"]
    {
        assert!(page.contains(expected), "{expected} is missing from {page}");
    }
}

#[test]
fn a_page_without_a_run_does_not_look_like_a_pass() {
    let page = html(&Summary::default(), "Title");
    assert!(page.contains("no record of any call") && !page.contains("<svg"));
}
