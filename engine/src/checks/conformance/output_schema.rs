//! `output-schema`: a result breaks the tool's own output schema, or the server's SDK says that it did.

use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;

use crate::base::json;
use crate::base::text::shorten;
use crate::checks::Case;
use crate::checks::Detector;
use crate::model::catalog::Tool;
use crate::model::revision::Revision;
use crate::model::trace::Exchange;
use crate::model::violation::{Check, Severity, Violation};

pub const DETECTOR: Detector = Detector {
    oracle: judge,
    tactics: &[],
    #[cfg(test)]
    examples: tests::examples,
};

/// SDKs that check results themselves turn a bad one into an error in these words.
static SDK_COMPLAINT: LazyLock<Regex> = LazyLock::new(|| {
    let pattern = "(?i)output validation (?:error|failed)|invalid structured ?content|has an output schema but\
                   |validating tool output|validation errors? for [A-Za-z0-9_]+Output\n|invalid tools/call result";
    Regex::new(pattern).expect("a valid pattern")
});

/// Every such error holds one of these, so other refusals are passed over cheaply.
const COMPLAINT_SIGNS: [&str; 3] = ["utput", "tructured", "tools/call"];

pub fn judge(case: &Case) -> Vec<Violation> {
    let judge_call = |(index, tool, exchange): (usize, &Tool, &Exchange)| {
        let (message, details) = breach(tool, exchange)?;
        let input_was_valid = tool.input().is_valid(&exchange.sent);
        let (cause, severity) =
            if input_was_valid { ("", Severity::Medium) } else { ("invalid input", Severity::Low) };
        Some(
            Violation::new(Check::OutputSchema, index, &tool.name, cause, message)
                .with_details(details)
                .with_severity(severity),
        )
    };
    case.calls().filter_map(|call| judge_call(call).or_else(|| misformatted(case, call))).collect()
}

/// JSON Schema makes `format` a mere annotation, but the official TypeScript client throws such a result away.
fn misformatted(case: &Case, (index, tool, exchange): (usize, &Tool, &Exchange)) -> Option<Violation> {
    let result = exchange
        .result()
        .filter(|_| exchange.succeeded() && exchange.revision >= Some(Revision::V2025_06_18))?;
    let content = result.get("structuredContent")?;
    let mismatch = tool.output()?.first_misformatted(content)?;
    // A server that hands back a text of ours has only failed to check it.
    let mut is_ours = !tool.input().is_valid(&exchange.sent);
    json::visit(content.pointer(&mismatch.instance_path).unwrap_or(content), &mut |_, returned| {
        for earlier in case.trace.exchanges[..=index].iter().filter(|_| returned.is_string()) {
            json::visit(&earlier.sent, &mut |_, sent| is_ours |= is_part_of(sent, returned));
        }
    });
    let severity = if is_ours { Severity::Low } else { Severity::Medium };
    let message =
        format!("structuredContent{} breaks its `format`: {}", mismatch.instance_path, mismatch.message);
    let details =
        format!("the official TypeScript client refuses the result: {}", shorten(&result.to_string(), 2000));
    Some(
        Violation::new(Check::OutputSchema, index, &tool.name, "format", message)
            .with_details(details)
            .with_severity(severity),
    )
}

/// A short word is part of other texts by chance.
fn is_part_of(sent: &Value, returned: &Value) -> bool {
    let is_plain = |text: &str| text.len() < 6 && text.chars().all(char::is_alphanumeric);
    sent == returned || sent.as_str().is_some_and(|text| !is_plain(text) && json::mentions(returned, text))
}

fn breach(tool: &Tool, exchange: &Exchange) -> Option<(String, String)> {
    if exchange.refused() {
        exchange.reply().filter(|reply| COMPLAINT_SIGNS.iter().any(|sign| json::mentions(reply, sign)))?;
        let text = exchange.reply_text();
        let complaint =
            SDK_COMPLAINT.find(&text).filter(|found| !json::mentions(&exchange.sent, found.as_str().trim()));
        return complaint
            .map(|_| ("the server's own SDK rejects the tool's result".to_owned(), shorten(&text, 2000)));
    }
    let result = exchange.result().filter(|_| exchange.revision >= Some(Revision::V2025_06_18))?;
    let schema = tool.output()?;
    let is_final =
        result.get("task").is_none() && result.get("resultType").is_none_or(|kind| kind == "complete");
    let problem = match result.get("structuredContent") {
        _ if !is_final => return None,
        None => "the tool declares an output schema but returns no structuredContent".to_owned(),
        Some(content) => {
            let mismatch = schema.first_mismatch(content)?;
            format!(
                "structuredContent{} breaks the output schema: {}",
                mismatch.instance_path, mismatch.message
            )
        }
    };
    Some((problem, format!("result: {}", shorten(&result.to_string(), 2000))))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::checks::Examples;
    use crate::model::trace::Outcome;
    use crate::target::case_builder::CaseBuilder;

    fn counting(arguments: Value, result: Value) -> CaseBuilder {
        let tool = json!({"name": "count", "inputSchema": {"type": "object"},
            "outputSchema": {"type": "object", "properties": {"n": {"type": "integer"}}}});
        CaseBuilder::default().with_tool(tool).ending("count", arguments, Outcome::Result(result))
    }

    fn fires(arguments: Value, result: Value) -> bool {
        !judge(&counting(arguments, result).case()).is_empty()
    }

    pub fn examples() -> Examples {
        let giving = |n: Value| counting(json!({}), json!({"content": [], "structuredContent": {"n": n}}));
        Examples { fires: giving(json!("1")), near_miss: giving(json!(1)) }
    }

    #[test]
    fn a_result_must_fit_its_schema() {
        assert!(fires(json!({}), json!({"structuredContent": {"n": "1"}})));
        assert!(fires(json!({}), json!({"content": []})));
        assert!(!fires(json!({}), json!({"structuredContent": {"n": 1}})));
        assert!(!fires(json!({}), json!({"content": [], "isError": true})));
    }

    #[test]
    fn a_format_is_asserted_and_is_low_for_a_text_of_ours() {
        let severities = |sent: &str, returned: &str| {
            let tool = json!({"name": "get", "inputSchema": {}, "outputSchema": {"properties": {"at": {"format": "date"}}}});
            let result = Outcome::Result(json!({"structuredContent": {"at": returned}}));
            let built = CaseBuilder::default().with_tool(tool).ending("get", json!({"day": sent}), result);
            Vec::from_iter(judge(&built.case()).iter().map(|it| it.severity))
        };
        assert_eq!(severities("a", "2031-03-04"), []);
        assert_eq!(severities("a", "4 March"), [Severity::Medium]);
        assert_eq!(severities("4 March", "4 March"), [Severity::Low]);
    }

    #[test]
    fn an_sdk_s_complaint_counts_unless_it_is_our_echo() {
        let complaint = json!({"content": [{"text": "Output validation error: n"}], "isError": true});
        assert!(fires(json!({}), complaint.clone()));
        assert!(!fires(json!({"text": "Output validation error"}), complaint));
    }
}
