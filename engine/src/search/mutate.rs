//! Edits a program by its structure, so that a small change in the input is a small change in the calls.

use std::cell::OnceCell;

use arbitrary::Unstructured;
use serde_json::Value;

use super::values::weighted;
use super::{Focus, Knowledge};
use crate::api::replies_of;
use crate::base::json;
use crate::model::catalog::Tool;
use crate::model::program::template::{Directive, places};
use crate::model::program::{Action, Program};
use crate::schema::dice::Dice;
use crate::schema::{Mode, Role};

pub const MAX_STEPS: usize = 10;

/// What libFuzzer offers for one mutation.
#[derive(Default)]
pub struct Parents {
    pub first: Vec<u8>,
    /// Given for a crossover.
    pub second: Option<Vec<u8>>,
    /// libFuzzer's own byte mutations, with its dictionary.
    pub mutate_bytes: Option<fn(&mut Vec<u8>)>,
    pub decoded: Decoded,
}

/// The first parent in the forms that mutation works on. A batch mutates it dozens of times.
#[derive(Default)]
pub struct Decoded {
    program: OnceCell<Option<Program>>,
    pub(super) raw: OnceCell<Vec<u8>>,
}

#[derive(Clone, Copy)]
enum Edit {
    ReplaceValue,
    MutateLeaf,
    AddOptional,
    RemoveValue,
    RepeatItem,
    CopyValue,
    AppendCall,
    InsertCall,
    RepeatStep,
    RemoveStep,
    Splice,
}

/// Each edit's weight in a search of single calls, and in one of sequences.
const WEIGHTS: [(Edit, u32, u32); 11] = [
    (Edit::ReplaceValue, 30, 12),
    (Edit::MutateLeaf, 25, 6),
    (Edit::AddOptional, 12, 4),
    (Edit::RemoveValue, 5, 2),
    (Edit::RepeatItem, 4, 2),
    (Edit::CopyValue, 3, 3),
    (Edit::AppendCall, 0, 30),
    (Edit::InsertCall, 0, 8),
    (Edit::RepeatStep, 0, 8),
    (Edit::RemoveStep, 2, 5),
    (Edit::Splice, 2, 8),
];

/// `None` if the first parent is no program, or no edit applied.
pub fn mutate(
    parents: &Parents,
    knowledge: &Knowledge,
    focus: Focus,
    u: &mut Unstructured,
) -> Option<Program> {
    let parent = parents.decoded.program.get_or_init(|| usable(&parents.first, knowledge)).as_ref()?;
    let mut program = if u.one_in(2) { knowledge.with_new_names(parent, u) } else { parent.clone() };
    let of_sequences = focus == Focus::Sequences || (focus == Focus::All && u.one_in(3));
    let weights =
        WEIGHTS.map(|(edit, single, sequence)| (if of_sequences { sequence } else { single }, edit));
    let mut edited = edit_reply(&mut program, parents, knowledge, u).is_some();
    for _ in 0..6 {
        edited |= apply(*weighted(&weights, u)?, &mut program, parents, knowledge, u).is_some();
        if edited && !u.one_in(3) {
            break;
        }
    }
    (edited && program != *parent && program.steps.len() <= MAX_STEPS).then_some(program)
}

/// A stored program without its sessions, pauses and illegal messages, which are dear and belong to the
/// tactics.
fn usable(bytes: &[u8], knowledge: &Knowledge) -> Option<Program> {
    let stored = super::repair::fit(&Program::parse(bytes).ok()?, knowledge);
    let has_references = stored.steps.iter().any(|step| !step.references().is_empty());
    let mut program = stored.retaining(|index| match &stored.steps[index].action {
        // A session has one handshake.
        _ if matches!(stored.steps[index].subject(), "initialize" | "notifications/initialized")
            && stored.steps[index].tool().is_none() =>
        {
            false
        }
        Action::Call { .. } | Action::Notify { .. } => true,
        // A spelled-out `tools/call` would bypass its tool's schema, and a subscription never ends by itself.
        Action::Request { method, .. }
            if matches!(method.as_str(), "tools/call" | "subscriptions/listen") =>
        {
            false
        }
        // Without params it has nothing to vary, and a long list is dear to judge.
        Action::Request { params, .. } => !params.is_null() || has_references,
        _ => false,
    });
    if !knowledge.transport.shares_process {
        program.steps.iter_mut().for_each(|step| step.session = 0);
    }
    program.steps.iter_mut().for_each(|step| step.measure = None);
    // A silent API is as dear as a pause.
    program.steps.iter_mut().for_each(|step| step.api.retain(|reply| reply.reset_after_ms <= Some(0)));
    (!program.steps.is_empty()).then_some(program)
}

