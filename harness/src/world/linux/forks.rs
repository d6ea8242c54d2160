//! Our side of Python's fork server, which is `wallfacer_forks.py`.
//!
//! It is started by the server's own command and confined like any server, so a fork needs no confining. It has no
//! privilege: at a reset we change the files under it.

use std::fs::{self, File, OpenOptions};
use std::io::{self, ErrorKind, Read, Write};
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::fs::OpenOptionsExt;
use std::os::unix::net::UnixStream;
use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant};

use nix::fcntl::{FcntlArg, OFlag, fcntl};
use wallfacer_engine::model::effect::Effect;

use super::policy::Policy;
use super::supervisor::Supervision;
use super::{Confinement, Isolation, helper, launcher, tree};
use crate::interrupt;
use crate::world::Process;
use crate::world::sandbox::Sandbox;

/// Tells the probe what to do: see `wallfacer_imports.py`.
pub const VARIABLE: &str = "WALLFACER_IMPORTS";
const LARGEST_NOTES: u64 = 4 << 20;
const POLL_INTERVAL: Duration = Duration::from_millis(20);
const TIME_TO_FORK: Duration = Duration::from_secs(5);
/// What fits into any pipe.
const MAX_PRELUDE: usize = 4096;
/// The launchers that stay between us and the server, and whose ways with an exit status we know.
const LINGERING_LAUNCHERS: [&str; 2] = ["uv", "uvx"];

/// The libraries that a plain start imported, in a form that only the probe reads.
pub struct Imports {
    notes: Vec<u8>,
    /// How many of them are safe to import ahead, as far as is known.
    pub limit: usize,
}

impl Imports {
    /// What the process with this stdin has noted so far. `None` unless it is a Python server.
    pub fn noted(probe: &Path, stdin: u64) -> Option<Self> {
        let path = probe.join(format!("imports-{stdin}"));
        let file = OpenOptions::new().read(true).custom_flags(libc::O_NOFOLLOW | libc::O_NONBLOCK).open(path);
        let mut notes = Vec::new();
        file.ok()?.take(LARGEST_NOTES).read_to_end(&mut notes).ok()?;
        Some(Self { notes, limit: u32::MAX as usize })
    }

    fn publish(&self, probe: &Path) -> io::Result<()> {
        let path = probe.join("imports");
        // The server may have left a link there.
        let _ = fs::remove_file(&path);
        File::create_new(path)?.write_all(&self.notes)
    }
}

/// Why there is no fork server.
pub enum Refusal {
    /// Only this many of the imports are safe.
    Cut(usize),
    Unsafe,
}

impl From<io::Error> for Refusal {
    fn from(_: io::Error) -> Self {
        Self::Unsafe
    }
}

pub struct ForkServer {
    /// Dropping it ends every fork too.
    process: Process,
    socket: UnixStream,
    supervision: Arc<Supervision>,
    /// The processes from our reaper down to the one that forks.
    chain: Vec<i32>,
    is_behind_launcher: bool,
    /// What the launcher and the imports wrote to stdout and stderr. Each fork's begin with it.
    preludes: [Vec<u8>; 2],
    /// Whether the files have been renewed since it was last given them.
    pub has_old_files: bool,
    pub forks: usize,
}

impl Confinement {
    /// Takes as long as a plain start. Whatever comes of it, the server's files stay as they are.
    pub(super) fn start_fork_server(&self, imports: &Imports, probe: &Path) -> Result<ForkServer, Refusal> {
        imports.publish(probe)?;
        let (socket, its_end) = UnixStream::pair()?;
        let mut launch = self.launch.clone();
        let inode = rustix::fs::fstat(&its_end).map_err(io::Error::from)?.st_ino;
        launch.probe_env.push((VARIABLE.into(), format!("{inode} {}", imports.limit)));
        let mut policy = Policy { log: Arc::default(), redirect: None, ..self.policy.clone() };
        let files = self.files_apart(&mut policy).map_err(io::Error::other)?;
        if let Isolation::Landlock(_) = self.isolation {
            policy.writable = Some(vec![self.temporary_directory()]);
        }
        let supervision = Supervision::new(policy.clone(), None);
        let mut process =
            self.start_under(&launch, &supervision, files.as_ref(), OwnedFd::from(its_end).into())?;
        let timeout = Instant::now() + launch.start_timeout;
        let deadline = self.shortcuts.deadline.map_or(timeout, |deadline| deadline.min(timeout));
        let answer = await_answer(&socket, &mut process, deadline)?;
        if answer != "ready" {
            let limit = answer.strip_prefix("cut ").and_then(|limit| limit.parse().ok());
            return Err(limit.filter(|limit| *limit < imports.limit).map_or(Refusal::Unsafe, Refusal::Cut));
        }
        let has_launcher = launcher::find(&launch.command).is_some();
        let effects = policy.log().take_effects(&policy.top);
        if !effects.iter().all(|effect| need_not_be_repeated(effect, has_launcher)) {
            return Err(Refusal::Unsafe);
        }
        let (chain, is_behind_launcher) = chain_under(process.reaper_id()).ok_or(Refusal::Unsafe)?;
        let preludes = [written_to(&mut process.stdout)?, written_to(&mut process.stderr)?];
        Ok(ForkServer {
            process,
            socket,
            supervision,
            chain,
            is_behind_launcher,
            preludes,
            has_old_files: true,
            forks: 0,
        })
    }

