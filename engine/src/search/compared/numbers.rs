//! Edits for a number that was compared: an argument, a length, digits in a string, or its characters' codes.

use serde_json::Value;

use super::edit::{Change, Confidence, Edit};
use super::texts::{MAX_PLACES, filler, spliced};
use crate::model::observation::Relation;
use crate::model::program::template::Directive;

/// Counters, lengths and flags are below this all the time.
const DISTINCTIVE: i128 = 32;
/// Longer values are written as repeats.
const MAX_LITERAL_LEN: usize = 512;
const MAX_ITEMS: usize = 32;
const MAX_REPEATS: usize = 1 << 17;
const SEPARATORS: &str = ",:;/.-_| \n";

fn integer(value: &Value) -> Option<i128> {
    let whole = value.as_f64().filter(|real| real.fract() == 0.0 && real.abs() < 1e18);
    value.as_number()?.as_i128().or(whole.map(|real| real as i128))
}

fn from_integer(number: i128) -> Option<Value> {
    serde_json::Number::from_i128(number).map(Value::Number)
}

/// The values that would turn the comparison the other way, or put it on its edge.
fn targets(relation: Relation, seen: i128, wanted: i128) -> Vec<i128> {
    match (relation, (wanted - seen).signum()) {
        (Relation::Equal, 0) => Vec::new(),
        (Relation::Equal, _) => vec![wanted],
        (_, 0) => vec![wanted - 1, wanted + 1],
        (_, beyond) => vec![wanted + beyond, wanted],
    }
}

pub fn changes(relation: Relation, seen: &Value, wanted: &Value, leaf: &Value) -> Vec<Change> {
    let (Some(from), Some(to)) = (integer(seen), integer(wanted)) else {
        return real_changes(relation, seen, wanted, leaf);
    };
    let confidence = if from.abs() >= DISTINCTIVE { Confidence::Sure } else { Confidence::Likely };
    let mut changes = Vec::new();
    for target in targets(relation, from, to) {
        let mut add = |value: Option<Value>, confidence, way: &str, start: usize| {
            changes.extend(value.map(|value| Change::new(value, confidence, (target - to, way, start))));
        };
        let lengths = usize::try_from(from).ok().zip(usize::try_from(target).ok());
        match leaf {
            Value::Number(_) => match integer(leaf) {
                Some(number) if number == from => add(from_integer(target), confidence, "same", 0),
                // The code may have added something to it, or masked it.
                Some(number) => {
                    add(
                        from_integer(number ^ from ^ target).filter(|_| target == to),
                        Confidence::Guess,
                        "xor",
                        0,
                    );
                    add(from_integer(number + target - from), Confidence::Guess, "offset", 0);
                }
                None => {}
            },
            Value::Array(items) => {
                let length = lengths.filter(|(from, _)| *from == items.len()).map(|(_, length)| length);
                add(length.and_then(|length| resized_list(items, length)), Confidence::Likely, "length", 0);
            }
            Value::String(text) => {
                if let Some((from, length)) = lengths {
                    if from == text.len() || from == text.chars().count() {
                        add(resized(text, length), Confidence::Likely, "length", 0);
                    }
                    add(with_parts(text, from, length), Confidence::Guess, "parts", 0);
                }
                if let Some(place) = digits_of(from, text) {
                    add(Some(spliced(text, place, &target.to_string()).into()), confidence, "digits", 0);
                }
                if let Some((seen, wanted)) = as_characters(relation, from, target) {
                    // Parsers compare every character with their own punctuation, so such comparisons are
                    // ignored.
                    // In compiled code, though, this is the only way in which punctuation is asked for.
                    let is_wanted = seen.len() > 1 || is_word(&wanted) || relation == Relation::Machine;
                    let cap = if is_wanted { Confidence::Sure } else { Confidence::Guess };
                    // A loop over characters is at one of these places. Codes are exact, so case counts.
                    for (start, _) in text.rmatch_indices(&seen).take(MAX_PLACES) {
                        let edited = spliced(text, start..start + seen.len(), &wanted);
                        add(Some(edited.into()), cap, "codes", start);
                    }
                }
            }
            _ => {}
        }
    }
    changes
}

