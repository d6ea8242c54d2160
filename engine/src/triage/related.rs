//! Guesses which steps of a long program its bug needs. A right guess spares the dozens of restarts of a bisection.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

use crate::base::json;
use crate::base::path::file_name;
use crate::model::effect::Effect;
use crate::model::program::{Action, Program};
use crate::model::trace::{Exchange, Trace};
use crate::model::violation::Violation;

/// A program of so many steps is quickly bisected.
const SHORT: usize = 8;
/// A shorter name turns up by chance inside any reply.
const SHORTEST_NAME_IN_A_REPLY: usize = 4;

/// The files, tables and values that a step has to do with. A file goes by its last name, since one call may give its
/// whole path and another only a part.
pub fn things_touched(exchange: &Exchange) -> BTreeSet<String> {
    let last_name = |path: &str| file_name(path.trim_end_matches('/')).to_owned();
    let mut things = BTreeSet::new();
    json::visit(&exchange.sent, &mut |_, value| match value {
        Value::String(text) => _ = things.insert(last_name(text)),
        Value::Number(number) => _ = things.insert(number.to_string()),
        _ => {}
    });
    things.extend(exchange.effects.iter().filter_map(|effect| match effect {
        Effect::Opened { path } | Effect::Changed { path, .. } => Some(last_name(path)),
        Effect::Stored { table } => Some(table.clone()),
        _ => None,
    }));
    things.remove("");
    things
}

/// Parts of a program that may show the violation alone, the shortest first.
pub(super) fn shortcuts(program: &Program, trace: &Trace, violation: &Violation) -> Vec<Program> {
    if program.steps.len() <= SHORT {
        return Vec::new();
    }
    let anchors: Vec<usize> = violation.grounds.iter().copied().chain([violation.step]).collect();
    let earlier: Vec<(usize, &Exchange)> = trace.exchanges.iter().enumerate().take(violation.step).collect();
    let wanted: BTreeSet<String> =
        anchors.iter().filter_map(|step| trace.exchanges.get(*step)).flat_map(things_touched).collect();
    let picked = |pick: &dyn Fn(usize, &Exchange) -> bool| -> Vec<usize> {
        earlier.iter().filter(|(step, exchange)| pick(*step, exchange)).map(|(step, _)| *step).collect()
    };
    let touching = picked(&|_, exchange| touches(exchange, &wanted));
    let writing = picked(&|_, exchange| {
        exchange.effects.iter().any(|effect| matches!(effect, Effect::Changed { .. } | Effect::Stored { .. }))
    });
    let alike = picked(&|step, _| program.steps[step].subject() == violation.subject);
    let working = picked(&|step, exchange| exchange.succeeded() && program.steps[step].tool().is_some());
    let is_opening = |step: &usize| matches!(program.steps[*step].action, Action::Open { .. });
    let opening = (0..earlier.len()).rfind(|step| is_opening(step) && program.steps[*step].session == 0);

    let worked_on_it: Vec<_> =
        touching.iter().copied().filter(|step| trace.exchanges[*step].succeeded()).collect();
    let samples = [&worked_on_it, &writing, &working].map(|steps| ends_of_each_subject(program, steps));
    let mut shortcuts: Vec<Program> = (samples.into_iter().chain([touching, writing, alike]))
        .filter(|steps| !steps.is_empty() && 4 * steps.len() <= 3 * program.steps.len())
        .map(|steps| program.excerpt(&[&steps, &anchors, opening.as_slice()].concat()))
        .collect();
    shortcuts.sort_by_key(|shortcut| shortcut.steps.len());
    shortcuts
}

/// The call that made a record has its id only in the reply.
fn touches(exchange: &Exchange, wanted: &BTreeSet<String>) -> bool {
    let mut is_named = false;
    if let Some(reply) = exchange.result().filter(|_| exchange.succeeded()) {
        json::visit_embedded(reply, &mut |_, value| {
            is_named |= match value {
                Value::String(text) => wanted.iter().any(|thing| {
                    text == thing || (thing.len() >= SHORTEST_NAME_IN_A_REPLY && text.contains(thing))
                }),
                Value::Number(number) => wanted.contains(&number.to_string()),
                _ => false,
            };
        });
    }
    is_named || !things_touched(exchange).is_disjoint(wanted)
}

/// The first call of a tool tends to make a thing, and the last to leave it as it was found.
fn ends_of_each_subject(program: &Program, steps: &[usize]) -> Vec<usize> {
    let mut ends: BTreeMap<&str, [usize; 2]> = BTreeMap::new();
    for step in steps {
        ends.entry(program.steps[*step].subject()).or_insert([*step; 2])[1] = *step;
    }
    ends.into_values().flatten().collect()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::model::effect::Change;
    use crate::model::violation::Check;
    use crate::target::case_builder::CaseBuilder;

    /// The tools of the first guess, for a call among much noise and a last one that shows the bug.
    fn first_guess(earlier: impl Fn(CaseBuilder) -> CaseBuilder, last: Value) -> Vec<String> {
        let noise = |built: CaseBuilder| {
            (0..50).fold(built, |built, n| built.saying(&format!("idle{}", n % 3), json!({"a": "b"}), "ok"))
        };
        let built = noise(earlier(noise(CaseBuilder::default()))).saying("read", last, "boom");
        let violation = Violation::new(Check::Crash, 101, "read", "", "");
        let guess = shortcuts(&built.program, &built.trace, &violation).remove(0);
        guess.steps.iter().map(|step| step.subject().to_owned()).collect()
    }

    #[test]
    fn the_step_that_made_the_same_record_or_file_is_guessed_first() {
        let making = |built: CaseBuilder| built.saying("make", json!({}), "made note-17");
        assert_eq!(first_guess(making, json!({"id": "note-17"})), ["make", "read"]);
        assert!(first_guess(making, json!({"id": "note-18"})).len() > 2);

        let writing = |built: CaseBuilder| {
            let mut built = built.saying("write", json!({}), "ok");
            let effect = Effect::Changed { path: "/r/a.txt".into(), change: Change::Created };
            built.trace.exchanges[50].effects.push(effect);
            built
        };
        assert_eq!(first_guess(writing, json!({"path": "./a.txt"})), ["write", "read"]);
    }
}
