//! What each tool, prompt and resource template has been seen to do, which says where a marker has a chance.

use std::collections::BTreeMap;

use serde_json::Value;

use super::site::holds_a_marker;
use crate::base::json;
use crate::model::catalog::Tool;
use crate::model::effect::Effect;
use crate::model::program::Program;
use crate::model::trace::Exchange;
use crate::schema::{Schema, Slot};
use crate::target::{Case, Target};

const MAX_LEADS_PER_PLACE: usize = 3;
const LONGEST_LEAD: usize = 400;

pub static UNSEEN: Behavior =
    Behavior { calls: 0, touches_files: false, leads: BTreeMap::new(), running_call: None };

#[derive(Default)]
pub struct Behavior {
    pub calls: u64,
    pub touches_files: bool,
    /// By the pointer of a slot.
    pub(super) leads: BTreeMap<String, Vec<Lead>>,
    /// A valid call that made the tool run a program. It got past the tool's own checks, which a call that
    /// seems to work may not have, since many tools refuse in an ordinary reply.
    pub running_call: Option<RunningCall>,
}

pub struct RunningCall {
    pub program: Program,
    pub worked: bool,
    /// The first word of the line that it gave to a shell.
    pub command: Option<String>,
}

/// One string of a request, and what came of it.
pub struct Sighting<'a> {
    pub target: &'a Target,
    pub slot: &'a Slot,
    pub value: &'a str,
    pub exchange: &'a Exchange,
}

/// Whether the value got to where a check's markers would act. The text tells one way there from another.
pub type Sign = fn(&Sighting) -> Option<String>;

/// A sign, and what showed it.
pub(super) struct Lead {
    way: String,
    /// The call and the value to build on, unless they hold a marker.
    pub basis: Option<(Program, String)>,
}

impl Behavior {
    pub fn runs_programs(&self) -> bool {
        self.running_call.is_some()
    }

    /// Takes in the request at `step`, which is to `tool` or to a stand-in for one.
    pub(super) fn note(&mut self, tool: &Tool, values: &Value, case: &Case, step: usize) {
        let exchange = &case.trace.exchanges[step];
        self.calls += 1;
        let has = |wanted: fn(&Effect) -> bool| exchange.effects.iter().any(wanted);
        self.touches_files |= has(|effect| matches!(effect, Effect::Opened { .. } | Effect::Changed { .. }));
        if !has(|effect| matches!(effect, Effect::Ran { .. })) {
            return;
        }
        let worked = exchange.worked();
        let is_better = self.running_call.as_ref().is_none_or(|known| worked && !known.worked);
        if let Some(program) = is_better.then(|| plain_call(tool.input(), values, case, step)).flatten() {
            let line = exchange.effects.iter().find_map(Effect::shell_line);
            let command = line.and_then(|line| line.split_whitespace().next()).map(str::to_owned);
            self.running_call = Some(RunningCall { program, worked, command });
        }
    }

    /// Says whether the request gave a new lead.
    pub(super) fn follow(
        &mut self,
        sign: Sign,
        tool: &Tool,
        values: &Value,
        case: &Case,
        step: usize,
    ) -> bool {
        let (target, exchange, mut is_news) = (case.target, &case.trace.exchanges[step], false);
        json::visit(values, &mut |pointer, value| {
            let Some(value) = value.as_str().filter(|text| text.len() <= LONGEST_LEAD) else { return };
            let Some(slot) = tool.input().slot_at(pointer) else { return };
            let known = self.leads.get(&slot.pointer).map_or(&[][..], Vec::as_slice);
            let way = sign(&Sighting { target, slot, value, exchange });
            let Some(way) =
                way.filter(|way| known.len() < MAX_LEADS_PER_PLACE && known.iter().all(|it| it.way != *way))
            else {
                return;
            };
            let call =
                plain_call(tool.input(), values, case, step).filter(|_| !value.contains(char::is_control));
            // Each marker would make a way of its own, and only a listed value gets anywhere in most closed slots.
            let is_useful = if call.is_some() { !slot.closed } else { known.is_empty() };
            if is_useful {
                let basis = call.map(|call| (call, target.portable(value)));
                self.leads.entry(slot.pointer.clone()).or_default().push(Lead { way, basis });
                is_news = true;
            }
        });
        is_news
    }
}

/// The request at `step` with what it needs, if it is valid and free of markers.
fn plain_call(schema: &Schema, values: &Value, case: &Case, step: usize) -> Option<Program> {
    let program = schema.is_valid(values).then(|| case.program.leading_to(step).serialized())?;
    let ends_in_it = program.steps.last()?.subject() == case.program.steps[step].subject();
    (ends_in_it && !holds_a_marker(&program)).then_some(program)
}
