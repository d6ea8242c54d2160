//! What a tool's name says that it does, and to what.

use crate::catalog::Tool;
use crate::text::name_words;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Purpose {
    Write,
    Read,
    Delete,
    Other,
}

const VERBS: [(Purpose, &[&str]); 3] = [
    (
        Purpose::Write,
        &[
            "create", "add", "put", "set", "save", "store", "write", "insert", "new", "register", "remember",
            "upsert", "upload", "make",
        ],
    ),
    (
        Purpose::Read,
        &[
            "get", "read", "fetch", "open", "show", "load", "view", "lookup", "retrieve", "recall", "list",
            "search", "find", "query",
        ],
    ),
    (Purpose::Delete, &["delete", "remove", "destroy", "erase", "forget", "del", "rm", "drop", "purge"]),
];

fn purpose_of_word(word: &str) -> Option<Purpose> {
    VERBS.iter().find(|(_, verbs)| verbs.contains(&word)).map(|(purpose, _)| *purpose)
}

impl Tool {
    pub fn purpose(&self) -> Purpose {
        let by_name = name_words(&self.name).iter().find_map(|word| purpose_of_word(word));
        by_name.unwrap_or(if self.hint("readOnlyHint") == Some(true) {
            Purpose::Read
        } else {
            Purpose::Other
        })
    }

    /// The name's other words, in the singular.
    pub fn nouns(&self) -> Vec<String> {
        let words = name_words(&self.name).into_iter().filter(|word| purpose_of_word(word).is_none());
        words.take_while(|word| word != "by").map(|word| singular(&word)).collect()
    }

    pub fn name_has(&self, words: &[&str]) -> bool {
        name_words(&self.name).iter().any(|word| words.contains(&word.as_str()))
    }
}

pub fn singular(word: &str) -> String {
    match word.strip_suffix("ies") {
        Some(stem) => format!("{stem}y"),
        None if word.ends_with("ss") || word.ends_with("us") => word.to_owned(),
        None => word.strip_suffix('s').unwrap_or(word).to_owned(),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_name_is_a_verb_and_its_nouns() {
        let tool = |name: &str| Tool::from_entry(json!({"name": name})).unwrap();
        assert_eq!(
            (tool("createEntries").purpose(), tool("createEntries").nouns()),
            (Purpose::Write, vec!["entry".into()])
        );
        assert_eq!(
            (tool("note_get_by_id").purpose(), tool("note_get_by_id").nouns()),
            (Purpose::Read, vec!["note".into()])
        );
        assert_eq!(tool("settle").purpose(), Purpose::Other);
    }
}
