//! Decides which edit to try next, so that the thousands of comparisons of a big server bury none that matter.
//!
//! Each place in the code has a queue. A place sinks with every try that reaches nothing new, and in the end is
//! given up.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap, HashSet};
use std::rc::Rc;

use super::edit::{Confidence, Edit, Part};
use super::numbers;
use crate::base::json;
use crate::model::program::Program;
use crate::model::trace::Trace;
use crate::search::fingerprint;

/// Tries in a row without anything new, after which a place is given up. A loop over the characters of a long
/// string shows nothing new for most of its way.
const MAX_FRUITLESS: u32 = 64;
const MAX_FRUITLESS_GUESSES: u32 = 24;
/// Tries in a row that leave the operand as it was, after which only sure edits are made: of one leaf, and of any.
const MAX_MISSES_OF_A_LINK: u8 = 3;
const MAX_MISSES: u32 = 8;
/// One value is tried in this many contexts: a condition may only matter once another one holds.
const MAX_CONTEXTS: usize = 4;
const MAX_QUEUED_AT_A_SITE: usize = 64;
const MAX_SITES: usize = 4096;
const MAX_GOALS: usize = 1 << 17;
/// Attempts of a lower rank come before the recording of further programs.
const PROMISING_RANK: u32 = 3;

type Rank = (u32, bool, Reverse<bool>, Reverse<u64>);

pub struct Attempt {
    /// Its last step made the comparison.
    pub base: Rc<Program>,
    pub site: u32,
    pub edit: Edit,
}

impl Attempt {
    fn program(&self) -> Program {
        let mut program = Program::clone(&self.base);
        let Edit { step, part, pointer, value, .. } = &self.edit;
        let step = &mut program.steps[*step];
        let holder = match *part {
            Part::Payload => step.payload_mut(),
            Part::Body(index) => {
                step.api[index].documented = None;
                step.api[index].json.as_mut()
            }
            Part::Status(index) => {
                step.api[index]
                    .change_status(value.as_u64().and_then(|it| it.try_into().ok()).unwrap_or(500));
                None
            }
        };
        if let Some(leaf) = holder.and_then(|holder| holder.pointer_mut(pointer)) {
            *leaf = value.clone();
        }
        program
    }

    /// Names the link that the edit supposes: that this leaf feeds this side of this comparison.
    fn link(&self) -> u64 {
        let subject = self.base.steps[self.edit.step].subject();
        fingerprint((self.site, subject, self.edit.part, &self.edit.pointer, self.edit.is_of_subject))
    }
}

#[derive(Default)]
pub struct Agenda {
    sites: BTreeMap<u32, Site>,
    /// The contexts in which each value was queued for its place.
    goals: HashMap<u64, Vec<u64>>,
    misses: HashMap<u64, u8>,
    /// Many places suggest the same program, which is worth one run.
    proposed: HashSet<u64>,
    pushes: u64,
}

#[derive(Default)]
struct Site {
    /// The best last.
    queue: Vec<Queued>,
    fruitless: u32,
    misses: u32,
    first_subject: u64,
    /// Reached from several tools, as parsers, validators and dispatch are.
    is_shared: bool,
}

struct Queued {
    attempt: Attempt,
    /// The same value was queued before, in another context.
    is_repeat: bool,
    number: u64,
}

impl Queued {
    fn merit(&self) -> (Confidence, bool) {
        (self.attempt.edit.confidence, !self.is_repeat)
    }
}

impl Site {
    /// Lower goes first. Among equals, one whose last try paid or that has had none; then a table, whose keys
    /// each stand for code of their own; then the newest, which follows a chain of conditions to its end.
    fn rank(&self) -> Option<Rank> {
        let Queued { attempt, number, .. } = self.queue.last()?;
        let doubt = match attempt.edit.confidence {
            Confidence::Sure => 0,
            Confidence::Likely => 2,
            Confidence::Guess => 4,
        };
        // A try that moved the operand counts for little: a table's keys all look alike until the odd one.
        let failures = self.fruitless / 4 + 2 * self.misses;
        // What all tools do with a reply is the server's own logic all the same.
        let is_plumbing = self.is_shared && attempt.edit.part == Part::Payload;
        Some((
            doubt + failures + 4 * u32::from(is_plumbing),
            self.fruitless > 0,
            Reverse(attempt.edit.is_a_key),
            Reverse(*number),
        ))
    }

