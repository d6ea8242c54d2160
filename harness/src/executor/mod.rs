//! Runs programs on the persistent server and records their traces.
//!
//! Every command goes through here, so this is the one place that guards tools, keeps deadlines and restarts.

mod answers;
mod briefing;
mod deadlines;
mod execution;
mod handshake;
mod inbox;
mod journal;
mod large_replies;
mod lifetime;
mod logins;
mod measures;
mod mock_api;
mod outbox;
mod pace;
mod pauses;
mod permissions;
#[cfg(test)]
mod reset_tests;
mod server;
mod survey;
mod tasks;
#[cfg(test)]
mod tests;
mod users;
mod waiting;
mod watch;

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::time::{Duration, Instant};

use serde_json::Value;
use wallfacer_engine::model::catalog::{Catalog, Tool};
use wallfacer_engine::model::program::{Closing, Program, Session};
use wallfacer_engine::model::revision::Revision;
use wallfacer_engine::model::success::Tally;
use wallfacer_engine::model::summary::Stats;
use wallfacer_engine::model::trace::{Exchange, Trace};
use wallfacer_engine::target::Target;
use wallfacer_engine::triage::History;
pub use wallfacer_engine::triage::Patience;

pub use self::briefing::Briefing;
pub use self::deadlines::Deadlines;
use self::execution::Execution;
use self::journal::Journal;
use self::lifetime::Lifetime;
use self::pace::Pace;
pub use self::permissions::LEFT_OUT;
use self::permissions::Permissions;
pub use self::server::Server;
pub use self::survey::Survey;
use self::users::{Identity, Users};
use crate::config::Settings;
use crate::probe::Probe;

const START_ATTEMPTS: usize = 3;

/// One server in a world of its own. Executors share nothing, so each thread can build one from the same settings.
pub struct Executor {
    server: Server,
    catalog: Catalog,
    target: Target,
    permissions: Permissions,
    users: Users,
    deadlines: Deadlines,
    lifetime: Lifetime,
    /// The programs since the server's files were last fresh.
    journal: Journal,
    pace: Pace,
    sessions: BTreeMap<Session, Connection>,
    client: ClientState,
    totals: Totals,
    /// While the first start is watched for what it wants of the mock API: all that it has shown.
    watched_start: Option<Exchange>,
}

/// What our side of the protocol remembers from one session to the next.
struct ClientState {
    /// What a session asks for, unless its program names another.
    revision: Revision,
    next_ticket: u64,
    /// What the server had logged when a handshake last failed.
    last_words: String,
    /// Whether a second process has been seen to serve beside the first.
    runs_twice: bool,
    has_asked_other_era: bool,
    /// Whether any handshake has succeeded. A briefed executor begins without one.
    has_been_greeted: bool,
}

#[derive(Default)]
struct Totals {
    stats: Stats,
    tally: Tally,
    /// The limits that we have run into.
    warnings: Vec<String>,
}

/// An open session.
struct Connection {
    /// `None` until a handshake has succeeded.
    revision: Option<Revision>,
    capabilities: Value,
    /// The program's own steps made or repeated the handshake, so later programs must not reuse the session.
    improvised: bool,
    /// The server has sent a message in it.
    has_spoken: bool,
    /// Ids whose replies may still come and mean nothing.
    abandoned: VecDeque<Value>,
    identity: Identity,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Options {
    pub patience: Patience,
    pub record_comparisons: bool,
    /// Reports what is read from the mock API's replies.
    pub watches_replies: bool,
    /// The same, and keeps the replies if the last step works.
    pub learns_replies: bool,
    /// Ends with a liveness request, so that a crash just after the last reply belongs to this program.
    pub settle: bool,
    /// Gives up soon on a tool whose hang is already reported.
    pub skips_known_hangs: bool,
    /// Has the probe cut short the pauses of a call that runs by itself.
    pub cuts_pauses: bool,
    /// Past this, the remaining steps are left out. If it is set, old large replies are not kept either.
    pub cutoff: Option<Instant>,
    /// In place of the configured time for a handshake.
    pub start_timeout: Option<Duration>,
}

impl Executor {
    /// Starts nothing. [`Self::survey`] or [`Self::take_in`] comes next.
    pub fn new(settings: &Settings) -> anyhow::Result<Self> {
        let server = Server::new(settings)?;
        let target = &settings.config.target;
        let revision = target.revision.unwrap_or(Revision::NEWEST_WITH_HANDSHAKE);
        let stats = Stats { sandbox: server.world.level(), ..Stats::default() };
        Ok(Self {
            catalog: Catalog::default(),
            target: Target { tenancy: settings.tenancy()?, ..server.world.target().clone() },
            permissions: Permissions::new(settings.guard()?, server.confined),
            users: Users::new(settings, server.world.dialer())?,
            deadlines: Deadlines::new(target.timeout(), target.start_timeout()),
            lifetime: Lifetime::default(),
            journal: Journal::default(),
            pace: Pace::default(),
            sessions: BTreeMap::new(),
            client: ClientState {
                revision,
                next_ticket: 0,
                last_words: String::new(),
                runs_twice: false,
                has_asked_other_era: false,
                has_been_greeted: false,
            },
            totals: Totals { stats, ..Totals::default() },
            watched_start: None,
            server,
        })
    }

