//! What a running server uses. Only Linux tells, so elsewhere the answers are `None`.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use wallfacer_engine::model::usage::Holdings;

use super::{Process, World};

const MOST_NAMES: usize = 100_000;

impl World {
    /// The processor time of a server and of all that it has started, so far.
    pub fn cpu_time(&self, server: &Process) -> Option<Duration> {
        system::cpu_time(server)
    }

    pub fn holdings(&self, server: &Process) -> Option<Holdings> {
        Some(Holdings { temporary_files: self.temporary_files(), ..system::holdings(server)? })
    }

    fn temporary_files(&self) -> BTreeSet<String> {
        let seen = PathBuf::from(self.launch.variable("TMPDIR").unwrap_or("/tmp".into()));
        let reached = self.sandbox.reach(&seen);
        let names = names_in(&reached);
        // An overlay also shows what other programs put in the real directory.
        if self.level() == super::SandboxLevel::Namespaces { &names - &names_in(&seen) } else { names }
    }
}

fn names_in(directory: &Path) -> BTreeSet<String> {
    let entries = fs::read_dir(directory).into_iter().flatten().flatten().take(MOST_NAMES);
    entries.map(|entry| entry.file_name().to_string_lossy().into_owned()).collect()
}

#[cfg(all(target_os = "linux", any(target_arch = "x86_64", target_arch = "aarch64")))]
mod system {
    use super::{Duration, Holdings, Process};
    use crate::world::linux::usage;

    pub fn cpu_time(server: &Process) -> Option<Duration> {
        Some(usage::cpu_time(server.reaper_id()))
    }

    pub fn holdings(server: &Process) -> Option<Holdings> {
        Some(usage::holdings(server.reaper_id()))
    }
}

#[cfg(not(all(target_os = "linux", any(target_arch = "x86_64", target_arch = "aarch64"))))]
mod system {
    use super::{Duration, Holdings, Process};

    pub fn cpu_time(_: &Process) -> Option<Duration> {
        None
    }

    pub fn holdings(_: &Process) -> Option<Holdings> {
        None
    }
}
