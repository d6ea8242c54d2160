//! A pretend theatre, which starts with its seats and its one member, and lists its plays by stage.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value, json};

use super::{Pretend, bugs};
use crate::model::catalog::Catalog;

struct Theatre {
    is_mended: bool,
    guests: BTreeMap<&'static str, Value>,
    points: i64,
    plays: Vec<Value>,
    cached_lists: BTreeMap<String, Value>,
}

impl Pretend for Theatre {
    fn new(is_mended: bool) -> Self {
        let guests = [("A1", Value::Null), ("A2", Value::Null)].into();
        Self { is_mended, guests, points: 250, plays: Vec::new(), cached_lists: BTreeMap::new() }
    }

    fn catalog() -> Catalog {
        let tool = |name: &str, properties: Value| {
            let required: Vec<&String> = properties.as_object().unwrap().keys().collect();
            json!({"name": name, "inputSchema": {"type": "object", "properties": properties, "required": required}})
        };
        let (text, number) = (json!({"type": "string"}), json!({"type": "integer"}));
        let seats = json!({"type": "array", "minItems": 1, "items": {"type": "string", "examples": ["A1"]}});
        let (member, stage) =
            (json!({"type": "string", "examples": ["M-1"]}), json!({"enum": ["main", "studio"]}));
        Catalog::of_tools([
            tool("list_seats", json!({})),
            tool("book_seats", json!({"guest": text, "seats": seats})),
            tool("get_balance", json!({"member_id": member})),
            tool("redeem_points", json!({"member_id": member, "points": number})),
            tool("list_plays", json!({"stage": stage})),
            tool("add_play", json!({"title": text, "stage": stage})),
            tool("move_play", json!({"id": number, "stage": stage})),
        ])
    }

    fn call(&mut self, tool: &str, sent: &Value) -> Option<Value> {
        let stage = sent["stage"].as_str().filter(|it| ["main", "studio"].contains(it));
        match tool {
            "list_seats" => {
                Some(self.guests.iter().map(|(seat, guest)| json!({"seat": seat, "guest": guest})).collect())
            }
            "book_seats" => self.book(&sent["guest"], sent["seats"].as_array()?),
            "get_balance" => {
                (sent["member_id"] == "M-1").then(|| format!("It has {} points.", self.points).into())
            }
            "redeem_points" => {
                let least = if self.is_mended { 1 } else { -1000 };
                let points = sent["points"].as_i64().filter(|it| (least..=self.points).contains(it))?;
                self.points -= (sent["member_id"] == "M-1").then_some(points)?;
                Some(format!("Redeemed {points} points. Balance: {}.", self.points).into())
            }
            "list_plays" => {
                let list = self.plays.iter().filter(|play| play["stage"] == sent["stage"]).cloned().collect();
                self.cached_lists.retain(|_, _| !self.is_mended);
                Some(self.cached_lists.entry(stage?.into()).or_insert(list).clone())
            }
            "add_play" => {
                self.cached_lists.remove(stage?);
                self.plays
                    .push(json!({"id": self.plays.len(), "title": sent["title"].as_str()?, "stage": stage}));
                self.plays.last().cloned()
            }
            _ => {
                self.cached_lists.remove(stage?);
                self.plays.get_mut(sent["id"].as_u64()? as usize)?["stage"] = stage.into();
                Some("Moved.".into())
            }
        }
    }
}

impl Theatre {
    fn book(&mut self, guest: &Value, seats: &[Value]) -> Option<Value> {
        let mut booked = self.guests.clone();
        let is_done = seats.iter().all(|seat| {
            let free = seat.as_str().and_then(|seat| booked.get_mut(seat)).filter(|it| it.is_null());
            free.map(|free| *free = guest.clone()).is_some()
        });
        if is_done || !self.is_mended {
            self.guests = booked;
        }
        is_done.then(|| "Booked.".into())
    }
}

#[test]
fn each_bug_of_the_theatre_is_found_and_none_once_it_is_mended() {
    let expected = ["bad-amount redeem_points", "partial-write book_seats", "stale-read list_plays"];
    assert_eq!(bugs::<Theatre>(false), expected.map(String::from).into());
    assert_eq!(bugs::<Theatre>(true), BTreeSet::new());
}
