//! What the run has learned about the server: which calls work, and where their values come from.

use std::collections::BTreeMap;

use arbitrary::Unstructured;
use serde_json::Value;

use super::ApiSample;
use super::mutate::edit_before;
use super::names::FileMakers;
use super::values::{Chooser, Values};
use crate::base::json;
use crate::base::text::shorten;
use crate::model::catalog::{Catalog, Tool};
use crate::model::program::template::{Directive, any_directive};
use crate::model::program::{Program, Step};
use crate::model::revision::Revision;
use crate::model::summary::Skipped;
use crate::model::trace::{Exchange, Trace};
use crate::schema::dice::{Dice, seeded_bytes};
use crate::schema::{Mode, Role, Slot};
use crate::target::Target;
use crate::target::transport::Capabilities;

const WORKING_CALLS_PER_TOOL: usize = 8;
const LONGEST_WORKING_PROGRAM: usize = 5;
const EXISTING_TRIED: usize = 4;
const ERRORS_PER_TOOL: usize = 16;
/// Replies that show nothing new are still mined now and then, since the server's state moves on.
const MINE_EVERY: u64 = 32;
/// After this many dull refusals for each of its arguments, a tool gets half as many invalid calls, then a third.
const REFUSALS_PER_TIER: u64 = 100;
const LAST_TIER: u64 = 9;

#[derive(Clone)]
pub struct Knowledge {
    pub catalog: Catalog,
    pub target: Target,
    pub mode: Mode,
    pub transport: Capabilities,
    /// Whether a second process has been seen to serve beside the first.
    pub runs_twice: bool,
    /// Whether the catalog may still lack a revision that the server speaks.
    pub awaits_other_era: bool,
    /// Whether we started the server, and so can have a fresh one.
    pub can_restart: bool,
    /// Whether the sandbox takes back whatever a call does.
    pub confined: bool,
    /// Positions in the catalog of the tools that may be called.
    callable: Vec<usize>,
    records: BTreeMap<String, Record>,
    /// For a tool that the server does not start with, the calls that brought it out.
    preludes: BTreeMap<String, Program>,
    file_makers: FileMakers,
    values: Values,
    /// What was known before the first call. Raw bytes decode with this alone, so that they mean the same later.
    initial_values: Values,
}

#[derive(Clone, Default)]
struct Record {
    calls: u64,
    working: Vec<Program>,
    /// How odd each of `working` is, in the same order: ascending.
    oddities: Vec<usize>,
    errors: BTreeMap<String, u64>,
    /// Refusals since the tool last showed anything new.
    dull_refusals: u64,
    api_sample: Option<ApiSample>,
}

impl Knowledge {
    /// Also returns the tools whose schema no value satisfies. `given` are the words of the server's command
    /// line and the names in its roots.
    pub fn new(
        catalog: Catalog,
        target: Target,
        is_callable: impl Fn(&Tool) -> bool,
        given: &[String],
    ) -> (Self, Vec<Skipped>) {
        let (mut callable, mut skipped) = (Vec::new(), Vec::new());
        for (index, tool) in catalog.tools.iter().enumerate().filter(|(_, tool)| is_callable(tool)) {
            match why_unusable(tool) {
                None => callable.push(index),
                Some(cause) => skipped.push(Skipped::unusable(&tool.name, &cause)),
            }
        }
        let values = Values::new(given, &catalog, &target);
        let initial_values = values.clone();
        let records = BTreeMap::new();
        (
            Self {
                catalog,
                target,
                mode: Mode::default(),
                transport: Capabilities::STDIO,
                runs_twice: false,
                awaits_other_era: false,
                can_restart: true,
                confined: false,
                callable,
                records,
                preludes: BTreeMap::new(),
                file_makers: FileMakers::default(),
                values,
                initial_values,
            },
            skipped,
        )
    }

    /// Takes in a callable tool that appeared after `prelude`. Says so if no value satisfies its schema.
    pub fn add_tool(&mut self, tool: Tool, prelude: Option<Program>) -> Option<Skipped> {
        if let Some(cause) = why_unusable(&tool) {
            return Some(Skipped::unusable(&tool.name, &cause));
        }
        let prelude = prelude.map(|prelude| self.with_prelude(prelude));
        self.preludes.extend(prelude.map(|prelude| (tool.name.clone(), prelude)));
        self.callable.push(self.catalog.tools.len());
        self.catalog.tools.push(tool);
        None
    }

    /// The program, after whatever a fresh server needs in order to have the tool of its last call.
    fn with_prelude(&self, program: Program) -> Program {
        match program.steps.last().and_then(|step| self.preludes.get(step.tool()?)) {
            Some(prelude) => Program::concatenate([prelude, &program]),
            None => program,
        }
    }

