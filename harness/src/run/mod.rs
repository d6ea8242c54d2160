//! Runs programs, judges them, and turns what holds up into findings.
//!
//! A command is a source of programs and a choice of oracles. Everything after that happens here.

mod budget;
mod coverage;
mod ending;
mod excuses;
mod late_tools;
mod learning;
mod replay;
mod reporting;
mod screening;
mod sight;
mod sources;
mod start;
mod triage;

use std::collections::{BTreeMap, HashSet};
use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::bail;
use wallfacer_engine::base::json;
use wallfacer_engine::base::text::shorten;
use wallfacer_engine::checks::{self, Case, Oracle};
use wallfacer_engine::model::catalog::Catalog;
use wallfacer_engine::model::program::Program;
use wallfacer_engine::model::summary::{Event, Header, Skipped};
use wallfacer_engine::model::trace::Trace;
use wallfacer_engine::model::violation::{Check, Violation};
use wallfacer_engine::redact::Redactor;
use wallfacer_engine::search::Proposal;

use self::budget::Budget;
pub use self::budget::Limits;
pub use self::coverage::{Coverage, MAP_LEN};
use self::excuses::Excuses;
use self::late_tools::LateTools;
pub use self::reporting::Found;
use self::screening::Unexplained;
use self::sources::Sources;
pub use self::triage::Confirmed;
use crate::config::{Baseline, Settings};
use crate::executor::{Executor, Options, Patience, Survey};
use crate::probe::Probe;
use crate::sources::campaign::Selection;

const PROGRESS_INTERVAL: Duration = Duration::from_millis(200);
const REFUSALS_THAT_MEAN_EXPIRY: u32 = 20;

/// An oracle for one program and its reruns.
type Extra<'a, 'b> = &'a mut Option<&'b mut dyn Oracle>;

pub struct Tester {
    pub settings: Settings,
    pub executor: Executor,
    pub coverage: Coverage,
    /// Judge every program, after the built-in checks.
    pub oracles: Vec<Box<dyn Oracle>>,
    /// If set, the only built-in checks that apply.
    pub only: Option<Vec<Check>>,
    pub patience: Patience,
    /// Whether findings are reduced.
    pub reduces: bool,
    /// Whether findings are written to the store.
    pub stores: bool,
    /// Why a finding could not be written there, if one could not.
    pub store_error: Option<String>,
    pub redactor: Redactor,
    /// The calls that the configured rules spell out, which a search would never stumble on.
    pub rule_examples: Vec<Program>,
    /// Which of the tools that appear in mid-run are tested.
    pub selection: Selection,
    late_tools: LateTools,
    baseline: Baseline,
    sources: Sources,
    budget: Budget,
    events: Box<dyn FnMut(Event)>,
    survey: Survey,
    /// The ids that need no more looking into.
    settled: HashSet<String>,
    /// The messages of the crashes that are reported.
    crashes: Vec<String>,
    /// By id: what did not hold up, and how often.
    doubts: BTreeMap<String, (String, u8)>,
    /// The suspected bugs that an interrupt kept from being confirmed.
    undecided: Vec<String>,
    /// The tools whose schema no value satisfies.
    unusable: HashSet<String>,
    unexplained: Option<Unexplained>,
    excuses: Excuses,
    refusals_in_a_row: u32,
    has_tested: bool,
    last_progress: Instant,
}

pub struct Tested {
    pub trace: Trace,
    /// Everything that the oracles said, unconfirmed, known bugs included.
    pub violations: Vec<Violation>,
    /// The bugs that are new to this run.
    pub findings: Vec<Found>,
    /// It reached a new edge or got a new shape of reply.
    pub novel: bool,
    /// Time that it cost beyond its steps: a restart, before it or because of it.
    pub overhead: Duration,
}

