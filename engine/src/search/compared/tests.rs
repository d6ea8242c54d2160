//! The tactic against pretend servers, which are closures that make comparisons.

use arbitrary::Unstructured;
use serde_json::{Value, json};

use super::*;
use crate::model::api::ApiReply;
use crate::model::observation::Comparison;
use crate::model::observation::Relation::{self, *};
use crate::target::case_builder::CaseBuilder;

#[derive(Default)]
struct Server {
    comparisons: Vec<Comparison>,
    /// The conditions that held.
    passed: Vec<u32>,
}

impl Server {
    fn check(&mut self, site: u32, relation: Relation, subject: Value, other: Value, holds: bool) -> bool {
        if holds {
            self.passed.push(site);
        }
        if !holds || relation != Equal {
            self.comparisons.push(Comparison { site, relation, subject, others: vec![other] });
        }
        holds
    }

    fn equal(&mut self, site: u32, subject: impl Into<Value>, other: impl Into<Value>) -> bool {
        let (subject, other) = (subject.into(), other.into());
        let holds = subject == other;
        self.check(site, Equal, subject, other, holds)
    }
}

fn text<'a>(arguments: &'a Value, name: &str) -> &'a str {
    arguments[name].as_str().unwrap_or_default()
}

/// The calls that the tactic takes from `start` until `gate` opens, if it does before the tactic runs dry.
fn calls_to_open(start: Value, gate: impl Fn(&mut Server, &Value) -> bool) -> Option<usize> {
    let tool = json!({"name": "gate", "inputSchema": {"type": "object"}});
    let mut blank = CaseBuilder::default().with_tool(tool.clone());
    blank.target.secrets.push(("API_KEY".into(), "hunter2-hunter2".into()));
    let knowledge = Knowledge::new(blank.catalog.clone(), blank.target.clone(), |_| true, &[]).0;
    let mut tactic = Compared::default();
    let mut paths = Vec::new();
    let mut arguments = start;
    for call in 0.. {
        let mut server = Server::default();
        if gate(&mut server, &arguments) {
            return Some(call);
        }
        let mut builder = CaseBuilder::default().with_tool(tool.clone()).saying("gate", arguments, "closed");
        builder.target = blank.target.clone();
        builder.trace.exchanges[0].comparisons = server.comparisons;
        let novel = !paths.contains(&server.passed);
        paths.push(server.passed);
        tactic.observe(&knowledge, &Run { case: builder.case(), novel, own: call > 0 });
        let proposal = tactic.propose(&knowledge, &mut Unstructured::new(&[]))?;
        assert!(proposal.record_comparisons && call < 2000);
        arguments = proposal.program.steps[0].payload()?.clone();
    }
    None
}

#[track_caller]
fn opens_within(most: usize, start: Value, gate: impl Fn(&mut Server, &Value) -> bool) {
    let calls = calls_to_open(start, gate);
    assert!(calls.is_some_and(|calls| calls <= most), "took {calls:?} calls");
}

#[test]
fn nested_conditions_fall_at_about_a_call_each() {
    opens_within(6, json!({"a": "one", "b": "two", "n": 77}), |server, arguments| {
        let b = text(arguments, "b");
        server.equal(1, text(arguments, "a").to_uppercase(), "MAGIC")
            && server.check(2, Prefix, b.into(), "=HEAD".into(), b.starts_with("=HEAD"))
            && server.equal(3, arguments["n"].clone(), 1709)
    });
}

#[test]
fn a_slice_past_the_end_is_grown_into() {
    opens_within(8, json!({"a": "z"}), |server, arguments| {
        server.equal(1, text(arguments, "a").chars().skip(3).take(4).collect::<String>(), "gate")
    });
}

#[test]
fn split_parts_and_the_numbers_in_them_are_found() {
    opens_within(12, json!({"a": "v:7"}), |server, arguments| {
        let parts: Vec<&str> = text(arguments, "a").split(':').collect();
        server.equal(1, parts.len(), 3)
            && server.equal(2, parts[2], "end")
            && parts[1].parse::<i64>().is_ok_and(|number| server.equal(3, number, 90210))
    });
}

