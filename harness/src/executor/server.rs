//! The server under test: its world, its probe, its processes, and the transport that reaches them.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use anyhow::{Context, bail};
use wallfacer_engine::model::program::{Closing, Session};
use wallfacer_engine::model::site::Watch;
use wallfacer_engine::model::trace::Exit;
use wallfacer_engine::redact::Redactor;
use wallfacer_engine::target::SandboxLevel;
use wallfacer_engine::target::transport::Capabilities;

use crate::config::{FeedbackChoice, Resets, Settings, address};
use crate::interrupt;
use crate::probe::Probe;
use crate::transport::http::{Endpoint, HttpTransport};
use crate::transport::pipes::Pipes;
use crate::transport::{ProcessPipes, Transport};
use crate::world::{Child, Launch, Process, SharedResponder, Start, World, start_error};

/// How long a server has to save its state after its stdin is closed.
const POLITE_EXIT: Duration = Duration::from_secs(1);
/// Half of this is lost at each start of an HTTP server.
const LISTENING_POLL: Duration = Duration::from_millis(2);

// Fields drop in this order: the processes must end before what they run in goes.
pub struct Server {
    transport: Box<dyn Transport>,
    /// By session. A process that all sessions share is number 0.
    children: BTreeMap<Session, Child>,
    pub world: World,
    pub probe: Option<Probe>,
    /// Set if the world has a mock API.
    pub mock_api: Option<SharedResponder>,
    /// Whether we start it ourselves.
    pub is_ours: bool,
    /// Whether the sandbox takes back whatever a call does.
    pub confined: bool,
    /// Whether the user lets resets take a short cut.
    may_start_quickly: bool,
    /// What the probe in the latest process is watching.
    pub(super) watched: Watch,
    pub(super) start_timeout: Duration,
    /// Set if the server's stderr is shown.
    echo: Option<Redactor>,
}

impl Server {
    /// Prepares everything and starts nothing.
    pub fn new(settings: &Settings) -> anyhow::Result<Self> {
        let (target, confinement) = (&settings.config.target, &settings.config.sandbox);
        let rate = target.permitted_rate()?;
        let command = target.command_line();
        let is_ours = !command.is_empty();
        let env: Vec<_> = target.env.clone().into_iter().collect();
        let cwd = std::env::current_dir()?.join(target.cwd.clone().unwrap_or_default());
        let cwd =
            cwd.canonicalize().with_context(|| format!("cannot run the server in {}", cwd.display()))?;
        let probe = (is_ours && settings.feedback == FeedbackChoice::Auto)
            .then(|| Probe::new(&command, &cwd, &env))
            .transpose()?;
        let mock_api = super::mock_api::responder(settings)?;
        let world = World::new(Launch {
            command: probe.as_ref().map_or(command, Probe::command),
            env,
            probe_env: probe.iter().flat_map(Probe::environment).collect(),
            cwd,
            roots: target.roots.clone(),
            canaries: settings.canaries(),
            secrets: settings.secrets(),
            level: confinement.level.level(),
            allow_network: confinement.allow_network,
            mock_api: mock_api.clone(),
            database: settings.database()?,
            services: settings.config.services.clone(),
            start_timeout: target.start_timeout(),
            shared: probe.iter().map(|probe| probe.directory().to_owned()).collect(),
            probe: probe.as_ref().map(|probe| probe.directory().to_owned()),
            server_port: target.http_url().map(address::port).transpose()?,
            ..Launch::default()
        })?;
        let transport: Box<dyn Transport> = match target.http_url() {
            None => Box::new(Pipes::default()),
            Some(url) => Box::new(HttpTransport::new(Endpoint {
                url: url.to_owned(),
                headers: target.headers.clone().into_iter().collect(),
                other_user_headers: target.other_user_headers.clone().into_iter().collect(),
                rate,
                dialer: world.dialer(),
            })?),
        };
        let confined = world.level() != SandboxLevel::None && !confinement.allow_network;
        let (start_timeout, echo) = (target.start_timeout(), settings.verbose.then(|| settings.redactor()));
        Ok(Self {
            transport,
            children: BTreeMap::new(),
            mock_api: mock_api.filter(|_| world.target().has_mock_api),
            world,
            probe,
            is_ours,
            confined,
            may_start_quickly: confinement.resets == Resets::Quick,
            watched: Watch::Nothing,
            start_timeout,
            echo,
        })
    }

