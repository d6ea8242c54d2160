//! What a server asks of its client, by a request of its own or in a result that wants more input.

use std::collections::BTreeSet;

use serde_json::Value;

use super::{Turn, items, layout, layouts};
use crate::base::json;
use crate::lexicon::role::Role;
use crate::model::revision::Revision;
use crate::model::violation::{Severity, Violation};

const URL_ELICITATION_REQUIRED: i64 = -32042;

pub(super) fn judge(turn: &Turn) -> Vec<Violation> {
    let asked = turn.exchange.messages.iter().chain(turn.exchange.result()).flat_map(asked_in);
    let mut found: Vec<Violation> = asked.filter_map(|request| question(turn, request)).collect();
    if turn.error_code() == Some(URL_ELICITATION_REQUIRED) && !turn.is_modern() {
        found.extend(turn.error().and_then(|error| links_in_error(turn, error)));
    }
    found.dedup_by(|one, other| one.cause == other.cause);
    found.into_iter().map(Violation::for_all_tools).collect()
}

/// A request from the server, or those inside a result that asks for input.
pub fn asked_in(message: &Value) -> Vec<&Value> {
    match message["inputRequests"].as_object() {
        Some(requests) => requests.values().collect(),
        None => Vec::from_iter(message.get("id").and(message.get("method")).map(|_| message)),
    }
}

/// The capability that a request needs, and the part of it that a client declares separately.
pub fn needed_capability(request: &Value) -> Option<(&'static str, Option<&'static str>)> {
    let params = &request["params"];
    Some(match request["method"].as_str()? {
        "roots/list" => ("roots", None),
        "sampling/createMessage" => {
            ("sampling", (params["tools"].is_array() || params["toolChoice"].is_object()).then_some("tools"))
        }
        "elicitation/create" => ("elicitation", (params["mode"] == "url").then_some("url")),
        _ => return None,
    })
}

fn question(turn: &Turn, request: &Value) -> Option<Violation> {
    let ((capability, part), params) = (needed_capability(request)?, &request["params"]);
    let of_params = match (capability, part) {
        ("elicitation", Some(_)) => link(turn, params),
        ("elicitation", None) => form(turn, params),
        ("sampling", _) => conversation(turn, params),
        _ => None,
    };
    // The requests of the older revisions have their layout judged with the other messages.
    let method = request["method"].as_str()?;
    let of_layout = layouts::params(method)
        .filter(|_| request.get("id").is_none())
        .and_then(|layout| layout::judge(turn, &format!("`{method}`"), layout, params));
    // SDKs send whatever a handler asks them to.
    let needed = [Some(capability.to_owned()), part.map(|part| format!("{capability}/{part}"))];
    let undeclared = needed.into_iter().flatten().find(|path| !turn.client_has(&format!("/{path}")));
    let of_capability = undeclared.map(|path| {
        let name = path.replace('/', ".");
        turn.should(format!("the server uses {name}, which the client did not declare"), request)
    });
    [of_capability, of_params, of_layout].into_iter().flatten().max_by_key(|violation| violation.severity)
}

fn medium(turn: &Turn, cause: &str, evidence: &Value) -> Option<Violation> {
    Some(turn.must(cause, evidence).with_severity(Severity::Medium))
}

fn link(turn: &Turn, params: &Value) -> Option<Violation> {
    let is_scheme = |scheme: &str| {
        scheme.starts_with(|first: char| first.is_ascii_alphabetic())
            && scheme.chars().all(|character| character.is_ascii_alphanumeric() || "+-.".contains(character))
    };
    let url = params["url"].as_str().unwrap_or_default();
    // A tool that is handed its URL passes on what we gave it.
    let mut is_ours = false;
    json::visit(&turn.exchange.sent, &mut |_, value| {
        is_ours |= value.as_str().is_some_and(|sent| url.starts_with(sent.trim()));
    });
    if !url.split_once(':').is_some_and(|(scheme, _)| is_scheme(scheme))
        && !is_ours
        && !layout::had_invalid_arguments(turn)
    {
        return medium(turn, "an elicitation by URL has no absolute URL", params);
    }
    if turn.exchange.revision == Some(Revision::V2025_11_25) && !params["elicitationId"].is_string() {
        return medium(turn, "an elicitation by URL has no `elicitationId`", params);
    }
    None
}

fn links_in_error(turn: &Turn, error: &Value) -> Option<Violation> {
    match items(&error["data"]["elicitations"]) {
        // Before it had this meaning, the code was any server's to use.
        _ if !turn.is_since(Revision::V2025_11_25) => None,
        [] => Some(turn.should("error -32042 lists no elicitation", error)),
        links => links.iter().find_map(|params| link(turn, params)),
    }
}

fn form(turn: &Turn, params: &Value) -> Option<Violation> {
    let Some(schema) = params.get("requestedSchema") else {
        return medium(turn, "an elicitation by form has no `requestedSchema`", params);
    };
    let fields = schema["properties"].as_object()?;
    let is_nested = |field: &Value| {
        field["type"] == "object" || matches!(field["items"]["type"].as_str(), Some("object" | "array"))
    };
    if fields.values().any(is_nested) {
        return medium(turn, "an elicitation's form has a nested field, which clients refuse", schema);
    }
    // Only the name tells, so this stays a note.
    let is_secret = |(name, field): (&String, &Value)| {
        let format = field["format"].as_str().unwrap_or_default();
        field["type"] == "string"
            && !name.ends_with('s')
            && Role::of_argument(name, format, "") == Role::Secret
    };
    fields
        .iter()
        .any(is_secret)
        .then(|| turn.should("an elicitation asks for a secret in a form, not by URL", schema))
}

/// The blocks of one message of a conversation, which may hold one or a list.
pub fn blocks(message: &Value) -> &[Value] {
    message["content"].as_array().map_or(std::slice::from_ref(&message["content"]), Vec::as_slice)
}

/// Each use of a tool gets its result in the next message, and that holds nothing else.
fn conversation(turn: &Turn, params: &Value) -> Option<Violation> {
    let ids = |message: &Value, kind: &str, key: &str| -> BTreeSet<String> {
        blocks(message)
            .iter()
            .filter(|block| block["type"] == kind)
            .map(|block| block[key].to_string())
            .collect()
    };
    let mut owed = BTreeSet::new();
    for message in items(&params["messages"]).iter().chain([&Value::Null]) {
        let given = ids(message, "tool_result", "toolUseId");
        if given != owed {
            return medium(
                turn,
                "in a sampling request, `tool_use` and `tool_result` do not pair up",
                params,
            );
        }
        if !given.is_empty() && blocks(message).iter().any(|block| block["type"] != "tool_result") {
            return medium(
                turn,
                "in a sampling request, a `tool_result` shares its message with other content",
                params,
            );
        }
        owed = ids(message, "tool_use", "id");
    }
    None
}
