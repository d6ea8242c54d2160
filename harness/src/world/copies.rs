//! The `none` level: nothing confines the server, but the files that it is pointed at are copies.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use anyhow::Result;
use walkdir::WalkDir;

use super::layout::Layout;
use super::mirror::{Links, Mirror};
use super::sandbox::{Files, Sandbox};
use super::{Launch, Process};

/// A launcher's cache under home, and the variable that moves it.
const CACHES: [(&str, &str); 2] = [(".npm", "npm_config_cache"), (".cache/uv", "UV_CACHE_DIR")];

pub struct Copies {
    mirror: Mirror,
    /// With its paths as the server is to see them.
    launch: Launch,
    /// Of the files as the first server since the last reset found them.
    fingerprint: Option<u64>,
}

impl Copies {
    pub fn new(launch: &Launch, layout: &Layout, scratch: &Path, notes: &mut Vec<String>) -> Result<Self> {
        let mirror = Mirror::new(layout, scratch, Links::Writable);
        if !mirror.rebuild()? {
            notes.push("the roots are too large to copy whole, so the server sees only a part".into());
        }
        let mut launch = launch.clone();
        mirror.move_in(&mut launch);
        // Through a symlink, npx installs anew at each start. A cache made in the mirror is lost at each reset.
        let kept = |name| scratch.join("kept").join(name);
        let caches =
            CACHES.into_iter().filter(|(_, name)| launch.variable(name).is_none()).map(|(path, name)| {
                let real = layout.home.as_ref().map(|home| home.join(path)).filter(|real| real.exists());
                (name, real.unwrap_or_else(|| kept(name)))
            });
        // `uv run` would point the project's real environment at the mirror.
        let places = caches.chain([("UV_PROJECT_ENVIRONMENT", kept("UV_PROJECT_ENVIRONMENT"))]);
        let variables: Vec<_> =
            places.map(|(name, path)| (name.to_owned(), path.display().to_string())).collect();
        launch.probe_env.extend(variables);
        Ok(Self { mirror, launch, fingerprint: None })
    }
}

impl Sandbox for Copies {
    fn seen_as(&self, real: &Path) -> PathBuf {
        self.mirror.seen_as(real)
    }

    fn temporary_directory(&self) -> PathBuf {
        self.mirror.temporary_directory()
    }

    fn set_variable(&mut self, name: &str, value: &str) {
        self.launch.parts_env.push((name.into(), value.into()));
    }

    fn spawn(&mut self) -> io::Result<Process> {
        self.fingerprint.get_or_insert_with(|| fingerprint(&self.mirror.top));
        self.launch.to_command().and_then(Process::start_unconfined)
    }

    fn spawn_service(&self, command: Vec<String>, env: Vec<(String, String)>) -> io::Result<Process> {
        self.launch.of_service(command, env).to_command().and_then(Process::start_unconfined)
    }

    fn reset(&mut self) -> Result<Files> {
        // A service writes before the first server starts.
        let has_changed =
            self.fingerprint.take_if(|before| *before != fingerprint(&self.mirror.top)).is_some();
        if !has_changed && self.launch.services.is_empty() {
            return Ok(Files::Untouched);
        }
        self.mirror.rebuild()?;
        Ok(Files::Renewed)
    }
}

fn fingerprint(top: &Path) -> u64 {
    let mut hasher = DefaultHasher::new();
    for entry in WalkDir::new(top).into_iter().flatten() {
        let state = entry
            .path()
            .symlink_metadata()
            .ok()
            .map(|it| (it.len(), it.mtime(), it.ctime(), it.ctime_nsec()));
        (entry.path(), state).hash(&mut hasher);
    }
    hasher.finish()
}
