//! Hands a fuzz target's process over to wallfacer, which has libFuzzer built in.

use std::io::ErrorKind;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{self, Command};
use std::{env, fs};

pub fn hand_over(target: &str) {
    let own_path = env::current_exe().expect("a process knows its program");
    // `wallfacer init` writes its own path here.
    let recorded = fs::read_to_string(Path::new(env!("CARGO_MANIFEST_DIR")).join("wallfacer-path"));
    let bundled = own_path.with_file_name("wallfacer.d/wallfacer.bin");
    let on_path = PathBuf::from("wallfacer");
    for wallfacer in [bundled, on_path].into_iter().chain(recorded.map(|path| path.trim_end().into())) {
        // libFuzzer starts its first argument again to merge and to minimize.
        let error = Command::new(&wallfacer)
            .arg0(&own_path)
            .args(env::args_os().skip(1))
            .env("WALLFACER_FUZZ_TARGET", target)
            .env("WALLFACER_FUZZ_TARGET_PATH", &own_path)
            .exec();
        if error.kind() != ErrorKind::NotFound {
            eprintln!("wallfacer: error: cannot start {}: {error}", wallfacer.display());
            process::exit(2);
        }
    }
    eprintln!("wallfacer: error: this fuzz target runs wallfacer, which is not on PATH");
    eprintln!("  Try: install it, or run `PATH/TO/wallfacer init --cargo-fuzz` once in this project");
    process::exit(2);
}
