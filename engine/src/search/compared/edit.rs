//! From a comparison and the leaves of the input to the edits that could change its outcome.

use serde_json::Value;

use super::{numbers, texts};
use crate::base::json;
use crate::lexicon::harm;
use crate::model::observation::{Comparison, Relation};
use crate::model::program::template::{Directive, places};
use crate::redact::{holds_issued_key, is_sensitive_name, looks_like_a_token};
use crate::search::fingerprint;
use crate::target::Target;
use crate::target::marker::{MARK_PREFIX, TELLTALES};

const MAX_LEAVES_OF_A_STEP: usize = 48;
/// A comparison with more values than this is a look-up in a table.
const FEW_OTHERS: usize = 4;
/// In bytes. Searching longer strings costs more than it finds.
const MAX_LEAF_LEN: usize = 2048;

/// How well an operand was traced to a leaf.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Confidence {
    /// Only its type fits.
    Guess,
    /// It is small or short, so it may match by chance.
    Likely,
    Sure,
}

/// Where in a step a leaf lies. A number is the index of one of its replies.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Part {
    Payload,
    Status(usize),
    Body(usize),
}

/// A node of a step's payload, or of what the mock API answers to it.
pub struct Leaf<'a> {
    step: usize,
    part: Part,
    pointer: String,
    /// As the program has it.
    template: &'a Value,
    /// As the server got it.
    sent: &'a Value,
}

impl<'a> Leaf<'a> {
    /// References and other directives are left out: a literal in their place would not replay.
    pub fn all_of(step: usize, payload: &'a Value, sent: &'a Value) -> impl Iterator<Item = Self> {
        let leaves = places(payload).into_iter().filter_map(move |pointer| {
            let (template, sent) = (payload.pointer(&pointer)?, sent.pointer(&pointer)?);
            let is_short = sent.as_str().is_none_or(|text| text.len() <= MAX_LEAF_LEN);
            (is_short && Directive::of(template).is_none()).then_some(Self {
                step,
                part: Part::Payload,
                pointer,
                template,
                sent,
            })
        });
        leaves.take(MAX_LEAVES_OF_A_STEP)
    }

    pub fn of_reply(step: usize, part: Part, pointer: &str, value: &'a Value) -> Self {
        Self { step, part, pointer: pointer.to_owned(), template: value, sent: value }
    }
}

/// A new value for a leaf.
pub struct Change {
    pub value: Value,
    pub confidence: Confidence,
    /// Tells it from other changes of the same leaf toward the same operand.
    pub variant: u64,
}

impl Change {
    pub fn new(value: impl Into<Value>, confidence: Confidence, variant: impl std::hash::Hash) -> Self {
        Self { value: value.into(), confidence, variant: fingerprint(variant) }
    }
}

#[derive(Clone, Debug)]
pub struct Edit {
    pub step: usize,
    pub part: Part,
    pub pointer: String,
    /// The number that the leaf held, while a second look at the comparison may still correct the edit.
    pub origin: Option<f64>,
    pub value: Value,
    pub confidence: Confidence,
    /// The operand that is thought to come from the leaf, and the one that it should become.
    pub seen: Value,
    pub wanted: Value,
    /// Whether `seen` is the comparison's subject, and not one of the others.
    pub is_of_subject: bool,
    /// Whether the leaf was looked up in a table, and this is one of the table's keys.
    pub is_a_key: bool,
    /// The same for every edit with the same aim, whatever the leaf held.
    pub goal: u64,
}

/// The edits for a comparison that the step at `step` made.
pub fn suggested_by(comparison: &Comparison, leaves: &[Leaf], step: usize, target: &Target) -> Vec<Edit> {
    let Comparison { relation, subject, others, .. } = comparison;
    let mut edits = Vec::new();
    let mut trace = |relation: Relation, seen: &Value, wanted: &Value, least: Confidence| {
        if is_our_own(wanted) {
            return;
        }
        for leaf in leaves {
            // What an earlier step stored may be compared now, but only a clear match says so.
            let least = if leaf.step == step { least } else { Confidence::Sure };
            for Change { value, confidence, variant } in changes(relation, seen, wanted, leaf, target) {
                if confidence >= least
                    && value != *leaf.template
                    && (relation == Relation::Matches || keeps_placeholders(leaf, &value, wanted, target))
                    && (relation == Relation::Matches || may_be_sent(wanted, others.len() > 1, leaf, target))
                {
                    edits.push(Edit {
                        step: leaf.step,
                        part: leaf.part,
                        pointer: leaf.pointer.clone(),
                        origin: leaf.sent.as_f64().filter(|_| confidence == Confidence::Guess),
                        value,
                        confidence,
                        seen: seen.clone(),
                        wanted: wanted.clone(),
                        is_of_subject: std::ptr::eq(seen, subject),
                        is_a_key: others.len() > FEW_OTHERS && leaf.sent == subject,
                        goal: fingerprint((wanted, variant)),
                    });
                }
            }
        }
    };
    if *relation == Relation::Field {
        trace(*relation, &others.as_slice().into(), subject, Confidence::Guess);
        return edits;
    }
    // A lookup in a table compares with every member, so guessing would make an edit for each.
    let least = if others.len() > FEW_OTHERS { Confidence::Likely } else { Confidence::Guess };
    // A key that happens to be part of the argument being looked up did not come from it.
    let is_look_up = others.len() > 1 && leaves.iter().any(|leaf| leaf.sent == subject);
    for other in others.iter().rev() {
        trace(*relation, subject, other, least);
        match relation {
            _ if is_look_up => {}
            Relation::Equal | Relation::Order | Relation::Machine => {
                trace(*relation, other, subject, Confidence::Likely);
            }
            Relation::Matches => {}
            _ => trace(Relation::Equal, other, subject, Confidence::Sure),
        }
    }
    if edits.iter().any(|edit| edit.confidence == Confidence::Sure) {
        edits.retain(|edit| edit.confidence > Confidence::Guess);
    }
    edits
}

