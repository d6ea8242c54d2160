//! The `none` level: nothing confines the server, but the files that it is pointed at are copies.

use std::collections::HashSet;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use anyhow::Result;
use walkdir::{DirEntry, WalkDir};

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
    fingerprint: Option<HashSet<u64>>,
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
        self.fingerprint.get_or_insert_with(|| fingerprint(&self.mirror));
        self.launch.to_command().and_then(Process::start_unconfined)
    }

    fn spawn_service(&self, command: Vec<String>, env: Vec<(String, String)>) -> io::Result<Process> {
        self.launch.of_service(command, env).to_command().and_then(Process::start_unconfined)
    }

    fn reset(&mut self) -> Result<Files> {
        // A service writes before the first server starts.
        let has_changed =
            self.fingerprint.take_if(|before| !fingerprint(&self.mirror).is_subset(before)).is_some();
        if !has_changed && self.launch.services.is_empty() {
            return Ok(Files::Untouched);
        }
        self.mirror.rebuild()?;
        Ok(Files::Renewed)
    }
}

/// A digest of each entry. Outside the roots, the times of a directory are left out, or else every temporary file
/// that came and went would cost a restart.
fn fingerprint(mirror: &Mirror) -> HashSet<u64> {
    let copies: Vec<_> = mirror.copied.iter().map(|real| mirror.seen_as(real)).collect();
    let entries = WalkDir::new(&mirror.top).into_iter().flatten().map(DirEntry::into_path);
    let digest = |path: PathBuf| {
        let found = path.symlink_metadata().ok();
        let telling = found.filter(|it| !it.is_dir() || copies.iter().any(|copy| path.starts_with(copy)));
        let state = telling.map(|it| (it.len(), it.mtime(), it.ctime(), it.ctime_nsec()));
        BuildHasherDefault::<DefaultHasher>::new().hash_one((path, state))
    };
    entries.chain(copies.clone()).map(digest).collect()
}
