//! Keeps varying the requests that the [survey](crate::tactics::protocol::survey) makes once.

use std::collections::HashSet;

use crate::model::catalog::Tool;
use arbitrary::Unstructured;
use serde_json::{Value, json};

use crate::model::program::{Program, Step};
use crate::model::revision::LOG_LEVELS;
use crate::model::revision::META_PREFIX;
use crate::schema::dice::Dice;
use crate::schema::{Mode, ODD_TEXTS};
use crate::search::{Entry, Focus, Knowledge, Proposal, Run, Tactic};
use crate::tactics::protocol::UNKNOWN_NAME;
use crate::tactics::protocol::forms::Form;
use crate::tactics::protocol::{plain_call, survey, with_extra};

pub static TACTIC: Entry = Entry {
    name: "surface",
    order: 35,
    weight: 10,
    focus: Focus::Protocol,
    start: || Box::new(Surface::default()),
};

/// A server with nothing but tools has little surface. After this many dull runs it gets one turn in as many.
const PATIENCE: usize = 60;

#[derive(Default)]
pub struct Surface {
    forms: Option<Vec<Form>>,
    /// Tools that have been asked for their progress and logs.
    watched: HashSet<String>,
    dull_runs: usize,
    /// Runs from any source since this tactic's last turn.
    runs_since: usize,
    pages: bool,
}

impl Tactic for Surface {
    fn propose(&mut self, knowledge: &Knowledge, u: &mut Unstructured) -> Option<Proposal> {
        let catalog = &knowledge.catalog;
        let forms = self.forms.get_or_insert_with(|| Form::all_of(catalog));
        let is_due =
            |tool: &&Tool| !self.watched.contains(&tool.name) && !knowledge.working(&tool.name).is_empty();
        if let Some(tool) = knowledge.tools().find(is_due) {
            self.watched.insert(tool.name.clone());
            return watched(knowledge, plain_call(knowledge, tool), "debug", u).map(Proposal::from);
        }
        if self.dull_runs > PATIENCE * (1 + 4 * forms.len()) && self.runs_since < PATIENCE {
            return None;
        }
        let mut attempts = (0..16).filter_map(|_| match u.below(16) {
            0..=8 => {
                let mode = if knowledge.mode == Mode::Conform || !u.one_in(3) {
                    Mode::Conform
                } else {
                    Mode::Adversarial
                };
                u.pick(forms)?.request(knowledge, mode, u)
            }
            9 if survey::completes(catalog) => completion(u.pick(forms)?, u),
            10 => survey::read_listed(knowledge, u.below(catalog.resources.len())),
            11 | 12 => odd_uri(knowledge, u),
            13 if self.pages => {
                let method = *u.pick(&survey::list_methods(catalog).collect::<Vec<_>>())?;
                Some(Step::request(method, json!({"cursor": u.pick(ODD_TEXTS)?})).into())
            }
            _ => {
                let tool = knowledge.pick_tool(u)?;
                let call = u.pick(knowledge.working(&tool.name))?.clone();
                watched(knowledge, call, u.among(LOG_LEVELS), u)
            }
        });
        attempts.next().map(Proposal::from)
    }

    fn observe(&mut self, _: &Knowledge, run: &Run) {
        self.pages |= run
            .case
            .steps()
            .any(|(_, _, exchange)| exchange.result().is_some_and(|page| page["nextCursor"].is_string()));
        self.runs_since = if run.own { 0 } else { self.runs_since + 1 };
        if run.own {
            self.dull_runs = if run.novel { 0 } else { self.dull_runs + 1 };
        }
    }
}

/// The same call, asking for progress and, where a request can, for logs.
fn watched(knowledge: &Knowledge, call: Program, level: &str, u: &mut Unstructured) -> Option<Program> {
    let mut meta = if knowledge.catalog.default_revision().has_handshake() {
        json!({})
    } else {
        json!({format!("{META_PREFIX}logLevel"): level})
    };
    // A token of its own keeps a late report from being taken for the next call's.
    let number = u.below(1 << 16);
    meta["progressToken"] = if u.one_in(2) { number.into() } else { format!("progress-{number}").into() };
    with_extra(call, json!({"_meta": meta}))
}

fn completion(form: &Form, u: &mut Unstructured) -> Option<Program> {
    let fields: Vec<&str> = form.fields().chain([UNKNOWN_NAME]).collect();
    let typed = if u.one_in(2) { u.among(["a", "e", "1"]) } else { u.pick(ODD_TEXTS)? };
    let mut step = form.completion(fields[u.below(fields.len())], typed);
    if u.one_in(2) {
        let earlier: Value = form.fields().map(|field| (field, u.among(["alpha", "1", ""]))).collect();
        step.payload_mut()?["context"] = json!({"arguments": earlier});
    }
    Some(step.into())
}

/// A listed resource's URI, cut short or with something added.
fn odd_uri(knowledge: &Knowledge, u: &mut Unstructured) -> Option<Program> {
    let uri = survey::listed_uri(knowledge, u.below(knowledge.catalog.resources.len()))?;
    let kept = if u.one_in(2) { uri.trim_end_matches(|character| character != '/') } else { &uri };
    let added = if u.one_in(4) { u.among(["/", "?a=1", "#a", "0"]) } else { u.pick(ODD_TEXTS)? };
    let may_subscribe = knowledge.catalog.default_revision().has_handshake() && u.one_in(6);
    let method = if may_subscribe {
        u.among(["resources/unsubscribe", "resources/subscribe"])
    } else {
        "resources/read"
    };
    Some(Step::request(method, json!({"uri": format!("{kept}{added}")})).into())
}
