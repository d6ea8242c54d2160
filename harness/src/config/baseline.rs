//! The findings that the user has looked at and accepted.

use std::path::Path;

use anyhow::{Context, ensure};
use serde::Deserialize;
use wallfacer_engine::summary::Accepted;

use super::Settings;
use super::load::read_text;

const FILE_NAME: &str = "wallfacer-baseline.toml";
const FORMAT_VERSION: u32 = 1;

#[derive(Debug, Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Baseline {
    version: Option<u32>,
    #[serde(default)]
    accepted: Vec<Accepted>,
}

impl Baseline {
    /// The file that the settings name, or else the one beside the config, if there is one.
    pub fn load(settings: &Settings) -> anyhow::Result<Self> {
        let beside_config = Some(settings.base().join(FILE_NAME)).filter(|path| path.exists());
        let Some(path) = settings.config.baseline.clone().or(beside_config) else {
            return Ok(Self::default());
        };
        Self::read(&path).with_context(|| format!("cannot use the baseline {}", path.display()))
    }

    fn read(path: &Path) -> anyhow::Result<Self> {
        let mut baseline: Self = toml::from_str(&read_text(path)?)?;
        ensure!(baseline.version <= Some(FORMAT_VERSION), "its format version needs a newer wallfacer");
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

    pub fn accepts(&self, id: &str) -> Option<&Accepted> {
        self.accepted.iter().find(|accepted| accepted.id == id)
    }
}
