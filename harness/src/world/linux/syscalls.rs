//! The system calls that the supervisor is asked about, and the seccomp filter that hands them over.

use std::os::fd::OwnedFd;

use libc::{c_long, sock_filter};

use super::sys;

/// Which arguments of a call name a file.
#[derive(Clone, Copy)]
pub struct Place {
    /// The descriptor that a relative path starts from. Without a path, it is the file.
    pub descriptor: Option<usize>,
    pub path: Option<usize>,
}

#[derive(Clone, Copy)]
pub enum Links {
    Followed,
    NotFollowed,
    /// This argument may hold `AT_SYMLINK_NOFOLLOW`.
    ByFlags(usize),
}

/// What a call does. Numbers are the positions of arguments.
#[derive(Clone, Copy)]
pub enum Shape {
    /// The flags follow the path.
    Open(Place),
    /// The same, with the flags first in a struct.
    OpenByStruct(Place),
    /// The argument vector follows the path.
    Execute(Place),
    /// Asks whether a file is there, or what it is.
    Look(Place),
    Create(Place),
    Remove(Place),
    Rename(Place, Place),
    Truncate(Place),
    /// Changes a mode, an owner, a time or an attribute.
    Retouch(Place, Links),
    Socket,
    Bind,
    Connect,
    /// Acts on the process, or with a negative number the group, in this argument.
    Signal(usize),
}

const fn path(index: usize) -> Place {
    Place { descriptor: None, path: Some(index) }
}

const fn at(index: usize) -> Place {
    Place { descriptor: Some(index), path: Some(index + 1) }
}

/// The flags with which opening a file can change it.
pub const WRITING: u64 = (libc::O_WRONLY | libc::O_RDWR | libc::O_CREAT | libc::O_TRUNC) as u64;
const DESCRIPTOR: Place = Place { descriptor: Some(0), path: None };
const SYS_FCHMODAT2: c_long = 452;
/// Later calls are refused as unknown, since some of them change files in ways that are not listed here.
const FIRST_UNKNOWN: u32 = 463;

const WATCHED: &[(c_long, Shape)] = &[
    (libc::SYS_openat, Shape::Open(at(0))),
    (libc::SYS_openat2, Shape::OpenByStruct(at(0))),
    (libc::SYS_execve, Shape::Execute(path(0))),
    (libc::SYS_execveat, Shape::Execute(at(0))),
    (libc::SYS_newfstatat, Shape::Look(at(0))),
    (libc::SYS_statx, Shape::Look(at(0))),
    (libc::SYS_faccessat, Shape::Look(at(0))),
    (libc::SYS_faccessat2, Shape::Look(at(0))),
    (libc::SYS_mkdirat, Shape::Create(at(0))),
    (libc::SYS_mknodat, Shape::Create(at(0))),
    (libc::SYS_symlinkat, Shape::Create(at(1))),
    (libc::SYS_linkat, Shape::Create(at(2))),
    (libc::SYS_unlinkat, Shape::Remove(at(0))),
    (libc::SYS_renameat, Shape::Rename(at(0), at(2))),
    (libc::SYS_renameat2, Shape::Rename(at(0), at(2))),
    (libc::SYS_truncate, Shape::Truncate(path(0))),
    (libc::SYS_fchmod, Shape::Retouch(DESCRIPTOR, Links::Followed)),
    (libc::SYS_fchmodat, Shape::Retouch(at(0), Links::Followed)),
    (SYS_FCHMODAT2, Shape::Retouch(at(0), Links::ByFlags(3))),
    (libc::SYS_fchown, Shape::Retouch(DESCRIPTOR, Links::Followed)),
    (libc::SYS_fchownat, Shape::Retouch(at(0), Links::ByFlags(4))),
    (libc::SYS_utimensat, Shape::Retouch(at(0), Links::ByFlags(3))),
    (libc::SYS_setxattr, Shape::Retouch(path(0), Links::Followed)),
    (libc::SYS_lsetxattr, Shape::Retouch(path(0), Links::NotFollowed)),
    (libc::SYS_fsetxattr, Shape::Retouch(DESCRIPTOR, Links::Followed)),
    (libc::SYS_removexattr, Shape::Retouch(path(0), Links::Followed)),
    (libc::SYS_lremovexattr, Shape::Retouch(path(0), Links::NotFollowed)),
    (libc::SYS_fremovexattr, Shape::Retouch(DESCRIPTOR, Links::Followed)),
    (libc::SYS_socket, Shape::Socket),
    (libc::SYS_socketpair, Shape::Socket),
    (libc::SYS_bind, Shape::Bind),
    (libc::SYS_connect, Shape::Connect),
];

