//! Ends a server that takes too much memory, too many processes or too much scratch space.
//!
//! Resource limits will not do: sanitizers and JavaScript engines reserve terabytes that they never touch,
//! and root is exempt from the limit on processes.

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::Duration;
use std::{fs, io, thread};

use nix::sys::statvfs::statvfs;
use wallfacer_engine::triage::excuse::PAST_A_LIMIT;

use super::tree;
use crate::world::process::Watchdog;

pub const MAX_SCRATCH_BYTES: u64 = 1 << 30;
pub const MAX_SCRATCH_FILES: u64 = 500_000;
const INTERVAL: Duration = Duration::from_millis(200);

#[derive(Clone, Copy)]
pub struct Limits {
    pub memory_bytes: u64,
    pub processes: usize,
    pub scratch_bytes: u64,
}

impl Limits {
    pub const STANDARD: Self =
        Self { memory_bytes: 4 << 30, processes: 512, scratch_bytes: MAX_SCRATCH_BYTES };

    /// `scratch` is the directory to measure, where no tmpfs bounds it.
    pub fn enforce(self, server: Watchdog, scratch: Option<PathBuf>) -> io::Result<()> {
        let mut scratch = scratch.map(|path| Usage { free_when_measured: free_bytes(&path), path });
        let watch = move || {
            while server.is_running_after(INTERVAL) {
                if let Some(excess) = self.excess(server.reaper, scratch.as_mut()) {
                    return server.stop(format!("signal SIGKILL, {PAST_A_LIMIT} {excess}"));
                }
            }
        };
        thread::Builder::new().name("limits".into()).spawn(watch).map(drop)
    }

    fn excess(&self, reaper: i32, scratch: Option<&mut Usage>) -> Option<String> {
        let processes = tree::descendants(reaper, self.processes);
        if processes.len() > self.processes {
            return Some(format!("{} processes", self.processes));
        }
        // The first process of a PID namespace is a fork of ours, and its memory is ours.
        let own_name = fs::read_link("/proc/self/exe").ok();
        let servers =
            processes.iter().filter(|process| fs::read_link(format!("/proc/{process}/exe")).ok() != own_name);
        let kibibytes: u64 = servers.filter_map(|process| tree::status_field(*process, "RssAnon")).sum();
        if kibibytes << 10 > self.memory_bytes {
            return Some(format!("{} MiB of memory", self.memory_bytes >> 20));
        }
        scratch?.exceeds(self.scratch_bytes).then(|| format!("{} MiB of files", self.scratch_bytes >> 20))
    }
}

struct Usage {
    path: PathBuf,
    free_when_measured: u64,
}

impl Usage {
    /// Walks the directory only when the disk's free space has moved enough to matter.
    fn exceeds(&mut self, limit: u64) -> bool {
        let free = free_bytes(&self.path);
        if free.abs_diff(self.free_when_measured) < limit / 8 {
            return false;
        }
        self.free_when_measured = free;
        used_bytes(&self.path) > limit
    }
}

fn free_bytes(path: &Path) -> u64 {
    statvfs(path).map_or(0, |disk| disk.blocks_free() * disk.fragment_size())
}

fn used_bytes(directory: &Path) -> u64 {
    let entries = fs::read_dir(directory).into_iter().flatten().flatten();
    let size = |entry: fs::DirEntry| {
        let metadata = entry.metadata().ok()?;
        Some(metadata.blocks() * 512 + if metadata.is_dir() { used_bytes(&entry.path()) } else { 0 })
    };
    entries.filter_map(size).sum()
}