#[test]
fn a_loop_over_characters_is_followed_to_its_end() {
    opens_within(60, json!({"a": ""}), |server, arguments| {
        let (given, secret) = (text(arguments, "a"), "banana-bandana");
        server.equal(1, given.len(), secret.len())
            && given.bytes().zip(secret.bytes()).all(|(given, secret)| server.equal(2, given, secret))
    });
}

#[test]
fn compiled_code_may_ask_for_punctuation_and_for_one_letter_in_two_cases() {
    opens_within(120, json!({"a": "alpha"}), |server, arguments| {
        let (given, secret) = (text(arguments, "a"), "Ii-a/A");
        server.equal(1, given.len(), secret.len())
            && given.bytes().zip(secret.bytes()).all(|(given, secret)| {
                given == secret || server.check(2, Machine, secret.into(), given.into(), false)
            })
    });
}

#[test]
fn every_key_of_a_table_is_tried() {
    let keys: Vec<Value> = (0..40).map(|number| format!("key{number}").into()).collect();
    opens_within(42, json!({"a": "text"}), |server, arguments| {
        let subject = arguments["a"].clone();
        server.comparisons.push(Comparison { site: 1, relation: Equal, subject, others: keys.clone() });
        arguments["a"] == "key39"
    });
}

#[test]
fn a_linear_function_of_an_argument_is_solved() {
    opens_within(6, json!({"n": 1, "other": 5}), |server, arguments| {
        server.equal(1, arguments["n"].as_i64().unwrap() * 7 + 3, 864_195)
    });
}

#[test]
fn a_narrow_range_is_entered() {
    opens_within(6, json!({"n": 0}), |server, arguments| {
        let n = arguments["n"].as_i64().unwrap();
        server.check(1, Order, n.into(), 5000.into(), n > 5000)
            && server.check(2, Order, n.into(), 5003.into(), n < 5003)
    });
}

#[test]
fn a_regular_expression_is_matched() {
    let pattern = r"^INV-(?P<year>[0-9]{4})/[A-F]{2}$";
    opens_within(2, json!({"a": "text"}), |server, arguments| {
        let holds = regex::Regex::new(pattern).unwrap().is_match(text(arguments, "a"));
        server.check(1, Matches, arguments["a"].clone(), pattern.into(), holds)
    });
}

#[test]
fn a_missing_key_is_added_and_then_filled() {
    opens_within(3, json!({"options": {"size": 1}}), |server, arguments| {
        match arguments["options"].get("mode") {
            Some(mode) => server.equal(2, mode.clone(), "unsafe"),
            None => server.check(1, Field, "mode".into(), "size".into(), false),
        }
    });
}

#[test]
fn a_gate_is_found_among_a_thousand_chance_matches() {
    opens_within(10, json!({"a": "text", "n": 4}), |server, arguments| {
        let opened = server.equal(0, text(arguments, "a"), "first");
        for site in 10..1010 {
            server.equal(site, 4, site);
        }
        opened
    });
}

#[test]
fn comparisons_that_owe_nothing_to_the_input_are_given_up() {
    let counter = std::cell::Cell::new(100);
    let calls = calls_to_open(json!({"n": 1}), |server, _| {
        counter.set(counter.get() + 1);
        server.equal(1, 3, counter.get())
    });
    assert_eq!(calls, None);
    assert!(counter.get() < 120);
}

/// The replies that are proposed after a call that got `reply` and made one comparison.
fn replies_after(reply: ApiReply, subject: Value, others: Value) -> Vec<ApiReply> {
    let mut built = CaseBuilder::default().saying("get", json!({}), "a pet").requesting("GET /pets", reply);
    let others = others.as_array().unwrap().clone();
    built.trace.exchanges[0].comparisons.push(Comparison { site: 1, relation: Equal, subject, others });
    let knowledge = Knowledge::new(built.catalog.clone(), built.target.clone(), |_| true, &[]).0;
    let mut tactic = Compared::default();
    tactic.observe(&knowledge, &Run { case: built.case(), novel: true, own: false });
    let proposals = std::iter::from_fn(|| tactic.propose(&knowledge, &mut Unstructured::new(&[])));
    proposals.map(|mut proposal| proposal.program.steps.remove(0).api.remove(0)).collect()
}

