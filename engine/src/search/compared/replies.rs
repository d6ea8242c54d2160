//! The parts of the mock API's replies that a compared value may have come from.

use std::collections::HashMap;

use serde_json::Value;

use super::edit::{Leaf, Part};
use crate::base::json;
use crate::model::api::ApiReply;
use crate::model::observation::{Comparison, Relation};

const MAX_REPLIES: usize = 16;
/// Texts that we invent are named after their member, so few members share one.
const MAX_LEAVES_OF_A_VALUE: usize = 3;

/// A reply has hundreds of members, so only an operand that is the whole of one is traced to it.
#[derive(Default)]
pub struct ReplyLeaves {
    by_text: HashMap<String, Vec<(Part, String, Value)>>,
}

impl ReplyLeaves {
    pub fn of(replies: &[ApiReply]) -> Self {
        let mut leaves = Self::default();
        // The last request is the likeliest to have decided how the call ended.
        for (index, reply) in replies.iter().enumerate().take(MAX_REPLIES).rev() {
            leaves.add(Part::Status(index), "", &reply.status.into());
            json::visit(reply.json.as_ref().unwrap_or(&Value::Null), &mut |pointer, value| {
                // Each number that we invent is 1, as are countless others.
                if value.as_str().is_some_and(|text| !text.is_empty()) || value.as_u64() > Some(1) {
                    leaves.add(Part::Body(index), pointer, value);
                }
            });
        }
        leaves
    }

    fn add(&mut self, part: Part, pointer: &str, value: &Value) {
        let alike = self.by_text.entry(json::as_text(value).to_lowercase()).or_default();
        alike
            .extend((alike.len() < MAX_LEAVES_OF_A_VALUE).then(|| (part, pointer.to_owned(), value.clone())));
    }

    /// Those that are an operand of a comparison that the step at `step` made.
    pub fn compared_in(&self, comparison: &Comparison, step: usize) -> Vec<Leaf<'_>> {
        let other = comparison.others.first().filter(|_| comparison.others.len() == 1);
        let operands =
            [&comparison.subject].into_iter().chain(other).filter(|_| comparison.relation != Relation::Field);
        let found = operands.filter_map(|operand| self.by_text.get(&json::as_text(operand).to_lowercase()));
        found.flatten().map(|(part, pointer, value)| Leaf::of_reply(step, *part, pointer, value)).collect()
    }
}

/// Whether a reply can hold the value in that part. No interim status and no redirect makes sense by itself.
pub fn can_hold(part: Part, value: &Value) -> bool {
    match part {
        Part::Status(_) => matches!(value.as_u64(), Some(200..=208 | 400..=599)),
        _ => value.is_string() || value.is_number(),
    }
}
