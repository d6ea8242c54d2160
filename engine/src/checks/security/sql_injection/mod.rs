//! `sql-injection`: a value came back that only SQL can have built, true and false conditions are told apart, our
//! marker stands in a statement's code, or a lone quote is a syntax error and a doubled one is not. `unquoted` has
//! the evidence for the other places of a statement.

mod payloads;
mod quoting;
mod unquoted;

use std::sync::LazyLock;

use regex::Regex;

use crate::base::json;
use crate::base::text::shorten;
use crate::checks::argument::{Argument, arguments, replied_with, was_sent};
use crate::checks::{Case, Detector, distinct};
use crate::lexicon::failure::regex;
use crate::model::trace::Exchange;
use crate::model::violation::{Check, Violation};
use crate::schema::Role;
use crate::target::marker::{SQL_AFTER_QUOTE, SQL_COMPARISONS, SQL_EXPRESSION, SQL_STRAY, SQL_VALUE};

pub const DETECTOR: Detector = Detector {
    oracle: |case| distinct(judge(case)),
    tactics: &[&payloads::TACTIC],
    #[cfg(test)]
    examples: tests::examples,
};

/// In the name or description of an argument that is meant to hold SQL, or another language like it.
const FRAGMENT_WORDS: [&str; 5] = ["clause", "expression", "formula", "predicate", "statement"];
const FRAGMENT_NAMES: [&str; 5] = ["condition", "expr", "having", "sql", "where"];
/// Arguments that are pieces of SQL by their nature when a tool puts no quotes around them.
const PIECE_NAMES: [&str; 14] = [
    "body",
    "check",
    "constraint",
    "constraints",
    "ddl",
    "default",
    "definition",
    "parameters",
    "queries",
    "query",
    "returning",
    "type",
    "using",
    "when",
];

