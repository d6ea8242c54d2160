//! Lists the workspace's source for the CLI to embed. wallfacer is on no registry, so the workflows that
//! `wallfacer init` writes build it from a copy that the binary carries.
//!
//! It also finds out which tests cannot run on this machine, since a Rust test cannot skip itself once it runs.

#[path = "src/world/tests/machine.rs"]
mod machine;

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::{env, fs, io};

/// Relative to the workspace's root. Whatever the crates read at compile time must be here.
const EMBEDDED: [&str; 14] = [
    "Cargo.lock",
    "Cargo.toml",
    "LICENSE-APACHE",
    "LICENSE-MIT",
    "action.yml",
    "corpus-seeds",
    "engine/Cargo.toml",
    "engine/src",
    "examples/clusterfuzzlite",
    "harness/Cargo.toml",
    "harness/build.rs",
    "harness/probes",
    "harness/src",
    "packs",
];

fn main() -> io::Result<()> {
    println!("cargo::rerun-if-changed=build.rs");
    let mut entries = String::new();
    // A crate that `cargo package` has taken out of the workspace embeds nothing.
    if env::var_os("CARGO_FEATURE_CLI").is_some() && Path::new("../engine/Cargo.toml").exists() {
        for part in EMBEDDED.map(|part| Path::new("..").join(part)).iter().filter(|part| part.exists()) {
            println!("cargo::rerun-if-changed={}", part.display());
            for file in files_under(part)? {
                let name = file.strip_prefix("..").expect("it was joined to this");
                let location = format!(r#"concat!(env!("CARGO_MANIFEST_DIR"), "/", {file:?})"#);
                entries.push_str(&format!("({name:?}, include_bytes!({location})),\n"));
            }
        }
    }
    let output = PathBuf::from(env::var_os("OUT_DIR").expect("cargo sets it"));
    fs::write(output.join("workspace.rs"), format!("&[\n{entries}]"))?;
    mark_skipped_tests(&output)
}

/// With `WALLFACER_REQUIRE_SANDBOX` set, the tests that need a sandbox fail where there is none.
fn mark_skipped_tests(output: &Path) -> io::Result<()> {
    println!("cargo::rustc-check-cfg=cfg(no_sandbox, not_root, no_go)");
    println!("cargo::rerun-if-env-changed=WALLFACER_REQUIRE_SANDBOX");
    // The embedded copy has no tests.
    let may_skip = Path::new("tests").exists() && env::var_os("WALLFACER_REQUIRE_SANDBOX").is_none();
    if may_skip && !machine::has_namespaces() && !machine::has_landlock() {
        println!("cargo::rustc-cfg=no_sandbox");
    }
    if output.metadata()?.uid() != 0 {
        println!("cargo::rustc-cfg=not_root");
    }
    if !env::split_paths(&env::var_os("PATH").unwrap_or_default()).any(|folder| folder.join("go").is_file()) {
        println!("cargo::rustc-cfg=no_go");
    }
    Ok(())
}

/// Without hidden files and caches, which are the builder's and not the project's.
fn files_under(path: &Path) -> io::Result<Vec<PathBuf>> {
    if !path.is_dir() {
        return Ok(vec![path.to_owned()]);
    }
    let mut files = Vec::new();
    for entry in fs::read_dir(path)? {
        let entry = entry?;
        if !entry.file_name().to_string_lossy().starts_with('.') && entry.file_name() != "__pycache__" {
            files.extend(files_under(&entry.path())?);
        }
    }
    files.sort();
    Ok(files)
}
