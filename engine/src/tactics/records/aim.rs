//! Makes a call of any tool that is about one record.

use arbitrary::Unstructured;
use serde_json::{Value, json};

use super::handles::is_naming;
use super::kind::{Handle, Kind, OTHER, RECORD, SOME, input, path_beside, try_set};
use super::meaning::{self, is_at_the_top, is_id, is_needed, is_number, leaves, stems};
use crate::lexicon::purpose::Verb;
use crate::lexicon::role::ENDPOINT_WORDS;
use crate::model::catalog::Tool;
use crate::model::program::Step;
use crate::model::program::template::{Directive, any_directive, edit_references};
use crate::schema::{self, Mode, Role, Slot};
use crate::search::Knowledge;
use crate::search::marked_text::is_free_text;
use crate::tactics::races::marks;

/// How surely an argument names the record.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Fit {
    /// It takes an id or a query of some sort.
    Possible,
    /// It is called after the record, or is a bare name.
    Likely,
    /// The maker has an argument of the same name.
    SameName,
    /// It takes this kind's id.
    Id,
}

/// The required arguments, with the values that have worked where those stand alone.
fn plain_arguments(tool: &Tool, knowledge: &Knowledge) -> Value {
    let schema = tool.input();
    let mut arguments =
        schema.generate(&mut Unstructured::new(&[]), Mode::Conform, &mut ()).unwrap_or(json!({}));
    let working = knowledge.working(&tool.name).first().and_then(|program| program.steps.last()?.payload());
    if let Some(members) = arguments.as_object_mut() {
        members.retain(|name, _| {
            schema.slots().iter().any(|it| it.required && is_at_the_top(it) && it.name == *name)
        });
    }
    for slot in leaves(tool).filter(|slot| is_needed(tool, slot)) {
        let known =
            working.and_then(|it| it.pointer(&slot.pointer)).filter(|it| !any_directive(it, &|_| true));
        let generated =
            || schema.generate_at(&slot.pointer, &mut Unstructured::new(&[]), Mode::Conform, &mut ());
        if let Some(value) =
            known.cloned().or_else(|| arguments.pointer(&slot.pointer).cloned()).or_else(generated)
        {
            schema.set(&mut arguments, &slot.pointer, value);
        }
    }
    arguments
}

impl Handle {
    /// A server may give a number and take its text, or the reverse.
    fn for_slot(&self, slot: &Slot) -> Value {
        match slot.kind {
            _ if !self.is_issued => self.value.clone(),
            schema::Kind::Integer | schema::Kind::Number => Directive::Number(self.value.clone()).into(),
            schema::Kind::String => Directive::Join(vec![self.value.clone()]).into(),
            _ => self.value.clone(),
        }
    }
}

impl Kind {
    fn context_for(&self, slot: &Slot) -> Option<&Handle> {
        self.context.iter().find(|handle| stems(&handle.name) == stems(&slot.name))
    }

    /// A call in the record's surroundings that does not name the record.
    pub fn near(&self, tool: &Tool, knowledge: &Knowledge) -> Value {
        let mut arguments = plain_arguments(tool, knowledge);
        for slot in leaves(tool).filter(|slot| is_needed(tool, slot) || is_at_the_top(slot)) {
            if let Some(handle) = self.context_for(slot) {
                tool.input().set(&mut arguments, &slot.pointer, handle.value.clone());
            }
        }
        arguments
    }

    fn fit(&self, tool: &Tool, slot: &Slot, nouns: &[String]) -> Option<(Fit, &Handle)> {
        let is_data = slot.kind == schema::Kind::Boolean
            || meaning::is_amount(tool, slot)
            || meaning::is_new_name(tool, slot)
            || meaning::is_old_text(tool, slot)
            || meaning::is_new_text(slot);
        if is_data || self.context_for(slot).is_some() {
            return None;
        }
        let words = stems(&slot.name);
        let same = self.keys.iter().find(|key| stems(&key.name) == words);
        let is_ours =
            |word: &String| nouns.contains(word) || word == "old" || ENDPOINT_WORDS.contains(&word.as_str());
        let (last, before) = words.split_last()?;
        let is_about_us = before.is_empty() || before.iter().any(is_ours);
        let first = self.keys.first();
        let chosen = |is_path| self.keys.iter().find(|key| !key.is_issued && key.is_path == is_path);
        match same {
            Some(same) => Some((if is_id(slot) { Fit::Id } else { Fit::SameName }, same)),
            None if slot.closed || is_free_text(slot) && !is_ours(last) => None,
            None if is_id(slot) => Some((if is_about_us { Fit::Id } else { Fit::Possible }, first?)),
            None if slot.role == Role::Path => Some((Fit::Likely, chosen(true)?)),
            None if is_ours(last) && !meaning::is_count(slot) => Some((Fit::Likely, first?)),
            None if is_naming(&slot.name) && is_about_us => Some((Fit::Likely, chosen(false).or(first)?)),
            None if meaning::reads(tool) && !is_number(slot) => {
                Some((Fit::Possible, chosen(false).or(first)?))
            }
            None => None,
        }
    }