    /// The tools that may be called.
    pub fn tools(&self) -> impl Iterator<Item = &Tool> + Clone {
        self.callable.iter().map(|index| &self.catalog.tools[*index])
    }

    /// Keeps only the callable tools that `keep` picks.
    pub fn narrow(&mut self, keep: impl Fn(&Tool) -> bool) {
        self.callable.retain(|index| keep(&self.catalog.tools[*index]));
    }

    pub fn pick_tool(&self, u: &mut Unstructured) -> Option<&Tool> {
        u.pick(&self.callable).map(|index| &self.catalog.tools[*index])
    }

    /// Programs that end in a call to this tool which worked, the plainest first.
    pub fn working(&self, tool: &str) -> &[Program] {
        self.records.get(tool).map_or(&[], |record| &record.working)
    }

    /// What a tool has most often answered when it refused.
    pub fn commonest_error(&self, tool: &str) -> Option<&str> {
        self.records
            .get(tool)?
            .errors
            .iter()
            .max_by_key(|(_, count)| **count)
            .map(|(error, _)| error.as_str())
    }

    pub fn api_sample(&self, tool: &str) -> Option<&ApiSample> {
        self.records.get(tool)?.api_sample.as_ref()
    }

    /// Whether a step is one that a person might have sent, with no replies of its own.
    pub(super) fn is_ordinary(&self, step: &Step, exchange: &Exchange) -> bool {
        let tool = step.tool().and_then(|name| self.catalog.tool(name));
        let is_known = tool.is_some() || matches!(step.subject(), "resources/read" | "prompts/get");
        is_plain(step) && is_known && oddity(tool, step, exchange) <= 2
    }

    /// Literals of the server's own code.
    pub fn add_constants(&mut self, constants: Vec<Value>) {
        self.values.add_constants(constants, &self.target);
    }

    /// A new call, after any steps that produce its arguments.
    pub fn fresh_call(&self, tool: &Tool, mode: Mode, u: &mut Unstructured) -> Program {
        let mut program = Program::new(Vec::new());
        self.append_call(&mut program, tool, mode, u);
        self.with_prelude(program)
    }

    /// Adds a new call that prefers the values of the steps before it.
    pub fn append_call(&self, program: &mut Program, tool: &Tool, mode: Mode, u: &mut Unstructured) {
        let arguments = arguments(&mut Chooser::new(&self.values, self, &tool.name, program), tool, mode, u);
        program.push(Step::call(&tool.name, arguments));
    }

    /// A new value for one place in a call that will follow `earlier`, to which producers may be added.
    pub fn fresh_value(
        &self,
        earlier: &mut Program,
        tool: &Tool,
        place: &str,
        mode: Mode,
        u: &mut Unstructured,
    ) -> Option<Value> {
        tool.input().generate_at(place, u, mode, &mut Chooser::new(&self.values, self, &tool.name, earlier))
    }

    /// The same calls, but what they create gets new names, so that creating works again.
    pub fn with_new_names(&self, program: &Program, u: &mut Unstructured) -> Program {
        let mut renamed = program.clone();
        renamed.steps.iter_mut().for_each(|step| self.file_makers.rename(step, &self.catalog, u));
        renamed
    }

    /// Like [`Self::with_new_names`], but the last call stays as it is.
    pub(super) fn with_new_producers(&self, program: &Program, u: &mut Unstructured) -> Program {
        let mut renamed = program.clone();
        let producers = renamed.steps.iter_mut().rev().skip(1);
        producers.for_each(|step| self.file_makers.rename(step, &self.catalog, u));
        renamed
    }

    /// The program, with each of the likeliest things that exist in one place of its last call.
    pub(super) fn with_existing(
        &self,
        program: &Program,
        tool: &Tool,
        slot: &Slot,
        ending: &str,
    ) -> Vec<Program> {
        let with_choice = |rank| {
            let (mut program, last) = (program.clone(), program.steps.len() - 1);
            let value = edit_before(&mut program, last, |earlier| {
                Chooser::new(&self.values, self, &tool.name, earlier).existing(slot, ending, rank)
            })?;
            tool.input().set(program.steps.last_mut()?.payload_mut()?, &slot.pointer, value);
            Some(program.leading_to(program.steps.len() - 1))
        };
        (0..EXISTING_TRIED).filter_map(with_choice).collect()
    }

