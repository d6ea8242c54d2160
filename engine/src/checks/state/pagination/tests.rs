use serde_json::{Value, json};

use super::*;
use crate::checks::Examples;
use crate::model::trace::Outcome;
use crate::target::case_builder::CaseBuilder;

/// Walks seven records by a page number, where `cut` gives the ids on a page of some size.
fn walking(cut: impl Fn(u64, u64) -> std::ops::Range<u64>) -> CaseBuilder {
    let schema = json!({"properties": {"page": {"type": "integer"}, "limit": {"type": "integer"}}});
    let built = CaseBuilder::default().with_tool(json!({"name": "list_notes", "inputSchema": schema}));
    let requests = [(1, 8)].into_iter().chain((1..=6).map(|page| (page, 2))).chain([(1, 8)]);
    requests.fold(built, |built, (page, limit)| {
        let notes: Vec<Value> = cut(page, limit).filter(|id| *id < 7).map(|id| json!({"id": id})).collect();
        built.saying(
            "list_notes",
            json!({"page": page, "limit": limit}),
            &json!({"notes": notes}).to_string(),
        )
    })
}

pub fn examples() -> Examples {
    Examples {
        fires: walking(|page, size| (page - 1) * size..page * size - 1),
        near_miss: walking(|page, size| (page - 1) * size..page * size),
    }
}

fn message(built: &CaseBuilder) -> String {
    judge(&built.case()).pop().map(|violation| violation.message).unwrap_or_default()
}

#[test]
fn each_fault_is_named() {
    assert!(message(&examples().fires).ends_with("skip an item"));
    assert!(
        message(&walking(|page, size| (page - 1) * size..page * size + 1)).ends_with("exceed their size")
    );
    assert!(message(&walking(|page, size| page - 1..page - 1 + size)).ends_with("repeat an item"));
}

#[test]
fn a_page_past_the_end_may_be_the_last_and_data_may_change() {
    assert_eq!(message(&walking(|page, size| (page.min(4) - 1) * size..page * size)), "");
    let mut changing = examples().fires;
    changing.trace.exchanges[7].outcome = changing.trace.exchanges[1].outcome.clone();
    assert_eq!(message(&changing), "");
}

#[test]
fn the_protocols_lists_are_held_to_the_same() {
    let listing = |second: &str| {
        let page = |name: &str, next: Value| {
            Outcome::Result(json!({"prompts": [{"name": name}], "nextCursor": next}))
        };
        let first = || Step::request("prompts/list", json!({}));
        CaseBuilder::default()
            .with_step(first(), page("a", json!("1")))
            .with_step(Step::request("prompts/list", json!({"cursor": "1"})), page(second, Value::Null))
            .with_step(first(), page("a", json!("1")))
    };
    assert!(message(&listing("a")).ends_with("repeat an item"));
    assert_eq!(message(&listing("b")), "");
}