    /// Starts a server on the current files.
    pub(super) fn fork(&self, server: &mut ForkServer) -> io::Result<Process> {
        if std::mem::take(&mut server.has_old_files)
            && let Isolation::Namespaces(namespaces, files) = &self.isolation
        {
            namespaces.hand_files_to(server.forker(), files)?;
        }
        server.supervision.hand_over_to(self.policy.clone());
        server.fork()
    }
}

impl ForkServer {
    fn forker(&self) -> i32 {
        self.chain[self.chain.len() - 1]
    }

    fn fork(&mut self) -> io::Result<Process> {
        let (mut lifeline, reapers_end) = UnixStream::pair()?;
        let ((its_stdin, stdin), (stdout, mut its_stdout), (stderr, mut its_stderr)) =
            (io::pipe()?, io::pipe()?, io::pipe()?);
        its_stdout.write_all(&self.preludes[0])?;
        its_stderr.write_all(&self.preludes[1])?;
        for descriptor in [reapers_end.into(), its_stdin.into(), its_stdout.into(), its_stderr.into()] {
            helper::send(self.socket.as_fd(), Ok(descriptor));
        }
        lifeline.set_read_timeout(Some(TIME_TO_FORK))?;
        lifeline.read_exact(&mut [0])?;
        let reaper = tree::children(self.forker()).pop().ok_or(ErrorKind::NotFound)?;
        self.forks += 1;
        Process::forked(
            reaper,
            lifeline,
            [stdin.into(), stdout.into(), stderr.into()],
            self.is_behind_launcher,
        )
    }

    /// Whether it runs, and nothing is left of its forks. A server can kill the reaper of a fork, unlike ours.
    pub fn is_clean(&mut self) -> bool {
        let reapers = tree::children(self.forker());
        let all = tree::descendants(self.chain[0], self.chain.len() + reapers.len());
        self.process.try_wait().is_none()
            && all.iter().all(|process| self.chain.contains(process) || reapers.contains(process))
    }
}

fn await_answer(mut socket: &UnixStream, process: &mut Process, deadline: Instant) -> io::Result<String> {
    let mut line = [0; 32];
    socket.set_read_timeout(Some(POLL_INTERVAL))?;
    loop {
        let is_over = process.try_wait().is_some() || Instant::now() > deadline || interrupt::requested();
        match socket.read(&mut line) {
            Ok(length) => return Ok(String::from_utf8_lossy(&line[..length]).trim().to_owned()),
            Err(error) if is_over => return Err(error),
            Err(_) => {}
        }
    }
}

/// What happens before the fork happens once, though a plain start would do it every time.
fn need_not_be_repeated(effect: &Effect, has_launcher: bool) -> bool {
    match effect {
        Effect::Ran { .. } | Effect::Opened { .. } => true,
        Effect::Changed { path, .. } | Effect::Refused { path } => {
            let is_launchers = |name: &str| ["uv", "pipx"].contains(&name) || name.ends_with(".lock");
            has_launcher && path.split('/').any(is_launchers)
        }
        _ => false,
    }
}

/// The processes from the reaper down, and whether a launcher is among them. `None` if something runs beside the
/// server, whose state no fork would reset, or waits for it, as a shell does with more to run.
fn chain_under(reaper: i32) -> Option<(Vec<i32>, bool)> {
    let mut chain = vec![reaper];
    loop {
        match tree::children(*chain.last()?)[..] {
            [] => break,
            [only] => chain.push(only),
            _ => return None,
        }
    }
    let program = |process: &i32| fs::read_link(format!("/proc/{process}/exe")).ok();
    let own = fs::read_link("/proc/self/exe").ok();
    let between: Vec<_> = chain[..chain.len() - 1].iter().map(program).filter(|it| *it != own).collect();
    let is_known = |path: &Path| LINGERING_LAUNCHERS.iter().any(|name| path.ends_with(name));
    between.iter().all(|path| path.as_deref().is_some_and(is_known)).then_some((chain, !between.is_empty()))
}

fn written_to(pipe: &mut Option<File>) -> io::Result<Vec<u8>> {
    let (pipe, mut written) = (pipe.as_mut().ok_or(ErrorKind::NotFound)?, Vec::new());
    fcntl(&*pipe, FcntlArg::F_SETFL(OFlag::O_NONBLOCK))?;
    // This ends with an error when the pipe is empty.
    let _ = pipe.take(MAX_PRELUDE as u64 + 1).read_to_end(&mut written);
    if written.len() > MAX_PRELUDE { Err(ErrorKind::FileTooLarge.into()) } else { Ok(written) }
}
