//! Cancels calls while they run. The slowest tools go first, since theirs is the widest window.

use std::collections::BTreeMap;
use std::time::Duration;

use arbitrary::Unstructured;
use serde_json::json;

use super::{liveness, plain_call};
use crate::model::catalog::Tool;
use crate::model::program::{Action, Program, Step};
use crate::schema::{Kind, Role, Slot};
use crate::search::{Knowledge, Proposal, Run, Tactic};

/// Time for a handler to start, and then for its cancellation to take its course.
const PAUSE_MS: u64 = 30;
/// A call that is over sooner cannot be caught after a pause.
const SLOW: Duration = Duration::from_millis(PAUSE_MS);

#[derive(Default)]
pub struct Cancel {
    tools: BTreeMap<String, Record>,
}

#[derive(Clone, Copy, Default)]
struct Record {
    /// The quickest call that worked: a longer one may only have met a busy machine.
    usual: Option<Duration>,
    cancelled_at_once: bool,
    cancelled_later: bool,
}

impl Tactic for Cancel {
    fn propose(&mut self, knowledge: &Knowledge, _: &mut Unstructured) -> Option<Proposal> {
        let record = |tool: &Tool| self.tools.get(&tool.name).copied().unwrap_or_default();
        let is_slow = |tool: &Tool| record(tool).usual >= Some(SLOW) || delay_slot(tool).is_some();
        let later = knowledge.tools().find(|tool| is_slow(tool) && !record(tool).cancelled_later);
        let tool = later.or_else(|| {
            let waiting = knowledge
                .tools()
                .filter(|tool| record(tool).usual.is_some() && !record(tool).cancelled_at_once);
            waiting.max_by_key(|tool| record(tool).usual)
        })?;
        let record = self.tools.entry(tool.name.clone()).or_default();
        *if later.is_some() { &mut record.cancelled_later } else { &mut record.cancelled_at_once } = true;
        cancelled(knowledge, tool, later.is_some()).map(Proposal::from)
    }

    fn observe(&mut self, _: &Knowledge, run: &Run) {
        for (_, tool, exchange) in run.case.calls().filter(|(_, _, exchange)| exchange.worked()) {
            let usual = &mut self.tools.entry(tool.name.clone()).or_default().usual;
            *usual = Some(usual.map_or(exchange.elapsed, |usual| usual.min(exchange.elapsed)));
        }
    }
}

fn delay_slot(tool: &Tool) -> Option<&Slot> {
    let mut slots = tool.input().slots().iter();
    slots.find(|slot| slot.role == Role::Delay && matches!(slot.kind, Kind::Integer | Kind::Number))
}

fn cancelled(knowledge: &Knowledge, tool: &Tool, after_pause: bool) -> Option<Program> {
    let mut program = plain_call(knowledge, tool);
    let step = program.steps.len().checked_sub(1)?;
    program.steps[step].parallel = true;
    if after_pause {
        if let Some(slot) = delay_slot(tool) {
            let delay = if slot.counts_milliseconds() {
                json!(200)
            } else if slot.kind == Kind::Number {
                json!(0.2)
            } else {
                json!(1)
            };
            tool.input().set(program.steps[step].payload_mut()?, &slot.pointer, delay);
        }
        program.push(Step::wait(PAUSE_MS));
    }
    program.push(Action::Cancel { step });
    program.steps.extend(after_pause.then(|| Step::wait(PAUSE_MS)));
    // A server that has died inside may only show it when the next line arrives, or the one after.
    program.steps.extend([liveness(knowledge), liveness(knowledge)]);
    Some(program)
}
