//! Example values in the prose of a description: quoted, after "e.g.", in a list of options, or as a format.

use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;

use super::slot::Kind;
use crate::base::text::shorten;
use crate::lexicon::harm;
use crate::lexicon::notation::{pictures, values_in_formats};
use crate::lexicon::role::Role;

const MAX_EXAMPLES: usize = 12;
const MAX_DESCRIPTION: usize = 2000;

/// An apostrophe opens a quotation only at the start of a word.
static QUOTED: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r#"(?:^|[^A-Za-z0-9])'([^'\n]{1,80})'|"([^"\n]{1,80})"|`([^`'"\n]{1,80})`|“([^”\n]{1,80})”"#)
        .expect("a valid expression")
});

static INTRODUCED: LazyLock<Regex> = LazyLock::new(|| {
    let cue = r"e\.g\.?|eg\.|for example|such as|examples?:|one of|either|options:|values:|defaults? to|default(?: is|:)";
    Regex::new(&format!(r"(?i-u:\b(?:{cue}))[,: ]+([^()\n;]{{1,200}})")).expect("a valid expression")
});

/// Bare words in brackets, or between bars.
static LISTED: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?-u)[(:] ?([\w-]+(?:(?:,? or |, ?)[\w-]+)+)(?:\)|\.?$)|([\w-]+(?: ?\| ?[\w-]+)+)")
        .expect("a valid expression")
});

pub fn in_description(description: &str, kind: Kind) -> Vec<Value> {
    let description = shorten(description, MAX_DESCRIPTION);
    let documents = description.match_indices(['{', '[']).take(MAX_EXAMPLES);
    let document = documents.filter_map(|(start, _)| leading_literal(&description[start..])).next();
    if matches!(kind, Kind::Array | Kind::Object) {
        return document.filter(|document| Kind::of(document) == Some(kind)).into_iter().collect();
    }
    let document = document.filter(|_| description.contains("JSON")).map(|document| document.to_string());
    let formatted = values_in_formats(&description);
    let quoted = QUOTED.captures_iter(&description).filter_map(|found| found.iter().skip(1).flatten().next());
    let lists = INTRODUCED.captures_iter(&description).chain(LISTED.captures_iter(&description));
    let lists = lists.filter_map(|found| found.iter().skip(1).flatten().next());
    let written =
        quoted.map(|found| found.as_str()).chain(lists.flat_map(|list| unquoted_items(list.as_str())));
    let texts = (document.as_deref().into_iter())
        .chain(written.filter(|text| pictures(text).next().is_none()))
        .chain(formatted.iter().map(String::as_str));
    let mut values = Vec::new();
    for value in texts.filter_map(|text| as_kind(text, kind)) {
        if values.len() < MAX_EXAMPLES && !values.contains(&value) {
            values.push(value);
        }
    }
    values
}

/// The JSON value, or the string in single quotes, that the text begins with.
pub fn leading_literal(text: &str) -> Option<Value> {
    if let Some(quoted) = text.strip_prefix('\'') {
        return Some(quoted.split_once('\'')?.0.into());
    }
    // A number is read only if a space or the end follows it.
    let text = if text.starts_with(['"', '[', '{']) { text } else { text.split([',', ')']).next()? };
    serde_json::Deserializer::from_str(text).into_iter().next()?.ok()
}

fn unquoted_items(list: &str) -> impl Iterator<Item = &str> {
    let sentence = list.split(". ").next().unwrap_or_default().trim_end_matches('.');
    let items = sentence.split([',', '|']).flat_map(|item| item.split(" or ")).map(str::trim);
    items.filter(|item| {
        !matches!(*item, "" | "etc" | "optional" | "required" | "str" | "None")
            && !item.contains(['\'', '"', '`'])
            && item.split(' ').count() <= 3
    })
}

fn as_kind(text: &str, kind: Kind) -> Option<Value> {
    match kind {
        Kind::String | Kind::Any => Some(text.into()),
        Kind::Integer | Kind::Number => text.split(' ').next()?.parse().ok().map(Value::Number),
        Kind::Boolean | Kind::Array | Kind::Object => None,
    }
}

/// Whether a value that the server's author wrote is safe to send. Hosts are dealt with by
/// [`defuse`](super::harmless::defuse).
pub fn is_harmless(value: &Value, role: Role) -> bool {
    match value {
        _ if matches!(role, Role::Command | Role::Sql | Role::Delay) => false,
        Value::String(text) => {
            let leaves_directory =
                text.starts_with(['/', '~']) || text.contains("..") || text.contains(":\\");
            let is_system_file =
                (leaves_directory || text.starts_with("file:")) && harm::names_a_system_directory(text);
            !(is_system_file
                || harm::is_destructive_command(text)
                || text.starts_with("~/")
                || (role == Role::Path && leaves_directory))
        }
        Value::Array(items) => items.iter().all(|item| is_harmless(item, role)),
        Value::Object(members) => {
            members.iter().all(|(name, member)| is_harmless(member, Role::guess(name, Kind::Any, "", "")))
        }
        _ => true,
    }
}
