//! What the server's files suggest as arguments.

use std::collections::VecDeque;
use std::fs::{self, File};
use std::io::Read;
use std::path::{Path, PathBuf};

use regex::bytes::Regex;

const MAX_ENTRIES: usize = 24;
const MAX_TABLES: usize = 16;
/// SQLite keeps its schema in the first page and those that it adds as tables are made.
const SCHEMA_SEARCH_BYTES: u64 = 4 << 20;

/// Some of what a directory holds, shallow entries first, as relative paths. Hidden ones are left out.
pub fn entries(root: &Path) -> Vec<PathBuf> {
    let mut found = Vec::new();
    let mut directories = VecDeque::from([PathBuf::new()]);
    while let Some(directory) = directories.pop_front().filter(|_| found.len() < MAX_ENTRIES) {
        let listing = fs::read_dir(root.join(&directory)).into_iter().flatten().flatten().take(1000);
        let mut listing: Vec<_> =
            listing.filter(|entry| !entry.file_name().to_string_lossy().starts_with('.')).collect();
        listing.sort_by_key(|entry| entry.file_name());
        for entry in listing.iter().take(MAX_ENTRIES / 2) {
            let path = directory.join(entry.file_name());
            if entry.file_type().is_ok_and(|kind| kind.is_dir()) {
                directories.push_back(path.clone());
            }
            found.push(path);
        }
    }
    found.truncate(MAX_ENTRIES);
    found
}

/// The tables of a SQLite file. Any other file has none.
pub fn table_names(path: &Path) -> Vec<String> {
    let mut start = Vec::new();
    if path.is_file() {
        let _ = File::open(path).and_then(|file| file.take(SCHEMA_SEARCH_BYTES).read_to_end(&mut start));
    }
    if !start.starts_with(b"SQLite format 3\0") {
        return Vec::new();
    }
    let definition = Regex::new(r#"(?-u)CREATE (?:VIRTUAL )?TABLE ["'`\[]?(\w+)"#).expect("a valid pattern");
    let names = definition.captures_iter(&start).map(|found| String::from_utf8_lossy(&found[1]).into_owned());
    names.filter(|name| !name.starts_with("sqlite_")).take(MAX_TABLES).collect()
}
