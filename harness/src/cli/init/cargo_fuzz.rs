//! A cargo-fuzz project whose targets hand their process over to the installed wallfacer, so that it needs none of
//! our source.

use std::io::Write;
use std::os::unix::ffi::OsStrExt;

use anyhow::{Context, ensure};

use super::create_and_tell;
use crate::libfuzzer::launched::TARGETS;

/// Hidden, since setuptools takes any other folder for a package. And cargo-fuzz leaves `--fuzz-dir` out of its hints
/// for a folder named `fuzz`, though only a Rust project can do without it.
const FOLDER: &str = ".fuzz";
/// The launcher reads this file.
const RECORDED_PATH: &str = "wallfacer-path";

pub fn check_folder() -> anyhow::Result<()> {
    let manifest = std::fs::read_to_string(format!("{FOLDER}/Cargo.toml")).ok();
    ensure!(
        manifest.is_none_or(|manifest| manifest.contains("wallfacer")),
        "{FOLDER}/ is already a cargo project\n  Try: move it aside, run this again, and merge the two"
    );
    Ok(())
}

pub fn write_project() -> anyhow::Result<()> {
    let create = |name: &str, text: &str| create_and_tell(&format!("{FOLDER}/{name}"), text.as_bytes());
    let mut manifest = include_str!("templates/cargo-fuzz/manifest.toml").to_owned();
    for (name, _) in TARGETS {
        manifest += &format!("\n[[bin]]\nname = {name:?}\npath = \"fuzz_targets/{name}.rs\"\ntest = false\n");
        let target =
            format!("libfuzzer_sys::fuzz_target!(init: wallfacer_fuzz::hand_over({name:?}), |_input| {{}});");
        create(&format!("fuzz_targets/{name}.rs"), &format!("#![no_main]\n\n{target}\n"))?;
    }
    create("src/lib.rs", include_str!("templates/cargo-fuzz/launcher.rs"))?;
    create("Cargo.toml", &manifest)?;
    create(".gitignore", &format!("/artifacts\n/corpus\n/coverage\n/target\n/{RECORDED_PATH}\n"))?;
    record_own_path().with_context(|| format!("cannot write {FOLDER}/{RECORDED_PATH}"))?;
    note!("To fuzz with cargo-fuzz: cargo fuzz run --fuzz-dir {FOLDER} -s none all");
    Ok(())
}

/// The one file that `init` replaces, since it describes this machine.
fn record_own_path() -> std::io::Result<()> {
    let mut draft = tempfile::NamedTempFile::new_in(FOLDER)?;
    draft.write_all(std::env::current_exe()?.as_os_str().as_bytes())?;
    draft.persist(format!("{FOLDER}/{RECORDED_PATH}"))?;
    Ok(())
}
