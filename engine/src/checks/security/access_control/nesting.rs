//! A user is refused another's record under its own parent, yet reaches it under a parent of theirs.

use super::item::{Call, is_an_editor, only_reads};
use crate::base::text::shorten;
use crate::model::violation::{Check, Violation};
use crate::tactics::races::marks;
use crate::tactics::records::reading::shown_marks;

/// No tactic puts more calls between the making of a record and its use.
const LONGEST_STORY: usize = 16;

pub fn judge(calls: &[Call]) -> Vec<Violation> {
    (0..calls.len())
        .filter_map(|it| {
            judge_access(&calls[it.saturating_sub(LONGEST_STORY)..it], &calls[it], calls.get(it + 1))
        })
        .collect()
}

fn judge_access(earlier: &[Call], access: &Call, next: Option<&Call>) -> Option<Violation> {
    let (other, sources) = (access.step.user.as_deref()?, access.step.references());
    let made = || earlier.iter().filter(|call| sources.contains(&call.index) && call.exchange.worked());
    made().find(|parent| parent.step.user == access.step.user)?;
    let child = made().find(|child| child.step.user.as_deref().is_some_and(|owner| owner != other))?;
    let story = &earlier[earlier.iter().position(|call| call.index == child.index)? + 1..];
    let marks = marks::all_in(child.step.payload()?);
    let shows_it = |call: &Call| !shown_marks(call.exchange, &marks).is_empty();
    let is_about_it = |call: &&Call| call.step.references().contains(&child.index);
    let theirs = || story.iter().filter(|call| call.step.user == access.step.user);
    let refused = theirs().filter(is_about_it).find(|call| call.tool.name == access.tool.name)?;
    // Any other write might have shared it, or have been what changed it.
    let is_undisturbed = story.iter().all(|call| {
        only_reads(call.tool)
            || (call.step.user == access.step.user && !is_about_it(&call))
            || !call.exchange.worked()
    });
    let is_private =
        refused.exchange.reply().is_some() && !refused.exchange.worked() && !theirs().any(shows_it);
    if !is_private
        || !is_undisturbed
        || story.iter().chain([child, access]).any(|call| call.step.credential.is_some())
    {
        return None;
    }
    let (shown, verb) = match (story, next) {
        _ if only_reads(access.tool) => (Some(access).filter(|it| shows_it(it))?, "read"),
        ([.., first, second], Some(after)) if is_an_editor(access.tool) && access.exchange.worked() => {
            let is_steady =
                first.asks_the_same_as(second) && first.exchange.reply() == second.exchange.reply();
            let has_changed = after.asks_the_same_as(second)
                && [first, second, after].iter().all(|view| view.step.user == child.step.user)
                && after.exchange.reply().is_some_and(|reply| Some(reply) != second.exchange.reply())
                && !super::credentials::is_throttled(after.exchange);
            (Some(after).filter(|_| is_steady && shows_it(second) && has_changed)?, "change")
        }
        _ => return None,
    };
    let (tool, writer) = (&access.tool.name, &child.tool.name);
    let message = format!(
        "{tool} lets one user {verb} what another made with {writer}, by naming a parent of their own"
    );
    let details = format!(
        "{other} is refused with {}, but not with {}. Then {} gives:\n{}",
        refused.exchange.sent,
        access.exchange.sent,
        shown.tool.name,
        shorten(&shown.exchange.reply_text(), 500)
    );
    // The same causes as for an id alone, which the same missing test of the owner lets through.
    let cause = if verb == "read" { "read" } else { "changed" };
    let violation = Violation::new(Check::AccessControl, access.index, tool, cause, message);
    Some(violation.with_details(details).resting_on(child.index..=shown.index))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::checks::security::access_control::item::calls;
    use crate::target::case_builder::CaseBuilder;

    #[test]
    fn the_refusal_under_the_true_parent_shows_that_it_is_private() {
        let (mark, id) =
            (marks::mark(1, 0, 0), |step: usize| json!({"$result": {"step": step, "path": "/id"}}));
        for (under_its_own, under_another, count) in [
            ("Error: no access", &*mark, 1),
            (&mark, &mark, 0),
            ("Error: no access", "Error: no such task", 0),
        ] {
            let tools = ["add_task", "add_project", "get_task"].map(|name| json!({"name": name}));
            let mut built = (tools.into_iter().fold(CaseBuilder::default(), CaseBuilder::with_tool))
                .saying("add_task", json!({"project": 1, "title": mark}), "made")
                .saying("add_project", json!({}), "made")
                .saying("get_task", json!({"project": 1, "task": id(0)}), under_its_own)
                .saying("get_task", json!({"project": id(1), "task": id(0)}), under_another);
            for (step, user) in built.program.steps.iter_mut().zip(["ada", "bob", "bob", "bob"]) {
                step.user = Some(user.into());
            }
            assert_eq!(judge(&calls(&built.case())).len(), count);
        }
    }
}
