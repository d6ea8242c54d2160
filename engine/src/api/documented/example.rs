//! A plausible value for a schema in an OpenAPI document.
//!
//! The generator of arguments looks for odd values. This one makes the plainest, and says when it cannot be sure that
//! the schema allows it, since only then may a server be blamed for failing on it.

use serde_json::{Map, Value, json};

use crate::api::invent;
use crate::base::uri;

const MAX_DEPTH: usize = 12;
/// Below this depth, only what is required is filled in.
const FULL_DEPTH: usize = 5;
const MAX_NODES: usize = 3000;
const MAX_HOPS: usize = 16;
const UNREAD_KEYWORDS: [&str; 10] = [
    "not",
    "if",
    "pattern",
    "multipleOf",
    "minProperties",
    "prefixItems",
    "contains",
    "dependentRequired",
    "exclusiveMinimum",
    "exclusiveMaximum",
];

#[derive(Clone, Copy, PartialEq)]
pub enum Fullness {
    Everything,
    Required,
    /// Everything, with null wherever that is allowed.
    Nulls,
}

pub struct Example {
    pub value: Value,
    pub is_sure: bool,
}

/// What a `$ref` within the document leads to, or the value itself.
pub fn resolve<'a>(document: &'a Value, mut value: &'a Value) -> Option<&'a Value> {
    for _ in 0..MAX_HOPS {
        let Some(reference) = value["$ref"].as_str() else { return Some(value) };
        value = document.pointer(&uri::decoded(reference.strip_prefix('#')?))?;
    }
    None
}

impl Example {
    pub fn of(document: &Value, schema: &Value, fullness: Fullness) -> Self {
        let mut maker = Maker { document, fullness, nodes: 0, is_sure: true, open: Vec::new() };
        let value = maker.value(schema, "");
        Self { is_sure: maker.is_sure && value != invent::placeholder(), value }
    }
}

struct Maker<'a> {
    document: &'a Value,
    fullness: Fullness,
    nodes: usize,
    is_sure: bool,
    /// The schemas that are being filled in, the outermost first.
    open: Vec<&'a Value>,
}

impl<'a> Maker<'a> {
    fn value(&mut self, schema: &'a Value, name: &str) -> Value {
        self.nodes += 1;
        let Some(schema) = resolve(self.document, schema)
            .filter(|_| self.open.len() < 2 * MAX_DEPTH && self.nodes < 2 * MAX_NODES)
        else {
            self.is_sure = false;
            return invent::placeholder();
        };
        let is_a_sign = invent::is_better_absent(name);
        if (self.fullness == Fullness::Nulls || is_a_sign || self.is_open(schema))
            && !self.open.is_empty()
            && is_nullable(schema)
        {
            return Value::Null;
        }
        if let Some(listed) =
            schema.get("const").or_else(|| schema["enum"].as_array()?.iter().find(|it| !it.is_null()))
        {
            return listed.clone();
        }
        self.open.push(schema);
        let mut value = self.own_value(schema, name);
        let arms = schema["oneOf"].as_array().or(schema["anyOf"].as_array()).into_iter().flatten();
        let arm = arms.into_iter().find(|arm| arm["type"] != "null");
        // The value of a discriminator is often stated nowhere but in the name of the arm.
        self.is_sure &= arm.is_none() || schema.get("discriminator").is_none();
        for part in schema["allOf"].as_array().into_iter().flatten().chain(arm) {
            value = match (value, self.value(part, name)) {
                (Some(Value::Object(mut members)), Value::Object(more)) => {
                    members.extend(more.into_iter().filter(|(name, _)| name != invent::FILLER));
                    Some(members.into())
                }
                (Some(own), part) if part == invent::placeholder() => Some(own),
                (_, part) => Some(part),
            };
        }
        self.open.pop();
        // One part may require what another defines.
        let mut required = schema["required"].as_array().into_iter().flatten().filter_map(Value::as_str);
        self.is_sure &= value
            .as_ref()
            .and_then(Value::as_object)
            .is_none_or(|members| required.all(|name| members.contains_key(name)));
        value.unwrap_or_else(invent::placeholder)
    }

    fn is_open(&self, schema: &Value) -> bool {
        resolve(self.document, schema)
            .is_some_and(|schema| self.open.iter().any(|open| std::ptr::eq(*open, schema)))
    }

