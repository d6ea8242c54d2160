//! The two confined levels. Everything that needs Linux is behind this module.

#![allow(unsafe_code)]

mod caller;
mod helper;
mod launcher;
mod ledger;
mod limits;
mod mirror;
mod mounts;
mod namespaces;
mod policy;
mod restrictions;
mod supervisor;
mod syscalls;
#[cfg(test)]
mod tests;
mod tree;

use std::fs;
use std::net::{Ipv4Addr, TcpListener, TcpStream};
use std::os::fd::AsRawFd;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};
use wallfacer_engine::effect::Effect;
use wallfacer_engine::stage::SandboxLevel;
use wallfacer_engine::stage::marker::OUTSIDE_DIRECTORY;
use wallfacer_engine::text::printable;

use self::limits::Limits;
use self::mirror::Mirror;
use self::namespaces::{Files, Namespaces};
use self::policy::Policy;
use self::syscalls::Filter;
use super::layout::Layout;
use super::{Launch, Process};
use crate::transport::Dialer;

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
const HOME_VARIABLES: [&str; 5] =
    ["HOME", "XDG_CACHE_HOME", "XDG_CONFIG_HOME", "XDG_DATA_HOME", "XDG_STATE_HOME"];
const PROXY_VARIABLES: [&str; 6] =
    ["ALL_PROXY", "HTTPS_PROXY", "HTTP_PROXY", "all_proxy", "http_proxy", "https_proxy"];

pub struct Confinement {
    walls: Walls,
    /// With its paths as the server is to see them.
    launch: Launch,
    policy: Policy,
    limits: Limits,
    /// Scratch space that resets spare.
    kept: PathBuf,
    notes: Vec<String>,
}

enum Walls {
    Namespaces(Namespaces, Files),
    Landlock(Mirror),
}

impl Confinement {
    /// Fails unless a trial shows that the level works here. The listener is on the server's loopback.
    pub fn new(
        level: SandboxLevel,
        launch: &Launch,
        layout: &Layout,
        scratch: &Path,
    ) -> Result<(Self, TcpListener)> {
        let mut launch = launch.clone();
        let kept = scratch.join("kept");
        fs::create_dir_all(&kept)?;
        let mut notes = Vec::new();
        let (walls, top, writable) = if level == SandboxLevel::Namespaces {
            let namespaces = Namespaces::new(layout, scratch)?;
            let files = namespaces.fresh_files(false)?;
            let top = files.root();
            (Walls::Namespaces(namespaces, files), top, None)
        } else {
            let mirror = Mirror::new(layout, scratch);
            if !mirror.rebuild().context("cannot copy the server's files")? {
                notes.push(
                    "the roots are too large to copy whole, so the server can write to only a part".into(),
                );
            }
            move_into(&mirror, &mut launch);
            let writable = vec![mirror.top.clone()];
            (Walls::Landlock(mirror), "/".into(), Some(writable))
        };
        let listener = match &walls {
            Walls::Namespaces(namespaces, _) if !launch.allow_network => namespaces.listen()?,
            _ => TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?,
        };
        let policy = Policy {
            top,
            writable,
            shared: [&layout.shared[..], std::slice::from_ref(&kept)].concat(),
            observed: Vec::new(),
            online: launch.allow_network,
            ports: launch.server_port.into_iter().chain([listener.local_addr()?.port()]).collect(),
            ledger: Arc::default(),
        };
        let mut confinement = Self { walls, launch, policy, limits: Limits::STANDARD, kept, notes };
        let roots =
            layout.roots.iter().flat_map(|(root, _)| [root.clone(), root.with_file_name(OUTSIDE_DIRECTORY)]);
        confinement.policy.observed =
            roots.map(|path| confinement.seen_as(&path).display().to_string()).collect();
        confinement.try_out(scratch)?;
        Ok((confinement, listener))
    }

    /// The server's name for a real path.
    pub fn seen_as(&self, real: &Path) -> PathBuf {
        match &self.walls {
            Walls::Namespaces(..) => real.to_owned(),
            Walls::Landlock(mirror) => mirror.seen_as(real),
        }
    }

