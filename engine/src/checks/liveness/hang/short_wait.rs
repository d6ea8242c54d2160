//! A call that goes unanswered may only be waiting as long as its `timeout` allows. The same call with a short
//! one tells that from a hang.

use std::collections::{BTreeMap, VecDeque};

use arbitrary::Unstructured;

use crate::model::catalog::Tool;
use crate::model::program::Program;
use crate::schema::{Mode, Role};
use crate::search::{Entry, Focus, Knowledge, Proposal, Run, Tactic};

pub static TACTIC: Entry = Entry {
    name: "short-wait",
    order: 40,
    weight: 4,
    focus: Focus::All,
    start: || Box::new(ShortWait::default()),
};

/// Few, since each try may wait out a timeout.
const TRIES_PER_TOOL: usize = 4;

#[derive(Default)]
pub struct ShortWait {
    waiting: VecDeque<Program>,
    tries: BTreeMap<String, usize>,
}

impl Tactic for ShortWait {
    fn propose(&mut self, _: &Knowledge, _: &mut Unstructured) -> Option<Proposal> {
        self.waiting.pop_front().map(Proposal::from)
    }

    fn is_urgent(&self) -> bool {
        !self.waiting.is_empty()
    }

    fn observe(&mut self, _: &Knowledge, run: &Run) {
        let mut silent =
            run.case.calls().filter(|(.., exchange)| exchange.stalled() && !exchange.was_dropped());
        let Some((index, tool, exchange)) = silent.next().filter(|_| !run.own) else { return };
        let tries = self.tries.entry(tool.name.clone()).or_default();
        if *tries < TRIES_PER_TOOL && tool.input().short_wait(&exchange.sent).is_none() {
            *tries += 1;
            self.waiting.extend(hurried(run.case.program.leading_to(index).serialized(), tool));
        }
    }
}

/// The same program, with the least of each delay in its last call.
fn hurried(mut program: Program, tool: &Tool) -> Option<Program> {
    let (schema, arguments) = (tool.input(), program.steps.last_mut()?.payload_mut()?);
    for slot in schema.slots().iter().filter(|slot| slot.role == Role::Delay) {
        let least = schema.generate_at(&slot.pointer, &mut Unstructured::new(&[]), Mode::Conform, &mut ())?;
        schema.set(arguments, &slot.pointer, least);
    }
    schema.short_wait(arguments).map(|_| program)
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use serde_json::{Value, json};

    use super::*;
    use crate::model::trace::Outcome;
    use crate::target::case_builder::CaseBuilder;

    fn retry(timeout: Value, arguments: Value) -> Option<Value> {
        let properties = json!({"text": {"type": "string"}, "timeout": timeout});
        let tool = json!({"name": "find", "inputSchema": {"type": "object", "properties": properties}});
        let builder = CaseBuilder::default().with_tool(tool).ending(
            "find",
            arguments,
            Outcome::Silence(Duration::ZERO),
        );
        let (knowledge, _) = Knowledge::new(builder.catalog.clone(), builder.target.clone(), |_| true, &[]);
        let mut tactic = ShortWait::default();
        tactic.observe(&knowledge, &Run { case: builder.case(), novel: false, own: false });
        tactic.waiting.pop_front()?.steps[0].payload().cloned()
    }

    #[test]
    fn a_silent_call_is_repeated_with_a_short_limit_if_it_had_none_and_can_have_one() {
        let hurried = Some(json!({"text": "", "timeout": 1}));
        let optional = json!({"anyOf": [{"type": "integer"}, {"type": "null"}], "default": null});
        assert_eq!(retry(json!({"type": "integer", "default": 30}), json!({"text": ""})), hurried);
        assert_eq!(retry(optional, json!({"text": "", "timeout": null})), hurried);
        assert_eq!(retry(json!({"type": "integer"}), json!({"text": "", "timeout": 1})), None);
        assert_eq!(retry(json!({"type": "integer", "minimum": 60}), json!({"text": ""})), None);
    }
}
