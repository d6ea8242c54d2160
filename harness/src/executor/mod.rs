//! Runs programs on the persistent server and records their traces.
//!
//! Every command goes through here, so this is the one place that guards tools, keeps deadlines and restarts.

mod answers;
mod execution;
mod handshake;
mod inbox;
mod journal;
mod large_replies;
mod outbox;
mod server;
mod survey;
mod waiting;

use std::collections::{BTreeMap, HashMap, HashSet, VecDeque};
use std::time::{Duration, Instant};

use serde_json::Value;
use wallfacer_engine::guard::Guard;
use wallfacer_engine::model::catalog::{Catalog, Tool};
use wallfacer_engine::model::program::{Closing, Program, Session};
use wallfacer_engine::model::revision::Revision;
use wallfacer_engine::model::success::Tally;
use wallfacer_engine::model::summary::Stats;
use wallfacer_engine::model::trace::Trace;
use wallfacer_engine::target::Target;

use self::execution::Execution;
pub use self::journal::Journal;
pub use self::server::Server;
pub use self::survey::Survey;
use crate::config::Settings;

/// The least that we wait for a tool whose speed we know.
const SHORTEST_DEADLINE: Duration = Duration::from_secs(1);
const BRIEF_DEADLINE: Duration = Duration::from_millis(100);
const REPLIES_TO_KNOW_A_TOOL: u32 = 3;
/// A call that never ends may leave a thread spinning.
const SILENCES_BEFORE_RESTART: u32 = 3;
const START_ATTEMPTS: usize = 3;
/// Among the reasons in [`Executor::guarded`], the one that is the user's own choice.
pub const LEFT_OUT: &str = "it is left out of this run";

pub struct Executor {
    pub server: Server,
    pub catalog: Catalog,
    pub target: Target,
    pub stats: Stats,
    pub tally: Tally,
    /// Why each tool that the guard stops is stopped.
    pub guarded: BTreeMap<String, &'static str>,
    /// Whether a second process has been seen to serve beside the first.
    pub runs_twice: bool,
    /// The tools and methods whose hang is reported, so that waiting it out again would tell nothing.
    pub known_hangs: HashSet<String>,
    /// Past this, a program's remaining steps are left out. While it is set, old large replies are let go too.
    pub cutoff: Option<Instant>,
    /// Whether steps that a correct client could not take are left out.
    pub conforms: bool,
    /// The limits that we have run into.
    pub warnings: Vec<String>,
    /// The programs since the server's files were last fresh.
    journal: Journal,
    /// Time spent starting processes and sessions for the last program.
    overhead: Duration,
    guard: Guard,
    revision: Revision,
    pub timeout: Duration,
    start_timeout: Duration,
    /// How long the first start took.
    pub start_time: Duration,
    /// What the server had logged when a handshake last failed.
    last_words: String,
    sessions: BTreeMap<Session, Connection>,
    speeds: HashMap<String, Speed>,
    silences: u32,
    /// The server is dead, stuck or worn, and the next program gets a new one.
    spent: bool,
    next_ticket: u64,
}

/// An open session.
struct Connection {
    /// `None` until a handshake has succeeded.
    revision: Option<Revision>,
    capabilities: Value,
    /// The program's own steps made or repeated the handshake, so the session is no fit place for later programs.
    improvised: bool,
    /// Ids whose replies may still come and mean nothing.
    abandoned: VecDeque<Value>,
}

#[derive(Default)]
struct Speed {
    replies: u32,
    slowest: Duration,
}

/// How long to wait for each reply.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Patience {
    /// For a request that SDKs are known to drop, or that is known to hang. If the server is only busy with it,
    /// the liveness request that follows gives it more time.
    Brief,
    /// Several times the slowest reply so far, so that a search loses little time to a hang.
    Learned,
    /// What it takes to say that a request was dropped: at least twice [`Self::Brief`].
    BriefTwice,
    /// The configured timeout.
    #[default]
    Full,
    /// Twice that: what it takes to call something a hang.
    Doubled,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Options {
    pub patience: Patience,
    pub record_comparisons: bool,
    /// Ends with a liveness request, so that a crash just after the last reply belongs to this program.
    pub settle: bool,
    /// Gives up soon on [`Executor::known_hangs`].
    pub skips_known_hangs: bool,
}

