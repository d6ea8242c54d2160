//! One program on its way through the server.

use std::time::{Duration, Instant};

use serde_json::Value;
use wallfacer_engine::conduct;
use wallfacer_engine::model::program::{Action, Closing, HttpOptions, Program, Session, Step};
use wallfacer_engine::model::trace::{Exchange, Exit, Outcome, Trace};
use wallfacer_engine::model::usage::Measure;

use super::large_replies::LargeReplies;
use super::tasks::Followed;
use super::waiting::GLANCE;
use super::{Executor, Options};

const ABANDONED_IDS: usize = 256;
pub const NOT_CONFORMING: &str = "a correct client would not send it";

pub struct Execution<'a> {
    pub executor: &'a mut Executor,
    pub program: &'a Program,
    pub options: Options,
    /// One more than there are steps: the last is for handshakes that no step asked for.
    pub exchanges: Vec<Exchange>,
    /// The exchange that takes whatever happens now.
    pub current: usize,
    pub pending: Vec<Pending>,
    /// The step of each message sent over HTTP, and whether its exchange is still open.
    pub tickets: Vec<(u64, usize, bool)>,
    /// When the latest liveness request that got an answer was sent.
    pub alive_since: Option<Instant>,
    pub exit: Option<Exit>,
    /// Bytes of notifications and strays that may still be kept.
    pub room: usize,
    pub large_replies: LargeReplies,
    /// The session whose stdout is in a line that is too long to read.
    pub flooded: Option<Session>,
    /// Since the last observations, a request that nothing waited for was refused.
    pub heard_late_refusal: bool,
    /// The steps before this one have been looked at for the end of a login.
    pub reviewed: usize,
}

/// A message whose reply we would recognize.
pub struct Pending {
    /// `None` for a liveness request.
    pub step: Option<usize>,
    pub session: Session,
    pub message: Value,
    pub id: Value,
    /// Another request in flight has the same id, so there is no telling which one a reply answers.
    pub shares_its_id: bool,
    pub ticket: u64,
    pub sent_at: Instant,
    /// `None` if no reply is owed.
    pub patience: Option<Duration>,
    /// How often the request has been repeated with more input.
    pub rounds: u8,
    /// How long it is known to have queued behind other requests, which does not count against it.
    pub queued: Duration,
    /// What goes with any further request for the same step, such as its user's headers.
    pub http: HttpOptions,
    pub task: Option<Followed>,
}

impl Pending {
    pub fn deadline(&self) -> Option<Instant> {
        Some(self.sent_at + self.queued + self.patience?)
    }
}

impl<'a> Execution<'a> {
    pub fn new(executor: &'a mut Executor, program: &'a Program, options: Options) -> Self {
        let exchanges = vec![Exchange::default(); program.steps.len() + 1];
        let (pending, tickets) = (Vec::new(), Vec::new());
        Self {
            executor,
            program,
            options,
            exchanges,
            current: 0,
            pending,
            tickets,
            alive_since: None,
            exit: None,
            room: 8 << 20,
            large_replies: LargeReplies::default(),
            flooded: None,
            heard_late_refusal: false,
            reviewed: 0,
        }
    }

    /// Fails if a session that the program takes for granted cannot be opened.
    pub fn run(mut self, meanwhile: &mut dyn FnMut()) -> anyhow::Result<Trace> {
        let steps = &self.program.steps;
        self.open_sessions_in_advance()?;
        self.sign_in_in_advance()?;
        let records = self.options.record_comparisons
            || self.program.measures(Measure::Patterns)
            || self.executor.records_its_start();
        self.executor.server.probe.iter_mut().for_each(|probe| probe.record_comparisons(records));
        self.executor.server.clear_logs();
        let mut was_cut_short = false;
        for (index, step) in steps.iter().enumerate() {
            if self.is_over() || self.options.cutoff.is_some_and(|cutoff| Instant::now() >= cutoff) {
                was_cut_short = true;
                break;
            }
            let cpu_before = self.cpu_time(step);
            self.take_step(index, step)?;
            if !step.parallel && (step.awaits_reply() || index + 1 == steps.len()) {
                self.executor.server.transport().flush();
                meanwhile();
                self.await_replies();
            }
            self.measure(index, step, cpu_before);
            // On one stream, nothing of a parallel group is written before its end.
            let is_one_stream = self.executor.server.capabilities().is_one_stream;
            if !(is_one_stream && step.parallel && step.awaits_reply()) {
                self.collect_observations();
            }
            if !step.parallel && step.awaits_reply() {
                self.review_logins(index);
            }
        }
        if was_cut_short || steps.last().is_none_or(|step| step.parallel) {
            self.await_replies();
            self.collect_observations();
        }
        self.finish();
        self.exchanges.pop();
        Ok(Trace { exchanges: self.exchanges, exit: self.exit, ..Trace::default() })
    }

