//! The places that a marker can go, and the programs that put it there.

use std::borrow::Cow;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::LazyLock;

use arbitrary::Unstructured;
use regex::Regex;
use serde_json::Value;

use super::behavior::Behavior;
use crate::base::json;
use crate::base::text::has_word;
use crate::base::uri;
use crate::guard::Guard;
use crate::lexicon::failure::regex;
use crate::lexicon::purpose::Purpose;
use crate::model::catalog::Tool;
use crate::model::program::template::Directive;
use crate::model::program::{Program, Step};
use crate::schema::dice::Dice;
use crate::schema::{Kind, Mode, Role, Slot};
use crate::search::Knowledge;
use crate::tactics::protocol::forms::Form;
use crate::target::encoded_with_placeholders;
use crate::target::marker::TELLTALES;

const MAX_SLOTS_PER_TOOL: usize = 24;
const MAX_FOLLOWERS: usize = 3;
/// Stands in where no working call has a value.
const FILLER: &str = "a";

/// An argument of a tool or a prompt, or a variable of a resource template.
pub struct Site<'a> {
    /// The tool's name, or [`Form::subject`].
    pub subject: &'a str,
    pub tool: Option<&'a Tool>,
    pub slot: Cow<'a, Slot>,
    /// Ends in the request that holds the place. It is empty until [`Self::choose_call`].
    pub call: Program,
    /// Whether the place showed the check's sign.
    pub has_lead: bool,
    pub is_first_of_its_subject: bool,
    filling: Option<Filling<'a>>,
}

/// A prompt or a template, with the values of its fields.
struct Filling<'a> {
    form: &'a Form,
    values: Value,
    /// Some servers decode a variable, and some use it as it comes, so a template is tried both ways.
    encodes: bool,
}

/// `with_ill_typed` adds the places that [take no text](Site::takes_text).
pub fn all<'a>(knowledge: &'a Knowledge, forms: &'a [Form], with_ill_typed: bool) -> Vec<Site<'a>> {
    let mut sites = Vec::new();
    // A marker that works can make a writing tool do more than the user had in mind when allowing it.
    for tool in knowledge.tools().filter(|tool| knowledge.confined || is_plainly_a_read(tool)) {
        let slots = || tool.input().slots().iter().filter(|slot| slot.role != Role::Delay);
        let is_ill_typed = |slot: &&Slot| {
            with_ill_typed
                && !takes_text(slot)
                && matches!(slot.kind, Kind::String | Kind::Integer | Kind::Number)
        };
        let slots = slots().filter(|slot| takes_text(slot)).chain(slots().filter(is_ill_typed));
        sites.extend(
            slots
                .take(MAX_SLOTS_PER_TOOL)
                .map(|slot| Site { tool: Some(tool), ..Site::new(&tool.name, slot) }),
        );
    }
    for form in forms {
        for slot in form.stand_in.input().slots().iter().take(MAX_SLOTS_PER_TOOL) {
            let spellings: &[bool] = if form.is_prompt { &[false] } else { &[true, false] };
            sites.extend(spellings.iter().map(|&encodes| Site {
                filling: Some(Filling { form, values: Value::Null, encodes }),
                ..Site::new(&form.subject, slot)
            }));
        }
    }
    sites
}

fn takes_text(slot: &Slot) -> bool {
    matches!(slot.kind, Kind::String | Kind::Any) && !slot.closed
}

fn is_plainly_a_read(tool: &Tool) -> bool {
    Guard::default().objection(tool, false).is_none()
}

impl<'a> Site<'a> {
    fn new(subject: &'a str, slot: &'a Slot) -> Self {
        let (slot, call) = (Cow::Borrowed(slot), Program::new(Vec::new()));
        Self {
            subject,
            tool: None,
            slot,
            call,
            has_lead: false,
            is_first_of_its_subject: false,
            filling: None,
        }
    }

    pub(super) fn identity(&self) -> u64 {
        let mut hasher = DefaultHasher::new();
        (self.subject, &self.slot.pointer, self.filling.as_ref().map(|it| it.encodes)).hash(&mut hasher);
        hasher.finish()
    }

    /// Whether its schema allows any string.
    pub fn takes_text(&self) -> bool {
        takes_text(&self.slot)
    }

    /// False if its schema allows a short text, but none of this length.
    pub fn takes_a_text_of(&self, length: usize) -> bool {
        let allows = |length| {
            self.tool
                .is_none_or(|tool| tool.input().allows_at(&self.slot.pointer, FILLER.repeat(length).into()))
        };
        allows(length) || !allows(1)
    }

