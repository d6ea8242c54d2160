//! The `generate` key: a value for each case, and whether a value that came from elsewhere is one of them.

use std::ops::RangeInclusive;

use fastrand::Rng;
use serde_json::Value;

use super::grammar::Grammar;
use super::node::{Node, Read};
use crate::base::json::as_text;
use crate::base::text::unknown;

/// Each type with its keys besides `type`.
pub const TYPES: [(&str, &[&str]); 7] = [
    ("string", &["min_length", "max_length"]),
    ("integer", &["min", "max"]),
    ("number", &["min", "max"]),
    ("boolean", &[]),
    ("array", &["items", "min_items", "max_items"]),
    ("enum", &["values"]),
    ("grammar", &["text"]),
];

/// Larger values are written with `$repeat`, which keeps them small in a stored program.
const MAX_LENGTH: usize = 1024;
const MAX_ITEMS: usize = 64;
/// What one value may take in memory, counting each of its parts as at least [`PART_BYTES`].
const MAX_BYTES: usize = 64 << 20;
const PART_BYTES: usize = 256;

#[derive(Clone)]
pub enum Generator {
    String(Bounds<usize>),
    Integer(Bounds<i64>),
    Number(Bounds<f64>),
    Boolean,
    Array(Bounds<usize>, Box<Generator>),
    /// Each of these in turn.
    Listed(Vec<Value>),
}

#[derive(Clone)]
pub struct Bounds<T> {
    range: RangeInclusive<T>,
    /// What the first case uses.
    edge: T,
}

impl<T: Copy + PartialOrd> Bounds<T> {
    fn read(
        node: &Node,
        [low_key, high_key]: [&str; 2],
        read: impl Fn(&Node) -> Read<T>,
        [usual_low, usual_high, usual_edge]: [T; 3],
    ) -> Read<Self> {
        let (low, high) = (node.optional(low_key, &read)?, node.optional(high_key, &read)?);
        // If only one bound is given and it lies past the default of the other, the other moves to it.
        let start = low.or(high.filter(|high| *high < usual_low)).unwrap_or(usual_low);
        let end = high.or(low.filter(|low| *low > usual_high)).unwrap_or(usual_high);
        if start > end {
            return Err(node.mistake(format!("`{low_key}` is greater than `{high_key}`")));
        }
        Ok(Self { range: start..=end, edge: high.or(low).unwrap_or(usual_edge) })
    }

    fn pick(&self, case: usize, random: impl FnOnce(RangeInclusive<T>) -> T) -> T {
        if case == 0 { self.edge } else { random(self.range.clone()) }
    }
}

impl Generator {
    pub fn read(node: &Node, grammar: &Grammar) -> Read<Self> {
        node.members()?;
        let type_node = node.required("type")?;
        let name = type_node.text()?;
        let Some((_, keys)) = TYPES.iter().find(|(known, _)| *known == name) else {
            return Err(type_node.mistake(unknown("type", &name, &TYPES.map(|(known, _)| known))));
        };
        node.allow(&[&["type"], *keys].concat())?;
        let sizes = |keys: [&str; 2], most: usize, usual| {
            // A value below the stated minimum would fault the server for refusing it.
            let most = most.max(node.optional(keys[0], Node::count)?.unwrap_or(0));
            Bounds::read(node, keys, |size| Ok(size.count()?.min(most)), usual)
        };
        let float = |bound: &Node| Ok(bound.number()?.as_f64().unwrap_or_default());
        let generator = match name.as_str() {
            "string" => Self::String(sizes(["min_length", "max_length"], MAX_LENGTH, [0, 32, 8])?),
            "integer" => {
                Self::Integer(Bounds::read(node, ["min", "max"], |bound| bound.integer(), [-100, 100, 1])?)
            }
            "number" => Self::Number(Bounds::read(node, ["min", "max"], float, [-100.0, 100.0, 1.0])?),
            "boolean" => Self::Boolean,
            "array" => {
                let items = node.optional("items", |items| Self::read(items, grammar))?;
                let size = sizes(["min_items", "max_items"], MAX_ITEMS, [0, 8, 1])?;
                Self::Array(size, Box::new(items.unwrap_or(Self::Listed(vec![Value::Null]))))
            }
            "enum" => Self::Listed(
                node.required("values")?.items()?.iter().map(|item| item.value.clone()).collect(),
            ),
            _ => {
                let text = node.required("text")?;
                Self::Listed(grammar.expand(&text.text()?).map_err(|message| text.mistake(message))?)
            }
        };
        match generator.variants() {
            Some(0) => Err(node.mistake("there is no value to choose from")),
            _ if generator.most_bytes() > MAX_BYTES => Err(node.mistake("these values would be too large")),
            _ => Ok(generator),
        }
    }

