//! A read that a write left as it was, beside the same write and read where nothing was asked before.

use arbitrary::Unstructured;

use crate::model::program::Program;
use crate::search::{Knowledge, Proposal};
use crate::tactics::races::open;
use crate::tactics::records::kind::{SOME, filled};
use crate::tactics::records::meaning::is_amount;
use crate::tactics::records::scene::Scene;

/// The control is a second record. Two more, made just before and after it, show how one reads without the write.
pub fn with_twins(scene: &Scene, knowledge: &Knowledge, u: &mut Unstructured) -> Option<Proposal> {
    let (mut stage, cast) = scene.begin(knowledge, u);
    scene.look(&mut stage, cast);
    scene.act(&mut stage, cast, &scene.write);
    let [elder, twin, younger] = [(); 3].map(|()| scene.prepare(&mut stage));
    scene.act(&mut stage, twin, &scene.write);
    for bystander in [elder, younger] {
        stage.add_all(scene.views.iter().filter(|view| !view.references().is_empty()), bystander);
    }
    Some(stage.program.into())
}

/// Where every record has the same read, only a new process has not been asked it.
pub fn with_restarts(scene: &Scene, knowledge: &Knowledge, u: &mut Unstructured) -> Option<Proposal> {
    let tool = scene.writer(knowledge)?;
    let mut program = Program::new(Vec::new());
    for is_control in [false, true] {
        let (mut stage, cast) = scene.begin(knowledge, u);
        let amount =
            filled(tool, scene.write.payload()?).find(|(slot, _)| is_control && is_amount(tool, slot));
        if !is_control {
            scene.look(&mut stage, cast);
        }
        // Another amount, so that the first write, taking effect at the restart, does not pass for this one.
        let write = amount.map(|(slot, _)| scene.write_with(tool, &slot.pointer, (SOME + 4).into()));
        scene.act(&mut stage, cast, write.as_ref().unwrap_or(&scene.write));
        program.push(open(None));
        program.append(&stage.program);
    }
    Some(program.into())
}
