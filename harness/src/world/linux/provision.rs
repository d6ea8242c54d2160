//! Gets a launcher ready, so that every start of the run is quick and needs no network.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Context, Result, ensure};

use super::policy::Policy;
use super::{Confinement, Isolation, fetch, launcher};
use crate::world::sandbox::Sandbox;
use crate::world::{Launch, start_error};

/// Where launchers keep what they download and build. At the `landlock` level these move to scratch space.
const CACHE_VARIABLES: [&str; 10] = [
    "BUN_INSTALL_CACHE_DIR",
    "CARGO_BUILD_BUILD_DIR",
    "CARGO_TARGET_DIR",
    "DENO_DIR",
    "GOCACHE",
    "PIPX_HOME",
    "UV_CACHE_DIR",
    "UV_PROJECT_ENVIRONMENT",
    "UV_TOOL_DIR",
    "npm_config_cache",
];
/// These move only for a download, since a cache that cannot be written is still of use offline.
const DOWNLOAD_VARIABLES: [&str; 3] = ["CARGO_HOME", "GOMODCACHE", "XDG_CACHE_HOME"];

impl Confinement {
    /// Lets a launcher download and build. Unless the user allows it, the server's code never has the network.
    pub(super) fn prepare_launcher(&mut self) -> Result<()> {
        let Some(launcher) = launcher::find(&self.launch.command) else { return Ok(()) };
        self.move_to_kept(&CACHE_VARIABLES);
        // A cached release will not do when the newest is asked for.
        let wants_newest = self.launch.command.iter().any(|word| word.contains("@latest"));
        if wants_newest {
            self.fetch(launcher, None)?;
        } else if let Err(complaint) = self.rehearse(&offline(&self.launch))? {
            self.fetch(launcher, Some(complaint))?;
        }
        self.launch = offline(&self.launch);
        self.renew_files(false)
    }

    /// Fails unless the server starts afterwards. `complaint` is what it logged if it has failed already.
    fn fetch(&mut self, launcher: &str, complaint: Option<String>) -> Result<()> {
        let plan = fetch::plan(&self.launch.command, &self.launch.cwd, &self.kept.join("downloads"));
        if self.policy.online || !plan.downloads.is_empty() {
            self.share_cargo_settings();
            self.move_to_kept(&DOWNLOAD_VARIABLES);
        }
        let mut failures = Vec::new();
        let outcome = match complaint {
            _ if self.policy.online => self.rehearse(&self.launch.clone())?,
            Some(complaint) if plan.downloads.is_empty() => Err(complaint),
            _ => {
                for download in plan.downloads {
                    failures.extend(self.run_to_end(download, true)?);
                }
                if let Some(scripts) = plan.install_scripts.filter(|_| failures.is_empty()) {
                    failures.extend(self.run_to_end(scripts, false)?);
                }
                let admitted = |sandbox: &Self| sandbox.policy.redirect.as_ref().map(|it| it.admitted());
                let (before, outcome) = (admitted(self), self.rehearse(&offline(&self.launch))?);
                // A server that has got as far as its API is installed. What it wants of the mock is learned later.
                if failures.is_empty() && admitted(self) > before { Ok(()) } else { outcome }
            }
        };
        let install = format!("install the server first: {}", fetch::advice(launcher));
        if let Err(complaint) = outcome {
            let (cause, advice) = match self.policy.online {
                true => ("", install),
                false => (
                    ", and its code is not run with the network",
                    format!("{install}; if the server itself must connect as it starts, `--allow-network`"),
                ),
            };
            let cause = format!("`{launcher}` did not get the server started{cause}");
            return Err(start_error(&cause, format!("{}\n{complaint}", failures.join("\n")).trim(), &advice));
        }
        if !failures.is_empty() {
            self.notes.push(format!(
                "a download or an install script of `{launcher}` failed; if the server is old or lacks a part, {install}"
            ));
        }
        Ok(())
    }

    fn rehearse(&mut self, launch: &Launch) -> Result<Result<(), String>> {
        self.renew_files(true)?;
        let policy = Policy { log: Arc::default(), ..self.policy.clone() };
        // Without the probe: a server that hangs with it would be waited for as long as a build.
        let mut launch = launch.clone();
        launch.probe_env.retain(|(name, _)| !fetch::CODE_VARIABLES.contains(&name.as_str()));
        let process = self.start(&launch, policy).with_context(|| launch.failure_to_start())?;
        let outcome = launcher::rehearse(process, launch.server_port, &self.dialer());
        ensure!(!crate::interrupt::requested(), "interrupted");
        Ok(outcome)
    }

    /// Runs a command of the launcher's in place of the server. Returns what it logged if it failed.
    fn run_to_end(&mut self, command: Vec<String>, online: bool) -> Result<Option<String>> {
        self.renew_files(true)?;
        let mut launch =
            Launch { command, ..if online { self.launch.clone() } else { offline(&self.launch) } };
        launch.probe_env.extend(fetch::CODE_VARIABLES.map(|name| (name.to_owned(), String::new())));
        if online {
            // A private registry wants the real token.
            launch.canaries.clear();
            launch.parts_env.clear();
        }
        let policy = Policy { online, log: Arc::default(), ..self.policy.clone() };
        let process = self.start(&launch, policy).with_context(|| launch.failure_to_start())?;
        let complaint = launcher::finish(process).err();
        ensure!(!crate::interrupt::requested(), "interrupted");
        Ok(complaint)
    }

    fn move_to_kept(&mut self, variables: &[&str]) {
        if let Isolation::Landlock(_) = self.isolation {
            let moved =
                variables.iter().map(|name| (name.to_string(), self.kept.join(name).display().to_string()));
            self.launch.probe_env.extend(moved);
        }
    }

    /// A new `CARGO_HOME` must still know the user's registries.
    fn share_cargo_settings(&self) {
        let home = |name| self.launch.variable(name).map(PathBuf::from);
        let Some(real) = home("CARGO_HOME").or_else(|| Some(home("HOME")?.join(".cargo"))) else { return };
        let moved = self.kept.join("CARGO_HOME");
        for name in ["config.toml", "credentials.toml"] {
            if let Ok(file) = real.join(name).canonicalize() {
                let _ = fs::create_dir_all(&moved).and_then(|()| symlink(file, moved.join(name)));
            }
        }
    }
}

fn offline(launch: &Launch) -> Launch {
    let mut launch = launch.clone();
    launch.probe_env.extend(launcher::OFFLINE.map(|(name, value)| (name.to_owned(), value.to_owned())));
    launch
}
