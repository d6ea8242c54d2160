//! Spoils a conforming value in a few places. The rest stays valid, so that the bad part is what gets judged.

use arbitrary::Unstructured;
use serde_json::{Value, json};

use super::dice::Dice;
use super::scalar::json_number;
use super::shape::Form;
use crate::lexicon::role::Role;

use super::Directive;
use super::{Mode, Schema, samples};
use crate::base::json;

const BYTES_PER_SPOILER: usize = 8;
const MAX_REPEATED_BYTES: usize = 1 << 20;
const EXTRA_KEYS: [&str; 6] = ["unexpected", "__proto__", "constructor", "", "self", "a.b"];

/// Valid JSON that a [`Value`] cannot hold.
const UNHOLDABLE_NUMBERS: [&str; 5] =
    ["1e999", "-1e999", "123456789012345678901234567890", "-9223372036854775809", "-0"];

/// The bytes that decide each spoiling, set aside before generation can use them up.
pub struct Spoilers<'bytes>(Vec<&'bytes [u8]>);

impl<'bytes> Spoilers<'bytes> {
    pub fn draw(u: &mut Unstructured<'bytes>, mode: Mode) -> Self {
        let count = match mode {
            Mode::Conform => 0,
            Mode::Mixed => usize::from(u.one_in(3)),
            Mode::Adversarial => u.among([1, 1, 2, 3]),
        };
        let drawn = (0..count).filter_map(|_| u.bytes(BYTES_PER_SPOILER.min(u.len())).ok());
        Self(drawn.filter(|bytes| !bytes.is_empty()).collect())
    }

    /// An object stays an object, so that a call stays well formed.
    pub fn spoil_arguments(self, schema: &Schema, arguments: &mut Value) {
        for bytes in self.0 {
            let u = &mut Unstructured::new(bytes);
            match u.pick(schema.slots()).filter(|_| !u.one_in(8)) {
                Some(slot) if slot.required && u.one_in(5) => drop(json::remove(arguments, &slot.pointer)),
                Some(slot) => {
                    let value = spoiled(schema, &slot.pointer, arguments.pointer(&slot.pointer), u);
                    schema.set(arguments, &slot.pointer, value);
                }
                None if arguments.is_object() => add_extra_key(arguments, u),
                None => *arguments = spoiled(schema, "", Some(arguments), u),
            }
        }
    }

    pub fn spoil_at(self, schema: &Schema, pointer: &str, value: &mut Value) {
        if let Some(bytes) = self.0.first() {
            *value = spoiled(schema, pointer, Some(value), &mut Unstructured::new(bytes));
        }
    }
}

fn spoiled(schema: &Schema, pointer: &str, current: Option<&Value>, u: &mut Unstructured) -> Value {
    if schema.slot_at(pointer).is_some_and(|slot| slot.role == Role::Delay) {
        return u.among([json!(-1), json!(0), json!(0.001), json!("soon"), json!([])]);
    }
    let graph = schema.graph();
    let form = graph.node_at(pointer).and_then(|node| u.pick(&graph.node(node).forms));
    let current = current.filter(|value| Directive::of(value).is_none());
    match form.filter(|_| !u.one_in(4)) {
        Some(Form::String(strings)) => match u.below(8) {
            0..=2 => odd_text(u).into(),
            3 | 4 => format!("{}{}", current.and_then(Value::as_str).unwrap_or("a"), odd_text(u)).into(),
            5 => "a".repeat(strings.min_length.saturating_sub(1)).into(),
            6 if strings.max_length < MAX_REPEATED_BYTES => repeated("a".into(), strings.max_length + 1),
            _ => large_text(u),
        },
        Some(Form::Number(numbers)) => match u.below(8) {
            0 | 1 if numbers.minimum > f64::MIN => json_number(numbers.minimum.ceil() - 1.0),
            2 | 3 if numbers.maximum < f64::MAX => json_number(numbers.maximum.floor() + 1.0),
            4 => Directive::Verbatim(u.among(UNHOLDABLE_NUMBERS).into()).into(),
            5 => u.among([json!(i64::MAX), json!(i64::MIN), json!(u64::MAX), json!(1.0), json!("1")]),
            _ => u.pick(samples::ODD_NUMBERS).copied().map(json_number).unwrap_or_default(),
        },
        Some(Form::Choice(values)) => match u.pick(values).and_then(Value::as_str) {
            Some(text) => {
                u.among([text.to_uppercase(), format!("{text} "), String::new(), "unlisted".into()]).into()
            }
            None => any_type(u),
        },
        Some(Form::Array(list)) => {
            let item = current.and_then(|items| items.get(0)).cloned().unwrap_or_default();
            match u.below(5) {
                0 => json!([]),
                1 => json!([item, item]),
                2 => json!([item, any_type(u)]),
                3 => item,
                _ => {
                    let most = (MAX_REPEATED_BYTES / item.to_string().len()).min(2000);
                    let times =
                        if holds_directive(&item) { 2 } else { list.max_items.saturating_add(1).min(most) };
                    repeated(json!([item]), times)
                }
            }
        }
        Some(Form::Object(_)) => {
            let mut object =
                current.filter(|value| value.is_object() && !u.one_in(3)).cloned().unwrap_or(json!({}));
            if u.one_in(2) || Some(&object) == current {
                add_extra_key(&mut object, u);
            }
            object
        }
        Some(Form::Boolean | Form::Null) | None => any_type(u),
    }
}

fn holds_directive(value: &Value) -> bool {
    value.to_string().contains("{\"$")
}

fn any_type(u: &mut Unstructured) -> Value {
    u.among([
        json!(null),
        json!(0),
        json!("alpha"),
        json!(true),
        json!([]),
        json!({}),
        json!(1.5),
        json!([null]),
        json!({"a": {}}),
    ])
}

fn odd_text(u: &mut Unstructured) -> &'static str {
    u.pick(samples::ODD_TEXTS).copied().unwrap_or_default()
}

/// Mostly a few thousand characters, since the largest cost the server real time.
fn large_text(u: &mut Unstructured) -> Value {
    let unit = u.among(["a", "9", "é", "a ", "\n"]);
    let bytes = u.among([300, 300, 5000, 5000, 5000, 70_000, 70_000, MAX_REPEATED_BYTES]);
    repeated(unit.into(), bytes / unit.len())
}

fn repeated(of: Value, times: usize) -> Value {
    Directive::Repeat { of, times }.into()
}

fn add_extra_key(object: &mut Value, u: &mut Unstructured) {
    object[u.among(EXTRA_KEYS)] = u.among([json!({"polluted": true}), json!("alpha"), json!(null)]);
}
