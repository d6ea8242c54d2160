//! Walks the graph and builds one value that is meant to conform.

use std::borrow::Cow;

use arbitrary::Unstructured;
use serde_json::{Map, Value};

use super::dice::Dice;
use super::fuel::Fuel;
use super::graph::Graph;
use super::shape::{Form, List, NodeId, Record, Strings};
use super::slot::{Kind, Slot, child_pointer, pointer_keys};
use super::{Schema, samples, scalar};
use crate::lexicon::role::Role;

/// Past this depth, or this many values, only what is required is added.
const RICH_DEPTH: usize = 6;
const RICH_VALUES: usize = 120;
/// Past this many values the attempt is given up.
const MAX_VALUES: usize = 5000;
const FUEL_PER_VALUE: usize = Fuel::FOR_A_VALUE / MAX_VALUES;
const DISTINCT_ATTEMPTS: u64 = 24;

pub struct Generator<'a, 'bytes> {
    schema: &'a Schema,
    graph: &'a Graph,
    u: &'a mut Unstructured<'bytes>,
    values: usize,
    fuel: Fuel,
}

impl<'a, 'bytes> Generator<'a, 'bytes> {
    pub fn new(schema: &'a Schema, u: &'a mut Unstructured<'bytes>) -> Self {
        Self { schema, graph: schema.graph(), u, values: 0, fuel: Fuel::new() }
    }

    pub fn fuel_spent(&self) -> usize {
        self.fuel.spent()
    }

    /// A value for the whole schema, which is an object if it can be.
    pub fn arguments(&mut self) -> Option<Value> {
        let mut forms = self.possible_forms(Graph::ROOT);
        forms.retain(|form| matches!(form, Form::Object(_)));
        match self.u.pick(&forms) {
            Some(form) => self.of_form(form, ""),
            None => self.value(Graph::ROOT, ""),
        }
    }

    pub fn value(&mut self, node: NodeId, pointer: &str) -> Option<Value> {
        let mut forms = self.possible_forms(node);
        if !self.is_rich(pointer) {
            let lowest = forms.iter().map(|form| self.graph.height(form)).min()?;
            forms.retain(|form| self.graph.height(form) == lowest);
        } else if forms.len() > 1 && !self.u.one_in(4) {
            forms.retain(|form| !matches!(form, Form::Null));
        }
        let first = self.u.below(forms.len());
        forms.rotate_left(first);
        forms.iter().find_map(|form| self.of_form(form, pointer))
    }

    pub fn of_form(&mut self, form: &Form, pointer: &str) -> Option<Value> {
        self.values += 1;
        self.fuel.burn(FUEL_PER_VALUE)?;
        match form {
            Form::Choice(values) => self.u.pick(values).cloned(),
            Form::Null => Some(Value::Null),
            Form::Boolean => {
                let usual = self.slot(pointer, Kind::Boolean).examples.first() == Some(&Value::Bool(true));
                Some((usual != self.u.one_in(2)).into())
            }
            Form::Number(numbers) => scalar::number(numbers, &self.slot(pointer, Kind::Number), self.u),
            Form::String(strings) => {
                let text =
                    scalar::string(strings, &self.slot(pointer, Kind::String), self.u, &mut self.fuel)?;
                self.fuel.burn(text.len()).map(|()| text.into())
            }
            Form::Array(list) => self.example(form, pointer).or_else(|| self.array(list, pointer)),
            Form::Object(record) => self.example(form, pointer).or_else(|| self.object(record, pointer)),
        }
    }

    /// Now and then, a whole container that the schema offers.
    fn example(&mut self, form: &Form, pointer: &str) -> Option<Value> {
        let examples = &self.schema.slot_at(pointer)?.examples;
        self.u.pick(examples).filter(|example| form.admits(example) && self.u.one_in(4)).cloned()
    }

    fn array(&mut self, list: &List, pointer: &str) -> Option<Value> {
        let usual = if self.is_rich(pointer) { self.u.among([1, 2, 1, 3, 0, 1, 2, 6]) } else { 0 };
        let wanted = if usual > 0 { usual.max(list.prefix.len()) } else { 0 };
        let mut items = Vec::new();
        for index in 0..wanted.clamp(list.min_items, list.max_items) {
            let taken: &[Value] = if list.unique { &items } else { &[] };
            match self.distinct(list.item(index), &format!("{pointer}/{index}"), taken) {
                Some(item) => items.push(item),
                None => break,
            }
        }
        (items.len() >= list.min_items).then_some(Value::Array(items))
    }

