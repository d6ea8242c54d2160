//! Learns the shapes of replies, and holds later replies to them and to their declared schemas.

use std::collections::{HashSet, VecDeque};
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow};
use arbitrary::Unstructured;
use wallfacer_engine::checks::Oracle;
use wallfacer_engine::model::catalog::Tool;
use wallfacer_engine::model::program::Program;
use wallfacer_engine::model::trace::Exchange;
use wallfacer_engine::model::violation::short_digest;
use wallfacer_engine::rules::{Input, Learned};
use wallfacer_engine::schema::dice::seeded_bytes;
use wallfacer_engine::search::{Knowledge, Proposal};

use super::rules::call;
use super::search::warm_up;
use crate::run::{Extra, Runner, Source, Tested};
use crate::store::{file_name_for, write_private};

pub const STORE: &str = ".wallfacer/inferred_schemas";
/// What differs between two fresh servers is not part of the shape.
const LEARNING_PASSES: usize = 2;

/// Returns how many tools have a shape.
pub fn learn(runner: &mut Runner, knowledge: Knowledge, iterations: usize) -> Result<usize> {
    let known = shapes_worth_keeping(&knowledge)?;
    let knowledge = warm_up(runner, knowledge)?;
    let mut lessons = Vec::new();
    for tool in knowledge.tools() {
        let mut candidates = calls(runner, &knowledge, tool, iterations);
        candidates.retain(|program| !runner.holds_secret(program));
        let programs = Calls { skips_repeats: true, ..Calls::new(candidates, None) }.run(runner)?.worked;
        lessons.push((tool.name.as_str(), programs, Vec::new()));
    }
    // In the order of a later run, so that each call meets the same state then.
    lessons.sort_by_key(|(tool, ..)| *tool);
    for _ in 0..LEARNING_PASSES {
        runner.executor_mut().refresh();
        for (_, programs, replies) in &mut lessons {
            replies.extend(Calls::new(programs.clone(), None).run(runner)?.replies);
        }
    }
    anyhow::ensure!(!runner.is_done(), "interrupted, so nothing is stored");

    let mut shapes = 0;
    for (tool, programs, replies) in lessons {
        let learned = Learned::infer(tool, programs, &replies, runner.redactor());
        if !learned.has_shape() && known.contains(tool) {
            runner.skip(tool, "no call gave JSON this time, so the schema that was learned before stays");
            continue;
        }
        write_private(&path_for(tool), format!("{:#}\n", serde_json::json!(learned)).as_bytes())?;
        match (learned.has_shape(), replies.is_empty()) {
            (true, _) => shapes += 1,
            (false, true) => runner.skip(tool, "no call succeeded"),
            (false, false) => runner.skip(tool, "its replies hold no JSON to learn a schema from"),
        }
    }
    Ok(shapes)
}

/// The tools whose stored schema has a shape. Fails on a file that cannot be read, which may be a later release's.
fn shapes_worth_keeping(knowledge: &Knowledge) -> Result<HashSet<String>> {
    let mut tools = HashSet::new();
    for tool in knowledge.tools() {
        let path = path_for(&tool.name);
        let Ok(bytes) = fs::read(&path) else { continue };
        let stored = Learned::parse(&tool.name, &bytes).map_err(|cause| {
            anyhow!("{} is left as it is: {cause}\n  Try: delete it, to learn that tool anew", path.display())
        })?;
        tools.extend(stored.has_shape().then(|| tool.name.clone()));
    }
    Ok(tools)
}

pub fn compare(runner: &mut Runner, mut knowledge: Knowledge, iterations: usize) -> Result<()> {
    let stored = load()?;
    let (mut has_compared, mut lost) = (false, Vec::new());
    // With no shape to compare, repeating the calls would only look like a test.
    for learned in stored.iter().filter(|_| stored.iter().any(Learned::has_shape)) {
        match repeat(runner, learned)? {
            Repeated::Worked => has_compared |= learned.has_shape(),
            Repeated::Lost(how) => lost.push(format!("\n  {} {how}", learned.tool)),
            Repeated::NotTried => {}
        }
    }
    let learned_for =
        |tool: &Tool| stored.iter().find(|learned| learned.tool == tool.name && learned.has_shape());
    let bare_schema_for = |tool: &Tool| learned_for(tool).filter(|learned| learned.programs.is_empty());
    let needs_new_calls = |tool: &&Tool| tool.output_schema().is_some() || bare_schema_for(tool).is_some();
    for tool in knowledge.tools().filter(|tool| tool.output_schema().is_none() && learned_for(tool).is_none())
    {
        runner.skip(&tool.name, "it has no `outputSchema`, and `--learn` has stored no schema for it");
    }
    if knowledge.tools().any(|tool| needs_new_calls(&tool)) {
        knowledge = warm_up(runner, knowledge)?;
    }
    for tool in knowledge.tools().filter(needs_new_calls) {
        let oracle = bare_schema_for(tool).map(oracle).transpose()?;
        let programs = calls(runner, &knowledge, tool, iterations);
        let worked = !Calls::new(programs, oracle).run(runner)?.worked.is_empty();
        if !worked {
            runner.skip(&tool.name, "no call succeeded");
        }
        has_compared |= worked;
    }
    anyhow::ensure!(!runner.is_done(), "interrupted before every tool was compared");
    anyhow::ensure!(
        lost.is_empty(),
        "tools that worked when `--learn` ran cannot be compared:{}\n  Try: if that is meant, delete their files in {STORE}",
        lost.concat()
    );
    anyhow::ensure!(has_compared, "nothing was tested: no tool that has a schema gave a result");
    Ok(())
}

