//! Replies in the making, and the edits that bring them closer to what a server wants.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value, json};

use super::complaints::{Complaint, Want};
use super::invent::{self, FILLER};
use crate::base::json;
use crate::model::api::{Access, ApiReply, ReplyRead};
use crate::schema::Kind;

/// A server that walks a tree would otherwise be given a new level in each round.
const MAX_DEPTH: usize = 9;
const MAX_PLACES: usize = 1500;

const LIST_METHODS: [&str; 10] =
    ["map", "forEach", "flatMap", "reduce", "some", "every", "join", "push", "append", "extend"];
/// These are also the names of members, or the methods of text.
const DOUBTFUL_LIST_METHODS: [&str; 9] =
    ["length", "slice", "filter", "find", "sort", "includes", "indexOf", "concat", "at"];
const TEXT_METHODS: [&str; 14] = [
    "toLowerCase",
    "toUpperCase",
    "trim",
    "split",
    "replace",
    "replaceAll",
    "startsWith",
    "endsWith",
    "substring",
    "substr",
    "charAt",
    "padEnd",
    "padStart",
    "localeCompare",
];

/// A reply's index, and a JSON pointer into its body.
pub type Place = (usize, String);

#[derive(Clone, Debug, Default)]
pub struct Draft {
    pub replies: Vec<ApiReply>,
    /// The placeholders whose type is still unknown.
    open: BTreeSet<Place>,
    /// In the order in which they were added.
    pub added: Vec<Place>,
    /// Members that stay out though the server looks for them.
    barred: BTreeSet<Place>,
}

impl Draft {
    pub fn push(&mut self, mut reply: ApiReply) {
        if reply.is_guessed() && reply.json == Some(json!({})) {
            reply.json = Some(invent::placeholder());
        }
        self.replies.push(reply);
    }

    pub fn get(&self, (reply, pointer): &Place) -> Option<&Value> {
        self.replies.get(*reply).filter(|reply| reply.is_guessed())?.json.as_ref()?.pointer(pointer)
    }

    /// Also adds a member that is missing. A placeholder in `value` is left open.
    pub fn set(&mut self, place: &Place, value: Value) -> Option<()> {
        let (reply, pointer) = place;
        let is_new = self.get(place).is_none();
        if pointer.matches('/').count() > MAX_DEPTH || (is_new && self.added.len() >= MAX_PLACES) {
            return None;
        }
        let body = self.replies.get_mut(*reply).filter(|reply| reply.is_guessed())?.json.as_mut()?;
        if is_new {
            let (parent, token) = pointer.rsplit_once('/')?;
            let members = body.pointer_mut(parent)?.as_object_mut()?;
            members.shift_remove(FILLER);
            members.insert(token.replace("~1", "/").replace("~0", "~"), Value::Null);
            self.open.remove(&(*reply, parent.to_owned()));
            self.added.push(place.clone());
        }
        self.open.remove(place);
        let item = (*reply, format!("{pointer}/0"));
        if value == invent::placeholder() {
            self.open.insert(place.clone());
        } else if value[0] == invent::placeholder() {
            self.open.insert(item.clone());
            self.added.push(item);
        }
        *body.pointer_mut(pointer)? = value;
        Some(())
    }

    pub fn bar(&mut self, place: &Place) -> Option<()> {
        json::remove(self.replies.get_mut(place.0)?.json.as_mut()?, &place.1)?;
        self.barred.insert(place.clone());
        Some(())
    }

    /// Makes the value at a place one of this kind, if it is not.
    pub fn make(&mut self, place: &Place, kind: Kind) -> Option<()> {
        let name = json::last_key(&place.1);
        let value = match (kind, self.get(place)) {
            (_, Some(old)) if Kind::of(old) == Some(kind) => return self.open.remove(place).then_some(()),
            (Kind::Array, _) if invent::is_better_absent(name) => json!([]),
            (Kind::Array, _) => json!([invent::placeholder()]),
            (Kind::Object, Some(Value::Array(items))) if items.first().is_some_and(Value::is_object) => {
                items[0].clone()
            }
            (Kind::Object | Kind::Any, _) => invent::placeholder(),
            (Kind::String, _) => invent::text(name),
            (Kind::Integer | Kind::Number, _) => invent::number(name),
            (Kind::Boolean, _) => invent::boolean(name),
        };
        self.set(place, value)?;
        self.open.remove(place);
        Some(())
    }

    /// Gives each placeholder the type that its name suggests. The items of a list stay objects.
    pub fn settle(&mut self) {
        for place in std::mem::take(&mut self.open) {
            let is_member = place
                .1
                .rsplit('/')
                .next()
                .is_some_and(|token| token.parse::<usize>().is_err() && !token.is_empty());
            if is_member && self.get(&place) == Some(&invent::placeholder()) {
                self.set(&place, invent::by_name(json::last_key(&place.1)));
            }
        }
    }

