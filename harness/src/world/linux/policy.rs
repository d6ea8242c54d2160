//! Decides on each watched system call, and enters it in the effect log.
//!
//! The kernel enforces what it can: read-only mounts, Landlock and the network namespace. The policy closes
//! what they leave open, which is Unix sockets, FIFOs, file modes, and without namespaces UDP and signals.

use std::net::SocketAddr;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use nix::errno::Errno;
use nix::sys::statvfs::{FsFlags, statvfs};
use wallfacer_engine::model::effect::Effect;
use wallfacer_engine::target::marker::{OUTSIDE_DIRECTORY, PLAIN_NAME, stand_in_at};

use super::caller::{Address, Caller, tidy, under};
use super::effect_log::EffectLog;
use super::mounts::DEVICES;
use super::redirect::{self, Handover, Redirect};
use super::syscalls::{Links, Place, Shape, WRITING};
use super::tree;
use crate::world::container;

/// From here up, the kernel hands ports to servers that ask for any.
const FIRST_EPHEMERAL_PORT: u16 = 32768;

type Verdict = Result<(), Errno>;

#[derive(Clone)]
pub struct Policy {
    /// The path by which we reach the server's `/`.
    pub top: PathBuf,
    /// Where writes may go. `None` when the server has mounts of its own, and they decide.
    pub writable: Option<Vec<PathBuf>>,
    pub shared: Vec<PathBuf>,
    /// Reads are recorded at paths that begin with one of these.
    pub observed: Vec<String>,
    pub online: bool,
    /// Our listener's port and the server's.
    pub ports: Vec<u16>,
    pub log: Arc<Mutex<EffectLog>>,
    /// Set once a part takes over connections.
    pub redirect: Option<Arc<Redirect>>,
}

/// What a call that changes a path needs to find there.
#[derive(Clone, Copy, PartialEq)]
enum Needs {
    Nothing,
    Absence,
    Presence,
}

impl Policy {
    pub fn log(&self) -> MutexGuard<'_, EffectLog> {
        self.log.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn has_namespaces(&self) -> bool {
        self.writable.is_none()
    }

    /// The socket that answers a call, if a part is to have the connection. Such a call is not judged.
    pub fn handover(&self, shape: Shape, caller: &Caller) -> Option<Handover> {
        let redirect = self.redirect.as_ref().filter(|_| !self.online)?;
        let (family, kind) = (caller.arguments[0] as i32, caller.arguments[1] as i32 & 0xF);
        match (shape, family, kind) {
            (Shape::Socket, libc::AF_INET | libc::AF_INET6, libc::SOCK_DGRAM) if !self.has_namespaces() => {
                redirect::dead_end(caller)
            }
            (Shape::Connect, ..) => match caller.address()? {
                Address::Internet(address)
                    if address.port() != 0 && !self.is_served_inside(caller, address) =>
                {
                    redirect.connect(caller, address)
                }
                Address::Unix(path) => redirect.connect_to_file(caller, &path),
                _ => None,
            },
            _ => None,
        }
    }

    fn is_served_inside(&self, caller: &Caller, address: SocketAddr) -> bool {
        let (is_local, port) = (address.ip().is_loopback() || address.ip().is_unspecified(), address.port());
        let is_known = self.ports.contains(&port) || self.log().own_ports.contains(&port);
        is_local && (is_known || (self.is_inside(address) && redirect::is_listening(caller, port)))
    }

