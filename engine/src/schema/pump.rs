//! Texts that may be slow to match. A long run of one thing that goes wrong at the very end makes a backtracking
//! regular expression try every way of splitting it, and every place to start.

use regex_syntax::hir::{Hir, HirKind};

use super::pattern::{plain_sample, syntax_of};

const LONGEST_START: usize = 500;
const LONGEST_UNIT: usize = 64;
const MOST_OF_A_PATTERN: usize = 8;
/// A repetition with a lower bound than this cannot take long.
const MANY: u32 = 100;

/// A text is its start, its unit many times over, and [`Pump::ENDING`].
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Pump {
    pub start: String,
    pub unit: String,
}

impl Pump {
    /// Punctuation, and then a character that `.` does not match.
    pub const ENDING: &str = "!\n!";

    pub fn new(start: &str, unit: &str) -> Self {
        Self { start: start.into(), unit: unit.into() }
    }

    /// Those that lead up to each repetition of a regular expression, and then feed it.
    pub fn all_of(pattern: &str) -> Vec<Self> {
        let Some(syntax) = syntax_of(pattern) else { return Vec::new() };
        let mut found = Vec::new();
        collect(&syntax, "", syntax.properties().look_set_prefix().contains_anchor(), &mut found);
        found
    }
}

/// `start` is a text that brings the matcher to `syntax`.
fn collect(syntax: &Hir, start: &str, is_anchored: bool, found: &mut Vec<Pump>) {
    if start.len() > LONGEST_START {
        return;
    }
    match syntax.kind() {
        HirKind::Capture(capture) => collect(&capture.sub, start, is_anchored, found),
        HirKind::Alternation(branches) => {
            branches.iter().for_each(|it| collect(it, start, is_anchored, found))
        }
        HirKind::Concat(parts) => {
            let mut start = start.to_owned();
            for part in parts {
                collect(part, &start, is_anchored, found);
                start += &plain_sample(part, 0).unwrap_or_default();
            }
        }
        HirKind::Repetition(repetition) => {
            collect(&repetition.sub, start, is_anchored, found);
            if repetition.max.is_none_or(|most| most >= MANY) {
                let feeding = plain_sample(&repetition.sub, 1).map(|unit| Pump::new(start, &unit));
                // Many openings that are never closed: the search reads to the end from each.
                let reopening = (!is_anchored).then(|| Pump::new("", start));
                for pump in reopening.into_iter().chain(feeding) {
                    if (1..=LONGEST_UNIT).contains(&pump.unit.len())
                        && !found.contains(&pump)
                        && found.len() < MOST_OF_A_PATTERN
                    {
                        found.push(pump);
                    }
                }
            }
        }
        _ => {}
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pump_passes_what_comes_before_the_repetition() {
        assert_eq!(Pump::all_of(r"^id:(7+-?)+$"), [Pump::new("id:", "7"), Pump::new("id:", "7-")]);
        assert!(Pump::all_of(r"<!--[\s\S]*?-->").contains(&Pump::new("", "<!--")));
        assert_eq!(Pump::all_of(r"\s+$"), [Pump::new("", " ")]);
        assert_eq!([Pump::all_of(r"^\d{4}-\d\d?$"), Pump::all_of("(")], [[], []]);
    }
}
