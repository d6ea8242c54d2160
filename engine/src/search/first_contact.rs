//! Looks for one call that works for each tool. Every other tactic builds on those.
//!
//! Tools that create things go first. Each gets our best guess, then at once what its refusals ask for, and only
//! then values by chance.

use std::collections::{BTreeMap, BTreeSet};

use arbitrary::Unstructured;

use super::correction::{corrections, text_of};
use super::{Entry, Focus, Knowledge, Proposal, Run, Tactic, fingerprint, mutate};
use crate::base::json;
use crate::base::path::file_name;
use crate::lexicon::purpose::Verb;
use crate::model::catalog::Tool;
use crate::model::effect::Effect;
use crate::model::program::Program;
use crate::schema::Mode;
use crate::schema::dice::Dice;

/// After this, a tool is left to mutation.
const ATTEMPTS_PER_TOOL: u32 = 120;
/// Every tool gets this many before anything else is tried, so that a short run leaves none out.
const URGENT_ATTEMPTS: u32 = 2;
/// Up to this many, a tool that refuses our arguments goes before the rest of the search. Among dozens of tools,
/// this tactic's share would not reach it again.
const ATTEMPTS_WHEN_REFUSED: u32 = 8;
/// The corrections that one attempt may be followed by, before the next tool has its turn.
const CORRECTIONS_IN_A_ROW: u32 = 3;
const MAX_WAITING_CORRECTIONS: usize = 12;

pub static TACTIC: Entry = Entry {
    name: "first-contact",
    order: 0,
    weight: 80,
    focus: Focus::All,
    start: || Box::new(FirstContact::default()),
};

#[derive(Default)]
struct FirstContact {
    tools: BTreeMap<String, Progress>,
    /// How many of the callable tools have been taken in.
    enrolled: usize,
    /// The tool whose turn it is, and how many more corrections it may have in this turn.
    turn: Option<(String, u32)>,
    /// The tools in the order of their next attempts. One that has come to work leaves when it is at the front.
    waiting: BTreeSet<Place>,
    /// Those of them that refuse our arguments. They have no precedence.
    refusing: BTreeSet<Place>,
    has_met_all: bool,
    has_refusals: bool,
}

/// A tool's attempts so far, its precedence, its position among the tools, and its name.
type Place = (u32, (u8, usize), usize, String);

#[derive(Default)]
struct Progress {
    /// Among the tools.
    position: usize,
    attempts: u32,
    /// The latest refused call that got somewhere new: some of its arguments are probably right.
    closest: Option<Program>,
    /// Whether its last refusal came without a word from the mock API.
    is_refused_locally: bool,
    /// The last is the next to try.
    corrections: Vec<Program>,
    /// Fingerprints of the best guesses made, and of the refusals acted on.
    seen: BTreeSet<u64>,
}

/// What needs least comes first, since it may make what the others need.
fn precedence(tool: &Tool) -> (u8, usize) {
    let stage = match tool.verb() {
        Some(Verb::Login) => 0,
        Some(Verb::Create) => 1,
        Some(Verb::List) => 2,
        Some(Verb::Delete | Verb::Logout) => 4,
        _ => 3,
    };
    (stage, tool.input().slots().iter().filter(|slot| slot.required).count())
}

/// The first of the tools that do not work yet.
fn front(queue: &mut BTreeSet<Place>, knowledge: &Knowledge) -> Option<Place> {
    while !knowledge.working(&queue.first()?.3).is_empty() {
        queue.pop_first();
    }
    queue.first().cloned()
}

impl FirstContact {
    fn enroll_new_tools(&mut self, knowledge: &Knowledge) {
        for (position, tool) in knowledge.tools().enumerate().skip(self.enrolled) {
            self.enrolled += 1;
            // With a configured login, there is no need to guess a password.
            let is_given = tool.verb() == Some(Verb::Login) && knowledge.target.tenancy.logs_in;
            if !self.tools.contains_key(&tool.name) {
                let attempts = if is_given { ATTEMPTS_PER_TOOL } else { 0 };
                self.update(tool, |progress| (progress.position, progress.attempts) = (position, attempts));
            }
        }
    }