    /// A value that is none of `taken`. Repeats use bytes of their own, as the caller's may have run out.
    fn distinct(&mut self, node: NodeId, pointer: &str, taken: &[Value]) -> Option<Value> {
        let mut value = self.value(node, pointer)?;
        // Comparing with all that are taken is quadratic in a long list.
        self.fuel.burn(taken.len() / 8)?;
        for attempt in 0..DISTINCT_ATTEMPTS {
            if !taken.contains(&value) {
                return Some(value);
            }
            let bytes = super::dice::seeded_bytes(taken.len() as u64 * DISTINCT_ATTEMPTS + attempt, 64);
            let mut u = Unstructured::new(&bytes);
            let mut other = Generator { u: &mut u, ..*self };
            let next = other.value(node, pointer);
            (self.values, self.fuel) = (other.values, other.fuel);
            value = next?;
        }
        None
    }

    fn object(&mut self, record: &Record, pointer: &str) -> Option<Value> {
        // Some values leave all optional properties out, some take nearly all: each kind finds its own bugs.
        let eighths = if self.is_rich(pointer) { self.u.among([0, 2, 4, 7]) } else { 0 };
        let mut names = Vec::new();
        for property in &record.properties {
            let is_wanted = property.required
                || self.is_wait(&child_pointer(pointer, &property.name))
                || (eighths > 0 && self.u.below(8) >= 8 - eighths && names.len() < record.max_properties);
            if is_wanted {
                names.push(&property.name);
                names.extend(&property.needs);
            }
        }
        let mut members = Map::new();
        for property in &record.properties {
            if names.contains(&&property.name) || members.len() < record.min_properties {
                match self.value(property.node, &child_pointer(pointer, &property.name)) {
                    Some(value) => drop(members.insert(property.name.clone(), value)),
                    None if property.required => return None,
                    None => {}
                }
            }
        }

        let is_map = !record.patterned.is_empty()
            || record.additional != Graph::ANY
            || (record.properties.is_empty() && !pointer.is_empty());
        let usual = if record.properties.is_empty() { [1, 2, 0, 3] } else { [0, 0, 0, 1] };
        let extras = if is_map && self.is_rich(pointer) { self.u.among(usual) } else { 0 };
        let wanted = (members.len() + extras).max(record.min_properties).min(record.max_properties);
        for _ in members.len()..wanted.min(MAX_VALUES) {
            let Some(name) = self.extra_name(record, &members) else { break };
            let node = record.extra(&name);
            members.extend(self.value(node, &child_pointer(pointer, &name)).map(|value| (name, value)));
        }
        Some(Value::Object(members))
    }

    fn extra_name(&mut self, record: &Record, members: &Map<String, Value>) -> Option<String> {
        let name = if let Some(names) = record.names {
            let taken: Vec<Value> = members.keys().map(|name| name.as_str().into()).collect();
            self.distinct(names, "/~", &taken)?.as_str()?.to_owned()
        } else if let Some((pattern, _)) = self.u.pick(&record.patterned) {
            let patterns = vec![pattern.clone()];
            let strings = Strings { min_length: 0, max_length: usize::MAX, patterns };
            scalar::from_pattern(&strings, self.u, &mut self.fuel)?
        } else {
            let word = self.u.pick(samples::WORDS)?;
            if members.contains_key(*word) { format!("{word}{}", members.len()) } else { word.to_string() }
        };
        record.property(&name).is_none().then_some(name)
    }

    /// A wait is always spelled out, because its default may be long.
    fn is_wait(&self, pointer: &str) -> bool {
        self.schema.slot_at(pointer).is_some_and(|slot| {
            slot.role == Role::Delay
                && matches!(slot.kind, Kind::Integer | Kind::Number)
                && !slot.is_time_limit()
        })
    }

    fn possible_forms(&self, node: NodeId) -> Vec<&'a Form> {
        self.graph.node(node).forms.iter().filter(|form| self.graph.height(form).is_some()).collect()
    }

    fn is_rich(&self, pointer: &str) -> bool {
        self.values < RICH_VALUES && pointer.matches('/').count() < RICH_DEPTH
    }

    fn slot(&self, pointer: &str, kind: Kind) -> Cow<'a, Slot> {
        let by_name = || {
            let name = pointer_keys(pointer).filter(|key| key.parse::<usize>().is_err()).last();
            Cow::Owned(Slot::named(&name.unwrap_or_default(), kind))
        };
        self.schema.slot_at(pointer).map_or_else(by_name, Cow::Borrowed)
    }
}
