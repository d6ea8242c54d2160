//! Turns a step into bytes on the wire, if the guard lets it through.

use std::time::{Duration, Instant};

use serde_json::{Value, json};
use wallfacer_engine::conduct;
use wallfacer_engine::model::program::template::Directive;
use wallfacer_engine::model::program::{Action, HttpOptions, Session, Step};
use wallfacer_engine::model::revision::Revision;
use wallfacer_engine::model::task;
use wallfacer_engine::model::trace::{Exchange, Outcome};
use wallfacer_engine::model::usage::Measure;
use wallfacer_engine::resolve::{Scope, render};

use super::execution::{Execution, NOT_CONFORMING, Pending};
use super::measures::TIME_TO_COMPUTE;
use super::{Executor, Patience, Totals};
use crate::transport::Outgoing;
use crate::world::StepInput;

/// TypeScript SDK servers quit above this, by design.
const MAX_LINE_BYTES: usize = (10 << 20) - 1024;

impl Execution<'_> {
    /// The error is the reason why the step is skipped.
    pub fn send_step(&mut self, index: usize, step: &Step) -> Result<(), String> {
        let scope = Scope { target: &self.executor.target, earlier: &self.exchanges[..index] };
        let sent = step.payload().map(|payload| scope.resolve(payload)).transpose()?.unwrap_or_default();
        if self.executor.permissions.must_conform()
            && !conduct::allows_payload(step, &sent, &self.executor.catalog)
        {
            return Err(NOT_CONFORMING.into());
        }
        let id = match &step.id {
            Some(id) => scope.resolve(id)?,
            None => self.next_id(),
        };
        // The trace keeps the arguments without the credentials, so that nothing learns or stores them.
        let Executor { users, sessions, catalog, .. } = &*self.executor;
        let identity = &sessions.get(&step.session).ok_or("its session has ended")?.identity;
        let mut payload = sent.clone();
        let (tool, arguments) = match step.tool() {
            Some(name) => (catalog.tool(name), Some(&mut payload)),
            None => (
                sent["name"]
                    .as_str()
                    .filter(|_| step.subject() == "tools/call")
                    .and_then(|it| catalog.tool(it)),
                payload.get_mut("arguments"),
            ),
        };
        let http = users.present(step, identity, tool, arguments)?;
        let message = match &step.action {
            Action::Call { tool, .. } => {
                let mut params = step.extra.as_object().cloned().unwrap_or_default();
                params.extend([("name".into(), json!(tool)), ("arguments".into(), payload)]);
                if self.must_be_a_task(step, tool) {
                    params.entry("task").or_insert_with(task::wish);
                }
                self.envelope(step.session, Some(id), "tools/call", params.into())
            }
            Action::Request { method, .. } => self.envelope(step.session, Some(id), method, payload),
            Action::Notify { method, .. } => self.envelope(step.session, None, method, payload),
            Action::Cancel { step: target } => {
                let cancelled =
                    self.exchanges[..index].get(*target).ok_or("it cancels no earlier step")?.id.clone();
                self.give_up_on(|pending| pending.step == Some(*target), |_| Outcome::Sent);
                self.envelope(step.session, None, "notifications/cancelled", json!({"requestId": cancelled}))
            }
            _ => payload,
        };
        let mut bytes = Vec::with_capacity(256);
        render(&message, &mut bytes);
        if bytes.len() > MAX_LINE_BYTES {
            return Err("the message is over 10 MiB".into());
        }
        self.executor.permissions.check(&self.executor.catalog, step, &message, &bytes)?;
        let connection = self.executor.sessions.get_mut(&step.session).ok_or("its session has ended")?;
        connection.improvised |=
            message["method"] == "initialize" && connection.revision.is_some_and(Revision::has_handshake);
        let (revision, client_capabilities) = (connection.revision, connection.capabilities.clone());
        let input = StepInput {
            subject: step.subject(),
            sent: &sent,
            replies: &step.api,
            overlaps: self.pending.iter().any(|pending| pending.patience.is_some()),
            learns_replies: self.options.learns_replies || self.options.watches_replies,
        };
        self.executor.begin_step(&input, self.options.cuts_pauses.then_some(step));
        self.exchanges[index] = Exchange {
            revision,
            client_capabilities,
            id: id_of(&message),
            sent,
            sent_bytes: bytes.len(),
            outcome: Outcome::Sent,
            ..Exchange::default()
        };
        // A subscription is answered only when it ends, so the steps beside it do not wait for that.
        let stays_open = step.parallel && step.subject() == "subscriptions/listen";
        let owed = step.awaits_reply() && step.http.verb.is_none() && !stays_open;
        let patience = match self.options.patience {
            Patience::Learned if self.exchanges[index].extreme_feature().is_some() => Patience::Brief,
            Patience::Learned if self.is_known_to_hang(index) => Patience::Brief,
            patience => patience,
        };
        let tool = step.tool().and_then(|name| self.executor.catalog.tool(name));
        // A short wait that the arguments ask for comes on top, with room to spare.
        let asked = tool
            .filter(|_| patience != Patience::Brief)
            .and_then(|tool| tool.input().short_wait(&self.exchanges[index].sent));
        let deadline = self.executor.deadlines.for_reply(step.subject(), step.tool().is_some(), patience);
        let deadline =
            if step.measure == Some(Measure::Cpu) { deadline.max(TIME_TO_COMPUTE) } else { deadline };
        let silence = Duration::from_millis(
            step.api.iter().filter_map(|reply| reply.reset_after_ms).max().unwrap_or(0),
        );
        // With no handshake behind it, the session's process may still be starting.
        let starting = if revision.is_none() { 3 * self.executor.start_time() } else { Duration::ZERO };
        let patience = owed.then(|| deadline + 2 * asked.unwrap_or_default() + silence + starting);
        self.transmit(Some(index), step.session, message, &bytes, &http, patience);
        Ok(())
    }

    pub fn next_id(&mut self) -> Value {
        // Far from the small ids that programs choose for themselves.
        (1000 + self.executor.client.next_ticket).into()
    }

    pub fn send(
        &mut self,
        step: Option<usize>,
        session: Session,
        message: Value,
        patience: Option<Duration>,
    ) {
        let mut bytes = Vec::new();
        render(&message, &mut bytes);
        let http = step.and_then(|step| self.program.steps.get(step)).map(|step| &step.http);
        self.transmit(step, session, message, &bytes, http.unwrap_or(&HttpOptions::default()), patience);
    }

    /// Sends the next request of a step that takes several.
    pub fn send_in_place_of(&mut self, earlier: Pending, message: Value) {
        let mut bytes = Vec::new();
        render(&message, &mut bytes);
        self.transmit(earlier.step, earlier.session, message, &bytes, &earlier.http, earlier.patience);
        if let Some(next) = self.pending.last_mut() {
            (next.rounds, next.task) = (earlier.rounds, earlier.task);
        }
    }

    fn transmit(
        &mut self,
        step: Option<usize>,
        session: Session,
        message: Value,
        bytes: &[u8],
        http: &HttpOptions,
        patience: Option<Duration>,
    ) {
        self.executor.client.next_ticket += 1;
        let ticket = self.executor.client.next_ticket;
        self.executor.server.transport().send(session, Outgoing { bytes, message: &message, ticket, http });
        if let Some(step) = step.filter(|_| self.executor.server.capabilities().has_headers) {
            self.tickets.push((ticket, step, true));
        }
        let is_raw = step
            .and_then(|step| self.program.steps.get(step))
            .is_some_and(|step| matches!(step.action, Action::Raw { .. }));
        if is_raw || (message.get("id").is_some() && message.get("method").is_some()) {
            self.count_request(&message);
            let id = id_of(&message);
            let mut shares_its_id = false;
            for twin in self.pending.iter_mut().filter(|other| other.session == session && other.id == id) {
                (twin.shares_its_id, shares_its_id) = (true, true);
            }
            self.pending.push(Pending {
                step,
                session,
                id,
                shares_its_id,
                message,
                ticket,
                sent_at: Instant::now(),
                patience,
                rounds: 0,
                queued: Duration::ZERO,
                http: http.clone(),
                task: None,
            });
        }
    }

    fn count_request(&mut self, message: &Value) {
        let Executor { totals: Totals { stats, .. }, catalog, .. } = &mut *self.executor;
        stats.calls += 1;
        let tool = message["params"]["name"].as_str().filter(|_| message["method"] == "tools/call");
        if let Some(tool) = tool.and_then(|name| catalog.tool(name)) {
            stats.tools.entry(tool.name.clone()).or_default().calls += 1;
        }
    }
}

/// The id as it will come back.
fn id_of(message: &Value) -> Value {
    match Directive::of(&message["id"]) {
        Some(Directive::Verbatim(text)) => serde_json::from_str(&text).unwrap_or_default(),
        _ => message["id"].clone(),
    }
}
