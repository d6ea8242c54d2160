//! For the commands that read what earlier runs have stored, and start no server.

use std::path::Path;

use wallfacer_engine::base::text::printable;
use wallfacer_engine::model::finding::Finding;

use super::Global;
use crate::config::Settings;
use crate::store::Store;

/// Findings can be read without the secrets that the config asks for, so a config that fails is a warning.
pub fn settings(global: &Global) -> Settings {
    let settings = Settings::load(global.config.as_deref()).unwrap_or_else(|error| {
        warn(&format!("{error:#}\nGoing on with the default places."));
        Settings::default()
    });
    settings.warnings.iter().for_each(|warning| warn(warning));
    settings
}

/// Sorted by id, with a warning for each file that is damaged.
pub fn findings(directory: &Path) -> Vec<Finding> {
    let contents = Store::new(directory).load();
    contents.warnings.iter().for_each(|warning| warn(warning));
    contents.findings
}

pub fn warn(warning: &str) {
    note!("warning: {}", printable(warning));
}
