//! A schema as a graph of nodes, each a plain list of the [`Form`]s that a value there may take.
//!
//! Recursion becomes a cycle. Each node knows the height of its smallest value, which is what lets generation
//! end, and tells a node that nothing satisfies.

mod build;
mod flatten;

use serde_json::Value;

use super::shape::{Form, NodeId};
use super::slot::pointer_keys;

/// Taller values are treated as impossible.
const MAX_HEIGHT: usize = 48;

pub struct Graph {
    nodes: Vec<Node>,
}

#[derive(Default)]
pub struct Node {
    /// The most useful first.
    pub forms: Vec<Form>,
    pub description: String,
    pub format: String,
    /// `examples`, then `default`.
    pub examples: Vec<Value>,
    height: Option<usize>,
}

impl Graph {
    /// The node that admits everything.
    pub const ANY: NodeId = 0;
    pub const ROOT: NodeId = 1;

    pub fn new(schema: &Value) -> Self {
        let mut graph = Self { nodes: build::nodes(schema) };
        while graph.lower_heights() {}
        graph
    }

    pub fn node(&self, node: NodeId) -> &Node {
        &self.nodes[node]
    }

    pub fn is_satisfiable(&self, node: NodeId) -> bool {
        self.nodes[node].height.is_some()
    }

    pub fn admits(&self, node: NodeId, value: &Value) -> bool {
        self.nodes[node].forms.iter().any(|form| form.admits(value))
    }

    pub fn is_list(&self, node: NodeId) -> bool {
        node != Self::ANY && self.nodes[node].forms.iter().any(|form| matches!(form, Form::Array(_)))
    }

    pub fn node_at(&self, pointer: &str) -> Option<NodeId> {
        pointer_keys(pointer).try_fold(Self::ROOT, |node, key| Some(self.form_with_child(node, &key)?.1))
    }

    /// The form that has a place for `key`, and that place's node. A form that declares the key wins.
    pub fn form_with_child(&self, node: NodeId, key: &str) -> Option<(&Form, NodeId)> {
        let forms = &self.nodes[node].forms;
        let declared = forms.iter().find_map(|form| match form {
            Form::Object(record) => Some((form, record.property(key)?.node)),
            Form::Array(list) => Some((form, list.item(key.parse().ok()?))),
            _ => None,
        });
        declared.or_else(|| {
            forms.iter().find_map(|form| match form {
                Form::Object(record) => Some((form, record.extra(key))),
                _ => None,
            })
        })
    }

    /// How deeply the smallest value of this form nests. `None` if it has no value.
    pub fn height(&self, form: &Form) -> Option<usize> {
        let children: Vec<NodeId> = match form {
            Form::Array(list) => {
                (0..list.min_items.min(list.prefix.len() + 1)).map(|index| list.item(index)).collect()
            }
            Form::Object(record) => record
                .properties
                .iter()
                .filter(|property| property.required)
                .map(|property| property.node)
                .collect(),
            _ => return Some(0),
        };
        let tallest =
            children.iter().try_fold(0, |tallest, child| Some(self.nodes[*child].height?.max(tallest)))?;
        (tallest < MAX_HEIGHT).then_some(tallest + 1)
    }

    /// One round of a fixed-point search. Returns whether anything changed.
    fn lower_heights(&mut self) -> bool {
        let mut changed = false;
        for node in (0..self.nodes.len()).rev() {
            let height = self.nodes[node].forms.iter().filter_map(|form| self.height(form)).min();
            changed |= std::mem::replace(&mut self.nodes[node].height, height) != height;
        }
        changed
    }
}