    fn admits(&self, attempt: &Attempt) -> bool {
        match attempt.edit.confidence {
            Confidence::Sure => self.fruitless < MAX_FRUITLESS,
            _ => self.fruitless < MAX_FRUITLESS_GUESSES && self.misses < MAX_MISSES,
        }
    }
}

impl Agenda {
    /// Notes that `subject` reached the place, and tells whether edits for it are still wanted.
    pub fn is_open(&mut self, site: u32, subject: u64) -> bool {
        if self.sites.len() >= MAX_SITES && !self.sites.contains_key(&site) {
            return false;
        }
        let site =
            self.sites.entry(site).or_insert_with(|| Site { first_subject: subject, ..Site::default() });
        site.is_shared |= site.first_subject != subject;
        site.fruitless < MAX_FRUITLESS
    }

    pub fn push(&mut self, attempt: Attempt, subject: u64, context: u64) {
        if !self.is_wanted(&attempt) {
            return;
        }
        if self.goals.len() >= MAX_GOALS {
            self.goals.clear();
            self.proposed.clear();
        }
        // The replies of many tools go through the same code, where each value is worth one try.
        let (goal, most) = match attempt.edit.part {
            Part::Payload => (fingerprint((subject, attempt.link(), attempt.edit.goal)), MAX_CONTEXTS),
            Part::Status(index) => (fingerprint((attempt.site, index, &attempt.edit.value)), 1),
            Part::Body(_) => {
                (fingerprint((attempt.site, json::last_key(&attempt.edit.pointer), attempt.edit.goal)), 1)
            }
        };
        let contexts = self.goals.entry(goal).or_default();
        if contexts.len() < most && !contexts.contains(&context) {
            let is_repeat = !contexts.is_empty();
            contexts.push(context);
            self.enqueue(attempt, is_repeat);
        }
    }

    fn is_wanted(&self, attempt: &Attempt) -> bool {
        self.sites.get(&attempt.site).is_some_and(|site| site.admits(attempt))
            && (attempt.edit.confidence == Confidence::Sure
                || self.misses.get(&attempt.link()) < Some(&MAX_MISSES_OF_A_LINK))
    }

    fn enqueue(&mut self, attempt: Attempt, is_repeat: bool) {
        self.pushes += 1;
        let queue = &mut self.sites.entry(attempt.site).or_default().queue;
        let new = Queued { attempt, is_repeat, number: self.pushes };
        queue.insert(queue.partition_point(|queued| queued.merit() <= new.merit()), new);
        if queue.len() > MAX_QUEUED_AT_A_SITE {
            queue.remove(0);
        }
    }

    pub fn is_promising(&self) -> bool {
        self.sites.values().filter_map(Site::rank).any(|(rank, ..)| rank < PROMISING_RANK)
    }

    pub fn pop(&mut self) -> Option<(Attempt, Program)> {
        loop {
            let waiting = self.sites.values_mut().filter(|site| !site.queue.is_empty());
            let Queued { attempt, .. } = waiting.min_by_key(|site| site.rank())?.queue.pop()?;
            if let Some(program) = self.is_wanted(&attempt).then(|| attempt.program())
                && self.proposed.insert(fingerprint(serde_json::json!(program)))
            {
                return Some((attempt, program));
            }
        }
    }

    /// Learns from the run of an attempt.
    pub fn settle(&mut self, attempt: Attempt, trace: &Trace, novel: bool) {
        let Edit { seen, wanted, is_of_subject, .. } = &attempt.edit;
        let comparisons = trace.exchanges.last().into_iter().flat_map(|exchange| &exchange.comparisons);
        let mut here = comparisons.filter(|comparison| comparison.site == attempt.site);
        let missed = !novel
            && here
                .clone()
                .any(|now| if *is_of_subject { now.subject == *seen } else { now.others.contains(seen) });

        let site = self.sites.entry(attempt.site).or_default();
        site.fruitless = if novel { 0 } else { site.fruitless + 1 };
        site.misses = if missed { site.misses + 1 } else { 0 };
        let misses = self.misses.entry(attempt.link()).or_default();
        *misses = if missed { misses.saturating_add(1) } else { 0 };

        let now = here.find_map(|comparison| comparison.counterpart_of(wanted));
        if let Some(edit) = now.and_then(|now| numbers::extrapolated(&attempt.edit, now)) {
            self.enqueue(Attempt { edit, ..attempt }, false);
        }
    }
}
