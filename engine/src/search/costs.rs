//! What programs cost, so that a slow tool or a known crash cannot use up the run.

use std::collections::HashMap;
use std::hash::Hash;
use std::time::Duration;

use serde_json::Value;

use super::fingerprint;
use crate::base::json;
use crate::model::program::template::{Directive, any_directive};
use crate::model::program::{Action, Program, Step};
use crate::model::trace::Trace;

/// A quicker call is not held against its tool.
const QUICK: Duration = Duration::from_millis(20);
/// The same in a run that counts calls, which a busy machine's jitter must not change.
const QUICK_WHEN_COUNTED: Duration = Duration::from_millis(200);
/// A step this slow is as bad as a crash.
pub const DEAR: Duration = Duration::from_millis(900);
/// About what it takes us to make and judge a step, beyond what we do while the server works.
const OUR_OWN_TIME: Duration = Duration::from_micros(15);
const CALLS_PER_RESTART: usize = 30;
const TALLIES: usize = 1 << 16;
/// What a tool may spend on slow calls beyond its share, in milliseconds.
const SLACK: f64 = 500.0;
/// A value that repeats something this often costs as much as dozens of calls.
const BULKY_REPEATS: usize = 2000;
/// After this many bulky calls to a tool, only every second is let through, then every third, and so on.
const BULKY_CALLS_PER_TIER: u64 = 8;
/// A trait is futile after this many refusals, if there were `FUTILE_ODDS` of them for each call that got through.
const FUTILE_REFUSALS: u16 = 48;
const FUTILE_ODDS: u16 = 16;
/// One in so many programs with a futile trait is still run.
const FUTILE_THINNING: u64 = 10;

/// What one program cost, in each of the measures that a run can be limited by.
pub struct Cost {
    pub time: Duration,
    pub calls: f64,
    /// A step crashed, stalled or was about as slow as a restart.
    pub is_dear: bool,
}

pub struct Costs {
    /// For each trait of a step, by hash: how it has turned out so far.
    tallies: Vec<Tally>,
    triggers: Vec<Program>,
    /// Milliseconds spent on each tool's slow calls.
    by_tool: HashMap<String, f64>,
    total: f64,
    bulky_calls: HashMap<String, u64>,
}

#[derive(Clone, Copy, Default)]
struct Tally {
    dear: u16,
    cheap: u16,
    /// Calls that were refused and showed nothing new, and the others.
    refused: u16,
    fruitful: u16,
}

impl Tally {
    fn count_cost(&mut self, is_dear: bool) {
        let counter = if is_dear { &mut self.dear } else { &mut self.cheap };
        *counter = counter.saturating_add(1);
    }

    fn count_yield(&mut self, is_dull_refusal: bool) {
        if self.refused.max(self.fruitful) == u16::MAX {
            (self.refused, self.fruitful) = (self.refused / 2, self.fruitful / 2);
        }
        *if is_dull_refusal { &mut self.refused } else { &mut self.fruitful } += 1;
    }

    fn is_futile(&self) -> bool {
        self.refused >= FUTILE_REFUSALS && self.refused / FUTILE_ODDS >= self.fruitful
    }
}

impl Default for Costs {
    fn default() -> Self {
        Self {
            tallies: vec![Tally::default(); TALLIES],
            triggers: Vec::new(),
            by_tool: HashMap::new(),
            total: 0.0,
            bulky_calls: HashMap::new(),
        }
    }
}

impl Costs {
    pub fn record(
        &mut self,
        program: &Program,
        trace: &Trace,
        novel: bool,
        overhead: Duration,
        counts_calls: bool,
    ) -> Cost {
        let quick = if counts_calls { QUICK_WHEN_COUNTED } else { QUICK };
        let milliseconds = |time: Duration| if time < quick { 0.0 } else { time.as_millis() as f64 };
        let mut time = overhead;
        let mut any_dear = false;
        for (index, (step, exchange)) in program.steps.iter().zip(&trace.exchanges).enumerate() {
            let crashed = trace.exit.as_ref().is_some_and(|exit| exit.step == index);
            let dear = crashed || exchange.stalled() || (exchange.elapsed >= DEAR && step.tool().is_some());
            any_dear |= dear;
            time += exchange.elapsed + OUR_OWN_TIME;
            if exchange.was_sent() {
                for key in traits(step) {
                    self.tallies[key].count_cost(dear);
                    self.tallies[key].count_yield(exchange.refused() && !novel);
                }
            }
            if let Some(tool) = step.tool() {
                let restart = if dear { milliseconds(overhead) } else { 0.0 };
                *self.by_tool.entry(tool.to_owned()).or_default() += milliseconds(exchange.elapsed) + restart;
                if is_bulky(step) {
                    *self.bulky_calls.entry(tool.to_owned()).or_default() += 1;
                }
            }
        }
        self.matching_triggers(program).into_iter().for_each(|key| self.tallies[key].count_cost(any_dear));
        let starts = program.steps.iter().any(|step| matches!(step.action, Action::Open { .. }))
            || !overhead.is_zero();
        let calls = program.steps.len().max(1) + if any_dear || starts { CALLS_PER_RESTART } else { 0 };
        self.total += (time.as_secs_f64() * 1000.0).max(program.steps.len() as f64);
        Cost { time: time.max(OUR_OWN_TIME), calls: calls as f64, is_dear: any_dear }
    }

