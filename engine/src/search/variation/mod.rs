//! Tries the near neighbours of a call that got somewhere: its optional arguments, and other replies from the API.
//!
//! Mutation would take hundreds of calls to stumble on each. A neighbour that reaches something new has its own
//! neighbours tried in turn, and the kinds of change that have paid on this server go first.

mod arguments;
mod replies;
#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, HashMap, HashSet};
use std::rc::Rc;

use arbitrary::Unstructured;
use serde_json::Value;

use super::{Entry, Focus, Knowledge, Proposal, Run, Tactic, fingerprint};
use crate::api::{Learner, replies_of};
use crate::model::api::ReplySource;
use crate::model::catalog::Tool;
use crate::model::program::{Program, Step};
use crate::model::trace::Exchange;

const MAX_STEPS: usize = 6;
/// Tries in a row without anything new, after which a kind of change is given up for a tool.
const MAX_FRUITLESS: u32 = 8;
const MAX_FRUITLESS_ROUNDS_OF_A_LESSON: u32 = 2;
const MAX_WAITING_OF_A_KIND: usize = 64;
/// No server has a case for it, so it is compared with each status that has one.
const UNEXPECTED_STATUS: u16 = 418;
const MAX_REMEMBERED: usize = 1 << 18;
/// What a kind of change has earned on all tools counts as much as this many tries on one.
const WEIGHT_OF_OTHER_TOOLS: f64 = 3.0;

pub static TACTIC: Entry = Entry {
    name: "variation",
    order: 2,
    weight: 100,
    focus: Focus::Tools,
    start: || Box::<Variations>::default(),
};

/// With nothing known, the earlier goes first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
enum Kind {
    AllOptionalArguments,
    OneOptionalArgument,
    /// Another of the values that the schema lists, or the opposite flag.
    OtherChoice,
    /// The same again, to see which members the server looks for.
    Watch,
    /// A member that tells of an error or a next page, which learning leaves out.
    UnwelcomeMember,
    FailedRequest,
    OppositeFlag,
    OtherCount,
    OtherType,
    MissingMember,
}

/// A change to the last step of a program.
enum Edit {
    Nothing,
    /// Gives each of these arguments a value.
    Fill(Vec<String>),
    Argument(String, Value),
    /// Puts a value at a pointer in the reply with this index, or takes it away.
    Member(usize, String, Option<Value>),
    Fail(usize),
}

struct Neighbour {
    kind: Kind,
    /// Neighbours with one name are worth one try.
    name: u64,
    edit: Edit,
}

#[derive(Default)]
struct Variations {
    /// By kind and tool.
    queues: BTreeMap<(Kind, String), Queue>,
    earnings: HashMap<Kind, Earnings>,
    /// The names of neighbours, of calls that were varied, and of members that were looked for.
    known: HashSet<u64>,
    turn: Option<(Kind, String)>,
    lesson: Option<Lesson>,
}

#[derive(Default)]
struct Queue {
    waiting: Vec<(Rc<Program>, Edit)>,
    earnings: Earnings,
    fruitless: u32,
}

#[derive(Clone, Copy, Default)]
struct Earnings {
    tries: f64,
    finds: f64,
}

/// New code wants new members, and stays shut until it has them.
struct Lesson {
    program: Program,
    learner: Learner,
    fruitless: u32,
}

impl Tactic for Variations {
    fn propose(&mut self, knowledge: &Knowledge, u: &mut Unstructured) -> Option<Proposal> {
        let program = self.next_of_lesson().or_else(|| self.next_neighbour(knowledge, u))?;
        Some(Proposal { record_comparisons: true, watches_replies: true, ..program.into() })
    }

