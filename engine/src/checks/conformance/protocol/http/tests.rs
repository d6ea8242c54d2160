use std::collections::BTreeSet;
use std::time::Duration;

use serde_json::{Value, json};

use super::{FOREIGN_HOST, FOREIGN_ORIGIN, judge};
use crate::model::program::{Action, Client, Step};
use crate::model::revision::Revision;
use crate::model::trace::{Exit, HttpFault, HttpReply, Outcome};
use crate::model::violation::Check;
use crate::model::violation::Severity::{self, High, Low, Medium};
use crate::tactics::protocol::{UNKNOWN_METHOD, UNKNOWN_VERSION};
use crate::target::case_builder::CaseBuilder;

const LEGACY: Revision = Revision::NEWEST_WITH_HANDSHAKE;
const MODERN: Revision = Revision::NEWEST;

type Exchange = (Step, Outcome, HttpReply);

fn status(status: u16) -> HttpReply {
    HttpReply { status: Some(status), ..HttpReply::default() }
}

fn with_reply_header(name: &str, value: &str) -> HttpReply {
    HttpReply { headers: vec![(name.into(), value.into())], ..status(200) }
}

fn served(step: Step) -> Exchange {
    (step, Outcome::Result(json!({})), status(200))
}

fn ping() -> Step {
    Step::request("ping", Value::Null)
}

fn with_header(name: &str, value: Option<&str>) -> Step {
    let mut step = ping();
    step.http.headers.push((name.into(), value.map(Into::into)));
    step
}

fn bare(verb: &str) -> Step {
    let mut step = Step::from(Action::Raw { message: Value::Null });
    step.http.verb = Some(verb.into());
    step
}

fn opening(session_id: &str) -> Exchange {
    (
        Action::Open { client: Client::default() }.into(),
        Outcome::Result(json!({})),
        with_reply_header("mcp-session-id", session_id),
    )
}

fn builder(revision: Revision, exchanges: Vec<Exchange>) -> CaseBuilder {
    exchanges.into_iter().fold(CaseBuilder::default(), |builder, (step, outcome, reply)| {
        let mut builder = builder.with_step(step.in_session(1), outcome);
        let exchange = builder.trace.exchanges.last_mut().unwrap();
        (exchange.revision, exchange.http) = (Some(revision), Some(reply));
        builder
    })
}

fn severity(builder: &CaseBuilder) -> Option<Severity> {
    judge(&builder.case()).first().map(|violation| violation.severity)
}

/// The verdict on these exchanges, in a session that has opened and answered.
fn verdict<const N: usize>(revision: Revision, exchanges: [Exchange; N]) -> Option<Severity> {
    severity(&builder(revision, [opening("s1"), served(ping())].into_iter().chain(exchanges).collect()))
}

#[test]
fn each_fault_is_a_finding_of_its_own() {
    let faulty = |fault| HttpReply { fault: Some(fault), ..status(200) };
    let lost = [
        status(502),
        status(504),
        status(202),
        faulty(HttpFault::ClosedBeforeReply),
        faulty(HttpFault::ClosedMidBody),
    ];
    let slow = (Outcome::Silence(Duration::from_secs(1)), faulty(HttpFault::SlowBody));
    let ids = lost.map(|reply| (Outcome::Lost, reply)).into_iter().chain([slow]).map(|(outcome, reply)| {
        let found = judge(&builder(LEGACY, vec![(ping(), outcome, reply)]).case());
        assert_eq!(found[0].severity, High);
        found[0].id()
    });
    assert_eq!(ids.collect::<BTreeSet<_>>().len(), 6);
}

#[test]
fn a_refusal_a_crash_and_an_extreme_request_are_no_plain_fault() {
    for refusal in [400, 401, 403, 404, 413, 429] {
        assert_eq!(verdict(LEGACY, [(ping(), Outcome::Lost, status(refusal))]), None);
    }
    assert_eq!(verdict(LEGACY, [(ping(), Outcome::Error(json!({"code": -32603})), status(500))]), None);
    let deep = Step::call("echo", json!({"text": {"$nest": 5000}}));
    assert_eq!(verdict(LEGACY, [(deep, Outcome::Lost, status(500))]), Some(Low));
    let mut crashed = builder(LEGACY, vec![(ping(), Outcome::Lost, status(502))]);
    crashed.trace.exit = Some(Exit::default());
    assert_eq!(severity(&crashed), None);
}

