//! The files that a server is likely to take its keys from. They are read only to know what to redact.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use regex::Regex;
use wallfacer_engine::base::text::name_words;
use wallfacer_engine::redact::{Secrecy, is_sensitive_name, looks_random, secrecy};

use super::secrets::{inherited, parts_of};
use super::{FILE_NAME, Settings, read_text};

const SETTINGS_EXTENSIONS: [&str; 8] = ["cfg", "conf", "ini", "json", "properties", "toml", "yaml", "yml"];
const SETTINGS_WORDS: [&str; 6] = ["account", "appsettings", "config", "keys", "secrets", "settings"];
const SAMPLE_WORDS: [&str; 5] = ["dist", "example", "sample", "schema", "template"];
/// A file with more is data about secrets, such as a table of test users.
const MOST_SECRETS_IN_A_FILE: usize = 200;

/// `name = value` or `name: value` in any of the usual formats. A parser for one would stop at what another
/// library accepts, and would pass over a key that is commented out.
static ENTRY: LazyLock<Regex> = LazyLock::new(|| {
    let quoted = r#"["']?[ \t]*[=:][ \t]*(?:"((?:[^"\\]|\\.)*)"|'([^']*)'|`([^`]*)`)"#;
    let bare = r"[ \t]*(?:=[ \t]*|:[ \t]+)(\S.*)";
    Regex::new(&format!(r"([A-Za-z_][\w.-]*)(?:{quoted}|{bare})")).expect("a valid pattern")
});

#[derive(Default)]
pub struct Contents {
    /// All that `.env` files set, secret or not.
    pub variables: Vec<(String, String)>,
    /// From other files, by origin.
    pub secrets: Vec<(String, String)>,
}

pub fn read(settings: &Settings) -> Contents {
    let mut contents = Contents::default();
    let mut seen = BTreeSet::new();
    for (label, path) in candidates(settings) {
        // A pipe would block, and what we took from it the server would miss.
        let is_new = path.is_file() && path.canonicalize().is_ok_and(|real| seen.insert(real));
        let Some(text) = is_new.then(|| read_text(&path).ok()).flatten() else { continue };
        let file = file_name(&path);
        if is_dotenv(&file) || name_words(&label).iter().any(|word| word.ends_with("env")) {
            contents.variables.extend(entries(&text));
        } else if is_sensitive_name(&label) && !is_settings_format(&path) {
            contents.secrets.push((format!("file.{file}"), text.trim().to_owned()));
        } else if is_settings_format(&path) || file.ends_with("rc") {
            let secrets = entries(&text).flat_map(|(name, value)| {
                let origin = format!("file.{file}.{name}");
                let parts = parts_of(&origin, &value);
                is_secret_entry(&name, &value).then_some((origin, value)).into_iter().chain(parts)
            });
            contents.secrets.extend(secrets.take(MOST_SECRETS_IN_A_FILE));
        }
    }
    contents
}

/// Such a file may be an API's description, in which `password` is followed by prose or a type.
fn is_secret_entry(name: &str, value: &str) -> bool {
    secrecy(name, value) == Secrecy::Certain && (looks_random(value) || !value.contains([' ', '{', '<']))
}

/// Each path with the flag or variable that names it, if any. The nearest come first.
fn candidates(settings: &Settings) -> Vec<(String, PathBuf)> {
    let target = &settings.config.target;
    let cwd = std::env::current_dir().unwrap_or_default().join(target.cwd.clone().unwrap_or_default());
    let command = target.command_line();
    let words: Vec<&str> =
        command.iter().flat_map(|word| word.split([' ', '=']).chain([&word[..]])).collect();
    let after_flags = words.iter().zip(words.iter().skip(1)).map(|(previous, word)| {
        (if previous.starts_with('-') { previous.to_string() } else { String::new() }, word.to_string())
    });
    let labelled = after_flags
        .chain(command.first().map(|program| (String::new(), program.clone())))
        .chain(target.env.clone())
        .chain(inherited().filter(|(name, _)| is_sensitive_name(name) || name.ends_with("ENV_FILE")));
    let named: Vec<_> =
        labelled.map(|(label, word)| (label, cwd.join(word))).filter(|(_, path)| path.exists()).collect();

    let beside_named =
        named.iter().filter_map(|(_, path)| if path.is_dir() { Some(&**path) } else { path.parent() });
    let base = std::path::absolute(settings.base().join(".")).unwrap_or_default();
    let near: Vec<&Path> = [&*cwd, &*base].into_iter().chain(beside_named).collect();
    let listed = near.iter().flat_map(|directory| {
        let entries = directory.read_dir().into_iter().flatten().flatten().map(|entry| entry.path());
        entries.filter(|path| may_hold_keys(path)).collect::<BTreeSet<_>>()
    });
    // Libraries look for `.env` from the script's directory upwards.
    let above =
        near.iter().flat_map(|directory| directory.ancestors()).map(|directory| directory.join(".env"));
    let found: Vec<_> = listed.chain(above).map(|path| (String::new(), path)).collect();
    named.into_iter().chain(found).filter(|(_, path)| !path.ends_with(FILE_NAME)).collect()
}

fn may_hold_keys(path: &Path) -> bool {
    let file = file_name(path);
    let has_word = |list: &[&str]| name_words(&file).iter().any(|word| list.contains(&word.as_str()));
    let holds_settings = is_settings_format(path) && (has_word(&SETTINGS_WORDS) || is_sensitive_name(&file));
    (is_dotenv(&file) || holds_settings || file == ".npmrc") && !has_word(&SAMPLE_WORDS)
}

fn file_name(path: &Path) -> String {
    path.file_name().unwrap_or_default().to_string_lossy().into_owned()
}

fn is_dotenv(file: &str) -> bool {
    file.starts_with(".env") || file.ends_with(".env") || file == ".dev.vars"
}

fn is_settings_format(path: &Path) -> bool {
    path.extension().is_some_and(|extension| SETTINGS_EXTENSIONS.iter().any(|known| extension == *known))
}

fn entries(text: &str) -> impl Iterator<Item = (String, String)> {
    ENTRY.captures_iter(text).map(|entry| {
        let value = match (entry.get(2), entry.get(3).or(entry.get(4)), entry.get(5)) {
            (Some(escaped), ..) => serde_json::from_str(&format!("\"{}\"", escaped.as_str()))
                .unwrap_or_else(|_| escaped.as_str().to_owned()),
            (_, Some(literal), _) => literal.as_str().to_owned(),
            (.., bare) => {
                bare.and_then(|bare| bare.as_str().split(" #").next()).unwrap_or_default().trim().to_owned()
            }
        };
        (entry[1].to_owned(), value)
    })
}
