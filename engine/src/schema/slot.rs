//! The places in an instance that hold values, as the search sees them.

use std::collections::{HashMap, HashSet, VecDeque};

use serde_json::Value;

use super::examples;
use super::graph::Graph;
use super::shape::{Form, NodeId};
use crate::base::json;
use crate::base::text::name_words;
use crate::lexicon::role::{Role, is_among};

/// More than the slots, since each alternative of a union visits the same place again.
const MAX_VISITS: usize = 8 * MAX_SLOTS;
const MAX_SLOTS: usize = 512;
const MAX_DEPTH: usize = 7;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Slot {
    pub pointer: String,
    /// The nearest property's name.
    pub name: String,
    pub kind: Kind,
    /// An array's items inherit the array's.
    pub description: String,
    /// Whether its parent must hold it.
    pub required: bool,
    /// Whether `enum` or `const` lists all its values.
    pub closed: bool,
    pub role: Role,
    /// Empty when there is none.
    pub format: String,
    /// The harmless values that the schema offers: `enum`, `examples`, `default`, and those in the description.
    pub examples: Vec<Value>,
}

/// A type that may also be null counts as that type.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Kind {
    String,
    Integer,
    Number,
    Boolean,
    Array,
    Object,
    #[default]
    Any,
}

impl Role {
    /// The role that an argument's words suggest, if a value of its kind can have that role.
    pub fn guess(name: &str, kind: Kind, format: &str, description: &str) -> Self {
        let role = Self::of_argument(name, format, description);
        let fits = match kind {
            Kind::Boolean | Kind::Object => false,
            Kind::Integer | Kind::Number => {
                matches!(role, Self::Id | Self::Cursor | Self::Limit | Self::Delay)
            }
            Kind::String | Kind::Array => role != Self::Limit,
            Kind::Any => true,
        };
        if fits { role } else { Self::Other }
    }
}

impl Kind {
    /// `None` for null.
    pub fn of(value: &Value) -> Option<Self> {
        Some(match value {
            Value::Null => return None,
            Value::Bool(_) => Self::Boolean,
            Value::Number(number) if number.is_f64() => Self::Number,
            Value::Number(_) => Self::Integer,
            Value::String(_) => Self::String,
            Value::Array(_) => Self::Array,
            Value::Object(_) => Self::Object,
        })
    }

    fn of_forms(forms: &[Form]) -> Self {
        let kinds = forms.iter().flat_map(|form| match form {
            Form::Choice(values) => values.iter().filter_map(Self::of).collect(),
            Form::Null => vec![],
            Form::Boolean => vec![Self::Boolean],
            Form::Number(numbers) => vec![if numbers.integer { Self::Integer } else { Self::Number }],
            Form::String(_) => vec![Self::String],
            Form::Array(_) => vec![Self::Array],
            Form::Object(_) => vec![Self::Object],
        });
        let common = kinds.reduce(|left, right| match (left, right) {
            _ if left == right => left,
            (Self::Integer, Self::Number) | (Self::Number, Self::Integer) => Self::Number,
            _ => Self::Any,
        });
        common.unwrap_or_default()
    }
}

impl Slot {
    /// A slot about which only the name is known.
    pub fn named(name: &str, kind: Kind) -> Self {
        Self { name: name.to_owned(), kind, role: Role::guess(name, kind, "", ""), ..Self::default() }
    }

    /// Whether this delay is a limit on some work, rather than a wait for its own sake.
    pub fn is_time_limit(&self) -> bool {
        self.name.to_lowercase().contains("timeout")
    }

    /// Whether this delay is in milliseconds. Any other is taken to be in seconds.
    pub fn counts_milliseconds(&self) -> bool {
        let words = name_words(&format!("{} {}", self.name, self.description));
        words.iter().any(|word| is_among(word, "ms milli millisecond"))
    }

