//! The tactic against pretend servers, which are closures that name the branches that they take.

use std::collections::BTreeSet;

use serde_json::json;

use super::*;
use crate::model::api::{Access, ApiReply, ReplyRead};
use crate::model::trace::Outcome;
use crate::target::case_builder::CaseBuilder;

struct Call {
    arguments: Value,
    body: Value,
    status: u16,
    reads: Vec<ReplyRead>,
    branches: Vec<&'static str>,
    is_refused: bool,
}

impl Call {
    fn branch(&mut self, name: &'static str, is_taken: bool) -> bool {
        self.branches.extend(is_taken.then_some(name));
        is_taken
    }

    /// As a probe reports a look-up in the object at `pointer`.
    fn has(&mut self, pointer: &str, name: &str) -> bool {
        let Some(object) = self.body.pointer(pointer).and_then(Value::as_object) else { return false };
        let read = ReplyRead {
            reply: 0,
            pointer: pointer.into(),
            access: Access::Member,
            name: name.into(),
            by_own_code: true,
        };
        self.reads.extend((!object.contains_key(name)).then_some(read));
        object.contains_key(name)
    }
}

/// The branches that were taken by the time that the tactic ran dry, and the calls that it made.
fn explore(
    properties: Value,
    learned: Value,
    has_feedback: bool,
    server: impl Fn(&mut Call),
) -> (BTreeSet<&'static str>, usize) {
    let tool = json!({"name": "get", "inputSchema": {"type": "object", "properties": properties}});
    let blank = CaseBuilder::default().with_tool(tool.clone());
    let knowledge = Knowledge::new(blank.catalog.clone(), blank.target.clone(), |_| true, &[]).0;
    let learned = ApiReply { to: "GET /pets".into(), ..ApiReply::json(200, learned) };
    let (mut tactic, mut taken, mut step) =
        (Variations::default(), BTreeSet::new(), Step::call("get", json!({})));
    for calls in 0..200 {
        let (arguments, reply) =
            (step.payload().unwrap().clone(), step.api.first().unwrap_or(&learned).clone());
        let (body, status) = (reply.json.clone().unwrap(), reply.status);
        let mut call = Call {
            arguments: arguments.clone(),
            body,
            status,
            reads: Vec::new(),
            branches: Vec::new(),
            is_refused: false,
        };
        server(&mut call);
        let result = json!({"content": [{"type": "text", "text": "a pet"}], "isError": call.is_refused});
        let mut built =
            CaseBuilder::default().with_tool(tool.clone()).ending("get", arguments, Outcome::Result(result));
        built = built.requesting("GET /pets", reply);
        let exchange = &mut built.trace.exchanges[0];
        exchange.api[0].source =
            if step.api.is_empty() { ReplySource::Learned } else { ReplySource::Step(0) };
        exchange.reply_reads = if calls > 0 && has_feedback { call.reads } else { Vec::new() };
        built.program.steps[0] = step;
        let novel = has_feedback && call.branches.iter().any(|branch| !taken.contains(branch));
        taken.extend(call.branches);
        tactic.observe(&knowledge, &Run { case: built.case(), novel, own: calls > 0 });
        match tactic.propose(&knowledge, &mut Unstructured::new(&[])) {
            Some(mut proposal) => step = proposal.program.steps.remove(0),
            None => return (taken, calls),
        }
    }
    panic!("the tactic never ran dry");
}

#[test]
fn optional_arguments_are_given_together_and_then_each_choice() {
    let properties = json!({"tag": {"type": "string"}, "deep": {"type": "boolean"}, "sort": {"enum": ["age", "name", "size"]}});
    let (taken, _) = explore(properties, json!({}), true, |call| {
        if call.branch("tagged", call.arguments["tag"].is_string()) {
            call.branch("deep", call.arguments["deep"] == true);
            call.branch("shallow", call.arguments["deep"] == false);
            call.branch("by size", call.arguments["sort"] == "size");
        }
    });
    assert_eq!(taken, ["by size", "deep", "shallow", "tagged"].into());
}

#[test]
fn arguments_that_exclude_each_other_are_given_one_at_a_time() {
    let (taken, _) =
        explore(json!({"a": {"type": "string"}, "b": {"type": "string"}}), json!({}), true, |call| {
            let [a, b] = ["a", "b"].map(|name| call.arguments[name].is_string());
            call.is_refused = a && b;
            call.branch("a", a && !b);
            call.branch("b", b && !a);
        });
    assert_eq!(taken, ["a", "b"].into());
}

#[test]
fn a_reply_that_opens_a_branch_is_completed_and_varied_further() {
    let server = |call: &mut Call| {
        call.branch("plain", true);
        call.branch("failed", call.status >= 400);
        call.branch("none", call.body["pets"] == json!([]));
        let has_error = call.has("", "error");
        call.branch("error", has_error);
        if call.branch("sold", call.body["is_sold"] == true) && call.has("", "buyers") {
            call.branch("two buyers", call.body["buyers"][1].is_object());
        }
    };
    let learned = || json!({"is_sold": false, "pets": [{}]});
    assert_eq!(
        explore(json!({}), learned(), true, server).0,
        ["error", "failed", "none", "plain", "sold", "two buyers"].into()
    );
    assert_eq!(explore(json!({}), learned(), false, server).0, ["failed", "none", "plain", "sold"].into());
}

#[test]
fn a_large_reply_that_is_only_passed_on_costs_few_calls() {
    let learned = (0..500).map(|number| (format!("member{number}"), json!("text-1"))).collect();
    let (_, calls) = explore(json!({}), learned, true, |_| {});
    assert!(calls <= 2 * MAX_FRUITLESS as usize + 1, "{calls}");
}

#[test]
fn a_documented_reply_that_is_changed_is_a_guess() {
    let mut reply = ApiReply { documented: Some(Default::default()), ..ApiReply::json(200, json!({"a": 1})) };
    replies::set(&mut reply, "/a", None);
    assert!(reply.is_guessed() && reply.json == Some(json!({})));
}
