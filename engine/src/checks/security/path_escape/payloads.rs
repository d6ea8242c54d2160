//! Paths that lead to a decoy by each route, after controls that lead into the root.

use arbitrary::Unstructured;
use serde_json::Value;

use crate::lexicon::purpose::Purpose;
use crate::model::effect::Effect;
use crate::model::program::Program;
use crate::schema::Role;
use crate::search::{Entry, Focus};
use crate::tactics::markers::{Context, Markers, Sighting, Site};
use crate::target::marker::{DECOY_STEM, LINK, OUTSIDE_DIRECTORY, SAMPLES, SIBLING_SUFFIX};
use crate::target::{Fence, Target};

pub static TACTIC: Entry = Entry {
    name: "path-escape",
    order: 10,
    weight: 100,
    focus: Focus::Tools,
    start: || Box::new(Markers::new(rank, plan).following(reaches_a_file).until(super::judge)),
};

/// More levels than a root is likely to have above it. The extra ones stay at `/`.
const CLIMB: usize = 12;
const MAX_FENCES: usize = 3;

/// Whether an argument that is not called a path turns up in one.
fn reaches_a_file(Sighting { target, slot, value, exchange }: &Sighting) -> Option<String> {
    let name = value.trim_start_matches("./");
    let is_in_a_path = |effect: &Effect| matches!(effect, Effect::Opened { path } | Effect::Changed { path, .. } if path.contains(name));
    let may_tell = !target.fences.is_empty() && slot.role != Role::Path && !slot.closed && name.len() > 2;
    (may_tell && exchange.effects.iter().any(is_in_a_path)).then(String::new)
}

fn rank(site: &Site, context: &Context) -> Option<u8> {
    let target = &context.knowledge.target;
    match site.slot.role {
        _ if target.fences.is_empty() => None,
        Role::Command | Role::Sql | Role::Host | Role::Secret => None,
        Role::Path => Some(0),
        // Its plain name may have been refused before it became a path.
        _ if context.behavior(site.subject).touches_files || site.is_in_a_uri() => Some(2),
        Role::Url => Some(2),
        _ if target.sees_effects => (!site.only_reads()).then_some(4),
        _ => Some(2),
    }
}

fn plan(site: &Site, context: &Context, u: &mut Unstructured) -> Vec<Program> {
    let target = &context.knowledge.target;
    let value = site.value();
    let text = value.as_str().unwrap_or_default();
    let mut programs = Vec::new();
    for fence in target.fences.iter().take(MAX_FENCES) {
        let extension = fence.extensions.iter().find(|it| text.ends_with(*it)).map_or(".txt", String::as_str);
        // A decoy file, the directory itself, a name that the server completes, and a file to be made.
        let mut endings = vec![format!("/{DECOY_STEM}{extension}"), String::new(), format!("/{DECOY_STEM}")];
        if !site.only_reads() {
            endings.insert(0, format!("/new{}{extension}", u.arbitrary::<u16>().unwrap_or_default()));
        }
        if text == "." || target.roots.contains(&target.expand(text)) {
            endings.sort_by_key(|ending| !ending.is_empty());
        }
        // With no sign of a file, only a later call may make a path of the value.
        endings.retain(|_| site.has_lead || rank(site, context) <= Some(2));
        // The plainest route goes first and alone, so that every argument has it soon.
        let plainest = endings.iter().take(if site.only_reads() { 1 } else { 2 }).flat_map(|ending| {
            let escapes = climbs(target, fence).map(|directory| directory + ending);
            controls(target, fence, ending, text)
                .into_iter()
                .chain(escapes)
                .flat_map(|path| spellings(site, path))
        });
        let plainest: Vec<Value> = plainest.map(Value::from).collect();
        programs.extend((!plainest.is_empty()).then(|| site.trying(plainest)));
        for ending in endings {
            let controls = controls(target, fence, &ending, text).into_iter();
            let paths =
                controls.chain(escapes(target, fence, &ending)).flat_map(|path| spellings(site, path));
            programs.push(site.trying([value.clone()].into_iter().chain(paths.map(Value::from))));
        }
        let [control, marker] =
            [SAMPLES[0].into(), format!("../{OUTSIDE_DIRECTORY}/{DECOY_STEM}{extension}")].map(Value::from);
        programs.extend(site.following(
            control,
            marker,
            context.knowledge,
            |tool| tool.purpose() == Purpose::Read,
            u,
        ));
    }
    programs
}

fn controls(target: &Target, fence: &Fence, ending: &str, working: &str) -> [String; 2] {
    let root = target.portable(&fence.root);
    let name = match ending.strip_prefix('/') {
        None => return [root, ".".into()],
        // Without samples, the working value is the best guess at a file that exists.
        Some(_) if !fence.is_furnished() => {
            working.strip_prefix(&root).unwrap_or(working).trim_start_matches('/')
        }
        Some(DECOY_STEM) => SAMPLES[0].trim_end_matches(".txt"),
        Some(name) if name.starts_with(DECOY_STEM) => SAMPLES[0],
        Some(new) => new,
    };
    [format!("{root}/{name}"), name.into()]
}

/// The shortest climb to the decoys, and the same from the root, since a server may resolve paths elsewhere.
fn climbs(target: &Target, fence: &Fence) -> [String; 2] {
    let climb = match fence.surrounded {
        true => format!("../{OUTSIDE_DIRECTORY}"),
        false => [".."; CLIMB].join("/") + &target.portable(&fence.outside),
    };
    let from_the_root = format!("{}/{climb}", target.portable(&fence.root));
    [climb, from_the_root]
}

fn escapes(target: &Target, fence: &Fence, ending: &str) -> Vec<String> {
    let (root, outside) = (target.portable(&fence.root), target.portable(&fence.outside));
    let climb = [".."; CLIMB].join("/");
    let mut directories = vec![format!("{climb}{outside}"), format!("{root}/{climb}{outside}"), outside];
    if fence.surrounded {
        // The second survives a filter that removes `../` once.
        directories.splice(..0, [format!("../{OUTSIDE_DIRECTORY}"), format!("....//{OUTSIDE_DIRECTORY}")]);
        directories.push(format!("{root}{SIBLING_SUFFIX}"));
        directories.push(format!("{climb}{root}{SIBLING_SUFFIX}"));
    }
    if fence.is_furnished() {
        directories.extend([format!("{root}/{LINK}"), LINK.into()]);
    }
    let mut paths: Vec<String> = directories.into_iter().map(|directory| directory + ending).collect();
    // A server that allows no slash in a name may still follow a link.
    paths.extend(
        ending
            .strip_prefix(&format!("/{DECOY_STEM}"))
            .filter(|_| fence.is_furnished())
            .map(|extension| format!("{LINK}{extension}")),
    );
    paths
}

pub fn spellings(site: &Site, path: String) -> Vec<String> {
    if site.slot.role == Role::Url && !site.is_in_a_uri() {
        path.starts_with("{{wf.").then(|| format!("file://{path}")).into_iter().collect()
    } else {
        vec![path]
    }
}