fn real_changes(relation: Relation, seen: &Value, wanted: &Value, leaf: &Value) -> Vec<Change> {
    let (Some(from), Some(to), Some(number)) = (seen.as_f64(), wanted.as_f64(), leaf.as_f64()) else {
        return Vec::new();
    };
    if number != from {
        return vec![Change::new(number + to - from, Confidence::Guess, "offset")];
    }
    let beyond = if to > from { to.next_up() } else { to.next_down() };
    let beyond = (relation != Relation::Equal).then(|| Change::new(beyond, Confidence::Sure, "beyond"));
    beyond.into_iter().chain([Change::new(wanted.clone(), Confidence::Sure, "same")]).collect()
}

/// A guess moved the operand from `edit.seen` to `now`. If the code is linear, this hits what was wanted.
pub fn extrapolated(edit: &Edit, now: &Value) -> Option<Edit> {
    let (before, tried) = (edit.origin?, edit.value.as_f64()?);
    let (seen, wanted, now) = (edit.seen.as_f64()?, edit.wanted.as_f64()?, now.as_f64()?);
    let solution = before + (wanted - seen) * (tried - before) / (now - seen);
    let value = if edit.value.is_f64() { solution.into() } else { from_integer(solution.round() as i128)? };
    (solution.is_finite() && value != edit.value).then(|| Edit {
        value,
        origin: None,
        confidence: Confidence::Sure,
        ..edit.clone()
    })
}

fn resized(text: &str, length: usize) -> Option<Value> {
    match length.checked_sub(text.chars().count()) {
        None => Some(text.chars().take(length).collect::<String>().into()),
        Some(missing) if length <= MAX_LITERAL_LEN => Some(format!("{text}{}", filler(text, missing)).into()),
        Some(times) => {
            let padding = Directive::Repeat { of: "x".into(), times }.into();
            (length <= MAX_REPEATS).then(|| Directive::Join(vec![text.into(), padding]).into())
        }
    }
}

fn resized_list(items: &[Value], length: usize) -> Option<Value> {
    let item = items.first().cloned().unwrap_or_else(|| filler("", 3).into());
    if length <= MAX_ITEMS {
        // Numbers that differ can be told apart in the next comparison.
        let added = (1..)
            .map(|offset| item.as_i64().map_or(item.clone(), |number| number.wrapping_add(offset).into()));
        return Some(items.iter().cloned().chain(added).take(length).collect());
    }
    (length <= MAX_REPEATS).then(|| Directive::Repeat { of: vec![item].into(), times: length }.into())
}

/// For a string that some separator splits into `count` parts: one with `wanted` parts.
fn with_parts(text: &str, count: usize, wanted: usize) -> Option<Value> {
    if count < 2 || wanted > MAX_ITEMS {
        return None;
    }
    let separator = SEPARATORS.chars().find(|separator| text.split(*separator).count() == count)?;
    // Numbers, in case a part is parsed, and large enough to be traced with confidence.
    let parts = text.split(separator).map(str::to_owned).chain((741..).map(|number: u32| number.to_string()));
    Some(parts.take(wanted).collect::<Vec<_>>().join(&separator.to_string()).into())
}

/// The run of digits that parses as `number`.
fn digits_of(number: i128, text: &str) -> Option<std::ops::Range<usize>> {
    let mut start = 0;
    for run in text.as_bytes().chunk_by(|a, b| a.is_ascii_digit() == b.is_ascii_digit()) {
        let end = start + run.len();
        if run[0].is_ascii_digit() && text[start..end].parse() == Ok(number.abs()) {
            let has_sign = number < 0 && text[..start].ends_with('-');
            return Some(start - usize::from(has_sign)..end);
        }
        start = end;
    }
    None
}

/// Both numbers as text: one character's code, or in compiled code up to eight bytes loaded as one word.
fn as_characters(relation: Relation, seen: i128, wanted: i128) -> Option<(String, String)> {
    let text = |word: i128| {
        let bytes = u64::try_from(word).ok()?.to_le_bytes();
        let length = bytes.iter().rposition(|byte| *byte != 0)? + 1;
        let is_text = bytes[..length].iter().all(|byte| (b' '..=b'~').contains(byte));
        (is_text && (length == 1 || relation == Relation::Machine))
            .then(|| String::from_utf8_lossy(&bytes[..length]).into_owned())
    };
    text(seen).zip(text(wanted))
}

fn is_word(text: &str) -> bool {
    text.bytes().all(|byte| byte.is_ascii_alphanumeric())
}
