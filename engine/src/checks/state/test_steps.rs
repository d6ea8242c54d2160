//! Marked calls and replies, for the tests of this family.

use serde_json::{Value, json};

use crate::model::program::Step;
use crate::model::trace::Outcome;
use crate::tactics::races::marks::mark;
use crate::target::case_builder::CaseBuilder;

pub fn says(text: impl ToString) -> Outcome {
    Outcome::Result(json!({"content": [{"type": "text", "text": text.to_string()}]}))
}

pub fn marked(tool: &str, number: usize) -> Step {
    Step::call(tool, json!({"text": mark(0, number, 0)}))
}

pub fn texts(numbers: &[usize]) -> Outcome {
    says(numbers.iter().map(|number| mark(0, *number, 0)).collect::<Vec<_>>().join(" "))
}

/// A case whose step 0 has made a record with `create`. All its tools take a text.
pub fn on_records(tools: &[&str]) -> CaseBuilder {
    let tool =
        |name: &&str| json!({"name": name, "inputSchema": {"properties": {"text": {"type": "string"}}}});
    let built = ["create"].iter().chain(tools).map(tool).fold(CaseBuilder::default(), CaseBuilder::with_tool);
    built.saying("create", json!({"text": mark(1, 0, 0)}), "made")
}

/// Arguments with the id that a step returned.
pub fn by_id(step: usize) -> Value {
    json!({"id": {"$result": {"step": step, "path": "/id"}}})
}
