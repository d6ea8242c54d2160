//! Decides when and where the tasks of triage run: on lanes beside the search, or else on the search's own server.

use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::Result;
use wallfacer_engine::model::violation::Violation;
use wallfacer_engine::triage::{Docket, MOST_TOGETHER, Reduction, Suspect, Task};

use super::lane::{Finished, Lane};
use super::{Found, Runner};
use crate::interrupt;

/// Each keeps a history. With more, the search waits for triage.
const MOST_WAITING: usize = 128;
/// Without lanes, a suspect waits for others to share its server for no more than this many calls.
const LONGEST_WAIT: u64 = 2000;
const POLL: Duration = Duration::from_millis(5);
const LAST_WORDS: Duration = Duration::from_millis(200);

#[derive(Default)]
pub(super) struct Backlog {
    pub docket: Docket,
    /// Empty where triage borrows the search's server.
    pub lanes: Vec<Lane>,
    /// Their calls still count, and the search does not wait for their servers to end.
    pub retired: Vec<Lane>,
    /// The count of calls when the docket was last without suspects.
    clear_at: u64,
}

impl Backlog {
    /// Those that wait, and those that a lane is working on.
    pub fn suspects(&self) -> impl Iterator<Item = &Suspect> {
        let in_hand = self.lanes.iter().filter_map(|lane| lane.task.as_deref()).flat_map(Task::suspects);
        in_hand.chain(self.docket.suspects())
    }

    pub fn holds(&self, violation: &Violation) -> bool {
        self.suspects().any(|suspect| suspect.stands_for(violation))
    }

    fn is_busy(&self) -> bool {
        self.lanes.iter().any(|lane| lane.task.is_some())
    }

    pub fn admits(&self, suspect: &Suspect) -> bool {
        self.docket.can_share(suspect)
            || (!self.lanes.is_empty() && self.docket.suspects().len() < MOST_WAITING)
    }
}

impl Runner {
    /// Takes in what triage has finished, and gives it more. It comes between two programs.
    pub(super) fn tend_backlog(&mut self) -> Result<Vec<Found>> {
        let mut findings = self.tend_lanes();
        let waiting = self.backlog.docket.suspects().len();
        if waiting == 0 {
            self.backlog.clear_at = self.calls();
        }
        if self.backlog.lanes.is_empty() {
            let is_due = waiting >= MOST_TOGETHER || self.calls() >= self.backlog.clear_at + LONGEST_WAIT;
            // The search waits for these, so a reduction gets its later rounds only once the search is over.
            while let Some(task) = self.next_task(|_| is_due, |reduction| reduction.rounds == 0) {
                findings.extend(self.work_here(task, None)?);
            }
        }
        Ok(findings)
    }

    /// Once the search is over, its server joins in. Returns when all is done or the time is up.
    pub(super) fn clear_backlog(&mut self) -> Result<()> {
        self.executor.cancel_at(None);
        let outcome = self.work_off_backlog();
        if interrupt::is_time_up() {
            // A lane that is cut off may still hand over what it has got.
            let patience = Instant::now() + LAST_WORDS;
            while self.backlog.is_busy() && Instant::now() < patience {
                std::thread::sleep(POLL);
                self.tend_lanes();
            }
            self.report_unseen_crashes();
        }
        outcome
    }

    fn work_off_backlog(&mut self) -> Result<()> {
        loop {
            self.tend_lanes();
            if interrupt::requested() {
                return Ok(());
            } else if let Some(task) = self.next_task(|_| true, |_| true) {
                self.work_here(task, None)?;
            } else if self.backlog.is_busy() {
                std::thread::sleep(POLL);
                self.budget.charge_triage(POLL, Duration::ZERO, 0);
            } else {
                return Ok(());
            }
        }
    }

    fn next_task(
        &mut self,
        takes_suspect: impl Fn(&Violation) -> bool,
        takes_reduction: impl Fn(&Reduction) -> bool,
    ) -> Option<Task> {
        let (docket, budget) = (&mut self.backlog.docket, &self.budget);
        (docket.next_suspects(&self.book, takes_suspect)).or_else(|| {
            docket.next_reduction(|reduction| takes_reduction(reduction) && budget.has_time_to_reduce())
        })
    }

    fn tend_lanes(&mut self) -> Vec<Found> {
        let (mut lanes, mut findings) = (std::mem::take(&mut self.backlog.lanes), Vec::new());
        let mut has_failed = false;
        for lane in &mut lanes {
            match lane.listen(self) {
                Ok(Some(Finished { task, rulings, gave_way })) => {
                    findings.extend(self.take_rulings(&task, rulings, gave_way));
                }
                Ok(None) => {}
                Err(_) => has_failed |= !interrupt::requested(),
            }
            // Once the search is over, its own server is quicker to have than a new world.
            if lane.is_free()
                && (lane.has_a_server() || !self.is_done())
                && !has_failed
                && !interrupt::requested()
                && let Some(task) =
                    self.next_task(|it| lane.takes(it), |it| lane.takes(&it.confirmed.violation))
            {
                self.announce(&task);
                lane.begin(task, self);
            }
            if self.backlog.docket.suspects().iter().any(|it| lane.takes(&it.violation)) && !self.is_done() {
                lane.make_room(self);
            }
        }
        if has_failed {
            // The search's server takes over. If the fault is the server's, it shows there too.
            for lane in &mut lanes {
                lane.cancel();
                lane.task
                    .take()
                    .into_iter()
                    .for_each(|task| self.backlog.docket.add(Arc::unwrap_or_clone(task)));
            }
            self.backlog.retired = std::mem::take(&mut lanes);
        }
        self.backlog.lanes = lanes;
        findings
    }
}
