//! Writes whose first part is good and whose later part is bad, so that they may fail halfway.

use arbitrary::Unstructured;
use serde_json::{Value, json};

use crate::base::json;
use crate::model::catalog::Tool;
use crate::model::program::template::{Directive, edit_references, places};
use crate::model::program::{Program, Step};
use crate::schema::{Kind, Slot};
use crate::search::marked_text::is_free_text;
use crate::search::{Knowledge, Proposal};
use crate::tactics::races::marks;
use crate::tactics::records::kind::{Cast, OTHER, filled};
use crate::tactics::records::meaning::{is_at_the_top, is_id, leaves};
use crate::tactics::records::scene::Scene;

const ATTEMPTS: usize = 10;
/// The second is for a place that takes only a short text.
const UNKNOWN: [&str; 2] = ["wallfacer-unknown", "zz9"];

pub fn spoiled_calls(scene: &Scene, knowledge: &Knowledge, u: &mut Unstructured) -> Option<Proposal> {
    let (tool, arguments) = (scene.writer(knowledge)?, scene.write.payload()?);
    let mut attempts: Vec<((bool, usize), Value)> = Vec::new();
    for slot in leaves(tool) {
        let old =
            arguments.pointer(&slot.pointer).filter(|_| filled(tool, arguments).any(|(it, _)| it == slot));
        let list = slot.pointer.match_indices("/0").next().map(|(end, _)| &slot.pointer[..end]);
        // With the only record unknown, nothing is left to change.
        let is_the_subject =
            list.is_none() && old.is_some_and(|old| Directive::of(old).is_some() && !names_other(old));
        if is_the_subject || (old.is_none() && !is_at_the_top(slot)) {
            continue;
        }
        // A list goes first, since an attempt that works after all may use up its good item.
        for (rank, bad) in bad_values(tool, slot).into_iter().enumerate() {
            attempts.push(((list.is_none(), rank), spoiled(tool, arguments, &slot.pointer, list, bad)));
        }
        attempts.extend(list.and_then(|list| Some(((false, 1), with_second_item(arguments, list, false)?))));
    }
    // One value cannot be half written.
    attempts.retain(|(_, arguments)| {
        values_in(arguments) > 1 + usize::from(!scene.makes()) || has_list(arguments)
    });
    attempts.sort_by_key(|(rank, _)| *rank);
    attempts.dedup();
    attempts.first()?;
    let scene = scene.narrowed(2);
    let mut stage = scene.kind.stage(knowledge, u);
    // A maker needs no record, and one more could take what its attempts need.
    let mut cast = Cast::default();
    if !scene.makes() {
        cast = scene.prepare(&mut stage);
        (0..2).for_each(|_| scene.look(&mut stage, cast));
    }
    for (_, arguments) in attempts.into_iter().take(ATTEMPTS) {
        let write = stage.program.steps.len();
        scene.act(&mut stage, cast, &Step::call(&tool.name, arguments));
        if scene.makes() {
            ask_before(&mut stage.program, write);
        }
    }
    Some(Proposal { fresh_server: scene.lists_existing_things(), ..stage.program.into() })
}

/// Copies the reads that follow a write to before it, with the names that they take from it spelled out.
fn ask_before(program: &mut Program, write: usize) {
    let given = program.steps[write].payload().cloned().unwrap_or_default();
    let mut reads = program.steps[write + 1..].to_vec();
    for payload in reads.iter_mut().filter_map(Step::payload_mut) {
        for place in places(payload) {
            if let Some(value) = payload.pointer_mut(&place)
                && let Some(Directive::Input { step, path }) = Directive::of(value)
                && let Some(name) = given.pointer(&path).filter(|_| step == write)
            {
                *value = name.clone();
            }
        }
    }
    reads.retain(|read| !read.references().contains(&write));
    program.insert_counted(write, reads);
}

fn names_other(value: &Value) -> bool {
    let mut found = false;
    edit_references(&mut value.clone(), &mut |step| found |= *step == OTHER);
    found
}

fn values_in(arguments: &Value) -> usize {
    arguments.as_object().map_or(0, serde_json::Map::len)
}

fn has_list(arguments: &Value) -> bool {
    arguments.as_object().is_some_and(|members| members.values().any(Value::is_array))
}

/// What a server's own code, rather than its schema, is likely to refuse. The likeliest comes first.
fn bad_values(tool: &Tool, slot: &Slot) -> Vec<Value> {
    let fits = |name: &&str| tool.input().allows_at(&slot.pointer, (*name).into());
    match slot.kind {
        Kind::Integer | Kind::Number if is_id(slot) => vec![json!(987_654_321)],
        Kind::Integer | Kind::Number => vec![json!(987_654_321), json!(-1)],
        Kind::String | Kind::Any if is_free_text(slot) => vec![json!("")],
        Kind::String | Kind::Any => {
            vec![json!(UNKNOWN.into_iter().find(fits).unwrap_or(UNKNOWN[0])), json!("")]
        }
        _ => Vec::new(),
    }
}

/// In a list, the bad value goes into a second item.
fn spoiled(tool: &Tool, arguments: &Value, place: &str, list: Option<&str>, bad: Value) -> Value {
    let longer = list.and_then(|list| Some((list, with_second_item(arguments, list, true)?)));
    let (place, mut arguments) = match longer {
        Some((list, longer)) => (format!("{list}/1{}", &place[list.len() + 2..]), longer),
        None => (place.to_owned(), arguments.clone()),
    };
    tool.input().set(&mut arguments, &place, bad);
    arguments
}

fn with_second_item(arguments: &Value, list: &str, has_own_marks: bool) -> Option<Value> {
    let mut arguments = arguments.clone();
    let items = arguments.pointer_mut(list)?.as_array_mut()?;
    let mut second = items.first()?.clone();
    json::edit_strings(&mut second, &mut |text| {
        for mark in marks::all(text).into_iter().filter(|_| has_own_marks) {
            *text = text.replace(&mark, &marks::blank(marks::PLACES - 1));
        }
    });
    items.splice(1.., [second]);
    Some(arguments)
}
