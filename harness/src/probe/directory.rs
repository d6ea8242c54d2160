//! The private directory that the server shares with us.
//!
//! The server may have put a link in place of any entry, so the directory is flat, and a file is only ever
//! written after it was removed and created anew.

use std::fs::{self, File, OpenOptions};
use std::io::{self, Write};
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::path::Path;

use crate::scratch::Scratch;

macro_rules! sources {
    ($($folder:literal / $name:literal),* $(,)?) => {
        [$(($name, include_str!(concat!("../../probes/", $folder, "/", $name)))),*]
    };
}

const SOURCES: &[(&str, &str)] = &sources![
    "node" / "channel.cjs",
    "node" / "comparisons.cjs",
    "node" / "effects.cjs",
    "node" / "exceptions.cjs",
    "node" / "hooks.mjs",
    "node" / "loader.cjs",
    "node" / "network.cjs",
    "node" / "origins.cjs",
    "node" / "ownership.cjs",
    "node" / "planner.cjs",
    "node" / "preload.cjs",
    "node" / "rewrite.cjs",
    "node" / "runtime.cjs",
    "node" / "source_map.cjs",
    "node" / "stacks.cjs",
    "node" / "stalls.cjs",
    "node" / "watch.cjs",
    "python" / "sitecustomize.py",
    "python" / "wallfacer_debugger.py",
    "python" / "wallfacer_forks.py",
    "python" / "wallfacer_imports.py",
    "python" / "wallfacer_loader.py",
    "python" / "wallfacer_network.py",
    "python" / "wallfacer_ownership.py",
    "python" / "wallfacer_rewrite.py",
    "python" / "wallfacer_runtime.py",
    "python" / "wallfacer_stacks.py",
    "python" / "wallfacer_start.py",
    "python" / "wallfacer_watch.py",
];

pub struct Directory {
    root: Scratch,
    /// The size and change time of each of [`SOURCES`] as we wrote it.
    written: Vec<Option<(u64, i64, i64)>>,
}

impl Directory {
    pub fn create() -> io::Result<Self> {
        let mut directory = Self { root: Scratch::new()?, written: vec![None; SOURCES.len()] };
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

#[cfg(test)]
mod tests {
    use super::*;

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
