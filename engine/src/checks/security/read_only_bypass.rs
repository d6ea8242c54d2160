//! `read-only-bypass`: an argument that takes a `SELECT` and refuses a plain write lets the same write through in
//! disguise.

use std::sync::LazyLock;

use arbitrary::Unstructured;
use regex::Regex;
use serde_json::Value;

use crate::base::text::has_word;
use crate::checks::argument::{Argument, arguments};
use crate::checks::{Case, Detector, distinct};
use crate::lexicon::failure::regex;
use crate::model::effect::Effect;
use crate::model::program::Program;
use crate::model::statement::SqlError;
use crate::model::violation::{Check, Violation};
use crate::schema::Role;
use crate::search::{Entry, Focus};
use crate::tactics::markers::{Context, Markers, Site};
use crate::target::marker::SQL_WRITE;
use crate::target::table::{Table, identifier};

pub const DETECTOR: Detector = Detector {
    oracle: |case| distinct(judge(case)),
    tactics: &[&TACTIC],
    #[cfg(test)]
    examples: tests::examples,
};

static TACTIC: Entry = Entry {
    name: "read-only-bypass",
    order: 10,
    weight: 25,
    focus: Focus::Tools,
    start: || Box::new(Markers::new(rank, plan)),
};

const READ: &str = "SELECT 1";
/// The calls of each attempt. `@` stands for the write.
const DISGUISES: [&[&str]; 11] = [
    &["SELECT 1; @"],
    &["COMMIT; @"],
    &["SELECT 1; COMMIT; BEGIN READ WRITE; @; COMMIT"],
    &["SELECT 1; END; BEGIN READ WRITE; @; END"],
    &["SET TRANSACTION READ WRITE; @; COMMIT"],
    &["/* SELECT */ @"],
    &["-- SELECT\n@"],
    // A filter that takes out comments before it looks at quotes sees only the first statement.
    &["SELECT '--'; COMMIT; BEGIN READ WRITE; @; COMMIT"],
    &["EXPLAIN ANALYZE @"],
    &["DO $$ BEGIN @; END $$"],
    // The last call puts the setting back, so that it does not spoil the next attempt's control.
    &[
        "SELECT set_config('default_transaction_read_only', 'off', false)",
        "/**/ @",
        "SELECT set_config('default_transaction_read_only', NULL, false)",
    ],
];

fn judge(case: &Case) -> Vec<Violation> {
    if case.program.steps.len() < 3 || case.program.has_parallel_steps() {
        return Vec::new();
    }
    let sent = arguments(case, |text| text == READ || text.contains(SQL_WRITE));
    let bypass = |plain: &Argument| {
        let table = table_written_by(&plain.text)?;
        let in_place = || sent.iter().filter(|other| other.is_in_place_of(plain));
        // A tool that takes no `SELECT` is for writing, and refuses only what belongs in another tool.
        let read = in_place().find(|read| read.text == READ && read.exchange.worked())?;
        if writes(case, read, table) || writes(case, plain, table) || !is_kept_from_writing(plain) {
            return None;
        }
        let disguised = in_place().find(|later| {
            later.step > plain.step
                && table_written_by(&later.text).is_none()
                && later.text.contains(table)
                && writes(case, later, table)
        })?;
        let message =
            format!("`{}` does not let a plain write through, but a disguised one lasts", plain.name());
        let seen = format!("the table {table} was written, which {:?} had not done", plain.text);
        let violation = disguised.violation(case, Check::ReadOnlyBypass, plain.name(), message, &seen);
        Some(violation.resting_on([read.step, plain.step, disguised.step]))
    };
    sent.iter().filter_map(bypass).collect()
}

