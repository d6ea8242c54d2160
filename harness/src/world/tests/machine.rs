//! Which sandboxes this machine offers. Other programs are asked, so that a fault of ours cannot pass for a missing
//! feature. The build script uses this too, to mark the tests that cannot run here as ignored.

use std::process::Command;

pub fn has_namespaces() -> bool {
    succeeds("unshare", &["-Urmnpf", "--mount-proc", "true"])
}

pub fn has_landlock() -> bool {
    let asks_for_its_version = "import ctypes, sys; sys.exit(ctypes.CDLL(None).syscall(444, 0, 0, 1) < 1)";
    cfg!(target_os = "linux") && succeeds("python3", &["-c", asks_for_its_version])
}

fn succeeds(program: &str, arguments: &[&str]) -> bool {
    Command::new(program).args(arguments).output().is_ok_and(|output| output.status.success())
}
