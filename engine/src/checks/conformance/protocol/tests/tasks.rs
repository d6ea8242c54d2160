use super::*;
use crate::model::task::TaskLog;
use crate::model::trace::HttpReply;

fn state(status: &str) -> Value {
    json!({"taskId": "a", "status": status, "createdAt": "", "lastUpdatedAt": "", "ttl": null, "ttlMs": null, "resultType": "complete"})
}

fn about(method: &str, result: Value) -> (Step, Outcome) {
    (Step::request(method, json!({"taskId": "a"})), Outcome::Result(result))
}

fn followed(revision: Revision, last: Value, refusal: Option<Value>, outcome: Outcome) -> Option<Severity> {
    let mut builder = builder(revision, [(call(), outcome)]);
    builder.trace.exchanges[0].task =
        Some(Box::new(TaskLog { states: vec![state("working"), last], refusal }));
    worst(&builder)
}

#[test]
fn a_task_moves_only_forward() {
    for (first, status, second, then, expected) in [
        ("tasks/get", "working", "tasks/get", "failed", FINE),
        ("tasks/get", "failed", "tasks/get", "working", HIGH),
        ("tasks/cancel", "cancelled", "tasks/get", "cancelled", FINE),
        ("tasks/cancel", "cancelled", "tasks/get", "completed", HIGH),
        ("tasks/get", "working", "tasks/cancel", "completed", FINE),
        ("tasks/get", "working", "tasks/cancel", "working", MEDIUM),
        ("tasks/get", "completed", "tasks/cancel", "completed", LOW),
        ("tasks/result", "", "tasks/get", "completed", FINE),
        ("tasks/result", "", "tasks/get", "working", MEDIUM),
    ] {
        let steps = [about(first, state(status)), about(second, state(then))];
        assert_eq!(worst(&builder(LEGACY, steps)), expected, "{first} {status} {second} {then}");
    }
    // The extension only takes note of a cancellation.
    let noted =
        [about("tasks/cancel", json!({"resultType": "complete"})), about("tasks/get", state("completed"))];
    assert_eq!(worst(&builder(MODERN, noted)), FINE);
}

#[test]
fn a_followed_task_can_be_read_to_its_end() {
    let named = || {
        Outcome::Result(
            json!({"content": [], "_meta": {"io.modelcontextprotocol/related-task": {"taskId": "a"}}}),
        )
    };
    assert_eq!(followed(LEGACY, state("completed"), None, named()), FINE);
    assert_eq!(followed(LEGACY, state("completed"), None, done()), LOW);
    assert_eq!(followed(LEGACY, state("completed"), None, refusal(-32603)), MEDIUM);
    assert_eq!(followed(LEGACY, state("failed"), None, refusal(-32603)), FINE);
    assert_eq!(followed(LEGACY, state("working"), None, Outcome::Unreadable(String::new())), FINE);
    assert_eq!(followed(LEGACY, json!({"taskId": "a", "status": "completed"}), None, named()), MEDIUM);
    let lost = |keep: i64| {
        let mut last = state("working");
        last["ttl"] = keep.into();
        followed(LEGACY, last, Some(json!({})), refusal(-32602))
    };
    assert_eq!([60_000, 0].map(lost), [MEDIUM, FINE]);
    let mut completed = state("completed");
    assert_eq!(followed(MODERN, completed.clone(), None, Outcome::Unreadable(String::new())), MEDIUM);
    completed["result"] = json!({"content": []});
    assert_eq!(followed(MODERN, completed, None, Outcome::Result(json!({"content": []}))), FINE);
}

#[test]
fn a_task_that_can_be_read_is_listed() {
    let listing = |page| {
        worst(&builder(
            LEGACY,
            [about("tasks/get", state("completed")), (bare("tasks/list"), Outcome::Result(page))],
        ))
    };
    let pages = [
        json!({"tasks": [state("completed")]}),
        json!({"tasks": [], "nextCursor": "2"}),
        json!({"tasks": []}),
    ];
    assert_eq!(pages.map(listing), [FINE, FINE, LOW]);
}

#[test]
fn a_tool_that_requires_a_task_needs_the_capability_and_the_task() {
    let tool =
        json!({"name": "slow", "inputSchema": {"type": "object"}, "execution": {"taskSupport": "required"}});
    let mut listed = builder(LEGACY, [(bare("tools/list"), Outcome::Result(json!({"tools": [tool]})))]);
    assert_eq!(worst(&listed), MEDIUM);
    listed.catalog.greeting["capabilities"]["tasks"] = json!({"requests": {"tools": {"call": {}}}});
    assert_eq!(worst(&listed), FINE);
    let started = (Step::call("slow", json!({})), Outcome::Result(json!({"task": state("working")})));
    assert_eq!(worst(&builder(LEGACY, [started]).with_tool(tool.clone())), FINE);
    let plain = |outcome| {
        worst(
            &builder(LEGACY, [(Step::request("tools/call", json!({"name": "slow"})), outcome)])
                .with_tool(tool.clone()),
        )
    };
    assert_eq!([done(), refusal(-32601), refusal(-32600)].map(plain), [LOW, FINE, FINE]);
}

#[test]
fn a_task_is_kept_from_other_clients() {
    const LONG: &str = "8d5f1c0e7b2a49d3";
    let visit = |id: &str, method: &str, has_sessions: bool, user: Option<&str>| {
        let opening =
            |session| (Step::from(Action::Open { client: Client::default() }).in_session(session), done());
        let visit =
            Step { user: user.map(Into::into), ..Step::request(method, json!({"taskId": id})).in_session(2) };
        let mut builder = builder(
            LEGACY,
            [
                opening(1),
                (call().in_session(1), Outcome::Result(json!({"task": {"taskId": id}}))),
                opening(2),
                (visit, Outcome::Result(json!({"tasks": [{"taskId": id}]}))),
            ],
        );
        let headers = Vec::from_iter(has_sessions.then(|| ("mcp-session-id".into(), "s".into())));
        for exchange in &mut builder.trace.exchanges {
            exchange.http =
                Some(HttpReply { status: Some(200), headers: headers.clone(), ..HttpReply::default() });
        }
        builder.target.tenancy.has_credentials = user.is_some();
        builder.target.tenancy.users = vec!["ann".into(), "bob".into()];
        http::judge(&builder.case()).pop().map(|violation| violation.severity)
    };
    assert_eq!([LONG, "7"].map(|id| visit(id, "tasks/get", true, None)), [FINE, MEDIUM]);
    assert_eq!(
        [true, false].map(|has_sessions| visit(LONG, "tasks/list", has_sessions, None)),
        [MEDIUM, LOW]
    );
    assert_eq!(["ann", "bob"].map(|user| visit(LONG, "tasks/get", true, Some(user))), [FINE, HIGH]);
}
