//! A way to make a record and to name it, and the building of programs from that.
//!
//! Steps are kept as patterns. Their references name parts, such as [`RECORD`], and their marks are blanks.
//! [`Stage::add`] gives the parts to real steps, and makes the marks unique.

use arbitrary::Unstructured;
use serde_json::Value;

use super::handles::{is_naming, ways_to_name};
use super::meaning::{is_amount, is_at_the_top, is_date, is_id, is_needed, leaves, takes_a_mark};
use crate::base::json;
use crate::lexicon::notation::extension_of;
use crate::model::catalog::Tool;
use crate::model::program::template::{Directive, edit_references, places};
use crate::model::program::{Program, Step};
use crate::model::trace::Exchange;
use crate::schema::{Role, Slot};
use crate::search::Knowledge;
use crate::search::marked_text::is_free_text;
use crate::tactics::races::marks;

/// The step that made the record.
pub const RECORD: usize = 1000;
/// The step that made a second one, for a write that takes two.
pub const OTHER: usize = 1001;
/// The write, for a read by the name that it gave.
pub const WRITE: usize = 1002;

/// What a record starts with, and what a write moves. Both are small enough for most limits, and the second fits
/// into the first as often as a race needs.
pub const PLENTY: i64 = 100;
pub const SOME: i64 = 7;

/// A value that other calls may take.
#[derive(Clone)]
pub struct Handle {
    pub name: String,
    pub value: Value,
    pub is_path: bool,
    /// The server chose it.
    pub is_issued: bool,
}

#[derive(Clone, Default)]
pub struct Kind {
    /// The steps that the maker's arguments come from.
    pub parents: Vec<Step>,
    /// `None` for something that the server starts with.
    pub maker: Option<Step>,
    /// What may name the record, the likeliest first.
    pub keys: Vec<Handle>,
    /// What names its surroundings, such as its project.
    pub context: Vec<Handle>,
    /// The place of its free text in the maker's arguments.
    pub text: Option<String>,
    /// The reads that show it, those that ask for it by name first.
    pub views: Vec<Step>,
}

/// The steps that play the parts.
#[derive(Clone, Copy, Default)]
pub struct Cast {
    pub record: usize,
    pub other: usize,
    pub write: usize,
}

/// A program in the making.
pub struct Stage {
    pub program: Program,
    series: u32,
}

pub fn input(step: usize, path: &str) -> Value {
    Directive::Input { step, path: path.to_owned() }.into()
}

/// Puts a value in a place, unless that makes valid arguments invalid.
pub fn try_set(tool: &Tool, arguments: &mut Value, place: &str, value: Value) -> bool {
    let fits = tool.input().allows_at(place, value.clone());
    if fits {
        tool.input().set(arguments, place, value);
    }
    fits
}

/// A path like this one, with a mark for its file's name.
pub fn path_beside(path: &str, mark: &str) -> String {
    if path.ends_with("}}") {
        return format!("{path}/{mark}");
    }
    format!("{}{mark}{}", &path[..path.rfind('/').map_or(0, |slash| slash + 1)], extension_of(path))
}

impl Kind {
    /// From a working call. A `careful` one has marks only in its free text and its own name, since any other text
    /// may have to name something that exists.
    pub fn made_by(tool: &Tool, working: &Program, careful: bool) -> Option<Self> {
        let (maker, parents) = working.steps.split_last()?;
        let mut maker = maker.clone();
        let arguments = maker.payload_mut()?;
        for (place, slot) in leaves(tool).enumerate() {
            let old = arguments.pointer(&slot.pointer);
            let is_there = old.is_some() || is_needed(tool, slot);
            let is_taken = old.is_some_and(|old| Directive::of(old).is_some());
            let is_a_name = is_naming(&slot.name) && !slot.name.to_lowercase().ends_with("id");
            let is_wanted = (is_free_text(slot) && (is_there || is_at_the_top(slot)))
                || (is_there && !is_taken && !is_date(slot) && (is_a_name || !careful));
            if is_wanted && takes_a_mark(slot) {
                let mark = marks::blank(place);
                let path = old.and_then(Value::as_str).filter(|_| slot.role == Role::Path);
                let text = path.map_or_else(|| mark.clone(), |path| path_beside(path, &mark));
                try_set(tool, arguments, &slot.pointer, text.into());
            } else if is_amount(tool, slot) && !careful && (is_there || is_at_the_top(slot)) {
                try_set(tool, arguments, &slot.pointer, PLENTY.into());
            }
        }
        let mut kind = Self { parents: parents.to_vec(), ..Self::default() };
        for (slot, value) in filled(tool, arguments) {
            let handle = Handle::of(slot, input(RECORD, &slot.pointer));
            match marks::has_blank(value) {
                true if is_free_text(slot) => drop(kind.text.get_or_insert(slot.pointer.clone())),
                true => kind.keys.push(handle),
                false if may_identify(slot, value) => kind.context.push(handle),
                false => {}
            }
        }
        kind.keys.sort_by_key(|key| !(key.is_path || is_naming(&key.name)));
        Some(Self { maker: Some(maker), ..kind })
    }

