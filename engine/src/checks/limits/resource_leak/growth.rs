//! Holdings that grow in each of several rounds of one request, and stay after a pause.
//!
//! The request never varies, so a cache does not grow. A pool levels off before the last round.

use super::was_kept_from_a_service;
use crate::base::json;
use crate::checks::Case;
use crate::lexicon::purpose::Verb;
use crate::model::catalog::Tool;
use crate::model::program::Action;
use crate::model::trace::Exchange;
use crate::model::usage::Holdings;
use crate::model::violation::{Check, Violation};

pub const ROUNDS: usize = 3;
pub const SHORTEST_ROUND: usize = 16;
/// Time for what ends by itself to do so.
pub const PAUSE_MS: u64 = 1000;

/// A tool with such a name is there to keep something going.
const HOLDING_WORDS: &[&str] = &[
    "attach",
    "background",
    "begin",
    "connect",
    "launch",
    "listen",
    "monitor",
    "new",
    "open",
    "schedule",
    "spawn",
    "start",
    "subscribe",
    "watch",
];
const RELEASING_WORDS: &[&str] = &[
    "cancel",
    "close",
    "disconnect",
    "end",
    "kill",
    "release",
    "stop",
    "terminate",
    "unsubscribe",
    "unwatch",
];

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Resource {
    Processes,
    Threads,
    TemporaryFiles,
    Descriptors,
}

impl Resource {
    /// Each may bring those after it along, so the first that grows is the cause.
    pub const ALL: [Self; 4] = [Self::Processes, Self::Threads, Self::TemporaryFiles, Self::Descriptors];

    fn name(self) -> &'static str {
        match self {
            Self::Processes => "processes",
            Self::Threads => "threads",
            Self::TemporaryFiles => "temporary files",
            Self::Descriptors => "file descriptors",
        }
    }

    pub fn count(self, holdings: &Holdings) -> usize {
        match self {
            Self::Processes => holdings.processes,
            Self::Threads => holdings.threads,
            Self::TemporaryFiles => holdings.temporary_files.len(),
            Self::Descriptors => holdings.descriptors,
        }
    }
}

/// The pauses after which holdings were measured.
pub fn checkpoints<'a>(case: &Case<'a>) -> Vec<(usize, &'a Holdings)> {
    let pauses = case.steps().filter(|(_, step, _)| matches!(step.action, Action::Wait { .. }));
    pauses.filter_map(|(index, _, exchange)| Some((index, exchange.holdings.as_deref()?))).collect()
}

pub fn judge(case: &Case) -> Option<Violation> {
    let checkpoints = checkpoints(case);
    let checkpoints: &[_; ROUNDS + 1] = checkpoints.last_chunk()?;
    let (end, _) = checkpoints[ROUNDS];
    let (last, subject) = (end - 1, case.subject(end - 1));
    let repeats = |from: usize, to: usize| (from..to).filter(|index| case.subject(*index) == subject).count();
    let has_paused = matches!(case.program.steps[end].action, Action::Wait { milliseconds: PAUSE_MS.. });
    if !has_paused || case.trace.broke_down() {
        return None;
    }
    let resource = Resource::ALL.into_iter().find(|resource| {
        let grows = checkpoints.windows(2).all(|pair| {
            let repeats = repeats(pair[0].0, pair[1].0);
            repeats >= SHORTEST_ROUND && resource.count(pair[1].1) >= resource.count(pair[0].1) + repeats / 2
        });
        grows && !is_meant(case, last, *resource, checkpoints[ROUNDS].1)
    })?;
    let counts = checkpoints.map(|(_, holdings)| resource.count(holdings).to_string()).join(", ");
    let details = format!(
        "{}: {counts}, with {} repeats between counts, and a pause before the last",
        resource.name(),
        repeats(checkpoints[0].0, checkpoints[1].0)
    );
    let culprit = match &case.program.steps[last].action {
        Action::Close { .. } => "session that is closed",
        Action::Call { .. } if !case.trace.exchanges[last].worked() => "call that fails",
        Action::Call { .. } => "call",
        _ => "request",
    };
    let message = format!("the server's {} grow with each {culprit}", resource.name());
    let violation = Violation::new(Check::ResourceLeak, last, subject, resource.name(), message);
    Some(Violation { reducible: false, ..violation.with_details(details) })
}

