//! A small grammar that expands to every variant of a text. `#name#` stands for each alternative of `name`,
//! and `#name.base64#` for each of them encoded.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use base64::Engine;
use regex::Regex;
use serde_json::Value;

use super::node::{Node, Read};
use crate::base::text::unknown;

const MAX_VARIANTS: usize = 10_000;
const MAX_BYTES: usize = 16 << 20;
const MAX_DEPTH: usize = 16;

type Modifier = fn(&str) -> String;

const MODIFIERS: [(&str, Modifier); 9] = [
    ("base64", |text| base64::engine::general_purpose::STANDARD.encode(text)),
    ("hex", |text| text.bytes().map(|byte| format!("{byte:02x}")).collect()),
    ("percent", |text| text.bytes().map(percent_encoding::percent_encode_byte).collect()),
    ("entities", |text| text.chars().map(|letter| format!("&#{};", u32::from(letter))).collect()),
    ("rot13", |text| text.chars().map(rot13).collect()),
    ("reverse", |text| text.chars().rev().collect()),
    ("upper", str::to_uppercase),
    ("spaced", |text| text.chars().flat_map(|letter| [letter, ' ']).collect()),
    ("fullwidth", |text| text.chars().map(fullwidth).collect()),
];

#[derive(Clone, Default)]
pub struct Grammar(BTreeMap<String, Vec<String>>);

impl Grammar {
    /// Adds a file's alternatives to those that its symbols already have.
    pub fn extend(&mut self, file: &Node) -> Read<()> {
        for (symbol, texts) in file.each_named("grammar", Node::texts)? {
            self.0.entry(symbol).or_default().extend(texts);
        }
        Ok(())
    }

    /// All expansions of a text, in the order written.
    pub fn expand(&self, text: &str) -> Result<Vec<Value>, String> {
        let mut budget = MAX_BYTES;
        Ok(self.expand_within(text, MAX_DEPTH, &mut budget)?.into_iter().map(Value::String).collect())
    }

    fn expand_within(&self, text: &str, depth: usize, budget: &mut usize) -> Result<Vec<String>, String> {
        static SYMBOL: LazyLock<Regex> =
            LazyLock::new(|| Regex::new(r"#([A-Za-z_][A-Za-z0-9_.]*)#").expect("a valid regex"));
        // A symbol with no alternatives makes no text, and expanding its neighbours must still come to an end.
        spend(budget, text)?;
        let mut variants = vec![String::new()];
        let mut position = 0;
        for found in SYMBOL.find_iter(text) {
            let choices = self.choices(found.as_str().trim_matches('#'), depth, budget)?;
            variants = combine(&variants, &text[position..found.start()], &choices, budget)?;
            position = found.end();
        }
        combine(&variants, &text[position..], &[String::new()], budget)
    }

    fn choices(&self, reference: &str, depth: usize, budget: &mut usize) -> Result<Vec<String>, String> {
        let mut words = reference.split('.');
        let symbol = words.next().unwrap_or_default();
        let depth =
            depth.checked_sub(1).ok_or_else(|| format!("`#{symbol}#` expands to itself without end"))?;
        let alternatives = self.0.get(symbol).ok_or_else(|| {
            unknown("grammar symbol", symbol, &self.0.keys().map(String::as_str).collect::<Vec<_>>())
        })?;
        let mut choices = Vec::new();
        for alternative in alternatives {
            choices.extend(self.expand_within(alternative, depth, budget)?);
        }
        for word in words {
            let (_, modify) = (MODIFIERS.iter().find(|(name, _)| *name == word))
                .ok_or_else(|| unknown("modifier", word, &MODIFIERS.map(|(name, _)| name)))?;
            for choice in &mut choices {
                *choice = modify(choice);
                spend(budget, choice)?;
            }
        }
        Ok(choices)
    }
}

fn combine(
    starts: &[String],
    middle: &str,
    ends: &[String],
    budget: &mut usize,
) -> Result<Vec<String>, String> {
    if starts.len() * ends.len() > MAX_VARIANTS {
        return Err(format!("the grammar has more than {MAX_VARIANTS} expansions"));
    }
    let texts = starts.iter().flat_map(|start| ends.iter().map(move |end| format!("{start}{middle}{end}")));
    texts.map(|text| spend(budget, &text).map(|()| text)).collect()
}

fn spend(budget: &mut usize, text: &str) -> Result<(), String> {
    *budget = budget
        .checked_sub(text.len() + size_of::<String>())
        .ok_or("the grammar expands to more than 16 MiB")?;
    Ok(())
}

fn rot13(letter: char) -> char {
    match letter {
        'a'..='m' | 'A'..='M' => (letter as u8 + 13) as char,
        'n'..='z' | 'N'..='Z' => (letter as u8 - 13) as char,
        _ => letter,
    }
}

fn fullwidth(letter: char) -> char {
    char::from_u32(u32::from(letter) + 0xFEE0).filter(|_| letter.is_ascii_graphic()).unwrap_or(letter)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn grammar(symbols: Value) -> Grammar {
        let mut grammar = Grammar::default();
        grammar.extend(&Node::root(&json!({"grammar": symbols}))).unwrap();
        grammar
    }

    #[test]
    fn every_combination_is_expanded_in_order() {
        let grammar = grammar(json!({"a": ["x", "#b.rot13.upper#"], "b": ["n", "hi"]}));
        assert_eq!(grammar.expand("## #a#!").unwrap(), ["## x!", "## A!", "## UV!"]);
        assert_eq!(grammar.expand("#b#-#b.base64#").unwrap(), ["n-bg==", "n-aGk=", "hi-bg==", "hi-aGk="]);
    }

    #[test]
    fn endless_and_huge_grammars_are_refused() {
        let grammar = grammar(json!({"loop": "#loop#", "digit": [0, 1, 2, 3, 4, 5, 6, 7, 8, 9]}));
        assert!(grammar.expand("#loop#").unwrap_err().contains("without end"));
        assert!(grammar.expand(&"#digit#".repeat(5)).unwrap_err().contains("10000"));
        assert!(grammar.expand(&format!("#digit{}#", ".hex".repeat(40))).unwrap_err().contains("16 MiB"));
        let barren = self::grammar(json!({"none": [], "a": format!("#none#{}", "#b#".repeat(999)),
            "b": format!("#none#{}", "#c#".repeat(999)), "c": format!("#none#{}", "x".repeat(9999))}));
        assert!(barren.expand("#a#").unwrap_err().contains("16 MiB"));
        assert!(grammar.expand("#digt#").unwrap_err().contains("did you mean `digit`"));
    }
}
