//! Clients that leave at once or in mid-call. A timer or task that outlives its session fails later, so the
//! program waits, and then asks whether the server still serves the others.

use arbitrary::Unstructured;
use serde_json::json;

use super::{default_revision, liveness, revision_with_sessions, wait};
use crate::program::{Action, Client, Closing, Program, Session, Step};
use crate::schema::dice::Dice;
use crate::search::{Knowledge, Proposal, Tactic};

const WAIT_MILLISECONDS: u64 = 1500;
const CALLERS: usize = 4;

#[derive(Default)]
pub struct EarlyEnds {
    rounds: usize,
}

impl Tactic for EarlyEnds {
    fn propose(&mut self, knowledge: &Knowledge, u: &mut Unstructured) -> Option<Proposal> {
        let tools: Vec<_> =
            knowledge.tools().filter(|tool| !knowledge.working(&tool.name).is_empty()).collect();
        // On stdio a session that ends takes its process with it, and harms no other.
        if !knowledge.http || tools.len() * 2 < knowledge.tools().count() {
            return None;
        }
        let mut program = Program::new(Vec::new());
        let mut session: Session = 0;
        let mut visit = |program: &mut Program, capabilities, call: Option<Step>, close| {
            session += 1;
            let client =
                Client { revision: revision_with_sessions(knowledge), capabilities, ..Client::default() };
            let steps = [
                Some(Action::Open { client }.into()),
                call.map(Step::in_parallel),
                Some(Action::Close { close }.into()),
            ];
            program.steps.extend(steps.into_iter().flatten().map(|step: Step| step.in_session(session)));
        };
        for close in [Closing::Politely, Closing::Abruptly] {
            // What a server starts for a client depends on what the client says that it can do.
            visit(&mut program, None, None, close);
            visit(&mut program, Some(json!({})), None, close);
            for number in 0..CALLERS.min(tools.len()) {
                let tool = tools[(self.rounds * CALLERS + number) % tools.len()];
                program.append(&knowledge.with_new_names(u.pick(knowledge.working(&tool.name))?, u));
                let call = program.steps.pop();
                visit(&mut program, None, call, close);
            }
        }
        self.rounds += 1;
        program.steps.extend([wait(WAIT_MILLISECONDS), liveness(default_revision(knowledge))]);
        Some(program.into())
    }
}
