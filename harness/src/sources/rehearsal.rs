//! Tries in the sandbox what an exported test would do outside it, to see whether that is safe.
//!
//! The reproducer alone cannot tell: a bug often stops a tool before the work that it does once it is fixed. So its
//! tools must also be seen at work. If one of them is no plain read, every tool must, since they share their state.

use std::collections::HashSet;

use anyhow::{Result, ensure};
use arbitrary::Unstructured;
use wallfacer_engine::model::catalog::Tool;
use wallfacer_engine::model::effect::Effect;
use wallfacer_engine::model::program::{Action, Client, Closing, Program, Step};
use wallfacer_engine::model::trace::{Exchange, Trace};
use wallfacer_engine::model::usage::Measure;
use wallfacer_engine::report::export::{Symptom, identifier};
use wallfacer_engine::rules::Input;
use wallfacer_engine::schema::Role;
use wallfacer_engine::schema::dice::seeded_bytes;
use wallfacer_engine::search::{Knowledge, Proposal};
use wallfacer_engine::triage::Judged;

use super::rules;
use super::watch::{Listed, watch, watch_warm_up};
use crate::run::Runner;

const CALLS_PER_TOOL: u64 = 20;
/// What runtimes and launchers write for themselves.
const CACHES: [&str; 3] = ["__pycache__", ".cache", ".npm"];

/// Why these calls must not be made by a plain client on an unconfined server, if so. `runner` has no probe.
pub fn objection(
    runner: &mut Runner,
    calls: &Program,
    symptom: &Symptom,
    corpus: Vec<Program>,
) -> Result<Option<String>> {
    runner.judge_mut().switch_off();
    let names: HashSet<&str> = calls.steps.iter().filter_map(Step::tool).collect();
    let mut objection = as_a_plain_client(runner, calls, symptom)?;
    if objection.is_none() {
        objection = match runner.executor().target().sees_effects {
            true => at_work(runner, &names, corpus)?,
            false => unvouched(runner, &names)?,
        };
    }
    ensure!(!crate::interrupt::requested(), "the export was interrupted");
    Ok(objection)
}

/// The test's own session, from the server's start to its exit.
fn as_a_plain_client(runner: &mut Runner, calls: &Program, symptom: &Symptom) -> Result<Option<String>> {
    let client = Client { capabilities: Some(serde_json::json!({})), ..Client::default() };
    let listing = Step::request("tools/list", serde_json::Value::Null).measuring(Measure::Holdings);
    let mut program = Program::new(vec![Action::Open { client }.into(), listing]);
    let first_call = program.steps.len();
    program.append(calls);
    program.push(end_of_session());
    runner.executor_mut().refresh_plainly();
    let source = &mut Listed { proposals: vec![program.into()].into_iter(), oracle: None };
    watch(runner, source, |program, Judged { trace, .. }| {
        let reads_a_root = |it: &Exchange| it.effects.iter().any(|it| matches!(it, Effect::Opened { .. }));
        let listed = trace.exchanges[first_call - 1].result();
        let why = if let Some(contact) = contact(program, trace) {
            return Some(contact);
        } else if trace.exchanges.iter().any(reads_a_root) {
            "the calls read the server's folder, which the sandbox furnishes"
        } else if trace.exchanges[0].revision.is_some_and(|revision| !revision.has_handshake()) {
            "the bug was seen under a revision with no handshake"
        } else if listed.is_some_and(|list| list["nextCursor"].is_string()) {
            "the server lists its tools in pages"
        } else if !symptom.shows_in(trace, first_call) {
            "the bug does not show to a plain client"
        } else {
            return None;
        };
        Some(why.to_owned())
    })
}

/// It waits for the exit, since a server may save its data then.
fn end_of_session() -> Step {
    Step::from(Action::Close { close: Closing::Politely }).measuring(Measure::Holdings)
}

/// With no sandbox to watch in, only the user can say that a tool is harmless.
fn unvouched(runner: &Runner, names: &HashSet<&str>) -> Result<Option<String>> {
    let allowed = runner.settings().guard()?.allowed;
    let why = "no sandbox was there to show that the calls are harmless, and `--allow-tool` did not say so";
    Ok((names.is_empty() || !names.iter().all(|name| allowed.is_match(name))).then(|| why.to_owned()))
}

