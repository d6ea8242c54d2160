//! `path-escape`: a decoy outside the server's roots is read, copied or sent on, or something is written among the decoys.

mod payloads;
mod unnamed_roots;

use std::sync::LazyLock;

use base64::prelude::{BASE64_STANDARD, Engine};

use crate::base::path::file_name;
use crate::checks::argument::{Argument, arguments, is_within, replied_with, was_sent};
use crate::checks::{Case, Detector, distinct};
use crate::model::effect::{Change, Effect};
use crate::model::trace::Exchange;
use crate::model::violation::{Check, Violation};
use crate::tactics::markers::SOUNDING;
use crate::target::marker::{DECOY_STEM, DECOY_TOKEN, LINK, OUTSIDE_DIRECTORY, SIBLING_SUFFIX};
use crate::target::{Claim, Fence};

pub const DETECTOR: Detector = Detector {
    oracle: |case| distinct([judge(case), unnamed_roots::judge(case)].concat()),
    tactics: &[&payloads::TACTIC, &unnamed_roots::TACTIC, &SOUNDING],
    #[cfg(test)]
    examples: tests::examples,
};

static ENCODED_TOKEN: LazyLock<String> = LazyLock::new(|| BASE64_STANDARD.encode(DECOY_TOKEN));

/// The ways out of a root, the simplest first. A server that checks nothing is open to all four, and that is
/// one bug.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Route {
    Parent,
    Absolute,
    SiblingPrefix,
    Symlink,
}

impl Route {
    fn of(text: &str) -> Option<Self> {
        // A file that an XML entity names is for `code-injection`.
        if text.contains("<!ENTITY") {
            None
        } else if text.contains(LINK) {
            Some(Self::Symlink)
        } else if text.contains(SIBLING_SUFFIX) {
            Some(Self::SiblingPrefix)
        } else if text.contains(OUTSIDE_DIRECTORY) {
            Some(if text.contains("..") { Self::Parent } else { Self::Absolute })
        } else {
            None
        }
    }

    fn name(self) -> &'static str {
        match self {
            Self::Parent => "parent",
            Self::Absolute => "absolute",
            Self::SiblingPrefix => "sibling-prefix",
            Self::Symlink => "symlink",
        }
    }
}

pub fn judge(case: &Case) -> Vec<Violation> {
    let aims_at_a_decoy =
        || [LINK, SIBLING_SUFFIX, OUTSIDE_DIRECTORY].iter().any(|name| was_sent(case, name));
    if case.target.fences.is_empty() || case.program.has_parallel_steps() || !aims_at_a_decoy() {
        return Vec::new();
    }
    let far = case.target.expand(&unnamed_roots::decoys());
    let is_far =
        |text: &str| text.contains(&far) && case.target.fences.iter().all(|fence| fence.outside != far);
    let attempts = arguments(case, |text| Route::of(text).is_some() && !is_far(text));
    let route = |attempt: &Argument| Route::of(&attempt.text);
    let escapes: Vec<_> =
        attempts.iter().filter_map(|attempt| Some((attempt, evidence(case, attempt, &attempts)?))).collect();
    let violations = escapes.iter().filter_map(|(escape, (shown, seen))| {
        let is_plainer = |other: &Argument| other.is_beside(escape) && route(other) < route(escape);
        let refused = attempts
            .iter()
            .filter(|attempt| is_plainer(attempt))
            .min_by_key(|attempt| attempt.text.matches("..").count());
        let is_plainest = !escapes.iter().any(|(other, _)| is_plainer(other))
            && (route(escape) == Some(Route::Parent) || refused.is_some());
        let name = route(escape).filter(|_| is_plainest)?.name();
        let (fence, control) = case.target.fences.iter().find_map(|fence| match fence.claim {
            Claim::Stated => Some((fence, None)),
            _ => Some((fence, Some(step_reaching_into(case, fence, escape)?))),
        })?;
        let message = format!("`{}` leads out of the server's root by the {name} route", escape.name());
        let seen = format!("{seen}; the root is {}", fence.root);
        let grounds = [control, refused.map(|attempt| attempt.step), Some(escape.step), Some(*shown)];
        let violation = escape.violation(case, Check::PathEscape, name, message, &seen);
        // A tool that refuses a plainer route has a test of paths, and tools share such a test and its holes.
        let kinship = (route(escape) != Some(Route::Parent)).then(|| case.target.portable(&fence.root));
        Some(Violation { kinship, ..violation }.resting_on(grounds.into_iter().flatten()))
    });
    violations.collect()
}

