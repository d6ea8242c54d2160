use serde_json::{Value, json};

use super::*;

fn entry(method: &str, url: &str, status: u16, content: Value) -> Value {
    let headers = json!([{"name": "Authorization", "value": "Bearer s3cr3tT0kenOfAnn"}, {"name": "Cookie", "value": "a=b; sid=c00k1eOfAnn99"}]);
    json!({"request": {"method": method, "url": url, "headers": headers, "cookies": null}, "response": {"status": status, "content": content}})
}

fn recorded(entries: Vec<Value>) -> Result<Documented, String> {
    let mut documented = Documented::default();
    documented
        .add_har(&json!({"log": {"version": "1.2", "entries": entries}}).to_string())
        .map(|()| documented)
}

fn as_json(body: Value) -> Value {
    json!({"mimeType": "application/json; charset=utf-8", "text": body.to_string()})
}

#[test]
fn a_recorded_reply_serves_the_same_route_with_other_arguments() {
    let documented = recorded(vec![
        entry("GET", "https://pets.invalid/owners/ann/pets?page=1", 200, as_json(json!([{"name": "Rex"}]))),
        entry(
            "GET",
            "https://pets.invalid/owners/ann/pets?page=2",
            200,
            json!({"mimeType": "application/json", "encoding": "base64", "text": "W10="}),
        ),
        entry("GET", "https://pets.invalid/owners/ann/bills", 500, as_json(json!({}))),
        entry("GET", "data:image/png;base64,AAAA", 200, as_json(json!({}))),
    ])
    .unwrap();
    let found = documented.find("GET /owners/*/pets", "/owners/bob/pets").unwrap();
    assert_eq!(
        (&found.reply.json, &found.alternatives[..]),
        (&Some(json!([{"name": "Rex"}])), &[json!([])][..])
    );
    assert!(
        !found.reply.is_guessed() && documented.find("GET /owners/*/bills", "/owners/bob/bills").is_none()
    );
}

#[test]
fn no_credential_of_a_recording_is_kept() {
    let body = json!({"access_token": "m1nted4Ann77", "note": "s3cr3tT0kenOfAnn c00k1eOfAnn99 m1nted4Ann77 k3yInTheQuery1", "name": "Ann"});
    let documented =
        recorded(vec![entry("GET", "https://pets.invalid/me?api_key=k3yInTheQuery1", 200, as_json(body))])
            .unwrap();
    let kept = json!(documented.find("GET /me", "/me").unwrap().reply).to_string();
    assert!(
        kept.contains("\"Ann\"") && ["OfAnn", "m1nted", "k3y"].iter().all(|secret| !kept.contains(secret)),
        "{kept}"
    );
}

#[test]
fn a_bad_file_is_refused_with_its_cause() {
    let har = |text: &str| Documented::default().add_har(text).unwrap_err();
    assert!(har("{\"log\":").contains("no valid JSON") && har("{\"entries\":[]}").contains("no HAR file"));
    let without_bodies = recorded(vec![entry("GET", "https://pets.invalid/", 200, json!({"size": 9}))]);
    assert!(without_bodies.err().unwrap().contains("export it with content"));
    let openapi = |document| Documented::default().add_openapi(document).unwrap_err();
    assert!(
        openapi(json!({"swagger": "2.0"})).contains("Swagger 2.0")
            && openapi(json!([])).contains("no `openapi` key")
    );
    assert!(openapi(json!({"openapi": 3.1, "paths": {}})).contains("no operation"));
    assert!(openapi(json!({"openapi": "3.0.3", "paths": {"/a": {"$ref": "a.yaml"}}})).contains("`a.yaml`"));
}

fn specified(schema: Value) -> Operation {
    let pet = json!({"type": "object", "required": ["id"], "properties": {
        "id": {"type": "integer", "minimum": 5}, "born": {"type": "string", "format": "date", "nullable": true},
        "kind": {"type": ["string", "null"], "enum": ["cat", null]}, "mother": {"$ref": "#/components/schemas/Pet"}}});
    let operation = json!({
        "parameters": [{"name": "fields", "in": "query", "required": true, "schema": {"type": "string"}}],
        "responses": {"404": {}, "201": {"content": {"application/json": {"schema": schema}}}}});
    let mut documented = Documented::default();
    let paths = json!({"/pets/{id}": {"post": operation}});
    documented
        .add_openapi(json!({"openapi": "3.0.3", "paths": paths, "components": {"schemas": {"Pet": pet}}}))
        .unwrap();
    documented.find("POST /api/pets/*", "/api/pets/7").unwrap().clone()
}

#[test]
fn a_specification_gives_a_full_reply_and_the_barest_that_it_allows() {
    let Operation { reply, alternatives } =
        specified(json!({"allOf": [{"$ref": "#/components/schemas/Pet"}]}));
    assert_eq!(
        (reply.status, reply.json),
        (201, Some(json!({"id": 5, "born": "2024-01-02", "kind": "cat"})))
    );
    assert_eq!(alternatives[..], [json!({"id": 5}), json!({"id": 5, "born": null, "kind": null})]);
    assert_eq!(reply.documented.unwrap().query, ["fields"]);
}

#[test]
fn a_reply_that_may_break_the_specification_counts_as_a_guess() {
    for schema in
        [json!({"type": "string", "pattern": "^[A-Z]{3}$"}), json!({"$ref": "other.yaml"}), json!({})]
    {
        let Operation { reply, alternatives } = specified(schema);
        assert!(reply.is_guessed() && alternatives.is_empty());
    }
}
