//! The server refuses, for its type or its absence, an argument that the schema allows.
//!
//! The evidence is two calls in a row that differ in that argument alone. Only the second draws the complaint.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::sync::LazyLock;

use arbitrary::Unstructured;
use regex::Regex;
use serde_json::{Value, json};

use crate::base::json;
use crate::base::text::{has_word, shorten};
use crate::checks::Case;
use crate::lexicon::failure::regex;
use crate::model::catalog::Tool;
use crate::model::effect::Effect;
use crate::model::program::Program;
use crate::model::trace::Exchange;
use crate::model::violation::{Check, Severity, Violation};
use crate::schema::{Kind, Slot};
use crate::search::{Entry, Focus, Knowledge, Proposal, Run, Tactic};

pub static TACTIC: Entry = Entry {
    name: "schema-refusals",
    order: 11,
    weight: 4,
    focus: Focus::Tools,
    start: || Box::new(Controls::default()),
};

/// Past this, a value may be refused for its size.
const LARGEST_REQUEST: usize = 2000;
const LONGEST_COMPLAINT: usize = 4000;
const SUSPECTS_PER_TOOL: usize = 6;

/// How pydantic, zod, Go and serde name the type that they got. Pydantic names it in every error, so there the
/// error must be one of type.
static RECEIVED: LazyLock<Regex> = LazyLock::new(|| {
    regex(
        r#"(?x) \[type=(?:\w+_type|int_from_float),\ input_value=.*input_type=(\w+)\]
        | [Ee]xpected\ \w+,\ received\ (\w+) | cannot\ unmarshal\ (\w+) | invalid\ type:\ (\w+)"#,
    )
});
static MISSING: LazyLock<Regex> = LazyLock::new(|| {
    regex(
        r#"\[type=missing,|received"?:? "?undefined|missing field `|missing \d+ required \w+[ -]\w*\s?argument"#,
    )
});
/// How authors word it themselves.
static DEMANDED: LazyLock<Regex> = LazyLock::new(|| {
    regex(r"(?i)(?:must|should) be (?:an?|of type) (string|number|integer|boolean|array|list|object)\b")
});

/// In JSON Schema's words. A `number` here is a fraction.
fn type_of(value: &Value) -> &'static str {
    match value {
        Value::Null => "null",
        Value::Bool(_) => "boolean",
        Value::Number(number) if number.is_f64() => "number",
        Value::Number(_) => "integer",
        Value::String(_) => "string",
        Value::Array(_) => "array",
        Value::Object(_) => "object",
    }
}

/// Whether some language calls the value's type so.
fn is_called(value: &Value, name: &str) -> bool {
    let names = match type_of(value) {
        "null" => "null nonetype",
        "boolean" => "boolean bool",
        "number" => "number float floating",
        "integer" => "number integer int",
        "string" => "string str",
        "array" => "array list sequence",
        _ => "object dict map",
    };
    names.split(' ').any(|it| it.eq_ignore_ascii_case(name))
}

/// Whether the text finds fault with the type of such a value, or with the absence of one.
fn complains_of(text: &str, value: Option<&Value>) -> bool {
    let Some(value) = value else { return MISSING.is_match(text) };
    let mut received = RECEIVED.captures_iter(text).filter_map(|found| found.iter().skip(1).flatten().next());
    // "Must be a number" may be said of what a string holds, and the like of a list's items.
    let is_opaque = !(value.is_string() || value.is_array() || value.is_object());
    received.any(|name| is_called(value, name.as_str()))
        || (is_opaque && DEMANDED.captures_iter(text).any(|found| !is_called(value, &found[1])))
}

/// The text of a refusal that can only be about the arguments, which the schema allows.
fn refusal_of_valid_call(tool: &Tool, exchange: &Exchange) -> Option<String> {
    let got_further = |effect: &Effect| matches!(effect, Effect::Ran { .. } | Effect::Queried(_));
    let is_suspect = exchange.sent_bytes <= LARGEST_REQUEST
        && exchange.reply().is_some()
        && exchange.api.is_empty()
        && !exchange.effects.iter().any(got_further)
        && !exchange.worked()
        && exchange.extreme_feature().is_none()
        && tool.input().has_validator()
        && tool.input().is_valid(&exchange.sent);
    is_suspect.then(|| shorten(&exchange.reply_text(), LONGEST_COMPLAINT))
}

