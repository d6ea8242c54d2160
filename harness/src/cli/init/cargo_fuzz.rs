//! A cargo-fuzz project whose targets hand their process over to the installed wallfacer, so that it needs none of
//! our source.

use std::io::Write;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use anyhow::{Context, ensure};

use super::create_and_tell;
use crate::libfuzzer::launched::TARGETS;

const USUAL_FOLDER: &str = "fuzz";
const HIDDEN_FOLDER: &str = ".fuzz";
/// The launcher reads this file.
const RECORDED_PATH: &str = "wallfacer-path";

fn folder() -> &'static str {
    let is_hidden = Path::new(HIDDEN_FOLDER).exists() || takes_any_folder_for_a_package(Path::new("."));
    if is_hidden { HIDDEN_FOLDER } else { USUAL_FOLDER }
}

/// In a flat project that does not list its packages, setuptools does, and then refuses to build.
fn takes_any_folder_for_a_package(project: &Path) -> bool {
    let files =
        ["pyproject.toml", "setup.cfg", "setup.py"].map(|name| std::fs::read(project.join(name)).ok());
    let texts: Vec<_> = files.iter().flatten().map(|bytes| String::from_utf8_lossy(bytes)).collect();
    let decides_otherwise = |line: &str| match line.split_once('=').map(|(key, value)| (key.trim(), value)) {
        Some(("build-backend", backend)) => !backend.contains("setuptools"),
        Some(("packages" | "py-modules" | "py_modules", _)) => true,
        _ => false,
    };
    !texts.is_empty()
        && !project.join("src").is_dir()
        && !texts.iter().flat_map(|it| it.lines()).any(decides_otherwise)
}

pub fn check_folder() -> anyhow::Result<()> {
    let folder = folder();
    let manifest = std::fs::read_to_string(format!("{folder}/Cargo.toml")).ok();
    ensure!(
        manifest.is_none_or(|manifest| manifest.contains("wallfacer")),
        "{folder}/ is already a cargo project\n  Try: move it aside, run this again, and merge the two"
    );
    Ok(())
}

pub fn write_project() -> anyhow::Result<()> {
    let folder = folder();
    let create = |name: &str, text: &str| create_and_tell(&format!("{folder}/{name}"), text.as_bytes());
    let mut manifest = include_str!("templates/cargo-fuzz/manifest.toml").replace("FOLDER", folder);
    for (name, _) in TARGETS {
        manifest += &format!("\n[[bin]]\nname = {name:?}\npath = \"fuzz_targets/{name}.rs\"\ntest = false\n");
        let target =
            format!("libfuzzer_sys::fuzz_target!(init: wallfacer_fuzz::hand_over({name:?}), |_input| {{}});");
        create(&format!("fuzz_targets/{name}.rs"), &format!("#![no_main]\n\n{target}\n"))?;
    }
    create("src/lib.rs", include_str!("templates/cargo-fuzz/launcher.rs"))?;
    create("Cargo.toml", &manifest)?;
    create(".gitignore", &format!("/artifacts\n/corpus\n/coverage\n/target\n/{RECORDED_PATH}\n"))?;
    record_own_path(folder).with_context(|| format!("cannot write {folder}/{RECORDED_PATH}"))?;
    note!("To fuzz with cargo-fuzz: cargo fuzz run --fuzz-dir {folder} -s none all");
    Ok(())
}

/// The one file that `init` replaces, since it describes this machine.
fn record_own_path(folder: &str) -> std::io::Result<()> {
    let mut draft = tempfile::NamedTempFile::new_in(folder)?;
    draft.write_all(std::env::current_exe()?.as_os_str().as_bytes())?;
    draft.persist(format!("{folder}/{RECORDED_PATH}"))?;
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_flat_project_that_leaves_its_packages_to_setuptools_needs_a_hidden_folder() {
        for (name, text, expected) in [
            ("pyproject.toml", "[project]\r\nname = 'shop'", true),
            ("pyproject.toml", "build-backend = 'setuptools.build_meta'\n# packages = []", true),
            ("setup.py", "setup(name='shop')", true),
            ("pyproject.toml", "build-backend = 'hatchling.build'", false),
            ("setup.py", "setup(\n    py_modules=['shop'],\n)", false),
            ("package.json", "{}", false),
        ] {
            let project = tempfile::tempdir().unwrap();
            std::fs::write(project.path().join(name), text).unwrap();
            assert_eq!(takes_any_folder_for_a_package(project.path()), expected, "{text}");
            std::fs::create_dir(project.path().join("src")).unwrap();
            assert!(!takes_any_folder_for_a_package(project.path()));
        }
    }
}
