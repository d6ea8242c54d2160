//! What is asked of a server at its first start: which revisions it speaks, and what it offers.

use std::collections::HashSet;
use std::time::Duration;

use anyhow::Context;
use serde_json::{Value, json};
use wallfacer_engine::model::catalog::Tool;
use wallfacer_engine::model::observation::Feedback;
use wallfacer_engine::model::program::{Action, Client, Program, Step};
use wallfacer_engine::model::revision::Revision;
use wallfacer_engine::model::summary::ToolStats;
use wallfacer_engine::model::trace::{Exit, Trace};

use super::execution::Execution;
use super::handshake::handshake_error;
use super::{Executor, Options, Patience};
use crate::probe::Probe;

const MAX_PAGES: usize = 1000;
const MAX_ENTRIES: usize = 10_000;
/// A server that was silent for the whole start timeout gets only this long for the other kind of handshake.
const SECOND_CHANCE: Duration = Duration::from_secs(3);

/// The programs of the survey with their traces, for the oracles.
pub type Survey = Vec<(Program, Trace)>;

impl Executor {
    /// Starts the server and fills in the catalog. Later starts may be quick ones.
    pub fn survey(&mut self) -> anyhow::Result<Survey> {
        let survey = self.survey_with_replies()?;
        self.lifetime.allow_quick_starts();
        self.server.set_start(self.lifetime.next_start());
        Ok(survey)
    }

    pub(super) fn survey_once(&mut self) -> anyhow::Result<Survey> {
        self.totals.stats.tools.clear();
        let revision = self.client.revision;
        let (opening, trace) = loop {
            match self.find_era() {
                Err(error) if self.make_up_for_start(&error) => {
                    self.client.revision = revision;
                    self.lifetime.end();
                    self.restart()?;
                }
                outcome => break outcome?,
            }
        };
        let greeting = &trace.exchanges[0];
        self.client.revision = greeting.revision.unwrap_or(self.client.revision);
        self.catalog.revisions = vec![self.client.revision];
        self.catalog.greeting = greeting.result().cloned().unwrap_or_default();
        let mut survey = vec![(opening, trace)];
        // Some tools are listed only after a login.
        let login = self.check_user(0)?;
        self.catalog.tools = self
            .list("tools", "tools/list", "tools", &mut survey)?
            .into_iter()
            .filter_map(Tool::from_entry)
            .collect();
        self.catalog.resources = self.list("resources", "resources/list", "resources", &mut survey)?;
        self.catalog.resource_templates =
            self.list("resources", "resources/templates/list", "resourceTemplates", &mut survey)?;
        self.catalog.prompts = self.list("prompts", "prompts/list", "prompts", &mut survey)?;
        std::mem::take(&mut self.catalog.tools).into_iter().for_each(|tool| self.admit(tool));
        self.server.transport().set_catalog(&self.catalog);
        self.check_other_users(login)?;
        let feedback = self.probe().and_then(Probe::kind);
        self.target.sees_deadlines = matches!(feedback, Some(Feedback::Python | Feedback::Node));
        Ok(survey)
    }

    /// Whether the world has now supplied what a server that did not start says it lacks.
    pub(super) fn make_up_for_start(&mut self, error: &anyhow::Error) -> bool {
        let exit = Exit { stderr_tail: format!("{error:#}"), ..Exit::default() };
        self.server.world.make_up_for(&Trace { exit: Some(exit), ..Trace::default() })
    }

    /// Takes in a tool that the first list did not have.
    pub fn add_tool(&mut self, tool: Tool) {
        self.admit(tool);
        self.server.transport().set_catalog(&self.catalog);
    }

    fn admit(&mut self, mut tool: Tool) {
        self.users.claim_arguments(&mut tool);
        self.totals.stats.tools.insert(tool.name.clone(), ToolStats::default());
        self.permissions.assess(&tool);
        self.catalog.tools.push(tool);
    }