/// Whether the schema promises that such a value will do, whatever the other arguments are.
fn is_promised(tool: &Tool, slot: &Slot, sent: &Value) -> bool {
    // What one action needs, the schema cannot demand of all.
    let has_actions = tool.input().slots().iter().any(|other| other.closed && other.required);
    let is_flat = |value: &Value| !value.is_array() && !value.is_object();
    let is_untyped = || {
        [json!(true), json!([]), json!({})].into_iter().all(|value| {
            let mut other = sent.clone();
            tool.input().set(&mut other, &slot.pointer, value);
            tool.input().is_valid(&other)
        })
    };
    match sent.pointer(&slot.pointer) {
        None => {
            !has_actions && !slot.required && !has_word(&slot.description, &["required", "either", "unless"])
        }
        Some(_) if slot.kind == Kind::Any && (has_actions || is_untyped()) => false,
        Some(Value::Number(number)) => number
            .as_f64()
            .is_some_and(|it| (0.0..100.0).contains(&it) && (number.is_u64() || it.fract() != 0.0)),
        // The type of what it holds may be meant.
        Some(Value::String(text)) => {
            serde_json::from_str::<Value>(text).is_err()
                && !has_word(&format!("{} {}", slot.name, slot.description), &["json", "yaml"])
        }
        Some(Value::Array(items)) => items.iter().all(is_flat),
        Some(Value::Object(members)) => members.values().all(is_flat),
        Some(_) => true,
    }
}

fn with(tool: &Tool, arguments: &Value, pointer: &str, value: Option<&Value>) -> Value {
    let mut changed = arguments.clone();
    match value {
        Some(value) => tool.input().set(&mut changed, pointer, value.clone()),
        None => drop(json::remove(&mut changed, pointer)),
    }
    changed
}

/// The arguments that the refusal may be about.
fn suspects<'a>(tool: &'a Tool, sent: &'a Value, text: &'a str) -> impl Iterator<Item = &'a Slot> {
    tool.input().slots().iter().filter(move |slot| {
        let has_parent =
            slot.pointer.rsplit_once('/').is_some_and(|(parent, _)| sent.pointer(parent).is_some());
        // Serde names no field.
        has_parent
            && (text.contains(&slot.name) || text.contains("invalid type: "))
            && complains_of(text, sent.pointer(&slot.pointer))
            && is_promised(tool, slot, sent)
    })
}

pub fn judge(case: &Case) -> Option<Violation> {
    let ([.., first, second], [.., control, suspect]) = (&case.program.steps[..], &case.trace.exchanges[..])
    else {
        return None;
    };
    if first.tool() != second.tool() || first.parallel || control.reply().is_none() {
        return None;
    }
    let tool = case.catalog.tool(second.tool()?)?;
    let (text, control_text) = (refusal_of_valid_call(tool, suspect)?, control.reply_text());
    let slot = suspects(tool, &suspect.sent, &text).filter(|slot| {
        let (value, other) = (suspect.sent.pointer(&slot.pointer), control.sent.pointer(&slot.pointer));
        value.map(type_of) != other.map(type_of)
            && with(tool, &suspect.sent, &slot.pointer, other) == control.sent
            && !complains_of(&control_text, value)
            // A control that is itself refused for this argument never got as far.
            && (control.worked() || !control_text.contains(&slot.name))
    });
    let slot = slot.last()?;
    let (cause, message) = match suspect.sent.pointer(&slot.pointer).map(type_of) {
        None => ("absent", format!("the schema lets `{}` be left out, and the server demands it", slot.name)),
        Some("number") => {
            ("fraction", format!("the schema lets `{}` be a fraction, and the server refuses one", slot.name))
        }
        Some(kind) => (
            kind,
            format!("the schema lets `{}` be of type {kind}, and the server refuses that type", slot.name),
        ),
    };
    // Some SDKs have no way to declare an integer, and a model seldom sends a fraction for one.
    let is_minor = cause == "fraction";
    let step = case.program.steps.len() - 1;
    let violation = Violation::new(Check::InputSchema, step, &tool.name, format!("refuses {cause}"), message)
        .with_details(format!("reply: {}", shorten(&text, 1000)))
        .resting_on([step - 1, step]);
    Some(if is_minor { violation.with_severity(Severity::Low).for_all_tools() } else { violation })
}

/// Puts a control before each call that is refused in this way, whoever made it.
#[derive(Default)]
struct Controls {
    waiting: VecDeque<Program>,
    /// By tool: the arguments, each with the type that it had.
    tried: BTreeMap<String, BTreeSet<(String, Option<&'static str>)>>,
    refusals: BTreeMap<String, usize>,
}

/// A tool's refusals are read this often, since reading is not free and they soon repeat.
const REFUSALS_READ: usize = 200;

impl Tactic for Controls {
    fn propose(&mut self, _: &Knowledge, _: &mut Unstructured) -> Option<Proposal> {
        self.waiting.pop_front().map(Proposal::from)
    }

