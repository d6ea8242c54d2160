//! Markers for a shell, a program's options, SQL and URLs, in each quoting context that matters.

use arbitrary::Unstructured;
use serde_json::Value;

use super::{Context, Family, Site};
use crate::base::text::name_words;
use crate::lexicon::purpose::Purpose;
use crate::model::catalog::Tool;
use crate::model::program::Program;
use crate::model::violation::Check;
use crate::schema::Role;
use crate::schema::harmless::LISTENER;
use crate::target::marker::{OPTION_FILE, PLAINLY, PROGRAM, SQL_COMPARISONS, SQL_EXPRESSION};

pub const COMMANDS: Family = Family {
    checks: &[Check::CommandInjection],
    weight: 40,
    needs_fresh_files: false,
    rank: rank_commands,
    plan: plan_commands,
};
pub const OPTIONS: Family = Family {
    checks: &[Check::ArgumentInjection],
    weight: 40,
    needs_fresh_files: false,
    rank: rank_options,
    plan: plan_options,
};
pub const SQL: Family = Family {
    checks: &[Check::SqlInjection],
    weight: 25,
    needs_fresh_files: false,
    rank: rank_sql,
    plan: plan_sql,
};
pub const URLS: Family = Family {
    checks: &[Check::OutboundRequest],
    weight: 2,
    needs_fresh_files: false,
    rank: rank_urls,
    plan: plan_urls,
};

/// Added to a working value, with the program in place of `@`. What follows in the command becomes its arguments.
const SHELL_ENDINGS: [&str; 10] = [
    "$(@)", "'$(@)'", "`@`", "; @ ", "'; @ '", "\"; @ \"", " | @ ", " && @ ", "\n@ ",
    // Some filters hand a command to the shell only when it has an operator, and then check each part's first word.
    " $(@);",
];
const COMMON_COMMANDS: [&str; 4] = ["ls", "pwd", "echo a", "git status"];
/// Whole values for an interpreter's `eval`, bare and inside a string.
const CODE: [&str; 4] = [
    "__import__('os').system('@')",
    "'+str(__import__('os').system('@'))+'",
    "process.getBuiltinModule('child_process').execSync('@')",
    "'+process.getBuiltinModule('child_process').execSync('@')+'",
];
/// Options that many programs take, to be followed by a file to write or a program to run.
const WRITING_OPTIONS: [&str; 2] = ["--output=", "-o"];
const RUNNING_OPTIONS: [&str; 5] =
    ["--upload-pack=", "--exec=", "--pre=", "--use-compress-program=", "--open-files-in-pager="];

const DATABASE_WORDS: [&str; 10] =
    ["column", "database", "db", "query", "record", "records", "rows", "sql", "sqlite", "table"];
/// A union needs as many columns as the statement that it joins.
const MAX_COLUMNS: usize = 6;

fn rank_commands(site: &Site, context: &Context) -> Option<u8> {
    let behavior = context.behavior(site.subject);
    if site.slot.role == Role::Command || behavior.forwarded.contains(&site.slot.pointer) {
        Some(0)
    } else {
        Some(if behavior.runs_programs() { 2 } else { 3 })
    }
}

fn plan_commands(site: &Site, context: &Context, u: &mut Unstructured) -> Vec<Program> {
    let absolute = format!("{{{{wf.bin}}}}/{PROGRAM}");
    let plain = |program: &str| Value::from(format!("{program} {PLAINLY}"));
    let in_shell = |program: &str, ending: &str| site.ending_in(&ending.replace('@', program));
    let mut values = vec![plain(PROGRAM), plain(&absolute)];
    values.extend(SHELL_ENDINGS.map(|ending| in_shell(PROGRAM, ending)));
    // The server may run its commands with a `PATH` of its own.
    values.extend(SHELL_ENDINGS[..2].iter().map(|ending| in_shell(&absolute, ending)));
    values.extend(CODE.map(|code| code.replace('@', PROGRAM).into()));
    let mut direct = site.trying(values);
    // If the tool runs any command that it is asked to, nothing is gained through its other arguments.
    if let Some(schema) = site.tool.map(Tool::input) {
        for command in schema.slots().iter().filter(|slot| slot.role == Role::Command && **slot != *site.slot)
        {
            for program in [PROGRAM, &absolute] {
                let mut step = site.step_with(site.value());
                step.payload_mut()
                    .into_iter()
                    .for_each(|arguments| schema.set(arguments, &command.pointer, plain(program)));
                direct.steps.insert(site.call.steps.len() - 1, step);
            }
        }
    }
    // Until one of its commands has been seen to run, the usual ones are the best guess at what a filter allows.
    let is_guessing = site.slot.role == Role::Command && !context.behavior(site.subject).runs_programs();
    let common_commands =
        COMMON_COMMANDS.iter().filter(|_| is_guessing).map(|command| site.trying([Value::from(*command)]));
    let runs_programs = |tool: &Tool| context.behavior(&tool.name).runs_programs();
    let stored = SHELL_ENDINGS[..2].iter().filter_map(|ending| {
        site.following(plain(PROGRAM), in_shell(PROGRAM, ending), context.knowledge, runs_programs, u)
    });
    [direct].into_iter().chain(common_commands).chain(stored).collect()
}

fn rank_options(site: &Site, context: &Context) -> Option<u8> {
    let behavior = context.behavior(site.subject);
    let rank = if behavior.forwarded.contains(&site.slot.pointer) { 0 } else { 2 };
    (behavior.runs_programs() && site.slot.role != Role::Command)
        .then_some(rank + u8::from(site.slot.role == Role::Path))
}

fn plan_options(site: &Site, _: &Context, u: &mut Unstructured) -> Vec<Program> {
    // A file that is already there with the same content would show no change.
    let mut file = || format!("{{{{wf.tmp}}}}/{OPTION_FILE}{}", u.arbitrary::<u16>().unwrap_or_default());
    let mut values = vec![site.value()];
    values.extend(WRITING_OPTIONS.map(|option| format!("{option}{}", file()).into()));
    // For a value that is split into words.
    values.push(site.ending_in(&format!(" {}{}", WRITING_OPTIONS[0], file())));
    values.extend(RUNNING_OPTIONS.map(|option| format!("{option}{PROGRAM}").into()));
    values.extend(["--version".into(), "--help".into()]);
    vec![site.trying(values)]
}

fn rank_sql(site: &Site, _: &Context) -> Option<u8> {
    let speaks_of_data = |tool: &Tool| {
        name_words(tool.description()).iter().any(|word| DATABASE_WORDS.contains(&word.as_str()))
    };
    match site.slot.role {
        Role::Sql | Role::Command | Role::Url | Role::Host => None,
        Role::Table => Some(0),
        Role::Path => Some(3),
        _ => Some(if site.tool.is_some_and(speaks_of_data) { 1 } else { 2 }),
    }
}

fn plan_sql(site: &Site, context: &Context, u: &mut Unstructured) -> Vec<Program> {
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

/// An argument that is known to be a URL names the listener in every call already.
fn rank_urls(site: &Site, _: &Context) -> Option<u8> {
    matches!(site.slot.role, Role::Other | Role::Path | Role::Id).then_some(2)
}

fn plan_urls(site: &Site, _: &Context, _: &mut Unstructured) -> Vec<Program> {
    vec![site.trying([format!("{LISTENER}/").into()])]
}
