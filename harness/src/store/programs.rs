//! The files of a libFuzzer corpus.

use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

use anyhow::Context;
use serde::de::IgnoredAny;
use wallfacer_engine::model::program::Program;

use super::{NAME_LENGTH, later_program};

/// Far above any input or finding. A larger file is something else, and is not read.
const LARGEST_FILE: u64 = 16 << 20;

/// How every program that we encode begins.
const PROGRAM_START: &[u8] = b"{\"version\":";

pub struct File {
    pub path: PathBuf,
    pub bytes: Vec<u8>,
}

/// Every file at any depth, the smallest first.
pub fn files_in(directory: &Path) -> anyhow::Result<Vec<File>> {
    let mut files = Vec::new();
    for entry in walkdir::WalkDir::new(directory).sort_by_file_name() {
        let path = entry
            .map_err(|error| error.into_io_error().unwrap_or_else(|| std::io::ErrorKind::Other.into()))
            .with_context(|| format!("cannot read {}", directory.display()))?
            .into_path();
        if path.metadata().is_ok_and(|file| file.is_file() && file.len() <= LARGEST_FILE) {
            let bytes = std::fs::read(&path).with_context(|| format!("cannot read {}", path.display()))?;
            files.push(File { path, bytes });
        }
    }
    files.sort_by_key(|file| file.bytes.len());
    Ok(files)
}

/// Makes the directory ready for libFuzzer. It is private, since libFuzzer gives its files the usual mode.
pub fn prepare(directory: &Path) -> anyhow::Result<()> {
    directory.parent().into_iter().try_for_each(std::fs::create_dir_all)?;
    std::fs::DirBuilder::new()
        .recursive(true)
        .mode(0o700)
        .create(directory)
        .with_context(|| format!("cannot make {}", directory.display()))?;
    clear_cut_off(directory);
    Ok(())
}

/// libFuzzer does not notice when a write fails.
pub fn check_writable(directory: &Path) -> anyhow::Result<()> {
    tempfile::tempfile_in(directory)
        .map(drop)
        .with_context(|| format!("cannot write to {}", directory.display()))
}

/// A line for each program of a later release.
pub fn refusals(files: &[File]) -> impl Iterator<Item = String> {
    files.iter().filter_map(|file| {
        Some(format!("{} is not run: {}", file.path.display(), later_program(&file.bytes)?))
    })
}

/// Why a named input must not be run. Any bytes stand for calls. But JSON was meant as a program, and other calls
/// would say nothing about it.
pub fn why_refused(bytes: &[u8]) -> Option<String> {
    let text = String::from_utf8_lossy(bytes);
    let members = text.trim_start_matches('\u{feff}').trim_start().strip_prefix('{');
    let is_json = members.is_some_and(|members| members.trim_start().starts_with('"'));
    later_program(bytes)
        .or_else(|| Program::mistake_in(bytes))
        .or_else(|| Program::parse(bytes).err().filter(|_| is_json))
}

/// Fails for a program that a person wrote and mistyped, which would run as something else.
pub fn check_handwritten(files: &[File]) -> anyhow::Result<()> {
    let is_handwritten = |file: &&File| {
        let is_prose = file.path.extension().is_some_and(|extension| extension == "md");
        !file.is_named_by_hash() && !is_prose && later_program(&file.bytes).is_none()
    };
    for file in files.iter().filter(is_handwritten) {
        if let Some(mistake) = Program::mistake_in(&file.bytes) {
            anyhow::bail!("cannot use the program {}: {mistake}", file.path.display());
        }
    }
    Ok(())
}

/// Returns how many it removed. Such a file is harmless, so a corpus that we cannot tidy is still of use.
pub fn clear_cut_off(directory: &Path) -> usize {
    let is_ours_to_clear = |file: &&File| file.path.parent() == Some(directory) && file.is_cut_off();
    files_in(directory)
        .unwrap_or_default()
        .iter()
        .filter(is_ours_to_clear)
        .filter(|file| file.remove().is_ok())
        .count()
}

impl File {
    pub fn remove(&self) -> anyhow::Result<()> {
        std::fs::remove_file(&self.path).with_context(|| format!("cannot remove {}", self.path.display()))
    }

    /// libFuzzer writes in place, so a kill or a full disk can leave the start of a program, or an empty file.
    pub fn is_cut_off(&self) -> bool {
        self.is_named_by_hash()
            && self.bytes.iter().zip(PROGRAM_START).all(|(found, expected)| found == expected)
            && serde_json::from_slice::<IgnoredAny>(&self.bytes).is_err()
    }

    fn is_named_by_hash(&self) -> bool {
        let name = self.path.file_name().unwrap_or_default().as_encoded_bytes();
        name.len() == NAME_LENGTH && name.iter().all(u8::is_ascii_hexdigit)
    }

    /// A program, or raw bytes that libFuzzer kept. JSON that we cannot read may be a newer release's.
    pub fn is_input(&self) -> bool {
        Program::parse(&self.bytes).is_ok()
            || (self.is_named_by_hash()
                && !self.bytes.starts_with(PROGRAM_START)
                && !self.is_cut_off()
                && later_program(&self.bytes).is_none())
    }
}

#[cfg(test)]
mod tests {
    use wallfacer_engine::model::program::Step;

    use super::*;

    #[test]
    fn only_what_libfuzzer_left_unfinished_is_cleared() {
        let corpus = tempfile::tempdir().unwrap();
        let hash = |number: usize| format!("{number:040x}");
        let program = Program::from(Step::call("add", serde_json::json!({"é": [-1.5, true]}))).encode();
        for length in 0..program.trim_ascii_end().len() {
            std::fs::write(corpus.path().join(hash(length)), &program[..length]).unwrap();
        }
        let kept: [(String, &[u8]); 5] = [
            (format!("nested/{}", hash(0)), b""),
            ("a-draft-of-the-users".into(), &program[..2]),
            (hash(1000), b"raw bytes"),
            (hash(1001), br#"{"version":99,"plan":[]}"#),
            (hash(1002), &program),
        ];
        std::fs::create_dir(corpus.path().join("nested")).unwrap();
        kept.iter().for_each(|(name, bytes)| std::fs::write(corpus.path().join(name), bytes).unwrap());
        prepare(corpus.path()).unwrap();
        let left = files_in(corpus.path()).unwrap().into_iter().map(|file| file.path).collect::<Vec<_>>();
        assert_eq!(left, kept.map(|(name, _)| corpus.path().join(name)));
    }
}
