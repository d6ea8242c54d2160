//! Calls that are in flight together: for deadlocks and crashes, and for replies that reach the wrong session.

use std::collections::BTreeSet;

use arbitrary::Unstructured;
use serde_json::json;

use super::script::{Recipe, Script};
use super::{Backlog, at_once, open, revision_with_sessions};
use crate::model::program::{Action, Closing, Program, Step};
use crate::schema::dice::Dice;
use crate::search::{Knowledge, Proposal, Tactic};

/// Overlaps each tool with itself, once a call to it has worked.
pub struct EachTool {
    /// How many calls one session makes at once, if it does.
    width: Option<usize>,
    tries_sessions: bool,
    target: Option<String>,
    done: BTreeSet<String>,
    backlog: Backlog,
}

impl EachTool {
    pub fn new(width: Option<usize>, tries_sessions: bool, target: Option<String>) -> Self {
        Self { width, tries_sessions, target, done: BTreeSet::new(), backlog: Backlog::new() }
    }
}

impl Tactic for EachTool {
    fn propose(&mut self, knowledge: &Knowledge, u: &mut Unstructured) -> Option<Proposal> {
        while self.backlog.is_empty() {
            let tool = knowledge.tools().find(|tool| {
                !self.done.contains(&tool.name)
                    && self.target.as_ref().is_none_or(|target| *target == tool.name)
                    && !knowledge.working(&tool.name).is_empty()
            })?;
            self.done.insert(tool.name.clone());
            let recipe = Recipe::new(knowledge, tool, 0, u)?;
            if self.tries_sessions && knowledge.transport.shares_process {
                self.backlog.extend(recipe.begin(knowledge, u).map(|script| collision(script, knowledge)));
                self.backlog
                    .extend(recipe.begin(knowledge, u).and_then(|script| with_progress(script, knowledge)));
            }
            if let Some((width, mut script)) = self.width.zip(recipe.begin(knowledge, u)) {
                script.program.steps.extend(at_once((0..width).map(|number| script.call(number))));
                self.backlog.push_back(script.program);
            }
        }
        self.backlog.pop_front().map(Proposal::from)
    }
}

/// Opens two sessions, and gives each of two calls to one of them.
fn in_two_sessions(script: &mut Script, knowledge: &Knowledge, rounds: Vec<[Step; 2]>) {
    script
        .program
        .steps
        .extend([1, 2].map(|session| open(revision_with_sessions(knowledge)).in_session(session)));
    for [first, second] in rounds {
        script.program.steps.extend(at_once([first.in_session(1), second.in_session(2)]));
    }
}

/// Two sessions overlap with ids of their own, and then with the same id, as clients that count from 0 do.
fn collision(mut script: Script, knowledge: &Knowledge) -> Program {
    let call = |number, label| Step { id: Some(script.label(label).into()), ..script.call(number) };
    let rounds = vec![[call(0, 0), call(1, 1)], [call(2, 2), call(3, 2)]];
    in_two_sessions(&mut script, knowledge, rounds);
    script.program
}

fn with_progress(mut script: Script, knowledge: &Knowledge) -> Option<Program> {
    let call = |number| {
        let step = script.call(number);
        let meta = json!({"progressToken": script.label(number)});
        Some(Step::request(
            "tools/call",
            json!({"name": step.tool()?, "arguments": step.payload()?, "_meta": meta}),
        ))
    };
    let rounds = vec![[call(0)?, call(1)?]];
    in_two_sessions(&mut script, knowledge, rounds);
    Some(script.program)
}

/// Overlaps calls to different tools, without end.
pub struct Medley;

impl Tactic for Medley {
    fn propose(&mut self, knowledge: &Knowledge, u: &mut Unstructured) -> Option<Proposal> {
        let mut program = Program::new(Vec::new());
        let mut calls = Vec::new();
        for _ in 0..2 + u.below(3) {
            let Some(working) = knowledge.pick_tool(u).and_then(|tool| u.pick(knowledge.working(&tool.name)))
            else {
                continue;
            };
            program.append(&knowledge.with_new_names(working, u));
            calls.extend(program.steps.pop());
        }
        if calls.len() < 2 {
            return None;
        }
        if knowledge.transport.shares_process && u.one_in(8) {
            // One session that reuses an id may be left without a reply, so it does not wait for one.
            let reusing = calls.into_iter().map(|call| Step { id: Some(7.into()), ..call.in_parallel() });
            let leave = Action::Close { close: u.among([Closing::Politely, Closing::Abruptly]) }.into();
            program.steps.extend(reusing.chain([Step::wait(20), leave]).map(|step| step.in_session(1)));
        } else {
            let sessions = if knowledge.transport.shares_process && u.one_in(3) { 3 } else { 1 };
            program
                .steps
                .extend(at_once(calls.into_iter().map(|call| call.in_session(u.below(sessions) as u8))));
        }
        Some(program.into())
    }
}
