//! `sql-injection`: a value came back that only SQL can have built, or true and false conditions that were
//! added to an argument are told apart.

use super::{Argument, arguments, replied_with, was_sent};
use crate::base::json;
use crate::checks::Case;
use crate::model::violation::{Check, Violation};
use crate::schema::Role;
use crate::target::marker::{SQL_COMPARISONS, SQL_EXPRESSION, SQL_VALUE};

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
    // It takes a control and a trigger.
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
