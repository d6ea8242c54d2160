//! What the server has been sent since it was fresh, since a bug may need state from earlier programs.

use std::collections::{BTreeSet, VecDeque};
use std::sync::Arc;
use std::time::{Duration, Instant};

use wallfacer_engine::model::effect::Effect;
use wallfacer_engine::model::program::Program;
use wallfacer_engine::model::trace::Trace;
use wallfacer_engine::triage::{History, things_touched};

/// A restart costs as much as a thousand calls, so it is rare. On a server that changes files the first
/// comes sooner, since early calls are the likeliest to wreck the files that later calls need.
const FIRST_RESTART_STEPS: usize = 4000;
const MAX_STEPS: usize = 32_000;
const MAX_BYTES: usize = 16 << 20;
/// A quick server fills the journal in seconds. Until it has worked this long, the oldest programs are
/// forgotten instead.
const SHORTEST_LIFE: Duration = Duration::from_secs(60);
/// So many of the latest programs are tried first, and then so many related steps from each end.
const RECENT: usize = 64;
const LONGEST_NAME: usize = 255;

struct Entry {
    /// A tenth of the memory that the program takes.
    encoded: Box<[u8]>,
    steps: usize,
    /// The files, tables and values of the steps that changed a file or table.
    written: Vec<String>,
}

#[derive(Clone, Default)]
pub struct Journal {
    programs: VecDeque<Arc<Entry>>,
    /// What the suspect program has touched, in a copy that is made for it.
    suspected: BTreeSet<String>,
    forgotten: usize,
    /// The last program that gave session 0 other settings, and how many came before it.
    opener: Option<(Program, usize)>,
    steps: usize,
    bytes: usize,
    lives: u32,
    keeps_whole: bool,
    has_changed_files: bool,
    worked: Duration,
    /// When the first program ended, and how much later the last one did.
    first_end: Option<Instant>,
    until_last_end: Duration,
}

impl Journal {
    pub fn record(&mut self, program: &Program, trace: &Trace) {
        while self.is_full()
            && let Some(oldest) = self.programs.pop_front()
        {
            (self.steps, self.bytes) = (self.steps - oldest.steps, self.bytes - oldest.encoded.len());
            self.forgotten += 1;
        }
        if program.opens_lasting_session() {
            self.opener = Some((program.clone(), self.forgotten + self.programs.len()));
        }
        self.until_last_end = self.first_end.get_or_insert_with(Instant::now).elapsed();
        let encoded = program.encode();
        self.steps += program.steps.len();
        self.bytes += encoded.len();
        let is_a_change = |effect: &Effect| matches!(effect, Effect::Changed { .. } | Effect::Stored { .. });
        let writes = trace.exchanges.iter().filter(|exchange| exchange.effects.iter().any(is_a_change));
        let written: Vec<_> = writes.flat_map(things_touched).filter(|it| it.len() <= LONGEST_NAME).collect();
        self.has_changed_files |= !written.is_empty();
        let entry = Entry { encoded: encoded.as_slice().into(), steps: program.steps.len(), written };
        self.programs.push_back(Arc::new(entry));
        // A call that overlaps others has also waited for them.
        let awaited = program.steps.iter().zip(&trace.exchanges).filter(|(step, _)| !step.parallel);
        self.worked += awaited.map(|(_, exchange)| exchange.elapsed).sum::<Duration>();
    }

    fn is_full(&self) -> bool {
        self.steps >= MAX_STEPS || self.bytes >= MAX_BYTES
    }

    pub fn is_due_for_restart(&self) -> bool {
        (self.lives == 0 && self.has_changed_files && self.steps >= FIRST_RESTART_STEPS)
            || (self.is_full() && (self.keeps_whole || self.worked >= SHORTEST_LIFE))
    }

    pub fn keep_whole(&mut self) {
        self.keeps_whole = true;
    }

    pub fn has_changed_files(&self) -> bool {
        self.has_changed_files
    }

    pub fn is_empty(&self) -> bool {
        self.programs.is_empty()
    }

    pub fn clear(&mut self) {
        *self = Self { lives: self.lives + 1, keeps_whole: self.keeps_whole, ..Self::default() };
    }

    /// A copy for triage, whose suspect is the latest program and has this trace.
    pub fn history(&self, suspect: &Trace) -> Self {
        Self { suspected: suspect.exchanges.iter().flat_map(things_touched).collect(), ..self.clone() }
    }

