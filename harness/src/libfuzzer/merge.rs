//! Takes the place of libFuzzer's `-merge=1`, which `cargo fuzz cmin` runs before it replaces the corpus with the result.
//!
//! libFuzzer's own would drop the inputs that show a bug, those that only set up state, and all that a sick server
//! cannot tell apart.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use super::flags::Flags;
use super::standalone::{print_event, settings};
use crate::run::Runner;
use crate::sources::cmin;
use crate::store::programs::{File, files_in};
use crate::store::{name_by_content, write_private};

/// Adds to the first folder what it lacks of the others.
pub fn run(flags: &Flags) -> Result<u8> {
    let folders: Vec<PathBuf> = flags.paths().collect();
    let (result, sources) = folders
        .split_first()
        .filter(|(_, sources)| !sources.is_empty())
        .context("`-merge=1` takes the folder to add to, and then those to take from")?;
    let mut files = files_in(result)?;
    let held: HashSet<PathBuf> = files.iter().map(|file| file.path.clone()).collect();
    sources.iter().try_for_each(|source| files_in(source).map(|more| files.extend(more)))?;
    // Of equal files the first stands for all, and that is the result's own if it has one.
    let mut contents = HashSet::new();
    let (mut files, needless): (Vec<_>, Vec<_>) = files
        .into_iter()
        .partition(|file| !file.is_cut_off() && (contents.insert(file.bytes.clone()) || !file.is_input()));
    files.sort_by_key(|file| file.bytes.len());

    let mut runner = Runner::start(settings()?, Box::new(print_event))?;
    let mut edges = 0;
    let mut left_out: HashSet<PathBuf> = needless.into_iter().map(|file| file.path).collect();
    match cmin::choose(&mut runner, &files, &|file: &File| held.contains(&file.path)) {
        Ok(choice) => {
            eprintln!("wallfacer: kept {choice}");
            left_out.extend(choice.needless.iter().map(|file| file.path.clone()));
            edges = choice.edges;
        }
        // A failure would make ClusterFuzz throw away the new inputs.
        Err(error) => runner.warn(format!("every input is kept: {error:#}")),
    }
    let added: usize = sources.iter().map(|source| copy(source, result, &left_out)).sum::<Result<_>>()?;
    // In libFuzzer's words, which ClusterFuzz takes its figures from.
    eprintln!("MERGE-OUTER: {added} new files with {edges} new features added; {edges} new coverage edges");
    Ok(0)
}

/// Every file but those `left_out`, also one that is no input. Each keeps its name, unless another has it. Returns
/// how many it added.
fn copy(source: &Path, result: &Path, left_out: &HashSet<PathBuf>) -> Result<usize> {
    let mut added = 0;
    for entry in walkdir::WalkDir::new(source).min_depth(1).sort_by_file_name() {
        let path = entry?.into_path();
        if path.is_file() && !left_out.contains(&path) {
            let bytes = std::fs::read(&path).with_context(|| format!("cannot read {}", path.display()))?;
            let places = [result.join(path.strip_prefix(source)?), result.join(name_by_content(&bytes))];
            let is_there = places.iter().any(|place| std::fs::read(place).is_ok_and(|held| held == bytes));
            if let Some(place) = places.iter().find(|place| !is_there && !place.exists()) {
                write_private(place, &bytes)?;
                added += 1;
            }
        }
    }
    Ok(added)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_copy_keeps_its_name_and_replaces_nothing() {
        let [source, result] = [(); 2].map(|()| tempfile::tempdir().unwrap());
        for (name, text) in [("notes/README", "a"), ("seed", "b"), ("same", "c"), ("needless", "d")] {
            write_private(&source.path().join(name), text.as_bytes()).unwrap();
        }
        for (name, text) in [("seed", "other"), ("same", "c")] {
            std::fs::write(result.path().join(name), text).unwrap();
        }
        let left_out = [source.path().join("needless")].into();
        assert_eq!(copy(source.path(), result.path(), &left_out).unwrap(), 2);
        let read = |name: &str| std::fs::read_to_string(result.path().join(name)).unwrap();
        assert_eq!(["notes/README", "seed", &name_by_content(b"b")].map(read), ["a", "other", "b"]);
        assert_eq!(files_in(result.path()).unwrap().len(), 4);
    }
}
