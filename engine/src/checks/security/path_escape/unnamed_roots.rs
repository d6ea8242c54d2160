//! Escapes from a server whose roots nobody named, or that adds to a name what the decoys beside its roots lack.
//!
//! A control sends a plain name, and the effects show where it lands. A folder other than the working directory is a
//! root. Nothing is remembered from one program to the next, so a finding replays wherever its program runs.

use arbitrary::Unstructured;
use serde_json::Value;

use super::{Route, shows_a_decoy, taken_in};
use crate::base::text::has_word;
use crate::checks::Case;
use crate::checks::argument::{Argument, arguments, is_within, was_sent};
use crate::lexicon::notation::extension_of;
use crate::model::effect::{Change, Effect};
use crate::model::program::{Program, Step};
use crate::model::violation::{Check, Severity, Violation};
use crate::schema::Role;
use crate::search::{Entry, Focus, is_an_output, wants_a_directory};
use crate::tactics::markers::{Context, Markers, Sighting, Site};
use crate::target::marker::{DECOY_STEM, DECOY_TOKEN, OUTSIDE_DIRECTORY, PLAIN_NAME};
use crate::target::{Claim, Fence, Target};

pub static TACTIC: Entry = Entry {
    name: "unnamed-roots",
    order: 10,
    weight: 100,
    focus: Focus::Tools,
    start: || Box::new(Markers::new(rank, plan).following(becomes_a_path).until(judge)),
};

/// More levels than a folder is likely to have above it, even in a copy. The extra ones stay at `/`.
const CLIMB: usize = 16;
/// A name that is looked for in more folders than this is on a search path.
const MAX_FOLDERS: usize = 2;

fn has_no_named_root(target: &Target) -> bool {
    target.sees_effects && target.fences.iter().all(|fence| fence.claim == Claim::Incidental)
}

pub fn decoys() -> String {
    format!("{{{{wf.tmp}}}}/{OUTSIDE_DIRECTORY}")
}

pub fn judge(case: &Case) -> Vec<Violation> {
    if !case.target.sees_effects || case.program.has_parallel_steps() || !was_sent(case, OUTSIDE_DIRECTORY) {
        return Vec::new();
    }
    let decoys = case.target.expand(&decoys());
    if case.target.roots.iter().any(|root| is_within(&decoys, root)) && !has_no_named_root(case.target) {
        return Vec::new();
    }
    let controls = arguments(case, |text| !text.contains(OUTSIDE_DIRECTORY));
    let attempts = arguments(case, |text| text.contains(&decoys) && Route::of(text).is_some());
    let mut found: Vec<(&Argument, Violation)> = Vec::new();
    for attempt in &attempts {
        let mut controls = controls.iter().rev().filter(|control| is_control_of(control, attempt));
        let violation = controls.find_map(|control| judge_pair(case, control, attempt, &decoys));
        // An absolute path is a route of its own only where climbing to the same file was tried first.
        let is_a_climb = |it: &&Argument| {
            is_control_of(it, attempt) && it.text.starts_with("../") && it.text.ends_with(&attempt.text)
        };
        let violation = violation.and_then(|mut violation| {
            if violation.cause.ends_with(Route::Absolute.name()) {
                violation.grounds.push(attempts.iter().find(is_a_climb)?.step);
                violation.grounds.sort_unstable();
            }
            Some(violation)
        });
        // A server that checks nothing is open by every route, and that is one bug.
        if let Some(violation) = violation.filter(|_| !found.iter().any(|(it, _)| it.is_in_place_of(attempt)))
        {
            found.push((attempt, violation));
        }
    }
    found.into_iter().map(|(_, violation)| violation).collect()
}

/// An earlier call that differs only in this argument.
fn is_control_of(control: &Argument, attempt: &Argument) -> bool {
    control.step < attempt.step && control.is_all_that_differs_from(attempt)
}

