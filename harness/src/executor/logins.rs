//! Keeps each session logged in as the user of its next step. Like a handshake, a login is no step of a program.

use std::collections::BTreeSet;
use std::time::Instant;

use anyhow::{Result, anyhow, bail};
use serde_json::{Value, json};
use wallfacer_engine::api::START;
use wallfacer_engine::base::json;
use wallfacer_engine::base::text::{printable, shorten};
use wallfacer_engine::lexicon::purpose::Verb;
use wallfacer_engine::model::program::{Credential, Program, Session, Step};
use wallfacer_engine::model::trace::{Exchange, Outcome, Trace};
use wallfacer_engine::resolve::login::{Grant, Granted, asks_for_a_login};
use wallfacer_engine::resolve::record::declined;

use super::execution::Execution;
use super::handshake::handshake_error;
use super::{Executor, Options};
use crate::world::StepInput;

/// After so many failed calls the login is renewed, whatever the refusals say.
const SUSPICIOUS_FAILURES: u32 = 32;
/// A shorter one is part of other values by chance.
const SHORTEST_TOKEN: usize = 6;

impl Executor {
    /// Tries a user's credentials once, since a retry might lock the account. Returns the login, if there is one.
    pub(super) fn check_user(&mut self, position: usize) -> Result<Option<Exchange>> {
        let Some(name) = self.users.all().get(position).map(|user| user.name.clone()) else {
            return Ok(None);
        };
        let session = Session::from(position != 0 && self.server.capabilities().shares_process);
        let step = Step::request(self.client.revision.liveness_method(), Value::Null).in_session(session);
        let program = Program::from(Step { user: Some(name.clone()), ..step });
        let mut execution = Execution::new(self, &program, Options::default());
        if !execution.executor.sessions.contains_key(&session) {
            execution
                .open_implicitly(session)
                .map_err(|error| error.context(format!("as the user {name}")))?;
        }
        let login = execution.log_in(session, position)?;
        execution.run(&mut || {})?;
        Ok(login)
    }

    /// The search does not know a password, so the first user's login is what shows that the login tool works.
    pub(super) fn check_other_users(&mut self, first_login: Option<Exchange>) -> Result<()> {
        let tool = self.users.all().first().and_then(|user| user.login.as_ref()).map(|login| &login.tool);
        if let Some((tool, exchange)) = tool.zip(first_login) {
            let (program, trace) =
                (Step::call(tool, json!({})).into(), Trace { exchanges: vec![exchange], ..Trace::default() });
            self.totals.tally.record(&self.catalog, &program, &trace, &mut self.totals.stats);
        }
        (1..self.users.all().len()).try_for_each(|position| self.check_user(position).map(drop))
    }

    /// The tokens that logins and authorization servers have given since the last call.
    pub fn take_issued_tokens(&mut self) -> Vec<String> {
        self.users.take_issued()
    }
}

