//! Reads a server from the file in which an editor, an agent or a desktop client lists its servers.
//!
//! Such a file is private and often holds keys, while `wallfacer.toml` gets committed. So a secret is
//! never copied: it becomes a variable that the user sets.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::LazyLock;

use anyhow::{Context, Result, bail};
use regex::{Captures, Regex};
use serde::Deserialize;
use serde_json::{Map, Value};
use wallfacer_engine::base::json::as_text;
use wallfacer_engine::base::text::name_words;
use wallfacer_engine::redact::{Redactor, is_sensitive_name};

use super::target::{Target, literal};
use super::workspace::Workspace;

/// Where the various clients keep their list.
const LISTS: [&str; 5] = ["/mcpServers", "/servers", "/mcp/servers", "/context_servers", "/mcp_servers"];

/// `${NAME}`, `${origin:name}`, `${NAME:-default}`, `${/}`, or a dollar sign on its own.
static VARIABLE: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"\$\{(?:(?<origin>\w+):)??(?<name>[\w.-]+|/)(?::-(?<default>[^}]*))?\}|\$")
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
    #[serde(alias = "http_headers")]
    headers: Option<BTreeMap<String, Value>>,
    /// Codex names the variables that hold these.
    env_http_headers: BTreeMap<String, String>,
    bearer_token_env_var: Option<String>,
    cwd: Option<String>,
    #[serde(rename = "envFile")]
    env_file: Option<String>,
}

/// The server called `wanted`, or the only one, and what the user has to do before it starts in `here`.
pub fn read(path: &Path, text: &str, wanted: Option<&str>, here: &Path) -> Result<(Target, Vec<String>)> {
    let is_toml = path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("toml"));
    let file = if is_toml {
        parse_toml(text)?
    } else {
        super::lenient_json::parse(text).context("it cannot be read as JSON")?
    };
    let workspace = Workspace::of(path, here);
    let mut lists = LISTS.iter().filter_map(|list| file.pointer(list)?.as_object());
    let mut servers = lists.find(|servers| !servers.is_empty()).cloned().unwrap_or_default();
    let mut other_projects = Vec::new();
    for (folder, own) in projects(&file) {
        if workspace.is_here(folder) {
            servers.extend(own.clone());
        } else if wanted.map_or(!own.is_empty(), |wanted| own.contains_key(wanted)) {
            other_projects.push(folder);
        }
    }
    let names = servers.keys().map(String::as_str).collect::<Vec<_>>();
    let name = match (wanted, &names[..]) {
        (None, [only]) => only,
        (Some(wanted), _) if names.contains(&wanted) => wanted,
        (Some(_), _) | (None, []) if !other_projects.is_empty() => bail!(
            "it lists {} only for other projects\n  Try: run this in {}",
            wanted.map_or("servers".into(), |wanted| format!("`{wanted}`")),
            other_projects.join(" or ")
        ),
        (_, []) => bail!("it lists no server under `mcpServers`, `servers` or `mcp_servers`"),
        (Some(wanted), _) => bail!("it has no server `{wanted}`, only: {}", names.join(", ")),
        (None, _) => bail!("it lists several servers; choose one with --server: {}", names.join(", ")),
    };
    let entry = Entry::deserialize(&servers[name]).with_context(|| format!("`{name}` is malformed"))?;
    if entry.command.as_deref().is_none_or(str::is_empty) && entry.url.is_none() {
        bail!("`{name}` has neither a `command` nor a `url`");
    }
    Ok(convert(entry, &workspace, Converter { is_literal: is_toml, ..Converter::default() }))
}

/// The parser's own message quotes the line, which may hold a key.
fn parse_toml(text: &str) -> Result<Value> {
    toml::from_str(text).or_else(|error| {
        let before = text.bytes().take(error.span().unwrap_or_default().start);
        let line = before.filter(|byte| *byte == b'\n').count() + 1;
        bail!("it cannot be read as TOML: line {line}: {}", error.message())
    })
}

