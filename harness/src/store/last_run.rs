//! The last run's summary, which is kept for `report`.

use std::path::Path;

use anyhow::{Context, ensure};
use serde_json::{Value, json};
use wallfacer_engine::model::summary::Summary;

use super::write_private;

/// A file without a version has this one.
const FORMAT_VERSION: u64 = 1;

/// An empty summary if there is no file.
pub fn load(path: &Path) -> anyhow::Result<Summary> {
    let Ok(bytes) = std::fs::read(path) else { return Ok(Summary::default()) };
    let parse = || -> anyhow::Result<Summary> {
        refuse_later(&bytes)?;
        Ok(serde_json::from_slice(&bytes)?)
    };
    parse().with_context(|| format!("{} is passed over", path.display()))
}

/// A run that made no call leaves the last summary in place.
pub fn save(path: &Path, summary: &Summary) -> anyhow::Result<()> {
    if summary.stats.calls == 0 {
        return Ok(());
    }
    replace(path, summary).context("this run's summary is not kept")
}

fn replace(path: &Path, summary: &Summary) -> anyhow::Result<()> {
    refuse_later(&std::fs::read(path).unwrap_or_default())
        .with_context(|| format!("{} is left as it is", path.display()))?;
    let mut document = json!(summary);
    document["format_version"] = FORMAT_VERSION.into();
    write_private(path, document.to_string().as_bytes())
}

fn refuse_later(bytes: &[u8]) -> anyhow::Result<()> {
    let document: Value = serde_json::from_slice(bytes).unwrap_or_default();
    let version = document["format_version"].as_u64().unwrap_or(FORMAT_VERSION);
    ensure!(version <= FORMAT_VERSION, "it has format version {version}, which only a newer wallfacer reads");
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_later_release_s_summary_is_neither_read_nor_replaced() {
        let file = tempfile::NamedTempFile::new().unwrap();
        let mut summary = Summary::default();
        summary.warnings.push("slow".into());
        replace(file.path(), &summary).unwrap();
        assert_eq!(load(file.path()).unwrap().warnings, ["slow"]);
        std::fs::write(file.path(), r#"{"format_version":2}"#).unwrap();
        assert!(replace(file.path(), &Summary::default()).is_err());
        assert!(format!("{:#}", load(file.path()).unwrap_err()).contains("version 2"));
    }
}