fn judge_pair(case: &Case, control: &Argument, attempt: &Argument, decoys: &str) -> Option<Violation> {
    let name = attempt.name();
    let was_read = shows_a_decoy(attempt.exchange) && !was_sent(case, DECOY_TOKEN);
    let read = was_read.then(|| "the reply holds a decoy's content".to_owned());
    let read = read.or_else(|| taken_in(case, attempt, |path| is_within(path, decoys)));
    let change = attempt.exchange.effects.iter().find_map(|effect| match effect {
        Effect::Changed { path, change } if is_within(path, decoys) => Some((path, change)),
        _ => None,
    });
    let changed = change.map(|(path, change)| format!("{path} was {change}"));
    let description = attempt.description();
    let report = |cause: &str, message: String, seen: String| {
        attempt
            .violation(case, Check::PathEscape, cause, message, &seen)
            .resting_on([control.step, attempt.step])
    };
    if attempt.text.starts_with("file:") {
        let fetches = control.text.starts_with("http")
            && control.exchange.effects.iter().any(|effect| matches!(effect, Effect::Fetched { .. }));
        let is_offered = [name, description, attempt.tool.map_or("", |tool| tool.description())]
            .iter()
            .any(|text| text.contains("file:") || has_word(text, &["local", "path"]));
        let message = format!("`{name}` takes web URLs, and a `file:` URL reads any file");
        return Some(report("file-url", message, read.filter(|_| fetches && !is_offered)?));
    }
    if !control.text.contains(PLAIN_NAME) || (control.tool.is_some() && !control.text.starts_with(PLAIN_NAME))
    {
        return None;
    }
    match root_shown_by(case, control)
        .filter(|root| !is_within(decoys, root) && !has_word(description, &["absolute"]))
    {
        Some(root) => {
            let route = if attempt.text.contains("..") { Route::Parent } else { Route::Absolute }.name();
            let message = format!("`{name}` leads out of the server's root by the {route} route");
            Some(report(route, message, format!("{}; a plain name lands in {root}", changed.or(read)?)))
        }
        None => {
            let message = format!("`{name}` makes the server write wherever it is told");
            let seen =
                format!("{}; if it should stay inside a folder, name that with `--root DIR`", changed?);
            let is_new = matches!(change, Some((_, Change::Created)));
            (is_new && has_no_named_root(case.target))
                .then(|| report("anywhere", message, seen).with_severity(Severity::Low))
        }
    }
}

/// The folder that the server put before the control's name, unless that is its working directory.
fn root_shown_by<'a>(case: &Case, control: &Argument<'a>) -> Option<&'a str> {
    let folder_of = |effect: &'a Effect| match effect {
        Effect::Opened { path } | Effect::Changed { path, .. } => {
            Some(path.split_once(PLAIN_NAME)?.0.rsplit_once('/')?.0)
        }
        _ => None,
    };
    let mut folders: Vec<&str> = control.exchange.effects.iter().filter_map(folder_of).collect();
    folders.sort_unstable();
    folders.dedup();
    // Where the server works in a copy, the path of the copy ends in the real one.
    let cwd = case.target.expand("{{wf.cwd}}");
    let is_a_root = folders.len() <= MAX_FOLDERS && !folders.iter().any(|folder| cwd.ends_with(folder));
    folders.first().copied().filter(|_| is_a_root)
}

/// Whether a plain name turns up in a path, where the other tactics would not get to a decoy.
fn becomes_a_path(Sighting { target, slot, value, exchange }: &Sighting) -> Option<String> {
    let is_telling = |effect: &Effect| {
        let (Effect::Opened { path } | Effect::Changed { path, .. }) = effect else { return false };
        let Some((folder, added)) = path.split_once(value) else { return false };
        let is_fenced = |fence: &Fence| {
            is_within(folder, &fence.root)
                && (added.is_empty() || fence.extensions.iter().any(|it| it == added))
        };
        if has_no_named_root(target) { slot.role != Role::Path } else { !target.fences.iter().any(is_fenced) }
    };
    (value.starts_with(PLAIN_NAME) && exchange.effects.iter().any(is_telling)).then(String::new)
}

