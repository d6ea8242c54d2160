//! Learns replies with which one call works, by running it again and again.
//!
//! The server shows what it wants by the members that it reads and by its validation errors. When it shows nothing,
//! we guess, and go on from any guess that changes its complaint.

use std::collections::{HashSet, VecDeque};

use serde_json::{Value, json};

use super::complaints::{complaints, is_complaint, is_not_json};
use super::draft::{Draft, Place};
use super::invent;
use crate::base::json;
use crate::base::text::{mask_numbers, shorten};
use crate::model::api::{Access, ApiReply};
use crate::model::observation::Relation;
use crate::model::program::template::words;
use crate::model::trace::Exchange;
use crate::model::violation::short_digest;
use crate::schema::Kind;

const MAX_ROUNDS: u32 = 60;
/// Once the call works, more members only take it further into the server's code.
const MAX_ROUNDS_AFTER_SUCCESS: u32 = 10;
const MAX_ROUTES: usize = 16;
const SUSPECTED_MEMBERS: usize = 6;
const WORDS_OF_AN_ERROR: usize = 24;

#[derive(Default)]
pub struct Learner {
    draft: Draft,
    /// Other drafts, for when this one leads nowhere. The likeliest is first.
    guesses: VecDeque<Draft>,
    tried: HashSet<String>,
    errors: HashSet<String>,
    rounds: u32,
    first_success: Option<u32>,
    rounds_without_requests: u32,
    adds_only: bool,
    is_over: bool,
}

impl Learner {
    /// For another call of a tool that already works, whose replies must stay fit for the first.
    pub fn adding_only() -> Self {
        Self { adds_only: true, ..Self::default() }
    }

    /// For a step that has replies of its own, and goes on from them.
    pub fn adding_to(replies: &[ApiReply]) -> Self {
        let mut learner = Self::adding_only();
        learner.draft.replies = replies.to_vec();
        learner
    }

    /// The replies to try next, until there is nothing left to learn.
    pub fn next_replies(&self) -> Option<&[ApiReply]> {
        (!self.is_over).then_some(&self.draft.replies)
    }

    pub fn has_succeeded(&self) -> bool {
        self.first_success.is_some()
    }

    /// Whether the call has ever gone without a request, as it does when the server has a cache.
    pub fn is_starved(&self) -> bool {
        self.rounds_without_requests > 0
    }

    /// Takes in a run with [`Self::next_replies`]. `error` is what the server said, if the call did not work.
    pub fn observe(&mut self, exchange: &Exchange, error: Option<&str>) {
        if exchange.api.is_empty() {
            self.rounds_without_requests += 1;
            self.is_over |= self.rounds_without_requests > 2;
            return;
        }
        self.rounds += 1;
        self.first_success = self.first_success.or(error.is_none().then_some(self.rounds));
        self.tried.insert(fingerprint(&self.draft));
        let order = self.add_routes(exchange);
        let mut next = self.draft.clone();
        next.follow_complaints(&error.map(complaints).unwrap_or_default(), &order, &exchange.reply_reads);
        next.follow_reads(&exchange.reply_reads, error.is_none());
        if !self.is_new(&next) {
            next.settle();
        }
        if !self.is_new(&next) {
            self.add_guesses(exchange, &order, error);
            self.guesses.retain(|guess| !self.tried.contains(&fingerprint(guess)));
            self.is_over = self.guesses.is_empty();
            next = self.guesses.pop_front().unwrap_or(next);
        }
        self.draft = next;
        let last_round = self.first_success.map_or(MAX_ROUNDS, |round| round + MAX_ROUNDS_AFTER_SUCCESS);
        self.is_over |= self.rounds >= last_round || order.is_empty();
    }

    fn is_a_dead_end(&self, error: &str) -> bool {
        let is_far_fetched = |reply: &ApiReply| {
            reply.is_guessed() && (reply.status != 200 && error.contains(&reply.status.to_string()))
        };
        self.errors.len() > 1
            && (is_complaint(error) || is_not_json(error) || self.draft.replies.iter().any(is_far_fetched))
    }

    fn is_new(&self, draft: &Draft) -> bool {
        !self.tried.contains(&fingerprint(draft))
    }

    /// Takes on the replies that did not come from the draft. Returns the index of each reply given, the latest first.
    fn add_routes(&mut self, exchange: &Exchange) -> Vec<usize> {
        let mut order = Vec::new();
        for call in &exchange.api {
            let known = self.draft.replies.iter().position(|reply| reply.to == call.reply.to);
            let index = known.unwrap_or(self.draft.replies.len());
            if known.is_none() && index < MAX_ROUTES {
                self.draft.push(call.reply.clone());
            }
            order.retain(|earlier| *earlier != index);
            order.insert(0, index);
        }
        order.retain(|index| self.draft.replies.get(*index).is_some_and(ApiReply::is_guessed));
        order
    }

