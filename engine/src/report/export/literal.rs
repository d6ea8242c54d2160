//! Values as Python or JavaScript source. Text that a server chose enters a test only through here.

use serde_json::{Number, Value};

use crate::base::json;
use crate::model::program::template::Directive;

const LINE_WIDTH: usize = 88;
/// Past this, JavaScript rounds an integer.
const LARGEST_SAFE_INTEGER: u64 = (1 << 53) - 1;
/// Vitest and Vite obey these wherever they stand in a file, strings included.
const PRAGMAS: [&str; 4] = ["@vite", "@jest", "@module-tag", "sourceMappingURL"];

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Language {
    Python,
    JavaScript,
}

/// A name with nothing that could end a comment or a docstring.
pub fn identifier(name: &str) -> String {
    name.chars()
        .take(64)
        .map(|character| if character.is_ascii_alphanumeric() { character } else { '_' })
        .collect()
}

/// Whether JavaScript would send a number in it with other digits, as it does `1.0` and 2^53.
pub fn has_inexact_number(value: &Value) -> bool {
    let mut found = false;
    json::visit(value, &mut |_, node| found |= node.as_number().is_some_and(is_inexact));
    found
}

fn is_inexact(number: &Number) -> bool {
    match number.as_u64().or(number.as_i64().map(i64::unsigned_abs)) {
        Some(magnitude) => magnitude > LARGEST_SAFE_INTEGER,
        // From 1e21 on, it writes an exponent.
        None => number.as_f64().is_some_and(|float| float.fract() == 0.0 && float.abs() < 1e21),
    }
}

impl Language {
    pub fn string(self, text: &str) -> String {
        let mut literal = String::from('"');
        for (index, character) in text.char_indices() {
            let starts_a_pragma = PRAGMAS.iter().any(|pragma| text[index..].starts_with(pragma));
            match character {
                '"' | '\\' | '\n' | '\r' | '\t' => literal.extend(character.escape_default()),
                ' '..='~' if !starts_a_pragma => literal.push(character),
                '\u{80}'.. if character.is_alphanumeric() => literal.push(character),
                '\u{10000}'.. if self == Self::Python => {
                    literal += &format!("\\U{:08x}", u32::from(character))
                }
                _ => literal += &json::unicode_escape(character),
            }
        }
        literal + "\""
    }

    /// The value as it is, for a place that is indented by `depth` levels.
    pub fn data(self, value: &Value, depth: usize) -> String {
        self.write(value, depth, &|_| None)
    }

    /// An expression that works out a template. `sent` gives the template of what an earlier step sent.
    pub fn expression(self, template: &Value, depth: usize, sent: &dyn Fn(usize, &str) -> Value) -> String {
        let inner = |value: &Value| self.expression(value, depth, sent);
        self.write(template, depth, &|value| {
            Some(match (Directive::of(value)?, self) {
                (Directive::Result { step, path, word }, _) => {
                    let part = format!("part(reply{step}, {})", self.string(&path));
                    word.map_or(part.clone(), |index| format!("word({part}, {index})"))
                }
                (Directive::Input { step, path }, _) => inner(&sent(step, &path)),
                (
                    Directive::Repeat { of: of @ (Value::String(_) | Value::Array(_)), times },
                    Self::Python,
                ) => {
                    format!("{} * {times}", inner(&of))
                }
                (Directive::Repeat { of: of @ Value::String(_), times }, Self::JavaScript) => {
                    format!("{}.repeat({times})", inner(&of))
                }
                (Directive::Repeat { of: of @ Value::Array(_), times }, Self::JavaScript) => {
                    format!("Array({times}).fill({}).flat()", inner(&of))
                }
                (Directive::Join(parts), _) => {
                    format!("joined({})", parts.iter().map(inner).collect::<Vec<_>>().join(", "))
                }
                (Directive::Number(text), _) => format!("number({})", inner(&text)),
                _ => return None,
            })
        })
    }

    fn write(self, value: &Value, depth: usize, special: &dyn Fn(&Value) -> Option<String>) -> String {
        let inner = |value| self.write(value, depth + 1, special);
        let is_python = self == Self::Python;
        special(value).unwrap_or_else(|| match value {
            Value::Null if is_python => "None".into(),
            Value::Bool(true) if is_python => "True".into(),
            Value::Bool(false) if is_python => "False".into(),
            Value::Number(number) if !is_python && is_inexact(number) => format!("exactly(\"{number}\")"),
            Value::Null | Value::Bool(_) | Value::Number(_) => value.to_string(),
            Value::String(text) => self.string(text),
            Value::Array(items) => self.list(["[", "]"], items.iter().map(inner).collect(), depth),
            Value::Object(members) => {
                let members =
                    members.iter().map(|(key, value)| format!("{}: {}", self.key(key), inner(value)));
                let is_padded = !is_python && members.len() > 0;
                self.list(if is_padded { ["{ ", " }"] } else { ["{", "}"] }, members.collect(), depth)
            }
        })
    }

    fn key(self, key: &str) -> String {
        let is_bare = key.starts_with(char::is_alphabetic) && identifier(key) == key;
        match self {
            // Written plainly, it would set the object's prototype.
            Self::JavaScript if key == "__proto__" => format!("[{}]", self.string(key)),
            Self::JavaScript if is_bare => key.to_owned(),
            _ => self.string(key),
        }
    }

    /// On one line if it fits, else with an item to a line.
    pub fn list(self, [open, close]: [&str; 2], items: Vec<String>, depth: usize) -> String {
        let indent = |depth| if self == Self::Python { "    " } else { "  " }.repeat(depth);
        let line = format!("{open}{}{close}", items.join(", "));
        if line.len() + indent(depth).len() <= LINE_WIDTH && !line.contains('\n') {
            return line;
        }
        let lines: String = items.iter().map(|item| format!("{}{item},\n", indent(depth + 1))).collect();
        format!("{}\n{lines}{}{}", open.trim(), indent(depth), close.trim())
    }
}
