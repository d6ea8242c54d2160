//! What a reply says about a record, whether it is structured, JSON in a text, or prose.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;

use crate::base::json;
use crate::base::text::name_words;
use crate::lexicon::failure::regex;
use crate::model::trace::Exchange;
use crate::resolve::record;
use crate::tactics::races::marks;

/// More are a table of data, in which no total is looked for.
const MAX_FIGURES: usize = 256;

static TIME: LazyLock<Regex> = LazyLock::new(|| regex(r"\d{4}-\d\d-\d\d(T[\d:.+Z-]+)?|\d\d?:\d\d(:[\d.]+)?"));
static THOUSANDS: LazyLock<Regex> = LazyLock::new(|| regex(r"\b\d{1,3}(,\d{3})+\b"));

/// Each number under the word before it, and the how-manyth it is under that word. What is no number is NaN.
pub type Figures = BTreeMap<(String, usize), f64>;

/// The reply's JSON, or else its text.
pub fn content(exchange: &Exchange) -> Value {
    record::data(exchange).unwrap_or_else(|| record::text(exchange).into())
}

/// Those of these marks that the reply holds, though its request did not.
pub fn shown_marks<'m>(read: &Exchange, marks: &'m [String]) -> Vec<&'m String> {
    let is_shown = |mark: &&String| {
        read.reply().is_some_and(|it| json::mentions(it, mark)) && !json::mentions(&read.sent, mark)
    };
    marks.iter().filter(is_shown).collect()
}

/// The entry of a list that holds these marks: the innermost object with all that are there, or else their lines.
pub fn entry_with(content: &Value, marks: &[String]) -> Option<Value> {
    let present: Vec<&String> = marks.iter().filter(|mark| json::mentions(content, mark)).collect();
    present.first()?;
    let holds_all = |value: &&Value| present.iter().all(|mark| json::mentions(value, mark));
    let (mut node, mut entry) = (content, None);
    while let Some(child) = match node {
        Value::Array(items) => items.iter().find(holds_all),
        Value::Object(members) => members.values().find(holds_all),
        _ => None,
    } {
        (node, entry) = (child, Some(child).filter(|it| it.is_object()).or(entry));
    }
    entry.cloned().or_else(|| {
        // Python prints a list of records on one line.
        let text = format!("{content:#}").replace("\\n", "\n").replace("}, {", "\n").replace("), (", "\n");
        let lines = text.lines().filter(|line| present.iter().any(|mark| line.contains(*mark)));
        Some(lines.map(|line| line.trim_matches([' ', ',', '"'])).collect::<Vec<_>>().join("\n").into())
    })
}

pub fn figures(content: &Value) -> Figures {
    let (mut figures, mut counts) = (Figures::new(), BTreeMap::<String, usize>::new());
    let mut add = |label: &str, number: f64| {
        if figures.len() < MAX_FIGURES {
            let label = name_words(label).pop().unwrap_or_default();
            let count = counts.entry(label.clone()).or_default();
            figures.insert((label, *count), number);
            *count += 1;
        }
    };
    json::visit(content, &mut |pointer, value| match value {
        Value::Number(number) => add(json::last_key(pointer), number.as_f64().unwrap_or(f64::NAN)),
        Value::Null => add(json::last_key(pointer), f64::NAN),
        Value::String(text) => {
            let text = TIME.replace_all(text, " ").replace(['$', '€', '£', '*'], "");
            let text = THOUSANDS.replace_all(&text, |number: &regex::Captures| number[0].replace(',', ""));
            let mut label = json::last_key(pointer);
            for word in text.split(|it: char| it.is_whitespace() || ",;:=|()[]{}\"'".contains(it)) {
                match word.trim_end_matches(['.', '%']) {
                    "null" | "None" | "undefined" | "∞" => add(label, f64::NAN),
                    word => match word.parse() {
                        Ok(number) => add(label, number),
                        Err(_) if word.contains(char::is_alphabetic) && marks::all(word).is_empty() => {
                            label = word
                        }
                        Err(_) => {}
                    },
                }
            }
        }
        _ => {}
    });
    figures
}

/// The one value that stands under this name, as a member or as `name: value` in a text.
pub fn field(content: &Value, name: &str) -> Option<Value> {
    let (wanted, mut found) = (name_words(name), Vec::new());
    json::visit(content, &mut |pointer, value| {
        if pointer.rsplit('/').next().is_some_and(|key| name_words(key) == wanted) {
            found.push(value.clone());
        } else if let Some(text) = value.as_str() {
            let pairs = text.split(['\n', ',', '|', '(', ')']).filter_map(|it| it.split_once([':', '=']));
            let values = pairs.filter(|(label, _)| name_words(label) == wanted).map(|(_, value)| value);
            found
                .extend(values.map(|value| Value::from(value.trim_matches([' ', '*', '$', '\'', '"', '}']))));
        }
    });
    found.pop().filter(|_| found.is_empty())
}

/// How often each word or number occurs. A time or an id is one word.
pub fn word_counts(content: &Value) -> BTreeMap<String, usize> {
    let (text, mut counts) = (content.to_string().replace("\\n", " "), BTreeMap::new());
    for word in text.split(|it: char| it.is_ascii() && !it.is_alphanumeric() && !".:-_".contains(it)) {
        let word = word.trim_matches(['.', ':']);
        if !word.is_empty() {
            *counts.entry(word.to_owned()).or_default() += 1;
        }
    }
    counts
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_total_is_found_in_every_style() {
        for content in [
            json!({"id": 3, "current_balance": -1200.5}),
            json!("At 2024-03-01T10:00:00Z, balance: -$1,200.50."),
            json!({"result": "{'id': 3, 'balance': -1200.5}"}),
        ] {
            assert_eq!(figures(&content)[&("balance".to_owned(), 0)], -1200.5, "{content}");
        }
        assert!(!figures(&json!("Balance: Infinity"))[&("balance".to_owned(), 0)].is_finite());
    }

    #[test]
    fn an_entry_is_cut_out_of_its_list() {
        let marks = ["b".to_owned()];
        assert_eq!(
            entry_with(&json!({"all": [{"t": "x"}, {"t": "b", "n": 1}]}), &marks),
            Some(json!({"t": "b", "n": 1}))
        );
        assert_eq!(entry_with(&json!("2 items\n- x\n- b (1)"), &marks), Some(json!("- b (1)")));
        assert_eq!(field(&json!("Lamp\nIn stock: 4"), "inStock"), Some(json!("4")));
    }
}
