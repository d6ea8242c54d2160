//! The private directory that the server shares with us.
//!
//! The server may have put a link in place of any entry, so the directory is flat, and a file is only ever
//! written after it was removed and created anew.

use std::fs::{self, File, OpenOptions, Permissions};
use std::io::{self, Write};
use std::os::unix::fs::{MetadataExt, OpenOptionsExt, PermissionsExt};
use std::path::Path;
use std::time::{Duration, SystemTime};

use nix::fcntl::{Flock, FlockArg};
use tempfile::TempDir;

const PREFIX: &str = "wallfacer-probe-";

/// A younger directory may belong to a run that has yet to lock it.
const STALE_AFTER: Duration = Duration::from_secs(60);

macro_rules! sources {
    ($($folder:literal / $name:literal),* $(,)?) => {
        [$(($name, include_str!(concat!("../../probes/", $folder, "/", $name)))),*]
    };
}

const SOURCES: &[(&str, &str)] = &sources![
    "node" / "channel.cjs",
    "node" / "comparisons.cjs",
    "node" / "exceptions.cjs",
    "node" / "hooks.mjs",
    "node" / "loader.cjs",
    "node" / "ownership.cjs",
    "node" / "planner.cjs",
    "node" / "preload.cjs",
    "node" / "rewrite.cjs",
    "node" / "runtime.cjs",
    "node" / "source_map.cjs",
    "python" / "sitecustomize.py",
    "python" / "wallfacer_loader.py",
    "python" / "wallfacer_ownership.py",
    "python" / "wallfacer_rewrite.py",
    "python" / "wallfacer_runtime.py",
];

pub struct Directory {
    root: TempDir,
    /// The size and change time of each of [`SOURCES`] as we wrote it.
    written: Vec<Option<(u64, i64, i64)>>,
    /// Tells other runs that the directory is in use. The kernel drops it however we end.
    _lock: Option<Flock<File>>,
}

impl Directory {
    pub fn create() -> io::Result<Self> {
        let parent = std::env::temp_dir().canonicalize()?;
        sweep(&parent);
        let private = Permissions::from_mode(0o700);
        let root = tempfile::Builder::new().prefix(PREFIX).permissions(private).tempdir_in(parent)?;
        let mut directory = Self { _lock: lock(root.path()), written: vec![None; SOURCES.len()], root };
        directory.write_sources()?;
        Ok(directory)
    }

    pub fn path(&self) -> &Path {
        self.root.path()
    }

    /// Writes those of the probes' sources that are missing or changed.
    pub fn write_sources(&mut self) -> io::Result<()> {
        for (index, (name, source)) in SOURCES.iter().enumerate() {
            if self.written[index].is_none() || self.written[index] != self.stamp(name) {
                self.create_file(name)?.write_all(source.as_bytes())?;
                self.written[index] = self.stamp(name);
            }
        }
        Ok(())
    }

    /// An empty file, in place of whatever had that name.
    pub fn create_file(&self, name: &str) -> io::Result<File> {
        let path = self.path().join(name);
        // If neither works and the name is taken, creation fails below.
        let _ = fs::remove_file(&path).or_else(|_| fs::remove_dir_all(&path));
        OpenOptions::new().read(true).write(true).create_new(true).mode(0o600).open(path)
    }

    /// Whether `name` still leads to `file`.
    pub fn holds(&self, name: &str, file: &File) -> bool {
        let named = fs::symlink_metadata(self.path().join(name));
        named.is_ok_and(|named| file.metadata().is_ok_and(|open| open.ino() == named.ino()))
    }

    fn stamp(&self, name: &str) -> Option<(u64, i64, i64)> {
        let metadata = fs::symlink_metadata(self.path().join(name)).ok()?;
        Some((metadata.len(), metadata.ctime(), metadata.ctime_nsec()))
    }
}

fn lock(directory: &Path) -> Option<Flock<File>> {
    Flock::lock(File::open(directory).ok()?, FlockArg::LockExclusiveNonblock).ok()
}

/// Removes the directories of this user's runs that were killed.
fn sweep(parent: &Path) {
    let is_abandoned = |metadata: fs::Metadata| {
        let age = metadata.modified().ok().and_then(|time| SystemTime::now().duration_since(time).ok());
        metadata.is_dir() && metadata.uid() == nix::unistd::geteuid().as_raw() && age > Some(STALE_AFTER)
    };
    for entry in fs::read_dir(parent).into_iter().flatten().flatten() {
        if entry.file_name().to_string_lossy().starts_with(PREFIX)
            && entry.metadata().is_ok_and(is_abandoned)
            && lock(&entry.path()).is_some()
        {
            // The next run tries again.
            let _ = fs::remove_dir_all(entry.path());
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_old_unlocked_directories_of_ours_are_swept() {
        let parent = tempfile::tempdir().unwrap();
        let make = |name: &str, age: Duration| {
            let path = parent.path().join(name);
            fs::create_dir(&path).unwrap();
            File::open(&path).unwrap().set_modified(SystemTime::now() - age).unwrap();
            path
        };
        let killed = make("wallfacer-probe-killed", 2 * STALE_AFTER);
        let running = make("wallfacer-probe-running", 2 * STALE_AFTER);
        let starting = make("wallfacer-probe-starting", Duration::ZERO);
        let foreign = make("other", 2 * STALE_AFTER);
        let _lock = lock(&running).unwrap();

        sweep(parent.path());

        assert!(!killed.exists());
        assert!(running.exists() && starting.exists() && foreign.exists());
    }

    #[test]
    fn a_link_in_place_of_a_source_is_replaced_and_not_followed() {
        let mut directory = Directory::create().unwrap();
        let users_file = tempfile::NamedTempFile::new().unwrap();
        let (name, source) = SOURCES[0];
        let path = directory.path().join(name);
        fs::remove_file(&path).unwrap();
        std::os::unix::fs::symlink(users_file.path(), &path).unwrap();

        directory.write_sources().unwrap();

        assert_eq!(fs::read_to_string(path).unwrap(), source);
        assert_eq!(fs::read_to_string(users_file.path()).unwrap(), "");
    }
}