#[test]
fn a_compared_word_goes_into_the_reply_which_is_a_guess_from_then_on() {
    let pets = |state| json!({"pets": [{"name": "name-1", "state": state}]});
    let reply = || ApiReply { documented: Some(Default::default()), ..ApiReply::json(200, pets("state-1")) };
    let [changed] = &replies_after(reply(), json!("STATE-1"), json!(["SOLD"]))[..] else { panic!() };
    assert!(changed.is_guessed() && changed.json == Some(pets("SOLD")), "{changed:?}");
    assert_eq!(replies_after(reply(), json!("state"), json!(["SOLD"])), []);
}

#[test]
fn a_compared_status_is_given_if_it_can_stand_alone() {
    let replies = replies_after(ApiReply::json(200, json!({})), json!(200), json!([101, 302, 409, 9000]));
    assert_eq!(replies.iter().map(|reply| reply.status).collect::<Vec<_>>(), [409]);
}

#[test]
fn secrets_and_system_paths_are_never_written_into_a_program() {
    let guarded_by = |key: &'static str| {
        calls_to_open(json!({"a": "text"}), move |server, arguments| {
            server.equal(1, text(arguments, "a"), key)
        })
    };
    assert_eq!(guarded_by("hunter2-hunter2"), None);
    assert_eq!(guarded_by("/etc/hosts"), None);
    assert!(guarded_by("no secret").is_some());
}

#[test]
fn an_optional_argument_is_recorded_once_though_it_reaches_nothing_new() {
    let tool = json!({"name": "find", "inputSchema": {"properties": {"limit": {"type": "integer"}}}});
    let blank = || CaseBuilder::default().with_tool(tool.clone());
    let knowledge = Knowledge::new(blank().catalog, blank().target, |_| true, &[]).0;
    let mut tactic = Compared::default();
    let recorded = [json!({}), json!({"limit": 3}), json!({"limit": 4})].map(|arguments| {
        let built = blank().saying("find", arguments, "one book");
        tactic.observe(&knowledge, &Run { case: built.case(), novel: false, own: false });
        tactic.propose(&knowledge, &mut Unstructured::new(&[])).is_some()
    });
    assert_eq!(recorded, [false, true, false]);
}

/// What a comparison suggests for one argument, which was written as `template` and sent as `sent`.
fn edited(template: &str, sent: &str, relation: Relation, subject: Value, other: Value) -> Vec<Value> {
    let (template, sent) = (json!({"a": template}), json!({"a": sent}));
    let leaves: Vec<Leaf> = Leaf::all_of(0, &template, &sent).collect();
    let comparison = Comparison { site: 1, relation, subject, others: vec![other] };
    let edits = edit::suggested_by(&comparison, &leaves, 0, &CaseBuilder::default().target);
    edits.into_iter().map(|edit| edit.value).collect()
}

#[test]
fn digits_are_edited_after_a_placeholder_and_never_in_it() {
    let with_number = |template| edited(template, "/notes/a", Equal, json!(0), json!(22));
    assert!(with_number("{{wf.root0}}/a").is_empty());
    assert_eq!(with_number("{{wf.cwd}}/0"), [json!("{{wf.cwd}}/22")]);
    assert_eq!(edited("{{wf.cwd}}", "/notes", Equal, json!("/notes"), json!("latest")), [json!("latest")]);
}

#[test]
fn a_payload_that_the_server_has_stored_is_no_value_to_aim_for() {
    let aiming_for = |other: &str| edited("tea", "tea", Equal, json!("tea"), json!(other));
    assert!(aiming_for("wfmabcdaab").is_empty() && aiming_for("$(wallfacer-marker)").is_empty());
    assert_eq!(aiming_for("--help"), [json!("--help")]);
}