impl Executor {
    /// Starts nothing. [`Self::survey`] comes next.
    pub fn new(settings: &Settings) -> anyhow::Result<Self> {
        let server = Server::new(settings)?;
        let target = &settings.config.target;
        Ok(Self {
            catalog: Catalog::default(),
            target: Target { tenancy: settings.tenancy()?, ..server.world.target().clone() },
            stats: Stats { sandbox: server.world.level(), ..Stats::default() },
            tally: Tally::default(),
            server,
            guarded: BTreeMap::new(),
            runs_twice: false,
            known_hangs: HashSet::new(),
            cutoff: None,
            conforms: false,
            warnings: Vec::new(),
            journal: Journal::default(),
            overhead: Duration::ZERO,
            guard: settings.guard()?,
            revision: target.revision.unwrap_or(Revision::NEWEST_WITH_HANDSHAKE),
            timeout: target.timeout(),
            start_timeout: target.start_timeout(),
            start_time: Duration::ZERO,
            last_words: String::new(),
            sessions: BTreeMap::new(),
            speeds: HashMap::new(),
            silences: 0,
            spent: false,
            next_ticket: 0,
        })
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
        self.overhead = Duration::ZERO;
        let mut attempts = 1;
        let trace = loop {
            if self.spent || (self.server.is_ours && self.journal.is_due_for_restart()) {
                self.restart()?;
            }
            match Execution::new(self, program, options).run(meanwhile) {
                Ok(trace) => break trace,
                Err(error) if attempts == START_ATTEMPTS || crate::interrupt::requested() => {
                    return Err(error);
                }
                Err(_) => std::thread::sleep(Duration::from_millis(300) * attempts as u32),
            }
            attempts += 1;
            self.spent = true;
        };
        self.journal.record(program, &trace);
        self.tally.record(&self.catalog, program, &trace, &mut self.stats);
        Ok(trace)
    }

    /// The next program runs on a new process with fresh files. For a server that is not ours, in a new session.
    pub fn refresh(&mut self) {
        self.spent |= !self.journal.is_empty();
    }

    /// Hands over the history. What follows runs on a fresh server, and so has a whole history again.
    pub fn take_journal(&mut self) -> Journal {
        self.spent = true;
        self.journal.take()
    }

    /// From now on, the server restarts before any of its history would be forgotten.
    pub fn keep_whole_history(&mut self) {
        self.journal.keep_whole();
    }

    /// What the last program cost beyond its steps. A start is its own doing only if it asked for one, or if
    /// it leaves the server in need of one.
    pub fn take_overhead(&mut self, asked_for_a_start: bool) -> Duration {
        let spent_on_starts = std::mem::take(&mut self.overhead);
        let owed = if self.spent { self.start_time } else { Duration::ZERO };
        owed + if asked_for_a_start { spent_on_starts } else { Duration::ZERO }
    }

    /// Keeps calls from reaching these tools by any route.
    pub fn leave_out(&mut self, unwanted: impl Fn(&Tool) -> bool) {
        let names = self.catalog.tools.iter().filter(|tool| unwanted(tool)).map(|tool| tool.name.clone());
        self.guarded.extend(names.map(|name| (name, LEFT_OUT)));
    }

    fn restart(&mut self) -> anyhow::Result<()> {
        let started = Instant::now();
        self.close_sessions(|_| true);
        self.server.reset()?;
        self.journal.clear();
        (self.spent, self.silences) = (false, 0);
        self.stats.restarts += 1;
        self.overhead += started.elapsed();
        Ok(())
    }

    /// A process is simply ended. A session on an HTTP server that lives on is cleaned up.
    fn close_sessions(&mut self, which: impl Fn(Session) -> bool) {
        let lives_on = self.server.capabilities().shares_process && !(self.server.is_ours && self.spent);
        let how = if lives_on { Closing::Politely } else { Closing::Abruptly };
        for session in self.sessions.keys().copied().filter(|session| which(*session)).collect::<Vec<_>>() {
            self.sessions.remove(&session);
            self.server.close(session, how);
        }
    }

    fn deadline_for(&self, subject: &str, is_tool: bool, patience: Patience) -> Duration {
        let speed = self.speeds.get(subject);
        let is_unknown = is_tool && speed.is_none_or(|speed| speed.replies < REPLIES_TO_KNOW_A_TOOL);
        // A tool that always hangs never becomes known by its replies.
        let is_given_up = patience == Patience::Brief && self.known_hangs.contains(subject);
        match patience {
            Patience::Doubled => 2 * self.timeout,
            Patience::BriefTwice => {
                (2 * self.deadline_for(subject, is_tool, Patience::Brief)).max(SHORTEST_DEADLINE / 2)
            }
            Patience::Full => self.timeout,
            _ if is_unknown && !is_given_up => self.timeout,
            _ => (5 * speed.map_or(Duration::ZERO, |speed| speed.slowest))
                .max(if patience == Patience::Brief { BRIEF_DEADLINE } else { SHORTEST_DEADLINE })
                .min(self.timeout),
        }
    }

    fn warn(&mut self, warning: String) {
        if self.warnings.len() < 16 && !self.warnings.contains(&warning) {
            self.warnings.push(warning);
        }
    }
}

impl Drop for Executor {
    fn drop(&mut self) {
        self.spent = true;
        self.close_sessions(|_| true);
    }
}
