//! The folder that a client's file calls its workspace, and the way there from where the server runs.

use std::path::{Component, Path, PathBuf};

/// Where clients keep the settings of one project. In the home directory they hold those of all projects.
const SETTINGS_FOLDERS: [&str; 5] = [".codex", ".cursor", ".gemini", ".vscode", ".zed"];

/// All paths are absolute.
pub struct Workspace {
    /// Where the config is written.
    pub here: PathBuf,
    pub root: PathBuf,
}

impl Workspace {
    pub fn of(file: &Path, here: &Path) -> Self {
        let file = here.join(file);
        let folder = resolved(file.parent().unwrap_or(here));
        let root = if SETTINGS_FOLDERS.iter().any(|name| folder.ends_with(name)) {
            folder.parent()
        } else {
            Some(&*folder).filter(|_| file.ends_with(".mcp.json"))
        };
        let home = std::env::home_dir().map(|home| resolved(&home));
        let root = root.filter(|root| Some(*root) != home.as_deref()).unwrap_or(here);
        Self { here: here.to_owned(), root: root.to_owned() }
    }

    pub fn is_here(&self, folder: &str) -> bool {
        resolved(Path::new(folder)) == self.here
    }

    /// The config's `cwd` for the client's, and the way from there to the workspace. Both are relative where
    /// they can be, since the config is committed.
    pub fn run_in(&self, cwd: &Path) -> (PathBuf, PathBuf) {
        let folder = resolved(&self.root.join(cwd));
        if cwd.is_absolute() && !folder.starts_with(&self.root) {
            return (cwd.to_owned(), self.root.clone());
        }
        (way(&self.here, &folder), way(&folder, &self.root))
    }
}

fn resolved(path: &Path) -> PathBuf {
    path.canonicalize().unwrap_or_else(|_| path.components().collect())
}

fn way(from: &Path, to: &Path) -> PathBuf {
    let shared = from.components().zip(to.components()).take_while(|(left, right)| left == right).count();
    let up = from.components().skip(shared).map(|_| Component::ParentDir);
    let way: PathBuf = up.chain(to.components().skip(shared)).collect();
    if way.as_os_str().is_empty() { ".".into() } else { way }
}
