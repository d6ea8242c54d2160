//! The executor's dealings with the mock API: what it starts out knowing, and what it is taught.

use anyhow::{Context, Result, anyhow};
use wallfacer_engine::api::{Documented, LearnedReplies, Learner, START, replies_of};
use wallfacer_engine::model::api::ReplySource;
use wallfacer_engine::model::program::Program;
use wallfacer_engine::model::trace::{Exchange, Trace};
use wallfacer_engine::rules::parse_yaml;

use super::{Executor, Survey};
use crate::config::{Settings, Switch, read_text_within};
use crate::world::SharedResponder;

const LARGEST_HAR_MIB: u64 = 256;
const LARGEST_OPENAPI_MIB: u64 = 64;
/// Each round of learning is a start of the server.
const STARTS_TO_LEARN_FROM: usize = 16;
const STARTS_AFTER_SUCCESS: usize = 3;

/// `None` if the mock is off.
pub fn responder(settings: &Settings) -> Result<Option<SharedResponder>> {
    let (config, mut documented) = (&settings.config.mock_api, Documented::default());
    if config.mode == Switch::Off || settings.config.sandbox.allow_network {
        return Ok(None);
    }
    for path in &config.har {
        let read = read_text_within(path, LARGEST_HAR_MIB)
            .and_then(|text| documented.add_har(&text).map_err(|cause| anyhow!(cause)));
        read.with_context(|| format!("cannot use the HAR file {}", path.display()))?;
    }
    for path in &config.openapi {
        let read = read_text_within(path, LARGEST_OPENAPI_MIB).and_then(|text| {
            let document = match text.trim_start().starts_with('{') {
                true => serde_json::from_str(&text).context("it is no valid JSON")?,
                false => {
                    parse_yaml(&text).map_err(|error| anyhow!("it is no valid YAML: {}", error.message))?
                }
            };
            documented.add_openapi(document).map_err(|cause| anyhow!(cause))
        });
        read.with_context(|| format!("cannot use the OpenAPI file {}", path.display()))?;
    }
    let responder = SharedResponder::default();
    responder.lock().documented = documented;
    Ok(Some(responder))
}

impl Executor {
    pub fn learned_replies(&self) -> LearnedReplies {
        self.server.mock_api.as_ref().map(|api| api.lock().learned.clone()).unwrap_or_default()
    }

    /// To be called before the server starts.
    pub fn recall_replies(&mut self, learned: LearnedReplies) {
        self.target.has_had_guesses |= learned != LearnedReplies::default();
        self.server.mock_api.iter().for_each(|api| api.lock().learned = learned.clone());
    }

    /// Keeps the replies of a program's last step, if it worked with them.
    pub(super) fn learn_replies(&mut self, program: &Program, trace: &Trace) {
        self.target.has_had_guesses |= trace.exchanges.iter().any(|exchange| !exchange.api.is_empty());
        let last = program.steps.last().zip(trace.exchanges.last()).filter(|(_, exchange)| exchange.worked());
        if let (Some(api), Some((step, exchange))) = (&self.server.mock_api, last) {
            api.lock().learned.insert(step.subject(), replies_of(&exchange.api));
        }
    }

    /// A server that wants something of its API first is started again and again, until it has got it.
    pub(super) fn survey_with_replies(&mut self) -> Result<Survey> {
        let Some(api) = self.server.mock_api.clone() else { return self.survey_once() };
        let (mut learner, mut successes, revision) = (Learner::default(), 0, self.client.revision);
        for round in 0..STARTS_TO_LEARN_FROM {
            let Some(replies) = learner.next_replies().filter(|_| successes < STARTS_AFTER_SUCCESS) else {
                break;
            };
            api.lock().hold_for_start(Some(replies));
            self.watched_start = Some(Exchange::default());
            let outcome = self.survey_once();
            let seen = self.take_watched_start();
            api.lock().hold_for_start(None);
            let is_guess = |source| source == ReplySource::Default;
            let wants_more = seen.api.iter().any(|call| is_guess(call.source))
                && seen.reply_reads.iter().any(|read| read.by_own_code);
            let has_started = outcome.is_ok() && !self.catalog.tools.is_empty();
            if seen.api.is_empty()
                || self.lifetime.is_cancelled()
                || (round == 0 && outcome.is_ok() && !wants_more)
            {
                self.target.starts_on_guesses =
                    seen.api.iter().any(|call| call.source == ReplySource::Learned);
                return outcome;
            }
            if has_started {
                successes += 1;
                api.lock().learned.insert(START, replies_of(&seen.api));
            }
            // The server's log is quoted behind a bar.
            let error =
                outcome.err().map(|error| format!("{error:#}").replace("\n  | ", "\n")).unwrap_or_default();
            learner.observe(&seen, (!has_started).then_some(&error));
            self.client.revision = revision;
            self.lifetime.end();
            self.restart()?;
        }
        self.target.starts_on_guesses = successes > 0;
        self.survey_once().context("the mock API found no replies with which the server starts; give it real ones with `--har` or `--openapi`")
    }

    /// Compared values slow a start, so they are asked for only once there are replies to compare.
    pub(super) fn records_its_start(&self) -> bool {
        self.watched_start.is_some()
            && self.server.mock_api.as_ref().is_some_and(|api| api.lock().requests() > 0)
    }

    /// An HTTP server that never came to listen has had no step to report to.
    fn take_watched_start(&mut self) -> Exchange {
        let mut seen = self.watched_start.take().unwrap_or_default();
        self.server.world.report(&mut seen);
        self.server.probe.iter_mut().for_each(|probe| probe.report_network(&mut seen));
        seen
    }
}
