use serde_json::{Value, json};

use super::*;
use crate::model::observation::Exception;
use crate::model::program::{Step, UNKNOWN_TOOL};
use crate::model::summary::Stats;
use crate::model::trace::Outcome;
use crate::target::case_builder::CaseBuilder;

fn shop() -> CaseBuilder {
    let schema = json!({"type": "object", "properties": {"q": {"type": "string"}}, "required": ["q"]});
    let entry = |name| json!({"name": name, "inputSchema": schema});
    CaseBuilder::default().with_tool(entry("get")).with_tool(entry("put"))
}

fn query(text: &str) -> Value {
    json!({"q": text})
}

fn refusing(mut builder: CaseBuilder, address: &str) -> CaseBuilder {
    let dial = Effect::Dialed { address: address.into(), blocked: true };
    builder.trace.exchanges.last_mut().unwrap().effects.push(dial);
    builder
}

fn works(text: &str) -> bool {
    shop().saying("get", query("pear"), text).trace.exchanges[0].worked()
}

/// The successes of `get`, and its blocker if it has none.
fn tallied(builder: &CaseBuilder) -> Result<u64, Blocker> {
    let (mut tally, mut stats) = (Tally::default(), Stats::default());
    stats.tools.insert("get".into(), Default::default());
    tally.record(&builder.catalog, &builder.program, &builder.trace, &mut stats);
    assert_eq!(stats.successful_calls, stats.tools["get"].successes);
    Some(stats.successful_calls).filter(|count| *count > 0).ok_or_else(|| tally.blocker("get").unwrap().0)
}

#[test]
fn error_text_is_no_success() {
    let long = format!(r#"{{"error": "{}"}}"#, "x".repeat(5000));
    for failure in [
        "Error: no",
        "**Error** reading the page",
        "❌ Nope",
        "Couldn't reach the shop",
        "An unexpected error occurred: boom",
        "Shop API error (500)",
        "ValueError: bad",
        "Permission denied",
        "Search failed: timeout",
        "Order 'a-1' not found",
        "SHOP_KEY is not set",
        "401 Unauthorized",
        "[Errno -3] Temporary failure in name resolution",
        "request to https://shop.invalid/ broke off, reason: getaddrinfo EAI_AGAIN",
        r#"{"took": 3, "error": {"message": "no"}}"#,
        r#"{"ok": false}"#,
        r#"{"status": "error", "message": "no"}"#,
        r#"{"code": 404, "message": "Gone"}"#,
        r#"{"data": null, "errors": [{"message": "no"}]}"#,
        r#"{"result": "Error: no"}"#,
        r#"[{"error": "no"}]"#,
        r#"{"message": "Done", "batch": {"success": true, "sent": [], "failed": ["a"]}}"#,
        "{'error': 'no'}",
        &long,
    ] {
        assert!(!works(failure), "{failure}");
    }
}

#[test]
fn data_about_errors_is_a_success() {
    for data in [
        "",
        "Invalidation queued",
        "Errors: 3",
        "Error count: 2",
        "Failed jobs: 0",
        "No error occurred",
        "12 passed, 1 failed",
        "404 results",
        "Echo: error",
        "Log of today\nError: disk full",
        r#"{"error": null, "rows": []}"#,
        r#"{"errors": ["line 2"], "lines": 9}"#,
        r#"{"valid": false, "error": "too short"}"#,
        r#"{"id": 7, "status": "failed", "error": "out of memory"}"#,
        r#"{"status": 404, "url": "/a"}"#,
        r#"{"sent": ["b"], "failed": ["a"]}"#,
        r#"["error", "warning"]"#,
    ] {
        assert!(works(data), "{data}");
    }
}

#[test]
fn an_exception_undoes_a_fine_reply() {
    let mut builder = shop().saying("get", query("pear"), "'price'");
    let [kind, message, file, function] = ["KeyError", "'price'", "shop.py", "get"].map(String::from);
    builder.trace.exchanges[0].exceptions.push(Exception { kind, message, file, line: 1, function });
    assert!(!builder.trace.exchanges[0].worked());
}

#[test]
fn a_call_that_was_cut_off_must_show_data() {
    let cut_off = |replies: [&str; 2]| {
        let calls = ["pear", "plum"].into_iter().zip(replies);
        tallied(&calls.fold(shop(), |builder, (fruit, reply)| {
            refusing(builder.saying("get", query(fruit), reply), "127.0.0.53:53")
        }))
    };
    assert_eq!(cut_off(["[]", "No results"]), Err(Blocker::Api));
    assert_eq!(cut_off(["Kein Preis für pear", "Kein Preis für plum"]), Err(Blocker::Api));
    assert_eq!(cut_off(["pear costs 3", "plum costs 4"]), Ok(2));
}

#[test]
fn the_reply_that_a_tool_which_does_not_exist_gets_is_no_success() {
    let beside = |control| {
        tallied(&shop().saying("get", query("pear"), "Log in first").saying(UNKNOWN_TOOL, json!({}), control))
    };
    assert_eq!([beside("Log in first"), beside("What?")], [Err(Blocker::Login), Ok(1)]);
}

#[test]
fn a_prompt_or_resource_counts_only_if_it_is_listed_and_gives_no_error_text() {
    let successes = |method: &str, params: Value, text: &str| {
        let result = match method {
            "prompts/get" => json!({"messages": [{"content": {"text": text}}]}),
            _ => json!({"contents": [{"text": text}]}),
        };
        let mut builder = shop().with_step(Step::request(method, params), Outcome::Result(result));
        builder.catalog.prompts.push(json!({"name": "greet"}));
        builder.catalog.resource_templates.push(json!({"uriTemplate": "shop://fruit/{name}"}));
        let mut stats = Stats::default();
        Tally::default().record(&builder.catalog, &builder.program, &builder.trace, &mut stats);
        stats.successful_calls
    };
    for (method, key, listed) in
        [("prompts/get", "name", "greet"), ("resources/read", "uri", "shop://fruit/pear")]
    {
        assert_eq!(successes(method, json!({key: listed}), "Hello"), 1);
        assert_eq!(successes(method, json!({key: listed}), "Refused to say"), 0);
        assert_eq!(successes(method, json!({key: "other"}), "Hello"), 0);
    }
}

#[test]
fn the_cause_is_read_from_the_calls_that_got_furthest() {
    for (reply, cause) in [
        ("Error: getaddrinfo ENOTFOUND shop.invalid", Blocker::Api),
        ("Error: cannot connect to PostgreSQL", Blocker::Database),
        ("Error: invalid API key", Blocker::Login),
        ("Error: [Errno 30] Read-only file system", Blocker::Sandbox),
        ("Error: no such order: credentials", Blocker::Arguments),
        ("Access denied: outside the shop's folder", Blocker::Arguments),
        ("Something went wrong", Blocker::Unknown),
    ] {
        let refused =
            (0..20).fold(shop(), |builder, _| builder.saying("get", json!({}), "Error: q is required"));
        assert_eq!(tallied(&refused.saying("get", query("credentials"), reply)), Err(cause), "{reply}");
    }
}

#[test]
fn a_refused_connection_outweighs_the_wording() {
    let cause = |address| tallied(&refusing(shop().saying("get", query("pear"), "Not found"), address));
    assert_eq!(["127.0.0.1:8080", "127.0.0.1:5432"].map(cause), [Err(Blocker::Api), Err(Blocker::Database)]);
}
