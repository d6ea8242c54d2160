//! The neighbours of the API's replies to a call. Each is a guess, whatever vouched for the reply that it is made from.

use serde_json::{Value, json};

use super::{Edit, Kind, Neighbour};
use crate::api::invent;
use crate::base::json;
use crate::model::api::{Access, ApiReply, ReplySource};
use crate::model::trace::Exchange;
use crate::search::fingerprint;

const MAX_REPLIES: usize = 8;

/// `given` are the replies of `exchange`.
pub fn neighbours(given: &[ApiReply], exchange: &Exchange) -> Vec<Neighbour> {
    let mut neighbours = Vec::new();
    for (index, reply) in given.iter().enumerate().take(MAX_REPLIES).filter(|(_, reply)| !reply.is_failure())
    {
        let mut add = |kind, pointer: &str, value: Option<Value>| {
            let name = fingerprint((&reply.to, pointer, &value));
            neighbours.push(Neighbour { kind, name, edit: Edit::Member(index, pointer.to_owned(), value) });
        };
        for (pointer, name) in unwelcome_members(reply, exchange) {
            add(Kind::UnwelcomeMember, &pointer, Some(invent::unwelcome(name)));
        }
        // A call that fails may not have got as far as its reply.
        if !exchange.worked() {
            continue;
        }
        json::visit(reply.json.as_ref().unwrap_or(&Value::Null), &mut |pointer, value| {
            let name = json::last_key(pointer);
            if name != invent::FILLER {
                others_than(value, name)
                    .into_iter()
                    .for_each(|(kind, other)| add(kind, pointer, Some(other)));
                if !pointer.is_empty() && !pointer.ends_with("/0") {
                    add(Kind::MissingMember, pointer, None);
                }
            }
        });
        let routes: Vec<_> = given.iter().map(|reply| &reply.to).collect();
        neighbours.push(Neighbour {
            kind: Kind::FailedRequest,
            name: fingerprint((routes, index)),
            edit: Edit::Fail(index),
        });
    }
    neighbours
}

/// The pointer and the name of each that the server's own code looked for in this reply.
fn unwelcome_members<'a>(reply: &ApiReply, exchange: &'a Exchange) -> Vec<(String, &'a str)> {
    let position = exchange.api.iter().position(|call| call.reply == *reply);
    let marked_as = position.map(|position| match exchange.api[position].source {
        ReplySource::Step(index) => index,
        _ => position,
    });
    let sought = exchange.reply_reads.iter().filter(|read| {
        Some(read.reply) == marked_as
            && read.by_own_code
            && matches!(read.access, Access::Member | Access::Property)
            && invent::is_better_absent(&read.name)
    });
    sought
        .map(|read| (format!("{}/{}", read.pointer, json::escape(&read.name)), read.name.as_str()))
        .collect()
}

fn others_than(value: &Value, name: &str) -> Vec<(Kind, Value)> {
    match value {
        Value::Bool(flag) => vec![(Kind::OppositeFlag, (!flag).into())],
        Value::Number(_) => vec![(Kind::OtherCount, 0.into()), (Kind::OtherCount, 100_000.into())],
        Value::String(_) => vec![(Kind::OtherType, invent::placeholder()), (Kind::OtherType, json!([value]))],
        Value::Object(_) => vec![(Kind::OtherType, invent::text(name)), (Kind::OtherType, json!([value]))],
        Value::Array(items) => match items.first() {
            Some(item) => {
                vec![
                    (Kind::OtherCount, json!([])),
                    (Kind::OtherCount, json!([item, item])),
                    (Kind::OtherType, item.clone()),
                ]
            }
            None => vec![(Kind::OtherCount, json!([invent::placeholder()]))],
        },
        Value::Null => vec![(Kind::OtherType, invent::unwelcome(name))],
    }
}

pub fn set(reply: &mut ApiReply, pointer: &str, value: Option<Value>) -> Option<()> {
    reply.documented = None;
    let body = reply.json.as_mut()?;
    match (value, body.pointer_mut(pointer)) {
        (None, _) => _ = json::remove(body, pointer)?,
        (Some(value), Some(old)) => *old = value,
        (Some(value), None) => {
            let (parent, token) = pointer.rsplit_once('/')?;
            body.pointer_mut(parent)?
                .as_object_mut()?
                .insert(token.replace("~1", "/").replace("~0", "~"), value);
        }
    }
    Some(())
}
