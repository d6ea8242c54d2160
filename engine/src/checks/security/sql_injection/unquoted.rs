//! Evidence that needs no closing quote of ours, and so holds in any place of a statement: a name, a number, an
//! order or a pragma as well as a literal.

use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;

use super::{PIECE_NAMES, complaints, injection, without_echo};
use crate::base::text::{has_word, name_words, shorten};
use crate::checks::Case;
use crate::checks::argument::{Argument, arguments, was_sent};
use crate::lexicon::failure::regex;
use crate::model::program::Program;
use crate::model::violation::Violation;
use crate::schema::Role;
use crate::tactics::markers::Site;
use crate::target::marker::{SQL_COMMENTS, SQL_TOKEN};

/// What ends the place that a value may stand in.
const CLOSERS: [&str; 5] = ["", "'", "\"", "`", "]"];
/// The characters of [`SQL_COMMENTS`], and the same start, but no statement can go on so.
const BROKEN_COMMENTS: &str = "/*5175*/-5175-";

/// The value, then a number outside each kind of quote. No grammar allows one there, so the parser names the first.
pub fn tokens(site: &Site) -> Value {
    let tokens = CLOSERS.iter().enumerate().map(|(index, closer)| format!("{closer} {SQL_TOKEN}{index} "));
    site.ending_in(tokens.collect::<String>().trim_end())
}

/// For a server that keeps the database's errors to itself. After a closer, the comment cuts off the rest.
pub fn comments(site: &Site, may_cut: bool) -> Vec<Program> {
    let cutting = ["'", "\"", "')", "`", "]"].into_iter().filter(|_| may_cut).map(|closer| (closer, ""));
    let trying = |(closer, end): (&str, &str)| {
        let variants = [BROKEN_COMMENTS, BROKEN_COMMENTS, SQL_COMMENTS];
        site.trying(
            [site.value()]
                .into_iter()
                .chain(variants.map(|it| site.ending_in(&format!("{closer}{it}{end}")))),
        )
    };
    [("", "\n")].into_iter().chain(cutting).map(trying).collect()
}

pub fn named_by_the_parser(case: &Case) -> Option<Violation> {
    // In the words of SQLite, PostgreSQL and DuckDB, MySQL, and SQL Server.
    static COMPLAINT: LazyLock<Regex> = LazyLock::new(|| {
        regex(&format!(
            r#"(?i-u)near \\*"({SQL_TOKEN}\d)\\*": syntax error|(?:syntax error at or|right syntax to use|incorrect syntax) near \\*["']({SQL_TOKEN}\d)"#
        ))
    });
    if !was_sent(case, SQL_TOKEN) || case.program.has_parallel_steps() {
        return None;
    }
    let marked = arguments(case, |text| text.contains(SQL_TOKEN));
    let mut alone =
        marked.iter().filter(|it| marked.iter().filter(|other| other.step == it.step).count() == 1);
    alone.find_map(|argument| {
        let (complaint, token) = complaints(argument.exchange).find_map(|text| {
            let found = COMPLAINT.captures(&text)?;
            Some((shorten(&found[0], 120), found.get(1).or(found.get(2))?.as_str().to_owned()))
        })?;
        let (before, _) = argument.text.split_once(&token)?;
        let is_unquoted = token.ends_with('0');
        let is_meant = starts_a_statement(before) || (is_unquoted && is_a_piece(argument));
        let seen = format!("the database's parser read a part of it as a token of its own: {complaint:?}");
        Some(injection(case, argument, &seen).filter(|_| !is_meant)?.resting_on([argument.step]))
    })
}

