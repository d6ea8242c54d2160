//! A value in a program is a template: JSON that may hold [directives](Directive) and `{{wf.NAME}}` placeholders.
//!
//! This file inspects and edits templates. The `resolve` module fills them in.

use serde_json::Value;

use crate::base::json;
pub use crate::schema::Directive;

/// The words of a text as `$result` counts them: split at white space, without the punctuation around them.
pub fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split_whitespace().map(|word| {
        word.trim_start_matches(|character| "\"'`([{<".contains(character))
            .trim_end_matches(|character| "\"'`)]}>.,;:!?".contains(character))
    })
}

/// Whether any directive in `value`, at any depth, satisfies `test`.
pub fn any_directive(value: &Value, test: &dyn Fn(&Directive) -> bool) -> bool {
    Directive::of(value).is_some_and(|directive| test(&directive))
        || match value {
            Value::Array(items) => items.iter().any(|item| any_directive(item, test)),
            Value::Object(members) => members.values().any(|member| any_directive(member, test)),
            _ => false,
        }
}

/// Calls `edit` with the step number of every reference in a template.
pub fn edit_references(template: &mut Value, edit: &mut dyn FnMut(&mut usize)) {
    match (Directive::of(template), template) {
        (Some(mut directive @ (Directive::Result { .. } | Directive::Input { .. })), template) => {
            if let Directive::Result { step, .. } | Directive::Input { step, .. } = &mut directive {
                edit(step);
            }
            *template = directive.into();
        }
        (_, Value::Array(items)) => items.iter_mut().for_each(|item| edit_references(item, edit)),
        (_, Value::Object(members)) => members.values_mut().for_each(|member| edit_references(member, edit)),
        _ => {}
    }
}

/// The pointer of every node of a template, parents first. A directive counts as one leaf.
pub fn places(template: &Value) -> Vec<String> {
    let mut places = Vec::new();
    let mut inside_directive: Option<String> = None;
    json::visit(template, &mut |pointer, node| {
        if inside_directive.as_ref().is_none_or(|prefix| !pointer.starts_with(prefix)) {
            inside_directive = Directive::of(node).map(|_| format!("{pointer}/"));
            places.push(pointer.to_owned());
        }
    });
    places
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_directive_is_one_place() {
        assert_eq!(places(&json!({"a": {"$nest": 2}, "ab": [1]})), ["", "/a", "/ab", "/ab/0"]);
    }
}