    pub fn server(&self) -> &Server {
        &self.server
    }

    pub fn probe(&self) -> Option<&Probe> {
        self.server.probe.as_ref()
    }

    pub fn probe_mut(&mut self) -> Option<&mut Probe> {
        self.server.probe.as_mut()
    }

    pub fn catalog(&self) -> &Catalog {
        &self.catalog
    }

    pub fn target(&self) -> &Target {
        &self.target
    }

    pub fn stats(&self) -> &Stats {
        &self.totals.stats
    }

    pub fn tally(&self) -> &Tally {
        &self.totals.tally
    }

    pub fn take_warnings(&mut self) -> Vec<String> {
        std::mem::take(&mut self.totals.warnings)
    }

    pub fn deadlines_mut(&mut self) -> &mut Deadlines {
        &mut self.deadlines
    }

    /// How long the first start took.
    pub fn start_time(&self) -> Duration {
        self.lifetime.first_start()
    }

    /// How long all starts and resets have taken.
    pub fn time_starting(&self) -> Duration {
        self.lifetime.time_starting()
    }

    /// Whether a second process has been seen to serve beside the first.
    pub fn runs_twice(&self) -> bool {
        self.client.runs_twice
    }

    /// Why a tool may not be called, if so.
    pub fn objection(&self, tool: &str) -> Option<&'static str> {
        self.permissions.objection(tool)
    }

    /// Once the flag is set, every wait ends, as it does on an interrupt.
    pub fn cancel_on(&mut self, flag: Arc<AtomicBool>) {
        self.lifetime.cancel_on(flag);
    }

    /// Every wait also ends at this time. Returns the one that it replaces.
    pub fn cancel_at(&mut self, time: Option<Instant>) -> Option<Instant> {
        self.server.world.give_up_at(time);
        self.lifetime.cancel_at(time)
    }

    /// For a run that need not be repeatable: the server is restarted as soon as that saves time.
    pub fn go_by_the_clock(&mut self) {
        self.lifetime.go_by_the_clock();
    }

    pub fn is_cancelled(&self) -> bool {
        self.lifetime.is_cancelled()
    }

    /// From now on, steps that a correct client could not take are left out.
    pub fn require_conformance(&mut self) {
        self.permissions.require_conformance();
    }

    /// Fails only if the server cannot be started any more.
    pub fn run(&mut self, program: &Program, options: Options) -> anyhow::Result<Trace> {
        self.run_meanwhile(program, options, &mut || {})
    }