    fn observe(&mut self, knowledge: &Knowledge, run: &Run) {
        let Some((index, tool, exchange)) = run.case.calls().last().filter(|_| !run.own) else { return };
        if self.refusals.get(&tool.name) >= Some(&REFUSALS_READ) {
            return;
        }
        let Some(text) = refusal_of_valid_call(tool, exchange) else { return };
        *self.refusals.entry(tool.name.clone()).or_default() += 1;
        let tried = self.tried.entry(tool.name.clone()).or_default();
        for slot in suspects(tool, &exchange.sent, &text) {
            let kind = exchange.sent.pointer(&slot.pointer).map(type_of);
            if tried.len() >= SUSPECTS_PER_TOOL || !tried.insert((slot.pointer.clone(), kind)) {
                continue;
            }
            for other in other_values(knowledge, tool, slot, &text)
                .iter()
                .filter(|it| it.as_ref().map(type_of) != kind)
            {
                let mut program = run.case.program.leading_to(index).serialized();
                let Some(suspect) = program.steps.pop() else { continue };
                let mut control = suspect.clone();
                control
                    .payload_mut()
                    .into_iter()
                    .for_each(|it| *it = with(tool, it, &slot.pointer, other.as_ref()));
                program.steps.extend([control, suspect]);
                self.waiting.push_back(program);
            }
        }
    }
}

/// What the control may hold instead: what has worked, the schema's plainest value, and what the complaint asks for.
fn other_values(knowledge: &Knowledge, tool: &Tool, slot: &Slot, text: &str) -> Vec<Option<Value>> {
    let working = knowledge.working(&tool.name).first().and_then(|program| program.steps.last()?.payload());
    if let Some(working) = working {
        return vec![working.pointer(&slot.pointer).cloned()];
    }
    let samples = [json!("alpha"), json!(1), json!(true), json!([]), json!({})];
    let is_asked_for =
        |sample: &Value| text.split(|it: char| !it.is_alphabetic()).any(|word| is_called(sample, word));
    samples.into_iter().filter(is_asked_for).map(Some).collect()
}

#[cfg(test)]
pub(super) mod tests {
    use super::*;
    use crate::checks::Examples;
    use crate::model::trace::Outcome;
    use crate::target::case_builder::CaseBuilder;

    fn refusing(argument: Value, control: Value, suspect: Value, text: &str) -> CaseBuilder {
        let tool =
            json!({"name": "tag", "inputSchema": {"type": "object", "properties": {"label": argument}}});
        let refusal = Outcome::Result(json!({"isError": true, "content": [{"type": "text", "text": text}]}));
        CaseBuilder::default().with_tool(tool).saying("tag", control, "done").ending("tag", suspect, refusal)
    }

    fn severity(argument: Value, value: Value, text: &str) -> Option<Severity> {
        judge(&refusing(argument, json!({}), json!({"label": value}), text).case()).map(|it| it.severity)
    }

    pub fn examples() -> Examples {
        let declaring = |kind: Value| {
            let complaint = "label: Expected string, received null";
            refusing(json!({"type": kind}), json!({"label": "a"}), json!({"label": null}), complaint)
        };
        Examples { fires: declaring(json!(["string", "null"])), near_miss: declaring(json!("string")) }
    }

    #[test]
    fn each_validator_s_complaint_is_read() {
        let typed = |kind: Value| json!({"type": kind});
        let pydantic =
            "label\n  Input should be a valid list [type=list_type, input_value='a', input_type=str]";
        assert_eq!(severity(typed(json!("string")), json!("a"), pydantic), Some(Severity::Medium));
        assert_eq!(
            severity(typed(json!(["string", "boolean"])), json!(true), "label must be a string"),
            Some(Severity::Medium)
        );
        let go = "json: cannot unmarshal number 1.5 into Go struct field Args.label of type int";
        assert_eq!(severity(typed(json!("number")), json!(1.5), go), Some(Severity::Low));
        let missing = "label\n  Field required [type=missing, input_value={}, input_type=dict]";
        assert!(
            judge(&refusing(typed(json!("string")), json!({"label": "a"}), json!({}), missing).case())
                .is_some()
        );
    }

    #[test]
    fn a_refusal_on_grounds_of_meaning_is_let_pass() {
        let (text, holding_json) =
            (json!({"type": "string"}), json!({"type": "string", "description": "As JSON"}));
        assert_eq!(severity(text.clone(), json!("a"), "label must be a number"), None);
        assert_eq!(severity(text, json!("a"), "label: Expected number, received nan"), None);
        assert_eq!(severity(holding_json, json!("a"), "label: Expected object, received string"), None);
        assert_eq!(severity(json!({}), json!(true), "label must be a string"), None);
        assert_eq!(severity(json!({"type": "integer"}), json!(0), "label must be an integer above 0"), None);
    }
}
