//! What the server's files suggest as arguments.

use std::collections::{HashSet, VecDeque};
use std::ffi::OsStr;
use std::fs::{self, File};
use std::io::Read;
use std::path::{Path, PathBuf};

use regex::bytes::Regex;
use wallfacer_engine::target::Target;

use super::layout::{Layout, Role, is_code};

const MAX_ENTRIES: usize = 24;
const MAX_PROJECT_FILES: usize = 8;
/// A larger file would make every call slow.
const LARGEST_PROJECT_FILE: u64 = 4 << 20;
const MANIFESTS: [&str; 5] = ["package.json", "pyproject.toml", "requirements.txt", "Cargo.toml", "go.mod"];
/// Settings, which a server may need in order to start, and keys.
const UNOFFERED_EXTENSIONS: [&str; 10] =
    ["toml", "lock", "ini", "cfg", "conf", "env", "pem", "key", "log", "pyc"];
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

/// One file of each kind in the working directory, as relative paths. What the server itself is made of is left
/// out, since a tool may overwrite it, and so is a file that holds a secret, since a tool may rightly return it.
pub fn project_files(layout: &Layout, target: &Target) -> Vec<PathBuf> {
    let cwd = &layout.cwd;
    let holds_the_server = MANIFESTS.iter().any(|name| cwd.join(name).exists())
        || layout.mentions.iter().any(|it| it.role == Role::Code && it.path.starts_with(cwd));
    let is_offered = |file: &PathBuf| {
        let (name, real) = (file.to_string_lossy(), cwd.join(file));
        let Some(extension) = file.extension().and_then(|it| it.to_str()) else { return false };
        let is_its_own = holds_the_server && (is_code(file) || ["json", "yaml", "yml"].contains(&extension));
        let is_small =
            real.symlink_metadata().is_ok_and(|it| it.is_file() && it.len() <= LARGEST_PROJECT_FILE);
        let secrets = || target.secrets.iter().map(|(_, secret)| secret).chain(&target.withheld);
        let is_clean =
            |bytes: Vec<u8>| secrets().all(|it| memchr::memmem::find(&bytes, it.as_bytes()).is_none());
        is_small
            && !is_its_own
            && !UNOFFERED_EXTENSIONS.contains(&extension)
            && !MANIFESTS.contains(&&*name)
            && !["node_modules", "wallfacer", "secret", "credential", "token"]
                .iter()
                .any(|it| name.contains(it))
            && layout.mentions.iter().all(|it| it.path != real)
            && fs::read(&real).is_ok_and(is_clean)
    };
    let mut kinds = HashSet::new();
    let files = entries(cwd).into_iter().filter(is_offered);
    files.filter(|file| kinds.insert(file.extension().map(OsStr::to_owned))).take(MAX_PROJECT_FILES).collect()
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
