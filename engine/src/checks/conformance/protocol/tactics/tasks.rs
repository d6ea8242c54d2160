//! Takes a task through its life: cancelled, awaited, listed, and asked for by another session.
//!
//! Every other tactic gets a task's result from the executor, which follows any task that the program leaves alone.

use std::collections::BTreeSet;

use arbitrary::Unstructured;
use serde_json::{Value, json};

use crate::model::catalog::Tool;
use crate::model::program::template::Directive;
use crate::model::program::{Action, Program, Step};
use crate::model::revision::{META_PREFIX, Revision};
use crate::model::task;
use crate::schema::Mode;
use crate::search::{Entry, Focus, Knowledge, Proposal, Run, Tactic};
use crate::tactics::protocol::{bare, with_extra};
use crate::tactics::races::{Backlog, open};

pub static TACTIC: Entry = Entry {
    name: "tasks",
    order: 33,
    weight: 8,
    focus: Focus::Protocol,
    start: || Box::new(Tasks::default()),
};

/// Tasks are mostly kept by one store, so a few tools tell as much of it as all would.
const TOOLS_TAKEN_THROUGH: usize = 2;

#[derive(Default)]
pub struct Tasks {
    /// The tools that have started a task or could.
    seen: BTreeSet<String>,
    backlog: Backlog,
}

impl Tactic for Tasks {
    fn propose(&mut self, _: &Knowledge, _: &mut Unstructured) -> Option<Proposal> {
        self.backlog.pop_front().map(Proposal::from)
    }

    fn observe(&mut self, knowledge: &Knowledge, run: &Run) {
        let revision = knowledge.catalog.default_revision();
        let may_ask = revision == Revision::V2025_11_25 && knowledge.catalog.runs_calls_as_tasks();
        if revision.has_handshake() && !may_ask {
            return;
        }
        for (index, tool, exchange) in run.case.calls() {
            let has_a_task =
                exchange.task.is_some() || (may_ask && tool.allows_a_task() && exchange.worked());
            if !has_a_task || exchange.refused() || self.seen.contains(&tool.name) {
                continue;
            }
            let call = run.case.program.leading_to(index);
            let is_plain = |step: &Step| step.tool().is_some() && *step == Step::from(step.action.clone());
            if call.steps.iter().all(is_plain) && tool.input().is_valid(&exchange.sent) {
                self.seen.insert(tool.name.clone());
                self.plan(knowledge, tool, call);
            }
        }
    }
}

impl Tasks {
    fn plan(&mut self, knowledge: &Knowledge, tool: &Tool, plain: Program) {
        let is_asked_for = knowledge.catalog.default_revision().has_handshake();
        let extra = if is_asked_for { json!({"task": task::wish()}) } else { Value::Null };
        let Some(call) = with_extra(plain.clone(), extra) else { return };
        let start = Start { call, path: if is_asked_for { "/task/taskId" } else { "/taskId" } };
        if is_asked_for && !tool.requires_a_task() {
            self.backlog.push_back(start.call.clone());
        }
        if self.seen.len() > TOOLS_TAKEN_THROUGH {
            return;
        }
        self.backlog.push_back(life(knowledge, &start));
        if knowledge.transport.has_headers {
            self.backlog.push_back(from_another_session(knowledge, &start));
        }
        if !is_asked_for {
            let without_the_extension = json!({"_meta": {format!("{META_PREFIX}clientCapabilities"): {}}});
            self.backlog.extend(with_extra(plain, without_the_extension));
        } else if tool.requires_a_task() && knowledge.mode != Mode::Conform {
            self.backlog.extend(spelled_out(plain));
        }
    }
}

/// A call that starts a task, and where its result has the id.
struct Start {
    call: Program,
    path: &'static str,
}

impl Start {
    /// Adds the call. Returns what makes a request about its task.
    fn add_to(&self, program: &mut Program) -> impl Fn(&str) -> Step + use<> {
        let id = Directive::Result { step: program.append(&self.call), path: self.path.into(), word: None };
        move |method| Step::request(method, json!({"taskId": id}))
    }
}

fn offers(knowledge: &Knowledge, method: &str) -> bool {
    knowledge.catalog.greeting["capabilities"]["tasks"][method].is_object()
}

/// One task is cancelled, and looked at again when a second has run its course. By then it would have ended too.
fn life(knowledge: &Knowledge, start: &Start) -> Program {
    let mut program = Program::new(Vec::new());
    let first = start.add_to(&mut program);
    program.steps.extend(["tasks/cancel", "tasks/get"].map(&first));
    if knowledge.catalog.default_revision().has_handshake() {
        let second = start.add_to(&mut program);
        program.steps.extend(["tasks/result", "tasks/get"].map(&second));
        program.steps.extend(offers(knowledge, "list").then(|| bare("tasks/list")));
        program.steps.extend(["tasks/cancel", "tasks/get"].map(&second));
    }
    program.append(&start.call);
    program.steps.extend(["tasks/get", "tasks/cancel"].map(first));
    let may_cancel = offers(knowledge, "cancel") || !knowledge.catalog.default_revision().has_handshake();
    program.retaining(|index| may_cancel || program.steps[index].subject() != "tasks/cancel")
}

fn from_another_session(knowledge: &Knowledge, start: &Start) -> Program {
    let tenancy = &knowledge.target.tenancy;
    let mut program = Program::from(open(None));
    let about = start.add_to(&mut program);
    program.steps.iter_mut().for_each(|step| step.session = 1);
    let user = tenancy.users.get(1).filter(|_| tenancy.has_credentials && !tenancy.logs_in);
    let visit = [open(None), about("tasks/get")]
        .into_iter()
        .chain(offers(knowledge, "list").then(|| bare("tasks/list")));
    program.steps.extend(visit.map(|step| Step { user: user.cloned(), ..step.in_session(2) }));
    Program::new(program.steps)
}

/// The call as a bare request, which the executor makes no task of.
fn spelled_out(mut call: Program) -> Option<Program> {
    let Action::Call { tool, arguments } = call.steps.pop()?.action else { return None };
    call.push(Step::request("tools/call", json!({"name": tool, "arguments": arguments})));
    Some(call)
}
