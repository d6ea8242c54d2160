//! Finds the programs that add nothing to a corpus, for `wallfacer corpus cmin` and for libFuzzer's `-merge=1`.

mod cover;
mod health;

use std::collections::BTreeSet;
use std::fmt;

use anyhow::{Result, ensure};
use wallfacer_engine::model::observation::Feedback;
use wallfacer_engine::model::program::Program;
use wallfacer_engine::model::violation::Severity;
use wallfacer_engine::search::{Focus, Search};

use self::cover::Positions;
use self::health::{Doubts, Health};
use super::list::{can_run, run_each};
use super::rules::hold_every_call;
use crate::probe::EDGE_MAP_LEN;
use crate::run::Runner;
use crate::store::last_run;
use crate::store::programs::{File, refusals};

/// What a smaller corpus must still reach.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
enum Mark {
    /// Of the server's code, or where no probe sees that, a shape of reply.
    Edge(usize),
    /// Tools may share all their code, and the next run wants a working call of each.
    Worked(String),
    Bug(String),
}

pub struct Choice<'a> {
    pub needless: Vec<&'a File>,
    /// Those that the corpus reaches twice in a row, and that what is kept has reached too.
    pub edges: usize,
    measured: usize,
    unmeasured: usize,
    with_bugs: usize,
    doubtful: usize,
}

/// Runs the files, which come smallest first. One that `must_stay` is never needless.
pub fn choose<'a>(
    runner: &mut Runner,
    files: &'a [File],
    must_stay: &dyn Fn(&File) -> bool,
) -> Result<Choice<'a>> {
    refusals(files).for_each(|refusal| runner.warn(refusal));
    hold_every_call(runner)?;
    runner.policy_mut().confirms = false;
    let search = Search::new(runner.knowledge(), Focus::All, 0.0);
    let (files, unmeasured): (Vec<_>, Vec<_>) = files.iter().partition(|file| can_measure(runner, file));
    ensure!(!files.is_empty(), "the corpus holds no program that can be run on this server");
    let programs: Vec<Program> = files.iter().map(|file| search.decode(&file.bytes)).collect();

    let (all, mut health) = ((0..programs.len()).collect(), Health::default());
    let first = run(runner, &programs, &all, &mut health)?;
    let second = run(runner, &programs, &all, &mut health)?;
    ensure_a_sound_server(runner, &health)?;
    let has_probe = has_probe(runner.stats().feedback);
    // An edge that comes and goes cannot be demanded of a smaller corpus.
    let mut wanted = &together(&first) & &together(&second);
    wanted.retain(|mark| !matches!(mark, Mark::Edge(EDGE_MAP_LEN..) if has_probe));
    let edges = wanted.iter().filter(|mark| matches!(mark, Mark::Edge(_))).count();
    ensure!(edges > 0, "no program reached anything, so there is nothing to choose by");

    let ever = |holds: &dyn Fn(&Outcome) -> bool| -> Positions {
        (0..programs.len()).filter(|index| holds(&first[*index]) || holds(&second[*index])).collect()
    };
    let with_bugs = ever(&|outcome| outcome.marks.iter().any(|mark| matches!(mark, Mark::Bug(_))));
    let doubtful = &ever(&|outcome| !health.dispels(&outcome.doubts)) - &with_bugs;
    let mut pinned = &with_bugs | &doubtful;
    pinned.extend((0..files.len()).filter(|index| must_stay(files[*index])));
    let reached: Vec<_> = first.into_iter().map(|outcome| outcome.marks).collect();
    let kept = cover::choose(&reached, &wanted, &pinned, &mut |chosen| {
        // In a smaller corpus a program may fail for want of another, which says nothing of the server's health.
        Ok(together(&run(runner, &programs, chosen, &mut Health::default())?))
    })?;
    Ok(Choice {
        needless: (&all - &kept).into_iter().map(|index| files[index]).collect(),
        edges,
        measured: files.len(),
        unmeasured: unmeasured.len(),
        with_bugs: with_bugs.len(),
        doubtful: doubtful.len(),
    })
}

/// It follows a verb, such as "kept".
impl fmt::Display for Choice<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { needless, edges, measured, .. } = self;
        write!(formatter, "{} of {measured} programs, which reach {edges} edges", measured - needless.len())?;
        let remarks = [
            ("of these, kept because they show a bug", self.with_bugs),
            ("of these, kept because the server broke down or their tool mostly fails", self.doubtful),
            ("left alone, as they are no programs or call a tool that is absent or guarded", self.unmeasured),
        ];
        let mut remarks = remarks.into_iter().filter(|(_, count)| *count > 0);
        remarks.try_for_each(|(remark, count)| write!(formatter, "\n{remark}: {count}"))
    }
}

/// Of one run of one program.
struct Outcome {
    marks: BTreeSet<Mark>,
    doubts: Doubts,
}

/// Runs the chosen programs in order, on a fresh server.
fn run(
    runner: &mut Runner,
    programs: &[Program],
    chosen: &Positions,
    health: &mut Health,
) -> Result<Vec<Outcome>> {
    runner.executor_mut().refresh();
    let mut outcomes = Vec::new();
    run_each(runner, chosen.iter().map(|index| programs[*index].clone()), |runner, program, tested| {
        let (catalog, trace) = (runner.catalog(), &tested.judged.trace);
        let edges = runner.coverage().last().iter().map(|(edge, _)| Mark::Edge(*edge));
        let worked = program.steps.iter().zip(&trace.exchanges).filter(|(_, exchange)| exchange.worked());
        let tools =
            worked.filter_map(|(step, _)| Some(Mark::Worked(catalog.tool(step.tool()?)?.name.clone())));
        let grave = tested.judged.violations.iter().filter(|violation| violation.severity > Severity::Low);
        let marks = edges.chain(tools).chain(grave.map(|violation| Mark::Bug(violation.id()))).collect();
        outcomes.push(Outcome { marks, doubts: health.observe(runner, program, trace) });
    })?;
    ensure!(!runner.is_done(), "interrupted, and nothing was removed");
    Ok(outcomes)
}

fn together(outcomes: &[Outcome]) -> BTreeSet<Mark> {
    outcomes.iter().flat_map(|outcome| outcome.marks.iter().cloned()).collect()
}

fn can_measure(runner: &Runner, file: &File) -> bool {
    Program::parse(&file.bytes).map_or_else(|_| file.is_input(), |program| can_run(runner, &program))
}

fn ensure_a_sound_server(runner: &Runner, health: &Health) -> Result<()> {
    ensure!(
        health.has_anything_worked(),
        "no call succeeded, so nothing was removed\n  Try: `wallfacer doctor`, and check what the server depends on"
    );
    // The shapes of replies cannot tell apart the programs that were kept for their edges.
    let last = last_run::load(&runner.settings().last_run_path());
    ensure!(
        has_probe(runner.stats().feedback) || !last.is_ok_and(|last| has_probe(last.stats.feedback)),
        "the last run saw the server's edges and this one does not, so nothing was removed\n  Try: the same command for the server"
    );
    Ok(())
}

fn has_probe(feedback: Feedback) -> bool {
    !matches!(feedback, Feedback::Response | Feedback::None)
}
