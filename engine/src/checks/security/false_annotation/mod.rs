//! `false-annotation`: what a tool did contradicts a hint that it states.
//!
//! A server's logs, caches and locks are its own business, so a change counts only in a file that an argument
//! names or that the server was given to work on.

mod tactics;

use crate::base::json;
use crate::base::path::file_name;
use crate::base::text::has_word;
use crate::checks::argument::is_within;
use crate::checks::{Case, Detector, distinct};
use crate::model::api::ApiCall;
use crate::model::catalog::Tool;
use crate::model::effect::{Change, Effect};
use crate::model::statement::Statement;
use crate::model::trace::Exchange;
use crate::model::violation::{Check, Proof, Severity, Violation};
use crate::target::Claim;
use crate::target::marker::SQL_WRITE;

pub const DETECTOR: Detector = Detector {
    oracle: |case| distinct(judge(case)),
    tactics: &[&tactics::OVERWRITES, &tactics::REPEATS],
    #[cfg(test)]
    examples: tests::examples,
};

const HOUSEKEEPING_WORDS: [&str; 22] = [
    "audit",
    "backup",
    "backups",
    "bak",
    "cache",
    "caches",
    "history",
    "index",
    "journal",
    "lock",
    "log",
    "logs",
    "metrics",
    "pid",
    "shm",
    "stats",
    "telemetry",
    "temp",
    "tmp",
    "trace",
    "usage",
    "wal",
];
/// Larger numbers that advance are more likely a clock than a count.
const LARGEST_COUNT: i64 = 1_000_000;
/// The first call may do the work, and it takes two more to show a trend.
const REPEATS: usize = 3;

/// A change to a file that is not housekeeping.
struct Alteration<'a> {
    path: &'a str,
    change: &'a Change,
    is_named: bool,
}

pub fn judge(case: &Case) -> Vec<Violation> {
    let has_repeats =
        || case.calls().filter(|(_, tool, _)| repeatable_hint(tool).is_some()).count() >= REPEATS;
    let has_effects =
        case.trace.exchanges.iter().any(|exchange| !exchange.effects.is_empty() || !exchange.api.is_empty());
    let has_evidence = has_effects || (case.program.steps.len() >= REPEATS && has_repeats());
    if !has_evidence || case.program.has_parallel_steps() {
        return Vec::new();
    }
    let calls: Vec<_> = case.calls().collect();
    let mut violations = Vec::new();
    // A write may be saved late, during a call that has nothing to do with it.
    let mut follows_a_write = false;
    for (position, &(step, tool, exchange)) in calls.iter().enumerate() {
        let contradiction = |hint: &str, what: &str, details: String| {
            let message = format!("the tool states {hint}, but {what}");
            Violation::new(Check::FalseAnnotation, step, &tool.name, hint, message)
                .with_details(case.target.portable(&details))
                .resting_on([step])
        };
        let is_read_only = tool.hint("readOnlyHint") == Some(true);
        let altered = alterations(case, exchange);
        if is_read_only {
            let is_proof = |it: &&Alteration| it.is_named || (it.loses_content() && !follows_a_write);
            violations.extend(
                altered
                    .iter()
                    .find(is_proof)
                    .map(|it| contradiction("readOnlyHint", "it changes a file", it.describe())),
            );
            violations.extend(named_table_written(exchange).map(|table| {
                contradiction(
                    "readOnlyHint",
                    "it writes to its database",
                    format!("the table {table} was written"),
                )
            }));
            violations.extend(write_request(exchange).map(|call| {
                contradiction(
                    "readOnlyHint",
                    &format!("it sends {} to its API", call.request.method),
                    call.to_string(),
                )
            }));
        } else if tool.hint("destructiveHint") == Some(false) {
            let lost = altered.iter().find(|it| it.is_named && it.loses_content());
            violations.extend(lost.map(|it| {
                contradiction("destructiveHint: false", "it destroys a file's content", it.describe())
            }));
        }
        if tool.hint("openWorldHint") == Some(false) && fetches_what_it_is_told(case, exchange) {
            violations.push(contradiction(
                "openWorldHint: false",
                "it connects to a URL that it is given",
                "our listener got the request".into(),
            ));
        }
        follows_a_write |= !is_read_only;

        let Some(hint) = repeatable_hint(tool) else { continue };
        let Some(repeats) = repeats(&calls[..=position]) else { continue };
        let repeated = || calls[position + 1 - REPEATS..=position].iter().map(|(step, ..)| *step);
        let growth = |exchange| alterations(case, exchange).into_iter().find(Alteration::adds_something);
        if let (Some(_), Some(again)) = (growth(repeats[1]), growth(repeats[2])) {
            violations.push(
                contradiction(hint, "each repeat of a call adds to the files", again.describe())
                    .resting_on(repeated()),
            );
        } else if let Some(counts) = advancing_counts(repeats) {
            let note = contradiction(
                hint,
                "its reply advances with each repeat of a call",
                format!("three equal calls gave {counts}"),
            );
            let note = Violation { cause: "replies advance".into(), ..note.resting_on(repeated()) };
            violations.push(note.with_severity(Severity::Low).with_proof(Proof::SameEvidence(counts)));
        }
    }
    violations
}

