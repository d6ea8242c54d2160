//! Looks for a call that changes a list or a resource without the announcement that the server promised.
//!
//! Most lists never change, so a list gets only a rare glance until it is seen to. Then one sweep looks at it after
//! each call. The wait for a late announcement is made only when a sweep has missed one.

use std::collections::BTreeSet;

use arbitrary::Unstructured;
use serde_json::{Value, json};

use super::http_rules::with_verb;
use crate::checks::conformance::protocol::promises::{QUIET_MS, Watch};
use crate::lexicon::purpose::Purpose;
use crate::model::catalog::Tool;
use crate::model::program::{Action, Program, Step};
use crate::schema::Mode;
use crate::search::{Entry, Focus, Knowledge, Proposal, Run, Tactic};
use crate::tactics::protocol::survey::listed_uri;
use crate::tactics::protocol::{plain_call, survey};
use crate::tactics::races::open;

pub static TACTIC: Entry = Entry {
    name: "announcements",
    order: 37,
    weight: 6,
    focus: Focus::Protocol,
    start: || Box::new(Changes::default()),
};

/// Runs before the first glance, so that there are working calls. Each later one comes after twice as many.
const HEAD_START: usize = 40;
const WATCHED_RESOURCES: usize = 3;
const TOOLS_PER_SWEEP: usize = 24;
const MAX_SWEEPS: usize = 3;

#[derive(Default)]
pub struct Changes {
    runs: usize,
    last_glance: usize,
    /// What is promised and not yet put to the proof. `None` until the first turn.
    watched: Option<Vec<Watched>>,
    swept: BTreeSet<String>,
    sweeps: usize,
    /// Set from when a sweep is proposed until it has run.
    is_sweeping: bool,
    proofs: Vec<Program>,
}

struct Watched {
    watch: Watch,
    /// What a list showed at the start.
    at_first: Vec<String>,
    is_lively: bool,
}

impl Tactic for Changes {
    fn propose(&mut self, knowledge: &Knowledge, _: &mut Unstructured) -> Option<Proposal> {
        let watched = self.watched.get_or_insert_with(|| promised(knowledge));
        self.is_sweeping = false;
        if let Some(proof) = self.proofs.pop() {
            return Some(Proposal { fresh_server: true, ..proof.into() });
        }
        if watched.is_empty() || self.runs < HEAD_START || self.sweeps == MAX_SWEEPS {
            return None;
        }
        let lively: Vec<Watch> =
            watched.iter().filter(|it| it.is_lively).map(|it| it.watch.clone()).collect();
        if self.runs >= 2 * self.last_glance && lively.len() < watched.len() {
            self.last_glance = self.runs;
            let quiet = watched.iter().filter(|it| !it.is_lively);
            return Some(Program::new(quiet.map(|it| it.watch.look()).collect()).into());
        }
        lively.first()?;
        let is_due = |tool: &&Tool| {
            tool.hint("readOnlyHint") != Some(true)
                && !knowledge.working(&tool.name).is_empty()
                && !self.swept.contains(&tool.name)
        };
        let mut tools: Vec<&Tool> = knowledge.tools().filter(is_due).collect();
        tools.first()?;
        tools.sort_by_key(|tool| tool.purpose() == Purpose::Read);
        let mut sweep = subscribed(knowledge, &lively);
        sweep.steps.extend(lively.iter().map(Watch::look));
        for tool in tools.into_iter().take(TOOLS_PER_SWEEP) {
            self.swept.insert(tool.name.clone());
            // A delete comes with the call that made its object, and the two together change nothing.
            let mut calls = plain_call(knowledge, tool);
            for after in (1..=calls.steps.len()).rev() {
                calls.insert_counted(after, lively.iter().map(Watch::look).collect());
            }
            sweep.append(&calls);
        }
        (self.sweeps, self.is_sweeping) = (self.sweeps + 1, true);
        // What a call switches on is on already in the server that has had it before.
        Some(Proposal { fresh_server: true, ..in_session(knowledge, sweep).into() })
    }

    fn is_urgent(&self) -> bool {
        !self.proofs.is_empty()
    }

