//! Builds a program around one call that is known to work, repeated with marks in its text.

use arbitrary::Unstructured;
use serde_json::Value;

use super::marks::mark;
use crate::model::catalog::Tool;
use crate::model::program::template::{edit_references, places};
use crate::model::program::{Program, Step};
use crate::schema::Role;
use crate::schema::dice::Dice;
use crate::search::Knowledge;

/// A working call, and the places in it that get marks.
#[derive(Clone)]
pub struct Recipe {
    calls: Program,
    places: Vec<String>,
}

impl Recipe {
    /// Attempt 0 marks every text of the plainest call. Later ones leave some alone, since a text may have to
    /// name something that exists, and since writes collide most when they share a key.
    pub fn new(knowledge: &Knowledge, tool: &Tool, attempt: usize, u: &mut Unstructured) -> Option<Self> {
        let working = knowledge.working(&tool.name);
        let with_text = || working.iter().find(|calls| !free_texts(tool, calls).is_empty());
        let calls = if attempt < 2 { with_text().or(working.first()) } else { u.pick(working) }?.clone();
        let mut places = free_texts(tool, &calls);
        match attempt {
            0 => {}
            1 => drop(places.drain(..places.len().saturating_sub(1))),
            _ => places.retain(|_| u.one_in(2)),
        }
        Some(Self { calls, places })
    }

    pub fn is_marked(&self) -> bool {
        !self.places.is_empty()
    }

    /// A program that so far holds the steps which the call's arguments come from.
    pub fn begin(&self, knowledge: &Knowledge, u: &mut Unstructured) -> Option<Script> {
        let mut program = knowledge.with_new_names(&self.calls, u);
        program.steps.pop();
        let call = self.calls.steps.last()?.clone();
        Some(Script { program, call, places: self.places.clone(), series: u.arbitrary().unwrap_or(0) })
    }
}

fn free_texts(tool: &Tool, calls: &Program) -> Vec<String> {
    let Some(arguments) = calls.steps.last().and_then(Step::payload) else { return Vec::new() };
    let is_free = |place: &String| {
        let mut marked = arguments.clone();
        let slot = tool.input().slot_at(place).filter(|slot| !slot.closed && slot.format.is_empty());
        slot.is_some_and(|slot| {
            matches!(slot.role, Role::Other | Role::Id | Role::Path | Role::Prompt | Role::Secret)
        }) && put_mark(&mut marked, place, &mark(0, 0, 0))
            && (tool.input().is_valid(&marked) || !tool.input().is_valid(arguments))
    };
    places(arguments).into_iter().filter(is_free).collect()
}

/// A path keeps its directory, and any other text is replaced.
fn put_mark(arguments: &mut Value, place: &str, mark: &str) -> bool {
    let Some(Value::String(text)) = arguments.pointer_mut(place) else { return false };
    let directory =
        if text.ends_with("}}") { Some(text.as_str()) } else { text.rsplit_once('/').map(|split| split.0) };
    *text = directory.map_or_else(|| mark.to_owned(), |directory| format!("{directory}/{mark}"));
    true
}

pub struct Script {
    pub program: Program,
    call: Step,
    places: Vec<String>,
    series: u32,
}

impl Script {
    /// The call, with the marks of this number.
    pub fn call(&self, number: usize) -> Step {
        let mut step = self.call.clone();
        for (position, place) in self.places.iter().enumerate() {
            step.payload_mut()
                .map(|arguments| put_mark(arguments, place, &mark(self.series, number, position)));
        }
        step
    }

    /// A mark that no call of this script holds in its arguments.
    pub fn label(&self, number: usize) -> String {
        mark(self.series.wrapping_add(1), number, 0)
    }

    /// The last call of `example`, pointed at what the step at `write` wrote: arguments of the same name are
    /// copied, and references go to this program's latest call of the same tool.
    pub fn about(&self, write: usize, example: &Program) -> Option<Step> {
        let mut step = example.steps.last()?.clone();
        let written = self.program.steps[write].payload()?;
        for (name, value) in step.payload_mut()?.as_object_mut()? {
            if let Some(key) = written.get(name) {
                *value = key.clone();
                continue;
            }
            let mut is_whole = true;
            edit_references(value, &mut |target| {
                let producer = example.steps.get(*target).and_then(Step::tool);
                let own = self.program.steps[..=write].iter().rposition(|step| step.tool() == producer);
                is_whole &= own.is_some();
                *target = own.unwrap_or_default();
            });
            is_whole.then_some(())?;
        }
        Some(step)
    }
}
