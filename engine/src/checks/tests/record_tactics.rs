//! The search for records, against a pretend bank that has one bug of each kind, and against its mended twin.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use serde_json::{Value, json};

use crate::checks::{Case, built_in};
use crate::model::catalog::Catalog;
use crate::model::program::Program;
use crate::model::trace::{Exchange, Outcome, Trace};
use crate::resolve::Scope;
use crate::search::{self, Knowledge, Parents, Search};
use crate::tactics::records::RECORDS;
use crate::target::Target;

#[derive(Default)]
struct Bank {
    is_mended: bool,
    /// Each with its note and its balance.
    accounts: Vec<(String, f64)>,
    cached_notes: BTreeMap<usize, String>,
}

impl Bank {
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

    fn run(&mut self, program: &Program, target: &Target) -> Trace {
        let mut exchanges: Vec<Exchange> = Vec::new();
        for step in &program.steps {
            let sent = step.payload().and_then(|it| Scope { target, earlier: &exchanges }.resolve(it).ok());
            exchanges.push(sent.map_or_else(Exchange::default, |sent| {
                let data = self.call(step.subject(), &sent);
                let text = data.as_ref().map_or("Refused".into(), Value::to_string);
                let result = json!({"content": [{"type": "text", "text": text}], "isError": data.is_none()});
                Exchange { sent, outcome: Outcome::Result(result), ..Exchange::default() }
            }));
        }
        Trace { exchanges, ..Trace::default() }
    }
}

fn bugs(is_mended: bool) -> BTreeSet<String> {
    let (knowledge, _) = Knowledge::new(Bank::catalog(), Target::default(), |_| true, &[]);
    let mut search = Search::of_entries(knowledge, [search::TACTICS[0], &RECORDS]);
    let (mut bank, mut bugs) = (Bank { is_mended, ..Bank::default() }, BTreeSet::new());
    for seed in 0..300 {
        let parents = Parents { first: Vec::new(), second: None, ..Parents::default() };
        let Some(proposal) = search.propose(parents, seed) else { continue };
        if proposal.fresh_server {
            bank = Bank { is_mended, ..Bank::default() };
        }
        let (program, Knowledge { catalog, target, .. }) = (&proposal.program, &search.knowledge);
        let trace = bank.run(program, target);
        let violations = built_in(&Case { catalog, target, program, trace: &trace });
        bugs.extend(violations.iter().map(|it| format!("{} {}", it.check, it.subject)));
        search.observe(program, &trace, true, Duration::ZERO);
    }
    bugs
}

#[test]
fn each_bug_of_the_bank_is_found_and_none_once_it_is_mended() {
    let found = bugs(false);
    for bug in [
        "bad-amount deposit",
        "pagination list_accounts",
        "partial-write transfer",
        "round-trip append_note",
        "stale-read get_note",
    ] {
        assert!(found.contains(bug), "{bug} is not among {found:?}");
    }
    assert_eq!(bugs(true), BTreeSet::new());
}
