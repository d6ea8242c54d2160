mod promises;
mod questions;
mod tasks;

use serde_json::json;

use super::*;
use crate::checks::Examples;
use crate::model::program::{Client, UNKNOWN_TOOL};
use crate::target::case_builder::CaseBuilder;

const OLDEST: Revision = Revision::V2024_11_05;
const LEGACY: Revision = Revision::NEWEST_WITH_HANDSHAKE;
const MODERN: Revision = Revision::NEWEST;
const FINE: Option<Severity> = None;
const LOW: Option<Severity> = Some(Severity::Low);
const MEDIUM: Option<Severity> = Some(Severity::Medium);
const HIGH: Option<Severity> = Some(Severity::High);

fn builder(revision: Revision, steps: impl IntoIterator<Item = (Step, Outcome)>) -> CaseBuilder {
    let tool = json!({"name": "echo", "inputSchema": {"properties": {"text": {"type": "string"}}}});
    let start = CaseBuilder::default().with_tool(tool);
    let mut builder =
        steps.into_iter().fold(start, |builder, (step, outcome)| builder.with_step(step, outcome));
    builder.trace.exchanges.iter_mut().for_each(|exchange| exchange.revision = Some(revision));
    builder
}

fn worst(builder: &CaseBuilder) -> Option<Severity> {
    judge(&builder.case()).iter().map(|violation| violation.severity).max()
}

fn call() -> Step {
    Step::call("echo", json!({"text": "not base64!"}))
}

fn bare(method: &str) -> Step {
    Step::request(method, Value::Null)
}

fn done() -> Outcome {
    Outcome::Result(json!({"resultType": "complete", "content": []}))
}

fn refusal(code: i64) -> Outcome {
    Outcome::Error(json!({"code": code, "message": "no"}))
}

fn verdict(revision: Revision, step: Step, outcome: Outcome) -> Option<Severity> {
    worst(&builder(revision, [(step, outcome)]))
}

fn notification(method: &str, params: Value) -> Value {
    json!({"jsonrpc": "2.0", "method": method, "params": params})
}

fn with_messages(revision: Revision, step: Step, messages: Vec<Value>) -> Option<Severity> {
    let mut builder = builder(revision, [(step, done())]);
    builder.trace.exchanges[0].messages = messages;
    worst(&builder)
}

pub fn examples() -> Examples {
    let answering = |outcome| builder(LEGACY, [(call(), outcome)]);
    Examples { fires: answering(Outcome::Result(json!({"content": "done"}))), near_miss: answering(done()) }
}

#[test]
fn content_blocks_have_their_layout() {
    let image = |data: &str| json!({"type": "image", "mimeType": "image/png", "data": data});
    let link = json!({"type": "resource_link", "uri": "a://b", "name": "b"});
    for (revision, block, expected) in [
        (LEGACY, json!({"type": "text", "text": "a", "unknown": 1}), FINE),
        (LEGACY, json!({"type": "text", "text": 5}), HIGH),
        (LEGACY, json!({"type": "text"}), HIGH),
        (LEGACY, json!({"type": "json", "json": {}}), HIGH),
        (LEGACY, json!({"type": "text", "text": "a", "annotations": null}), LOW),
        (LEGACY, image("YWJj\nZA=="), FINE),
        (LEGACY, image("data:image/png;base64,AA=="), HIGH),
        (LEGACY, image("not base64!"), FINE),
        (LEGACY, json!({"type": "resource", "resource": {"uri": "a://b"}}), HIGH),
        (LEGACY, link.clone(), FINE),
        (OLDEST, link, LOW),
    ] {
        assert_eq!(
            verdict(revision, call(), Outcome::Result(json!({"content": [block]}))),
            expected,
            "{block}"
        );
    }
}

#[test]
fn a_wrong_type_that_we_sent_and_got_back_is_an_echo() {
    let echoed = Outcome::Result(json!({"content": [{"type": "text", "text": 5}]}));
    assert_eq!(verdict(LEGACY, Step::call("echo", json!({"text": 5})), echoed), FINE);
    let malformed_refusal = Outcome::Result(json!({"content": "wrong type", "isError": true}));
    assert_eq!(verdict(LEGACY, Step::call("echo", json!({"text": 5})), malformed_refusal), HIGH);
}

