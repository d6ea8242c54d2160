//! The file system of the `namespaces` level: the real one, with a throwaway layer over all that can take one.
//!
//! Without privilege, a directory with a mount beneath it cannot be overlaid. So `/`, and any such directory
//! on the way to a place that matters, is rebuilt entry by entry. What is left over is bound read-only.
//! The steps are planned here with every string ready, because a fork carries them out.

use std::ffi::{CStr, CString, OsStr};
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use nix::errno::Errno;
use nix::fcntl::AT_FDCWD;
use nix::mount::{MntFlags, MsFlags, mount, umount2};
use nix::sys::stat::{Mode, SFlag, mknod, umask};
use nix::unistd::{chdir, geteuid, mkdir, pivot_root, symlinkat};

use super::limits::{MAX_SCRATCH_BYTES, MAX_SCRATCH_FILES};

pub const DEVICES: [&str; 6] =
    ["/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom", "/dev/tty"];
/// The most entries of one rebuilt directory that are mounted, besides those that matter.
const MAX_ENTRIES: usize = 500;
const SEALED: u64 = libc::MOUNT_ATTR_RDONLY | libc::MOUNT_ATTR_NOSUID | libc::MOUNT_ATTR_NODEV;

/// The empty directories, in our scratch space, on which a tmpfs is mounted inside the namespaces.
pub struct MountPoints {
    /// Lasts until a reset.
    pub fleeting: PathBuf,
    /// Holds what a launcher wrote, as a layer under the fleeting one.
    pub kept: PathBuf,
}

pub struct Site {
    pub points: MountPoints,
    pub landmarks: Vec<PathBuf>,
    pub shared: Vec<PathBuf>,
}

enum Step {
    Mount {
        kind: &'static CStr,
        target: CString,
        options: CString,
    },
    Directory {
        path: CString,
        mode: u32,
    },
    File(CString),
    Symlink {
        path: CString,
        target: CString,
    },
    Bind {
        source: CString,
        target: CString,
        attributes: u64,
    },
    /// Falls back to a sealed bind, since some file systems cannot be a layer.
    Overlay {
        source: CString,
        target: CString,
        options: CString,
    },
    Enter(CString),
}

pub struct Plan(Vec<Step>);

struct Planner<'a> {
    site: &'a Site,
    keep_writes: bool,
    mounted: Vec<PathBuf>,
    steps: Vec<Step>,
}

impl Plan {
    /// With `keep_writes`, what is written goes to the layer that resets spare.
    pub fn new(site: &Site, keep_writes: bool) -> std::io::Result<Self> {
        let table = fs::read("/proc/self/mountinfo")?;
        let lines = table.split(|byte| *byte == b'\n');
        let mounted =
            lines.filter_map(|line| line.split(|byte| *byte == b' ').nth(4)).map(unescape).collect();
        let mut planner = Planner { site, keep_writes, mounted, steps: Vec::new() };
        let options = text(format!("size={MAX_SCRATCH_BYTES},nr_inodes={MAX_SCRATCH_FILES}"));
        planner.steps.push(Step::Mount { kind: c"tmpfs", target: text(&site.points.fleeting), options });
        let root = planner.inside(Path::new("/"));
        planner.steps.push(Step::Directory { path: root.clone(), mode: 0o755 });
        planner.steps.push(Step::Bind { source: root.clone(), target: root.clone(), attributes: 0 });
        planner.rebuild(Path::new("/"));
        for shared in &site.shared {
            planner.bind(shared, libc::MOUNT_ATTR_NODEV);
        }
        planner.steps.push(Step::Enter(root));
        Ok(Self(planner.steps))
    }

    /// Async-signal-safe. The caller must be alone in a new mount namespace.
    pub fn carry_out(&self) -> nix::Result<()> {
        umask(Mode::empty());
        self.0.iter().try_for_each(Step::carry_out)
    }
}

