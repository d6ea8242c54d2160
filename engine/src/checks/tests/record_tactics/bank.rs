//! A pretend bank, whose records are made by the caller and named by their ids.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value, json};

use super::{Pretend, bugs};
use crate::model::catalog::Catalog;

#[derive(Default)]
struct Bank {
    is_mended: bool,
    /// Each with its note and its balance.
    accounts: Vec<(String, f64)>,
    cached_notes: BTreeMap<usize, String>,
}

impl Pretend for Bank {
    fn new(is_mended: bool) -> Self {
        Self { is_mended, ..Self::default() }
    }

    fn catalog() -> Catalog {
        let tool = |name: &str, arguments: &[(&str, &str)]| {
            let properties: Value =
                arguments.iter().map(|(name, kind)| (*name, json!({"type": kind}))).collect();
            let required: Vec<&str> = arguments.iter().map(|(name, _)| *name).collect();
            json!({"name": name, "inputSchema": {"type": "object", "properties": properties, "required": required}})
        };
        let (id, amount) = (("id", "integer"), ("amount", "number"));
        Catalog::of_tools([
            tool("create_account", &[("note", "string")]),
            tool("get_account", &[id]),
            tool("get_note", &[id]),
            tool("list_accounts", &[("offset", "integer"), ("limit", "integer")]),
            tool("deposit", &[id, amount]),
            tool("transfer", &[("from", "integer"), ("to", "integer"), amount]),
            tool("append_note", &[id, ("text", "string")]),
        ])
    }

    fn call(&mut self, tool: &str, sent: &Value) -> Option<Value> {
        let (number, count) = (|name: &str| sent[name].as_u64().map(|it| it as usize), self.accounts.len());
        let account = |name: &str| number(name).filter(|id| *id < count);
        let amount = sent["amount"].as_f64();
        let sane_amount = amount.filter(|it| (0.0..1e6).contains(it));
        match tool {
            "create_account" => {
                self.accounts.push((sent["note"].as_str()?.into(), 0.0));
                return Some(json!({"id": count}));
            }
            "get_account" => {
                let (note, balance) = &self.accounts[account("id")?];
                return Some(json!({"note": note, "balance": balance}));
            }
            "get_note" => {
                let id = account("id")?;
                self.cached_notes.retain(|_, _| !self.is_mended);
                return Some(
                    json!({"note": self.cached_notes.entry(id).or_insert(self.accounts[id].0.clone())}),
                );
            }
            "list_accounts" => {
                let all =
                    self.accounts.iter().enumerate().map(|(id, (note, _))| json!({"id": id, "note": note}));
                let length = number("limit")?.saturating_add(usize::from(!self.is_mended));
                return Some(all.skip(number("offset")?).take(length).collect());
            }
            "deposit" => {
                self.accounts[account("id")?].1 += if self.is_mended { sane_amount? } else { amount? }
            }
            "transfer" => {
                let from = account("from").filter(|_| !self.is_mended || account("to").is_some())?;
                self.accounts[from].1 -= sane_amount.filter(|it| *it <= self.accounts[from].1)?;
                self.accounts[account("to")?].1 += sane_amount?;
            }
            _ => {
                let note = &mut self.accounts[account("id")?].0;
                *note =
                    format!("{} {}", if self.is_mended { note.as_str() } else { "" }, sent["text"].as_str()?);
            }
        }
        Some(json!({"ok": true}))
    }
}

#[test]
fn each_bug_of_the_bank_is_found_and_none_once_it_is_mended() {
    let found = bugs::<Bank>(false);
    for bug in [
        "bad-amount deposit",
        "pagination list_accounts",
        "partial-write transfer",
        "round-trip append_note",
        "stale-read get_note",
    ] {
        assert!(found.contains(bug), "{bug} is not among {found:?}");
    }
    assert_eq!(bugs::<Bank>(true), BTreeSet::new());
}
