//! When the server must be restarted, and what its starts cost.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use crate::world::Start;

/// A call that never ends may leave a thread spinning.
const SILENCES_BEFORE_RESTART: u32 = 3;
/// A new process is slow at first, so even an instant restart costs about this much.
const WARMING_UP: Duration = Duration::from_millis(300);
const PATIENCE_PER_SLOWDOWN: Duration = Duration::from_millis(50);
/// A run that counts calls must go the same way on a busy machine, so only a gross slowdown ends its server.
const GROSS_LOSS: Duration = Duration::from_secs(3);

#[derive(Default)]
pub struct Lifetime {
    /// The server is dead, stuck or slowed by its state, and the next program gets a new one.
    needs_restart: bool,
    /// Calls that this process never answered.
    silences: u32,
    first_start: Duration,
    /// How a server starts unless a plain start is asked for. Quick once the server is surveyed, here or by another executor.
    usual_start: Start,
    wants_plain_start: bool,
    /// How the processes since the last restart were started.
    current_start: Start,
    /// What the last quick restart took with its handshake, and whether one is under way.
    quick_restart: Option<Duration>,
    is_restarting_quickly: bool,
    /// Time spent starting processes and sessions since [`Self::take_overhead`].
    overhead: Duration,
    /// All the time that starts have taken.
    starting: Duration,
    goes_by_the_clock: bool,
    /// The restarts that a slowed server has caused.
    slowdowns: u32,
    cancelled: Arc<AtomicBool>,
    cancelled_at: Option<Instant>,
}

impl Lifetime {
    pub fn needs_restart(&self) -> bool {
        self.needs_restart
    }

    /// The next program gets a new server.
    pub fn end(&mut self) {
        self.needs_restart = true;
    }

    pub fn cancel_on(&mut self, flag: Arc<AtomicBool>) {
        self.cancelled = flag;
    }

    pub fn cancel_at(&mut self, time: Option<Instant>) -> Option<Instant> {
        std::mem::replace(&mut self.cancelled_at, time)
    }

    /// By the user, by the clock, or by whoever started this executor beside its own.
    pub fn is_cancelled(&self) -> bool {
        crate::interrupt::requested()
            || self.cancelled.load(Ordering::Relaxed)
            || self.cancelled_at.is_some_and(|time| Instant::now() >= time)
    }

    pub fn end_if(&mut self, condition: bool) {
        self.needs_restart |= condition;
    }

    pub fn go_by_the_clock(&mut self) {
        self.goes_by_the_clock = true;
    }

    /// Ends a server that has lost more time than a restart costs. The cause may not be its state, and some bugs need an
    /// old process, so each such restart makes the next one come later.
    pub fn end_if_slowed(&mut self, lost: Duration) {
        let cost = self.cost_of_a_restart() + WARMING_UP + self.slowdowns * PATIENCE_PER_SLOWDOWN;
        if lost >= if self.goes_by_the_clock { cost } else { cost.max(GROSS_LOSS) } {
            self.slowdowns += 1;
            self.end();
        }
    }

    fn cost_of_a_restart(&self) -> Duration {
        self.quick_restart.unwrap_or(self.first_start)
    }

    pub fn note_silence(&mut self) {
        self.silences += 1;
    }

    pub fn end_if_often_silent(&mut self) {
        self.end_if(self.silences >= SILENCES_BEFORE_RESTART);
    }

    /// The running process counts as started quickly, so that triage does not take the survey's for a fresh one.
    pub fn allow_quick_starts(&mut self) {
        (self.usual_start, self.current_start) = (Start::Quick, Start::Quick);
    }

    /// For a server that has not started yet. Its first start is plain, and shows how quick ones can be made.
    pub fn allow_quick_starts_after_the_first(&mut self) {
        self.usual_start = Start::Quick;
    }

    /// Holds for every restart until [`Self::note_program`].
    pub fn ask_for_plain_start(&mut self) {
        self.wants_plain_start = true;
        self.end_if(self.current_start != Start::Plain);
    }

    pub fn note_program(&mut self) {
        self.wants_plain_start = false;
    }

    pub fn next_start(&self) -> Start {
        if self.wants_plain_start { Start::Plain } else { self.usual_start }
    }

    pub fn has_started_quickly(&self) -> bool {
        self.current_start == Start::Quick
    }

    pub fn note_restart(&mut self, took: Duration) {
        self.current_start = self.next_start();
        self.is_restarting_quickly = self.has_started_quickly();
        (self.needs_restart, self.silences) = (false, 0);
        self.charge(took);
    }

    pub fn first_start(&self) -> Duration {
        self.first_start
    }

    pub fn note_first_start(&mut self, took: Duration) {
        self.first_start = took;
    }

    pub fn charge(&mut self, overhead: Duration) {
        self.overhead += overhead;
        self.note_start(overhead);
    }

    /// For a start that a step asked for, which is no overhead.
    pub fn note_start(&mut self, took: Duration) {
        self.starting += took;
    }

    pub fn time_starting(&self) -> Duration {
        self.starting
    }

    /// What the last program cost beyond its steps. A start counts only if the program asked for it, or if it
    /// leaves the server in need of one.
    pub fn take_overhead(&mut self, asked_for_a_start: bool) -> Duration {
        let spent_on_starts = std::mem::take(&mut self.overhead);
        if std::mem::take(&mut self.is_restarting_quickly) {
            self.quick_restart = Some(spent_on_starts);
        }
        let owed = if self.needs_restart { self.cost_of_a_restart() } else { Duration::ZERO };
        owed + if asked_for_a_start { spent_on_starts } else { Duration::ZERO }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_crash_is_charged_what_a_restart_has_come_to_cost() {
        let (mut lifetime, milliseconds) = (Lifetime::default(), Duration::from_millis);
        lifetime.note_first_start(milliseconds(900));
        lifetime.allow_quick_starts();
        lifetime.end();
        assert_eq!(lifetime.take_overhead(false), milliseconds(900));
        lifetime.note_restart(milliseconds(10));
        lifetime.charge(milliseconds(40));
        lifetime.end();
        assert_eq!(lifetime.take_overhead(false), milliseconds(50));
    }
}
