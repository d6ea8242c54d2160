//! Chooses how each server starts: as a fork, as a spare, or plainly. What fails gives way to the next.

use std::fs::File;
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;
use std::time::Instant;

use anyhow::Result;

use super::forks::{self, ForkServer, Imports, Refusal};
use super::spare::Spare;
use super::{Confinement, Isolation};
use crate::world::Process;
use crate::world::sandbox::{Files, Start};

/// Each costs up to a plain start.
const MAX_FAILURES: u32 = 3;
/// A fork server that is lost after this many forks has paid for itself, and does not count as a failure.
const PAYING_FORKS: usize = 4;

#[derive(Default)]
pub struct Shortcuts {
    way: Way,
    /// What the caller wants of the coming starts.
    start: Start,
    /// For the start of a fork server.
    pub deadline: Option<Instant>,
    failures: u32,
    has_been_reset: bool,
    starts_since_reset: usize,
}

enum Way {
    /// No shortcut has been asked for yet. With the inode of the last server's stdin.
    Learning(Option<u64>),
    Forks(Imports, Option<ForkServer>),
    Spares {
        spare: Option<Spare>,
        is_due: bool,
        code_limit: Option<usize>,
    },
    Plain,
}

impl Default for Way {
    fn default() -> Self {
        Self::Learning(None)
    }
}

impl Shortcuts {
    /// Ends what was started ahead.
    pub fn discard(&mut self) {
        match &mut self.way {
            Way::Forks(_, server) => *server = None,
            Way::Spares { spare, is_due, .. } => (*spare, *is_due) = (None, false),
            Way::Learning(_) | Way::Plain => {}
        }
    }

    pub fn is_spare_due(&self) -> bool {
        matches!(self.way, Way::Spares { is_due: true, .. })
    }

    /// A run that never resets pays for no spare.
    pub fn wants_spare(&self) -> bool {
        matches!(self.way, Way::Spares { spare: None, .. })
            && self.start == Start::Quick
            && self.has_been_reset
    }
}

impl Confinement {
    pub(super) fn choose_start(&mut self, start: Start) {
        self.shortcuts.start = start;
        if let (Way::Learning(stdin), Start::Quick) = (&self.shortcuts.way, start) {
            let imports = self
                .launch
                .probe
                .as_ref()
                .zip(*stdin)
                .and_then(|(probe, stdin)| Imports::noted(probe, stdin));
            self.shortcuts.way = imports.map_or_else(|| self.spares(), |imports| Way::Forks(imports, None));
        }
    }

    /// A spare would start before the services that it is to find running.
    fn spares(&self) -> Way {
        match self.launch.services.is_empty() {
            true => Way::Spares { spare: None, is_due: false, code_limit: None },
            false => Way::Plain,
        }
    }

    /// Adds to the failures of the present way. Enough of them end it.
    pub(super) fn note_failures(&mut self, count: u32) {
        self.shortcuts.failures += count;
        if self.shortcuts.failures >= MAX_FAILURES {
            self.shortcuts.failures = 0;
            self.shortcuts.way = match self.shortcuts.way {
                Way::Learning(stdin) => Way::Learning(stdin),
                Way::Forks(..) => self.spares(),
                Way::Spares { .. } | Way::Plain => Way::Plain,
            };
        }
    }

    pub(super) fn give_up_shortcut(&mut self) {
        self.note_failures(MAX_FAILURES);
    }

    pub(super) fn start_server(&mut self) -> io::Result<Process> {
        self.policy.log().is_starting = true;
        let quick = if self.shortcuts.start == Start::Quick { self.try_fork() } else { None };
        self.shortcuts.starts_since_reset += 1;
        if let Way::Spares { spare, is_due: is_due @ true, .. } = &mut self.shortcuts.way {
            *is_due = false;
            if let Some(process) = spare.take().and_then(|spare| spare.release(self.policy.clone())) {
                return Ok(process);
            }
        }
        let mut process = quick.map_or_else(|| self.start_plainly(), Ok)?;
        self.enforce_limits(&mut process)?;
        Ok(process)
    }

    fn start_plainly(&mut self) -> io::Result<Process> {
        let mut launch = self.launch.clone();
        if matches!(self.shortcuts.way, Way::Learning(_)) && launch.probe.is_some() {
            launch.probe_env.push((forks::VARIABLE.into(), "note".into()));
        }
        let process = self.start(&launch, self.policy.clone())?;
        if let Way::Learning(stdin) = &mut self.shortcuts.way {
            *stdin = process.stdin.as_ref().and_then(|pipe| Some(pipe.metadata().ok()?.ino()));
        }
        Ok(process)
    }