    /// Supplies what the server looked for. A part that has served in a call which worked keeps its type.
    pub fn follow_reads(&mut self, reads: &[ReplyRead], worked: bool) {
        let mut by_place: BTreeMap<Place, Vec<&ReplyRead>> = BTreeMap::new();
        reads
            .iter()
            .for_each(|read| by_place.entry((read.reply, read.pointer.clone())).or_default().push(read));
        for (place, reads) in by_place {
            let Some(object) = self.get(&place).filter(|value| value.is_object()) else { continue };
            let is_blank = *object == invent::placeholder();
            let may_change =
                if worked { is_blank && (self.open.contains(&place) || place.1.is_empty()) } else { true };
            match kind_shown_by(&reads, &place.1)
                .filter(|kind| may_change && (is_blank || *kind == Kind::Array))
            {
                Some(Kind::Any) => _ = self.set(&place, scalar_by_name(json::last_key(&place.1))),
                Some(kind) if kind != Kind::Object => _ = self.make(&place, kind),
                _ => self.add_members(&place, &reads),
            }
        }
    }

    fn add_members(&mut self, place: &Place, reads: &[&ReplyRead]) {
        for read in reads {
            let member = (place.0, format!("{}/{}", place.1, json::escape(&read.name)));
            let is_method =
                LIST_METHODS.contains(&read.name.as_str()) || TEXT_METHODS.contains(&read.name.as_str());
            let is_member = read.access == Access::Member || (read.access == Access::Property && !is_method);
            if is_member || read.access == Access::Entries {
                self.open.remove(place);
            }
            if is_member
                && !invent::is_better_absent(&read.name)
                && !self.barred.contains(&member)
                && self.get(&member).is_none()
            {
                self.set(&member, invent::placeholder());
            }
        }
    }

    /// `order` has the replies that were given, the latest first.
    pub fn follow_complaints(&mut self, complaints: &[Complaint], order: &[usize], reads: &[ReplyRead]) {
        // All are placed before any is followed, since they speak of the replies as they were.
        let places = self.places(order);
        let placed: Vec<_> =
            complaints.iter().filter_map(|it| Some((self.locate(it, &places, reads)?, &it.want))).collect();
        for (place, want) in placed {
            let is_unwelcome = invent::is_better_absent(json::last_key(&place.1));
            match (want, self.get(&place)) {
                (Want::Kind(kind), _) => self.make(&place, *kind),
                (Want::Exactly(value), _) => self.set(&place, value.clone()),
                (_, None) => self.set(&place, if is_unwelcome { Value::Null } else { invent::placeholder() }),
                // What is wrong may lie inside it.
                (_, Some(_)) if self.is_unfinished(&place, reads) => None,
                (_, Some(old)) => self.set(&place, next_type(old, &place.1)),
            };
        }
    }

    fn is_unfinished(&self, (reply, pointer): &Place, reads: &[ReplyRead]) -> bool {
        let is_inside = |other: &str| {
            other.strip_prefix(pointer).is_some_and(|rest| rest.starts_with('/') && rest != "/0")
        };
        let is_unsupplied = |read: &ReplyRead| {
            matches!(read.access, Access::Member | Access::Property)
                && !invent::is_better_absent(&read.name)
                && is_inside(&format!("{}/{}", read.pointer, read.name))
        };
        self.open.iter().any(|open| open.0 == *reply && is_inside(&open.1))
            || reads.iter().any(|read| read.reply == *reply && is_unsupplied(read))
    }

    /// Every place in these replies, the likeliest to be complained of first.
    fn places(&self, order: &[usize]) -> Vec<Place> {
        let mut places = Vec::new();
        for reply in order {
            let (start, root) = (places.len(), (*reply, String::new()));
            self.get(&root).inspect(|body| {
                json::visit(body, &mut |pointer, _| places.push((*reply, pointer.to_owned())))
            });
            // A part that was only just supplied has not yet been seen to pass.
            places[start..].sort_by_cached_key(|place| self.get(place) != Some(&invent::placeholder()));
        }
        places
    }

    fn is_at_fault(&self, place: &Place, complaint: &Complaint) -> bool {
        let value = self.get(place);
        !is_met(&complaint.want, value)
            && complaint.found.is_none_or(|found| value.and_then(Kind::of) == Some(found))
    }