    fn observe(&mut self, knowledge: &Knowledge, run: &Run) {
        self.runs += 1;
        let watched = self.watched.get_or_insert_with(|| promised(knowledge));
        if run.own && std::mem::take(&mut self.is_sweeping) {
            watched.retain(|it| {
                let proof = proof(knowledge, run, &it.watch);
                let is_open = proof.is_none();
                self.proofs.extend(proof);
                is_open
            });
        }
        for it in watched.iter_mut().filter(|it| !it.is_lively) {
            it.is_lively = run.case.steps().any(|(_, step, exchange)| {
                let is_a_look = step.tool().is_none()
                    && Watch::of(step.subject(), &exchange.sent).as_ref() == Some(&it.watch);
                let whole = exchange.result().filter(|page| is_a_look && page["nextCursor"].is_null());
                whole.is_some_and(|page| it.watch.sight(page) != it.at_first)
                    || exchange.messages.iter().any(|message| it.watch.is_announced_by(message))
            });
            if it.is_lively {
                self.swept.clear();
            }
        }
    }
}

fn promised(knowledge: &Knowledge) -> Vec<Watched> {
    let (catalog, capabilities) = (&knowledge.catalog, &knowledge.catalog.greeting["capabilities"]);
    let tools: Vec<Value> = catalog.tools.iter().map(|tool| json!({"name": tool.name})).collect();
    let lists = [("tools", &tools), ("prompts", &catalog.prompts), ("resources", &catalog.resources)];
    let lists = lists.into_iter().filter(|(member, _)| capabilities[member]["listChanged"] == true).map(
        |(member, entries)| {
            let watch = Watch::List(member);
            Watched { at_first: watch.sight(&json!({member: entries})), watch, is_lively: false }
        },
    );
    // Few servers take subscriptions, and those that do have resources that change.
    let uris = (0..WATCHED_RESOURCES).filter(|_| capabilities["resources"]["subscribe"] == true);
    let resources = uris.filter_map(|index| listed_uri(knowledge, index));
    lists
        .chain(resources.map(|uri| Watched {
            watch: Watch::Resource(uri),
            at_first: Vec::new(),
            is_lively: true,
        }))
        .collect()
}

/// The steps that ask to hear of these changes.
fn subscribed(knowledge: &Knowledge, watches: &[Watch]) -> Program {
    let uris = watches
        .iter()
        .filter_map(|watch| if let Watch::Resource(uri) = watch { Some(uri.clone()) } else { None });
    if knowledge.catalog.default_revision().has_handshake() {
        return Program::new(
            uris.map(|uri| Step::request("resources/subscribe", json!({"uri": uri}))).collect(),
        );
    }
    let lists =
        watches.iter().filter_map(|watch| if let Watch::List(member) = watch { Some(*member) } else { None });
    Program::new(vec![survey::listen(lists, uris.collect()), Step::wait(survey::SETTLE_MS)])
}

/// Over HTTP the oracle needs to see the session open. Without a handshake, the subscription must be ended.
fn in_session(knowledge: &Knowledge, mut body: Program) -> Program {
    if !knowledge.catalog.default_revision().has_handshake() {
        body.push(Action::Cancel { step: 0 });
    } else if knowledge.transport.has_headers {
        body.insert(0, &open(None).into());
        body.steps.extend((knowledge.mode != Mode::Conform).then(|| with_verb("GET")));
        body.steps.iter_mut().for_each(|step| step.session = 1);
    }
    body
}

/// The calls of a sweep up to the first change that was not announced by the next look, in the shape that the oracle
/// wants.
fn proof(knowledge: &Knowledge, sweep: &Run, watch: &Watch) -> Option<Program> {
    let (program, exchanges, look) = (sweep.case.program, &sweep.case.trace.exchanges, watch.look());
    let looks = sweep.case.steps().filter(|(_, step, _)| step.action == look.action);
    let sights: Vec<(usize, Watch, Vec<String>)> = looks
        .filter_map(|(index, step, exchange)| {
            let filled_in = Watch::of(step.subject(), &exchange.sent)?;
            let sight = filled_in.sight(exchange.result()?);
            Some((index, filled_in, sight))
        })
        .collect();
    let (from, to) = sights.windows(2).find_map(|pair| {
        let [(from, watch, old), (to, _, new)] = pair else { return None };
        let mut heard = exchanges[from + 1..=*to].iter().flat_map(|exchange| &exchange.messages);
        (old != new && !heard.any(|message| watch.is_announced_by(message))).then_some((*from, *to))
    })?;
    let is_call = |index: usize| program.steps[index].tool().is_some();
    let mut calls = program.retaining(|index| index < to && is_call(index));
    calls.steps.iter_mut().for_each(|step| step.session = 0);
    calls.insert_counted((0..from).filter(|index| is_call(*index)).count(), vec![look.clone(), look.clone()]);
    let mut proof = subscribed(knowledge, std::slice::from_ref(watch));
    proof.append(&calls);
    proof.steps.extend([look.clone(), Step::wait(QUIET_MS), look]);
    Some(in_session(knowledge, proof))
}
