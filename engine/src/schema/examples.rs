//! Example values in the prose of a description: quoted, after "e.g.", or in a list of options.

use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;

use super::slot::Kind;
use crate::base::text::shorten;
use crate::lexicon::harm;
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

pub fn in_description(description: &str, kind: Kind) -> Vec<Value> {
    let description = shorten(description, MAX_DESCRIPTION);
    let quoted = QUOTED.captures_iter(&description).filter_map(|found| found.iter().skip(1).flatten().next());
    let lists = INTRODUCED.captures_iter(&description).filter_map(|found| found.get(1));
    let texts =
        quoted.map(|found| found.as_str()).chain(lists.flat_map(|list| unquoted_items(list.as_str())));
    let mut values = Vec::new();
    for value in texts.filter_map(|text| as_kind(text, kind)) {
        if values.len() < MAX_EXAMPLES && !values.contains(&value) {
            values.push(value);
        }
    }
    values
}

fn unquoted_items(list: &str) -> impl Iterator<Item = &str> {
    let sentence = list.split(". ").next().unwrap_or_default().trim_end_matches('.');
    let items = sentence.split([',', '|']).flat_map(|item| item.split(" or ")).map(str::trim);
    items.filter(|item| {
        !matches!(*item, "" | "etc") && !item.contains(['\'', '"', '`']) && item.split(' ').count() <= 3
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
