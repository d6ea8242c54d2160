//! Runs another source only to look at what its programs do: nothing goes to triage, and nothing is stored.

use anyhow::Result;
use wallfacer_engine::model::program::Program;
use wallfacer_engine::search::{Knowledge, Proposal};
use wallfacer_engine::triage::Judged;

use super::search::Searcher;
use crate::run::{Extra, Runner, Source, Tested};

/// Runs the source until `look` finds something, and gives that.
pub fn watch<T>(
    runner: &mut Runner,
    source: &mut dyn Source,
    look: impl FnMut(&Program, &Judged) -> Option<T>,
) -> Result<Option<T>> {
    let mut watched = Watched { source, look, seen: None };
    runner.drive(&mut watched)?;
    Ok(watched.seen)
}

/// Watches the search for a call of each tool that works, and gives what it learned as well.
pub fn watch_warm_up<T>(
    runner: &mut Runner,
    knowledge: Knowledge,
    look: impl FnMut(&Program, &Judged) -> Option<T>,
) -> Result<(Knowledge, Option<T>)> {
    let mut searcher = Searcher::warming_up(runner, knowledge);
    let seen = watch(runner, &mut searcher, look)?;
    Ok((searcher.search().knowledge.clone(), seen))
}

/// Programs that are known in advance, each judged by the oracle too.
pub struct Listed<'a> {
    pub proposals: std::vec::IntoIter<Proposal>,
    pub oracle: Extra<'a>,
}

impl Source for Listed<'_> {
    fn next(&mut self, _: &Runner) -> Option<Proposal> {
        self.proposals.next()
    }

    fn oracle(&mut self) -> Extra<'_> {
        self.oracle.as_deref_mut()
    }

    fn observe(&mut self, _: &mut Runner, _: &Proposal, _: &mut Tested) -> Result<()> {
        Ok(())
    }
}

struct Watched<'a, F, T> {
    source: &'a mut dyn Source,
    look: F,
    seen: Option<T>,
}

impl<T, F: FnMut(&Program, &Judged) -> Option<T>> Source for Watched<'_, F, T> {
    fn next(&mut self, runner: &Runner) -> Option<Proposal> {
        let proposal = self.seen.is_none().then(|| self.source.next(runner))??;
        Some(Proposal { runs_aside: false, ..proposal })
    }

    fn oracle(&mut self) -> Extra<'_> {
        self.source.oracle()
    }

    fn is_replay(&self) -> bool {
        true
    }

    fn observe(&mut self, runner: &mut Runner, proposal: &Proposal, tested: &mut Tested) -> Result<()> {
        self.seen = (self.look)(&proposal.program, &tested.judged);
        self.source.observe(runner, proposal, tested)
    }
}