    pub fn start_timeout(&self) -> Duration {
        self.options.start_timeout.unwrap_or(self.executor.deadlines.for_start())
    }

    pub fn is_over(&self) -> bool {
        self.executor.lifetime.needs_restart() || self.executor.lifetime.is_cancelled()
    }

    fn take_step(&mut self, index: usize, step: &Step) -> anyhow::Result<()> {
        if self.executor.permissions.must_conform()
            && !conduct::allows_step(self.program, index, &self.executor.catalog)
        {
            self.exchanges[index].outcome = Outcome::Skipped(NOT_CONFORMING.into());
            return Ok(());
        }
        let needs_session =
            !matches!(step.action, Action::Open { .. } | Action::Close { .. } | Action::Wait { .. });
        if needs_session
            && !self.executor.sessions.contains_key(&step.session)
            && self.open_implicitly(step.session).is_err()
        {
            self.exchanges[index].outcome = Outcome::Skipped("its session could not be opened".into());
            self.notice_exit(step.session, GLANCE);
            return Ok(());
        }
        self.sign_in(step, false)?;
        if self.is_over() {
            return Ok(());
        }
        let previous = std::mem::replace(&mut self.current, index);
        let started = Instant::now();
        match &step.action {
            Action::Open { client } => {
                self.close(step.session, Closing::Abruptly);
                self.open(index, step.session, client)?;
                self.executor.lifetime.note_start(started.elapsed());
            }
            Action::Close { close } => {
                self.exchanges[index].outcome = Outcome::Sent;
                if step.measure == Some(Measure::Holdings) {
                    self.await_exit(index, step.session);
                }
                self.close(step.session, *close);
            }
            Action::Wait { milliseconds } => {
                self.exchanges[index].outcome = Outcome::Sent;
                let until = started + Duration::from_millis(*milliseconds);
                self.listen_until(until, |_| false);
                // Whatever ends the server during a pause was set off before it.
                self.exit.iter_mut().for_each(|exit| exit.step = previous);
            }
            _ => {
                if let Err(reason) = self.send_step(index, step) {
                    self.exchanges[index].outcome = Outcome::Skipped(reason);
                    self.current = previous;
                } else if !step.awaits_reply() && !step.parallel {
                    self.await_acceptance(index, step.session);
                }
            }
        }
        if !step.awaits_reply() {
            self.exchanges[index].elapsed = started.elapsed();
        }
        Ok(())
    }

    /// Stops waiting for the requests that `which` picks. A reply that still comes is passed over.
    pub fn give_up_on(&mut self, which: impl Fn(&Pending) -> bool, outcome: impl Fn(&Pending) -> Outcome) {
        for pending in self.pending.extract_if(.., |pending| which(pending)).collect::<Vec<_>>() {
            self.executor.server.transport().abandon(pending.ticket);
            self.tickets.retain(|(ticket, ..)| *ticket != pending.ticket);
            if let Some(step) = pending.step.filter(|_| pending.patience.is_some()) {
                self.exchanges[step].outcome = outcome(&pending);
                self.exchanges[step].elapsed = pending.sent_at.elapsed();
            }
            self.abandon_id(pending.session, pending.id);
        }
    }

