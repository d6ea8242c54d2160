//! Header lists, and the headers by which revisions without a handshake mirror a message's body.

use std::collections::HashMap;

use anyhow::ensure;
use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::Value;
use wallfacer_engine::base::text::is_http_token;
use wallfacer_engine::model::catalog::Catalog;

pub const SESSION_ID: &str = "Mcp-Session-Id";
pub const PROTOCOL_VERSION: &str = "MCP-Protocol-Version";

/// Names are compared without regard to case, and a later value replaces an earlier one.
#[derive(Clone, Debug, Default)]
pub struct Headers(Vec<(String, String)>);

impl Headers {
    /// The user's headers. An error never shows a value, which may be a credential.
    pub fn checked(pairs: Vec<(String, String)>) -> anyhow::Result<Self> {
        for (position, (name, value)) in pairs.iter().enumerate() {
            ensure!(
                is_http_token(name),
                "the name of header {} is not a valid HTTP header name",
                position + 1
            );
            ensure!(
                is_value(value),
                "the value of the header {name} holds a line break or control character"
            );
        }
        Ok(Self(pairs))
    }

    /// What cannot be written as one header line is left out.
    pub fn set(&mut self, name: &str, value: &str) {
        self.remove(name);
        if is_http_token(name) && is_value(value) {
            self.0.push((name.to_owned(), value.to_owned()));
        }
    }

    pub fn remove(&mut self, name: &str) {
        self.0.retain(|(key, _)| !key.eq_ignore_ascii_case(name));
    }

    pub fn set_all(&mut self, others: &Self) {
        others.0.iter().for_each(|(name, value)| self.set(name, value));
    }

    pub fn lines(&self) -> String {
        self.0.iter().flat_map(|(name, value)| [name, ": ", value, "\r\n"]).collect()
    }
}

fn is_value(text: &str) -> bool {
    !text.contains(|character: char| character.is_ascii_control() && character != '\t')
}

/// For each tool, the arguments that it wants copied into headers.
#[derive(Default)]
pub struct Mirror(HashMap<String, Vec<MirroredArgument>>);

struct MirroredArgument {
    header: String,
    path: Vec<String>,
}

impl Mirror {
    pub fn new(catalog: &Catalog) -> Self {
        let tools =
            catalog.tools.iter().map(|tool| (tool.name.clone(), mirrored_arguments(tool.input_schema())));
        Self(tools.collect())
    }

    /// The headers that repeat parts of this message.
    pub fn headers(&self, message: &Value) -> Headers {
        let mut headers = Headers::default();
        let Some(method) = message["method"].as_str() else { return headers };
        headers.set("Mcp-Method", &encode(method));
        let params = &message["params"];
        let name = match method {
            "tools/call" | "prompts/get" => params["name"].as_str(),
            "resources/read" => params["uri"].as_str(),
            _ if method.starts_with("tasks/") => params["taskId"].as_str(),
            _ => None,
        };
        let Some(name) = name else { return headers };
        headers.set("Mcp-Name", &encode(name));
        for argument in self.0.get(name).filter(|_| method == "tools/call").into_iter().flatten() {
            match argument.path.iter().fold(&params["arguments"], |value, key| &value[key]) {
                Value::String(text) => headers.set(&argument.header, &encode(text)),
                value @ (Value::Number(_) | Value::Bool(_)) => {
                    headers.set(&argument.header, &value.to_string())
                }
                _ => {}
            }
        }
        headers
    }
}

fn mirrored_arguments(schema: &Value) -> Vec<MirroredArgument> {
    let mut arguments = Vec::new();
    for (key, property) in schema["properties"].as_object().into_iter().flatten() {
        let own = (property["x-mcp-header"].as_str())
            .map(|name| MirroredArgument { header: format!("Mcp-Param-{name}"), path: Vec::new() });
        for mut argument in own.into_iter().chain(mirrored_arguments(property)) {
            argument.path.insert(0, key.clone());
            arguments.push(argument);
        }
    }
    arguments
}

/// Wraps in base64 what a header could not carry unchanged.
pub fn encode(text: &str) -> String {
    let is_plain = text.bytes().all(|byte| (b' '..=b'~').contains(&byte))
        && text.trim() == text
        && !(text.starts_with("=?base64?") && text.ends_with("?="));
    if is_plain { text.to_owned() } else { format!("=?base64?{}?=", BASE64_STANDARD.encode(text)) }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn marked_arguments_are_mirrored() {
        let catalog = Catalog::of_tools([json!({"name": "é", "inputSchema": {"properties": {
            "region": {"x-mcp-header": "Region"},
            "absent": {"x-mcp-header": "Absent"},
            "broken": {"x-mcp-header": "A\r\nB"},
            "options": {"properties": {"count": {"x-mcp-header": "Count"}}},
        }}})]);
        let arguments = json!({"region": " a", "broken": 1, "options": {"count": 3}});
        let call = json!({"method": "tools/call", "params": {"name": "é", "arguments": arguments}});
        assert_eq!(
            Mirror::new(&catalog).headers(&call).lines(),
            "Mcp-Method: tools/call\r\nMcp-Name: =?base64?w6k=?=\r\n\
             Mcp-Param-Region: =?base64?IGE=?=\r\nMcp-Param-Count: 3\r\n"
        );
    }

    #[test]
    fn a_bad_header_is_explained_without_its_value() {
        for (name, value) in [("Authorization", "hunter2\n"), ("Bearer hunter2", "")] {
            let error = Headers::checked(vec![(name.into(), value.into())]).unwrap_err().to_string();
            assert!(error.contains("header") && !error.contains("hunter2"), "{error}");
        }
    }
}