fn at_work(runner: &mut Runner, names: &HashSet<&str>, corpus: Vec<Program>) -> Result<Option<String>> {
    let guard = runner.settings().guard()?;
    let mut knowledge = runner.knowledge();
    let writers: Vec<Tool> = (knowledge.tools())
        .filter(|tool| names.contains(tool.name.as_str()) && guard.objection(tool, false).is_some())
        .cloned()
        .collect();
    // Deleting a file that is not there leaves no trace.
    if let Some(tool) = writers.iter().find(|tool| names_something_outside(tool)) {
        return Ok(Some(format!(
            "{} may act on a file, host or command that it is given",
            identifier(&tool.name)
        )));
    }
    let is_tried = |name: &str| !writers.is_empty() || names.contains(name);
    knowledge.narrow(|tool| is_tried(&tool.name));

    let mut worked = HashSet::new();
    let mut look = |program: &Program, Judged { trace, .. }: &Judged| {
        let calls = program.steps.iter().zip(&trace.exchanges).filter(|(_, exchange)| exchange.worked());
        worked.extend(calls.filter_map(|(step, _)| step.tool()).map(str::to_owned));
        contact(program, trace)
    };
    let (knowledge, mut seen) = watch_warm_up(runner, knowledge, &mut look)?;
    let stored =
        corpus.into_iter().filter(|it| it.steps.iter().all(|step| step.tool().is_some_and(is_tried)));
    let mut batches = vec![stored.collect()];
    batches.extend(knowledge.tools().map(|tool| valid_calls(&knowledge, tool)));
    batches.push(vec![Program::new(vec![Step::wait(0).measuring(Measure::Holdings), end_of_session()])]);
    for batch in batches {
        if seen.is_some() {
            break;
        }
        let proposals: Vec<Proposal> = batch.into_iter().map(Proposal::from).collect();
        let source = &mut Listed { proposals: proposals.into_iter(), oracle: None };
        // More calls of a tool that hangs would only cost time.
        seen = watch(runner, source, |program, judged| {
            let contact = look(program, judged);
            (contact.is_some() || judged.trace.exchanges.iter().any(Exchange::stalled)).then_some(contact)
        })?
        .flatten();
    }
    let idle = names.iter().filter(|name| !worked.contains(**name)).min();
    Ok(seen.or(idle.map(|name| {
        format!("{} was never seen to work, so what it touches once it is fixed is unknown", identifier(name))
    })))
}

fn names_something_outside(tool: &Tool) -> bool {
    let is_outside = |role| matches!(role, Role::Path | Role::Url | Role::Host | Role::Command | Role::Sql);
    tool.input().slots().iter().any(|slot| is_outside(slot.role))
}

fn valid_calls(knowledge: &Knowledge, tool: &Tool) -> Vec<Program> {
    let call = |seed| {
        rules::call(knowledge, tool, Input::SchemaValid, &mut Unstructured::new(&seeded_bytes(seed, 512)))
    };
    (0..CALLS_PER_TOOL).map(call).collect()
}

/// The first thing that the server did to the world.
pub fn contact(program: &Program, trace: &Trace) -> Option<String> {
    program.steps.iter().zip(&trace.exchanges).find_map(|(step, exchange)| {
        let is_start = matches!(step.action, Action::Open { .. });
        let deed = |effect: &Effect| match effect {
            Effect::Opened { .. } => None,
            // The user's own command, and whatever launches it.
            Effect::Ran { .. } if is_start => None,
            Effect::Ran { .. } => Some("runs a program"),
            Effect::Changed { path, .. } | Effect::Refused { path } => {
                let caches = if is_start { &CACHES[..] } else { &CACHES[..1] };
                (!path.split('/').any(|part| caches.contains(&part))).then_some("writes to files")
            }
            Effect::Damaged(_) => Some("writes to files"),
            // The C library asks this daemon for users and hosts.
            Effect::Dialed { address, .. } if address.contains("/nscd/") => None,
            Effect::Dialed { .. } | Effect::Fetched { .. } => Some("opens a connection"),
            Effect::Queried(_) | Effect::Stored { .. } => Some("uses a database"),
        };
        let api = (!exchange.api.is_empty()).then_some("calls a web API");
        let held = exchange.holdings.as_ref().filter(|it| it.has_a_file_open_to_write);
        let held = held.map(|_| "keeps a file open for writing");
        let deed = api.or(held).or_else(|| exchange.effects.iter().find_map(deed))?;
        let doer = step.tool().map_or("the server".to_owned(), identifier);
        Some(format!("{doer} {deed}, which is safe only in the sandbox"))
    })
}
