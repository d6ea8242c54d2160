//! Files each thing that arrives under the step that it belongs to.

use std::time::Duration;

use serde_json::Value;
use wallfacer_engine::model::frame::Frame;
use wallfacer_engine::model::program::{Closing, Session};
use wallfacer_engine::model::revision::Revision;
use wallfacer_engine::model::trace::{Exit, HttpReply, Outcome};

use super::execution::{Execution, Pending};
use crate::transport::{Incoming, MAX_MESSAGE_BYTES};

const KEPT_PER_STEP: usize = 256;
const KEPT_NOISE_LINES: usize = 8;
/// How long a process may take to exit after its stdout or a connection has closed.
const DYING: Duration = Duration::from_secs(2);
const DYING_OVER_HTTP: Duration = Duration::from_millis(200);

fn too_long() -> String {
    format!("a message is longer than our limit of {} MiB", MAX_MESSAGE_BYTES >> 20)
}

impl Execution<'_> {
    pub fn take_in(&mut self, session: Session, incoming: Incoming) {
        match incoming {
            Incoming::Bytes(bytes) => self.take_frame(session, Frame::parse(&bytes), bytes.len()),
            Incoming::Overlong(start) => self.take_overlong(session, Frame::overlong(&start)),
            Incoming::Http { ticket, reply, finished } => self.take_http(session, ticket, reply, finished),
            Incoming::Closed if self.executor.server.capabilities().shares_process => {
                self.notice_exit(session, Duration::ZERO);
                self.close(session, Closing::Abruptly);
            }
            Incoming::Closed => {
                if !self.notice_exit(session, DYING) {
                    let stderr_tail = self.executor.server.last_words(session);
                    self.record_exit(
                        session,
                        Exit { status: "its stdout closed".into(), stderr_tail, ..Exit::default() },
                    );
                }
            }
        }
    }

    /// On a pipe, the line may never end, which is a hang. A reply to a liveness request shows that it did end.
    fn take_overlong(&mut self, session: Session, frame: Frame) {
        let is_open = self.executor.sessions.get(&session).is_some_and(|open| open.revision.is_some());
        let may_be_a_reply =
            is_open && frame.noise.is_none() && self.executor.server.capabilities().is_one_stream;
        self.take_frame(session, frame, 0);
        self.executor.warn(format!("{}, so it was not read", too_long()));
        if may_be_a_reply {
            self.flooded = Some(session);
            self.send_liveness_request(session);
        } else {
            self.pass_over_long_message(session);
        }
    }

    fn pass_over_long_message(&mut self, session: Session) {
        self.give_up_on(|pending| pending.session == session, |_| Outcome::Unreadable(too_long()));
        self.executor.lifetime.end();
    }

    fn take_http(&mut self, session: Session, ticket: u64, reply: HttpReply, finished: bool) {
        let broke_off = reply.fault.is_some();
        if let Some((_, step, open)) = self.tickets.iter_mut().find(|(known, ..)| *known == ticket) {
            *open = !finished;
            self.exchanges[*step].http = Some(reply);
        }
        let Some(pending) = self.pending.iter().find(|pending| finished && pending.ticket == ticket) else {
            return;
        };
        // Any status line shows that the server is there.
        if pending.step.is_none() && !broke_off {
            self.alive_since = self.alive_since.max(Some(pending.sent_at));
        }
        if !(broke_off && (self.notice_exit(session, DYING_OVER_HTTP) || self.notice_closed_port())) {
            self.give_up_on(|pending| pending.ticket == ticket, |_| Outcome::Lost);
        }
    }

    /// We cannot see the exit of a server that we did not start, so a port that has closed stands for it.
    fn notice_closed_port(&mut self) -> bool {
        let has_answered = self.executor.sessions.values().any(|open| open.revision.is_some())
            && !self.executor.catalog.revisions.is_empty();
        if self.executor.server.is_ours || !has_answered {
            return false;
        }
        // A dying process may close its connections before its port.
        std::thread::sleep(DYING_OVER_HTTP);
        let is_gone = !self.executor.server.transport().is_listening();
        if is_gone {
            self.record_exit(0, Exit { status: "its port closed".into(), ..Exit::default() });
        }
        is_gone
    }

    fn take_frame(&mut self, session: Session, frame: Frame, size: usize) {
        let noise = &mut self.exchanges[self.current].noise;
        noise.extend(frame.noise.filter(|_| noise.len() < KEPT_NOISE_LINES));
        if let Some((id, why)) = frame.unreadable {
            if let Some(pending) = self.claim(session, &id, false) {
                self.settle(pending, Outcome::Unreadable(why), Value::Null);
            }
            self.executor.warn(
                "some replies were not checked: they nest deeper than 128 levels, or hold a huge number"
                    .into(),
            );
        }
        if let Some(connection) = self.executor.sessions.get_mut(&session) {
            connection.has_spoken |= !frame.messages.is_empty();
        }
        let size = size / frame.messages.len().max(1);
        for message in frame.messages {
            if message.get("method").is_none() {
                self.take_response(session, message, size);
                continue;
            }
            if message.get("id").is_some() && self.room > 0 {
                self.answer_request(session, &message);
            }
            let step = self.latest_step_of(session);
            if self.may_keep(size, self.exchanges[step].messages.len()) {
                self.exchanges[step].messages.push(message);
            }
        }
    }

    /// With several sessions at once, what a session receives belongs to its own last step.
    pub fn latest_step_of(&self, session: Session) -> usize {
        let Some(so_far) = self.program.steps.get(..=self.current) else { return self.current };
        let is_own = |index: &usize| so_far[*index].session == session && self.exchanges[*index].was_sent();
        (0..so_far.len()).rfind(is_own).unwrap_or(self.current)
    }

    fn may_keep(&mut self, size: usize, kept: usize) -> bool {
        self.room = self.room.saturating_sub(size);
        self.room > 0 && kept < KEPT_PER_STEP
    }

    /// The request that a response answers. An error that names none is about the latest, which the server
    /// could not read.
    fn claim(&mut self, session: Session, id: &Value, is_error: bool) -> Option<Pending> {
        let is_named = |pending: &Pending| pending.session == session && pending.id == *id;
        let is_meant = |pending: &Pending| {
            id.is_null() && is_error && pending.session == session && pending.step.is_some()
        };
        let position =
            self.pending.iter().position(is_named).or_else(|| self.pending.iter().rposition(is_meant))?;
        let pending = self.pending.remove(position);
        if pending.id != *id {
            self.abandon_id(session, pending.id.clone());
        }
        Some(pending)
    }

    fn take_response(&mut self, session: Session, mut envelope: Value, size: usize) {
        let id = envelope["id"].clone();
        let claimed = self.claim(session, &id, envelope.get("error").is_some());
        let is_expected =
            |pending: &Pending| pending.patience.is_some() || pending.step == Some(self.current);
        self.heard_late_refusal |= !claimed.as_ref().is_some_and(is_expected)
            && (envelope.get("error").is_some() || envelope["result"]["isError"] == true);
        let Some(pending) = claimed else {
            let is_late =
                self.executor.sessions.get(&session).is_some_and(|open| open.abandoned.contains(&id));
            let step = self.latest_step_of(session);
            if !is_late && self.may_keep(size, self.exchanges[step].strays.len()) {
                self.exchanges[step].strays.push(envelope);
            }
            return;
        };
        // Of a response with both members, the other stays in the envelope for the `protocol` check to see.
        let is_error =
            envelope.get("error").is_some_and(|error| !error.is_null()) || envelope.get("result").is_none();
        let member = envelope
            .as_object_mut()
            .and_then(|members| members.shift_remove(if is_error { "error" } else { "result" }));
        let outcome = if is_error {
            Outcome::Error(member.unwrap_or_default())
        } else {
            Outcome::Result(member.unwrap_or_default())
        };
        // Only histories and reductions have a cutoff. The program of a command may need every reply.
        if let Some(step) = pending.step.filter(|_| self.options.cutoff.is_some()) {
            for earlier in self.large_replies.admit(step, size) {
                self.exchanges[earlier].outcome = Outcome::Unreadable("it was not kept".into());
            }
        }
        self.settle(pending, outcome, envelope);
    }

    fn settle(&mut self, pending: Pending, outcome: Outcome, envelope: Value) {
        let Some(step) = pending.step else {
            self.alive_since = self.alive_since.max(Some(pending.sent_at));
            if let Some(session) = self.flooded.take_if(|flooded| *flooded == pending.session) {
                self.pass_over_long_message(session);
            }
            return;
        };
        if pending.shares_its_id {
            self.exchanges[step].outcome = Outcome::Unreadable("another request had the same id".into());
            return;
        }
        if let Outcome::Result(result) = &outcome
            && pending.is_asked_for_input(result)
        {
            return self.supply_input(pending, step, result);
        }
        let Some((pending, outcome)) = self.follow_task(pending, step, outcome) else { return };
        // A server that takes requests in turn may only now be starting on the others.
        self.pending.iter_mut().for_each(|other| other.queued = other.sent_at.elapsed());
        let exchange = &mut self.exchanges[step];
        let since = pending.task.as_ref().map_or(pending.sent_at, |task| task.since);
        (exchange.outcome, exchange.envelope, exchange.elapsed) = (outcome, envelope, since.elapsed());
        let (method, name) = (
            pending.message["method"].as_str().unwrap_or_default(),
            pending.message["params"]["name"].as_str(),
        );
        let executor = &mut *self.executor;
        let tool =
            name.filter(|_| method == "tools/call").and_then(|name| executor.totals.stats.tools.get(name));
        // The time to open a session includes the server's start.
        let is_opening = self.program.steps.get(step).is_none_or(|step| step.subject() == "initialize");
        if tool.is_some() || (exchange.succeeded() && !is_opening && pending.task.is_none()) {
            executor.deadlines.note_reply(
                name.filter(|_| tool.is_some()).unwrap_or(method),
                exchange.elapsed,
                exchange.succeeded(),
            );
        }
        let improvised = executor
            .sessions
            .get_mut(&pending.session)
            .filter(|open| open.improvised && method == "initialize");
        if let (Some(connection), Some(greeting)) = (improvised, exchange.result()) {
            connection.revision = greeting["protocolVersion"].as_str().and_then(Revision::parse);
            connection.capabilities = pending.message["params"]["capabilities"].clone();
        }
    }
}