    /// The program, with a working call of `maker` before its last call. That takes from the new call what both
    /// took from earlier ones, such as a file's name, so that the new call is kept wherever the last is.
    pub(super) fn with_call_of(&self, program: &Program, maker: &Tool) -> Option<Program> {
        let (mut program, producer) = (program.clone(), self.working(&maker.name).first()?);
        let last = program.steps.len() - 1;
        let step = edit_before(&mut program, last, |earlier| {
            Some(Chooser::new(&self.values, self, &maker.name, earlier).graft(producer))
        })?;
        let (last, earlier) = program.steps.split_last_mut()?;
        let makers = earlier[step].payload_mut()?.as_object_mut()?;
        for (name, value) in last.payload_mut()?.as_object_mut()? {
            let path = format!("/{}", json::escape(name));
            let role = maker.input().slot_at(&path).map(|slot| slot.role);
            if let Some(shared) = makers.get_mut(name).filter(|_| matches!(role, Some(Role::Path | Role::Id)))
            {
                let own = std::mem::replace(value, Directive::Input { step, path }.into());
                if Directive::of(shared).is_some() {
                    *shared = own;
                }
            }
        }
        Some(program)
    }

    /// The mode for one call. Mixed runs make half their calls wholly conforming, to get past validation.
    pub(super) fn draw_mode(&self, u: &mut Unstructured) -> Mode {
        if self.mode == Mode::Mixed && !u.one_in(2) { Mode::Conform } else { self.mode }
    }

    /// Whether the program breaks the schema of a tool that has long given nothing but the same refusals. Those
    /// mostly come from the SDK, so the server's own code never sees the call.
    pub(super) fn is_one_refusal_too_many(&self, program: &Program, random: &mut fastrand::Rng) -> bool {
        let tier_of = |step: &Step| {
            let (schema, arguments) = (self.catalog.tool(step.tool()?)?.input(), step.payload()?);
            let per_tier = REFUSALS_PER_TIER * schema.slots().len().max(1) as u64;
            let tier = (self.records.get(step.subject())?.dull_refusals / per_tier).min(LAST_TIER);
            (tier > 0 && !any_directive(arguments, &|_| true) && !schema.is_valid(arguments)).then_some(tier)
        };
        let tier = program.steps.iter().filter(|_| self.mode == Mode::Mixed).find_map(tier_of);
        tier.is_some_and(|tier| random.u64(0..=tier) != 0)
    }

    /// A new call to any tool.
    pub(super) fn generate(&self, u: &mut Unstructured) -> Program {
        match self.pick_tool(u) {
            Some(tool) => self.fresh_call(tool, self.draw_mode(u), u),
            None => self.liveness_request(),
        }
    }

    /// Arguments that depend on the bytes and the catalog, and on nothing that was learned.
    pub(super) fn unlearned_arguments(&self, tool: &Tool, mode: Mode, u: &mut Unstructured) -> Value {
        let program = &mut Program::new(Vec::new());
        arguments(&mut Chooser::new(&self.initial_values, self, &tool.name, program), tool, mode, u)
    }

    pub(super) fn liveness_request(&self) -> Program {
        let revision = self.catalog.revisions.first().unwrap_or(&Revision::NEWEST_WITH_HANDSHAKE);
        Step::request(revision.liveness_method(), Value::Null).into()
    }

    pub(crate) fn learn(&mut self, program: &Program, trace: &Trace, novel: bool) {
        for (index, (step, exchange)) in program.steps.iter().zip(&trace.exchanges).enumerate() {
            let is_known = step.tool().map_or(exchange.succeeded(), |name| self.catalog.tool(name).is_some());
            if !is_plain(step) || !is_known || exchange.reply().is_none() {
                continue;
            }
            self.sample_api_use(program, index, exchange);
            let record = self.records.entry(step.subject().to_owned()).or_default();
            record.calls += 1;
            record.dull_refusals =
                if novel { 0 } else { record.dull_refusals + u64::from(exchange.refused()) };
            let worth_mining = novel || record.calls <= 4 || record.calls.is_multiple_of(MINE_EVERY);
            if !exchange.worked() {
                if worth_mining || record.working.is_empty() {
                    let text = exchange.reply_text();
                    record.count_error(&text);
                    self.values.learn_refusal(step.subject(), &text, &exchange.sent, &self.target);
                }
            } else if worth_mining || record.oddities.first().is_none_or(|oddity| *oddity > 0) {
                let producer = program.leading_to(index);
                if producer.steps.len() <= LONGEST_WORKING_PROGRAM && !producer.has_parallel_steps() {
                    let oddity = oddity(step.tool().and_then(|name| self.catalog.tool(name)), step, exchange);
                    if let Some(tool) = step.tool().and_then(|name| self.catalog.tool(name)) {
                        self.file_makers.learn(tool, exchange);
                    }
                    if oddity < VERY_ODD {
                        self.values.learn_success(&producer, exchange, oddity == 0);
                    }
                    let producer = self.with_prelude(producer);
                    self.records.entry(step.subject().to_owned()).or_default().add_working(producer, oddity);
                }
            }
        }
    }

