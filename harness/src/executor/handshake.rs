//! Opens sessions, in either era of the protocol.

use std::collections::{BTreeSet, VecDeque};
use std::time::Instant;

use serde_json::{Map, Value, json};
use wallfacer_engine::api::START;
use wallfacer_engine::base::text::{printable, shorten};
use wallfacer_engine::model::program::{Action, Client, Closing, Session};
use wallfacer_engine::model::revision::{META_PREFIX, Revision};
use wallfacer_engine::model::task;
use wallfacer_engine::model::trace::{Exchange, Exit, Outcome};

use super::Connection;
use super::execution::Execution;
use super::users::Identity;
use crate::world::{StepInput, start_error};

fn client_info() -> Value {
    json!({"name": "wallfacer", "version": env!("CARGO_PKG_VERSION")})
}

/// All that a client of this revision can do for a server.
fn usual_capabilities(revision: Revision) -> Value {
    let mut capabilities = json!({"roots": {"listChanged": true}, "sampling": {}, "elicitation": {}});
    if revision >= Revision::V2025_11_25 {
        capabilities["sampling"] = json!({"tools": {}});
        capabilities["elicitation"] = json!({"form": {}, "url": {}});
    }
    if !revision.has_handshake() {
        capabilities["extensions"] = json!({task::EXTENSION: {}});
    }
    capabilities
}

impl Execution<'_> {
    /// Opens the sessions that no step opens. A handshake between steps would keep them from overlapping.
    pub fn open_sessions_in_advance(&mut self) -> anyhow::Result<()> {
        let mut met = BTreeSet::new();
        for step in self.program.steps.iter().filter(|step| !matches!(step.action, Action::Wait { .. })) {
            let is_assumed = met.insert(step.session) && !matches!(step.action, Action::Open { .. });
            if is_assumed && !self.executor.sessions.contains_key(&step.session) {
                match self.open_implicitly(step.session) {
                    Err(error) if step.session == 0 => return Err(error),
                    // A server may well refuse to run twice on the same files. Its steps will be skipped.
                    _ => self.exit = None,
                }
            }
        }
        Ok(())
    }

    /// What happens in this handshake was judged when the server was first surveyed, and is left out.
    pub fn open_implicitly(&mut self, session: Session) -> anyhow::Result<()> {
        let (started, scratch) = (Instant::now(), self.program.steps.len());
        let resume = std::mem::replace(&mut self.current, scratch);
        let opened = self.open(scratch, session, &Client::default());
        self.collect_observations();
        if let Some(probe) = self.executor.server.probe.as_mut().filter(|_| resume == 0) {
            probe.discard_edges();
        }
        self.current = resume;
        self.executor.lifetime.charge(started.elapsed());
        let exchange = std::mem::take(&mut self.exchanges[scratch]);
        opened?;
        if self.executor.sessions.get(&session).is_some_and(|open| open.revision.is_some())
            && self.exit.is_none()
        {
            return Ok(());
        }
        let error = handshake_error(&exchange, self.exit.as_ref(), &self.executor.client.last_words);
        self.close(session, Closing::Abruptly);
        if !self.executor.server.capabilities().shares_process {
            self.exit = None;
        }
        Err(error)
    }

    /// The handshake's reply becomes the outcome of exchange `index`.
    pub fn open(&mut self, index: usize, session: Session, client: &Client) -> anyhow::Result<()> {
        let replies = self.program.steps.get(index).map_or(&[][..], |step| &step.api);
        let overlaps = self.pending.iter().any(|pending| pending.patience.is_some());
        let input =
            StepInput { subject: START, sent: &Value::Null, replies, overlaps, learns_replies: false };
        self.executor.begin_step(&input, None);
        self.executor.server.open(session)?;
        let user = self.user_opening(index, session);
        self.set_headers(session, user)?;
        let asked = client.revision.unwrap_or(self.executor.client.revision);
        let capabilities = client.capabilities.clone().unwrap_or_else(|| usual_capabilities(asked));
        self.shake_hands(index, session, client, capabilities, user);
        // An older server may fail to parse the capabilities that came after its time.
        let has_choked = matches!(&self.exchanges[index].outcome, Outcome::Error(error)
            if matches!(error["code"].as_i64(), Some(-32700 | -32603..=-32602)));
        if has_choked && client.capabilities.is_none() && asked == Revision::V2025_11_25 && !self.is_over() {
            self.shake_hands(index, session, client, usual_capabilities(Revision::V2025_06_18), user);
        }
        Ok(())
    }

    fn shake_hands(
        &mut self,
        index: usize,
        session: Session,
        client: &Client,
        capabilities: Value,
        user: usize,
    ) {
        let asked = client.revision.unwrap_or(self.executor.client.revision);
        let revision = Some(asked).filter(|asked| !asked.has_handshake() && !client.skip_handshake);
        let connection = Connection {
            has_spoken: false,
            revision,
            capabilities: capabilities.clone(),
            improvised: client.skip_handshake,
            abandoned: VecDeque::new(),
            identity: Identity { opened_by: user, ..Identity::default() },
        };
        self.executor.sessions.insert(session, connection);
        self.exchanges[index] = Exchange {
            client_capabilities: capabilities.clone(),
            outcome: Outcome::Sent,
            ..Exchange::default()
        };
        if client.skip_handshake {
            return;
        }
        let (method, params) = match revision {
            Some(_) => ("server/discover", json!({})),
            None => (
                "initialize",
                json!({"protocolVersion": asked, "capabilities": capabilities, "clientInfo": client_info()}),
            ),
        };
        let id = self.next_id();
        let message = self.envelope(session, Some(id.clone()), method, params);
        (self.exchanges[index].id, self.exchanges[index].sent) = (id, message["params"].clone());
        self.send(Some(index), session, message, Some(self.start_timeout()));
        self.await_handshake(index);
        if self.exchanges[index].http.as_ref().is_some_and(|http| http.status == Some(401)) {
            self.executor.users.expire_token(user);
        }
        let greeting = self.exchanges[index].result();
        let agreed = match revision {
            Some(_) => revision.filter(|asked| {
                greeting
                    .and_then(|greeting| greeting["supportedVersions"].as_array())
                    .is_some_and(|listed| listed.contains(&json!(asked)))
            }),
            None => greeting.map(|greeting| {
                greeting["protocolVersion"]
                    .as_str()
                    .and_then(Revision::parse)
                    .filter(|agreed| agreed.has_handshake())
                    .unwrap_or(asked)
            }),
        };
        self.exchanges[index].revision = agreed;
        self.executor.client.has_been_greeted |= agreed.is_some();
        if agreed.is_none() && session == 0 {
            self.executor.client.last_words = self.executor.server.last_words(session);
        }
        let Some(connection) = self.executor.sessions.get_mut(&session) else { return };
        connection.revision = agreed;
        if agreed.is_some_and(Revision::has_handshake) {
            let initialized = self.envelope(session, None, "notifications/initialized", Value::Null);
            self.send(None, session, initialized, None);
            // What the server does once it is initialized, such as asking for roots, belongs to the handshake.
            // But if the next step closes the session, we do not wait: it is meant to interrupt that work.
            let ends_at_once =
                self.program.steps.get(index + 1).is_some_and(|next| {
                    next.session == session && matches!(next.action, Action::Close { .. })
                });
            if !ends_at_once {
                self.is_serving(session);
            }
        }
    }

    /// A message of the session's revision. From 2026-07-28 on, each request says who is asking.
    pub fn envelope(&self, session: Session, id: Option<Value>, method: &str, mut params: Value) -> Value {
        let connection = self
            .executor
            .sessions
            .get(&session)
            .filter(|_| id.is_some() && (params.is_object() || params.is_null()));
        if let Some(Connection { revision: Some(revision), capabilities, .. }) =
            connection.filter(|open| open.revision > Some(Revision::NEWEST_WITH_HANDSHAKE))
        {
            let meta = &mut params["_meta"];
            if meta.is_object() || meta.is_null() {
                for (name, value) in [
                    ("protocolVersion", json!(revision)),
                    ("clientCapabilities", capabilities.clone()),
                    ("clientInfo", client_info()),
                ] {
                    let key = format!("{META_PREFIX}{name}");
                    if meta.get(&key).is_none() {
                        meta[key] = value;
                    }
                }
            }
        }
        let members = [
            ("jsonrpc", Some("2.0".into())),
            ("id", id),
            ("method", Some(method.into())),
            ("params", Some(params).filter(|params| !params.is_null())),
        ];
        let mut message = Map::with_capacity(members.len());
        message.extend(members.into_iter().filter_map(|(key, value)| Some((key.to_owned(), value?))));
        message.into()
    }
}

