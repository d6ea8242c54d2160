//! Edits for a string that was compared: whole, in part, or with its case folded.

use std::ops::Range;

use arbitrary::Unstructured;
use serde_json::json;

use super::edit::{Change, Confidence};
use crate::model::observation::Relation;
use crate::schema::{Mode, Schema};

/// A short operand may be found all over a leaf.
pub const MAX_PLACES: usize = 3;
/// Probes cut operands, at this many characters or more.
const CUT_OPERAND_LEN: usize = 128;

/// Characters that are not in `text` and, while they last, all differ, so that each can be traced.
pub fn filler(text: &str, length: usize) -> String {
    let unused: Vec<char> = ('a'..='z').chain('0'..='9').filter(|letter| !text.contains(*letter)).collect();
    unused.into_iter().chain(std::iter::repeat('x')).take(length).collect()
}

pub fn spliced(text: &str, place: Range<usize>, part: &str) -> String {
    [&text[..place.start], part, &text[place.end..]].concat()
}

/// Where in `text` the operand `seen` may have come from.
pub fn origins(text: &str, seen: &str) -> Vec<(Range<usize>, Confidence)> {
    let by_length = |least| if seen.len() >= least { Confidence::Sure } else { Confidence::Likely };
    let is_cut = seen.len() >= CUT_OPERAND_LEN && text.starts_with(seen);
    if is_cut || text == seen || (!text.is_ascii() && text.to_lowercase() == seen.to_lowercase()) {
        return vec![(0..text.len(), by_length(1))];
    }
    if seen.is_empty() {
        // A slice past the end, or the part after a final separator.
        return vec![(text.len()..text.len(), Confidence::Guess)];
    }
    // ASCII folding keeps offsets.
    let (folded, seen) = (text.to_ascii_lowercase(), seen.to_ascii_lowercase());
    let starts: Vec<usize> = folded.match_indices(&seen).map(|(start, _)| start).collect();
    let confidence = by_length(if starts.len() == 1 { 1 } else { 3 });
    // Prefer the last matches, since earlier edits have usually fixed the start of the text.
    starts.iter().rev().take(MAX_PLACES).map(|start| (*start..start + seen.len(), confidence)).collect()
}

pub fn changes(relation: Relation, seen: &str, wanted: &str, text: &str) -> Vec<Change> {
    let mut changes = Vec::new();
    for (place, confidence) in origins(text, seen) {
        let part = &text[place.clone()];
        let replacements = match relation {
            Relation::Equal if seen != wanted => vec![wanted.to_owned()],
            Relation::Order => vec![wanted.to_owned(), format!("{wanted}0")],
            // Overwriting keeps a length that was checked before; inserting keeps the rest.
            Relation::Prefix if !seen.starts_with(wanted) => {
                let overwritten = part.get(wanted.len()..).map(|rest| format!("{wanted}{rest}"));
                overwritten.into_iter().chain([format!("{wanted}{part}")]).collect()
            }
            Relation::Suffix if !seen.ends_with(wanted) => {
                let kept = part.len().checked_sub(wanted.len()).and_then(|end| part.get(..end));
                kept.into_iter().chain([part]).map(|kept| format!("{kept}{wanted}")).collect()
            }
            Relation::Contains if !seen.contains(wanted) => {
                vec![format!("{part}{wanted}{}", filler(text, 2))]
            }
            Relation::Matches if confidence == Confidence::Sure || text.is_empty() => {
                matching(wanted).into_iter().collect()
            }
            _ => Vec::new(),
        };
        // A whole leaf is one place, however long it is.
        let start = (place.len() < text.len() && !place.is_empty()).then_some(place.start);
        changes.extend(replacements.iter().enumerate().map(|(way, replacement)| {
            // Each longer slice of a leaf that was too short is a step of its own.
            let variant = (start, way, start.map(|_| seen.len()), place.is_empty());
            Change::new(spliced(text, place.clone(), replacement), confidence, variant)
        }));
    }
    changes
}

/// The plainest string that a regular expression matches.
fn matching(pattern: &str) -> Option<String> {
    thread_local! {
        static SAMPLES: std::cell::RefCell<std::collections::HashMap<String, Option<String>>> = Default::default();
    }
    const MAX_SAMPLES: usize = 1024;
    SAMPLES.with_borrow_mut(|samples| {
        // Compiling is dear, and a server may build its expressions from the input.
        if !samples.contains_key(pattern) && samples.len() < MAX_SAMPLES {
            let portable = pattern.replace("(?P<", "(?<").replace(r"\A", "^").replace(r"\Z", "$");
            let schema = Schema::lenient(&json!({"type": "string", "pattern": portable}));
            let sample = schema.generate(&mut Unstructured::new(&[]), Mode::Conform, &mut ()).ok();
            samples.insert(pattern.to_owned(), sample.and_then(|sample| sample.as_str().map(str::to_owned)));
        }
        samples.get(pattern)?.clone()
    })
}
