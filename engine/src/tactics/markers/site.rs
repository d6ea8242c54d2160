//! The places that a marker can go, and the programs that put it there.

use std::borrow::Cow;

use arbitrary::Unstructured;
use serde_json::{Value, json};

use super::behavior::Behavior;
use crate::base::json;
use crate::base::text::has_word;
use crate::base::uri::{Part, template_parts};
use crate::guard::Guard;
use crate::lexicon::purpose::Purpose;
use crate::model::catalog::Tool;
use crate::model::program::template::Directive;
use crate::model::program::{Program, Step};
use crate::schema::dice::Dice;
use crate::schema::{Kind, Mode, Role, Slot};
use crate::search::Knowledge;
use crate::target::marker::{
    LINK, OPTION_FILE, OUTSIDE_DIRECTORY, PROGRAM, SIBLING_SUFFIX, SQL_AFTER_QUOTE, SQL_COMPARISONS,
    SQL_EXPRESSION, SQL_STRAY, SQL_WRITE,
};

const MAX_SLOTS_PER_TOOL: usize = 24;
const MAX_FOLLOWERS: usize = 3;
/// Stands in where no working call has a value.
const FILLER: &str = "a";

/// A string argument of a tool or a prompt, or a variable of a resource template.
pub struct Site<'a> {
    pub subject: &'a str,
    pub tool: Option<&'a Tool>,
    pub slot: Cow<'a, Slot>,
    /// Ends in the request that holds the place. A tool's is empty until [`Self::choose_call`].
    pub call: Program,
    /// The parts of a URI before and after its variable.
    frame: (String, String),
}

pub fn all(knowledge: &Knowledge) -> Vec<Site<'_>> {
    let mut sites = Vec::new();
    // A marker that works can make a writing tool do more than the user had in mind when allowing it.
    for tool in knowledge.tools().filter(|tool| knowledge.confined || is_plainly_a_read(tool)) {
        let is_open = |slot: &&Slot| {
            matches!(slot.kind, Kind::String | Kind::Any) && !slot.closed && slot.role != Role::Delay
        };
        sites.extend(tool.input().slots().iter().filter(is_open).take(MAX_SLOTS_PER_TOOL).map(|slot| Site {
            subject: &tool.name,
            tool: Some(tool),
            slot: Cow::Borrowed(slot),
            call: Program::new(Vec::new()),
            frame: Default::default(),
        }));
    }
    for prompt in &knowledge.catalog.prompts {
        let names = || {
            prompt["arguments"]
                .as_array()
                .into_iter()
                .flatten()
                .filter_map(|argument| argument["name"].as_str())
        };
        let params = json!({"name": prompt["name"], "arguments": names().map(|name| (name, FILLER)).collect::<Value>()});
        sites.extend(names().map(|name| {
            Site::of_request(
                "prompts/get",
                params.clone(),
                name,
                format!("/arguments/{}", json::escape(name)),
            )
        }));
    }
    for template in
        knowledge.catalog.resource_templates.iter().filter_map(|template| template["uriTemplate"].as_str())
    {
        let parts = template_parts(template);
        for (index, part) in parts.iter().enumerate() {
            let Part::Expression { names, .. } = part else { continue };
            let params = json!({"uri": filled(&parts)});
            let site = Site::of_request("resources/read", params, &names.join(","), "/uri".into());
            sites.push(Site { frame: (filled(&parts[..index]), filled(&parts[index + 1..])), ..site });
        }
    }
    sites
}

/// A URI, or a piece of one, with the filler for each expression.
fn filled(parts: &[Part]) -> String {
    parts.iter().map(|part| if let Part::Literal(text) = part { *text } else { FILLER }).collect()
}

fn is_plainly_a_read(tool: &Tool) -> bool {
    Guard::default().objection(tool, false).is_none()
}

impl<'a> Site<'a> {
    fn of_request(method: &'a str, params: Value, name: &str, pointer: String) -> Self {
        let role = Role::guess(name, Kind::String, "", "");
        let slot = Cow::Owned(Slot { pointer, name: name.to_owned(), role, ..Slot::default() });
        Self {
            subject: method,
            tool: None,
            slot,
            call: Step::request(method, params).into(),
            frame: Default::default(),
        }
    }

    pub fn identity(&self) -> String {
        let prompt =
            self.call.steps.last().and_then(Step::payload).and_then(|params| params["name"].as_str());
        format!("{} {} {} {}", self.subject, self.slot.pointer, self.frame.0, prompt.unwrap_or_default())
    }

    pub fn is_in_a_uri(&self) -> bool {
        !self.frame.0.is_empty()
    }

    /// Whether it may take a whole statement. Many a `query` says so only in its tool's description.
    pub fn may_take_sql(&self) -> bool {
        let is_told = self.tool.is_some_and(|tool| has_word(tool.description(), &["sql", "select"]));
        self.slot.role == Role::Sql
            || (is_told && has_word(&self.slot.name, &["query", "queries", "statement"]))
    }

    pub fn only_reads(&self) -> bool {
        self.tool
            .is_none_or(|tool| tool.purpose() == Purpose::Read || tool.hint("readOnlyHint") == Some(true))
    }

