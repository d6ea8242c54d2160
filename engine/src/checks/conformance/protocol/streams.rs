//! Notifications that belong to a request: its progress, and a subscription's events.

use serde_json::Value;

use super::promises::ACKNOWLEDGED;
use super::{Turn, items, meta};
use crate::model::program::Action;
use crate::model::violation::{Severity, Violation};

/// Each notification that needs a subscription, with the member of the filter that asks for it.
const SUBSCRIBABLE: [(&str, &str); 4] = [
    ("notifications/tools/list_changed", "toolsListChanged"),
    ("notifications/prompts/list_changed", "promptsListChanged"),
    ("notifications/resources/list_changed", "resourcesListChanged"),
    ("notifications/resources/updated", "resourceSubscriptions"),
];

/// `so_far` ends with `turn`.
pub(super) fn judge(turn: &Turn, so_far: &[Turn]) -> Option<Violation> {
    if turn.exchange.messages.is_empty()
        || so_far.iter().any(|other| matches!(other.step.action, Action::Raw { .. }))
    {
        return None;
    }
    let turns: Vec<&Turn> = so_far.iter().filter(|other| other.step.session == turn.step.session).collect();
    let mut messages = turn.exchange.messages.iter().enumerate();
    messages.find_map(|(position, message)| match message["method"].as_str()? {
        "notifications/progress" => progress(turn, &turns, position),
        ACKNOWLEDGED if turn.is_modern() && meta(&message["params"], "subscriptionId").is_null() => {
            let violation = turn.must("an acknowledgement does not name its subscription", message);
            Some(violation.with_severity(Severity::Medium).for_all_tools())
        }
        method if turn.is_modern() => subscription_event(turn, &turns, method, position),
        _ => None,
    })
}

/// The messages that came after `first` was sent and before the one at `position` of `turn`.
fn between<'a>(turns: &[&Turn<'a>], first: &Turn, turn: &Turn<'a>, position: usize) -> Vec<&'a Value> {
    let steps = turns.iter().filter(|other| (first.index..turn.index).contains(&other.index));
    steps.flat_map(|other| &other.exchange.messages).chain(&turn.exchange.messages[..position]).collect()
}

fn progress(turn: &Turn, turns: &[&Turn], position: usize) -> Option<Violation> {
    let message = &turn.exchange.messages[position];
    let token = message["params"].get("progressToken")?;
    let token_of = |other: &Turn| other.params()["_meta"].get("progressToken").cloned();
    let owners: Vec<&&Turn> = turns.iter().filter(|other| token_of(other).as_ref() == Some(token)).collect();
    let [owner] = owners[..] else {
        // A token that we spoiled may come back coerced.
        let is_unasked = turns.iter().all(|other| token_of(other).is_none());
        return is_unasked
            .then(|| turn.should("progress is reported although no request asked for it", message));
    };
    let is_over = owner.index < turn.index && !owner.step.parallel && owner.final_result().is_some();
    if is_over {
        return Some(turn.should("progress is reported after the response", message));
    }
    // Each round of a request that needs more input is a request of its own.
    let this_round = between(turns, owner, turn, position)
        .into_iter()
        .rev()
        .take_while(|other| other.get("method").is_some());
    let mut reports = this_round.filter(|other| other["params"]["progressToken"] == *token);
    let (old, new) =
        (reports.next()?["params"]["progress"].as_f64()?, message["params"]["progress"].as_f64()?);
    if new < old {
        Some(turn.must("progress goes backwards", message).with_severity(Severity::Medium))
    } else {
        (new == old).then(|| turn.should("progress is reported twice with the same value", message))
    }
}

fn subscription_event(turn: &Turn, turns: &[&Turn], method: &str, position: usize) -> Option<Violation> {
    let (_, wanted_by) = SUBSCRIBABLE.iter().find(|(event, _)| *event == method)?;
    let message = &turn.exchange.messages[position];
    let tag = meta(&message["params"], "subscriptionId");
    if tag.is_null() {
        // An SDK sends it this way when a handler calls the older API.
        return Some(turn.should("a change notification belongs to no subscription", message));
    }
    let listen =
        turns.iter().find(|other| other.method() == "subscriptions/listen" && other.exchange.id == *tag)?;
    let opens =
        |other: &&Value| other["method"] == ACKNOWLEDGED && meta(&other["params"], "subscriptionId") == tag;
    let filter = &listen.params()["notifications"][wanted_by];
    let cause = if !between(turns, listen, turn, position).iter().any(opens) {
        "a subscription carries an event before it is acknowledged"
    } else if filter.is_null() || filter == false || (filter.is_array() && items(filter).is_empty()) {
        "a subscription carries a kind of event that was not asked for"
    } else {
        return None;
    };
    Some(turn.must(cause, message).for_all_tools())
}
