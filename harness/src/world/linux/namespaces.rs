//! The `namespaces` level.
//!
//! The user and network namespaces last as long as the sandbox. A mount namespace lasts until the next reset,
//! and each server gets its own for process ids and IPC. Only descriptors and our own forks hold any of them,
//! so nothing is left to clean up.

#![allow(unsafe_code)]

use std::ffi::CStr;
use std::fs::{self, File};
use std::io;
use std::net::{Ipv4Addr, SocketAddr, TcpListener, TcpStream};
use std::os::fd::{AsRawFd, BorrowedFd, OwnedFd};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::{Arc, Mutex, PoisonError};

use anyhow::{Context, Result};
use nix::errno::Errno;
use nix::fcntl::{self, OFlag};
use nix::mount::{MsFlags, mount};
use nix::sched::{CloneFlags, setns, unshare};
use nix::sys::socket::{self, AddressFamily, Backlog, SockFlag, SockType, SockaddrStorage};
use nix::sys::stat::Mode;
use nix::sys::wait::waitpid;
use nix::unistd::{ForkResult, chdir, fork, getegid, geteuid, read};

use super::helper::{self, Helper};
use super::mounts::{self, MountPoints, Plan, Site};
use super::sys;
use crate::interrupt::exit_now;
use crate::transport::Dialer;
use crate::world::layout::Layout;
use crate::world::reaper;

// What the holder can be asked for.
const SET_UP: u8 = 0;
const IPV4_SOCKET: u8 = 4;
const IPV6_SOCKET: u8 = 6;

pub struct Namespaces {
    /// A fork that holds the namespaces open, and makes our sockets in the network one.
    holder: Arc<Mutex<Helper>>,
    user: Arc<OwnedFd>,
    network: Arc<OwnedFd>,
    /// The real mounts, and the layer that resets spare.
    base_mounts: OwnedFd,
    site: Site,
}

/// One state of the server's files.
pub struct FileSystem {
    mounts: Arc<OwnedFd>,
    root: OwnedFd,
}

impl FileSystem {
    /// The server's `/`, for us.
    pub fn root(&self) -> PathBuf {
        format!("/proc/self/fd/{}", self.root.as_raw_fd()).into()
    }
}

impl Namespaces {
    pub fn new(layout: &Layout, scratch: &Path) -> Result<Self> {
        let points = MountPoints { fleeting: scratch.join("fleeting"), kept: scratch.join("layers") };
        fs::create_dir_all(&points.fleeting)?;
        fs::create_dir_all(&points.kept)?;
        let kept = mounts::text(&points.kept);
        // SAFETY: `hold` is async-signal-safe.
        let holder = unsafe { Helper::start(|socket| hold(socket, &kept)) }?;
        let user = holder.receive().context("user namespaces are not allowed")?;
        let process = PathBuf::from(format!("/proc/{}", holder.id));
        map_identities(&process).context("cannot map ids into a user namespace")?;
        let network = holder.ask(SET_UP).context("a user namespace gives no right to mount")?;
        let mut landmarks = layout.landmarks();
        landmarks.extend([scratch.into(), "/tmp".into()]);
        Ok(Self {
            holder: Arc::new(Mutex::new(holder)),
            user: Arc::new(user),
            network: Arc::new(network),
            base_mounts: File::open(process.join("ns/mnt"))?.into(),
            site: Site { points, landmarks, shared: layout.shared.clone() },
        })
    }

    /// To the server, our mount point is an empty directory like any other.
    pub fn temporary_directory(&self) -> PathBuf {
        self.site.points.fleeting.clone()
    }

    pub fn fresh_files(&self, keep_writes: bool) -> Result<FileSystem> {
        let plan = Plan::new(&self.site, keep_writes)?;
        let build = || {
            setns(&self.user, CloneFlags::CLONE_NEWUSER)?;
            setns(&self.base_mounts, CloneFlags::CLONE_NEWNS)?;
            unshare(CloneFlags::CLONE_NEWNS)?;
            plan.carry_out()?;
            open(c"/proc/self/ns/mnt")
        };
        // SAFETY: `build`, `open` and `send` are async-signal-safe.
        let builder = unsafe {
            Helper::start(|socket| {
                helper::send(socket, build());
                helper::send(socket, open(c"/"));
            })
        }?;
        let mounts = builder.receive().context("cannot mount the server's file system")?;
        Ok(FileSystem { mounts: Arc::new(mounts), root: builder.receive()? })
    }

    /// Changes the files under a process that is running. It keeps its `/proc`, and must enter its directory anew.
    pub fn hand_files_to(&self, process: i32, files: &FileSystem) -> io::Result<()> {
        let its_mounts = File::open(format!("/proc/{process}/ns/mnt"))?;
        let change = || {
            setns(&self.user, CloneFlags::CLONE_NEWUSER)?;
            setns(&files.mounts, CloneFlags::CLONE_NEWNS)?;
            let new_root = sys::copy_mounts(c"/")?;
            setns(&its_mounts, CloneFlags::CLONE_NEWNS)?;
            let processes = sys::copy_mounts(c"/proc")?;
            // Any directory would do, and this is one that no server can remove.
            sys::attach_mounts(&new_root, c"/proc")?;
            sys::attach_mounts(&processes, c"/proc/proc")?;
            mounts::enter(c"/proc")?;
            open(c"/")
        };
        // SAFETY: `change` and `send` are async-signal-safe.
        unsafe { Helper::start(|socket| helper::send(socket, change())) }?.receive().map(drop)
    }

