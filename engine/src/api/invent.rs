//! Made-up values for replies, chosen by a member's name. A wrong guess costs a call, and no finding rests on one.

use serde_json::{Value, json};

use crate::base::text::name_words;
use crate::lexicon::purpose::singular;
use crate::lexicon::role::is_among;
use crate::model::api::{ApiReply, ApiRequest, EVENT_STREAM, HTML};

pub const MOMENT: &str = "2024-01-02T03:04:05Z";
pub const URL: &str = "https://api.invalid/item-1";
pub const EMAIL: &str = "user-1@api.invalid";
pub const ID: &str = "1001";
pub const UUID: &str = "00000000-0000-4000-8000-000000000001";
/// Ends each text that is made from a name, which tells it from the server's own among compared values.
pub const TEXT_ENDING: &str = "-1";

/// The key of an object that has no real member yet. Python takes an empty one for a missing one.
pub const FILLER: &str = "wallfacer";
/// As the value of [`FILLER`], it has the Python probe leave that one object a plain `dict`.
pub const UNWATCHED: u8 = 0;

const PAGE: &str = "<!doctype html><html><head><title>title-1</title></head><body><main><article>\
    <h1>heading-1</h1><p>text-1</p><a href=\"https://api.invalid/item-1\">link-1</a></article></main></body></html>";
const FEED: &str = "<?xml version=\"1.0\" encoding=\"UTF-8\"?><feed xmlns=\"http://www.w3.org/2005/Atom\">\
    <id>https://api.invalid/feed-1</id><title>title-1</title><updated>2024-01-02T03:04:05Z</updated>\
    <entry><id>https://api.invalid/item-1</id><title>title-1</title><summary>text-1</summary>\
    <updated>2024-01-02T03:04:05Z</updated><published>2024-01-02T03:04:05Z</published>\
    <author><name>name-1</name></author><category term=\"term-1\"/>\
    <link href=\"https://api.invalid/item-1\" rel=\"alternate\"/></entry></feed>";

/// For a route of which nothing is known.
pub fn first_reply(request: &ApiRequest) -> ApiReply {
    let accepted = request.header("accept").unwrap_or_default();
    let wants = |kind: &str| accepted.contains(kind) && !accepted.contains("json");
    if request.body.contains("grant_type") || request.query.contains("grant_type=") {
        // RFC 6749, section 5.1.
        ApiReply::json(200, json!({"access_token": "token-1", "token_type": "Bearer", "expires_in": 3600}))
    } else if let Some(kind) = request.header("content-type").filter(|kind| kind.contains("proto")) {
        // No bytes are a valid Protocol Buffers message of any type.
        ApiReply::text(200, kind, "")
    } else if wants(EVENT_STREAM) || request.json().is_some_and(|body| body["stream"] == true) {
        ApiReply { media_type: EVENT_STREAM.into(), ..ApiReply::json(200, json!({})) }
    } else if wants(HTML) {
        ApiReply::text(200, HTML, PAGE)
    } else if wants("xml") {
        ApiReply::text(200, "application/xml", FEED)
    } else {
        ApiReply::json(200, json!({}))
    }
}

/// What to try when JSON will not do.
pub fn other_media() -> [ApiReply; 4] {
    [
        ApiReply::text(200, "application/xml", FEED),
        ApiReply::text(200, HTML, PAGE),
        ApiReply::text(200, "text/plain", "text-1"),
        ApiReply { media_type: EVENT_STREAM.into(), ..ApiReply::json(200, placeholder()) },
    ]
}

/// Stands for a value of unknown type. A probe sees what is done with an object, and so what it should have been.
pub fn placeholder() -> Value {
    json!({FILLER: 1})
}

fn has_word(name: &str, words: &str) -> bool {
    name_words(name).iter().any(|word| is_among(word, words))
}

fn ends_in(name: &str, words: &str) -> bool {
    name_words(name).last().is_some_and(|word| is_among(word, words))
}

