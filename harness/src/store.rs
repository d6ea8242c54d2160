//! Findings on disk: `<corpus_dir>/<tool>/<id>.json`, each written whole or not at all.

use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Context, bail};
use wallfacer_engine::finding::Finding;

const LONGEST_FOLDER_NAME: usize = 100;

pub struct Store {
    directory: PathBuf,
}

#[derive(Default)]
pub struct Contents {
    /// Sorted by id.
    pub findings: Vec<Finding>,
    /// One for each file that could not be read.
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
        let files = walkdir::WalkDir::new(&self.directory).sort_by_file_name().into_iter().flatten();
        for path in files
            .map(walkdir::DirEntry::into_path)
            .filter(|path| path.extension().is_some_and(|end| end == "json"))
        {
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
        // Renaming over `/dev/null` would replace the device.
        if path.metadata().is_ok_and(|existing| !existing.is_file()) || path.starts_with("/dev/stdout") {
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