/// The older forms, which newer architectures never had.
#[cfg(target_arch = "x86_64")]
const WATCHED_LEGACY: &[(c_long, Shape)] = &[
    (libc::SYS_open, Shape::Open(path(0))),
    (libc::SYS_stat, Shape::Look(path(0))),
    (libc::SYS_lstat, Shape::Look(path(0))),
    (libc::SYS_access, Shape::Look(path(0))),
    (libc::SYS_creat, Shape::Truncate(path(0))),
    (libc::SYS_mkdir, Shape::Create(path(0))),
    (libc::SYS_mknod, Shape::Create(path(0))),
    (libc::SYS_symlink, Shape::Create(path(1))),
    (libc::SYS_link, Shape::Create(path(1))),
    (libc::SYS_unlink, Shape::Remove(path(0))),
    (libc::SYS_rmdir, Shape::Remove(path(0))),
    (libc::SYS_rename, Shape::Rename(path(0), path(1))),
    (libc::SYS_chmod, Shape::Retouch(path(0), Links::Followed)),
    (libc::SYS_chown, Shape::Retouch(path(0), Links::Followed)),
    (libc::SYS_lchown, Shape::Retouch(path(0), Links::NotFollowed)),
    (libc::SYS_utime, Shape::Retouch(path(0), Links::Followed)),
    (libc::SYS_utimes, Shape::Retouch(path(0), Links::Followed)),
    (libc::SYS_futimesat, Shape::Retouch(at(0), Links::Followed)),
];
#[cfg(not(target_arch = "x86_64"))]
const WATCHED_LEGACY: &[(c_long, Shape)] = &[];

/// Needed only where the server shares process ids with the user's other programs.
const WATCHED_AMONG_OTHERS: &[(c_long, Shape)] = &[
    (libc::SYS_kill, Shape::Signal(0)),
    (libc::SYS_tkill, Shape::Signal(0)),
    (libc::SYS_tgkill, Shape::Signal(0)),
    (libc::SYS_rt_sigqueueinfo, Shape::Signal(0)),
    (libc::SYS_rt_tgsigqueueinfo, Shape::Signal(0)),
    (libc::SYS_pidfd_open, Shape::Signal(0)),
    (libc::SYS_prlimit64, Shape::Signal(0)),
    (libc::SYS_sched_setaffinity, Shape::Signal(0)),
    (libc::SYS_setpriority, Shape::Signal(1)),
];

/// io_uring goes around the filter, and the user's keyrings are in no namespace.
const REFUSED: &[c_long] =
    &[libc::SYS_io_uring_setup, libc::SYS_keyctl, libc::SYS_add_key, libc::SYS_request_key];
/// System V and POSIX IPC, which reach other programs when there is no IPC namespace.
const REFUSED_AMONG_OTHERS: &[c_long] = &[
    libc::SYS_shmat,
    libc::SYS_shmctl,
    libc::SYS_shmget,
    libc::SYS_semctl,
    libc::SYS_semget,
    libc::SYS_semop,
    libc::SYS_semtimedop,
    libc::SYS_msgctl,
    libc::SYS_msgget,
    libc::SYS_msgrcv,
    libc::SYS_msgsnd,
    libc::SYS_mq_open,
    libc::SYS_mq_unlink,
];

const AUDIT_ARCHITECTURE: u32 = if cfg!(target_arch = "x86_64") { 0xC000_003E } else { 0xC000_00B7 };
const FS_IOC_FSSETXATTR: u32 = 0x401C_5820;

fn watched(among_others: bool) -> impl Iterator<Item = &'static (c_long, Shape)> {
    WATCHED.iter().chain(WATCHED_LEGACY).chain(WATCHED_AMONG_OTHERS.iter().filter(move |_| among_others))
}

