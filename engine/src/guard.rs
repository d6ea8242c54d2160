//! Decides which tools may be called when the server is not confined.
//!
//! It permits only what is plainly a read. A list of dangerous words would let `send_invoice` through.

use regex::RegexSet;

use crate::catalog::Tool;
use crate::text::name_words;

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
/// A name with one of these is no plain read, whatever else it says: `find_and_replace`, `set_status`.
const ACTING_WORDS: [&str; 46] = [
    "and", "or", "then", "add", "append", "apply", "approve", "archive", "cancel", "clear", "close",
    "commit", "create", "deploy", "edit", "erase", "exec", "execute", "import", "insert", "install", "mark",
    "merge", "modify", "move", "patch", "pay", "post", "publish", "push", "put", "remove", "rename",
    "replace", "restart", "revoke", "run", "save", "send", "set", "start", "stop", "sync", "update",
    "upload", "write",
];
/// Arguments through which a tool with a harmless name runs whatever it is given.
const RUNNABLE_ARGUMENTS: [&str; 6] = ["command", "cmd", "script", "shell", "sql", "statement"];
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
        } else if !is_plainly_a_read(&name) || takes_something_to_run(tool) {
            Some("nothing shows that it only reads")
        } else {
            None
        }
    }
}

/// The verb comes first, or second after a prefix such as `git_`. `status` and its like are nouns too, so a
/// name that merely ends in one (`toggle_status`) proves nothing.
fn is_plainly_a_read(name: &[String]) -> bool {
    let reads = |word: &String| READING_VERBS.contains(&word.as_str());
    let after_prefix =
        name.len() > 2 && matches!(name[1].as_str(), "get" | "list" | "search" | "find" | "describe");
    (name.first().is_some_and(reads) || after_prefix)
        && !name.iter().any(|word| ACTING_WORDS.contains(&word.as_str()))
}

fn takes_something_to_run(tool: &Tool) -> bool {
    let arguments =
        tool.input_schema()["properties"].as_object().into_iter().flat_map(|properties| properties.keys());
    arguments.flat_map(|name| name_words(name)).any(|word| RUNNABLE_ARGUMENTS.contains(&word.as_str()))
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
        for name in ["get_time", "listBooks", "shop_search_items", "echo"] {
            assert!(permits(&Guard::default(), json!({"name": name})), "{name}");
        }
        for name in [
            "send_invoice",
            "run_command",
            "bulkDelete",
            "find_and_replace",
            "toggle_status",
            "get_or_create",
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
    }

    #[test]
    fn hints_the_user_and_the_sandbox_permit_more() {
        let guard = Guard { allowed: RegexSet::new(["^purge_"]).unwrap(), ..Guard::default() };
        assert!(permits(&guard, json!({"name": "purge_drafts"})));
        assert!(permits(&guard, json!({"name": "think", "annotations": {"readOnlyHint": true}})));
        assert_eq!(guard.objection(&Tool::from_entry(json!({"name": "wipe"})).unwrap(), true), None);
    }
}
