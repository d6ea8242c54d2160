//! Deadlines, and the liveness requests that tell a dropped call from a stuck server.

use std::time::{Duration, Instant};

use serde_json::Value;
use wallfacer_engine::model::program::{Action, Session, Step};
use wallfacer_engine::model::revision::Revision;
use wallfacer_engine::model::trace::Outcome;

use super::deadlines::BRIEF_DEADLINE;
use super::execution::{Execution, Pending};

/// A server whose event loop has died may only exit once its reading thread gets another line.
const FIRST_NUDGE: Duration = Duration::from_millis(250);
/// How often a long wait checks for an exit or a Ctrl-C.
pub const GLANCE: Duration = Duration::from_millis(100);

impl Execution<'_> {
    /// Handles what arrives until `done` holds or the time is up. Returns whether it held.
    pub fn listen_until(&mut self, mut deadline: Instant, done: impl Fn(&Self) -> bool) -> bool {
        loop {
            if done(self) {
                return true;
            }
            let delay = self.executor.server.transport().take_delay();
            deadline += delay;
            self.pending.iter_mut().for_each(|pending| pending.sent_at += delay);
            let now = Instant::now();
            if self.is_over() || now >= deadline {
                return false;
            }
            let wake = self.poll_tasks(now).map_or(deadline, |poll| poll.min(deadline));
            match self.executor.server.transport().receive(wake.min(now + GLANCE)) {
                Some((session, incoming)) => self.take_in(session, incoming),
                None => self
                    .executor
                    .sessions
                    .keys()
                    .copied()
                    .chain([0])
                    .collect::<Vec<_>>()
                    .into_iter()
                    .for_each(|session| {
                        self.notice_exit(session, Duration::ZERO);
                    }),
            }
        }
    }

    fn next_deadline(&self) -> Option<(Instant, Session)> {
        self.pending.iter().filter_map(|pending| Some((pending.deadline()?, pending.session))).min()
    }

    pub fn await_replies(&mut self) {
        let mut nudge_after = FIRST_NUDGE;
        while let Some((deadline, session)) = self.next_deadline().filter(|_| !self.is_over()) {
            let now = Instant::now();
            if now >= deadline {
                if !self.leave_late_tasks(now) {
                    self.time_out(session, now);
                }
                continue;
            }
            let may_nudge = self.executor.server.capabilities().is_one_stream
                && self.executor.sessions.get(&session).is_some_and(|open| open.revision.is_some());
            let wake = if may_nudge { deadline.min(now + nudge_after) } else { deadline };
            if !self.listen_until(wake, |execution| execution.next_deadline().is_none())
                && wake < deadline
                && !self.is_over()
            {
                self.send_liveness_request(session);
                nudge_after *= 2;
            }
        }
    }

    /// Sends no liveness requests, since the server is still starting.
    pub fn await_handshake(&mut self, index: usize) {
        let is_handshake = |pending: &Pending| pending.step == Some(index);
        let patience = self.start_timeout();
        self.listen_until(Instant::now() + patience, |execution| !execution.pending.iter().any(is_handshake));
        let outcome = if self.is_over() { Outcome::Sent } else { Outcome::Silence(patience) };
        self.give_up_on(is_handshake, |_| outcome.clone());
    }

    pub fn is_known_to_hang(&self, step: usize) -> bool {
        let subject = self.program.steps.get(step).map(Step::subject);
        self.options.skips_known_hangs
            && subject.is_some_and(|subject| self.executor.deadlines.is_known_to_hang(subject))
    }

    fn time_out(&mut self, session: Session, now: Instant) {
        let is_late = |pending: &Pending| pending.deadline().is_some_and(|deadline| deadline <= now);
        let is_expected = self
            .pending
            .iter()
            .any(|pending| is_late(pending) && pending.step.is_some_and(|step| self.is_known_to_hang(step)));
        let serving = if is_expected {
            self.is_serving_within(session, BRIEF_DEADLINE)
        } else {
            self.is_serving(session)
        };
        let late: Vec<usize> = self
            .pending
            .iter()
            .filter(|pending| is_late(pending))
            .filter_map(|pending| pending.step)
            .collect();
        if !self.is_over() {
            self.give_up_on(is_late, |pending| Outcome::Silence(pending.patience.unwrap_or_default()));
            late.iter().for_each(|step| self.exchanges[*step].still_serving = Some(serving));
            let was_ordinary = |step: &usize| self.exchanges[*step].extreme_feature().is_none();
            if late.iter().any(was_ordinary) {
                self.executor.lifetime.note_silence();
            }
            self.executor.lifetime.end_if(!late.is_empty() && !serving);
        }
    }

    /// After a message that is owed no reply, the only demand is that the server answers the next request.
    pub fn await_acceptance(&mut self, index: usize, session: Session) {
        let patience = self.executor.deadlines.for_reply("", false, self.options.patience);
        self.listen_until(Instant::now() + patience, |execution| {
            !execution.tickets.iter().any(|(_, step, open)| *step == index && *open)
        });
        // A handshake that the program makes itself is not to be disturbed, nor a call that keeps the server busy.
        let busy = self.next_deadline().is_some()
            || matches!(self.program.steps[index].action, Action::Cancel { .. });
        if self.executor.sessions.get(&session).is_some_and(|open| open.revision.is_some()) {
            let serving = self.is_serving(session)
                || (busy && self.is_serving_within(session, self.executor.deadlines.timeout()));
            if !self.is_over() {
                self.exchanges[index].still_serving = Some(serving);
                self.executor.lifetime.end_if(!serving);
            }
        }
    }

    pub fn send_liveness_request(&mut self, session: Session) {
        let revision = self.executor.sessions.get(&session).and_then(|open| open.revision);
        let id = self.next_id();
        let message =
            self.envelope(session, Some(id), revision.map_or("ping", Revision::liveness_method), Value::Null);
        self.send(None, session, message, None);
    }

    pub fn is_serving(&mut self, session: Session) -> bool {
        self.is_serving_within(session, self.executor.deadlines.for_reply("", false, self.options.patience))
    }

    fn is_serving_within(&mut self, session: Session, patience: Duration) -> bool {
        let asked = Instant::now();
        // If an earlier liveness request is overdue, a short wait is enough.
        let is_overdue = |pending: &Pending| {
            pending.step.is_none() && pending.session == session && asked - pending.sent_at >= patience / 2
        };
        let patience = if self.pending.iter().any(is_overdue) { FIRST_NUDGE } else { patience };
        // An HTTP session that has ended cannot be asked, and that is no fault.
        let answered = |execution: &Self| {
            execution.alive_since >= Some(asked) || !execution.executor.sessions.contains_key(&session)
        };
        [FIRST_NUDGE.min(patience), FIRST_NUDGE.min(patience), patience.saturating_sub(2 * FIRST_NUDGE)]
            .into_iter()
            .any(|wait| {
                if !self.is_over() && !answered(self) {
                    self.send_liveness_request(session);
                }
                self.listen_until(Instant::now() + wait, answered)
            })
    }
}
