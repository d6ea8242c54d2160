//! Runs programs, judges them, and turns what holds up into findings.
//!
//! A command is a [`Source`] of programs and a choice of oracles. Everything after that is [`Runner::step`].

mod aside;
mod backlog;
mod budget;
mod coverage;
mod ending;
mod judge;
mod lane;
mod late_tools;
mod replies;
mod reporter;
mod reporting;
mod reruns;
mod second_server;
mod selection;
mod sight;
mod source_files;
mod start;
mod steering;
mod step;
mod tools;
mod triage;

use std::path::Path;
use std::time::Duration;

use wallfacer_engine::base::json;
use wallfacer_engine::base::text::shorten;
use wallfacer_engine::model::catalog::Catalog;
use wallfacer_engine::model::program::Program;
use wallfacer_engine::model::summary::{Event, Header, Skipped, Stage};
use wallfacer_engine::redact::Redactor;
use wallfacer_engine::triage::Book;

use self::aside::Aside;
use self::backlog::Backlog;
use self::budget::Budget;
pub use self::budget::{Limits, deadline};
pub use self::coverage::{Coverage, MAP_LEN};
use self::ending::Status;
pub use self::judge::Extra;
use self::judge::Judge;
use self::lane::Lane;
use self::replies::SavedReplies;
use self::reporter::Reporter;
pub use self::reporting::Found;
pub use self::selection::Selection;
use self::steering::Steering;
pub use self::step::{Source, Tested};
use self::tools::Tools;
pub use self::triage::Past;
use crate::config::Settings;
use crate::executor::{Executor, Patience, Survey};
use crate::locator::Locator;
use crate::store::Baseline;

/// One run against one server.
pub struct Runner {
    settings: Settings,
    policy: Policy,
    executor: Executor,
    coverage: Coverage,
    budget: Budget,
    judge: Judge,
    locator: Locator,
    book: Book,
    reporter: Reporter,
    tools: Tools,
    status: Status,
    aside: Aside,
    backlog: Backlog,
    steering: Steering,
    saved_replies: SavedReplies,
    /// The handshake and the first lists, until they are judged.
    survey: Survey,
}

/// What commands choose differently.
pub struct Policy {
    pub patience: Patience,
    /// Whether violations go to triage. If not, none becomes a finding.
    pub confirms: bool,
    /// Whether the sleeps of a slow tool are cut short, outside triage.
    pub cuts_pauses: bool,
    /// Whether findings are reduced.
    pub reduces: bool,
    /// Whether findings are written to the store.
    pub stores: bool,
}

impl Runner {
    /// Starts the server and lists what it offers. `events` hears of everything from here on.
    pub fn start(settings: Settings, events: Box<dyn FnMut(Event)>) -> anyhow::Result<Self> {
        Self::start_within(None, settings, events)
    }

    /// With a `time`, every wait in this process ends soon after it, as on an interrupt.
    pub fn start_within(
        time: Option<Duration>,
        mut settings: Settings,
        mut events: Box<dyn FnMut(Event)>,
    ) -> anyhow::Result<Self> {
        let mut budget = Budget::new(time);
        let mut warn = |settings: &mut Settings| {
            settings.warnings.drain(..).for_each(|warning| events(Event::Warning(warning)));
        };
        let redactor = settings.redactor();
        warn(&mut settings);
        let baseline = Baseline::load(&settings)?;
        let (executor, survey) = start::start(&mut settings, &mut budget)?;
        warn(&mut settings);
        let mut runner = Self {
            policy: Policy {
                patience: Patience::Full,
                confirms: true,
                cuts_pauses: false,
                reduces: true,
                stores: true,
            },
            coverage: Coverage::new(settings.feedback),
            budget,
            judge: Judge::new(settings.config.target.cwd.clone()),
            locator: Locator::new(&settings),
            book: Book::default(),
            reporter: Reporter::new(events, redactor, baseline),
            tools: Tools::default(),
            status: Status::default(),
            aside: Aside::default(),
            backlog: Backlog::default(),
            steering: Steering::default(),
            saved_replies: SavedReplies::default(),
            settings,
            executor,
            survey,
        };
        runner.budget.note_ready(runner.executor.time_starting());
        runner.coverage.note_start(runner.executor.probe_mut());
        runner.emit(Event::Started(runner.header()));
        Ok(runner)
    }