    fn observe(&mut self, knowledge: &Knowledge, run: &Run) {
        let kind = self.turn.as_ref().filter(|_| run.own).map(|(kind, _)| *kind);
        let novel = run.reached_new_code();
        if run.own {
            self.settle(novel);
        }
        let program = run.case.program;
        let Some((index, tool, exchange)) = run.case.calls().last() else { return };
        let wants_more = self.note_reads(exchange);
        if index + 1 != program.steps.len() || program.steps.len() > MAX_STEPS || exchange.reply().is_none() {
            return;
        }
        let was_lesson = self.lesson.is_some();
        if run.own {
            self.learn(program, exchange, novel, wants_more && kind != Some(Kind::MissingMember));
        }
        let step = &program.steps[index];
        let was_filling = kind == Some(Kind::AllOptionalArguments) && !was_lesson;
        let is_new_call = || {
            let is_learned = exchange.api.iter().all(|call| call.source != ReplySource::Default);
            fingerprint((&tool.name, exchange.worked(), is_learned))
        };
        let is_first = !run.own && step.api.is_empty() && !self.known.contains(&is_new_call());
        // Another tactic's watched replies are a draft that it is still at work on.
        let is_draft = !run.own && !exchange.reply_reads.is_empty();
        let has_new_members = run.own && was_lesson && exchange.worked();
        if !(novel || was_filling || has_new_members || is_first)
            || is_draft
            || !program.steps.iter().all(is_simple)
            || !(run.own || knowledge.is_ordinary(&Step { api: Vec::new(), ..step.clone() }, exchange))
        {
            return;
        }
        self.known.extend(is_first.then(is_new_call));
        self.vary_arguments(program, tool, exchange, was_filling);
        self.vary_replies(program, exchange, novel && !run.own);
    }
}

impl Variations {
    fn next_of_lesson(&mut self) -> Option<Program> {
        let lesson = self.lesson.as_mut()?;
        // A proposal that is never run must also bring the lesson to an end.
        lesson.fruitless += 1;
        let replies =
            lesson.learner.next_replies().filter(|_| lesson.fruitless <= MAX_FRUITLESS_ROUNDS_OF_A_LESSON);
        let Some(replies) = replies else {
            self.lesson = None;
            return None;
        };
        let mut program = lesson.program.clone();
        program.steps.last_mut()?.api = replies.to_vec();
        Some(program)
    }

    fn next_neighbour(&mut self, knowledge: &Knowledge, u: &mut Unstructured) -> Option<Program> {
        loop {
            let promise = |kind: &Kind, own: Earnings| {
                let all = self.earnings.get(kind).copied().unwrap_or_default();
                let usual = (all.finds + 1.0) / (all.tries + 2.0);
                (own.finds + WEIGHT_OF_OTHER_TOOLS * usual) / (own.tries + WEIGHT_OF_OTHER_TOOLS)
            };
            let open = self.queues.iter_mut().filter(|(_, queue)| !queue.waiting.is_empty());
            let rated = open.map(|(key, queue)| (promise(&key.0, queue.earnings), key, queue));
            let (_, key, queue) = rated.min_by(|left, right| right.0.total_cmp(&left.0))?;
            let (base, edit) = queue.waiting.swap_remove(u.choose_index(queue.waiting.len()).unwrap_or(0));
            self.turn = Some(key.clone());
            if let Some(program) = edited(&base, edit, knowledge, u) {
                return Some(program);
            }
        }
    }

    fn settle(&mut self, novel: bool) {
        let Some(key) = &self.turn else { return };
        let queue = self.queues.entry(key.clone()).or_default();
        for earnings in [&mut queue.earnings, self.earnings.entry(key.0).or_default()] {
            earnings.tries += 1.0;
            earnings.finds += f64::from(novel);
        }
        queue.fruitless = if novel { 0 } else { queue.fruitless + 1 };
        if queue.fruitless >= MAX_FRUITLESS {
            queue.waiting = Vec::new();
        }
    }

    /// Whether the server did something with a reply that it had never done with one from that route.
    fn note_reads(&mut self, exchange: &Exchange) -> bool {
        let before = self.known.len();
        for read in &exchange.reply_reads {
            let given = exchange.api.iter().find(|call| call.source == ReplySource::Step(read.reply));
            let route = given.or(exchange.api.get(read.reply)).map(|call| &call.reply.to);
            self.remember(fingerprint((route, &read.pointer, &read.name, read.access as u8)));
        }
        self.known.len() > before
    }

