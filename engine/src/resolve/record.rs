//! What a rule's paths see of one call: the arguments, the reply, and views of the reply that are the same
//! however a server chooses to wrap it.

use serde_json::{Map, Value, json};

use super::path::{Path, Scope, first_of};
use crate::base::json::visit;
use crate::lexicon::failure::{is_refusal, opens_with_refusal};
use crate::model::trace::{Exchange, Outcome};

pub const VIEWS: [&str; 12] = [
    "input",
    "input_text",
    "response",
    "error",
    "text",
    "data",
    "list",
    "declined",
    "effects",
    "elapsed_ms",
    "tool",
    "takes",
];

/// Separates the paths of a reference that may be found in several places.
pub const OR_ELSE: &str = " ?? ";

/// The views of an exchange that `wanted` asks for. `tool` and `takes` are the caller's to add.
pub fn record(exchange: &Exchange, wanted: impl Fn(&str) -> bool) -> Map<String, Value> {
    let view = |name: &str| match name {
        "input" => Some(exchange.sent.clone()),
        "input_text" => Some(strings(&exchange.sent).into()),
        "response" => response(exchange),
        "error" => match &exchange.outcome {
            Outcome::Error(error) => Some(error.clone()),
            _ => None,
        },
        "text" => Some(text(exchange).into()),
        "data" => data(exchange),
        "list" => data(exchange).as_ref().and_then(main_list).cloned().map(Value::Array),
        "declined" => Some(declined(exchange).into()),
        "effects" => serde_json::to_value(&exchange.effects).ok(),
        "elapsed_ms" => Some((exchange.elapsed.as_millis() as u64).into()),
        _ => None,
    };
    let names = VIEWS.into_iter().filter(|name| wanted(name));
    names.filter_map(|name| Some((name.to_owned(), view(name)?))).collect()
}

/// Resolves a program's reference whose path is JSONPath over the record of the step that it names.
pub fn select(query: &str, exchange: &Exchange) -> Option<Value> {
    exchange.reply()?;
    let scope = Scope::default();
    let paths: Vec<_> =
        query.split(OR_ELSE).map(|path| Path::parse(path, &scope).ok()).collect::<Option<_>>()?;
    let used = scope.used.borrow();
    let record = record(exchange, |view| used.contains(view) || used.contains("*"));
    first_of(&paths, &Value::Object(record)).cloned()
}

/// A JSON-RPC error is shown as a failed result, so that one rule covers both ways of refusing.
fn response(exchange: &Exchange) -> Option<Value> {
    match &exchange.outcome {
        Outcome::Result(result) => Some(result.clone()),
        Outcome::Error(error) => {
            Some(json!({"content": [{"type": "text", "text": error["message"]}], "isError": true}))
        }
        _ => None,
    }
}

fn text_items(result: &Value) -> impl Iterator<Item = &str> {
    result["content"].as_array().into_iter().flatten().filter_map(|item| item["text"].as_str())
}

/// The text items, one to a line. Failing those, the structured result or whatever text the reply has.
pub fn text(exchange: &Exchange) -> String {
    let result = exchange.result().unwrap_or(&Value::Null);
    let items: Vec<_> = text_items(result).collect();
    match result.get("structuredContent") {
        _ if !items.is_empty() => items.join("\n"),
        Some(structured) => structured.to_string(),
        None => exchange.reply_text(),
    }
}

/// The structured result, else the JSON that the text holds. Several items of JSON make a list.
pub fn data(exchange: &Exchange) -> Option<Value> {
    let result = exchange.result()?;
    let structured = result.get("structuredContent").filter(|structured| !structured.is_null());
    let parse = |text: &str| serde_json::from_str::<Value>(text).ok();
    // SDKs wrap a returned string as `{"result": "..."}`, also one that holds JSON.
    let wraps_json = |structured: &Value| {
        let only = structured.as_object().filter(|members| members.len() == 1)?.get("result")?;
        parse(only.as_str()?).filter(|inner| inner.is_object() || inner.is_array())
    };
    if let Some(structured) = structured {
        return wraps_json(structured).or_else(|| Some(structured.clone()));
    }
    let mut parsed: Vec<_> = text_items(result).filter_map(parse).collect();
    if parsed.len() > 1 { Some(Value::Array(parsed)) } else { parsed.pop() }
}

/// Every string in a value, one to a line.
fn strings(value: &Value) -> String {
    let mut text = String::new();
    visit(value, &mut |_, node| text.extend(node.as_str().into_iter().flat_map(|line| [line, "\n"])));
    text
}

/// The list that a reply is about: the data itself, a list with a usual name, or the only list there is.
pub fn main_list(data: &Value) -> Option<&Vec<Value>> {
    const USUAL_NAMES: [&str; 8] =
        ["items", "results", "rows", "records", "entries", "hits", "data", "result"];
    let usual = || USUAL_NAMES.iter().find_map(|name| main_list(data.get(name)?));
    let only = || {
        let mut lists = data.as_object()?.values().filter_map(Value::as_array);
        lists.next().filter(|_| lists.next().is_none())
    };
    data.as_array().or_else(usual).or_else(only)
}

/// Whether the server said no, also in the many servers that say so in a successful result.
pub fn declined(exchange: &Exchange) -> bool {
    if !exchange.succeeded() {
        return true;
    }
    match data(exchange) {
        // A tool that returns lists refuses with a list of one. Longer ones are data, whatever they begin with.
        Some(Value::Array(items)) => matches!(&items[..], [only] if is_refusal(only)),
        Some(data) if data.is_object() && !data["result"].is_string() => is_refusal(&data),
        _ => opens_with_refusal(&text(exchange)),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn saying(text: &str) -> Exchange {
        let outcome = Outcome::Result(json!({"content": [{"type": "text", "text": text}]}));
        Exchange { outcome, ..Exchange::default() }
    }

    #[test]
    fn references_reach_into_json_held_in_text() {
        let exchange = saying(r#"{"data": {"rows": [1, 2], "next": null, "cursor": "c"}}"#);
        assert_eq!(select("$.list[1]", &exchange), Some(json!(2)));
        assert_eq!(select("$.data..next", &exchange), Some(Value::Null));
        assert_eq!(select("$.data..next ?? $.data..cursor", &exchange), Some(json!("c")));
        assert_eq!(select("$.data.missing", &exchange), None);
        assert_eq!(select("$.text", &Exchange::default()), None);
    }

    #[test]
    fn a_refusal_is_seen_without_the_error_flag() {
        for refusal in
            ["Error: no", "Access denied", "Token is invalid", r#"{"ok": false}"#, r#"{"error": "x"}"#]
        {
            assert!(declined(&saying(refusal)), "{refusal}");
        }
        for answer in ["Notes: 3", r#"{"error": null}"#, "The report that you asked for has no error"] {
            assert!(!declined(&saying(answer)), "{answer}");
        }
        assert!(declined(&saying(r#"[{"error": "x"}]"#)));
        for list in [r#"[{"expired": false, "id": 1}]"#, r#"["error", "warning"]"#] {
            assert!(!declined(&saying(list)), "{list}");
        }
    }
}
