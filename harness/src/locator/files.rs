//! From the path that a server names to the file that the user edits.

use std::fs;
use std::path::{Path, PathBuf};

use wallfacer_engine::base::path::normalized;
use wallfacer_engine::base::uri;

const LARGEST_FILE: u64 = 64 << 20;

/// Only a plain file, since the server may name a pipe or a device.
pub fn read(path: &Path) -> Option<String> {
    path.metadata().ok().filter(|it| it.is_file() && (1..LARGEST_FILE).contains(&it.len()))?;
    Some(String::from_utf8_lossy(&fs::read(path).ok()?).into_owned())
}

/// A name in a stack trace or a source map, which may be the path of a URL.
pub fn named(directory: &Path, name: &str) -> PathBuf {
    let [plain, decoded] = [name, &uri::decoded(name)].map(|name| normalized(&directory.join(name)));
    if !plain.exists() && decoded.exists() { decoded } else { plain }
}

/// The file that `path` is a copy of, as a sandbox or `pip install .` makes one. Else `path` itself.
pub fn original(path: &Path, directory: &Path) -> PathBuf {
    let Some(content) = read(path) else { return path.to_owned() };
    let current = std::env::current_dir().unwrap_or_default();
    let bases = [directory.to_owned(), directory.join("src"), current.join("src"), current, "/".into()];
    let names: Vec<_> = path.iter().skip(1).collect();
    let endings = (1..names.len()).map(|start| names[start..].iter().collect::<PathBuf>());
    let is_installed = |file: &Path| {
        file.iter()
            .any(|name| ["site-packages", "dist-packages", "node_modules"].iter().any(|it| name == *it))
    };
    let is_in_project = path.starts_with(directory) && !is_installed(path);
    let mut candidates = endings.flat_map(|ending| bases.clone().map(|base| base.join(&ending)));
    let twin = candidates
        .find(|file| !is_in_project && !is_installed(file) && read(file).as_ref() == Some(&content));
    let file = twin.as_deref().unwrap_or(path);
    file.canonicalize().unwrap_or_else(|_| file.to_owned())
}

/// Relative to the current directory, if it is under it.
pub fn shown(file: &Path) -> String {
    file.strip_prefix(std::env::current_dir().unwrap_or_default()).unwrap_or(file).display().to_string()
}