    fn add_guesses(&mut self, exchange: &Exchange, order: &[usize], error: Option<&str>) {
        let mut guesses = compared_values(&self.draft, exchange);
        // A validator goes through the entries of any object, so a library's reading counts only where all else fails.
        guesses.extend(with_entries(&self.draft, exchange, error.is_some_and(|it| !is_complaint(it))));
        match error {
            None => self.guesses.clear(),
            Some(_) if self.adds_only => {}
            // The same error again means that the last guess was no step forward, and a parser's that it was one back.
            Some(error) if !self.errors.insert(gist(error)) && guesses.is_empty() => return,
            Some(error) if self.is_a_dead_end(error) => return,
            Some(error) => {
                guesses.extend(quoted_values(&self.draft, error));
                let (named, others) = suspected_members(&self.draft, error);
                guesses.extend(named.iter().flat_map(|place| other_types(&self.draft, place)));
                let was_read = |reply: &usize| exchange.reply_reads.iter().any(|read| read.reply == *reply);
                let unread =
                    order.iter().take(2).filter(|reply| self.first_success.is_none() && !was_read(reply));
                guesses.extend(
                    unread.clone().filter_map(|reply| with_quoted_members(&self.draft, *reply, error)),
                );
                guesses.extend(
                    unread.clone().flat_map(|reply| fuller_bodies(&self.draft, *reply, exchange, error)),
                );
                guesses.extend(unread.take(1).flat_map(|reply| other_forms(&self.draft, *reply)));
                guesses
                    .extend(others.iter().filter_map(|place| edited(&self.draft, |draft| draft.bar(place))));
                guesses.extend(others.iter().flat_map(|place| other_types(&self.draft, place)));
                guesses.extend(order.iter().take(1).flat_map(|reply| other_forms(&self.draft, *reply)));
            }
        }
        self.guesses = guesses.into_iter().chain(self.guesses.drain(..)).take(MAX_ROUNDS as usize).collect();
    }
}

/// Without what varies with the reply that it may quote.
fn gist(error: &str) -> String {
    shorten(&mask_numbers(error.split(['{', '[', '<']).find(|part| part.len() > 20).unwrap_or(error)), 200)
}

fn fingerprint(draft: &Draft) -> String {
    short_digest(json!(draft.replies).to_string().as_bytes())
}

fn edited(draft: &Draft, edit: impl FnOnce(&mut Draft) -> Option<()>) -> Option<Draft> {
    let mut guess = draft.clone();
    edit(&mut guess).map(|()| guess)
}

/// Each text of ours that the server held against a value of its own, replaced by that value.
fn compared_values(draft: &Draft, exchange: &Exchange) -> Vec<Draft> {
    let mut guesses = Vec::new();
    let is_ours = |value: &&Value| invent::is_invented_text(value) || **value == invent::ID;
    for place in draft.added.iter().rev() {
        let Some(ours) = draft.get(place).filter(is_ours) else { continue };
        for comparison in
            exchange.comparisons.iter().filter(|it| matches!(it.relation, Relation::Equal | Relation::Prefix))
        {
            let theirs = if comparison.subject == *ours {
                comparison.others.first()
            } else {
                comparison.counterpart_of(ours)
            };
            let theirs = theirs.filter(|theirs| *theirs != "" && !is_ours(theirs));
            guesses.extend(theirs.and_then(|theirs| edited(draft, |draft| draft.set(place, theirs.clone()))));
        }
    }
    guesses.truncate(2 * SUSPECTED_MEMBERS);
    guesses
}

/// An object whose entries the server goes through may be a map from ids to objects.
fn with_entries(draft: &Draft, exchange: &Exchange, heeds_libraries: bool) -> Option<Draft> {
    let reads = exchange
        .reply_reads
        .iter()
        .filter(|read| read.access == Access::Entries && (read.by_own_code || heeds_libraries));
    let mut maps = reads.map(|read| (read.reply, read.pointer.clone()));
    let (reply, pointer) =
        maps.find(|place| !place.1.is_empty() && draft.get(place) == Some(&invent::placeholder()))?;
    edited(draft, |draft| draft.set(&(reply, format!("{pointer}/{}", invent::ID)), invent::placeholder()))
}

