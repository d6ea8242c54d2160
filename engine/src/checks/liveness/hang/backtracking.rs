//! A long run of one thing that goes wrong at the very end makes a backtracking regular expression try every
//! way of splitting it.

use std::collections::BTreeMap;

use arbitrary::Unstructured;
use serde_json::Value;

use crate::model::catalog::Tool;
use crate::model::program::template::Directive;
use crate::schema::dice::Dice;
use crate::schema::{Kind, Mode, Role, Slot};
use crate::search::{Entry, Focus, Knowledge, Proposal, Tactic};
use crate::tactics::protocol::plain_call;

pub static TACTIC: Entry = Entry {
    name: "backtracking",
    order: 39,
    weight: 4,
    focus: Focus::All,
    start: || Box::new(Backtracking::default()),
};

/// Enough for an exponential expression never to finish, and too few for a merely quadratic one to be slow.
const REPEATS: usize = 48;
const UNITS: [&str; 5] = ["a", "1", "a ", " ", "a."];
/// The first tries of an argument use [`UNITS`], and the rest repeat a piece of a value that worked.
const TRIES_PER_SLOT: usize = 12;
/// Punctuation, and then a character that `.` does not match.
const ENDING: &str = "!\n!";

#[derive(Default)]
pub struct Backtracking {
    /// By tool.
    tries: BTreeMap<String, usize>,
}

impl Tactic for Backtracking {
    fn propose(&mut self, knowledge: &Knowledge, u: &mut Unstructured) -> Option<Proposal> {
        let tries = |tool: &Tool| self.tries.get(&tool.name).copied().unwrap_or(0);
        let waiting =
            knowledge.tools().filter(|tool| tries(tool) < text_slots(tool).count() * TRIES_PER_SLOT);
        let tool = waiting.min_by_key(|tool| tries(tool)).filter(|_| knowledge.mode != Mode::Conform)?;
        let (tried, slots) = (tries(tool), text_slots(tool).collect::<Vec<_>>());
        self.tries.insert(tool.name.clone(), tried + 1);

        let slot = slots[tried % slots.len()];
        let mut program = plain_call(knowledge, tool);
        let arguments = program.steps.last_mut()?.payload_mut()?;
        let working = arguments.pointer(&slot.pointer).or(slot.examples.first()).and_then(Value::as_str);
        let (start, unit) = match UNITS.get(tried / slots.len()) {
            Some(unit) => (String::new(), unit.to_string()),
            None => piece_of(working.unwrap_or_default(), u),
        };
        let repeated = Directive::Repeat { of: unit.into(), times: REPEATS }.into();
        tool.input().set(
            arguments,
            &slot.pointer,
            Directive::Join(vec![start.into(), repeated, ENDING.into()]).into(),
        );
        Some(program.into())
    }
}

/// An expression that the caller supplies is as slow as the caller likes, and a command is not ours to garble.
fn text_slots(tool: &Tool) -> impl Iterator<Item = &Slot> {
    tool.input().slots().iter().filter(|slot| {
        slot.kind == Kind::String
            && !slot.closed
            && !matches!(slot.role, Role::Command | Role::Sql | Role::Delay | Role::Host | Role::Pattern)
    })
}

/// The start of a text, and the one or two characters that come next.
fn piece_of(text: &str, u: &mut Unstructured) -> (String, String) {
    let (placeholder, rest) = text.split_at(text.rfind("}}").map_or(0, |end| end + 2));
    let characters: Vec<char> = rest.chars().collect();
    let cut = u.below(characters.len());
    let start = placeholder.chars().chain(characters[..cut].iter().copied()).collect();
    let unit: String = characters[cut..].iter().take(1 + u.below(2)).collect();
    if unit.is_empty() || u.one_in(3) {
        (start, u.among(["a-", "a,", "a/", "A", "_", "<a>", "(", "\\"]).into())
    } else {
        (start, unit)
    }
}
