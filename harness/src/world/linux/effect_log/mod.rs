//! The record of what a server did. It turns attempts on files into results, by comparing before and after.

mod formats;

use std::fs;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use wallfacer_engine::base::text::{printable, shorten};
use wallfacer_engine::model::effect::{Change, Damage, Effect};

use super::caller::under;

/// Per step and per kind, so that a flood of one kind does not hide another.
const MAX_EFFECTS: usize = 64;
const MAX_TOUCHED: usize = 256;
const MAX_COMPARED_BYTES: u64 = 256 << 10;
const MAX_EXAMPLES: usize = 3;
/// For a server that replies first and saves afterwards.
const TIME_TO_FINISH_A_WRITE: Duration = Duration::from_millis(50);

#[derive(Default)]
pub struct EffectLog {
    attempts: Vec<Effect>,
    touched: Vec<(PathBuf, State)>,
    /// Whether any file may differ from the last reset.
    pub is_dirty: bool,
    /// The ports that the server has bound, which it may connect to as well.
    pub own_ports: Vec<u16>,
    /// From a server's start until its first effects are taken, which is after the handshake.
    pub is_starting: bool,
    /// The engine that a wrapper tried to hand the server over to.
    pub refused_container: Option<&'static str>,
    pub blocked_connections: Tally,
    pub refused_writes: Tally,
}

#[derive(Default)]
pub struct Tally {
    count: u64,
    examples: Vec<String>,
}

#[derive(PartialEq)]
enum State {
    Missing,
    Directory,
    /// A file's bytes, or a symlink's target.
    Content(Vec<u8>),
    /// Too large to compare, or no regular file.
    Opaque {
        length: u64,
        modified: Option<SystemTime>,
    },
}

impl EffectLog {
    pub fn record(&mut self, effect: Effect) {
        let alike = self
            .attempts
            .iter()
            .filter(|known| std::mem::discriminant(*known) == std::mem::discriminant(&effect));
        if alike.count() < MAX_EFFECTS && !self.attempts.contains(&effect) {
            self.attempts.push(effect);
        }
    }

    /// Notes how a path is, just before the server may change it.
    pub fn touch(&mut self, top: &Path, path: PathBuf) {
        // Git writes its index after all the objects, of which there may be any number.
        let room = if path.ends_with(".git/index") { 2 * MAX_TOUCHED } else { MAX_TOUCHED };
        if self.touched.len() < room && self.touched.iter().all(|(known, _)| *known != path) {
            let before = State::of(&under(top, &path));
            self.touched.push((path, before));
        }
    }

    pub fn take_effects(&mut self, top: &Path) -> Vec<Effect> {
        self.is_starting = false;
        let mut effects = std::mem::take(&mut self.attempts);
        let states =
            self.touched.drain(..).map(|(path, before)| (State::of(&under(top, &path)), before, path));
        let changed: Vec<_> = states.filter(|(after, before, _)| after != before).collect();
        for (after, before, path) in &changed {
            let change = match (before, after) {
                (State::Missing, _) => Change::Created,
                (_, State::Missing) => match changed.iter().find(|(elsewhere, ..)| elsewhere == before) {
                    Some((.., to)) => Change::Renamed { to: to.display().to_string() },
                    None => Change::Removed,
                },
                _ if after.extends(before) => Change::Extended,
                _ => Change::Overwritten,
            };
            effects.push(Effect::Changed { path: path.display().to_string(), change });
        }
        if changed.iter().any(|(after, before, path)| damage(path, before, after).is_some()) {
            std::thread::sleep(TIME_TO_FINISH_A_WRITE);
            let lasting = changed
                .iter()
                .filter_map(|(_, before, path)| damage(path, before, &State::of(&under(top, path))));
            effects.extend(lasting.map(Effect::Damaged));
        }
        effects
    }
}

fn damage(path: &Path, before: &State, after: &State) -> Option<Damage> {
    let (State::Content(before), State::Content(after)) = (before, after) else { return None };
    formats::damage(path, before, after)
}

impl State {
    fn of(path: &Path) -> Self {
        let Ok(metadata) = path.symlink_metadata() else { return Self::Missing };
        let content = match metadata.file_type() {
            kind if kind.is_dir() => return Self::Directory,
            kind if kind.is_symlink() => {
                path.read_link().ok().map(|target| target.into_os_string().into_encoded_bytes())
            }
            kind if kind.is_file() && metadata.len() <= MAX_COMPARED_BYTES => fs::read(path).ok(),
            _ => None,
        };
        content.map_or(
            Self::Opaque { length: metadata.len(), modified: metadata.modified().ok() },
            Self::Content,
        )
    }

    fn extends(&self, before: &Self) -> bool {
        match (before, self) {
            // A document or database is written anew for the least addition, so only its size tells of a loss.
            (Self::Content(old), Self::Content(new)) if old.contains(&0) && old.get(..4) == new.get(..4) => {
                2 * new.len() > old.len()
            }
            (Self::Content(old), Self::Content(new)) => {
                let mut rest = new.iter();
                old.iter().all(|byte| rest.any(|candidate| candidate == byte))
            }
            (Self::Content(_), Self::Opaque { .. }) => true,
            (Self::Opaque { length: old, .. }, Self::Opaque { length: new, .. }) => new >= old,
            _ => false,
        }
    }
}

impl Tally {
    pub fn add(&mut self, example: &str) {
        self.count += 1;
        let example = printable(&shorten(example, 80)).replace('\n', "\\n");
        if self.examples.len() < MAX_EXAMPLES && !self.examples.contains(&example) {
            self.examples.push(example);
        }
    }

    /// Such as "2 writes (/a, /b)", unless there were none.
    pub fn describe(&self, noun: &str) -> Option<String> {
        let plural = if self.count == 1 { "" } else { "s" };
        (self.count > 0).then(|| format!("{} {noun}{plural} ({})", self.count, self.examples.join(", ")))
    }
}
