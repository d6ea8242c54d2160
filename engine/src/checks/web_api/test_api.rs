//! A tool that wraps an API, for the tests of the checks.

use serde_json::{Value, json};

use crate::model::api::ApiReply;
use crate::model::trace::Outcome;
use crate::target::case_builder::CaseBuilder;

pub const TOOL: &str = "get_note";

/// A server whose one tool has these arguments, all of them optional text.
pub fn wrapper(arguments: &[&str]) -> CaseBuilder {
    let properties: Value = arguments.iter().map(|name| (*name, json!({"type": "string"}))).collect();
    CaseBuilder::default()
        .with_tool(json!({"name": TOOL, "inputSchema": {"type": "object", "properties": properties}}))
}

pub fn success(body: Value) -> ApiReply {
    ApiReply::json(200, body)
}

pub fn refusal(text: &str) -> Outcome {
    Outcome::Result(json!({"content": [{"type": "text", "text": text}], "isError": true}))
}
