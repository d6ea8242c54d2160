//! Reads a server from the JSON file in which an editor or a desktop client lists its servers.
//!
//! Such a file is private and often holds keys, while `wallfacer.toml` gets committed. So a secret is
//! never copied: it becomes a variable that the user sets.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use anyhow::{Context, Result, bail};
use regex::{Captures, Regex};
use serde::Deserialize;
use serde_json::Value;
use wallfacer_engine::base::json::as_text;
use wallfacer_engine::base::text::name_words;
use wallfacer_engine::redact::{Redactor, is_sensitive_name};

use super::target::{Target, literal};

/// Where the various clients keep their list.
const LISTS: [&str; 4] = ["/mcpServers", "/servers", "/mcp/servers", "/context_servers"];

/// `${NAME}`, `${env:NAME}`, `${input:name}`, `${NAME:-default}`, or a dollar sign on its own.
static VARIABLE: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"\$\{(?:(?<origin>env|input):)?(?<name>[\w.-]+)(?::-(?<default>[^}]*))?\}|\$")
        .expect("a valid pattern")
});

#[derive(Default, Deserialize)]
#[serde(default)]
struct Entry {
    command: Option<String>,
    args: Vec<Value>,
    env: Option<BTreeMap<String, Value>>,
    #[serde(alias = "serverUrl", alias = "httpUrl")]
    url: Option<String>,
    headers: Option<BTreeMap<String, Value>>,
    cwd: Option<String>,
    #[serde(rename = "envFile")]
    env_file: Option<String>,
}

/// The server called `wanted`, or the only one, and what the user has to do before it starts.
pub fn read(text: &str, wanted: Option<&str>) -> Result<(Target, Vec<String>)> {
    let file = super::lenient_json::parse(text).context("it cannot be read as JSON")?;
    let servers = (LISTS.iter().filter_map(|list| file.pointer(list)?.as_object()))
        .find(|servers| !servers.is_empty())
        .context("it lists no server under `mcpServers` or `servers`")?;
    let names = servers.keys().map(String::as_str).collect::<Vec<_>>();
    let name = match (wanted, &names[..]) {
        (None, [only]) => only,
        (Some(wanted), _) if names.contains(&wanted) => wanted,
        (Some(wanted), _) => bail!("it has no server `{wanted}`, only: {}", names.join(", ")),
        (None, _) => bail!("it lists several servers; choose one with --server: {}", names.join(", ")),
    };
    let entry = Entry::deserialize(&servers[name]).with_context(|| format!("`{name}` is malformed"))?;
    if entry.command.is_none() && entry.url.is_none() {
        bail!("`{name}` has neither a `command` nor a `url`");
    }
    Ok(convert(entry))
}

fn convert(entry: Entry) -> (Target, Vec<String>) {
    let arguments = entry.args.iter().map(|argument| as_text(argument).into_owned());
    let words: Vec<String> = entry.command.into_iter().chain(arguments).collect();
    let mut converter = Converter::default();
    converter.secrets.add_command(&words);
    for (name, value) in entry.env.iter().flatten() {
        converter.secrets.add_setting(name, &as_text(value));
    }
    if let Some(url) = &entry.url {
        converter.secrets.add_setting("", url);
        url.split(['/', '?', '&']).for_each(|part| converter.secrets.add_command(&["".into(), part.into()]));
    }

    let mut words = (words.iter().enumerate())
        .map(|(index, word)| converter.text(word, false, &format!("WALLFACER_ARGUMENT_{index}")))
        .collect::<Vec<_>>()
        .into_iter();
    let command = words.next();
    let target = Target {
        kind: if entry.url.is_some() { "http" } else { "stdio" },
        url: entry.url.map(|url| converter.text(&url, false, "WALLFACER_URL")),
        args: command.is_some().then(|| words.collect()),
        command,
        cwd: entry.cwd.map(|cwd| converter.text(&cwd, false, "WALLFACER_CWD")),
        env: converter.table(entry.env, |name| (is_sensitive_name(name), name.to_owned())),
        headers: converter.table(entry.headers, |name| (true, format!("WALLFACER_{}", variable_name(name)))),
    };
    let mut notes = converter.notes;
    notes.extend(entry.env_file.map(|file| format!("export the variables in {file}: it is not read")));
    (target, notes)
}

#[derive(Default)]
struct Converter {
    secrets: Redactor,
    notes: Vec<String>,
}

