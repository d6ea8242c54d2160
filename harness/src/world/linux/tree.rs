//! Which processes belong to a server, from `/proc`.

use std::fs;

use nix::errno::Errno;
use nix::unistd::{Pid, getpgid};

/// Stops early once there are more than `limit`.
pub fn descendants(ancestor: i32, limit: usize) -> Vec<i32> {
    let mut found = vec![ancestor];
    let mut visited = 0;
    while let Some(parent) = found.get(visited).filter(|_| found.len() <= limit + 1) {
        found.extend(children(*parent));
        visited += 1;
    }
    found.split_off(1)
}

/// Those of each thread, the oldest first.
pub fn children(parent: i32) -> Vec<i32> {
    let threads = fs::read_dir(format!("/proc/{parent}/task")).into_iter().flatten().flatten();
    let lists: String =
        threads.filter_map(|it| fs::read_to_string(it.path().join("children")).ok()).collect();
    lists.split_whitespace().filter_map(|child| child.parse().ok()).collect()
}

/// A number from a process's status, such as `PPid`, or `RssAnon` in KiB.
pub fn status_field(process: i32, name: &str) -> Option<u64> {
    let status = fs::read(format!("/proc/{process}/status")).ok()?;
    let status = String::from_utf8_lossy(&status);
    status
        .lines()
        .find_map(|line| line.strip_prefix(name)?.strip_prefix(':')?.split_whitespace().next()?.parse().ok())
}

/// The child of ours that a process descends from. Orphans pass to their reaper, so none gets away.
fn reaper_of(process: i32) -> Option<i32> {
    let parent_of = |process: &i32| status_field(*process, "PPid").map(|parent| parent as i32);
    let mut ancestors = std::iter::successors(parent_of(&process), parent_of);
    ancestors.find(|ancestor| parent_of(ancestor) == Some(std::process::id() as i32))
}

/// Lets a server signal its own processes and groups only.
pub fn permit_signal(sender: i32, target: i32) -> Result<(), Errno> {
    if target == 0 || target == sender {
        return Ok(());
    }
    let reaper = reaper_of(sender).ok_or(Errno::EPERM)?;
    // The server has a session of its own, so a group is wholly inside or wholly outside.
    let is_in_group =
        |member: &i32| getpgid(Some(Pid::from_raw(*member))).is_ok_and(|it| -it.as_raw() == target);
    match target {
        -1 => Err(Errno::EPERM),
        ..-1 if descendants(reaper, 4096).iter().any(is_in_group) => Ok(()),
        1.. if reaper_of(target) == Some(reaper) => Ok(()),
        1.. if status_field(target, "PPid").is_some() => Err(Errno::EPERM),
        _ => Err(Errno::ESRCH),
    }
}
