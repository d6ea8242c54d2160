//! The line that defines a tool, a prompt, a resource or the server, by a search of its source.

use std::path::{Path, PathBuf};

use walkdir::{DirEntry, WalkDir};
use wallfacer_engine::base::definition::{self, Sign};
use wallfacer_engine::base::uri;
use wallfacer_engine::model::catalog::Catalog;
use wallfacer_engine::model::place::SourceFrame;
use wallfacer_engine::model::program::{Program, Step};
use wallfacer_engine::model::violation::Violation;

use super::{MOST_BUILD_STEPS, Sources, files, script};
use crate::probe::Probe;

const EXTENSIONS: &str = "py js mjs cjs ts mts cts tsx go rs c cc cpp cs java kt rb php swift";
const MANIFESTS: [&str; 4] = ["package.json", "pyproject.toml", "Cargo.toml", "go.mod"];
/// What is installed, built or only a test.
const OTHER_FOLDERS: &str = "node_modules site-packages vendor target dist build out test tests __tests__";
const MOST_ENTRIES: usize = 5000;

/// What the violation is about, the most exact first.
pub fn names(violation: &Violation, catalog: &Catalog, program: &Program) -> Vec<String> {
    let tool = catalog.tool(&violation.subject).map(|tool| tool.name.as_str());
    let params = program.steps.get(violation.step).and_then(Step::payload);
    let asked = |key| params.and_then(|params| params[key].as_str()).filter(|_| tool.is_none());
    let prompts = catalog.prompts.iter().filter_map(|prompt| prompt["name"].as_str());
    let resources = catalog.resources.iter().filter_map(|resource| resource["uri"].as_str());
    let templates = catalog.resource_templates.iter().filter_map(|template| template["uriTemplate"].as_str());
    let fits = |template: &&str| asked("uri").is_some_and(|it| uri::template_values(template, it).is_some());
    tool.into_iter()
        .chain(prompts.filter(|name| asked("name") == Some(name)))
        .chain(resources.filter(|uri| asked("uri") == Some(uri)))
        .chain(templates.filter(fits))
        .chain(catalog.server_info().and_then(|info| info["name"].as_str()))
        .map(str::to_owned)
        .collect()
}

impl Sources {
    pub(super) fn definition(&mut self, name: &str, probe: Option<&Probe>) -> Option<SourceFrame> {
        let loaded: Vec<&str> = probe.into_iter().flat_map(Probe::own_files).collect();
        let key = (name.to_owned(), loaded.len());
        if let Some(known) = self.definitions.get(&key) {
            return known.clone();
        }
        let found = match loaded.is_empty() {
            // These files may have nothing to do with the server, so a mere mention does not count.
            true => surest(self.files_of_project(), name, Sign::Dispatch),
            false => surest(self.sources_of(&loaded), name, Sign::Mention),
        };
        self.definitions.insert(key, found.clone());
        found
    }

    fn sources_of(&mut self, loaded: &[&str]) -> Vec<PathBuf> {
        let mut paths: Vec<_> =
            loaded.iter().map(|it| files::original(Path::new(it), &self.directory)).collect();
        for _ in 0..MOST_BUILD_STEPS {
            let earlier = |path: PathBuf| {
                let script = script::is_script(&path).then(|| self.script(&path)).flatten();
                script.map(|script| script.sources()).filter(|it| !it.is_empty()).unwrap_or(vec![path])
            };
            paths = paths.into_iter().flat_map(earlier).collect();
        }
        paths
    }

    /// The sources of the project that the command's last file lies in, or else the working directory does.
    fn files_of_project(&self) -> Vec<PathBuf> {
        let is_a_project = |folder: &&Path| MANIFESTS.iter().any(|name| folder.join(name).is_file());
        let of_entry = self.entries.iter().rev().find_map(|entry| entry.ancestors().find(is_a_project));
        let is_wanted = |entry: &DirEntry| {
            let name = entry.file_name().to_string_lossy();
            let is_a_test = name.starts_with("test_")
                || ["_test.", ".test.", ".spec."].iter().any(|it| name.contains(it));
            entry.depth() == 0
                || !(name.starts_with('.')
                    || is_a_test
                    || OTHER_FOLDERS.split(' ').any(|other| name == other))
        };
        let walk = WalkDir::new(of_entry.unwrap_or(&self.directory)).sort_by_file_name().into_iter();
        let found = walk.filter_entry(is_wanted).take(MOST_ENTRIES).flatten().map(DirEntry::into_path);
        // A script that was built comes after the sources, and any other before them.
        let (built, written): (Vec<_>, Vec<_>) = self.entries.iter().cloned().partition(|entry| {
            entry
                .parent()
                .and_then(Path::file_name)
                .is_some_and(|name| OTHER_FOLDERS.split(' ').any(|it| name == it))
        });
        let is_source = |path: &PathBuf| {
            path.extension().is_some_and(|it| EXTENSIONS.split(' ').any(|known| it == known))
        };
        written.into_iter().chain(found).chain(built).filter(is_source).collect()
    }
}

/// Among equals, the first file counts.
fn surest(paths: Vec<PathBuf>, name: &str, least: Sign) -> Option<SourceFrame> {
    let found =
        paths.into_iter().filter_map(|path| Some((definition::find(&files::read(&path)?, name)?, path)));
    let ((_, line), path) =
        found.filter(|((sign, _), _)| *sign <= least).min_by_key(|((sign, _), _)| *sign)?;
    Some(SourceFrame { file: files::shown(&path.canonicalize().ok()?), line, function: String::new() })
}
