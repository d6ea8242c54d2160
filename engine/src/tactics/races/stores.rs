//! Finds which tool shows what another one stores or counts. Each such pair is then raced, and tried across
//! sessions if its data is meant to be private.

use std::collections::BTreeMap;
use std::time::Duration;

use arbitrary::Unstructured;

use super::script::Recipe;
use super::{Backlog, at_once, open};
use super::{marks, numbers};
use crate::base::json;
use crate::lexicon::purpose::Purpose;
use crate::model::catalog::Tool;
use crate::model::program::{Action, Closing, Program, Step};
use crate::model::trace::Exchange;
use crate::schema::Mode;
use crate::search::{Knowledge, Proposal, Run, Tactic};

const READERS_PER_WRITER: usize = 10;
const SURVEYS_PER_PAIR: usize = 3;
/// A race is a matter of chance, so each is run more than once.
const HEATS: usize = 3;
/// A count is not raced if telling it from a clock would take longer.
const LONGEST_WAIT: Duration = Duration::from_secs(2);
const SHORTEST_WAIT: Duration = Duration::from_millis(30);

pub struct Stores {
    /// How many writes race, if any do.
    width: Option<usize>,
    tries_sessions: bool,
    /// The only writer, or across sessions the only writer or reader.
    target: Option<String>,
    writers: BTreeMap<String, Writer>,
    surveyed: Option<Pair>,
    found: Vec<(Pair, Link)>,
    backlog: Backlog,
}

struct Writer {
    /// The likeliest first.
    readers: Vec<String>,
    surveys: usize,
}

#[derive(Clone)]
struct Pair {
    writer: String,
    reader: String,
    recipe: Recipe,
    /// Ends in a call to the reader.
    reading: Program,
    is_first_survey: bool,
}

enum Link {
    /// The reader shows the writer's text.
    Text,
    /// A number of the reader's moves with each write, and a write and a read took this long.
    Count(Duration),
}

impl Tactic for Stores {
    fn propose(&mut self, knowledge: &Knowledge, u: &mut Unstructured) -> Option<Proposal> {
        self.surveyed = None;
        for (pair, link) in std::mem::take(&mut self.found) {
            self.plan(&pair, &link, knowledge, u);
        }
        loop {
            if let Some(program) = self.backlog.pop_front() {
                return Some(program.into());
            }
            let Some(pair) = self.next_pair(knowledge, u)? else { continue };
            if let Some(program) = pair.survey(knowledge, u) {
                self.surveyed = Some(pair);
                return Some(program.into());
            }
        }
    }

    fn observe(&mut self, _: &Knowledge, run: &Run) {
        let Some(pair) = self.surveyed.take().filter(|_| run.own) else { return };
        let [.., write, read, rewrite, reread, last_read] = &run.case.trace.exchanges[..] else { return };
        let shows = |mark: &String| {
            !json::mentions(&read.sent, mark) && read.reply().is_some_and(|reply| json::mentions(reply, mark))
        };
        if write.worked() && marks::find(&write.sent).iter().any(shows) {
            self.found.push((pair.clone(), Link::Text));
        }
        let all_worked = [write, read, rewrite, reread].into_iter().all(Exchange::worked);
        // A number that moves between two reads, with no write, is not counting the writes.
        let mut readings = numbers(read).into_iter().zip(numbers(reread)).zip(numbers(last_read));
        let has_moved = readings
            .any(|((before, after), later)| before != after && (after == later || pair.reads_itself()));
        if all_worked && has_moved && pair.is_first_survey {
            self.found.push((pair, Link::Count(rewrite.elapsed + reread.elapsed)));
        }
    }
}

impl Stores {
    pub fn new(width: Option<usize>, tries_sessions: bool, target: Option<String>) -> Self {
        let (writers, backlog) = (BTreeMap::new(), Backlog::new());
        Self { width, tries_sessions, target, writers, surveyed: None, found: Vec::new(), backlog }
    }

