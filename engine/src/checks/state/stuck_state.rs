//! `stuck-state`: after one failed call, a read that has just worked twice keeps failing.

use std::collections::{BTreeSet, VecDeque};
use std::sync::LazyLock;

use arbitrary::Unstructured;
use regex::Regex;
use serde_json::json;

use crate::base::json;
use crate::base::text::{mask_numbers, shorten};
use crate::checks::{Case, Detector, distinct};
use crate::lexicon::failure::regex;
use crate::lexicon::purpose::{Purpose, Verb};
use crate::model::catalog::Tool;
use crate::model::effect::{Change, Effect};
use crate::model::program::Program;
use crate::model::trace::Exchange;
use crate::model::violation::{Check, Violation};
use crate::schema::Kind;
use crate::search::{Entry, Focus, Knowledge, Proposal, Run, Tactic};

pub const DETECTOR: Detector = Detector {
    oracle: |case| distinct(judge(case)),
    tactics: &[&TACTIC],
    #[cfg(test)]
    examples: tests::examples,
};

static TACTIC: Entry = Entry {
    name: "stuck-state",
    order: 25,
    weight: 15,
    focus: Focus::Sequences,
    start: || Box::new(Aftermath::default()),
};

/// A tool that chooses what the server works on may let go of the old choice before it fails.
const SWITCHING_WORDS: [&str; 9] =
    ["close", "configure", "connect", "disconnect", "reconnect", "reset", "stop", "switch", "use"];
const MAX_PROVOKED_SLOTS: usize = 8;
const FAILURES_PER_TOOL: usize = 12;
/// A server that has been stuck this often is known to get stuck, and each rescue costs a restart.
const MAX_RESCUES: u32 = 12;
/// So many failures in a row suggest that the search itself has got the server stuck.
const LONG_STREAK: u32 = 60;

fn judge(case: &Case) -> Vec<Violation> {
    if case.program.steps.len() < 5 || case.program.has_parallel_steps() {
        return Vec::new();
    }
    let calls: Vec<_> = case.calls().collect();
    let stuck = |window: &[(usize, &Tool, &Exchange)]| {
        let &[first, second, (step, culprit, failure), third, fourth] = window else { return None };
        let (_, reader, before) = first;
        let is_the_read =
            |(_, tool, it): (usize, &Tool, &Exchange)| tool.name == reader.name && it.sent == before.sent;
        let is_stuck = [first, second].into_iter().all(|call| is_the_read(call) && call.2.worked())
            && [third, fourth].into_iter().all(|call| is_the_read(call) && has_failed(call.2))
            && case.program.steps[first.0..=fourth.0].iter().all(|it| it.session == 0 && it.tool().is_some())
            && fourth.0 - first.0 == 4
            && !is_the_read((step, culprit, failure))
            && has_failed(failure)
            && only_reads(reader, before)
            && !may_end_access(culprit, failure)
            && !is_throttled(fourth.2);
        is_stuck.then(|| {
            let message =
                format!("after a failed call, {} keeps failing, though it had just worked", reader.name);
            let [failed, then] = [failure, fourth.2].map(|it| shorten(&it.reply_text(), 300));
            Violation::new(Check::StuckState, fourth.0, &culprit.name, "", message)
                .with_details(case.target.portable(&format!("the failed call: {failed}\nthen: {then}")))
                .resting_on(first.0..=fourth.0)
        })
    };
    calls.windows(5).filter_map(stuck).collect()
}

fn has_failed(exchange: &Exchange) -> bool {
    exchange.reply().is_some() && !exchange.worked()
}

/// A write may use something up, and so fail the third time by right.
fn only_reads(tool: &Tool, exchange: &Exchange) -> bool {
    is_a_reader(tool) || (exchange.statements().next().is_some() && !exchange.has_stored())
}

fn is_a_reader(tool: &Tool) -> bool {
    tool.hint("readOnlyHint") == Some(true) || tool.verb().is_some_and(|verb| !verb.changes_something())
}

fn may_end_access(tool: &Tool, failure: &Exchange) -> bool {
    let takes_away = |effect: &Effect| {
        matches!(
            effect,
            Effect::Stored { .. } | Effect::Changed { change: Change::Removed | Change::Renamed { .. }, .. }
        )
    };
    matches!(tool.verb(), Some(Verb::Login | Verb::Logout))
        || tool.purpose() == Purpose::Delete
        || tool.name_has(&SWITCHING_WORDS)
        // Text that only sounds like a failure may come from a call that did change something.
        || (!failure.refused() && failure.statements().all(|statement| statement.error.is_none()))
        || failure.effects.iter().any(takes_away)
}

