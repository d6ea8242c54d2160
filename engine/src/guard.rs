//! Decides which tools may be called when the server is not confined.
//!
//! It permits only what is plainly a read. A list of dangerous words would let `send_invoice` through.

use regex::RegexSet;

use crate::base::json;
use crate::base::text::name_words;
use crate::lexicon::purpose::{Verb, singular};
use crate::model::catalog::Tool;
use crate::schema::{Kind, Role, Slot};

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
/// As an argument's whole name, these need no word for a file.
const OUTPUT_NAMES: [&str; 8] = ["output", "out", "dest", "dst", "outfile", "outdir", "outpath", "saveas"];
/// A path with one of these in its name or description is where a result goes.
const TARGET_WORDS: [&str; 10] =
    ["output", "out", "dest", "destination", "dst", "save", "saved", "write", "written", "store"];
/// In the description of a tool that deals with files.
const WRITING_WORDS: [&str; 14] = [
    "write",
    "save",
    "store",
    "overwrite",
    "create",
    "export",
    "download",
    "modify",
    "append",
    "rewrite",
    "replace",
    "move",
    "rename",
    "update",
];
/// Given a file, these may put their result beside it or in its place.
const PRODUCING_VERBS: [&str; 2] = ["convert", "preview"];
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
        if confined || self.allowed.is_match(&tool.name) {
            return None;
        }
        let name = name_words(&tool.name);
        if tool.hint("readOnlyHint") == Some(true) {
            // Authors also give this hint to a tool that changes nothing but the file it is told to write.
            let changes_a_path = takes_a_path(tool) && tool.verb().is_some_and(Verb::changes_something);
            return (changes_a_path || takes_a_destination(tool))
                .then_some("it may write to a path that it is given");
        }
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
        } else if takes_a_destination(tool) || may_write_files(tool, &name) {
            Some("it may write files")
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
        has(&RUNNABLE_ARGUMENTS)
            || has(&["overwrite", "inplace"])
            || words == ["in", "place"]
            || is_an_output_path(&words)
    };
    let mut found = false;
    json::visit(tool.input_schema(), &mut |_, schema| {
        found |= schema["properties"].as_object().is_some_and(|arguments| arguments.keys().any(is_dangerous));
    });
    found || open_slots(tool).any(|slot| matches!(slot.role, Role::Command | Role::Sql))
}

fn is_an_output_path(name: &[String]) -> bool {
    let has = |wanted: &[&str]| name.iter().any(|word| wanted.contains(&word.as_str()));
    has(&OUTPUT_WORDS) && has(&FILE_WORDS)
}

/// The arguments that take any text.
fn open_slots(tool: &Tool) -> impl Iterator<Item = &Slot> {
    tool.input().slots().iter().filter(|slot| matches!(slot.kind, Kind::String | Kind::Any) && !slot.closed)
}

fn takes_a_path(tool: &Tool) -> bool {
    open_slots(tool).any(|slot| slot.role == Role::Path)
}

fn takes_a_destination(tool: &Tool) -> bool {
    open_slots(tool).any(|slot| {
        let (name, description) = (name_words(&slot.name), name_words(&slot.description));
        let is_a_target = name.iter().chain(&description).any(|word| TARGET_WORDS.contains(&word.as_str()));
        OUTPUT_NAMES.contains(&name.concat().as_str())
            || is_an_output_path(&name)
            || matches!(&name[..], [verb, to] if to == "to" && WRITING_WORDS.contains(&verb.as_str()))
            || (slot.role == Role::Path && is_a_target)
            || (name == ["destination"] && takes_a_path(tool))
    })
}

fn may_write_files(tool: &Tool, name: &[String]) -> bool {
    let description: Vec<String> = name_words(tool.description()).iter().map(|word| singular(word)).collect();
    let says = |words: &[String], wanted: &[&str]| words.iter().any(|word| wanted.contains(&word.as_str()));
    let has_files = takes_a_path(tool)
        || says(name, &FILE_WORDS)
        || says(&description, &FILE_WORDS)
        || says(&description, &["disk"]);
    has_files && (says(name, &PRODUCING_VERBS) || says(&description, &WRITING_WORDS))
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

    /// The lexicon only adds objections here, so a word that it loses would let a tool through.
    #[test]
    fn tuning_the_lexicon_cannot_loosen_the_guard() {
        let changing = "login logon signin authenticate logout logoff signout create add put save store write insert \
            new register remember upload make append post set upsert update edit modify patch change rename move \
            replace delete remove destroy erase forget del rm drop purge wipe clear revoke";
        for verb in changing.split(' ') {
            assert!(!permits(&Guard::default(), json!({"name": format!("{verb}_get_note")})), "{verb}");
        }
        let takes = |name: &str, argument: &str| json!({"name": name, "inputSchema": {"properties": {argument: {"type": "string"}}}});
        assert!(permits(&Guard::default(), takes("convert_note", "title")));
        let paths = "path file filename filepath pathname dir directory dirname folder cwd workdir";
        for argument in paths.split(' ').chain(["cmdline"]) {
            assert!(!permits(&Guard::default(), takes("convert_note", argument)), "{argument}");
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
                permits(&guard, json!({"name": "inspect_image", "inputSchema": schema})),
                is_permitted
            );
        }
        let own_list = Guard { replace_defaults: true, ..guard };
        assert!(!permits(&own_list, json!({"name": "delete_list_items"})));
    }

    #[test]
    fn a_read_that_may_write_a_file_is_held_back() {
        let (text, path) = (json!({"type": "string"}), json!({"type": "string", "description": "A path"}));
        for (name, description, arguments, is_read_only, is_permitted) in [
            ("convert_photo", "", json!({"file": text}), false, false),
            ("convert_time", "", json!({"time": text, "target_timezone": text}), false, true),
            ("get_report", "", json!({"dst": text}), false, false),
            ("get_report", "", json!({"saveTo": text}), false, false),
            ("get_report", "", json!({"output": {"enum": ["json", "csv"]}}), false, true),
            ("get_report", "Saves the report to disk.", json!({}), false, false),
            ("get_report", "", json!({"path": {"description": "Where to write it"}}), false, false),
            ("get_route", "", json!({"origin": text, "destination": text}), false, true),
            ("get_rows", "", json!({"query": {"description": "SQL to run"}}), false, false),
            ("read_file", "Reads a file.", json!({"source": path}), false, true),
            ("screenshot", "", json!({"output_path": text}), true, false),
            ("write_file", "", json!({"path": text}), true, false),
            ("diff", "", json!({"source": path, "target": path}), true, true),
        ] {
            let mut entry = json!({"name": name, "description": description, "inputSchema": {"type": "object", "properties": arguments}});
            entry["annotations"] = if is_read_only { json!({"readOnlyHint": true}) } else { json!({}) };
            assert_eq!(permits(&Guard::default(), entry.clone()), is_permitted, "{entry}");
        }
    }

    #[test]
    fn hints_the_user_and_the_sandbox_permit_more() {
        let guard = Guard { allowed: RegexSet::new(["^purge_"]).unwrap(), ..Guard::default() };
        assert!(permits(&guard, json!({"name": "purge_drafts"})));
        assert!(permits(&guard, json!({"name": "think", "annotations": {"readOnlyHint": true}})));
        assert_eq!(guard.objection(&Tool::from_entry(json!({"name": "wipe"})).unwrap(), true), None);
    }
}
