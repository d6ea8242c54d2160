//! The `wallfacer` binary as a cargo-fuzz target.
//!
//! The targets that `init` writes only replace their process with ours, and name themselves in two variables. Users
//! commit those targets, so the variables are a stable interface.

use std::path::PathBuf;
use std::sync::LazyLock;

use super::Focus;

pub const TARGETS: [(&str, Focus); 4] = [
    ("all", Focus::All),
    ("tools", Focus::Tools),
    ("sequences", Focus::Sequences),
    ("protocol", Focus::Protocol),
];

/// The target that handed its process over, if one did.
pub fn name() -> Option<String> {
    std::env::var_os("WALLFACER_FUZZ_TARGET").map(|name| name.to_string_lossy().into_owned())
}

pub fn focus_of(name: &str) -> Option<Focus> {
    TARGETS.iter().find(|(known, _)| *known == name).map(|(_, focus)| *focus)
}

/// What the binary's callbacks explore. The CLI's workers explore everything.
pub fn focus() -> Focus {
    static FOCUS: LazyLock<Focus> =
        LazyLock::new(|| name().and_then(|name| focus_of(&name)).unwrap_or(Focus::All));
    *FOCUS
}

/// The file that the user or the engine started.
pub fn target_path() -> std::io::Result<PathBuf> {
    std::env::var_os("WALLFACER_FUZZ_TARGET_PATH").map_or_else(std::env::current_exe, |path| Ok(path.into()))
}
