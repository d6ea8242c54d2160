//! The files of the `landlock` and `none` levels: a look-alike of the real tree in scratch space.
//!
//! Roots and data files are copies. The directories on the way to them, to the working directory and to home
//! are new, with a symlink for each other entry. So relative paths work and new files can be made. Landlock
//! refuses writes through the symlinks; without it, there are fewer of them.

use std::fs::{self, File};
use std::io;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use super::Launch;
use super::layout::{self, Layout, Role};

/// What one reset may copy. The rest is linked where links are read-only, and else left out.
const MAX_COPIED_BYTES: u64 = 256 << 20;
const MAX_COPIED_ENTRIES: usize = 20_000;
/// The most entries linked in a directory that is only on the way.
const MAX_LINKS: usize = 300;
const MAX_LOOSE_FILE_BYTES: u64 = 8 << 20;
/// What one reset may copy of the directories under the working directory. The rest is linked.
const MAX_PROJECT_BYTES: u64 = 32 << 20;
const MAX_PROJECT_ENTRIES: usize = 2_000;
const NEVER_COPIED: [&str; 5] = ["node_modules", ".venv", "venv", "__pycache__", ".wallfacer"];
const HOME_DIRECTORIES: [&str; 4] = [".cache", ".config", ".local/share", ".local/state"];
const HOME_VARIABLES: [&str; 5] =
    ["HOME", "XDG_CACHE_HOME", "XDG_CONFIG_HOME", "XDG_DATA_HOME", "XDG_STATE_HOME"];

/// What becomes of a write through a symlink to a real file.
#[derive(Clone, Copy, PartialEq)]
pub enum Links {
    ReadOnly,
    Writable,
}

pub struct Mirror {
    /// Stands for `/`.
    pub top: PathBuf,
    scratch: PathBuf,
    cwd: PathBuf,
    links: Links,
    /// Whether the data in the directories under `cwd` is copied too.
    copies_project: bool,
    /// The roots and data files.
    pub copied: Vec<PathBuf>,
    landmarks: Vec<PathBuf>,
    /// The paths that stay real. Such a file is new and was asked for, so the user loses nothing by it.
    real_logs: Vec<PathBuf>,
    /// Paths as the user wrote them, and what the server gets in their place.
    replacements: Vec<(String, String)>,
}

struct Budget {
    bytes: u64,
    entries: usize,
    project_bytes: u64,
    project_entries: usize,
}

impl Mirror {
    pub fn new(layout: &Layout, scratch: &Path, links: Links) -> Self {
        let roots = layout.roots.iter().map(|(root, _)| root.as_path());
        let copied: Vec<PathBuf> = roots.chain(layout.data_files()).map(Path::to_owned).collect();
        let mut landmarks = [&copied[..], std::slice::from_ref(&layout.cwd), layout.home.as_slice()].concat();
        landmarks.extend(layout.home.iter().flat_map(|home| HOME_DIRECTORIES.map(|name| home.join(name))));
        let (top, cwd) = (scratch.join("files"), layout.cwd.clone());
        let is_a_project = cwd.parent().is_some() && !layout.home.iter().any(|home| home.starts_with(&cwd));
        let copies_project = links == Links::Writable && is_a_project;
        let logs = layout.mentions.iter().filter(|it| it.role == Role::NewLog && links == Links::Writable);
        let mut mirror = Self {
            top,
            scratch: scratch.into(),
            cwd,
            links,
            copies_project,
            copied,
            landmarks,
            real_logs: logs.clone().map(|log| log.path.clone()).collect(),
            replacements: Vec::new(),
        };
        let copies = (layout.mentions.iter())
            .filter(|it| matches!(it.role, Role::Root(_) | Role::Data) && it.text.starts_with('/'))
            .map(|it| (&it.text, mirror.seen_as(&it.path)));
        // The first that fits is used.
        let places = logs.map(|log| (&log.text, log.path.clone())).chain(copies);
        mirror.replacements = places.map(|(text, path)| (text.clone(), path.display().to_string())).collect();
        mirror
    }