    fn remember(&mut self, name: u64) -> bool {
        self.known.len() < MAX_REMEMBERED && self.known.insert(name)
    }

    fn learn(&mut self, program: &Program, exchange: &Exchange, novel: bool, wants_more: bool) {
        if let Some(step) = program.steps.last().filter(|_| self.lesson.is_none() && wants_more) {
            let learner = Learner::adding_to(&step.api);
            self.lesson = Some(Lesson { program: program.clone(), learner, fruitless: 0 });
        }
        if let Some(lesson) = &mut self.lesson {
            lesson.learner.observe(exchange, (!exchange.worked()).then(|| exchange.reply_text()).as_deref());
            lesson.fruitless = if novel || wants_more { 0 } else { lesson.fruitless };
        }
    }

    fn vary_arguments(&mut self, program: &Program, tool: &Tool, exchange: &Exchange, was_filling: bool) {
        // With the replies that have been learned by the time of its turn.
        let mut base = program.clone();
        base.steps.iter_mut().for_each(|step| step.api.clear());
        let Some(payload) = base.steps.last().and_then(Step::payload) else { return };
        if exchange.worked() || !exchange.api.is_empty() {
            let neighbours = arguments::neighbours(tool, payload, exchange.worked());
            self.offer(base.clone(), neighbours);
        }
        // One bad value hides what the others would do.
        if was_filling && !exchange.worked() {
            let (plain, neighbours) = arguments::one_at_a_time(tool, base);
            self.offer(plain, neighbours);
        }
    }

    fn vary_replies(&mut self, program: &Program, exchange: &Exchange, is_unwatched: bool) {
        if exchange
            .api
            .iter()
            .any(|call| call.source == ReplySource::Default || call.reply.reset_after_ms.is_some())
        {
            return;
        }
        let (mut base, given) = (program.clone(), replies_of(&exchange.api));
        let mut neighbours = replies::neighbours(&given, exchange);
        if is_unwatched && given.iter().any(|reply| reply.is_guessed() && reply.json.is_some()) {
            let name = fingerprint(program.encode());
            neighbours.push(Neighbour { kind: Kind::Watch, name, edit: Edit::Nothing });
        }
        if let Some(step) = base.steps.last_mut() {
            step.api = given;
        }
        self.offer(base, neighbours);
    }

    fn offer(&mut self, base: Program, neighbours: Vec<Neighbour>) {
        let tool = base.steps.last().map(Step::subject).unwrap_or_default().to_owned();
        let base = Rc::new(base);
        for Neighbour { kind, name, edit } in neighbours {
            let queue = self.queues.entry((kind, tool.clone())).or_default();
            let has_room = queue.fruitless < MAX_FRUITLESS && queue.waiting.len() < MAX_WAITING_OF_A_KIND;
            if has_room && self.known.len() < MAX_REMEMBERED && self.known.insert(fingerprint((kind, name))) {
                queue.waiting.push((base.clone(), edit));
            }
        }
    }
}

fn is_simple(step: &Step) -> bool {
    step.tool().is_some()
        && step.session == 0
        && !step.parallel
        && step.id.is_none()
        && step.is_by_the_usual_user()
}

fn edited(base: &Program, edit: Edit, knowledge: &Knowledge, u: &mut Unstructured) -> Option<Program> {
    let mut program = knowledge.with_new_names(base, u);
    let step = program.steps.last_mut()?;
    match edit {
        Edit::Nothing => {}
        Edit::Fill(places) => return arguments::filled(program, &places, knowledge),
        Edit::Argument(place, value) => *step.payload_mut()?.pointer_mut(&place)? = value,
        Edit::Member(index, pointer, value) => replies::set(step.api.get_mut(index)?, &pointer, value)?,
        Edit::Fail(index) => step.api.get_mut(index)?.change_status(UNEXPECTED_STATUS),
    }
    Some(program)
}
