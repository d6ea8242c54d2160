//! Brings the probe into `python -E` and `python -I`, which ignore `PYTHONPATH`. pipx puts `-E` in every script.
//!
//! The flags stay, and a `-c` after them starts the probe and then the server: see `wallfacer_start.py`.

use std::fs::File;
use std::io::{BufRead, BufReader, Read};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use wallfacer_engine::base::path::file_name;

/// One word that names no path, so that the sandbox reads the same roots from the command as before.
const START: &str = "-cimport os,sys;sys.path.insert(0,os.environ['WALLFACER_PROBE']);\
                     import wallfacer_start;wallfacer_start.run()";

/// These run the interpreter that their arguments name.
const RUNNERS: &[&str] = &["env", "pdm", "poetry", "uv"];
/// The interpreter's flags that take no value and go on to run the program.
const SWITCHES: &str = "bBEIOPqRsSu";
/// Linux reads no more of a `#!` line.
const LONGEST_SHEBANG: u64 = 256;

/// The command to run instead, if this one starts an isolated Python. `search_path` is the server's `PATH`.
pub fn with_probe(command: &[String], cwd: &Path, search_path: Option<&str>) -> Option<Vec<String>> {
    let (program, arguments) = command.split_first()?;
    insert_start(command.to_vec(), cwd).or_else(|| {
        let script = locate(program, cwd, search_path)?;
        let mut words = interpreter_of(&cwd.join(&script))?;
        words.push(script);
        words.extend_from_slice(arguments);
        insert_start(words, cwd)
    })
}

fn insert_start(mut words: Vec<String>, cwd: &Path) -> Option<Vec<String>> {
    let candidates = if RUNNERS.contains(&program_name(words.first()?)) { words.len() } else { 1 };
    let mut index = 1 + words[..candidates].iter().position(|word| program_name(word) == "python")?;
    let mut is_isolated = false;
    while let Some(flags) = words.get(index)?.strip_prefix('-').filter(|flags| *flags != "m") {
        let rest = flags.trim_start_matches(|flag| SWITCHES.contains(flag));
        is_isolated |= flags[..flags.len() - rest.len()].contains(['E', 'I']);
        index += match rest {
            "W" | "X" => 2,
            _ if rest.is_empty() || rest.starts_with(['W', 'X']) => 1,
            _ => return None,
        };
    }
    let program = &words[index];
    // Python runs a directory or an archive in a way of its own.
    let is_script = cwd.join(program).is_file() && !program.ends_with(".pyz") && !program.ends_with(".zip");
    (is_isolated && (program == "-m" || is_script)).then(|| {
        words.insert(index, START.to_owned());
        words
    })
}

/// Without its directory and its version.
fn program_name(word: &str) -> &str {
    file_name(word).trim_end_matches(|it| "0123456789.".contains(it))
}

/// The file that the system would run.
fn locate(program: &str, cwd: &Path, search_path: Option<&str>) -> Option<String> {
    let is_executable = |file: &String| {
        cwd.join(file).metadata().is_ok_and(|it| it.is_file() && it.permissions().mode() & 0o111 != 0)
    };
    if program.contains('/') {
        return Some(program.to_owned()).filter(is_executable);
    }
    search_path?.split(':').map(|directory| format!("{directory}/{program}")).find(is_executable)
}

fn interpreter_of(script: &Path) -> Option<Vec<String>> {
    let mut line = String::new();
    BufReader::new(File::open(script).ok()?.take(LONGEST_SHEBANG)).read_line(&mut line).ok()?;
    let mut words: Vec<String> = line.strip_prefix("#!")?.split_whitespace().map(str::to_owned).collect();
    // `env -S` only asks for the splitting that is now done.
    if words.len() > 1 && program_name(&words[0]) == "env" && words[1] == "-S" {
        words.remove(1);
    }
    Some(words)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_an_isolated_interpreter_gets_another_command() {
        let project = tempfile::tempdir().unwrap();
        for (name, line) in
            [("app", "/v/python -E"), ("split", "/usr/bin/env -S python3 -I"), ("plain", "/v/python")]
        {
            let script = project.path().join(name);
            std::fs::write(&script, format!("#!{line}\n")).unwrap();
            std::fs::set_permissions(script, PermissionsExt::from_mode(0o755)).unwrap();
        }
        for (command, expected) in [
            ("python3.12 -uI -X utf8 app -E", Some("python3.12 -uI -X utf8 START app -E")),
            ("uv run python -E -m shop", Some("uv run python -E START -m shop")),
            ("app --port 1", Some("/v/python -E START ./app --port 1")),
            ("./split", Some("/usr/bin/env python3 -I START ./split")),
            ("./plain -E", None),
            ("python3 -s app -I", None),
            ("python3 -Wignore::ImportWarning app", None),
            ("python3 -I -c app", None),
            ("python3 -I", None),
            ("node app python -I app", None),
        ] {
            let words = shlex::split(command).unwrap();
            let changed = with_probe(&words, project.path(), Some("/nowhere:."));
            assert_eq!(changed.map(|words| words.join(" ").replace(START, "START")).as_deref(), expected);
        }
    }
}
