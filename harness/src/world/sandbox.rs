//! The one interface to the three sandbox levels, and the choice between them.

use std::fs::File;
use std::io;
use std::net::{Ipv4Addr, Ipv6Addr, TcpListener, TcpStream};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use wallfacer_engine::model::effect::Effect;
use wallfacer_engine::target::SandboxLevel;

use super::copies::Copies;
use super::layout::Layout;
#[cfg(all(target_os = "linux", any(target_arch = "x86_64", target_arch = "aarch64")))]
use super::linux::confine;
use super::network::Interceptor;
use super::{Launch, Process};
use crate::transport::Dialer;

/// Gives the server its files and its network, and starts it. The defaults are those of a level that confines nothing.
pub trait Sandbox: Send {
    fn level(&self) -> SandboxLevel {
        SandboxLevel::None
    }

    /// The path at which the server sees a real file, or its copy.
    fn seen_as(&self, real: &Path) -> PathBuf;

    /// The path by which we reach a path of the server's.
    fn reach(&self, seen: &Path) -> PathBuf {
        seen.to_owned()
    }

    /// A directory of ours that the server can write to.
    fn temporary_directory(&self) -> PathBuf;

    /// A free port on the server's loopback, which the server is allowed to connect to.
    fn listen(&mut self) -> io::Result<TcpListener> {
        TcpListener::bind((Ipv4Addr::LOCALHOST, 0))
    }

    /// Reaches the server's loopback.
    fn dialer(&self) -> Dialer {
        Arc::new(TcpStream::connect)
    }

    /// Lets a part take over the server's outgoing TCP connections, and gives the server the variables that this
    /// takes. From then on, every host name resolves. Returns false where the server has the real network.
    fn intercept(
        &mut self,
        _interceptor: Arc<dyn Interceptor>,
        _variables: &[(String, String)],
    ) -> io::Result<bool> {
        Ok(false)
    }

    /// Adds to [`Launch::parts_env`].
    fn set_variable(&mut self, name: &str, value: &str);

    /// Lets a launcher download and build the server.
    fn provision(&mut self) -> Result<()> {
        Ok(())
    }

    fn spawn(&mut self) -> io::Result<Process>;

    /// Holds for the coming resets and starts. The first [`Start::Quick`] takes the last server as the model of quick ones.
    fn set_start(&mut self, _start: Start) {}

    /// Past this time, [`Self::spawn`] does not wait for a fork server.
    fn give_up_at(&mut self, _time: Option<Instant>) {}

    /// Takes the next best way from now on, since a quick start has failed.
    fn distrust_quick_start(&mut self) {}

    fn wants_spare(&self) -> bool {
        false
    }

    /// Starts a server ahead of the next reset. For each of these paths, it gets the file that comes with it.
    fn start_spare(&mut self, _substitutes: Vec<(PathBuf, File)>) {}

    /// Whether the next [`Self::spawn`] gives the spare.
    fn is_spare_due(&self) -> bool {
        false
    }

    /// Starts another program on the server's files and network. What it does is no effect of the server's.
    fn spawn_service(&self, _command: Vec<String>, _env: Vec<(String, String)>) -> io::Result<Process> {
        Err(io::Error::other("services need a server that wallfacer starts"))
    }

    /// Lets the server connect to this port of its loopback, which no part then takes over.
    fn allow_port(&mut self, _port: u16) {}

    /// Whether some program of the user's listens on this port of the server's loopback.
    fn is_port_taken(&self, port: u16) -> bool {
        is_taken_on_host(port)
    }

    /// The programs run and the files touched since the last call of this.
    fn take_effects(&mut self) -> Vec<Effect> {
        Vec::new()
    }

    /// Makes the next reset renew the files. Until then, the server may not see what we added to scratch space.
    fn outdate_files(&mut self) {}

    /// Puts the files back as they were at the start.
    fn reset(&mut self) -> Result<Files>;

    fn warnings(&self) -> Vec<String> {
        Vec::new()
    }
}

/// Tries to bind, since a real service is to get no connection from us.
pub(super) fn is_taken_on_host(port: u16) -> bool {
    let is_in_use =
        |bound: io::Result<TcpListener>| bound.is_err_and(|error| error.kind() == io::ErrorKind::AddrInUse);
    is_in_use(TcpListener::bind((Ipv4Addr::LOCALHOST, port)))
        || is_in_use(TcpListener::bind((Ipv6Addr::LOCALHOST, port)))
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Start {
    /// Just as the user would start the server.
    #[default]
    Plain,
    /// As a fork or a spare, where that is safe.
    Quick,
}

/// What a reset did to the server's files.
#[derive(Clone, Copy, PartialEq)]
pub enum Files {
    /// Nothing had been written.
    Untouched,
    /// They were made anew, without whatever a part had added.
    Renewed,
}

/// Sets up the level that was asked for, or else the strongest that works, with a note for each that does not.
/// Drops the canaries unless the server is cut off from the network: with it, it needs its real keys.
pub fn choose(
    launch: &mut Launch,
    layout: &Layout,
    scratch: &Path,
    notes: &mut Vec<String>,
) -> Result<Box<dyn Sandbox>> {
    if launch.command.is_empty() {
        let is_unconfined = launch.level.is_none_or(|level| level == SandboxLevel::None);
        ensure!(is_unconfined, "only a server that wallfacer starts can be confined");
        launch.canaries.clear();
        return Ok(Box::new(NoSandbox { scratch: scratch.into() }));
    }
    if launch.allow_network {
        launch.canaries.clear();
    }
    for level in [SandboxLevel::Namespaces, SandboxLevel::Landlock] {
        if launch.level.is_none_or(|wanted| wanted == level) {
            match confine(level, launch, layout, scratch)
                .with_context(|| format!("the sandbox level `{level}` is not available"))
            {
                Err(error) if launch.level.is_none() => notes.push(format!("{error:#}")),
                outcome => return outcome,
            }
        }
    }
    launch.canaries.clear();
    Ok(Box::new(Copies::new(launch, layout, scratch, notes)?))
}

#[cfg(not(all(target_os = "linux", any(target_arch = "x86_64", target_arch = "aarch64"))))]
fn confine(_: SandboxLevel, _: &Launch, _: &Layout, _: &Path) -> Result<Box<dyn Sandbox>> {
    anyhow::bail!("it needs Linux on x86-64 or AArch64")
}

/// For a server that we do not start. It has the real files, and we cannot put them back.
struct NoSandbox {
    scratch: PathBuf,
}

impl Sandbox for NoSandbox {
    fn seen_as(&self, real: &Path) -> PathBuf {
        real.to_owned()
    }

    fn temporary_directory(&self) -> PathBuf {
        self.scratch.clone()
    }

    fn set_variable(&mut self, _: &str, _: &str) {}

    fn spawn(&mut self) -> io::Result<Process> {
        Err(io::Error::other("no command was given"))
    }

    fn reset(&mut self) -> Result<Files> {
        Ok(Files::Untouched)
    }
}
