//! JUnit XML: a failed case for each finding, and a passed one for each tool that was called without any.

use serde::Serialize;
use serde_json::json;

use crate::summary::Summary;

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

fn cases(summary: &Summary) -> Vec<Case> {
    let failed = summary.findings.iter().map(|finding| {
        let message = format!("{}: {}", finding.severity, finding.message);
        let body = format!("{}\n\n{}", super::reproduction(finding), finding.details);
        Case::passed(&finding.tool, &format!("{} {}", finding.check, finding.id))
            .with("failure", &message, body)
    });
    let passed = (summary.stats.tools.iter())
        .filter(|(name, tool)| tool.calls > 0 && summary.findings.iter().all(|found| found.tool != **name))
        .map(|(name, _)| Case::passed(name, "no findings"));
    let skipped = (summary.skipped.iter())
        .map(|skip| Case::passed(&skip.tool, "not tested").with("skipped", &skip.reason, String::new()));
    let accepted = (summary.accepted.iter())
        .map(|known| Case::passed("baseline", &known.id).with("skipped", &known.reason, String::new()));
    let error = (summary.error.iter())
        .map(|error| Case::passed("wallfacer", "run").with("error", "The run could not test", error.clone()));
    failed.chain(passed).chain(skipped).chain(accepted).chain(error).collect()
}
