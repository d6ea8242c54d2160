//! The `format`s that the official TypeScript client asserts of a result, with `ajv-formats`.
//!
//! It allows more than the RFCs do, such as a space before the time of day. What it allows is allowed here.

use std::sync::LazyLock;

use regex::Regex;

use crate::lexicon::failure::regex;

type Test = fn(&str) -> bool;

/// In place of the validator's own tests. Those of `date`, `ipv4` and `ipv6` stay.
pub const TESTS: [(&str, Test); 16] = [
    ("date-time", is_date_time),
    ("time", is_time),
    ("email", is_email),
    ("uri", is_uri),
    ("uuid", is_uuid),
    ("duration", |text| text.starts_with('P')),
    ("hostname", any),
    ("idn-email", any),
    ("idn-hostname", any),
    ("iri", any),
    ("iri-reference", any),
    ("json-pointer", any),
    ("regex", any),
    ("relative-json-pointer", any),
    ("uri-reference", any),
    ("uri-template", any),
];

fn any(_: &str) -> bool {
    true
}

fn is_date_time(text: &str) -> bool {
    let parts = text.split_once(|it: char| it.eq_ignore_ascii_case(&'t') || it.is_whitespace());
    parts.is_some_and(|(date, time)| {
        date.len() == "2001-02-03".len() && date.parse::<jiff::civil::Date>().is_ok() && is_time(time)
    })
}

/// It must have a zone.
fn is_time(text: &str) -> bool {
    static TIME: LazyLock<Regex> =
        LazyLock::new(|| regex(r"(?-u)^[0-2]\d:[0-5]\d:[0-6]\d(\.\d+)?([zZ]|[+-]\d\d(:?\d\d)?)$"));
    TIME.is_match(text)
}

fn is_email(text: &str) -> bool {
    let parts = text.split_once('@').filter(|_| text.bytes().all(|byte| byte.is_ascii_graphic()));
    parts.is_some_and(|(name, domain)| !name.is_empty() && domain.contains('.'))
}

fn is_uri(text: &str) -> bool {
    static URI: LazyLock<Regex> =
        LazyLock::new(|| regex(r#"^[A-Za-z][A-Za-z0-9+.-]*:[!-~&&[^"<>\\^`{|}]]+$"#));
    URI.is_match(text)
}

fn is_uuid(text: &str) -> bool {
    static UUID: LazyLock<Regex> =
        LazyLock::new(|| regex(r"(?i-u)^(urn:uuid:)?[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}$"));
    UUID.is_match(text)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use crate::schema::Schema;

    #[test]
    fn only_what_the_client_refuses_is_refused() {
        for (format, allowed, refused) in [
            ("date-time", "2031-03-04 05:06:07.5+0900", "2031-03-04T05:06:07"),
            ("date-time", "2032-02-29t05:06:07z", "2031-02-29T05:06:07Z"),
            ("date", "2031-03-04", "2031-03-04T05:06:07Z"),
            ("time", "05:06:07-01", "05:06"),
            ("email", "a+b@c.invalid", ""),
            ("uri", "file:///a%20b", "file:///a b"),
            ("uri", "urn:a", "/a"),
            ("uuid", "urn:uuid:00000000-0000-4000-8000-00000000000A", "1"),
        ] {
            for dialect in
                ["http://json-schema.org/draft-07/schema#", "https://json-schema.org/draft/2020-12/schema"]
            {
                let schema = Schema::compile(&json!({"$schema": dialect, "format": format})).unwrap();
                assert!(schema.first_misformatted(&json!(allowed)).is_none(), "{allowed}");
                assert!(schema.first_misformatted(&json!(refused)).is_some(), "{refused}");
                assert!(schema.is_valid(&json!(refused)));
            }
        }
        for format in ["iri", "path", "int32"] {
            assert!(
                Schema::compile(&json!({"format": format}))
                    .unwrap()
                    .first_misformatted(&json!(" "))
                    .is_none()
            );
        }
    }
}