/// Whether the repeated step, of which `last` is the last, asks for what is held.
pub fn is_meant(case: &Case, last: usize, resource: Resource, holdings: &Holdings) -> bool {
    let exchange = &case.trace.exchanges[last];
    if was_kept_from_a_service(exchange) {
        return true;
    }
    let tool = case.program.steps[last].tool().and_then(|name| case.catalog.tool(name));
    let Some((tool, reply)) = tool.zip(exchange.reply()).filter(|_| exchange.worked()) else { return false };
    let stores_a_file = || {
        tool.verb() == Some(Verb::Create)
            || holdings.temporary_files.iter().any(|name| json::mentions(reply, name))
    };
    let before: Option<&Exchange> = last.checked_sub(1).map(|index| &case.trace.exchanges[index]);
    let hands_out_handles = before.is_some_and(|before| before.reply() != Some(reply))
        && case.catalog.tools.iter().any(|other| releases(other, tool));
    tool.name_has(HOLDING_WORDS)
        || hands_out_handles
        || (resource == Resource::TemporaryFiles && stores_a_file())
}

fn releases(other: &Tool, holder: &Tool) -> bool {
    let is_on_the_same_thing = || other.nouns().iter().any(|noun| holder.nouns().contains(noun));
    other.name_has(RELEASING_WORDS)
        || other.name.strip_prefix("un") == Some(&holder.name)
        || (other.verb() == Some(Verb::Delete)
            && holder.verb() == Some(Verb::Create)
            && is_on_the_same_thing())
}

#[cfg(test)]
pub(super) mod tests {
    use serde_json::json;

    use super::*;
    use crate::checks::Examples;
    use crate::model::program::Step;
    use crate::model::trace::Outcome;
    use crate::model::usage::Measure;
    use crate::target::case_builder::CaseBuilder;

    /// The first tool is called. `{}` in its reply stands for the number of the call.
    fn repeating(tools: &[&str], reply: &str, holdings: [Holdings; 4]) -> CaseBuilder {
        let mut built =
            tools.iter().fold(CaseBuilder::default(), |built, name| built.with_tool(json!({"name": name})));
        for holdings in holdings {
            for number in 0..SHORTEST_ROUND {
                built = built.saying(tools[0], json!({}), &reply.replace("{}", &number.to_string()));
            }
            built = built.with_step(Step::wait(PAUSE_MS).measuring(Measure::Holdings), Outcome::Sent);
            built.trace.exchanges.last_mut().unwrap().holdings = Some(holdings.into());
        }
        built
    }

    fn descriptors(counts: [usize; 4]) -> [Holdings; 4] {
        counts.map(|descriptors| Holdings { descriptors, ..Holdings::default() })
    }

    pub fn examples() -> Examples {
        let holding = |counts| repeating(&["report"], "done", descriptors(counts));
        Examples { fires: holding([5, 21, 37, 53]), near_miss: holding([5, 21, 37, 40]) }
    }

    #[test]
    fn what_the_caller_asked_for_and_can_give_back_is_no_leak() {
        let leaks = |tools: &[&str], reply| {
            judge(&repeating(tools, reply, descriptors([5, 21, 37, 53])).case()).is_some()
        };
        assert!(leaks(&["report"], "at {}") && leaks(&["report", "close_report"], "done"));
        assert!(!leaks(&["start_job"], "done") && !leaks(&["report", "close_report"], "id {}"));
    }

    #[test]
    fn a_temporary_file_that_the_reply_names_is_the_result() {
        let files = |count| Holdings {
            temporary_files: (0..count).map(|it| format!("out-{it}")).collect(),
            ..Holdings::default()
        };
        let leaks =
            |reply| judge(&repeating(&["render"], reply, [16, 32, 48, 64].map(files)).case()).is_some();
        assert_eq!(["done", "see out-{}"].map(leaks), [true, false]);
    }
}
