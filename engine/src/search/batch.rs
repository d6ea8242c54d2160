//! Sends mutated programs many at a time, once they have long shown nothing new.
//!
//! With a quick server, most of a call's time goes on taking turns with it. A batch only screens its programs:
//! the probe cannot tell which of them did what, so at any sign of news each is run again by itself.

use std::collections::{HashMap, VecDeque};
use std::time::Duration;

use super::Proposal;
use crate::model::program::template::{Directive, any_directive};
use crate::model::program::{Program, Step};
use crate::model::trace::Trace;

const DULL_CALLS_BEFORE_BATCHES: usize = 500;
/// Batches save time and not calls, so a run that counts calls turns to them late.
const DULL_CALLS_WHEN_COUNTED: usize = 2000;
const STEPS: usize = 32;
const CALLS_TO_KNOW_A_TOOL: u64 = 32;
/// A tool is quick if at most one call in `CALLS_TO_KNOW_A_TOOL` takes longer.
const QUICK: Duration = Duration::from_millis(10);

#[derive(Default)]
pub struct Batches {
    dull_calls: usize,
    tools: HashMap<String, Record>,
    gathered: Vec<Program>,
    to_repeat: VecDeque<Program>,
}

#[derive(Default)]
struct Record {
    calls: u64,
    slow_calls: u64,
    /// Such a tool stays out of batches: overlapping calls could corrupt its files, and an effect could not be
    /// traced to its call.
    has_effects: bool,
    /// Such a tool stays out of batches, since the calls after it would go unanswered too.
    has_stalled: bool,
}

impl Batches {
    pub fn observe(&mut self, program: &Program, trace: &Trace, novel: bool) {
        self.dull_calls = if novel { 0 } else { self.dull_calls + program.steps.len() };
        for (step, exchange) in program.steps.iter().zip(&trace.exchanges) {
            let Some(tool) = step.tool() else { continue };
            let record = self.tools.entry(tool.to_owned()).or_default();
            record.calls += 1;
            record.slow_calls += u64::from(exchange.elapsed > QUICK);
            record.has_effects |= !exchange.effects.is_empty() || !exchange.api.is_empty();
            record.has_stalled |= exchange.stalled() && !exchange.was_dropped();
        }
    }

    /// Whether the program may go in a batch.
    pub fn admits(&self, program: &Program, counts_calls: bool) -> bool {
        let is_fit = |record: &Record| {
            !record.has_effects
                && !record.has_stalled
                && record.calls >= CALLS_TO_KNOW_A_TOOL * record.slow_calls.max(1)
        };
        let is_extreme =
            |directive: &Directive| matches!(directive, Directive::Nest(_) | Directive::Verbatim(_));
        let is_plain = |step: &Step| {
            step.tool().and_then(|tool| self.tools.get(tool)).is_some_and(is_fit)
                && step.answer.is_none()
                && step.id.is_none()
                && step.payload().is_some_and(|arguments| !any_directive(arguments, &is_extreme))
        };
        let wait = if counts_calls { DULL_CALLS_WHEN_COUNTED } else { DULL_CALLS_BEFORE_BATCHES };
        self.dull_calls >= wait && program.steps.iter().all(is_plain)
    }

    /// Returns the batch once it is full.
    pub fn add(&mut self, program: Program) -> Option<Proposal> {
        self.gathered.push(program);
        if self.gathered.iter().map(|program| program.steps.len()).sum::<usize>() < STEPS {
            return None;
        }
        // We wait only before a step that needs an earlier one's result. Those go last, so that the server has
        // work enough while the next batch is made.
        let mut parts = std::mem::take(&mut self.gathered);
        parts.sort_by_cached_key(|part| part.steps.iter().any(needs_a_result));
        let mut program = Program::concatenate(&parts);
        let mut is_awaited = true;
        for step in program.steps.iter_mut().rev() {
            step.parallel = !is_awaited;
            is_awaited = needs_a_result(step);
        }
        Some(Proposal { parts, ..program.into() })
    }

    pub fn repeat(&mut self, parts: &[Program]) {
        self.dull_calls = 0;
        self.to_repeat.extend(parts.iter().cloned());
    }

    pub fn is_repeating(&self) -> bool {
        !self.to_repeat.is_empty()
    }

    pub fn next_to_repeat(&mut self) -> Option<Program> {
        self.to_repeat.pop_front()
    }
}

fn needs_a_result(step: &Step) -> bool {
    let is_result = |directive: &Directive| matches!(directive, Directive::Result { .. });
    step.payload().is_some_and(|arguments| any_directive(arguments, &is_result))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::model::effect::Effect;
    use crate::model::trace::Exchange;

    fn call(tool: &str) -> Program {
        Step::call(tool, json!({})).into()
    }

    #[test]
    fn only_quick_tools_without_effects_go_in_a_batch_and_only_while_nothing_is_new() {
        let slow = Exchange { elapsed: 2 * QUICK, ..Exchange::default() };
        let opening = Exchange { effects: vec![Effect::Opened { path: "a".into() }], ..Exchange::default() };
        let mut batches = Batches::default();
        for (tool, exchange) in [("quick", Exchange::default()), ("slow", slow), ("opening", opening)] {
            let trace = Trace { exchanges: vec![exchange], ..Trace::default() };
            (0..DULL_CALLS_BEFORE_BATCHES).for_each(|_| batches.observe(&call(tool), &trace, false));
        }
        let admitted = ["quick", "slow", "opening", "unseen"].map(|tool| batches.admits(&call(tool), false));
        assert_eq!(admitted, [true, false, false, false]);
        batches.observe(&call("slow"), &Trace::default(), true);
        assert!(!batches.admits(&call("quick"), false));
    }

    #[test]
    fn a_batch_waits_only_for_results_that_it_needs() {
        let mut batches = Batches::default();
        let mut pair = call("a");
        pair.push(Step::call("b", json!({"id": {"$result": {"step": 0, "path": "/id"}}})));
        let programs = [call("a"), pair].into_iter().chain(std::iter::repeat(call("a")));
        let batch = programs.into_iter().find_map(|program| batches.add(program)).unwrap();
        let awaited: Vec<_> = (0..STEPS).filter(|step| !batch.program.steps[*step].parallel).collect();
        assert_eq!(
            (awaited, batch.program.steps[STEPS - 1].references()),
            (vec![STEPS - 2, STEPS - 1], vec![STEPS - 2])
        );
    }
}
