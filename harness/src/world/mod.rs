//! Starts the server, and confines it so that every tool is safe to call.

// Without confinement, the parts that only it uses are still compiled.
#![cfg_attr(
    not(all(target_os = "linux", any(target_arch = "x86_64", target_arch = "aarch64"))),
    allow(dead_code)
)]

mod child;
#[cfg_attr(
    all(target_os = "linux", any(target_arch = "x86_64", target_arch = "aarch64")),
    path = "linux/mod.rs"
)]
#[cfg_attr(
    not(all(target_os = "linux", any(target_arch = "x86_64", target_arch = "aarch64"))),
    path = "unsupported.rs"
)]
mod confinement;
mod container;
mod copies;
mod decoys;
mod known;
mod layout;
mod listener;
mod marker;
mod mirror;
mod process;
mod reaper;
mod scratch;
mod staging;
#[cfg(test)]
mod tests;

use std::io;
use std::net::{Ipv4Addr, TcpListener, TcpStream};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use wallfacer_engine::model::effect::Effect;
use wallfacer_engine::model::program::Step;
use wallfacer_engine::model::trace::Exchange;
use wallfacer_engine::target::{SandboxLevel, Target};

pub use self::child::{Child, Log, start_error};
use self::confinement::Confinement;
use self::copies::Copies;
use self::decoys::Decoys;
use self::layout::Layout;
use self::listener::Listener;
use self::marker::MarkerProgram;
pub use self::process::Process;
pub use self::scratch::Scratch;
use crate::transport::Dialer;

#[derive(Clone, Debug, Default)]
pub struct Launch {
    /// Empty for a URL that we did not start.
    pub command: Vec<String>,
    /// The user's additions to the inherited environment. They may name roots.
    pub env: Vec<(String, String)>,
    /// Added last, and never a source of roots.
    pub probe_env: Vec<(String, String)>,
    /// Made-up keys in place of inherited ones, for a server that is cut off from the network.
    pub canaries: Vec<(String, String)>,
    /// The user's secrets, each with its origin.
    pub secrets: Vec<(String, String)>,
    /// Our own when empty.
    pub cwd: PathBuf,
    /// The roots that the user stated.
    pub roots: Vec<PathBuf>,
    /// `None` picks the strongest that works.
    pub level: Option<SandboxLevel>,
    pub allow_network: bool,
    /// Directories that the server really writes to. Resets spare them and effects leave them out.
    pub shared: Vec<PathBuf>,
    /// Where an HTTP server will listen.
    pub server_port: Option<u16>,
}

impl Launch {
    /// A variable of the server's environment.
    fn variable(&self, name: &str) -> Option<String> {
        let added = self.env.iter().chain(&self.probe_env).rfind(|(added, _)| added == name);
        added.map(|(_, value)| value.clone()).or_else(|| std::env::var(name).ok())
    }

    fn to_command(&self) -> io::Result<Command> {
        let (program, arguments) =
            self.command.split_first().ok_or(io::Error::other("no command was given"))?;
        let mut command = Command::new(program);
        command.args(arguments).current_dir(&self.cwd).envs(self.canaries.iter().cloned());
        command.envs(self.env.iter().chain(&self.probe_env).cloned());
        Ok(command)
    }

    fn failure_to_start(&self) -> String {
        format!("cannot start `{}`", self.command.first().map_or("", String::as_str))
    }
}

pub struct World {
    launch: Launch,
    level: SandboxLevel,
    confinement: Option<Confinement>,
    /// Takes the place of the confinement for a server that we start.
    copies: Option<Copies>,
    target: Target,
    decoys: Decoys,
    marker: MarkerProgram,
    listener: Listener,
    known_values: Vec<String>,
    notes: Vec<String>,
    /// Last, so that it is removed after all that uses it.
    _scratch: Scratch,
}