pub fn shape_of(number: c_long) -> Option<Shape> {
    watched(true).find(|(watched, _)| *watched == number).map(|(_, shape)| *shape)
}

/// The argument that may hold `AT_EMPTY_PATH`.
fn flags_of_look(number: c_long) -> Option<u32> {
    match number {
        libc::SYS_newfstatat => Some(3),
        libc::SYS_statx => Some(2),
        _ => None,
    }
}

pub struct Filter(Vec<sock_filter>);

impl Filter {
    /// `among_others` says that no namespace hides the user's other processes.
    pub fn new(among_others: bool) -> Self {
        const NUMBER: u32 = 0;
        const ARCHITECTURE: u32 = 4;
        let argument = |index: u32| 16 + 8 * index;
        let instruction = |code: u32, k, jt, jf| sock_filter { code: code as u16, jt, jf, k };
        let load = |offset| instruction(libc::BPF_LD | libc::BPF_W | libc::BPF_ABS, offset, 0, 0);
        let give = |verdict| instruction(libc::BPF_RET, verdict, 0, 0);
        let when = |test, value, length| instruction(libc::BPF_JMP | test, value, 0, length);
        let refuse = |errno: i32| give(libc::SECCOMP_RET_ERRNO | errno as u32);

        let mut code =
            vec![load(ARCHITECTURE), instruction(libc::BPF_JMP | libc::BPF_JEQ, AUDIT_ARCHITECTURE, 1, 0)];
        code.extend([
            refuse(libc::ENOSYS),
            load(NUMBER),
            when(libc::BPF_JGE, FIRST_UNKNOWN, 1),
            refuse(libc::ENOSYS),
        ]);
        for (number, shape) in watched(among_others) {
            // The C library's `fstat` is a look at a descriptor, which names no path.
            if let (Shape::Look(_), Some(flags)) = (shape, flags_of_look(*number)) {
                code.extend([when(libc::BPF_JEQ, *number as u32, 4), load(argument(flags))]);
                code.extend([
                    when(libc::BPF_JSET, libc::AT_EMPTY_PATH as u32, 1),
                    give(libc::SECCOMP_RET_ALLOW),
                    give(libc::SECCOMP_RET_USER_NOTIF),
                ]);
                continue;
            }
            code.extend([when(libc::BPF_JEQ, *number as u32, 1), give(libc::SECCOMP_RET_USER_NOTIF)]);
        }
        for number in REFUSED.iter().chain(REFUSED_AMONG_OTHERS.iter().filter(|_| among_others)) {
            code.extend([when(libc::BPF_JEQ, *number as u32, 1), refuse(libc::ENOSYS)]);
        }
        // TCP Fast Open connects without `connect`, and these ioctls change a file that is open for reading.
        for (number, index, test, value) in [
            (libc::SYS_sendto, 3, libc::BPF_JSET, libc::MSG_FASTOPEN as u32),
            (libc::SYS_sendmsg, 2, libc::BPF_JSET, libc::MSG_FASTOPEN as u32),
            (libc::SYS_sendmmsg, 3, libc::BPF_JSET, libc::MSG_FASTOPEN as u32),
            (libc::SYS_ioctl, 1, libc::BPF_JEQ, libc::FS_IOC_SETFLAGS as u32),
            (libc::SYS_ioctl, 1, libc::BPF_JEQ, FS_IOC_FSSETXATTR),
        ] {
            code.extend([load(NUMBER), when(libc::BPF_JEQ, number as u32, 3), load(argument(index))]);
            code.extend([when(test, value, 1), refuse(libc::EOPNOTSUPP)]);
        }
        code.push(give(libc::SECCOMP_RET_ALLOW));
        Self(code)
    }

    /// Returns the descriptor on which the calls arrive. Async-signal-safe.
    pub fn install(&self) -> nix::Result<OwnedFd> {
        let install = |flags| sys::install_filter(&self.0, flags | libc::SECCOMP_FILTER_FLAG_SPEC_ALLOW);
        // Kernels before 5.19 lack the flag that keeps a signal from interrupting a call that we are judging.
        install(libc::SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV).or_else(|_| install(0))
    }
}
