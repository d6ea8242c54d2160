//! `wallfacer corpus cmin`: removes the programs that add nothing to the corpus's coverage.
//!
//! A server has state, so a program that reaches nothing new may still open the way for a later one. What is
//! kept is therefore run again on a fresh server, and must reach all that the whole corpus does.

use std::collections::BTreeSet;
use std::path::PathBuf;

use anyhow::ensure;
use wallfacer_engine::model::observation::Feedback;
use wallfacer_engine::model::program::Program;
use wallfacer_engine::search::{Focus, Search};

use super::programs::{File, files_in, refusals};
use crate::cli::target::TargetArgs;
use crate::cli::{Global, terminal};
use crate::health::{Health, can_run};
use crate::run::Runner;
use crate::sources::list::run_each;
use crate::store::last_run;

/// How often the corpus is run again to tell which of the programs without news are needed for their effects.
const MAX_TRIALS: usize = 24;

#[derive(clap::Args)]
pub struct Args {
    /// The folder of programs [default: .wallfacer/fuzz_corpus]
    directory: Option<PathBuf>,
    /// Say what would be kept, and remove nothing
    #[arg(long)]
    dry_run: bool,
    #[command(flatten)]
    target: TargetArgs,
}

/// Positions in the list of programs, or in the coverage map.
type Positions = BTreeSet<usize>;

pub fn run(args: Args, global: &Global) -> anyhow::Result<u8> {
    let settings = args.target.settings(global)?;
    let directory = args.directory.unwrap_or_else(|| settings.fuzz_corpus_dir());
    let (cut_off, files): (Vec<_>, Vec<_>) = files_in(&directory)?.into_iter().partition(File::is_cut_off);
    let mut runner = Runner::start(settings, Box::new(terminal::print_notes))?;
    runner.judge_mut().switch_off();
    refusals(&files).for_each(|refusal| runner.warn(refusal));
    let search = Search::new(runner.knowledge(), Focus::All, 0.0);
    let (files, unmeasured): (Vec<_>, Vec<_>) =
        files.into_iter().partition(|file| can_measure(&runner, file));
    ensure!(!files.is_empty(), "{} holds no program that can be run on this server", directory.display());

    let programs: Vec<Program> = files.iter().map(|file| search.decode(&file.bytes)).collect();
    let (mut health, mut doubts) = (Health::default(), Vec::new());
    let chosen = choose(programs.len(), &mut |chosen| {
        runner.executor_mut().refresh();
        let mut edges: Vec<Positions> = Vec::new();
        run_each(
            &mut runner,
            chosen.iter().map(|index| programs[*index].clone()),
            |runner, program, tested| {
                // In a smaller corpus, a program may fail for want of another.
                if chosen.len() == programs.len() {
                    doubts
                        .push((edges.len(), health.observe(runner.catalog(), program, &tested.judged.trace)));
                }
                edges.push(runner.coverage().last().iter().map(|(edge, _)| *edge).collect());
            },
        )?;
        ensure!(!runner.is_done(), "interrupted, and nothing was removed");
        Ok(edges)
    })?;
    ensure!(
        health.has_anything_worked(),
        "no call succeeded, so nothing was removed\n  Try: `wallfacer doctor`, and check what the server depends on"
    );
    ensure!(
        !has_lost_its_probe(&runner),
        "the last run saw the server's edges and this one does not, so nothing was removed\n  Try: the same command for the server"
    );
    let doubtful = doubts.iter().filter(|(_, doubts)| !health.dispels(doubts)).map(|(index, _)| *index);
    let kept: Positions = chosen.iter().copied().chain(doubtful).collect();
    if !args.dry_run {
        let needless = files.iter().enumerate().filter(|(index, _)| !kept.contains(index));
        needless.map(|(_, file)| file).chain(&cut_off).try_for_each(File::remove)?;
    }
    let verb = if args.dry_run { "would keep" } else { "kept" };
    say!("{verb} {} of {} programs, which reach {} edges", kept.len(), files.len(), runner.stats().edges);
    if kept.len() > chosen.len() {
        say!(
            "of these, kept because the server broke down or their tool mostly fails: {}",
            kept.len() - chosen.len()
        );
    }
    if !unmeasured.is_empty() {
        say!(
            "left alone, as they are no programs or call a tool that is absent or guarded: {}",
            unmeasured.len()
        );
    }
    Ok(0)
}

fn can_measure(runner: &Runner, file: &File) -> bool {
    Program::parse(&file.bytes).map_or_else(|_| file.is_input(), |program| can_run(runner, &program))
}

/// The shapes of replies cannot tell apart the programs that were kept for their edges.
fn has_lost_its_probe(runner: &Runner) -> bool {
    let has_probe = |feedback| !matches!(feedback, Feedback::Response | Feedback::None);
    !has_probe(runner.stats().feedback)
        && last_run::load(&runner.settings().last_run_path()).is_ok_and(|last| has_probe(last.stats.feedback))
}

/// Which of `count` programs to keep. `run` takes some, in order, on a fresh server, and gives each one's edges.
fn choose(
    count: usize,
    run: &mut dyn FnMut(&Positions) -> anyhow::Result<Vec<Positions>>,
) -> anyhow::Result<Positions> {
    let mut kept: Positions = (0..count).collect();
    let mut seen = Positions::new();
    let mut without_news = Vec::new();
    for (index, edges) in run(&kept)?.into_iter().enumerate() {
        without_news.extend(edges.is_subset(&seen).then_some(index));
        seen.extend(edges);
    }
    // An edge that comes and goes cannot be demanded of a smaller corpus.
    let wanted = &seen & &run(&kept)?.into_iter().flatten().collect();
    ensure!(!wanted.is_empty(), "no program reached anything, so there is nothing to choose by");

    let mut groups = std::collections::VecDeque::from([&without_news[..]]);
    for _ in 0..MAX_TRIALS {
        let Some(group) = groups.pop_front().filter(|group| !group.is_empty()) else { break };
        let smaller = &kept - &group.iter().copied().collect();
        if wanted.is_subset(&run(&smaller)?.into_iter().flatten().collect()) {
            kept = smaller;
        } else if group.len() > 1 {
            let (first, second) = group.split_at(group.len() / 2);
            groups.extend([second, first]);
        }
    }
    Ok(kept)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_program_is_kept_for_the_state_that_it_leaves() {
        // All reach edge 0, and the last also edge 1 if program 13 has run.
        let mut run = |chosen: &Positions| {
            let edges = |index: &usize| (0..=usize::from(*index == 39 && chosen.contains(&13))).collect();
            Ok(chosen.iter().map(edges).collect())
        };
        assert_eq!(choose(40, &mut run).unwrap(), [0, 13, 39].into());
    }

    #[test]
    fn an_edge_that_comes_and_goes_holds_nothing_back() {
        let mut runs = 0;
        let mut run = |chosen: &Positions| {
            runs += 1;
            Ok(chosen.iter().map(|_| [0, runs].into()).collect())
        };
        assert_eq!(choose(40, &mut run).unwrap(), [0].into());
    }
}
