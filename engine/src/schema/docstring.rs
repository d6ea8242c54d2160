//! What a tool's own description says about its arguments. Python authors write it there, not in the schema.

use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;

use super::examples;
use super::slot::Kind;
use crate::base::text::shorten;
use crate::lexicon::failure::regex;

const MAX_DOCSTRING: usize = 8000;
const MAX_PROPERTIES: usize = 64;
const MAX_ASSIGNED: usize = 4;

/// The line that opens an argument's entry, in the styles of Google, Sphinx, NumPy and Markdown.
static ENTRY: LazyLock<Regex> = LazyLock::new(|| {
    regex(
        r"^(?:[-*•]\s+|:param\s+(?:\S+\s+)?|@param\s+)?[`*]*([A-Za-z_][A-Za-z0-9_]*)[`*]*\s*(?:\([^)]*\))?\s*(?::|- |– )(.*)",
    )
});

/// The schema, with the descriptions and examples that the docstring adds. It admits the same values.
pub fn annotated(schema: &Value, docstring: &str) -> Value {
    let (mut schema, docstring) = (schema.clone(), shorten(docstring, MAX_DOCSTRING));
    let properties = schema.get_mut("properties").and_then(Value::as_object_mut);
    for (name, property) in properties.into_iter().flatten().take(MAX_PROPERTIES) {
        let Some(property) = property.as_object_mut().filter(|_| docstring.contains(name.as_str())) else {
            continue;
        };
        let mut offered = assigned_to(name, &docstring);
        if let Some(entry) = entry_of(name, &docstring) {
            if property.get("description").is_none_or(|own| own == "") {
                property.insert("description".into(), entry.into());
            } else {
                offered.extend(examples::in_description(&entry, Kind::String));
            }
        }
        if !offered.is_empty()
            && let Value::Array(known) = property.entry("examples").or_insert(Value::Array(Vec::new()))
        {
            known.extend(offered);
        }
    }
    schema
}

/// The text after the name, and the lines under it that are indented further.
fn entry_of(name: &str, docstring: &str) -> Option<String> {
    let indent = |line: &str| line.len() - line.trim_start().len();
    let mut lines = docstring.lines();
    let (depth, opening) = lines.find_map(|line| {
        let found = ENTRY.captures(line.trim_start()).filter(|found| &found[1] == name)?;
        Some((indent(line), found.get(2)?.as_str()))
    })?;
    let rest = lines.take_while(|line| indent(line) > depth && !line.trim().is_empty());
    Some([opening].into_iter().chain(rest).map(str::trim).collect::<Vec<_>>().join("\n"))
}

/// The values in example calls: `name="a"` and `"name": [1]`.
fn assigned_to(name: &str, docstring: &str) -> Vec<Value> {
    let values = docstring.match_indices(name).filter_map(|(start, _)| {
        let (before, after) = (&docstring[..start], &docstring[start + name.len()..]);
        let literal = after.strip_prefix('=').or_else(|| after.strip_prefix("\":"))?.trim_start();
        if before.ends_with(|last: char| last.is_alphanumeric() || last == '_') {
            return None;
        }
        examples::leading_literal(literal)
    });
    values.take(MAX_ASSIGNED).collect()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use crate::model::catalog::Tool;

    fn examples(docstring: &str) -> Vec<serde_json::Value> {
        let schema = json!({"type": "object", "properties": {"day": {"type": "string"}}});
        let tool = Tool::from_entry(json!({"name": "a", "description": docstring, "inputSchema": schema}));
        tool.unwrap().input().slot_at("/day").unwrap().examples.clone()
    }

    #[test]
    fn each_style_of_docstring_is_read() {
        for docstring in [
            "Books.\n\nArgs:\n    day (str): When,\n        as DD/MM/YYYY\n    room: 'blue'",
            ":param str day: DD/MM/YYYY\n:param room: 'blue'",
            "day : str\n    In the form 'DD/MM/YYYY'\nroom : str\n    'blue'",
            "- `day`: DD/MM/YYYY",
            "Example: book(day='15/01/2024', birthday='never')",
        ] {
            assert_eq!(examples(docstring), ["15/01/2024"], "{docstring}");
        }
    }

    #[test]
    fn what_is_said_of_other_things_is_left() {
        assert!(examples("Books a day, such as 'Monday'.\n\nArgs:\n    weekday: 'Monday'").is_empty());
    }
}