    pub fn seen_as(&self, real: &Path) -> PathBuf {
        self.top.components().chain(real.components().skip(1)).collect()
    }

    pub fn temporary_directory(&self) -> PathBuf {
        self.top.join(".tmp")
    }

    /// Points a launch at the mirror.
    pub fn move_in(&self, launch: &mut Launch) {
        for word in launch.command.iter_mut().chain(launch.env.iter_mut().map(|(_, value)| value)) {
            *word = self.rewrite(word);
        }
        launch.cwd = self.seen_as(&launch.cwd);
        let homes = HOME_VARIABLES.iter().filter_map(|name| {
            let real = Path::new(&launch.variable(name)?)
                .canonicalize()
                .ok()
                .filter(|it| !it.starts_with(&self.top))?;
            Some((*name, self.seen_as(&real))).filter(|(_, seen)| seen.exists())
        });
        let moved: Vec<_> =
            homes.chain([("PWD", launch.cwd.clone()), ("TMPDIR", self.temporary_directory())]).collect();
        launch
            .env
            .extend(moved.into_iter().map(|(name, path)| (name.to_owned(), path.display().to_string())));
    }

    /// Points the paths in an argument or a variable at their copies.
    fn rewrite(&self, word: &str) -> String {
        let mut rewritten = String::new();
        let mut rest = word;
        while let Some(next) = rest.chars().next() {
            let at_start =
                rewritten.trim_end_matches('/').chars().next_back().is_none_or(layout::is_separator);
            let found = self.replacements.iter().filter(|_| at_start).find_map(|(text, copy)| {
                let after = rest.strip_prefix(text)?;
                after.chars().next().is_none_or(layout::is_separator).then_some((copy.as_str(), after))
            });
            let (piece, after) = found.unwrap_or(rest.split_at(next.len_utf8()));
            rewritten.push_str(piece);
            rest = after;
        }
        rewritten
    }

    /// Returns whether everything that should be a copy is one.
    pub fn rebuild(&self) -> Result<bool> {
        self.build().context("cannot copy the server's files")
    }

    fn build(&self) -> io::Result<bool> {
        if self.top.exists() && self.clear(&self.top).is_err() {
            unlock(&self.top)?;
            self.clear(&self.top)?;
        }
        let mut budget = Budget {
            bytes: MAX_COPIED_BYTES,
            entries: MAX_COPIED_ENTRIES,
            project_bytes: MAX_PROJECT_BYTES,
            project_entries: MAX_PROJECT_ENTRIES,
        };
        self.directory(Path::new("/"), &mut budget)?;
        fs::create_dir_all(self.temporary_directory())?;
        Ok(budget.bytes > 0 && budget.entries > 0)
    }

    /// The directories on the way to the working directory stay, since a server that was started ahead stands in
    /// the last, and has its right to write from the first.
    fn clear(&self, path: &Path) -> io::Result<()> {
        if !path.symlink_metadata()?.is_dir() {
            return fs::remove_file(path);
        }
        if !self.seen_as(&self.cwd).starts_with(path) {
            return fs::remove_dir_all(path);
        }
        fs::set_permissions(path, PermissionsExt::from_mode(0o755))?;
        fs::read_dir(path)?.try_for_each(|entry| self.clear(&entry?.path()))
    }

    fn directory(&self, real: &Path, budget: &mut Budget) -> io::Result<()> {
        fs::create_dir_all(self.seen_as(real))?;
        let is_copied = self.is_copied(real);
        let limit = if is_copied || real == self.cwd || self.is_in_project(real) {
            MAX_COPIED_ENTRIES
        } else {
            MAX_LINKS
        };
        let listed = fs::read_dir(real).into_iter().flatten().flatten().map(|entry| entry.path()).take(limit);
        let on_the_way =
            self.landmarks.iter().filter_map(|it| it.ancestors().find(|it| it.parent() == Some(real)));
        let mut entries: Vec<PathBuf> = listed.chain(on_the_way.map(Path::to_owned)).collect();
        entries.sort();
        entries.dedup();
        entries.retain(|entry| *entry != self.scratch && !self.real_logs.contains(entry));
        entries.iter().try_for_each(|entry| self.entry(entry, budget))
    }

