//! Reads recorded traffic in HAR 1.2, as browsers and proxies export it.
//!
//! Only the status, type and body of each success is kept, and those without the credentials that the file holds.

use std::collections::BTreeMap;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde::Deserialize;
use serde_json::Value;

use super::{Operation, is_json};
use crate::api::{invent, route};
use crate::base::json;
use crate::model::api::{ApiReply, ApiRequest, Requirements};
use crate::redact::{Redactor, holds_issued_key, is_sensitive_name};

/// A reply is stored with each finding that it leads to.
const LARGEST_BODY: usize = 256 << 10;
const ITEMS_OF_A_LIST: usize = 3;
const BODIES_PER_ROUTE: usize = 5;

#[derive(Deserialize)]
struct Archive {
    log: Log,
}

#[derive(Deserialize)]
struct Log {
    entries: Vec<Entry>,
}

#[derive(Deserialize)]
struct Entry {
    request: Message,
    response: Option<Message>,
}

/// Exporters leave out, or write null for, much that the format requires.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Message {
    method: String,
    url: String,
    status: Option<i32>,
    headers: Option<Vec<Pair>>,
    cookies: Option<Vec<Pair>>,
    post_data: Option<Content>,
    content: Option<Content>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Pair {
    name: String,
    value: Value,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Content {
    mime_type: Option<String>,
    text: Option<String>,
    encoding: Option<String>,
}

pub fn read(text: &str) -> Result<Vec<(String, Operation)>, String> {
    let Archive { log: Log { entries } } =
        serde_json::from_str(text).map_err(|error| match error.is_data() {
            true => format!("it is JSON, but no HAR file: {error}"),
            false => format!("it is no valid JSON: {error}"),
        })?;
    let secrets = secrets_in(&entries);
    let mut by_route: BTreeMap<String, Vec<ApiReply>> = BTreeMap::new();
    for Entry { request, response } in &entries {
        let Some((path, reply)) =
            path_of(&request.url).zip(response.as_ref().and_then(|it| reply_of(it, &secrets)))
        else {
            continue;
        };
        let request = ApiRequest {
            method: request.method.to_uppercase(),
            path: path.to_owned(),
            ..ApiRequest::default()
        };
        let replies = by_route.entry(route::of(&request, &Value::Null)).or_default();
        if replies.len() < BODIES_PER_ROUTE && !replies.contains(&reply) {
            replies.push(reply);
        }
    }
    if by_route.is_empty() {
        return Err(format!(
            "none of its {} entries is a success with its body; export it with content",
            entries.len()
        ));
    }
    let operation = |mut replies: Vec<ApiReply>| {
        // The fullest takes the server furthest.
        replies.sort_by_cached_key(|reply| reply.json.as_ref().map_or(0, |body| body.to_string().len()));
        let reply = replies.pop().unwrap_or_default();
        Operation { reply, alternatives: replies.into_iter().filter_map(|other| other.json).collect() }
    };
    Ok(by_route.into_iter().map(|(route, replies)| (route, operation(replies))).collect())
}

fn path_of(url: &str) -> Option<&str> {
    let rest = url.strip_prefix("https://").or(url.strip_prefix("http://"))?.split(['?', '#']).next()?;
    Some(rest.find('/').map_or("/", |start| &rest[start..]))
}

fn reply_of(response: &Message, secrets: &Redactor) -> Option<ApiReply> {
    let status = u16::try_from(response.status?).ok().filter(|status| (200..300).contains(status))?;
    let content = response.content.as_ref()?;
    let text = content.text.as_deref().or((status == 204).then_some(""))?;
    let text = match content.encoding.as_deref() {
        Some("base64") => String::from_utf8(BASE64_STANDARD.decode(text).ok()?).ok()?,
        _ => text.to_owned(),
    };
    let media_type = content.mime_type.as_deref().unwrap_or_default();
    let reply =
        match serde_json::from_str(&text).ok().filter(|body: &Value| is_json(media_type) || body.is_object())
        {
            Some(mut body) => {
                tidy(&mut body, "", secrets);
                Some(ApiReply::json(status, body))
                    .filter(|reply| reply.json.iter().all(|body| body.to_string().len() <= LARGEST_BODY))?
            }
            None => (text.len() <= LARGEST_BODY)
                .then(|| ApiReply::text(status, media_type, &secrets.text(&text)))?,
        };
    Some(ApiReply { documented: Some(Requirements::default()), ..reply })
}

/// Shortens lists, and puts a made-up value in the place of each secret.
fn tidy(value: &mut Value, name: &str, secrets: &Redactor) {
    match value {
        Value::Array(items) => {
            items.truncate(ITEMS_OF_A_LIST);
            items.iter_mut().for_each(|item| tidy(item, name, secrets));
        }
        Value::Object(members) => members.iter_mut().for_each(|(name, member)| tidy(member, name, secrets)),
        Value::String(text) if !text.is_empty() && (is_sensitive_name(name) || holds_issued_key(text)) => {
            *value = invent::text("made-up")
        }
        Value::String(text) => *text = secrets.text(text),
        _ => {}
    }
}

/// A reply may quote any of these under an innocent name.
fn secrets_in(entries: &[Entry]) -> Redactor {
    let mut settings = std::collections::BTreeSet::new();
    for message in entries.iter().flat_map(|entry| [&entry.request].into_iter().chain(&entry.response)) {
        let pair = |pair: &Pair| (pair.name.to_lowercase(), json::as_text(&pair.value).into_owned());
        let (cookies, headers): (Vec<_>, Vec<_>) =
            message.headers.iter().flatten().map(pair).partition(|(name, _)| name.ends_with("cookie"));
        let in_headers = cookies
            .iter()
            .flat_map(|(name, line)| line.split(';').take(if name == "cookie" { usize::MAX } else { 1 }));
        let in_headers = in_headers.filter_map(|cookie| Some(cookie.split_once('=')?.1.to_owned()));
        let listed = message.cookies.iter().flatten().map(|cookie| pair(cookie).1);
        settings.extend(in_headers.chain(listed).map(|value| ("cookie".to_owned(), value)).chain(headers));
        let sent = message.post_data.as_ref().and_then(|data| data.text.as_deref()).unwrap_or_default();
        for form in [message.url.split_once('?').map_or("", |(_, query)| query), sent] {
            settings.extend(form_urlencoded::parse(form.as_bytes()).into_owned());
        }
        let received =
            message.content.as_ref().and_then(|content| content.text.as_deref()).unwrap_or_default();
        for body in [sent, received].into_iter().filter_map(|text| serde_json::from_str(text).ok()) {
            json::visit(&body, &mut |pointer, value| {
                let name = json::last_key(pointer);
                settings.extend(
                    value
                        .as_str()
                        .filter(|_| is_sensitive_name(name))
                        .map(|text| (name.to_owned(), text.to_owned())),
                );
            });
        }
    }
    let mut secrets = Redactor::default();
    let is_secret = |name: &str| is_sensitive_name(name) || name == "key";
    settings.iter().filter(|(name, _)| is_secret(name)).for_each(|(_, value)| secrets.add(value));
    secrets
}
