//! Marked calls and replies, for the tests of this family.

use serde_json::json;

use crate::model::program::Step;
use crate::model::trace::Outcome;
use crate::tactics::races::marks::mark;

pub fn says(text: impl ToString) -> Outcome {
    Outcome::Result(json!({"content": [{"type": "text", "text": text.to_string()}]}))
}

pub fn marked(tool: &str, number: usize) -> Step {
    Step::call(tool, json!({"text": mark(0, number, 0)}))
}

pub fn texts(numbers: &[usize]) -> Outcome {
    says(numbers.iter().map(|number| mark(0, *number, 0)).collect::<Vec<_>>().join(" "))
}