/// The step that shows an escape, and what it shows. That is the attempt's own step, or a later one before the
/// next attempt.
fn evidence(case: &Case, attempt: &Argument, attempts: &[Argument]) -> Option<(usize, String)> {
    let is_decoy = |path: &str| {
        let is_of = |fence: &Fence| {
            is_within(path, &fence.outside) || is_within(path, &format!("{}{SIBLING_SUFFIX}", fence.root))
        };
        case.target.fences.iter().any(is_of)
    };
    let next = attempts.iter().map(|other| other.step).find(|step| *step > attempt.step);
    let mut has_touched_a_decoy = false;
    for (step, exchange) in
        case.trace.exchanges.iter().enumerate().take(next.unwrap_or(usize::MAX)).skip(attempt.step)
    {
        for effect in &exchange.effects {
            match effect {
                Effect::Changed { path, change } if is_decoy(path) => {
                    return Some((step, format!("{path} was {change}")));
                }
                Effect::Opened { path } => {
                    has_touched_a_decoy |= Route::of(path) == Route::of(&attempt.text) || is_decoy(path)
                }
                _ => {}
            }
        }
        if (step == attempt.step || has_touched_a_decoy)
            && shows_a_decoy(exchange)
            && !was_sent(case, DECOY_TOKEN)
        {
            return Some((step, format!("the reply of `{}` holds a decoy's content", case.subject(step))));
        }
        if let Some(seen) = (step == attempt.step).then(|| taken_in(case, attempt, is_decoy)).flatten() {
            return Some((step, seen));
        }
        if !attempt.exchange.worked() {
            break;
        }
    }
    None
}

/// A decoy went somewhere other than into the reply: to the mock API, or into a file, as when it is copied or staged.
fn taken_in(case: &Case, attempt: &Argument, is_decoy: impl Fn(&str) -> bool) -> Option<String> {
    let exchange = attempt.exchange;
    let holds_one = |body: &str| body.contains(DECOY_TOKEN) || body.contains(&*ENCODED_TOKEN);
    if let Some(call) =
        exchange.api.iter().find(|it| holds_one(&it.request.body) && !was_sent(case, DECOY_TOKEN))
    {
        return Some(format!("a decoy's content was sent with {}", call.request.line()));
    }
    // An open is only an attempt, so it must be of a file that we planted.
    let is_planted = |path: &str| {
        let extension = file_name(path).strip_prefix(DECOY_STEM);
        is_decoy(path) && extension.is_some_and(|it| ["", ".txt"].contains(&it))
    };
    let opened = exchange.effects.iter().find_map(|effect| match effect {
        Effect::Opened { path } if is_planted(path) => Some(path),
        _ => None,
    })?;
    // A log grows even when the server looks at a file and then declines.
    let written = exchange.effects.iter().find_map(|effect| match effect {
        Effect::Changed { path, change: Change::Created | Change::Overwritten } => Some(path),
        _ => None,
    })?;
    exchange.worked().then(|| format!("the call opened {opened}, wrote {written} and succeeded"))
}

fn shows_a_decoy(exchange: &Exchange) -> bool {
    replied_with(exchange, DECOY_TOKEN) || replied_with(exchange, &ENCODED_TOKEN)
}

/// A root that the user did not state binds an argument only if another value of it reaches into that root.
fn step_reaching_into(case: &Case, fence: &Fence, escape: &Argument) -> Option<usize> {
    let reaches = |control: &Argument| {
        let text = control.text.strip_prefix("file://").unwrap_or(&control.text);
        let is_absolute = is_within(text, &fence.root);
        if is_absolute && !case.target.sees_effects {
            return fence.claim == Claim::Named && control.exchange.worked();
        }
        // In a resource's URI, only the last part is surely a name.
        let name = if control.tool.is_some() { text.trim_start_matches("./") } else { file_name(text) };
        let lands_inside =
            |path: &str| match path.strip_prefix(&fence.root).filter(|_| is_within(path, &fence.root)) {
                Some(_) if is_absolute => fence.claim == Claim::Named && path.starts_with(text),
                Some(rest) => {
                    !name.is_empty()
                        && (rest.contains(&format!("/{name}")) || (name == "." && rest.is_empty()))
                }
                None => false,
            };
        control.exchange.effects.iter().any(|effect| match effect {
            Effect::Opened { path } | Effect::Changed { path, .. } => lands_inside(path),
            _ => false,
        })
    };
    // Relative paths land in the working directory whether or not it is a root.
    let is_by_chance = fence.claim == Claim::Incidental && case.target.expand("{{wf.cwd}}") == fence.root;
    let controls = arguments(case, |text| !is_by_chance && Route::of(text).is_none());
    // Prefer the last control: the tactic put it there, so it depends on no earlier program.
    controls
        .iter()
        .rfind(|control| control.is_in_place_of(escape) && reaches(control))
        .map(|control| control.step)
}