    /// Whatever a working call of a writer acts on.
    pub fn named_by(tool: &Tool, working: &Program) -> Option<Self> {
        let (write, parents) = working.steps.split_last()?;
        let names = filled(tool, write.payload()?)
            .filter(|(slot, value)| may_identify(slot, value) || (value.is_string() && !is_free_text(slot)));
        let keys = names.map(|(slot, value)| Handle::of(slot, value.clone())).collect();
        Some(Self { parents: parents.to_vec(), keys, ..Self::default() })
    }

    /// Takes the ids that the maker's reply gives.
    pub fn learn_keys(&mut self, made: &Exchange) {
        let issued = ways_to_name(made).into_iter().filter(|(_, id)| marks::all(id).is_empty());
        let issued = issued.filter_map(|(way, _)| {
            let Directive::Result { path, word, .. } = Directive::of(&way)? else { return None };
            let name = if word.is_some() { "id" } else { json::last_key(&path) }.to_owned();
            let value = Directive::Result { step: RECORD, path, word }.into();
            Some(Handle { name, value, is_path: false, is_issued: true })
        });
        self.keys.splice(0..0, issued);
    }

    pub fn has_issued_key(&self) -> bool {
        self.keys.iter().any(|key| key.is_issued)
    }

    pub fn maker_tool<'k>(&self, knowledge: &'k Knowledge) -> Option<&'k Tool> {
        knowledge.catalog.tool(self.maker.as_ref()?.tool()?)
    }

    /// A program that so far holds the parents.
    pub fn stage(&self, knowledge: &Knowledge, u: &mut Unstructured) -> Stage {
        let program = knowledge.with_new_names(&Program::new(self.parents.clone()), u);
        Stage { program, series: marks::series(u) }
    }

    /// Adds the making of one record, if records of this kind are made.
    pub fn make(&self, stage: &mut Stage) -> Cast {
        let record = self.maker.as_ref().map_or(0, |maker| stage.add(maker, Cast::default()));
        Cast { record, other: record, write: record }
    }
}

impl Handle {
    fn of(slot: &Slot, value: Value) -> Self {
        Self { name: slot.name.clone(), value, is_path: slot.role == Role::Path, is_issued: false }
    }
}

fn may_identify(slot: &Slot, value: &Value) -> bool {
    is_id(slot) || is_naming(&slot.name) || slot.role == Role::Path || Directive::of(value).is_some()
}

/// The places of single values that these arguments have.
pub fn filled<'a>(tool: &'a Tool, arguments: &'a Value) -> impl Iterator<Item = (&'a Slot, &'a Value)> {
    let present = places(arguments);
    leaves(tool)
        .filter(move |slot| present.contains(&slot.pointer))
        .filter_map(|slot| Some((slot, arguments.pointer(&slot.pointer)?)))
}

impl Stage {
    /// Returns where the step now is.
    pub fn add(&mut self, pattern: &Step, cast: Cast) -> usize {
        let mut step = pattern.clone();
        for payload in step.payload_mut().into_iter() {
            marks::fill_blanks(payload, self.series, self.program.steps.len());
            edit_references(payload, &mut |target| {
                *target = match *target {
                    RECORD => cast.record,
                    OTHER => cast.other,
                    WRITE => cast.write,
                    parent => parent,
                }
            });
        }
        self.program.push(step)
    }

    pub fn add_all<'s>(&mut self, patterns: impl IntoIterator<Item = &'s Step>, cast: Cast) {
        for pattern in patterns {
            self.add(pattern, cast);
        }
    }
}
