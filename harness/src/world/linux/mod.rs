//! The two confined levels. Everything that needs Linux is behind this module.

mod caller;
mod effect_log;
mod fetch;
mod forks;
mod helper;
pub(super) mod launcher;
mod limits;
mod mounts;
mod names;
mod namespaces;
mod policy;
mod provision;
mod redirect;
mod restrictions;
mod shortcuts;
mod spare;
mod supervisor;
mod sys;
mod syscalls;
#[cfg(test)]
mod tests;
mod tree;
pub mod unprivileged;
pub mod usage;

use std::fs::{self, File};
use std::net::{Ipv4Addr, TcpListener, TcpStream};
use std::os::fd::AsFd;
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::sync::Arc;
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use wallfacer_engine::model::effect::Effect;
use wallfacer_engine::target::SandboxLevel;
use wallfacer_engine::target::marker::OUTSIDE_DIRECTORY;

use self::limits::Limits;
use self::namespaces::{FileSystem, Namespaces};
use self::policy::Policy;
use self::redirect::Redirect;
use self::shortcuts::Shortcuts;
use self::supervisor::Supervision;
use self::syscalls::Filter;
use super::layout::Layout;
use super::mirror::{Links, Mirror};
use super::network::Interceptor;
use super::sandbox::{Files, Sandbox, Start, is_taken_on_host};
use super::{Launch, Process, container};
use crate::transport::Dialer;

const PROXY_VARIABLES: [&str; 6] =
    ["ALL_PROXY", "HTTPS_PROXY", "HTTP_PROXY", "all_proxy", "http_proxy", "https_proxy"];

pub fn confine(
    level: SandboxLevel,
    launch: &Launch,
    layout: &Layout,
    scratch: &Path,
) -> Result<Box<dyn Sandbox>> {
    Ok(Box::new(Confinement::new(level, launch, layout, scratch)?))
}

struct Confinement {
    /// First, since its processes must end before what they run in goes.
    shortcuts: Shortcuts,
    isolation: Isolation,
    /// With its paths as the server is to see them.
    launch: Launch,
    policy: Policy,
    limits: Limits,
    /// Scratch space that resets spare.
    kept: PathBuf,
    notes: Vec<String>,
    /// What the interceptors need in the environment. A launcher that has the real network must not see it.
    offline_env: Vec<(String, String)>,
}

enum Isolation {
    Namespaces(Namespaces, FileSystem),
    Landlock(Mirror),
}

impl Confinement {
    /// Fails unless a trial shows that the level works here.
    fn new(level: SandboxLevel, launch: &Launch, layout: &Layout, scratch: &Path) -> Result<Self> {
        let mut launch = launch.clone();
        let kept = scratch.join("kept");
        fs::create_dir_all(&kept)?;
        let mut notes = Vec::new();
        let (isolation, top, writable) = if level == SandboxLevel::Namespaces {
            let namespaces = Namespaces::new(layout, scratch)?;
            let files = namespaces.fresh_files(false)?;
            let top = files.root();
            (Isolation::Namespaces(namespaces, files), top, None)
        } else {
            let mirror = Mirror::new(layout, scratch, Links::ReadOnly);
            if !mirror.rebuild()? {
                notes.push(
                    "the roots are too large to copy whole, so the server can write to only a part".into(),
                );
            }
            mirror.move_in(&mut launch);
            let writable = vec![mirror.top.clone()];
            (Isolation::Landlock(mirror), "/".into(), Some(writable))
        };
        let policy = Policy {
            top,
            writable,
            shared: [&layout.shared[..], std::slice::from_ref(&kept)].concat(),
            observed: Vec::new(),
            online: launch.allow_network,
            ports: launch.server_port.into_iter().collect(),
            log: Arc::default(),
            redirect: None,
        };
        let mut confinement = Self {
            shortcuts: Shortcuts::default(),
            isolation,
            launch,
            policy,
            limits: Limits::STANDARD,
            kept,
            notes,
            offline_env: Vec::new(),
        };
        let roots =
            layout.roots.iter().flat_map(|(root, _)| [root.clone(), root.with_file_name(OUTSIDE_DIRECTORY)]);
        confinement.policy.observed =
            roots.map(|path| confinement.seen_as(&path).display().to_string()).collect();
        confinement.try_out(scratch)?;
        Ok(confinement)
    }

