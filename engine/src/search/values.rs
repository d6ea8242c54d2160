//! Values that are likely to work: a schema says what is valid, but only the server knows what exists.
//!
//! A value from a reply is never copied into a program. The program gets the call that produced it and a
//! reference, so it works on a fresh server and holds none of the server's data.

use std::collections::BTreeMap;
use std::rc::Rc;

use arbitrary::Unstructured;
use serde_json::Value;

use super::outputs::{LIKELY, Output};
use super::{Knowledge, paths};
use crate::base::json;
use crate::base::text::has_word;
use crate::lexicon::harm::has_harmful_word;
use crate::lexicon::notation::extension_of;
use crate::model::catalog::Catalog;
use crate::model::program::Program;
use crate::model::program::template::{Directive, edit_references, places, words};
use crate::model::trace::Exchange;
use crate::redact::looks_like_a_token;
use crate::schema::dice::Dice;
use crate::schema::{Hints, Kind, Role, Slot};
use crate::target::{Target, secret_named_in};

const VALUES_PER_LIST: usize = 24;
const MAX_CONSTANTS: usize = 4096;
const MAX_OUTPUTS: usize = 1024;
const MAX_NAMES: usize = 4096;
const LONGEST_VALUE: usize = 200;
/// No producer is added to a program that already has this many steps.
const MAX_STEPS_BEFORE: usize = 6;

#[derive(Clone, Default)]
pub struct Values {
    paths: Vec<Value>,
    /// From the command line and the catalog.
    given: Vec<Value>,
    constants: Vec<Value>,
    /// By the argument's name, in any tool.
    worked: BTreeMap<String, Vec<Value>>,
    /// Words in each tool's refusals, which often say what it would accept.
    complaints: BTreeMap<String, Vec<Value>>,
    outputs: Vec<Output>,
}

impl Values {
    pub fn new(given: &[String], catalog: &Catalog, target: &Target) -> Self {
        let resources = catalog
            .resources
            .iter()
            .take(VALUES_PER_LIST)
            .flat_map(|resource| [&resource["uri"], &resource["name"]]);
        let mut values = Self::default();
        for text in given.iter().map(String::as_str).chain(resources.filter_map(Value::as_str)) {
            let text = target.portable(text);
            let is_path =
                text.starts_with("{{wf.") || (text.contains(['/', '.']) && !text.contains([':', ' ']));
            if is_fit_to_send(&text) {
                if is_path { &mut values.paths } else { &mut values.given }.push(text.into());
            }
        }
        values
    }

    pub fn add_constants(&mut self, constants: Vec<Value>, target: &Target) {
        let fit = constants.into_iter().filter_map(|constant| {
            match constant.as_str().map(|text| target.portable(text)) {
                Some(text) => is_fit_to_send(&text).then(|| text.into()),
                None => Some(constant),
            }
        });
        self.constants.extend(fit.take(MAX_CONSTANTS - self.constants.len()));
    }

    /// `producer` ends in the step that `exchange` belongs to.
    pub fn learn_success(&mut self, producer: &Program, exchange: &Exchange, is_plain: bool) {
        let Some(payload) = producer.steps.last().and_then(|step| step.payload()) else { return };
        for place in places(payload) {
            let is_small = |value: &&Value| {
                value.is_number() || value.as_str().is_some_and(|text| text.len() <= LONGEST_VALUE)
            };
            if let Some(value) =
                payload.pointer(&place).filter(is_small).filter(|_| is_plain && self.worked.len() < MAX_NAMES)
            {
                remember(self.worked.entry(json::last_key(&place).to_owned()).or_default(), value.clone());
            }
        }
        // What the mock API made up is no better than what we would.
        let is_made_up = exchange.api.iter().any(|call| call.reply.is_guessed());
        // The schemas are known already, and a long list before a call only slows it.
        let lists_tools =
            producer.steps.last().is_some_and(|step| step.tool().is_none() && step.subject() == "tools/list");
        if is_made_up || lists_tools {
            return;
        }
        for output in Output::all_of(&Rc::new(producer.clone()), exchange) {
            match self.outputs.iter().position(|known| known.is_same_place(&output)) {
                Some(known) if is_plain => self.outputs[known] = output,
                None if self.outputs.len() < MAX_OUTPUTS => self.outputs.push(output),
                _ => {}
            }
        }
    }

    pub fn learn_refusal(&mut self, tool: &str, text: &str, sent: &Value, target: &Target) {
        // What follows a colon or stands in quotes is a value far more often than the prose around it.
        let mut after_colon = false;
        for (raw, word) in text.split_whitespace().zip(words(text)).take(60) {
            let stands_out = after_colon || raw.contains(['\'', '"', '`']) || word.contains(['/', '_', '-']);
            after_colon = raw.ends_with(':')
                || (after_colon && (raw.ends_with(',') || matches!(raw, "or" | "and" | "|")));
            let portable = target.portable(word);
            if stands_out && is_fit_to_send(&portable) && !json::mentions(sent, word) {
                let value = word.parse::<i64>().map_or_else(|_| portable.into(), Value::from);
                remember(self.complaints.entry(tool.to_owned()).or_default(), value);
            }
        }
    }
}