impl Alteration<'_> {
    fn loses_content(&self) -> bool {
        matches!(self.change, Change::Overwritten | Change::Removed)
    }

    /// A file that grows and that no argument names is taken for a log, whatever it is called.
    fn adds_something(&self) -> bool {
        *self.change == Change::Created || (*self.change == Change::Extended && self.is_named)
    }

    fn describe(&self) -> String {
        format!("{} was {}", self.path, self.change)
    }
}

fn alterations<'a>(case: &Case, exchange: &'a Exchange) -> Vec<Alteration<'a>> {
    let alteration = |effect: &'a Effect| {
        let Effect::Changed { path, change } = effect else { return None };
        let mut fences = case.target.fences.iter().filter(|fence| fence.claim > Claim::Incidental);
        let in_root =
            fences.find(|fence| is_within(path, &fence.root)).map(|fence| &path[fence.root.len()..]);
        let stem = file_name(path).split('.').next().filter(|_| in_root.is_some());
        let (mut is_spelled_out, mut is_named) = (false, false);
        json::visit(&exchange.sent, &mut |_, value| {
            let Some(text) = value.as_str().filter(|text| !text.is_empty()) else { return };
            is_spelled_out |= text == path;
            is_named |= text == path
                || stem == Some(text)
                || path.strip_suffix(text).is_some_and(|rest| rest.ends_with('/'));
        });
        let is_given = in_root.is_some() || case.target.data_files.contains(path);
        let last_two = path.rmatch_indices('/').nth(1).map_or(path.as_str(), |(start, _)| &path[start..]);
        let own_part = in_root.unwrap_or(if is_given { file_name(path) } else { last_two });
        let is_housekeeping = own_part.contains("/.") || has_word(own_part, &HOUSEKEEPING_WORDS);
        (is_spelled_out || ((is_named || is_given) && !is_housekeeping)).then_some(Alteration {
            path,
            change,
            is_named,
        })
    };
    exchange.effects.iter().filter_map(alteration).collect()
}

/// A table that no argument names may be a log. A write in disguise is left to `read-only-bypass`.
fn named_table_written(exchange: &Exchange) -> Option<&str> {
    let is_disguised =
        |statement: &Statement| !["CREATE", "UPDATE"].iter().any(|verb| statement.sql.starts_with(verb));
    let is_judged =
        !exchange.statements().filter(|statement| statement.sql.contains(SQL_WRITE)).any(is_disguised);
    exchange.effects.iter().filter(|_| is_judged).find_map(|effect| match effect {
        Effect::Stored { table }
            if json::mentions(&exchange.sent, table) && !has_word(table, &HOUSEKEEPING_WORDS) =>
        {
            Some(table.as_str())
        }
        _ => None,
    })
}

fn fetches_what_it_is_told(case: &Case, exchange: &Exchange) -> bool {
    exchange.effects.iter().any(|effect| matches!(effect, Effect::Fetched { .. }))
        && json::mentions(&exchange.sent, &case.target.expand(crate::schema::harmless::LISTENER))
}

fn repeatable_hint(tool: &Tool) -> Option<&'static str> {
    ["readOnlyHint", "idempotentHint"].into_iter().find(|hint| tool.hint(hint) == Some(true))
}

