//! A server that is started ahead of the reset after which it is needed.
//!
//! It loads its code beside the server that is being tested. The supervisor holds it at the first system call by
//! which either could notice the other, and lets it go on once it is the server.

use std::fs::{self, File, OpenOptions};
use std::io;
use std::os::fd::AsRawFd;
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::sync::Arc;

use super::caller::{Address, Caller, tidy, under};
use super::namespaces::FileSystem;
use super::policy::Policy;
use super::redirect::Handover;
use super::supervisor::Supervision;
use super::syscalls::{Place, Shape, WRITING};
use super::{Confinement, Isolation, tree};
use crate::world::Process;
use crate::world::layout::is_code;

pub struct Spare {
    process: Option<Process>,
    supervision: Arc<Supervision>,
    /// At the `namespaces` level, the files that it runs on. The reset makes them the server's.
    pub files: Option<FileSystem>,
}

/// Decides how far a spare may go.
pub struct Gate {
    /// Files of the probe, each with the one that the spare gets in its place.
    substitutes: Vec<(PathBuf, File)>,
    /// At the `landlock` level, the top of the mirror and the working directory in it.
    mirror: Option<(PathBuf, PathBuf)>,
    code_files: usize,
    /// The spare is held before it opens this many files of code.
    code_limit: Option<usize>,
    has_dialed: bool,
}

pub enum Passage {
    Free,
    Held,
    Substituted(Handover),
}

impl Confinement {
    pub(super) fn start_spare_with(
        &self,
        substitutes: Vec<(PathBuf, File)>,
        code_limit: Option<usize>,
    ) -> io::Result<Spare> {
        let mut launch = self.launch.clone();
        // Node reads this from 22.1 on.
        if let Some(probe) = launch.probe.as_ref().filter(|_| launch.variable("NODE_COMPILE_CACHE").is_none())
        {
            let cache = probe.join("compile-cache").display().to_string();
            launch.probe_env.push(("NODE_COMPILE_CACHE".into(), cache));
        }
        let mut policy = Policy { log: Arc::default(), ..self.policy.clone() };
        let files = self.files_apart(&mut policy).map_err(io::Error::other)?;
        let mirror = match &self.isolation {
            Isolation::Landlock(mirror) => Some((mirror.top.clone(), launch.cwd.clone())),
            Isolation::Namespaces(..) => None,
        };
        let gate = Gate { substitutes, mirror, code_files: 0, code_limit, has_dialed: false };
        let supervision = Supervision::new(policy, Some(gate));
        let mut process = self.start_under(&launch, &supervision, files.as_ref(), Stdio::piped())?;
        self.enforce_limits(&mut process)?;
        Ok(Spare { process: Some(process), supervision, files })
    }
}

impl Spare {
    /// Keeps it from making any watched call for as long as the result lives.
    pub fn pause(&self) -> impl Sized {
        self.supervision.state()
    }

    /// If it has tried to connect, the limit that holds the next spare before that. A client's timeout would run
    /// while it is held, so this one is of no use.
    pub fn limit_for_the_next(&self) -> Option<usize> {
        let state = self.supervision.state();
        state.gate.as_ref().filter(|gate| gate.has_dialed).map(|gate| gate.code_files)
    }

    /// Whether it runs, and in a directory that a reset leaves in place.
    pub fn is_sound(&mut self) -> bool {
        let mirror = self.supervision.state().gate.as_ref().and_then(|gate| gate.mirror.clone());
        let is_astray = |process: &i32| {
            let place = fs::read_link(format!("/proc/{process}/cwd")).unwrap_or_default();
            mirror.as_ref().is_some_and(|(top, cwd)| place.starts_with(top) && !cwd.starts_with(&place))
        };
        self.process.as_mut().is_some_and(|process| {
            process.try_wait().is_none() && !tree::descendants(process.reaper_id(), 64).iter().any(is_astray)
        })
    }

    /// Makes it the server.
    pub fn release(mut self, policy: Policy) -> Option<Process> {
        self.supervision.hand_over_to(policy);
        self.process.take()
    }
}

impl Drop for Spare {
    fn drop(&mut self) {
        // In this order, so that a call that was held is never made.
        self.process = None;
        self.supervision.open_gate();
    }
}

