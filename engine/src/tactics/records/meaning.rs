//! What the names of tools and arguments suggest about records. A survey or a control tests each guess.

use crate::base::text::{has_word, name_words};
use crate::lexicon::purpose::{Purpose, Verb, singular};
use crate::lexicon::role::is_among;
use crate::model::catalog::Tool;
use crate::schema::{Kind, Role, Slot};
use crate::search::marked_text::is_free_text;

const READING_VERBS: &str = "get return show list view read retrieve fetch look search find display report";
const COUNTS: &str = "quantity qty stock count seat unit copy guest capacity inventory";
const SUMS: &str = "amount balance point credit coin cent hour minute price cost fee deposit fund";
/// Tools that move a total in one direction, whatever they call their argument.
const ONE_WAY_VERBS: [&str; 12] = [
    "deposit", "withdraw", "transfer", "pay", "spend", "redeem", "restock", "reserve", "sell", "buy",
    "refund", "consume",
];

pub fn stems(name: &str) -> Vec<String> {
    name_words(name).iter().map(|word| singular(word)).collect()
}

fn ends_in(name: &str, list: &str) -> bool {
    name_words(name).last().is_some_and(|word| is_among(word, list))
}

/// Whether the tool leaves records as they are. Taking a reader for a writer only loses a view.
pub fn reads(tool: &Tool) -> bool {
    let is_described_so =
        |words| name_words(tool.description()).iter().take(words).any(|it| is_among(it, READING_VERBS));
    tool.hint("readOnlyHint").unwrap_or_else(|| match tool.verb() {
        _ if tool.name_has(&["and", "or", "replace"]) => false,
        // A file is opened to read it, and an account to make it.
        Some(Verb::Read) if tool.name_has(&["open"]) => is_described_so(usize::MAX),
        // These are often nouns, as in `store_hours`.
        Some(Verb::Create) if tool.name_has(&["store", "post"]) => is_described_so(1),
        Some(verb) => !verb.changes_something(),
        None => is_described_so(1),
    })
}

pub fn may_make(tool: &Tool) -> bool {
    !reads(tool)
        && (tool.purpose() == Purpose::Write || !matches!(tool.verb(), Some(Verb::Update | Verb::Delete)))
}

/// A command or a statement may do anything, and a login is no record.
pub fn handles_data(tool: &Tool) -> bool {
    !matches!(tool.verb(), Some(Verb::Login | Verb::Logout))
        && !tool
            .input()
            .slots()
            .iter()
            .any(|slot| slot.required && matches!(slot.role, Role::Sql | Role::Command))
}

pub fn share_a_noun(one: &Tool, other: &Tool) -> bool {
    let nouns = other.nouns();
    one.nouns().iter().any(|noun| nouns.contains(noun))
}

pub fn moves(tool: &Tool) -> bool {
    tool.name_has(&["rename", "move"])
}

pub fn is_number(slot: &Slot) -> bool {
    matches!(slot.kind, Kind::Integer | Kind::Number)
}

pub fn is_id(slot: &Slot) -> bool {
    slot.role == Role::Id || ends_in(&slot.name, "number no ref reference code sku index")
}

/// How many things there are, which cannot be fewer than none.
pub fn is_count(slot: &Slot) -> bool {
    is_number(slot) && ends_in(&slot.name, COUNTS)
}

pub fn is_amount(tool: &Tool, slot: &Slot) -> bool {
    let is_the_only_number =
        || tool.input().slots().iter().filter(|it| is_number(it) && !is_id(it)).count() == 1;
    is_number(slot)
        && !slot.closed
        && !is_id(slot)
        && (is_count(slot)
            || name_words(&slot.name).iter().any(|word| is_among(word, SUMS))
            || (tool.name_has(&ONE_WAY_VERBS) && is_the_only_number()))
}

/// The text that an edit looks for.
pub fn is_old_text(tool: &Tool, slot: &Slot) -> bool {
    slot.kind == Kind::String
        && has_word(&slot.name, &["old", "find", "search", "original"])
        && !ends_in(&slot.name, "name title path key id")
        && tool.input().slots().iter().any(is_new_text)
}

/// The text that an edit puts in its place.
pub fn is_new_text(slot: &Slot) -> bool {
    slot.kind == Kind::String
        && !slot.closed
        && (has_word(&slot.name, &["replace", "replacement"])
            || (has_word(&slot.name, &["new"])
                && (is_free_text(slot) || ends_in(&slot.name, "new str string"))))
}

/// What a record is to be called from now on.
pub fn is_new_name(tool: &Tool, slot: &Slot) -> bool {
    let is_destination = moves(tool) && has_word(&slot.name, &["to", "destination", "dest", "dst", "target"]);
    slot.kind == Kind::String
        && !slot.closed
        && (is_destination
            || (has_word(&slot.name, &["new"]) && ends_in(&slot.name, "name title path key filename")))
}

/// Whether any word will do, so that a mark can stand there.
pub fn takes_a_mark(slot: &Slot) -> bool {
    matches!(slot.kind, Kind::String | Kind::Any)
        && !slot.closed
        && slot.format.is_empty()
        && matches!(slot.role, Role::Other | Role::Id | Role::Prompt | Role::Path)
}

pub fn is_date(slot: &Slot) -> bool {
    slot.kind == Kind::String
        && (slot.format.starts_with("date") || ends_in(&slot.name, "date due deadline at datetime timestamp"))
}

/// The places that hold one value.
pub fn leaves(tool: &Tool) -> impl Iterator<Item = &Slot> {
    let is_leaf = |slot: &&Slot| !matches!(slot.kind, Kind::Array | Kind::Object) && !slot.pointer.is_empty();
    tool.input().slots().iter().filter(is_leaf)
}

/// Whether every call has this place, if its lists are not empty.
pub fn is_needed(tool: &Tool, slot: &Slot) -> bool {
    let ends = slot.pointer.match_indices('/').skip(1).map(|(end, _)| end).chain([slot.pointer.len()]);
    ends.map(|end| &slot.pointer[..end])
        .all(|place| place.ends_with("/0") || tool.input().slot_at(place).is_some_and(|it| it.required))
}

pub fn is_at_the_top(slot: &Slot) -> bool {
    slot.pointer.rfind('/') == Some(0)
}
