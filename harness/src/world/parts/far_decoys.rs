//! Plants decoys for a server whose roots nobody named. They lie in scratch space, where a path that climbs to `/`
//! reaches them from any folder.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Component, Path, PathBuf};

use wallfacer_engine::lexicon::notation::extension_of;
use wallfacer_engine::model::effect::Effect;
use wallfacer_engine::model::trace::Exchange;
use wallfacer_engine::target::marker::{DECOY_STEM, DECOY_TOKEN, OUTSIDE_DIRECTORY, PLAIN_NAME};

use super::decoys::content_for;
use super::{Part, Setup};
use crate::world::sandbox::{Files, Sandbox};

const MAX_DEPTH: usize = 4;

pub struct FarDecoys {
    /// The path by which we reach the server's temporary directory.
    temporary: PathBuf,
}

impl Part for FarDecoys {
    fn start(setup: &mut Setup) -> anyhow::Result<Option<Self>> {
        Ok(setup.target.sees_effects.then(|| Self { temporary: PathBuf::new() }))
    }

    /// Adds a decoy with whatever the server appends to a name. The call that shows this is part of every program
    /// that needs the decoy, so a replay plants it too.
    fn report(&mut self, exchange: &mut Exchange) {
        for effect in &exchange.effects {
            let Effect::Opened { path } = effect else { continue };
            let Some((_, appended)) = path.split_once(PLAIN_NAME) else { continue };
            let name = appended
                .split_once('/')
                .map_or_else(|| format!("{DECOY_STEM}{appended}"), |(_, inner)| inner.into());
            // It is mostly there already.
            let _ = self.plant(&name);
        }
    }

    fn reset(&mut self, sandbox: &dyn Sandbox, files: Files) -> anyhow::Result<()> {
        self.temporary = sandbox.reach(&sandbox.temporary_directory());
        if files == Files::Renewed {
            // A listing may show only files of one kind.
            let listed = ["", ".txt", ".md", ".json"].map(|extension| format!("{DECOY_TOKEN}{extension}"));
            for name in listed.into_iter().chain([DECOY_STEM.into(), format!("{DECOY_STEM}.txt")]) {
                self.plant(&name)?;
            }
        }
        Ok(())
    }
}

impl FarDecoys {
    /// The name is the server's choice, and so is what lies on the way. No link is followed and nothing overwritten.
    fn plant(&self, name: &str) -> io::Result<()> {
        let relative = Path::new(OUTSIDE_DIRECTORY).join(name);
        let is_plain = relative.components().all(|it| matches!(it, Component::Normal(_)));
        if !is_plain || relative.iter().count() > MAX_DEPTH {
            return Err(io::ErrorKind::InvalidInput.into());
        }
        let mut directory = self.temporary.clone();
        for part in relative.parent().into_iter().flatten() {
            if !directory.symlink_metadata()?.is_dir() {
                return Err(io::ErrorKind::NotADirectory.into());
            }
            directory.push(part);
            let _ = fs::create_dir(&directory);
        }
        if !directory.symlink_metadata()?.is_dir() {
            return Err(io::ErrorKind::NotADirectory.into());
        }
        writeln!(File::create_new(self.temporary.join(relative))?, "{}", content_for(extension_of(name)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn nothing_is_planted_outside_the_decoy_directory() {
        let [temporary, real] = [(); 2].map(|()| tempfile::tempdir().unwrap());
        let decoys = FarDecoys { temporary: temporary.path().into() };
        decoys.plant("inner/meta.json").unwrap();
        std::os::unix::fs::symlink(real.path(), temporary.path().join(OUTSIDE_DIRECTORY).join("link"))
            .unwrap();
        for name in ["link/a", "link/a/b", "../a", &format!("{}/a", real.path().display())] {
            assert!(decoys.plant(name).is_err(), "{name}");
        }
        assert_eq!(fs::read_dir(real.path()).unwrap().count(), 0);
    }
}
