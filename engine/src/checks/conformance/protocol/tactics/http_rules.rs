//! One request for each rule of Streamable HTTP in each era, and each tool once without credentials.

use std::collections::BTreeSet;

use arbitrary::Unstructured;
use serde_json::{Value, json};

use crate::checks::conformance::protocol::http::mirrors::{mirrored_arguments, wrapped};
use crate::checks::conformance::protocol::http::{FOREIGN_HOST, FOREIGN_ORIGIN};
use crate::model::catalog::Tool;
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
    has_tried_arguments: bool,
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
                    let names = [Some(format!("not-{}", tool.name)), None];
                    backlog.extend(with_each(
                        knowledge.with_new_names(calls, u),
                        revision,
                        "Mcp-Name",
                        &names,
                    ));
                }
                if !self.has_tried_arguments && !revision.has_handshake() {
                    let program = mirrored_otherwise(knowledge.with_new_names(calls, u), revision, tool);
                    self.has_tried_arguments = program.is_some();
                    backlog.extend(program);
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

/// One session for each era, since opening one costs more than all its probes.
fn transport_probes(knowledge: &Knowledge) -> Backlog {
    let modern = knowledge.catalog.revisions.iter().copied().find(|revision| !revision.has_handshake());
    let probes = |revision: Revision| {
        let ask = || liveness(revision);
        let mut steps = vec![
            open(Some(revision)),
            ask(),
            with_header(ask(), "Origin", Some(FOREIGN_ORIGIN)),
            with_header(ask(), "MCP-Protocol-Version", Some(UNKNOWN_VERSION)),
            with_verb("GET"),
        ];
        if revision.has_handshake() {
            let params = json!({"requestId": "never-sent"});
            steps.extend([
                Action::Notify { method: "notifications/cancelled".into(), params }.into(),
                with_header(ask(), "Mcp-Session-Id", None),
                with_verb("DELETE"),
                ask(),
            ]);
        } else {
            let method = revision.liveness_method();
            steps.extend([
                with_header(ask(), "Mcp-Method", None),
                with_header(ask(), "Mcp-Method", Some(UNKNOWN_METHOD)),
                with_header(ask(), "Mcp-Method", Some(&method.to_uppercase())),
                with_header(ask(), "mcp-method", Some(method)),
                with_header(ask(), "Mcp-Method", Some(&format!(" {method} "))),
                Step::request(UNKNOWN_METHOD, Value::Null),
                Step::request("tools/list", Value::Null),
            ]);
        }
        let steps = steps.into_iter().map(|step| step.in_session(1));
        Program::new(steps.chain(rebound(revision).filter(|_| knowledge.target.tenancy.is_local)).collect())
    };
    revision_with_sessions(knowledge).into_iter().chain(modern).map(probes).collect()
}

/// A session of a web page that has pointed its own name at this machine.
fn rebound(revision: Revision) -> impl Iterator<Item = Step> {
    [open(Some(revision)), Step::request("tools/list", Value::Null)].into_iter().map(|step| {
        let foreign = with_header(step, "Origin", Some(FOREIGN_ORIGIN));
        with_header(foreign, "Host", Some(FOREIGN_HOST)).in_session(2)
    })
}

/// The last call, once with each value of a header.
fn with_each(
    mut program: Program,
    revision: Revision,
    header: &str,
    values: &[Option<String>],
) -> Option<Program> {
    let call = program.steps.pop()?;
    let calls = values.iter().map(|value| with_header(call.clone(), header, value.as_deref()));
    program.steps.extend([open(Some(revision))].into_iter().chain(calls).map(|step| step.in_session(1)));
    Some(program)
}

/// An argument's header is left out, wrong, badly encoded, and at last right but in base64.
fn mirrored_otherwise(mut program: Program, revision: Revision, tool: &Tool) -> Option<Program> {
    const SENT: &str = "alpha";
    let is_text = |name: &str| tool.input_schema()["properties"][name]["type"] == "string";
    let (header, name) = mirrored_arguments(tool).find(|(_, name)| is_text(name))?;
    let arguments = program.steps.last_mut()?.payload_mut()?.as_object_mut()?;
    let given = arguments
        .get(name)
        .and_then(Value::as_str)
        .filter(|given| !given.is_empty() && !given.contains("{{"));
    let sent = given.unwrap_or(SENT).to_owned();
    arguments.insert(name.to_owned(), sent.as_str().into());
    let spoiled = wrapped(&sent).replacen("=?base64?", "=?base64?!", 1);
    with_each(program, revision, &header, &[None, Some("other".into()), Some(spoiled), Some(wrapped(&sent))])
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

pub fn with_verb(verb: &str) -> Step {
    let http = HttpOptions { verb: Some(verb.to_owned()), ..HttpOptions::default() };
    Step { http, ..Action::Raw { message: Value::Null }.into() }
}
