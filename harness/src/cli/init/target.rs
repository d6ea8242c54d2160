//! The `[target]` table of a new configuration, and a guess at it from the files of a project.

use std::path::Path;

use serde::Serialize;

use crate::config::read_text;

/// Every string is configuration text: `${NAME}` is a variable and `$$` a dollar sign.
#[derive(Debug, Default, PartialEq, Serialize)]
pub struct Target {
    pub kind: &'static str,
    pub url: Option<String>,
    pub command: Option<String>,
    pub args: Option<Vec<String>>,
    pub cwd: Option<String>,
    pub env: Option<toml::Table>,
    pub headers: Option<toml::Table>,
}

const PYTHON_SCRIPTS: [&str; 4] = ["server.py", "main.py", "app.py", "src/server.py"];
const NODE_SCRIPTS: [&str; 4] = ["server.mjs", "server.js", "index.mjs", "index.js"];

impl Target {
    /// A target from words that stand for themselves. With both, the command serves the URL.
    pub fn new(command: &[impl AsRef<str>], url: Option<&str>) -> Self {
        let mut words = command.iter().map(|word| literal(word.as_ref()));
        let command = words.next();
        Self {
            kind: if url.is_some() { "http" } else { "stdio" },
            url: url.map(literal),
            args: command.is_some().then(|| words.collect()),
            command,
            ..Self::default()
        }
    }
}

pub fn literal(text: &str) -> String {
    text.replace('$', "$$")
}

/// The command that starts the code in `directory`. It is never a package's name, since a launcher would
/// fetch the published release, or a stranger's package, in place of the code that is to be tested.
pub fn guess_command(directory: &Path) -> Option<Vec<String>> {
    let read = |name: &str| read_text(&directory.join(name)).ok();
    let exists = |name: &str| directory.join(name).is_file();
    let words = |words: &[&str]| words.iter().map(|word| word.to_string()).collect::<Vec<_>>();
    let python = if exists(".venv/bin/python") { ".venv/bin/python" } else { "python3" };

    let node_package = || Some(words(&["node", &node_entry(&read("package.json")?)?]));
    let python_package = || {
        let script = python_script(&read("pyproject.toml")?)?;
        let installed = format!(".venv/bin/{script}");
        Some(match (exists(&installed), exists("uv.lock")) {
            (true, _) => vec![installed],
            (false, true) => words(&["uv", "run", &script]),
            (false, false) => vec![script],
        })
    };
    let script = |interpreter: &str, names: [&str; 4]| {
        names.into_iter().find(|name| exists(name)).map(|name| words(&[interpreter, name]))
    };
    node_package()
        .or_else(python_package)
        .or_else(|| script(python, PYTHON_SCRIPTS))
        .or_else(|| script("node", NODE_SCRIPTS))
        .or_else(|| exists("Cargo.toml").then(|| words(&["cargo", "run", "--quiet"])))
}

fn node_entry(manifest: &str) -> Option<String> {
    let manifest = super::lenient_json::parse(manifest).ok()?;
    let first_of_several = manifest["bin"].as_object().and_then(|programs| programs.values().next());
    first_of_several.unwrap_or(&manifest["bin"]).as_str().or(manifest["main"].as_str()).map(str::to_owned)
}

fn python_script(manifest: &str) -> Option<String> {
    let manifest: toml::Table = toml::from_str(manifest).ok()?;
    manifest.get("project")?.get("scripts")?.as_table()?.keys().next().cloned()
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;

    #[test]
    fn the_guess_starts_the_projects_own_code() {
        let pyproject = ("pyproject.toml", "[project.scripts]\nshelf = 'shelf:main'");
        let cases: [(&[(&str, &str)], &str); 8] = [
            (&[("package.json", r#"{"name": "shelf", "bin": {"shelf": "dist/a.js"}}"#)], "node dist/a.js"),
            (&[("package.json", r#"{"main": "b.js"}"#)], "node b.js"),
            (&[("package.json", "{"), ("server.mjs", "")], "node server.mjs"),
            (&[pyproject, ("uv.lock", "")], "uv run shelf"),
            (&[pyproject, ("uv.lock", ""), (".venv/bin/shelf", "")], ".venv/bin/shelf"),
            (&[("main.py", ""), ("Cargo.toml", "")], "python3 main.py"),
            (&[("Cargo.toml", "")], "cargo run --quiet"),
            (&[("package.json", r#"{"name": "shelf"}"#)], ""),
        ];
        for (files, expected) in cases {
            let project = tempfile::tempdir().unwrap();
            fs::create_dir_all(project.path().join(".venv/bin")).unwrap();
            files.iter().for_each(|(name, text)| fs::write(project.path().join(name), text).unwrap());
            assert_eq!(guess_command(project.path()).unwrap_or_default().join(" "), expected);
        }
    }
}
