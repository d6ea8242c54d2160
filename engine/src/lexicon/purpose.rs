//! What a tool's name says that it does, and to what.

use crate::base::text::name_words;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Purpose {
    Write,
    Read,
    Delete,
    Other,
}

/// What a verb does, in the finer terms by which rules select tools.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verb {
    Login,
    Logout,
    Read,
    List,
    Create,
    Update,
    Delete,
}

/// The built-in checks expect a tool to fulfil its [`Purpose`], so a verb that promises less, or is often a noun,
/// has `Other`: `clear` need not remove a record, and `post` may be the record.
const VERBS: [(Verb, Purpose, &[&str]); 12] = [
    (Verb::Login, Purpose::Other, &["login", "logon", "signin", "authenticate"]),
    (Verb::Logout, Purpose::Other, &["logout", "logoff", "signout"]),
    (
        Verb::Read,
        Purpose::Read,
        &["get", "read", "fetch", "open", "show", "load", "view", "lookup", "retrieve", "recall"],
    ),
    (Verb::Read, Purpose::Other, &["describe", "inspect", "whoami"]),
    (Verb::List, Purpose::Read, &["list", "search", "find", "query"]),
    (Verb::List, Purpose::Other, &["browse", "scan", "paginate"]),
    (
        Verb::Create,
        Purpose::Write,
        &[
            "create", "add", "put", "save", "store", "write", "insert", "new", "register", "remember",
            "upload", "make",
        ],
    ),
    (Verb::Create, Purpose::Other, &["append", "post"]),
    (Verb::Update, Purpose::Write, &["set", "upsert"]),
    (
        Verb::Update,
        Purpose::Other,
        &["update", "edit", "modify", "patch", "change", "rename", "move", "replace"],
    ),
    (
        Verb::Delete,
        Purpose::Delete,
        &["delete", "remove", "destroy", "erase", "forget", "del", "rm", "drop", "purge"],
    ),
    (Verb::Delete, Purpose::Other, &["wipe", "clear", "revoke"]),
];

fn meaning(word: &str) -> Option<(Verb, Purpose)> {
    VERBS.iter().find(|(.., words)| words.contains(&word)).map(|(verb, purpose, _)| (*verb, *purpose))
}

fn purpose_of_word(word: &str) -> Option<Purpose> {
    meaning(word).map(|(_, purpose)| purpose).filter(|purpose| *purpose != Purpose::Other)
}

impl Verb {
    pub fn of(word: &str) -> Option<Self> {
        meaning(word).map(|(verb, _)| verb)
    }

    /// The first verb in a tool's name. `sign_in` and `logOut` are one verb in two words.
    pub fn in_name(name: &str) -> Option<Self> {
        let words = name_words(name);
        words.iter().enumerate().find_map(|(index, word)| {
            words
                .get(index + 1)
                .and_then(|next| Self::of(&format!("{word}{next}")))
                .or_else(|| Self::of(word))
        })
    }

    pub fn changes_something(self) -> bool {
        !matches!(self, Self::Read | Self::List)
    }
}

impl Purpose {
    pub fn in_name(name: &str) -> Option<Self> {
        name_words(name).iter().find_map(|word| purpose_of_word(word))
    }
}

/// The words of a tool's name that give it no purpose, in the singular.
pub fn nouns(name: &str) -> Vec<String> {
    let words = name_words(name).into_iter().filter(|word| purpose_of_word(word).is_none());
    words.take_while(|word| word != "by").map(|word| singular(&word)).collect()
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
    use super::*;

    #[test]
    fn a_name_is_a_verb_and_its_nouns() {
        let read = |name: &str| (Purpose::in_name(name), nouns(name));
        assert_eq!(read("createEntries"), (Some(Purpose::Write), vec!["entry".into()]));
        assert_eq!(read("note_get_by_id"), (Some(Purpose::Read), vec!["note".into()]));
        assert_eq!(Purpose::in_name("settle"), None);
        assert_eq!(Purpose::in_name("post_get"), Some(Purpose::Read));
        assert_eq!(Verb::in_name("post_get"), Some(Verb::Create));
        assert_eq!(Verb::in_name("userLogOut"), Some(Verb::Logout));
    }
}
