//! `regex-injection`: an argument that is offered as plain text is compiled as a regular expression.
//!
//! The markers have the same characters in another order. Only to a pattern does the order of a range matter.

use arbitrary::Unstructured;

use crate::base::json;
use crate::base::text::{has_word, shorten};
use crate::checks::argument::{Argument, arguments};
use crate::checks::{Case, Detector, distinct};
use crate::model::catalog::Tool;
use crate::model::observation::Relation;
use crate::model::program::Program;
use crate::model::trace::Exchange;
use crate::model::usage::Measure;
use crate::model::violation::{Check, Violation};
use crate::schema::{Kind, Role, Slot};
use crate::search::{Entry, Focus};
use crate::tactics::markers::{Context, Markers, Site};

pub const DETECTOR: Detector = Detector {
    oracle: |case| distinct(judge(case)),
    tactics: &[&TACTIC],
    #[cfg(test)]
    examples: tests::examples,
};

static TACTIC: Entry = Entry {
    name: "regex-injection",
    order: 10,
    weight: 4,
    focus: Focus::Tools,
    start: || Box::new(Markers::new(rank, plan).until(judge)),
};

const SOUND: &str = "wf(x)[a-z]";
const BROKEN: &str = "wf(x)[z-a]";
/// Sound again, and a new name to a tool that creates things. It shows that the server had not merely begun to fail.
const SOUND_AGAIN: &str = "fw(x)[a-z]";

const PATTERN_WORDS: &[&str] = &[
    "regex",
    "regexes",
    "regexp",
    "regular",
    "pattern",
    "patterns",
    "glob",
    "wildcard",
    "wildcards",
    "grep",
    "ripgrep",
];

fn judge(case: &Case) -> Vec<Violation> {
    if !case.program.measures(Measure::Patterns) {
        return Vec::new();
    }
    let markers = arguments(case, |text| [SOUND, BROKEN, SOUND_AGAIN].iter().any(|it| text.contains(it)));
    let judge_marker = |(position, marker): (usize, &Argument)| {
        if marker.tool.is_some_and(|tool| marker.slot().is_none_or(|slot| !is_plain_text(tool, slot))) {
            return None;
        }
        let (seen, grounds) = match (compiled(marker.exchange), markers.get(position..position + 3)) {
            (Some(pattern), _) => (format!("the server applied the pattern {pattern:?}"), vec![marker.step]),
            (None, Some(trial @ [_, broken, _])) if fails_only_when_broken(trial) => {
                let reply = shorten(&broken.exchange.reply_text(), 300);
                (
                    format!("{BROKEN:?} is no valid pattern, and only it gets {reply:?}"),
                    trial.iter().map(|it| it.step).collect(),
                )
            }
            _ => return None,
        };
        let message =
            format!("`{}` is compiled as a regular expression, and is not described as one", marker.name());
        Some(marker.violation(case, Check::RegexInjection, marker.name(), message, &seen).resting_on(grounds))
    };
    markers.iter().enumerate().filter(|(_, it)| it.text.contains(SOUND)).filter_map(judge_marker).collect()
}

/// The pattern in which the probe saw the marker, with nothing escaped.
fn compiled(exchange: &Exchange) -> Option<&str> {
    let matches = exchange.comparisons.iter().filter(|it| it.relation == Relation::Matches);
    matches.flat_map(|it| &it.others).filter_map(|it| it.as_str()).find(|pattern| pattern.contains(SOUND))
}

fn fails_only_when_broken(trial: &[Argument]) -> bool {
    let [sound, broken, again] = trial else { return false };
    // An echo has the same characters in each reply.
    let characters = |marker: &Argument| {
        let mut bytes = marker.exchange.reply_text().into_bytes();
        bytes.sort_unstable();
        bytes
    };
    let fails_in_its_own_way = || {
        characters(sound) == characters(again)
            && characters(sound) != characters(broken)
            && has_word(&broken.exchange.reply_text(), &[PATTERN_WORDS, &["range"]].concat())
    };
    broken.text.contains(BROKEN)
        && again.text.contains(SOUND_AGAIN)
        && [sound, again].iter().all(|it| it.is_all_that_differs_from(broken))
        && trial.iter().all(|it| it.exchange.reply().is_some())
        // A glob has ranges too, and is usual in a path.
        && sound.slot().is_none_or(|slot| slot.role != Role::Path)
        && !broken.exchange.worked()
        && ((sound.exchange.worked() && again.exchange.worked()) || fails_in_its_own_way())
}

