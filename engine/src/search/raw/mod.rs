//! Raw bytes as calls: any bytes decode, and a small change of the bytes is a small change of the calls.
//!
//! The corpus holds programs, which outlive a change of the catalog. So a parent is encoded for libFuzzer's own
//! mutations, and the result decoded. Decoding uses nothing that a run has learned.

mod record;
#[cfg(test)]
mod tests;

use arbitrary::{Arbitrary, Unstructured};
use serde_json::Value;

use self::record::{Record, Records, Spelling};
use super::mutate::MAX_STEPS;
use super::values::is_fit_to_send;
use super::{Knowledge, Parents, repair};
use crate::base::json;
use crate::model::catalog::Tool;
use crate::model::program::template::{Directive, any_directive, places};
use crate::model::program::{Program, Step};
use crate::schema::dice::{Dice, seeded_bytes};
use crate::schema::{Kind, Mode, Role, Slot};

const DRAWN_BYTES: usize = 256;

/// What libFuzzer's byte mutations make of a parent, or of two that are crossed. `None` without libFuzzer.
pub fn mutate(parents: &Parents, knowledge: &Knowledge, u: &mut Unstructured) -> Option<Program> {
    let mutate_bytes = parents.mutate_bytes?;
    let mut bytes = parents.decoded.raw.get_or_init(|| encode_parent(&parents.first, knowledge)).clone();
    if let Some(second) = &parents.second {
        let other = encode_parent(second, knowledge);
        bytes.truncate(bytes.len() - u.below(bytes.len()));
        bytes.extend(&other[u.below(other.len())..]);
    }
    (0..=u.below(3)).for_each(|_| mutate_bytes(&mut bytes));
    Some(decode(&bytes, knowledge)).filter(|program| program.encode() != parents.first)
}

fn encode_parent(bytes: &[u8], knowledge: &Knowledge) -> Vec<u8> {
    Program::parse(bytes).map_or_else(|_| bytes.to_vec(), |program| encode(&program, knowledge))
}

/// Only its tool calls are kept, without their sessions and the mock API's replies.
fn encode(program: &Program, knowledge: &Knowledge) -> Vec<u8> {
    let find = |step: &Step| knowledge.tools().zip(0..).find(|(tool, _)| step.tool() == Some(&tool.name));
    let mut bytes = Vec::new();
    for step in &program.retaining(|index| find(&program.steps[index]).is_some()).steps {
        let Some(((tool, position), arguments)) = find(step).zip(step.payload()) else { continue };
        Record::Call { tool: position, body: &[] }.write(&mut bytes);
        let plainest = knowledge.unlearned_arguments(tool, Mode::Conform, &mut Unstructured::new(&[]));
        let is_lenient = !tool.input().is_valid(arguments);
        for (slot, Slot { pointer, .. }) in tool.input().slots().iter().enumerate() {
            let is_outermost = pointer.rfind('/') == Some(0);
            let (spelling, body) = match arguments.pointer(pointer) {
                Some(Value::String(text)) => (Spelling::Text, text.clone()),
                Some(other) if is_outermost => (Spelling::Json, other.to_string()),
                None if is_outermost && plainest.pointer(pointer).is_some() => {
                    (Spelling::Absent, String::new())
                }
                _ => continue,
            };
            Record::Set { slot, spelling, is_lenient, body: body.as_bytes() }.write(&mut bytes);
        }
    }
    bytes
}

/// The calls that any bytes stand for.
pub fn decode(bytes: &[u8], knowledge: &Knowledge) -> Program {
    let Records(mut records) =
        Records::arbitrary(&mut Unstructured::new(bytes)).unwrap_or(Records(Vec::new()));
    if records.is_empty() {
        records.push(Record::Call { tool: 0, body: &[] });
    }
    let tools: Vec<&Tool> = knowledge.tools().collect();
    let mut calls: Vec<Call> = Vec::new();
    for record in records.into_iter().filter(|_| !tools.is_empty()) {
        match record {
            Record::Call { .. } if calls.len() == MAX_STEPS => break,
            Record::Call { tool, body } => calls.push(Call::new(tools[tool % tools.len()], body, knowledge)),
            Record::Set { slot, spelling, is_lenient, body } => {
                let Some((call, earlier)) = calls.split_last_mut() else { continue };
                let mode = if is_lenient { knowledge.mode } else { Mode::Conform };
                call.set(slot, spelling, body, mode, earlier);
            }
        }
    }
    let steps = calls.into_iter().map(|call| Step::call(&call.tool.name, call.arguments));
    let program = repair::fit(&Program::new(steps.collect()), knowledge);
    if program.steps.is_empty() { knowledge.liveness_request() } else { program }
}

