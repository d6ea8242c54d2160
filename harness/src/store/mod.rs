//! Findings on disk: `<corpus_dir>/<tool>/<id>.json`, each written whole or not at all.

mod baseline;
mod baseline_text;
pub mod last_run;
pub mod programs;
pub mod replies;

use std::cmp::Reverse;
use std::fs;
use std::io::Write;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, bail};
use serde::Deserialize;
use sha2::{Digest, Sha256};
use wallfacer_engine::model::finding::{Finding, Unreadable};
use wallfacer_engine::model::program;
use wallfacer_engine::model::violation::Violation;

pub use self::baseline::Baseline;
use crate::config::{is_same_file, read_text};

/// libFuzzer names each program by this many hex digits of its content's hash.
pub const NAME_LENGTH: usize = 40;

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

    /// Stores the finding, unless a more reliable reproducer of its bug is there. Gives the file that holds the bug.
    pub fn save(&self, finding: &Finding) -> anyhow::Result<PathBuf> {
        let mut stored = self.files_named(&finding.id)?;
        let mut finding = finding.clone();
        // A former id may stand for several bugs, so its file gives way only to its own reproducer.
        for id in &finding.former_ids {
            let is_replaced = |(_, old): &(_, Finding)| old.repro.program == finding.repro.program;
            stored.extend(self.files_named(id)?.into_iter().filter(is_replaced));
        }
        let same_id = || stored.iter().map(|(_, old)| old).filter(|old| old.id == finding.id);
        let mut former_ids: Vec<_> =
            same_id().chain([&finding]).flat_map(|it| it.former_ids.clone()).collect();
        former_ids.sort();
        former_ids.dedup();
        let better =
            same_id().filter(|old| old.stability < finding.stability).min_by_key(|old| old.stability);
        finding = Finding { former_ids, ..better.unwrap_or(&finding).clone() };

        let path =
            self.directory.join(file_name_for(&finding.tool)).join(file_name_for(&finding.id) + ".json");
        write_private(&path, format!("{:#}\n", serde_json::json!(finding)).as_bytes())?;
        for (replaced, _) in stored.iter().filter(|(other, _)| !is_same_file(other, &path)) {
            fs::remove_file(replaced).with_context(|| format!("cannot remove {}", replaced.display()))?;
        }
        Ok(path)
    }

    /// Stores `finding` in place of `old`, the same bug under an id that it no longer has.
    pub fn replace(&self, old: &Finding, finding: &Finding) -> anyhow::Result<PathBuf> {
        let mut finding = finding.clone();
        finding.former_ids.extend(old.ids().filter(|id| **id != finding.id).cloned());
        let path = self.save(&finding)?;
        for (replaced, _) in self.files_named(&old.id)?.iter().filter(|_| old.id != finding.id) {
            fs::remove_file(replaced).with_context(|| format!("cannot remove {}", replaced.display()))?;
        }
        Ok(path)
    }

    /// The finding that an earlier run stored for this violation.
    pub fn filed_under(&self, violation: &Violation) -> Option<Finding> {
        let mut ids = [violation.id()].into_iter().chain(violation.former_ids.clone());
        ids.find_map(|id| Some(self.files_named(&id).ok()?.pop()?.1))
    }

    /// A cause common to all tools may be filed under any. Fails on a later release's file, which must stay.
    fn files_named(&self, id: &str) -> anyhow::Result<Vec<(PathBuf, Finding)>> {
        let mut files = Vec::new();
        for folder in fs::read_dir(&self.directory).into_iter().flatten().flatten() {
            let path = folder.path().join(file_name_for(id) + ".json");
            match fs::read(&path).map(|bytes| Finding::parse(&bytes)) {
                Ok(Ok(finding)) if finding.id == id => files.push((path, finding)),
                Ok(Err(error @ Unreadable::Newer(_))) => {
                    bail!("{} is left as it is: {error}", path.display())
                }
                _ => {}
            }
        }
        Ok(files)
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
        // Of several files for one bug, the most reliable stands, and then the newest.
        contents
            .findings
            .sort_by_cached_key(|it| (it.id.clone(), it.stability, Reverse(it.timestamp.clone())));
        contents.findings.dedup_by(|later, first| later.id == first.id);
        contents
    }

    /// The one finding whose id starts so, or else whose former id does. A name that ends in `.json` is a file.
    pub fn find(&self, prefix: &str) -> anyhow::Result<Finding> {
        if prefix.ends_with(".json") {
            let read = || anyhow::Ok(Finding::parse(read_text(Path::new(prefix))?.as_bytes())?);
            return read().with_context(|| format!("cannot use {prefix}"));
        }
        let Contents { mut findings, warnings } = self.load();
        let is_current = findings.iter().any(|finding| finding.id.starts_with(prefix));
        let compared = if is_current { 1 } else { usize::MAX };
        findings.retain(|finding| finding.ids().take(compared).any(|id| id.starts_with(prefix)));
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

/// Why these bytes must not be run, if they are a program of a later release. They would pass for raw bytes.
pub fn later_program(bytes: &[u8]) -> Option<String> {
    #[derive(Deserialize)]
    struct Versioned {
        version: u64,
    }
    let json = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes);
    let Versioned { version } =
        serde_json::from_slice(json).ok().filter(|_| json.trim_ascii().starts_with(b"{"))?;
    (version > program::FORMAT_VERSION.into())
        .then(|| format!("it has format version {version}, which only a newer wallfacer reads"))
}