    fn bind_on_loopback(&self) -> std::io::Result<TcpListener> {
        match &self.isolation {
            Isolation::Namespaces(namespaces, _) if !self.policy.online => namespaces.listen(),
            _ => TcpListener::bind((Ipv4Addr::LOCALHOST, 0)),
        }
    }

    fn renew_files(&mut self, keep_writes: bool) -> Result<()> {
        match &mut self.isolation {
            Isolation::Namespaces(namespaces, files) => {
                *files = namespaces.fresh_files(keep_writes)?;
                self.policy.top = files.root();
            }
            Isolation::Landlock(mirror) => drop(mirror.rebuild()?),
        }
        self.policy.log().is_dirty = false;
        Ok(())
    }

    /// At the `namespaces` level, fresh files for a process that is started ahead. Points its policy at them.
    fn files_apart(&self, policy: &mut Policy) -> Result<Option<FileSystem>> {
        let Isolation::Namespaces(namespaces, _) = &self.isolation else { return Ok(None) };
        let files = namespaces.fresh_files(false)?;
        policy.top = files.root();
        Ok(Some(files))
    }

    fn enforce_limits(&self, server: &mut Process) -> std::io::Result<()> {
        self.limits.enforce(server.watchdog()?, self.policy.writable.iter().flatten().next().cloned())
    }

    fn start(&self, launch: &Launch, policy: Policy) -> std::io::Result<Process> {
        self.start_under(launch, &Supervision::new(policy, None), None, Stdio::piped())
    }

    /// Without `files_apart`, it runs on the server's.
    #[allow(unsafe_code)]
    fn start_under(
        &self,
        launch: &Launch,
        supervision: &Arc<Supervision>,
        files_apart: Option<&FileSystem>,
        stdin: Stdio,
    ) -> std::io::Result<Process> {
        let policy = supervision.state().policy.clone();
        let mut command = launch.to_command()?;
        if !policy.online {
            // No proxy is within reach, and one would stand between the server and our listener.
            for name in PROXY_VARIABLES {
                command.env_remove(name);
            }
            command.envs(self.offline_env.iter().cloned());
        }
        let ruleset = match &self.isolation {
            Isolation::Namespaces(namespaces, files) => {
                namespaces.enter(&mut command, files_apart.unwrap_or(files), &launch.cwd, policy.online);
                None
            }
            Isolation::Landlock(mirror) => {
                let writable = [&policy.shared[..], std::slice::from_ref(&mirror.top)].concat();
                let ports = (!policy.online).then_some(&policy.ports[..]);
                Some(restrictions::landlock_ruleset(&writable, ports).map_err(std::io::Error::other)?)
            }
        };
        let filter = Filter::new(!policy.has_namespaces());
        let supervisor = supervisor::start(supervision.clone())?;
        let restrict = move || {
            restrictions::apply(ruleset.as_ref())?;
            helper::send(supervisor.as_fd(), Ok(filter.install()?));
            Ok(())
        };
        // SAFETY: `apply`, `install` and `send` are async-signal-safe.
        unsafe { Process::start(command, stdin, restrict) }
    }

