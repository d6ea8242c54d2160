//! Words that exist nowhere else, so that a reply which holds one shows which call it came from.
//!
//! They are lower-case letters alone: that passes most validation, survives escaping, and adds no number to a
//! reply. The marks of one series sort in the order of their calls, so a sorted page cannot skip the middle.

use std::sync::LazyLock;

use arbitrary::Unstructured;
use regex::Regex;
use serde_json::Value;

use crate::base::json;

pub const PREFIX: &str = crate::target::marker::MARK_PREFIX;
/// How many places of one call can have marks of their own.
pub const PLACES: usize = 26;
/// How the marks of series 0 begin.
const BLANK: &str = "wfmaaaaaa";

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

/// Every mark of a text, where [`find`] takes only the first.
pub fn all(text: &str) -> Vec<String> {
    MARK.find_iter(text).map(|found| found.as_str().to_owned()).collect()
}

pub fn all_in(value: &Value) -> Vec<String> {
    if may_be_in(value) { all(&value.to_string()) } else { Vec::new() }
}

/// What the marks of one call have in common.
pub fn stem(mark: &str) -> &str {
    &mark[..BLANK.len()]
}

/// The text with each mark reduced to its place, so that two calls of one pattern are equal.
pub fn blanked(text: &str) -> String {
    MARK.replace_all(text, |mark: &regex::Captures| format!("{BLANK}{}", &mark[0][BLANK.len()..]))
        .into_owned()
}

/// Stands for a mark in the pattern of a call.
pub fn blank(place: usize) -> String {
    mark(0, 0, place)
}

pub fn has_blank(value: &Value) -> bool {
    json::mentions(value, BLANK)
}

pub fn fill_blanks(value: &mut Value, series: u32, call: usize) {
    let mark = mark(series, call, 0);
    json::edit_strings(value, &mut |text| *text = text.replace(BLANK, stem(&mark)));
}

/// Any series but that of the blanks.
pub fn series(u: &mut Unstructured) -> u32 {
    u.int_in_range(1..=26_u32.pow(4) - 1).unwrap_or(1)
}
