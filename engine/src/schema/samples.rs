//! Stock values: those that a format, a role or a name calls for, and odd ones. All are harmless.

use super::slot::Slot;
use crate::base::text::name_words;
use crate::lexicon::role::{Role, is_among};

type Texts = &'static [&'static str];

pub const WORDS: Texts = &["alpha", "beta", "test", "hello world", "a", "Item 1", "42"];

/// Strings that are legal JSON and that handlers forget about.
pub const ODD_TEXTS: Texts = &[
    "",
    " ",
    "\n",
    "a\r\nb",
    "\t a ",
    "\0",
    "a\0b",
    "\u{1b}[0m",
    "é",
    "e\u{301}",
    "ß",
    "İ",
    "ǅ",
    "日本語",
    "😀",
    "👩\u{200d}💻",
    "\u{202e}abc",
    "\u{feff}a",
    "\u{2028}",
    "\u{ffff}",
    "\u{10ffff}",
    "٣",
    "²",
    "%",
    "%s%s%n",
    "%00",
    "%zz",
    "{}",
    "{0}",
    "{x}",
    "{",
    "${x}",
    "{{x}}",
    "$&",
    "$1",
    "(",
    "[",
    "*",
    "+?",
    "\\",
    "a{2,1}",
    ".*",
    "'",
    "\"",
    "<a>&",
    ",",
    ":",
    "a=b",
    ".",
    "-",
    "__proto__",
    "constructor",
    "toString",
    "__class__",
    "null",
    "None",
    "undefined",
    "true",
    "NaN",
    "Infinity",
    "0",
    "-1",
    "1e999",
    "0x10",
    "99999999999999999999",
    "[]",
    "{\"a\":1}",
];

pub const SMALL_NUMBERS: &[f64] = &[1.0, 2.0, 3.0, 5.0, 10.0, 0.0, 100.0];

pub const ODD_NUMBERS: &[f64] = &[
    0.0,
    -1.0,
    0.5,
    -0.5,
    0.1,
    255.0,
    256.0,
    1000.0,
    65536.0,
    2147483647.0,
    2147483648.0,
    -2147483649.0,
    4294967296.0,
    9007199254740991.0,
    -9007199254740991.0,
    1e19,
    1e308,
    -1e308,
    5e-324,
];

const DATES: Texts = &["2024-01-15", "2024-02-29", "2030-12-31", "1970-01-01", "0001-01-01", "9999-12-31"];
const DATE_TIMES: Texts = &[
    "2024-01-15T12:30:00Z",
    "2024-03-10T02:30:00-05:00",
    "1970-01-01T00:00:00Z",
    "9999-12-31T23:59:59.999Z",
];
const EMAILS: Texts = &["user@wallfacer.invalid", "first.last+tag@mail.wallfacer.invalid"];
const UUIDS: Texts = &["3f2b8c1e-5d4a-4b6f-9c7e-1a2b3c4d5e6f", "00000000-0000-0000-0000-000000000000"];
const BASE64: Texts = &["YWxwaGE=", "AA=="];
const JSON: Texts = &["{\"key\":\"value\"}", "[1,2]", "{}"];

const TEXTS_BY_NAME: &[(&str, Texts)] = &[
    ("timezone tz zone", &["UTC", "Europe/London", "America/New_York", "Asia/Kathmandu"]),
    ("datetime timestamp since until before after", DATE_TIMES),
    ("date day birthday deadline due", DATES),
    ("time", &["12:30", "2024-01-15T12:30:00Z", "00:00", "23:59:59"]),
    ("email mail recipient sender cc", EMAILS),
    ("language lang locale", &["en", "en-US", "fr", "python"]),
    ("country", &["US", "GB", "France"]),
    ("city location place", &["London", "Tokyo"]),
    ("currency", &["USD", "EUR", "JPY"]),
    ("color colour", &["#336699", "red"]),
    ("version", &["1.0.0", "2.1", "latest"]),
    ("phone", &["+12025550100"]),
    ("branch ref revision rev commit", &["main", "HEAD", "master", "HEAD~1"]),
    ("encoding charset", &["utf-8", "ascii", "base64"]),
    ("mime mimetype", &["text/plain", "application/json"]),
    ("format extension ext", &["json", "text", "csv", "md"]),
    ("method", &["GET", "HEAD"]),
    ("order direction sort", &["asc", "desc", "name"]),
    ("expression formula equation", &["1+2", "2*(3-1)", "1/0"]),
    ("cron schedule", &["0 0 1 1 *"]),
    ("uuid guid", UUIDS),
    ("base64 b64 blob", BASE64),
    ("json payload", JSON),
    ("csv", &["a,b\n1,2\n"]),
    ("html xml", &["<p>alpha</p>"]),
    ("markdown content body", &["alpha", "# Title\n\nalpha\nbeta\n"]),
];

const NUMBERS_BY_NAME: &[(&str, &[f64])] = &[
    ("latitude lat", &[51.5, 0.0, -90.0, 90.0]),
    ("longitude lon lng", &[-0.12, 0.0, -180.0, 180.0]),
    ("year", &[2024.0, 1970.0, 9999.0]),
    ("timestamp epoch", &[1705321800.0, 0.0]),
    ("offset skip index start", &[0.0, 1.0, 2.0]),
    ("temperature ratio probability threshold confidence", &[0.5, 0.0, 1.0]),
];

/// What the slot's format, else its role, else its name calls for. Empty when nothing does.
pub fn texts_for(slot: &Slot) -> Texts {
    match (slot.format.as_str(), slot.role) {
        ("date-time", _) => DATE_TIMES,
        ("date", _) => DATES,
        ("time", _) => &["12:30:00Z", "23:59:59+01:00", "12:30:00"],
        ("duration", _) => &["PT0S"],
        ("email" | "idn-email", _) => EMAILS,
        ("uuid" | "uuid4", _) => UUIDS,
        ("byte" | "base64" | "base64url", _) => BASE64,
        ("json-pointer", _) => &["/alpha/0"],
        ("relative-json-pointer", _) => &["0/alpha"],
        ("json-string", _) => JSON,
        (_, Role::Path) => &["alpha.txt", ".", "beta", "beta/gamma.txt"],
        (_, Role::Url) => &["{{wf.listener}}/", "{{wf.listener}}/page?q=1", "https://wallfacer.invalid/page"],
        (_, Role::Host) => &["wallfacer.invalid"],
        (_, Role::Command) => &["echo alpha", "true"],
        (_, Role::Sql) => &["SELECT 1", "SELECT 'alpha' AS name"],
        (_, Role::Pattern) => &["a", "*", ".*", "*.txt", "^[a-z]+$"],
        (_, Role::Delay) => &["0", "0s", "1ms"],
        (_, Role::Id) => &["alpha", "1", "beta", "2"],
        // By itself, `at` is as likely a place.
        _ if matches!(&name_words(&slot.name)[..], [_, .., last] if last == "at") => DATE_TIMES,
        _ => by_name(TEXTS_BY_NAME, &slot.name),
    }
}

pub fn numbers_for(slot: &Slot) -> &'static [f64] {
    by_name(NUMBERS_BY_NAME, &slot.name)
}

/// The last word of a name says most.
fn by_name<T>(table: &[(&str, &'static [T])], name: &str) -> &'static [T] {
    let entry = |word: &String| table.iter().find(|(names, _)| is_among(word, names));
    name_words(name).iter().rev().find_map(entry).map_or(&[], |(_, samples)| samples)
}
