//! `sql-injection`: a value came back that only SQL can have built, or true and false conditions that were
//! added to an argument are told apart.

use arbitrary::Unstructured;
use serde_json::Value;

use super::argument::{Argument, arguments, replied_with, was_sent};
use crate::base::json;
use crate::base::text::has_word;
use crate::checks::{Case, Detector, distinct};
use crate::lexicon::purpose::Purpose;
use crate::model::catalog::Tool;
use crate::model::program::Program;
use crate::model::violation::{Check, Violation};
use crate::schema::Role;
use crate::search::{Entry, Focus};
use crate::tactics::markers::{Context, Markers, Site};
use crate::target::marker::{SQL_COMPARISONS, SQL_EXPRESSION, SQL_VALUE};

pub const DETECTOR: Detector = Detector {
    oracle: |case| distinct(judge(case)),
    tactics: &[&TACTIC],
    #[cfg(test)]
    examples: tests::examples,
};

static TACTIC: Entry =
    Entry { order: 10, weight: 25, focus: Focus::Tools, start: || Box::new(Markers::new(rank, plan)) };

const DATABASE_WORDS: [&str; 10] =
    ["column", "database", "db", "query", "record", "records", "rows", "sql", "sqlite", "table"];
/// A union needs as many columns as the statement that it joins.
const MAX_COLUMNS: usize = 6;

/// In the name or description of an argument that is meant to hold SQL, or another language like it.
const FRAGMENT_WORDS: [&str; 5] = ["clause", "expression", "formula", "predicate", "statement"];
const FRAGMENT_NAMES: [&str; 5] = ["condition", "expr", "having", "sql", "where"];

pub fn judge(case: &Case) -> Vec<Violation> {
    computed_value(case).into_iter().chain(conditions_told_apart(case)).collect()
}

fn injection(case: &Case, argument: &Argument, seen: &str) -> Option<Violation> {
    let message = format!("`{}` is run as part of a SQL statement", argument.name());
    (!holds_sql_by_purpose(argument))
        .then(|| argument.violation(case, Check::SqlInjection, argument.name(), message, seen))
}

fn computed_value(case: &Case) -> Option<Violation> {
    // A verdict needs two steps, a control and a trigger.
    if case.program.steps.len() < 2
        || !was_sent(case, SQL_EXPRESSION)
        || was_sent(case, SQL_VALUE)
        || case.program.has_parallel_steps()
    {
        return None;
    }
    let (shown, ..) = case.steps().find(|(.., exchange)| replied_with(exchange, SQL_VALUE))?;
    let mut marked = arguments(case, |text| text.contains(SQL_EXPRESSION));
    marked.retain(|argument| argument.step <= shown);
    let trigger = marked.pop()?;
    let plain_form = format!("select {SQL_EXPRESSION}");
    let control = marked.iter().find(|plain| {
        plain.is_in_place_of(&trigger) && plain.text == plain_form && trigger.text != plain_form
    })?;
    let seen = format!("the reply of `{}` holds {SQL_VALUE:?}, which we never sent", case.subject(shown));
    Some(injection(case, &trigger, &seen)?.resting_on([control.step, trigger.step, shown]))
}

fn conditions_told_apart(case: &Case) -> Option<Violation> {
    let operand = SQL_COMPARISONS[0].0;
    if case.program.steps.len() <= SQL_COMPARISONS.len() || !was_sent(case, operand) {
        return None;
    }
    let all = arguments(case, |_| true);
    all.iter().filter(|first| first.exchange.worked()).find_map(|first| {
        let [before, between, after] = first.text.split(operand).collect::<Vec<_>>()[..] else { return None };
        let in_place = || all.iter().filter(|other| other.is_in_place_of(first));
        let plain = in_place().rfind(|plain| plain.step < first.step && !plain.text.contains(operand))?;
        let reply_to = |((left, right), step)| {
            let text = format!("{before}{left}{between}{right}{after}");
            in_place().find(|variant| variant.step == step && variant.text == text).map(|variant| without_echo(variant, &plain.text))
        };
        let replies: Vec<String> = SQL_COMPARISONS.into_iter().zip(first.step..).map(reply_to).collect::<Option<_>>()?;
        let (when_true, when_false) = (&replies[0], &replies[1]);
        let follows_the_truth = when_true != when_false
            && (when_true, when_false) == (&replies[3], &replies[2])
            && [when_true, when_false].contains(&&plain.exchange.reply_text());
        let seen = "two true conditions get one reply and two false ones another, and one of those is the plain value's";
        let grounds = (first.step..first.step + replies.len()).chain([plain.step]);
        follows_the_truth.then(|| Some(injection(case, first, seen)?.resting_on(grounds)))?
    })
}

