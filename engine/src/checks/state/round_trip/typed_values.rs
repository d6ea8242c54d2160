//! Values that change between the throwaway database and the client, in either direction.
//!
//! A tool may leave a value out or format it as it likes. So the evidence is never that the value is missing, but
//! that a known corruption of it stands in its place.

use std::sync::LazyLock;

use arbitrary::Unstructured;
use jiff::civil::Date;
use jiff::tz::TimeZone;
use jiff::{SignedDuration, Timestamp};
use regex::Regex;
use serde_json::Value;

use crate::base::json;
use crate::checks::Case;
use crate::lexicon::failure::regex;
use crate::model::program::Program;
use crate::model::statement::{Datum, NULL_WORDS};
use crate::model::violation::{Check, Severity, Violation};
use crate::schema::Role;
use crate::search::{Entry, Focus};
use crate::tactics::markers::{Context, Markers, Site};

pub static TACTIC: Entry = Entry {
    name: "typed-values",
    order: 20,
    weight: 5,
    focus: Focus::Sequences,
    start: || Box::new(Markers::new(rank, plan)),
};

/// Each with the type that SQL gives it. The numbers have more digits than a double holds.
const SAMPLES: [(&str, &str); 5] = [
    ("9007199254740993", "bigint"),
    ("12345678901234567.89", "numeric"),
    ("2024-03-01", "date"),
    ("2024-03-01T23:30:15+05:30", "timestamptz"),
    (r"\x00ff80", "bytea"),
];
/// No zone is further from UTC.
const WIDEST_OFFSET: SignedDuration = SignedDuration::from_hours(14);

static NUMBER: LazyLock<Regex> = LazyLock::new(|| regex(r"[0-9]+(\.[0-9]+)?([eE][+-]?[0-9]+)?"));
static INSTANT: LazyLock<Regex> =
    LazyLock::new(|| regex(r"\d{4}-\d\d-\d\d[T ]\d\d:\d\d:\d\d(\.\d+)?(Z|[+-]\d\d(:?\d\d)?)"));

pub fn judge(case: &Case) -> Vec<Violation> {
    let mut violations = Vec::new();
    for (step, tool, exchange) in case.calls().filter(|_| !case.program.has_parallel_steps()) {
        if exchange.statements().next().is_none() || !exchange.worked() {
            continue;
        }
        let violation = |kind: &str, way: &str, from: String, to: String| {
            let message = format!("{kind} is changed on its way {way} the database");
            Violation::new(Check::RoundTrip, step, &tool.name, format!("{kind} {way}"), message)
                .with_severity(Severity::Medium)
                .with_details(format!("{from} became {to}"))
                .resting_on([step])
        };
        let read: Vec<&Datum> = exchange.statements().flat_map(|statement| &statement.values).collect();
        // Numbers in structured content are rounded when we parse them, so only text shows what the server sent.
        let reply = exchange.reply_text();
        violations.extend(read.iter().filter_map(|datum| {
            let spoiled =
                corruption(datum, &read, &reply).filter(|it| !json::mentions(&exchange.sent, it))?;
            // One driver or encoder serves every tool.
            Some(violation(kind(datum), "from", shown(datum), spoiled).for_all_tools())
        }));
        let given = given_values(&exchange.sent);
        if !given.is_empty() {
            let pieces = exchange.statements().flat_map(|it| it.parameters.iter().chain([&it.sql]));
            let written = pieces.map(String::as_str).collect::<Vec<_>>().join("\n");
            // A search may widen a date to a range, so only what was stored counts.
            violations.extend(given.iter().filter(|_| exchange.has_stored()).filter_map(|datum| {
                let spoiled = corruption(datum, &given.iter().collect::<Vec<_>>(), &written)?;
                Some(violation(kind(datum), "into", shown(datum), spoiled))
            }));
        }
    }
    violations
}

/// The arguments that are, as a whole, a value of a telling type.
fn given_values(sent: &Value) -> Vec<Datum> {
    let mut found = Vec::new();
    json::visit(sent, &mut |_, value| {
        let Some(text) = value.as_str().filter(|text| SAMPLES.iter().any(|(sample, _)| sample == text))
        else {
            return;
        };
        let time = text.parse().map(Datum::Instant).or_else(|_| text.parse().map(Datum::Date)).ok();
        found.extend(time.or_else(|| text.parse::<f64>().is_ok().then(|| Datum::Number(text.into()))));
    });
    found
}

