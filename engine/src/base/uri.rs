//! Percent-encoding, and the parts of a URI template (RFC 6570).
//!
//! The template parser is our own because it must accept a faulty template, and give each expression's operator.

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};

/// The characters to encode in a value: all but the unreserved ones of RFC 3986.
pub const VALUE: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');
pub const PATH: &AsciiSet = &VALUE.remove(b'/');
/// Leaves the reserved characters too.
pub const WHOLE_URI: &AsciiSet = &{
    let (mut set, mut reserved) = (PATH.remove(b':'), b"?#[]@!$&'()*+,;=".as_slice());
    while let [first, rest @ ..] = reserved {
        (set, reserved) = (set.remove(*first), rest);
    }
    set
};

pub fn encoded(text: &str, set: &'static AsciiSet) -> String {
    utf8_percent_encode(text, set).to_string()
}

pub fn decoded(text: &str) -> String {
    percent_decode_str(text).decode_utf8_lossy().into_owned()
}

#[derive(Debug, PartialEq)]
pub enum Part<'a> {
    Literal(&'a str),
    Expression { operator: Option<char>, names: Vec<&'a str> },
}

/// Literals and expressions in turn, starting and ending with a literal. A brace that is never closed is literal.
pub fn template_parts(template: &str) -> Vec<Part<'_>> {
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

/// The decoded value of each variable, if the URI fits the template. A value that was not encoded may hold anything.
pub fn template_values<'a>(template: &'a str, uri: &str) -> Option<Vec<(&'a str, String)>> {
    let (parts, mut rest, mut values) = (template_parts(template), uri, Vec::new());
    for (index, part) in parts.iter().enumerate() {
        let (operator, names) = match part {
            Part::Literal(literal) => {
                rest = rest.strip_prefix(literal)?;
                continue;
            }
            Part::Expression { operator, names } => (*operator, names),
        };
        let end = match parts[index + 1..] {
            [Part::Literal(last)] => rest.strip_suffix(last)?.len(),
            [Part::Literal(""), Part::Expression { operator: Some(mark), .. }, ..] => {
                rest.char_indices().skip(1).find(|(_, it)| *it == mark).map_or(rest.len(), |(end, _)| end)
            }
            [Part::Literal(next), ..] => rest.find(next)?,
            _ => return None,
        };
        let text;
        (text, rest) = rest.split_at(end);
        let text = operator.and_then(|mark| text.strip_prefix(mark)).unwrap_or(text);
        if matches!(operator, Some('?' | '&' | ';')) {
            let pairs =
                text.split(if operator == Some(';') { ';' } else { '&' }).filter_map(|it| it.split_once('='));
            values
                .extend(pairs.filter_map(|(key, value)| {
                    Some((*names.iter().find(|it| **it == key)?, decoded(value)))
                }));
        } else {
            let separator = operator.filter(|mark| "/.".contains(*mark)).unwrap_or(',');
            values.extend(names.iter().copied().zip(text.splitn(names.len(), separator).map(decoded)));
        }
    }
    rest.is_empty().then_some(values)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_set_leaves_its_own_characters() {
        let spellings = [VALUE, PATH, WHOLE_URI].map(|set| encoded("a-._~/:= é%", set));
        assert_eq!(
            spellings,
            ["a-._~%2F%3A%3D%20%C3%A9%25", "a-._~/%3A%3D%20%C3%A9%25", "a-._~/:=%20%C3%A9%25"]
        );
    }

    #[test]
    fn a_uri_gives_back_its_values_encoded_or_not() {
        let values = |uri| template_values("x://{id}/docs/{name}.md{?q,page}", uri);
        let expected =
            [("id", "1"), ("name", "../a b"), ("page", "2")].map(|(name, it)| (name, it.to_owned()));
        assert_eq!(values("x://1/docs/..%2Fa%20b.md?page=2").unwrap(), expected);
        assert_eq!(values("x://1/docs/../a b.md?page=2&other=3").unwrap(), expected);
        assert_eq!(values("x://1/notes/a.md"), None);
        assert_eq!(
            template_values("x://{a}{?q}", "x://b?q=c").unwrap(),
            [("a", "b".into()), ("q", "c".into())]
        );
    }

    #[test]
    fn a_broken_escape_is_left_as_it_is() {
        assert_eq!(decoded("%c3%A9+%zz%+1%FF%"), "é+%zz%+1\u{fffd}%");
    }

    #[test]
    fn a_template_is_split_however_faulty() {
        let query = Part::Expression { operator: Some('?'), names: vec!["q", "tags"] };
        assert_eq!(
            template_parts("x://{?q:3, tags*}/{"),
            [Part::Literal("x://"), query, Part::Literal("/{")]
        );
    }
}
