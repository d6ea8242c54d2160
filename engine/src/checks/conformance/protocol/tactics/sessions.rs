//! Sessions that open in another way: in each other revision, with no capabilities, and out of order.
//!
//! On stdio each costs a new process, so each does as much as it can.

use arbitrary::Unstructured;
use serde_json::{Value, json};

use crate::model::program::{Action, Client, Closing, Program, Step};
use crate::model::revision::Revision;
use crate::schema::Mode;
use crate::schema::dice::Dice;
use crate::search::{Entry, Focus, Knowledge, Proposal, Run, Tactic};
use crate::tactics::protocol::UNKNOWN_VERSION;
use crate::tactics::protocol::forms::Form;
use crate::tactics::protocol::{bare, modern_meta, notify, raw, survey};

pub static TACTIC: Entry = Entry {
    name: "sessions",
    order: 34,
    weight: 16,
    focus: Focus::Protocol,
    start: || Box::new(Sessions::default()),
};

/// How many runs this tactic waits before it starts, for each tool. By then there are working calls to repeat, and the
/// probes that cost no start have had their turn.
const HEAD_START_PER_TOOL: usize = 40;
const LONGEST_HEAD_START: usize = 1000;
const MAX_TOUR_STEPS: usize = 24;

#[derive(Default)]
pub struct Sessions {
    runs: usize,
    opened: usize,
}

impl Tactic for Sessions {
    fn propose(&mut self, knowledge: &Knowledge, u: &mut Unstructured) -> Option<Proposal> {
        let head_start = (HEAD_START_PER_TOOL * knowledge.catalog.tools.len().max(1)).min(LONGEST_HEAD_START);
        if self.runs < head_start || knowledge.awaits_other_era {
            return None;
        }
        let program = match plans(knowledge).into_iter().nth(self.opened)? {
            Plan::Tour(client) => tour(knowledge, client, u),
            Plan::OutOfOrder => out_of_order(knowledge),
            Plan::UnknownVersion => unknown_version(knowledge),
        };
        self.opened += 1;
        Some(program.into())
    }

    fn observe(&mut self, _: &Knowledge, _: &Run) {
        self.runs += 1;
    }
}

enum Plan {
    Tour(Client),
    OutOfOrder,
    UnknownVersion,
}

/// The sessions that differ most from the usual one come first.
fn plans(knowledge: &Knowledge) -> Vec<Plan> {
    use Revision::*;
    let (usual, is_modern) =
        (knowledge.catalog.default_revision(), knowledge.catalog.revisions.contains(&Revision::NEWEST));
    // Any server may speak an older revision, but one that speaks the newest has said so.
    let tour = |revision: Revision| {
        // One revision's tour also tests a client with no capabilities, which saves a process.
        let capabilities = (revision == V2025_03_26).then(|| json!({}));
        let client = Client { revision: Some(revision), capabilities, ..Client::default() };
        (revision != usual && (revision.has_handshake() || is_modern)).then_some(Plan::Tour(client))
    };
    let plans = [
        (!usual.has_handshake()).then_some(Plan::UnknownVersion),
        tour(V2026_07_28),
        tour(V2025_11_25),
        (knowledge.mode != Mode::Conform).then_some(Plan::OutOfOrder),
        tour(V2024_11_05),
        tour(V2025_03_26).or(Some(Plan::Tour(Client { capabilities: Some(json!({})), ..Client::default() }))),
        (is_modern && usual.has_handshake()).then_some(Plan::UnknownVersion),
        tour(V2025_06_18),
    ];
    plans.into_iter().flatten().collect()
}

/// Runs `body` in a session of its own, and leaves session 0 as the other programs expect it.
pub fn in_own_session(knowledge: &Knowledge, client: Client, body: &Program) -> Program {
    let mut program = Program::from(Step::from(Action::Open { client }));
    program.append(body);
    // A second process is cheaper than a restart, but some servers cannot run twice on the same files.
    if knowledge.transport.shares_process || knowledge.runs_twice {
        program.steps.iter_mut().for_each(|step| step.session = 1);
    } else {
        program.push(Action::Close { close: Closing::Abruptly });
    }
    program
}

/// The lists, a resource, a prompt, a working call to as many tools as fit, and what the other era adds.
fn tour(knowledge: &Knowledge, client: Client, u: &mut Unstructured) -> Program {
    let catalog = &knowledge.catalog;
    let mut body = Program::new(survey::list_methods(catalog).map(bare).collect());
    let plainest = &mut Unstructured::new(&[]);
    let form = Form::all_of(catalog).pop().and_then(|form| form.request(knowledge, Mode::Conform, plainest));
    let mut calls: Vec<Program> =
        knowledge.tools().filter_map(|tool| knowledge.working(&tool.name).first().cloned()).collect();
    let first = u.below(calls.len());
    calls.rotate_left(first);
    for stop in survey::read_listed(knowledge, 0).into_iter().chain(form).chain(calls) {
        if body.steps.len() + stop.steps.len() <= MAX_TOUR_STEPS {
            body.append(&stop);
        }
    }
    if let Some(revision) = client
        .revision
        .filter(|other| other.has_handshake() != knowledge.catalog.default_revision().has_handshake())
    {
        body.steps.extend(
            survey::refusals(catalog, revision).into_iter().filter(|_| knowledge.mode != Mode::Conform),
        );
        survey::subscription(knowledge, revision)
            .iter()
            .for_each(|subscription| _ = body.append(subscription));
    }
    in_own_session(knowledge, client, &body)
}

/// An unknown version, the least `_meta` that is sound, each half of that alone, and none of it.
fn unknown_version(knowledge: &Knowledge) -> Program {
    let client =
        Client { revision: Some(Revision::NEWEST), capabilities: Some(json!({})), skip_handshake: true };
    let sound = modern_meta(Revision::NEWEST.as_str());
    let incomplete = sound.as_object().into_iter().flatten().map(|(key, value)| json!({key: value}));
    let metas =
        [modern_meta(UNKNOWN_VERSION), sound.clone()].into_iter().chain(incomplete).chain([json!({})]);
    let body = metas.map(|meta| Step::request("server/discover", json!({"_meta": meta})));
    in_own_session(knowledge, client, &Program::new(body.collect()))
}

/// Each of these is the client's fault and has no prescribed answer, but the server must outlive them.
fn out_of_order(knowledge: &Knowledge) -> Program {
    let introduction = |version: &str| json!({"protocolVersion": version, "capabilities": {}, "clientInfo": {"name": "wallfacer", "version": "0"}});
    let unawaited = |id: &str, method: &str, params: Value| {
        raw(json!({"jsonrpc": "2.0", "id": id, "method": method, "params": params}))
    };
    let initialized = || notify("notifications/initialized", Value::Null);
    let revision = Revision::NEWEST_WITH_HANDSHAKE;
    let client = Client { revision: Some(revision), capabilities: Some(json!({})), skip_handshake: true };
    let body = Program::new(vec![
        unawaited("too-early", "tools/list", json!({})),
        Step::request("initialize", introduction(UNKNOWN_VERSION)),
        unawaited("still-early", "tools/list", json!({})),
        initialized(),
        initialized(),
        unawaited("again", "initialize", introduction(Revision::V2024_11_05.as_str())),
        unawaited("malformed", "initialize", json!({"protocolVersion": 7, "capabilities": []})),
    ]);
    in_own_session(knowledge, client, &body)
}
