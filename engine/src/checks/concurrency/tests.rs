use std::time::Duration;

use regex::RegexSet;
use serde_json::{Value, json};

use super::judge;
use super::marks::mark;
use crate::checks::case_builder::CaseBuilder;
use crate::model::program::{Action, Client, Closing, Step};
use crate::model::trace::{HttpReply, Outcome};

fn says(text: impl ToString) -> Outcome {
    Outcome::Result(json!({"content": [{"type": "text", "text": text.to_string()}]}))
}

fn marked(tool: &str, number: usize) -> Step {
    Step::call(tool, json!({"text": mark(0, number, 0)}))
}

fn texts(numbers: &[usize]) -> Outcome {
    says(numbers.iter().map(|number| mark(0, *number, 0)).collect::<Vec<_>>().join(" "))
}

fn causes(built: &CaseBuilder) -> Vec<String> {
    judge(&built.case()).into_iter().map(|violation| violation.cause).collect()
}

/// Four writes, of which the middle two overlap.
fn four_writes(step: impl Fn(usize) -> Step, outcome: impl Fn(usize) -> Outcome) -> CaseBuilder {
    (0..4).fold(CaseBuilder::default(), |built, number| {
        built.with_step(Step { parallel: number == 1, ..step(number) }, outcome(number))
    })
}

#[test]
fn only_a_gap_in_the_middle_is_a_lost_write() {
    let listing = |numbers| {
        four_writes(|number| marked("add", number), |_| says("ok")).ending("list", json!({}), texts(numbers))
    };
    assert_eq!(causes(&listing(&[0, 2, 3])), [super::LOST_UPDATE]);
    for numbers in [&[0, 1, 2, 3][..], &[3], &[0, 1], &[2, 3], &[]] {
        assert!(causes(&listing(numbers)).is_empty(), "{numbers:?}");
    }
}

#[test]
fn a_refused_write_is_not_lost() {
    let outcome = |number| if number == 1 { Outcome::Error(json!({"message": "busy"})) } else { says("ok") };
    let built =
        four_writes(|number| marked("add", number), outcome).ending("list", json!({}), texts(&[0, 2, 3]));
    assert!(causes(&built).is_empty());
}

#[test]
fn a_keyed_write_is_lost_only_if_its_key_was_read() {
    let reading = |keys: &[usize]| {
        let set = |number| Step::call("set", json!({"key": mark(0, number, 1), "text": mark(0, number, 0)}));
        let built = keys.iter().fold(four_writes(set, |_| says("ok")), |built, &number| {
            let outcome = if number == 1 { says("no such key") } else { texts(&[number]) };
            built.ending("get", json!({"key": mark(0, number, 1)}), outcome)
        });
        causes(&built).len()
    };
    assert_eq!([reading(&[0, 1, 2, 3]), reading(&[0, 2, 3])], [1, 0]);
}

