//! All that surrounds the server: a sandbox, and the parts that we put inside it.
//!
//! Worlds share nothing, so several can run at once, on any threads.

// Where no server can be confined, the code that only confinement uses is still compiled.
#![cfg_attr(
    not(all(target_os = "linux", any(target_arch = "x86_64", target_arch = "aarch64"))),
    allow(dead_code)
)]

mod child;
mod container;
mod copies;
mod known;
mod launch;
mod layout;
#[cfg(all(target_os = "linux", any(target_arch = "x86_64", target_arch = "aarch64")))]
mod linux;
mod mirror;
mod network;
mod parts;
mod process;
mod reaper;
mod sandbox;
mod surroundings;
#[cfg(test)]
pub mod tests;
mod usage;

use std::fs::File;
use std::path::PathBuf;
use std::time::Instant;

use anyhow::{Context, Result};
use wallfacer_engine::model::trace::{Exchange, Trace};
use wallfacer_engine::target::{SandboxLevel, Target};

pub use self::child::{Child, Log, start_error};
pub use self::launch::Launch;
use self::layout::Layout;
use self::parts::{Part, Setup};
pub use self::parts::{SharedResponder, StepInput};
pub use self::process::Process;
pub use self::sandbox::Start;
use self::sandbox::{Files, Sandbox};
use crate::scratch::Scratch;
use crate::transport::Dialer;

// Fields drop in this order: each goes before what it lives in.
pub struct World {
    parts: Vec<Box<dyn Part>>,
    sandbox: Box<dyn Sandbox>,
    launch: Launch,
    target: Target,
    known_values: Vec<String>,
    notes: Vec<String>,
    _scratch: Scratch,
}

impl World {
    /// Takes as long as a launcher such as `npx` needs to download or build the server.
    pub fn new(mut launch: Launch) -> Result<Self> {
        let layout = Layout::of(&launch)?;
        launch.cwd = layout.cwd.clone();
        let scratch = Scratch::new().context("cannot make a temporary directory")?;
        let mut notes = Vec::new();
        container::admit(&mut launch, &mut notes)?;
        let mut sandbox = sandbox::choose(&mut launch, &layout, scratch.path(), &mut notes)?;
        let mut target = surroundings::target(&launch, &layout, sandbox.as_ref(), scratch.path());
        let mut parts = parts::start_all(&mut Setup {
            sandbox: sandbox.as_mut(),
            target: &mut target,
            launch: &mut launch,
            layout: &layout,
            scratch: scratch.path(),
            authority: None,
        })?;
        sandbox.provision()?;
        parts.iter_mut().try_for_each(|part| part.reset(sandbox.as_ref(), Files::Renewed))?;
        let known_values = surroundings::known_values(&layout, &target);
        Ok(Self { parts, sandbox, launch, target, known_values, notes, _scratch: scratch })
    }

    pub fn level(&self) -> SandboxLevel {
        self.sandbox.level()
    }

    pub fn target(&self) -> &Target {
        &self.target
    }

    /// Starts a server on the current files. Several may run at once.
    pub fn spawn(&mut self) -> Result<Process> {
        self.sandbox.spawn().with_context(|| self.launch.failure_to_start())
    }

    /// See [`Sandbox::set_start`].
    pub fn set_start(&mut self, start: Start) {
        self.sandbox.set_start(start);
    }

    /// See [`Sandbox::give_up_at`].
    pub fn give_up_at(&mut self, time: Option<Instant>) {
        self.sandbox.give_up_at(time);
    }

    /// See [`Sandbox::distrust_quick_start`].
    pub fn distrust_quick_start(&mut self) {
        self.sandbox.distrust_quick_start();
    }

    /// Starts a server ahead of the next reset, if one is wanted. For `substitutes`, see [`Sandbox::start_spare`].
    pub fn keep_a_spare(&mut self, substitutes: impl FnOnce() -> std::io::Result<Vec<(PathBuf, File)>>) {
        if self.sandbox.wants_spare()
            && let Ok(substitutes) = substitutes()
        {
            self.sandbox.start_spare(substitutes);
        }
    }

    /// Whether the next [`Self::spawn`] gives the spare.
    pub fn is_spare_due(&self) -> bool {
        self.sandbox.is_spare_due()
    }

    /// Comes before the step's message is sent.
    pub fn begin_step(&mut self, input: &StepInput) {
        self.parts.iter_mut().for_each(|part| part.begin_step(input));
    }

    /// Adds what the server did since the last report.
    pub fn report(&mut self, exchange: &mut Exchange) {
        exchange.effects.extend(self.sandbox.take_effects());
        self.parts.iter_mut().for_each(|part| part.report(exchange));
    }

    /// Whether a part has now supplied something that the server lacked, so that a new server would get further.
    pub fn make_up_for(&mut self, trace: &Trace) -> bool {
        let has_supplied = self.parts.iter_mut().any(|part| part.make_up_for(trace));
        if has_supplied {
            self.sandbox.outdate_files();
        }
        has_supplied
    }

    /// Puts the files and every part back as they were at the start. Every [`Process`] must be dropped first.
    pub fn reset(&mut self) -> Result<()> {
        self.report(&mut Exchange::default());
        self.parts.iter_mut().for_each(|part| part.stop());
        let files = self.sandbox.reset()?;
        self.parts.iter_mut().try_for_each(|part| part.reset(self.sandbox.as_ref(), files))
    }

    pub fn has_its_own_loopback(&self) -> bool {
        self.level() == SandboxLevel::Namespaces && !self.launch.allow_network
    }

    /// Reaches the server's loopback.
    pub fn dialer(&self) -> Dialer {
        self.sandbox.dialer()
    }

    /// Paths and names that the server's tools are likely to accept, in portable form.
    pub fn known_values(&self) -> Vec<String> {
        self.known_values.clone()
    }

    /// What the sandbox stopped, and why it or a part is weaker than it could be.
    pub fn warnings(&self) -> Vec<String> {
        let of_parts = self.parts.iter().flat_map(|part| part.warnings());
        self.notes.iter().cloned().chain(of_parts).chain(self.sandbox.warnings()).collect()
    }
}

/// Whether [`World::new`] may have to wait for a launcher such as `npx` to download or build the server.
pub fn has_launcher(_command: &[String]) -> bool {
    #[cfg(all(target_os = "linux", any(target_arch = "x86_64", target_arch = "aarch64")))]
    return linux::launcher::find(_command).is_some();
    #[cfg(not(all(target_os = "linux", any(target_arch = "x86_64", target_arch = "aarch64"))))]
    false
}
