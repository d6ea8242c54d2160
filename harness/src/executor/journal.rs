//! What the server has been sent since it was fresh, since a bug may need state from earlier programs.

use std::time::Duration;

use wallfacer_engine::program::{Action, Program};
use wallfacer_engine::trace::Trace;

/// A restart costs as much as a thousand calls, so it is rare. The first comes sooner, since early calls are
/// the likeliest to wreck the files that later ones need.
const FIRST_RESTART_STEPS: usize = 4000;
const MAX_STEPS: usize = 32_000;
const MAX_BYTES: usize = 16 << 20;
/// The pace is measured over this many steps.
const STRETCH: usize = 500;
/// State has slowed the server when a stretch has lost this much time against its best.
const LOST_TIME: Duration = Duration::from_millis(1500);

#[derive(Default)]
pub struct Journal {
    /// Encoded, since that takes a tenth of the memory.
    programs: Vec<Box<[u8]>>,
    /// The last program that gave session 0 other settings.
    opener: Option<usize>,
    steps: usize,
    bytes: usize,
    lives: u32,
    stretch: Vec<Duration>,
    best_pace: Option<Duration>,
    lost_time: Duration,
}

impl Journal {
    pub fn record(&mut self, program: &Program, trace: &Trace) {
        // A server that is not ours never restarts, so its oldest history has to go.
        if self.steps > 2 * MAX_STEPS || self.bytes > 2 * MAX_BYTES {
            self.clear();
        }
        if program.steps.iter().any(|step| step.session == 0 && matches!(step.action, Action::Open { .. })) {
            self.opener = Some(self.programs.len());
        }
        let encoded = program.encode();
        self.steps += program.steps.len();
        self.bytes += encoded.len();
        self.programs.push(encoded.into());
        self.stretch.extend(
            trace.exchanges.iter().filter(|exchange| exchange.succeeded()).map(|exchange| exchange.elapsed),
        );
        if self.stretch.len() >= STRETCH {
            // The median, so that neither a slow tool nor a busy moment looks like wear.
            let pace = *self.stretch.select_nth_unstable(STRETCH / 2).1;
            let best = *self.best_pace.insert(self.best_pace.map_or(pace, |best| best.min(pace)));
            self.lost_time += pace.saturating_sub(best * 3 / 2) * STRETCH as u32;
            self.stretch.clear();
        }
    }

    pub fn is_due_for_restart(&self) -> bool {
        let limit = if self.lives == 0 { FIRST_RESTART_STEPS } else { MAX_STEPS };
        self.steps >= limit || self.bytes >= MAX_BYTES || self.lost_time >= LOST_TIME
    }

    pub fn is_empty(&self) -> bool {
        self.programs.is_empty()
    }

    pub fn clear(&mut self) {
        *self = Self { lives: self.lives + 1, ..Self::default() };
    }

    pub fn take(&mut self) -> Self {
        let empty = Self { lives: self.lives, ..Self::default() };
        std::mem::replace(self, empty)
    }

    /// Ever longer programs that end in the last one: after the session's opening, after a few more, after all.
    pub fn histories(&self) -> impl Iterator<Item = Program> {
        let total = self.programs.len();
        let mut lengths = vec![1, 3, 64, total];
        lengths.retain(|length| {
            *length == total
                || (*length < total && (*length > 1 || self.opener.is_some_and(|opener| opener + 1 < total)))
        });
        lengths.dedup();
        lengths.into_iter().filter(move |_| total > 1).map(move |length| {
            let opener = self.opener.filter(|opener| *opener < total - length);
            let programs = opener
                .into_iter()
                .chain(total - length..total)
                .filter_map(|index| Program::parse(&self.programs[index]).ok());
            Program::concatenate(&programs.collect::<Vec<_>>())
        })
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;
    use wallfacer_engine::program::{Client, Step};
    use wallfacer_engine::trace::{Exchange, Outcome};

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
        assert_eq!(
            journal.histories().map(|program| program.steps.len()).collect::<Vec<_>>(),
            [2, 4, 65, 101]
        );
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