impl Gate {
    pub fn screen(&mut self, policy: &Policy, shape: Shape, caller: &Caller) -> Passage {
        let is_free = match shape {
            Shape::Open(place) | Shape::OpenByStruct(place) => {
                return self.open(policy, shape, place, caller);
            }
            Shape::Look(place) => caller.path(place).is_none_or(|path| self.is_settled(caller, &path, true)),
            Shape::Create(place)
            | Shape::Remove(place)
            | Shape::Truncate(place)
            | Shape::Retouch(place, _) => self.may_write(policy, caller, place),
            Shape::Rename(from, to) => {
                self.may_write(policy, caller, from) && self.may_write(policy, caller, to)
            }
            Shape::Bind => match caller.address() {
                Some(Address::Internet(address)) => address.port() == 0,
                address => matches!(address, Some(Address::Local)),
            },
            Shape::Connect => {
                // The C library looks for its cache daemon, and sorts addresses by connecting to port 0.
                let is_free = match caller.address() {
                    Some(Address::Internet(address)) => address.port() == 0,
                    Some(Address::Unix(path)) => path.ends_with("nscd/socket"),
                    address => matches!(address, Some(Address::Local)),
                };
                self.has_dialed |= !is_free;
                is_free
            }
            Shape::Execute(_) | Shape::Socket | Shape::Signal(_) => true,
        };
        if is_free { Passage::Free } else { Passage::Held }
    }

    fn open(&mut self, policy: &Policy, shape: Shape, place: Place, caller: &Caller) -> Passage {
        let Some(path) = caller.path(place) else { return Passage::Free };
        let flags = caller.open_flags(shape).unwrap_or_default();
        if let Some((_, file)) = self.substitutes.iter().find(|(replaced, _)| *replaced == path) {
            return reopen(file, flags as i32).map_or(Passage::Held, Passage::Substituted);
        }
        let is_free = if flags & WRITING != 0 {
            self.may_write(policy, caller, place)
        } else {
            // The decoys are planted at the reset, and a listing would miss them.
            let name = tidy(&path).display().to_string();
            let is_in_a_root = policy.observed.iter().any(|observed| name.starts_with(observed));
            !(is_in_a_root && under(&policy.top, &path).is_dir()) && self.is_settled(caller, &path, false)
        };
        let is_code = is_code(&path) || path.extension().is_some_and(|extension| extension == "pyc");
        self.code_files += usize::from(is_code && flags & WRITING == 0);
        let is_at_its_limit = self.code_limit.is_some_and(|limit| self.code_files >= limit.max(1));
        if is_free && !is_at_its_limit { Passage::Free } else { Passage::Held }
    }

    fn may_write(&self, policy: &Policy, caller: &Caller, place: Place) -> bool {
        let Some((top, _)) = &self.mirror else { return true };
        // What lies elsewhere is shared, or else refused.
        caller.path(place).is_none_or(|path| !caller.resolve(&policy.top, &path, true).starts_with(top))
    }

    /// Whether the spare finds there now what it would find after the reset.
    fn is_settled(&self, caller: &Caller, path: &Path, only_looks: bool) -> bool {
        let Some((top, cwd)) = &self.mirror else { return true };
        let Ok(rest) = tidy(path).strip_prefix(top).map(Path::to_owned) else { return true };
        let (resolved, real) = (caller.resolve(Path::new("/"), path, true), Path::new("/").join(rest));
        let is_missing = |path: &Path| path.symlink_metadata().is_err();
        (!resolved.starts_with(top) && resolved == caller.resolve(Path::new("/"), &real, true))
            || (only_looks && cwd.starts_with(&resolved))
            || (is_missing(path) && is_missing(&real))
    }
}

/// With an offset and flags of its own.
fn reopen(file: &File, flags: i32) -> Option<Handover> {
    let path = format!("/proc/self/fd/{}", file.as_raw_fd());
    let file =
        OpenOptions::new().read(true).write(true).append(flags & libc::O_APPEND != 0).open(path).ok()?;
    Some(Handover { socket: file.into(), replaces: None, closes_on_exec: flags & libc::O_CLOEXEC != 0 })
}