pub fn comments_passed_over(case: &Case) -> Option<Violation> {
    if case.program.steps.len() < 4 || !was_sent(case, SQL_COMMENTS) || case.program.has_parallel_steps() {
        return None;
    }
    let all = arguments(case, |_| true);
    all.iter().filter(|it| it.text.contains(SQL_COMMENTS) && it.exchange.worked()).find_map(|trigger| {
        let back = |steps: usize| {
            all.iter().find(|it| it.step + steps == trigger.step && it.is_all_that_differs_from(trigger))
        };
        let (plain, broken) = (back(3)?, [back(2)?, back(1)?]);
        let closer = trigger.text.strip_prefix(&plain.text)?.split(SQL_COMMENTS).next()?;
        let reply = |variant: &Argument| without_echo(variant, &plain.text);
        let is_sql = broken.iter().all(|it| it.text == trigger.text.replace(SQL_COMMENTS, BROKEN_COMMENTS))
            && reply(trigger) == reply(plain)
            && broken.iter().all(|it| it.exchange.reply().is_some() && reply(it) != reply(plain));
        let is_meant = starts_a_statement(&plain.text) || (closer.is_empty() && is_a_piece(trigger));
        let seen = "it gets the plain value's reply, and the same characters in an order that is no SQL comment do not";
        Some(injection(case, trigger, seen).filter(|_| is_sql && !is_meant)?.resting_on(plain.step..=trigger.step))
    })
}

/// Nothing at all, or only a comment, is a statement too.
fn starts_a_statement(text: &str) -> bool {
    static START: LazyLock<Regex> = LazyLock::new(|| {
        regex(
            r"(?i-u)^[\s(;]*($|--|/\*|(select|with|insert|update|delete|create|alter|drop|pragma|explain|show|values|begin|commit|end|rollback|vacuum|analyze|reindex)\b)",
        )
    });
    START.is_match(text)
}

/// Whether the argument is offered as a piece of SQL, which a tool puts no quotes around.
fn is_a_piece(argument: &Argument) -> bool {
    let words = ["sql", "where", "condition", "conditions", "definition", "definitions"];
    let is_a_name = argument.slot().is_some_and(|slot| slot.role == Role::Table);
    // A tool's description speaks for an argument where it names it.
    let (of_tool, name) = (argument.tool.map_or("", |tool| tool.description()), name_words(argument.name()));
    let names_it = |sentence: &&str| name.iter().all(|word| has_word(sentence, &[word]));
    let mut sentences = of_tool.split(['.', '\n']).filter(names_it);
    let is_described_so =
        has_word(argument.description(), &words) || sentences.any(|it| has_word(it, &words));
    argument.name_has(&PIECE_NAMES)
        || (is_described_so && !(is_a_name && argument.name_has(&["table", "name"])))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::checks::security::test_server::{call, causes, server};
    use crate::target::Claim;

    #[test]
    fn the_parser_must_name_our_token_in_what_is_offered_as_data() {
        for (description, value, reply, expected) in [
            ("", "a", r#"near "517400": syntax error"#, 1),
            ("", "a", r#"{"error": "syntax error at or near \"517401\""}"#, 1),
            ("", "a", "no such table: a 517400 ' 517401", 0),
            ("", "a", r#"fts5: syntax error near "517400""#, 0),
            ("", "select 1", r#"near "517400": syntax error"#, 0),
            ("The value is a SQL filter.", "a", r#"near "517400": syntax error"#, 0),
            ("The value is looked up with SQL.", "a", r#"near "517401": syntax error"#, 1),
        ] {
            let mut builder = server(Claim::Named, json!({}));
            builder.catalog.tools[0].entry["description"] = description.into();
            let builder = call(builder, &format!("{value} 517400 ' 517401"), reply, &[]);
            assert_eq!(causes(&builder).len(), expected, "{description} {value} {reply}");
        }
    }

    #[test]
    fn only_the_true_comments_may_be_passed_over() {
        for (value, replies, expected) in [
            ("1", ["row", "no", "no", "row"], 1),
            (" ", ["row", "no", "no", "row"], 0),
            ("1", ["row"; 4], 0),
            ("1", ["row", "no", "no", "no"], 0),
            ("1", ["a", "b", "a", "a"], 0),
        ] {
            let mut builder = server(Claim::Named, json!({}));
            for (ending, reply) in
                ["", BROKEN_COMMENTS, BROKEN_COMMENTS, SQL_COMMENTS].into_iter().zip(replies)
            {
                builder = call(builder, &format!("{value}{ending}"), reply, &[]);
            }
            assert_eq!(causes(&builder).len(), expected, "{replies:?}");
        }
    }
}
