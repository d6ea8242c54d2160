use super::*;

/// The verdict on a question, which must be the same in both eras.
fn asking(method: &str, params: Value, capabilities: Value) -> Option<Severity> {
    let request = json!({"jsonrpc": "2.0", "id": 1, "method": method, "params": params});
    let round =
        json!({"resultType": "input_required", "inputRequests": {"a": {"method": method, "params": params}}});
    let [legacy, modern] = [(LEGACY, request), (MODERN, round)].map(|(revision, message)| {
        let mut builder = builder(revision, [(call(), done())]);
        let exchange = &mut builder.trace.exchanges[0];
        (exchange.messages, exchange.client_capabilities) = (vec![message], capabilities.clone());
        worst(&builder)
    });
    assert_eq!(legacy, modern, "{params}");
    legacy
}

fn able() -> Value {
    json!({"elicitation": {"form": {}, "url": {}}, "sampling": {"tools": {}}})
}

fn link(url: &str) -> Value {
    json!({"mode": "url", "message": "Pay", "url": url, "elicitationId": "e"})
}

#[test]
fn a_link_is_absolute_and_needs_its_own_capability() {
    let urls = ["https://pay.example/1", "app://pay", "not base64!", "/pay", "pay.example/a:b"];
    assert_eq!(
        urls.map(|url| asking("elicitation/create", link(url), able())),
        [FINE, FINE, FINE, MEDIUM, MEDIUM]
    );
    assert_eq!(asking("elicitation/create", link(urls[0]), json!({"elicitation": {}})), LOW);
    let demanding = |links: Value| {
        let error = json!({"code": -32042, "message": "no", "data": {"elicitations": links}});
        verdict(LEGACY, call(), Outcome::Error(error))
    };
    let nameless = json!([{"mode": "url", "message": "Pay", "url": urls[0]}]);
    assert_eq!([json!([link(urls[0])]), json!([]), nameless].map(demanding), [FINE, LOW, MEDIUM]);
}

#[test]
fn a_form_is_flat_and_asks_for_no_secret() {
    for (name, field, expected) in [
        ("tags", json!({"type": "array", "items": {"type": "string", "enum": ["a"]}}), FINE),
        ("crew", json!({"type": "array", "items": {"type": "object"}}), MEDIUM),
        ("address", json!({"type": "object"}), MEDIUM),
        ("api_key", json!({"type": "string"}), LOW),
        ("reset_password", json!({"type": "boolean"}), FINE),
    ] {
        let params =
            json!({"message": "?", "requestedSchema": {"type": "object", "properties": {name: field}}});
        assert_eq!(asking("elicitation/create", params, able()), expected, "{name}");
    }
}

#[test]
fn each_use_of_a_tool_gets_its_result_and_nothing_else() {
    let sampling = |reply: Value, capabilities| {
        let uses = ["a", "b"].map(|id| json!({"type": "tool_use", "id": id}));
        let messages = json!([{"role": "assistant", "content": uses}, {"role": "user", "content": reply}]);
        asking(
            "sampling/createMessage",
            json!({"messages": messages, "maxTokens": 9, "tools": []}),
            capabilities,
        )
    };
    let [a, b] = ["a", "b"].map(|id| json!({"type": "tool_result", "toolUseId": id}));
    let replies = [json!([b, a]), json!([a]), json!([a, b, {"type": "text"}])];
    assert_eq!(replies.map(|reply| sampling(reply, able())), [FINE, MEDIUM, MEDIUM]);
    assert_eq!(sampling(json!([a, b]), json!({"sampling": {}})), LOW);
}
