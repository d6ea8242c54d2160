//! The four list methods, and the tools that a server lists.

use serde_json::Value;

use super::{METHOD_NOT_FOUND, Turn, UNKNOWN_NAME, items, layout, layouts};
use crate::base::text::{printable, shorten};
use crate::model::catalog::{LISTS, List};
use crate::model::revision::Revision;
use crate::model::violation::{Severity, Violation};
use crate::schema::{Schema, Unusable};

const MAX_TOOL_NAME: usize = 128;

pub(super) fn judge(turn: &Turn, earlier: &[Turn], revision: Revision) -> Vec<Violation> {
    let Some(list) = LISTS.iter().find(|list| list.method == turn.method()) else { return Vec::new() };
    let Some(reply) = turn.exchange.reply() else { return Vec::new() };
    let List { method, member, capability } = list;
    let is_declared = turn.case.catalog.declares(capability);
    let entries = items(&reply[member]);
    let mut found = Vec::new();

    if !entries.is_empty() && !is_declared {
        let cause = format!("{capability} are offered but not declared as a capability");
        found.push(
            turn.must(cause, &turn.case.catalog.greeting).with_severity(Severity::Medium).for_all_tools(),
        );
    }
    if is_declared
        && member == capability
        && turn.params().is_null()
        && turn.error_code() == Some(METHOD_NOT_FOUND)
    {
        let cause = format!("{capability} are declared but `{method}` is not implemented");
        found.push(if turn.is_modern() { turn.must(cause, reply) } else { turn.should(cause, reply) });
    }
    if turn.final_result().is_some() {
        found.extend(against_earlier_pages(turn, earlier, member, reply));
    }
    if *member == "tools" {
        found.extend(entries.iter().flat_map(|tool| judge_tool(turn, tool, entries, revision)));
    }
    found
}

fn against_earlier_pages(turn: &Turn, earlier: &[Turn], member: &str, page: &Value) -> Option<Violation> {
    let cursor = &turn.params()["cursor"];
    if !cursor.is_null() && page["nextCursor"] == *cursor {
        return Some(turn.should("a page names its own cursor as the next, so the list never ends", cursor));
    }
    let alike =
        |other: &&Turn| other.method() == turn.method() && other.exchange.revision == turn.exchange.revision;
    let (before, old_page) =
        earlier.iter().rev().filter(alike).find_map(|other| Some((other, other.final_result()?)))?;
    // SDKs ignore any cursor. Only a server that hands some out has code of its own to check them.
    if cursor == UNKNOWN_NAME && old_page["nextCursor"].is_string() {
        return Some(turn.should("an invalid cursor is accepted", turn.params()));
    }
    if !turn.is_modern() {
        return None;
    }
    if !cursor.is_null() && old_page["nextCursor"] == *cursor && old_page["cacheScope"] != page["cacheScope"]
    {
        return Some(turn.must("the pages of one list differ in `cacheScope`", &page["cacheScope"]));
    }
    // What is stored on a server is commonly listed as its resources.
    if before.params()["cursor"] != *cursor || member == "resources" {
        return None;
    }
    let names =
        |page: &Value| items(&page[member]).iter().map(|entry| entry["name"].clone()).collect::<Vec<_>>();
    let (old, new) = (names(old_page), names(page));
    let is_reordering = old.len() == new.len() && old.iter().all(|name| new.contains(name));
    // A list may change with time, which no trace can rule out, so both stay low.
    let cause = if is_reordering { "changes its order" } else { "differs between requests" };
    (old != new).then(|| turn.should(format!("`{}` {cause}", turn.method()), &new.into()))
}

fn judge_tool(turn: &Turn, tool: &Value, all: &[Value], revision: Revision) -> Vec<Violation> {
    let mut found = Vec::from_iter(layout::judge(turn, "a listed tool", &layouts::TOOL, tool));
    if found.is_empty() && revision >= Revision::V2025_06_18 && revision.has_handshake() {
        found.extend(layout::judge(turn, "a listed tool", &layouts::STRUCTURED_TOOL, tool));
    }
    let name = tool["name"].as_str().unwrap_or_default();
    if found.is_empty() && revision >= Revision::V2025_11_25 {
        found.extend(invalid_output_schema(turn, tool));
        let is_allowed = |character: char| character.is_ascii_alphanumeric() || "_.-".contains(character);
        if !(1..=MAX_TOOL_NAME).contains(&name.len()) || !name.chars().all(is_allowed) {
            found.push(turn.should("a tool's name does not match [A-Za-z0-9_.-]{1,128}", &tool["name"]));
        }
        if all.iter().filter(|other| other["name"] == name).count() > 1 {
            found.push(turn.should("two tools have the same name", &tool["name"]));
        }
    }
    let is_only_a_task = tool["execution"]["taskSupport"] == "required" && revision == Revision::V2025_11_25;
    if is_only_a_task
        && turn.case.catalog.default_revision() == revision
        && !turn.case.catalog.runs_calls_as_tasks()
    {
        let cause = "a tool requires a task, and `tasks.requests.tools.call` is not declared";
        found.push(turn.must(cause, &turn.case.catalog.greeting).with_severity(Severity::Medium));
    }
    // One finding for each kind of flaw, under the first tool that has it.
    let named = |violation: Violation| match printable(&shorten(name, MAX_TOOL_NAME)) {
        name if name.is_empty() => violation.for_all_tools(),
        subject => Violation { subject, ..violation.for_all_tools() },
    };
    found.into_iter().map(named).collect()
}

fn invalid_output_schema(turn: &Turn, tool: &Value) -> Option<Violation> {
    let schema = tool.get("outputSchema").filter(|schema| schema.is_object())?;
    let (cause, fault, severity) = match Schema::compile(schema).err()? {
        // Which regular expressions are valid differs between engines.
        Unusable::Invalid(fault) if fault.contains("\"regex\"") => {
            ("has a pattern that is not ECMA-262", fault, Severity::Low)
        }
        Unusable::Invalid(fault) => ("is not valid JSON Schema", fault, Severity::Medium),
        Unusable::Unresolved(fault) => {
            ("has a `$ref` or `$schema` that cannot be followed", fault, Severity::Low)
        }
        Unusable::TooLarge | Unusable::Unsatisfiable(_) => return None,
    };
    Some(
        turn.must(format!("a tool's `outputSchema` {cause}"), schema)
            .with_details(fault)
            .with_severity(severity),
    )
}