    /// Our way to a path of the server's.
    pub fn reach(&self, seen: &Path) -> PathBuf {
        caller::under(&self.policy.top, seen)
    }

    /// A directory of ours that the server can write to, and that a reset empties.
    pub fn temporary_directory(&self) -> PathBuf {
        match &self.walls {
            Walls::Namespaces(namespaces, _) => namespaces.temporary_directory(),
            Walls::Landlock(mirror) => mirror.temporary_directory(),
        }
    }

    pub fn spawn(&self) -> std::io::Result<Process> {
        let mut process = self.start(&self.launch, self.policy.clone())?;
        let scratch = self.policy.writable.iter().flatten().next().cloned();
        self.limits.enforce(process.overseer()?, scratch)?;
        Ok(process)
    }

    /// Returns whether the files were made anew, which they need not be if nothing was written.
    pub fn reset(&mut self) -> Result<bool> {
        self.take_effects();
        let is_dirty = self.policy.ledger().is_dirty;
        if is_dirty {
            self.renew_files(false)?;
        }
        Ok(is_dirty)
    }

    pub fn take_effects(&self) -> Vec<Effect> {
        self.policy.ledger().take_effects(&self.policy.top)
    }

    pub fn dialer(&self) -> Dialer {
        self.dialer_when(self.policy.online)
    }

    pub fn warnings(&self) -> Vec<String> {
        let ledger = self.policy.ledger();
        let connections = ledger.blocked_connections.describe("connection").map(|connections| {
            format!("the sandbox blocked {connections}; --allow-network lets the server connect")
        });
        let writes = ledger.refused_writes.describe("write").map(|writes| {
            format!("the sandbox refused {writes}; --root DIR gives the server a copy of DIR, --sandbox none the real one")
        });
        self.notes.iter().cloned().chain(connections).chain(writes).collect()
    }

    /// Lets a launcher download and build. The network is used only if a start without it fails.
    pub fn provision(&mut self) -> Result<()> {
        let Some(launcher) = launcher::find(&self.launch.command) else { return Ok(()) };
        self.move_to_kept(&CACHE_VARIABLES);
        let offline = launcher::OFFLINE.map(|(name, value)| (name.to_owned(), value.to_owned()));
        let mut offline_launch = self.launch.clone();
        offline_launch.probe_env.extend(offline.clone());
        // A cached release will not do when the newest is asked for.
        let wants_newest = self.launch.command.iter().any(|word| word.contains("@latest"));
        if wants_newest || self.rehearse(&offline_launch, self.policy.online)?.is_err() {
            self.share_cargo_settings();
            self.move_to_kept(&DOWNLOAD_VARIABLES);
            if let Err(complaint) = self.rehearse(&self.launch.clone(), true)? {
                bail!("`{launcher}` did not get the server started:\n{}", printable(&complaint));
            }
            if !self.policy.online {
                self.notes
                    .push(format!("`{launcher}` had the network for one start, in which no tool was called"));
            }
        }
        self.launch.probe_env.extend(offline);
        self.renew_files(false)
    }

    fn rehearse(&mut self, launch: &Launch, online: bool) -> Result<Result<(), String>> {
        self.renew_files(true)?;
        let policy = Policy { online, ledger: Arc::default(), ..self.policy.clone() };
        let process = self.start(launch, policy).with_context(|| launch.failure_to_start())?;
        let outcome = launcher::rehearse(process, launch.server_port, &self.dialer_when(online));
        ensure!(!crate::interrupt::requested(), "interrupted");
        Ok(outcome)
    }

