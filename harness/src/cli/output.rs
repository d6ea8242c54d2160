//! Where a run's events go: the terminal while it runs, and documents when it ends.

use std::cell::RefCell;
use std::path::PathBuf;
use std::rc::Rc;

use clap::ValueEnum;
use wallfacer_engine::model::summary::{Event, Summary};
use wallfacer_engine::model::verdict::Share;
use wallfacer_engine::model::violation::Severity;
use wallfacer_engine::report;

use super::Global;
use super::target::TargetArgs;
use super::terminal::Terminal;
use crate::checkout::checkout;
use crate::config::Settings;
use crate::run::{Limits, Runner};
use crate::store::{last_run, write_shared};

#[derive(Clone, Copy, Debug, PartialEq, ValueEnum)]
pub enum Format {
    Human,
    Json,
    Sarif,
    Junit,
    Html,
}

#[derive(Clone, clap::Args)]
#[command(next_help_heading = "Output")]
pub struct OutputArgs {
    /// What stdout carries
    #[arg(long, value_enum, default_value = "human")]
    pub format: Format,
    /// Also write a report to a file, as in sarif=out.sarif (repeatable)
    #[arg(long, value_name = "FORMAT=PATH", value_parser = parse_report)]
    report: Vec<(Format, PathBuf)>,
    /// Exit 1 for a finding of this severity or above: low, medium, high or critical
    #[arg(long, value_name = "SEVERITY", default_value = "medium")]
    pub severity_threshold: Severity,
    /// Exit 2 if a smaller share of the tools worked, as in 80% [default: the config's `gate.min_tools`]
    #[arg(long, value_name = "SHARE")]
    min_tools: Option<Share>,
}

fn parse_report(text: &str) -> Result<(Format, PathBuf), String> {
    let parsed = text
        .split_once('=')
        .and_then(|(format, path)| Some((Format::from_str(format, true).ok()?, PathBuf::from(path))));
    parsed
        .filter(|(format, _)| *format != Format::Human)
        .ok_or_else(|| "write json=PATH, sarif=PATH, junit=PATH or html=PATH".into())
}

impl Format {
    /// `None` for human output, which is streamed.
    pub fn document(self, summary: &Summary) -> Option<String> {
        match self {
            Self::Human => None,
            Self::Json => Some(format!("{:#}", serde_json::json!(summary))),
            Self::Sarif => Some(report::sarif(summary, &checkout())),
            Self::Junit => Some(report::junit(summary)),
            Self::Html => Some(report::html(summary, "wallfacer report")),
        }
    }
}

/// Gathers the events of one run, from any number of jobs.
pub struct Output {
    pub summary: Summary,
    /// Whether the run fails if no call succeeds. Not so where the user chose the calls, which may all be bad ones.
    pub needs_success: bool,
    min_tools: Option<Share>,
    args: OutputArgs,
    terminal: Terminal,
    is_verbose: bool,
    last_run_path: PathBuf,
}

impl Output {
    /// `limits` are only for the line of progress.
    pub fn new(
        args: &OutputArgs,
        target: &TargetArgs,
        global: &Global,
        settings: &Settings,
        limits: Limits,
    ) -> Self {
        let terminal = Terminal::new(args.format == Format::Human, target.as_typed(global, settings), limits);
        Self {
            summary: Summary::default(),
            needs_success: true,
            min_tools: args.min_tools.or(settings.config.gate.min_tools),
            args: args.clone(),
            terminal,
            is_verbose: global.verbose > 0,
            last_run_path: settings.last_run_path(),
        }
    }

    pub fn take(&mut self, job: usize, event: &Event) {
        if self.summary.absorb(job, event) {
            self.terminal.show(event, &self.summary);
        }
    }

    /// From here on, the line of progress counts down this many further calls.
    pub fn count_down(&mut self, calls: u64) {
        let calls = Some(self.summary.stats.calls.saturating_add(calls));
        self.terminal.count_down_to(Limits { time: None, calls });
    }

    /// Starts a runner whose events come here, gives it to `work`, and ends it.
    pub fn test(self, settings: Settings, work: impl FnOnce(&mut Runner) -> anyhow::Result<()>) -> Self {
        let shared = Rc::new(RefCell::new(self));
        let listener = Rc::clone(&shared);
        match Runner::start(settings, Box::new(move |event| listener.borrow_mut().take(0, &event))) {
            Ok(mut runner) => {
                let outcome = work(&mut runner);
                runner.finish(outcome);
            }
            Err(error) => shared.borrow_mut().take(0, &Event::Failed(format!("{error:#}"))),
        }
        Rc::into_inner(shared).expect("the runner has ended").into_inner()
    }

    /// Only the sum of all jobs can tell how much was exercised.
    fn judge_reach(&mut self) {
        if !self.needs_success && self.args.min_tools.is_none() {
            return;
        }
        let remarks = self.summary.remarks_on_reach(self.args.severity_threshold, self.min_tools);
        remarks.iter().for_each(|event| self.take(0, event));
    }

    /// Prints the summary, writes the reports, and gives the exit status.
    pub fn finish(self) -> anyhow::Result<u8> {
        let format = self.args.format;
        self.finish_with(|summary| format.document(summary))
    }

    /// Like [`Self::finish`], with another document on stdout.
    pub fn finish_with(mut self, document: impl FnOnce(&Summary) -> Option<String>) -> anyhow::Result<u8> {
        self.judge_reach();
        // It only adds figures to `report`, so a directory that cannot be written is no reason to fail the run.
        if let Err(error) = last_run::save(&self.last_run_path, &self.summary) {
            self.take(0, &Event::Warning(format!("{error:#}")));
        }
        self.terminal.end_progress();
        document(&self.summary).into_iter().for_each(|document| say!("{document}"));
        if self.is_verbose {
            self.terminal.show_tactics(&self.summary.stats);
        }
        self.terminal.conclude(&self.summary, self.args.severity_threshold);
        for (format, path) in &self.args.report {
            write_shared(path, format.document(&self.summary).unwrap_or_default().as_bytes())?;
        }
        Ok(self.summary.exit_status(self.args.severity_threshold))
    }
}