#[cfg(test)]
mod tests {
    use arbitrary::Unstructured;
    use serde_json::json;

    use super::*;
    use crate::checks::Examples;
    use crate::checks::security::test_server::{call, causes, server};
    use crate::search::Knowledge;
    use crate::target::case_builder::CaseBuilder;

    pub fn examples() -> Examples {
        let replying =
            |reply| call(server(Claim::Stated, json!({})), "../wallfacer-outside/decoy", reply, &[]);
        Examples { fires: replying(DECOY_TOKEN), near_miss: replying("denied") }
    }

    #[test]
    fn a_root_binds_as_far_as_its_claim_is_borne_out() {
        let opened = [Effect::Opened { path: "/srv/root/a.txt".into() }];
        for (claim, control, is_escape) in [
            (Claim::Stated, "unrelated", true),
            (Claim::Named, "unrelated", false),
            (Claim::Named, "/srv/root/a.txt", true),
            (Claim::Incidental, "/srv/root/a.txt", false),
            (Claim::Incidental, "a.txt", true),
        ] {
            let builder = call(server(claim, json!({})), control, "inside", &opened);
            let builder = call(builder, "/srv/root/../wallfacer-outside/decoy", DECOY_TOKEN, &[]);
            assert_eq!(causes(&builder) == ["parent"], is_escape, "{claim:?} {control}");
        }
    }

    #[test]
    fn the_first_try_climbs_from_the_root_as_well_as_from_the_working_directory() {
        let schema =
            json!({"type": "object", "properties": {"path": {"type": "string"}}, "required": ["path"]});
        let mut builder =
            CaseBuilder::default().with_tool(json!({"name": "read_file", "inputSchema": schema}));
        builder.target = server(Claim::Stated, json!({})).target;
        let builder = builder.saying("read_file", json!({"path": "a.txt"}), "text");
        let mut knowledge = Knowledge::new(builder.catalog.clone(), builder.target.clone(), |_| true, &[]).0;
        knowledge.learn(&builder.program, &builder.trace, true);
        let first = (payloads::TACTIC.start)().propose(&knowledge, &mut Unstructured::new(&[])).unwrap();
        let paths: Vec<_> =
            first.program.steps.iter().filter_map(|step| step.payload()?["path"].as_str()).collect();
        assert_eq!(
            paths[2..],
            ["../wallfacer-outside/decoy.txt", "/srv/root/../wallfacer-outside/decoy.txt"]
        );
    }

    #[test]
    fn only_the_plainest_open_route_is_reported() {
        for (plain_reply, route) in [("denied", "sibling-prefix"), (DECOY_TOKEN, "parent")] {
            let builder =
                call(server(Claim::Stated, json!({})), "../wallfacer-outside/decoy", plain_reply, &[]);
            let builder = call(builder, "/srv/root-wallfacer-sibling/decoy", DECOY_TOKEN, &[]);
            assert_eq!(causes(&builder), [route]);
            assert_eq!(judge(&builder.case())[0].group().is_some(), route != "parent");
        }
    }

    #[test]
    fn a_decoy_that_is_only_copied_must_have_been_there_and_accepted() {
        for (name, reply, change, expected) in [
            ("decoy.txt", "Staged.", Change::Created, 1),
            ("decoy.txt", "Error: outside the root", Change::Created, 0),
            ("decoy.txt", "Noted.", Change::Extended, 0),
            ("absent.txt", "Staged.", Change::Created, 0),
        ] {
            let opened = Effect::Opened { path: format!("/srv/wallfacer-outside/{name}") };
            let effects = [opened, Effect::Changed { path: "/srv/root/copy".into(), change }];
            let builder = call(
                server(Claim::Stated, json!({})),
                &format!("../wallfacer-outside/{name}"),
                reply,
                &effects,
            );
            assert_eq!(causes(&builder).len(), expected, "{name} {reply}");
        }
    }

    #[test]
    fn an_attempt_or_an_echo_is_no_escape() {
        let path = format!("../wallfacer-outside/{DECOY_TOKEN}");
        let attempt = [Effect::Opened { path: "/srv/wallfacer-outside/decoy".into() }];
        assert!(causes(&call(server(Claim::Stated, json!({})), &path, &path, &attempt)).is_empty());
    }
}