/// Whether the call's last word to the database is a statement that failed, after others that did not.
fn leaves_a_transaction_open(exchange: &Exchange) -> bool {
    let failed: Vec<bool> = exchange.statements().map(|statement| statement.error.is_some()).collect();
    matches!(failed[..], [false, .., true])
}

fn is_throttled(exchange: &Exchange) -> bool {
    static WORDS: LazyLock<Regex> = LazyLock::new(|| {
        regex(
            r"(?i)rate.?limit|too many (requests|calls|attempts|fail)|quota|throttl|\b429\b|slow down|retry.after|try again in|circuit|locked out",
        )
    });
    WORDS.is_match(&exchange.reply_text())
}

/// The last call with one value that a column's type or constraint is likely to refuse.
fn refusable_variants(program: &Program, tool: &Tool) -> Vec<Program> {
    let open = tool.input().slots().iter().filter(|slot| !slot.closed).take(MAX_PROVOKED_SLOTS);
    let changes = open.flat_map(|slot| {
        let values = match slot.kind {
            Kind::Integer | Kind::Number => vec![json!(-1), json!(1_u64 << 32)],
            Kind::String => vec![json!("?")],
            _ => Vec::new(),
        };
        values.into_iter().map(move |value| (slot, value))
    });
    let variants = changes.filter_map(|(slot, value)| {
        let mut variant = program.clone();
        tool.input().set(variant.steps.last_mut()?.payload_mut()?, &slot.pointer, value);
        Some(variant)
    });
    // The same call again may break a unique key.
    variants.chain([program.clone()]).collect()
}

/// Repeats each new kind of failure that any source meets, between reads.
#[derive(Default)]
struct Aftermath {
    /// Each tool's failures, by their wording.
    seen: BTreeSet<(String, String)>,
    untried: VecDeque<Program>,
    /// How many of the first of those left a transaction open.
    pressing: usize,
    /// The tools that have been seen to read from the database.
    querying: BTreeSet<String>,
    /// Those that have been seen to write to it, and calls of theirs that it may refuse.
    storing: BTreeSet<String>,
    provocations: VecDeque<Program>,
    /// The failure in flight, and the position of the first read.
    trying: Option<(Program, usize)>,
    was_pressing: bool,
    is_on_fresh_server: bool,
    needs_fresh_server: bool,
    rescues: u32,
    streak: u32,
    turn: usize,
}

impl Tactic for Aftermath {
    fn propose(&mut self, knowledge: &Knowledge, _: &mut Unstructured) -> Option<Proposal> {
        self.trying = None;
        if self.pressing == 0
            && let Some(provocation) = self.provocations.pop_front()
        {
            return Some(provocation.into());
        }
        let failure = self.untried.front()?;
        self.turn += 1;
        let read = self.witness(knowledge)?;
        let mut program = failure.clone();
        let failing = program.steps.pop()?;
        let first_read = program.append(read);
        let reading = program.steps[first_read].clone();
        program.steps.extend([reading.clone(), failing, reading.clone(), reading]);
        self.trying = Some((self.untried.pop_front()?, first_read));
        self.was_pressing = self.pressing > 0;
        self.pressing = self.pressing.saturating_sub(1);
        self.is_on_fresh_server = std::mem::take(&mut self.needs_fresh_server);
        self.rescues += u32::from(self.is_on_fresh_server);
        Some(Proposal { fresh_server: self.is_on_fresh_server, ..program.into() })
    }

    /// The server is probably stuck now, which wastes every other source's calls.
    fn is_urgent(&self) -> bool {
        self.pressing > 0 && !self.querying.is_empty()
    }

