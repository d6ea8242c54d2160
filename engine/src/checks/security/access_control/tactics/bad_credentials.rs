//! Repeats a working call of each tool with no credential, a wrong one, half of one, and after a logout.

use std::collections::{BTreeSet, VecDeque};

use arbitrary::Unstructured;
use serde_json::json;

use crate::checks::security::access_control::item::{is_login_or_logout, required_slots};
use crate::lexicon::purpose::Verb;
use crate::model::catalog::Tool;
use crate::model::program::{Credential, Program, Step};
use crate::resolve::login::is_token_argument;
use crate::search::{Entry, Focus, Knowledge, Proposal, Tactic};

pub static TACTIC: Entry = Entry {
    name: "bad-credentials",
    order: 21,
    weight: 40,
    focus: Focus::Sequences,
    start: || Box::new(BadCredentials::default()),
};

#[derive(Default)]
struct BadCredentials {
    tools_done: BTreeSet<String>,
    backlog: VecDeque<Program>,
}

impl Tactic for BadCredentials {
    fn propose(&mut self, knowledge: &Knowledge, u: &mut Unstructured) -> Option<Proposal> {
        let tenancy = &knowledge.target.tenancy;
        if !tenancy.has_credentials && !tenancy.logs_in {
            return None;
        }
        for tool in knowledge.tools().filter(|tool| !is_login_or_logout(tool)) {
            if let Some(working) = knowledge.working(&tool.name).first()
                && self.tools_done.insert(tool.name.clone())
            {
                self.backlog.extend(with_bad_tokens(knowledge.with_new_names(working, u), tool, knowledge));
                self.backlog.extend(after_logout(knowledge.with_new_names(working, u), tool, knowledge));
            }
        }
        self.backlog.pop_front().map(Proposal::from)
    }
}

fn takes_a_token(tool: &Tool) -> bool {
    tool.supplied().iter().any(|name| is_token_argument(name))
}

fn with(credential: Credential, step: &Step) -> Step {
    Step { credential: Some(credential), ..step.clone() }
}

fn with_bad_tokens(mut program: Program, tool: &Tool, knowledge: &Knowledge) -> Option<Program> {
    let call = program.steps.last()?.clone();
    let mut missing = with(Credential::Missing, &call);
    missing.http.anonymous = !takes_a_token(tool);
    if missing.http.anonymous && !knowledge.target.tenancy.has_credentials {
        return None;
    }
    program.steps.extend([missing, with(Credential::Wrong, &call), with(Credential::Cut, &call)]);
    Some(program)
}

fn after_logout(mut program: Program, tool: &Tool, knowledge: &Knowledge) -> Option<Program> {
    let is_logout = |tool: &&Tool| tool.verb() == Some(Verb::Logout) && required_slots(tool).is_empty();
    let logout = knowledge.tools().filter(|_| knowledge.target.tenancy.logs_in).find(is_logout)?;
    let call = program.steps.last()?.clone();
    // Where the login marks the session, only a new session is without it.
    let missing = with(Credential::Missing, &call).in_session(u8::from(!takes_a_token(tool)));
    program.steps.extend([Step::call(&logout.name, json!({})), missing, with(Credential::LoggedOut, &call)]);
    Some(program)
}
