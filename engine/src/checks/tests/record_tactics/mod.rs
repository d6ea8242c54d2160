//! The search for records, against pretend servers that have one bug of each kind, and against their mended twins.

mod bank;
mod theatre;

use std::collections::BTreeSet;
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

trait Pretend {
    fn new(is_mended: bool) -> Self;

    fn catalog() -> Catalog;

    /// `None` is a refusal.
    fn call(&mut self, tool: &str, sent: &Value) -> Option<Value>;
}

fn run(server: &mut impl Pretend, program: &Program, target: &Target) -> Trace {
    let mut exchanges: Vec<Exchange> = Vec::new();
    for step in &program.steps {
        let sent = step.payload().and_then(|it| Scope { target, earlier: &exchanges }.resolve(it).ok());
        exchanges.push(sent.map_or_else(Exchange::default, |sent| {
            let data = server.call(step.subject(), &sent);
            let text = data.as_ref().map_or("Refused".into(), crate::base::json::as_text);
            let result = json!({"content": [{"type": "text", "text": text}], "isError": data.is_none()});
            Exchange { sent, outcome: Outcome::Result(result), ..Exchange::default() }
        }));
    }
    Trace { exchanges, ..Trace::default() }
}

fn bugs<Server: Pretend>(is_mended: bool) -> BTreeSet<String> {
    let (knowledge, _) = Knowledge::new(Server::catalog(), Target::default(), |_| true, &[]);
    let mut search = Search::of_entries(knowledge, [search::TACTICS[0], &RECORDS]);
    let (mut server, mut bugs) = (Server::new(is_mended), BTreeSet::new());
    for seed in 0..300 {
        let Some(proposal) = search.propose(Parents::default(), seed) else { continue };
        if proposal.fresh_server {
            server = Server::new(is_mended);
        }
        let (program, Knowledge { catalog, target, .. }) = (&proposal.program, &search.knowledge);
        let trace = run(&mut server, program, target);
        let violations = built_in(&Case { catalog, target, program, trace: &trace });
        bugs.extend(violations.iter().map(|it| format!("{} {}", it.check, it.subject)));
        search.observe(program, &trace, true, Duration::ZERO);
    }
    bugs
}