/// What stands in `text` in place of the value, unless one of `all` the values explains it.
fn corruption(datum: &Datum, all: &[&Datum], text: &str) -> Option<String> {
    let instants = || {
        INSTANT.find_iter(text).filter_map(|it| Some((it.as_str(), it.as_str().parse::<Timestamp>().ok()?)))
    };
    let is_explained = |instant: Timestamp| {
        all.iter().any(|other| matches!(other, Datum::Instant(it) if it.as_second() == instant.as_second()))
    };
    let spoiled = match datum {
        Datum::Number(exact) => rounded(exact, all, text),
        // Local midnight, shown in UTC, falls on the day before.
        Datum::Date(date) => instants()
            .filter(|(shown, _)| !shown.starts_with(&date.to_string()))
            .find(|(_, it)| {
                midnight(*date).is_some_and(|day| *it < day && is_a_zone_apart(*it, day))
                    && !is_explained(*it)
            })
            .map(|(shown, _)| shown)
            .filter(|_| !text.contains(&date.to_string())),
        Datum::Instant(exact) if instants().all(|(_, it)| it.as_second() != exact.as_second()) => instants()
            .find(|(_, it)| is_a_zone_apart(*it, *exact) && !is_explained(*it))
            .map(|(shown, _)| shown),
        Datum::Bytes(bytes) => {
            let lossy = String::from_utf8_lossy(bytes);
            let garbled = [
                lossy.to_string(),
                json::escaped(&lossy).into(),
                json::escaped(&lossy).replace('\u{fffd}', r"\ufffd"),
            ];
            let lossy = garbled
                .into_iter()
                .find(|it| str::from_utf8(bytes).is_err() && bytes.len() > 2 && text.contains(it));
            return lossy.or_else(|| text.contains("<memory at 0x").then(|| "<memory at …>".into()));
        }
        Datum::Null(column) if !all.contains(&&Datum::NullWord(column.clone())) => {
            let mut members = NULL_WORDS
                .iter()
                .flat_map(|word| [": ", ":"].map(|colon| format!("\"{column}\"{colon}\"{word}\"")));
            return members.find(|member| text.contains(member));
        }
        _ => None,
    };
    spoiled.map(str::to_owned)
}

pub fn is_a_zone_apart(left: Timestamp, right: Timestamp) -> bool {
    let gap = SignedDuration::from_secs((left.as_second() - right.as_second()).abs());
    !gap.is_zero() && gap <= WIDEST_OFFSET && gap.as_secs() % (15 * 60) == 0
}

/// The nearest double, printed in full, where it differs before the third decimal place.
fn rounded<'a>(exact: &str, all: &[&Datum], text: &'a str) -> Option<&'a str> {
    let exact = exact.trim_start_matches('-');
    let (whole, fraction) = exact.split_once('.').unwrap_or((exact, ""));
    // The result of a division has digits without end, and nobody misses the last of them.
    let kept = format!("{whole}.{:.2}", fraction);
    let kept = kept.trim_end_matches('0').trim_end_matches('.');
    let double: f64 = exact.parse().ok()?;
    if whole.len() < 14 || text.contains(kept) || double.to_string().starts_with(kept) {
        return None;
    }
    let mut numbers = NUMBER.find_iter(text).map(|it| it.as_str());
    numbers.find(|shown| shown.parse() == Ok(double) && !all.contains(&&Datum::Number(shown.to_string())))
}

fn midnight(date: Date) -> Option<Timestamp> {
    Some(date.to_zoned_datetime(TimeZone::UTC).ok()?.timestamp())
}

fn kind(datum: &Datum) -> &'static str {
    match datum {
        Datum::Number(_) => "a large number",
        Datum::Date(_) => "a date",
        Datum::Instant(_) => "a time with a zone",
        Datum::Bytes(_) => "binary data",
        Datum::Null(_) | Datum::NullWord(_) => "NULL",
    }
}

fn shown(datum: &Datum) -> String {
    match datum {
        Datum::Number(digits) => digits.clone(),
        Datum::Date(date) => date.to_string(),
        Datum::Instant(instant) => instant.to_string(),
        Datum::Bytes(bytes) => format!("the bytes {bytes:02x?}"),
        Datum::Null(column) | Datum::NullWord(column) => format!("NULL in `{column}`"),
    }
}

fn rank(site: &Site, context: &Context) -> Option<u8> {
    let is_worth_it = site.may_take_sql() || (!site.only_reads() && site.slot.role == Role::Other);
    (context.knowledge.target.database.is_some() && is_worth_it).then_some(1)
}

fn plan(site: &Site, _: &Context, _: &mut Unstructured) -> Vec<Program> {
    let values: Vec<String> = match site.may_take_sql() {
        true => (SAMPLES.iter().map(|(value, kind)| format!("SELECT '{value}'::{kind} AS v")))
            .chain(["SELECT NULL::text AS v".into()])
            .collect(),
        false => SAMPLES[..4].iter().map(|(value, _)| value.to_string()).collect(),
    };
    vec![site.trying(values.into_iter().map(Value::from))]
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_corruption_is_told_from_another_format() {
        let instant = Datum::Instant("2024-03-01T18:00:15Z".parse().unwrap());
        let number = |digits: &str| Datum::Number(digits.into());
        for (datum, spoiled, faithful) in [
            (number("9007199254740993"), "9007199254740992", "\"9007199254740993\""),
            (number("12345678901234567.89"), "1.2345678901234568e+16", "about 1.2e16"),
            (
                Datum::Date(Date::constant(2024, 3, 1)),
                "2024-02-29T15:00:00.000Z",
                "2024-03-01T00:00:00+09:00",
            ),
            (instant, "2024-03-02T03:00:15Z", "2024-03-02T03:00:15+09:00"),
            (Datum::Bytes(vec![0, 255, 128]), r"\u0000\ufffd\ufffd", "AP+A"),
            (Datum::Bytes(vec![1]), "<memory at 0x7f00>", r"b'\x01'"),
            (Datum::Null("note".into()), r#"{"note": "None"}"#, "{'note': None}"),
        ] {
            assert!(corruption(&datum, &[&datum], spoiled).is_some(), "{spoiled}");
            assert_eq!(corruption(&datum, &[&datum], faithful), None);
        }
        let average = number("3.3333333333333333333");
        assert_eq!(corruption(&average, &[&average], "3.3333333333333335"), None);
    }
}
