//! Writes that move a number: with amounts that make no sense, and many at once.

use std::time::Duration;

use arbitrary::Unstructured;
use serde_json::{Value, json};

use crate::schema::Kind;
use crate::search::{Knowledge, Proposal};
use crate::tactics::races::{WIDTH, count_race};
use crate::tactics::records::kind::{SOME, filled};
use crate::tactics::records::meaning::{is_amount, is_count};
use crate::tactics::records::scene::Scene;

const AMOUNTS_PER_TOOL: usize = 2;
/// A race is a matter of chance.
const HEATS: usize = 2;

/// Two ordinary amounts show which way the number goes. The largest come last, as they may leave it unreadable.
pub fn odd_amounts(scene: &Scene, knowledge: &Knowledge, u: &mut Unstructured) -> Vec<Proposal> {
    let (Some(tool), Some(arguments)) = (scene.writer(knowledge), scene.write.payload()) else {
        return Vec::new();
    };
    let slots = filled(tool, arguments).filter(|(slot, value)| {
        value.is_number() && if scene.makes() { is_count(slot) } else { is_amount(tool, slot) }
    });
    let scene = scene.narrowed(2);
    let trial = |(slot, _): (&crate::schema::Slot, &Value)| {
        let mut amounts = vec![json!(SOME), json!(3), json!(-5)];
        if !scene.makes() {
            amounts.extend([json!(0.5), json!(i32::MAX), json!(i64::MAX)]);
            amounts.extend([json!(1e308), json!(1e308)].into_iter().filter(|_| slot.kind == Kind::Number));
        }
        let (mut stage, cast) = scene.begin(knowledge, u);
        scene.look(&mut stage, cast);
        for amount in amounts {
            scene.act(&mut stage, cast, &scene.write_with(tool, &slot.pointer, amount));
        }
        scene.on_unspent_state(stage)
    };
    slots.take(AMOUNTS_PER_TOOL).map(trial).collect()
}

pub fn races(
    scene: &Scene,
    round_trip: Duration,
    knowledge: &Knowledge,
    u: &mut Unstructured,
) -> Vec<Proposal> {
    let heat = |_| {
        let (mut stage, cast) = scene.begin(knowledge, u);
        stage.add(&scene.write, cast);
        stage.add(scene.views.first()?, cast);
        let read = stage.program.steps.pop();
        stage.program = count_race(stage.program, read, WIDTH, round_trip)?;
        Some(scene.on_unspent_state(stage))
    };
    (0..if scene.kind.maker.is_some() { HEATS } else { 1 }).filter_map(heat).collect()
}
