//! Servers that start for a finding's sake, with the probe watching more than a search can afford.

use std::time::Duration;

use wallfacer_engine::model::observation::Feedback;
use wallfacer_engine::model::site::Watch;

use super::Executor;
use crate::probe::Probe;

/// For ever, as far as a person at a debugger goes. It can still be added to a time.
const NO_TIMEOUT: Duration = Duration::from_secs(365 * 24 * 3600);

impl Executor {
    /// Holds for the processes that start from now on. Nothing takes a debugger's place.
    pub fn watch(&mut self, watch: Watch) {
        if self.is_debugged() || self.asked_watch() == watch || !self.can_watch() {
            return;
        }
        self.server.probe.iter_mut().for_each(|probe| probe.set_watch(watch));
        // The running one drops what is no longer asked for.
        self.server.watched = Watch::Nothing;
        if self.is_debugged() {
            self.deadlines.set_timeout(NO_TIMEOUT);
            self.deadlines.set_start_timeout(NO_TIMEOUT);
            self.server.start_timeout = NO_TIMEOUT;
        }
    }

    /// The same, and the next program gets such a process.
    pub fn watch_at_once(&mut self, watch: Watch) {
        self.watch(watch);
        // A fork takes up the watch, and a spare has already started.
        if self.lacks_its_watch() && (self.is_debugged() || self.probe_kind() == Some(Feedback::Node)) {
            self.refresh_plainly();
        }
        self.lifetime.end_if(self.lacks_its_watch());
    }

    pub fn can_watch(&self) -> bool {
        matches!(self.probe_kind(), Some(Feedback::Python | Feedback::Node))
    }

    pub fn is_debugged(&self) -> bool {
        matches!(self.asked_watch(), Watch::Debugger { .. })
    }

    pub(super) fn lacks_its_watch(&self) -> bool {
        ![Watch::Nothing, self.server.watched].contains(&self.asked_watch())
    }

    fn asked_watch(&self) -> Watch {
        self.probe().map(Probe::watch).unwrap_or_default()
    }

    fn probe_kind(&self) -> Option<Feedback> {
        self.probe()?.kind()
    }
}
