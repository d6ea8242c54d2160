//! Walks over JSON values, which the parser has already bounded in depth.

use std::borrow::Cow;

use serde_json::Value;

/// Longer strings are not searched for JSON inside them.
const MAX_EMBEDDED_BYTES: usize = 1 << 20;
/// Strings inside strings could otherwise nest past the parser's limit.
const MAX_EMBEDDED_POINTER: usize = 256;

/// Calls `visitor` with every node and its JSON pointer, parents first.
pub fn visit(value: &Value, visitor: &mut dyn FnMut(&str, &Value)) {
    walk(value, &mut String::new(), false, visitor);
}

/// Like [`visit`], but a string that holds a JSON object or array is visited as that value.
pub fn visit_embedded(value: &Value, visitor: &mut dyn FnMut(&str, &Value)) {
    walk(value, &mut String::new(), true, visitor);
}

/// Text as it stands inside a JSON string.
pub fn escaped(text: &str) -> Cow<'_, str> {
    if !text.bytes().any(|byte| matches!(byte, b'"' | b'\\' | ..b' ')) {
        return text.into();
    }
    let quoted = Value::from(text).to_string();
    quoted[1..quoted.len() - 1].to_owned().into()
}

/// A character as `\uXXXX`, or two of them.
pub fn unicode_escape(character: char) -> String {
    character.encode_utf16(&mut [0; 2]).iter().map(|unit| format!("\\u{unit:04x}")).collect()
}

fn walk(value: &Value, pointer: &mut String, into_text: bool, visitor: &mut dyn FnMut(&str, &Value)) {
    let inner = (into_text && pointer.len() < MAX_EMBEDDED_POINTER).then(|| embedded(value)).flatten();
    let value = inner.as_ref().unwrap_or(value);
    visitor(pointer, value);
    let mut descend = |token: &str, child: &Value| {
        let length = pointer.len();
        pointer.push('/');
        pointer.push_str(token);
        walk(child, pointer, into_text, visitor);
        pointer.truncate(length);
    };
    match value {
        Value::Array(items) => {
            items.iter().enumerate().for_each(|(index, item)| descend(&index.to_string(), item))
        }
        Value::Object(members) => members.iter().for_each(|(key, member)| descend(&escape(key), member)),
        _ => {}
    }
}

/// The key of the object that stands for whatever [`cut_below`] left out.
pub const CUT: &str = "x-wallfacer-cut";

/// Valid JSON text without the objects that lie deeper than `limit`. What replaces one is a schema, and also a map
/// of schemas.
pub fn cut_below(limit: usize, text: &str) -> String {
    let mut kept = String::new();
    let (mut depth, mut cut_at) = (0usize, None);
    let (mut in_string, mut is_escaped) = (false, false);
    for character in text.chars() {
        match character {
            _ if is_escaped => is_escaped = false,
            '\\' => is_escaped = true,
            '"' => in_string = !in_string,
            '{' | '[' if !in_string => {
                if character == '{' && depth >= limit && cut_at.is_none() {
                    cut_at = Some(depth);
                    kept.push_str(&format!(r#"{{"{CUT}":{{}}"#));
                }
                depth += 1;
            }
            '}' | ']' if !in_string => {
                depth = depth.saturating_sub(1);
                cut_at = cut_at.filter(|cut_at| *cut_at < depth);
            }
            _ => {}
        }
        if cut_at.is_none() {
            kept.push(character);
        }
    }
    kept
}

/// The JSON object or array that a string holds.
pub fn embedded(value: &Value) -> Option<Value> {
    let text = value.as_str().filter(|text| text.len() <= MAX_EMBEDDED_BYTES)?;
    text.trim_start().starts_with(['{', '[']).then(|| serde_json::from_str(text).ok())?
}

/// Follows a pointer of [`visit_embedded`].
pub fn pointer_embedded(value: &Value, pointer: &str) -> Option<Value> {
    if let Some(found) = value.pointer(pointer) {
        return Some(found.clone());
    }
    pointer.match_indices('/').find_map(|(split, _)| {
        pointer_embedded(&embedded(value.pointer(&pointer[..split])?)?, &pointer[split..])
    })
}

/// A key as it stands in a JSON pointer.
pub fn escape(key: &str) -> Cow<'_, str> {
    if key.contains(['~', '/']) { key.replace('~', "~0").replace('/', "~1").into() } else { key.into() }
}

/// The last part of a pointer that is not an array index.
pub fn last_key(pointer: &str) -> &str {
    pointer.rsplit('/').find(|token| !token.bytes().all(|byte| byte.is_ascii_digit())).unwrap_or_default()
}

/// Takes the member or item at `pointer` out of its parent.
pub fn remove(value: &mut Value, pointer: &str) -> Option<Value> {
    let (parent, token) = pointer.rsplit_once('/')?;
    match value.pointer_mut(parent)? {
        Value::Object(members) => members.shift_remove(&token.replace("~1", "/").replace("~0", "~")),
        Value::Array(items) => {
            token.parse().ok().filter(|index| *index < items.len()).map(|index| items.remove(index))
        }
        _ => None,
    }
}

/// Whether any string or key inside `value` holds `text`.
pub fn mentions(value: &Value, text: &str) -> bool {
    match value {
        Value::String(string) => string.contains(text),
        Value::Array(items) => items.iter().any(|item| mentions(item, text)),
        Value::Object(members) => {
            members.iter().any(|(key, member)| key.contains(text) || mentions(member, text))
        }
        _ => false,
    }
}

/// Whether a condition in JavaScript or Python would take the value for nothing.
pub fn is_blank(value: &Value) -> bool {
    match value {
        Value::Null => true,
        Value::Bool(flag) => !flag,
        Value::Number(number) => number.as_f64() == Some(0.0),
        Value::String(text) => text.is_empty(),
        Value::Array(items) => items.is_empty(),
        Value::Object(members) => members.is_empty(),
    }
}

pub fn edit_strings(value: &mut Value, edit: &mut dyn FnMut(&mut String)) {
    match value {
        Value::String(string) => edit(string),
        Value::Array(items) => items.iter_mut().for_each(|item| edit_strings(item, edit)),
        Value::Object(members) => members.values_mut().for_each(|member| edit_strings(member, edit)),
        _ => {}
    }
}

/// A string as it is, and anything else as JSON.
pub fn as_text(value: &Value) -> Cow<'_, str> {
    value.as_str().map_or_else(|| value.to_string().into(), Cow::Borrowed)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn every_visited_pointer_leads_back_to_its_leaf() {
        let value = json!({"a/b": [1, {"text": r#"{"items": [{"id": "x"}]}"#}], "plain": "{not json"});
        let mut leaves = Vec::new();
        visit_embedded(&value, &mut |pointer, node| {
            if !node.is_object() && !node.is_array() {
                assert_eq!(pointer_embedded(&value, pointer).as_ref(), Some(node));
                leaves.push(pointer.to_owned());
            }
        });
        assert_eq!(leaves, ["/a~1b/0", "/a~1b/1/text/items/0/id", "/plain"]);
    }

    #[test]
    fn members_and_items_are_removed() {
        let mut value = json!({"a/b": 1, "list": [1, 2]});
        assert_eq!(remove(&mut value, "/a~1b"), Some(json!(1)));
        assert_eq!(remove(&mut value, "/list/0"), Some(json!(1)));
        assert_eq!(remove(&mut value, "/list/1"), None);
        assert_eq!(value, json!({"list": [2]}));
    }
}