    /// The positions of the suspect and of the programs that name or wrote what it touched: the first few and the last.
    fn related(&self) -> Vec<usize> {
        let names = self.suspected.iter().filter(|name| name.len() <= LONGEST_NAME).take(RECENT);
        let endings: Vec<String> = names.map(|name| format!("{name}\"")).collect();
        let is_related = |position: &usize| {
            let Entry { encoded, written, .. } = &*self.programs[*position];
            position + 1 == self.programs.len()
                || written.iter().any(|thing| self.suspected.contains(thing))
                || endings.iter().any(|ending| memchr::memmem::find(encoded, ending.as_bytes()).is_some())
        };
        let related = || (0..self.programs.len()).filter(is_related);
        let few = || {
            let mut steps = 0;
            move |position: &usize| {
                let has_room = steps < RECENT;
                steps += self.programs[*position].steps;
                has_room
            }
        };
        let ends: BTreeSet<_> =
            related().take_while(few()).chain(related().rev().take_while(few())).collect();
        ends.into_iter().collect()
    }

    /// The programs at these positions as one, after the session's opening.
    fn joined(&self, positions: &[usize]) -> Program {
        let parse = |position: &usize| Program::parse(&self.programs[*position].encoded).ok();
        let opener = self.opener.as_ref().filter(|(_, opened_at)| *opened_at < self.forgotten + positions[0]);
        let programs =
            opener.map(|(opener, _)| opener.clone()).into_iter().chain(positions.iter().filter_map(parse));
        Program::concatenate(&programs.collect::<Vec<_>>())
    }
}

impl History for Journal {
    fn has_forgotten(&self) -> bool {
        self.forgotten > 0 && !self.keeps_whole
    }

    fn span(&self) -> Duration {
        self.worked.max(self.until_last_end)
    }

    /// After the session's opening, after a few more programs, after the related ones, and after all of them.
    fn endings(&self) -> Box<dyn Iterator<Item = Program> + '_> {
        let total = self.programs.len();
        if total <= 1 {
            return Box::new(std::iter::empty());
        }
        let was_opened =
            self.opener.as_ref().is_some_and(|(_, opened_at)| opened_at + 1 < self.forgotten + total);
        // A batch is one program of many steps.
        let recent = self.programs.iter().rev().take(RECENT).scan(0, |steps, entry| {
            *steps += entry.steps;
            (*steps <= 4 * RECENT).then_some(())
        });
        let mut lengths = vec![1, 3, recent.count().max(3)];
        lengths.dedup();
        let lengths =
            lengths.into_iter().filter(move |length| *length < total && (*length > 1 || was_opened));
        let related = std::iter::once_with(|| self.related());
        let choices = (lengths.map(move |length| (total - length..total).collect::<Vec<_>>()))
            .chain(related.filter(move |related| related[0] + RECENT < total && 2 * related.len() < total))
            .chain([(0..total).collect()]);
        Box::new(choices.map(|positions| self.joined(&positions)))
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;
    use wallfacer_engine::model::program::{Action, Client, Step};
    use wallfacer_engine::model::trace::{Exchange, Outcome};

    use super::*;

    fn record_calls(journal: &mut Journal, count: usize, milliseconds: u64) {
        let exchange = Exchange {
            outcome: Outcome::Result(json!({})),
            elapsed: Duration::from_millis(milliseconds),
            ..Exchange::default()
        };
        let trace = Trace { exchanges: vec![exchange], ..Trace::default() };
        (0..count).for_each(|_| journal.record(&Step::call("a", json!({})).into(), &trace));
    }

    #[test]
    fn histories_grow_and_keep_the_opening() {
        let mut journal = Journal::default();
        journal.record(&Step::from(Action::Open { client: Client::default() }).into(), &Trace::default());
        record_calls(&mut journal, 100, 1);
        assert_eq!(journal.endings().map(|program| program.steps.len()).collect::<Vec<_>>(), [2, 4, 65, 101]);
    }

    #[test]
    fn the_programs_that_name_what_the_suspect_names_are_tried_before_all() {
        let mut journal = Journal::default();
        let (make, read) = [("make", "notes/n1"), ("read", "n1")]
            .map(|(tool, id)| Step::call(tool, json!({"id": id})))
            .into();
        journal.record(&make.clone().into(), &Trace::default());
        record_calls(&mut journal, 500, 1);
        journal.record(&read.clone().into(), &Trace::default());
        let exchange = Exchange { sent: json!({"id": "n1"}), ..Exchange::default() };
        let history = journal.history(&Trace { exchanges: vec![exchange], ..Trace::default() });
        let endings: Vec<_> = history.endings().collect();
        assert_eq!((&endings[2].steps, endings[3].steps.len()), (&vec![make, read], 502));
    }

    #[test]
    fn a_quick_server_outlives_a_full_journal_unless_that_is_to_be_whole() {
        let mut journal = Journal::default();
        journal.record(&Step::from(Action::Open { client: Client::default() }).into(), &Trace::default());
        record_calls(&mut journal, MAX_STEPS + 10, 0);
        assert!(journal.has_forgotten() && !journal.is_due_for_restart());
        assert_eq!(journal.programs.len(), MAX_STEPS);
        assert!(matches!(journal.endings().next().unwrap().steps[0].action, Action::Open { .. }));
        journal.keep_whole();
        assert!(journal.is_due_for_restart());
    }
}