struct Call<'a> {
    tool: &'a Tool,
    arguments: Value,
    /// The arguments without their directives, which no schema can judge.
    literal: Value,
}

impl<'a> Call<'a> {
    fn new(tool: &'a Tool, body: &[u8], knowledge: &Knowledge) -> Self {
        let entropy = spread(body);
        let u = &mut Unstructured::new(&entropy);
        let mode = if body.is_empty() { Mode::Conform } else { knowledge.draw_mode(u) };
        let arguments = knowledge.unlearned_arguments(tool, mode, u);
        Self { tool, literal: arguments.clone(), arguments }
    }

    /// In a conforming mode, a change that breaks the schema is left out.
    fn set(
        &mut self,
        slot: usize,
        spelling: Spelling,
        body: &[u8],
        mode: Mode,
        earlier: &[Call],
    ) -> Option<()> {
        let schema = self.tool.input();
        let slot = schema.slots().get(slot.checked_rem(schema.slots().len())?)?;
        let entropy = spread(body);
        let u = &mut Unstructured::new(&entropy);
        let spelled = match spelling {
            Spelling::Text => Some(text_or_number(body, slot)),
            Spelling::Json => {
                Some(serde_json::from_slice(body).unwrap_or_else(|_| text_or_number(body, slot)))
            }
            Spelling::Earlier => earlier_argument(earlier, slot, u),
            Spelling::Drawn | Spelling::Absent => None,
        };
        let drawn =
            (spelling != Spelling::Absent).then(|| schema.generate_at(&slot.pointer, u, mode, &mut ()));
        let mut choices = [spelled.filter(|value| self.is_safe(value, slot)).map(Some), drawn.or(Some(None))];
        let put = |arguments: &mut Value, value: &Option<Value>| match value {
            Some(value) => schema.set(arguments, &slot.pointer, value.clone()),
            None => drop(json::remove(arguments, &slot.pointer)),
        };
        choices.iter_mut().flatten().find_map(|value| {
            let mut literal = self.literal.clone();
            if !value.as_ref().is_some_and(|value| any_directive(value, &|_| true)) {
                put(&mut literal, value);
            }
            (mode != Mode::Conform || schema.is_valid(&literal)).then(|| {
                put(&mut self.arguments, value);
                self.literal = literal;
            })
        })
    }

    /// Free text is never a command or a query, which would be run, or a delay, which would waste the run.
    fn is_safe(&self, value: &Value, slot: &Slot) -> bool {
        let mut inside = self.tool.input().slots().iter().filter(|other| {
            other
                .pointer
                .strip_prefix(&slot.pointer)
                .is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
        });
        let is_fit = |place: &String| {
            value
                .pointer(place)
                .and_then(Value::as_str)
                .is_none_or(|text| text.is_empty() || is_fit_to_send(text))
        };
        let is_reference = |it: &Directive| {
            matches!(it, Directive::Result { .. } | Directive::Input { .. } | Directive::Number(_))
        };
        !inside.any(|slot| matches!(slot.role, Role::Command | Role::Sql | Role::Delay))
            && places(value).iter().all(is_fit)
            && !any_directive(value, &|directive| !is_reference(directive))
    }
}

/// Bytes to draw from, which every byte of the body has a say in. None for no body.
fn spread(body: &[u8]) -> Vec<u8> {
    let seed =
        body.iter().fold(0_u64, |seed, byte| seed.wrapping_mul(257).wrapping_add(u64::from(*byte) + 1));
    seeded_bytes(seed, if body.is_empty() { 0 } else { DRAWN_BYTES })
}

fn text_or_number(body: &[u8], slot: &Slot) -> Value {
    let text = String::from_utf8_lossy(body);
    let number = text.parse().ok().filter(|_| matches!(slot.kind, Kind::Integer | Kind::Number));
    number.map_or_else(|| text.into(), Value::Number)
}

fn earlier_argument(earlier: &[Call], slot: &Slot, u: &mut Unstructured) -> Option<Value> {
    let step = u.below(earlier.len());
    let arguments = &earlier.get(step)?.arguments;
    let mut fitting = places(arguments);
    fitting.retain(|place| arguments.pointer(place).and_then(Kind::of) == Some(slot.kind));
    Some(Directive::Input { step, path: u.pick(&fitting)?.clone() }.into())
}
