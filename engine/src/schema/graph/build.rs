//! Reads keywords into forms. A keyword of the wrong type is ignored, so any JSON gives a graph.

use std::collections::HashMap;

use serde_json::Value;

use super::flatten::{Conjunction, alternatives};
use super::{Graph, Node};
use crate::schema::pattern::Pattern;
use crate::schema::shape::{Form, List, NodeId, Numbers, Property, Record, Strings};

/// Places past this many admit everything.
const MAX_NODES: usize = 4096;
/// So do the places after this many subschemas have been read, counting each alternative's anew.
const MAX_PARTS: usize = 1 << 15;
/// A form that asks for more than these is dropped.
const MAX_MIN_ITEMS: usize = 4096;
const MAX_MIN_LENGTH: usize = 1 << 16;

/// Each type with the keywords that suggest it where `type` is left out.
const TYPES: [(&str, &[&str]); 7] = [
    ("string", &["minLength", "maxLength", "pattern", "format"]),
    ("number", &["minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf"]),
    ("integer", &[]),
    ("boolean", &[]),
    ("object", &["properties", "required", "additionalProperties", "patternProperties", "minProperties"]),
    ("array", &["items", "prefixItems", "contains", "minItems", "maxItems"]),
    ("null", &[]),
];

pub fn nodes(root: &Value) -> Vec<Node> {
    let pending = vec![Vec::new(), vec![root]];
    let mut builder =
        Builder { root, pending, known: HashMap::new(), patterns: HashMap::new(), parts_read: 0 };
    let mut nodes = Vec::new();
    while let Some(schemas) = builder.pending.get(nodes.len()).cloned() {
        nodes.push(builder.node(&schemas));
    }
    nodes
}

struct Builder<'s> {
    root: &'s Value,
    /// The schemas that apply at each node, by its id.
    pending: Vec<Vec<&'s Value>>,
    known: HashMap<Vec<*const Value>, NodeId>,
    patterns: HashMap<&'s str, Pattern>,
    parts_read: usize,
}

impl<'s> Builder<'s> {
    /// The node at which all of these schemas apply.
    fn intern(&mut self, schemas: impl IntoIterator<Item = &'s Value>) -> NodeId {
        let mut schemas: Vec<&Value> = schemas.into_iter().filter(|schema| *schema != true).collect();
        schemas.dedup_by(|left, right| std::ptr::eq(*left, *right));
        if schemas.is_empty() || self.pending.len() >= MAX_NODES {
            return Graph::ANY;
        }
        *self.known.entry(schemas.iter().map(|schema| std::ptr::from_ref(*schema)).collect()).or_insert_with(
            || {
                self.pending.push(schemas);
                self.pending.len() - 1
            },
        )
    }

