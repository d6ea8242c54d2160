//! The system calls that neither `nix` nor `rustix` wraps. All here is async-signal-safe.

#![allow(unsafe_code)]

use std::ffi::{CStr, c_ulong};
use std::mem;
use std::os::fd::{AsRawFd, FromRawFd, OwnedFd, RawFd};

use libc::{seccomp_notif, seccomp_notif_resp, sock_filter};
use nix::errno::Errno;

/// Brings up the loopback interface of the socket's network namespace.
pub fn bring_up_loopback(socket: &OwnedFd) -> nix::Result<()> {
    // SAFETY: zero is valid for `ifreq`, which outlives the call.
    let result = unsafe {
        let mut loopback: libc::ifreq = mem::zeroed();
        loopback.ifr_name[..2].copy_from_slice(&[b'l' as _, b'o' as _]);
        loopback.ifr_ifru.ifru_flags = libc::IFF_UP as _;
        libc::ioctl(socket.as_raw_fd(), libc::SIOCSIFFLAGS as _, &loopback)
    };
    Errno::result(result).map(drop)
}

/// A detached copy of a mount and of all beneath it.
pub fn copy_mounts(path: &CStr) -> nix::Result<OwnedFd> {
    let flags = libc::OPEN_TREE_CLONE | libc::OPEN_TREE_CLOEXEC | libc::AT_RECURSIVE as u32;
    // SAFETY: the path is a C string, and the call returns a new descriptor.
    unsafe {
        let tree = libc::syscall(libc::SYS_open_tree, libc::AT_FDCWD, path.as_ptr(), flags);
        Errno::result(tree).map(|tree| OwnedFd::from_raw_fd(tree as RawFd))
    }
}

/// Attaches what [`copy_mounts`] made.
pub fn attach_mounts(tree: &OwnedFd, target: &CStr) -> nix::Result<()> {
    let (tree, flags) = (tree.as_raw_fd(), libc::MOVE_MOUNT_F_EMPTY_PATH);
    // SAFETY: both paths are C strings.
    let result = unsafe {
        libc::syscall(libc::SYS_move_mount, tree, c"".as_ptr(), libc::AT_FDCWD, target.as_ptr(), flags)
    };
    Errno::result(result).map(drop)
}

/// Sets `MOUNT_ATTR_*` flags on a mount and on all beneath it.
pub fn set_mount_attributes(mount: &CStr, attributes: u64) -> nix::Result<()> {
    let change = libc::mount_attr { attr_set: attributes, attr_clr: 0, propagation: 0, userns_fd: 0 };
    let (path, size) = (mount.as_ptr(), size_of_val(&change));
    // SAFETY: the path is a C string, and `size` is that of the struct.
    let result = unsafe {
        libc::syscall(libc::SYS_mount_setattr, libc::AT_FDCWD, path, libc::AT_RECURSIVE, &change, size)
    };
    Errno::result(result).map(drop)
}

/// The `landlock` crate's own way consumes the ruleset, and makes no promise about running after a fork.
pub fn enforce_landlock(ruleset: &OwnedFd) -> nix::Result<()> {
    // SAFETY: no pointers are passed.
    Errno::result(unsafe { libc::syscall(libc::SYS_landlock_restrict_self, ruleset.as_raw_fd(), 0) })
        .map(drop)
}

/// Installs a seccomp filter, and returns the descriptor on which the calls that it hands over arrive.
pub fn install_filter(code: &[sock_filter], flags: c_ulong) -> nix::Result<OwnedFd> {
    let program = libc::sock_fprog { len: code.len() as u16, filter: code.as_ptr().cast_mut() };
    let flags = flags | libc::SECCOMP_FILTER_FLAG_NEW_LISTENER;
    // SAFETY: the kernel only reads the program, which outlives the call. With that flag it returns a new descriptor.
    unsafe {
        let calls = libc::syscall(libc::SYS_seccomp, libc::SECCOMP_SET_MODE_FILTER, flags, &program);
        Errno::result(calls).map(|calls| OwnedFd::from_raw_fd(calls as RawFd))
    }
}

/// Hands the processor straight from the server to us and back. Does nothing before Linux 6.6.
pub fn wake_synchronously(calls: &OwnedFd) {
    const SYNCHRONOUS_WAKE_UP: u64 = 1;
    // SAFETY: this request takes its flags by value.
    unsafe { libc::ioctl(calls.as_raw_fd(), libc::SECCOMP_IOCTL_NOTIF_SET_FLAGS, SYNCHRONOUS_WAKE_UP) };
}

pub fn receive_call(calls: &OwnedFd) -> nix::Result<seccomp_notif> {
    // SAFETY: zero is valid for this C struct, and the kernel insists on it. The request fills in exactly this struct.
    unsafe {
        let mut call: seccomp_notif = mem::zeroed();
        Errno::result(libc::ioctl(calls.as_raw_fd(), libc::SECCOMP_IOCTL_NOTIF_RECV, &mut call)).map(|_| call)
    }
}

pub fn add_descriptor(calls: &OwnedFd, request: &libc::seccomp_notif_addfd) -> nix::Result<RawFd> {
    // SAFETY: the request reads exactly this struct.
    Errno::result(unsafe { libc::ioctl(calls.as_raw_fd(), libc::SECCOMP_IOCTL_NOTIF_ADDFD, request) })
}

pub fn answer_call(calls: &OwnedFd, reply: &seccomp_notif_resp) -> nix::Result<()> {
    // SAFETY: the request reads exactly this struct.
    Errno::result(unsafe { libc::ioctl(calls.as_raw_fd(), libc::SECCOMP_IOCTL_NOTIF_SEND, reply) }).map(drop)
}