    pub fn avoid(&mut self, trigger: &Program) {
        self.triggers.push(trigger.clone());
        (0..3).for_each(|_| self.tallies[key(self.triggers.len() - 1)].count_cost(true));
    }

    /// A tactic knows what it wants, so only a known trigger of a crash or hang stops its programs.
    pub fn vetoes(&self, program: &Program, random: &mut fastrand::Rng) -> bool {
        self.is_dear(self.matching_triggers(program).into_iter(), random)
    }

    /// Whether the program looks like earlier ones that crashed, stalled, took long or were refused for nothing.
    pub fn vetoes_mutation(&self, program: &Program, random: &mut fastrand::Rng) -> bool {
        let traits: Vec<usize> = program.steps.iter().flat_map(traits).collect();
        self.is_dear(self.matching_triggers(program).into_iter().chain(traits.iter().copied()), random)
            || self.has_had_its_share(program)
            || (traits.iter().any(|key| self.tallies[*key].is_futile())
                && random.u64(0..FUTILE_THINNING) != 0)
            || self.is_one_bulk_too_many(program, random)
    }

    /// A few get through, to correct a wrong lesson.
    fn is_dear(&self, keys: impl Iterator<Item = usize>, random: &mut fastrand::Rng) -> bool {
        let tallies = keys.map(|key| self.tallies[key]);
        let worst =
            tallies.filter(|tally| tally.dear / 2 >= tally.cheap).map(|tally| u64::from(tally.dear)).max();
        random.u64(0..=worst.unwrap_or(0).pow(3) * 30) != 0
    }

    /// Whether the program calls a slow tool that has had an equal share of the time.
    fn has_had_its_share(&self, program: &Program) -> bool {
        let share = self.total / self.by_tool.len().max(1) as f64;
        let mut spent = program.steps.iter().filter_map(|step| self.by_tool.get(step.tool()?));
        spent.any(|spent| *spent > share + SLACK)
    }

    /// Whether the program sends a very large value to a tool that has seen its share of them.
    fn is_one_bulk_too_many(&self, program: &Program, random: &mut fastrand::Rng) -> bool {
        let bulky = program.steps.iter().filter(|step| is_bulky(step));
        let most = bulky.filter_map(|step| self.bulky_calls.get(step.tool()?)).max();
        most.is_some_and(|calls| random.u64(0..=calls / BULKY_CALLS_PER_TIER) != 0)
    }

    fn matching_triggers(&self, program: &Program) -> Vec<usize> {
        let matches = |trigger: &Program| {
            let mut steps = program.steps.iter();
            // A timer goes off whether or not the program waits for it.
            let is_final_pause = |step: &Step| matches!(step.action, Action::Wait { .. });
            let length = trigger.steps.len()
                - usize::from(trigger.steps.len() > 1 && trigger.steps.last().is_some_and(is_final_pause));
            trigger.steps[..length].iter().all(|wanted| steps.any(|step| resembles(step, wanted)))
        };
        self.triggers
            .iter()
            .enumerate()
            .filter(|(_, trigger)| matches(trigger))
            .map(|(index, _)| key(index))
            .collect()
    }
}

fn is_bulky(step: &Step) -> bool {
    let repeats_often =
        |directive: &Directive| matches!(directive, Directive::Repeat { times: BULKY_REPEATS.., .. });
    step.payload().is_some_and(|payload| any_directive(payload, &repeats_often))
}

fn key(value: impl Hash) -> usize {
    fingerprint(value) as usize % TALLIES
}

/// The step's subject, and the rough class of the value in each place.
fn traits(step: &Step) -> Vec<usize> {
    let subject = step.subject();
    let mut traits = vec![key(subject)];
    json::visit(step.payload().unwrap_or(&Value::Null), &mut |pointer, value| {
        let place = (subject, json::last_key(pointer));
        match value {
            Value::String(text) => {
                let oddities = (text.is_ascii(), text.contains(char::is_control), text.len().checked_ilog2());
                traits.extend([key((place, oddities)), key((place, text))]);
            }
            Value::Number(number) => {
                let number = number.as_f64().unwrap_or_default();
                traits.push(key((place, number < 0.0, (number.abs() as u64).checked_ilog10())));
            }
            Value::Array(items) => traits.push(key((place, "array", items.is_empty()))),
            Value::Object(members) => traits.push(key((place, members.keys().collect::<Vec<_>>()))),
            Value::Null | Value::Bool(_) => traits.push(key((place, value.as_bool()))),
        }
    });
    traits
}