    /// Calls `meanwhile` whenever the server has just been given work, so that ours overlaps with it.
    pub fn run_meanwhile(
        &mut self,
        program: &Program,
        options: Options,
        meanwhile: &mut dyn FnMut(),
    ) -> anyhow::Result<Trace> {
        self.lifetime.take_overhead(false);
        let mut attempts = 1;
        let trace = loop {
            if self.server.is_ours {
                self.lifetime.end_if(self.journal.is_due_for_restart());
                self.lifetime.end_if_slowed(self.pace.lost_time());
            }
            if self.lifetime.needs_restart() {
                self.restart()?;
            }
            match Execution::new(self, program, options).run(meanwhile) {
                // The failure was this machine's, so nobody hears of it.
                Ok(trace) if self.server.world.make_up_for(&trace) => {
                    self.lifetime.end();
                    continue;
                }
                Ok(trace) => break trace,
                Err(error) if self.make_up_for_start(&error) => {
                    self.lifetime.end();
                    continue;
                }
                Err(error) if attempts == START_ATTEMPTS || self.lifetime.is_cancelled() => {
                    return Err(error);
                }
                // On fresh files, only the short cut can be to blame. The next try takes none.
                Err(_) if self.lifetime.has_started_quickly() && self.journal.is_empty() => {
                    self.server.world.distrust_quick_start();
                    self.lifetime.ask_for_plain_start();
                }
                Err(_) => std::thread::sleep(Duration::from_millis(300) * attempts as u32),
            }
            attempts += 1;
            self.lifetime.end();
        };
        if trace.exit.is_some() && !self.client.has_been_greeted {
            // The exit is the program's doing only if the server can start here at all.
            self.ping()?;
            self.lifetime.end();
        }
        self.lifetime.note_program();
        if options.learns_replies {
            self.learn_replies(program, &trace);
        }
        self.journal.record(program, &trace);
        self.pace.record(program, &trace);
        self.totals.tally.record(&self.catalog, program, &trace, &mut self.totals.stats);
        Ok(trace)
    }

    /// The next program runs on a new process with fresh files. For a server that is not ours, in a new session.
    pub fn refresh(&mut self) {
        self.lifetime.end_if(!self.journal.is_empty());
    }

    /// As [`Self::refresh`], and until the next restart every process is started just as the user would start it: no
    /// fork and no spare. That is slow, and is for verifying a finding.
    pub fn refresh_plainly(&mut self) {
        self.lifetime.ask_for_plain_start();
        self.lifetime.end_if(self.lacks_its_watch());
        self.refresh();
    }

    /// What the server has been sent since it was fresh, up to the program with this trace.
    pub fn history(&self, suspect: &Trace) -> Arc<dyn History + Send + Sync> {
        Arc::new(self.journal.history(suspect))
    }

    /// From now on, the server restarts before any of its history would be forgotten.
    pub fn keep_whole_history(&mut self) {
        self.journal.keep_whole();
    }

    /// See [`Lifetime::take_overhead`].
    pub fn take_overhead(&mut self, asked_for_a_start: bool) -> Duration {
        self.lifetime.take_overhead(asked_for_a_start)
    }

    /// Keeps calls from reaching these tools by any route.
    pub fn leave_out(&mut self, unwanted: impl Fn(&Tool) -> bool) {
        self.catalog
            .tools
            .iter()
            .filter(|tool| unwanted(tool))
            .for_each(|tool| self.permissions.leave_out(tool));
    }

    fn restart(&mut self) -> anyhow::Result<()> {
        let started = Instant::now();
        self.close_sessions(|_| true);
        self.server.set_start(self.lifetime.next_start());
        self.server.reset()?;
        if self.server.is_ours {
            self.users.note_restart();
        }
        self.journal.clear();
        self.pace = Pace::default();
        self.totals.stats.restarts += 1;
        self.lifetime.note_restart(started.elapsed());
        Ok(())
    }

    /// A process is simply ended. A session on an HTTP server that lives on is cleaned up.
    fn close_sessions(&mut self, which: impl Fn(Session) -> bool) {
        let lives_on = self.server.capabilities().shares_process
            && !(self.server.is_ours && self.lifetime.needs_restart());
        let how = if lives_on { Closing::Politely } else { Closing::Abruptly };
        for session in self.sessions.keys().copied().filter(|session| which(*session)).collect::<Vec<_>>() {
            self.sessions.remove(&session);
            self.server.close(session, how, Duration::ZERO);
        }
    }

    fn warn(&mut self, warning: String) {
        if self.totals.warnings.len() < 16 && !self.totals.warnings.contains(&warning) {
            self.totals.warnings.push(warning);
        }
    }
}

impl Drop for Executor {
    fn drop(&mut self) {
        self.lifetime.end();
        self.close_sessions(|_| true);
    }
}
