//! How to start the server, and how far to confine it.

use std::io;
use std::path::PathBuf;
use std::process::Command;
use std::time::Duration;

use wallfacer_engine::target::SandboxLevel;

use crate::config::{Database, Service};

#[derive(Clone, Debug, Default)]
pub struct Launch {
    /// Empty for a URL that we did not start.
    pub command: Vec<String>,
    /// The user's additions to the inherited environment. They may name roots.
    pub env: Vec<(String, String)>,
    /// Added after those, and never a source of roots.
    pub probe_env: Vec<(String, String)>,
    /// Added last, by the world's parts. A launcher's download, which has the real network, does not get them.
    pub parts_env: Vec<(String, String)>,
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
    /// What the mock API answers with. `None` turns it off.
    pub mock_api: Option<super::SharedResponder>,
    pub database: Option<Database>,
    pub services: Vec<Service>,
    /// How long each service may take to be ready.
    pub start_timeout: Duration,
    /// Directories that the server really writes to. Resets spare them and effects leave them out.
    pub shared: Vec<PathBuf>,
    /// The probe's directory, which is one of those.
    pub probe: Option<PathBuf>,
    /// Where an HTTP server will listen.
    pub server_port: Option<u16>,
}

impl Launch {
    fn additions(&self) -> impl DoubleEndedIterator<Item = &(String, String)> {
        self.env.iter().chain(&self.probe_env).chain(&self.parts_env)
    }

    /// A variable of the server's environment.
    pub(super) fn variable(&self, name: &str) -> Option<String> {
        let added = self.additions().rfind(|(added, _)| added == name);
        added.map(|(_, value)| value.clone()).or_else(|| std::env::var(name).ok())
    }

    pub(super) fn to_command(&self) -> io::Result<Command> {
        let (program, arguments) =
            self.command.split_first().ok_or(io::Error::other("no command was given"))?;
        let mut command = Command::new(program);
        command.args(arguments).current_dir(&self.cwd).envs(self.canaries.iter().cloned());
        // They would make a fuzz target of a `wallfacer` that the server's command runs.
        command.env_remove("WALLFACER_FUZZ_TARGET").env_remove("WALLFACER_FUZZ_TARGET_PATH");
        command.envs(self.additions().cloned());
        Ok(command)
    }

    /// The same surroundings for another program, without the probe.
    pub(super) fn of_service(&self, command: Vec<String>, env: Vec<(String, String)>) -> Self {
        let parts_env = [self.parts_env.clone(), env].concat();
        Self { command, probe_env: Vec::new(), parts_env, ..self.clone() }
    }

    pub(super) fn failure_to_start(&self) -> String {
        format!("cannot start `{}`", self.command.first().map_or("", String::as_str))
    }
}
