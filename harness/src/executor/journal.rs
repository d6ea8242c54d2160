//! What the server has been sent since it was fresh, since a bug may need state from earlier programs.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use wallfacer_engine::model::effect::Effect;
use wallfacer_engine::model::program::Program;
use wallfacer_engine::model::trace::Trace;
use wallfacer_engine::triage::History;

/// A restart costs as much as a thousand calls, so it is rare. On a server that changes files the first
/// comes sooner, since early calls are the likeliest to wreck the files that later calls need.
const FIRST_RESTART_STEPS: usize = 4000;
const MAX_STEPS: usize = 32_000;
const MAX_BYTES: usize = 16 << 20;
/// A quick server fills the journal in seconds. Until it has worked this long, the oldest programs are
/// forgotten instead.
const SHORTEST_LIFE: Duration = Duration::from_secs(60);
/// The pace is measured over this many steps.
const STRETCH: usize = 500;
/// State has slowed the server when a stretch has lost this much time against its best.
const LOST_TIME: Duration = Duration::from_millis(1500);

#[derive(Default)]
pub struct Journal {
    /// Encoded, since that takes a tenth of the memory. Each has its number of steps.
    programs: VecDeque<(Box<[u8]>, usize)>,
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
    stretch: Vec<Duration>,
    best_pace: Option<Duration>,
    lost_time: Duration,
}

impl Journal {
    pub fn record(&mut self, program: &Program, trace: &Trace) {
        while self.is_full()
            && let Some((oldest, steps)) = self.programs.pop_front()
        {
            (self.steps, self.bytes) = (self.steps - steps, self.bytes - oldest.len());
            self.forgotten += 1;
        }
        if program.opens_lasting_session() {
            self.opener = Some((program.clone(), self.forgotten + self.programs.len()));
        }
        self.until_last_end = self.first_end.get_or_insert_with(Instant::now).elapsed();
        let encoded = program.encode();
        self.steps += program.steps.len();
        self.bytes += encoded.len();
        self.programs.push_back((encoded.as_slice().into(), program.steps.len()));
        let mut effects = trace.exchanges.iter().flat_map(|exchange| &exchange.effects);
        self.has_changed_files |=
            effects.any(|effect| matches!(effect, Effect::Changed { .. } | Effect::Stored { .. }));
        // A call that overlaps others has also waited for them.
        let awaited = program.steps.iter().zip(&trace.exchanges).filter(|(step, _)| !step.parallel);
        self.worked += awaited.map(|(_, exchange)| exchange.elapsed).sum::<Duration>();
        if program.has_parallel_steps() {
            return;
        }
        self.stretch.extend(
            trace.exchanges.iter().filter(|exchange| exchange.succeeded()).map(|exchange| exchange.elapsed),
        );
        if self.stretch.len() >= STRETCH {
            // The median, so that neither a slow tool nor a busy moment looks like a slowdown.
            let pace = *self.stretch.select_nth_unstable(STRETCH / 2).1;
            let best = *self.best_pace.insert(self.best_pace.map_or(pace, |best| best.min(pace)));
            self.lost_time += pace.saturating_sub(best * 3 / 2) * STRETCH as u32;
            self.stretch.clear();
        }
    }

    fn is_full(&self) -> bool {
        self.steps >= MAX_STEPS || self.bytes >= MAX_BYTES
    }

    pub fn is_due_for_restart(&self) -> bool {
        (self.lives == 0 && self.has_changed_files && self.steps >= FIRST_RESTART_STEPS)
            || (self.is_full() && (self.keeps_whole || self.worked >= SHORTEST_LIFE))
            || self.lost_time >= LOST_TIME
    }

    pub fn keep_whole(&mut self) {
        self.keeps_whole = true;
    }

    pub fn is_empty(&self) -> bool {
        self.programs.is_empty()
    }

    pub fn clear(&mut self) {
        self.take();
        self.lives += 1;
    }

    pub fn take(&mut self) -> Self {
        let empty = Self { lives: self.lives, keeps_whole: self.keeps_whole, ..Self::default() };
        std::mem::replace(self, empty)
    }
}

impl History for Journal {
    fn has_forgotten(&self) -> bool {
        self.forgotten > 0 && !self.keeps_whole
    }

    fn span(&self) -> Duration {
        self.worked.max(self.until_last_end)
    }

    /// After the session's opening, after a few more programs, and after all of them.
    fn endings(&self) -> Box<dyn Iterator<Item = Program> + '_> {
        let total = self.programs.len();
        let opener_before = move |length: usize| {
            let (opener, position) = self.opener.as_ref()?;
            (*position < self.forgotten + total - length).then_some(opener)
        };
        let mut lengths = vec![1, 3, 64, total];
        lengths.retain(|length| {
            *length == total || (*length < total && (*length > 1 || opener_before(1).is_some()))
        });
        lengths.dedup();
        Box::new(lengths.into_iter().filter(move |_| total > 1).map(move |length| {
            let latest = self.programs.range(total - length..);
            let latest = latest.filter_map(|(encoded, _)| Program::parse(encoded).ok());
            Program::concatenate(
                &opener_before(length).cloned().into_iter().chain(latest).collect::<Vec<_>>(),
            )
        }))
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
        let trace = Trace { exchanges: vec![exchange], exit: None };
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

    #[test]
    fn a_server_that_state_has_slowed_is_due_for_a_restart() {
        let mut journal = Journal::default();
        record_calls(&mut journal, 1500, 2);
        assert!(!journal.is_due_for_restart());
        record_calls(&mut journal, 500, 8);
        assert!(journal.is_due_for_restart());
    }
}
