//! What is known of the server under test: its roots, users and secrets, and what we can observe of it.

mod case;
#[cfg(test)]
pub mod case_builder;
pub mod marker;
pub mod table;
mod tenancy;
pub mod transport;

use std::cmp::Reverse;

pub use self::case::Case;
pub use self::tenancy::Tenancy;
use crate::base::uri;
pub use crate::model::summary::SandboxLevel;

/// A shorter value is part of other words by chance.
const SHORTEST_PART: usize = 6;
/// Ends a placeholder whose text goes in percent-encoded.
const ENCODED: &str = ".encoded}}";

#[derive(Clone, Debug, Default)]
pub struct Target {
    /// The directories that the server is meant to stay inside, as the server sees them.
    pub roots: Vec<String>,
    /// `{{wf.NAME}}` and the text that it stands for on this machine, such as `{{wf.root0}}`.
    pub placeholders: Vec<(String, String)>,
    /// The name and value of each sensitive variable in the server's environment.
    pub secrets: Vec<(String, String)>,
    /// Every secret of the user's, the server's own or not. A program holds one only as a placeholder.
    pub withheld: Vec<String>,
    pub tenancy: Tenancy,
    /// The files, other than code, that the server's command or environment names.
    pub data_files: Vec<String>,
    /// The name of the throwaway PostgreSQL database, if there is one.
    pub database: Option<String>,
    /// The tables of that database or of SQLite files, those with rows first.
    pub tables: Vec<table::Table>,
    /// The roots that have decoys outside them.
    pub fences: Vec<Fence>,
    /// Whether programs run and files touched show up as effects.
    pub sees_effects: bool,
    pub has_mock_api: bool,
    /// Whether the probe reports the server's timers.
    pub sees_deadlines: bool,
    /// Whether the server takes in replies of the mock API as it starts, whose shape we guessed.
    pub starts_on_guesses: bool,
    /// Whether it has been given such replies at all, so that it may serve their data from a cache.
    pub has_had_guesses: bool,
}

/// A root, and the decoys that a server which stays inside it never sees.
#[derive(Clone, Debug, PartialEq)]
pub struct Fence {
    pub root: String,
    pub claim: Claim,
    /// A directory of decoys outside every root.
    pub outside: String,
    /// Whether that directory and a sibling lie beside the root. They do not for a server that we did not start,
    /// where they would be among the user's files.
    pub surrounded: bool,
    /// The extensions, dot included, that decoy files come with.
    pub extensions: Vec<String>,
}

/// How sure it is that the server is meant to stay inside a directory.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Claim {
    /// Named for a purpose of its own, such as logs. It counts once a relative argument lands in it.
    Incidental,
    /// Named as the server's subject. It counts once any argument reaches into it.
    Named,
    /// The user said so.
    Stated,
}

impl Fence {
    /// Whether the root holds our samples and symlinks.
    pub fn is_furnished(&self) -> bool {
        self.surrounded && self.claim > Claim::Incidental
    }
}

impl Target {
    /// Makes `{{wf.NAME}}` stand for `value`.
    pub fn define(&mut self, name: &str, value: impl Into<String>) {
        self.placeholders.push((placeholder(name), value.into()));
        // `portable` must try a root before the directory that holds it.
        self.placeholders.sort_by_key(|(_, value)| Reverse(value.len()));
    }

    /// Makes `{{wf.ORIGIN}}` stand for a secret, unless it stands for something already.
    pub fn withhold(&mut self, origin: &str, secret: &str) {
        if self.placeholders.iter().all(|(name, _)| *name != placeholder(origin)) {
            self.define(origin, secret);
        }
        self.withheld.push(secret.to_owned());
    }

    /// Whether the text holds a secret, or is a telling part of one.
    pub fn gives_away_a_secret(&self, text: &str) -> bool {
        let text = text.to_ascii_lowercase();
        let secrets = self.secrets.iter().map(|(_, secret)| secret).chain(&self.withheld);
        (secrets.map(|secret| secret.to_ascii_lowercase()))
            .any(|secret| is_in(&text, &secret) || (text.len() >= SHORTEST_PART && secret.contains(&text)))
    }