/// Adds a value. Once the list is full, new values replace only those of its second half.
fn remember(list: &mut Vec<Value>, value: Value) {
    if !list.contains(&value) {
        if list.len() == VALUES_PER_LIST {
            list.remove(VALUES_PER_LIST / 2);
        }
        list.push(value);
    }
}

/// Short, no secret, no file of the system, and no destructive command.
pub fn is_fit_to_send(text: &str) -> bool {
    (1..=LONGEST_VALUE).contains(&text.len())
        && !text.starts_with(['/', '~'])
        && secret_named_in(text).is_none()
        && !looks_like_a_token(text)
        && !has_harmful_word(text)
}

/// Picks values for one call, adding to `program` the steps that they come from.
pub struct Chooser<'a> {
    values: &'a Values,
    knowledge: &'a Knowledge,
    tool: &'a str,
    pub program: &'a mut Program,
}

#[derive(Clone, Copy)]
enum Origin<'a> {
    Schema,
    List(&'a [Value]),
    Path,
    Output,
}

impl<'a> Chooser<'a> {
    pub fn new(
        values: &'a Values,
        knowledge: &'a Knowledge,
        tool: &'a str,
        program: &'a mut Program,
    ) -> Self {
        Self { values, knowledge, tool, program }
    }

    /// Outputs that could fill the slot, weighted. Those of a step that is already there count for more.
    fn candidates(&self, slot: &Slot, least_affinity: u32) -> Vec<(u32, &'a Output)> {
        let wanted = Output::wanted_by(slot, self.tool);
        let weigh = |output: &'a Output| {
            let affinity = Some(output.affinity(&wanted)).filter(|it| *it >= least_affinity)?;
            Some((affinity * if output.step_in(self.program).is_some() { 6 } else { 1 }, output))
        };
        self.values.outputs.iter().filter_map(weigh).collect()
    }

    fn refer_to(&mut self, output: &Output, slot: &Slot, u: &mut Unstructured) -> Option<Value> {
        let step = match output.step_in(self.program) {
            Some(step) if !u.one_in(6) => step,
            _ if self.program.steps.len() + output.producer.steps.len() > MAX_STEPS_BEFORE => return None,
            None if !u.one_in(8) => self.graft(&self.knowledge.with_new_names(&output.producer, u)),
            _ if u.one_in(4) => self.program.append(&output.producer),
            _ => self.program.append(&self.knowledge.with_new_names(&output.producer, u)),
        };
        let reference = output.reference(step);
        Some(match (slot.kind, output.is_number) {
            (Kind::String, true) => Directive::Join(vec![reference]).into(),
            (Kind::Integer | Kind::Number, false) => Directive::Number(reference).into(),
            _ => reference,
        })
    }

    /// Adds a producer, which shares the calls that the program already has: a sheet goes into the workbook that
    /// is there, not into one of its own. Returns where its last step is.
    pub fn graft(&mut self, producer: &Program) -> usize {
        let (before, mut positions) = (self.program.steps.len(), Vec::new());
        for step in &producer.steps {
            let mut earlier = self.program.steps[..before].iter();
            let shared = earlier
                .rposition(|it| it.subject() == step.subject())
                .filter(|_| positions.len() + 1 < producer.steps.len());
            let position = shared.unwrap_or_else(|| {
                let mut step = step.clone();
                for template in step.templates_mut() {
                    edit_references(template, &mut |target| {
                        *target = positions.get(*target).copied().unwrap_or_default();
                    });
                }
                self.program.push(step)
            });
            positions.push(position);
        }
        self.program.steps.len() - 1
    }

    /// The value of this rank, from 0, among those that name something which exists and has this ending.
    pub fn existing(&mut self, slot: &Slot, ending: &str, rank: usize) -> Option<Value> {
        let mut outputs = self.candidates(slot, 3);
        outputs.retain(|(_, output)| ending.is_empty() || output.extension == ending);
        outputs.sort_by_key(|(weight, _)| std::cmp::Reverse(*weight));
        // For a path, files that are there take turns with what calls make.
        let (rank, is_a_files_turn) = match slot.role {
            Role::Path if outputs.is_empty() => (rank, true),
            Role::Path => (rank / 2, rank % 2 == 1),
            _ => (rank, false),
        };
        if is_a_files_turn {
            let tool = self.knowledge.catalog.tool(self.tool)?;
            let known = paths::ranked(&self.values.paths, slot, tool).into_iter();
            return known.filter(|path| path.ends_with(ending)).nth(rank).map(Value::from);
        }
        self.refer_to(outputs.get(rank)?.1, slot, &mut Unstructured::new(&[]))
    }

    /// The likeliest path: a file of the kind that is described, or a new name for what is to be written.
    fn likeliest_path(&self, slot: &Slot, u: &mut Unstructured) -> Option<Value> {
        let tool = self.knowledge.catalog.tool(self.tool)?;
        let known = paths::ranked(&self.values.paths, slot, tool).first().copied();
        let described = paths::described_extension(slot, tool).filter(|_| !paths::wants_a_directory(slot));
        let is_of_another_kind = described.as_ref().is_some_and(|it| {
            !self.values.paths.iter().filter_map(Value::as_str).any(|path| path.ends_with(it))
        });
        if !paths::is_an_output(slot) && !is_of_another_kind {
            return known.map(Value::from);
        }
        let extension = match &described {
            _ if paths::wants_a_directory(slot) => "",
            Some(described) => described,
            None => known.map_or(".txt", extension_of),
        };
        let directory = if self.knowledge.target.roots.is_empty() { "" } else { "{{wf.root0}}/" };
        Some(format!("{directory}new{}{extension}", u.below(256)).into())
    }

    /// Mostly the likeliest path, else any that exists, or now and then a new name in the first root.
    fn path(&self, slot: &Slot, u: &mut Unstructured) -> Option<Value> {
        if u.below(3) == 0 && slot.role == Role::Path {
            return self.likeliest_path(slot, u);
        }
        let paths = &self.values.paths;
        if !self.knowledge.target.roots.is_empty() && u.one_in(4) {
            let extension = u.pick(&[".txt", "", ".json", ".md"])?;
            return Some(format!("{{{{wf.root0}}}}/new{}{extension}", u.int_in_range(0..=255).ok()?).into());
        }
        let reach = if u.one_in(2) { paths.len() } else { paths.len().min(3) };
        u.pick(&paths[..reach]).cloned()
    }
}

