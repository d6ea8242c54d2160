//! `{{name}}` placeholders, which are filled in on a file's text before it is parsed for good.

use std::sync::LazyLock;

use regex::{Captures, Regex};
use serde_json::Value;

use super::node::{Node, Read};
use super::yaml::MAX_FILE_BYTES;
use crate::redact::is_sensitive_name;

pub const KEYS: [&str; 2] = ["default", "type"];
pub const TOOL_NAME: &str = "tool_name";
/// Stands in for an undeclared placeholder, which is harmless in a comment and a mistake anywhere else.
const UNDECLARED: &str = "undeclared_placeholder_";

static PLACEHOLDER: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"(')?\{\{\s*([A-Za-z_][A-Za-z0-9_]*)\s*\}\}(')?").expect("a valid regex"));

#[derive(Clone, Debug)]
pub struct Parameter {
    pub name: String,
    pub kind: &'static str,
    pub description: String,
    pub default: String,
    pub value: String,
    pub origin: Origin,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Origin {
    CommandLine,
    Config,
    Default,
}

impl Parameter {
    /// Whether the user gave it a value that must not be shown. `bearer_witness_tool` only names a tool.
    pub fn is_secret(&self) -> bool {
        let is_a_name =
            ["_tool", "_field", "_path", "_pattern"].iter().any(|ending| self.name.ends_with(ending));
        self.origin != Origin::Default && is_sensitive_name(&self.name) && !is_a_name
    }
}

/// The parameter that a text consists of.
pub fn sole_placeholder(text: &str) -> Option<&str> {
    let found = PLACEHOLDER.captures(text).filter(|found| found[0].len() == text.len())?;
    Some(found.get(2)?.as_str())
}

pub fn read(metadata: &Node) -> Read<Vec<Parameter>> {
    let declared = metadata.each_named("parameters", |node| {
        node.allow(&KEYS)?;
        let default = match node.required("default")?.value {
            Value::Null => String::new(),
            other => crate::base::json::as_text(other).into_owned(),
        };
        let kinds = ["string", "integer", "number", "boolean"].map(|kind| (kind, kind));
        Ok(Parameter {
            name: String::new(),
            kind: node.optional("type", |kind| kind.choice(&kinds))?.unwrap_or("string"),
            description: node.optional("description", Node::text)?.unwrap_or_default(),
            value: default.clone(),
            default,
            origin: Origin::Default,
        })
    })?;
    Ok(declared.into_iter().map(|(name, parameter)| Parameter { name, ..parameter }).collect())
}

/// One pass, so a value is never searched for placeholders itself. `{{tool_name}}` is left for binding.
pub fn substitute(text: &str, parameters: &[Parameter]) -> String {
    let mut inserted = 0;
    let replace = |found: &Captures| {
        // The file is past its limit by now, and will be refused for that.
        if inserted > MAX_FILE_BYTES {
            return String::new();
        }
        let quote = |group| found.get(group).map_or("", |quote| quote.as_str());
        let value = match parameters.iter().find(|parameter| parameter.name == found[2]) {
            Some(parameter) if quote(1) == "'" && quote(3) == "'" => parameter.value.replace('\'', "''"),
            Some(parameter) => parameter.value.clone(),
            None if &found[2] == TOOL_NAME => format!("{{{{{TOOL_NAME}}}}}"),
            None => format!("{UNDECLARED}{}", &found[2]),
        };
        inserted += value.len();
        format!("{}{value}{}", quote(1), quote(3))
    };
    PLACEHOLDER.replace_all(text, replace).into_owned()
}

/// A file's text as a person may read it: filled in, but for secrets and undeclared placeholders.
pub fn shown(text: &str, parameters: &[Parameter]) -> String {
    let mut parameters = parameters.to_vec();
    for parameter in parameters.iter_mut().filter(|parameter| parameter.is_secret()) {
        parameter.value = crate::redact::PLACEHOLDER.to_owned();
    }
    restore_undeclared(&substitute(text, &parameters))
}

/// Undoes what [`substitute`] did to undeclared placeholders.
fn restore_undeclared(text: &str) -> String {
    static MARKED: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(&format!(r"{UNDECLARED}(\w+)")).expect("a valid regex"));
    MARKED.replace_all(text, "{{$1}}").into_owned()
}

pub fn refuse_undeclared(node: &Node) -> Read<()> {
    let check = |text: &str, place: &Node| match text.contains(UNDECLARED) {
        true => Err(place.mistake(format!(
            "`{}` uses a parameter that `metadata.parameters` does not declare",
            restore_undeclared(text)
        ))),
        false => Ok(()),
    };
    match node.value {
        Value::String(text) => check(text, node),
        Value::Array(_) => node.items()?.iter().try_for_each(refuse_undeclared),
        Value::Object(_) => node
            .members()?
            .iter()
            .try_for_each(|(key, member)| check(key, member).and(refuse_undeclared(member))),
        _ => Ok(()),
    }
}

/// A rule's source with the tool's name in every string and key.
pub fn with_tool_name(source: &Value, tool: &str) -> Value {
    let fill = |text: &str| text.replace(&format!("{{{{{TOOL_NAME}}}}}"), tool);
    match source {
        Value::String(text) => fill(text).into(),
        Value::Array(items) => items.iter().map(|item| with_tool_name(item, tool)).collect(),
        Value::Object(members) => {
            members.iter().map(|(key, value)| (fill(key), with_tool_name(value, tool))).collect()
        }
        other => other.clone(),
    }
}
