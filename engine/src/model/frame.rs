//! Reads one line or body that a server sent, whatever it holds.

use std::sync::LazyLock;

use regex::Regex;
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::Value;

use crate::base::json;
use crate::base::text::shorten;

static SURROGATE: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"\\u[dD][89a-fA-F][0-9a-fA-F]{2}").expect("a valid pattern"));

const KEPT_NOISE_CHARACTERS: usize = 300;
/// The parser stops at 128 levels.
const KEPT_SCHEMA_DEPTH: usize = 120;

#[derive(Debug, Default, PartialEq)]
pub struct Frame {
    /// More than one for a batch.
    pub messages: Vec<Value>,
    /// The start of any output that is not a JSON-RPC message.
    pub noise: Option<String>,
    /// The id of a response that we cannot read, and why.
    pub unreadable: Option<(Value, String)>,
}

/// Skipping a value takes no recursion and no decoding, so this reads what a full parse refuses.
#[derive(Deserialize)]
struct Envelope {
    #[serde(default)]
    id: Value,
    method: Option<IgnoredAny>,
}

impl Frame {
    pub fn parse(bytes: &[u8]) -> Self {
        let error = match serde_json::from_slice(bytes) {
            Ok(Value::Array(batch)) if !batch.is_empty() && batch.iter().all(is_message) => {
                return Self { messages: batch, ..Self::default() };
            }
            Ok(message) if is_message(&message) => {
                return Self { messages: vec![message], ..Self::default() };
            }
            Ok(_) => return Self::noise(bytes),
            Err(error) => error,
        };
        let text = String::from_utf8_lossy(bytes);
        // Every client passes over an empty line.
        if text.trim().is_empty() {
            return Self::default();
        }
        let is_json = str::from_utf8(bytes).is_ok() && serde_json::from_str::<IgnoredAny>(&text).is_ok();
        if !is_json || !text.trim_start().starts_with('{') {
            return Self { messages: salvage(&text).into_iter().collect(), ..Self::noise(bytes) };
        }
        let Ok(envelope) = serde_json::from_str::<Envelope>(&text) else {
            return Self {
                unreadable: Some((Value::Null, format!("its id is past what we parse ({error})"))),
                ..Self::default()
            };
        };
        // JSON allows half a surrogate pair, which a Rust string cannot hold.
        let text = SURROGATE.replace_all(&text, r"\ufffd");
        match serde_json::from_str(&text).or_else(|error| tools_cut_short(&text).ok_or(error)) {
            Ok(message) if is_message(&message) => Self { messages: vec![message], ..Self::default() },
            Ok(_) => Self::noise(bytes),
            Err(_) => {
                let why = format!("it is valid JSON, but past what we parse ({error})");
                Self {
                    unreadable: envelope.method.is_none().then_some((envelope.id, why)),
                    ..Self::default()
                }
            }
        }
    }

    /// A line that was cut off for its length.
    pub fn overlong(start: &[u8]) -> Self {
        if start.trim_ascii_start().starts_with(b"{") { Self::default() } else { Self::noise(start) }
    }

    fn noise(bytes: &[u8]) -> Self {
        let start = String::from_utf8_lossy(&bytes[..bytes.len().min(4 * KEPT_NOISE_CHARACTERS)]);
        Self { noise: Some(shorten(start.trim_end(), KEPT_NOISE_CHARACTERS)), ..Self::default() }
    }
}

/// Cuts off what nests too deeply to parse, so that one such schema does not lose us the other tools.
fn tools_cut_short(text: &str) -> Option<Value> {
    let message: Value = serde_json::from_str(&json::cut_below(KEPT_SCHEMA_DEPTH, text)).ok()?;
    let result = &message["result"];
    (result["tools"].is_array() && result.get("content").is_none()).then_some(message)
}

/// Loose on purpose: a message with a faulty envelope is for the `protocol` check, and a JSON log line is noise.
fn is_message(value: &Value) -> bool {
    let has = |key| value.get(key).is_some();
    has("jsonrpc") || (has("id") && (has("result") || has("error")))
}

/// The message in a line that is spoiled by a `print` without a newline, by `NaN` or by broken UTF-8. Without
/// it, one bug would also look like a hang.
fn salvage(text: &str) -> Option<Value> {
    let text = text.replace("-Infinity", "0").replace("Infinity", "0").replace("NaN", "0");
    let starts = text.match_indices("{\"").take(8);
    starts
        .filter_map(|(start, _)| serde_json::Deserializer::from_str(&text[start..]).into_iter().next()?.ok())
        .find(is_message)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::model::catalog::Catalog;
    use crate::search::Knowledge;

    const REPLY: &str = r#"{"jsonrpc":"2.0","id":1,"result":{"a":0}}"#;

    #[test]
    fn messages_batches_and_blank_lines_are_no_noise() {
        assert_eq!(Frame::parse(format!("{REPLY}\r").as_bytes()).messages.len(), 1);
        assert_eq!(Frame::parse(format!("[{REPLY},{REPLY}]").as_bytes()).messages.len(), 2);
        assert_eq!(Frame::parse(b" \r"), Frame::default());
    }

    #[test]
    fn logs_are_noise_in_json_too() {
        for line in ["ready", "42", "[]", r#"{"level":"info","method":"GET"}"#] {
            assert_eq!(Frame::parse(line.as_bytes()), Frame { noise: Some(line.into()), ..Frame::default() });
        }
    }

    #[test]
    fn a_spoiled_reply_is_noise_and_still_a_reply() {
        for line in [format!("working...{REPLY}"), REPLY.replace(":0", ":NaN")] {
            let frame = Frame::parse(line.as_bytes());
            assert_eq!((frame.noise, &frame.messages[0]["id"]), (Some(line), &json!(1)));
        }
    }

    #[test]
    fn legal_json_past_our_limits_is_no_fault_of_the_server() {
        let deep = "[".repeat(100_000) + &"]".repeat(100_000);
        for value in [deep.as_str(), "1e999"] {
            let frame = Frame::parse(REPLY.replace(":0", &format!(":{value}")).as_bytes());
            assert_eq!((frame.noise, frame.unreadable.unwrap().0), (None, json!(1)));
        }
    }

    #[test]
    fn a_schema_that_is_too_deep_costs_only_its_own_tool() {
        let deep = r#"{"title":"\"}","properties":{"a":"#.repeat(70) + "{}" + &"}}".repeat(70);
        let tools =
            format!(r#"[{{"name":"deep","inputSchema":{deep}}},{{"name":"flat","inputSchema":{{}}}}]"#);
        let frame = Frame::parse(REPLY.replace(r#""a":0"#, &format!(r#""tools":{tools}"#)).as_bytes());
        let catalog = Catalog::of_tools(frame.messages[0]["result"]["tools"].as_array().unwrap().clone());
        let (knowledge, skipped) = Knowledge::new(catalog, Default::default(), |_| true, &[]);
        assert_eq!(knowledge.tools().map(|tool| &tool.name).collect::<Vec<_>>(), ["flat"]);
        assert!(skipped[0].reason.contains("nests deeper"), "{}", skipped[0].reason);
    }

    #[test]
    fn a_lone_surrogate_is_legal_wherever_it_stands() {
        let in_the_result = Frame::parse(REPLY.replace(":0", r#":"\ud800""#).as_bytes());
        assert_eq!(in_the_result.messages[0]["result"]["a"], "\u{fffd}");
        assert_eq!(Frame::parse(REPLY.replace(":1", r#":"\ud800""#).as_bytes()).noise, None);
    }
}
