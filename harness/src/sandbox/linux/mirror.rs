//! The files of the `landlock` level: a look-alike of the real tree in scratch space.
//!
//! Roots and data files are copies. The directories on the way to them, to the working directory and to home
//! are new, with a symlink for each other entry. So relative paths work, new files can be made, and writes
//! through the symlinks are refused.

use std::fs::{self, File};
use std::io;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};

use crate::sandbox::layout::{self, Layout, Role};

/// What one reset may copy. The rest is linked, and so read-only.
const MAX_COPIED_BYTES: u64 = 256 << 20;
const MAX_COPIED_ENTRIES: usize = 20_000;
/// The most entries linked in a directory that is only on the way.
const MAX_LINKS: usize = 300;
const MAX_LOOSE_FILE_BYTES: u64 = 8 << 20;
const NEVER_COPIED: [&str; 5] = ["node_modules", ".venv", "venv", "__pycache__", ".wallfacer"];
const HOME_DIRECTORIES: [&str; 4] = [".cache", ".config", ".local/share", ".local/state"];

pub struct Mirror {
    /// Stands for `/`.
    pub top: PathBuf,
    scratch: PathBuf,
    cwd: PathBuf,
    copied: Vec<PathBuf>,
    landmarks: Vec<PathBuf>,
    /// Absolute paths as the user wrote them, and what the server gets in their place.
    replacements: Vec<(String, String)>,
}

struct Budget {
    bytes: u64,
    entries: usize,
}

impl Mirror {
    pub fn new(layout: &Layout, scratch: &Path) -> Self {
        let roots = layout.roots.iter().map(|(root, _)| root.as_path());
        let copied: Vec<PathBuf> = roots.chain(layout.data_files()).map(Path::to_owned).collect();
        let mut landmarks = [&copied[..], std::slice::from_ref(&layout.cwd), layout.home.as_slice()].concat();
        landmarks.extend(layout.home.iter().flat_map(|home| HOME_DIRECTORIES.map(|name| home.join(name))));
        let (top, cwd) = (scratch.join("files"), layout.cwd.clone());
        let mut mirror =
            Self { top, scratch: scratch.into(), cwd, copied, landmarks, replacements: Vec::new() };
        mirror.replacements = (layout.mentions.iter())
            .filter(|mention| mention.role != Role::Code && mention.text.starts_with('/'))
            .map(|mention| (mention.text.clone(), mirror.seen_as(&mention.path).display().to_string()))
            .collect();
        mirror
    }

    pub fn seen_as(&self, real: &Path) -> PathBuf {
        self.top.components().chain(real.components().skip(1)).collect()
    }

    pub fn temporary_directory(&self) -> PathBuf {
        self.top.join(".tmp")
    }

    /// Points the paths in an argument or a variable at their copies.
    pub fn rewrite(&self, word: &str) -> String {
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
    pub fn rebuild(&self) -> io::Result<bool> {
        if self.top.exists() && fs::remove_dir_all(&self.top).is_err() {
            unlock(&self.top)?;
            fs::remove_dir_all(&self.top)?;
        }
        let mut budget = Budget { bytes: MAX_COPIED_BYTES, entries: MAX_COPIED_ENTRIES };
        self.directory(Path::new("/"), &mut budget)?;
        fs::create_dir_all(self.temporary_directory())?;
        Ok(budget.bytes > 0 && budget.entries > 0)
    }

    fn directory(&self, real: &Path, budget: &mut Budget) -> io::Result<()> {
        fs::create_dir(self.seen_as(real))?;
        let is_copied = self.is_copied(real);
        let limit = if is_copied || real == self.cwd { MAX_COPIED_ENTRIES } else { MAX_LINKS };
        let listed = fs::read_dir(real).into_iter().flatten().flatten().map(|entry| entry.path()).take(limit);
        let on_the_way =
            self.landmarks.iter().filter_map(|it| it.ancestors().find(|it| it.parent() == Some(real)));
        let mut entries: Vec<PathBuf> = listed.chain(on_the_way.map(Path::to_owned)).collect();
        entries.sort();
        entries.dedup();
        entries.iter().filter(|entry| **entry != self.scratch).try_for_each(|entry| self.entry(entry, budget))
    }

    fn is_copied(&self, real: &Path) -> bool {
        self.copied.iter().any(|copied| real.starts_with(copied))
    }

    fn entry(&self, real: &Path, budget: &mut Budget) -> io::Result<()> {
        let Ok(metadata) = real.symlink_metadata() else { return Ok(()) };
        let mirrored = self.seen_as(real);
        let is_copied = self.is_copied(real) && budget.entries > 0;
        budget.entries -= usize::from(is_copied);
        if metadata.is_dir() {
            let is_bulky =
                NEVER_COPIED.iter().any(|name| real.ends_with(name)) || real.join("CACHEDIR.TAG").exists();
            if (is_copied && !is_bulky) || self.landmarks.iter().any(|landmark| landmark.starts_with(real)) {
                return self.directory(real, budget);
            }
        } else if metadata.is_symlink() && is_copied {
            let target = real.read_link()?;
            return symlink(if self.is_copied(&target) { self.seen_as(&target) } else { target }, mirrored);
        } else if metadata.is_file() {
            let is_loose = real.parent() == Some(&self.cwd)
                && metadata.len() <= MAX_LOOSE_FILE_BYTES
                && metadata.permissions().mode() & 0o111 == 0
                && !layout::is_code(real);
            if is_copied || is_loose {
                budget.bytes = budget.bytes.saturating_sub(metadata.len());
                if budget.bytes > 0 && fs::copy(real, &mirrored).is_ok() {
                    // Build tools and git take a new time for a change.
                    return File::open(&mirrored)?.set_modified(metadata.modified()?);
                }
                let _ = fs::remove_file(&mirrored);
            }
        }
        symlink(real, mirrored)
    }
}

/// Gives us back the right to empty directories that the server locked.
fn unlock(directory: &Path) -> io::Result<()> {
    fs::set_permissions(directory, PermissionsExt::from_mode(0o700))?;
    let mut entries = fs::read_dir(directory)?.flatten();
    entries.try_for_each(|entry| if entry.file_type()?.is_dir() { unlock(&entry.path()) } else { Ok(()) })
}
