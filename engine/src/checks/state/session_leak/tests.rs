use std::time::Duration;

use regex::RegexSet;
use serde_json::{Value, json};

use super::judge;
use crate::checks::Examples;
use crate::checks::state::test_steps::{marked, says, texts};
use crate::model::program::{Action, Client, Closing, Step};
use crate::model::trace::{HttpReply, Outcome};
use crate::tactics::races::marks::mark;
use crate::target::case_builder::CaseBuilder;

fn causes(builder: &CaseBuilder) -> Vec<String> {
    judge(&builder.case()).into_iter().map(|violation| violation.cause).collect()
}

/// Two sessions call `echo` at once over HTTP.
fn overlapping(ids: [u8; 2], outcomes: [Outcome; 2], annotations: Value) -> CaseBuilder {
    let [first, second] = outcomes;
    let mut builder = CaseBuilder::default()
        .with_tool(json!({"name": "echo", "annotations": annotations}))
        .with_step(marked("echo", 0).in_parallel(), first)
        .with_step(marked("echo", 1).in_session(1), second);
    for (exchange, id) in builder.trace.exchanges.iter_mut().zip(ids) {
        exchange.id = mark(1, id.into(), 0).into();
        exchange.http = Some(HttpReply { status: Some(200), ..HttpReply::default() });
    }
    builder
}

pub fn examples() -> Examples {
    let promising = |description| read_elsewhere(described(description));
    Examples { fires: promising("A note, private to this session."), near_miss: promising("A note.") }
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
        let mut builder = overlapping([1, 2], [texts(&[0]), texts(&[1])], Value::Null);
        builder.trace.exchanges[1].strays.push(json!({"id": mark(1, id, 0), "result": {}}));
        causes(&builder).len()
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

fn read_elsewhere(builder: CaseBuilder) -> CaseBuilder {
    builder.with_step(Step::call("get", json!({})).in_session(1), texts(&[0]))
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
    let mut builder = read_elsewhere(described("A note."));
    builder.target.tenancy.private_tools = RegexSet::new(["^get$"]).unwrap();
    assert_eq!(causes(&builder), ["data is seen"]);
    for other_user in [true, false] {
        let mut opening = Step::from(Action::Open { client: Client::default() }).in_session(1);
        opening.http.other_user = other_user;
        let mut builder = read_elsewhere(described("A note.").with_step(opening, Outcome::Sent));
        builder.target.tenancy.has_other_user = true;
        assert_eq!(causes(&builder).len(), usize::from(other_user));
    }
}

#[test]
fn data_that_goes_with_another_session_is_destroyed() {
    let judged = |sightings, session| {
        let seen = |builder: CaseBuilder, _| builder.ending("get", json!({}), texts(&[0]));
        let builder = (0..sightings).fold(described("Private to this session."), seen);
        let departure = Step::from(Action::Close { close: Closing::Politely }).in_session(session);
        causes(&builder.with_step(departure, Outcome::Sent).ending("get", json!({}), says("")))
    };
    assert_eq!(judged(2, 1), ["data is destroyed"]);
    assert!(judged(1, 1).is_empty() && judged(2, 0).is_empty());
}