#[test]
fn an_event_that_is_no_message_is_not_blamed_on_stdout() {
    let mut builder = builder(LEGACY, vec![served(ping())]);
    builder.trace.exchanges[0].noise.push("[DONE]".into());
    let checks: Vec<_> =
        crate::checks::built_in(&builder.case()).iter().map(|violation| violation.check).collect();
    assert!(checks.contains(&Check::Protocol) && !checks.contains(&Check::StdoutNoise));
}

#[test]
fn a_wrong_header_must_be_refused() {
    for (revision, step, expected) in [
        (LEGACY, with_header("Origin", Some(FOREIGN_ORIGIN)), Some(Low)),
        (LEGACY, with_header("MCP-Protocol-Version", Some(UNKNOWN_VERSION)), Some(Medium)),
        (Revision::V2025_03_26, with_header("MCP-Protocol-Version", Some(UNKNOWN_VERSION)), None),
        (LEGACY, with_header("Mcp-Session-Id", None), Some(Low)),
        (MODERN, with_header("Mcp-Method", None), Some(Low)),
        (LEGACY, with_header("Mcp-Method", None), None),
    ] {
        assert_eq!(verdict(revision, [served(step.clone())]), expected, "{step:?}");
        assert_eq!(verdict(revision, [(step, mismatch(), status(400))]), None);
    }
}

fn mismatch() -> Outcome {
    Outcome::Error(json!({"code": -32020}))
}

#[test]
fn a_mirrored_header_is_read_as_http_spells_it() {
    let judged = |name: &str, value: Option<&str>, outcome| {
        let mut call = Step::call("go", json!({"to": "sea"}));
        call.http.headers.push((name.into(), value.map(Into::into)));
        let tool = json!({"name": "go", "inputSchema": {"properties": {"to": {"x-mcp-header": "To"}}}});
        severity(&builder(MODERN, vec![served(ping()), (call, outcome, status(400))]).with_tool(tool))
    };
    let done = || Outcome::Result(json!({}));
    assert_eq!(
        [done(), mismatch()].map(|it| judged("Mcp-Method", Some(" tools/call "), it)),
        [None, Some(Low)]
    );
    assert_eq!(
        verdict(MODERN, [(with_header("mcp-method", Some("ping")), Outcome::Lost, status(400))]),
        Some(Medium)
    );
    for (name, value) in [("mcp-method", "tools/call"), ("Mcp-Param-To", "=?base64?c2Vh?=")] {
        assert_eq!(
            [done(), mismatch()].map(|outcome| judged(name, Some(value), outcome)),
            [None, Some(Medium)]
        );
    }
    for (name, value) in
        [("Mcp-Method", Some("TOOLS/CALL")), ("Mcp-Name", None), ("Mcp-Param-To", Some("sky"))]
    {
        let verdicts = [done(), Outcome::Lost, mismatch()].map(|outcome| judged(name, value, outcome));
        assert_eq!(verdicts, [Some(Low), Some(Low), None]);
    }
}

#[test]
fn a_local_server_checks_the_host_or_the_origin() {
    let judged = |is_served: bool, is_local, has_credentials| {
        let rebound = [opening("s2").0, ping()].map(|mut step| {
            step.http.headers = vec![
                ("Host".into(), Some(FOREIGN_HOST.into())),
                ("Origin".into(), Some(FOREIGN_ORIGIN.into())),
            ];
            if is_served { served(step) } else { (step, Outcome::Lost, status(421)) }
        });
        let foreign = served(with_header("Origin", Some(FOREIGN_ORIGIN)));
        let mut builder = builder(LEGACY, [foreign].into_iter().chain(rebound).collect());
        (builder.target.tenancy.is_local, builder.target.tenancy.has_credentials) =
            (is_local, has_credentials);
        let [violation] = judge(&builder.case()).try_into().unwrap();
        violation
    };
    let (open, checks_host) = (judged(true, true, false), judged(false, true, false));
    assert_eq!((open.severity, checks_host.severity), (Medium, Low));
    assert_eq!(open.former_ids, [checks_host.id()]);
    assert_eq!([judged(true, false, false).severity, judged(true, true, true).severity], [Low; 2]);
}

