//! The headers that repeat parts of the body in the revision that has no handshake. A gateway routes by them, so the
//! server must refuse a request whose body says otherwise, and serve one that only spells them differently.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::Value;

use super::rules::{Seen, Verdict};
use crate::base::json;
use crate::model::catalog::Tool;
use crate::model::trace::Outcome;
use crate::model::violation::Severity::{Low, Medium};

const HEADER_MISMATCH: i64 = -32020;

/// The header and the name of each top-level argument that the tool wants mirrored.
pub fn mirrored_arguments(tool: &Tool) -> impl Iterator<Item = (String, &str)> {
    let properties = tool.input_schema()["properties"].as_object().into_iter().flatten();
    properties.filter_map(|(name, property)| {
        Some((format!("Mcp-Param-{}", property["x-mcp-header"].as_str()?), name.as_str()))
    })
}

pub fn wrapped(text: &str) -> String {
    format!("=?base64?{}?=", BASE64_STANDARD.encode(text))
}

/// What the body says in the place that a header mirrors.
fn in_body(seen: &Seen, header: &str) -> Option<String> {
    match header.to_ascii_lowercase().as_str() {
        "mcp-method" => Some(seen.step.tool().map_or(seen.step.subject(), |_| "tools/call").to_owned()),
        "mcp-name" => seen.step.tool().map(str::to_owned),
        _ => {
            let mut mirrored = mirrored_arguments(seen.case.catalog.tool(seen.step.tool()?)?);
            let (_, name) = mirrored.find(|(name, _)| name.eq_ignore_ascii_case(header))?;
            let is_mirrored = |value: &&Value| value.is_string() || value.is_i64() || value.is_boolean();
            Some(json::as_text(seen.exchange.sent.get(name).filter(is_mirrored)?).to_string())
        }
    }
}

pub fn are_checked(seen: &Seen) -> Verdict {
    let [(header, value)] = &seen.step.http.headers[..] else { return None };
    if seen.revision.has_handshake() || !seen.step.awaits_reply() || seen.step.http.anonymous {
        return None;
    }
    let expected = in_body(seen, header)?;
    let is_mismatch =
        matches!(&seen.exchange.outcome, Outcome::Error(error) if error["code"] == HEADER_MISMATCH);
    if value.as_ref().is_some_and(|value| value.trim() == expected || *value == wrapped(&expected)) {
        // Only a call can have other grounds for a 4xx.
        let is_refused = is_mismatch || (seen.status / 100 == 4 && seen.step.tool().is_none());
        // HTTP allows it, but clients do not send it.
        if value.as_ref().is_some_and(|value| value.trim() != value) {
            return is_refused.then_some((Low, "a mirrored header with spaces around its value is refused"));
        }
        return is_refused
            .then_some((Medium, "a request whose headers match its body, in another spelling, is refused"));
    }
    let is_argument = header.to_ascii_lowercase().starts_with("mcp-param-");
    match seen.exchange.result() {
        Some(_) if is_argument => {
            Some((Low, "a request whose Mcp-Param header is missing or wrong is served"))
        }
        Some(_) => Some((Low, "a request whose Mcp-Method or Mcp-Name header is missing or wrong is served")),
        None => (!is_mismatch)
            .then_some((Low, "a missing or wrong mirrored header does not get the error -32020")),
    }
}
