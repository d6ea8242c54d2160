//! One write, and the reads that show what it does.

use std::rc::Rc;

use arbitrary::Unstructured;
use serde_json::Value;

use super::kind::{Cast, Kind, OTHER, RECORD, Stage, WRITE};
use crate::model::catalog::Tool;
use crate::model::program::Step;
use crate::model::program::template::Directive;
use crate::search::{Knowledge, Proposal};
use crate::tactics::races::marks;

#[derive(Clone)]
pub struct Scene {
    pub kind: Rc<Kind>,
    /// A write that gives the record something to take from.
    pub funding: Option<Step>,
    pub write: Step,
    pub views: Vec<Step>,
}

impl Scene {
    pub fn of_maker(kind: &Rc<Kind>, views: Vec<Step>) -> Option<Self> {
        Some(Self { kind: kind.clone(), funding: None, write: kind.maker.clone()?, views })
    }

    /// Whether each write makes a record of its own.
    pub fn makes(&self) -> bool {
        self.kind.maker.as_ref() == Some(&self.write)
    }

    pub fn writer<'k>(&self, knowledge: &'k Knowledge) -> Option<&'k Tool> {
        knowledge.catalog.tool(self.write.tool()?)
    }

    /// Whether the write has a list of names that are none of our making, such as seats.
    pub fn lists_existing_things(&self) -> bool {
        let arguments = self.write.payload().and_then(Value::as_object).into_iter().flatten();
        let mut firsts = arguments.filter_map(|(_, value)| value.as_array()?.first());
        let is_a_name = |item: &Value| !item.is_object() || Directive::of(item).is_some();
        firsts.any(|item| is_a_name(item) && !marks::has_blank(item))
            && !self.write.references().contains(&RECORD)
    }

    /// The write, with another value in one place.
    pub fn write_with(&self, tool: &Tool, place: &str, value: Value) -> Step {
        let mut write = self.write.clone();
        write
            .payload_mut()
            .into_iter()
            .for_each(|arguments| tool.input().set(arguments, place, value.clone()));
        write
    }

    /// A program that so far holds all that the write needs.
    pub fn begin(&self, knowledge: &Knowledge, u: &mut Unstructured) -> (Stage, Cast) {
        let mut stage = self.kind.stage(knowledge, u);
        let cast = self.prepare(&mut stage);
        (stage, cast)
    }

    /// Adds a record for the write to act on.
    pub fn prepare(&self, stage: &mut Stage) -> Cast {
        let other = self.write.references().contains(&OTHER).then(|| self.kind.make(stage).record);
        let cast = self.kind.make(stage);
        stage.add_all(&self.funding, cast);
        Cast { other: other.unwrap_or(cast.record), ..cast }
    }

    /// Adds the views that can be asked before the write.
    pub fn look(&self, stage: &mut Stage, cast: Cast) {
        stage.add_all(self.views.iter().filter(|view| !view.references().contains(&WRITE)), cast);
    }

    /// Adds a write like this scene's, and then its views.
    pub fn act(&self, stage: &mut Stage, cast: Cast, write: &Step) {
        let write = stage.add(write, cast);
        let record = if self.makes() { write } else { cast.record };
        stage.add_all(&self.views, Cast { record, write, ..cast });
    }

    /// What the server starts with cannot be made anew, and earlier programs may have used it up.
    pub fn on_unspent_state(&self, stage: Stage) -> Proposal {
        Proposal { fresh_server: self.kind.maker.is_none(), ..stage.program.into() }
    }

    /// The same, with only its first views.
    pub fn narrowed(&self, views: usize) -> Self {
        Self { views: self.views.iter().take(views).cloned().collect(), ..self.clone() }
    }
}
