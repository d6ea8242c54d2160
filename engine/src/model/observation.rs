//! What a probe inside the server reports besides edges.

use std::fmt;

use serde::{Deserialize, Serialize};
use serde_json::Value;

/// What guides the search.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Feedback {
    Python,
    Node,
    Native,
    /// The shape of replies, where no probe applies.
    Response,
    #[default]
    None,
}

impl fmt::Display for Feedback {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(formatter)
    }
}

/// A value that the server's code compared with others. All of them are strings or numbers.
#[derive(Clone, Debug, PartialEq, Deserialize)]
pub struct Comparison {
    /// Names the place in the code, alike in every process.
    pub site: u32,
    pub relation: Relation,
    pub subject: Value,
    pub others: Vec<Value>,
}

impl Comparison {
    /// The operand that was compared with `operand`.
    pub fn counterpart_of(&self, operand: &Value) -> Option<&Value> {
        match self.others.as_slice() {
            [other] if self.subject == *operand => Some(other),
            others => others.contains(operand).then_some(&self.subject),
        }
    }
}

/// What the code asked about a comparison's subject.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Relation {
    /// Is it one of the others? Also membership, `switch` and look-ups in a table.
    Equal,
    /// Is it less or greater?
    Order,
    /// Machine words or bytes of compiled code, which does not tell equality from order.
    Machine,
    Prefix,
    Suffix,
    Contains,
    /// Does the other, a regular expression, match it?
    Matches,
    /// It is a key that the code spells out, and is missing from an object whose keys are the others.
    Field,
}

/// A programming error that left the server's own code.
#[derive(Clone, Debug, PartialEq, Deserialize)]
pub struct Exception {
    /// Such as `KeyError`.
    pub kind: String,
    pub message: String,
    /// The innermost frame of the server's own code. Relative if it is under the working directory.
    pub file: String,
    pub line: u32,
    pub function: String,
}

impl Exception {
    /// SDKs mostly put the error's message in the reply to the call that raised it.
    pub fn is_quoted_by(&self, exchange: &crate::model::trace::Exchange) -> bool {
        let text = if self.message.is_empty() { &self.kind } else { &self.message };
        exchange.reply().is_some_and(|reply| crate::base::json::mentions(reply, text))
    }
}