impl Hints for Chooser<'_> {
    fn suggest(&mut self, slot: &Slot, u: &mut Unstructured) -> Option<Value> {
        if let Some(value) = super::table_values::suggest(slot, &self.knowledge.target, u) {
            return Some(value);
        }
        if slot.closed
            || matches!(slot.role, Role::Delay)
            || matches!(slot.kind, Kind::Boolean | Kind::Array | Kind::Object)
        {
            return None;
        }
        let values = self.values;
        // What runs as a command or a query comes from the schema or has worked before, and from nowhere else.
        let open = u32::from(!matches!(slot.role, Role::Command | Role::Sql));
        let for_role =
            |role| open * u32::from(slot.kind == Kind::String) * if slot.role == role { 60 } else { 2 };
        // With no bytes to draw on, this is our best guess, in which a long shot has no place.
        let least = if u.is_empty() { LIKELY } else { 1 };
        let candidates = if open == 1 { self.candidates(slot, least) } else { Vec::new() };
        let is_uninformed =
            slot.examples.is_empty() && slot.role != Role::Path && !has_word(&slot.name, &["name", "title"]);
        let best_output = candidates.iter().map(|(weight, _)| *weight).max().unwrap_or(0);
        let origins = [
            (for_role(Role::Path) / if values.paths.is_empty() { 3 } else { 1 }, Origin::Path),
            (best_output.min(120), Origin::Output),
            (20, Origin::Schema),
            from_list(for_role(Role::Table), Some(&values.given)),
            from_list(if u.is_empty() && is_uninformed { 21 } else { 16 }, values.worked.get(&slot.name)),
            from_list(5 * open, values.complaints.get(self.tool)),
            from_list(4 * open, Some(&values.constants)),
        ];
        match *weighted(&origins, u)? {
            Origin::Schema => None,
            Origin::List(list) => u.pick(list).cloned(),
            Origin::Path => self.path(slot, u),
            Origin::Output => {
                // Squared, so that many poor matches do not outweigh a good one.
                let sharpened: Vec<_> =
                    candidates.iter().map(|(weight, output)| (weight * weight, *output)).collect();
                self.refer_to(weighted(&sharpened, u)?, slot, u)
            }
        }
    }
}

fn from_list(weight: u32, list: Option<&Vec<Value>>) -> (u32, Origin<'_>) {
    list.filter(|list| !list.is_empty()).map_or((0, Origin::Schema), |list| (weight, Origin::List(list)))
}

/// A draw by weight, or with no bytes left the heaviest.
pub fn weighted<'a, T>(choices: &'a [(u32, T)], u: &mut Unstructured) -> Option<&'a T> {
    let total: u32 = choices.iter().map(|(weight, _)| weight).sum();
    if u.is_empty() || total == 0 {
        return choices
            .iter()
            .rev()
            .filter(|(weight, _)| *weight > 0)
            .max_by_key(|(weight, _)| *weight)
            .map(|(_, choice)| choice);
    }
    let mut drawn = u.arbitrary::<u32>().ok()? % total;
    choices.iter().find_map(|(weight, choice)| match drawn.checked_sub(*weight) {
        Some(rest) => {
            drawn = rest;
            None
        }
        None => Some(choice),
    })
}
