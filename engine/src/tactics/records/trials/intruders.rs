//! A second user asks for the first one's record under its own parent, and then under a parent of theirs.

use arbitrary::Unstructured;

use crate::model::catalog::Tool;
use crate::model::program::template::{Directive, edit_references};
use crate::model::program::{Program, Step};
use crate::search::{Knowledge, Proposal};
use crate::tactics::records::aim::Fit;
use crate::tactics::records::kind::{Kind, filled};
use crate::tactics::records::meaning::reads;

pub fn under_another_parent(
    kind: &Kind,
    tool: &Tool,
    knowledge: &Knowledge,
    u: &mut Unstructured,
) -> Option<Proposal> {
    let [owner, other, ..] = &knowledge.target.tenancy.users[..] else { return None };
    let (mut access, _) = kind.aim(tool, knowledge).filter(|(_, fit)| *fit >= Fit::SameName)?;
    if !reads(tool) {
        kind.load(tool, &mut access, false);
    }
    let (place, mut parent) = filled(tool, access.payload()?).find_map(|(slot, value)| {
        let Directive::Input { path, .. } = Directive::of(value)? else { return None };
        let parent =
            kind.maker.as_ref()?.payload()?.pointer(&path).filter(|it| Directive::of(it).is_some())?;
        Some((slot.pointer.clone(), parent.clone()))
    })?;
    let mut stage = kind.stage(knowledge, u);
    let cast = kind.make(&mut stage);
    let mut others = stage.program.steps.len()..0;
    stage.program.append(&knowledge.with_new_names(&Program::new(kind.parents.clone()), u));
    edit_references(&mut parent, &mut |step| *step += others.start);
    stage.add_all(kind.views.iter().chain([&access]), cast);
    others.end = stage.program.steps.len();

    let view = kind.views.first().filter(|_| !reads(tool));
    stage.add_all(view.into_iter().chain(view), cast);
    tool.input().set(access.payload_mut()?, &place, parent);
    let access = stage.add(&access, cast);
    stage.add_all(view, cast);
    for (index, step) in stage.program.steps.iter_mut().enumerate() {
        let is_the_others = others.contains(&index) || index == access;
        // Over HTTP a session may be bound to its user. On stdio another session would be another process.
        let session = u8::from(is_the_others && knowledge.transport.shares_process);
        *step =
            Step { user: Some(if is_the_others { other } else { owner }.clone()), session, ..step.clone() };
    }
    Some(stage.program.into())
}
