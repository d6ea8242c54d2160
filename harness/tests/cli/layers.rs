//! Holds each crate to its table of layers in `docs/architecture.md`: a module uses only those above it.
//!
//! Tests are exempt, since they may drive a module through a later one.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;
use std::sync::LazyLock;

use regex::Regex;

/// A path below `src/`, and the file's text.
type Source = (String, String);

#[test]
fn each_module_uses_only_those_above_it() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("..");
    let manual = fs::read_to_string(root.join("docs/architecture.md")).unwrap();
    let mut found = Vec::new();
    for directory in ["engine/src/", "harness/src/"] {
        let breaches = breaches(&layers(&manual, directory), &sources(&root.join(directory), ""));
        found.extend(breaches.iter().map(|breach| format!("{directory}{breach}")));
    }
    assert!(found.is_empty(), "see the layers in docs/architecture.md:\n{}", found.join("\n"));
}

#[test]
fn a_breach_is_found_however_it_is_spelled() {
    let found = |path: &str, text: &str| {
        let sources = [(path.into(), text.into()), ("high.rs".into(), "use crate::low::A;".into())];
        breaches(&["low", "high"], &sources)
    };
    for (path, text) in [
        ("low.rs", "use crate::high::A;"),
        ("low.rs", "fn f() { crate::high::f() }"),
        ("low.rs", "use crate::{\n    low::{A, B},\n    high::A,\n};"),
        ("low.rs", "use crate::*;"),
        ("low/mod.rs", "use super::high;"),
        ("low/a.rs", "use super::super::{high, low};"),
        ("low.rs", "#[cfg(test)]\nmod tests;\nuse crate::high::A;\nfn f() {\n}"),
    ] {
        assert_eq!(found(path, text), [format!("{path} uses `high`, which is below `low`")], "{text}");
    }
    for text in [
        "use super::high;",
        "use crate::{low::{A, high}};",
        "/// See [`crate::high`].",
        "#[cfg(test)]\nmod tests {\n    use crate::high::A;\n}",
    ] {
        assert_eq!(found("low/a.rs", text), [""; 0], "{text}");
    }
    assert_eq!(found("new.rs", ""), ["low has a row but no code", "new has no row"]);
}

/// The names in the first column of the table that has `directory` as its heading.
fn layers<'a>(manual: &'a str, directory: &str) -> Vec<&'a str> {
    let heading = format!("| `{directory}` |");
    let table = manual.lines().skip_while(|line| !line.starts_with(&heading)).skip(2);
    let cells = table.map_while(|row| row.strip_prefix('|')?.split('|').next());
    cells.flat_map(|cell| cell.split('`').skip(1).step_by(2)).collect()
}

fn sources(directory: &Path, prefix: &str) -> Vec<Source> {
    let mut found = Vec::new();
    for entry in fs::read_dir(directory).unwrap().map(Result::unwrap) {
        let name = entry.file_name().into_string().unwrap();
        let path = format!("{prefix}{name}");
        if ["tests", "tests.rs"].contains(&name.as_str()) || ["lib.rs", "main.rs"].contains(&path.as_str()) {
            continue;
        }
        if entry.path().is_dir() {
            found.extend(sources(&entry.path(), &format!("{path}/")));
        } else if name.ends_with(".rs") {
            found.push((path, fs::read_to_string(entry.path()).unwrap()));
        }
    }
    found
}

fn breaches(layers: &[&str], sources: &[Source]) -> Vec<String> {
    let mut found: BTreeSet<_> = (layers.iter())
        .filter(|layer| sources.iter().all(|(path, _)| module_path(path)[0] != **layer))
        .map(|layer| format!("{layer} has a row but no code"))
        .collect();
    for (path, text) in sources {
        let modules = module_path(path);
        let own = modules[0];
        let Some(row) = layers.iter().position(|layer| *layer == own) else {
            found.insert(format!("{own} has no row"));
            continue;
        };
        let used = names_from_the_root(text, modules.len());
        let below = layers[row + 1..].iter().filter(|layer| used.contains(**layer) || used.contains("*"));
        found.extend(below.map(|layer| format!("{path} uses `{layer}`, which is below `{own}`")));
    }
    found.into_iter().collect()
}

fn module_path(path: &str) -> Vec<&str> {
    path.trim_end_matches(".rs").trim_end_matches("/mod").split('/').collect()
}

/// What follows `crate::`, or as many `super::` as lead to the root from a module `depth` below it.
fn names_from_the_root(text: &str, depth: usize) -> BTreeSet<String> {
    static EXEMPT: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"(?m)^ *//.*|^#\[cfg\((all\()?test\b.*\]\nmod \w+ \{\n(?s:.*?)^\}").unwrap()
    });
    static TOKEN: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"(?-u)\w+|[{},*]").unwrap());
    let code = EXEMPT.replace_all(text, "");
    let mut names = BTreeSet::new();
    for root in ["crate::".to_owned(), "super::".repeat(depth)] {
        for (start, _) in code.match_indices(&root) {
            let (mut nesting, mut starts_a_path) = (0, true);
            for token in TOKEN.find_iter(&code[start + root.len()..]).map(|token| token.as_str()) {
                match token {
                    "{" => nesting += 1,
                    "}" => nesting -= 1,
                    name if starts_a_path => names.extend([name.to_owned()]),
                    _ => {}
                }
                starts_a_path = nesting == 1 && ["{", ","].contains(&token);
                if nesting <= 0 {
                    break;
                }
            }
        }
    }
    names
}