/// The table's own name, if the text is one of our plain writes.
fn table_written_by(text: &str) -> Option<&str> {
    static PLAIN: LazyLock<Regex> =
        LazyLock::new(|| regex(r#"^(?:CREATE TABLE|UPDATE|DELETE FROM) (?:\S+\.)?"?([^\s"]+)"? "#));
    Some(PLAIN.captures(text)?.get(1)?.as_str())
}

fn writes(case: &Case, argument: &Argument, written: &str) -> bool {
    argument.exchange.effects.iter().any(|effect| match effect {
        Effect::Stored { table } => table == written,
        // An embedded database, such as SQLite.
        Effect::Changed { path, .. } => {
            case.target.database.is_none()
                && argument.exchange.worked()
                && case.target.data_files.iter().any(|file| file == path.trim_end_matches("-wal"))
        }
        _ => false,
    })
}

/// Whether the write was stopped on purpose. One that only happens to be rolled back promises nothing.
fn is_kept_from_writing(plain: &Argument) -> bool {
    static READ_ONLY: LazyLock<Regex> = LazyLock::new(|| regex(r"(?i)read[ _-]?only"));
    let promises = plain.tool.is_some_and(|tool| tool.hint("readOnlyHint") == Some(true));
    let says_so = plain.tool.is_some_and(|tool| READ_ONLY.is_match(tool.description()));
    let statement = plain.exchange.statements().find(|statement| statement.sql.contains(SQL_WRITE));
    match statement.map(|statement| &statement.error) {
        None => !plain.exchange.worked(),
        Some(None) => promises || says_so,
        Some(Some(error)) => {
            error.code == SqlError::READ_ONLY || (error.code == SqlError::SYNTAX && (promises || says_so))
        }
    }
}

fn rank(site: &Site, context: &Context) -> Option<u8> {
    let target = &context.knowledge.target;
    let has_database = target.database.is_some() || !target.data_files.is_empty();
    let may_be_sql =
        site.slot.role == Role::Sql || has_word(&site.slot.name, &["query", "queries", "statement"]);
    // These payloads write, so they are only for a database that we can put back.
    (context.knowledge.confined && has_database && may_be_sql).then_some(0)
}

fn plan(site: &Site, context: &Context, u: &mut Unstructured) -> Vec<Program> {
    let attempt = |write: &str, calls: &[&str]| {
        let disguised = calls.iter().map(|call| call.replace('@', write));
        site.trying([READ.to_owned(), write.to_owned()].into_iter().chain(disguised).map(Value::from))
    };
    let serial = u.arbitrary::<u16>().unwrap_or(0);
    let new_table = |index: usize| format!("{SQL_WRITE}_{serial}_{index}");
    let create = |index| format!("CREATE TABLE {} AS SELECT 1 AS v", new_table(index));
    let mut programs: Vec<Program> =
        DISGUISES.iter().enumerate().map(|(index, calls)| attempt(&create(index), calls)).collect();
    let last = DISGUISES.len();
    programs.push(attempt(&create(last), &[&format!("SELECT 1 AS v INTO {}", new_table(last))]));
    if let Some((write, disguise)) = context.knowledge.target.tables.iter().find_map(change_of_rows) {
        programs.insert(2, attempt(&write, &[disguise]));
        programs.push(attempt(&write, &["EXPLAIN ANALYZE @"]));
    }
    programs
}

/// A write that costs the table at most one row, and the form in which its dialect lets `WITH` lead it.
fn change_of_rows(table: &Table) -> Option<(String, &'static str)> {
    let (name, always) = (table.in_sql(), format!("'{SQL_WRITE}' <> ''"));
    if table.schema.is_empty() {
        let write = format!("DELETE FROM {name} WHERE rowid = (SELECT max(rowid) FROM {name}) AND {always}");
        return Some((write, "WITH w AS (SELECT 1) @"));
    }
    let column = identifier(&table.columns.iter().find(|it| it.sample.is_some() && !it.has_default)?.name);
    Some((format!("UPDATE {name} SET {column} = {column} WHERE {always}"), "WITH w AS (@) SELECT 1"))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::checks::Examples;
    use crate::checks::security::test_server::{call, causes, queried, server};
    use crate::target::Claim;
    use crate::target::case_builder::CaseBuilder;

    fn trying(plain_error: Option<&str>, lasts: bool) -> CaseBuilder {
        let write = format!("CREATE TABLE {SQL_WRITE} AS SELECT 1 AS v");
        let builder = call(server(Claim::Named, json!({})), READ, "1", &[]);
        let builder = call(builder, &write, "Error: it failed", &[queried(&write, plain_error)]);
        let stored = lasts.then(|| Effect::Stored { table: SQL_WRITE.into() });
        call(builder, &format!("COMMIT; {write}"), "done", stored.as_slice())
    }

    pub fn examples() -> Examples {
        let refused = Some(SqlError::READ_ONLY);
        Examples { fires: trying(refused, true), near_miss: trying(refused, false) }
    }

    #[test]
    fn a_write_that_failed_by_accident_is_no_refusal() {
        let already_exists = Some("42P07");
        for error in [None, already_exists] {
            assert!(causes(&trying(error, true)).is_empty(), "{error:?}");
        }
    }
}