/// Why a handshake or a listing failed, and what to try.
pub fn handshake_error(exchange: &Exchange, exit: Option<&Exit>, stderr: &str) -> anyhow::Error {
    let quote = |text: &str| printable(&shorten(text.trim(), 300));
    let http = exchange.http.clone().unwrap_or_default();
    let (mut cause, advice) = match (exit, http.status, &exchange.outcome) {
        (Some(exit), ..) => (
            format!("the server ended with {} at the start", exit.status),
            "run the command by itself; if it works there, see whether it needs `--allow-network` or `--sandbox none`",
        ),
        (_, Some(status @ (401 | 403)), _) => (
            format!("the server refused us with HTTP {status} {}", quote(&http.body)),
            "give valid credentials with `--header 'Authorization: Bearer ${TOKEN}'` or under `[users.NAME]`",
        ),
        (_, _, Outcome::Silence(waited)) => (
            format!("the server did not answer within {} s", waited.as_secs_f32()),
            "check that it speaks MCP on stdio (an HTTP server needs `--url`), or raise `target.start_timeout_ms`",
        ),
        (_, _, Outcome::Error(error)) => (
            format!("the server answered with the error {}", quote(&error.to_string())),
            "run it with `-v` to see its log",
        ),
        (_, Some(status), Outcome::Lost) => (
            format!("the server answered HTTP {status} {}", quote(&http.body)),
            "check the URL's path, which is often /mcp",
        ),
        (_, None, Outcome::Lost) if http.fault.is_some() => (
            format!("cannot reach the server: {}", quote(&http.body)),
            "start it first, or add its command after `--`",
        ),
        (_, _, Outcome::Sent) => ("interrupted before the server answered".to_owned(), "give it longer"),
        (_, _, other) => (
            format!("the server's answer is of no use: {}", quote(&format!("{other:?}"))),
            "run it with `-v` to see its log",
        ),
    };
    if let Some(line) = exchange.noise.first() {
        cause.push_str(&format!("\n  Its stdout began: {}", quote(line)));
    }
    start_error(&cause, exit.map_or(stderr, |exit| &exit.stderr_tail), advice)
}