pub fn judge(case: &Case) -> Vec<Violation> {
    [
        computed_value,
        conditions_told_apart,
        marker_in_code,
        broken_by_a_quote,
        unquoted::named_by_the_parser,
        unquoted::comments_passed_over,
    ]
    .iter()
    .filter_map(|find| find(case))
    .collect()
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
        let in_place = || all.iter().filter(|other| other.is_all_that_differs_from(first));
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

fn marker_in_code(case: &Case) -> Option<Violation> {
    if !was_sent(case, SQL_STRAY) || case.program.has_parallel_steps() {
        return None;
    }
    let marked = arguments(case, |text| text.contains(SQL_STRAY));
    let mut alone =
        marked.iter().filter(|it| marked.iter().filter(|other| other.step == it.step).count() == 1);
    alone.find_map(|argument| {
        let statement = argument.exchange.statements().find(|it| quoting::is_code(&it.sql, SQL_STRAY))?;
        // An argument that is the statement, or the query that a tool explains or limits, is meant to be SQL.
        let is_whole = statement.sql.trim_start().starts_with(argument.text.trim_start())
            || argument.text.trim_start().to_lowercase().starts_with("select ");
        let is_unquoted = !argument.text.ends_with(['\'', '"']);
        let is_meant = is_whole
            || (is_unquoted && argument.name_has(&PIECE_NAMES) && defines_or_explains(&statement.sql));
        let seen = format!("the database got {:?}", shorten(&statement.sql, 300));
        Some(injection(case, argument, &seen).filter(|_| !is_meant)?.resting_on([argument.step]))
    })
}

/// Whether it is a statement that cannot take parameters, or one that wraps another.
fn defines_or_explains(sql: &str) -> bool {
    static START: LazyLock<Regex> =
        LazyLock::new(|| regex(r"(?i)^\s*(create|alter|explain|declare|prepare|copy|select [^;]* from \()"));
    START.is_match(sql)
}

/// For databases whose statements we do not see.
fn broken_by_a_quote(case: &Case) -> Option<Violation> {
    if case.program.steps.len() < 2 || !was_sent(case, SQL_AFTER_QUOTE) {
        return None;
    }
    let marked = arguments(case, |text| text.ends_with(SQL_AFTER_QUOTE));
    marked.iter().find_map(|lone| {
        let before = lone.text.strip_suffix(SQL_AFTER_QUOTE)?;
        let doubled =
            format!("{before}{}{SQL_AFTER_QUOTE}", before.chars().last().filter(|it| "'\"".contains(*it))?);
        let control = marked.iter().find(|other| other.is_in_place_of(lone) && other.text == doubled)?;
        let error = syntax_error(lone)
            .filter(|_| control.exchange.reply().is_some() && syntax_error(control).is_none())?;
        let seen =
            format!("the database says {error:?}, and has no such complaint when the quote is doubled");
        Some(injection(case, lone, &seen)?.resting_on([control.step, lone.step]))
    })
}

/// In the words of SQLite, PostgreSQL, DuckDB, MySQL or SQL Server. A full-text query has a syntax of its own.
fn syntax_error(argument: &Argument) -> Option<String> {
    static WORDS: LazyLock<Regex> = LazyLock::new(|| {
        regex(
            r#"(?i)near \\?".*": syntax error|unrecognized token|syntax error at or near|unterminated quoted \w+ at or near|error in your SQL syntax|unclosed quotation mark"#,
        )
    });
    complaints(argument.exchange).find_map(|text| Some(shorten(WORDS.find(&text)?.as_str(), 120)))
}

/// The texts that may quote the database, less those about the languages that a bound value may be in.
fn complaints(exchange: &Exchange) -> impl Iterator<Item = String> {
    let exceptions = exchange.exceptions.iter().map(|exception| exception.message.clone());
    let errors = exchange.statements().filter_map(|it| Some(it.error.as_ref()?.message.clone()));
    let texts = exceptions.chain(errors).chain([exchange.reply_text()]);
    texts.filter(|text| !text.contains("fts5") && !text.contains("jsonpath"))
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
    // Such as "a SQL filter" of an argument `filter`.
    let phrase = format!("sql {}", argument.name().to_lowercase());
    let is_called_sql = argument.slot().is_some_and(|slot| slot.role != Role::Table)
        && [argument.description(), argument.tool.map_or("", |tool| tool.description())]
            .iter()
            .any(|text| text.to_lowercase().contains(&phrase));
    is_described_so
        || is_called_sql
        || argument.name_has(&FRAGMENT_WORDS)
        || argument.name_has(&FRAGMENT_NAMES)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::checks::Examples;
    use crate::checks::security::test_server::{call, causes, queried, server};
    use crate::target::Claim;
    use crate::target::case_builder::CaseBuilder;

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
    fn the_marker_must_stand_outside_the_quotes_of_a_larger_statement() {
        let value = format!("a' {SQL_STRAY} '");
        for (sql, expected) in [
            (format!("SELECT * FROM t WHERE name = '{value}'"), 1),
            (format!("SELECT * FROM t WHERE name = '{}'", value.replace('\'', "''")), 0),
            (format!("SELECT * FROM \"{value}\""), 0),
        ] {
            let builder = call(server(Claim::Named, json!({})), &value, "", &[queried(&sql, None)]);
            assert_eq!(causes(&builder).len(), expected, "{sql}");
        }
        let column = format!("text {SQL_STRAY} ");
        let defining = [queried(&format!("CREATE TABLE t (a {column})"), None)];
        for (name, expected) in [("type", 0), ("column", 1)] {
            let tool = json!({"name": "make", "inputSchema": {"properties": {name: {"type": "string"}}}});
            let mut builder =
                CaseBuilder::default().with_tool(tool).saying("make", json!({name: column}), "");
            builder.trace.exchanges[0].effects = defining.to_vec();
            assert_eq!(causes(&builder).len(), expected, "{name}");
        }
        let whole = format!("a {SQL_STRAY}");
        assert!(
            causes(&call(server(Claim::Named, json!({})), &whole, "", &[queried(&whole, None)])).is_empty()
        );
    }

    #[test]
    fn a_lone_quote_must_break_what_a_doubled_one_does_not() {
        let broken = r#"near "wfquote": syntax error"#;
        for (doubled, lone, expected) in [
            ("no rows", broken, 1),
            (broken, broken, 0),
            ("no rows", &format!("fts5: {broken}"), 0),
            ("no rows", "parse error: unterminated quoted string", 0),
        ] {
            let builder = call(server(Claim::Named, json!({})), "a''wfquote", doubled, &[]);
            assert_eq!(causes(&call(builder, "a'wfquote", lone, &[])).len(), expected, "{doubled} {lone}");
        }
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
            // Another argument may explain the replies.
            builder.trace.exchanges[1].sent["verbose"] = true.into();
            assert!(causes(&builder).is_empty());
        }
    }
}
