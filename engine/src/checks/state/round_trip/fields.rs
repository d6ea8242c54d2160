//! Numbers, booleans, dates and lists that read back changed, under the name that they were written with.
//!
//! A field may be a sum, or be clamped or rounded on purpose. So ordinary values must first have come back as they
//! were, and the evidence is one of the usual ways to lose a value.

use jiff::Timestamp;
use jiff::civil::Date;
use serde_json::{Value, json};

use crate::base::text::has_word;
use crate::checks::state::history::{Call, Write};
use crate::lexicon::purpose::Verb;
use crate::model::violation::{Check, Severity, Violation};
use crate::schema::{Kind, Role, Slot};
use crate::tactics::races::marks;
use crate::tactics::records::SAMPLE_DAY;
use crate::tactics::records::meaning::{is_at_the_top, is_count, is_date, is_id};
use crate::tactics::records::reading::field;

pub fn judge(write: &Write) -> Option<Violation> {
    let (tool, sent) = (write.call.tool, &write.call.exchange.sent);
    let slots =
        tool.input().slots().iter().filter(|slot| is_at_the_top(slot) && !slot.closed && !is_id(slot));
    let mut values =
        slots.filter_map(|slot| Some((slot, sent.get(&slot.name).filter(|it| is_easily_lost(slot, it))?)));
    values.find_map(|(slot, value)| {
        let read = write.after.first().filter(|read| write.is_sound() && !read.reads_a_log())?;
        let shown = read_back(write, read, slot)?;
        let mirrors = |earlier: &Write| {
            let (read, value) = (
                earlier.after.first().filter(|it| it.is_twin_of(read))?,
                earlier.call.exchange.sent.get(&slot.name)?,
            );
            let is_faithful = earlier.is_sound() && is_same(value, &read_back(earlier, read, slot)?);
            is_faithful.then(|| (earlier.call.index, value.clone()))
        };
        let earlier = write.earlier().take_while(|it| it.call.varies(write.call, &slot.pointer));
        let controls: Vec<(usize, Value)> = earlier.filter_map(|it| mirrors(&it)).take(2).collect();
        let mirrored: Vec<&Value> = controls.iter().map(|(_, value)| value).collect();
        if is_same(value, &shown) || !is_lost(write.call, slot, value, &shown, &mirrored) {
            return None;
        }
        let message =
            format!("`{}` written with {} reads back changed from {}", slot.name, tool.name, read.tool.name);
        let start = controls.last().map_or(write.call.index, |(index, _)| *index);
        let violation = Violation::new(Check::RoundTrip, read.index, &tool.name, &slot.name, message);
        let details = format!("written: {value}\nread:    {shown}");
        Some(violation.with_severity(Severity::Medium).with_details(details).resting_on(start..=read.index))
    })
}

fn is_easily_lost(slot: &Slot, value: &Value) -> bool {
    match value {
        Value::Bool(flag) => !flag,
        Value::Number(number) => {
            number.as_f64().is_some_and(|it| it == 0.0 || (it > 1.0 && it.fract() != 0.0))
        }
        Value::Array(items) => items.is_empty() || marks::all_in(value).len() > items.len(),
        value => is_date(slot) && value.as_str().is_some_and(|it| it.starts_with(SAMPLE_DAY)),
    }
}

fn read_back(write: &Write, read: &Call, slot: &Slot) -> Option<Value> {
    field(&write.record_in(read)?, &slot.name)
}

fn as_number(value: &Value) -> Option<f64> {
    value.as_f64().or_else(|| value.as_str()?.parse().ok())
}

fn is_same(written: &Value, shown: &Value) -> bool {
    let is_word =
        |words: [&str; 3]| words.iter().any(|it| crate::base::json::as_text(shown).eq_ignore_ascii_case(it));
    match (written, shown) {
        (Value::Bool(true), _) => is_word(["true", "yes", "1"]),
        (Value::Number(number), _) => number.as_f64() == as_number(shown),
        (Value::Array(written), Value::Array(shown)) => {
            written.len() == shown.len() && written.iter().all(|it| shown.contains(it))
        }
        _ => written == shown,
    }
}

