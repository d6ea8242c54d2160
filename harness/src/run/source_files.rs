//! Reads the server's source where a violation points at it, so that the id rests on the code and not on its line number.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use wallfacer_engine::base::faulty_line::FaultyLine;
use wallfacer_engine::model::violation::{Location, Violation};

const LARGEST_SOURCE: u64 = 32 << 20;

#[derive(Default)]
pub struct SourceFiles {
    causes: HashMap<(PathBuf, SystemTime, u32, FaultyLine), Option<String>>,
}

impl SourceFiles {
    /// `directory` is the server's working directory. The server names the file, so its text only goes into a digest.
    pub fn name_by_code(&mut self, violation: &mut Violation, directory: Option<&Path>) {
        if let Some(cause) = self.cause(violation, directory.unwrap_or(Path::new(""))) {
            violation.former_ids.push(violation.id());
            violation.cause = cause;
        }
    }

    fn cause(&mut self, violation: &Violation, directory: &Path) -> Option<String> {
        let (faulty, Location { file, line }) =
            (violation.faulty_line.as_ref()?, violation.location.as_ref()?);
        let path = directory.join(file);
        let metadata =
            path.metadata().ok().filter(|it| it.is_file() && (1..LARGEST_SOURCE).contains(&it.len()))?;
        let read = || faulty.cause(file, &String::from_utf8_lossy(&std::fs::read(&path).ok()?), *line);
        let key = (path.clone(), metadata.modified().ok()?, *line, faulty.clone());
        self.causes.entry(key).or_insert_with(read).clone()
    }
}
