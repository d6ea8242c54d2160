//! The neighbours of a call's arguments: the optional ones given, and each choice made another way.

use arbitrary::Unstructured;
use serde_json::Value;

use super::{Edit, Kind, MAX_STEPS, Neighbour};
use crate::base::json;
use crate::model::catalog::Tool;
use crate::model::program::Program;
use crate::model::program::template::{Directive, any_directive};
use crate::schema::{self, Mode, Slot};
use crate::search::{Knowledge, fingerprint, mutate};

const MAX_SLOTS: usize = 64;
const MAX_CHOICES: usize = 16;

fn slots(tool: &Tool) -> impl Iterator<Item = &Slot> {
    tool.input().slots().iter().take(MAX_SLOTS)
}

/// What was tried before the tool `worked` is worth another try afterwards.
pub fn neighbours(tool: &Tool, arguments: &Value, worked: bool) -> Vec<Neighbour> {
    let mut neighbours = Vec::new();
    let mut absent = Vec::new();
    for slot in slots(tool) {
        let Some(given) = arguments.pointer(&slot.pointer) else {
            absent.push(slot.pointer.clone());
            continue;
        };
        let opposite = given.as_bool().map(|flag| Value::from(!flag));
        let listed = slot.examples.iter().filter(|_| opposite.is_none() && Directive::of(given).is_none());
        for value in listed.take(MAX_CHOICES).chain(&opposite).filter(|value| *value != given) {
            let name = fingerprint((&tool.name, &slot.pointer, value, worked));
            let edit = Edit::Argument(slot.pointer.clone(), value.clone());
            neighbours.push(Neighbour { kind: Kind::OtherChoice, name, edit });
        }
    }
    if !absent.is_empty() {
        let name = fingerprint((&tool.name, worked));
        neighbours.push(Neighbour { kind: Kind::AllOptionalArguments, name, edit: Edit::Fill(absent) });
    }
    neighbours
}

/// The program without the optional arguments of its last call, and its neighbours that have one each.
pub fn one_at_a_time(tool: &Tool, mut program: Program) -> (Program, Vec<Neighbour>) {
    let mut neighbours = Vec::new();
    for optional in slots(tool).filter(|slot| !slot.required && slot.pointer.rfind('/') == Some(0)) {
        let arguments = program.steps.last_mut().and_then(|step| step.payload_mut());
        arguments.and_then(|arguments| json::remove(arguments, &optional.pointer));
        let is_within =
            |slot: &&Slot| format!("{}/", slot.pointer).starts_with(&format!("{}/", optional.pointer));
        let places = slots(tool).filter(is_within).map(|slot| slot.pointer.clone()).collect();
        let name = fingerprint((&tool.name, &optional.pointer));
        neighbours.push(Neighbour { kind: Kind::OneOptionalArgument, name, edit: Edit::Fill(places) });
    }
    (program.leading_to(program.steps.len() - 1), neighbours)
}

/// With our best guess in each place of the last call that is empty, as far as the schema allows them together.
pub fn filled(mut program: Program, places: &[String], knowledge: &Knowledge) -> Option<Program> {
    let schema = knowledge.catalog.tool(program.steps.last()?.tool()?)?.input();
    let is_valid = |arguments: &Value| any_directive(arguments, &|_| true) || schema.is_valid(arguments);
    let mut has_changed = false;
    for place in places {
        let (mut fuller, last) = (program.clone(), program.steps.len() - 1);
        let arguments = fuller.steps[last].payload_mut()?;
        let slot = schema.slot_at(place)?;
        if arguments.pointer(place).is_some() {
            continue;
        } else if slot.kind == schema::Kind::Boolean {
            // The default would change nothing.
            schema.set(arguments, place, (slot.examples.first() != Some(&Value::Bool(true))).into());
        } else {
            mutate::set_fresh_value(
                &mut fuller,
                last,
                place,
                knowledge,
                Mode::Conform,
                &mut Unstructured::new(&[]),
            );
        }
        if fuller.steps.len() <= MAX_STEPS && is_valid(fuller.steps.last()?.payload()?) {
            (program, has_changed) = (fuller, true);
        }
    }
    has_changed.then_some(program)
}
