//! What a server says it offers. Entries stay as the server wrote them, however wrong, for oracles to judge.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use serde_json::{Value, json};

use crate::base::json;
use crate::base::text::has_word;
use crate::lexicon::purpose::{self, Purpose, Verb};
use crate::model::revision::Revision;
use crate::schema::{Schema, annotated};

/// A method that lists a part of the catalog.
pub struct List {
    pub method: &'static str,
    /// The member of the result that holds the entries.
    pub member: &'static str,
    pub capability: &'static str,
}

pub const LISTS: [List; 4] = [
    List { method: "tools/list", member: "tools", capability: "tools" },
    List { method: "resources/list", member: "resources", capability: "resources" },
    List { method: "resources/templates/list", member: "resourceTemplates", capability: "resources" },
    List { method: "prompts/list", member: "prompts", capability: "prompts" },
];

#[derive(Clone, Debug, Default)]
pub struct Catalog {
    /// The revisions that the server is known to speak, the one in use by default first.
    pub revisions: Vec<Revision>,
    /// The result of `initialize` or `server/discover`.
    pub greeting: Value,
    pub tools: Vec<Tool>,
    pub resources: Vec<Value>,
    pub resource_templates: Vec<Value>,
    pub prompts: Vec<Value>,
    pub index: ToolIndex,
}

/// Up to this many tools, a scan is as quick as the index.
const FEW_TOOLS: usize = 32;

/// Where each tool was last seen in [`Catalog::tools`]. It follows changes to those by itself.
#[derive(Clone, Debug, Default)]
pub struct ToolIndex(Arc<Mutex<HashMap<String, usize>>>);

impl ToolIndex {
    fn find<'a>(&self, tools: &'a [Tool], name: &str) -> Option<&'a Tool> {
        let mut positions = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let remembered = positions.get(name).and_then(|position| tools.get(*position));
        remembered.filter(|tool| tool.name == name).or_else(|| {
            let found = tools.iter().find(|tool| tool.name == name)?;
            // In reverse, so that of two with one name the first counts.
            *positions =
                tools.iter().enumerate().rev().map(|(index, tool)| (tool.name.clone(), index)).collect();
            Some(found)
        })
    }
}

impl Catalog {
    /// A catalog that holds only these entries of `tools/list`.
    pub fn of_tools(entries: impl IntoIterator<Item = Value>) -> Self {
        Self {
            revisions: vec![Revision::NEWEST_WITH_HANDSHAKE],
            greeting: json!({"capabilities": {"tools": {}}}),
            tools: entries.into_iter().filter_map(Tool::from_entry).collect(),
            ..Self::default()
        }
    }

    /// The server's name and version, where either era's greeting has them.
    pub fn server_info(&self) -> Option<&Value> {
        let places = ["/serverInfo", "/_meta/io.modelcontextprotocol~1serverInfo"];
        places.into_iter().find_map(|pointer| self.greeting.pointer(pointer))
    }

    /// The revision that session 0 speaks.
    pub fn default_revision(&self) -> Revision {
        self.revisions.first().copied().unwrap_or(Revision::NEWEST_WITH_HANDSHAKE)
    }

    pub fn tool(&self, name: &str) -> Option<&Tool> {
        match self.tools.len() {
            ..=FEW_TOOLS => self.tools.iter().find(|tool| tool.name == name),
            _ => self.index.find(&self.tools, name),
        }
    }

    pub fn declares(&self, capability: &str) -> bool {
        self.greeting["capabilities"].get(capability).is_some_and(|value| !value.is_null())
    }
}

#[derive(Clone, Debug)]
pub struct Tool {
    pub name: String,
    /// The whole entry of `tools/list`.
    pub entry: Value,
    input: OnceLock<Schema>,
    output: OnceLock<Option<Schema>>,
    /// What the name says. Tactics ask every tool for it, for each call that they make.
    meaning: OnceLock<(Option<Verb>, Option<Purpose>, Vec<String>)>,
    /// The arguments that a login fills in, and the input schema that still has them.
    supplied: Option<(Vec<String>, Schema)>,
}