/// `mirrored` are the values that came back as they were, the latest first.
fn is_lost(write: &Call, slot: &Slot, value: &Value, shown: &Value, mirrored: &[&Value]) -> bool {
    let is_mirror = matches!(mirrored, [first, second] if first != second);
    let is_ignored = mirrored.first().is_some_and(|last| is_same(last, shown));
    // To an update, its default may mean "leave it as it is".
    if write.tool.verb() != Some(Verb::Create)
        && write.tool.input_schema()["properties"][&slot.name]["default"] == *value
    {
        return false;
    }
    let says = |words: &[&str]| has_word(&slot.description, words);
    match value {
        Value::Bool(_) => mirrored.first().is_some_and(|last| **last == true) && is_ignored,
        Value::Number(number) if number.as_f64() == Some(0.0) => {
            let has_a_range =
                slot.description.contains(|it: char| it.is_ascii_digit()) || says(&["zero", "positive"]);
            // The least that makes sense is often 1.
            is_mirror
                && !has_a_range
                && slot.role == Role::Other
                && as_number(shown).is_some_and(|it| it > 1.0)
        }
        Value::Number(number) => {
            let is_whole = slot.kind == Kind::Integer
                || is_count(slot)
                || slot.role != Role::Other
                || says(&["integer", "whole", "number"]);
            let cut = number
                .as_f64()
                .zip(shown.as_f64())
                .filter(|(exact, shown)| (exact.floor()..exact - 0.009).contains(shown));
            // Rounding to the nearest is a choice. Cutting off what would round up is not.
            let is_cut = |(exact, _): (f64, f64)| {
                exact.fract() > 0.95 && ((exact * 100.0).round() - exact * 100.0).abs() < 1e-6
            };
            is_mirror && !is_whole && cut.is_some_and(is_cut)
        }
        Value::Array(items) if items.is_empty() => {
            let replaces = is_mirror && write.tool.verb() == Some(Verb::Update) && !says(&["empty"]);
            is_mirror && *shown == json!([""]) || replaces && is_ignored
        }
        Value::Array(items) => {
            let is_split = shown.as_array().is_some_and(|shown| shown.len() > items.len());
            is_mirror && is_split && marks::all_in(shown) == marks::all_in(value) && !says(&["comma"])
        }
        _ => {
            value.as_str().zip(shown.as_str()).is_some_and(|(written, shown)| is_another_time(written, shown))
        }
    }
}

fn is_another_time(written: &str, shown: &str) -> bool {
    if let (Ok(written), Ok(shown)) = (written.parse::<Timestamp>(), shown.parse::<Timestamp>()) {
        return super::typed_values::is_a_zone_apart(written, shown);
    }
    let day = |text: &str| text.get(..10)?.parse::<Date>().ok();
    let is_swapped = |written: Date, shown: Date| {
        written != shown
            && (written.year(), written.day(), written.month()) == (shown.year(), shown.month(), shown.day())
    };
    let days = day(written).filter(|_| written.len() == 10).zip(day(shown));
    days.is_some_and(|(written, shown)| {
        written.yesterday().is_ok_and(|it| it == shown) || is_swapped(written, shown)
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::checks::state::history::History;
    use crate::checks::state::test_steps::{by_id, on_records};

    /// Whether updates of a field to these values, each read back as the value beside it, are reported.
    fn fires(name: &str, kind: &str, values: &[(Value, Value)]) -> bool {
        let update = json!({"name": "update", "inputSchema": {"properties": {name: {"type": kind}}}});
        let built = values.iter().fold(on_records(&["get"]).with_tool(update), |built, (written, shown)| {
            let built = built.saying("update", json!({"id": by_id(0)["id"], name: written}), "ok");
            built.saying("get", by_id(0), &json!({name: shown}).to_string())
        });
        History::of(&built.case()).writes().any(|write| judge(&write).is_some())
    }

    #[test]
    fn a_number_is_lost_only_in_a_field_that_mirrors_it() {
        let numbers =
            |pairs: [(f64, f64); 3]| fires("rate", "number", &pairs.map(|(a, b)| (json!(a), json!(b))));
        assert!(numbers([(4.0, 4.0), (2.0, 2.0), (0.0, 2.0)]));
        assert!(numbers([(4.0, 4.0), (2.0, 2.0), (19.99, 19.98)]));
        assert!(!numbers([(4.0, 4.0), (2.0, 2.0), (19.99, 20.0)]));
        assert!(!numbers([(4.0, 4.0), (2.0, 6.0), (0.0, 6.0)]));
    }

    #[test]
    fn flags_and_times_may_be_spelled_otherwise() {
        let flag = |shown| fires("done", "boolean", &[(json!(true), json!(1)), (json!(false), shown)]);
        assert!(flag(json!(1)) && !flag(json!(0)));
        let time = |shown| fires("due", "string", &[(json!("2031-03-01T23:30:15+05:30"), json!(shown))]);
        assert!(time("2031-03-01T23:30:15Z") && !time("2031-03-01T18:00:15Z"));
    }
}
