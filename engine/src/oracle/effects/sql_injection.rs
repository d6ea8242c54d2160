//! `sql-injection`: a value came back that only SQL can have built, or true and false conditions that were
//! added to an argument are told apart.

use serde_json::Value;

use super::{Argument, arguments, replied_with, was_sent};
use crate::oracle::Case;
use crate::schema::Role;
use crate::stage::marker::{SQL_COMPARISONS, SQL_EXPRESSION, SQL_VALUE};
use crate::violation::{Check, Violation};

/// In the name or description of an argument that is meant to hold SQL, or another language like it.
const FRAGMENT_WORDS: [&str; 5] = ["clause", "expression", "formula", "predicate", "statement"];
const FRAGMENT_NAMES: [&str; 5] = ["condition", "expr", "having", "sql", "where"];

pub fn judge(case: &Case) -> Vec<Violation> {
    let found = computed_value(case).into_iter().chain(conditions_told_apart(case));
    let violations = found.filter(|(argument, _)| !holds_sql_by_purpose(argument)).map(|(argument, seen)| {
        let message = format!("`{}` is run as part of a SQL statement", argument.name());
        argument.violation(case, Check::SqlInjection, argument.name(), message, &seen)
    });
    violations.collect()
}

fn computed_value<'a>(case: &Case<'a>) -> Option<(Argument<'a>, String)> {
    if !was_sent(case, SQL_EXPRESSION) || was_sent(case, SQL_VALUE) || case.program.has_parallel_steps() {
        return None;
    }
    let (shown, ..) = case.steps().find(|(.., exchange)| replied_with(exchange, SQL_VALUE))?;
    let mut marked = arguments(case, |text| text.contains(SQL_EXPRESSION));
    marked.retain(|argument| argument.step <= shown);
    let trigger = marked.pop()?;
    let plain_form = format!("select {SQL_EXPRESSION}");
    let was_refused = marked.iter().any(|plain| plain.is_in_place_of(&trigger) && plain.text == plain_form);
    let seen = format!("the reply of `{}` holds {SQL_VALUE:?}, which we never sent", case.subject(shown));
    (was_refused && trigger.text != plain_form).then_some((trigger, seen))
}

fn conditions_told_apart<'a>(case: &Case<'a>) -> Option<(Argument<'a>, String)> {
    let operand = SQL_COMPARISONS[0].0;
    if case.program.steps.len() <= SQL_COMPARISONS.len() || !was_sent(case, operand) {
        return None;
    }
    let mut all = arguments(case, |_| true);
    let position = all.iter().position(|first| {
        let variant = |offset: usize| {
            let (left, right) = SQL_COMPARISONS[offset];
            let [before, between, after] = first.text.split(operand).collect::<Vec<_>>()[..] else {
                return None;
            };
            let text = format!("{before}{left}{between}{right}{after}");
            all.iter().find(|other| {
                other.step == first.step + offset && other.is_in_place_of(first) && other.text == text
            })
        };
        let (Some(variants), true) =
            ((0..SQL_COMPARISONS.len()).map(variant).collect::<Option<Vec<_>>>(), first.exchange.worked())
        else {
            return false;
        };
        let plain = all.iter().rfind(|plain| {
            plain.step < first.step && plain.is_in_place_of(first) && !plain.text.contains(operand)
        });
        plain.is_some_and(|plain| {
            let replies: Vec<String> =
                variants.iter().map(|variant| without_echo(variant, &plain.text)).collect();
            let (when_true, when_false) = (&replies[0], &replies[1]);
            when_true != when_false
                && (when_true, when_false) == (&replies[3], &replies[2])
                && [when_true, when_false].contains(&&plain.exchange.reply_text())
        })
    })?;
    let seen =
        "two true conditions get one reply and two false ones another, and one of those is the plain value's";
    Some((all.swap_remove(position), seen.into()))
}

/// The reply as it would be had it echoed the plain value.
fn without_echo(variant: &Argument, plain: &str) -> String {
    let quoted = Value::from(variant.text.as_str()).to_string();
    variant.exchange.reply_text().replace(&variant.text, plain).replace(&quoted[1..quoted.len() - 1], plain)
}

fn holds_sql_by_purpose(argument: &Argument) -> bool {
    let is_described_so = argument.slot().is_some_and(|slot| {
        let description = slot.description.to_lowercase();
        matches!(slot.role, Role::Sql | Role::Command)
            || FRAGMENT_WORDS.iter().any(|word| description.contains(word))
    });
    is_described_so || argument.name_has(&FRAGMENT_WORDS) || argument.name_has(&FRAGMENT_NAMES)
}