    pub fn judge(&self, shape: Shape, caller: &Caller) -> Verdict {
        let after_path = |place: Place| caller.arguments[place.path.map_or(0, |index| index + 1)];
        match shape {
            Shape::Open(place) | Shape::OpenByStruct(place) => {
                self.open(caller, place, caller.open_flags(shape).ok_or(Errno::EFAULT)?)
            }
            Shape::Execute(place) => {
                // A search of `PATH` tries each directory in turn.
                let exists = |path: &PathBuf| self.exists(&caller.resolve(&self.top, path, true));
                if let Some(program) = caller.path(place).filter(exists) {
                    let arguments = caller.program_arguments(after_path(place));
                    let (program, mut log) = (tidy(&program).display().to_string(), self.log());
                    if let Some(engine) = container::engine(&program, &arguments).filter(|_| log.is_starting)
                    {
                        log.refused_container = Some(engine);
                        return Err(Errno::EACCES);
                    }
                    log.record(Effect::Ran { program, arguments });
                } else {
                    self.look(caller, place);
                }
                Ok(())
            }
            Shape::Look(place) => {
                self.look(caller, place);
                Ok(())
            }
            Shape::Create(place) => self.change(self.locate(caller, place, false)?, Needs::Absence),
            Shape::Remove(place) => self.change(self.locate(caller, place, false)?, Needs::Presence),
            Shape::Rename(from, to) => {
                self.change(self.locate(caller, from, false)?, Needs::Presence)?;
                self.change(self.locate(caller, to, false)?, Needs::Nothing)
            }
            Shape::Truncate(place) => self.change(self.locate(caller, place, true)?, Needs::Nothing),
            Shape::Retouch(place, links) => {
                let follow = match links {
                    Links::Followed => true,
                    Links::NotFollowed => false,
                    Links::ByFlags(index) => caller.arguments[index] & libc::AT_SYMLINK_NOFOLLOW as u64 == 0,
                };
                self.permit_write(&self.locate(caller, place, follow)?, Needs::Presence)
            }
            Shape::Socket => self.socket(caller.arguments[0] as i32, caller.arguments[1] as i32 & 0xF),
            Shape::Bind => match caller.address() {
                Some(Address::Unix(path)) => {
                    self.permit_write(&caller.resolve(&self.top, &path, false), Needs::Absence)
                }
                Some(Address::Internet(address)) if !self.log().own_ports.contains(&address.port()) => {
                    self.log().own_ports.push(address.port());
                    Ok(())
                }
                _ => Ok(()),
            },
            Shape::Connect => self.connect(caller),
            Shape::Signal(index) => {
                tree::permit_signal(caller.thread.as_raw(), caller.arguments[index] as i32)
            }
        }
    }

    fn locate(&self, caller: &Caller, place: Place, follow: bool) -> Result<PathBuf, Errno> {
        Ok(caller.resolve(&self.top, &caller.path(place).ok_or(Errno::EFAULT)?, follow))
    }

    fn exists(&self, path: &Path) -> bool {
        under(&self.top, path).symlink_metadata().is_ok()
    }

    fn open(&self, caller: &Caller, place: Place, flags: u64) -> Verdict {
        if flags & WRITING != 0 {
            let exclusive = flags & libc::O_EXCL as u64 != 0 && flags & libc::O_CREAT as u64 != 0;
            let path = self.locate(caller, place, !exclusive && flags & libc::O_NOFOLLOW as u64 == 0)?;
            if DEVICES.iter().any(|device| path == Path::new(device)) {
                return Ok(());
            }
            self.observe(&path);
            return self.change(
                path,
                if flags & libc::O_CREAT as u64 == 0 { Needs::Presence } else { Needs::Nothing },
            );
        }
        if let Some(path) = caller.path(place) {
            self.observe(&tidy(&path));
        }
        Ok(())
    }

    fn look(&self, caller: &Caller, place: Place) {
        if let Some(path) = caller.path(place).filter(|path| is_telling(&path.to_string_lossy())) {
            self.observe(&tidy(&path));
        }
    }

    fn observe(&self, path: &Path) {
        let path = path.to_string_lossy();
        if is_telling(&path)
            || path.contains(OUTSIDE_DIRECTORY)
            || self.observed.iter().any(|observed| path.starts_with(observed))
        {
            self.log().record(Effect::Opened { path: path.into_owned() });
        }
    }

    fn change(&self, path: PathBuf, needs: Needs) -> Verdict {
        self.permit_write(&path, needs)?;
        if !self.is_shared(&path) && !is_anonymous(&path) && !is_bytecode(&path) {
            self.log().touch(&self.top, path);
        }
        Ok(())
    }

    fn permit_write(&self, path: &Path, needs: Needs) -> Verdict {
        if self.is_shared(path) || is_anonymous(path) {
            return Ok(());
        }
        if self.is_writable(path) {
            self.log().is_dirty |= !is_bytecode(path);
            return Ok(());
        }
        // Programs such as `mkdir -p` rely on the error that they would have got anyway.
        match (needs, self.exists(path)) {
            (Needs::Absence, true) => return Err(Errno::EEXIST),
            (Needs::Presence, false) => return Err(Errno::ENOENT),
            _ if path.parent().is_some_and(|parent| !self.exists(parent)) => return Err(Errno::ENOENT),
            _ => {}
        }
        if !is_bytecode(path) {
            let (path, mut log) = (path.display().to_string(), self.log());
            log.refused_writes.add(&path);
            log.record(Effect::Refused { path });
        }
        Err(Errno::EACCES)
    }

