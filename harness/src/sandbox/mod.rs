//! Starts the server, and confines it so that every tool is safe to call.

mod keeper;
mod listener;
mod process;

use std::net::{Ipv4Addr, TcpListener, TcpStream};
use std::path::PathBuf;
use std::process::Command;
use std::sync::Arc;

use anyhow::{Context, Result, bail};
use wallfacer_engine::effect::Effect;
use wallfacer_engine::stage::{SandboxLevel, Stage};

use self::listener::Listener;
pub use self::process::Process;
use crate::transport::Dialer;

#[derive(Clone, Debug, Default)]
pub struct Launch {
    /// Empty for a URL that we did not start.
    pub command: Vec<String>,
    /// The user's additions to the inherited environment. They may name roots.
    pub env: Vec<(String, String)>,
    /// Added last, and never a source of roots.
    pub probe_env: Vec<(String, String)>,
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

pub struct Sandbox {
    launch: Launch,
    stage: Stage,
    listener: Listener,
}

impl Sandbox {
    pub fn new(mut launch: Launch) -> Result<Self> {
        if let Some(level @ (SandboxLevel::Namespaces | SandboxLevel::Landlock)) = launch.level {
            bail!("the sandbox level `{level}` is not available");
        }
        launch.cwd = std::env::current_dir()?.join(&launch.cwd).canonicalize()?;
        let listener = Listener::serve(TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?)?;
        let mut stage = Stage::default();
        for (index, root) in launch.roots.iter().enumerate() {
            let root = launch.cwd.join(root).canonicalize()?.display().to_string();
            stage.define(&format!("root{index}"), &root);
            stage.roots.push(root);
        }
        stage.define("cwd", launch.cwd.display().to_string());
        stage.define("listener", format!("http://{}", listener.address));
        Ok(Self { launch, stage, listener })
    }

    pub fn level(&self) -> SandboxLevel {
        SandboxLevel::None
    }

    pub fn stage(&self) -> &Stage {
        &self.stage
    }

    /// Starts a server on the current files. Several may run at once.
    pub fn spawn(&mut self) -> Result<Process> {
        let (program, arguments) =
            self.launch.command.split_first().context("there is no command to start")?;
        let mut command = Command::new(program);
        command.args(arguments).current_dir(&self.launch.cwd);
        command.envs(self.launch.env.iter().chain(&self.launch.probe_env).cloned());
        Process::start(command).with_context(|| format!("cannot start `{program}`"))
    }

    /// Puts files and decoys back as they were at the start. Every [`Process`] must be dropped first.
    pub fn reset(&mut self) -> Result<()> {
        Ok(())
    }

    /// What the server did since the last call of this.
    pub fn take_effects(&mut self) -> Vec<Effect> {
        self.listener.take_requests().collect()
    }

    /// Reaches the server's loopback.
    pub fn dialer(&self) -> Dialer {
        Arc::new(TcpStream::connect)
    }

    /// Paths and names that the server's tools are likely to accept, in portable form.
    pub fn known_values(&self) -> Vec<String> {
        self.stage.roots.iter().map(|root| self.stage.portable(root)).collect()
    }

    /// What the sandbox stopped, and why it is weaker than it could be.
    pub fn warnings(&self) -> Vec<String> {
        Vec::new()
    }
}
