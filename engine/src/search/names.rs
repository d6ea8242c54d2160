//! Gives what a program creates new names, so that creating works again on a server that has run it before.

use std::collections::BTreeSet;

use arbitrary::Unstructured;
use serde_json::Value;

use super::marked_text::marker_in;
use crate::base::json;
use crate::base::text::name_words;
use crate::lexicon::notation::extension_of;
use crate::lexicon::purpose::{Purpose, singular};
use crate::model::catalog::{Catalog, Tool};
use crate::model::effect::{Change, Effect};
use crate::model::program::Step;
use crate::model::program::template::places;
use crate::model::trace::Exchange;
use crate::schema::{Kind, Role, Slot};

const NAMING_WORDS: [&str; 5] = ["name", "title", "key", "slug", "label"];

/// The tools and places whose value has been seen to become a new file.
#[derive(Clone, Default)]
pub struct FileMakers(BTreeSet<(String, String)>);

/// Whether the call created a file or directory by this name, with or without an extension added.
pub fn made_a_file(exchange: &Exchange, value: &Value) -> bool {
    let name = value.as_str().and_then(|text| text.rsplit('/').next()).unwrap_or_default();
    let is_named = |path: &str| {
        let file = path.rsplit('/').next().unwrap_or(path);
        file == name || file.strip_suffix(extension_of(file)) == Some(name)
    };
    let made = |effect: &Effect| matches!(effect, Effect::Changed { path, change: Change::Created } if is_named(path));
    !name.is_empty() && exchange.effects.iter().any(made)
}

impl FileMakers {
    pub fn learn(&mut self, tool: &Tool, exchange: &Exchange) {
        json::visit(&exchange.sent, &mut |pointer, value| {
            if let Some(slot) = tool.input().slot_at(pointer).filter(|_| made_a_file(exchange, value)) {
                self.0.insert((tool.name.clone(), slot.pointer.clone()));
            }
        });
    }

    pub fn rename(&self, step: &mut Step, catalog: &Catalog, u: &mut Unstructured) {
        let tool = step.tool().and_then(|name| catalog.tool(name));
        let (Some(tool), Some(arguments)) = (tool, step.payload_mut()) else { return };
        let makes_files = self.0.iter().any(|(name, _)| *name == tool.name);
        if !makes_files && tool.purpose() != Purpose::Write {
            return;
        }
        let schema = tool.input();
        for place in places(arguments) {
            let slot = schema.slot_at(&place).filter(|slot| slot.kind == Kind::String && !slot.closed);
            let old = arguments.pointer(&place).filter(|name| marker_in(name).is_none());
            let (Some(slot), Some(old)) = (slot, old.and_then(Value::as_str)) else { continue };
            let is_a_new_file = slot.role == Role::Path
                && self.0.contains(&(tool.name.clone(), slot.pointer.clone()))
                && !old.contains("wallfacer-")
                && !old.ends_with("}}");
            if !is_a_new_file && !names_what_is_made(slot, tool, catalog) {
                continue;
            }
            let mut new = format!("n{:05x}", u.int_in_range(0..=0xfffff).unwrap_or(0));
            if is_a_new_file {
                new = format!("{}{new}{}", &old[..old.rfind('/').map_or(0, |at| at + 1)], extension_of(old));
            }
            let mut changed = arguments.clone();
            schema.set(&mut changed, &place, new.into());
            if schema.is_valid(&changed) || !schema.is_valid(arguments) {
                *arguments = changed;
            }
        }
    }
}

/// The `sheet_name` of `add_chart` names what another tool makes.
fn names_what_is_made(slot: &Slot, tool: &Tool, catalog: &Catalog) -> bool {
    let words = name_words(&slot.name);
    let is_anothers = |word: &String| {
        let noun = singular(word);
        !tool.nouns().contains(&noun) && catalog.tools.iter().any(|other| other.nouns().last() == Some(&noun))
    };
    tool.purpose() == Purpose::Write
        && matches!(slot.role, Role::Other | Role::Id)
        && words.split_last().is_some_and(|(last, before)| {
            NAMING_WORDS.contains(&last.as_str()) && !before.last().is_some_and(is_anothers)
        })
}
