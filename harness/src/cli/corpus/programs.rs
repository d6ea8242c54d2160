//! The files of a libFuzzer corpus.

use std::path::{Path, PathBuf};

use anyhow::Context;
use wallfacer_engine::program::Program;

/// libFuzzer names each file by this many hex digits of its content's hash.
pub const NAME_LENGTH: usize = 40;

/// Far above any input or finding. A larger file is something else, and is not read.
const LARGEST_FILE: u64 = 16 << 20;

pub struct File {
    pub path: PathBuf,
    pub bytes: Vec<u8>,
}

/// Every file at any depth, the smallest first.
pub fn files_in(directory: &Path) -> anyhow::Result<Vec<File>> {
    let mut files = Vec::new();
    for entry in walkdir::WalkDir::new(directory).sort_by_file_name() {
        let path = entry.with_context(|| format!("cannot read {}", directory.display()))?.into_path();
        if path.metadata().is_ok_and(|file| file.is_file() && file.len() <= LARGEST_FILE) {
            let bytes = std::fs::read(&path).with_context(|| format!("cannot read {}", path.display()))?;
            files.push(File { path, bytes });
        }
    }
    files.sort_by_key(|file| file.bytes.len());
    Ok(files)
}

impl File {
    pub fn is_named_by_hash(&self) -> bool {
        let name = self.path.file_name().unwrap_or_default().as_encoded_bytes();
        name.len() == NAME_LENGTH && name.iter().all(u8::is_ascii_hexdigit)
    }

    /// A program, or raw bytes that libFuzzer kept. JSON that we cannot read may be a newer release's.
    pub fn is_input(&self) -> bool {
        Program::parse(&self.bytes).is_ok()
            || (self.is_named_by_hash() && !self.bytes.starts_with(b"{\"version\":"))
    }
}
