use serde_json::json;

use super::judge;
use crate::checks::Examples;
use crate::checks::state::test_steps::{marked, says, texts};
use crate::model::program::{Action, Step};
use crate::model::trace::Outcome;
use crate::tactics::races::marks::mark;
use crate::target::case_builder::CaseBuilder;

fn causes(builder: &CaseBuilder) -> Vec<String> {
    judge(&builder.case()).into_iter().map(|violation| violation.cause).collect()
}

/// Four writes, of which the middle two overlap.
fn four_writes(step: impl Fn(usize) -> Step, outcome: impl Fn(usize) -> Outcome) -> CaseBuilder {
    (0..4).fold(CaseBuilder::default(), |builder, number| {
        builder.with_step(Step { parallel: number == 1, ..step(number) }, outcome(number))
    })
}

fn listing(numbers: &[usize]) -> CaseBuilder {
    four_writes(|number| marked("add", number), |_| says("ok")).ending("list", json!({}), texts(numbers))
}

pub fn examples() -> Examples {
    Examples { fires: listing(&[0, 2, 3]), near_miss: listing(&[2, 3]) }
}

#[test]
fn only_a_gap_in_the_middle_is_a_lost_write() {
    assert_eq!(causes(&listing(&[0, 2, 3])), [super::LOST_UPDATE]);
    for numbers in [&[0, 1, 2, 3][..], &[3], &[0, 1], &[2, 3], &[]] {
        assert!(causes(&listing(numbers)).is_empty(), "{numbers:?}");
    }
}

#[test]
fn a_refused_write_is_not_lost() {
    let outcome = |number| if number == 1 { Outcome::Error(json!({"message": "busy"})) } else { says("ok") };
    let builder =
        four_writes(|number| marked("add", number), outcome).ending("list", json!({}), texts(&[0, 2, 3]));
    assert!(causes(&builder).is_empty());
}

#[test]
fn a_keyed_write_is_lost_only_if_its_key_was_read() {
    let reading = |keys: &[usize]| {
        let set = |number| Step::call("set", json!({"key": mark(0, number, 1), "text": mark(0, number, 0)}));
        let builder = keys.iter().fold(four_writes(set, |_| says("ok")), |builder, &number| {
            let outcome = if number == 1 { says("no such key") } else { texts(&[number]) };
            builder.ending("get", json!({"key": mark(0, number, 1)}), outcome)
        });
        causes(&builder).len()
    };
    assert_eq!([reading(&[0, 1, 2, 3]), reading(&[0, 2, 3])], [1, 0]);
}

/// Four calls in turn with a wait among them, three at once, and two in turn.
fn counting(values: [i32; 9], waits: bool) -> usize {
    let builder =
        values.into_iter().enumerate().fold(CaseBuilder::default(), |mut builder, (index, value)| {
            if index == 3 && waits {
                builder = builder.with_step(Action::Wait { milliseconds: 30 }.into(), Outcome::Sent);
            }
            let step = Step { parallel: index == 4 || index == 5, ..Step::call("next", json!({})) };
            builder.with_step(step, says(format!("version 2: {value}")))
        });
    causes(&builder).len()
}

#[test]
fn a_count_that_falls_behind_is_a_lost_update() {
    assert_eq!(counting([1, 2, 3, 4, 5, 5, 6, 7, 8], true), 1);
    assert_eq!(counting([90, 80, 70, 60, 50, 50, 50, 40, 30], true), 1);
}

#[test]
fn a_locked_count_a_limit_and_a_clock_are_not() {
    assert_eq!(counting([1, 2, 3, 4, 7, 5, 6, 8, 9], true), 0);
    assert_eq!(counting([1, 2, 3, 4, 5, 5, 5, 5, 5], true), 0);
    assert_eq!(counting([1, 2, 3, 34, 35, 35, 35, 36, 37], true), 0);
    assert_eq!(counting([1, 2, 3, 4, 5, 5, 5, 6, 7], false), 0);
}
