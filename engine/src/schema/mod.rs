//! Turns bytes into JSON that is shaped by a JSON Schema, and checks JSON against one.
//!
//! The generator understands the common keywords and is only hopeful about the rest (`not`, `oneOf`'s
//! exclusivity, `unevaluated*`). A real validator has the last word, so a conforming value is never a guess.

mod corrupt;
mod delays;
pub mod dice;
mod directive;
mod docstring;
mod examples;
mod formats;
mod fuel;
mod generate;
mod graph;
pub mod harmless;
mod pattern;
mod pump;
mod references;
mod samples;
mod scalar;
mod shape;
mod slot;
#[cfg(test)]
mod tests;
mod validate;

use std::fmt;
use std::sync::{Arc, OnceLock};

use arbitrary::Unstructured;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use self::dice::Dice;
pub use self::directive::Directive;
pub use self::docstring::annotated;
pub use self::examples::is_harmless;
use self::fuel::Fuel;
use self::generate::Generator;
use self::graph::Graph;
pub use self::pump::Pump;
pub use self::samples::ODD_TEXTS;
pub use self::slot::{Kind, Slot};
use self::slot::{Slots, child_pointer, pointer_keys};
pub use self::validate::Mismatch;
use self::validate::Validator;
use crate::base::json;
pub use crate::lexicon::role::Role;

/// Tries with the caller's bytes, before settling for the plainest value.
const ATTEMPTS: usize = 4;
/// Tries at finding any valid value, before calling the schema unsatisfiable.
const WITNESS_ATTEMPTS: u64 = 200;
const WITNESS_FUEL: usize = 6 * Fuel::FOR_A_VALUE;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Mode {
    /// Valid values, odd ones among them.
    Conform,
    /// A valid value with one to three places spoiled.
    Adversarial,
    /// Mostly valid values, and some with one place spoiled.
    #[default]
    Mixed,
}

/// Why nothing can be done with a schema.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Unusable {
    #[error("the schema is not valid: {0}")]
    Invalid(String),
    #[error("the schema has a reference that cannot be followed: {0}")]
    Unresolved(String),
    #[error("the schema's references multiply into too many subschemas")]
    TooLarge,
    #[error("no value was found that satisfies the schema: {0}")]
    Unsatisfiable(String),
}

/// Values from outside the schema, such as earlier replies.
pub trait Hints {
    /// Asked for each scalar, and for each object, whose hint counts if the schema lists no keys. A directive, or a string with a placeholder, is taken unchecked.
    fn suggest(&mut self, slot: &Slot, u: &mut Unstructured) -> Option<Value>;
}

impl Hints for () {
    fn suggest(&mut self, _: &Slot, _: &mut Unstructured) -> Option<Value> {
        None
    }
}

/// Cheap to clone. What only generation needs is worked out on first use.
#[derive(Clone)]
pub struct Schema(Arc<Compiled>);

struct Compiled {
    source: Value,
    validator: Option<Validator>,
    /// `None` if the schema has no `format`.
    asserting_formats: OnceLock<Option<Validator>>,
    graph: OnceLock<Graph>,
    slots: OnceLock<Slots>,
    witness: OnceLock<Result<Value, Unusable>>,
}

impl Schema {
    /// Never fetches a remote `$ref`. A schema that names no dialect may be in any.
    pub fn compile(schema: &Value) -> Result<Self, Unusable> {
        Ok(Self::new(schema, Some(Validator::new(schema)?)))
    }

    /// For a tool's input: a faulty schema still guides generation, and then admits every value.
    pub fn lenient(schema: &Value) -> Self {
        Self::new(schema, Validator::new(schema).ok())
    }

    fn new(schema: &Value, validator: Option<Validator>) -> Self {
        Self(Arc::new(Compiled {
            source: schema.clone(),
            validator,
            asserting_formats: OnceLock::new(),
            graph: OnceLock::new(),
            slots: OnceLock::new(),
            witness: OnceLock::new(),
        }))
    }

    /// `format` is only an annotation.
    pub fn is_valid(&self, value: &Value) -> bool {
        self.0.validator.as_ref().is_none_or(|validator| validator.is_valid(value))
    }