    /// Changes a tool's progress, and with it its places in the queues.
    fn update(&mut self, tool: &Tool, change: impl FnOnce(&mut Progress)) {
        let progress = self.tools.entry(tool.name.clone()).or_default();
        let place = |it: &Progress, precedence| (it.attempts, precedence, it.position, tool.name.clone());
        self.waiting.remove(&place(progress, precedence(tool)));
        self.refusing.remove(&place(progress, (0, 0)));
        change(progress);
        self.waiting.insert(place(progress, precedence(tool)));
        if progress.attempts < ATTEMPTS_WHEN_REFUSED && progress.is_refused_locally {
            self.refusing.insert(place(progress, (0, 0)));
        }
    }

    fn next_correction(&mut self, knowledge: &Knowledge) -> Option<Program> {
        let (tool, left) = self.turn.as_mut().filter(|(tool, _)| knowledge.working(tool).is_empty())?;
        *left = left.checked_sub(1)?;
        self.tools.get_mut(tool)?.corrections.pop()
    }
}

impl Progress {
    fn next(&mut self, tool: &Tool, knowledge: &Knowledge, u: &mut Unstructured) -> Program {
        // The best guess changes as other tools come to work.
        let guess = knowledge.fresh_call(tool, Mode::Conform, &mut Unstructured::new(&[]));
        if self.seen.insert(fingerprint(guess.encode())) {
            return knowledge.with_new_producers(&guess, u);
        }
        if let Some(correction) = self.corrections.pop() {
            return correction;
        }
        match &self.closest {
            Some(closest) if !u.one_in(3) => {
                let mut program = knowledge.with_new_names(closest, u);
                let last = program.steps.len() - 1;
                mutate::replace_value(&mut program, last, knowledge, Mode::Conform, u);
                program
            }
            _ => knowledge.fresh_call(tool, Mode::Conform, u),
        }
    }
}

impl Tactic for FirstContact {
    fn propose(&mut self, knowledge: &Knowledge, u: &mut Unstructured) -> Option<Proposal> {
        if let Some(correction) = self.next_correction(knowledge) {
            return Some(knowledge.with_new_producers(&correction, u).into());
        }
        self.enroll_new_tools(knowledge);
        let next = front(&mut self.waiting, knowledge);
        self.has_met_all |= next.as_ref().is_none_or(|(attempts, ..)| *attempts >= URGENT_ATTEMPTS);
        self.has_refusals = false;
        let next = next.filter(|(attempts, ..)| *attempts < ATTEMPTS_PER_TOOL)?;
        let refusing = front(&mut self.refusing, knowledge).filter(|_| self.has_met_all);
        self.has_refusals = refusing.is_some();
        let (.., name) = refusing.unwrap_or(next);
        let tool = knowledge.catalog.tool(&name)?;
        self.turn = Some((name, CORRECTIONS_IN_A_ROW));
        self.update(tool, |progress| progress.attempts += 1);
        Some(self.tools.get_mut(&tool.name)?.next(tool, knowledge, u).into())
    }

    fn is_urgent(&self) -> bool {
        !self.has_met_all || self.has_refusals
    }

    fn observe(&mut self, knowledge: &Knowledge, run: &Run) {
        let Some((index, tool, exchange)) = run.case.calls().last().filter(|_| run.own) else { return };
        if exchange.worked() || exchange.reply().is_none() {
            return;
        }
        if self.tools.contains_key(&tool.name) {
            self.update(tool, |progress| progress.is_refused_locally = exchange.api.is_empty());
        }
        let Some(progress) = self.tools.get_mut(&tool.name) else { return };
        let program = run.case.program.leading_to(index);
        // Names that we made up differ from call to call, and do not make a refusal new.
        let text = text_of(exchange);
        let words = text.split_whitespace().filter(|word| !word.contains(|it: char| it.is_ascii_digit()));
        let is_new = progress.seen.insert(fingerprint((words.collect::<Vec<_>>(), program.steps.len())));
        // What the mock API made the server say is for the learning of replies to answer. A file is not its doing.
        let has_met_a_file = || {
            let is_given = |path: &str| json::mentions(&exchange.sent, file_name(path));
            exchange.effects.iter().any(|effect| matches!(effect, Effect::Opened { path } if is_given(path)))
        };
        if is_new && (exchange.api.is_empty() || has_met_a_file()) {
            progress.corrections.extend(corrections(&program, exchange, knowledge).into_iter().rev());
            let excess = progress.corrections.len().saturating_sub(MAX_WAITING_CORRECTIONS);
            progress.corrections.drain(..excess);
        }
        if run.novel || progress.closest.is_none() {
            progress.closest = Some(program);
        }
    }
}
