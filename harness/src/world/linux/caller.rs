//! Reads the arguments of a system call out of the process that is waiting in it.

use std::ffi::{OsStr, OsString};
use std::io::IoSliceMut;
use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Component, Path, PathBuf};

use nix::sys::uio::{RemoteIoVec, process_vm_readv};
use nix::unistd::Pid;

use super::syscalls::{Place, Shape};

const PAGE: u64 = 4096;
const MAX_ARGUMENTS: u64 = 64;
const MAX_SYMLINKS: usize = 40;

pub struct Caller {
    pub thread: Pid,
    pub arguments: [u64; 6],
}

pub enum Address {
    Internet(SocketAddr),
    Unix(PathBuf),
    Abstract(String),
    /// Netlink, or the address that dissolves a connection.
    Local,
}

impl Caller {
    fn read(&self, address: u64, buffer: &mut [u8]) -> Option<()> {
        let remote = RemoteIoVec { base: address as usize, len: buffer.len() };
        let length = process_vm_readv(self.thread, &mut [IoSliceMut::new(buffer)], &[remote]).ok()?;
        (length == remote.len).then_some(())
    }

    pub fn word(&self, address: u64) -> Option<u64> {
        let mut bytes = [0; 8];
        self.read(address, &mut bytes).map(|()| u64::from_ne_bytes(bytes))
    }

    /// A C string, cut off past the length of the longest path.
    fn string(&self, mut address: u64) -> Option<OsString> {
        let mut bytes = Vec::new();
        let mut page = [0; PAGE as usize];
        while bytes.len() < libc::PATH_MAX as usize {
            // The next page may not be mapped.
            let piece = &mut page[..(PAGE - address % PAGE) as usize];
            self.read(address, piece)?;
            let end = memchr::memchr(0, piece);
            bytes.extend_from_slice(&piece[..end.unwrap_or(piece.len())]);
            if end.is_some() {
                break;
            }
            address += piece.len() as u64;
        }
        Some(OsString::from_vec(bytes))
    }

    /// The strings of the vector at `address`, without the first.
    pub fn program_arguments(&self, address: u64) -> Vec<String> {
        let pointers = (1..=MAX_ARGUMENTS).map_while(|index| self.word(address.wrapping_add(8 * index)));
        pointers.map_while(|pointer| Some(self.string(pointer)?.to_string_lossy().into_owned())).collect()
    }

    /// The absolute path of a place, with its `..` and symlinks still in it.
    pub fn path(&self, place: Place) -> Option<PathBuf> {
        let path = match place.path.map(|index| self.arguments[index]) {
            None | Some(0) => PathBuf::new(),
            Some(address) => self.string(address)?.into(),
        };
        self.anchor(path, place.descriptor.map_or(libc::AT_FDCWD, |index| self.arguments[index] as i32))
    }

    /// The flags of a call that opens a file.
    pub fn open_flags(&self, shape: Shape) -> Option<u64> {
        let after_path = |place: Place| self.arguments[place.path.map_or(0, |index| index + 1)];
        match shape {
            Shape::Open(place) => Some(after_path(place)),
            Shape::OpenByStruct(place) => self.word(after_path(place)),
            _ => None,
        }
    }

    fn anchor(&self, path: PathBuf, descriptor: i32) -> Option<PathBuf> {
        if path.is_absolute() {
            return Some(path);
        }
        let link = match descriptor {
            libc::AT_FDCWD => format!("/proc/{}/cwd", self.thread),
            _ => format!("/proc/{}/fd/{descriptor}", self.thread),
        };
        let base = std::fs::read_link(&link).ok()?;
        // A pipe or a socket has no path but the link itself.
        Some(if base.is_absolute() { base.join(path) } else { link.into() })
    }

    /// The address that `bind` or `connect` was given.
    pub fn address(&self) -> Option<Address> {
        let mut buffer = [0; size_of::<libc::sockaddr_storage>()];
        let bytes = buffer.get_mut(..self.arguments[2] as u32 as usize)?;
        self.read(self.arguments[1], bytes)?;
        let (family, rest) = bytes.split_first_chunk()?;
        let port = || rest.first_chunk().map(|port| u16::from_be_bytes(*port));
        Some(match i32::from(u16::from_ne_bytes(*family)) {
            libc::AF_INET => {
                Address::Internet((Ipv4Addr::from(*rest.get(2..)?.first_chunk()?), port()?).into())
            }
            libc::AF_INET6 => Address::Internet(
                (Ipv6Addr::from(*rest.get(6..)?.first_chunk()?).to_canonical(), port()?).into(),
            ),
            libc::AF_UNIX => match rest.split(|byte| *byte == 0).next()? {
                [] => Address::Abstract(format!("@{}", String::from_utf8_lossy(rest).trim_matches('\0'))),
                path => Address::Unix(self.anchor(OsStr::from_bytes(path).into(), libc::AT_FDCWD)?),
            },
            _ => Address::Local,
        })
    }

    /// Follows symlinks as the kernel will, under `top`, the path by which we reach the server's `/`. The file
    /// need not exist.
    pub fn resolve(&self, top: &Path, path: &Path, follow_last: bool) -> PathBuf {
        // A final slash makes the kernel follow a link in any case.
        let follow_last =
            follow_last || [&b"/"[..], b"/."].iter().any(|end| path.as_os_str().as_bytes().ends_with(end));
        let names = |path: &Path| path.iter().rev().map(OsStr::to_owned).collect::<Vec<_>>();
        let mut pending = names(path);
        let mut resolved = PathBuf::new();
        let mut links = 0;
        while let Some(name) = pending.pop() {
            if name == ".." {
                resolved.pop();
            } else if resolved == Path::new("/proc") && (name == "self" || name == "thread-self") {
                resolved.push(self.thread.to_string());
            } else if name != "." {
                resolved.push(name);
                if links < MAX_SYMLINKS
                    && (follow_last || !pending.is_empty())
                    && let Ok(target) = under(top, &resolved).read_link()
                {
                    links += 1;
                    resolved.pop();
                    pending.extend(names(&target));
                }
            }
        }
        resolved
    }
}

/// The path by which we reach an absolute path of the server's.
pub fn under(top: &Path, path: &Path) -> PathBuf {
    top.join(path.strip_prefix("/").unwrap_or(path))
}

/// Removes `.` and `..` without looking at any file.
pub fn tidy(path: &Path) -> PathBuf {
    let mut tidied = PathBuf::new();
    for component in path.components() {
        if component == Component::ParentDir {
            tidied.pop();
        } else {
            tidied.push(component);
        }
    }
    tidied
}
