//! Paths, by their text alone.

use std::path::{Component, Path, PathBuf};

/// Without `.`, and with each `..` taken against the name before it.
pub fn normalized(path: &Path) -> PathBuf {
    let mut plain = PathBuf::new();
    for component in path.components().filter(|it| *it != Component::CurDir) {
        if component == Component::ParentDir && plain.file_name().is_some() {
            plain.pop();
        } else {
            plain.push(component);
        }
    }
    plain
}

/// What follows the last slash.
pub fn file_name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}
