//! Which path an argument most likely wants: a directory, a file of some kind, or a name for a new one.

use std::cmp::Reverse;

use serde_json::Value;

use crate::base::text::{has_word, name_words};
use crate::lexicon::notation::{extension_of, extensions_in};
use crate::lexicon::purpose::Verb;
use crate::model::catalog::Tool;
use crate::schema::Slot;
use crate::target::marker::SAMPLES;

const DIRECTORY_WORDS: [&str; 9] =
    ["dir", "directory", "dirname", "folder", "cwd", "workdir", "root", "repo", "project"];
const OUTPUT_WORDS: [&str; 7] = ["output", "out", "dest", "destination", "dst", "save", "new"];

pub fn wants_a_directory(slot: &Slot) -> bool {
    has_word(&slot.name, &DIRECTORY_WORDS)
}

pub fn is_an_output(slot: &Slot) -> bool {
    has_word(&slot.name, &OUTPUT_WORDS)
}

/// The known paths, the likeliest first.
pub fn ranked<'a>(paths: &'a [Value], slot: &Slot, tool: &Tool) -> Vec<&'a str> {
    let (own, tools) = (format!("{} {}", slot.name, slot.description), tool.description());
    let [own, tools] = [&own[..], tools].map(name_words);
    let wants_a_directory = wants_a_directory(slot)
        || (!has_word(&slot.name, &["file", "filename", "filepath"])
            && (tool.verb() == Some(Verb::List) || tool.name_has(&DIRECTORY_WORDS)));
    let mut paths: Vec<&str> = paths.iter().filter_map(Value::as_str).collect();
    paths.sort_by_cached_key(|path| {
        let kind = extension_of(path).trim_start_matches('.').to_lowercase();
        Reverse((
            kind.is_empty() == wants_a_directory,
            own.contains(&kind),
            tools.contains(&kind),
            !path.ends_with(SAMPLES[0]),
        ))
    });
    paths
}

/// The extension that the argument's words ask for, else the tool's.
pub fn described_extension(slot: &Slot, tool: &Tool) -> Option<String> {
    let of_examples = slot.examples.iter().filter_map(Value::as_str).map(|it| extension_of(it).to_owned());
    let described = extensions_in(&slot.description).into_iter().chain(of_examples);
    described.chain(extensions_in(tool.description())).find(|extension| !extension.is_empty())
}