    fn most_bytes(&self) -> usize {
        let bytes = match self {
            Self::String(length) => *length.range.end(),
            Self::Array(size, items) => size.range.end().saturating_mul(items.most_bytes()),
            Self::Listed(values) => values.iter().map(|value| as_text(value).len()).max().unwrap_or(0),
            _ => 0,
        };
        bytes.max(PART_BYTES)
    }

    /// How many cases it takes to send every value, if they are listed.
    pub fn variants(&self) -> Option<usize> {
        match self {
            Self::Listed(values) => Some(values.len()),
            _ => None,
        }
    }

    pub fn is_listed(&self) -> bool {
        match self {
            Self::Array(_, items) => items.is_listed(),
            other => other.variants().is_some(),
        }
    }

    /// Case 0 is the boundary value.
    pub fn value(&self, case: usize, rng: &mut Rng) -> Value {
        match self {
            Self::String(length) => {
                let letter = if case == 0 { "x" } else { "a" };
                letter.repeat(length.pick(case, |range| rng.usize(range))).into()
            }
            Self::Integer(bounds) => bounds.pick(case, |range| rng.i64(range)).into(),
            Self::Number(bounds) => {
                let between = |range: RangeInclusive<f64>| {
                    let share = rng.f64();
                    (range.start() * (1.0 - share) + range.end() * share).clamp(*range.start(), *range.end())
                };
                bounds.pick(case, between).into()
            }
            Self::Boolean => (case == 0 || rng.bool()).into(),
            Self::Array(size, items) => {
                let size = size.pick(case, |range| rng.usize(range));
                (0..size).map(|position| items.value(case * (position + 1), rng)).collect()
            }
            Self::Listed(values) => values[case % values.len()].clone(),
        }
    }

    pub fn admits(&self, value: &Value) -> bool {
        match self {
            Self::String(length) => {
                value.as_str().is_some_and(|text| length.range.contains(&text.chars().count()))
            }
            Self::Integer(bounds) => value.as_i64().is_some_and(|number| bounds.range.contains(&number)),
            Self::Number(bounds) => {
                value.as_f64().is_some_and(|number| value.is_f64() && bounds.range.contains(&number))
            }
            Self::Boolean => value.is_boolean(),
            Self::Array(size, items) => value.as_array().is_some_and(|values| {
                size.range.contains(&values.len()) && values.iter().all(|item| items.admits(item))
            }),
            Self::Listed(values) => values.contains(value),
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn the_first_case_is_the_boundary_and_every_case_is_in_range() {
        let table = [
            (json!({"type": "string"}), json!("xxxxxxxx")),
            (json!({"type": "string", "min_length": 2}), json!("xx")),
            (json!({"type": "string", "max_length": 99_999}), json!("x".repeat(1024))),
            (json!({"type": "string", "min_length": 2000, "max_length": 3000}), json!("x".repeat(2000))),
            (json!({"type": "integer", "min": 1, "max": 9}), json!(9)),
            (json!({"type": "integer", "min": 500}), json!(500)),
            (json!({"type": "number", "max": -200}), json!(-200.0)),
            (json!({"type": "number"}), json!(1.0)),
            (json!({"type": "boolean"}), json!(true)),
            (json!({"type": "array"}), json!([null])),
            (json!({"type": "array", "max_items": 2, "items": {"type": "integer"}}), json!([1, 1])),
            (json!({"type": "enum", "values": ["a", 2]}), json!("a")),
        ];
        for (source, boundary) in table {
            let generator = Generator::read(&Node::root(&source), &Grammar::default()).unwrap();
            let mut rng = Rng::with_seed(1);
            assert_eq!(generator.value(0, &mut rng), boundary, "{source}");
            assert!((0..50).all(|case| generator.admits(&generator.value(case, &mut rng))), "{source}");
            assert!(!generator.admits(&json!({})), "{source}");
        }
    }

    #[test]
    fn values_that_would_exhaust_memory_are_refused() {
        let many = |items| json!({"type": "array", "max_items": 64, "items": items});
        let long = json!({"type": "enum", "values": ["x".repeat(100_000)]});
        for source in [many(many(long)), json!({"type": "string", "min_length": 1_u64 << 40})] {
            assert!(Generator::read(&Node::root(&source), &Grammar::default()).is_err());
        }
    }
}