    pub fn capabilities(&self) -> Capabilities {
        self.transport.capabilities()
    }

    pub fn transport(&mut self) -> &mut dyn Transport {
        self.transport.as_mut()
    }

    /// Starts whatever process the session needs.
    pub fn open(&mut self, session: Session) -> anyhow::Result<()> {
        if self.capabilities().shares_process {
            if self.is_ours && self.children.is_empty() {
                self.start_shared_process()?;
            }
            return self.transport.open(session, None);
        }
        let mut child = self.spawn()?;
        let pipes = child.process.stdin.take().zip(child.process.stdout.take());
        self.children.insert(session, child);
        self.transport.open(session, pipes.map(|(stdin, stdout)| ProcessPipes { stdin, stdout }))
    }

    fn spawn(&mut self) -> anyhow::Result<Child> {
        // A spare started before anything was asked of it.
        let asked = self.probe.as_ref().filter(|_| !self.world.is_spare_due()).map(Probe::watch);
        self.watched = asked.unwrap_or_default();
        self.probe.iter_mut().filter(|_| self.world.is_spare_due()).for_each(Probe::follow_spare);
        self.probe.iter_mut().try_for_each(|probe| probe.restore())?;
        let process = self.world.spawn()?;
        self.world.keep_a_spare(|| self.probe.as_mut().map_or(Ok(Vec::new()), Probe::files_for_spare));
        let stdout_is_a_log = self.capabilities().shares_process;
        Ok(Child::new(process, stdout_is_a_log, self.echo.as_ref()))
    }

    fn start_shared_process(&mut self) -> anyhow::Result<()> {
        // Whoever listens there now is not confined, and would take every call that we think is.
        if self.transport.is_listening() {
            bail!(
                "something already listens at the URL\n  Try: stop it, or leave out the command to test it as it runs"
            );
        }
        let mut child = self.spawn()?;
        let deadline = Instant::now() + self.start_timeout;
        while !self.transport.is_listening() {
            let cause = match child.wait(LISTENING_POLL) {
                Some(status) => format!("the server ended with {status} before it listened at the URL"),
                None if interrupt::requested() => "interrupted".to_owned(),
                None if Instant::now() < deadline => continue,
                None => format!(
                    "nothing listens at the URL {} s after the server started",
                    self.start_timeout.as_secs()
                ),
            };
            return Err(start_error(
                &cause,
                &child.log().last_words(),
                "check the URL's port, or raise `target.start_timeout_ms`",
            ));
        }
        self.children.insert(0, child);
        Ok(())
    }

    /// A polite end waits for the process to leave by itself, and by `more_time` longer than usual.
    pub fn close(&mut self, session: Session, how: Closing, more_time: Duration) {
        self.transport().close(session, how);
        if let Some(mut child) =
            (!self.capabilities().shares_process).then(|| self.children.remove(&session)).flatten()
            && how == Closing::Politely
        {
            child.wait(POLITE_EXIT + more_time);
            child.process.terminate();
        }
    }

    /// How processes start from now on.
    pub fn set_start(&mut self, start: Start) {
        self.world.set_start(if self.may_start_quickly { start } else { Start::Plain });
    }

    /// Ends every process and puts the files back. Sessions must be closed first.
    pub fn reset(&mut self) -> anyhow::Result<()> {
        self.children.clear();
        self.world.reset()
    }

    /// How the session's process ended, if it does within this time.
    pub fn exit(&mut self, session: Session, wait: Duration) -> Option<Exit> {
        let child = self.child(session)?;
        let status = child.wait(wait)?;
        Some(Exit { status, stderr_tail: child.log().last_words(), ..Exit::default() })
    }

    pub fn last_words(&mut self, session: Session) -> String {
        self.child(session).map(|child| child.log().last_words()).unwrap_or_default()
    }

    /// The process that serves a session, if we started it.
    pub fn process(&self, session: Session) -> Option<&Process> {
        let process = if self.capabilities().shares_process { 0 } else { session };
        self.children.get(&process).map(|child| &child.process)
    }

    fn child(&mut self, session: Session) -> Option<&mut Child> {
        let process = if self.capabilities().shares_process { 0 } else { session };
        self.children.get_mut(&process)
    }

    pub fn clear_logs(&self) {
        self.children.values().for_each(|child| child.log().clear());
    }

    pub fn warnings(&self) -> Vec<String> {
        [self.world.warnings(), self.transport.warnings()].concat()
    }
}