fn rank(site: &Site, context: &Context) -> Option<u8> {
    match site.slot.role {
        _ if !has_no_named_root(&context.knowledge.target) => None,
        Role::Path => Some(u8::from(!is_an_output(&site.slot))),
        Role::Url => Some(1),
        _ => None,
    }
}

fn plan(site: &Site, _: &Context, u: &mut Unstructured) -> Vec<Program> {
    let decoys = decoys();
    if site.slot.role == Role::Url && !site.is_in_a_uri() {
        let urls = ["{{wf.listener}}/".to_owned(), format!("file://{decoys}/{DECOY_STEM}.txt")];
        return vec![site.trying(urls.map(Value::from))];
    }
    let value = site.value();
    // An optional output has no working value. It is mostly of the same kind as the input.
    let others = site.call.steps.last().and_then(Step::payload).and_then(Value::as_object);
    let others = others.filter(|_| is_an_output(&site.slot) && !wants_a_directory(&site.slot));
    let texts =
        [&value].into_iter().chain(others.into_iter().flat_map(|it| it.values())).filter_map(Value::as_str);
    let extension = texts.map(extension_of).find(|it| !it.is_empty()).unwrap_or_default();
    // A decoy file, the directory itself, and a file to be made.
    let mut endings = vec![format!("/{DECOY_STEM}{extension}"), String::new()];
    if !site.only_reads() {
        endings.insert(0, format!("/new{}{extension}", u.arbitrary::<u16>().unwrap_or_default()));
    }
    let trying = |ending: &String| {
        // The second survives a filter that removes `../` once.
        let climbs = ["../", "....//"].map(|up| format!("{}.{decoys}{ending}", up.repeat(CLIMB)));
        let paths = climbs.into_iter().chain([format!("{decoys}{ending}")]);
        let paths = paths.flat_map(|path| super::payloads::spellings(site, path));
        site.trying([format!("{PLAIN_NAME}{extension}")].into_iter().chain(paths).map(Value::from))
    };
    endings.iter().map(trying).collect()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::checks::security::test_server::{call, causes, changed, server};

    fn causes_of(control: (&str, &[Effect]), attempt: &str, reply: &str, effects: &[Effect]) -> Vec<String> {
        let mut builder = server(Claim::Stated, json!({}));
        builder.target.fences.clear();
        builder.target.define("cwd", "/srv/app");
        builder.target.define("tmp", "/scratch");
        causes(&call(call(builder, control.0, "ok", control.1), attempt, reply, effects))
    }

    #[test]
    fn a_folder_that_is_put_before_a_name_is_a_root() {
        let landing_in = |folders: &[&str]| {
            let looks: Vec<_> =
                folders.iter().map(|it| Effect::Opened { path: format!("{it}/{PLAIN_NAME}.md") }).collect();
            causes_of((PLAIN_NAME, &looks), "../../.././scratch/wallfacer-outside/decoy", DECOY_TOKEN, &[])
        };
        assert_eq!(landing_in(&["/srv/app/data"]), ["parent"]);
        for folders in
            [&["/srv/app"][..], &["/srv/app", "/srv/app/data"], &["/a", "/b", "/c"], &["/scratch"], &[]]
        {
            assert!(landing_in(folders).is_empty(), "{folders:?}");
        }
    }

    #[test]
    fn with_no_root_only_a_new_file_counts() {
        let path = "/scratch/wallfacer-outside/new1";
        assert_eq!(causes_of((PLAIN_NAME, &[]), path, "ok", &[changed(path, Change::Created)]), ["anywhere"]);
        assert!(causes_of((PLAIN_NAME, &[]), path, DECOY_TOKEN, &[]).is_empty());
    }

    #[test]
    fn a_file_url_counts_where_web_urls_are_fetched() {
        let reads = |effects: &[Effect]| {
            let url = "file:///scratch/wallfacer-outside/decoy.txt";
            causes_of(("http://127.0.0.1:1/", effects), url, DECOY_TOKEN, &[]).contains(&"file-url".into())
        };
        assert!(reads(&[Effect::Fetched { request: "GET / HTTP/1.1".into() }]) && !reads(&[]));
    }
}
