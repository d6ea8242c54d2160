//! Writes `docs/packs/` from the packs, and keeps the examples of `docs/invariants.md` loading.
//!
//! After changing a pack: `UPDATE_DOCS=1 cargo test -p wallfacer-engine manual`.

use std::fs;
use std::path::{Path, PathBuf};

use super::*;
use crate::model::violation::Check;

const NOTICE: &str =
    "<!-- Generated from packs/ by `UPDATE_DOCS=1 cargo test -p wallfacer-engine manual`. -->";

fn docs() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../docs")
}

fn table(heading: &[&str], rows: impl Iterator<Item = Vec<String>>) -> String {
    let line = |cells: Vec<String>| {
        format!("| {} |\n", cells.iter().map(|cell| cell.replace('|', "\\|")).collect::<Vec<_>>().join(" | "))
    };
    let heading_rows =
        [heading.iter().map(ToString::to_string).collect(), vec!["---".to_owned(); heading.len()]];
    heading_rows.into_iter().chain(rows).map(line).collect()
}

fn code<T: ToString>(words: impl IntoIterator<Item = T>) -> String {
    let words = words.into_iter().map(|word| word.to_string()).filter(|word| !word.is_empty());
    words.map(|word| format!("`{word}`")).collect::<Vec<_>>().join(", ")
}

fn rule_row(rule: &Rule) -> Vec<String> {
    let needs = match rule.purpose() {
        _ if !rule.unset_parameters.is_empty() => format!("A value for {}", code(&rule.unset_parameters)),
        Some(purpose) => format!("A tool that {purpose}"),
        None => String::new(),
    };
    let usual =
        if rule.form == Form::Sequence { Check::Sequence } else { Check::Invariant }.default_severity();
    let has_claims = rule.steps.iter().any(|step| !step.assert.is_empty());
    let reports = match rule.checks[..] {
        [] if has_claims => format!("Itself, as {}", rule.severity.unwrap_or(usual)),
        [] => code([Check::Crash, Check::Hang, Check::StdoutNoise]),
        _ => code(&rule.checks),
    };
    vec![code([rule.title()]), rule.description.clone(), needs, reports]
}

fn page(name: &str, set: &RuleSet) -> String {
    let mut page = format!(
        "{NOTICE}\n\n# {name}\n\n{}\n\n```sh\nwallfacer property --pack {name}\n```\n\n",
        set.description
    );
    if !set.extends.is_empty() {
        let links: Vec<_> = set.extends.iter().map(|parent| format!("[{parent}]({parent}.md)")).collect();
        return page + &format!("It runs {}.\n", links.join(", "));
    }
    page += &table(&["Rule", "What holds", "Needs", "Reports"], set.rules.iter().map(rule_row));
    if !set.parameters.is_empty() {
        let rows = (set.parameters.iter()).map(|(_, parameter)| {
            vec![code([&parameter.name]), code([&parameter.default]), parameter.description.clone()]
        });
        page += &format!("\n{}", table(&["Parameter", "Default", "Meaning"], rows));
    }
    page
}

fn index(sets: &[(&str, RuleSet)]) -> String {
    let introduction = "A pack is a ready-made file of [rules](../invariants.md). It finds the tools that it is about from \
        their names, schemas and behaviour, and a parameter with no default only overrides that guess. A rule with \
        nothing to apply to is listed as skipped. `wallfacer suggest` names the packs that suit a server.";
    let rows = sets.iter().map(|(name, set)| vec![format!("[{name}]({name}.md)"), set.description.clone()]);
    format!("{NOTICE}\n\n# Packs\n\n{introduction}\n\n{}", table(&["Pack", "What holds"], rows))
}

#[test]
fn the_pages_of_the_packs_are_current() {
    let shelf = Shelf::default();
    let sets = PACKS.map(|(name, _)| (name, RuleSet::load(shelf.pack(name).unwrap(), &shelf).unwrap()));
    let pages = sets.iter().map(|(name, set)| (*name, page(name, set))).chain([("README", index(&sets))]);
    for (name, text) in pages {
        let path = docs().join(format!("packs/{name}.md"));
        if std::env::var_os("UPDATE_DOCS").is_some() {
            fs::write(&path, &text).unwrap();
        }
        assert_eq!(fs::read_to_string(&path).unwrap_or_default(), text, "{NOTICE}");
    }
    assert_eq!(fs::read_dir(docs().join("packs")).unwrap().count(), PACKS.len() + 1);
}

#[test]
fn every_example_loads() {
    let manual = fs::read_to_string(docs().join("invariants.md")).unwrap();
    let examples: Vec<_> =
        manual.split("```yaml\n").skip(1).filter_map(|rest| rest.split("```").next()).collect();
    assert!(!examples.is_empty() && examples.iter().all(|example| !rules(example).is_empty()));
}