/// A server with a store compares with what we gave it earlier. That opens no condition, and there is no end of it.
fn is_our_own(operand: &Value) -> bool {
    // A server may well test for an option such as `--help`.
    let mut signs = TELLTALES.iter().filter(|it| !it.starts_with("--")).chain([&MARK_PREFIX]);
    operand.as_str().is_some_and(|text| signs.any(|sign| text.contains(sign)))
}

/// An edit may add to a placeholder or replace the whole text. One inside it would only lead a path astray.
fn keeps_placeholders(leaf: &Leaf, edited: &Value, wanted: &Value, target: &Target) -> bool {
    let (Some(template), Some(edited)) = (leaf.template.as_str(), edited.as_str()) else { return true };
    let mut placeholders =
        template.split_inclusive("}}").filter_map(|part| Some(&part[part.rfind("{{wf.")?..]));
    placeholders.all(|placeholder| edited.contains(placeholder))
        || wanted.as_str().is_some_and(|wanted| target.portable(wanted) == edited)
}

/// No secret, since programs are stored and shared; no file of the system, and no destructive command.
fn may_be_sent(wanted: &Value, is_of_table: bool, leaf: &Leaf, target: &Target) -> bool {
    let Some(text) = wanted.as_str() else { return true };
    let is_secret = target.gives_away_a_secret(text) || holds_issued_key(text);
    // In a table, such a value is an id that only this process knows.
    let is_minted =
        looks_like_a_token(text) && (is_of_table || is_sensitive_name(json::last_key(&leaf.pointer)));
    let text = target.portable(text);
    let is_harmful = harm::is_forbidden_path(&text) || harm::has_harmful_word(&text);
    !(is_secret || is_minted || is_harmful)
}

fn changes(relation: Relation, seen: &Value, wanted: &Value, leaf: &Leaf, target: &Target) -> Vec<Change> {
    match (seen, wanted, leaf.sent) {
        (Value::Array(keys), Value::String(key), Value::Object(members)) => {
            let is_this_object = keys.len() == members.len()
                && keys.iter().all(|key| members.contains_key(json::as_text(key).as_ref()));
            let mut object = leaf.template.as_object().filter(|_| is_this_object).cloned();
            object.iter_mut().for_each(|object| _ = object.insert(key.clone(), texts::filler("", 3).into()));
            object.into_iter().map(|object| Change::new(object, Confidence::Sure, "field")).collect()
        }
        (Value::String(seen), Value::String(wanted), Value::String(text)) => {
            let mut changes = texts::changes(relation, seen, wanted, text);
            for change in &mut changes {
                json::edit_strings(&mut change.value, &mut |text| *text = target.portable(text));
            }
            changes
        }
        // The key of a map that the client fills.
        (Value::String(seen), Value::String(wanted), Value::Object(_)) if relation == Relation::Equal => {
            let mut object = leaf.template.as_object().filter(|_| !leaf.pointer.is_empty()).cloned();
            let member = object.as_mut().and_then(|object| object.shift_remove(seen));
            let renamed = object.zip(member).map(|(mut object, member)| {
                object.insert(wanted.clone(), member);
                Change::new(object, Confidence::Likely, "key")
            });
            renamed.into_iter().collect()
        }
        (Value::Number(_), Value::Number(_), _) => numbers::changes(relation, seen, wanted, leaf.template),
        // One side is a number and the other text: the leaf is of the wrong type, or the server converted it.
        _ if matches!(relation, Relation::Equal | Relation::Order) && !seen.is_array() => {
            let is_scalar = leaf.sent.is_number() || leaf.sent.is_string();
            if !is_scalar || json::as_text(leaf.sent) != json::as_text(seen) {
                return Vec::new();
            }
            let number = wanted.as_str().and_then(|text| text.parse().ok()).filter(|_| seen.is_string());
            vec![Change::new(
                number.map_or_else(|| wanted.clone(), Value::Number),
                Confidence::Likely,
                "type",
            )]
        }
        _ => Vec::new(),
    }
}
