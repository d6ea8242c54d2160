//! Strings and numbers that fit their constraints, with a preference for those that a handler will accept.

use arbitrary::Unstructured;
use fastrand::Rng;
use serde_json::Value;

use super::dice::Dice;
use super::fuel::Fuel;
use super::pattern::Style;
use super::samples;
use super::shape::{Numbers, Strings};
use super::slot::Slot;
use crate::lexicon::role::Role;

const PATTERN_ATTEMPTS: usize = 96;
const MAX_BOUNDARY_LENGTH: usize = 4096;

pub fn string(strings: &Strings, slot: &Slot, u: &mut Unstructured, fuel: &mut Fuel) -> Option<String> {
    let offered: Vec<&str> =
        slot.examples.iter().filter_map(Value::as_str).filter(|text| !text.is_empty()).collect();
    let stock = samples::texts_for(slot);
    // Free text in these roles would be run, or looked up.
    let is_free = !matches!(slot.role, Role::Command | Role::Sql | Role::Host | Role::Url | Role::Delay);
    let drawn = match u.below(16) {
        0..=4 => u.pick(&offered).or_else(|| u.pick(stock)).map(|text| text.to_string()),
        5..=8 => u.pick(stock).or_else(|| u.pick(samples::WORDS)).map(|text| text.to_string()),
        _ if !is_free => None,
        9..=11 if !strings.patterns.is_empty() => from_pattern(strings, u, fuel),
        9 | 10 => u.pick(samples::WORDS).map(|text| text.to_string()),
        11 | 12 => Some((0..=u.below(8)).map(|_| char::from(b'a' + u.below(26) as u8)).collect()),
        13 | 14 => u.pick(samples::ODD_TEXTS).map(|text| text.to_string()),
        _ => Some("a".repeat(u.among([strings.min_length, strings.max_length.min(MAX_BOUNDARY_LENGTH)]))),
    };
    let usual = offered.iter().chain(stock).map(|text| text.to_string());
    drawn.into_iter().chain(usual).find(|text| strings.admits(text)).or_else(|| {
        let word = u.pick(samples::WORDS)?.chars();
        let length = word.clone().count().clamp(strings.min_length, strings.max_length);
        let resized: String = word.cycle().take(length).collect();
        if strings.admits(&resized) { Some(resized) } else { from_pattern(strings, u, fuel) }
    })
}

pub fn from_pattern(strings: &Strings, u: &mut Unstructured, fuel: &mut Fuel) -> Option<String> {
    let mut rng = Rng::with_seed(u.below(1 << 16) as u64);
    let least = strings.min_length;
    (0..PATTERN_ATTEMPTS).find_map(|attempt| {
        let repeats = match attempt % 4 {
            0 => 1..=4,
            1 => least..=least,
            2 => 0..=least.max(1),
            _ => 0..=12,
        };
        let pattern = rng.choice(&strings.patterns)?;
        let mut text = pattern.sample(&mut rng, &Style { repeats, plain: attempt < 8 }, fuel)?;
        // A pattern need not be anchored, so more text may follow it: another pattern's, or padding.
        if strings.patterns.len() > 1 && rng.bool() {
            let style = Style { repeats: 0..=2, plain: true };
            text += &rng.choice(&strings.patterns)?.sample(&mut rng, &style, fuel)?;
        }
        text += &"a".repeat(least.saturating_sub(text.chars().count()));
        fuel.burn(text.len())?;
        strings.admits(&text).then_some(text)
    })
}

pub fn number(numbers: &Numbers, slot: &Slot, u: &mut Unstructured) -> Option<Value> {
    let offered: Vec<f64> = slot.examples.iter().filter_map(Value::as_f64).collect();
    let stock = samples::numbers_for(slot);
    let wanted = match u.below(16) {
        _ if slot.role == Role::Delay => tiny_delay(slot, u),
        0..=5 => *u.pick(&offered).or_else(|| u.pick(stock)).or_else(|| u.pick(samples::SMALL_NUMBERS))?,
        6..=9 => *u.pick(samples::SMALL_NUMBERS)?,
        10..=12 if (numbers.maximum - numbers.minimum) < 1e12 => {
            numbers.minimum + (numbers.maximum - numbers.minimum) * u.below(256) as f64 / 256.0
        }
        10 | 11 => u.below(256) as f64 - 32.0,
        12 => u.below(4096) as f64 / 16.0,
        13 if numbers.minimum > f64::MIN => numbers.minimum,
        14 if numbers.maximum < f64::MAX => numbers.maximum,
        _ => *u.pick(samples::ODD_NUMBERS)?,
    };
    nearest(numbers, wanted).or_else(|| nearest(numbers, 0.0)).map(json_number)
}

/// A time limit has to leave room for the work. Any other wait is as short as can be.
fn tiny_delay(slot: &Slot, u: &mut Unstructured) -> f64 {
    match (slot.is_time_limit(), slot.counts_milliseconds()) {
        (true, true) => 500.0,
        (true, false) => 1.0,
        (false, true) => u.among([0.0, 1.0, 10.0]),
        (false, false) => u.among([0.0, 0.001, 0.01]),
    }
}

fn nearest(numbers: &Numbers, wanted: f64) -> Option<f64> {
    let Numbers { minimum, maximum, .. } = *numbers;
    let mut wanted = wanted.clamp(minimum, maximum);
    // The nearest number to an exclusive bound of zero is too tiny to be of use to a handler.
    if wanted.is_subnormal() && (wanted == minimum || wanted == maximum) {
        wanted = (wanted.signum() * 0.01).clamp(minimum, maximum);
    }
    let step = numbers.multiple_of.iter().copied().reduce(f64::max).or(numbers.integer.then_some(1.0));
    let Some(step) = step else { return Some(wanted) };
    let multiples = (0..64).flat_map(|distance| [distance, -distance]).map(|offset| {
        let multiple = ((wanted / step).round() + f64::from(offset)) * step;
        // Drops the noise of binary fractions: 3 × 0.1 must be 0.3.
        format!("{multiple:.12}").parse().unwrap_or(multiple)
    });
    multiples.into_iter().find(|number| numbers.admits(*number))
}

/// Whole numbers are written without a fraction, which typed servers would refuse.
pub fn json_number(number: f64) -> Value {
    match number {
        _ if number.fract() != 0.0 => number.into(),
        _ if number.abs() < i64::MAX as f64 => (number as i64).into(),
        _ if (0.0..u64::MAX as f64).contains(&number) => (number as u64).into(),
        _ => number.into(),
    }
}