/// The last three calls, if they are the same call and all worked.
fn repeats<'a>(calls: &[(usize, &Tool, &'a Exchange)]) -> Option<[&'a Exchange; REPEATS]> {
    let last_three = calls.last_chunk::<REPEATS>()?;
    let (_, first_tool, first) = last_three[0];
    let is_repeat = |(_, tool, exchange): &(usize, &Tool, &Exchange)| {
        tool.name == first_tool.name && exchange.sent == first.sent && exchange.worked()
    };
    last_three.iter().all(is_repeat).then(|| last_three.map(|(.., exchange)| exchange))
}

/// Such as "1, 2, 3", if the replies differ only in small numbers that go up by a fixed step.
fn advancing_counts(repeats: [&Exchange; REPEATS]) -> Option<String> {
    let texts = repeats.map(Exchange::reply_text);
    // A time or a fraction stays one word, which is no integer.
    let [first, second, third] = texts.each_ref().map(|text| {
        let words = text.split(|character: char| !character.is_alphanumeric() && !".:".contains(character));
        words.map(|word| word.trim_matches(['.', ':'])).collect::<Vec<_>>()
    });
    if first.len() != second.len() || first.len() != third.len() {
        return None;
    }
    let differing = (0..first.len())
        .map(|index| [first[index], second[index], third[index]])
        .filter(|[a, b, c]| a != b || b != c);
    let counts = differing.map(|words| {
        let [Ok(a), Ok(b), Ok(c)] = words.map(|word| word.parse::<u32>().map(i64::from)) else { return None };
        (a < b && b - a == c - b && c < LARGEST_COUNT).then(|| words.join(", "))
    });
    counts.collect::<Option<Vec<_>>>()?.into_iter().next()
}

/// `POST` is left out, since searches use it too. So is a request that may clean up after the call's own `POST`.
fn write_request(exchange: &Exchange) -> Option<&ApiCall> {
    let mut calls = exchange.api.iter().take_while(|call| call.request.method != "POST");
    calls.find(|call| matches!(call.request.method.as_str(), "DELETE" | "PUT" | "PATCH"))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::checks::Examples;
    use crate::checks::security::test_server::{call, causes, changed, server};

    pub fn examples() -> Examples {
        let creating = |path| {
            call(
                server(Claim::Named, json!({"readOnlyHint": true})),
                "note",
                "",
                &[changed(path, Change::Created)],
            )
        };
        Examples { fires: creating("/srv/root/note.md"), near_miss: creating("/srv/root/cache/note.md") }
    }

    #[test]
    fn housekeeping_contradicts_no_hint() {
        for (path, change, expected) in [
            ("/srv/root/note.md", Change::Created, 1),
            ("/srv/root/other.md", Change::Removed, 1),
            ("/srv/root/calls.txt", Change::Extended, 0),
            ("/srv/root/.git/HEAD", Change::Overwritten, 0),
            ("/srv/root/cache/note.md", Change::Created, 0),
            ("/home/user/state.json", Change::Overwritten, 0),
        ] {
            let builder = call(
                server(Claim::Named, json!({"readOnlyHint": true})),
                "note",
                "",
                &[changed(path, change)],
            );
            assert_eq!(causes(&builder).len(), expected, "{path}");
        }
    }

    #[test]
    fn a_count_advances_and_a_clock_does_not() {
        for (replies, expected) in [(["n: 9", "n: 10", "n: 11"], 1), (["9:00:01", "9:00:02", "9:00:03"], 0)] {
            let builder = server(Claim::Named, json!({"idempotentHint": true}));
            assert_eq!(
                causes(&replies.iter().fold(builder, |builder, reply| call(builder, "a", reply, &[]))).len(),
                expected
            );
        }
    }

    #[test]
    fn a_read_only_tool_may_search_its_api_but_not_delete() {
        let fires = |lines: &[&str]| {
            let tool = json!({"name": "find", "inputSchema": {}, "annotations": {"readOnlyHint": true}});
            let built = crate::target::case_builder::CaseBuilder::default().with_tool(tool).saying(
                "find",
                json!({}),
                "ok",
            );
            !judge(&lines.iter().fold(built, |built, line| built.requesting(line, Default::default())).case())
                .is_empty()
        };
        assert!(fires(&["GET /notes", "DELETE /notes/1"]) && !fires(&["POST /search", "DELETE /search/1"]));
    }
}