impl Tester {
    /// Starts the server and lists what it offers. `events` hears of everything from here on.
    pub fn start(mut settings: Settings, mut events: Box<dyn FnMut(Event)>) -> anyhow::Result<Self> {
        let redactor = settings.redactor();
        let mut warn = |settings: &mut Settings| {
            settings.warnings.drain(..).for_each(|warning| events(Event::Warning(warning)));
        };
        warn(&mut settings);
        let baseline = Baseline::load(&settings)?;
        let (executor, survey) = start::start(&mut settings)?;
        warn(&mut settings);
        // A launcher's download and a start that the probe spoilt are not charged to the run.
        let budget = Budget::new(executor.start_time);
        let mut tester = Self {
            coverage: Coverage::new(settings.feedback),
            settings,
            executor,
            oracles: Vec::new(),
            only: None,
            patience: Patience::Full,
            reduces: true,
            stores: true,
            store_error: None,
            redactor,
            rule_examples: Vec::new(),
            selection: Selection::default(),
            late_tools: LateTools::default(),
            baseline,
            sources: Sources::default(),
            budget,
            events,
            survey,
            settled: HashSet::new(),
            crashes: Vec::new(),
            doubts: BTreeMap::new(),
            undecided: Vec::new(),
            unusable: HashSet::new(),
            unexplained: None,
            excuses: Excuses::default(),
            refusals_in_a_row: 0,
            has_tested: false,
            last_progress: Instant::now(),
        };
        tester.coverage.note_start(tester.executor.server.probe.as_mut());
        tester.emit(Event::Started(tester.header()));
        Ok(tester)
    }

    pub fn header(&self) -> Header {
        let Executor { catalog, server, .. } = &self.executor;
        let places = ["/serverInfo", "/_meta/io.modelcontextprotocol~1serverInfo"];
        let named = places.into_iter().find_map(|pointer| catalog.greeting.pointer(pointer));
        let part = |key| named.and_then(|info| info[key].as_str()).unwrap_or_default();
        let entry_file =
            self.settings.config.target.args.iter().map(Path::new).find(|argument| argument.is_file());
        Header {
            target: self.settings.target_label(),
            source: entry_file.or(self.settings.path.as_deref()).map(relative),
            server: self.redactor.text(shorten(&format!("{} {}", part("name"), part("version")), 80).trim()),
            revision: catalog.revisions.first().copied(),
            tools: catalog.tools.len(),
            feedback: self.coverage.kind(server.probe.as_ref()),
            sandbox: server.world.level(),
            seed: self.settings.seed,
        }
    }

    pub fn catalog(&self) -> &Catalog {
        &self.executor.catalog
    }

    pub fn emit(&mut self, event: Event) {
        (self.events)(event);
    }

    pub fn warn(&mut self, warning: impl AsRef<str>) {
        self.emit(Event::Warning(self.redactor.text(warning.as_ref())));
    }

    pub fn skip(&mut self, tool: impl AsRef<str>, reason: impl AsRef<str>) {
        let [tool, reason] = [tool.as_ref(), reason.as_ref()].map(|text| self.redactor.text(text));
        self.emit(Event::Skipped(Skipped { tool, reason }));
    }

    /// Sets the limits that [`Self::is_done`] goes by. Time counts from the end of the first start.
    pub fn limit(&mut self, limits: Limits) {
        self.budget.limits = limits;
    }

    /// Whether a limit is reached, or the user has asked us to stop.
    pub fn is_done(&self) -> bool {
        crate::interrupt::requested() || self.budget.is_search_over(self.executor.stats.calls)
    }

    /// Reports what the handshake and the lists showed. Later calls find nothing left to report.
    pub fn judge_survey(&mut self) -> anyhow::Result<Vec<Found>> {
        let mut findings = Vec::new();
        for (program, trace) in std::mem::take(&mut self.survey) {
            let violations = self.judge(&program, &trace, &mut None);
            findings.extend(self.look_into(&program, &violations, false, &mut None)?);
        }
        Ok(findings)
    }

    pub fn test(&mut self, program: &Program) -> anyhow::Result<Tested> {
        self.test_with(&program.clone().into(), None)
    }

    /// `extra` judges only this program, and its reruns for confirmation and reduction.
    pub fn test_with(
        &mut self,
        proposal: &Proposal,
        extra: Option<&mut dyn Oracle>,
    ) -> anyhow::Result<Tested> {
        let trace = self.run(proposal, &mut || {})?;
        self.conclude(proposal, trace, extra)
    }

    fn run(&mut self, proposal: &Proposal, meanwhile: &mut dyn FnMut()) -> anyhow::Result<Trace> {
        if proposal.fresh_server {
            self.executor.refresh();
        }
        let options = Options {
            patience: self.patience,
            record_comparisons: proposal.record_comparisons,
            settle: false,
            skips_known_hangs: true,
        };
        self.executor.run_meanwhile(&proposal.program, options, meanwhile)
    }