    /// `None` when there is nothing to survey, and `Some(None)` when this pair makes no program.
    fn next_pair(&mut self, knowledge: &Knowledge, u: &mut Unstructured) -> Option<Option<Pair>> {
        let surveys = |tool: &Tool| self.writers.get(&tool.name).map_or(0, |writer| writer.surveys);
        let is_due = |tool: &&Tool| {
            let writer = self.writers.get(&tool.name);
            writer.is_none_or(|writer| writer.surveys < writer.readers.len() * SURVEYS_PER_PAIR)
                && !knowledge.working(&tool.name).is_empty()
        };
        let tool = knowledge.tools().filter(is_due).min_by_key(|tool| surveys(tool))?;
        let writer = self.writers.entry(tool.name.clone()).or_insert_with(|| {
            let mut readers = likely_readers(knowledge, tool);
            if let Some(target) = self.target.as_ref().filter(|target| **target != tool.name) {
                readers.retain(|reader| reader == target && self.tries_sessions);
            }
            Writer { readers, surveys: 0 }
        });
        let turn = writer.surveys;
        writer.surveys += 1;
        let Some(attempt) = turn.checked_div(writer.readers.len()) else { return Some(None) };
        let reader = knowledge.catalog.tool(&writer.readers[turn % writer.readers.len()]);
        let recipe =
            Recipe::new(knowledge, tool, attempt, u).filter(|recipe| attempt == 0 || recipe.is_marked());
        Some(reader.zip(recipe).map(|(reader, recipe)| Pair {
            writer: tool.name.clone(),
            reader: reader.name.clone(),
            recipe,
            reading: example(knowledge, reader, attempt, u),
            is_first_survey: attempt == 0,
        }))
    }

    fn plan(&mut self, pair: &Pair, link: &Link, knowledge: &Knowledge, u: &mut Unstructured) {
        if self.tries_sessions && matches!(link, Link::Text) {
            self.backlog.extend(pair.across_sessions(knowledge, u));
        }
        let Some(width) = self.width else { return };
        for _ in 0..HEATS {
            self.backlog.extend(match link {
                Link::Text => pair.text_race(width, knowledge, u),
                Link::Count(round_trip) => pair.count_race(width, *round_trip, knowledge, u),
            });
        }
    }
}

/// The tools that may show what `writer` stores, itself included, as with a counter that returns its count. A
/// read-only tool has none.
fn likely_readers(knowledge: &Knowledge, writer: &Tool) -> Vec<String> {
    if writer.hint("readOnlyHint") == Some(true)
        || matches!(writer.purpose(), Purpose::Read | Purpose::Delete)
    {
        return Vec::new();
    }
    let nouns = writer.nouns();
    let may_read = |tool: &&Tool| match tool.purpose() {
        Purpose::Read => true,
        Purpose::Other => tool.name == writer.name || tool.hint("readOnlyHint").is_none(),
        Purpose::Write | Purpose::Delete => tool.name == writer.name,
    };
    let mut readers: Vec<&Tool> = knowledge.tools().filter(may_read).collect();
    readers.sort_by_cached_key(|tool| {
        let is_related = tool.nouns().iter().any(|noun| nouns.contains(noun));
        let needs = tool.input_schema()["required"].as_array().map_or(0, Vec::len);
        (tool.purpose() != Purpose::Read && tool.name != writer.name, !is_related, needs)
    });
    readers.into_iter().take(READERS_PER_WRITER).map(|tool| tool.name.clone()).collect()
}

/// A call to the tool, which need not have worked: it may be waiting for something to read.
fn example(knowledge: &Knowledge, tool: &Tool, attempt: usize, u: &mut Unstructured) -> Program {
    let working = knowledge.working(&tool.name).get(attempt).cloned();
    working.unwrap_or_else(|| knowledge.fresh_call(tool, Mode::Conform, u))
}