#[test]
fn structured_content_is_an_object_only_in_the_revisions_that_say_so() {
    let result = json!({"resultType": "complete", "content": [{"type": "text", "text": "other"}], "structuredContent": [1]});
    let in_revision = |revision| verdict(revision, call(), Outcome::Result(result.clone()));
    assert_eq!([OLDEST, LEGACY, MODERN].map(in_revision), [FINE, HIGH, FINE]);
}

#[test]
fn envelopes_follow_json_rpc() {
    let with_envelope = |envelope| {
        let mut builder = builder(LEGACY, [(call(), done())]);
        builder.trace.exchanges[0].envelope = envelope;
        worst(&builder)
    };
    assert_eq!(with_envelope(json!({"jsonrpc": "2.0", "id": 0})), FINE);
    assert_eq!(with_envelope(json!({"id": 0})), HIGH);
    assert_eq!(with_envelope(json!({"jsonrpc": "2.0", "id": 0, "error": {}})), HIGH);
    assert_eq!(verdict(LEGACY, call(), Outcome::Result(json!("text"))), HIGH);
    assert_eq!(verdict(LEGACY, call(), Outcome::Error(json!({"code": "E1", "message": "no"}))), HIGH);
    for legal_code in [-32603, -32602, -32002, 0, 404] {
        assert_eq!(verdict(LEGACY, call(), refusal(legal_code)), FINE);
    }
}

#[test]
fn a_stray_response_counts_only_after_legal_messages() {
    let after = |first: Action, stray: Value| {
        let mut builder = builder(LEGACY, [(first.into(), Outcome::Sent), (call(), done())]);
        builder.trace.exchanges[1].strays.push(stray);
        judge(&builder.case()).pop().map(|violation| violation.cause)
    };
    let notify = || Action::Notify { method: "notifications/unknown".into(), params: Value::Null };
    let error = json!({"id": null, "error": {}});
    assert_eq!(after(notify(), error.clone()).unwrap(), "a notification gets a response");
    assert_eq!(after(notify(), json!({"id": 1, "result": {}})).unwrap(), "a request gets two responses");
    assert!(after(notify(), json!({"id": "1", "result": {}})).unwrap().contains("another type"));
    assert_eq!(after(Action::Raw { message: json!([]) }, error), None);
}

#[test]
fn methods_answer_and_refuse_as_prescribed() {
    let empty = || Outcome::Result(json!({}));
    let read = || Step::request("resources/read", json!({"uri": UNKNOWN_URI}));
    let unknown_tool = || Step::call(UNKNOWN_TOOL, json!({}));
    let completion = |count| Outcome::Result(json!({"completion": {"values": vec!["a"; count]}}));
    for (step, outcome, expected) in [
        (bare("ping"), Outcome::Result(json!({"_meta": {}})), FINE),
        (bare("ping"), refusal(-32601), MEDIUM),
        (bare(UNKNOWN_METHOD), refusal(-32601), FINE),
        (bare(UNKNOWN_METHOD), refusal(-32603), LOW),
        (bare(UNKNOWN_METHOD), empty(), MEDIUM),
        (bare("vendor/own"), empty(), FINE),
        (read(), refusal(-32602), FINE),
        (read(), refusal(0), FINE),
        (read(), refusal(404), LOW),
        (unknown_tool(), Outcome::Result(json!({"content": [], "isError": true})), FINE),
        (unknown_tool(), done(), LOW),
        (Step::request("prompts/get", json!({"name": UNKNOWN_NAME})), refusal(-32600), LOW),
        (Step::request("logging/setLevel", json!({"level": UNKNOWN_NAME})), empty(), LOW),
        (Step::request("logging/setLevel", json!({"level": "info"})), empty(), FINE),
        (bare("completion/complete"), completion(100), FINE),
        (bare("completion/complete"), completion(101), MEDIUM),
    ] {
        assert_eq!(verdict(LEGACY, step.clone(), outcome.clone()), expected, "{step:?} {outcome:?}");
    }
    assert_eq!(verdict(MODERN, bare("ping"), refusal(-32601)), FINE);
}

