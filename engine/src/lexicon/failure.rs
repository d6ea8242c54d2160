//! Tells a failure from data by how a result without `isError` reads.
//!
//! Only the opening of a text and the top level of JSON are read, since data may be about errors too.

use std::sync::LazyLock;

use regex::Regex;
use serde_json::{Map, Value};

use crate::base::json;

/// An error says what it is within this many characters.
const OPENING_CHARACTERS: usize = 200;
/// Longer JSON is not parsed. It is a failure only if its first member says so.
const LONGEST_ERROR_DOCUMENT: usize = 4096;

pub fn regex(pattern: &str) -> Regex {
    Regex::new(pattern).expect("a valid regex")
}

/// The highest bar, for the search, the checks and the statistics.
pub fn states_a_failure(result: &Value) -> bool {
    // Of a tool, a resource and a prompt.
    let openings = [&result["content"][0], &result["contents"][0], &result["messages"][0]["content"]];
    let text = openings.into_iter().find_map(|opening| opening["text"].as_str());
    text.is_some_and(text_is_a_failure) || data_is_a_failure(&result["structuredContent"])
}

/// The lowest bar, for a call that is known to have met with trouble: it returns nothing, or mentions some.
pub fn is_empty_or_troubled(text: &str) -> bool {
    static TROUBLE: LazyLock<Regex> = LazyLock::new(|| {
        regex(
            r"(?xi) error|exception|fail|unable|unavailable|unreachable|refused|cannot|could\ not|n't\b|try\ again
            | timed\ out|not\ found|getaddrinfo|errno|ENOTFOUND|EAI_AGAIN|name\ resolution|dial\ tcp",
        )
    });
    says_nothing(text) || TROUBLE.is_match(opening(text))
}

