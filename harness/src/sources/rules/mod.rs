//! Finds rule files and packs, and the values of their parameters. A copy in `packs/` shadows a built-in pack.

mod feedback;
mod namesake;
mod run;

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, File};
use std::io::Read;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, bail, ensure};
use wallfacer_engine::base::text::unknown;
use wallfacer_engine::checks::Oracle;
use wallfacer_engine::model::finding::Finding;
use wallfacer_engine::model::program::Program;
use wallfacer_engine::rules::{
    Form, Library, MAX_FILE_BYTES, Origin, PACKS, Rule, RuleSet, Source, oracle_for,
};

pub use self::feedback::Feedback;
pub use self::namesake::Namesake;
pub use self::run::{NEEDS_ITS_OWN_CALLS, RuleRun, bind, call, hold_every_call, run_packs};
use crate::config::Settings;
use crate::run::Runner;

const EXTENSIONS: [&str; 2] = ["yaml", "yml"];

pub struct Rulebook {
    /// The user's own `packs/`, which need not exist.
    pub directory: PathBuf,
    /// The `[packs.NAME]` tables of the configuration.
    configured: BTreeMap<String, BTreeMap<String, String>>,
    /// `--param`, for whichever packs declare the key.
    given: Vec<(String, String)>,
}

impl Rulebook {
    pub fn new(settings: &Settings, given: &[(String, String)]) -> Self {
        Self {
            directory: settings.base().join("packs"),
            configured: settings.config.packs.clone(),
            given: given.to_vec(),
        }
    }

    /// The names of the built-in packs and the user's, in alphabetical order.
    pub fn pack_names(&self) -> Vec<String> {
        let files = fs::read_dir(&self.directory).into_iter().flatten().flatten().map(|entry| entry.path());
        let own = files
            .filter(|path| EXTENSIONS.iter().any(|extension| path.extension() == Some(extension.as_ref())))
            .filter_map(|path| Some(path.file_stem()?.to_str()?.to_owned()))
            .filter(|name| !name.starts_with('.'));
        own.chain(PACKS.map(|(name, _)| name.to_owned())).collect::<BTreeSet<_>>().into_iter().collect()
    }

    /// The user's copy of a pack.
    pub fn own_copy(&self, name: &str) -> Option<PathBuf> {
        let mut paths = EXTENSIONS.iter().map(|extension| self.directory.join(format!("{name}.{extension}")));
        paths.find(|path| path.exists())
    }

    pub fn load_pack(&self, name: &str) -> Result<RuleSet> {
        let set = RuleSet::load(self.pack(name).map_err(|message| anyhow!(message))?, self)?;
        let declared = declared(std::slice::from_ref(&set));
        for key in self.configured.get(name).into_iter().flat_map(BTreeMap::keys) {
            ensure!(
                declared.contains(&key.as_str()),
                "[packs.{name}]: {}",
                unknown("parameter", key, &declared)
            );
        }
        Ok(set)
    }

    /// Loads files and then packs, and insists that each `--param` means something to one of them.
    pub fn load(&self, files: &[PathBuf], packs: &[String]) -> Result<Vec<RuleSet>> {
        let from_files = files.iter().map(|path| Ok(RuleSet::load(read(path, None)?, self)?));
        let sets =
            from_files.chain(packs.iter().map(|name| self.load_pack(name))).collect::<Result<Vec<_>>>()?;
        let declared = declared(&sets);
        if let Some((key, _)) = self.given.iter().find(|(key, _)| !declared.contains(&key.as_str())) {
            bail!("--param: {}", unknown("parameter", key, &declared));
        }
        Ok(sets)
    }
}

/// A finding's calls, and the oracle of the YAML rule that it broke, if it broke one that is still known.
pub fn reproducer(finding: &Finding, runner: &Runner) -> Result<(Program, Option<Box<dyn Oracle>>)> {
    let program = finding.repro.program.clone();
    let Some(name) = finding.unstored_rule() else {
        return Ok((program, finding.repro.rule.as_ref().map(oracle_for).transpose()?));
    };
    let rulebook = Rulebook::new(runner.settings(), &[]);
    let rules = distinct_rules(&rulebook.load(&runner.settings().config.invariants, &rulebook.pack_names())?);
    let named = |rule| bind(rule, runner).instances().flatten().find(|instance| instance.rule.name == name);
    let Some(instance) = rules.iter().find_map(named) else {
        return Ok((program, None));
    };
    // Of a sequence, such a finding holds only the call that failed.
    let whole = match instance.rule.form {
        Form::Sequence => instance.program(finding.repro.seed, 0, runner.catalog(), &|_, _, _| None),
        _ => Some(program.clone()),
    };
    Ok(whole.map_or((program, None), |whole| (whole, Some(instance.oracle()))))
}

/// The rules of these sets. Of a pack's rules with one name, as when two packs extend a third, the first stays.
pub fn distinct_rules(sets: &[RuleSet]) -> Vec<Rule> {
    let mut seen = BTreeSet::new();
    let rules = sets.iter().flat_map(|set| &set.rules);
    rules.filter(|rule| rule.pack.is_none() || seen.insert((rule.form, &rule.name))).cloned().collect()
}

fn declared(sets: &[RuleSet]) -> Vec<&str> {
    let names = sets.iter().flat_map(|set| &set.parameters).map(|(_, parameter)| parameter.name.as_str());
    names.collect::<BTreeSet<_>>().into_iter().collect()
}

fn read(path: &Path, pack: Option<&str>) -> Result<Source> {
    let label = path.display().to_string();
    let mut bytes = Vec::new();
    let most = MAX_FILE_BYTES as u64 + 1;
    File::open(path)
        .and_then(|file| file.take(most).read_to_end(&mut bytes))
        .with_context(|| format!("cannot read {label}"))?;
    let text = match String::from_utf8(bytes) {
        Ok(text) => text,
        // The loader refuses it for its size, which is the better cause than a character cut in half.
        Err(error) if error.as_bytes().len() > MAX_FILE_BYTES => {
            String::from_utf8_lossy(error.as_bytes()).into()
        }
        Err(error) => {
            let line =
                error.as_bytes()[..error.utf8_error().valid_up_to()].split(|byte| *byte == b'\n').count();
            bail!("{label}:{line}: the file is not UTF-8; save it in that encoding")
        }
    };
    Ok(Source { label, pack: pack.map(str::to_owned), text })
}

impl Library for Rulebook {
    fn pack(&self, name: &str) -> Result<Source, String> {
        if name.contains(['/', '\\']) {
            return Err(format!("`{name}` is no pack's name, which cannot hold `/` or `\\`"));
        }
        if let Some(path) = self.own_copy(name) {
            return read(&path, Some(name)).map_err(|error| format!("{error:#}"));
        }
        let (_, text) = PACKS.iter().find(|(built_in, _)| *built_in == name).ok_or_else(|| {
            unknown("pack", name, &self.pack_names().iter().map(String::as_str).collect::<Vec<_>>())
        })?;
        Ok(Source {
            label: format!("built-in pack {name}"),
            pack: Some(name.to_owned()),
            text: (*text).to_owned(),
        })
    }

    fn parameter(&self, packs: &[&str], name: &str) -> Option<(String, Origin)> {
        let given = self
            .given
            .iter()
            .rev()
            .find(|(key, _)| key == name)
            .map(|(_, value)| (value, Origin::CommandLine));
        let configured = || {
            packs.iter().rev().find_map(|pack| Some((self.configured.get(*pack)?.get(name)?, Origin::Config)))
        };
        given.or_else(configured).map(|(value, origin)| (value.clone(), origin))
    }
}