impl World {
    /// Takes as long as a launcher such as `npx` needs to download or build the server.
    pub fn new(mut launch: Launch) -> Result<Self> {
        let layout = Layout::of(&launch)?;
        launch.cwd = layout.cwd.clone();
        let scratch = Scratch::new().context("cannot make a temporary directory")?;
        let mut marker = MarkerProgram::install(scratch.path(), &mut launch)?;
        let mut notes = Vec::new();
        container::admit(&mut launch, &mut notes)?;
        if launch.allow_network {
            launch.canaries.clear();
        }
        let (level, mut confinement, socket) = confine(&launch, &layout, scratch.path(), &mut notes)?;
        match &mut confinement {
            Some(confinement) => confinement.provision()?,
            None => {
                launch.canaries.clear();
                marker.leave_footprints()?
            }
        }
        let copies = (confinement.is_none() && !launch.command.is_empty())
            .then(|| Copies::new(&launch, &layout, scratch.path(), &mut notes))
            .transpose()?;
        let listener = Listener::serve(socket)?;
        let mut target =
            staging::target(&launch, &layout, confinement.as_ref(), copies.as_ref(), scratch.path());
        target.define("listener", format!("http://{}", listener.address));
        target.define("bin", marker.directory.display().to_string());
        let roots: Vec<&Path> = layout.roots.iter().map(|(root, _)| root.as_path()).collect();
        let decoys = Decoys::like(&target.fences, &roots, &scratch.path().join("workshop"))?;
        let known_values = staging::known_values(&layout, &target);
        let mut sandbox = Self {
            launch,
            level,
            confinement,
            copies,
            target,
            decoys,
            marker,
            listener,
            known_values,
            notes,
            _scratch: scratch,
        };
        sandbox.plant_decoys();
        Ok(sandbox)
    }

    pub fn level(&self) -> SandboxLevel {
        self.level
    }

    pub fn target(&self) -> &Target {
        &self.target
    }

    /// Starts a server on the current files. Several may run at once.
    pub fn spawn(&mut self) -> Result<Process> {
        let started = match (&self.confinement, &mut self.copies) {
            (Some(confinement), _) => confinement.spawn(),
            (_, Some(copies)) => copies.spawn(),
            _ => Err(io::Error::other("no command was given")),
        };
        started.with_context(|| self.launch.failure_to_start())
    }

    /// Puts files and decoys back as they were at the start. Every [`Process`] must be dropped first.
    pub fn reset(&mut self) -> Result<()> {
        self.take_effects();
        let renewed = self.confinement.as_mut().map(Confinement::reset);
        if renewed.or_else(|| self.copies.as_mut().map(Copies::reset)).transpose()? == Some(true) {
            self.plant_decoys();
        }
        Ok(())
    }

    pub fn begin_step(&mut self, _: &Step) {}

    pub fn report(&mut self, exchange: &mut Exchange) {
        exchange.effects.extend(self.take_effects());
    }

    /// What the server did since the last call of this.
    pub fn take_effects(&mut self) -> Vec<Effect> {
        let mut effects = match &self.confinement {
            Some(confinement) => confinement.take_effects(),
            None => self.marker.take_runs(),
        };
        effects.extend(self.listener.take_requests());
        effects
    }

    /// Reaches the server's loopback.
    pub fn dialer(&self) -> Dialer {
        self.confinement.as_ref().map_or(Arc::new(TcpStream::connect), Confinement::dialer)
    }

    /// Paths and names that the server's tools are likely to accept, in portable form.
    pub fn known_values(&self) -> Vec<String> {
        self.known_values.clone()
    }

    /// What the sandbox stopped, and why it is weaker than it could be.
    pub fn warnings(&self) -> Vec<String> {
        self.notes.iter().cloned().chain(self.confinement.iter().flat_map(Confinement::warnings)).collect()
    }

    fn plant_decoys(&mut self) {
        let reach = |seen: &Path| self.confinement.as_ref().map_or(seen.to_owned(), |it| it.reach(seen));
        for fence in &self.target.fences {
            if let Err(error) = self.decoys.plant(fence, reach) {
                let note =
                    format!("path escapes from {} may be missed: cannot plant decoys: {error}", fence.root);
                if !self.notes.contains(&note) {
                    self.notes.push(note);
                }
            }
        }
    }
}

/// Sets up the level that was asked for, or else the strongest that works, with a note for each that does not.
fn confine(
    launch: &Launch,
    layout: &Layout,
    scratch: &Path,
    notes: &mut Vec<String>,
) -> Result<(SandboxLevel, Option<Confinement>, TcpListener)> {
    for level in [SandboxLevel::Namespaces, SandboxLevel::Landlock] {
        let is_required = launch.level == Some(level);
        ensure!(
            !is_required || !launch.command.is_empty(),
            "only a server that wallfacer starts can be confined"
        );
        if is_required || (launch.level.is_none() && !launch.command.is_empty()) {
            match Confinement::new(level, launch, layout, scratch)
                .with_context(|| format!("the sandbox level `{level}` is not available"))
            {
                Ok((confinement, listener)) => return Ok((level, Some(confinement), listener)),
                Err(error) if is_required => return Err(error),
                Err(error) => notes.push(format!("{error:#}")),
            }
        }
    }
    Ok((SandboxLevel::None, None, TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?))
}
