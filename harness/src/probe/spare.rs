//! A map and a journal apart, so that the start of a spare is not taken for the work of a call.

use std::fs::{self, File};
use std::io;
use std::path::PathBuf;

use super::Probe;
use super::journal::{self, Journal};
use super::map::{self, Map};

const NAMES: [&str; 2] = [map::FILE_NAME, journal::FILE_NAME];

fn name_for_spare(name: &str) -> String {
    format!("{name}-of-spare")
}

impl Probe {
    /// The paths that a probe opens, each with the file that a spare is to get in its place.
    pub fn files_for_spare(&mut self) -> io::Result<Vec<(PathBuf, File)>> {
        let [map, journal] = NAMES.map(|name| self.directory.create_file(&name_for_spare(name)));
        let (map, journal) = (map?, journal?);
        let files = [map.try_clone()?, journal.try_clone()?];
        self.spare = Some((Map::new(map)?, Journal::new(journal)));
        Ok(NAMES.map(|name| self.directory().join(name)).into_iter().zip(files).collect())
    }

    /// The spare's files become those of every process. [`Self::restore`] comes next.
    pub fn follow_spare(&mut self) {
        self.read_journal();
        if let Some((map, journal)) = self.spare.take() {
            map.set_kind(self.map.kind());
            (self.map, self.journal) = (map, journal);
            for name in NAMES {
                // If a call has removed it, this server gives no feedback, and nothing else.
                let _ = fs::rename(self.directory().join(name_for_spare(name)), self.directory().join(name));
            }
        }
    }
}
