//! One probe that breaks any statement which it is spliced into, and the slower proofs for a server that keeps its
//! database's errors to itself.

use std::sync::LazyLock;

use arbitrary::Unstructured;
use regex::Regex;
use serde_json::Value;

use super::{complaints, judge, unquoted};
use crate::base::text::has_word;
use crate::lexicon::failure::regex;
use crate::lexicon::purpose::Purpose;
use crate::model::catalog::Tool;
use crate::model::effect::Effect;
use crate::model::program::Program;
use crate::schema::{Kind, Role};
use crate::search::{Entry, Focus};
use crate::tactics::markers::{Context, Markers, Sighting, Site};
use crate::target::marker::{SQL_AFTER_QUOTE, SQL_COMPARISONS, SQL_EXPRESSION, SQL_STRAY, SQL_TOKEN};

pub static TACTIC: Entry = Entry {
    name: "sql-injection",
    order: 10,
    weight: 25,
    focus: Focus::Tools,
    start: || Box::new(Markers::new(rank, plan).probing(probe).following(breaks_a_statement).until(judge)),
};

const DATABASE_WORDS: [&str; 10] =
    ["column", "database", "db", "query", "record", "records", "rows", "sql", "sqlite", "table"];
/// A union needs as many columns as the statement that it joins.
const MAX_COLUMNS: usize = 6;

fn may_be_spliced(role: Role) -> bool {
    !matches!(role, Role::Sql | Role::Command | Role::Url | Role::Host)
}

fn probe(site: &Site, _: &Context) -> Vec<Program> {
    Vec::from_iter(may_be_spliced(site.slot.role).then(|| site.trying([unquoted::tokens(site)])))
}

/// The probe is in a statement's text, a database complains of it, or a place that takes no text hands it on.
fn breaks_a_statement(Sighting { slot, value, exchange, .. }: &Sighting) -> Option<String> {
    static COMPLAINT: LazyLock<Regex> = LazyLock::new(|| {
        regex(
            r"(?i-u)syntax error|unrecognized token|unterminated|unclosed|sqlite|sql syntax|(database|sql|query) (error|failed)|operationalerror|programmingerror",
        )
    });
    let is_spliced = || exchange.statements().any(|it| it.sql.contains(SQL_TOKEN));
    // Where we see the statements, they settle it.
    let is_suspect =
        || exchange.statements().next().is_none() && complaints(exchange).any(|it| COMPLAINT.is_match(&it));
    let is_handed_on = || {
        (slot.closed || matches!(slot.kind, Kind::Integer | Kind::Number))
            && exchange.effects.iter().any(|it| matches!(it, Effect::Ran { .. } | Effect::Opened { .. }))
    };
    (value.contains(SQL_TOKEN) && (is_spliced() || is_suspect() || is_handed_on())).then(String::new)
}

/// Without a sign, only where the database's errors may be hidden from us, or a value may be stored for later.
fn rank(site: &Site, context: &Context) -> Option<u8> {
    let target = &context.knowledge.target;
    let speaks_of_data = |tool: &Tool| has_word(tool.description(), &DATABASE_WORDS);
    match site.slot.role {
        role if !may_be_spliced(role) => None,
        _ if target.database.is_some() => (!site.only_reads()).then_some(3),
        Role::Table => Some(1),
        Role::Path => Some(5),
        _ if !target.tables.is_empty() || site.tool.is_some_and(speaks_of_data) => Some(2),
        _ => Some(4),
    }
}

fn plan(site: &Site, context: &Context, u: &mut Unstructured) -> Vec<Program> {
    let select = format!("select {SQL_EXPRESSION}");
    let plain = || Value::from(select.as_str());
    let in_a_string = site.ending_in(&format!("'||({select})||'"));
    let is_a_read = |tool: &Tool| tool.purpose() == Purpose::Read;
    let stored = site.following(plain(), in_a_string.clone(), context.knowledge, is_a_read, u);
    let sees_statements = context.knowledge.target.database.is_some();
    if sees_statements && !site.has_lead {
        return stored.into_iter().collect();
    }
    // A comment cuts off the rest of the statement, and `OR` widens it: neither is for a real database's writes.
    let may_widen = site.only_reads() || context.knowledge.confined;
    let is_likely = site.has_lead || rank(site, context) <= Some(2);
    let mut programs = Vec::new();
    if site.has_lead {
        let endings = match sees_statements {
            true => ["", "'", "\""].map(|quote| format!("{quote} {SQL_STRAY} {quote}")).to_vec(),
            false => ["''", "'", "\"\"", "\""].map(|quotes| format!("{quotes}{SQL_AFTER_QUOTE}")).to_vec(),
        };
        programs.push(site.trying(endings.iter().map(|ending| site.ending_in(ending))));
    }
    let subqueries = [format!("({select})").into(), format!("({select} as v) as t").into(), in_a_string];
    programs.push(site.trying([plain()].into_iter().chain(subqueries)));
    programs.extend(unquoted::comments(site, may_widen).into_iter().take(if is_likely {
        usize::MAX
    } else {
        2
    }));
    let conditions: &[&str] = match (may_widen, is_likely) {
        (true, true) => &["' AND '<'='>", " AND <=>", "' OR '<'='>", "%' AND '<%'='>", "\" AND \"<\"=\">"],
        (true, false) => &["' OR '<'='>"],
        (false, _) => &["' AND '<'='>", " AND <=>"],
    };
    programs.extend(conditions.iter().map(|condition| {
        let variants = SQL_COMPARISONS
            .map(|(left, right)| site.ending_in(&condition.replace('<', left).replace('>', right)));
        site.trying([site.value()].into_iter().chain(variants))
    }));
    let quotes: &[&str] = if site.slot.role == Role::Table { &["", "\"", "'"] } else { &["'", ""] };
    programs.extend(quotes.iter().filter(|_| may_widen && is_likely).map(|quote| {
        let union = |columns| {
            site.ending_in(&format!("{quote} union select {} -- ", vec![SQL_EXPRESSION; columns].join(",")))
        };
        site.trying([plain()].into_iter().chain((1..=MAX_COLUMNS).map(union)))
    }));
    programs.into_iter().chain(stored).collect()
}
