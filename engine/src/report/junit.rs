//! JUnit XML: a failed case for each finding, and a passed one for each tool that worked without any.

use std::collections::HashSet;

use serde::Serialize;
use serde_json::json;

use crate::model::finding::Finding;
use crate::model::summary::{Summary, ToolStats};

#[derive(Serialize)]
struct Case {
    class: String,
    name: String,
    problem: Option<Problem>,
}

#[derive(Serialize)]
struct Problem {
    element: &'static str,
    message: String,
    body: String,
}

impl Case {
    fn passed(class: &str, name: &str) -> Self {
        Self { class: class.to_owned(), name: name.to_owned(), problem: None }
    }

    fn with(self, element: &'static str, message: &str, body: String) -> Self {
        Self { problem: Some(Problem { element, message: message.to_owned(), body }), ..self }
    }
}

pub fn junit(summary: &Summary) -> String {
    let cases = cases(summary);
    let count =
        |element| cases.iter().flat_map(|case| &case.problem).filter(|it| it.element == element).count();
    let context = json!({
        "failures": count("failure"),
        "errors": count("error"),
        "skipped": count("skipped"),
        "seconds": format!("{:.3}", summary.stats.elapsed_seconds),
        "cases": cases,
        "warnings": summary.warnings,
    });
    super::render("junit.xml", include_str!("junit.xml.jinja"), &context)
}

fn tool_case(name: &str, tool: &ToolStats) -> Case {
    let reason = match (tool.successes, tool.calls, tool.blocked_by) {
        (1.., ..) => return Case::passed(name, "no findings"),
        (_, 0, _) => "it was not called".to_owned(),
        (_, _, Some(blocker)) => format!("no call succeeded (blocked by: {blocker})"),
        (_, _, None) => "no call succeeded".to_owned(),
    };
    Case::passed(name, "not tested").with("skipped", &reason, tool.error.clone().unwrap_or_default())
}

fn cases(summary: &Summary) -> Vec<Case> {
    let failed = summary.findings.iter().map(|finding| {
        let message = format!("{}: {}", finding.severity, finding.message);
        let body = format!("{}\n\n{}", super::reproduction(finding), finding.details);
        Case::passed(&finding.tool, &format!("{} {}", finding.check, finding.shared_id()))
            .with("failure", &message, body)
    });
    let failing: HashSet<&str> = summary.findings.iter().flat_map(Finding::tools).collect();
    let tools = summary.stats.tools.iter().filter(|(name, tool)| {
        let is_listed = tool.successes == 0 && summary.skipped.iter().any(|skip| skip.tool == **name);
        !tool.left_out && !is_listed && !failing.contains(name.as_str())
    });
    let tools = tools.map(|(name, tool)| tool_case(name, tool));
    let skipped = (summary.skipped.iter())
        .map(|skip| Case::passed(&skip.tool, "not tested").with("skipped", &skip.reason, String::new()));
    let accepted = (summary.accepted.iter())
        .map(|known| Case::passed("baseline", &known.id).with("skipped", &known.reason, String::new()));
    let error = (summary.error.iter())
        .map(|error| Case::passed("wallfacer", "run").with("error", "The run could not test", error.clone()));
    failed.chain(tools).chain(skipped).chain(accepted).chain(error).collect()
}