    fn is_crowded(&self) -> bool {
        self.fullness == Fullness::Required || self.open.len() > FULL_DEPTH || self.nodes > MAX_NODES
    }

    /// By the schema's own keywords, without its parts.
    fn own_value(&mut self, schema: &'a Value, name: &str) -> Option<Value> {
        let kinds = schema["type"].as_array().map_or(std::slice::from_ref(&schema["type"]), Vec::as_slice);
        let implied = [("properties", "object"), ("items", "array")]
            .into_iter()
            .find(|(key, _)| schema.get(key).is_some());
        let kind = kinds
            .iter()
            .filter_map(Value::as_str)
            .find(|kind| *kind != "null")
            .or(implied.map(|(_, kind)| kind))?;
        let stated =
            schema.get("example").or(schema["examples"].get(0)).or(schema.get("default")).filter(|it| {
                match kind {
                    _ if invent::is_better_absent(name) => false,
                    "string" => it.is_string(),
                    "integer" | "number" => it.is_i64() || (kind == "number" && it.is_number()),
                    _ => false,
                }
            });
        if let Some(stated) = stated {
            return Some(stated.clone());
        }
        self.is_sure &=
            UNREAD_KEYWORDS.iter().all(|keyword| schema.get(keyword).is_none_or(|it| *it == false));
        Some(match kind {
            "object" => self.object(schema),
            "array" => {
                let is_left_empty = invent::is_better_absent(name)
                    || self.is_open(&schema["items"])
                    || self.open.len() > MAX_DEPTH;
                let length = schema["minItems"].as_u64().unwrap_or(0).max(u64::from(!is_left_empty));
                self.is_sure &= length <= 1;
                (0..length.min(4)).map(|_| self.value(&schema["items"], name)).collect()
            }
            "boolean" => invent::boolean(name),
            "string" => self.text(schema, name),
            _ => {
                let bound = |key: &str| schema[key].as_f64();
                let plain = invent::number(name).as_f64().unwrap_or(1.0);
                let number =
                    plain.max(bound("minimum").unwrap_or(plain)).min(bound("maximum").unwrap_or(f64::MAX));
                if number.fract() == 0.0 { json!(number as i64) } else { json!(number) }
            }
        })
    }

    fn object(&mut self, schema: &'a Value) -> Value {
        let mut members = Map::new();
        for (name, property) in schema["properties"].as_object().into_iter().flatten() {
            let is_required =
                schema["required"].as_array().is_some_and(|names| names.iter().any(|it| it == name));
            let is_wanted = !self.is_crowded() && !self.is_open(property) && !invent::is_better_absent(name);
            // The server may well need what we had no room for.
            self.is_sure &= is_required || self.fullness == Fullness::Required || self.nodes <= MAX_NODES;
            if (is_required || is_wanted)
                && resolve(self.document, property).is_none_or(|it| it["writeOnly"] != true)
            {
                members.insert(name.clone(), self.value(property, name));
            }
        }
        members.into()
    }

    fn text(&mut self, schema: &Value, name: &str) -> Value {
        let text = match schema["format"].as_str() {
            Some("date-time") => invent::MOMENT.into(),
            Some("date") => invent::MOMENT[..10].into(),
            Some("uri" | "url" | "uri-reference" | "uri-template" | "iri") => invent::URL.into(),
            Some("email") => invent::EMAIL.into(),
            Some("uuid") => invent::UUID.into(),
            Some("byte") => "dGV4dA==".into(),
            Some("int32" | "int64" | "uint64" | "decimal") => "1".into(),
            other => {
                self.is_sure &= other.is_none_or(|format| matches!(format, "password" | "binary"));
                invent::text(name)
            }
        };
        let length = text.as_str().map_or(0, str::len) as u64;
        self.is_sure &= (schema["minLength"].as_u64().unwrap_or(0)
            ..=schema["maxLength"].as_u64().unwrap_or(u64::MAX))
            .contains(&length);
        text
    }
}

/// In the spelling of 3.0 or of 3.1.
fn is_nullable(schema: &Value) -> bool {
    let arms = ["anyOf", "oneOf"].into_iter().filter_map(|key| schema[key].as_array()).flatten();
    schema["nullable"] == true
        || schema["type"].as_array().is_some_and(|kinds| kinds.contains(&json!("null")))
        || arms.into_iter().any(|arm| arm["type"] == "null")
}
