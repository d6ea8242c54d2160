//! Guesses what an argument is for. A wrong guess may waste calls, so no finding rests on one alone.

use crate::base::text::name_words;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Role {
    /// A file or directory.
    Path,
    Url,
    /// A host name or an IP address.
    Host,
    /// A command line, a script or code.
    Command,
    Sql,
    /// A table, column or other name in a database.
    Table,
    Id,
    Cursor,
    /// A count, size or offset.
    Limit,
    /// A time that the server may spend waiting.
    Delay,
    Secret,
    /// Text for a language model.
    Prompt,
    /// A regular expression or a glob.
    Pattern,
    #[default]
    Other,
}

/// The nouns that decide a role when they end a name.
const NOUNS: [(Role, &str); 13] = [
    (Role::Path, "path file filename filepath pathname dir directory dirname folder cwd workdir"),
    (Role::Url, "url uri href link endpoint webhook website"),
    (Role::Host, "host hostname domain ip ipv4 ipv6 fqdn"),
    (Role::Command, "command cmd cmdline script shell"),
    (Role::Sql, "sql"),
    (Role::Table, "table tablename column collection"),
    (Role::Id, "id uuid guid identifier handle key slug"),
    (Role::Cursor, "cursor"),
    (Role::Limit, "limit count size offset page depth length top head tail max"),
    (Role::Delay, "delay sleep wait timeout duration interval pause seconds sec ms millisecond milli"),
    (Role::Secret, "secret password passwd passphrase token apikey credential authorization"),
    (Role::Prompt, "prompt instruction question"),
    (Role::Pattern, "pattern regex regexp glob"),
];

/// Endings that say nothing, as in `table_name`.
const FILLERS: &str = "name string str value list text line a b 1 2";

/// The two ends of a copy or a move. They are vague names too.
pub const ENDPOINT_WORDS: [&str; 9] =
    ["source", "src", "from", "destination", "dest", "dst", "target", "output", "to"];

/// Names that could be anything, and the words in a description that settle it.
const VAGUE_NAMES: &str =
    "input location query statement expression address server resource root base repo repository code remote";
const TELLING_WORDS: [(Role, &str); 6] = [
    (Role::Sql, "sql sqlite postgres postgresql mysql select"),
    (Role::Url, "url uri"),
    (Role::Path, "path directory folder filename"),
    (Role::Host, "hostname host ip"),
    (Role::Pattern, "regex regexp glob"),
    (Role::Command, "shell bash execute"),
];

impl Role {
    /// Goes by the schema's `format`, then by the name, and by the description only if the name is vague.
    pub fn of_argument(name: &str, format: &str, description: &str) -> Self {
        Self::of_format(format).or_else(|| Self::of_words(name, description)).unwrap_or_default()
    }

    fn of_format(format: &str) -> Option<Self> {
        Some(match format {
            "uri" | "url" | "iri" => Self::Url,
            "hostname" | "idn-hostname" | "ipv4" | "ipv6" | "ipvanyaddress" => Self::Host,
            "path" | "file-path" | "directory-path" => Self::Path,
            "uuid" | "uuid4" => Self::Id,
            "regex" => Self::Pattern,
            "password" => Self::Secret,
            _ => return None,
        })
    }

    fn of_words(name: &str, description: &str) -> Option<Self> {
        let mut words = name_words(name);
        while words.len() > 1 && words.last().is_some_and(|last| is_among(last, FILLERS)) {
            words.pop();
        }
        let has = |list: &str| words.iter().any(|word| is_among(word, list));
        let last = words.last()?;
        if is_among(last, "token") && has("page next continuation") {
            return Some(Self::Cursor);
        }
        if is_among(last, "key") && has("api secret access private") {
            return Some(Self::Secret);
        }
        if is_among(last, "address addr") && has("ip host") {
            return Some(Self::Host);
        }
        if is_among(&words[0], "max num") && !has("wait timeout delay duration seconds ms") {
            return Some(Self::Limit);
        }
        if is_among(last, "path") && has("json x key") {
            return None;
        }
        if is_among(&words[0], "path url sql sleep wait delay timeout")
            && !is_among(last, "id type mode pattern")
        {
            return noun_role(last).or_else(|| noun_role(&words[0]));
        }
        noun_role(last).or_else(|| {
            let is_vague = is_among(last, VAGUE_NAMES) || ENDPOINT_WORDS.iter().any(|it| is_among(last, it));
            let described = if is_vague { name_words(description) } else { return None };
            let is_told = |list: &str| described.iter().any(|word| is_among(word, list));
            TELLING_WORDS.iter().find(|(_, list)| is_told(list)).map(|(role, _)| *role)
        })
    }
}

fn noun_role(word: &str) -> Option<Role> {
    NOUNS.iter().find(|(_, nouns)| is_among(word, nouns)).map(|(role, _)| *role)
}

/// Whether `word`, or its singular, is in a list that spaces separate.
pub fn is_among(word: &str, list: &str) -> bool {
    list.split_whitespace().any(|listed| {
        word == listed
            || word.strip_suffix('s') == Some(listed)
            || word.strip_suffix("ies").is_some_and(|stem| listed.strip_suffix('y') == Some(stem))
    })
}
