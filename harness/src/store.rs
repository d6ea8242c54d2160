//! Findings on disk: `<corpus_dir>/<tool>/<id>.json`, each written whole or not at all.

use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Context, bail};
use wallfacer_engine::finding::Finding;

const LONGEST_FOLDER_NAME: usize = 100;
/// These name what a process has open, which may be a regular file.
const DESCRIPTORS: [&str; 4] = ["/dev/stdout", "/dev/stderr", "/dev/fd", "/proc"];

pub struct Store {
    directory: PathBuf,
}

#[derive(Default)]
pub struct Contents {
    /// Sorted by id.
    pub findings: Vec<Finding>,
    /// One for each file or folder that could not be read.
    pub warnings: Vec<String>,
}

impl Store {
    pub fn new(directory: impl Into<PathBuf>) -> Self {
        Self { directory: directory.into() }
    }

    pub fn save(&self, finding: &Finding) -> anyhow::Result<PathBuf> {
        let path = self
            .directory
            .join(file_name_for(&finding.tool))
            .join(format!("{}.json", file_name_for(&finding.id)));
        write_private(&path, format!("{:#}\n", serde_json::json!(finding)).as_bytes())?;
        Ok(path)
    }

    /// Every finding, at any depth. A missing directory holds none.
    pub fn load(&self) -> Contents {
        let mut contents = Contents::default();
        if self.directory.try_exists().is_ok_and(|exists| !exists) {
            return contents;
        }
        for entry in walkdir::WalkDir::new(&self.directory).sort_by_file_name() {
            let path = match entry {
                Ok(entry) if entry.path().extension().is_some_and(|end| end == "json") => entry.into_path(),
                Ok(_) => continue,
                Err(error) => {
                    contents.warnings.push(format!("findings may be missing: {error}"));
                    continue;
                }
            };
            match fs::read(&path).map_err(anyhow::Error::from).and_then(|bytes| Ok(Finding::parse(&bytes)?)) {
                Ok(finding) => contents.findings.push(finding),
                Err(error) => contents.warnings.push(format!("{} is passed over: {error}", path.display())),
            }
        }
        // A cause common to all tools may have been filed under several. The newest stands.
        contents
            .findings
            .sort_by(|left, right| left.id.cmp(&right.id).then_with(|| right.timestamp.cmp(&left.timestamp)));
        contents.findings.dedup_by(|later, first| later.id == first.id);
        contents
    }

    /// The one finding whose id starts so.
    pub fn find(&self, prefix: &str) -> anyhow::Result<Finding> {
        let Contents { mut findings, warnings } = self.load();
        findings.retain(|finding| finding.id.starts_with(prefix));
        match findings.len() {
            1 => Ok(findings.remove(0)),
            0 => match warnings.iter().find(|warning| warning.contains(prefix)) {
                Some(damaged) => bail!("{damaged}"),
                None => bail!(
                    "no finding `{prefix}` in {}\n  Try: `wallfacer corpus list`",
                    self.directory.display()
                ),
            },
            _ => bail!(
                "`{prefix}` starts several ids: {}",
                findings.iter().map(|finding| finding.id.as_str()).collect::<Vec<_>>().join(", ")
            ),
        }
    }
}

/// A name from a server, made safe as one part of a path.
pub fn file_name_for(name: &str) -> String {
    let safe =
        |character: char| if character.is_ascii_alphanumeric() || character == '-' { character } else { '_' };
    if name.is_empty() { "_".into() } else { name.chars().take(LONGEST_FOLDER_NAME).map(safe).collect() }
}

/// Replaces a file atomically, with mode 0600, and makes its directory.
pub fn write_private(path: &Path, bytes: &[u8]) -> anyhow::Result<()> {
    let write = || -> std::io::Result<()> {
        if is_stream(path) {
            return fs::OpenOptions::new().append(true).open(path)?.write_all(bytes);
        }
        let directory =
            path.parent().filter(|parent| !parent.as_os_str().is_empty()).unwrap_or(Path::new("."));
        fs::create_dir_all(directory)?;
        let mut file = tempfile::NamedTempFile::new_in(directory)?;
        file.write_all(bytes)?;
        file.as_file().sync_data()?;
        file.persist(path)?;
        Ok(())
    };
    write().with_context(|| format!("cannot write {}", path.display()))
}

/// Renaming over a device or a pipe would replace it.
fn is_stream(path: &Path) -> bool {
    path.metadata().is_ok_and(|existing| !existing.is_file())
        || DESCRIPTORS.iter().any(|descriptors| path.starts_with(descriptors))
}

#[cfg(test)]
mod tests {
    use std::os::fd::AsRawFd;

    use super::*;

    #[test]
    fn a_descriptor_is_written_to_and_not_replaced() {
        let file = tempfile::NamedTempFile::new().unwrap();
        write_private(Path::new(&format!("/dev/fd/{}", file.as_raw_fd())), b"report").unwrap();
        assert_eq!(fs::read(file.path()).unwrap(), b"report");
    }

    #[test]
    fn a_folder_that_cannot_be_read_is_a_warning_and_a_missing_one_is_not() {
        let place = tempfile::tempdir().unwrap();
        let store = Store::new(place.path().join("findings"));
        assert_eq!(store.load().warnings, [""; 0]);
        std::os::unix::fs::symlink("findings", &store.directory).unwrap();
        assert_eq!(store.load().warnings.len(), 1);
    }
}