/// The names in quotes, as members of a body that is left unwatched: `type(body) is dict` fails on a watched one.
fn with_quoted_members(draft: &Draft, reply: usize, error: &str) -> Option<Draft> {
    let is_a_name = |part: &&str| !part.is_empty() && part.chars().all(|it| it.is_alphabetic() || it == '_');
    let mut guess = draft.clone();
    for name in error.split(['"', '\\']).skip(1).filter(is_a_name).take(SUSPECTED_MEMBERS) {
        guess.set(&(reply, format!("/{name}")), invent::placeholder());
    }
    let members = guess.replies[reply].json.as_mut()?.as_object_mut()?;
    members.insert(invent::FILLER.into(), invent::UNWATCHED.into()).is_none().then_some(guess)
}

/// A text of ours that the error quotes, replaced by each word that follows it: "is of type type-1, not table".
fn quoted_values(draft: &Draft, error: &str) -> Vec<Draft> {
    let mut guesses = Vec::new();
    for place in draft.added.iter().rev() {
        let ours = draft.get(place).filter(|value| invent::is_invented_text(value)).and_then(Value::as_str);
        let Some((_, rest)) = ours.and_then(|ours| error.split_once(ours)) else { continue };
        let words: Vec<_> = words(rest).filter(|word| !word.is_empty()).take(4).collect();
        guesses.extend(
            words.into_iter().rev().filter_map(|word| edited(draft, |draft| draft.set(place, word.into()))),
        );
    }
    guesses.truncate(SUSPECTED_MEMBERS);
    guesses
}

/// The latest members: those that the error names or quotes, and the others.
fn suspected_members(draft: &Draft, error: &str) -> (Vec<Place>, Vec<Place>) {
    let mentioned: HashSet<&str> = error.split(|it: char| !it.is_alphanumeric() && it != '_').collect();
    let present = draft.added.iter().rev().filter(|place| draft.get(place).is_some()).cloned();
    let (mut named, mut others): (Vec<_>, Vec<_>) =
        present.partition(|place| mentioned.contains(json::last_key(&place.1)));
    named.truncate(SUSPECTED_MEMBERS / 2);
    others.truncate(SUSPECTED_MEMBERS);
    (named, others)
}

fn other_types(draft: &Draft, place: &Place) -> Vec<Draft> {
    let kinds = [Kind::Array, Kind::Object, Kind::Integer, Kind::String, Kind::Boolean];
    let retyped = kinds.into_iter().filter_map(|kind| edited(draft, |draft| draft.make(place, kind)));
    edited(draft, |draft| draft.bar(place)).into_iter().chain(retyped).collect()
}

/// For a server that does not show what it reads. It mostly passes over members that it does not know.
fn fuller_bodies(draft: &Draft, reply: usize, exchange: &Exchange, error: &str) -> Vec<Draft> {
    let root = (reply, String::new());
    let holder = if draft.get(&root).is_some_and(Value::is_array) { "/0" } else { "" };
    let with = |members: Vec<(String, Value)>| {
        let mut guess = draft.clone();
        for (name, value) in members {
            let place = (reply, format!("{holder}/{}", json::escape(&name)));
            if guess.get(&place).is_none() && !invent::is_better_absent(&name) {
                guess.set(&place, value);
            }
        }
        guess
    };
    let arguments = exchange
        .sent
        .as_object()
        .into_iter()
        .flatten()
        .filter(|(_, value)| value.is_string() || value.is_number());
    let mut echo: Vec<_> = arguments.map(|(name, value)| (name.clone(), value.clone())).collect();
    let key = echo.first().map_or(invent::text("id"), |(_, value)| value.clone());
    echo.extend(["id", "uid", "key", "name"].map(|name| (name.to_owned(), key.clone())));
    // The error or the route often names the member that is missing.
    let words = error.split(|it: char| !it.is_alphanumeric() && it != '_').take(WORDS_OF_AN_ERROR);
    let words = words
        .chain(draft.replies[reply].to.split('/').skip(1))
        .filter(|word| word.len() > 2 && !word.contains(char::is_numeric));
    let named = words.map(|word| (word.to_owned(), invent::placeholder())).collect();
    let as_a_list = edited(draft, |draft| draft.make(&root, Kind::Array));
    as_a_list.into_iter().chain([invent::envelope(), echo, named].map(with)).collect()
}