    /// The member `key` of `parent`, or with `is_item` one of its items.
    fn new(graph: &Graph, node: NodeId, parent: &Self, key: &str, is_item: bool) -> Self {
        let node = graph.node(node);
        let name = if is_item { &parent.name } else { key };
        let description =
            if is_item && node.description.is_empty() { &parent.description } else { &node.description };
        let kind = Kind::of_forms(&node.forms);
        let role = Role::guess(name, kind, &node.format, description);
        let choices: Vec<Value> = (node.forms.iter())
            .flat_map(|form| if let Form::Choice(values) = form { values.clone() } else { Vec::new() })
            .collect();
        let closed =
            !choices.is_empty() && node.forms.iter().all(|form| matches!(form, Form::Choice(_) | Form::Null));

        let mut offered = node.examples.clone();
        if is_item {
            offered.extend(parent.examples.iter().filter_map(Value::as_array).flatten().cloned());
        }
        offered.extend(examples::in_description(description, kind));
        offered.retain(|value| !closed && examples::is_harmless(value, role));
        offered.extend(choices);
        Self {
            pointer: child_pointer(&parent.pointer, key),
            name: name.to_owned(),
            kind,
            description: description.clone(),
            required: false,
            closed,
            role,
            format: node.format.clone(),
            examples: offered,
        }
    }
}

pub struct Slots {
    slots: Vec<Slot>,
    positions: HashMap<String, usize>,
}

impl Slots {
    pub fn new(graph: &Graph) -> Self {
        let mut table = Self { slots: Vec::new(), positions: HashMap::new() };
        let mut queue = VecDeque::from([(Graph::ROOT, Slot::default(), 1)]);
        // The alternatives of a recursive union reach one place in exponentially many ways.
        let mut visited = HashSet::new();
        while let Some((parent_node, parent, depth)) = queue.pop_front() {
            for (key, node, required, is_item) in children(graph, parent_node) {
                if table.slots.len() == MAX_SLOTS || visited.len() == MAX_VISITS {
                    return table;
                }
                let pointer = child_pointer(&parent.pointer, &key);
                if !graph.is_satisfiable(node) || !visited.insert((pointer.clone(), node, required)) {
                    continue;
                }
                let slot = Slot { required, ..Slot::new(graph, node, &parent, &key, is_item) };
                if depth < MAX_DEPTH && node != Graph::ANY {
                    queue.push_back((node, slot.clone(), depth + 1));
                }
                match table.positions.get(&pointer) {
                    Some(position) => table.slots[*position].widen(slot),
                    None => {
                        table.positions.insert(pointer, table.slots.len());
                        table.slots.push(slot);
                    }
                }
            }
        }
        table
    }

    pub fn all(&self) -> &[Slot] {
        &self.slots
    }

    pub fn at(&self, pointer: &str) -> Option<&Slot> {
        let exact = |pointer: &str| self.positions.get(pointer).map(|position| &self.slots[*position]);
        exact(pointer).or_else(|| {
            let (parent, key) = pointer.rsplit_once('/')?;
            let parent = if parent.is_empty() { "" } else { &self.at(parent)?.pointer };
            exact(&format!("{parent}/{key}"))
                .or_else(|| key.parse::<usize>().ok().and_then(|_| exact(&format!("{parent}/0"))))
        })
    }
}

impl Slot {
    /// Takes in what another alternative of a union says about the same place.
    fn widen(&mut self, other: Self) {
        self.required &= other.required;
        self.closed &= other.closed;
        if self.kind != other.kind {
            self.kind = Kind::Any;
        }
        for example in other.examples {
            if !self.examples.contains(&example) {
                self.examples.push(example);
            }
        }
    }
}

/// Each place directly under a node: its key, its node, whether it is required, and whether it is an item.
fn children(graph: &Graph, node: NodeId) -> Vec<(String, NodeId, bool, bool)> {
    let forms = &graph.node(node).forms;
    let is_untyped = forms.iter().any(|form| matches!(form, Form::Boolean)) && forms.len() >= 6;
    let mut children = Vec::new();
    for form in forms {
        match form {
            Form::Object(record) => children.extend(
                record
                    .properties
                    .iter()
                    .map(|property| (property.name.clone(), property.node, property.required, false)),
            ),
            Form::Array(list) if !is_untyped => children.extend(
                (0..list.prefix.len().max(1))
                    .map(|index| (index.to_string(), list.item(index), index < list.min_items, true)),
            ),
            _ => {}
        }
    }
    children
}

pub fn child_pointer(parent: &str, key: &str) -> String {
    format!("{parent}/{}", json::escape(key))
}

pub fn pointer_keys(pointer: &str) -> impl Iterator<Item = String> {
    pointer.split('/').skip(1).map(|key| key.replace("~1", "/").replace("~0", "~"))
}
