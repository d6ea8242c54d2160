//! Words that exist nowhere else, so that a reply which holds one shows which call it came from.
//!
//! They are lower-case letters alone: that passes most validation, survives escaping, and adds no number to a
//! reply. The marks of one series sort in the order of their calls, so a sorted page cannot skip the middle.

use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;

use crate::base::json;

const PREFIX: &str = "wfm";

static MARK: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(&format!("{PREFIX}[a-z]{{7}}")).expect("a valid pattern"));

/// The mark for one place in one call of a series.
pub fn mark(series: u32, call: usize, place: usize) -> String {
    let letters = |number: usize, count: u32| {
        (0..count).rev().map(move |digit| char::from(b'a' + (number / 26_usize.pow(digit) % 26) as u8))
    };
    PREFIX
        .chars()
        .chain(letters(series as usize, 4))
        .chain(letters(call, 2))
        .chain(letters(place, 1))
        .collect()
}

/// Far cheaper than [`find`], and false only if that would find none.
pub fn may_be_in(value: &Value) -> bool {
    json::mentions(value, PREFIX)
}

pub fn find(value: &Value) -> Vec<String> {
    let mut marks = Vec::new();
    if !may_be_in(value) {
        return marks;
    }
    json::visit(value, &mut |_, node| {
        marks.extend(MARK.find(node.as_str().unwrap_or_default()).map(|found| found.as_str().to_owned()));
    });
    marks
}