fn resembles(step: &Step, trigger: &Step) -> bool {
    step.subject() == trigger.subject()
        && (step.parallel || !trigger.parallel)
        && step.payload().zip(trigger.payload()).is_none_or(|(payload, wanted)| covers(payload, wanted))
}

/// Whether `value` has all that the reducer could not take out of `trigger`.
fn covers(value: &Value, trigger: &Value) -> bool {
    match (value, trigger) {
        (Value::Object(members), Value::Object(wanted)) => {
            wanted.iter().all(|(key, wanted)| members.get(key).is_some_and(|member| covers(member, wanted)))
        }
        (Value::Array(items), Value::Array(wanted)) => {
            wanted.iter().all(|wanted| items.iter().any(|item| covers(item, wanted)))
        }
        (Value::String(text), Value::String(wanted)) => text.contains(wanted.as_str()),
        (Value::Number(number), Value::Number(wanted)) => {
            let (number, wanted) = (number.as_f64().unwrap_or_default(), wanted.as_f64().unwrap_or_default());
            wanted == 0.0 || number == wanted || (wanted == -1.0 && number < 0.0)
        }
        _ => value == trigger,
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::model::trace::{Exchange, Outcome};

    fn call(tool: &str, arguments: Value) -> Program {
        Step::call(tool, arguments).into()
    }

    fn taking(milliseconds: u64) -> Trace {
        let exchange = Exchange {
            outcome: Outcome::Result(json!({})),
            elapsed: Duration::from_millis(milliseconds),
            ..Exchange::default()
        };
        Trace { exchanges: vec![exchange], ..Trace::default() }
    }

    #[test]
    fn a_known_trigger_is_avoided_and_its_neighbours_are_not() {
        let (mut costs, mut random) = (Costs::default(), fastrand::Rng::with_seed(1));
        costs.avoid(&call("parse", json!({"text": "\0"})));
        assert!(costs.vetoes(&call("parse", json!({"text": "a\0b", "more": 1})), &mut random));
        assert!(!costs.vetoes_mutation(&call("parse", json!({"text": "ab"})), &mut random));
    }

    #[test]
    fn very_large_values_become_rare_for_a_tool_that_has_had_many() {
        let (mut costs, mut random) = (Costs::default(), fastrand::Rng::with_seed(1));
        let repeating = |tool, times| call(tool, json!({"text": {"$repeat": {"of": "a", "times": times}}}));
        (0..80).for_each(|_| {
            _ = costs.record(&repeating("a", 70_000), &taking(1), false, Duration::ZERO, false)
        });
        let mut let_through =
            |program| (0..110).filter(|_| !costs.is_one_bulk_too_many(&program, &mut random)).count();
        assert!((1..30).contains(&let_through(repeating("a", 70_000))));
        assert_eq!([repeating("a", 300), repeating("b", 70_000)].map(let_through), [110, 110]);
    }

    #[test]
    fn a_kind_of_value_that_is_always_refused_becomes_rare() {
        let (mut costs, mut random) = (Costs::default(), fastrand::Rng::with_seed(1));
        let sending = |value: Value| call("find", json!({"id": value}));
        let mut refused = taking(1);
        refused.exchanges[0].outcome = Outcome::Error(json!({"code": -32602}));
        for (value, trace, novel) in
            [(json!(-3), &refused, false), (json!(null), &refused, true), (json!(3), &taking(1), false)]
        {
            (0..60)
                .for_each(|_| _ = costs.record(&sending(value.clone()), trace, novel, Duration::ZERO, false));
        }
        let mut let_through =
            |value| (0..100).filter(|_| !costs.vetoes_mutation(&sending(json!(value)), &mut random)).count();
        assert!((1..25).contains(&let_through(Some(-4))));
        assert_eq!([None, Some(4)].map(let_through), [100, 100]);
    }

    #[test]
    fn a_slow_tool_waits_until_the_others_have_had_as_much() {
        let mut costs = Costs::default();
        let (slow, quick) = (call("slow", json!({})), call("quick", json!({})));
        costs.record(&quick, &taking(0), false, Duration::ZERO, false);
        (0..4).for_each(|_| {
            assert_eq!(costs.record(&slow, &taking(500), false, Duration::ZERO, false).time.as_millis(), 500)
        });
        assert!(costs.has_had_its_share(&slow) && !costs.has_had_its_share(&quick));
        (0..2000).for_each(|_| {
            assert_eq!(costs.record(&quick, &taking(3), false, Duration::ZERO, false).calls, 1.0)
        });
        assert!(!costs.has_had_its_share(&slow));
    }
}