    /// Finds out, once, whether a server that has shaken hands also speaks the handshake-free revision. That takes
    /// another process, since the first request locks one to its era.
    pub fn find_other_era(&mut self) -> anyhow::Result<()> {
        if self.may_speak_other_era() {
            self.client.has_asked_other_era = true;
            // Calls may have left files on which no second process starts, or ended the first.
            self.lifetime.end_if(self.journal.has_changed_files());
            if self.lifetime.needs_restart() || !self.sessions.contains_key(&0) {
                self.ping()?;
            }
            let client = Client { revision: Some(Revision::NEWEST), ..Client::default() };
            let opening = Step::from(Action::Open { client }).in_session(1).into();
            let trace = self.open_within(&opening, SECOND_CHANCE + 2 * self.start_time());
            let greeting = &trace?.exchanges[0];
            self.catalog.revisions.extend(greeting.revision);
            self.client.runs_twice = greeting.reply().is_some();
        }
        Ok(())
    }

    /// Whether that is still to be found out.
    pub fn may_speak_other_era(&self) -> bool {
        self.client.revision == Revision::NEWEST_WITH_HANDSHAKE && !self.client.has_asked_other_era
    }

    /// Fails if the server does not start.
    pub(super) fn ping(&mut self) -> anyhow::Result<()> {
        let ping = Step::request(self.client.revision.liveness_method(), Value::Null);
        self.run(&ping.into(), Options::default()).map(drop)
    }

    /// `initialize` goes first, because older SDKs die on `server/discover`.
    fn find_era(&mut self) -> anyhow::Result<(Program, Trace)> {
        let opening = Program::from(Step::from(Action::Open { client: Client::default() }));
        let first = self.open_within(&opening, Duration::MAX)?;
        self.lifetime.note_first_start(first.exchanges[0].elapsed);
        if first.exchanges[0].revision.is_some() && first.exit.is_none() {
            return Ok((opening, first));
        }
        let error = handshake_error(&first.exchanges[0], first.exit.as_ref(), &self.client.last_words);
        let may_want_its_api = self.watched_start.as_ref().is_some_and(|start| !start.api.is_empty())
            && first.exchanges[0].reply().is_none();
        if !self.client.revision.has_handshake() || self.lifetime.is_cancelled() || may_want_its_api {
            return Err(error);
        }
        self.lifetime.end();
        self.restart()?;
        let was_silent = self.start_time() >= self.deadlines.for_start();
        self.client.revision = Revision::NEWEST;
        let second = self.open_within(&opening, if was_silent { SECOND_CHANCE } else { Duration::MAX });
        second
            .ok()
            .filter(|second| second.exchanges[0].revision.is_some())
            .map(|second| (opening, second))
            .ok_or(error)
    }

    /// Runs a handshake outside the journal, and waits no longer than `limit` or the start timeout.
    fn open_within(&mut self, opening: &Program, limit: Duration) -> anyhow::Result<Trace> {
        let start_timeout = Some(limit.min(self.deadlines.for_start()));
        Execution::new(self, opening, Options { start_timeout, ..Options::default() }).run(&mut || {})
    }

    fn list(
        &mut self,
        capability: &str,
        method: &str,
        key: &str,
        survey: &mut Survey,
    ) -> anyhow::Result<Vec<Value>> {
        let (is_tools, declared) = (capability == "tools", self.catalog.declares(capability));
        let (mut entries, mut cursors, mut params) = (Vec::new(), HashSet::new(), Value::Null);
        // Tools are the point of the run, so we ask for them even where the server forgot to declare them.
        if !declared && !is_tools {
            return Ok(entries);
        }
        loop {
            let program = Program::from(Step::request(method, params));
            let trace = self.run(
                &program,
                Options {
                    patience: if declared { Patience::Doubled } else { Patience::Learned },
                    ..Options::default()
                },
            )?;
            let page = &trace.exchanges[0];
            let listed = page.result().and_then(|result| result[key].as_array());
            if listed.is_none() && is_tools && declared {
                let error = handshake_error(page, trace.exit.as_ref(), &self.server.last_words(0));
                return Err(error).context("cannot list the server's tools");
            }
            entries.extend(listed.into_iter().flatten().cloned());
            let cursor = page.result().and_then(|result| result["nextCursor"].as_str()).map(str::to_owned);
            if (declared || listed.is_some()) && survey.len() < 64 {
                survey.push((program, trace));
            }
            let Some(cursor) = cursor else { break };
            if cursors.len() == MAX_PAGES || entries.len() >= MAX_ENTRIES || !cursors.insert(cursor.clone()) {
                self.warn(format!(
                    "{method} does not come to an end; its first {} entries are used",
                    entries.len()
                ));
                break;
            }
            params = json!({"cursor": cursor});
        }
        Ok(entries)
    }
}
