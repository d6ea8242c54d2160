//! Which steps a correct client could take, under the rules that the protocol sets for clients.

use serde_json::Value;

use crate::base::json;
use crate::model::catalog::{Catalog, LISTS};
use crate::model::program::template::{Directive, any_directive};
use crate::model::program::{Action, HttpOptions, Program, Step};
use crate::model::revision::{LOG_LEVELS, Revision};
use crate::model::task;

/// Whether a correct client could run all of the program, as far as that is known before it runs.
pub fn allows_program(program: &Program, catalog: &Catalog) -> bool {
    (0..program.steps.len()).all(|index| allows_step(program, index, catalog))
}

/// Whether a correct client could take this step. Values that are still to be filled in are taken on trust.
pub fn allows_step(program: &Program, index: usize, catalog: &Catalog) -> bool {
    let (step, earlier) = (&program.steps[index], &program.steps[..index]);
    let own_session = || earlier.iter().rev().filter(|other| other.session == step.session);
    let is_plain_http = HttpOptions { anonymous: false, other_user: false, ..step.http.clone() };
    // Session 0 has had other programs, whose ids we do not know.
    let has_new_id = step.id.as_ref().is_none_or(|id| {
        step.session != 0 && (id.is_string() || id.is_i64()) && own_session().all(|other| other.id != step.id)
    });
    let token = |step: &Step| step.extra.pointer("/_meta/progressToken").cloned();
    let has_new_token = token(step).is_none()
        || own_session().take_while(|other| other.parallel).all(|other| token(other) != token(step));
    let revision = || {
        let opening = own_session().find_map(|other| match &other.action {
            Action::Open { client } => Some(client.revision),
            _ => None,
        });
        opening.flatten().unwrap_or(catalog.default_revision())
    };
    let is_legal = match &step.action {
        Action::Raw { .. } => false,
        Action::Open { client } => !client.skip_handshake,
        // Only the server may make up a `requestState`.
        Action::Call { .. } => step.extra.get("requestState").is_none(),
        Action::Notify { method, params } => {
            method == "notifications/roots/list_changed" && params.is_null() && revision().has_handshake()
        }
        Action::Request { method, params } => {
            let is_from_the_server = |key| params.get(key).is_none_or(|value| Directive::of(value).is_some());
            is_offered(method, revision(), catalog)
                && ["cursor", "taskId"].into_iter().all(is_from_the_server)
        }
        Action::Cancel { .. } | Action::Close { .. } | Action::Wait { .. } => true,
    };
    let is_unfilled = |payload: &Value| {
        let is_filled_later =
            |directive: &Directive| !matches!(directive, Directive::Nest(_) | Directive::Verbatim(_));
        any_directive(payload, &is_filled_later) || json::mentions(payload, "{{wf.")
    };
    is_legal
        && is_plain_http == HttpOptions::default()
        && has_new_id
        && has_new_token
        && step.answer.as_ref().is_none_or(is_an_answer)
        && step.payload().is_none_or(|payload| is_unfilled(payload) || allows_payload(step, payload, catalog))
}

/// Whether a correct client could send these arguments or params, which are filled in.
pub fn allows_payload(step: &Step, sent: &Value, catalog: &Catalog) -> bool {
    let fits = |name: Option<&str>, arguments: &Value| {
        let tool = name.and_then(|name| catalog.tool(name));
        arguments.is_object() && tool.is_some_and(|tool| tool.input().is_valid(arguments))
    };
    if any_directive(sent, &|_| true) || !(sent.is_object() || sent.is_null()) {
        return false;
    }
    let prompt = |name: &Value| catalog.prompts.iter().find(|prompt| prompt["name"] == *name);
    match step.subject() {
        _ if step.tool().is_some() => fits(step.tool(), sent),
        "tools/call" => fits(sent["name"].as_str(), &sent["arguments"]),
        "prompts/get" => prompt(&sent["name"]).is_some_and(|prompt| {
            let mut declared = prompt["arguments"].as_array().into_iter().flatten();
            let is_given =
                |name: &Value| name.as_str().is_some_and(|name| sent["arguments"][name].is_string());
            holds_only_strings(sent.get("arguments"))
                && declared.all(|argument| argument["required"] != true || is_given(&argument["name"]))
        }),
        "resources/read" | "resources/subscribe" | "resources/unsubscribe" => {
            sent["uri"].as_str().is_some_and(is_a_uri)
                || catalog
                    .resources
                    .iter()
                    .any(|listed| listed["uri"].is_string() && listed["uri"] == sent["uri"])
        }
        "completion/complete" => {
            let (reference, argument) = (&sent["ref"], &sent["argument"]);
            let is_listed = |template: &Value| template["uriTemplate"] == reference["uri"];
            let is_known = match reference["type"].as_str() {
                Some("ref/prompt") => prompt(&reference["name"]).is_some(),
                Some("ref/resource") => catalog.resource_templates.iter().any(is_listed),
                _ => false,
            };
            is_known
                && argument["name"].is_string()
                && argument["value"].is_string()
                && holds_only_strings(sent.pointer("/context/arguments"))
        }
        "logging/setLevel" => LOG_LEVELS.iter().any(|level| sent["level"] == *level),
        "tasks/get" | "tasks/cancel" | "tasks/result" => sent["taskId"].is_string(),
        _ => sent.get("cursor").is_none_or(Value::is_string),
    }
}

/// Whether the revision has the method, and the server has declared what it needs.
fn is_offered(method: &str, revision: Revision, catalog: &Catalog) -> bool {
    match method {
        "tools/call" | "tools/list" => true,
        "ping" => revision.has_handshake(),
        "server/discover" | "subscriptions/listen" => !revision.has_handshake(),
        "resources/read" => catalog.declares("resources"),
        "resources/subscribe" | "resources/unsubscribe" => {
            revision.has_handshake() && catalog.greeting["capabilities"]["resources"]["subscribe"] == true
        }
        "prompts/get" => catalog.declares("prompts"),
        "completion/complete" => catalog.declares("completions") || revision == Revision::V2024_11_05,
        "logging/setLevel" => revision.has_handshake() && catalog.declares("logging"),
        "tasks/get" | "tasks/cancel" if !revision.has_handshake() => {
            catalog.greeting["capabilities"]["extensions"].get(task::EXTENSION).is_some()
        }
        "tasks/get" | "tasks/cancel" | "tasks/result" | "tasks/list" => catalog.declares("tasks"),
        _ => LISTS.iter().any(|list| list.method == method && catalog.declares(list.capability)),
    }
}

/// Whether it has the shape of an answer to an elicitation, or to a request for sampling or for roots.
fn is_an_answer(answer: &Value) -> bool {
    answer["error"]["code"].is_i64()
        || answer["action"].is_string()
        || answer["content"]["type"].is_string()
        || answer["stopReason"] == "toolUse"
        || answer["roots"].is_array()
}

fn holds_only_strings(members: Option<&Value>) -> bool {
    members.is_none_or(|members| members.as_object().is_some_and(|all| all.values().all(Value::is_string)))
}

fn is_a_uri(text: &str) -> bool {
    let is_escape = |rest: &str| rest.bytes().take(2).filter(u8::is_ascii_hexdigit).count() == 2;
    text.starts_with(|first: char| first.is_ascii_alphabetic())
        && text.contains(':')
        && text.bytes().all(|byte| byte.is_ascii_graphic() && !br#""<>\^`{|}"#.contains(&byte))
        && text.split('%').skip(1).all(is_escape)
}