    /// Takes in what a program reached, judges it, and reports what holds up.
    fn conclude(
        &mut self,
        proposal: &Proposal,
        trace: Trace,
        mut extra: Option<&mut dyn Oracle>,
    ) -> anyhow::Result<Tested> {
        let Proposal { program, fresh_server, .. } = proposal;
        let overhead =
            self.executor.take_overhead(*fresh_server || program.steps.iter().any(|step| step.session != 0));
        let novel = self.coverage.record(program, &trace, self.executor.server.probe.as_mut());
        self.check_credentials(program, &trace)?;
        let violations = self.judge(program, &trace, &mut extra);
        self.tick(&trace);
        let findings = self.look_into(program, &violations, true, &mut extra)?;
        Ok(Tested { trace, violations, findings, novel, overhead })
    }

    /// Runs a program outside the search, and says what the oracles make of it. Nothing is reported.
    fn rerun(
        &mut self,
        program: &Program,
        patience: Patience,
        extra: Extra,
    ) -> anyhow::Result<(Trace, Vec<Violation>)> {
        let trace = self.executor.run(program, Options { patience, settle: true, ..Options::default() })?;
        self.meet_called_tools(program, &trace)?;
        self.discard_edges();
        let violations = self.judge(program, &trace, extra);
        self.tick(&trace);
        Ok((trace, violations))
    }

    /// For runs that are not part of the search.
    fn discard_edges(&mut self) {
        self.executor.server.probe.iter_mut().for_each(Probe::discard_edges);
    }

    fn judge(&mut self, program: &Program, trace: &Trace, extra: Extra) -> Vec<Violation> {
        let case = Case { catalog: &self.executor.catalog, target: &self.executor.target, program, trace };
        let mut violations = checks::built_in(&case);
        self.excuses.sift(&case, &mut violations);
        violations.retain(|violation| self.only.as_ref().is_none_or(|only| only.contains(&violation.check)));
        let directory = self.settings.config.target.cwd.as_deref();
        violations.iter_mut().for_each(|violation| self.sources.name_by_code(violation, directory));
        violations.extend(self.oracles.iter_mut().flat_map(|oracle| oracle.judge(&case)));
        violations.extend(extra.iter_mut().flat_map(|oracle| oracle.judge(&case)));
        // A reply is only ever stored along with a finding, so only then is it searched for secrets.
        if violations.iter().any(|violation| !self.settled.contains(&violation.id())) {
            for exchange in &trace.exchanges {
                exchange.reply().into_iter().for_each(|reply| self.redactor.add_reply(reply, &exchange.sent));
            }
        }
        violations
    }

    /// A token that expires in mid-run ends the run. It is no bug of the server.
    fn check_credentials(&mut self, program: &Program, trace: &Trace) -> anyhow::Result<()> {
        for (_, exchange) in
            program.steps.iter().zip(&trace.exchanges).filter(|(step, _)| step.http == Default::default())
        {
            match exchange.http.as_ref().and_then(|http| http.status) {
                Some(status @ (401 | 403)) if self.refusals_in_a_row >= REFUSALS_THAT_MEAN_EXPIRY => {
                    bail!(
                        "the server now answers every request with HTTP {status}\n  Try: credentials that last as long as the run"
                    )
                }
                Some(401 | 403) => self.refusals_in_a_row += 1,
                Some(_) => self.refusals_in_a_row = 0,
                None => {}
            }
        }
        Ok(())
    }

    fn tick(&mut self, trace: &Trace) {
        self.has_tested |= trace.exchanges.iter().any(|exchange| exchange.was_sent());
        if self.last_progress.elapsed() >= PROGRESS_INTERVAL {
            self.last_progress = Instant::now();
            self.emit(Event::Progress(self.stats()));
        }
    }

    /// Whether the program holds a secret of the user's, and so must stay out of a corpus.
    pub fn holds_secret(&self, program: &Program) -> bool {
        let mut payloads = program.steps.iter().filter_map(|step| step.payload());
        payloads.any(|payload| self.redactor.holds_secret(&json::as_text(payload)))
    }

    /// Holds every later program to the rule files that the config and `--invariants` name.
    pub fn add_configured_rules(&mut self) -> anyhow::Result<()> {
        crate::sources::rules::hold_every_call(self)
    }
}

/// Relative to the current directory, if it is under it.
fn relative(file: &Path) -> String {
    file.strip_prefix(std::env::current_dir().unwrap_or_default()).unwrap_or(file).display().to_string()
}