impl Planner<'_> {
    fn inside(&self, path: &Path) -> CString {
        text(self.site.points.fleeting.join("root").join(path.strip_prefix("/").unwrap_or(path)))
    }

    fn matters(&self, path: &Path) -> bool {
        self.site.landmarks.iter().chain(&self.site.shared).any(|landmark| landmark.starts_with(path))
    }

    fn bind(&mut self, path: &Path, attributes: u64) {
        self.steps.push(Step::Bind { source: text(path), target: self.inside(path), attributes });
    }

    fn rebuild(&mut self, directory: &Path) {
        let entries = fs::read_dir(directory).into_iter().flatten().flatten().map(|entry| entry.path());
        for (index, path) in entries.enumerate() {
            if index < MAX_ENTRIES || self.matters(&path) {
                self.place(&path);
            }
        }
    }

    fn place(&mut self, path: &Path) {
        let Ok(metadata) = path.symlink_metadata() else { return };
        if let Ok(target) = path.read_link() {
            return self.steps.push(Step::Symlink { path: self.inside(path), target: text(target) });
        }
        if !metadata.is_dir() {
            self.steps.push(Step::File(self.inside(path)));
            return self.bind(path, SEALED);
        }
        self.steps.push(Step::Directory { path: self.inside(path), mode: mode_of(path) });
        let has_mounts = self.mounted.iter().any(|mounted| mounted != path && mounted.starts_with(path));
        match path.to_str() {
            Some("/dev") => self.devices(),
            Some("/proc" | "/sys") => self.bind(path, SEALED),
            _ if !has_mounts => self.overlay(path),
            _ if self.matters(path) => self.rebuild(path),
            _ => self.bind(path, SEALED),
        }
    }

    fn devices(&mut self) {
        for device in DEVICES.map(Path::new) {
            self.steps.push(Step::File(self.inside(device)));
            self.bind(device, libc::MOUNT_ATTR_RDONLY);
        }
        for (name, target) in [
            ("fd", "/proc/self/fd"),
            ("stdin", "fd/0"),
            ("stdout", "fd/1"),
            ("stderr", "fd/2"),
            ("ptmx", "pts/ptmx"),
        ] {
            self.steps.push(Step::Symlink {
                path: self.inside(&Path::new("/dev").join(name)),
                target: text(target),
            });
        }
        let terminals = self.inside(Path::new("/dev/pts"));
        self.steps.push(Step::Directory { path: terminals.clone(), mode: 0o755 });
        self.steps.push(Step::Mount { kind: c"devpts", target: terminals, options: text("ptmxmode=0666") });
        self.place(Path::new("/dev/shm"));
    }

    fn overlay(&mut self, path: &Path) {
        let name = wallfacer_engine::model::violation::short_digest(path.as_os_str().as_bytes());
        let MountPoints { fleeting, kept } = &self.site.points;
        let base = if self.keep_writes { kept } else { fleeting };
        let (upper, work) = (base.join(&name), base.join(format!("{name}-work")));
        let mut directories =
            vec![(kept.join(&name), mode_of(path)), (upper.clone(), mode_of(path)), (work.clone(), 0o700)];
        // Another user's directory cannot be copied up, which would block writes to ours beneath it.
        for landmark in self.site.landmarks.iter().filter(|_| !geteuid().is_root()) {
            let on_the_way: Vec<&Path> =
                landmark.ancestors().filter(|it| it.starts_with(path) && it.is_dir()).collect();
            for directory in on_the_way.into_iter().rev() {
                directories
                    .extend(directory.strip_prefix(path).map(|rest| (upper.join(rest), mode_of(directory))));
            }
        }
        self.steps
            .extend(directories.into_iter().map(|(path, mode)| Step::Directory { path: text(path), mode }));
        let mut options = b"userxattr,lowerdir=".to_vec();
        if !self.keep_writes {
            options.extend(escape(&kept.join(&name)).chain(*b":"));
        }
        options.extend(
            escape(path)
                .chain(*b",upperdir=")
                .chain(escape(&upper))
                .chain(*b",workdir=")
                .chain(escape(&work)),
        );
        let options = text(OsStr::from_bytes(&options));
        self.steps.push(Step::Overlay { source: text(path), target: self.inside(path), options });
    }
}

impl Step {
    fn carry_out(&self) -> nix::Result<()> {
        // nix copies any path that is not a `CStr`, and may allocate for it.
        let made = match self {
            Self::Directory { path, mode } => mkdir(path.as_c_str(), Mode::from_bits_truncate(*mode)),
            Self::File(path) => mknod(path.as_c_str(), SFlag::S_IFREG, Mode::from_bits_truncate(0o644), 0),
            Self::Symlink { path, target } => symlinkat(target.as_c_str(), AT_FDCWD, path.as_c_str()),
            Self::Mount { kind, target, options } => return mount_new(kind, target, options),
            Self::Bind { source, target, attributes } => return bind(source, target, *attributes),
            Self::Overlay { source, target, options } => {
                return mount_new(c"overlay", target, options).or_else(|_| bind(source, target, SEALED));
            }
            Self::Enter(root) => return enter(root),
        };
        match made {
            Err(Errno::EEXIST) => Ok(()),
            other => other,
        }
    }
}

/// Makes this mount the root of every process in the namespace, and drops the old one. Async-signal-safe.
pub fn enter(root: &CStr) -> nix::Result<()> {
    chdir(root)?;
    pivot_root(c".", c".")?;
    umount2(c".", MntFlags::MNT_DETACH)
}

pub fn mount_new(kind: &CStr, target: &CStr, options: &CStr) -> nix::Result<()> {
    mount(Some(kind), target, Some(kind), MsFlags::MS_NOSUID, Some(options))
}

/// A source that cannot be bound is left out, but one that is bound must take its attributes.
fn bind(source: &CStr, target: &CStr, attributes: u64) -> nix::Result<()> {
    let flags = MsFlags::MS_BIND | MsFlags::MS_REC;
    if mount(Some(source), target, None::<&CStr>, flags, None::<&CStr>).is_err() {
        return Ok(());
    }
    super::sys::set_mount_attributes(target, attributes)
}

pub fn text(path: impl AsRef<OsStr>) -> CString {
    CString::new(path.as_ref().as_bytes()).expect("a path holds no NUL")
}

/// The real mode, opened up to us, who own the copy.
fn mode_of(path: &Path) -> u32 {
    path.metadata().map_or(0o755, |metadata| metadata.mode() & 0o7777 | 0o700)
}

fn escape(path: &Path) -> impl Iterator<Item = u8> {
    path.as_os_str()
        .as_bytes()
        .iter()
        .flat_map(|byte| b",:\\".contains(byte).then_some(b'\\').into_iter().chain([*byte]))
}

/// The mount table writes a space as `\040`.
fn unescape(field: &[u8]) -> PathBuf {
    let mut parts = field.split(|byte| *byte == b'\\');
    let mut bytes = parts.next().unwrap_or_default().to_vec();
    for (digits, rest) in parts.filter_map(|part| part.split_at_checked(3)) {
        bytes.extend(u8::from_str_radix(&String::from_utf8_lossy(digits), 8));
        bytes.extend(rest);
    }
    OsStr::from_bytes(&bytes).into()
}