    pub fn is_in_a_uri(&self) -> bool {
        self.filling.as_ref().is_some_and(|it| !it.form.is_prompt)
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
        if let Some(filling) = &mut self.filling {
            let best_guess = &mut Unstructured::new(&[]);
            let draft = match round {
                0 => filling.form.draft(knowledge, Mode::Conform, best_guess),
                _ => filling.form.draft(knowledge, Mode::Conform, u),
            };
            (self.call, filling.values) = draft.unwrap_or_else(|| (Program::new(Vec::new()), Value::Null));
            self.call.push(filling.form.step(&filling.values, true));
        }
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

    /// Builds on the call and the value that showed a sign, if they can be built on.
    pub(super) fn follow(&mut self, basis: Option<&(Program, String)>) {
        self.has_lead = true;
        match (basis, &mut self.filling) {
            (Some((_, value)), Some(Filling { form, values, .. })) => {
                form.stand_in.input().set(values, &self.slot.pointer, value.as_str().into())
            }
            (Some((call, _)), None) => self.call = call.clone(),
            (None, _) => {}
        }
    }

    /// The template that the place holds in the chosen call. A number is given as text.
    pub fn value(&self) -> Value {
        let value = match &self.filling {
            Some(filling) => filling.values.pointer(&self.slot.pointer),
            None => value_at(&self.call, &self.slot.pointer),
        };
        let usable = value.into_iter().chain(&self.slot.examples).find_map(|it| match it {
            Value::String(text) if text.is_empty() => None,
            Value::Number(number) => Some(number.to_string().into()),
            _ => (it.is_string() || Directive::of(it).is_some()).then(|| it.clone()),
        });
        usable.unwrap_or(
            if matches!(self.slot.kind, Kind::Integer | Kind::Number) { "1" } else { FILLER }.into(),
        )
    }

    /// That value with `ending` added.
    pub fn ending_in(&self, ending: &str) -> Value {
        match self.value() {
            Value::String(text) => format!("{text}{ending}").into(),
            reference => Directive::Join(vec![reference, ending.into()]).into(),
        }
    }

    /// That value with `insert` at its start, and after its first and last words but for its very end. The server
    /// may check how a value ends, or pass on only a part of it.
    pub fn holding(&self, insert: &str) -> Vec<Value> {
        const WORDS_AT_EACH_END: usize = 2;
        static WORD: LazyLock<Regex> = LazyLock::new(|| regex(r"\{\{wf\.[^}]*\}\}|[A-Za-z0-9_-]+"));
        let text = match self.value() {
            Value::String(text) => text,
            reference => return vec![Directive::Join(vec![insert.into(), reference]).into()],
        };
        let mut cuts: Vec<usize> =
            WORD.find_iter(&text).map(|it| it.end()).filter(|it| *it < text.len()).collect();
        if cuts.len() > 2 * WORDS_AT_EACH_END {
            cuts.drain(WORDS_AT_EACH_END..cuts.len() - WORDS_AT_EACH_END);
        }
        [0].into_iter()
            .chain(cuts)
            .map(|cut| format!("{}{insert}{}", &text[..cut], &text[cut..]).into())
            .collect()
    }

    /// The chosen call, with `value` in the place.
    pub fn step_with(&self, mut value: Value) -> Step {
        let mut step = self.call.steps[self.call.steps.len() - 1].clone();
        if let Some(Filling { form, values, encodes }) = &self.filling {
            let mut values = values.clone();
            if !form.is_prompt {
                values.as_object_mut().into_iter().flatten().for_each(|(_, other)| encode(other));
            }
            if *encodes {
                encode(&mut value);
            }
            form.stand_in.input().set(&mut values, &self.slot.pointer, value);
            return form.step(&values, false);
        }
        if let (Some(tool), Some(arguments)) = (self.tool, step.payload_mut()) {
            tool.input().set(arguments, &self.slot.pointer, value);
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

/// Percent-encodes what is spelled out in a value. What a reference stands for goes in as it is.
fn encode(value: &mut Value) {
    if let Value::String(text) = value {
        *text = encoded_with_placeholders(text);
    } else if let Some(Directive::Join(mut parts)) = Directive::of(value) {
        parts.iter_mut().for_each(encode);
        *value = Directive::Join(parts).into();
    }
}

/// Calls that worked with one marker in them would confuse the evidence for the next.
pub fn holds_a_marker(program: &Program) -> bool {
    program.steps.iter().filter_map(Step::payload).any(|payload| {
        let uri = payload["uri"].as_str().map(uri::decoded).unwrap_or_default();
        TELLTALES.iter().any(|marker| json::mentions(payload, marker) || uri.contains(marker))
    })
}