impl Tool {
    pub fn from_entry(entry: Value) -> Option<Self> {
        Some(Self {
            name: entry["name"].as_str()?.to_owned(),
            entry,
            input: OnceLock::new(),
            output: OnceLock::new(),
            meaning: OnceLock::new(),
            supplied: None,
        })
    }

    pub fn description(&self) -> &str {
        self.entry["description"].as_str().unwrap_or_default()
    }

    pub fn input_schema(&self) -> &Value {
        &self.entry["inputSchema"]
    }

    pub fn output_schema(&self) -> Option<&Value> {
        self.entry.get("outputSchema").filter(|schema| !schema.is_null())
    }

    /// The compiled input schema. What is faulty in it is passed over, so that the tool is still tested.
    pub fn input(&self) -> &Schema {
        self.input.get_or_init(|| Schema::lenient(&annotated(self.input_schema(), self.description())))
    }

    /// Takes these arguments out of [`Self::input`], since the executor fills them in.
    pub fn supply(&mut self, names: Vec<String>) {
        if names.is_empty() {
            return;
        }
        let declared = self.input().clone();
        let mut rest = self.input_schema().clone();
        if let Some(Value::Object(properties)) = rest.get_mut("properties") {
            properties.retain(|name, _| !names.contains(name));
        }
        if let Some(Value::Array(required)) = rest.get_mut("required") {
            required.retain(|required| names.iter().all(|name| required != name));
        }
        self.input = Schema::lenient(&annotated(&rest, self.description())).into();
        self.supplied = Some((names, declared));
    }

    pub fn supplied(&self) -> &[String] {
        self.supplied.as_ref().map_or(&[], |(names, _)| names)
    }

    /// The input schema with the [supplied](Self::supply) arguments too.
    pub fn declared_input(&self) -> &Schema {
        self.supplied.as_ref().map_or_else(|| self.input(), |(_, declared)| declared)
    }

    /// The compiled output schema, if the tool has a sound one.
    pub fn output(&self) -> Option<&Schema> {
        self.output
            .get_or_init(|| {
                Schema::compile(self.output_schema().filter(|it| !json::mentions(it, json::CUT))?).ok()
            })
            .as_ref()
    }

    /// An annotation such as `readOnlyHint`, only if the tool states it.
    pub fn hint(&self, name: &str) -> Option<bool> {
        self.entry["annotations"][name].as_bool()
    }

    fn meaning(&self) -> &(Option<Verb>, Option<Purpose>, Vec<String>) {
        let name = &self.name;
        self.meaning.get_or_init(|| (Verb::in_name(name), Purpose::in_name(name), purpose::nouns(name)))
    }

    pub fn verb(&self) -> Option<Verb> {
        self.meaning().0
    }

    pub fn purpose(&self) -> Purpose {
        let is_read_only = self.hint("readOnlyHint") == Some(true);
        self.meaning().1.unwrap_or(if is_read_only { Purpose::Read } else { Purpose::Other })
    }

    pub fn nouns(&self) -> Vec<String> {
        self.meaning().2.clone()
    }

    pub fn name_has(&self, words: &[&str]) -> bool {
        has_word(&self.name, words)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_tool_is_found_in_a_large_catalog_that_changes() {
        let entry = |number: usize| json!({"name": format!("tool{}", number % 100), "number": number});
        let mut catalog = Catalog::of_tools((0..101).map(entry));
        let number = |catalog: &Catalog, name| catalog.tool(name).map(|tool| tool.entry["number"].clone());
        assert_eq!((number(&catalog, "tool0"), number(&catalog, "tool7")), (Some(json!(0)), Some(json!(7))));
        catalog.tools.drain(..8);
        assert_eq!((number(&catalog, "tool0"), number(&catalog, "tool7")), (Some(json!(100)), None));
    }
}