    /// Runs a shell that writes to a real file of ours and to one of its own, and checks what came of both.
    fn try_out(&mut self, scratch: &Path) -> Result<()> {
        let real = scratch.join("trial");
        let script = r#"echo > "$0"; echo > "$1/wallfacer-trial""#;
        let temporary = self.temporary_directory();
        let command = ["/bin/sh", "-c", script, &real.to_string_lossy(), &temporary.to_string_lossy()]
            .map(String::from);
        let launch = Launch { command: command.into(), cwd: "/".into(), ..Launch::default() };
        let policy = Policy { log: Arc::default(), ..self.policy.clone() };
        let mut process = match self.start(&launch, policy.clone()) {
            // The kernel allows a process one supervisor.
            Err(error) if error.raw_os_error() == Some(libc::EBUSY) => anyhow::bail!(
                "another program already supervises system calls here. WSL 2 does so with mirrored networking: \
                 set `networkingMode=nat` in .wslconfig, and run `wsl --shutdown`"
            ),
            started => started.context("a trial process did not start")?,
        };
        process
            .stdout
            .take()
            .map(|mut output| std::io::copy(&mut output, &mut std::io::sink()))
            .transpose()?;
        let effects = policy.log().take_effects(&policy.top);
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

impl Sandbox for Confinement {
    fn level(&self) -> SandboxLevel {
        match self.isolation {
            Isolation::Namespaces(..) => SandboxLevel::Namespaces,
            Isolation::Landlock(_) => SandboxLevel::Landlock,
        }
    }

    fn seen_as(&self, real: &Path) -> PathBuf {
        match &self.isolation {
            Isolation::Namespaces(..) => real.to_owned(),
            Isolation::Landlock(mirror) => mirror.seen_as(real),
        }
    }

    fn reach(&self, seen: &Path) -> PathBuf {
        caller::under(&self.policy.top, seen)
    }

    fn temporary_directory(&self) -> PathBuf {
        match &self.isolation {
            Isolation::Namespaces(namespaces, _) => namespaces.temporary_directory(),
            Isolation::Landlock(mirror) => mirror.temporary_directory(),
        }
    }

    fn listen(&mut self) -> std::io::Result<TcpListener> {
        let listener = self.bind_on_loopback()?;
        self.policy.ports.push(listener.local_addr()?.port());
        Ok(listener)
    }

    fn intercept(
        &mut self,
        interceptor: Arc<dyn Interceptor>,
        variables: &[(String, String)],
    ) -> std::io::Result<bool> {
        if self.policy.online {
            return Ok(false);
        }
        if self.policy.redirect.is_none() {
            self.policy.redirect = Some(Arc::new(Redirect::new(self.bind_on_loopback()?, self.dialer())));
            self.offline_env.push((Redirect::VARIABLE.0.into(), Redirect::VARIABLE.1.into()));
        }
        self.policy.redirect.iter().for_each(|redirect| redirect.add(interceptor.clone()));
        self.offline_env.extend_from_slice(variables);
        Ok(true)
    }

    fn set_variable(&mut self, name: &str, value: &str) {
        self.launch.parts_env.push((name.into(), value.into()));
    }

    fn provision(&mut self) -> Result<()> {
        self.prepare_launcher()
    }

    fn spawn(&mut self) -> std::io::Result<Process> {
        self.start_server()
    }

    fn set_start(&mut self, start: Start) {
        self.choose_start(start);
    }

    fn give_up_at(&mut self, time: Option<Instant>) {
        self.shortcuts.deadline = time;
    }

    fn distrust_quick_start(&mut self) {
        self.give_up_shortcut();
    }

    fn wants_spare(&self) -> bool {
        self.shortcuts.wants_spare()
    }

    fn start_spare(&mut self, substitutes: Vec<(PathBuf, File)>) {
        self.start_spare_if_wanted(substitutes);
    }

    fn is_spare_due(&self) -> bool {
        self.shortcuts.is_spare_due()
    }

    fn spawn_service(&self, command: Vec<String>, env: Vec<(String, String)>) -> std::io::Result<Process> {
        self.policy.log().is_dirty = true;
        let policy = Policy { log: Arc::default(), observed: Vec::new(), ..self.policy.clone() };
        let mut process = self.start(&self.launch.of_service(command, env), policy)?;
        self.limits.enforce(process.watchdog()?, None)?;
        Ok(process)
    }

    fn allow_port(&mut self, port: u16) {
        self.policy.ports.push(port);
    }

    fn is_port_taken(&self, port: u16) -> bool {
        (self.policy.online || !self.policy.has_namespaces()) && is_taken_on_host(port)
    }

    fn outdate_files(&mut self) {
        self.shortcuts.discard();
        self.policy.log().is_dirty = true;
    }

    fn reset(&mut self) -> Result<Files> {
        self.take_effects();
        self.reset_files()
    }

    fn take_effects(&mut self) -> Vec<Effect> {
        self.policy.log().take_effects(&self.policy.top)
    }

    fn dialer(&self) -> Dialer {
        match &self.isolation {
            Isolation::Namespaces(namespaces, _) if !self.policy.online => namespaces.dialer(),
            _ => Arc::new(TcpStream::connect),
        }
    }

    fn warnings(&self) -> Vec<String> {
        let log = self.policy.log();
        let connections = log.blocked_connections.describe("connection").map(|connections| {
            format!("the sandbox blocked {connections}; --allow-network lets the server connect")
        });
        let writes = log.refused_writes.describe("write").map(|writes| {
            format!("the sandbox refused {writes}; --root DIR gives the server a copy of DIR, and --sandbox none refuses nothing")
        });
        let container = log.refused_container.map(container::objection);
        self.notes.iter().cloned().chain(container).chain(connections).chain(writes).collect()
    }
}