/// Claude Code keeps servers under each project's path, and those outweigh the ones for all projects.
fn projects(file: &Value) -> impl Iterator<Item = (&str, &Map<String, Value>)> {
    let projects = file["projects"].as_object().into_iter().flatten();
    projects.filter_map(|(folder, project)| Some((folder.as_str(), project["mcpServers"].as_object()?)))
}

fn convert(entry: Entry, workspace: &Workspace, mut converter: Converter) -> (Target, Vec<String>) {
    let arguments = entry.args.iter().map(|argument| as_text(argument).into_owned());
    let words: Vec<String> = entry.command.into_iter().chain(arguments).collect();
    converter.secrets.add_command(&words);
    for (name, value) in entry.env.iter().flatten() {
        converter.secrets.add_setting(name, &as_text(value));
    }
    if let Some(url) = &entry.url {
        converter.secrets.add_setting("", url);
        url.split(['/', '?', '&']).for_each(|part| converter.secrets.add_command(&["".into(), part.into()]));
    }

    let cwd = converter.enter(workspace, entry.cwd.as_deref());
    let mut words = (words.iter().enumerate())
        .map(|(index, word)| converter.text(word, false, &format!("WALLFACER_ARGUMENT_{index}")))
        .collect::<Vec<_>>()
        .into_iter();
    let command = words.next();
    let mut target = Target {
        kind: if entry.url.is_some() { "http" } else { "stdio" },
        url: entry.url.map(|url| converter.text(&url, false, "WALLFACER_URL")),
        args: command.is_some().then(|| words.collect()),
        cwd: cwd.filter(|_| command.is_some()),
        command,
        env: converter.table(entry.env, |name| (is_sensitive_name(name), name.to_owned())),
        headers: converter.table(entry.headers, |name| (true, format!("WALLFACER_{}", variable_name(name)))),
    };
    let token = entry.bearer_token_env_var.map(|name| ("Authorization".to_owned(), "Bearer ", name));
    for (header, scheme, name) in
        entry.env_http_headers.into_iter().map(|(header, name)| (header, "", name)).chain(token)
    {
        let value = format!("{scheme}{}", converter.refer_to(&name));
        target.headers.get_or_insert_default().insert(header, value.into());
    }
    let mut notes = converter.notes;
    notes.extend(entry.env_file.map(|file| format!("export the variables in {file}: it is not read")));
    (target, notes)
}

#[derive(Default)]
struct Converter {
    /// Codex expands no variables.
    is_literal: bool,
    way_to_workspace: String,
    workspace_name: String,
    secrets: Redactor,
    notes: Vec<String>,
}