    fn node(&mut self, schemas: &[&'s Value]) -> Node {
        let alternatives = alternatives(self.root, if self.parts_read < MAX_PARTS { schemas } else { &[] });
        let mut forms: Vec<Form> = alternatives.iter().flat_map(|parts| self.forms(parts)).collect();
        forms.sort_by_key(|form| matches!(form, Form::Null));

        let parts = alternatives.concat();
        self.parts_read += parts.len();
        let text = |keyword| each(&parts, keyword).find_map(Value::as_str).unwrap_or_default().to_owned();
        let listed = each(&parts, "examples").filter_map(Value::as_array).flatten();
        let mut examples = Vec::new();
        for example in listed.chain(each(&parts, "example")).chain(each(&parts, "default")).take(64) {
            if !example.is_null() && !examples.contains(example) {
                examples.push(example.clone());
            }
        }
        Node { forms, description: text("description"), format: text("format"), examples, height: None }
    }

    fn forms(&mut self, parts: &Conjunction<'s>) -> Vec<Form> {
        let is_stated = each(parts, "type").next().is_some();
        let is_suggested =
            |keywords: &[&str]| parts.iter().any(|part| keywords.iter().any(|key| part.get(key).is_some()));
        let allowed = TYPES.iter().filter(|(name, _)| allows_type(parts, name));
        let mut types: Vec<_> = allowed.collect();
        let choices = choices(parts);
        if !is_stated && choices.is_none() && types.iter().any(|(_, keywords)| is_suggested(keywords)) {
            types.retain(|(_, keywords)| is_suggested(keywords));
        }
        if types.iter().any(|(name, _)| *name == "number") {
            types.retain(|(name, _)| *name != "integer");
        }
        let forms: Vec<Form> = types.iter().filter_map(|(name, _)| self.form(name, parts)).collect();
        let Some(mut values) = choices else { return forms };
        values.retain(|value| forms.iter().any(|form| form.admits(value)));
        values.sort_by_key(Value::is_null);
        if values.is_empty() { Vec::new() } else { vec![Form::Choice(values)] }
    }

    fn form(&mut self, type_name: &str, parts: &Conjunction<'s>) -> Option<Form> {
        match type_name {
            "string" => self.strings(parts).map(Form::String),
            "number" | "integer" => numbers(parts, type_name == "integer").map(Form::Number),
            "boolean" => Some(Form::Boolean),
            "object" => Some(Form::Object(self.record(parts))),
            "array" => self.list(parts).map(Form::Array),
            _ => Some(Form::Null),
        }
    }

    fn list(&mut self, parts: &Conjunction<'s>) -> Option<List> {
        // Before 2020-12 a tuple is an array under `items`, and the rest is `additionalItems`.
        let tuple = |part: &'s Value| part["prefixItems"].as_array().or(part["items"].as_array());
        let rest =
            |part: &'s Value| part.get(if part["items"].is_array() { "additionalItems" } else { "items" });
        let length = parts.iter().filter_map(|part| tuple(part)).map(Vec::len).max().unwrap_or(0);
        let at = |index: usize| {
            parts.iter().filter_map(move |part| tuple(part).and_then(|items| items.get(index)).or(rest(part)))
        };
        let prefix = (0..length).map(|index| self.intern(at(index))).collect();
        let mut others: Vec<&Value> = at(length).collect();
        let contained =
            each(parts, "contains").next().map(|_| counts(parts, "minContains").max().unwrap_or(1));
        let contains = contained
            .map(|count| (self.intern(each(parts, "contains").chain(others.iter().copied())), count));
        if others.is_empty() {
            others.extend(each(parts, "unevaluatedItems"));
        }
        let needed = contained.filter(|count| *count > 0).map_or(0, |count| count.saturating_add(length));
        let list = List {
            prefix,
            items: self.intern(others),
            contains,
            min_items: counts(parts, "minItems").fold(needed, usize::max),
            max_items: counts(parts, "maxItems").min().unwrap_or(usize::MAX),
            unique: each(parts, "uniqueItems").any(|unique| unique == true),
        };
        (list.min_items <= list.max_items.min(MAX_MIN_ITEMS)).then_some(list)
    }

    fn record(&mut self, parts: &Conjunction<'s>) -> Record {
        let members = |keyword| each(parts, keyword).filter_map(Value::as_object).flatten();
        let required: Vec<&str> = each(parts, "required").flat_map(texts).collect();
        let needs = |name: &str| -> Vec<&str> {
            let dependencies = members("dependentRequired").chain(members("dependencies"));
            dependencies.filter(|(key, _)| *key == name).flat_map(|(_, names)| texts(names)).collect()
        };
        let declared = members("properties").map(|(name, _)| name.as_str()).chain(required.iter().copied());
        let mut properties: Vec<Property> = Vec::new();
        for name in declared.flat_map(|name| [vec![name], needs(name)].concat()).take(MAX_NODES) {
            if properties.iter().all(|property| property.name != name) {
                let schemas: Vec<_> =
                    parts.iter().flat_map(|part| self.schemas_of_member(part, name)).collect();
                properties.push(Property {
                    name: name.to_owned(),
                    node: self.intern(schemas),
                    required: required.contains(&name),
                    needs: needs(name).into_iter().map(str::to_owned).collect(),
                });
            }
        }
        Record {
            properties,
            patterned: members("patternProperties")
                .map(|(pattern, schema)| (self.pattern(pattern), self.intern([schema])))
                .collect(),
            additional: self
                .intern(each(parts, "additionalProperties").chain(each(parts, "unevaluatedProperties"))),
            names: each(parts, "propertyNames").next().map(|names| self.intern([names])),
            min_properties: counts(parts, "minProperties").max().unwrap_or(0),
            max_properties: counts(parts, "maxProperties").min().unwrap_or(usize::MAX),
        }
    }

    fn schemas_of_member(&mut self, object: &'s Value, name: &str) -> Vec<&'s Value> {
        let patterned = object["patternProperties"].as_object().into_iter().flatten();
        let matching =
            patterned.filter(|(pattern, _)| self.pattern(pattern).matches(name)).map(|(_, schema)| schema);
        let schemas: Vec<&Value> = object["properties"].get(name).into_iter().chain(matching).collect();
        if schemas.is_empty() { object.get("additionalProperties").into_iter().collect() } else { schemas }
    }

    fn strings(&mut self, parts: &Conjunction<'s>) -> Option<Strings> {
        let strings = Strings {
            min_length: counts(parts, "minLength").max().unwrap_or(0),
            max_length: counts(parts, "maxLength").min().unwrap_or(usize::MAX),
            patterns: each(parts, "pattern")
                .filter_map(Value::as_str)
                .map(|source| self.pattern(source))
                .collect(),
        };
        (strings.min_length <= strings.max_length.min(MAX_MIN_LENGTH)).then_some(strings)
    }

    /// Shared, so that it is compiled once.
    fn pattern(&mut self, source: &'s str) -> Pattern {
        self.patterns.entry(source).or_insert_with(|| Pattern::new(source)).clone()
    }
}

fn allows_type(parts: &Conjunction, name: &str) -> bool {
    let names =
        |types: &Value| texts(types).any(|listed| listed == name || (listed, name) == ("number", "integer"));
    let is_known =
        |types: &&Value| texts(types).any(|listed| TYPES.iter().any(|(known, _)| *known == listed));
    let only_type = |not: &&Value| not.as_object().is_some_and(|keywords| keywords.len() == 1);
    each(parts, "type").filter(is_known).all(names)
        && !each(parts, "not").filter(only_type).any(|not| names(&not["type"]))
}

fn choices(parts: &Conjunction) -> Option<Vec<Value>> {
    let constants = each(parts, "const").map(|value| vec![value.clone()]);
    constants
        .chain(each(parts, "enum").filter_map(Value::as_array).cloned())
        .reduce(|left, right| left.into_iter().filter(|value| right.contains(value)).collect())
}

fn numbers(parts: &Conjunction, integer: bool) -> Option<Numbers> {
    let all = |keyword| each(parts, keyword).filter_map(Value::as_f64);
    let minimum = all("minimum").chain(all("exclusiveMinimum").map(f64::next_up)).fold(f64::MIN, f64::max);
    let maximum = all("maximum").chain(all("exclusiveMaximum").map(f64::next_down)).fold(f64::MAX, f64::min);
    let (minimum, maximum) = if integer { (minimum.ceil(), maximum.floor()) } else { (minimum, maximum) };
    let multiple_of = all("multipleOf").filter(|step| *step > 0.0).collect();
    (minimum <= maximum).then_some(Numbers { integer, minimum, maximum, multiple_of })
}

fn each<'s>(parts: &[&'s Value], keyword: &'static str) -> impl Iterator<Item = &'s Value> {
    parts.iter().filter_map(move |part| part.get(keyword))
}

fn counts(parts: &Conjunction, keyword: &'static str) -> impl Iterator<Item = usize> {
    each(parts, keyword).filter_map(Value::as_f64).map(|count| count as usize)
}

/// A string, or the strings of an array.
fn texts(value: &Value) -> impl Iterator<Item = &str> {
    value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice).iter().filter_map(Value::as_str)
}
