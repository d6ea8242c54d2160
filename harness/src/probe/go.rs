//! Builds a Go server with the probe in it, through `GOFLAGS`, so that a makefile or a script passes it on.
//!
//! An overlay adds the probe's package to the module, and its import to each program. No file of the user's changes.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, ensure};
use serde_json::json;

const PROBE: &str = include_str!("../../probes/go/probe.go");
const PACKAGE: &str = "wallfacerprobe";

struct Module {
    path: String,
    directory: PathBuf,
}

/// The value of `GOFLAGS` that instruments what `go` builds here. `scratch` must last until the build has ended.
pub fn flags(go: &str, scratch: &Path) -> anyhow::Result<String> {
    let listed = ask(go, &["list", "-m", "-f", "{{.Path}} {{.Dir}}"])?;
    let modules = listed.lines().filter_map(|line| line.split_once(' ').filter(|(_, it)| !it.is_empty()));
    let modules: Vec<_> =
        modules.map(|(path, directory)| Module { path: path.into(), directory: directory.into() }).collect();
    let also_own = std::env::var("WALLFACER_OWN_CODE").unwrap_or_default();
    let ours = flags_for(&modules, &also_own, scratch)?;
    Ok(format!("{} {ours}", ask(go, &["env", "GOFLAGS"])?.trim()))
}

fn ask(go: &str, arguments: &[&str]) -> anyhow::Result<String> {
    let output = Command::new(go).args(arguments).output().with_context(|| format!("cannot run `{go}`"))?;
    let complaint = String::from_utf8_lossy(&output.stderr);
    ensure!(output.status.success(), "`go {}` failed: {}", arguments[0], complaint.trim());
    Ok(String::from_utf8_lossy(&output.stdout).into_owned())
}

/// `modules` are several in a workspace, where each can import from the first.
fn flags_for(modules: &[Module], also_own: &str, scratch: &Path) -> anyhow::Result<String> {
    let home =
        modules.first().context("there is no go.mod here or above: run this in the server's module")?;
    let probe = format!("{}/{PACKAGE}", home.path);
    let mut sources = vec![(home.directory.join(PACKAGE).join("probe.go"), PROBE.to_owned())];
    for module in modules {
        add_programs(&module.directory, &probe, &mut sources);
    }
    let mut replaced = BTreeMap::new();
    for (index, (file, source)) in sources.into_iter().enumerate() {
        let copy = scratch.join(format!("{index}.go"));
        fs::write(&copy, source)?;
        replaced.insert(file, copy);
    }
    let overlay = scratch.join("overlay.json");
    fs::write(&overlay, json!({"Replace": replaced}).to_string())?;

    let own = modules.iter().map(|module| module.path.as_str()).chain(also_own.split_terminator(','));
    // `go build main.go` gives its package this name.
    let patterns = own.map(|path| format!("{path}/...")).chain(["command-line-arguments".to_owned()]);
    let instrumented: String = patterns.map(|pattern| format!(" -gcflags={pattern}=-d=libfuzzer")).collect();
    // The last pattern that matches decides, and the probe's hooks must not call themselves.
    Ok(format!("'-overlay={}'{instrumented} -gcflags={probe}=", overlay.display()))
}

/// What cannot be read is left to `go` to complain of.
fn add_programs(directory: &Path, probe: &str, sources: &mut Vec<(PathBuf, String)>) {
    for entry in fs::read_dir(directory).into_iter().flatten().flatten() {
        let (path, name) = (entry.path(), entry.file_name().to_string_lossy().into_owned());
        if entry.file_type().is_ok_and(|kind| kind.is_dir()) {
            let is_foreign =
                ["vendor", "node_modules"].contains(&name.as_str()) || path.join("go.mod").exists();
            if !is_foreign && !name.starts_with('.') {
                add_programs(&path, probe, sources);
            }
        } else if name.ends_with(".go") {
            let source = fs::read_to_string(&path).ok().and_then(|source| importing(&source, probe));
            sources.extend(source.map(|source| (path, source)));
        }
    }
}

/// If the file has a program's `main`, the same with the probe imported. Every line keeps its number.
fn importing(source: &str, probe: &str) -> Option<String> {
    let mut rest = source.trim_start_matches('\u{feff}').trim_start();
    while rest.starts_with('/') {
        let end = if rest.starts_with("/*") { "*/" } else { "\n" };
        rest = rest.get(2..)?.split_once(end)?.1.trim_start();
    }
    let rest = rest.strip_prefix("package")?.trim_start().strip_prefix("main")?;
    let is_program =
        !rest.starts_with(|it: char| it.is_alphanumeric() || it == '_') && rest.contains("func main(");
    is_program.then(|| format!("{}; import _ \"{probe}\"{rest}", &source[..source.len() - rest.len()]))
}

#[cfg(test)]
mod tests {
    use super::*;

    const PROGRAM: &str = "package main\n\nfunc main() {}\n";

    #[test]
    fn the_import_goes_on_the_line_of_the_package_clause() {
        let source =
            "\u{feff}//go:build linux\r\n/*\npackage main\n*/\npackage main // It serves.\r\nfunc main() {}";
        let expected = source.replace("main //", "main; import _ \"a/probe\" //");
        assert_eq!(importing(source, "a/probe"), Some(expected));
        for other in ["package mainframe\nfunc main() {}", "package main\nfunc help() {}", "/* open", "/"] {
            assert_eq!(importing(other, "a/probe"), None, "{other}");
        }
    }

    #[test]
    fn the_module_s_own_programs_are_overlaid_and_the_probe_is_not_instrumented() {
        let [module, scratch] = [(); 2].map(|()| tempfile::tempdir().unwrap());
        for file in ["cmd/serve/main.go", "vendor/b/main.go", "tools/main.go", "tools/go.mod"] {
            let path = module.path().join(file);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, PROGRAM).unwrap();
        }
        let modules = [Module { path: "a.invalid/shop".into(), directory: module.path().into() }];
        let flags = flags_for(&modules, "b.invalid/core", scratch.path()).unwrap();

        assert!(flags.contains("shop/...=-d=libfuzzer -gcflags=b.invalid/core/...=-d=libfuzzer"), "{flags}");
        assert!(flags.ends_with(" -gcflags=a.invalid/shop/wallfacerprobe="), "{flags}");
        let overlay: BTreeMap<String, BTreeMap<PathBuf, PathBuf>> =
            serde_json::from_slice(&fs::read(scratch.path().join("overlay.json")).unwrap()).unwrap();
        let files = ["cmd/serve/main.go", "wallfacerprobe/probe.go"].map(|file| module.path().join(file));
        assert!(overlay["Replace"].keys().eq(&files), "{overlay:?}");
        assert_eq!(fs::read_to_string(&files[0]).unwrap(), PROGRAM);
    }

    #[test]
    fn a_folder_without_a_module_is_refused() {
        assert!(flags_for(&[], "", Path::new("unused")).unwrap_err().to_string().contains("no go.mod"));
    }
}
