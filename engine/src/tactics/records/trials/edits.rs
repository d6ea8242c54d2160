//! Writes of values that are easily spoiled, and of one record beside another.

use std::rc::Rc;

use arbitrary::Unstructured;
use serde_json::{Value, json};

use crate::model::catalog::Tool;
use crate::model::program::template::any_directive;
use crate::schema::{Kind, Slot};
use crate::search::marked_text::is_free_text;
use crate::search::{Knowledge, Proposal};
use crate::tactics::races::marks::{PLACES, blank};
use crate::tactics::records::kind::{self, RECORD, filled};
use crate::tactics::records::meaning::{is_at_the_top, is_date, is_id, is_new_text, is_old_text};
use crate::tactics::records::scene::Scene;

/// What the functions that replace text take for instructions, in JavaScript, Python, Go and sed.
pub const AWKWARD_TEXTS: [&str; 2] = ["MiXed $& $1 $$ {0} it's é 漢字", r"C:\new\table"];
/// Its eve is in another month, and its day can pass for a month.
pub const SAMPLE_DAY: &str = "2031-03-01";
const TYPED_PLACES: usize = 6;

/// Each text stands between two marks. Where it replaces another, that stands between two marks too.
pub fn texts(scene: &Scene, knowledge: &Knowledge, u: &mut Unstructured) -> Vec<Proposal> {
    let (Some(tool), Some(arguments)) = (scene.writer(knowledge), scene.write.payload()) else {
        return Vec::new();
    };
    let old = filled(tool, arguments).map(|(slot, _)| slot).find(|slot| is_old_text(tool, slot));
    let is_new = |slot: &Slot| !is_old_text(tool, slot) && (is_new_text(slot) || is_free_text(slot));
    let new = filled(tool, arguments).find(|(slot, value)| value.is_string() && is_new(slot));
    let Some((new, _)) = new else { return Vec::new() };
    let passage = [PLACES - 3, PLACES - 2, PLACES - 1].map(blank).join(" ");
    let mut kind = kind::Kind::clone(&scene.kind);
    let text = kind.maker.as_mut().zip(kind.text.as_ref()).filter(|_| old.is_some());
    text.and_then(|(maker, place)| maker.payload_mut()?.pointer_mut(place))
        .into_iter()
        .for_each(|it| *it = json!(passage));
    let scene = Scene { kind: Rc::new(kind), ..scene.narrowed(2) };
    let trial = |text| {
        let (mut stage, cast) = scene.begin(knowledge, u);
        let mut write =
            scene.write_with(tool, &new.pointer, format!("{} {text} {}", blank(0), blank(1)).into());
        if let Some((old, place)) = old.zip(scene.kind.text.as_ref()) {
            let passage = stage.program.steps[cast.record].payload()?.pointer(place)?.as_str()?;
            tool.input().set(write.payload_mut()?, &old.pointer, passage.split(' ').nth(1)?.into());
        }
        scene.look(&mut stage, cast);
        scene.act(&mut stage, cast, &write);
        Some(stage.program.into())
    };
    AWKWARD_TEXTS.into_iter().filter_map(trial).collect()
}

/// Records that were made before and after the one that is written are read as well.
pub fn bystander(scene: &Scene, knowledge: &Knowledge, u: &mut Unstructured) -> Option<Proposal> {
    let view = scene.kind.views.first().filter(|_| scene.write.references().contains(&RECORD))?;
    let mut stage = scene.kind.stage(knowledge, u);
    let casts = [scene.kind.make(&mut stage), scene.prepare(&mut stage), scene.kind.make(&mut stage)];
    let casts = if view.references().contains(&RECORD) { &casts[..] } else { &casts[1..2] };
    casts.iter().for_each(|cast| stage.add_all([view], *cast));
    stage.add(&scene.write, casts[casts.len() / 2]);
    casts.iter().for_each(|cast| stage.add_all([view], *cast));
    Some(stage.program.into())
}

pub fn typed_values(scene: &Scene, knowledge: &Knowledge, u: &mut Unstructured) -> Vec<Proposal> {
    let (Some(tool), Some(arguments)) = (scene.writer(knowledge), scene.write.payload()) else {
        return Vec::new();
    };
    let scene = scene.narrowed(1);
    let is_free = |slot: &&Slot| {
        let old = arguments.pointer(&slot.pointer);
        let is_taken = old.is_some_and(|old| any_directive(old, &|_| true));
        is_at_the_top(slot) && !slot.closed && !is_id(slot) && !is_taken
    };
    let trial = |slot: &Slot| {
        let mut values = samples(tool, slot);
        values.retain(|value| tool.input().allows_at(&slot.pointer, value.clone()));
        values.first()?;
        let (mut stage, cast) = scene.begin(knowledge, u);
        for value in values {
            scene.act(&mut stage, cast, &scene.write_with(tool, &slot.pointer, value));
        }
        Some(stage.program.into())
    };
    tool.input().slots().iter().filter(is_free).filter_map(trial).take(TYPED_PLACES).collect()
}

/// Ordinary values, which show that the field mirrors the argument, and then those that are often lost.
fn samples(tool: &Tool, slot: &Slot) -> Vec<Value> {
    let item = tool.input().slot_at(&format!("{}/0", slot.pointer));
    let [one, two] = [PLACES - 2, PLACES - 1].map(blank);
    match slot.kind {
        Kind::Boolean => vec![json!(true), json!(false)],
        Kind::Integer | Kind::Number => vec![json!(4), json!(2), json!(0), json!(19.99)],
        Kind::String if is_date(slot) => {
            vec![json!(SAMPLE_DAY), json!(format!("{SAMPLE_DAY}T23:30:15+05:30"))]
        }
        Kind::Array if item.is_some_and(|item| item.kind == Kind::String && !item.closed) => {
            vec![json!([one, two]), json!([one]), json!([]), json!([format!("{one},{two}")])]
        }
        _ => Vec::new(),
    }
}
