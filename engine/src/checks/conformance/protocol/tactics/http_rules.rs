//! One request for each rule of Streamable HTTP in each era, and each tool once without credentials.

use std::collections::BTreeSet;

use arbitrary::Unstructured;
use serde_json::{Value, json};

use crate::checks::conformance::protocol::http::FOREIGN_ORIGIN;
use crate::model::program::{Action, Client, HttpOptions, Program, Step};
use crate::model::revision::Revision;
use crate::schema::Mode;
use crate::search::{Entry, Focus, Knowledge, Proposal, Tactic};
use crate::tactics::protocol::{UNKNOWN_METHOD, UNKNOWN_VERSION};
use crate::tactics::races::{Backlog, liveness, open, revision_with_sessions};

pub static TACTIC: Entry = Entry {
    name: "http-rules",
    order: 30,
    weight: 25,
    focus: Focus::Protocol,
    start: || Box::new(HttpRules::default()),
};

#[derive(Default)]
pub struct HttpRules {
    backlog: Option<Backlog>,
    tools_done: BTreeSet<String>,
}

impl Tactic for HttpRules {
    fn propose(&mut self, knowledge: &Knowledge, u: &mut Unstructured) -> Option<Proposal> {
        if !knowledge.transport.has_headers {
            return None;
        }
        let backlog = self.backlog.get_or_insert_with(|| transport_probes(knowledge));
        for tool in knowledge.tools() {
            let Some(calls) =
                knowledge.working(&tool.name).first().filter(|_| !self.tools_done.contains(&tool.name))
            else {
                continue;
            };
            for &revision in &knowledge.catalog.revisions {
                if self.tools_done.is_empty() && !revision.has_handshake() {
                    backlog.extend(misnamed(knowledge.with_new_names(calls, u), revision));
                }
                if knowledge.target.tenancy.has_credentials {
                    let program =
                        without_credentials(knowledge.with_new_names(calls, u), revision, knowledge.mode);
                    program.into_iter().for_each(|program| backlog.push_front(program));
                }
            }
            self.tools_done.insert(tool.name.clone());
        }
        backlog.pop_front().map(Proposal::from)
    }
}

fn transport_probes(knowledge: &Knowledge) -> Backlog {
    let modern = knowledge.catalog.revisions.iter().copied().find(|revision| !revision.has_handshake());
    let mut backlog = Backlog::new();
    for revision in revision_with_sessions(knowledge).into_iter().chain(modern) {
        let ask = || liveness(revision);
        let mut probes = vec![
            vec![with_header(ask(), "Origin", Some(FOREIGN_ORIGIN))],
            vec![with_header(ask(), "MCP-Protocol-Version", Some(UNKNOWN_VERSION))],
            vec![bare("GET")],
        ];
        if revision.has_handshake() {
            let params = json!({"requestId": "never-sent"});
            probes.extend([
                vec![Action::Notify { method: "notifications/cancelled".into(), params }.into()],
                vec![with_header(ask(), "Mcp-Session-Id", None)],
                vec![bare("DELETE"), ask()],
            ]);
        } else {
            probes.extend([
                vec![with_header(ask(), "Mcp-Method", None)],
                vec![with_header(ask(), "Mcp-Method", Some(UNKNOWN_METHOD))],
                vec![Step::request(UNKNOWN_METHOD, Value::Null), Step::request("tools/list", Value::Null)],
            ]);
        }
        backlog.extend(probes.into_iter().map(|probe| {
            let steps = [open(Some(revision)), ask()].into_iter().chain(probe);
            Program::new(steps.map(|step| step.in_session(1)).collect())
        }));
    }
    backlog
}

fn misnamed(mut program: Program, revision: Revision) -> Option<Program> {
    let call = program.steps.pop()?;
    let name = format!("not-{}", call.subject());
    let steps = [open(Some(revision)), with_header(call, "Mcp-Name", Some(&name))];
    program.steps.extend(steps.map(|step| step.in_session(1)));
    Some(program)
}

/// Tests whether the server asks for credentials at all, and then makes the call without them, in a session
/// that was opened with them.
fn without_credentials(mut program: Program, revision: Revision, mode: Mode) -> Option<Program> {
    let anonymous =
        |step: Step| Step { http: HttpOptions { anonymous: true, ..HttpOptions::default() }, ..step };
    let call = program.steps.pop()?;
    // This `initialize` leaves its handshake unfinished, which a conforming client would not.
    if revision.has_handshake() && mode != Mode::Conform {
        let client = Client { revision: Some(revision), skip_handshake: true, ..Client::default() };
        let params = json!({"protocolVersion": revision, "capabilities": {}, "clientInfo": {"name": "stranger", "version": "1"}});
        let knock = [Action::Open { client }.into(), anonymous(Step::request("initialize", params))];
        program.steps.extend(knock.map(|step| step.in_session(2)));
    }
    let visit = [open(Some(revision)), anonymous(Step::request("tools/list", Value::Null)), anonymous(call)];
    program.steps.extend(visit.map(|step| step.in_session(1)));
    Some(program)
}

fn with_header(mut step: Step, name: &str, value: Option<&str>) -> Step {
    step.http.headers.push((name.to_owned(), value.map(str::to_owned)));
    step
}

fn bare(verb: &str) -> Step {
    let http = HttpOptions { verb: Some(verb.to_owned()), ..HttpOptions::default() };
    Step { http, ..Action::Raw { message: Value::Null }.into() }
}
