//! Finds calls that work, and then makes them overlap or spreads them over sessions.

use std::time::Duration;

use anyhow::{bail, ensure};
use wallfacer_engine::search::Knowledge;
use wallfacer_engine::tactics::{Ordeal, Torture};

use super::search::{Searcher, warm_up};
use crate::executor::Patience;
use crate::run::{Runner, Source};

const TOO_LATE: &str = "the time was up before any calls overlapped\n  Try: a longer `--global-deadline`";

pub fn inflict(torture: &Torture, warm_up_timeout: Duration, runner: &mut Runner) -> anyhow::Result<()> {
    if let Some(name) = &torture.target {
        ensure!(
            runner.catalog().tool(name).is_some(),
            "the server has no tool named {name}\n  Try: `wallfacer doctor` lists its tools"
        );
    }
    let knowledge = runner.knowledge();
    let is_target = |name: &String| torture.target.as_ref().is_none_or(|target| target == name);
    let targets: Vec<String> = knowledge.tools().map(|tool| tool.name.clone()).filter(is_target).collect();
    ensure!(!targets.is_empty(), "nothing was tested: there is no tool to torture that may be called");

    runner.enter("Finding calls that work", "");
    let timeout = runner.executor_mut().deadlines_mut().set_timeout(warm_up_timeout);
    runner.policy_mut().patience = Patience::Learned;
    let knowledge = warm_up(runner, knowledge)?;
    runner.executor_mut().deadlines_mut().set_timeout(timeout);
    runner.policy_mut().patience = Patience::Full;
    ensure!(!runner.is_done(), TOO_LATE);
    let failing: Vec<&String> = targets.iter().filter(|name| knowledge.working(name).is_empty()).collect();
    for name in &failing {
        let error = knowledge.commonest_error(name).map(|error| format!(", most often: {error}"));
        runner.skip(*name, format!("no call to it worked{}", error.unwrap_or_default()));
    }
    if failing.len() == targets.len() {
        bail!(
            "no call worked, so none was made to overlap\n  Try: give arguments that work under `[examples.TOOL]` in the config"
        );
    }
    if torture.ordeal == Ordeal::StateLeak && !promises_privacy(&knowledge) {
        runner.warn(
            "no tool says that its data is private, so data that sessions share is no finding; \
             name such tools in `sessions.private_tools`",
        );
    }

    let calls_before = runner.calls();
    let stage = match torture.ordeal {
        Ordeal::Parallel(calls) => format!("Making {calls} calls overlap"),
        Ordeal::StateLeak => "Spreading calls over sessions".to_owned(),
    };
    let mut searcher = Searcher::new(runner, torture.search(knowledge), Vec::new());
    while !runner.is_done()
        && let Some(proposal) = searcher.next(runner)
    {
        // A program may wait out a long timeout, so its tool is shown before it runs.
        let steps = &proposal.program.steps;
        let tool = steps.iter().filter(|step| step.parallel).chain(steps).find_map(|step| step.tool());
        runner.enter(&stage, tool.unwrap_or_default());
        runner.step(&mut searcher, &proposal)?;
    }
    if runner.is_done() {
        ensure!(runner.calls() > calls_before, TOO_LATE);
        runner.warn("the run was stopped before every tool had been tried; see `--global-deadline`");
    }
    Ok(())
}

fn promises_privacy(knowledge: &Knowledge) -> bool {
    let tenancy = &knowledge.target.tenancy;
    tenancy.has_other_user || knowledge.tools().any(|tool| tenancy.reason_for_privacy(tool, tool).is_some())
}
