//! The program that injection payloads try to run.
//!
//! A supervisor sees it start. Where there is none, it records its run in a file and then sets a flag in another,
//! so that the record is never read half written.

use std::fs::{self, File};
use std::io::{self, Write};
use std::os::unix::fs::{FileExt, PermissionsExt};
use std::path::{Path, PathBuf};

use wallfacer_engine::model::effect::Effect;
use wallfacer_engine::model::trace::Exchange;
use wallfacer_engine::target::marker::PROGRAM;

use super::{Part, Setup};

/// `1<>` writes in place, where `>` would first cut the file short.
const SCRIPT: &str = r#"#!/bin/sh
[ -e "$0.flag" ] && echo "$1" >> "$0.ran" && printf 1 1<> "$0.flag"
exit 0
"#;

pub struct MarkerProgram {
    path: PathBuf,
    /// Only where no supervisor sees the program start.
    flag: Option<File>,
}

impl Part for MarkerProgram {
    /// Writes the program and puts it at the end of the server's `PATH`.
    fn start(setup: &mut Setup) -> anyhow::Result<Option<Self>> {
        let directory = setup.scratch.join("bin");
        let marker = Self::install(&directory, !setup.target.sees_effects)?;
        let path = setup.launch.variable("PATH").unwrap_or("/usr/local/bin:/usr/bin:/bin".into());
        setup.set_variable("PATH", &format!("{path}:{}", directory.display()));
        setup.target.define("bin", directory.display().to_string());
        Ok(Some(marker))
    }

    fn report(&mut self, exchange: &mut Exchange) {
        exchange.effects.extend(self.take_runs());
    }
}

impl MarkerProgram {
    fn install(directory: &Path, records_its_runs: bool) -> io::Result<Self> {
        let path = directory.join(PROGRAM);
        fs::create_dir(directory)?;
        fs::write(&path, SCRIPT)?;
        fs::set_permissions(&path, PermissionsExt::from_mode(0o755))?;
        let mut flag = None;
        if records_its_runs {
            let mut file = File::create_new(path.with_extension("flag"))?;
            file.write_all(&[0])?;
            flag = Some(file);
        }
        Ok(Self { path, flag })
    }

    /// The runs since the last call of this, each with its first argument.
    fn take_runs(&self) -> Vec<Effect> {
        let mut byte = [0];
        let Some(flag) = &self.flag else { return Vec::new() };
        if flag.read_exact_at(&mut byte, 0).is_err() || byte == [0] {
            return Vec::new();
        }
        let _ = flag.write_all_at(&[0], 0);
        let record = self.path.with_extension("ran");
        let lines = fs::read(&record).unwrap_or_default();
        let _ = fs::remove_file(&record);
        let run = |line: &str| Effect::Ran {
            program: self.path.display().to_string(),
            arguments: (!line.is_empty()).then(|| line.to_owned()).into_iter().collect(),
        };
        String::from_utf8_lossy(&lines).lines().map(run).collect()
    }
}

#[cfg(test)]
mod tests {
    use std::ffi::OsStr;
    use std::os::unix::ffi::OsStrExt;
    use std::process::Command;

    use super::*;

    #[test]
    fn each_run_is_taken_once_whatever_its_argument() {
        let scratch = tempfile::tempdir().unwrap();
        let marker = MarkerProgram::install(&scratch.path().join("bin"), true).unwrap();
        for argument in [&b"\xff"[..], b"plain"].map(OsStr::from_bytes) {
            assert!(Command::new("sh").arg(&marker.path).arg(argument).status().unwrap().success());
            let program = marker.path.display().to_string();
            let arguments = vec![argument.to_string_lossy().into_owned()];
            assert_eq!(marker.take_runs(), [Effect::Ran { program, arguments }]);
            assert_eq!(marker.take_runs(), []);
        }
    }
}