/// Whether the member says that the request failed or that more pages follow, so that a plain reply lacks it.
pub fn is_better_absent(name: &str) -> bool {
    has_word(
        name,
        "error errors err errcode errmsg errno fault exception failure warning warnings next cursor more continuation",
    )
}

/// For such a member, in a reply that has it after all.
pub fn unwelcome(name: &str) -> Value {
    match name {
        _ if has_word(name, "more") || name_words(name).first().is_some_and(|word| word == "has") => {
            true.into()
        }
        _ if is_plural(name) => json!([placeholder()]),
        _ if has_word(name, "next cursor continuation") => format!("{name}{TEXT_ENDING}").into(),
        _ => placeholder(),
    }
}

pub fn is_plural(name: &str) -> bool {
    let is_plural = |word: &String| singular(word) != *word && !word.ends_with("us") && !word.ends_with("is");
    ends_in(name, "list children people") || name_words(name).last().is_some_and(is_plural)
}

/// For a member whose type nothing has shown.
pub fn by_name(name: &str) -> Value {
    let is_question =
        name_words(name).first().is_some_and(|word| ["is", "has", "can"].contains(&word.as_str()));
    if is_question
        || ends_in(name, "ok success successful succeeded valid enabled active done deleted archived")
    {
        boolean(name)
    } else if has_word(name, "count total") || ends_in(name, NUMBERS) {
        number(name)
    } else if is_plural(name) {
        json!([placeholder()])
    } else {
        text(name)
    }
}

const NUMBERS: &str = "number size length index offset limit page score rank rating price amount width height \
    lat lng lon latitude longitude duration seconds ms in";

pub fn boolean(name: &str) -> Value {
    (!is_better_absent(name) && !has_word(name, "deleted archived truncated disabled incomplete")).into()
}

pub fn number(name: &str) -> Value {
    match name {
        _ if is_better_absent(name) => 0.into(),
        _ if has_word(name, "expires expiry ttl") => 3600.into(),
        _ => 1.into(),
    }
}

pub fn text(name: &str) -> Value {
    match name {
        _ if is_better_absent(name) => "".into(),
        _ if ends_in(name, "url uri href link self endpoint") => URL.into(),
        _ if ends_in(name, "at date time timestamp created updated modified published") => MOMENT.into(),
        _ if has_word(name, "email") => EMAIL.into(),
        _ if ends_in(name, "uuid guid") => UUID.into(),
        _ if ends_in(name, "id") => ID.into(),
        "" => format!("text{TEXT_ENDING}").into(),
        _ => format!("{name}{TEXT_ENDING}").into(),
    }
}

/// The body with nothing in its lists, and no sign that more follows.
pub fn last_page(body: &Value) -> Value {
    match body {
        Value::Array(_) => json!([]),
        Value::Bool(_) => false.into(),
        Value::Object(members) => {
            let kept =
                members.iter().filter(|(name, _)| !is_better_absent(name) || members[*name].is_boolean());
            kept.map(|(name, member)| (name.clone(), last_page(member))).collect()
        }
        other => other.clone(),
    }
}

/// The commonest ways to say that a request went well, for a server that does not show what it reads.
pub fn envelope() -> Vec<(String, Value)> {
    let members = [
        ("ok", true.into()),
        ("success", true.into()),
        ("status", "success".into()),
        ("data", placeholder()),
        ("result", placeholder()),
    ];
    members.map(|(name, value)| (name.to_owned(), value)).into()
}

/// Whether the value is free text of ours, as opposed to a URL, a date or a word that the server asked for.
pub fn is_invented_text(value: &Value) -> bool {
    value.as_str().is_some_and(|text| text.ends_with(TEXT_ENDING) && !text.contains(':'))
}

/// Whether a result quotes data from one of our replies.
pub fn holds_invented_text(text: &str) -> bool {
    let is_ours =
        |word: &str| word.strip_suffix(TEXT_ENDING).is_some_and(|name| name.ends_with(char::is_alphabetic));
    text.contains(MOMENT) || text.split(|it: char| !it.is_alphanumeric() && it != '-').any(is_ours)
}