    /// The fork server is started in place of a plain start, so a server that starts only once pays nothing.
    fn try_fork(&mut self) -> Option<Process> {
        loop {
            let (mut imports, server) = match std::mem::take(&mut self.shortcuts.way) {
                Way::Forks(imports, server) if server.is_some() || self.can_give_first_files() => {
                    (imports, server)
                }
                other => {
                    self.shortcuts.way = other;
                    return None;
                }
            };
            let probe = self.launch.probe.clone().unwrap_or_default();
            let failures = match server.map_or_else(|| self.start_fork_server(&imports, &probe), Ok) {
                Ok(mut server) => match self.fork(&mut server) {
                    Ok(process) => {
                        self.shortcuts.way = Way::Forks(imports, Some(server));
                        return Some(process);
                    }
                    // Other sessions may run as its forks, so it stays until the reset.
                    Err(_) if self.shortcuts.starts_since_reset > 0 && server.forks > 0 => {
                        self.shortcuts.way = Way::Forks(imports, Some(server));
                        return None;
                    }
                    Err(_) => u32::from(server.forks < PAYING_FORKS),
                },
                Err(Refusal::Cut(limit)) => {
                    imports.limit = limit;
                    1
                }
                Err(Refusal::Unsafe) => MAX_FAILURES,
            };
            self.shortcuts.way = Way::Forks(imports, None);
            self.note_failures(failures);
        }
    }

    /// What a library reads as it is imported must be what a fresh server would find.
    fn can_give_first_files(&self) -> bool {
        self.policy.has_namespaces() || self.shortcuts.starts_since_reset == 0 || !self.policy.log().is_dirty
    }

    pub(super) fn start_spare_if_wanted(&mut self, substitutes: Vec<(PathBuf, File)>) {
        let Way::Spares { spare: None, code_limit, .. } = self.shortcuts.way else { return };
        match self.start_spare_with(substitutes, code_limit) {
            Ok(spare) => self.shortcuts.way = Way::Spares { spare: Some(spare), is_due: false, code_limit },
            Err(_) => self.note_failures(1),
        }
    }

    /// Puts the files back, and sees to it that whatever was started ahead finds them.
    pub(super) fn reset_files(&mut self) -> Result<Files> {
        (self.shortcuts.has_been_reset, self.shortcuts.starts_since_reset) = (true, 0);
        let mut way = std::mem::take(&mut self.shortcuts.way);
        let outcome = self.reset_files_for(&mut way);
        self.shortcuts.way = way;
        let (files, failures) = outcome?;
        self.note_failures(failures);
        Ok(files)
    }

    /// Also returns the number of failures that came to light.
    fn reset_files_for(&mut self, way: &mut Way) -> Result<(Files, u32)> {
        match way {
            Way::Forks(_, server) => {
                let lost = server.take_if(|server| !server.is_clean()).map(|lost| lost.forks);
                let files = self.renew_files_if_dirty()?;
                server.iter_mut().for_each(|server| server.has_old_files |= files == Files::Renewed);
                Ok((files, lost.is_some_and(|forks| forks < PAYING_FORKS).into()))
            }
            Way::Spares { spare, is_due, code_limit } => {
                // One that an earlier reset made ready and that never started has given away its files.
                spare.take_if(|_| *is_due);
                let next_limit = spare.as_ref().and_then(Spare::limit_for_the_next);
                *code_limit = next_limit.or(*code_limit);
                let has_failed = spare.take_if(|spare| next_limit.is_some() || !spare.is_sound()).is_some();
                *is_due = self.shortcuts.start == Start::Quick && spare.is_some();
                if *is_due {
                    self.shortcuts.failures = 0;
                }
                let its_files = spare.as_mut().filter(|_| *is_due).and_then(|spare| spare.files.take());
                if let (Some(its_files), Isolation::Namespaces(_, files)) = (its_files, &mut self.isolation) {
                    self.policy.top = its_files.root();
                    self.policy.log().is_dirty = false;
                    *files = its_files;
                    return Ok((Files::Renewed, 0));
                }
                let _paused = spare.as_ref().map(Spare::pause);
                Ok((self.renew_files_if_dirty()?, has_failed.into()))
            }
            Way::Learning(_) | Way::Plain => Ok((self.renew_files_if_dirty()?, 0)),
        }
    }

    fn renew_files_if_dirty(&mut self) -> Result<Files> {
        if !self.policy.log().is_dirty {
            return Ok(Files::Untouched);
        }
        self.renew_files(false)?;
        Ok(Files::Renewed)
    }
}