    /// Whether the value may stand in this place. It is judged among plain values, since a reference is no valid one.
    pub fn allows_at(&self, pointer: &str, value: Value) -> bool {
        let mut plain =
            self.generate(&mut Unstructured::new(&[]), Mode::Conform, &mut ()).unwrap_or_default();
        self.set(&mut plain, pointer, value);
        self.is_valid(&plain)
    }

    pub fn first_mismatch(&self, value: &Value) -> Option<Mismatch> {
        self.0.validator.as_ref()?.first_mismatch(value)
    }

    /// False for a faulty schema, which admits every value.
    pub fn has_validator(&self) -> bool {
        self.0.validator.is_some()
    }

    /// Like [`Self::first_mismatch`], and asserts each `format` as the official TypeScript client does.
    pub fn first_misformatted(&self, value: &Value) -> Option<Mismatch> {
        let source = Some(&self.0.source).filter(|_| self.has_validator());
        let compile = || Validator::asserting_formats(source.filter(|it| json::mentions(it, "format"))?).ok();
        self.0.asserting_formats.get_or_init(compile).as_ref()?.first_mismatch(value)
    }

    /// Any bytes give a value, and no bytes give the plainest useful one. Where the schema allows an object,
    /// the value is one.
    pub fn generate(
        &self,
        u: &mut Unstructured,
        mode: Mode,
        hints: &mut dyn Hints,
    ) -> Result<Value, Unusable> {
        let witness = self.witness()?;
        let spoilers = corrupt::Spoilers::draw(u, mode);
        let mut value = (0..ATTEMPTS)
            .find_map(|_| Generator::new(self, u).arguments().filter(|value| self.is_valid(value)))
            .unwrap_or_else(|| witness.clone());
        self.apply_hints("", &mut value, u, mode, hints);
        spoilers.spoil_arguments(self, &mut value);
        Ok(value)
    }

    /// A fresh value for one place in an instance, judged by that place's own keywords alone.
    pub fn generate_at(
        &self,
        pointer: &str,
        u: &mut Unstructured,
        mode: Mode,
        hints: &mut dyn Hints,
    ) -> Option<Value> {
        if pointer.is_empty() {
            return self.generate(u, mode, hints).ok();
        }
        let node = self.graph().node_at(pointer)?;
        let spoilers = corrupt::Spoilers::draw(u, mode);
        let mut value = Generator::new(self, u).value(node, pointer)?;
        self.apply_hints(pointer, &mut value, u, mode, hints);
        spoilers.spoil_at(self, pointer, &mut value);
        Some(value)
    }

    /// Every property at every depth, within bounds, shallow ones first. An array's items are at `/0`.
    pub fn slots(&self) -> &[Slot] {
        self.slot_table().all()
    }

    /// The pointer may use any array index.
    pub fn slot_at(&self, pointer: &str) -> Option<&Slot> {
        self.slot_table().at(pointer)
    }

    /// Puts `value` at `pointer`. Missing parents are created, with their required members.
    pub fn set(&self, instance: &mut Value, pointer: &str, value: Value) {
        let mut place = instance;
        let mut walked = String::new();
        for key in pointer_keys(pointer) {
            let index = key.parse::<usize>().ok().filter(|_| {
                place.is_array()
                    || self.graph().node_at(&walked).is_some_and(|node| self.graph().is_list(node))
            });
            let fits = if index.is_some() { place.is_array() } else { place.is_object() };
            if !fits || Directive::of(place).is_some() {
                *place = self.plain_parent(&walked, &key, index.is_some());
            }
            place = match (place, index) {
                (Value::Array(items), Some(index)) => {
                    let index = index.min(items.len());
                    if index == items.len() {
                        items.push(Value::Null);
                    }
                    &mut items[index]
                }
                (object, _) => &mut object[key.as_str()],
            };
            walked = child_pointer(&walked, &key);
        }
        *place = value;
    }

    fn plain_parent(&self, pointer: &str, key: &str, is_array: bool) -> Value {
        let empty = if is_array { Value::Array(Vec::new()) } else { Value::Object(Default::default()) };
        let graph = self.graph();
        let form = graph.node_at(pointer).and_then(|node| graph.form_with_child(node, key));
        form.and_then(|(form, _)| Generator::new(self, &mut Unstructured::new(&[])).of_form(form, pointer))
            .filter(|parent| parent.is_array() == is_array)
            .unwrap_or(empty)
    }

