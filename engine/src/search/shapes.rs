//! Feedback from the outside: a reply of a new shape means that the server took a new path.

use std::collections::{HashMap, HashSet};

use serde_json::Value;

use crate::base::json;
use crate::model::program::Program;
use crate::model::trace::Trace;

pub const SHAPE_MAP_LEN: usize = 1 << 13;

/// Replies that quote data have endless shapes, so each tool gets only so many.
const MAX_SHAPES_PER_SUBJECT: usize = 48;
const MAX_SUBJECTS: usize = 2048;
const MAX_WORDINGS: usize = 1 << 14;
const WORDS_PER_TEXT: usize = 5;
const DEEPEST_KEY: usize = 6;
/// A long reply is told apart by its start.
const NODES_PER_REPLY: usize = 40;

#[derive(Default)]
pub struct Shapes {
    seen: HashMap<String, HashSet<u64>>,
    by_wording: HashMap<u64, u64>,
}

impl Shapes {
    /// Hands over the shape of each reply, as a number below [`SHAPE_MAP_LEN`].
    pub fn mark(&mut self, program: &Program, trace: &Trace, mut mark: impl FnMut(usize)) {
        for (step, exchange) in program.steps.iter().zip(&trace.exchanges) {
            let Some(reply) = exchange.reply() else { continue };
            // A result that passes on replies which we chose has a shape of our own making.
            if !step.api.is_empty() && exchange.succeeded() {
                continue;
            }
            // All unknown methods count as one subject, or each mutated name would be new.
            let subject = if reply["code"] == -32601 { "" } else { step.subject() };
            if !self.seen.contains_key(subject) && self.seen.len() < MAX_SUBJECTS {
                self.seen.insert(subject.to_owned(), HashSet::new());
            }
            let Some(seen) = self.seen.get_mut(subject) else { continue };
            // Echoes of our input are left out of a shape. A constant reply may echo a word by chance, so a
            // reply that was seen before keeps its shape.
            let wording = shape(subject, reply, exchange.succeeded(), &Value::Null);
            let known = self.by_wording.get(&wording).copied();
            let shape = known.unwrap_or_else(|| shape(subject, reply, exchange.succeeded(), &exchange.sent));
            if known.is_none() && self.by_wording.len() < MAX_WORDINGS {
                self.by_wording.insert(wording, shape);
            }
            if seen.len() < MAX_SHAPES_PER_SUBJECT {
                seen.insert(shape);
            }
            if seen.contains(&shape) {
                mark(shape as usize % SHAPE_MAP_LEN);
            }
        }
    }
}

fn shape(subject: &str, reply: &Value, succeeded: bool, sent: &Value) -> u64 {
    let mut digest = Digest::default();
    digest.add(subject);
    digest.add(if succeeded { "success" } else { "failure" });
    describe(reply, 0, sent, &mut { NODES_PER_REPLY }, &mut digest);
    digest.0
}

/// Keys, types, flags and the opening words of texts, but nothing that echoes `sent`.
fn describe(value: &Value, depth: usize, sent: &Value, room: &mut usize, digest: &mut Digest) {
    if *room == 0 || depth > DEEPEST_KEY {
        return;
    }
    *room -= 1;
    match value {
        Value::Object(members) => {
            for (key, member) in members.iter().take(NODES_PER_REPLY) {
                digest.add(if json::mentions(sent, key) { "" } else { key });
                describe(member, depth + 1, sent, room, digest);
            }
        }
        Value::Array(items) => {
            items.iter().take(1).for_each(|first| describe(first, depth + 1, sent, room, digest))
        }
        Value::String(text) if text.starts_with(['{', '[']) => {
            let inner = (text.len() < 4096).then(|| json::embedded(value)).flatten();
            describe(&inner.unwrap_or_default(), depth + 1, sent, room, digest);
        }
        Value::String(text) => {
            let words = text
                .split_whitespace()
                .take(2 * WORDS_PER_TEXT)
                .map(|word| word.trim_end_matches([':', ',', '.']));
            let own = words.filter(|word| {
                word.bytes().all(|byte| byte.is_ascii_alphabetic()) && !json::mentions(sent, word)
            });
            own.take(WORDS_PER_TEXT).for_each(|word| digest.add(word));
        }
        Value::Bool(flag) => digest.add(if *flag { "true" } else { "false" }),
        Value::Number(_) => digest.add("0"),
        Value::Null => digest.add("null"),
    }
}

/// FNV-1a, because a corpus is shared between builds and the standard hasher may change.
struct Digest(u64);

impl Default for Digest {
    fn default() -> Self {
        Self(0xcbf2_9ce4_8422_2325)
    }
}

impl Digest {
    fn add(&mut self, text: &str) {
        self.0 = text
            .bytes()
            .chain([0])
            .fold(self.0, |hash, byte| (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3));
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::target::case_builder::CaseBuilder;

    fn distinct(replies: impl IntoIterator<Item = (String, String)>) -> usize {
        let (mut shapes, mut marked) = (Shapes::default(), HashSet::new());
        for (input, reply) in replies {
            let builder = CaseBuilder::default().saying("tool", json!({"text": input}), &reply);
            shapes.mark(&builder.program, &builder.trace, |shape| _ = marked.insert(shape));
        }
        marked.len()
    }

    #[test]
    fn an_echo_is_one_shape_and_a_new_message_is_another() {
        let echoes = ["a", "some words", "17"].map(|input| (input.to_owned(), format!("You said {input}")));
        assert_eq!(distinct(echoes.clone()), 1);
        assert_eq!(distinct(echoes.into_iter().chain([("x".into(), "Unknown shelf".into())])), 2);
    }

    #[test]
    fn a_constant_reply_is_one_shape_whatever_was_sent() {
        assert_eq!(
            distinct(["a", "hello", "content"].map(|input| (input.to_owned(), "hello".to_owned()))),
            1
        );
    }

    #[test]
    fn endless_shapes_are_capped() {
        assert!(
            distinct((1..500).map(|length| (String::new(), "w".repeat(length)))) <= MAX_SHAPES_PER_SUBJECT
        );
    }
}