impl Execution<'_> {
    /// The user of the step at `index`, or for an implicit handshake that of the session's next step.
    pub fn user_opening(&self, index: usize, session: Session) -> usize {
        let mut upcoming = self.program.steps.iter().zip(&self.exchanges);
        let mut next = || upcoming.find(|(step, exchange)| step.session == session && !exchange.was_sent());
        let step = self.program.steps.get(index).or_else(|| Some(next()?.0));
        step.and_then(|step| self.executor.users.of(step).ok()).unwrap_or(0)
    }

    /// Gives the transport a user's current headers for all of a session's requests.
    pub fn set_headers(&mut self, session: Session, user: usize) -> Result<()> {
        self.executor.users.renew_token(user)?;
        let headers = self.executor.users.headers_of(user);
        self.executor.server.transport().set_credentials(session, &headers);
        Ok(())
    }

    /// A login between steps would keep them from overlapping.
    pub fn sign_in_in_advance(&mut self) -> Result<()> {
        let mut met = BTreeSet::new();
        let mut first_steps = self.program.steps.iter().filter(|step| met.insert(step.session));
        first_steps.try_for_each(|step| self.sign_in(step, true))
    }

    /// Makes the step's session ready to speak for the step's user.
    pub fn sign_in(&mut self, step: &Step, must_work: bool) -> Result<()> {
        let users = &self.executor.users;
        let (Ok(user), Some(connection)) = (users.of(step), self.executor.sessions.get(&step.session)) else {
            return Ok(());
        };
        if users.all().is_empty() {
            return Ok(());
        }
        let identity = &connection.identity;
        let is_logged_in = !identity.is_stale && identity.login.as_ref().is_some_and(|(it, _)| *it == user);
        let wants_login = step.awaits_reply()
            && !matches!(step.credential, Some(Credential::Missing | Credential::LoggedOut))
            && !step.http.anonymous
            && connection.revision.is_some();
        self.set_headers(step.session, identity.opened_by)?;
        self.executor.users.renew_token(user)?;
        if is_logged_in || !wants_login {
            return Ok(());
        }
        match self.log_in(step.session, user) {
            // Our own calls may have changed the password or closed the account, and a restart undoes that.
            Err(_) if self.exit.is_some() || (self.executor.server.is_ours && !must_work) => {
                self.executor.lifetime.end();
                Ok(())
            }
            outcome => outcome.map(drop),
        }
    }

    fn log_in(&mut self, session: Session, user: usize) -> Result<Option<Exchange>> {
        let Some(login) = self.executor.users.all()[user].login.clone() else { return Ok(None) };
        let log_in = |execution: &mut Self| {
            execution.call_aside(session, user, &login.tool, login.arguments.clone().into())
        };
        let has_failed = |exchange: &Exchange| !exchange.worked() || declined(exchange);
        let mut exchange = log_in(self);
        // Some servers want the previous user to leave first.
        if has_failed(&exchange) && self.log_out(session, user) {
            exchange = log_in(self);
        }
        if has_failed(&exchange) {
            let cause = match &exchange.outcome {
                Outcome::Result(_) | Outcome::Error(_) => anyhow!(
                    "{}\n  Try: check `tool` and `arguments` in its `login`",
                    printable(&shorten(exchange.reply_text().trim(), 300))
                ),
                _ => handshake_error(&exchange, self.exit.as_ref(), ""),
            };
            bail!(
                "the user {} cannot log in with {}: {cause}",
                self.executor.users.all()[user].name,
                login.tool
            );
        }
        let grant = Grant::read(&exchange);
        self.executor.users.note_login(user, &grant);
        if let Some(connection) = self.executor.sessions.get_mut(&session) {
            (connection.identity.login, connection.identity.is_stale) = (Some((user, grant)), false);
        }
        Ok(Some(exchange))
    }

    /// Whether there was a login to end, and it has ended.
    fn log_out(&mut self, session: Session, user: usize) -> bool {
        let Executor { catalog, sessions, permissions, .. } = &*self.executor;
        let mut tools = catalog.tools.iter().filter(|tool| permissions.objection(&tool.name).is_none());
        let tool = tools.find(|tool| tool.verb() == Some(Verb::Logout));
        let Some((tool, (_, grant))) =
            tool.zip(sessions.get(&session).and_then(|it| it.identity.login.as_ref()))
        else {
            return false;
        };
        let arguments = grant.arguments_for(tool).into_iter().map(|(name, granted)| match granted {
            Granted::Token(token) => (name, token.into()),
            Granted::Id(id) => (name, id),
        });
        let (name, arguments) = (tool.name.clone(), Value::Object(arguments.collect()));
        self.call_aside(session, user, &name, arguments).worked()
    }

    /// A call of our own, of which the program's trace shows nothing.
    fn call_aside(&mut self, session: Session, user: usize, tool: &str, arguments: Value) -> Exchange {
        let (started, scratch) = (Instant::now(), self.program.steps.len());
        let resume = std::mem::replace(&mut self.current, scratch);
        let overlaps = self.pending.iter().any(|pending| pending.patience.is_some());
        let input =
            StepInput { subject: START, sent: &Value::Null, replies: &[], overlaps, learns_replies: false };
        self.executor.begin_step(&input, None);
        let id = self.next_id();
        let message =
            self.envelope(session, Some(id), "tools/call", json!({"name": tool, "arguments": arguments}));
        self.exchanges[scratch] = Exchange { sent: arguments, outcome: Outcome::Sent, ..Exchange::default() };
        let opened_by = self.executor.sessions.get(&session).map_or(user, |open| open.identity.opened_by);
        let [own, usual] = [user, opened_by].map(|user| self.executor.users.headers_of(user));
        self.executor.server.transport().set_credentials(session, &own);
        self.send(Some(scratch), session, message, Some(self.start_timeout()));
        self.executor.server.transport().set_credentials(session, &usual);
        self.await_handshake(scratch);
        self.collect_observations();
        self.current = resume;
        self.executor.lifetime.charge(started.elapsed());
        std::mem::take(&mut self.exchanges[scratch])
    }

    /// Learns from the steps up to `last` whether a login has ended, and what a 401 points to.
    pub fn review_logins(&mut self, last: usize) {
        let Executor { users, sessions, catalog, .. } = &mut *self.executor;
        for index in std::mem::replace(&mut self.reviewed, last + 1)..=last {
            let (step, exchange) = (&self.program.steps[index], &mut self.exchanges[index]);
            let refusal = exchange.http.as_mut().filter(|http| http.status == Some(401));
            let is_unauthorized = refusal.is_some();
            if let Some(refusal) = refusal.filter(|_| step.http.anonymous) {
                refusal.resource_metadata = users.inspect_metadata(refusal);
            }
            let Some(connection) = sessions.get_mut(&step.session).filter(|_| !users.all().is_empty()) else {
                continue;
            };
            let identity = &mut connection.identity;
            // What the server compared a token with must not find its way into a program.
            for token in identity
                .login
                .iter()
                .flat_map(|(_, grant)| grant.tokens())
                .filter(|it| it.len() >= SHORTEST_TOKEN)
            {
                exchange.comparisons.retain(|comparison| {
                    !comparison.others.iter().chain([&comparison.subject]).any(|it| json::mentions(it, token))
                });
            }
            let tool = step.tool().and_then(|name| catalog.tool(name));
            let is_a_failed_login = tool.is_some_and(|it| users.is_login(&it.name)) && exchange.refused();
            let follows_one = std::mem::replace(&mut identity.has_failed_a_login, is_a_failed_login);
            identity.is_stale |= is_a_failed_login && users.failure_logs_out;
            if exchange.worked() {
                let changes_user = |verb| matches!(verb, Verb::Login | Verb::Logout);
                identity.is_stale |=
                    tool.is_some_and(|it| it.verb().is_some_and(changes_user) || users.is_login(&it.name));
                identity.failures_in_a_row = 0;
                users.note_success(step.subject());
            } else if step.credential.is_none() && step.http == Default::default() && exchange.was_sent() {
                let is_protected = tool.is_some_and(|tool| !users.is_login(&tool.name));
                identity.failures_in_a_row += u32::from(is_protected);
                let failures = identity.failures_in_a_row;
                let subject = tool.map_or("", |tool| &tool.name);
                users.failure_logs_out |= follows_one && is_protected && asks_for_a_login(exchange);
                if ((is_protected || is_unauthorized)
                    && asks_for_a_login(exchange)
                    && users.heeds_complaint(subject))
                    || (failures >= SUSPICIOUS_FAILURES && failures.is_power_of_two())
                {
                    identity.is_stale = true;
                    if is_unauthorized {
                        users.expire_token(users.of(step).unwrap_or(0));
                    }
                }
            }
        }
    }
}
