//! A second executor of the same server, and what it is told so that a program means the same on both.

use std::time::Duration;

use wallfacer_engine::api::LearnedReplies;
use wallfacer_engine::model::catalog::Catalog;
use wallfacer_engine::model::observation::Feedback;
use wallfacer_engine::model::revision::Revision;
use wallfacer_engine::target::SandboxLevel;

use super::users::KnownLogins;
use super::{Deadlines, Executor, Permissions};
use crate::config::Settings;
use crate::probe::Probe;

/// What an executor has learned of the server or been told. It takes the place of a survey, which would cost a start.
pub struct Briefing {
    catalog: Catalog,
    permissions: Permissions,
    deadlines: Deadlines,
    replies: LearnedReplies,
    logins: KnownLogins,
    revision: Revision,
    first_start: Duration,
    probe_kind: Option<Feedback>,
    sees_deadlines: bool,
    starts_on_guesses: bool,
    has_had_guesses: bool,
}

impl Executor {
    pub fn briefing(&self) -> Briefing {
        Briefing {
            catalog: self.catalog.clone(),
            permissions: self.permissions.clone(),
            deadlines: self.deadlines.clone(),
            replies: self.learned_replies(),
            logins: self.users.known_logins(),
            revision: self.client.revision,
            first_start: self.start_time(),
            probe_kind: self.probe().and_then(Probe::kind),
            sees_deadlines: self.target.sees_deadlines,
            starts_on_guesses: self.target.starts_on_guesses,
            has_had_guesses: self.target.has_had_guesses,
        }
    }

    pub fn take_in(&mut self, briefing: Briefing) {
        (self.catalog, self.permissions) = (briefing.catalog, briefing.permissions);
        self.server.transport().set_catalog(&self.catalog);
        self.deadlines.merge(briefing.deadlines);
        self.recall_replies(briefing.replies);
        self.users.recall_logins(briefing.logins);
        self.client.revision = briefing.revision;
        self.lifetime.note_first_start(briefing.first_start);
        self.lifetime.allow_quick_starts_after_the_first();
        self.probe().into_iter().for_each(|probe| probe.assume_kind(briefing.probe_kind));
        self.target.sees_deadlines = briefing.sees_deadlines;
        self.target.starts_on_guesses = briefing.starts_on_guesses;
        self.target.has_had_guesses = briefing.has_had_guesses;
    }

    /// Ends the server now, and not only when the next program comes.
    pub fn end_server(&mut self) -> anyhow::Result<()> {
        self.lifetime.end();
        self.restart()
    }

    /// Whether a second server in a world of its own would share no file, port or service with this one.
    pub fn can_have_a_twin(&self, settings: &Settings) -> bool {
        // Without a network namespace, all worlds have one loopback.
        let needs_no_port = self.runs_twice()
            && !self.server.capabilities().shares_process
            && settings.config.services.is_empty();
        self.server.is_ours
            && self.server.confined
            && (self.server.world.level() == SandboxLevel::Namespaces || needs_no_port)
    }
}