    /// Makes the command's reaper the first process of a new PID namespace inside these.
    pub fn enter(&self, command: &mut Command, files: &FileSystem, cwd: &Path, online: bool) {
        let (user, network, mounts) = (self.user.clone(), self.network.clone(), files.mounts.clone());
        let cwd = mounts::text(cwd);
        let enter = move || {
            setns(&user, CloneFlags::CLONE_NEWUSER)?;
            setns(&mounts, CloneFlags::CLONE_NEWNS)?;
            if !online {
                setns(&network, CloneFlags::CLONE_NEWNET)?;
            }
            unshare(CloneFlags::CLONE_NEWNS | CloneFlags::CLONE_NEWPID | CloneFlags::CLONE_NEWIPC)?;
            reaper::detach();
            // SAFETY: both sides stay async-signal-safe, and the parent never returns.
            if let ForkResult::Parent { child } = unsafe { fork() }? {
                reaper::close_all();
                let _ = waitpid(child, None);
                exit_now(0);
            }
            // Read-only, because root may write to `/proc/sys` without any capability.
            let flags = MsFlags::MS_RDONLY | MsFlags::MS_NOSUID | MsFlags::MS_NODEV | MsFlags::MS_NOEXEC;
            mount(Some(c"proc"), c"/proc", Some(c"proc"), flags, None::<&CStr>)?;
            Ok(chdir(cwd.as_c_str())?)
        };
        // SAFETY: `enter` makes only system calls, on strings made beforehand.
        unsafe { command.pre_exec(enter) };
    }

    pub fn listen(&self) -> io::Result<TcpListener> {
        let address = SocketAddr::from((Ipv4Addr::LOCALHOST, 0));
        let listener = socket_for(&self.holder, address)?;
        socket::bind(listener.as_raw_fd(), &SockaddrStorage::from(address))?;
        socket::listen(&listener, Backlog::MAXCONN)?;
        Ok(listener.into())
    }

    pub fn dialer(&self) -> Dialer {
        let holder = self.holder.clone();
        Arc::new(move |address| {
            let stream = socket_for(&holder, address)?;
            loop {
                match socket::connect(stream.as_raw_fd(), &SockaddrStorage::from(address)) {
                    Err(Errno::EINTR) => {}
                    Ok(()) | Err(Errno::EISCONN) => return Ok(TcpStream::from(stream)),
                    Err(error) => return Err(error.into()),
                }
            }
        })
    }
}

fn socket_for(holder: &Mutex<Helper>, address: SocketAddr) -> io::Result<OwnedFd> {
    let request = if address.is_ipv4() { IPV4_SOCKET } else { IPV6_SOCKET };
    holder.lock().unwrap_or_else(PoisonError::into_inner).ask(request)
}

/// Everyone keeps their id: all users if we may map them, else only ours.
fn map_identities(process: &Path) -> io::Result<()> {
    for (file, own) in [("uid_map", geteuid().as_raw()), ("gid_map", getegid().as_raw())] {
        let ranges = fs::read_to_string(Path::new("/proc/self").join(file))?;
        let fields: Vec<&str> = ranges.split_whitespace().collect();
        let all: String =
            fields.chunks_exact(3).map(|range| format!("{0} {0} {1}\n", range[0], range[2])).collect();
        if !geteuid().is_root() || fs::write(process.join(file), all).is_err() {
            fs::write(process.join("setgroups"), "deny")?;
            fs::write(process.join(file), format!("{own} {own} 1"))?;
        }
    }
    Ok(())
}

/// The whole life of the holder.
fn hold(socket: BorrowedFd, kept: &CStr) {
    let socket = reaper::keep_only(socket);
    let flags = CloneFlags::CLONE_NEWUSER | CloneFlags::CLONE_NEWNS | CloneFlags::CLONE_NEWNET;
    helper::send(socket, unshare(flags).and_then(|()| open(c"/proc/self/ns/user")));
    let mut request = [0];
    while read(socket, &mut request) == Ok(1) {
        let answer = match request[0] {
            SET_UP => set_up(kept),
            IPV4_SOCKET => stream_socket(AddressFamily::Inet),
            _ => stream_socket(AddressFamily::Inet6),
        };
        helper::send(socket, answer);
    }
}

/// Returns the network namespace.
fn set_up(kept: &CStr) -> nix::Result<OwnedFd> {
    mount(None::<&CStr>, c"/", None::<&CStr>, MsFlags::MS_REC | MsFlags::MS_PRIVATE, None::<&CStr>)?;
    mounts::mount_new(c"tmpfs", kept, c"size=50%")?;
    sys::bring_up_loopback(&stream_socket(AddressFamily::Inet)?)?;
    open(c"/proc/self/ns/net")
}

fn stream_socket(family: AddressFamily) -> nix::Result<OwnedFd> {
    socket::socket(family, SockType::Stream, SockFlag::empty(), None)
}

fn open(path: &CStr) -> nix::Result<OwnedFd> {
    fcntl::open(path, OFlag::O_RDONLY, Mode::empty())
}