enum Repeated {
    Worked,
    /// The tool worked once. This says what has become of it.
    Lost(&'static str),
    NotTried,
}

/// Makes the stored calls again.
fn repeat(runner: &mut Runner, learned: &Learned) -> Result<Repeated> {
    let has_worked = learned.has_shape() || !learned.programs.is_empty();
    if !has_worked || runner.executor().objection(&learned.tool).is_some() {
        return Ok(Repeated::NotTried);
    }
    let worked = !Calls::new(learned.programs.clone(), Some(oracle(learned)?)).run(runner)?.worked.is_empty();
    Ok(match runner.catalog().tool(&learned.tool) {
        _ if worked => Repeated::Worked,
        None => Repeated::Lost("is gone"),
        Some(_) if learned.programs.is_empty() => Repeated::NotTried,
        Some(_) => Repeated::Lost("now fails every stored call"),
    })
}

/// One call that is known to work, and then new ones.
fn calls(runner: &Runner, knowledge: &Knowledge, tool: &Tool, count: usize) -> Vec<Program> {
    let program = |index: usize| {
        let bytes = seeded_bytes(runner.settings().seed.wrapping_add(index as u64), 512);
        call(
            knowledge,
            tool,
            if index == 0 { Input::Working } else { Input::SchemaValid },
            &mut Unstructured::new(&bytes),
        )
    };
    (0..count).map(program).collect()
}

/// Runs programs in order, and keeps the reply to the last call of each.
#[derive(Default)]
struct Calls {
    queue: VecDeque<Program>,
    oracle: Option<Box<dyn Oracle>>,
    /// A program that has worked is not run again.
    skips_repeats: bool,
    replies: Vec<Exchange>,
    worked: Vec<Program>,
}

impl Calls {
    fn new(programs: Vec<Program>, oracle: Option<Box<dyn Oracle>>) -> Self {
        Self { queue: programs.into(), oracle, ..Self::default() }
    }

    fn run(mut self, runner: &mut Runner) -> Result<Self> {
        runner.drive(&mut self).map(|()| self)
    }
}

impl Source for Calls {
    fn next(&mut self, _: &Runner) -> Option<Proposal> {
        self.queue.pop_front().map(Proposal::from)
    }

    fn oracle(&mut self) -> Extra<'_> {
        self.oracle.as_deref_mut()
    }

    fn observe(&mut self, _: &mut Runner, proposal: &Proposal, tested: &mut Tested) -> Result<()> {
        let reply = tested.judged.trace.exchanges.pop().unwrap_or_default();
        if reply.worked() {
            self.queue.retain(|later| !self.skips_repeats || *later != proposal.program);
            self.worked.push(proposal.program.clone());
        }
        self.replies.push(reply);
        Ok(())
    }
}

fn oracle(learned: &Learned) -> Result<Box<dyn Oracle>> {
    let instance =
        learned.instance().map_err(|cause| anyhow!("{}: {cause}", path_for(&learned.tool).display()))?;
    Ok(instance.oracle())
}

/// Two names that are made safe alike still get a file each.
fn path_for(tool: &str) -> PathBuf {
    let safe = file_name_for(tool);
    let suffix = if safe == tool { String::new() } else { format!("-{}", short_digest(tool.as_bytes())) };
    Path::new(STORE).join(format!("{safe}{suffix}.json"))
}

fn load() -> Result<Vec<Learned>> {
    let paths = fs::read_dir(STORE).into_iter().flatten().flatten().map(|entry| entry.path());
    let read = |path: PathBuf| {
        let tool = path.file_stem().unwrap_or_default().to_string_lossy();
        let learned = fs::read(&path)
            .map_err(|error| error.to_string())
            .and_then(|bytes| Learned::parse(&tool, &bytes));
        learned.map_err(|cause| anyhow!(cause)).with_context(|| format!("cannot use {}", path.display()))
    };
    let mut stored = paths
        .filter(|path| path.extension() == Some("json".as_ref()))
        .map(read)
        .collect::<Result<Vec<_>>>()?;
    stored.sort_by(|left, right| left.tool.cmp(&right.tool));
    Ok(stored)
}
