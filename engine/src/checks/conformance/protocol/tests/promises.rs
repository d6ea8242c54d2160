use arbitrary::Unstructured;

use super::*;
use crate::checks::conformance::protocol::promises::{ACKNOWLEDGED, QUIET_MS};
use crate::model::program::Program;
use crate::model::trace::HttpReply;
use crate::search::{Knowledge, Run};

const CHANGED: &str = "notifications/tools/list_changed";

fn page(name: &str) -> Outcome {
    let tool = json!({"name": name, "inputSchema": {"type": "object"}});
    let contents = json!([{"uri": "a://b", "text": name}]);
    Outcome::Result(
        json!({"tools": [tool], "contents": contents, "resultType": "complete", "ttlMs": 0, "cacheScope": "public"}),
    )
}

/// A first step, two looks, a call, a look, the wait and a last look.
fn proof(revision: Revision, first: (Step, Outcome), look: Step, sights: [&str; 4]) -> CaseBuilder {
    let [one, two, three, four] = sights.map(|name| (look.clone(), page(name)));
    let mut builder = builder(
        revision,
        [first, one, two, (call(), done()), three, (Step::wait(QUIET_MS), Outcome::Sent), four],
    );
    builder.catalog.greeting["capabilities"]["tools"]["listChanged"] = true.into();
    builder
}

fn of_tools(sights: [&str; 4]) -> CaseBuilder {
    proof(LEGACY, (call(), done()), bare("tools/list"), sights)
}

#[test]
fn a_list_that_a_call_changes_is_announced_if_that_was_promised() {
    let changing = || of_tools(["a", "a", "b", "b"]);
    assert_eq!(worst(&changing()), MEDIUM);
    for by_itself in [["a", "b", "c", "c"], ["a", "a", "b", "c"], ["a"; 4]] {
        assert_eq!(worst(&of_tools(by_itself)), FINE);
    }
    let (mut late, mut unpromised, mut hasty) = (changing(), changing(), changing());
    late.trace.exchanges[5].messages.push(notification(CHANGED, Value::Null));
    unpromised.catalog.greeting["capabilities"]["tools"] = json!({});
    hasty.program.steps[5] = Step::wait(10);
    assert_eq!([late, unpromised, hasty].each_ref().map(worst), [FINE; 3]);
}

#[test]
fn over_http_an_announcement_needs_a_stream() {
    let with_get = |status| {
        let mut builder =
            of_tools(["a", "a", "b", "b"]).with_step(tactics::http_rules::with_verb("GET"), Outcome::Sent);
        let headers = vec![("mcp-session-id".into(), "s".into())];
        let reply = HttpReply { status: Some(status), headers, ..HttpReply::default() };
        builder.trace.exchanges[6..].iter_mut().for_each(|exchange| exchange.http = Some(reply.clone()));
        worst(&builder)
    };
    assert_eq!([409, 405].map(with_get), [MEDIUM, FINE]);
}

#[test]
fn a_subscriber_hears_of_its_own_resource() {
    let told_of = |uri: &str, subscribed| {
        let about = |method| Step::request(method, json!({"uri": "a://b"}));
        let mut builder = proof(
            LEGACY,
            (about("resources/subscribe"), subscribed),
            about("resources/read"),
            ["a", "a", "b", "b"],
        );
        builder.trace.exchanges[3]
            .messages
            .push(notification("notifications/resources/updated", json!({"uri": uri})));
        worst(&builder)
    };
    assert_eq!(
        [told_of("a://b", done()), told_of("a://c", done()), told_of("a://c", refusal(-32602))],
        [FINE, LOW, FINE]
    );
}

#[test]
fn without_a_handshake_the_acknowledgement_is_the_promise() {
    let agreeing = |agreed: Option<Value>| {
        let listen = crate::tactics::protocol::survey::listen([], vec!["a://b".into()]);
        let read = Step::request("resources/read", json!({"uri": "a://b"}));
        let mut builder = proof(MODERN, (listen, Outcome::Sent), read, ["a", "a", "b", "b"]);
        let params =
            |agreed| json!({"notifications": agreed, "_meta": {"io.modelcontextprotocol/subscriptionId": 0}});
        builder.trace.exchanges[0].messages.extend(agreed.map(|it| notification(ACKNOWLEDGED, params(it))));
        worst(&builder)
    };
    assert_eq!(
        [Some(json!({"resourceSubscriptions": ["a://b"]})), Some(json!({})), None].map(agreeing),
        [LOW, FINE, MEDIUM]
    );
}

/// The programs of the tactic, against a server whose list has changed once `echo` is called, and its worst verdict.
fn pursued(changes: bool, announces: bool) -> (Vec<Program>, Option<Severity>) {
    let catalog = of_tools(["a"; 4]).catalog;
    let (mut knowledge, _) = Knowledge::new(catalog.clone(), Default::default(), |_| true, &[]);
    let mut tactic = (tactics::changes::TACTIC.start)();
    let (mut proposed, mut verdict, mut has_changed) = (Vec::new(), FINE, false);
    for _ in 0..200 {
        let proposal = tactic.propose(&knowledge, &mut Unstructured::new(&[]));
        has_changed &= !proposal.as_ref().is_some_and(|proposal| proposal.fresh_server);
        let program = proposal.as_ref().map_or(call().into(), |proposal| proposal.program.clone());
        let mut ran = CaseBuilder { catalog: catalog.clone(), ..CaseBuilder::default() };
        for step in &program.steps {
            has_changed |= changes && step.tool().is_some();
            let outcome =
                if step.tool().is_some() { done() } else { page(if has_changed { "other" } else { "echo" }) };
            let messages = Vec::from_iter(
                (announces && step.tool().is_some()).then(|| notification(CHANGED, Value::Null)),
            );
            ran = ran.with_step(step.clone(), outcome);
            ran.trace.exchanges.last_mut().unwrap().messages = messages;
        }
        knowledge.learn(&ran.program, &ran.trace, true);
        tactic.observe(&knowledge, &Run { case: ran.case(), novel: false, own: proposal.is_some() });
        verdict = verdict.max(worst(&ran));
        proposed.extend(proposal.map(|_| program));
    }
    (proposed, verdict)
}

#[test]
fn the_search_waits_only_for_an_announcement_that_it_has_missed() {
    let waits = |programs: &[Program]| json!(programs).to_string().matches("wait_ms").count();
    let (steady, announced, silent) = (pursued(false, false), pursued(true, true), pursued(true, false));
    assert_eq!([steady.1, announced.1, silent.1], [FINE, FINE, MEDIUM]);
    assert_eq!([waits(&steady.0), waits(&announced.0), waits(&silent.0)], [0, 0, 1]);
    assert_eq!(steady.0, vec![Program::from(bare("tools/list")); 3]);
}