impl Pair {
    fn survey(&self, knowledge: &Knowledge, u: &mut Unstructured) -> Option<Program> {
        let mut script = self.recipe.begin(knowledge, u)?;
        let write = script.program.push(script.call(0));
        let read = if self.reads_itself() { script.call(0) } else { script.about(write, &self.reading)? };
        script.program.steps.extend([read.clone(), script.call(0), read.clone(), read]);
        Some(script.program)
    }

    fn reads_itself(&self) -> bool {
        self.writer == self.reader
    }

    /// One write, many at once, one more, and then a look for each.
    fn text_race(&self, width: usize, knowledge: &Knowledge, u: &mut Unstructured) -> Option<Program> {
        let mut script = self.recipe.begin(knowledge, u)?;
        let first = script.program.push(script.call(0));
        script.program.steps.extend(at_once((1..=width).map(|number| script.call(number))));
        let last = script.program.push(script.call(width + 1));
        let mut reads: Vec<Step> =
            (first..=last).map(|write| script.about(write, &self.reading)).collect::<Option<_>>()?;
        reads.dedup();
        script.program.steps.extend(reads);
        Some(script.program)
    }

    fn count_race(
        &self,
        width: usize,
        round_trip: Duration,
        knowledge: &Knowledge,
        u: &mut Unstructured,
    ) -> Option<Program> {
        let mut script = self.recipe.begin(knowledge, u)?;
        let start = script.program.push(script.call(0));
        let read = if self.reads_itself() { None } else { Some(script.about(start, &self.reading)?) };
        count_race(script.program, read, width, round_trip)
    }

    /// One session writes and reads. Another looks, writes, deletes and leaves. The first reads again.
    fn across_sessions(&self, knowledge: &Knowledge, u: &mut Unstructured) -> Option<Program> {
        let (writer, reader) = (knowledge.catalog.tool(&self.writer)?, knowledge.catalog.tool(&self.reader)?);
        let tenancy = &knowledge.target.tenancy;
        let mut arrival = open(None);
        arrival.http.other_user = tenancy.has_other_user && knowledge.transport.has_headers;
        if !arrival.http.other_user {
            tenancy.reason_for_privacy(writer, reader)?;
        }
        let mut script = self.recipe.begin(knowledge, u)?;
        let write = script.program.push(script.call(0));
        let read = script.about(write, &self.reading)?;
        let is_related = |tool: &&Tool| tool.purpose() == Purpose::Delete && tool.nouns() == writer.nouns();
        let deleter = knowledge.tools().find(is_related);
        let delete = deleter.and_then(|tool| script.about(write, &example(knowledge, tool, 0, u)));
        let departure = Action::Close { close: Closing::Politely }.into();
        let visit = [arrival, read.clone(), script.call(1)].into_iter().chain(delete).chain([departure]);
        script.program.steps.extend([read.clone(), read.clone()]);
        script.program.steps.extend(visit.map(|step| step.in_session(1)));
        script.program.push(read);
        Some(script.program)
    }
}

/// Repeats the program's last call: in turn, with a wait, many at once, and twice more. `read` follows each time.
pub fn count_race(
    mut program: Program,
    read: Option<Step>,
    width: usize,
    round_trip: Duration,
) -> Option<Program> {
    // Rounded to a multiple of `SHORTEST_WAIT`, so that jitter does not change a seeded run.
    let pause = SHORTEST_WAIT * (1 + (round_trip * 4).div_duration_f64(SHORTEST_WAIT) as u32);
    let call = program.steps.last().filter(|_| pause <= LONGEST_WAIT)?.clone();
    let alone = || vec![call.clone()];
    let after_pause = vec![Step::wait(pause.as_millis() as u64), call.clone()];
    for writes in
        [Vec::new(), alone(), alone(), after_pause, at_once(vec![call.clone(); width]), alone(), alone()]
    {
        program.steps.extend(writes.into_iter().chain(read.clone()));
    }
    Some(program)
}
