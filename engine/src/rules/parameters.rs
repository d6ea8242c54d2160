//! `{{name}}` placeholders, which are filled in on a file's text before it is parsed for good.

use std::sync::LazyLock;

use regex::{Captures, Regex};
use serde_json::Value;

use super::node::{Node, Read};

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

pub fn read(metadata: &Node) -> Read<Vec<Parameter>> {
    let declared = metadata.each_named("parameters", |node| {
        node.allow(&KEYS)?;
        let default = match node.required("default")?.value {
            Value::Null => String::new(),
            other => crate::json::as_text(other).into_owned(),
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
    let replace = |found: &Captures| {
        let quote = |group| found.get(group).map_or("", |quote| quote.as_str());
        let value = match parameters.iter().find(|parameter| parameter.name == found[2]) {
            Some(parameter) if quote(1) == "'" && quote(3) == "'" => parameter.value.replace('\'', "''"),
            Some(parameter) => parameter.value.clone(),
            None if &found[2] == TOOL_NAME => format!("{{{{{TOOL_NAME}}}}}"),
            None => format!("{UNDECLARED}{}", &found[2]),
        };
        format!("{}{value}{}", quote(1), quote(3))
    };
    PLACEHOLDER.replace_all(text, replace).into_owned()
}

/// Undoes what [`substitute`] did to undeclared placeholders.
pub fn restore_undeclared(text: &str) -> String {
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
