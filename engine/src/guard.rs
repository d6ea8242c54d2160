//! Decides which tools may be called when the server is not confined.
//!
//! It permits only what is plainly a read. A list of dangerous words would let `send_invoice` through.

use regex::RegexSet;

use crate::catalog::Tool;
use crate::json;
use crate::purpose::{Verb, singular};
use crate::text::name_words;

/// Fewer than [`Verb::Read`] has: `open_ticket` and `load_fixtures` change things.
const READING_VERBS: [&str; 24] = [
    "get",
    "list",
    "read",
    "search",
    "find",
    "describe",
    "show",
    "count",
    "lookup",
    "view",
    "inspect",
    "stat",
    "status",
    "info",
    "echo",
    "ping",
    "whoami",
    "version",
    "help",
    "calculate",
    "compute",
    "convert",
    "parse",
    "preview",
];
/// Like a [`Verb`] that changes something, these make a name no plain read wherever they stand: `find_and_run`.
const ACTING_WORDS: [&str; 25] = [
    "and", "or", "then", "apply", "approve", "archive", "cancel", "close", "commit", "deploy", "exec",
    "execute", "import", "install", "mark", "merge", "pay", "publish", "push", "restart", "run", "send",
    "start", "stop", "sync",
];
/// After a reading verb these are its object, and no verbs themselves: `get_store`, `list_new_books`.
const NOUNS_TOO: [&str; 7] = ["change", "login", "logon", "make", "new", "register", "store"];
/// Verbs that go with a list or a search as their object, and would pass for a prefix: `reorder_list_items`.
const NO_PREFIXES: [&str; 16] = [
    "assign", "check", "complete", "copy", "disable", "enable", "export", "flush", "index", "rebuild",
    "refresh", "reorder", "restore", "share", "sort", "toggle",
];
/// Arguments through which a tool with a harmless name runs whatever it is given.
const RUNNABLE_ARGUMENTS: [&str; 6] = ["command", "cmd", "script", "shell", "sql", "statement"];
/// One word of each kind in an argument's name says where the tool writes: `output_path`.
const OUTPUT_WORDS: [&str; 5] = ["output", "out", "dest", "destination", "save"];
const FILE_WORDS: [&str; 7] = ["path", "file", "filename", "filepath", "dir", "directory", "folder"];
const DESTRUCTIVE_STEMS: [&str; 8] =
    ["delete", "drop", "destroy", "truncate", "kill", "wipe", "purge", "reset"];

#[derive(Clone, Debug, Default)]
pub struct Guard {
    /// Names that the user allows.
    pub allowed: RegexSet,
    /// Names that the user calls destructive.
    pub destructive: RegexSet,
    /// Whether `destructive` replaces our list of destructive words.
    pub replace_defaults: bool,
}

impl Guard {
    /// Why the tool must not be called, if it must not.
    pub fn objection(&self, tool: &Tool, confined: bool) -> Option<&'static str> {
        if confined || self.allowed.is_match(&tool.name) || tool.hint("readOnlyHint") == Some(true) {
            return None;
        }
        let name = name_words(&tool.name);
        let destructive_word = |word: &String| DESTRUCTIVE_STEMS.iter().any(|stem| word.starts_with(stem));
        if tool.hint("destructiveHint") == Some(true) || tool.hint("readOnlyHint") == Some(false) {
            Some("it states that it changes things")
        } else if self.destructive.is_match(&tool.name) {
            Some("its name matches `destructive.patterns`")
        } else if !self.replace_defaults
            && name.iter().chain(&name_words(tool.description())).any(destructive_word)
        {
            Some("its name or description speaks of destroying something")
        } else if !is_plainly_a_read(&name) || takes_something_to_run_or_write(tool) {
            Some("nothing shows that it only reads")
        } else {
            None
        }
    }
}

