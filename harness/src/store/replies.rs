//! The mock API's learned replies on disk. They only save calls, so a run goes on without a file that it cannot read.

use std::fs;
use std::io::ErrorKind;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};
use wallfacer_engine::api::LearnedReplies;

use super::write_private;

pub fn load(path: &Path) -> Result<LearnedReplies> {
    let read = || {
        let stored: Value = match fs::read(path) {
            Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => {
                return Ok(LearnedReplies::default());
            }
            bytes => serde_json::from_slice(&bytes?)?,
        };
        let version = stored["version"].as_u64().unwrap_or_default();
        ensure!(
            version <= LearnedReplies::FORMAT_VERSION.into(),
            "it has format version {version}, which only a newer wallfacer reads"
        );
        Ok(serde_json::from_value(stored)?)
    };
    read().with_context(|| format!("{} is neither used nor replaced", path.display()))
}

/// Keeps what other jobs have added, and never replaces a file that it cannot read.
pub fn save(path: &Path, learned: LearnedReplies) -> Result<()> {
    let mut all = load(path)?;
    all.merge(learned);
    write_private(path, format!("{:#}\n", json!(all)).as_bytes())
}

#[cfg(test)]
mod tests {
    use wallfacer_engine::model::api::ApiReply;

    use super::*;

    fn learned(tool: &str) -> LearnedReplies {
        let mut learned = LearnedReplies::default();
        learned.insert(tool, [ApiReply::json(200, json!([]))]);
        learned
    }

    #[test]
    fn jobs_add_to_the_file_and_a_later_release_s_is_left_alone() {
        let directory = tempfile::tempdir().unwrap();
        let path = directory.path().join("api-replies.json");
        ["a", "b"].into_iter().for_each(|tool| save(&path, learned(tool)).unwrap());
        assert_eq!(json!(load(&path).unwrap())["replies"].as_object().unwrap().len(), 2);

        fs::write(&path, r#"{"version":9}"#).unwrap();
        assert!(format!("{:#}", save(&path, learned("c")).unwrap_err()).contains("newer wallfacer"));
        assert_eq!(fs::read_to_string(&path).unwrap(), r#"{"version":9}"#);
    }
}