    fn is_copied(&self, real: &Path) -> bool {
        self.copied.iter().any(|copied| real.starts_with(copied))
    }

    fn is_in_project(&self, real: &Path) -> bool {
        self.copies_project && real.starts_with(&self.cwd) && !real.starts_with(self.cwd.join(".git"))
    }

    fn entry(&self, real: &Path, budget: &mut Budget) -> io::Result<()> {
        let Ok(metadata) = real.symlink_metadata() else { return Ok(()) };
        let mirrored = self.seen_as(real);
        let is_copied = self.is_copied(real) && budget.entries > 0;
        budget.entries -= usize::from(is_copied);
        let is_in_project = !self.is_copied(real) && self.is_in_project(real) && budget.project_entries > 0;
        budget.project_entries -= usize::from(is_in_project);
        if metadata.is_dir() {
            let is_on_the_way = self.landmarks.iter().any(|landmark| landmark.starts_with(real));
            if is_on_the_way || ((is_copied || is_in_project) && !is_bulky(real)) {
                return self.directory(real, budget);
            }
        } else if metadata.is_symlink() && is_copied {
            return self.link(real, budget);
        } else if metadata.is_file() {
            let is_small_data = metadata.len() <= MAX_LOOSE_FILE_BYTES
                && metadata.permissions().mode() & 0o111 == 0
                && !layout::is_code(real);
            let is_loose = is_small_data && real.parent() == Some(&self.cwd);
            let room = match is_copied || is_loose {
                true => Some(&mut budget.bytes),
                false => (is_small_data && is_in_project).then_some(&mut budget.project_bytes),
            };
            if room.is_some_and(|room| copy(real, &mirrored, room).is_ok()) {
                return Ok(());
            }
        }
        let is_needed = layout::is_code(real) || (metadata.is_dir() && is_bulky(real));
        if self.links == Links::Writable && self.is_copied(real) && !is_needed {
            return Ok(());
        }
        symlink(real, mirrored)
    }

    /// A symlink in a root. Where it would let a write out, a file's copy takes its place, or nothing does.
    fn link(&self, real: &Path, budget: &mut Budget) -> io::Result<()> {
        let mirrored = self.seen_as(real);
        let target = match (self.links, real.canonicalize()) {
            (Links::ReadOnly, _) => real.read_link()?,
            (_, Ok(target)) if self.is_copied(&target) || is_bulky(&target) => target,
            _ => {
                if real.is_file() {
                    let _ = copy(real, &mirrored, &mut budget.bytes);
                }
                return Ok(());
            }
        };
        symlink(if self.is_copied(&target) { self.seen_as(&target) } else { target }, mirrored)
    }
}

/// Installed packages and build output.
fn is_bulky(directory: &Path) -> bool {
    NEVER_COPIED.iter().any(|name| directory.ends_with(name))
        || ["CACHEDIR.TAG", "pyvenv.cfg"].iter().any(|sign| directory.join(sign).exists())
}

/// Takes the file's size from `room`, and fails if that is used up.
fn copy(real: &Path, mirrored: &Path, room: &mut u64) -> io::Result<()> {
    let metadata = real.metadata()?;
    *room = room.saturating_sub(metadata.len());
    if *room == 0 {
        return Err(io::ErrorKind::StorageFull.into());
    }
    // Build tools and git take a new time for a change.
    let copied =
        fs::copy(real, mirrored).and_then(|_| File::open(mirrored)?.set_modified(metadata.modified()?));
    copied.inspect_err(|_| drop(fs::remove_file(mirrored)))
}

/// Gives us back the right to empty directories that the server locked.
fn unlock(directory: &Path) -> io::Result<()> {
    fs::set_permissions(directory, PermissionsExt::from_mode(0o700))?;
    let mut entries = fs::read_dir(directory)?.flatten();
    entries.try_for_each(|entry| if entry.file_type()?.is_dir() { unlock(&entry.path()) } else { Ok(()) })
}
