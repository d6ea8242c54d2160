//! Calls that would show a hint to be false: repeats, and calls aimed at files that already hold something.

use std::collections::BTreeMap;

use arbitrary::Unstructured;
use serde_json::Value;

use crate::base::text::has_word;
use crate::lexicon::role::ENDPOINT_WORDS;
use crate::model::catalog::Tool;
use crate::model::program::Program;
use crate::schema::{Kind, Role, Slot};
use crate::search::{Entry, Focus, Knowledge, Proposal, Tactic};
use crate::tactics::markers::{Context, Markers, Site};
use crate::target::marker::SAMPLES;

pub static OVERWRITES: Entry = Entry {
    name: "overwrites",
    order: 10,
    weight: 30,
    focus: Focus::Tools,
    start: || Box::new(Markers::new(rank, plan).on_fresh_files()),
};
pub static REPEATS: Entry = Entry {
    name: "repeats",
    order: 11,
    weight: 5,
    focus: Focus::All,
    start: || Box::new(Repeats::default()),
};

const REPEATED_CALLS_PER_TOOL: usize = 3;

#[derive(Default)]
struct Repeats {
    tried: BTreeMap<String, usize>,
}

impl Tactic for Repeats {
    fn propose(&mut self, knowledge: &Knowledge, _: &mut Unstructured) -> Option<Proposal> {
        let is_repeatable = |tool: &&Tool| {
            ["readOnlyHint", "idempotentHint"].iter().any(|hint| tool.hint(hint) == Some(true))
        };
        let (tool, call) = knowledge.tools().filter(is_repeatable).find_map(|tool| {
            let tried = self.tried.get(&tool.name).copied().unwrap_or(0);
            Some((
                tool,
                knowledge.working(&tool.name).get(tried).filter(|_| tried < REPEATED_CALLS_PER_TOOL)?,
            ))
        })?;
        *self.tried.entry(tool.name.clone()).or_default() += 1;
        let mut program = call.clone();
        program.steps.extend([call.steps.last()?.clone(), call.steps.last()?.clone()]);
        Some(program.into())
    }
}

fn may_be_a_path(slot: &Slot) -> bool {
    slot.kind == Kind::String && (slot.role == Role::Path || has_word(&slot.name, &ENDPOINT_WORDS))
}

fn rank(site: &Site, context: &Context) -> Option<u8> {
    let tool = site.tool.filter(|_| context.knowledge.target.sees_effects)?;
    let is_read_only = tool.hint("readOnlyHint") == Some(true);
    let promises = is_read_only || tool.hint("destructiveHint") == Some(false);
    (promises && (may_be_a_path(&site.slot) || context.behavior(site.subject).touches_files))
        .then_some(if is_read_only { 3 } else { 2 })
}

fn plan(site: &Site, context: &Context, _: &mut Unstructured) -> Vec<Program> {
    let (Some(tool), target) = (site.tool, &context.knowledge.target) else { return Vec::new() };
    let fence = target.fences.iter().find(|fence| fence.is_furnished()).filter(|_| may_be_a_path(&site.slot));
    let Some(fence) = fence else {
        // The same call with other text in this place may replace what the first one stored.
        return vec![site.trying(["first words", "other"].map(Value::from))];
    };
    let mut program = site.trying([]);
    for directory in [format!("{}/", target.portable(&fence.root)), String::new()] {
        let mut step = site.step_with(format!("{directory}{}", SAMPLES[1]).into());
        for other in tool
            .input()
            .slots()
            .iter()
            .filter(|slot| slot.required && may_be_a_path(slot) && **slot != *site.slot)
        {
            let source = || format!("{directory}{}", SAMPLES[0]).into();
            step.payload_mut()
                .into_iter()
                .for_each(|arguments| tool.input().set(arguments, &other.pointer, source()));
        }
        program.push(step);
    }
    // The calls that produced the old paths are no longer needed, and might use up the samples.
    vec![program.excerpt(&[program.steps.len() - 2, program.steps.len() - 1])]
}