    fn move_to_kept(&mut self, variables: &[&str]) {
        if let Walls::Landlock(_) = self.walls {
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

    fn dialer_when(&self, online: bool) -> Dialer {
        match &self.walls {
            Walls::Namespaces(namespaces, _) if !online => namespaces.dialer(),
            _ => Arc::new(TcpStream::connect),
        }
    }

    fn renew_files(&mut self, keep_writes: bool) -> Result<()> {
        match &mut self.walls {
            Walls::Namespaces(namespaces, files) => {
                *files = namespaces.fresh_files(keep_writes)?;
                self.policy.top = files.root();
            }
            Walls::Landlock(mirror) => drop(mirror.rebuild().context("cannot copy the server's files")?),
        }
        self.policy.ledger().is_dirty = false;
        Ok(())
    }

    fn start(&self, launch: &Launch, policy: Policy) -> std::io::Result<Process> {
        let mut command = launch.to_command()?;
        if !policy.online {
            // No proxy is within reach, and one would stand between the server and our listener.
            for name in PROXY_VARIABLES {
                command.env_remove(name);
            }
        }
        let ruleset = match &self.walls {
            Walls::Namespaces(namespaces, files) => {
                namespaces.enter(&mut command, files, &launch.cwd, policy.online);
                None
            }
            Walls::Landlock(mirror) => {
                let writable = [&policy.shared[..], std::slice::from_ref(&mirror.top)].concat();
                let ports = (!policy.online).then_some(&policy.ports[..]);
                Some(restrictions::landlock_ruleset(&writable, ports).map_err(std::io::Error::other)?)
            }
        };
        let filter = Filter::new(!policy.has_namespaces(), !policy.observed.is_empty());
        let supervisor = supervisor::start(policy)?;
        let restrict = move || {
            restrictions::apply(ruleset.as_ref())?;
            helper::send(supervisor.as_raw_fd(), Ok(filter.install()?));
            Ok(())
        };
        // SAFETY: `apply`, `install` and `send` are async-signal-safe.
        unsafe { Process::start(command, restrict) }
    }

    /// Runs a shell that writes to a real file of ours and to one of its own, and checks what came of both.
    fn try_out(&mut self, scratch: &Path) -> Result<()> {
        let real = scratch.join("trial");
        let script = r#"echo > "$0"; echo > "$1/wallfacer-trial""#;
        let temporary = self.temporary_directory();
        let command = ["/bin/sh", "-c", script, &real.to_string_lossy(), &temporary.to_string_lossy()]
            .map(String::from);
        let launch = Launch { command: command.into(), cwd: "/".into(), ..Launch::default() };
        let policy = Policy { ledger: Arc::default(), ..self.policy.clone() };
        let mut process = self.start(&launch, policy.clone()).context("a trial process did not start")?;
        process
            .stdout
            .take()
            .map(|mut output| std::io::copy(&mut output, &mut std::io::sink()))
            .transpose()?;
        let effects = policy.ledger().take_effects(&policy.top);
        ensure!(!real.exists(), "a trial write was not contained");
        ensure!(
            effects.iter().any(|it| matches!(it, Effect::Ran { .. })),
            "the server's memory cannot be read"
        );
        ensure!(
            effects.iter().any(|it| matches!(it, Effect::Changed { .. })),
            "the server's files cannot be written"
        );
        Ok(fs::remove_file(self.reach(&temporary.join("wallfacer-trial")))?)
    }
}

/// Points a launch at the mirror.
fn move_into(mirror: &Mirror, launch: &mut Launch) {
    for word in launch.command.iter_mut().chain(launch.env.iter_mut().map(|(_, value)| value)) {
        *word = mirror.rewrite(word);
    }
    launch.cwd = mirror.seen_as(&launch.cwd);
    let homes = HOME_VARIABLES.iter().filter_map(|name| {
        let real = Path::new(&launch.variable(name)?)
            .canonicalize()
            .ok()
            .filter(|it| !it.starts_with(&mirror.top))?;
        Some((*name, mirror.seen_as(&real))).filter(|(_, seen)| seen.exists())
    });
    let moved: Vec<_> =
        homes.chain([("PWD", launch.cwd.clone()), ("TMPDIR", mirror.temporary_directory())]).collect();
    launch.env.extend(moved.into_iter().map(|(name, path)| (name.to_owned(), path.display().to_string())));
}
