//! Has the first user make something. If it proves private, the second user gives its id to each tool that takes one.

use std::collections::{BTreeMap, VecDeque};

use arbitrary::Unstructured;
use serde_json::Value;

use crate::base::text::name_words;
use crate::checks::security::access_control::item::{
    Call, Item, calls, is_an_editor, is_login_or_logout, only_reads, required_slots, share_a_noun,
};
use crate::lexicon::purpose::Verb;
use crate::model::catalog::Tool;
use crate::model::program::template::Directive;
use crate::model::program::{Credential, Program, Step};
use crate::model::trace::Exchange;
use crate::resolve::login::is_token_argument;
use crate::schema::{Kind, Mode, Role, Slot};
use crate::search::marked_text::{is_free_text, marked};
use crate::search::{Entry, Focus, Knowledge, Proposal, Run, Tactic};
use crate::tactics::records::handles::{is_naming, ways_to_name};

/// A writer is tried with a marker in every text, then in its free text only, then with none, and all that twice.
const ATTEMPTS_PER_WRITER: u8 = 6;
/// A shorter one may stand in a listing by chance.
const SHORTEST_TELLING_ID: usize = 6;
const TOOLS_PER_ITEM: usize = 12;

pub static TACTIC: Entry = Entry {
    name: "trespass",
    order: 20,
    weight: 80,
    focus: Focus::Sequences,
    start: || Box::new(Trespass::default()),
};

#[derive(Default)]
struct Trespass {
    attempts: BTreeMap<String, u8>,
    /// The story in flight, if it is to show whether its item is private.
    probing: Option<Story>,
    /// Stories whose item is private, each with the listing that shows it and the ways to name it.
    private: VecDeque<(Story, usize, Vec<Value>)>,
    tests: VecDeque<Program>,
}

/// A working call of a writer, and how much of its text is marked.
struct Story {
    working: Program,
    attempt: u8,
}

/// A story's program: the owner lists, writes and lists again, and then the other user lists.
struct Told {
    program: Program,
    write: usize,
    listings: Vec<Step>,
}

fn by(user: &str, step: &Step) -> Step {
    Step { user: Some(user.to_owned()), ..step.clone() }
}

/// Over HTTP a session may be bound to its user. On stdio another session would be another process, with other data.
fn by_the_other(step: &Step, knowledge: &Knowledge) -> Step {
    by(&knowledge.target.tenancy.users[1], step).in_session(u8::from(knowledge.transport.shares_process))
}

impl Tactic for Trespass {
    fn propose(&mut self, knowledge: &Knowledge, u: &mut Unstructured) -> Option<Proposal> {
        self.probing = None;
        if knowledge.target.tenancy.users.len() < 2 {
            return None;
        }
        if let Some((story, listing, ids)) = self.private.pop_front() {
            self.tests.extend(story.tests(listing, &ids, knowledge, u));
        }
        if let Some(test) = self.tests.pop_front() {
            return Some(test.into());
        }
        let attempts = |tool: &Tool| self.attempts.get(&tool.name).copied().unwrap_or(0);
        let may_make = |tool: &&Tool| {
            !only_reads(tool) && !is_login_or_logout(tool) && tool.verb() != Some(Verb::Delete)
        };
        let writer = (knowledge.tools().filter(may_make))
            .filter(|tool| attempts(tool) < ATTEMPTS_PER_WRITER && !knowledge.working(&tool.name).is_empty())
            .min_by_key(|tool| (attempts(tool), tool.verb() != Some(Verb::Create)))?;
        let (attempt, working) = (attempts(writer), knowledge.working(&writer.name));
        self.attempts.insert(writer.name.clone(), attempt + 1);
        let story = Story { working: working[usize::from(attempt / 3) % working.len()].clone(), attempt };
        let told = story.tell(knowledge, u)?;
        self.probing = Some(story);
        Some(told.program.into())
    }