    fn sample_api_use(&mut self, program: &Program, index: usize, exchange: &Exchange) {
        let step = &program.steps[index];
        let Some(tool) =
            step.tool().filter(|_| !exchange.api.is_empty()).and_then(|name| self.catalog.tool(name))
        else {
            return;
        };
        let (worked, oddity) = (exchange.worked(), oddity(Some(tool), step, exchange));
        // The same call again brings the replies that were learned since.
        let is_better =
            |old: &ApiSample| (!worked, oddity) < (!old.worked, old.oddity) || (worked && old.step() == step);
        if oddity < VERY_ODD
            && self.api_sample(&tool.name).is_none_or(is_better)
            && !program.has_parallel_steps()
        {
            let sample = ApiSample {
                program: self.with_prelude(program.leading_to(index)),
                calls: exchange.api.clone(),
                has_deadline: !exchange.deadlines.is_empty(),
                worked,
                oddity,
            };
            self.records.entry(tool.name.clone()).or_default().api_sample = Some(sample);
        }
    }
}

fn is_plain(step: &Step) -> bool {
    step.awaits_reply()
        && step.session == 0
        && !step.parallel
        && step.id.is_none()
        && step.api.is_empty()
        && step.measure.is_none()
        && step.is_by_the_usual_user()
}

impl Record {
    fn add_working(&mut self, program: Program, oddity: usize) {
        if !self.working.contains(&program) {
            // The newest call always takes the last place, so that a recent call is kept beside the plain ones.
            self.working.truncate(WORKING_CALLS_PER_TOOL - 1);
            self.oddities.truncate(WORKING_CALLS_PER_TOOL - 1);
            let place = self.oddities.partition_point(|known| *known <= oddity);
            self.working.insert(place, program);
            self.oddities.insert(place, oddity);
        }
    }

    fn count_error(&mut self, text: &str) {
        let error = shorten(&text.split_whitespace().take(40).collect::<Vec<_>>().join(" "), 160);
        if self.errors.len() < ERRORS_PER_TOOL || self.errors.contains_key(&error) {
            *self.errors.entry(error).or_default() += 1;
        }
    }
}

const VERY_ODD: usize = 100;

/// 0 for a call that a person might have made. One that worked only by doing nothing, or that leans on the
/// server's leniency, is a poor base for the next.
fn oddity(tool: Option<&Tool>, step: &Step, exchange: &Exchange) -> usize {
    let invalid = tool.is_some_and(|tool| !tool.input().is_valid(&exchange.sent));
    let mut oddity = usize::from(invalid) * VERY_ODD;
    json::visit(step.payload().unwrap_or(&Value::Null), &mut |pointer, value| {
        oddity += match (Directive::of(value), value) {
            (Some(Directive::Repeat { .. } | Directive::Nest(_) | Directive::Verbatim(_)), _) => VERY_ODD,
            (_, Value::String(text)) => usize::from(
                text.trim().is_empty()
                    || text.len() > 200
                    || !text.bytes().all(|byte| (b' '..=b'~').contains(&byte)),
            ),
            (_, Value::Array(items)) => 2 * usize::from(items.is_empty()),
            (_, Value::Number(number)) => {
                usize::from(number.as_f64().is_none_or(|number| !(0.0..1e6).contains(&number)))
            }
            (_, Value::Null) => usize::from(!pointer.is_empty()),
            _ => 0,
        };
    });
    oddity
}

fn arguments(chooser: &mut Chooser, tool: &Tool, mode: Mode, u: &mut Unstructured) -> Value {
    let arguments = tool.input().generate(u, mode, chooser).ok();
    let arguments = arguments.filter(|value| value.is_object() && Directive::of(value).is_none());
    arguments.unwrap_or_else(|| Value::Object(Default::default()))
}

fn why_unusable(tool: &Tool) -> Option<String> {
    if crate::base::json::mentions(tool.input_schema(), crate::base::json::CUT) {
        return Some("it nests deeper than the 120 levels of JSON that are read".into());
    }
    let mut last_cause = None;
    for seed in 0..4 {
        let bytes = seeded_bytes(seed, 256 * seed as usize);
        last_cause = Some(
            tool.input().generate(&mut Unstructured::new(&bytes), Mode::Conform, &mut ()).err()?.to_string(),
        );
    }
    last_cause
}