#[test]
fn a_notification_gets_202_except_on_the_old_transport() {
    let notified = |code| {
        let step = Action::Notify { method: "notifications/cancelled".into(), params: Value::Null }.into();
        (step, Outcome::Sent, status(code))
    };
    assert_eq!([204, 202, 400].map(|code| verdict(LEGACY, [notified(code)])), [Some(Medium), None, None]);
    assert_eq!(
        severity(&builder(LEGACY, vec![(ping(), Outcome::Result(json!({})), status(202)), notified(200)])),
        None
    );
}

#[test]
fn get_gives_a_stream_or_405() {
    let typed = |media_type| with_reply_header("content-type", media_type);
    let replies = [
        typed("text/html"),
        status(404),
        typed("text/event-stream; charset=utf-8"),
        status(405),
        status(409),
    ];
    let verdicts = replies.map(|reply| verdict(LEGACY, [(bare("GET"), Outcome::Sent, reply)]));
    assert_eq!(verdicts, [Some(Medium), Some(Low), None, None, None]);
}

#[test]
fn a_session_has_a_visible_id_and_ends_for_good() {
    assert_eq!(verdict(LEGACY, [opening("a b")]), Some(Medium));
    let delete = |code| (bare("DELETE"), Outcome::Sent, status(code));
    assert_eq!(verdict(LEGACY, [delete(200), served(ping())]), Some(Medium));
    assert_eq!(verdict(LEGACY, [delete(405), served(ping())]), None);
    assert_eq!(
        [400, 404].map(|code| verdict(LEGACY, [delete(200), (ping(), Outcome::Lost, status(code))])),
        [Some(Low), None]
    );
}

#[test]
fn errors_have_their_own_statuses_in_the_stateless_era() {
    let unknown = |code| {
        (Step::request(UNKNOWN_METHOD, Value::Null), Outcome::Error(json!({"code": -32601})), status(code))
    };
    assert_eq!([200, 404].map(|code| verdict(MODERN, [unknown(code)])), [Some(Medium), None]);
    assert_eq!(verdict(LEGACY, [unknown(200)]), None);
}

#[test]
fn mirrored_arguments_must_fit_a_header() {
    let listing = |property| {
        let first = json!({"type": "string", "x-mcp-header": "A"});
        let tools = json!({"tools": [{"inputSchema": {"properties": {"a": first, "b": property}}}]});
        verdict(MODERN, [(Step::request("tools/list", Value::Null), Outcome::Result(tools), status(200))])
    };
    assert_eq!(listing(json!({"properties": {"c": {"type": "integer", "x-mcp-header": "C"}}})), None);
    for wrong in [
        json!({"x-mcp-header": "a"}),
        json!({"x-mcp-header": "B C"}),
        json!({"type": "number", "x-mcp-header": "B"}),
        json!({"items": {"x-mcp-header": "B"}}),
    ] {
        assert_eq!(listing(wrong), Some(Medium));
    }
}

#[test]
fn a_call_without_credentials_is_grave_only_behind_a_locked_door() {
    let judged = |door: u16, call: u16, has_credentials| {
        let steps = [(Step::request("tools/list", Value::Null), door), (Step::call("read", json!({})), call)];
        let exchanges = steps.map(|(mut step, code)| {
            step.http.anonymous = true;
            if code == 200 { served(step) } else { (step, Outcome::Lost, status(code)) }
        });
        let mut builder = builder(LEGACY, exchanges.into());
        builder.target.tenancy.has_credentials = has_credentials;
        judge(&builder.case()).iter().find(|it| it.check == Check::SessionLeak).map(|it| it.severity)
    };
    assert_eq!([judged(401, 200, true), judged(200, 200, true)], [Some(High), Some(Low)]);
    assert_eq!([judged(401, 401, true), judged(200, 403, true), judged(200, 200, false)], [None; 3]);
}