/// Four calls in turn with a wait among them, three at once, and two in turn.
fn counting(values: [i32; 9], waits: bool) -> usize {
    let built = values.into_iter().enumerate().fold(CaseBuilder::default(), |mut built, (index, value)| {
        if index == 3 && waits {
            built = built.with_step(Action::Wait { milliseconds: 30 }.into(), Outcome::Sent);
        }
        let step = Step { parallel: index == 4 || index == 5, ..Step::call("next", json!({})) };
        built.with_step(step, says(format!("version 2: {value}")))
    });
    causes(&built).len()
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

/// Two sessions call `echo` at once over HTTP.
fn overlapping(ids: [u8; 2], outcomes: [Outcome; 2], annotations: Value) -> CaseBuilder {
    let [first, second] = outcomes;
    let mut built = CaseBuilder::default()
        .with_tool(json!({"name": "echo", "annotations": annotations}))
        .with_step(marked("echo", 0).in_parallel(), first)
        .with_step(marked("echo", 1).in_session(1), second);
    for (exchange, id) in built.trace.exchanges.iter_mut().zip(ids) {
        exchange.id = mark(1, id.into(), 0).into();
        exchange.http = Some(HttpReply { status: Some(200), ..HttpReply::default() });
    }
    built
}

#[test]
fn a_reply_on_the_wrong_session_is_a_leak() {
    let silence = || Outcome::Silence(Duration::from_secs(5));
    let judged = |ids, outcomes| causes(&overlapping(ids, outcomes, Value::Null));
    assert_eq!(judged([1, 1], [silence(), texts(&[0])]), ["replies are routed by id alone"]);
    assert!(judged([1, 1], [texts(&[0]), texts(&[1])]).is_empty());
    // A plain hang, and a shared value that the other session set last.
    assert!(judged([1, 1], [silence(), texts(&[1])]).is_empty());
    assert!(judged([1, 1], [texts(&[0]), texts(&[0])]).is_empty());
}

#[test]
fn a_read_only_tool_must_not_answer_with_the_arguments_of_another() {
    let judged =
        |second| causes(&overlapping([1, 2], [texts(&[0]), texts(second)], json!({"readOnlyHint": true})));
    assert_eq!(judged(&[0]), ["overlapping calls share data"]);
    assert!(judged(&[0, 1]).is_empty());
}

#[test]
fn a_stray_response_is_a_leak_only_on_another_session() {
    let judged = |id| {
        let mut built = overlapping([1, 2], [texts(&[0]), texts(&[1])], Value::Null);
        built.trace.exchanges[1].strays.push(json!({"id": mark(1, id, 0), "result": {}}));
        causes(&built).len()
    };
    assert_eq!([judged(1), judged(2)], [1, 0]);
}

fn described(description: &str) -> CaseBuilder {
    let tool = |name| json!({"name": name, "description": description});
    CaseBuilder::default()
        .with_tool(tool("set"))
        .with_tool(tool("get"))
        .with_step(marked("set", 0), says("ok"))
}

fn read_elsewhere(built: CaseBuilder) -> CaseBuilder {
    built.with_step(Step::call("get", json!({})).in_session(1), texts(&[0]))
}

#[test]
fn shared_data_is_a_leak_only_where_privacy_is_promised() {
    for (description, leaks) in [
        ("A note, private to this session.", 1),
        ("Per-session scratch space, not shared with other clients.", 1),
        ("The cart of the current session.", 1),
        ("A note.", 0),
        ("A note from this session, visible to all clients.", 0),
        ("A note that is not private to this session.", 0),
        ("Saves the current session to disk.", 0),
    ] {
        assert_eq!(causes(&read_elsewhere(described(description))).len(), leaks, "{description}");
    }
}

#[test]
fn the_config_and_credentials_keep_sessions_apart_too() {
    let mut built = read_elsewhere(described("A note."));
    built.target.tenancy.private_tools = RegexSet::new(["^get$"]).unwrap();
    assert_eq!(causes(&built), ["data is seen"]);
    for other_user in [true, false] {
        let mut opening = Step::from(Action::Open { client: Client::default() }).in_session(1);
        opening.http.other_user = other_user;
        let mut built = read_elsewhere(described("A note.").with_step(opening, Outcome::Sent));
        built.target.tenancy.has_other_user = true;
        assert_eq!(causes(&built).len(), usize::from(other_user));
    }
}

#[test]
fn data_that_goes_with_another_session_is_destroyed() {
    let judged = |sightings, session| {
        let seen = |built: CaseBuilder, _| built.ending("get", json!({}), texts(&[0]));
        let built = (0..sightings).fold(described("Private to this session."), seen);
        let departure = Step::from(Action::Close { close: Closing::Politely }).in_session(session);
        causes(&built.with_step(departure, Outcome::Sent).ending("get", json!({}), says("")))
    };
    assert_eq!(judged(2, 1), ["data is destroyed"]);
    assert!(judged(1, 1).is_empty() && judged(2, 0).is_empty());
}
