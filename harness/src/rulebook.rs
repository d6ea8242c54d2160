//! Finds rule files and packs.

use wallfacer_engine::finding::Finding;
use wallfacer_engine::oracle::Oracle;

use crate::config::Settings;

/// The oracle of the rule files that the config and `--invariants` name.
pub fn configured_oracle(settings: &Settings) -> anyhow::Result<Option<Box<dyn Oracle>>> {
    anyhow::ensure!(settings.config.invariants.is_empty(), "rule files are not built yet");
    Ok(None)
}

/// The oracle of the YAML rule that a finding broke, if it broke one.
pub fn oracle_of(_: &Finding) -> anyhow::Result<Option<Box<dyn Oracle>>> {
    Ok(None)
}