    pub fn header(&self) -> Header {
        let (catalog, server) = (self.catalog(), self.executor.server());
        let part = |key| catalog.server_info().and_then(|info| info[key].as_str()).unwrap_or_default();
        let entry_file =
            self.settings.config.target.args.iter().map(Path::new).find(|argument| argument.is_file());
        Header {
            target: self.settings.target_label(),
            source: entry_file.or(self.settings.path.as_deref()).map(relative),
            server: self
                .redactor()
                .text(shorten(&format!("{} {}", part("name"), part("version")), 80).trim()),
            revision: catalog.revisions.first().copied(),
            tools: catalog.tools.len(),
            feedback: self.coverage.kind(server.probe.as_ref()),
            sandbox: server.world.level(),
            seed: self.settings.seed,
        }
    }

    pub fn settings(&self) -> &Settings {
        &self.settings
    }

    pub fn policy_mut(&mut self) -> &mut Policy {
        &mut self.policy
    }

    pub fn executor(&self) -> &Executor {
        &self.executor
    }

    pub fn executor_mut(&mut self) -> &mut Executor {
        &mut self.executor
    }

    pub fn coverage(&self) -> &Coverage {
        &self.coverage
    }

    pub fn judge_mut(&mut self) -> &mut Judge {
        &mut self.judge
    }

    pub fn reporter(&self) -> &Reporter {
        &self.reporter
    }

    pub fn reporter_mut(&mut self) -> &mut Reporter {
        &mut self.reporter
    }

    pub fn redactor(&self) -> &Redactor {
        self.reporter.redactor()
    }

    pub fn catalog(&self) -> &Catalog {
        self.executor.catalog()
    }

    pub fn calls(&self) -> u64 {
        self.executor.stats().calls
    }

    pub fn emit(&mut self, event: Event) {
        self.reporter.emit(event);
    }

    pub fn warn(&mut self, warning: impl AsRef<str>) {
        self.emit(Event::Warning(self.redactor().text(warning.as_ref())));
    }

    /// Tells the user what the run is at. `subject` may be empty.
    pub fn enter(&mut self, stage: &str, subject: &str) {
        self.emit(Event::Stage(Stage { name: stage.to_owned(), subject: self.redactor().text(subject) }));
    }

    pub fn skip(&mut self, tool: impl AsRef<str>, reason: impl AsRef<str>) {
        let [tool, reason] = [tool.as_ref(), reason.as_ref()].map(|text| self.redactor().text(text));
        self.emit(Event::Skipped(Skipped { tool, reason }));
    }

    /// Sets the limits that [`Self::is_done`] goes by. The first start counts towards the time.
    pub fn limit(&mut self, limits: Limits) {
        self.budget.set_limits(limits);
        self.executor.cancel_at(self.budget.end_of_search());
        // A run that is limited by calls must go the same way every time, so its search waits for triage.
        if !self.budget.goes_by_the_clock() {
            return;
        }
        self.executor.go_by_the_clock();
        if self.executor.can_have_a_twin(&self.settings) && self.budget.has_time_for_a_twin() {
            self.backlog.lanes = Lane::all(self.budget.is_a_world_quickly_made());
        }
    }

    /// Whether a limit is reached, or the user has asked us to stop.
    pub fn is_done(&self) -> bool {
        crate::interrupt::requested() || self.budget.is_search_over(self.calls())
    }

    /// Whether the program holds a secret of the user's, and so must stay out of a corpus.
    pub fn holds_secret(&self, program: &Program) -> bool {
        let payloads = program.steps.iter().filter_map(|step| step.payload());
        let replies = program.steps.iter().flat_map(|step| &step.api).filter_map(|reply| reply.json.as_ref());
        payloads.chain(replies).any(|value| self.redactor().holds_secret(&json::as_text(value)))
    }
}

/// Relative to the current directory, if it is under it.
fn relative(file: &Path) -> String {
    file.strip_prefix(std::env::current_dir().unwrap_or_default()).unwrap_or(file).display().to_string()
}