    fn observe(&mut self, _: &Knowledge, run: &Run) {
        let Some(story) = self.probing.take_if(|_| run.own) else { return };
        let calls = calls(&run.case);
        let Some(position) = calls.iter().rposition(|call| !only_reads(call.tool)) else { return };
        let (write, listed) = (&calls[position], &calls[position + 1..]);
        let (item, ids) = (Item::made_by(write.exchange), ways_to_name(write.exchange));
        let (own, others) = listed.split_at(listed.len() / 2);
        let by_text = own.iter().position(|call| item.is_quoted_by(call.exchange));
        let by_id = || {
            own.iter().position(|call| {
                let before = calls[..position].iter().find(|before| before.asks_the_same_as(call));
                ids.iter()
                    .any(|(_, id)| call.has_word(id) && before.is_some_and(|before| !before.has_word(id)))
            })
        };
        if let Some(listing) = by_text.or_else(by_id).filter(|_| write.exchange.worked()) {
            self.attempts.insert(write.tool.name.clone(), ATTEMPTS_PER_WRITER);
            let is_listed = |call: &Call| {
                let is_telling = |id: &String| id.len() >= SHORTEST_TELLING_ID && call.has_word(id);
                item.is_quoted_by(call.exchange) || ids.first().is_some_and(|(_, id)| is_telling(id))
            };
            if !others.iter().any(is_listed) {
                self.private.push_back((story, listing, ids.into_iter().map(|(way, _)| way).collect()));
            }
        }
    }
}

impl Story {
    fn writer<'k>(&self, knowledge: &'k Knowledge) -> Option<&'k Tool> {
        knowledge.catalog.tool(self.working.steps.last()?.tool()?)
    }

    /// With new names and markers each time.
    fn tell(&self, knowledge: &Knowledge, u: &mut Unstructured) -> Option<Told> {
        let (writer, owner) = (self.writer(knowledge)?, &knowledge.target.tenancy.users[0]);
        let mut program = knowledge.with_new_names(&self.working, u);
        let arguments = program.steps.last_mut()?.payload_mut()?;
        mark(arguments, writer, self.attempt % 3, u);
        let item = Item::made_by(&Exchange { sent: arguments.clone(), ..Exchange::default() });
        let listings = item.listings(writer, &knowledge.catalog);
        program.insert_counted(program.steps.len() - 1, listings.clone());
        let write = program.steps.len() - 1;
        program.steps.extend(listings.clone());
        program.steps.iter_mut().for_each(|step| *step = by(owner, step));
        program.steps.extend(listings.iter().map(|step| by_the_other(step, knowledge)));
        (!listings.is_empty()).then_some(Told { program, write, listings })
    }

    fn tests(
        &self,
        listing: usize,
        ids: &[Value],
        knowledge: &Knowledge,
        u: &mut Unstructured,
    ) -> Vec<Program> {
        let Some(writer) = self.writer(knowledge) else { return Vec::new() };
        let owner = &knowledge.target.tenancy.users[0];
        let mut tools: Vec<(&Tool, &Slot)> = (knowledge.tools())
            .filter(|tool| only_reads(tool) || is_an_editor(tool))
            .filter_map(|tool| Some((tool, id_slot(tool, writer)?)))
            .collect();
        tools.sort_by_key(|(tool, _)| (!share_a_noun(tool, writer), !only_reads(tool)));
        tools.truncate(TOOLS_PER_ITEM);
        let reader = tools.iter().find(|(tool, _)| only_reads(tool));
        let mut tests = Vec::new();
        for (id, &(tool, slot)) in ids.iter().flat_map(|id| tools.iter().map(move |tool| (id, tool))) {
            let Some(Told { mut program, write, listings }) = self.tell(knowledge, u) else { continue };
            let access = call_by_id(tool, slot, id, write, knowledge, u);
            let mut views = vec![by(owner, &access)];
            if !only_reads(tool) {
                let read = reader.map(|(tool, slot)| call_by_id(tool, slot, id, write, knowledge, u));
                views = listings.get(listing).into_iter().chain(&read).map(|view| by(owner, view)).collect();
            }
            // Before the other user's listings, so that the users take turns less often.
            let repeats = if only_reads(tool) { 1 } else { 2 };
            program.insert_counted(write + 1 + listings.len(), vec![views.clone(); repeats].concat());
            program.push(by_the_other(&access, knowledge));
            program.steps.extend(views.into_iter().filter(|_| !only_reads(tool)));
            tests.push(program);
        }
        if let Some(told) = self.tell(knowledge, u) {
            tests.extend(told.in_the_owners_name(listing, knowledge));
        }
        tests
    }
}