    fn apply_hints(
        &self,
        base: &str,
        value: &mut Value,
        u: &mut Unstructured,
        mode: Mode,
        hints: &mut dyn Hints,
    ) {
        // Templates go in last, because no validator can judge a value that holds one.
        let mut unchecked = Vec::new();
        for leaf in leaf_pointers(value) {
            let pointer = format!("{base}{leaf}");
            let Some(slot) = self.slot_at(&pointer).filter(|slot| slot.role != Role::Delay) else { continue };
            let Some(hint) = hints.suggest(slot, u) else { continue };
            if is_template(&hint) {
                unchecked.push((leaf, hint));
            } else if self.graph().node_at(&pointer).is_some_and(|node| self.graph().admits(node, &hint)) {
                let before = replace(value, &leaf, hint);
                if base.is_empty() && !self.is_valid(value) {
                    replace(value, &leaf, before);
                }
            } else if mode == Mode::Adversarial && u.one_in(2) {
                unchecked.push((leaf, hint));
            }
        }
        for (leaf, hint) in unchecked {
            replace(value, &leaf, hint);
        }
        self.hint_open_objects(base, value, u, hints);
    }

    fn hint_open_objects(&self, base: &str, value: &mut Value, u: &mut Unstructured, hints: &mut dyn Hints) {
        for slot in self.slots().iter().filter(|slot| slot.kind == Kind::Object) {
            let is_there = |place: &&str| value.pointer(place).is_some_and(Value::is_object);
            let Some(place) = slot.pointer.strip_prefix(base).filter(is_there) else { continue };
            let Some(hint) = hints.suggest(slot, u) else { continue };
            let has_own_keys =
                self.slots().iter().any(|inner| inner.pointer == format!("{}/{}", slot.pointer, inner.name));
            let graph = self.graph();
            if !has_own_keys && graph.node_at(&slot.pointer).is_some_and(|node| graph.admits(node, &hint)) {
                replace(value, place, hint);
            }
        }
    }

    /// One value that is known to be valid.
    fn witness(&self) -> Result<&Value, Unusable> {
        let search = || {
            let mut first_mismatch = None;
            let mut spent = 0;
            for seed in 0..WITNESS_ATTEMPTS {
                if spent >= WITNESS_FUEL {
                    break;
                }
                let bytes = if seed == 0 { Vec::new() } else { dice::seeded_bytes(seed, 256) };
                let mut u = Unstructured::new(&bytes);
                let mut generator = Generator::new(self, &mut u);
                let is_early = seed < WITNESS_ATTEMPTS / 2;
                let candidate =
                    if is_early { generator.arguments() } else { generator.value(Graph::ROOT, "") };
                spent += generator.fuel_spent();
                let Some(value) = candidate else { continue };
                let Some(mismatch) = self.first_mismatch(&value) else { return Ok(value) };
                first_mismatch.get_or_insert(mismatch.to_string());
            }
            let contradiction =
                || "its constraints contradict each other, or ask for too large a value".into();
            Err(Unusable::Unsatisfiable(first_mismatch.unwrap_or_else(contradiction)))
        };
        self.0.witness.get_or_init(search).as_ref().map_err(Clone::clone)
    }

    fn graph(&self) -> &Graph {
        self.0.graph.get_or_init(|| Graph::new(&self.0.source))
    }

    fn slot_table(&self) -> &Slots {
        self.0.slots.get_or_init(|| Slots::new(self.graph()))
    }
}

impl fmt::Debug for Schema {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "Schema({})", self.0.source)
    }
}

fn is_template(value: &Value) -> bool {
    value.as_str().is_some_and(|text| text.contains("{{wf.")) || Directive::of(value).is_some()
}

fn replace(instance: &mut Value, pointer: &str, value: Value) -> Value {
    instance.pointer_mut(pointer).map(|place| std::mem::replace(place, value)).unwrap_or_default()
}

fn leaf_pointers(value: &Value) -> Vec<String> {
    let mut leaves = Vec::new();
    json::visit(value, &mut |pointer, node| {
        leaves.extend((!node.is_array() && !node.is_object()).then(|| pointer.to_owned()))
    });
    leaves
}