/// The reply as it would be had it echoed the plain value.
fn without_echo(variant: &Argument, plain: &str) -> String {
    variant.exchange.reply_text().replace(&variant.text, plain).replace(&*json::escaped(&variant.text), plain)
}

fn holds_sql_by_purpose(argument: &Argument) -> bool {
    let is_described_so = argument.slot().is_some_and(|slot| {
        let description = slot.description.to_lowercase();
        matches!(slot.role, Role::Sql | Role::Command)
            || FRAGMENT_WORDS.iter().any(|word| description.contains(word))
    });
    is_described_so || argument.name_has(&FRAGMENT_WORDS) || argument.name_has(&FRAGMENT_NAMES)
}

fn rank(site: &Site, _: &Context) -> Option<u8> {
    let speaks_of_data = |tool: &Tool| has_word(tool.description(), &DATABASE_WORDS);
    match site.slot.role {
        Role::Sql | Role::Command | Role::Url | Role::Host => None,
        Role::Table => Some(0),
        Role::Path => Some(3),
        _ => Some(if site.tool.is_some_and(speaks_of_data) { 1 } else { 2 }),
    }
}

fn plan(site: &Site, context: &Context, u: &mut Unstructured) -> Vec<Program> {
    let select = format!("select {SQL_EXPRESSION}");
    let plain = || Value::from(select.as_str());
    let in_a_string = site.ending_in(&format!("'||({select})||'"));
    let subqueries =
        [format!("({select})").into(), format!("({select} as v) as t").into(), in_a_string.clone()];
    let mut programs = vec![site.trying([plain()].into_iter().chain(subqueries))];
    // A comment cuts off the rest of the statement, and `OR` widens it: neither is for a real database's writes.
    let may_widen = site.only_reads() || context.knowledge.confined;
    let mut conditions = vec!["' AND '<'='>", " AND <=>"];
    if may_widen {
        conditions.extend(["' OR '<'='>", "%' AND '<%'='>", "\" AND \"<\"=\">"]);
        let quotes: &[&str] = if site.slot.role == Role::Table { &["", "\"", "'"] } else { &["'", ""] };
        programs.extend(quotes.iter().map(|quote| {
            let union = |columns| {
                site.ending_in(&format!(
                    "{quote} union select {} -- ",
                    vec![SQL_EXPRESSION; columns].join(",")
                ))
            };
            site.trying([plain()].into_iter().chain((1..=MAX_COLUMNS).map(union)))
        }));
    }
    programs.extend(conditions.into_iter().map(|condition| {
        let variants = SQL_COMPARISONS
            .map(|(left, right)| site.ending_in(&condition.replace('<', left).replace('>', right)));
        site.trying([site.value()].into_iter().chain(variants))
    }));
    programs.extend(site.following(
        plain(),
        in_a_string,
        context.knowledge,
        |tool| tool.purpose() == Purpose::Read,
        u,
    ));
    programs
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::checks::Examples;
    use crate::checks::security::test_server::{call, causes, server};
    use crate::target::Claim;

    pub fn examples() -> Examples {
        let selecting = |plain_reply| {
            let builder =
                call(server(Claim::Named, json!({})), &format!("select {SQL_EXPRESSION}"), plain_reply, &[]);
            call(builder, &format!("(select {SQL_EXPRESSION})"), SQL_VALUE, &[])
        };
        // A tool that runs a plain `select` is meant to run SQL.
        Examples { fires: selecting("no such table"), near_miss: selecting(SQL_VALUE) }
    }

    #[test]
    fn replies_must_follow_the_truth_of_a_condition() {
        for (replies, expected) in
            [(["row", "none", "none", "row"], 1), (["row", "none", "row", "none"], 0), (["none"; 4], 0)]
        {
            let mut builder = call(server(Claim::Named, json!({})), "a", "row for a", &[]);
            for ((left, right), reply) in SQL_COMPARISONS.into_iter().zip(replies) {
                let value = format!("a' AND '{left}'='{right}");
                builder = call(builder, &value, &format!("{reply} for {value}"), &[]);
            }
            assert_eq!(causes(&builder).len(), expected, "{replies:?}");
        }
    }
}
