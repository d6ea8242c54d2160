//! The findings that the user has looked at and accepted.

use std::collections::HashMap;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, ensure};
use serde::Deserialize;
use wallfacer_engine::model::finding::Finding;
use wallfacer_engine::model::summary::Accepted;

use super::{Store, baseline_text, write_shared};
use crate::config::{Settings, read_text};

const FILE_NAME: &str = "wallfacer-baseline.toml";
const FORMAT_VERSION: u32 = 1;

#[derive(Debug, Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Baseline {
    #[serde(rename = "version")]
    _version: Option<u32>,
    #[serde(default)]
    accepted: Vec<Accepted>,
    /// For a bug that is accepted under a former id: that id, by its present one.
    #[serde(skip)]
    renamed: HashMap<String, String>,
}

#[derive(Deserialize)]
struct Versioned {
    version: Option<u32>,
}

impl Baseline {
    /// The file that the settings name, or else the one beside the config, if there is one.
    pub fn load(settings: &Settings) -> anyhow::Result<Self> {
        let path = Self::path(settings);
        if settings.config.baseline.is_none() && !path.exists() {
            return Ok(Self::default());
        }
        let mut baseline = (read_text(&path).and_then(|text| Self::parse(&text)))
            .with_context(|| format!("cannot use the baseline {}", path.display()))?;
        // A former id cannot be worked out again once its line has moved, but the stored finding remembers it.
        for finding in Store::new(&settings.config.output.corpus_dir).load().findings {
            if let Some(accepted) = baseline.accepts_finding(&finding).filter(|it| it.id != finding.id) {
                baseline.renamed.insert(finding.id, accepted.id.clone());
            }
        }
        Ok(baseline)
    }

    pub fn path(settings: &Settings) -> PathBuf {
        settings.config.baseline.clone().unwrap_or_else(|| settings.base().join(FILE_NAME))
    }

    /// Adds an entry to a file that need not exist, or replaces the reason of its id and gives the old one.
    pub fn record(path: &Path, entry: &Accepted, title: &str) -> anyhow::Result<Option<String>> {
        if !path.try_exists()? {
            let text = baseline_text::with(&format!("version = {FORMAT_VERSION}\n"), entry, title)?;
            return write_shared(path, text.as_bytes()).map(|()| None);
        }
        let text = read_text(path)?;
        let earlier = Self::parse(&text)?.accepted.into_iter().find(|known| known.id == entry.id);
        let edited = baseline_text::with(&text, entry, title)?;
        // A link stays one, and the file keeps its mode.
        let file = path.canonicalize()?;
        let permissions = file.metadata()?.permissions();
        write_shared(&file, baseline_text::saved_like(&fs::read_to_string(&file)?, &edited).as_bytes())?;
        fs::set_permissions(&file, permissions)?;
        Ok(earlier.map(|earlier| earlier.reason))
    }

    fn parse(text: &str) -> anyhow::Result<Self> {
        // Alone first, since a later format may have keys that this one refuses.
        let version = toml::from_str::<Versioned>(text)?.version.unwrap_or(FORMAT_VERSION);
        ensure!(
            version <= FORMAT_VERSION,
            "it has format version {version}, which only a newer wallfacer reads"
        );
        let mut baseline: Self = toml::from_str(text)?;
        for Accepted { id, reason } in &mut baseline.accepted {
            *id = id.trim().to_lowercase();
            ensure!(
                id.len() == 16 && id.bytes().all(|byte| byte.is_ascii_hexdigit()),
                "`{id}` is not a finding's id, which has 16 hex digits"
            );
            ensure!(!reason.trim().is_empty(), "{id} has an empty reason");
        }
        Ok(baseline)
    }

    pub fn entries(&self) -> &[Accepted] {
        &self.accepted
    }

    /// The entry for a bug, which may give one of its former ids, or that of its group.
    pub fn accepts(&self, id: &str, former_ids: &[String], group: Option<&String>) -> Option<&Accepted> {
        let others = former_ids.iter().chain(self.renamed.get(id)).chain(group);
        let mut ids = [id].into_iter().chain(others.map(String::as_str));
        ids.find_map(|id| self.accepted.iter().find(|accepted| accepted.id == id))
    }

    pub fn accepts_finding(&self, finding: &Finding) -> Option<&Accepted> {
        self.accepts(&finding.id, &finding.former_ids, finding.group.as_ref())
    }
}