fn other_forms(draft: &Draft, index: usize) -> Vec<Draft> {
    let old = &draft.replies[index];
    // Generated clients take only the status that their specification names.
    let statuses: &[u16] = if old.to.starts_with("GET") { &[] } else { &[201, 202, 204] };
    let forms = statuses.iter().map(|status| ApiReply { status: *status, ..old.clone() });
    let forms = forms.chain(invent::other_media()).chain([ApiReply::json(old.status, json!([]))]);
    let with = |reply: ApiReply| {
        let mut guess = draft.clone();
        guess.replies[index] = ApiReply { to: old.to.clone(), ..reply };
        guess
    };
    forms.map(with).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::api::{ApiCall, ApiRequest, ReplyRead};
    use crate::model::observation::Comparison;

    /// Runs the learner against a server that makes one request. Returns the last body with which it worked.
    fn learned(server: impl Fn(&Value, &mut Exchange) -> Result<(), String>) -> Option<Value> {
        let (mut learner, mut worked) = (Learner::default(), None);
        while let Some(replies) = learner.next_replies() {
            let first = ApiReply { to: "GET /pets".into(), ..ApiReply::json(200, json!({})) };
            let reply = replies.first().cloned().unwrap_or(first);
            let body = reply.json.clone().unwrap_or_default();
            let call = ApiCall { request: ApiRequest::of("GET /pets"), reply, ..ApiCall::default() };
            let mut exchange =
                Exchange { api: vec![call], sent: json!({"name": "rex"}), ..Exchange::default() };
            let outcome = server(&body, &mut exchange);
            learner.observe(&exchange, outcome.as_ref().err().map(String::as_str));
            worked = outcome.is_ok().then_some(body).or(worked);
        }
        worked
    }

    /// As a probe reports `object.name`.
    fn read<'a>(body: &'a Value, pointer: &str, name: &str, exchange: &mut Exchange) -> Option<&'a Value> {
        let object = body.pointer(pointer)?.as_object()?;
        let read = ReplyRead {
            reply: 0,
            pointer: pointer.into(),
            access: Access::Property,
            name: name.into(),
            by_own_code: true,
        };
        exchange.reply_reads.extend((!object.contains_key(name)).then_some(read));
        object.get(name)
    }

    #[test]
    fn members_that_are_read_are_supplied_and_compared_values_tried() {
        let body = learned(|body, exchange| {
            let status = read(body, "", "status", exchange).cloned().unwrap_or_default();
            let compared = Comparison {
                site: 0,
                relation: Relation::Equal,
                subject: status.clone(),
                others: vec![json!("OK")],
            };
            exchange.comparisons.push(compared);
            if read(body, "", "error", exchange).is_some() || status != "OK" {
                return Err("it went wrong".into());
            }
            read(body, "", "pets", exchange).ok_or("no pets")?;
            read(body, "/pets", "map", exchange);
            body["pets"].as_array().ok_or("pets.map is not a function")?;
            read(body, "/pets/0", "created_at", exchange);
            Ok(())
        });
        assert_eq!(body, Some(json!({"status": "OK", "pets": [{"created_at": invent::MOMENT}]})));
    }

    #[test]
    fn a_validator_s_complaints_are_followed() {
        let body = learned(|body, _| match (&body["owner"], &body["owner"]["age"]) {
            (Value::Null, _) => Err("Bad: owner: Required".into()),
            (_, Value::Null) => Err("Bad: owner.age: Required".into()),
            (_, age) => {
                age.as_u64().map(drop).ok_or("Bad: owner.age: Expected number, received object".into())
            }
        });
        assert_eq!(body, Some(json!({"owner": {"age": 1}})));
    }

    #[test]
    fn a_server_that_shows_nothing_is_offered_a_list_and_its_own_arguments() {
        let body = learned(|body, _| match body.as_array() {
            None => Err("that went wrong".into()),
            Some(pets) => {
                pets.iter().any(|pet| pet["name"] == "rex").then_some(()).ok_or("rex is not there".into())
            }
        });
        assert_eq!(body.unwrap()[0]["name"], "rex");
    }

    #[test]
    fn a_member_that_an_error_quotes_is_supplied_unwatched() {
        let body =
            learned(|body, _| match body[invent::FILLER] == invent::UNWATCHED && body["pet"].is_object() {
                true => Ok(()),
                false => Err(r#"expected a dictionary with a key "pet""#.into()),
            });
        assert!(body.is_some());
    }

    #[test]
    fn an_object_that_a_library_goes_through_in_vain_becomes_a_map() {
        let body = learned(|body, exchange| {
            let pages = read(body, "", "pages", exchange).and_then(Value::as_object).ok_or("'pages'")?;
            let (access, name) = (Access::Entries, String::new());
            let pointer = "/pages".into();
            exchange.reply_reads.push(ReplyRead { reply: 0, pointer, access, name, by_own_code: false });
            pages.values().all(Value::is_object).then_some(()).ok_or("'int' is not iterable".into())
        });
        assert!(body.unwrap()["pages"][invent::ID].is_object());
    }

    #[test]
    fn a_server_that_nothing_pleases_is_given_up_on() {
        assert_eq!(
            learned(|body, _| Err(format!("no good: {}", body.to_string().replace(['{', '['], "")))),
            None
        );
    }
}