    fn locate(&self, complaint: &Complaint, places: &[Place], reads: &[ReplyRead]) -> Option<Place> {
        let tokens: Vec<_> = complaint.path.iter().map(|part| format!("/{}", json::escape(part))).collect();
        let anywhere = || places.iter().find(|place| self.is_at_fault(place, complaint)).cloned();
        let Some(name) = complaint.path.last() else { return anywhere() };
        // A tool may wrap the reply before its output is validated, so the path may also begin above it.
        (0..tokens.len())
            .find_map(|skipped| {
                let (parent, last) = (tokens[skipped..tokens.len() - 1].concat(), &tokens[tokens.len() - 1]);
                // Go leaves the indices out.
                let is_parent = |pointer: &str| {
                    pointer.ends_with(&parent) || pointer.replace("/0", "").ends_with(&parent)
                };
                let candidates = places.iter().filter(|place| is_parent(&place.1)).filter_map(|holder| {
                    let mut place = (holder.0, format!("{}{last}", holder.1));
                    while complaint.found.is_some_and(|found| found != Kind::Array)
                        && self.get(&place).is_some_and(|it| it.get(0).is_some())
                    {
                        place.1.push_str("/0");
                    }
                    let value = self.get(&place);
                    let was_sought = || {
                        reads.iter().any(|read| {
                            (read.reply, &read.pointer, &read.name) == (holder.0, &holder.1, name)
                        })
                    };
                    // An unwatched object is an envelope, and a new member would have it watched again.
                    let takes_members = |it: &Value| it.is_object() && it[FILLER] != invent::UNWATCHED;
                    let could_be = value.is_some() || self.get(holder).is_some_and(takes_members);
                    (could_be && self.is_at_fault(&place, complaint)).then(|| {
                        (value.is_none() && !was_sought(), !reads.is_empty() && holder.1 != parent, place)
                    })
                });
                candidates
                    .min_by_key(|(is_far_fetched, is_inner, _)| (*is_far_fetched, *is_inner))
                    .map(|(.., place)| place)
            })
            .or_else(|| complaint.found.and_then(|_| anywhere()))
    }
}

fn is_met(want: &Want, value: Option<&Value>) -> bool {
    value.is_some_and(|value| match want {
        Want::Present => true,
        Want::Kind(kind) => Kind::of(value) == Some(*kind),
        Want::Exactly(wanted) => value == wanted,
        Want::Different => false,
    })
}

/// Goes round the types, for a complaint that names none.
fn next_type(old: &Value, pointer: &str) -> Value {
    let name = json::last_key(pointer);
    match old {
        Value::Object(_) if pointer.is_empty() => json!([invent::placeholder()]),
        Value::Object(_) => invent::text(name),
        Value::String(_) => json!([invent::text(name)]),
        Value::Array(items) if items.first().is_some_and(Value::is_string) => invent::number(name),
        Value::Number(_) => json!([invent::placeholder()]),
        Value::Array(_) if pointer.is_empty() => invent::placeholder(),
        Value::Array(_) => invent::boolean(name),
        Value::Bool(_) | Value::Null => Value::Null,
    }
}

fn scalar_by_name(name: &str) -> Value {
    Some(invent::by_name(name)).filter(|value| !value.is_array()).unwrap_or_else(|| invent::number(name))
}

/// What an object should have been, to judge by what was done with it. `Any` is text or a number.
fn kind_shown_by(reads: &[&ReplyRead], pointer: &str) -> Option<Kind> {
    let calls = |read: &&ReplyRead, methods: &[&str]| {
        read.access != Access::Member && methods.contains(&read.name.as_str())
    };
    let any = |access: Access| reads.iter().any(|read| read.access == access);
    let name = json::last_key(pointer);
    if any(Access::Items) || reads.iter().any(|read| calls(read, &LIST_METHODS)) {
        Some(Kind::Array)
    } else if any(Access::Entries) {
        Some(Kind::Object)
    } else if reads.iter().all(|read| calls(read, &DOUBTFUL_LIST_METHODS)) {
        let may_be_text = reads.iter().all(|read| calls(read, &["length", "slice", "includes", "indexOf"]));
        let is_named_as_text = !invent::is_plural(name) && !matches!(name, "" | "data" | "result" | "value");
        Some(if may_be_text && is_named_as_text { Kind::String } else { Kind::Array })
    } else if reads.iter().any(|read| calls(read, &["toFixed"])) {
        Some(Kind::Integer)
    } else if pointer.is_empty() {
        None
    } else if any(Access::Scalar) && !any(Access::Member) && !any(Access::Property) {
        Some(Kind::Any)
    } else {
        (any(Access::Method) || reads.iter().any(|read| calls(read, &TEXT_METHODS))).then_some(Kind::String)
    }
}