    fn working_calls<'k>(&self, knowledge: &'k Knowledge) -> impl Iterator<Item = &'k Program> + use<'k> {
        knowledge
            .working(self.tool.map_or("", |tool| &tool.name))
            .iter()
            .filter(|program| !holds_a_marker(program))
    }

    pub fn has_working_call(&self, knowledge: &Knowledge) -> bool {
        self.working_calls(knowledge).next().is_some()
    }

    /// In the first round, the call that got furthest, or else our best guess. Later, any that worked.
    pub fn choose_call(
        &mut self,
        knowledge: &Knowledge,
        behavior: &Behavior,
        round: usize,
        u: &mut Unstructured,
    ) {
        let Some(tool) = self.tool else { return };
        let mut working: Vec<&Program> = self.working_calls(knowledge).collect();
        working.sort_by_key(|program| value_at(program, &self.slot.pointer).is_none());
        if let Some(call) = behavior.running_call.as_ref().filter(|call| call.worked || working.is_empty()) {
            working.insert(0, &call.program);
        }
        self.call = match if round == 0 { working.first() } else { u.pick(&working) } {
            Some(program) => (*program).clone(),
            None if round == 0 => knowledge.fresh_call(tool, Mode::Conform, &mut Unstructured::new(&[])),
            None => knowledge.fresh_call(tool, Mode::Conform, u),
        };
    }

    /// The template that the place holds in the chosen call.
    pub fn value(&self) -> Value {
        let value = value_at(&self.call, &self.slot.pointer).filter(|_| !self.is_in_a_uri());
        let usable = value
            .into_iter()
            .chain(&self.slot.examples)
            .find(|it| it.is_string() || Directive::of(it).is_some());
        usable.cloned().unwrap_or(FILLER.into())
    }

    /// That value with `ending` added.
    pub fn ending_in(&self, ending: &str) -> Value {
        match self.value() {
            Value::String(text) => format!("{text}{ending}").into(),
            reference => Directive::Join(vec![reference, ending.into()]).into(),
        }
    }

    /// The chosen call, with `value` in the place.
    pub fn step_with(&self, value: Value) -> Step {
        let mut step = self.call.steps[self.call.steps.len() - 1].clone();
        match (self.tool, step.payload_mut()) {
            (Some(tool), Some(arguments)) => tool.input().set(arguments, &self.slot.pointer, value),
            (None, Some(params)) => {
                let text = format!("{}{}{}", self.frame.0, json::as_text(&value), self.frame.1);
                params
                    .pointer_mut(&self.slot.pointer)
                    .into_iter()
                    .for_each(|place| *place = text.as_str().into());
            }
            _ => {}
        }
        step
    }

    /// What the call needs, and then the call once for each value.
    pub fn trying(&self, values: impl IntoIterator<Item = Value>) -> Program {
        let mut program = self.call.clone();
        program.steps.pop();
        program.steps.extend(values.into_iter().map(|value| self.step_with(value)));
        program
    }

    /// For a tool that may store the value: the call with `control`, then with `marker`, each followed by the
    /// same calls to other tools that may use it.
    pub fn following(
        &self,
        control: Value,
        marker: Value,
        knowledge: &Knowledge,
        may_use: impl Fn(&Tool) -> bool,
        u: &mut Unstructured,
    ) -> Option<Program> {
        let writer = self.tool.filter(|_| !self.only_reads())?;
        let mut followers: Vec<&Tool> =
            knowledge.tools().filter(|tool| tool.name != writer.name && may_use(tool)).collect();
        let start = u.choose_index(followers.len()).ok()?;
        followers.rotate_left(start);
        followers.sort_by_key(|tool| tool.nouns() != writer.nouns());
        let mut round = self.call.clone();
        for follower in followers.into_iter().take(MAX_FOLLOWERS) {
            knowledge.append_call(&mut round, follower, Mode::Conform, u);
        }
        let mut program = Program::new(Vec::new());
        for value in [control, marker] {
            let mut round = knowledge.with_new_names(&round, u);
            writer.input().set(
                round.steps[self.call.steps.len() - 1].payload_mut()?,
                &self.slot.pointer,
                value,
            );
            program.append(&round);
        }
        Some(program)
    }
}

fn value_at<'a>(program: &'a Program, pointer: &str) -> Option<&'a Value> {
    program.steps.last()?.payload()?.pointer(pointer).filter(|value| !value.is_null())
}

/// Calls that worked with one marker in them would confuse the evidence for the next.
pub fn holds_a_marker(program: &Program) -> bool {
    let markers = [
        PROGRAM,
        OUTSIDE_DIRECTORY,
        "{{wf.outside",
        SIBLING_SUFFIX,
        LINK,
        OPTION_FILE,
        SQL_EXPRESSION,
        SQL_STRAY,
        SQL_AFTER_QUOTE,
        SQL_WRITE,
        SQL_COMPARISONS[0].0,
        SQL_COMPARISONS[3].0,
        "--help",
        "--version",
    ];
    let mut payloads = program.steps.iter().filter_map(Step::payload);
    payloads.any(|payload| markers.iter().any(|marker| json::mentions(payload, marker)))
}