/// False if the argument, its tool or a switch beside it speaks of patterns.
fn is_plain_text(tool: &Tool, slot: &Slot) -> bool {
    let is_a_switch = |other: &&Slot| other.kind == Kind::Boolean || other.closed;
    let switches = tool.input().slots().iter().filter(is_a_switch);
    let says_so = |it: &Slot| {
        let choices = it.examples.iter().filter_map(|value| value.as_str());
        [&*it.name, &*it.description].into_iter().chain(choices).any(|text| has_word(text, PATTERN_WORDS))
    };
    !matches!(slot.role, Role::Pattern | Role::Command | Role::Sql | Role::Url | Role::Host)
        && !tool.name_has(PATTERN_WORDS)
        && !has_word(tool.description(), PATTERN_WORDS)
        && !slot.description.contains(".*")
        && !switches.chain([slot]).any(says_so)
}

fn rank(site: &Site, _: &Context) -> Option<u8> {
    let is_free_text = matches!(site.slot.role, Role::Other | Role::Prompt);
    site.tool.is_none_or(|tool| is_plain_text(tool, &site.slot)).then_some(if is_free_text { 2 } else { 3 })
}

fn plan(site: &Site, _: &Context, _: &mut Unstructured) -> Vec<Program> {
    let mut program = site.trying([SOUND, BROKEN, SOUND_AGAIN].map(Into::into));
    program.steps.iter_mut().rev().skip(2).take(1).for_each(|step| step.measure = Some(Measure::Patterns));
    // Another option may make the server pass over this one, or may be what brings it into play.
    let mut alone = program.clone();
    for arguments in alone.steps.iter_mut().rev().take(3).filter_map(|step| step.payload_mut()) {
        let slots = site.tool.iter().flat_map(|tool| tool.input().slots());
        let is_in_the_way = |it: &&Slot| !it.required && !site.slot.pointer.starts_with(&it.pointer);
        slots.filter(is_in_the_way).for_each(|slot| drop(json::remove(arguments, &slot.pointer)));
    }
    if alone == program { vec![program] } else { vec![alone, program] }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::checks::Examples;
    use crate::model::observation::Comparison;
    use crate::target::case_builder::CaseBuilder;

    /// `{}` in a reply stands for the marker.
    fn replying(description: &str, replies: [&str; 3]) -> CaseBuilder {
        let properties = json!({"title": {"type": "string", "description": description}});
        let mut built = CaseBuilder::default()
            .with_tool(json!({"name": "find", "inputSchema": {"properties": properties}}));
        for (marker, reply) in [SOUND, BROKEN, SOUND_AGAIN].into_iter().zip(replies) {
            built = built.saying("find", json!({"title": marker}), &reply.replace("{}", marker));
        }
        built.program.steps[0].measure = Some(Measure::Patterns);
        built
    }

    pub fn examples() -> Examples {
        let replies = ["[]", "Error: it failed", "[]"];
        Examples { fires: replying("A title", replies), near_miss: replying("A regular expression", replies) }
    }

    #[test]
    fn the_broken_marker_alone_must_fail_as_it_does() {
        let fires = |replies| !judge(&replying("", replies).case()).is_empty();
        assert!(fires(["Error: no {}", "Error: bad character range z-a", "Error: no {}"]));
        assert!(!fires(["Error: no pattern {}"; 3]));
        assert!(!fires(["[]", "Error: too many requests", "Error: too many requests"]));
    }

    #[test]
    fn the_probe_shows_it_where_the_error_is_swallowed() {
        let fires = |pattern: &str| {
            let mut built = replying("", ["[]"; 3]);
            let (subject, others) = (json!("text"), vec![json!(pattern)]);
            built.trace.exchanges[0].comparisons.push(Comparison {
                site: 1,
                relation: Relation::Matches,
                subject,
                others,
            });
            !judge(&built.case()).is_empty()
        };
        assert!(fires(&format!("^# {SOUND}")) && !fires(&regex::escape(SOUND)));
    }
}