fn apply(
    edit: Edit,
    program: &mut Program,
    parents: &Parents,
    knowledge: &Knowledge,
    u: &mut Unstructured,
) -> Option<()> {
    let last = program.steps.len().checked_sub(1)?;
    // The last step is usually the one that made the program worth keeping.
    let index = if u.one_in(3) { u.choose_index(last + 1).ok()? } else { last };
    let mode = knowledge.draw_mode(u);
    match edit {
        Edit::ReplaceValue => replace_value(program, index, knowledge, mode, u),
        Edit::AddOptional => {
            let tool = tool_of(program, index, knowledge)?;
            let payload = program.steps[index].payload()?;
            let absent: Vec<_> =
                tool.input().slots().iter().filter(|slot| payload.pointer(&slot.pointer).is_none()).collect();
            set_fresh_value(program, index, &u.pick(&absent)?.pointer, knowledge, mode, u)
        }
        Edit::MutateLeaf | Edit::RemoveValue | Edit::RepeatItem | Edit::CopyValue => {
            let schema = tool_of(program, index, knowledge).map(Tool::input);
            let payload = program.steps[index].payload_mut()?;
            let mut changed = payload.clone();
            let places = places(payload);
            let place = u.pick(&places[1..])?;
            // A changed command may do anything, and a changed delay wastes the run.
            if schema
                .and_then(|schema| schema.slot_at(place))
                .is_some_and(|slot| matches!(slot.role, Role::Command | Role::Sql | Role::Delay))
            {
                return None;
            }
            edit_place(edit, &mut changed, place, &places, parents, u)?;
            let broke_schema =
                schema.is_some_and(|schema| !schema.is_valid(&changed) && schema.is_valid(payload));
            (mode != Mode::Conform || !broke_schema).then(|| *payload = changed)
        }
        Edit::AppendCall => {
            knowledge.append_call(program, knowledge.pick_tool(u)?, mode, u);
            Some(())
        }
        Edit::InsertCall => edit_before(program, index, |earlier| {
            knowledge.append_call(earlier, knowledge.pick_tool(u)?, mode, u);
            Some(())
        }),
        Edit::RepeatStep => {
            program.push(program.steps[index].clone());
            Some(())
        }
        Edit::RemoveStep => {
            let shorter = program.retaining(|step| step != index);
            (!shorter.steps.is_empty()).then(|| *program = shorter)
        }
        Edit::Splice => splice(program, index, &usable(parents.second.as_ref()?, knowledge)?, u),
    }
}

/// Now and then, changes one value in what the mock API answers to the last step.
fn edit_reply(
    program: &mut Program,
    parents: &Parents,
    knowledge: &Knowledge,
    u: &mut Unstructured,
) -> Option<()> {
    let step = program.steps.last_mut()?;
    let sample = knowledge.api_sample(step.tool()?).filter(|_| u.one_in(4))?;
    let mut replies = if step.api.is_empty() { replies_of(&sample.calls) } else { step.api.clone() };
    let index = u.choose_index(replies.len()).ok()?;
    replies[index].documented = None;
    let body = replies[index].json.as_mut()?;
    let places = places(body);
    let edit =
        *u.pick(&[Edit::MutateLeaf, Edit::MutateLeaf, Edit::RemoveValue, Edit::RepeatItem, Edit::CopyValue])?;
    edit_place(edit, body, u.pick(&places)?, &places, parents, u)?;
    step.api = replies;
    Some(())
}

fn tool_of<'a>(program: &Program, index: usize, knowledge: &'a Knowledge) -> Option<&'a Tool> {
    knowledge.catalog.tool(program.steps[index].tool()?)
}

/// Draws a new value for one argument of a call.
pub fn replace_value(
    program: &mut Program,
    index: usize,
    knowledge: &Knowledge,
    mode: Mode,
    u: &mut Unstructured,
) -> Option<()> {
    let place = u.pick(&places(program.steps[index].payload()?)[1..])?.clone();
    set_fresh_value(program, index, &place, knowledge, mode, u)
}

