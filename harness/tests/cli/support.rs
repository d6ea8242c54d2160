//! A scratch directory to run the binary in, and ways to read what it printed.

use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::Value;
use tempfile::TempDir;

/// The absolute path of a file in the repository.
pub fn repository(path: &str) -> String {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap().join(path).display().to_string()
}

/// The interpreter itself, since a version manager's shim can take longer to start than the server.
pub fn python() -> &'static str {
    static PATH: std::sync::LazyLock<String> = std::sync::LazyLock::new(|| {
        let output =
            Command::new("python3").args(["-c", "import sys; print(sys.executable)"]).output().unwrap();
        String::from_utf8(output.stdout).unwrap().trim().to_owned()
    });
    &PATH
}

pub struct Project(TempDir);

pub struct Run {
    pub status: i32,
    pub stdout: String,
    pub stderr: String,
}

impl Project {
    pub fn new() -> Self {
        Self(TempDir::new().unwrap())
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        std::fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        std::fs::write(self.path(name), content).unwrap();
    }

    /// The binary, in this directory, with `mcp_stdlib` where a Python server can import it.
    pub fn command(&self) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_wallfacer"));
        command.current_dir(self.0.path()).env_remove("WALLFACER_CONFIG");
        // An unconfined server can leave a real trace here. Its working directory is a copy.
        command.env("REAL_PROJECT", self.0.path());
        command.env("PYTHONPATH", repository("examples/python_server")).env("PYTHONDONTWRITEBYTECODE", "1");
        command
    }

    /// `flags` are split at white space. `server` follows `--`, unless it is empty.
    pub fn run(&self, flags: &str, server: &[&str]) -> Run {
        let separator = (!server.is_empty()).then_some("--");
        Run::of(self.command().args(flags.split_whitespace()).args(separator).args(server))
    }

    /// `fuzz --format json` with these flags.
    pub fn fuzz(&self, flags: &str, server: &[&str]) -> Run {
        self.run(&format!("fuzz --format json {flags}"), server)
    }
}

impl Run {
    pub fn of(command: &mut Command) -> Self {
        let output = command.output().unwrap();
        let text = |bytes: Vec<u8>| String::from_utf8(bytes).unwrap();
        Self {
            status: output.status.code().unwrap_or(-1),
            stdout: text(output.stdout),
            stderr: text(output.stderr),
        }
    }

    #[track_caller]
    pub fn exits(self, status: i32) -> Self {
        assert_eq!(self.status, status, "stdout:\n{}\nstderr:\n{}", self.stdout, self.stderr);
        self
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.stdout)
            .unwrap_or_else(|error| panic!("{error}\n{}\n{}", self.stdout, self.stderr))
    }

    #[track_caller]
    pub fn findings(&self) -> Vec<Value> {
        self.json()["findings"].as_array().unwrap().clone()
    }

    /// "check tool" for each finding at `medium` or above, sorted.
    #[track_caller]
    pub fn bugs(&self) -> Vec<String> {
        let grave = self.findings().into_iter().filter(|finding| finding["severity"] != "low");
        let mut bugs: Vec<_> = grave
            .map(|finding| {
                format!("{} {}", finding["check"].as_str().unwrap(), finding["tool"].as_str().unwrap())
            })
            .collect();
        bugs.sort();
        bugs
    }
}
