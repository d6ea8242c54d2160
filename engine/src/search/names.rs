//! Gives what a program creates new names, so that creating works again on a server that has run it before.

use std::collections::BTreeMap;

use arbitrary::Unstructured;
use serde_json::Value;

use super::marked_text::marker_in;
use crate::base::json;
use crate::base::path::file_name;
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

/// The tools and places whose value has been seen to become a new file, each with the extension that the server added.
#[derive(Clone, Default)]
pub struct FileMakers(BTreeMap<(String, String), String>);

/// Whether the call created a file or directory by this name, with or without an extension added.
pub fn made_a_file(exchange: &Exchange, value: &Value) -> bool {
    added_extension(exchange, value).is_some()
}

/// Empty if the new file has exactly this name.
fn added_extension<'a>(exchange: &'a Exchange, value: &Value) -> Option<&'a str> {
    let name = value.as_str().map(file_name).filter(|name| !name.is_empty())?;
    let endings = exchange.effects.iter().filter_map(|effect| {
        let Effect::Changed { path, change: Change::Created } = effect else { return None };
        let file = file_name(path);
        file.strip_prefix(name).filter(|ending| ending.is_empty() || *ending == extension_of(file))
    });
    endings.min_by_key(|ending| ending.len())
}

impl FileMakers {
    pub fn learn(&mut self, tool: &Tool, exchange: &Exchange) {
        json::visit(&exchange.sent, &mut |pointer, value| {
            if let (Some(slot), Some(added)) =
                (tool.input().slot_at(pointer), added_extension(exchange, value))
            {
                let known = self.0.entry((tool.name.clone(), slot.pointer.clone())).or_default();
                if known.is_empty() {
                    *known = added.to_owned();
                }
            }
        });
    }

    pub fn rename(&self, step: &mut Step, catalog: &Catalog, u: &mut Unstructured) {
        let tool = step.tool().and_then(|name| catalog.tool(name));
        let (Some(tool), Some(arguments)) = (tool, step.payload_mut()) else { return };
        let makes_files = self.0.keys().any(|(name, _)| *name == tool.name);
        if !makes_files && tool.purpose() != Purpose::Write {
            return;
        }
        let schema = tool.input();
        for place in places(arguments) {
            let slot = schema.slot_at(&place).filter(|slot| slot.kind == Kind::String && !slot.closed);
            let old = arguments.pointer(&place).filter(|name| marker_in(name).is_none());
            let (Some(slot), Some(old)) = (slot, old.and_then(Value::as_str)) else { continue };
            let added = self.0.get(&(tool.name.clone(), slot.pointer.clone()));
            let is_a_new_file = slot.role == Role::Path
                && added.is_some()
                && !old.contains("wallfacer-")
                && !old.ends_with("}}");
            if !is_a_new_file && !names_what_is_made(slot, tool, catalog) {
                continue;
            }
            let mut new = format!("n{:05x}", u.int_in_range(0..=0xfffff).unwrap_or(0));
            if is_a_new_file {
                // Other tools may want the file's real name.
                let extension = added.filter(|it| !it.is_empty()).map_or(extension_of(old), String::as_str);
                new = format!("{}{new}{extension}", &old[..old.rfind('/').map_or(0, |at| at + 1)]);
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_extension_that_a_server_adds_is_seen() {
        let created = Effect::Changed { path: "/srv/a.txt.docx".into(), change: Change::Created };
        let exchange = Exchange { effects: vec![created], ..Exchange::default() };
        let added =
            ["a.txt", "notes/a.txt.docx", "a", ""].map(|name| added_extension(&exchange, &name.into()));
        assert_eq!(added, [Some(".docx"), Some(""), None, None]);
    }
}
