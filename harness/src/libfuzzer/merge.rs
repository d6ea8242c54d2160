//! libFuzzer's `-merge=1`, which `cargo fuzz cmin` runs before it replaces the corpus with the result.
//!
//! An outer process starts inner ones until every input has been tried. It drops an input that ended its inner
//! process, and exits 0 whatever happened. So each input is put into the result before it runs, and is left to
//! libFuzzer's choice only once it has run on a healthy server.

#![allow(unsafe_code)]

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use libfuzzer_sys::Corpus;
use wallfacer_engine::model::program::Program;

use super::flags::Flags;
use super::standalone::{fail, start_campaign};
use super::{Driver, Focus};
use crate::executor::Patience;
use crate::health::{Health, can_run};
use crate::sources::campaign::Campaign;
use crate::sources::list::run_each;
use crate::store::{later_program, name_by_content, write_private};

/// Tells the inner processes the result's folder.
const RESULT_VARIABLE: &str = "WALLFACER_MERGE_INTO";

/// In the outer process, ends it unless the server starts. To be called before any thread is started.
pub fn prepare(flags: &Flags) {
    if let Some(result) = flags.paths().next().filter(|_| flags.merges() && !flags.is_on("merge_inner")) {
        // SAFETY: no other thread exists yet that could read the environment.
        unsafe { std::env::set_var(RESULT_VARIABLE, result) };
        drop(start_campaign(Focus::All));
    }
}

pub struct Merger {
    focus: Focus,
    /// Started once the first input is safe.
    campaign: Option<Campaign>,
    health: Health,
    result: PathBuf,
    /// What the result held at the start, by content.
    held: HashSet<String>,
    is_measured: bool,
}

impl Merger {
    /// `None` unless this is an inner process.
    pub fn new(focus: Focus) -> Option<Self> {
        let result = PathBuf::from(std::env::var_os(RESULT_VARIABLE)?);
        let files = walkdir::WalkDir::new(&result).into_iter().flatten();
        let held =
            files.filter_map(|file| Some(name_by_content(&std::fs::read(file.path()).ok()?))).collect();
        Some(Self { focus, campaign: None, health: Health::default(), result, held, is_measured: false })
    }

    fn measure(&mut self, input: &[u8]) -> anyhow::Result<bool> {
        self.campaign();
        let Some(campaign) = &mut self.campaign else { return Ok(false) };
        if later_program(input).is_some()
            || Program::parse(input).is_ok_and(|stored| !can_run(&campaign.runner, &stored))
        {
            return Ok(false);
        }
        let (program, mut is_measured) = (campaign.search().decode(input), false);
        run_each(&mut campaign.runner, [program], |runner, program, tested| {
            let doubts = self.health.observe(runner.catalog(), program, &tested.judged.trace);
            is_measured = self.health.dispels(&doubts);
        })?;
        Ok(is_measured)
    }

    fn run_or_keep(&mut self, input: &[u8], copy: Option<&Path>) -> anyhow::Result<()> {
        copy.map(|copy| write_private(copy, input)).transpose()?;
        self.is_measured = self.measure(input)?;
        Ok(copy.filter(|_| self.is_measured).map_or(Ok(()), std::fs::remove_file)?)
    }
}

impl Driver for Merger {
    fn campaign(&mut self) -> &mut Campaign {
        self.campaign.get_or_insert_with(|| {
            let mut campaign = start_campaign(self.focus);
            campaign.runner.judge_mut().switch_off();
            campaign.runner.policy_mut().patience = Patience::Full;
            campaign
        })
    }

    fn run(&mut self, input: &[u8]) -> Corpus {
        let name = name_by_content(input);
        let copy = (!self.held.contains(&name)).then(|| self.result.join(&name));
        if let Err(error) = self.run_or_keep(input, copy.as_deref()) {
            let error = self.campaign().runner.redactor().text(&format!("{error:#}"));
            self.campaign = None;
            fail(error)
        }
        if !self.is_measured {
            self.held.insert(name);
        }
        Corpus::Keep
    }

    /// An input that is already in the result must not stand in for one that is not.
    fn hits(&mut self) -> Option<&[(usize, u8)]> {
        self.is_measured.then(|| self.campaign().runner.coverage().last())
    }
}
