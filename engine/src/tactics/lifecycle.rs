//! Finds which tool reads back what another one writes, and then tests that pair: with awkward text, and
//! with a delete in between.

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use arbitrary::Unstructured;
use serde_json::Value;

use crate::base::json;
use crate::lexicon::purpose::Purpose;
use crate::model::catalog::Tool;
use crate::model::program::template::{Directive, places};
use crate::model::program::{Program, Step};
use crate::schema::Mode;
use crate::schema::dice::Dice;
use crate::search::marked_text::{is_free_text, marked, marker_in};
use crate::search::{Entry, Focus, Knowledge, Proposal, Run, Tactic};

const ATTEMPTS_PER_PAIR: u8 = 10;
const ATTEMPTS_PER_DELETER: usize = 4;
const AWKWARD_TEXTS: [&str; 3] = ["MiXed Case", "é ß 漢字 😀", "$& $1 {0} it's, a;b"];
const LONG_TEXT_WORDS: usize = 300;

pub static LIFECYCLE: Entry = Entry {
    name: "lifecycle",
    order: 20,
    weight: 15,
    focus: Focus::Sequences,
    start: || Box::new(Lifecycle::default()),
};

#[derive(Default)]
struct Lifecycle {
    attempts: BTreeMap<(String, String), u8>,
    linked: BTreeSet<(String, String)>,
    /// The program in flight, if it looks for a link, and which of its steps writes.
    probing: Option<usize>,
    /// Links that are still to be tested.
    links: VecDeque<(Program, usize)>,
    tests: VecDeque<Program>,
    serial: u32,
}

impl Tactic for Lifecycle {
    fn propose(&mut self, knowledge: &Knowledge, u: &mut Unstructured) -> Option<Proposal> {
        self.probing = None;
        if let Some((link, write)) = self.links.pop_front() {
            self.plan_tests(&link, write, knowledge, u);
        }
        let program = match self.tests.pop_front() {
            Some(test) => knowledge.with_new_names(&test, u),
            None => self.look_for_link(knowledge, u)?,
        };
        Some(program.into())
    }

    fn observe(&mut self, _: &Knowledge, run: &Run) {
        let (Some(write), Some(read)) = (self.probing.filter(|_| run.own), run.case.trace.exchanges.last())
        else {
            return;
        };
        let steps = &run.case.program.steps;
        let marker = marker_in(&run.case.trace.exchanges[write].sent);
        if marker.is_some_and(|marker| {
            read.worked() && !json::mentions(&read.sent, &marker) && read.reply_text().contains(&marker)
        }) {
            self.linked
                .insert((steps[write].subject().to_owned(), steps[steps.len() - 1].subject().to_owned()));
            self.links.push_back((run.case.program.clone(), write));
        }
    }
}

impl Lifecycle {
    /// A write with a marker in its text, and a read that prefers the write's own values.
    fn look_for_link(&mut self, knowledge: &Knowledge, u: &mut Unstructured) -> Option<Program> {
        let of = |purpose| knowledge.tools().filter(move |tool| tool.purpose() == purpose);
        let writers: Vec<&Tool> =
            of(Purpose::Write).filter(|tool| !knowledge.working(&tool.name).is_empty()).collect();
        let writer = *u.pick(&writers)?;
        let untried = |reader: &&Tool| {
            let pair = (writer.name.clone(), reader.name.clone());
            !self.linked.contains(&pair)
                && self.attempts.get(&pair).is_none_or(|attempts| *attempts < ATTEMPTS_PER_PAIR)
        };
        let (alike, others): (Vec<&Tool>, Vec<&Tool>) =
            of(Purpose::Read).filter(untried).partition(|reader| reader.nouns() == writer.nouns());
        let reader = *u.pick(if alike.is_empty() { &others } else { &alike })?;
        *self.attempts.entry((writer.name.clone(), reader.name.clone())).or_default() += 1;

        let working = knowledge.working(&writer.name);
        let mut program =
            knowledge.with_new_names(if u.one_in(2) { u.pick(working)? } else { &working[0] }, u);
        let write = program.steps.len() - 1;
        let schema = writer.input();
        let texts: Vec<_> = schema.slots().iter().filter(|slot| is_free_text(slot)).collect();
        let titles: Vec<_> =
            schema.slots().iter().filter(|slot| slot.name == "title" || slot.name == "name").collect();
        let slot = u.pick(if texts.is_empty() { &titles } else { &texts })?;
        schema.set(program.steps[write].payload_mut()?, &slot.pointer, self.next_marked("plain", u).into());
        knowledge.append_call(&mut program, reader, Mode::Conform, u);
        self.probing = Some(write);
        Some(program)
    }

    fn next_marked(&mut self, text: &str, u: &mut Unstructured) -> String {
        self.serial += 1;
        marked(self.serial << 12 | u.int_in_range(0..=0xfff).unwrap_or(0), text)
    }

    fn plan_tests(&mut self, link: &Program, write: usize, knowledge: &Knowledge, u: &mut Unstructured) {
        let long = "lorem ".repeat(LONG_TEXT_WORDS);
        for text in AWKWARD_TEXTS.into_iter().chain([long.as_str()]) {
            let test = self.rewritten(link, write, text, u);
            self.tests.push_back(test);
        }
        let Some(writer) = link.steps[write].tool().and_then(|name| knowledge.catalog.tool(name)) else {
            return;
        };
        let read = &link.steps[link.steps.len() - 1];
        for deleter in knowledge
            .tools()
            .filter(|tool| tool.purpose() == Purpose::Delete && tool.nouns() == writer.nouns())
        {
            for attempt in 0..ATTEMPTS_PER_DELETER {
                let mut test = self.rewritten(link, write, "plain", u);
                match delete_what_is_read(deleter, read).filter(|_| attempt == 0) {
                    Some(delete) => drop(test.push(delete)),
                    None => knowledge.append_call(&mut test, deleter, Mode::Conform, u),
                }
                test.push(read.clone());
                self.tests.push_back(test);
            }
        }
    }

    /// The link with a new marker and text in its write.
    fn rewritten(&mut self, link: &Program, write: usize, text: &str, u: &mut Unstructured) -> Program {
        let (mut program, replacement) = (link.clone(), self.next_marked(text, u));
        for payload in program.steps[write].payload_mut().into_iter() {
            json::edit_strings(payload, &mut |old| {
                if marker_in(&Value::from(old.as_str())).is_some() {
                    old.clone_from(&replacement);
                }
            });
        }
        program
    }
}

/// A call to `deleter` with the reference that `read` goes by as its one required value.
fn delete_what_is_read(deleter: &Tool, read: &Step) -> Option<Step> {
    let payload = read.payload()?;
    let identifier = places(payload)
        .into_iter()
        .filter_map(|place| payload.pointer(&place))
        .find(|value| Directive::of(value).is_some())?;
    let schema = deleter.input();
    let mut arguments = schema.generate(&mut Unstructured::new(&[]), Mode::Conform, &mut ()).ok()?;
    let place = places(&arguments)
        .into_iter()
        .find(|place| arguments.pointer(place).is_some_and(|value| value.is_string() || value.is_number()))?;
    schema.set(&mut arguments, &place, identifier.clone());
    Some(Step::call(&deleter.name, arguments))
}