impl Told {
    /// The other user's own token, with the owner's user id or in the owner's session.
    fn in_the_owners_name(mut self, listing: usize, knowledge: &Knowledge) -> Option<Program> {
        let (list, length) = (by_the_other(self.listings.get(listing)?, knowledge), self.program.steps.len());
        let supplied = knowledge.catalog.tool(list.tool()?)?.supplied();
        // Where an id is all that a login gives, it is the credential.
        if supplied.iter().any(|name| !is_token_argument(name))
            && (supplied.iter().any(|name| is_token_argument(name))
                || knowledge.target.tenancy.has_credentials)
        {
            let owner = knowledge.target.tenancy.users[0].clone();
            self.program.push(Step { credential: Some(Credential::IdsOf(owner)), ..list.clone() });
        }
        if list.session != 0 && !knowledge.target.tenancy.logs_in {
            self.program.push(list.in_session(0));
        }
        (self.program.steps.len() > length).then_some(self.program)
    }
}

/// The higher the `caution`, the fewer texts get a marker.
fn mark(arguments: &mut Value, tool: &Tool, caution: u8, u: &mut Unstructured) {
    let schema = tool.input();
    for slot in schema.slots() {
        let is_plain_text = slot.kind == Kind::String
            && slot.role == Role::Other
            && !slot.closed
            && slot.format.is_empty()
            && arguments.pointer(&slot.pointer).is_some_and(Value::is_string);
        if (caution == 0 && is_plain_text) || (caution <= 1 && is_free_text(slot)) {
            let mut changed = arguments.clone();
            schema.set(&mut changed, &slot.pointer, marked(u.arbitrary().unwrap_or(0), "mine").into());
            if schema.is_valid(&changed) || !schema.is_valid(arguments) {
                *arguments = changed;
            }
        }
    }
}

/// The required argument that is likeliest to name what `writer` makes.
fn id_slot<'t>(tool: &'t Tool, writer: &Tool) -> Option<&'t Slot> {
    let nouns = writer.nouns();
    let is_related = |slot: &Slot| name_words(&slot.name).iter().any(|word| nouns.contains(word));
    let slots = required_slots(tool).into_iter().filter(|slot| {
        !slot.closed
            && matches!(slot.kind, Kind::String | Kind::Integer | Kind::Number | Kind::Any)
            && (slot.role == Role::Id || is_naming(&slot.name) || is_related(slot))
    });
    slots.min_by_key(|slot| (!is_related(slot), slot.role != Role::Id))
}

fn call_by_id(
    tool: &Tool,
    slot: &Slot,
    id: &Value,
    write: usize,
    knowledge: &Knowledge,
    u: &mut Unstructured,
) -> Step {
    let schema = tool.input();
    let working = knowledge.working(&tool.name).iter().filter_map(|program| program.steps.last());
    let without_id = |step: &Step| {
        let mut step = step.clone();
        schema.set(step.payload_mut()?, &slot.pointer, 0.into());
        step.references().is_empty().then(|| step.payload().cloned())?
    };
    let generated = || schema.generate(&mut Unstructured::new(&[]), Mode::Conform, &mut ()).ok();
    let mut arguments = working.filter_map(without_id).next().or_else(generated).unwrap_or_default();
    if !only_reads(tool) {
        mark(&mut arguments, tool, 1, u);
    }
    let mut id = id.clone();
    crate::model::program::template::edit_references(&mut id, &mut |step| *step = write);
    let typed = match slot.kind {
        Kind::Integer | Kind::Number => Directive::Number(id).into(),
        Kind::String => Directive::Join(vec![id]).into(),
        _ => id,
    };
    schema.set(&mut arguments, &slot.pointer, typed);
    Step::call(&tool.name, arguments)
}