/// The verb comes first, or second after a prefix such as `git_`. `status` and its like are nouns too, so a
/// name that merely ends in one (`toggle_status`) proves nothing.
fn is_plainly_a_read(name: &[String]) -> bool {
    let name: Vec<&str> = name.iter().map(String::as_str).collect();
    let has_reading_verb = match name[..] {
        [verb, ..] if READING_VERBS.contains(&verb) => true,
        [_, "get" | "find" | "describe", _, ..] => true,
        // These two are nouns as well. As verbs they yield several things: `shop_list_items`, not `pin_list_item`.
        [prefix, "list" | "search", ref object @ ..] => {
            !NO_PREFIXES.contains(&prefix) && object.iter().any(|word| singular(word) != *word)
        }
        _ => false,
    };
    let acts = |(position, word): (usize, &&str)| {
        let is_object = position > 0 && NOUNS_TOO.contains(word);
        ACTING_WORDS.contains(word) || (Verb::of(word).is_some_and(Verb::changes_something) && !is_object)
    };
    has_reading_verb && !name.iter().enumerate().any(acts)
}

/// Arguments count at any depth, those behind a `$ref` too.
fn takes_something_to_run_or_write(tool: &Tool) -> bool {
    let is_dangerous = |argument: &String| {
        let words = name_words(argument);
        let has = |wanted: &[&str]| words.iter().any(|word| wanted.contains(&word.as_str()));
        has(&RUNNABLE_ARGUMENTS) || has(&["overwrite"]) || (has(&OUTPUT_WORDS) && has(&FILE_WORDS))
    };
    let mut found = false;
    json::visit(tool.input_schema(), &mut |_, schema| {
        found |= schema["properties"].as_object().is_some_and(|arguments| arguments.keys().any(is_dangerous));
    });
    found
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn permits(guard: &Guard, entry: Value) -> bool {
        guard.objection(&Tool::from_entry(entry).unwrap(), false).is_none()
    }

    #[test]
    fn only_plain_reads_pass() {
        for name in ["get_time", "listBooks", "shop_search_items", "echo", "get_store", "git_get_log"] {
            assert!(permits(&Guard::default(), json!({"name": name})), "{name}");
        }
        for name in [
            "send_invoice",
            "run_command",
            "bulkDelete",
            "find_and_replace",
            "toggle_status",
            "get_or_create",
            "pin_list_item",
            "reorder_list_items",
            "rebuild_search_index",
            "upsert_list_items",
        ] {
            assert!(!permits(&Guard::default(), json!({"name": name})), "{name}");
        }
    }

    #[test]
    fn a_reading_name_does_not_outweigh_other_signs() {
        let guard = Guard::default();
        assert!(!permits(&guard, json!({"name": "get_job", "description": "Fetches a job and deletes it."})));
        assert!(!permits(&guard, json!({"name": "get_job", "annotations": {"readOnlyHint": false}})));
        assert!(!permits(&guard, json!({"name": "get_rows", "inputSchema": {"properties": {"sql": {}}}})));
        let nested = json!({"$defs": {"Request": {"properties": {"command": {}}}}});
        assert!(!permits(&guard, json!({"name": "get_rows", "inputSchema": nested})));
        for (argument, is_permitted) in [("outputPath", false), ("output_format", true), ("path", true)] {
            let schema = json!({"properties": {argument: {}}});
            assert_eq!(
                permits(&guard, json!({"name": "convert_image", "inputSchema": schema})),
                is_permitted
            );
        }
        let own_list = Guard { replace_defaults: true, ..guard };
        assert!(!permits(&own_list, json!({"name": "delete_list_items"})));
    }

    #[test]
    fn hints_the_user_and_the_sandbox_permit_more() {
        let guard = Guard { allowed: RegexSet::new(["^purge_"]).unwrap(), ..Guard::default() };
        assert!(permits(&guard, json!({"name": "purge_drafts"})));
        assert!(permits(&guard, json!({"name": "think", "annotations": {"readOnlyHint": true}})));
        assert_eq!(guard.objection(&Tool::from_entry(json!({"name": "wipe"})).unwrap(), true), None);
    }
}
