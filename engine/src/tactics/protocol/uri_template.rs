//! URI templates (RFC 6570), expanded into program values, which may hold references and placeholders.

use serde_json::Value;

use crate::model::program::template::Directive;

enum Part<'a> {
    Literal(&'a str),
    Expression { operator: Option<char>, names: Vec<&'a str> },
}

fn parts(template: &str) -> Vec<Part<'_>> {
    let mut parts = Vec::new();
    let mut rest = template;
    while let Some((literal, (inside, after))) =
        rest.split_once('{').and_then(|(literal, open)| Some((literal, open.split_once('}')?)))
    {
        let operator = inside.chars().next().filter(|first| "+#./;?&".contains(*first));
        let names = inside[operator.map_or(0, char::len_utf8)..].split(',');
        let names = names.filter_map(|name| name.trim().split(['*', ':']).next()).collect();
        parts.extend([Part::Literal(literal), Part::Expression { operator, names }]);
        rest = after;
    }
    parts.push(Part::Literal(rest));
    parts
}

/// Each variable, and whether the URI is incomplete without it.
pub fn variables(template: &str) -> Vec<(&str, bool)> {
    let of_part = |part| match part {
        Part::Literal(_) => Vec::new(),
        Part::Expression { operator, names } => {
            names.into_iter().map(|name| (name, !matches!(operator, Some('?' | '&' | ';' | '#')))).collect()
        }
    };
    parts(template).into_iter().flat_map(of_part).collect()
}

/// Without `encode`, values go in as they are, as a careless client would put them.
pub fn expand(template: &str, values: &Value, encode: bool) -> Value {
    let mut pieces: Vec<Value> = Vec::new();
    for part in parts(template) {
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
            let keeps_reserved = matches!(operator, Some('+' | '#'));
            push(
                &mut pieces,
                plain.map_or_else(|| value.clone(), |text| percent_encoded(text, keeps_reserved).into()),
            );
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

fn percent_encoded(text: &str, keeps_reserved: bool) -> String {
    let is_kept = |byte: u8| {
        byte.is_ascii_alphanumeric()
            || b"-._~".contains(&byte)
            || (keeps_reserved && b":/?#[]@!$&'()*+,;=".contains(&byte))
    };
    text.bytes()
        .map(|byte| if is_kept(byte) { char::from(byte).into() } else { format!("%{byte:02X}") })
        .collect()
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
