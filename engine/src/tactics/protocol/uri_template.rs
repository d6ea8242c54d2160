//! URI templates (RFC 6570), expanded into program values, which may hold references and placeholders.

use serde_json::Value;

use crate::base::uri::{self, Part, template_parts};
use crate::model::program::template::Directive;

/// Each variable, and whether the URI is incomplete without it.
pub fn variables(template: &str) -> Vec<(&str, bool)> {
    let of_part = |part| match part {
        Part::Literal(_) => Vec::new(),
        Part::Expression { operator, names } => {
            names.into_iter().map(|name| (name, !matches!(operator, Some('?' | '&' | ';' | '#')))).collect()
        }
    };
    template_parts(template).into_iter().flat_map(of_part).collect()
}

/// Without `encode`, values go in as they are, as a careless client would put them.
pub fn expand(template: &str, values: &Value, encode: bool) -> Value {
    let mut pieces: Vec<Value> = Vec::new();
    for part in template_parts(template) {
        let (operator, names) = match part {
            Part::Literal(literal) => {
                push(&mut pieces, literal.into());
                continue;
            }
            Part::Expression { operator, names } => (operator, names),
        };
        let given = names.into_iter().filter_map(|name| Some((name, values.get(name)?)));
        for (position, (name, value)) in given.enumerate() {
            let lead = match (operator, position) {
                (Some('?'), 1..) => format!("&{name}="),
                (Some(mark @ ('?' | '&' | ';')), _) => format!("{mark}{name}="),
                (Some(mark @ ('/' | '.')), _) | (Some(mark @ '#'), 0) => mark.into(),
                (_, 0) => String::new(),
                _ => ",".into(),
            };
            push(&mut pieces, lead.into());
            let plain = value.as_str().filter(|text| encode && !text.contains("{{wf."));
            let set = if matches!(operator, Some('+' | '#')) { uri::WHOLE_URI } else { uri::VALUE };
            push(&mut pieces, plain.map_or_else(|| value.clone(), |text| uri::encoded(text, set).into()));
        }
    }
    match <[Value; 1]>::try_from(pieces) {
        Ok([whole]) => whole,
        Err(pieces) => Directive::Join(pieces).into(),
    }
}

fn push(pieces: &mut Vec<Value>, piece: Value) {
    match (pieces.last_mut(), piece) {
        (Some(Value::String(last)), Value::String(text)) => last.push_str(&text),
        (_, piece) => pieces.push(piece),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn each_operator_expands() {
        let template = "x://{id}/{+path}{/more*}{?q,absent,limit}";
        let values = json!({"id": "a/b", "path": "c/d e", "more": "f", "q": "é", "limit": "1"});
        assert_eq!(expand(template, &values, true), "x://a%2Fb/c/d%20e/f?q=%C3%A9&limit=1");
        assert_eq!(expand("x://{id}/{", &values, false), "x://a/b/{");
        assert_eq!(variables("x://{id:3}{?q}"), [("id", true), ("q", false)]);
    }

    #[test]
    fn a_reference_stays_a_reference() {
        let reference = json!({"$result": {"step": 0, "path": "/id"}});
        assert_eq!(
            expand("x://{id}/", &json!({"id": reference}), true),
            json!({"$join": ["x://", reference, "/"]})
        );
    }
}