impl Converter {
    /// Gives the config's `cwd`. From then on, paths in the workspace are relative to that.
    fn enter(&mut self, workspace: &Workspace, cwd: Option<&str>) -> Option<String> {
        let text = |path: &Path| literal(&path.to_string_lossy());
        (self.way_to_workspace, self.workspace_name) =
            (".".into(), text(workspace.root.file_name().unwrap_or_default().as_ref()));
        let cwd = self.text(cwd.unwrap_or("."), false, "WALLFACER_CWD");
        if cwd.contains('$') {
            // Where that is shows only when the config is read.
            self.way_to_workspace = text(&workspace.root);
            return Some(cwd);
        }
        let (cwd, way_back) = workspace.run_in(cwd.as_ref());
        self.way_to_workspace = text(&way_back);
        (cwd != Path::new(".")).then(|| text(&cwd))
    }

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
        if self.is_literal && (value.is_empty() || !(always_secret || self.secrets.holds_secret(value))) {
            return literal(value);
        }
        let without_variables = VARIABLE.replace_all(value, |found: &Captures| match found.name("name") {
            Some(_) => found.name("default").map_or("", |default| default.as_str()).to_owned(),
            None => "$".to_owned(),
        });
        let is_indirect =
            VARIABLE.captures_iter(value).any(|it| it.name("name").is_some() && it.name("default").is_none());
        if self.is_literal
            || (always_secret && !is_indirect && !without_variables.is_empty())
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
            (None, Some("workspaceFolder" | "workspaceRoot" | "CLAUDE_PROJECT_DIR"), _)
            | (Some("workspaceFolder"), ..) => return self.way_to_workspace.clone(),
            (_, _, Some(default)) => return literal(default),
            (None, Some("workspaceFolderBasename"), _) => return self.workspace_name.clone(),
            (None, Some("/" | "pathSeparator"), _) => return "/".to_owned(),
            (None, Some("userHome"), _) => "HOME".to_owned(),
            (None | Some("env"), Some(name), _) => name.to_owned(),
            // An input, a setting or a command of the editor.
            (Some(_), Some(name), _) => variable_name(name),
        };
        self.refer_to(&name)
    }

    fn refer_to(&mut self, name: &str) -> String {
        if std::env::var_os(name).is_none() {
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

    fn read(text: &str, wanted: Option<&str>) -> Result<(Target, Vec<String>)> {
        read_from("client.json", text, wanted)
    }

    fn read_from(path: &str, text: &str, wanted: Option<&str>) -> Result<(Target, Vec<String>)> {
        super::read(path.as_ref(), text, wanted, "/projects/shelf".as_ref())
    }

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
    fn a_server_of_this_project_outweighs_one_for_all_projects() {
        let file = r#"{"mcpServers": {"a": {"command": "all"}}, "projects": {
            "/projects/shelf/": {"mcpServers": {"a": {"command": "own"}}},
            "/projects/other": {"mcpServers": {"a": {"command": "other"}, "b": {"command": "other"}}}}}"#;
        assert_eq!(read(file, None).unwrap().0, Target::new(&["own"], None));
        assert!(read(file, Some("b")).unwrap_err().to_string().ends_with("run this in /projects/other"));
    }

    #[test]
    fn the_workspace_is_found_from_where_the_server_runs() {
        for (path, cwd, expected_cwd, expected) in [
            (".vscode/mcp.json", "${workspaceFolder}", None, "./x"),
            (".vscode/mcp.json", "${workspaceFolder}${/}apps${pathSeparator}a", Some("apps/a"), "../../x"),
            (".vscode/mcp.json", "/projects/shelf/a/", Some("a"), "../x"),
            (".vscode/mcp.json", "/srv", Some("/srv"), "/projects/shelf/x"),
            (".vscode/mcp.json", "${userHome}", Some("${HOME}"), "/projects/shelf/x"),
            ("/projects/.cursor/mcp.json", ".", Some(".."), "./x"),
            ("/projects/.mcp.json", "shelf", None, "../x"),
        ] {
            let file =
                serde_json::json!({"servers": {"a": {"command": "${workspaceFolder}${/}x", "cwd": cwd}}});
            let (target, _) = read_from(path, &file.to_string(), None).unwrap();
            assert_eq!((target.cwd.as_deref(), target.command.as_deref()), (expected_cwd, Some(expected)));
        }
    }

    #[test]
    fn the_toml_of_codex_is_read() {
        let file = r#"
            model = "any"
            [projects."/projects/shelf"]
            trust_level = "trusted"
            [mcp_servers.local]
            command = "sh"
            args = ["-c", "exec ${SERVER}"]
            env = { API_KEY = "hidden-${one}" }
            [mcp_servers.remote]
            url = "http://localhost/mcp"
            bearer_token_env_var = "SHELF_TOKEN"
            http_headers = { X-Key = "hidden-2" }
            env_http_headers = { X-Team = "SHELF_TEAM" }"#;
        let config = ["local", "remote"]
            .map(|name| toml::to_string(&read_from("config.toml", file, Some(name)).unwrap().0).unwrap())
            .concat();
        assert!(!config.contains("hidden"), "{config}");
        for expected in
            ["exec $${SERVER}", "${API_KEY}", "Bearer ${SHELF_TOKEN}", r#"X-Team = "${SHELF_TEAM}""#]
        {
            assert!(config.contains(expected), "{expected} is missing from {config}");
        }
        let error = format!("{:#}", read_from("config.toml", "\nkey = hidden", None).unwrap_err());
        assert!(error.contains("TOML: line 2") && !error.contains("hidden"), "{error}");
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