    fn is_shared(&self, path: &Path) -> bool {
        self.shared.iter().any(|shared| path.starts_with(shared))
    }

    fn is_writable(&self, path: &Path) -> bool {
        match &self.writable {
            Some(writable) => writable.iter().any(|directory| path.starts_with(directory)),
            None => {
                // A symlink that was not followed belongs to its directory, wherever it leads.
                let places = path.ancestors().map(|place| under(&self.top, place));
                let mount = places
                    .skip(usize::from(under(&self.top, path).is_symlink()))
                    .find_map(|it| statvfs(&it).ok());
                mount.is_some_and(|mount| !mount.flags().contains(FsFlags::ST_RDONLY))
            }
        }
    }

    fn socket(&self, family: i32, kind: i32) -> Verdict {
        match family {
            _ if self.online => Ok(()),
            libc::AF_NETLINK => Ok(()),
            // A datagram names its receiver without `connect`.
            libc::AF_UNIX if kind == libc::SOCK_STREAM || kind == libc::SOCK_SEQPACKET => Ok(()),
            libc::AF_INET | libc::AF_INET6 if kind == libc::SOCK_STREAM || self.has_namespaces() => Ok(()),
            libc::AF_INET | libc::AF_INET6 => self.dial("UDP, as for a name lookup".into(), false),
            _ => Err(Errno::EACCES),
        }
    }

    fn connect(&self, caller: &Caller) -> Verdict {
        match caller.address().ok_or(Errno::EFAULT)? {
            Address::Local => Ok(()),
            Address::Abstract(name) => self.dial(name, self.has_namespaces()),
            Address::Unix(path) => {
                let path = caller.resolve(&self.top, &path, true);
                if !self.exists(&path) {
                    return Err(Errno::ENOENT);
                }
                self.dial(path.display().to_string(), self.is_shared(&path) || self.is_writable(&path))
            }
            // The C library connects UDP sockets to port 0 only to sort addresses.
            Address::Internet(address) if address.port() == 0 => Ok(()),
            Address::Internet(address) => {
                let named = self
                    .redirect
                    .as_ref()
                    .map_or(address.to_string(), |it| it.destination(address).to_string());
                let verdict = self.dial(named, self.is_inside(address));
                // The namespace gives the more natural error.
                if self.has_namespaces() { Ok(()) } else { verdict }
            }
        }
    }

    fn is_inside(&self, address: SocketAddr) -> bool {
        let port = address.port();
        // A server that bound port 0 got one that we do not know.
        let is_own = || {
            self.log().own_ports.iter().any(|own| *own == port || (*own == 0 && port >= FIRST_EPHEMERAL_PORT))
        };
        (address.ip().is_loopback() || address.ip().is_unspecified())
            && (self.ports.contains(&port) || (self.has_namespaces() && is_own()))
    }

    fn dial(&self, address: String, stays_inside: bool) -> Verdict {
        let blocked = !stays_inside && !self.online;
        let mut log = self.log();
        if blocked {
            log.blocked_connections.add(&address);
        }
        log.record(Effect::Dialed { address, blocked });
        if blocked { Err(Errno::EACCES) } else { Ok(()) }
    }
}

/// Whether the path shows where the server looks for a name or for a program.
fn is_telling(path: &str) -> bool {
    path.contains(PLAIN_NAME) || stand_in_at(path).is_some()
}

/// A pipe, socket or memory file that the server already holds, as when it opens `/dev/stderr`.
fn is_anonymous(path: &Path) -> bool {
    (path.starts_with("/proc") && path.parent().is_some_and(|parent| parent.ends_with("fd")))
        || (path.parent() == Some(Path::new("/")) && path.to_string_lossy().starts_with("/memfd:"))
}

/// Python writes these whenever it can, and goes on when it cannot.
fn is_bytecode(path: &Path) -> bool {
    path.iter().any(|name| name == "__pycache__")
}
