//! What a server's processes use, from `/proc`.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::time::Duration;

use nix::time::clock_getcpuclockid;
use nix::unistd::Pid;
use wallfacer_engine::model::usage::Holdings;

use super::tree;

const MOST_PROCESSES: usize = 4096;
/// The unit of the times in `/proc`, on both architectures that we confine.
const TICK: Duration = Duration::from_millis(10);

/// Of the processes under a reaper, and of those that they have waited for.
pub fn cpu_time(reaper: i32) -> Duration {
    let of_process = |process: i32| {
        let own = clock_getcpuclockid(Pid::from_raw(process)).and_then(|clock| clock.now()).ok()?;
        Some(Duration::from(own) + time_of_ended_children(process)?)
    };
    tree::descendants(reaper, MOST_PROCESSES).into_iter().filter_map(of_process).sum()
}

fn time_of_ended_children(process: i32) -> Option<Duration> {
    let stat = fs::read(format!("/proc/{process}/stat")).ok()?;
    let stat = String::from_utf8_lossy(&stat);
    // `cutime` and `cstime`. The fields are counted from the end of the name, which may hold anything.
    let fields = stat.rsplit_once(')')?.1.split_whitespace().skip(13).take(2);
    Some(fields.filter_map(|ticks| TICK.checked_mul(ticks.parse().ok()?)).sum())
}

/// All but the temporary files.
pub fn holdings(reaper: i32) -> Holdings {
    let processes = tree::descendants(reaper, MOST_PROCESSES);
    let count = |folder: &str| {
        let entries = |process| fs::read_dir(format!("/proc/{process}/{folder}")).map_or(0, Iterator::count);
        processes.iter().map(entries).sum()
    };
    Holdings {
        processes: processes.len(),
        threads: count("task"),
        descriptors: count("fd"),
        has_a_file_open_to_write: processes.iter().copied().any(has_a_file_open_to_write),
        ..Holdings::default()
    }
}

fn has_a_file_open_to_write(process: i32) -> bool {
    // A link's own mode is that of its descriptor. A file with no name left outlasts nothing.
    let writes_a_file = |link: fs::DirEntry| {
        link.metadata().is_ok_and(|descriptor| descriptor.mode() & 0o200 != 0)
            && fs::metadata(link.path()).is_ok_and(|file| file.is_file() && file.nlink() > 0)
    };
    fs::read_dir(format!("/proc/{process}/fd")).into_iter().flatten().flatten().any(writes_a_file)
}