#[test]
fn nothing_is_owed_after_a_second_handshake() {
    let after =
        |first: Step| worst(&builder(LEGACY, [(first, refusal(-32600)), (bare("ping"), refusal(-32601))]));
    assert_eq!(after(bare("initialize")), FINE);
    assert_eq!(after(bare("initialize").in_session(1)), MEDIUM);
}

#[test]
fn the_handshake_names_the_server() {
    let opening = |server: Value| {
        let result = json!({"protocolVersion": "2025-06-18", "capabilities": {}, "serverInfo": server});
        verdict(LEGACY, Action::Open { client: Client::default() }.into(), Outcome::Result(result))
    };
    assert_eq!(opening(json!({"name": "a", "version": "1"})), FINE);
    assert_eq!(opening(json!({"name": "a"})), HIGH);
}

#[test]
fn listed_tools_have_valid_object_schemas() {
    let listing = |revision, name: &str, schema: Value| {
        let tool = json!({"name": name, "inputSchema": schema, "outputSchema": schema});
        verdict(revision, bare("tools/list"), Outcome::Result(json!({"tools": [tool], "nextCursor": ""})))
    };
    let with = |property: Value| json!({"type": "object", "properties": {"a": property}});
    assert_eq!(listing(LEGACY, "a", with(json!(true))), FINE);
    assert_eq!(listing(LEGACY, "a", json!({})), HIGH);
    assert_eq!(listing(LEGACY, "a", with(json!({"type": "text"}))), MEDIUM);
    assert_eq!(listing(OLDEST, "a b", with(json!({"type": "text"}))), FINE);
    assert_eq!(listing(LEGACY, "a", with(json!({"pattern": "(?P<a>"}))), LOW);
    assert_eq!(listing(LEGACY, "a b", with(json!({}))), LOW);
    let prompts = |list| verdict(LEGACY, bare("prompts/list"), Outcome::Result(json!({"prompts": list})));
    assert_eq!((prompts(json!([])), prompts(json!([{"name": "undeclared"}]))), (FINE, MEDIUM));
}

#[test]
fn only_a_server_that_pages_must_check_cursors() {
    let after = |first_page: Value| {
        let again = Step::request("tools/list", json!({"cursor": UNKNOWN_NAME}));
        let steps = [
            (bare("tools/list"), Outcome::Result(first_page)),
            (again, Outcome::Result(json!({"tools": []}))),
        ];
        worst(&builder(LEGACY, steps))
    };
    assert_eq!(after(json!({"tools": []})), FINE);
    assert_eq!(after(json!({"tools": [], "nextCursor": "2"})), LOW);
}

#[test]
fn the_servers_requests_have_fresh_ids_and_a_capability() {
    let request = |id: i64, method: &str| json!({"jsonrpc": "2.0", "id": id, "method": method});
    assert_eq!(with_messages(LEGACY, call(), vec![request(0, "ping"), request(1, "ping")]), FINE);
    assert_eq!(with_messages(LEGACY, call(), vec![request(1, "ping"), request(1, "ping")]), HIGH);
    assert_eq!(with_messages(LEGACY, call(), vec![request(1, "roots/list")]), LOW);
    assert_eq!(with_messages(LEGACY, call(), vec![request(1, "notifications/tools/list_changed")]), HIGH);
    assert_eq!(with_messages(MODERN, call(), vec![request(1, "ping")]), HIGH);
    let log = |level| vec![notification("notifications/message", json!({"level": level, "data": null}))];
    assert_eq!(with_messages(LEGACY, call(), log("info")), LOW);
    assert_eq!(with_messages(LEGACY, call(), log("warn")), HIGH);
}

#[test]
fn progress_rises_and_uses_our_token() {
    let asking = || Step { extra: json!({"_meta": {"progressToken": "t"}}), ..call() };
    let reports = |values: [f64; 2]| {
        values
            .map(|value| {
                notification("notifications/progress", json!({"progressToken": "t", "progress": value}))
            })
            .to_vec()
    };
    assert_eq!(with_messages(LEGACY, asking(), reports([0.0, 0.5])), FINE);
    assert_eq!(with_messages(LEGACY, asking(), reports([2.0, 1.0])), MEDIUM);
    assert_eq!(with_messages(LEGACY, call(), reports([1.0, 2.0])), LOW);
}

