//! Lists the tools again now and then, to catch a description that changes once the server is trusted.

use arbitrary::Unstructured;

use crate::model::program::Program;
use crate::search::{Entry, Focus, Knowledge, Proposal, Run, Tactic};
use crate::tactics::protocol::{bare, plain_call};

pub static TACTIC: Entry = Entry {
    name: "relist",
    order: 37,
    weight: 4,
    focus: Focus::Protocol,
    start: || Box::new(Relist::default()),
};

/// Runs between two looks. It grows, since a change that is going to come has usually come early.
const FIRST_INTERVAL: usize = 30;
const LONGEST_INTERVAL: usize = 1000;
/// The calls that are put between two lists to bring a change about again, in a first and a second try.
const REPLAY_STEPS: [usize; 2] = [12, 120];

#[derive(Default)]
pub struct Relist {
    runs: usize,
    last_look: usize,
    has_changed: bool,
    replays: usize,
}

impl Tactic for Relist {
    fn propose(&mut self, knowledge: &Knowledge, _: &mut Unstructured) -> Option<Proposal> {
        knowledge.catalog.tools.first()?;
        if self.runs - self.last_look < self.last_look.clamp(FIRST_INTERVAL, LONGEST_INTERVAL) {
            return None;
        }
        self.last_look = self.runs;
        let mut program = Program::from(bare("tools/list"));
        let Some(steps) = REPLAY_STEPS.get(self.replays).filter(|_| self.has_changed) else {
            return Some(program.into());
        };
        // The oracle wants both lists, and any notification between them, in one trace.
        self.replays += 1;
        let calls: Vec<Program> = knowledge.tools().map(|tool| plain_call(knowledge, tool)).collect();
        calls.iter().cycle().take(calls.len().max(*steps)).for_each(|call| _ = program.append(call));
        program.steps.extend([bare("tools/list"), bare("tools/list")]);
        Some(Proposal { fresh_server: true, ..program.into() })
    }

    fn observe(&mut self, knowledge: &Knowledge, run: &Run) {
        self.runs += 1;
        let lists = run.case.steps().filter(|(_, step, _)| run.own && step.subject() == "tools/list");
        self.has_changed |= lists
            .filter_map(|(_, _, exchange)| exchange.result()?["tools"].as_array())
            .flatten()
            .any(|entry| {
                let known = entry["name"].as_str().and_then(|name| knowledge.catalog.tool(name));
                known.is_some_and(|known| known.entry["description"] != entry["description"])
            });
    }
}
