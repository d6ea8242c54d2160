//! Objects with one `$` key that stand for something else: an earlier step's value, or one that JSON cannot hold.

use serde::{Deserialize, Serialize};
use serde_json::Value;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub enum Directive {
    /// Part of an earlier step's result or error. The JSON pointer goes on into JSON that a string holds.
    /// A path that begins with `$` is a rule's JSONPath instead.
    #[serde(rename = "$result")]
    Result {
        step: usize,
        path: String,
        /// Only this word (from 0) of the text at `path`.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        word: Option<usize>,
    },
    /// Part of the arguments that an earlier step sent.
    #[serde(rename = "$input")]
    Input { step: usize, path: String },
    /// A string, or the items of an array, many times over.
    #[serde(rename = "$repeat")]
    Repeat { of: Value, times: usize },
    /// One string made of these parts. Parts that are not strings are spliced in as JSON.
    #[serde(rename = "$join")]
    Join(Vec<Value>),
    /// The number that a text spells.
    #[serde(rename = "$number")]
    Number(Value),
    /// `0` inside this many arrays.
    #[serde(rename = "$nest")]
    Nest(usize),
    /// Text written to the wire as it is, one byte for each character up to U+00FF: huge numbers, lone
    /// surrogates, broken UTF-8.
    #[serde(rename = "$verbatim")]
    Verbatim(String),
}

impl Directive {
    pub fn of(value: &Value) -> Option<Self> {
        let object = value.as_object().filter(|object| object.len() == 1)?;
        object.keys().next().filter(|key| key.starts_with('$'))?;
        Self::deserialize(value).ok()
    }
}

impl From<Directive> for Value {
    fn from(directive: Directive) -> Self {
        serde_json::to_value(directive).expect("a directive is plain JSON")
    }
}
