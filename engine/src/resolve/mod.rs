//! Turns a program's templates into the values that are sent, by following references and filling in placeholders.

pub mod login;
pub mod path;
pub mod record;

use std::iter::repeat_n;

use serde_json::Value;

use crate::base::json;
use crate::model::program::template::{Directive, words};
use crate::model::trace::Exchange;
use crate::schema::harmless;
use crate::target::Target;

/// No value grows past this, however its directives multiply.
const MAX_EXPANDED_BYTES: usize = 64 << 20;
/// What a value counts for beside its text, since even `0` takes memory.
const NODE_BYTES: usize = 16;
const MAX_NESTING: usize = 1 << 20;

/// What a template can refer to.
pub struct Scope<'a> {
    pub target: &'a Target,
    /// The exchanges of the steps before this one.
    pub earlier: &'a [Exchange],
}

impl Scope<'_> {
    /// Fills in a template. `$nest` and `$verbatim` stay, since only [`render`] can write them.
    pub fn resolve(&self, template: &Value) -> Result<Value, String> {
        self.resolve_within(template, &mut { MAX_EXPANDED_BYTES })
    }

    fn resolve_within(&self, template: &Value, room: &mut usize) -> Result<Value, String> {
        Ok(match (Directive::of(template), template) {
            (Some(directive), _) => self.follow(directive, room)?,
            (_, Value::String(text)) if text.contains("{{") => self.target.expand(text).into(),
            (_, Value::Array(items)) => {
                items.iter().map(|item| self.resolve_within(item, room)).collect::<Result<_, _>>()?
            }
            (_, Value::Object(members)) => {
                let resolved = members.iter().map(|(key, member)| {
                    let key = if key.contains("{{") { self.target.expand(key) } else { key.clone() };
                    Ok((key, self.resolve_within(member, room)?))
                });
                Value::Object(resolved.collect::<Result<_, String>>()?)
            }
            _ => template.clone(),
        })
    }

    fn follow(&self, directive: Directive, room: &mut usize) -> Result<Value, String> {
        match directive {
            Directive::Result { step, path, word } => {
                let found = self.earlier.get(step).and_then(|exchange| match path.starts_with('$') {
                    true => record::select(&path, exchange),
                    false => json::pointer_embedded(exchange.reply()?, &path),
                });
                let found = match word {
                    Some(index) => found.and_then(|text| Some(words(text.as_str()?).nth(index)?.into())),
                    None => found,
                };
                let mut found =
                    found.ok_or_else(|| format!("the result of step {step} has nothing at `{path}`"))?;
                spend(room, &found, 1)?;
                // A reply may name a real host, and the server would follow it.
                if json::mentions(&found, "://") {
                    json::edit_strings(&mut found, &mut |text| *text = self.target.portable(text));
                    harmless::defuse(None, &mut found);
                    json::edit_strings(&mut found, &mut |text| *text = self.target.expand(text));
                }
                Ok(found)
            }
            Directive::Input { step, path } => {
                let found = self.earlier.get(step).and_then(|exchange| exchange.sent.pointer(&path));
                let found = found.ok_or_else(|| format!("step {step} sent nothing at `{path}`"))?;
                spend(room, found, 1).map(|()| found.clone())
            }
            Directive::Repeat { of, times } => {
                let unit = self.resolve_within(&of, room)?;
                spend(room, &unit, times)?;
                Ok(match unit {
                    Value::Array(items) => items.iter().cycle().take(items.len() * times).cloned().collect(),
                    other => json::as_text(&other).repeat(times).into(),
                })
            }
            Directive::Join(parts) => {
                let parts = parts
                    .iter()
                    .map(|part| Ok(json::as_text(&self.resolve_within(part, room)?).into_owned()));
                Ok(parts.collect::<Result<String, String>>()?.into())
            }
            Directive::Number(text) => {
                let text =
                    json::as_text(&self.resolve_within(&text, room)?).trim_start_matches('#').to_owned();
                text.parse()
                    .map(Value::Number)
                    .map_err(|_| "the text that it refers to is no number".to_owned())
            }
            Directive::Verbatim(text) => Ok(Directive::Verbatim(self.target.expand(&text)).into()),
            nest @ Directive::Nest(_) => Ok(nest.into()),
        }
    }
}

