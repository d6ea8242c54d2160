//! Clients that leave at once or in mid-call. A timer or task that outlives its session fails later, so the
//! program waits, and then asks whether the server still serves the others.

use std::collections::BTreeSet;

use arbitrary::Unstructured;
use serde_json::{Value, json};

use super::{liveness, revision_with_sessions};
use crate::model::catalog::Tool;
use crate::model::program::{Action, Client, Closing, Program, Step};
use crate::search::{Knowledge, Proposal, Tactic};

const WAIT_MILLISECONDS: u64 = 1500;
/// More tools in one program would save waits, but make it slower to reduce.
const TOOLS_PER_PROGRAM: usize = 4;

#[derive(Default)]
pub struct EarlyEnds {
    has_begun: bool,
    tools_done: BTreeSet<String>,
}

impl Tactic for EarlyEnds {
    fn propose(&mut self, knowledge: &Knowledge, u: &mut Unstructured) -> Option<Proposal> {
        // On stdio a session that ends takes its process with it, and harms no other.
        if !knowledge.transport.shares_process {
            return None;
        }
        let is_due =
            |tool: &&Tool| !self.tools_done.contains(&tool.name) && !knowledge.working(&tool.name).is_empty();
        let tools: Vec<&Tool> = knowledge.tools().filter(is_due).take(TOOLS_PER_PROGRAM).collect();
        let mut program = Program::new(Vec::new());
        for close in [Closing::Politely, Closing::Abruptly] {
            if !self.has_begun {
                // What a server starts for a client depends on what the client says that it can do.
                for capabilities in [None, Some(json!({}))] {
                    program.steps.extend(visit(knowledge, capabilities, None, close));
                }
                continue;
            }
            for tool in &tools {
                self.tools_done.insert(tool.name.clone());
                program.append(&knowledge.with_new_names(knowledge.working(&tool.name).first()?, u));
                let call = program.steps.pop();
                program.steps.extend(visit(knowledge, None, call, close));
            }
        }
        self.has_begun = true;
        program.steps.first()?;
        program.steps.extend([Step::wait(WAIT_MILLISECONDS), liveness(knowledge.catalog.default_revision())]);
        Some(program.into())
    }
}

/// A session that opens, perhaps starts a call, and ends without waiting.
fn visit(
    knowledge: &Knowledge,
    capabilities: Option<Value>,
    call: Option<Step>,
    close: Closing,
) -> impl Iterator<Item = Step> {
    let client = Client { revision: revision_with_sessions(knowledge), capabilities, ..Client::default() };
    let steps = [
        Some(Action::Open { client }.into()),
        call.map(Step::in_parallel),
        Some(Action::Close { close }.into()),
    ];
    steps.into_iter().flatten().map(|step| step.in_session(1))
}