    /// A call that names the record, and a second record if it takes two. `None` if no argument can.
    pub fn aim(&self, tool: &Tool, knowledge: &Knowledge) -> Option<(Step, Fit)> {
        let nouns = self.maker_tool(knowledge).map(Tool::nouns).unwrap_or_default();
        let fits = leaves(tool).filter_map(|slot| {
            let (fit, key) = self.fit(tool, slot, &nouns)?;
            let is_needed = is_needed(tool, slot);
            (is_needed || (is_at_the_top(slot) && fit >= Fit::SameName))
                .then_some((fit, is_needed, slot, key))
        });
        let mut fits: Vec<_> = fits.collect();
        fits.sort_by_key(|(fit, is_needed, ..)| std::cmp::Reverse((*fit, *is_needed)));
        let (&(best, _, slot, key), rest) = fits.split_first()?;
        let mut arguments = self.near(tool, knowledge);
        tool.input().set(&mut arguments, &slot.pointer, key.for_slot(slot));
        for &(fit, _, slot, other) in rest.iter().filter(|(_, is_needed, ..)| *is_needed) {
            let mut value = other.for_slot(slot);
            if fit == best && std::ptr::eq(key, other) {
                edit_references(&mut value, &mut |step| *step = if *step == RECORD { OTHER } else { *step });
            } else if fit < Fit::SameName || !(meaning::reads(tool) || is_id(slot) || other.is_path) {
                continue;
            }
            tool.input().set(&mut arguments, &slot.pointer, value);
        }
        Some((Step::call(&tool.name, arguments), best))
    }

    /// Gives a write something to write. A `careful` one leaves all but free text as it has worked before.
    pub fn load(&self, tool: &Tool, write: &mut Step, careful: bool) {
        let Some(arguments) = write.payload_mut() else { return };
        let mut is_loaded = false;
        for (place, slot) in leaves(tool).enumerate() {
            let old = arguments.pointer(&slot.pointer);
            let is_key = self.maker.is_none() && self.keys.iter().any(|key| key.name == slot.name);
            if old.is_none_or(|old| Directive::of(old).is_some()) || is_key {
                continue;
            }
            if let Some(text) = self.text.as_ref().filter(|_| meaning::is_old_text(tool, slot)) {
                tool.input().set(arguments, &slot.pointer, input(RECORD, text));
            } else if let Some(other) = self.other_choice(slot).filter(|_| !careful) {
                try_set(tool, arguments, &slot.pointer, other);
            } else if let Some(value) = self.new_value(tool, slot, place, careful) {
                is_loaded |= try_set(tool, arguments, &slot.pointer, value);
            }
        }
        // An update often requires nothing but the id.
        let optional = leaves(tool).enumerate().filter(|(_, slot)| is_at_the_top(slot) && !slot.required);
        let mut optional: Vec<_> = optional.filter(|(_, slot)| !is_id(slot)).collect();
        optional.sort_by_key(|(_, slot)| {
            (!is_free_text(slot), !self.keys.iter().any(|key| key.name == slot.name))
        });
        for (place, slot) in optional.into_iter().filter(|_| tool.verb() != Some(Verb::Delete)) {
            let flag = (slot.kind == schema::Kind::Boolean && !careful).then_some(Value::Bool(true));
            if let Some(value) = self.new_value(tool, slot, place, careful).or(flag)
                && !is_loaded
                && arguments.pointer(&slot.pointer).is_none()
            {
                is_loaded = try_set(tool, arguments, &slot.pointer, value);
            }
        }
    }

    /// A listed value other than the one that the record was made with, such as another shelf or status.
    fn other_choice(&self, slot: &Slot) -> Option<Value> {
        let made_with = self.maker.as_ref()?.payload()?.pointer(&slot.pointer).filter(|_| slot.closed)?;
        slot.examples.iter().find(|choice| *choice != made_with).cloned()
    }

    fn new_value(&self, tool: &Tool, slot: &Slot, place: usize, careful: bool) -> Option<Value> {
        let mark = marks::blank(place);
        if meaning::is_new_name(tool, slot) {
            let old =
                self.keys.iter().find(|key| key.is_path).and_then(|key| match Directive::of(&key.value)? {
                    Directive::Input { path, .. } => self.maker.as_ref()?.payload()?.pointer(&path)?.as_str(),
                    _ => None,
                });
            return Some(old.map_or_else(|| mark.clone(), |old| path_beside(old, &mark)).into());
        }
        if meaning::is_amount(tool, slot) {
            return Some(if careful { 1 } else { SOME }.into());
        }
        let is_plain = meaning::takes_a_mark(slot) && slot.role == Role::Other && !meaning::is_date(slot);
        (is_free_text(slot) || meaning::is_new_text(slot) || (is_plain && !careful)).then(|| mark.into())
    }
}