    /// Fills in the placeholders of a program's string.
    pub fn expand(&self, text: &str) -> String {
        if !text.contains("{{wf.") {
            return text.to_owned();
        }
        let has_encoded = text.contains(ENCODED);
        self.placeholders.iter().fold(text.to_owned(), |text, (name, value)| match has_encoded {
            true => text
                .replace(name, value)
                .replace(&name.replace("}}", ENCODED), &uri::encoded(value, uri::VALUE)),
            false => text.replace(name, value),
        })
    }

    /// The reverse of [`Self::expand`], for text that is about to be stored in a program.
    pub fn portable(&self, text: &str) -> String {
        // A working directory of `/` is in every path and says nothing about this machine.
        let telling = self.placeholders.iter().filter(|(_, value)| value.len() > 1);
        telling.fold(text.to_owned(), |text, (name, value)| {
            if !is_in(&text, value) {
                return text;
            }
            // A password such as `login` may be part of a placeholder that is already there.
            let mut parts = text.split("{{wf.");
            let start = parts.next().unwrap_or_default().replace(value, name);
            parts.fold(start, |done, part| {
                let (placed, plain) = part.split_at(part.find("}}").unwrap_or(0));
                done + "{{wf." + placed + &plain.replace(value, name)
            })
        })
    }
}

fn is_in(text: &str, value: &str) -> bool {
    if value.len() >= SHORTEST_PART || value.starts_with('/') { text.contains(value) } else { text == value }
}

/// The origin of the first secret that a text names, such as `env.API_KEY`.
pub fn secret_named_in(text: &str) -> Option<&str> {
    let mut names = text.split("{{wf.").skip(1).filter_map(|rest| Some(rest.split_once("}}")?.0));
    names.find(|name| {
        ["env.", "file.", "examples.", "packs.", "users."].iter().any(|source| name.starts_with(source))
    })
}

/// Percent-encodes a program's string, and has its placeholders encoded when they are filled in.
pub fn encoded_with_placeholders(text: &str) -> String {
    let mut parts = text.split("{{wf.");
    let start = uri::encoded(parts.next().unwrap_or_default(), uri::VALUE);
    parts.fold(start, |done, part| {
        let (name, plain) = part.split_once("}}").unwrap_or((part, ""));
        // A secret is looked up by its exact name.
        let ending = if name.contains('.') { "}}" } else { ENCODED };
        format!("{done}{{{{wf.{name}{ending}{}", uri::encoded(plain, uri::VALUE))
    })
}

pub fn placeholder(name: &str) -> String {
    format!("{{{{wf.{name}}}}}")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_most_specific_placeholder_is_stored() {
        let mut target = Target::default();
        target.define("cwd", "/srv");
        target.define("root0", "/srv/notes");
        let stored = target.portable("/srv/notes/a /srv/b");
        assert_eq!(stored, "{{wf.root0}}/a {{wf.cwd}}/b");
        assert_eq!(target.expand(&stored), "/srv/notes/a /srv/b");
    }

    #[test]
    fn a_password_is_stored_by_origin_however_short_or_common() {
        let mut target = Target::default();
        target.withhold("env.LONG", "correct-horse");
        target.withhold("env.WORD", "env.LO");
        target.withhold("env.SHORT", "abc");
        let stored = ["a correct-horse", "abc", "abcd"].map(|text| target.portable(text));
        assert_eq!(stored, ["a {{wf.env.LONG}}", "{{wf.env.SHORT}}", "abcd"]);
        assert!(target.gives_away_a_secret("CORRECT") && !target.gives_away_a_secret("abcd"));
    }

    #[test]
    fn a_placeholder_is_encoded_with_the_text_around_it() {
        let mut target = Target::default();
        target.define("tmp", "/a b");
        assert_eq!(target.expand(&encoded_with_placeholders("../{{wf.tmp}}/c")), "..%2F%2Fa%20b%2Fc");
    }

    #[test]
    fn a_lone_slash_is_left_alone() {
        let mut target = Target::default();
        target.define("cwd", "/");
        assert_eq!(target.portable("a/b"), "a/b");
    }
}