    fn observe(&mut self, _: &Knowledge, run: &Run) {
        if let Some((failure, first_read)) = self.trying.take_if(|_| run.own) {
            // If the read failed before the suspect was sent, something earlier got the server stuck.
            let was_stuck = run.case.trace.exchanges.get(first_read).is_some_and(has_failed);
            if was_stuck && !self.is_on_fresh_server && self.rescues < MAX_RESCUES {
                self.untried.push_front(failure);
                self.needs_fresh_server = true;
                self.turn -= 1;
                self.pressing += usize::from(self.was_pressing);
            }
            return;
        }
        for (step, tool, exchange) in run.case.calls().filter(|_| !run.case.program.has_parallel_steps()) {
            if exchange.worked() {
                self.streak = 0;
                if exchange.has_stored() && self.storing.insert(tool.name.clone()) {
                    self.provocations.extend(refusable_variants(&run.case.program.leading_to(step), tool));
                }
                if exchange.statements().next().is_some() && only_reads(tool, exchange) {
                    self.querying.insert(tool.name.clone());
                }
            } else if has_failed(exchange) && exchange.api.is_empty() && !may_end_access(tool, exchange) {
                self.streak += 1;
                if (self.streak == LONG_STREAK && self.untried.is_empty()) || self.is_new(tool, exchange) {
                    // Not every read shows it: one may not use what is stuck, or may set it right.
                    let reads = if exchange.statements().next().is_some() { 3 } else { 2 };
                    let is_pressing = leaves_a_transaction_open(exchange);
                    let place = if is_pressing { 0 } else { self.untried.len() };
                    self.pressing += if is_pressing { reads } else { 0 };
                    for _ in 0..reads {
                        self.untried.insert(place, run.case.program.leading_to(step));
                    }
                }
            }
        }
    }
}

impl Aftermath {
    fn is_new(&mut self, tool: &Tool, failure: &Exchange) -> bool {
        let code = failure.statements().find_map(|statement| Some(statement.error.as_ref()?.code.clone()));
        // A refusal for the schema's sake comes from the SDK, and must not use up the tool's share.
        let has_room = || self.seen.iter().filter(|(name, _)| *name == tool.name).count() < FAILURES_PER_TOOL;
        if code.is_none() && !(has_room() && tool.input().is_valid(&failure.sent)) {
            return false;
        }
        let wording = code.unwrap_or_else(|| {
            let text = shorten(&failure.reply_text(), 200);
            let own = text
                .split(|it: char| !it.is_alphanumeric())
                .filter(|word| !json::mentions(&failure.sent, word));
            mask_numbers(&own.take(6).collect::<String>())
        });
        self.seen.insert((tool.name.clone(), wording))
    }

    /// A read that has worked, from the database if there is one.
    fn witness<'a>(&self, knowledge: &'a Knowledge) -> Option<&'a Program> {
        let mut readers: Vec<&Tool> = knowledge.tools().filter(|tool| is_a_reader(tool)).collect();
        if !self.querying.is_empty() {
            let is_witness = |tool: &&Tool| tool.verb().is_none_or(|verb| !verb.changes_something());
            readers =
                knowledge.tools().filter(|it| self.querying.contains(&it.name)).filter(is_witness).collect();
        }
        let reads: Vec<&Program> =
            readers.iter().filter_map(|tool| knowledge.working(&tool.name).first()).collect();
        reads.get(self.turn % reads.len().max(1)).copied()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::checks::Examples;
    use crate::model::trace::Outcome;
    use crate::target::case_builder::CaseBuilder;

    fn after(culprit: &str, replies: [&str; 2]) -> CaseBuilder {
        let mut builder = CaseBuilder::default()
            .with_tool(json!({"name": "list_orders"}))
            .with_tool(json!({"name": culprit}));
        for reply in ["one order"; 2] {
            builder = builder.saying("list_orders", json!({}), reply);
        }
        builder = builder.ending(culprit, json!({}), Outcome::Error(json!({"message": "bad date"})));
        replies.into_iter().fold(builder, |builder, reply| builder.saying("list_orders", json!({}), reply))
    }

    const ABORTED: &str = "Error: current transaction is aborted";

    pub fn examples() -> Examples {
        Examples {
            fires: after("add_order", [ABORTED; 2]),
            near_miss: after("add_order", [ABORTED, "one order"]),
        }
    }

    #[test]
    fn logouts_deletions_and_rate_limits_pass() {
        for (culprit, reply) in
            [("logout", ABORTED), ("delete_order", ABORTED), ("add_order", "Error: rate limit exceeded")]
        {
            assert!(judge(&after(culprit, [reply; 2]).case()).is_empty(), "{culprit}");
        }
    }
}