#[test]
fn modern_results_are_typed_and_cacheable() {
    let result = |step, result| verdict(MODERN, step, Outcome::Result(result));
    assert_eq!(verdict(MODERN, call(), done()), FINE);
    assert_eq!(result(call(), json!({"content": []})), HIGH);
    assert_eq!(result(call(), json!({"resultType": "task", "taskId": "a"})), HIGH);
    assert_eq!(result(call(), json!({"resultType": "input_required", "requestState": "a"})), FINE);
    assert_eq!(result(call(), json!({"resultType": "input_required"})), HIGH);
    assert_eq!(
        result(bare("tools/list"), json!({"resultType": "input_required", "requestState": "a"})),
        HIGH
    );
    let list = |ttl| json!({"resultType": "complete", "tools": [], "cacheScope": "private", "ttlMs": ttl});
    assert_eq!([0, -1].map(|ttl| result(bare("tools/list"), list(ttl))), [FINE, HIGH]);
    let codes = [-32603, -32001, -32002, -32050, -32021].map(|code| verdict(MODERN, call(), refusal(code)));
    assert_eq!(codes, [FINE, LOW, MEDIUM, MEDIUM, MEDIUM]);
}

#[test]
fn a_subscription_is_acknowledged_and_keeps_to_its_filter() {
    let listen =
        || Step::request("subscriptions/listen", json!({"notifications": {"toolsListChanged": true}}));
    let event = |name: &str| {
        let params = json!({"notifications": {}, "_meta": {"io.modelcontextprotocol/subscriptionId": 0}});
        notification(&format!("notifications/{name}"), params)
    };
    let opened = |name| vec![event("subscriptions/acknowledged"), event(name)];
    assert_eq!(with_messages(MODERN, listen(), opened("tools/list_changed")), FINE);
    assert_eq!(with_messages(MODERN, listen(), opened("prompts/list_changed")), HIGH);
    assert_eq!(with_messages(MODERN, listen(), vec![event("tools/list_changed")]), HIGH);
}

#[test]
fn a_first_request_in_an_unknown_version_is_refused() {
    let answered = |outcome| {
        let meta = json!({"io.modelcontextprotocol/protocolVersion": UNKNOWN_VERSION, "io.modelcontextprotocol/clientCapabilities": {}});
        let mut builder =
            builder(MODERN, [(Step::request("server/discover", json!({"_meta": meta})), outcome)]);
        builder.trace.exchanges[0].revision = None;
        builder.catalog.revisions.push(MODERN);
        worst(&builder)
    };
    let proper = Outcome::Error(
        json!({"code": -32022, "message": "no", "data": {"supported": ["2026-07-28"], "requested": UNKNOWN_VERSION}}),
    );
    assert_eq!([proper, refusal(-32602), done()].map(answered), [FINE, LOW, MEDIUM]);
}

#[test]
fn a_request_says_what_it_must_about_itself_and_no_more_is_demanded() {
    let answered = |meta: &Value, outcome| {
        let mut builder =
            builder(MODERN, [(Step::request("server/discover", json!({"_meta": meta})), outcome)]);
        builder.trace.exchanges[0].revision = None;
        builder.catalog.revisions.push(MODERN);
        worst(&builder)
    };
    let least = crate::tactics::protocol::modern_meta(MODERN.as_str());
    let half = json!({"io.modelcontextprotocol/protocolVersion": MODERN});
    assert_eq!([done(), refusal(-32602)].map(|outcome| answered(&least, outcome)), [FINE, MEDIUM]);
    assert_eq!([done(), refusal(-32602)].map(|outcome| answered(&half, outcome)), [LOW, FINE]);
}

#[test]
fn methods_follow_the_revision_and_the_capabilities() {
    assert_eq!(verdict(MODERN, bare("ping"), done()), LOW);
    let mut builder =
        builder(LEGACY, [(Step::request("resources/subscribe", json!({"uri": "a://b"})), refusal(-32601))]);
    assert_eq!(worst(&builder), FINE);
    builder.catalog.greeting["capabilities"]["resources"] = json!({"subscribe": true});
    assert_eq!(worst(&builder), LOW);
}
