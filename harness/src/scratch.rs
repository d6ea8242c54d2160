//! A private temporary directory that is removed however we end.

use std::io;
use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};

/// Waits for its input to close. The second try is for a server that was still writing as it died.
const JANITOR: &str = r#"read -r _; clear() { chmod -R u+rwx "$0"; rm -rf "$0"; }; rm -rf "$0" || clear || { sleep 1; clear; }"#;

/// `kill -9` and libFuzzer's `_Exit` skip `Drop`, so a separate process does the removing.
pub struct Scratch {
    path: PathBuf,
    janitor: Child,
}

impl Scratch {
    pub fn new() -> io::Result<Self> {
        let directory = tempfile::Builder::new()
            .prefix("wallfacer-")
            .permissions(PermissionsExt::from_mode(0o700))
            .tempdir()?;
        let path = directory.path().canonicalize()?;
        let janitor = Command::new("/bin/sh")
            .args(["-c", JANITOR])
            .arg(&path)
            .current_dir("/")
            .env("PATH", format!("/bin:/usr/bin:{}", std::env::var("PATH").unwrap_or_default()))
            .process_group(0)
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .spawn()?;
        let _ = directory.keep();
        Ok(Self { path, janitor })
    }

    pub fn path(&self) -> &Path {
        &self.path
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        // Waiting closes the janitor's input.
        let _ = self.janitor.wait();
    }
}