impl Converter {
    /// `classify` says of each name whether its value is always secret, and which variable would hold it.
    fn table(
        &mut self,
        values: Option<BTreeMap<String, Value>>,
        classify: impl Fn(&str) -> (bool, String),
    ) -> Option<toml::Table> {
        let values = values.into_iter().flatten().filter(|(_, value)| !value.is_null());
        let converted = values.map(|(name, value)| {
            let (secret, variable) = classify(&name);
            (name, self.text(&as_text(&value), secret, &variable).into())
        });
        Some(converted.collect::<toml::Table>()).filter(|table| !table.is_empty())
    }

    /// The value as configuration text, with `variable` in its place if it holds a secret.
    fn text(&mut self, value: &str, always_secret: bool, variable: &str) -> String {
        let without_variables = VARIABLE.replace_all(value, |found: &Captures| match found.name("name") {
            Some(_) => found.name("default").map_or("", |default| default.as_str()).to_owned(),
            None => "$".to_owned(),
        });
        let is_indirect =
            VARIABLE.captures_iter(value).any(|it| it.name("name").is_some() && it.name("default").is_none());
        if (always_secret && !is_indirect && !without_variables.is_empty())
            || self.secrets.holds_secret(&without_variables)
        {
            self.notes.push(format!("set {variable} to its value in the file: a secret is not copied"));
            return format!("${{{variable}}}");
        }
        VARIABLE.replace_all(value, |found: &Captures| self.variable(found)).into_owned()
    }

    fn variable(&mut self, found: &Captures) -> String {
        let group = |name| found.name(name).map(|group| group.as_str());
        let name = match (group("origin"), group("name"), group("default")) {
            (_, None, _) => return literal("$"),
            (_, _, Some(default)) => return literal(default),
            (None, Some("workspaceFolder" | "workspaceRoot"), _) => return ".".to_owned(),
            (None, Some("userHome"), _) => "HOME".to_owned(),
            (Some("input"), Some(name), _) => variable_name(name),
            (_, Some(name), _) => name.to_owned(),
        };
        if std::env::var_os(&name).is_none() {
            self.notes.push(format!("set {name}, which the file refers to"));
        }
        format!("${{{name}}}")
    }
}

fn variable_name(name: &str) -> String {
    name_words(name).join("_").to_uppercase()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn converted(entry: &str) -> String {
        let (target, _) = read(&format!(r#"{{"mcpServers": {{"shelf": {entry}}}}}"#), None).unwrap();
        toml::to_string(&target).unwrap()
    }

    #[test]
    fn a_file_as_an_editor_saves_it_is_read() {
        let file = "\u{feff}{\r\n// mine\r\n\"servers\": {\"a\": {}, \"b\": {\"command\": \"x\", \"args\": [80,],},}}";
        assert_eq!(read(file, Some("b")).unwrap().0, Target::new(&["x", "80"], None));
        assert!(read(file, None).unwrap_err().to_string().ends_with("--server: a, b"));
        assert!(read(file, Some("a")).unwrap_err().to_string().contains("neither a `command` nor a `url`"));
    }

    #[test]
    fn secrets_are_not_copied() {
        let config = converted(
            r#"{"command": "x", "args": ["--token", "hidden-1", "postgres://me:hidden-2@localhost/db", "kept-1"],
                "env": {"API_KEY": "hid", "DB_PASSWORD": "${UNSET:-hidden-4}", "LEVEL": "kept-2"},
                "url": "http://localhost/mcp?api_key=hidden-5", "headers": {"X-Key": "hidden-6"}}"#,
        );
        assert!(!config.contains("hid"), "{config}");
        for kept in ["kept-1", "kept-2", "${API_KEY}", "${WALLFACER_ARGUMENT_2}", "${WALLFACER_X_KEY}"] {
            assert!(config.contains(kept), "{kept} is missing from {config}");
        }
    }

    #[test]
    fn a_clients_variables_become_ours() {
        let config = converted(
            r#"{"command": "${workspaceFolder}/x", "args": ["${env:A}", "${B:-b}", "5$", "${userHome}"],
                "headers": {"Authorization": "Bearer ${input:shelf-token}"}}"#,
        );
        for expected in [r#""./x""#, r#"["${A}", "b", "5$$", "${HOME}"]"#, "Bearer ${SHELF_TOKEN}"] {
            assert!(config.contains(expected), "{expected} is missing from {config}");
        }
    }
}
