use arbitrary::Unstructured;

use super::*;
use crate::schema::dice::{Dice, seeded_bytes};

fn defused(name: &str, value: Value) -> Value {
    let mut payload = json!({name: value});
    defuse(None, &mut payload);
    let once = payload.clone();
    defuse(None, &mut payload);
    assert_eq!(payload, once, "a second pass changed it");
    payload[name].take()
}

#[test]
fn urls_and_hosts_are_pointed_at_nothing_real() {
    for (name, text, expected) in [
        ("text", "see https://example.com/a?b and go", "see {{wf.listener}}/a?b and go"),
        ("text", "HTTP:\\\\example.com/a", "{{wf.listener}}/a"),
        ("text", "http://wallfacer.invalid@example.com/", "{{wf.listener}}/"),
        ("text", "postgres://user:word@db:5432/x", "postgres://wallfacer.invalid/x"),
        ("text", "mail bob@example.com.", "mail bob@example.com.invalid."),
        ("text", "192.0.2.1", "192.0.2.1.invalid"),
        ("url", "{{wf.listener}}1/", "{{wf.listener}}/1/"),
        ("url", "{{wf.listener}}@example.com", "{{wf.listener}}/@example.com"),
        ("url", "//example/a", "{{wf.listener}}///example/a"),
        ("url", "example", "{{wf.listener}}/example"),
        ("hostname", "example", "wallfacer.invalid"),
        ("hostname", "example$(wallfacer-marker)", "wallfacer.invalid"),
        ("hostname", "a.invalid$(wallfacer-marker).example", "wallfacer.invalid"),
        ("hostname", "a.invalid; wallfacer-marker", "wallfacer.invalid"),
    ] {
        assert_eq!(defused(name, text.into()), expected);
    }
    let split = defused("text", json!({"$join": ["http://", "example"]}));
    assert_eq!(split, json!({"$join": ["{{wf.listener}}/", "example"]}));
}

#[test]
fn what_names_no_machine_is_left_alone() {
    for (name, text) in [
        ("uri", "memo://insights"),
        ("uri", "file:///{{wf.root0}}/a.txt"),
        ("uri", "file://{{wf.root0}}/a.txt"),
        ("url", "https://wallfacer.invalid/page"),
        ("endpoint", "/users"),
        ("host", "wallfacer.invalid$(wallfacer-marker)'$(wallfacer-marker)'"),
        ("text", "notes.txt, v1.2.3, news: 12:30 and rows:3"),
        ("text", "the http: scheme"),
        ("path", "site.com/index.html"),
    ] {
        assert_eq!(defused(name, text.into()), text);
    }
}

#[test]
fn mangled_urls_settle_in_one_pass() {
    let pieces = [
        "http", "s", ":", "/", "//", "@", ".", "example", ".com", ".invalid", LISTENER, " ", "\n", "ws", "8",
    ];
    for seed in 0..3000 {
        let bytes = seeded_bytes(seed, 8);
        let u = &mut Unstructured::new(&bytes);
        let text: String = (0..8).map(|_| u.among(pieces)).collect();
        defused("text", text.clone().into());
        defused("url", text.into());
    }
}

#[test]
fn an_absent_url_is_filled_in() {
    let schema = Schema::lenient(&json!({"properties": {"base_url": {"type": "string"},
        "hooks": {"items": {"properties": {"url": {"type": "string"}}}}}}));
    let mut payload = json!({"hooks": [{}, {"url": null}]});
    defuse(Some(&schema), &mut payload);
    let url = format!("{LISTENER}/");
    assert_eq!(payload, json!({"hooks": [{"url": url}, {"url": url}], "base_url": url}));
}
