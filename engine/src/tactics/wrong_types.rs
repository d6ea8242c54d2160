//! Gives each argument of each tool a value of each JSON type, and the empty one of its own. Many SDKs pass arguments on unchecked.
//!
//! Every argument has its first before any has its second, and those that nothing was seen to check go ahead.

use std::collections::{BTreeMap, BTreeSet};

use arbitrary::Unstructured;
use serde_json::{Value, json};

use super::protocol::plain_call;
use crate::schema::{Kind, Role, Slot};
use crate::search::{Entry, Focus, Knowledge, Proposal, Run, Tactic};

pub static TACTIC: Entry = Entry {
    name: "wrong-types",
    order: 9,
    weight: 12,
    focus: Focus::Tools,
    start: || Box::new(WrongTypes::default()),
};

const SLOTS_PER_TOOL: usize = 48;
/// How many values the other arguments get ahead of one that refused its last.
const SETBACK: usize = 3;

#[derive(Default)]
struct WrongTypes {
    tools: BTreeSet<String>,
    /// By turn and then by position among its tool's arguments, so that no tool waits for a larger one.
    waiting: BTreeMap<(usize, usize, String), usize>,
    /// The tool, argument and value of the program that has not been observed yet.
    proposed: Option<(String, usize, usize)>,
}

/// The last is of the argument's own type, which shows whether the server agrees with its schema.
fn values_for(slot: &Slot) -> Vec<Value> {
    let mut values =
        vec![json!("alpha"), json!(2), Value::Null, json!({}), json!([]), json!(true), json!(1.5)];
    if slot.role == Role::Delay {
        // Any other may be taken for a long wait, or for no limit.
        values.retain(|value| value.is_string() || value.is_array() || value.is_object());
    }
    values.sort_by_key(|value| match Kind::of(value) {
        Some(Kind::Integer) if slot.kind == Kind::Number => true,
        kind => kind == Some(slot.kind),
    });
    // A handler that takes a first character, or divides, trips over these, and no SDK stops them.
    let empty = match slot.kind {
        _ if slot.role == Role::Delay || slot.closed => None,
        Kind::String => Some(json!("")),
        Kind::Integer | Kind::Number => Some(json!(0)),
        _ => None,
    };
    values.splice(1..1, empty);
    values
}

impl WrongTypes {
    fn queue_next(&mut self, was_refused: bool) {
        if let Some((tool, position, tried)) = self.proposed.take() {
            self.waiting.insert((tried + 1 + SETBACK * usize::from(was_refused), position, tool), tried + 1);
        }
    }
}

impl Tactic for WrongTypes {
    fn propose(&mut self, knowledge: &Knowledge, _: &mut Unstructured) -> Option<Proposal> {
        self.queue_next(false);
        for tool in knowledge.tools() {
            if !self.tools.contains(&tool.name) {
                self.tools.insert(tool.name.clone());
                let positions = 0..tool.input().slots().len().min(SLOTS_PER_TOOL);
                self.waiting.extend(positions.map(|position| ((0, position, tool.name.clone()), 0)));
            }
        }
        loop {
            let ((_, position, name), tried) = self.waiting.pop_first()?;
            let Some(tool) = knowledge.tools().find(|tool| tool.name == name) else { continue };
            let slot = &tool.input().slots()[position];
            let Some(value) = values_for(slot).into_iter().nth(tried) else { continue };
            let mut program = plain_call(knowledge, tool);
            tool.input().set(program.steps.last_mut()?.payload_mut()?, &slot.pointer, value);
            self.proposed = Some((name, position, tried));
            return Some(program.into());
        }
    }

    fn observe(&mut self, _: &Knowledge, run: &Run) {
        if let Some((.., last)) = run.case.steps().last().filter(|_| run.own) {
            self.queue_next(last.refused() && last.exceptions.is_empty());
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::catalog::Catalog;
    use crate::target::Target;

    #[test]
    fn each_argument_gets_a_wrong_type_before_any_gets_a_second_and_then_every_type() {
        let tool = |name, properties| json!({"name": name, "inputSchema": {"type": "object", "properties": properties}});
        let catalog = Catalog::of_tools([
            tool("a", json!({"text": {"type": "string"}, "flag": {"type": "boolean"}})),
            tool("b", json!({"size": {"type": "integer"}})),
        ]);
        let (knowledge, _) = Knowledge::new(catalog, Target::default(), |_| true, &[]);
        let mut tactic = WrongTypes::default();
        let sent: Vec<Value> = std::iter::from_fn(|| tactic.propose(&knowledge, &mut Unstructured::new(&[])))
            .map(|proposal| proposal.program.steps[0].payload().unwrap().clone())
            .collect();
        assert_eq!(
            [&sent[0]["text"], &sent[1]["size"], &sent[2]["flag"]],
            [&json!(2), &json!("alpha"), &json!("alpha")]
        );
        for value in values_for(&Slot::default()) {
            assert!(
                ["text", "size", "flag"]
                    .iter()
                    .all(|name| sent.iter().any(|it| it.get(name) == Some(&value)))
            );
        }
        assert_eq!([&sent[3]["text"], &sent[4]["size"]], [&json!(""), &json!(0)]);
        assert_eq!(sent.len(), 3 * 7 + 2);
    }
}
