//! What one value may be, once references and combinators are out of the way.

use serde_json::Value;

use super::pattern::Pattern;

/// A position in [`Graph`](super::graph::Graph)'s list of nodes.
pub type NodeId = usize;

/// One way to satisfy a schema.
pub enum Form {
    /// `enum` or `const`.
    Choice(Vec<Value>),
    Null,
    Boolean,
    Number(Numbers),
    String(Strings),
    Array(List),
    Object(Record),
}

pub struct Numbers {
    pub integer: bool,
    /// Inclusive. An exclusive bound is moved inwards.
    pub minimum: f64,
    pub maximum: f64,
    pub multiple_of: Vec<f64>,
}

pub struct Strings {
    pub min_length: usize,
    pub max_length: usize,
    pub patterns: Vec<Pattern>,
}

pub struct List {
    /// A tuple's items.
    pub prefix: Vec<NodeId>,
    pub items: NodeId,
    /// What the first items after the prefix must be, and how many of them.
    pub contains: Option<(NodeId, usize)>,
    pub min_items: usize,
    pub max_items: usize,
    pub unique: bool,
}

pub struct Record {
    pub properties: Vec<Property>,
    pub patterned: Vec<(Pattern, NodeId)>,
    pub additional: NodeId,
    /// `propertyNames`.
    pub names: Option<NodeId>,
    pub min_properties: usize,
    pub max_properties: usize,
}

pub struct Property {
    pub name: String,
    pub node: NodeId,
    pub required: bool,
    /// The properties that must come with this one.
    pub needs: Vec<String>,
}

impl Form {
    /// Exact for scalars. Of a container, only the type is checked.
    pub fn admits(&self, value: &Value) -> bool {
        match (self, value) {
            (Self::Choice(values), _) => values.contains(value),
            (Self::Number(numbers), _) => value.as_f64().is_some_and(|number| numbers.admits(number)),
            (Self::String(strings), Value::String(text)) => strings.admits(text),
            (Self::Null, Value::Null)
            | (Self::Boolean, Value::Bool(_))
            | (Self::Array(_), Value::Array(_))
            | (Self::Object(_), Value::Object(_)) => true,
            _ => false,
        }
    }
}

impl Numbers {
    pub fn admits(&self, number: f64) -> bool {
        (self.minimum..=self.maximum).contains(&number)
            && (!self.integer || number.fract() == 0.0)
            && self.multiple_of.iter().all(|step| (number / step - (number / step).round()).abs() < 1e-9)
    }
}

impl Strings {
    pub fn admits(&self, text: &str) -> bool {
        (self.min_length..=self.max_length).contains(&text.chars().count())
            && self.patterns.iter().all(|pattern| pattern.matches(text))
    }
}

impl List {
    pub fn item(&self, index: usize) -> NodeId {
        match (self.prefix.get(index), self.contains) {
            (Some(node), _) => *node,
            (None, Some((node, count))) if index - self.prefix.len() < count => node,
            (None, _) => self.items,
        }
    }
}

impl Record {
    pub fn property(&self, name: &str) -> Option<&Property> {
        self.properties.iter().find(|property| property.name == name)
    }

    /// The node for a key that is no declared property.
    pub fn extra(&self, name: &str) -> NodeId {
        self.patterned
            .iter()
            .find(|(pattern, _)| pattern.matches(name))
            .map_or(self.additional, |(_, node)| *node)
    }
}
