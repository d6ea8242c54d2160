//! The life of a task, as the executor followed it or as the program's own steps show it.

use serde_json::Value;

use super::answers::is_properly_refused;
use super::{Turn, UNKNOWN_NAME, items, layout, layouts, meta};
use crate::model::revision::Revision;
use crate::model::task::{self, TaskLog};
use crate::model::violation::{Severity, Violation};

/// A server may forget a task when its time is up, so one that is kept for less proves nothing by being gone.
const SHORTEST_KEEP_MS: f64 = 5000.0;

pub(super) fn judge(turn: &Turn, earlier: &[Turn]) -> Vec<Violation> {
    let Some(log) = &turn.exchange.task else {
        let of_method = match turn.method() {
            "tools/call" => call(turn),
            "tasks/get" | "tasks/cancel" | "tasks/result" => about_one_task(turn, earlier),
            "tasks/list" => list(turn, earlier),
            _ => None,
        };
        return Vec::from_iter(of_method);
    };
    let of_states =
        creation(turn, &log.states[0]).or_else(|| log.states.iter().find_map(|it| members(turn, it)));
    of_states.into_iter().chain(followed(turn, log)).map(Violation::for_all_tools).collect()
}

fn call(turn: &Turn) -> Option<Violation> {
    let result = turn.exchange.result()?;
    if turn.is_modern() {
        return (result["resultType"] == "task").then(|| members(turn, result))?;
    }
    if turn.asks_for_a_task() {
        let created = result.get("task")?;
        return layout::judge(turn, "the result", &layouts::CREATED_TASK, result)
            .or_else(|| creation(turn, created))
            .or_else(|| members(turn, created));
    }
    // Only a request that spells out the method goes as it is. The executor makes a task of any other.
    let tool = turn.case.catalog.tool(turn.params()["name"].as_str()?)?;
    (tool.requires_a_task() && turn.is_since(Revision::V2025_11_25) && turn.exchange.worked())
        .then(|| turn.should("a tool that requires a task is served without one", result))
}

fn creation(turn: &Turn, created: &Value) -> Option<Violation> {
    (!turn.is_modern() && created["status"] != "working")
        .then(|| turn.should("a task does not start as `working`", created))
}

fn members(turn: &Turn, state: &Value) -> Option<Violation> {
    let keep = keep_member(turn);
    let lacks_keep = || {
        let is_sound = state.get(keep).is_some_and(|time| time.is_null() || time.is_number());
        (!is_sound).then(|| turn.must(format!("in a task, `{keep}` is neither a number nor null"), state))
    };
    let violation = layout::judge(turn, "a task", &layouts::TASK, state)
        .or_else(|| layout::judge(turn, "a task", &layouts::TASK_TIMES, state))
        .or_else(lacks_keep)?;
    Some(Violation { severity: violation.severity.min(Severity::Medium), ..violation.for_all_tools() })
}

fn keep_member(turn: &Turn) -> &'static str {
    if turn.is_modern() { "ttlMs" } else { "ttl" }
}

fn followed(turn: &Turn, log: &TaskLog) -> Option<Violation> {
    let last = log.states.last()?;
    let is_kept = last[keep_member(turn)].as_f64().is_none_or(|keep| keep >= SHORTEST_KEEP_MS);
    let medium = |cause: &str, evidence| Some(turn.must(cause, evidence).with_severity(Severity::Medium));
    if let Some(refusal) = &log.refusal {
        return medium("`tasks/get` refuses a task that was just created", refusal).filter(|_| is_kept);
    }
    if log.states.len() == 1 {
        return None;
    }
    match last["status"].as_str()? {
        "completed" if turn.is_modern() && last["result"].is_null() => {
            medium("a completed task has no `result`", last)
        }
        "failed" if turn.is_modern() && last["error"].is_null() => {
            Some(turn.should("a failed task has no `error`", last))
        }
        "completed" if is_kept && turn.error().is_some() => {
            medium("`tasks/result` refuses a completed task", turn.error()?)
        }
        "completed" if !turn.is_modern() => {
            let result = turn.exchange.result()?;
            (meta(result, "related-task")["taskId"] != last["taskId"])
                .then(|| turn.should("a task's result does not name the task in `_meta`", result))
        }
        _ => None,
    }
}

/// The task as a turn of the program's own showed it.
fn state<'a>(turn: &Turn<'a>) -> Option<&'a Value> {
    let result = turn.exchange.result()?;
    let state = match turn.method() {
        "tasks/get" | "tasks/cancel" => result,
        "tools/call" => task::created(result)?,
        _ => return None,
    };
    state["status"].is_string().then_some(state)
}

fn about_one_task(turn: &Turn, earlier: &[Turn]) -> Option<Violation> {
    let (id, reply) = (&turn.params()["taskId"], turn.exchange.reply()?);
    if id == UNKNOWN_NAME {
        let is_refused = is_properly_refused(turn) || (turn.is_modern() && turn.error().is_some());
        return (!is_refused).then(|| turn.should("an unknown task is not refused with -32602", reply));
    }
    let now = state(turn)?;
    // Parallel requests may be served in either order.
    let before = || turn.same_connection(earlier).filter(|other| !other.step.parallel);
    let finished = before().filter_map(state).find(|old| old["taskId"] == *id && task::is_finished(old));
    let gave_its_result = || {
        before().any(|other| {
            other.method() == "tasks/result"
                && other.params()["taskId"] == *id
                && other.exchange.reply().is_some()
        })
    };
    let medium = |cause: &str| Some(turn.must(cause, reply).with_severity(Severity::Medium));
    match (turn.method(), finished) {
        (_, Some(old)) if old["status"] != now["status"] => {
            Some(turn.must("a task leaves its final status", reply))
        }
        _ if turn.is_modern() => members(turn, now),
        ("tasks/cancel", Some(_)) => Some(turn.should("cancelling a finished task is not refused", reply)),
        ("tasks/cancel", None) if !task::is_finished(now) => {
            medium("`tasks/cancel` succeeds, and the task goes on")
        }
        ("tasks/get", None) if !task::is_finished(now) && gave_its_result() => {
            medium("`tasks/result` answers before the task has finished")
        }
        _ => members(turn, now),
    }
}

fn list(turn: &Turn, earlier: &[Turn]) -> Option<Violation> {
    let page =
        turn.exchange.result().filter(|page| turn.params().is_null() && page["nextCursor"].is_null())?;
    let last = turn.same_connection(earlier).next().filter(|last| last.method() == "tasks/get")?;
    // A cancelled task may be dropped at any moment.
    let known =
        state(last).filter(|known| known["status"] != "cancelled" && last.step.user == turn.step.user)?;
    (!items(&page["tasks"]).iter().any(|listed| listed["taskId"] == known["taskId"]))
        .then(|| turn.should("`tasks/list` leaves out a task that `tasks/get` knows", known))
}