/// Whether a result is empty, or says that there is nothing.
pub fn says_nothing(text: &str) -> bool {
    static NOTHING: LazyLock<Regex> = LazyLock::new(|| {
        regex(r#"(?xi) ^(\W|null|none|"\w+":\s*(\[\]|\{\}|null|0))*$ | ^\W*(no|nothing|0|found\ 0)\b"#)
    });
    NOTHING.is_match(opening(text))
}

/// The lower bar of a rule's `$.declined`, which also takes "no" for an answer, as in `{"valid": false}`.
pub fn is_refusal(data: &Value) -> bool {
    const VERDICTS: [&str; 6] = ["ok", "success", "valid", "authenticated", "authorized", "allowed"];
    let error = &data["error"];
    !(error.is_null() || *error == false || *error == "")
        || VERDICTS.into_iter().any(|key| data[key] == false)
        || data["status"].as_str().or(data.as_str()).is_some_and(opens_with_refusal)
}

pub fn opens_with_refusal(text: &str) -> bool {
    static OPENING: LazyLock<Regex> = LazyLock::new(|| {
        let words = "error|failed|failure|invalid|unauthori[sz]ed|unauthenticated|forbidden|denied|expired|\
                     unknown|not|no such|cannot|could not|unable|too many|too large|too long|must|required|exceeded";
        regex(&format!(r"(?i)^\W{{0,4}}([\w'-]+:? ){{0,3}}({words})\b"))
    });
    OPENING.is_match(text)
}

fn opening(text: &str) -> &str {
    text.char_indices().nth(OPENING_CHARACTERS).map_or(text, |(end, _)| &text[..end])
}

fn text_is_a_failure(text: &str) -> bool {
    static FIRST_MEMBER: LazyLock<Regex> = LazyLock::new(|| {
        regex(r#"(?-u)^\{\s*["'](error["']:\s*(["']\w|\{\s*["']|[tT]rue)|(ok|success)["']:\s*[fF]alse)"#)
    });
    let text = text.trim_start();
    let is_parsed = text.starts_with(['{', '[', '"']) && text.len() <= LONGEST_ERROR_DOCUMENT;
    match is_parsed.then(|| serde_json::from_str(text).ok()).flatten() {
        Some(data) => data_is_a_failure(&data),
        // Also Python's own way to print a dictionary.
        None if text.starts_with('{') => FIRST_MEMBER.is_match(opening(text)),
        None => !text.starts_with("[\"") && prose_is_a_failure(text),
    }
}

fn data_is_a_failure(data: &Value) -> bool {
    match data {
        Value::String(text) => text_is_a_failure(text),
        // A tool that returns lists fails with a list of one.
        Value::Array(items) => matches!(&items[..], [only @ Value::Object(_)] if data_is_a_failure(only)),
        Value::Object(members) => object_is_a_failure(members),
        _ => false,
    }
}

fn object_is_a_failure(members: &Map<String, Value>) -> bool {
    let any = |keys: &[&str], test: &dyn Fn(&Value) -> bool| {
        members.iter().any(|(key, value)| keys.iter().any(|it| key.eq_ignore_ascii_case(it)) && test(value))
    };
    if any(&["ok", "success", "successful"], &|flag| *flag == false) {
        return true;
    }
    if is_failed_batch(members) || members.values().filter_map(Value::as_object).any(is_failed_batch) {
        return true;
    }
    // A record of a job that failed, or a validator's report, is what its tool is for.
    if any(&["id", "valid"], &|_| true) || any(&["ok", "success"], &|flag| *flag == true) {
        return false;
    }
    let is_failed_status = |status: &Value| match status {
        Value::String(word) => ["error", "fail", "failed", "failure"].contains(&word.to_lowercase().as_str()),
        _ => false,
    };
    let is_http_error = |status: &Value| status.as_u64().is_some_and(|code| (400..600).contains(&code));
    let is_whole_reply = members.values().filter(|value| is_filled(value)).count() == 1;
    any(&["error", "isError", "is_error", "errorMessage", "error_message", "errorMessages"], &is_filled)
        || any(&["status", "type", "object"], &is_failed_status)
        || (any(&["status", "statusCode", "status_code", "code"], &is_http_error)
            && any(&["message", "detail", "title"], &is_filled))
        || (is_whole_reply && any(&["errors"], &|errors| errors.is_array() && is_filled(errors)))
        || (is_whole_reply && any(&["result", "message", "detail"], &data_is_a_failure))
}

/// A report on several items, all of which are under `failed`. It often calls itself a success.
fn is_failed_batch(members: &Map<String, Value>) -> bool {
    let lists = members.iter().filter_map(|(key, value)| Some((key.as_str(), value.as_array()?)));
    let filled: Vec<&str> =
        lists.clone().filter(|(_, items)| !items.is_empty()).map(|(key, _)| key).collect();
    matches!(filled[..], ["failed" | "failures"]) && lists.count() > 1
}

fn is_filled(value: &Value) -> bool {
    !json::is_blank(value)
}

fn prose_is_a_failure(text: &str) -> bool {
    static FAILURE: LazyLock<Regex> = LazyLock::new(|| {
        regex(
            r#"(?xi-u)
            # It opens with the failure: "Unable to list the notes".
              ^(error|failed|failure|fatal|invalid|unknown|unsupported|traceback|exception|cannot|can't|couldn't
                |could\ not|(unable|refused|refusing)\ to|sorry|oops|missing|unauthori[sz]ed|unauthenticated|forbidden|denied|no\ such
                |not\ (found|authenticated|authori[sz]ed|logged|connected|configured|allowed|implemented)
                |something\ went\ wrong|bad\ (request|credentials)|too\ many\ requests|you\ (must|need\ to)
                |please\ (log|sign|set|provide|configure|authenticate|connect))\b
            # It names an error: "KeyError: 'a'", "An unexpected error occurred".
            | ^[\w.]*(error|exception)[:(]
            | ^([\w'-]+\ ){1,4}(error|exception)(:|\ [(\d]|\ (occurred|while|during|when)\b|\.?$)
            | ^(HTTP\ [45]\d\d\b|[45]\d\d:?\ (bad|unauth|forbidden|not\ found|too\ many|internal|service|client|server))
            # A few words, then what became of them: "Access denied", "API_KEY is not set".
            | ^([a-z'"`][\w'"`./-]*\ ){1,5}(failed|denied|refused|timed\ out|unavailable|not\ found|does\ not\ exist
                |(is|are)\ (required|missing|invalid|locked)|authentication\ required
                |not\ (set|configured|authenticated|connected|initiali[sz]ed|installed|running))\b
            | ^(authentication|login)\ required|^rate\ limit\ exceeded
            # What the system says when the network is not there.
            | getaddrinfo|\b(ENOTFOUND|EAI_AGAIN|ECONNREFUSED|ENETUNREACH)\b|^errno\ -?\d"#,
        )
    });
    static REPORT_ON_FAILURES: LazyLock<Regex> = LazyLock::new(|| {
        regex(
            r"(?xi-u) ^[\w\ ]+:\ *(0|none)\b | ^(no|found|listed|showing)\ [\w\ ]*(error|exception|failed)
            | ^(error|failure|exception)\ (rate|count|log|summary|report)s?\b",
        )
    });
    let line = opening(text).lines().next().unwrap_or_default();
    let words = line.trim_start_matches(|character: char| !character.is_alphanumeric()).trim_end();
    (line.starts_with('❌') || FAILURE.is_match(words)) && !REPORT_ON_FAILURES.is_match(words)
}
