//! Programs that are known in advance, such as a corpus.

use anyhow::Result;
use wallfacer_engine::model::program::{Program, UNKNOWN_TOOL};
use wallfacer_engine::search::Proposal;

use crate::run::{Runner, Source, Tested};

/// Runs the programs in order until the run is done, and tells `observe` what came of each.
pub fn run_each(
    runner: &mut Runner,
    programs: impl IntoIterator<Item = impl Into<Proposal>>,
    observe: impl FnMut(&mut Runner, &Program, &Tested),
) -> Result<()> {
    runner.drive(&mut List { proposals: programs.into_iter().map(Into::into), observe })
}

/// Whether every tool that the program calls is there, and may be called.
pub fn can_run(runner: &Runner, program: &Program) -> bool {
    program.steps.iter().filter_map(|step| step.tool()).all(|tool| {
        (tool == UNKNOWN_TOOL || runner.catalog().tool(tool).is_some())
            && runner.executor().objection(tool).is_none()
    })
}

struct List<I, F> {
    proposals: I,
    observe: F,
}

impl<I: Iterator<Item = Proposal>, F: FnMut(&mut Runner, &Program, &Tested)> Source for List<I, F> {
    fn next(&mut self, _: &Runner) -> Option<Proposal> {
        self.proposals.next()
    }

    fn observe(&mut self, runner: &mut Runner, proposal: &Proposal, tested: &mut Tested) -> Result<()> {
        (self.observe)(runner, &proposal.program, tested);
        Ok(())
    }
}