/// For a program in a corpus, so that no file takes the place of another.
pub fn name_by_content(bytes: &[u8]) -> String {
    Sha256::digest(bytes)[..NAME_LENGTH / 2].iter().map(|byte| format!("{byte:02x}")).collect()
}

/// A name from a server, made safe as one part of a path.
pub fn file_name_for(name: &str) -> String {
    let safe =
        |character: char| if character.is_ascii_alphanumeric() || character == '-' { character } else { '_' };
    if name.is_empty() { "_".into() } else { name.chars().take(LONGEST_FOLDER_NAME).map(safe).collect() }
}

/// Replaces a file atomically, with mode 0600, and makes its directory.
pub fn write_private(path: &Path, bytes: &[u8]) -> anyhow::Result<()> {
    write_atomically(path, bytes, 0o600)
}

/// The same with the mode that the umask leaves, for a file that others are to read.
pub fn write_shared(path: &Path, bytes: &[u8]) -> anyhow::Result<()> {
    write_atomically(path, bytes, 0o666)
}

fn write_atomically(path: &Path, bytes: &[u8], mode: u32) -> anyhow::Result<()> {
    let write = || -> std::io::Result<()> {
        if is_stream(path) {
            return fs::OpenOptions::new().append(true).open(path)?.write_all(bytes);
        }
        let directory =
            path.parent().filter(|parent| !parent.as_os_str().is_empty()).unwrap_or(Path::new("."));
        fs::create_dir_all(directory)?;
        let mut file =
            tempfile::Builder::new().permissions(fs::Permissions::from_mode(mode)).tempfile_in(directory)?;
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

    use wallfacer_engine::model::finding::{Origin, Stability};
    use wallfacer_engine::model::program::Step;
    use wallfacer_engine::model::violation::Check;

    use super::*;

    /// A crash that is common to all tools.
    fn crash(cause: &str, tool: &str, stability: Stability) -> Finding {
        let violation = Violation::new(Check::Crash, 0, tool, cause, "it ended").for_all_tools();
        let origin = Origin { seed: 0, transport: "stdio", timeout_ms: 1 };
        Finding::new(violation, Step::call(tool, serde_json::json!({})).into(), stability, origin)
    }

    #[test]
    fn a_reproducer_gives_way_only_to_one_that_is_as_reliable() {
        let place = tempfile::tempdir().unwrap();
        let store = Store::new(place.path());
        let first = store.save(&crash("x", "a", Stability::Stable)).unwrap();
        for (tool, stability) in [("a", Stability::OneShot), ("b", Stability::Flaky)] {
            assert_eq!(store.save(&crash("x", tool, stability)).unwrap(), first);
            assert_eq!(store.load().findings[0].stability, Stability::Stable);
        }
        assert!(store.save(&crash("x", "b", Stability::Stable)).unwrap().exists() && !first.exists());
    }

    #[test]
    fn a_later_release_s_finding_is_never_overwritten() {
        let place = tempfile::tempdir().unwrap();
        let (store, finding) = (Store::new(place.path()), crash("x", "a", Stability::Stable));
        let (path, later) = (store.save(&finding).unwrap(), r#"{"format_version":99}"#);
        fs::write(&path, later).unwrap();
        assert!(store.save(&finding).unwrap_err().to_string().contains("version 99"));
        assert_eq!(fs::read_to_string(path).unwrap(), later);
    }

    #[test]
    fn a_file_under_a_former_id_stays_until_its_own_reproducer_is_stored_anew() {
        let place = tempfile::tempdir().unwrap();
        let (store, old) = (Store::new(place.path()), crash("two bugs", "a", Stability::Stable));
        let path = store.save(&old).unwrap();
        let split =
            |tool| Finding { former_ids: vec![old.id.clone()], ..crash(tool, tool, Stability::Stable) };
        store.save(&split("b")).unwrap();
        assert_eq!(store.find(&old.id).unwrap(), old);
        store.save(&split("a")).unwrap();
        assert!(!path.exists() && store.load().findings.len() == 2);
    }

    #[test]
    fn only_a_higher_version_makes_a_program_a_later_one() {
        assert!(later_program(b"\xef\xbb\xbf{ \"plan\": [], \"version\": 9 }").is_some());
        assert_eq!(
            [&br#"{"version":1,"steps":[]}"#[..], b"[9]", b"raw"].map(later_program),
            [None, None, None]
        );
    }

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