    pub fn abandon_id(&mut self, session: Session, id: Value) {
        if let Some(connection) = self.executor.sessions.get_mut(&session) {
            connection.abandoned.truncate(ABANDONED_IDS - 1);
            connection.abandoned.push_front(id);
        }
    }

    pub fn close(&mut self, session: Session, how: Closing) {
        if self.executor.sessions.contains_key(&session) {
            // A process cannot see that its input has ended until it is up.
            let start = if self.is_starting(session) {
                2 * self.executor.lifetime.first_start()
            } else {
                Duration::ZERO
            };
            self.executor.server.close(session, how, start);
            self.give_up_on(|pending| pending.session == session, |_| Outcome::Sent);
            self.executor.sessions.remove(&session);
        }
    }

    /// Whether the session has a process of its own, which has sent no message yet.
    fn is_starting(&self, session: Session) -> bool {
        !self.executor.server.capabilities().shares_process
            && self.executor.sessions.get(&session).is_none_or(|connection| !connection.has_spoken)
    }

    /// Records the end of the session's process, if it comes within `wait`.
    pub fn notice_exit(&mut self, session: Session, wait: Duration) -> bool {
        if let Some(exit) = self.exit.is_none().then(|| self.executor.server.exit(session, wait)).flatten() {
            self.record_exit(session, exit);
        }
        self.exit.is_some()
    }

    pub fn record_exit(&mut self, session: Session, exit: Exit) {
        // Calls are mostly served in order, so the oldest without a reply is the likeliest cause.
        let in_flight =
            self.pending.iter().filter(|pending| pending.patience.is_some()).find_map(|pending| pending.step);
        let is_a_message = |index: &usize| {
            self.program
                .steps
                .get(*index)
                .is_some_and(|step| !step.awaits_reply() && !matches!(step.action, Action::Wait { .. }))
        };
        let step = Some(self.current).filter(is_a_message).or(in_flight).unwrap_or(self.current);
        let step = step.min(self.program.steps.len().saturating_sub(1));
        self.exit = Some(Exit { step, was_starting: self.is_starting(session), ..exit });
        self.executor.lifetime.end();
        self.give_up_on(|_| true, |_| Outcome::Lost);
    }

    pub fn collect_observations(&mut self) {
        let (server, exchange) = (&mut self.executor.server, &mut self.exchanges[self.current]);
        server.world.report(exchange);
        if let Some(probe) = &mut server.probe {
            let mut exceptions = probe.take_exceptions();
            if std::mem::take(&mut self.heard_late_refusal) {
                exceptions.retain(|exception| exception.is_quoted_by(exchange));
            }
            exchange.exceptions.extend(exceptions);
            exchange.comparisons.extend(probe.take_comparisons());
            exchange.sites.extend(probe.take_sites());
            probe.report_network(exchange);
        }
        // To the checks, the start is a handshake and some lists, whatever it asked of the mock API.
        if let Some(start) = &mut self.executor.watched_start {
            start.api.append(&mut exchange.api);
            start.reply_reads.append(&mut exchange.reply_reads);
            start.comparisons.append(&mut exchange.comparisons);
        }
    }

    /// Leaves the executor ready for the next program.
    fn finish(&mut self) {
        let is_unfit =
            self.executor.sessions.get(&0).is_some_and(|open| open.improvised || open.revision.is_none());
        if self.options.settle && !self.is_over() {
            let sessions: Vec<Session> = self
                .executor
                .sessions
                .iter()
                .filter(|(_, open)| open.revision.is_some())
                .map(|(session, _)| *session)
                .collect();
            sessions.into_iter().for_each(|session| _ = self.is_serving(session));
            self.collect_observations();
        }
        self.give_up_on(|_| true, |_| Outcome::Sent);
        self.executor.close_sessions(|session| session != 0 || is_unfit);
        if self.executor.server.capabilities().shares_process {
            self.notice_exit(0, Duration::ZERO);
        }
        self.executor.lifetime.end_if_often_silent();
    }
}
