//! The ways in which prose names a format or a kind of file, and a value for each.

use std::sync::LazyLock;

use regex::Regex;

use super::failure::regex;

/// The fields of a date's picture or of `strftime`, longest first, and what each is at one moment.
const FIELDS: [(&str, &str); 25] = [
    ("HH:MM:SS", "12:30:00"),
    ("HH:mm:ss", "12:30:00"),
    ("hh:mm:ss", "12:30:00"),
    ("HH:MM", "12:30"),
    ("HH:mm", "12:30"),
    ("hh:mm", "12:30"),
    ("YYYY", "2024"),
    ("yyyy", "2024"),
    ("SSS", "000"),
    ("sss", "000"),
    ("MMM", "Jan"),
    ("YY", "24"),
    ("MM", "01"),
    ("mm", "01"),
    ("DD", "15"),
    ("dd", "15"),
    ("HH", "12"),
    ("%Y", "2024"),
    ("%m", "01"),
    ("%d", "15"),
    ("%H", "12"),
    ("%M", "30"),
    ("%S", "00"),
    ("%f", "000"),
    ("%z", "+0000"),
];

const NAMED_FORMATS: [(&str, &str); 7] = [
    (r"(?i-u)\b(iso[ -]?8601|rfc[ -]?3339|iso ?format)", "2024-01-15T12:30:00Z"),
    (r"(?i-u)\b(iso[ -]?8601|iso date|iso ?format)", "2024-01-15"),
    (r"(?i-u)\b(valid|hexadecimal) uuid", "3f2b8c1e-5d4a-4b6f-9c7e-1a2b3c4d5e6f"),
    (r"(?i-u)\b(in)?valid e-?mail", "user@wallfacer.invalid"),
    (r"(?i-u)\bbase-?64[ -](encoded|string|data|content)|valid base-?64", "YWxwaGE="),
    (r"(?i-u)\bjson[ -](array|list)", "[\"alpha\"]"),
    (r"(?i-u)\bjson[ -](string|object|encoded|formatted)|valid json", "{\"key\":\"value\"}"),
];

/// A value in each format that the text names, as with `YYYY-MM-DD` or "ISO 8601".
pub fn values_in_formats(text: &str) -> Vec<String> {
    static NAMED: LazyLock<[(Regex, &str); 7]> =
        LazyLock::new(|| NAMED_FORMATS.map(|(name, value)| (regex(name), value)));
    let named = NAMED.iter().filter(|(name, _)| name.is_match(text)).map(|(_, value)| value.to_string());
    let fill =
        |picture: &str| FIELDS.iter().fold(picture.to_owned(), |text, (field, it)| text.replace(field, it));
    pictures(text).map(fill).chain(named).collect()
}

/// Such as `DD/MM/YYYY` and `%H:%M`.
pub fn pictures(text: &str) -> impl Iterator<Item = &str> {
    static PICTURE: LazyLock<Regex> = LazyLock::new(|| {
        let field = "(?:YYYY|yyyy|YY|MMM?|mm|DD|dd|HH|hh|SSS?|sss?|%[YmdHMSfz])";
        regex(&format!(r"(?-u)(?:\b|%?){field}(?:[-/.:T ]?{field})+Z?"))
    });
    PICTURE.find_iter(text).map(|found| found.as_str())
}

/// The extensions that stand alone in a text, dot included: those of "a .csv or *.tsv file".
pub fn extensions_in(text: &str) -> Vec<String> {
    static EXTENSION: LazyLock<Regex> =
        LazyLock::new(|| regex(r#"(?-u)(?:^|[\s(\[{'"`*,/|])(\.[a-z][a-z0-9]{0,7})\b"#));
    EXTENSION.captures_iter(text).take(12).map(|found| found[1].to_owned()).collect()
}

/// The extension of a file's name, dot included, or nothing.
pub fn extension_of(path: &str) -> &str {
    let is_one = |end: &&str| {
        (2..=9).contains(&end.len()) && end[1..].bytes().all(|byte| byte.is_ascii_alphanumeric())
    };
    path.rfind('.').map(|dot| &path[dot..]).filter(is_one).unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_picture_is_filled_in() {
        assert_eq!(
            values_in_formats("as YYYY-MM-DDTHH:MM:SSZ or '%d.%m.%Y'"),
            ["2024-01-15T12:30:00Z", "15.01.2024"]
        );
        assert!(values_in_formats("Add a comment to the address, in mm").is_empty());
    }

    #[test]
    fn an_extension_is_not_the_end_of_a_sentence_or_a_name() {
        assert_eq!(extensions_in("See a.txt. Takes (.csv, *.tsv)."), [".csv", ".tsv"]);
        assert_eq!(["a/b.md", "{{wf.root0}}", "."].map(extension_of), [".md", "", ""]);
    }
}
