//! Builds a compiled server with the probe in it, by standing in for its compilers.

use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use anyhow::{Context, ensure};
use wallfacer_engine::base::path::file_name;
use wallfacer_engine::model::violation::short_digest;

const RUNTIME: &str = include_str!("../../probes/native/runtime.c");
const OWNERSHIP: &str = include_str!("../../probes/native/ownership.h");
const WRAPPER: &str = include_str!("../../probes/native/compile.sh");
const COMPILERS: [&str; 7] = ["cc", "c++", "gcc", "g++", "clang", "clang++", "rustc"];

/// `build` as a command whose compilers instrument what they compile. `cache` keeps the runtime, and
/// `scratch` what only this build needs.
pub fn instrumented(build: &[String], cache: &Path, scratch: &Path) -> anyhow::Result<Command> {
    let (program, arguments) = build.split_first().context("name the command that builds the server")?;
    let name = file_name(program);
    // Such as `clang-18` or `aarch64-linux-gnu-gcc`.
    let is_compiler = name.split('-').any(|part| COMPILERS.contains(&part));
    if name == "go" || (!is_compiler && name != "cargo" && Path::new("go.mod").exists()) {
        let flags = super::go::flags(if name == "go" { program } else { "go" }, scratch)?;
        let mut command = Command::new(program);
        command.args(arguments).env("GOFLAGS", flags);
        return Ok(command);
    }

    let wrapper =
        install(cache).with_context(|| format!("cannot prepare the runtime in {}", cache.display()))?;
    let mut command = Command::new(if is_compiler { wrapper.as_os_str() } else { program.as_ref() });
    command.args(if is_compiler { build } else { arguments });
    if name == "cargo" {
        // Dependencies are built as usual, and shared with ordinary builds.
        command.env("RUSTC_WORKSPACE_WRAPPER", &wrapper);
    } else if !is_compiler {
        for (variable, default) in [("CC", "cc"), ("CXX", "c++")] {
            command.env(variable, format!("{} {}", wrapper.display(), compiler(variable, default)));
        }
    }
    Ok(command)
}

fn compiler(variable: &str, default: &str) -> String {
    env::var(variable).ok().filter(|name| !name.trim().is_empty()).unwrap_or_else(|| default.to_owned())
}

/// Returns the wrapper. Its path lasts, because Cargo and CMake remember it, and changes with its content.
fn install(cache: &Path) -> anyhow::Result<PathBuf> {
    let compiler = compiler("CC", "cc");
    let version = short_digest([RUNTIME, OWNERSHIP, WRAPPER, &compiler].concat().as_bytes());
    let directory = cache.join(format!("native-{version}"));
    let wrapper = directory.join("compile.sh");
    if wrapper.exists() {
        return Ok(wrapper);
    }
    fs::create_dir_all(cache)?;
    let draft = tempfile::tempdir_in(cache)?;
    fs::write(draft.path().join("runtime.c"), RUNTIME)?;
    fs::write(draft.path().join("ownership.h"), OWNERSHIP)?;
    fs::write(draft.path().join("compile.sh"), WRAPPER)?;
    fs::set_permissions(draft.path().join("compile.sh"), PermissionsExt::from_mode(0o755))?;
    // As in a makefile, the variable may hold options too.
    let line = format!("{compiler} -O2 -fPIC -c runtime.c");
    let output = Command::new("sh").args(["-c", &line]).current_dir(&draft).output()?;
    ensure!(output.status.success(), "`{line}` failed: {}", String::from_utf8_lossy(&output.stderr).trim());
    // Another build may have got there first.
    fs::rename(&draft, &directory).or_else(|error| wrapper.exists().then_some(()).ok_or(error))?;
    Ok(wrapper)
}