pub fn set_fresh_value(
    program: &mut Program,
    index: usize,
    place: &str,
    knowledge: &Knowledge,
    mode: Mode,
    u: &mut Unstructured,
) -> Option<()> {
    let tool = tool_of(program, index, knowledge)?;
    let length = program.steps.len();
    let value = edit_before(program, index, |earlier| knowledge.fresh_value(earlier, tool, place, mode, u))?;
    let moved_to = index + program.steps.len() - length;
    tool.input().set(program.steps[moved_to].payload_mut()?, place, value);
    Some(())
}

/// Lets `extend` add steps after those that come before `index`, and keeps the later ones' references right.
pub fn edit_before<T>(
    program: &mut Program,
    index: usize,
    extend: impl FnOnce(&mut Program) -> Option<T>,
) -> Option<T> {
    let mut earlier = Program::new(program.steps[..index].to_vec());
    let result = extend(&mut earlier)?;
    program.insert_counted(index, earlier.steps.split_off(index));
    Some(result)
}

fn edit_place(
    edit: Edit,
    payload: &mut Value,
    place: &str,
    places: &[String],
    parents: &Parents,
    u: &mut Unstructured,
) -> Option<()> {
    match edit {
        Edit::RemoveValue => json::remove(payload, place).map(drop),
        Edit::RepeatItem => {
            let items = payload.pointer_mut(place)?.as_array_mut()?;
            items.push(u.pick(items)?.clone());
            Some(())
        }
        Edit::CopyValue => {
            let other = payload.pointer(u.pick(&places[1..])?)?.clone();
            let target = payload.pointer_mut(place)?;
            (std::mem::discriminant(target) == std::mem::discriminant(&other) && !target.is_array())
                .then(|| *target = other)
        }
        _ => mutate_leaf(payload.pointer_mut(place)?, parents, u),
    }
}

fn mutate_leaf(leaf: &mut Value, parents: &Parents, u: &mut Unstructured) -> Option<()> {
    *leaf = match &*leaf {
        Value::Bool(flag) => (!flag).into(),
        Value::Number(number) => {
            let nudges = [1, -1, 2, -2, 10, 255, -256];
            match number.as_i64() {
                Some(whole) if u.one_in(4) => whole.saturating_mul(*u.pick(&[-1, 0, 2, 1000])?).into(),
                Some(whole) => whole.saturating_add(*u.pick(&nudges)?).into(),
                None => (number.as_f64()? * f64::from(*u.pick(&nudges)? as i32) / 2.0).into(),
            }
        }
        Value::String(text) => {
            // Only what follows a placeholder changes, so that a path stays in its root.
            let (kept, rest) = text.split_at(text.rfind("}}").map_or(0, |end| end + 2));
            let mut bytes = rest.as_bytes().to_vec();
            match parents.mutate_bytes {
                Some(mutate_bytes) => mutate_bytes(&mut bytes),
                None => bytes.insert(u.choose_index(bytes.len() + 1).ok()?, u.arbitrary().ok()?),
            }
            let rest = String::from_utf8(bytes)
                .unwrap_or_else(|error| error.into_bytes().into_iter().map(char::from).collect());
            format!("{kept}{rest}").into()
        }
        other => match Directive::of(other)? {
            Directive::Repeat { of, times } => Directive::Repeat { of, times: times / 2 + 1 }.into(),
            _ => return None,
        },
    };
    Some(())
}

/// Takes one argument from the other parent's call to the same tool, or else one of its calls.
fn splice(program: &mut Program, index: usize, other: &Program, u: &mut Unstructured) -> Option<()> {
    let same_tool = other
        .steps
        .iter()
        .find(|step| step.subject() == program.steps[index].subject() && step.references().is_empty());
    if let Some(donor) = same_tool.and_then(|step| step.payload()?.as_object()) {
        let (key, value) = donor.iter().nth(u.choose_index(donor.len()).ok()?)?;
        program.steps[index].payload_mut()?.as_object_mut()?.insert(key.clone(), value.clone());
    } else {
        let position = if u.one_in(2) { index } else { program.steps.len() };
        program.insert(position, &other.leading_to(u.choose_index(other.steps.len()).ok()?));
    }
    Some(())
}
