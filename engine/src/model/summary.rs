//! The events that a run emits, and the summary that they add up to. Every output format reads only these.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use serde::{Deserialize, Serialize};

use crate::base::text::printable;
use crate::model::finding::{Finding, Sighting};
use crate::model::observation::Feedback;
use crate::model::revision::Revision;
use crate::model::success::Blocker;
use crate::model::violation::Severity;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum SandboxLevel {
    Namespaces,
    Landlock,
    #[default]
    None,
}

impl fmt::Display for SandboxLevel {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(formatter)
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Event {
    /// The server is up and has been listed.
    Started(Header),
    /// What a command of several stages is at now.
    Stage(Stage),
    /// The totals so far.
    Progress(Stats),
    /// Work on this suspected hang begins, which means waiting out its deadline several times.
    Confirming(String),
    /// A finding comes again when its reproducer has been reduced.
    Found(Box<Finding>),
    /// A bug that is already reported has shown in another tool.
    Sighted(Sighting),
    /// A bug that the baseline accepts was seen again.
    Accepted(Accepted),
    /// An entry of the baseline whose bug has not shown so far.
    Unseen(Unseen),
    Skipped(Skipped),
    Warning(String),
    /// The run cannot go on, or tested nothing.
    Failed(String),
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Header {
    /// The command or URL, redacted.
    pub target: String,
    /// The server's entry file, else the config file: where a report points when no line is known.
    pub source: Option<String>,
    /// The name and version that the server gives itself.
    pub server: String,
    pub revision: Option<Revision>,
    pub tools: usize,
    pub feedback: Feedback,
    pub sandbox: SandboxLevel,
    pub seed: u64,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Stats {
    /// Requests sent, those of confirmation and reduction included.
    pub calls: u64,
    /// Tool calls, resource reads and prompts that did their work.
    pub successful_calls: u64,
    pub elapsed_seconds: f64,
    #[serde(default)]
    pub seconds: Seconds,
    pub restarts: u64,
    pub edges: usize,
    pub feedback: Feedback,
    pub sandbox: SandboxLevel,
    pub tools: BTreeMap<String, ToolStats>,
    /// Requests that the mock API answered.
    #[serde(default)]
    pub api_requests: u64,
    /// By the origin that it stood in for, the routes for which the mock API has a reply.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub api_routes: BTreeMap<String, BTreeSet<String>>,
    /// By name, mutation and the tactics that made a call. It is filled at the end of a search.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub tactics: BTreeMap<String, TacticStats>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct TacticStats {
    pub calls: u64,
    pub seconds: f64,
    pub new_edges: usize,
    /// The findings that it was the first to show.
    pub findings: usize,
}

/// A run's time, by what the search was waiting for.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Seconds {
    pub starting: f64,
    pub searching: f64,
    pub triage: f64,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct ToolStats {
    pub calls: u64,
    pub successes: u64,
    /// Why it never worked.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub blocked_by: Option<Blocker>,
    /// What it most often answered then.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub error: Option<String>,
    /// The user did not select it, so it is not counted among the run's tools.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub left_out: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Skipped {
    /// A tool, or a rule that had nothing to bind to.
    pub tool: String,
    pub reason: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Accepted {
    pub id: String,
    pub reason: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Unseen {
    pub id: String,
    pub reason: String,
    /// Its reproducer ran and showed nothing. Otherwise the run says nothing about the bug.
    pub retested: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Stage {
    pub name: String,
    /// The tool or rule that is at work, if any.
    pub subject: String,
}

/// A point of the plot of coverage over time.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Sample {
    pub seconds: f64,
    pub calls: u64,
    pub edges: usize,
}

/// The document of `--format json`.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Summary {
    pub run: Header,
    /// The most severe first.
    pub findings: Vec<Finding>,
    pub accepted: Vec<Accepted>,
    pub unseen: Vec<Unseen>,
    pub skipped: Vec<Skipped>,
    pub warnings: Vec<String>,
    /// On what the server's SDK does, which its author cannot change.
    pub notes: Vec<String>,
    /// Why the run could not test, or could not finish.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<String>,
    pub stats: Stats,
    pub timeline: Vec<Sample>,
    #[serde(skip)]
    stats_by_job: BTreeMap<usize, Stats>,
}

/// The event in words that are safe to show in a terminal.
impl fmt::Display for Event {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let text = match self {
            Self::Started(Header { target, server, revision, tools, feedback, sandbox, seed, .. }) => {
                let revision = revision.map_or("no revision", Revision::as_str);
                format!(
                    "Testing {target}\n  {server}, {revision}, {tools} tools; sandbox {sandbox}, feedback {feedback}, seed {seed}"
                )
            }
            Self::Stage(stage) => stage.name.clone(),
            Self::Progress(stats) => format!("{} calls, {} edges", stats.calls, stats.edges),
            Self::Confirming(subject) => {
                format!("{subject} seems to hang; confirming that takes several timeouts")
            }
            Self::Found(finding) => finding.to_string(),
            Self::Sighted(Sighting { tool, id }) => format!("{id} also shows in {tool}"),
            Self::Accepted(Accepted { id, reason }) => format!("accepted {id}: {reason}"),
            Self::Unseen(Unseen { id, reason, retested: true }) => {
                format!("accepted {id} no longer shows, and can leave the baseline: {reason}")
            }
            Self::Unseen(Unseen { id, reason, .. }) => {
                format!("accepted {id} was not seen, but this run did not retest it: {reason}")
            }
            Self::Skipped(Skipped { tool, reason }) => format!("skipped {tool}: {reason}"),
            Self::Warning(warning) => format!("warning: {warning}"),
            Self::Failed(error) => format!("error: {error}"),
        };
        formatter.write_str(&printable(&text))
    }
}

const UNUSABLE: &str = "no input can be generated";

impl Skipped {
    /// A tool whose schema no value satisfies.
    pub fn unusable(tool: &str, cause: &str) -> Self {
        Self { tool: tool.to_owned(), reason: format!("{UNUSABLE}: {cause}") }
    }

    pub fn is_unusable(&self) -> bool {
        self.reason.starts_with(UNUSABLE)
    }
}

const MAX_SAMPLES: usize = 512;

impl Summary {
    /// Takes in an event of one job. Returns false if it told nothing new, as when two jobs find one bug.
    pub fn absorb(&mut self, job: usize, event: &Event) -> bool {
        match event {
            Event::Started(header) => {
                let first = self.run.target.is_empty();
                if first {
                    self.run = header.clone();
                }
                first
            }
            Event::Progress(stats) => {
                self.stats_by_job.insert(job, stats.clone());
                self.stats = self.stats_by_job.values().fold(Stats::default(), Stats::plus);
                self.sample();
                true
            }
            Event::Found(finding) if finding.of_the_sdk => {
                // While it was unreduced, it may have passed for the server's own.
                self.findings.retain(|known| known.id != finding.id);
                let Finding { check, message, id, .. } = &**finding;
                push_new(&mut self.notes, &format!("in the server's SDK, {message} ({check}, {id})"))
            }
            Event::Found(finding) => self.add_finding(finding),
            Event::Sighted(sighting) => self.add_sighting(sighting),
            Event::Confirming(_) | Event::Stage(_) => true,
            Event::Accepted(accepted) => {
                self.unseen.retain(|unseen| unseen.id != accepted.id);
                push_new(&mut self.accepted, accepted)
            }
            Event::Unseen(unseen) => {
                self.accepted.iter().all(|seen| seen.id != unseen.id)
                    && self.unseen.iter().all(|known| known.id != unseen.id)
                    && push_new(&mut self.unseen, unseen)
            }
            Event::Skipped(skipped) => push_new(&mut self.skipped, skipped),
            Event::Warning(warning) => push_new(&mut self.warnings, warning),
            Event::Failed(error) => self.error.replace(error.clone()).as_ref() != Some(error),
        }
    }

    /// 0 clean, 1 findings at or above the threshold, 2 could not test.
    pub fn exit_status(&self, threshold: Severity) -> u8 {
        if self.findings.iter().any(|finding| finding.severity >= threshold) {
            1
        } else if self.error.is_some() {
            2
        } else {
            0
        }
    }

    /// Adds a point to the plot. Where coverage is flat, only the ends and enough points to show the call rate are
    /// kept. All points are thinned out when a long run has too many.
    fn sample(&mut self) {
        let Stats { elapsed_seconds: seconds, calls, edges, .. } = self.stats;
        if let [.., before, last] = self.timeline[..]
            && (before.edges, last.edges) == (edges, edges)
            && last.seconds - before.seconds < (seconds / 30.0).max(1.0)
        {
            self.timeline.pop();
        }
        if self.timeline.len() >= MAX_SAMPLES {
            self.timeline = self.timeline.iter().step_by(2).copied().collect();
        }
        self.timeline.push(Sample { seconds, calls, edges });
    }
}

impl Stats {
    /// Jobs share a corpus and so reach much the same edges: the best of them stands for all.
    fn plus(mut self, job: &Self) -> Self {
        self.calls += job.calls;
        self.successful_calls += job.successful_calls;
        self.restarts += job.restarts;
        self.api_requests += job.api_requests;
        for (origin, routes) in &job.api_routes {
            self.api_routes.entry(origin.clone()).or_default().extend(routes.iter().cloned());
        }
        for (name, tactic) in &job.tactics {
            let total = self.tactics.entry(name.clone()).or_default();
            total.calls += tactic.calls;
            total.seconds += tactic.seconds;
            total.new_edges += tactic.new_edges;
            total.findings += tactic.findings;
        }
        if job.elapsed_seconds > self.elapsed_seconds {
            (self.elapsed_seconds, self.seconds) = (job.elapsed_seconds, job.seconds);
        }
        self.edges = self.edges.max(job.edges);
        self.feedback = job.feedback;
        self.sandbox = job.sandbox;
        for (name, tool) in &job.tools {
            let total = self.tools.entry(name.clone()).or_default();
            total.calls += tool.calls;
            total.successes += tool.successes;
            total.left_out = tool.left_out;
            if total.successes > 0 {
                (total.blocked_by, total.error) = (None, None);
            } else if tool.blocked_by > total.blocked_by || total.calls == tool.calls {
                (total.blocked_by, total.error) = (tool.blocked_by, tool.error.clone());
            }
        }
        self
    }
}

fn push_new<T: Clone + PartialEq>(list: &mut Vec<T>, item: &T) -> bool {
    let new = !list.contains(item);
    if new {
        list.push(item.clone());
    }
    new
}

#[cfg(test)]
mod tests {
    use super::*;

    fn progress(calls: u64, edges: usize) -> Event {
        Event::Progress(Stats { calls, edges, ..Stats::default() })
    }

    #[test]
    fn the_latest_totals_of_each_job_add_up() {
        let mut summary = Summary::default();
        for (job, event) in [(0, progress(5, 2)), (1, progress(7, 9)), (0, progress(10, 3))] {
            summary.absorb(job, &event);
        }
        assert_eq!((summary.stats.calls, summary.stats.edges), (17, 9));
    }

    #[test]
    fn a_tool_is_blocked_only_if_it_worked_in_no_job() {
        let mut summary = Summary::default();
        let mut blocker_after = |job, successes, blocked_by| {
            let tool = ToolStats { calls: 1, successes, blocked_by, ..ToolStats::default() };
            let stats = Stats { tools: [("get".into(), tool)].into(), ..Stats::default() };
            summary.absorb(job, &Event::Progress(stats));
            summary.stats.tools["get"].blocked_by
        };
        assert_eq!(blocker_after(0, 0, Some(Blocker::Api)), Some(Blocker::Api));
        assert_eq!(blocker_after(2, 0, Some(Blocker::Arguments)), Some(Blocker::Api));
        assert_eq!(blocker_after(1, 1, None), None);
    }

    #[test]
    fn the_timeline_is_bounded_and_ends_at_the_present() {
        let mut summary = Summary::default();
        for edges in 0..5000 {
            summary.absorb(0, &progress(1, edges));
        }
        assert!(summary.timeline.len() <= MAX_SAMPLES);
        assert_eq!(summary.timeline.last().unwrap().edges, 4999);
    }

    #[test]
    fn a_level_stretch_keeps_samples_until_its_end() {
        let mut summary = Summary::default();
        for second in 0..1800 {
            summary.absorb(0, &Event::Progress(Stats { elapsed_seconds: second.into(), ..Stats::default() }));
        }
        let late = summary.timeline.iter().filter(|sample| sample.seconds > 1620.0).count();
        assert!((3..6).contains(&late), "{late}");
    }

    #[test]
    fn an_accepted_bug_that_shows_at_any_time_is_not_gone() {
        let seen = Event::Accepted(Accepted { id: "1".into(), reason: "known".into() });
        let gone = Event::Unseen(Unseen { id: "1".into(), reason: "known".into(), retested: true });
        for events in [[&seen, &gone], [&gone, &seen]] {
            let mut summary = Summary::default();
            events.into_iter().for_each(|event| _ = summary.absorb(0, event));
            assert_eq!((summary.accepted.len(), summary.unseen.len()), (1, 0));
        }
    }

    #[test]
    fn a_failed_run_never_exits_0() {
        let mut summary = Summary::default();
        assert_eq!(summary.exit_status(Severity::Medium), 0);
        summary.absorb(0, &Event::Failed("lost".into()));
        assert_eq!(summary.exit_status(Severity::Medium), 2);
    }
}
