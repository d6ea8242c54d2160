//! `oversize-reply`: an ordinary call returns more than a client passes on, and cannot ask for less.

use std::collections::BTreeSet;

use arbitrary::Unstructured;
use serde_json::Value;

use crate::base::text::has_word;
use crate::checks::{Case, Detector};
use crate::model::catalog::Tool;
use crate::model::program::Program;
use crate::model::trace::Exchange;
use crate::model::usage::Measure;
use crate::model::violation::{Check, Violation};
use crate::schema::{Kind, Role, Slot};
use crate::search::{Entry, Focus, Knowledge, Proposal, Run, Tactic};

pub const DETECTOR: Detector = Detector {
    oracle: judge,
    tactics: &[&TACTIC],
    #[cfg(test)]
    examples: tests::examples,
};

static TACTIC: Entry = Entry {
    name: "oversize-reply",
    order: 12,
    weight: 2,
    focus: Focus::Tools,
    start: || Box::new(OnFreshState::default()),
};

/// Where Claude Code cuts a result off by default.
const MOST_TOKENS: usize = 25_000;
/// True of English. JSON and most other languages have fewer, so the count errs on the low side.
const CHARACTERS_PER_TOKEN: usize = 4;
const LARGEST_ORDINARY_REQUEST: usize = 1000;
/// Each costs a restart.
const MOST_TRIES: usize = 4;
const NARROWING_WORDS: &[&str] = &[
    "brief", "compact", "concise", "detail", "detailed", "end", "exclude", "fields", "filter", "full",
    "include", "keyword", "pattern", "query", "range", "search", "section", "select", "selector", "since",
    "start", "summary", "truncate", "verbose",
];

/// A server that has been fuzzed holds all that we gave it, so only a step that asks for it is judged.
fn judge(case: &Case) -> Vec<Violation> {
    if !case.program.measures(Measure::Size) {
        return Vec::new();
    }
    let is_ours = |exchange: &Exchange| {
        exchange.sent_bytes > LARGEST_ORDINARY_REQUEST
            || exchange.api.iter().any(|call| call.reply.is_guessed() && !call.reply.text.is_empty())
    };
    let judge_call = |(index, tool, exchange): (usize, &Tool, &Exchange)| {
        let tokens =
            excess(tool, exchange).filter(|_| case.program.steps[index].measure == Some(Measure::Size))?;
        let message = format!("the result has about {tokens} tokens, and no argument asks for less");
        let details = format!("Claude Code cuts a result off at {MOST_TOKENS} tokens");
        Some(
            Violation::new(Check::OversizeReply, index, &tool.name, "", message)
                .with_details(details)
                .resting_on([index]),
        )
    };
    case.calls().take_while(|(.., exchange)| !is_ours(exchange)).filter_map(judge_call).collect()
}

/// The tokens of a result that has too many. Images and other blobs do not count.
fn excess(tool: &Tool, exchange: &Exchange) -> Option<usize> {
    let parts = exchange.result()?["content"].as_array()?.iter();
    let texts = parts.filter_map(|part| part["text"].as_str().or(part["resource"]["text"].as_str()));
    let tokens = |count: fn(&str) -> usize| texts.clone().map(count).sum::<usize>() / CHARACTERS_PER_TOKEN;
    let is_excessive = tokens(str::len) > MOST_TOKENS
        && exchange.sent_bytes <= LARGEST_ORDINARY_REQUEST
        && exchange.worked()
        && tool.input().is_valid(&exchange.sent)
        && !tool.input().slots().iter().any(|slot| sets_the_size(slot, &exchange.sent));
    is_excessive.then(|| tokens(|text| text.chars().count())).filter(|tokens| *tokens > MOST_TOKENS)
}

fn sets_the_size(slot: &Slot, sent: &Value) -> bool {
    let is_an_amount = matches!(slot.kind, Kind::Integer | Kind::Number) && slot.role != Role::Id;
    let is_left_out = sent.pointer(&slot.pointer).is_none_or(Value::is_null);
    is_an_amount
        || is_left_out
        || matches!(slot.role, Role::Cursor | Role::Limit | Role::Pattern | Role::Sql | Role::Command)
        || has_word(&slot.name, NARROWING_WORDS)
}

/// Repeats a call with a large reply on a server that holds nothing of ours.
#[derive(Default)]
struct OnFreshState {
    waiting: Vec<Program>,
    tried: BTreeSet<String>,
    misses: usize,
}

impl Tactic for OnFreshState {
    fn propose(&mut self, knowledge: &Knowledge, _: &mut Unstructured) -> Option<Proposal> {
        let program = self.waiting.pop().filter(|_| knowledge.can_restart && self.misses < MOST_TRIES)?;
        Some(Proposal { fresh_server: true, ..program.into() })
    }

    fn observe(&mut self, _: &Knowledge, run: &Run) {
        self.misses += usize::from(run.own && judge(&run.case).is_empty());
        let Some((index, tool, exchange)) = run.case.calls().last() else { return };
        let is_small = |earlier: &Exchange| earlier.sent_bytes <= LARGEST_ORDINARY_REQUEST;
        if !self.tried.contains(&tool.name)
            && run.case.trace.exchanges.iter().all(is_small)
            && excess(tool, exchange).is_some()
        {
            self.tried.insert(tool.name.clone());
            let mut program = run.case.program.leading_to(index).serialized();
            program.steps.last_mut().into_iter().for_each(|step| step.measure = Some(Measure::Size));
            self.waiting.push(program);
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::checks::Examples;
    use crate::target::case_builder::CaseBuilder;

    fn listing(properties: Value, characters: usize) -> CaseBuilder {
        let tool = json!({"name": "list", "inputSchema": {"properties": properties}});
        let mut built =
            CaseBuilder::default().with_tool(tool).saying("list", json!({}), &"a".repeat(characters));
        built.program.steps[0].measure = Some(Measure::Size);
        built
    }

    pub fn examples() -> Examples {
        Examples {
            fires: listing(json!({}), 120_000),
            near_miss: listing(json!({"page": {"type": "integer"}}), 120_000),
        }
    }

    #[test]
    fn a_server_that_keeps_what_we_gave_it_is_not_measured() {
        let is_measured = |can_restart| {
            let built = listing(json!({}), 120_000);
            let (mut knowledge, _) = Knowledge::new(built.catalog.clone(), Default::default(), |_| true, &[]);
            knowledge.can_restart = can_restart;
            let mut tactic = OnFreshState::default();
            tactic.observe(&knowledge, &Run { case: built.case(), novel: false, own: false });
            tactic.propose(&knowledge, &mut Unstructured::new(&[])).is_some()
        };
        assert_eq!([true, false].map(is_measured), [true, false]);
    }

    #[test]
    fn a_smaller_reply_and_an_echo_are_let_pass() {
        assert_eq!(judge(&listing(json!({}), 100_000).case()), []);
        let mut echo = listing(json!({}), 120_000);
        echo.trace.exchanges[0].sent_bytes = 70_000;
        assert_eq!(judge(&echo.case()), []);
    }
}
