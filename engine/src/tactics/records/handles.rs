//! The values by which later calls may name what a call made.

use serde_json::Value;

use crate::base::json;
use crate::base::text::name_words;
use crate::model::program::template::{Directive, words};
use crate::model::trace::Exchange;

const IDS_PER_ITEM: usize = 3;
const NAMING_WORDS: [&str; 11] =
    ["id", "uuid", "key", "slug", "ref", "reference", "number", "no", "code", "name", "title"];

pub fn is_naming(name: &str) -> bool {
    name_words(name).last().is_some_and(|word| NAMING_WORDS.contains(&word.as_str()))
}

/// References to step 0 that may identify what it made, each with its value. The server's own ids come first.
pub fn ways_to_name(write: &Exchange) -> Vec<(Value, String)> {
    let mut ways = Vec::new();
    let result = |path: &str, word| Value::from(Directive::Result { step: 0, path: path.to_owned(), word });
    json::visit_embedded(write.result().unwrap_or(&Value::Null), &mut |pointer, value| {
        let key = json::last_key(pointer);
        match value.as_str() {
            Some(text) if matches!(key, "text" | "result" | "message") && json::embedded(value).is_none() => {
                let ids = words(text).enumerate().take(32).filter(|(_, word)| {
                    word.contains(|character: char| character.is_ascii_digit())
                        && (word.len() < 4 || !json::mentions(&write.sent, word))
                });
                ways.extend(ids.map(|(index, word)| {
                    (result(pointer, Some(index)), word.trim_start_matches('#').to_owned())
                }));
            }
            text if (text.is_some() || value.is_number()) && (is_naming(key) || key == "result") => {
                let is_an_echo = write.sent.get(key) == Some(value);
                if !is_an_echo && json::embedded(value).is_none() {
                    ways.push((result(pointer, None), json::as_text(value).into_owned()));
                }
            }
            _ => {}
        }
    });
    for (key, value) in write.sent.as_object().into_iter().flatten().filter(|(key, _)| is_naming(key)) {
        let path = format!("/{}", json::escape(key));
        ways.extend(value.as_str().map(|text| (Directive::Input { step: 0, path }.into(), text.to_owned())));
    }
    let mut seen = std::collections::HashSet::new();
    ways.retain(|(_, value)| seen.insert(value.clone()));
    ways.truncate(IDS_PER_ITEM);
    ways
}
