//! `wallfacer differential`: do results keep to their declared schemas, and to the shapes that were learned?

use std::collections::HashSet;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow};
use arbitrary::Unstructured;
use wallfacer_engine::checks::Oracle;
use wallfacer_engine::model::catalog::Tool;
use wallfacer_engine::model::program::Program;
use wallfacer_engine::model::trace::Exchange;
use wallfacer_engine::model::violation::{Check, short_digest};
use wallfacer_engine::rules::{Input, Learned};
use wallfacer_engine::schema::dice::seeded_bytes;
use wallfacer_engine::search::Knowledge;

use super::Global;
use super::output::{Output, OutputArgs};
use super::target::TargetArgs;
use crate::run::{Limits, Tester};
use crate::sources::rules::{call, warm_up};
use crate::store::{file_name_for, write_private};

const STORE: &str = ".wallfacer/inferred_schemas";
/// What differs between two fresh servers is not part of the shape.
const LEARNING_PASSES: usize = 2;

#[derive(clap::Args)]
pub struct Args {
    /// Infer a schema from each tool's replies, and store it for later runs to compare with
    #[arg(long)]
    learn: bool,
    /// [default: random]
    #[arg(long, value_name = "N")]
    seed: Option<u64>,
    /// Calls for each tool
    #[arg(long, value_name = "N", default_value_t = 20)]
    iterations: usize,
    #[command(flatten)]
    output: OutputArgs,
    #[command(flatten)]
    target: TargetArgs,
}

pub fn run(args: Args, global: &Global) -> Result<u8> {
    let mut settings = args.target.settings(global)?;
    settings.seed = args.seed.unwrap_or(settings.seed);
    let output = Output::new(&args.output, &args.target, global, &settings, Limits::default());
    let output = output.test(settings, |tester| {
        tester.only = Some(vec![Check::OutputSchema, Check::Crash, Check::Hang]);
        let knowledge = tester.knowledge(|_| true);
        let work = if args.learn { learn } else { compare };
        work(tester, knowledge, args.iterations.max(1))
    });
    output.finish()
}

fn learn(tester: &mut Tester, knowledge: Knowledge, iterations: usize) -> Result<()> {
    let known = shapes_worth_keeping(&knowledge)?;
    let knowledge = warm_up(tester, knowledge)?;
    let mut lessons = Vec::new();
    for tool in knowledge.tools() {
        let mut programs = Vec::new();
        for program in calls(tester, &knowledge, tool, iterations) {
            if !programs.contains(&program)
                && !tester.holds_secret(&program)
                && last_call(tester, &program, None)?.worked()
            {
                programs.push(program);
            }
        }
        lessons.push((tool.name.as_str(), programs, Vec::new()));
    }
    // In the order of a later run, so that each call meets the same state then.
    lessons.sort_by_key(|(tool, ..)| *tool);
    for _ in 0..LEARNING_PASSES {
        tester.executor.refresh();
        for (_, programs, replies) in &mut lessons {
            for program in programs {
                replies.push(last_call(tester, program, None)?);
            }
        }
    }
    anyhow::ensure!(!tester.is_done(), "interrupted, so nothing is stored");

    let mut shapes = 0;
    for (tool, programs, replies) in lessons {
        let learned = Learned::infer(tool, programs, &replies, &tester.redactor);
        if !learned.has_shape() && known.contains(tool) {
            tester.skip(tool, "no call gave JSON this time, so the schema that was learned before stays");
            continue;
        }
        write_private(&path_for(tool), format!("{:#}\n", serde_json::json!(learned)).as_bytes())?;
        match (learned.has_shape(), replies.is_empty()) {
            (true, _) => shapes += 1,
            (false, true) => tester.skip(tool, "no call succeeded"),
            (false, false) => tester.skip(tool, "its replies hold no JSON to learn a schema from"),
        }
    }
    note!("Schemas learned: {shapes}, in {STORE}");
    Ok(())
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

fn compare(tester: &mut Tester, mut knowledge: Knowledge, iterations: usize) -> Result<()> {
    let stored = load()?;
    let (mut has_compared, mut lost) = (false, Vec::new());
    // With no shape to compare, repeating the calls would only look like a test.
    for learned in stored.iter().filter(|_| stored.iter().any(Learned::has_shape)) {
        match repeat(tester, learned)? {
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
        tester.skip(&tool.name, "it has no `outputSchema`, and `--learn` has stored no schema for it");
    }
    if knowledge.tools().any(|tool| needs_new_calls(&tool)) {
        knowledge = warm_up(tester, knowledge)?;
    }
    for tool in knowledge.tools().filter(needs_new_calls) {
        let mut oracle = bare_schema_for(tool).map(oracle).transpose()?;
        let mut worked = false;
        for program in calls(tester, &knowledge, tool, iterations) {
            worked |= last_call(tester, &program, oracle.as_mut())?.worked();
        }
        if !worked {
            tester.skip(&tool.name, "no call succeeded");
        }
        has_compared |= worked;
    }
    anyhow::ensure!(!tester.is_done(), "interrupted before every tool was compared");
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
fn repeat(tester: &mut Tester, learned: &Learned) -> Result<Repeated> {
    let has_worked = learned.has_shape() || !learned.programs.is_empty();
    if !has_worked || tester.executor.guarded.contains_key(&learned.tool) {
        return Ok(Repeated::NotTried);
    }
    let (mut oracle, mut worked) = (oracle(learned)?, false);
    for program in &learned.programs {
        worked |= last_call(tester, program, Some(&mut oracle))?.worked();
    }
    Ok(match tester.catalog().tool(&learned.tool) {
        _ if worked => Repeated::Worked,
        None => Repeated::Lost("is gone"),
        Some(_) if learned.programs.is_empty() => Repeated::NotTried,
        Some(_) => Repeated::Lost("now fails every stored call"),
    })
}

/// One call that is known to work, and then new ones.
fn calls(tester: &Tester, knowledge: &Knowledge, tool: &Tool, count: usize) -> Vec<Program> {
    let program = |index: usize| {
        let bytes = seeded_bytes(tester.settings.seed.wrapping_add(index as u64), 512);
        call(
            knowledge,
            tool,
            if index == 0 { Input::Working } else { Input::SchemaValid },
            &mut Unstructured::new(&bytes),
        )
    };
    (0..count).map(program).collect()
}

fn last_call(
    tester: &mut Tester,
    program: &Program,
    oracle: Option<&mut Box<dyn Oracle>>,
) -> Result<Exchange> {
    if tester.is_done() {
        return Ok(Exchange::default());
    }
    let mut tested =
        tester.test_with(&program.clone().into(), oracle.map(|oracle| oracle.as_mut() as &mut dyn Oracle))?;
    Ok(tested.trace.exchanges.pop().unwrap_or_default())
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