/// Takes the room for copies of a value before they are made.
fn spend(room: &mut usize, value: &Value, copies: usize) -> Result<(), String> {
    let mut size = json::as_text(value).len().max(1);
    json::visit(value, &mut |pointer, _| size += if pointer.is_empty() { 0 } else { NODE_BYTES });
    *room = room.checked_sub(size.saturating_mul(copies)).ok_or("the value is too large to send")?;
    Ok(())
}

/// Writes a resolved value as it goes on the wire: on one line.
pub fn render(value: &Value, wire: &mut Vec<u8>) {
    match (Directive::of(value), value) {
        (Some(Directive::Nest(depth)), _) => {
            let depth = depth.min(MAX_NESTING);
            wire.extend(repeat_n(b'[', depth).chain([b'0']).chain(repeat_n(b']', depth)));
        }
        (Some(Directive::Verbatim(text)), _) => {
            let bytes = text.chars().map(|character| u8::try_from(character).unwrap_or(b'?'));
            wire.extend(bytes.filter(|byte| *byte != b'\n'));
        }
        (_, Value::Array(items)) => render_list(items, *b"[]", wire, render),
        (_, Value::Object(members)) => render_list(members, *b"{}", wire, |(key, member), wire| {
            serde_json::to_writer(&mut *wire, key).expect("writing to memory");
            wire.push(b':');
            render(member, wire);
        }),
        _ => serde_json::to_writer(wire, value).expect("writing to memory"),
    }
}

fn render_list<T>(
    items: impl IntoIterator<Item = T>,
    [open, close]: [u8; 2],
    wire: &mut Vec<u8>,
    render_item: impl Fn(T, &mut Vec<u8>),
) {
    wire.push(open);
    for (index, item) in items.into_iter().enumerate() {
        if index > 0 {
            wire.push(b',');
        }
        render_item(item, wire);
    }
    wire.push(close);
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::model::trace::Outcome;

    fn resolve(template: Value) -> Result<Value, String> {
        let result = json!({"content": [{"text": r#"{"id": 7}"#}, {"text": "Created 'n-1'."}]});
        let earlier = [Exchange {
            sent: json!({"name": "a"}),
            outcome: Outcome::Result(result),
            ..Exchange::default()
        }];
        Scope { target: &Target::default(), earlier: &earlier }.resolve(&template)
    }

    #[test]
    fn references_reach_into_text() {
        let template = json!([
            {"$result": {"step": 0, "path": "/content/0/text/id"}},
            {"$result": {"step": 0, "path": "/content/1/text", "word": 1}},
            {"$join": [{"$input": {"step": 0, "path": "/name"}}, {"$repeat": {"of": "b", "times": 2}}, 1]},
            {"$ref": "no directive"},
        ]);
        assert_eq!(resolve(template), Ok(json!([7, "n-1", "abb1", {"$ref": "no directive"}])));
        assert!(resolve(json!({"$result": {"step": 1, "path": ""}})).is_err());
    }

    #[test]
    fn repeats_cannot_multiply_without_bound() {
        let inner = json!({"$repeat": {"of": "x", "times": 100_000}});
        assert!(resolve(json!({"$repeat": {"of": inner, "times": 100_000}})).is_err());
        assert!(resolve(json!({"$repeat": {"of": [0], "times": 20_000_000}})).is_err());
    }

    #[test]
    fn the_wire_takes_what_json_values_cannot_hold() {
        let mut wire = Vec::new();
        render(&json!({"a": {"$nest": 2}, "b": [{"$verbatim": "\"\u{ff}\"\n"}, "\n"]}), &mut wire);
        assert_eq!(wire, b"{\"a\":[[0]],\"b\":[\"\xff\",\"\\n\"]}");
    }
}
