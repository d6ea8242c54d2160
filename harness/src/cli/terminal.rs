//! A run as a person follows it: findings as they come, one line of progress, and a summary.

use std::collections::HashSet;
use std::io::IsTerminal;
use std::time::{Duration, Instant};

use console::style;
use indicatif::{ProgressBar, ProgressStyle};
use wallfacer_engine::base::text::{printable, shorten};
use wallfacer_engine::model::finding::Finding;
use wallfacer_engine::model::summary::{Event, Stage, Stats, Summary, TacticStats};
use wallfacer_engine::model::violation::Severity;

use crate::run::Limits;

/// How often progress is logged where there is no terminal to redraw.
const LOG_INTERVAL: Duration = Duration::from_secs(15);

pub struct Terminal {
    /// Whether stdout is ours, or carries a document.
    is_human: bool,
    replay_flags: String,
    limits: Limits,
    stage: Stage,
    bar: ProgressBar,
    last_logged: Instant,
    /// Kept for the end, where they are not lost among the findings.
    notes: Vec<String>,
    /// The ids of the findings that have been named in a line, and of those that have been shown in full.
    named: HashSet<String>,
    shown: HashSet<String>,
}

impl Terminal {
    pub fn new(is_human: bool, replay_flags: String, limits: Limits) -> Self {
        let style = ProgressStyle::with_template("{spinner} {wide_msg}").expect("a valid template");
        let bar = ProgressBar::new_spinner().with_style(style).with_message("starting the server");
        if std::io::stderr().is_terminal() {
            bar.enable_steady_tick(Duration::from_millis(120));
        }
        Self {
            is_human,
            replay_flags,
            limits,
            stage: Stage::default(),
            bar,
            last_logged: Instant::now(),
            notes: Vec::new(),
            named: HashSet::new(),
            shown: HashSet::new(),
        }
    }

    pub fn show(&mut self, event: &Event, summary: &Summary) {
        match event {
            Event::Started(_) | Event::Confirming(_) => self.note(&event.to_string()),
            Event::Stage(stage) => {
                if std::mem::replace(&mut self.stage, stage.clone()).name != stage.name {
                    self.note(&stage.name);
                }
                self.show_progress(summary);
            }
            Event::Progress(_) => self.show_progress(summary),
            Event::Found(finding) if !summary.findings.iter().any(|listed| listed.id == finding.id) => {}
            Event::Found(finding) if self.is_human && !finding.repro.unreduced => {
                if self.shown.insert(finding.id.clone()) {
                    self.bar.suspend(|| say!("\n{}", self.describe(finding)));
                }
            }
            Event::Found(finding) => {
                if self.named.insert(finding.id.clone()) {
                    self.note(&format!("found {} ({}): {}", finding.id, finding.check, finding.message));
                }
            }
            Event::Accepted(_) | Event::Skipped(_) | Event::Warning(_) => self.notes.push(event.to_string()),
            Event::Failed(_) | Event::Sighted(_) | Event::Unseen(_) => {}
        }
    }

    /// For a run whose stages have limits of their own.
    pub fn count_down_to(&mut self, limits: Limits) {
        self.limits = limits;
    }

    fn show_progress(&mut self, summary: &Summary) {
        let line = self.progress(summary);
        if self.bar.is_hidden() && self.last_logged.elapsed() >= LOG_INTERVAL {
            self.last_logged = Instant::now();
            self.note(&line);
        }
        self.bar.set_message(line);
    }

    fn note(&self, line: &str) {
        self.bar.suspend(|| note!("{}", printable(line)));
    }

    fn describe(&self, finding: &Finding) -> String {
        let text = finding.to_string();
        let (title, body) = text.split_once('\n').unwrap_or((&text, ""));
        let title = match finding.severity {
            Severity::Critical | Severity::High => style(title).red(),
            Severity::Medium => style(title).yellow(),
            Severity::Low => style(title),
        };
        let replay = format!("wallfacer replay {} {}", finding.id, self.replay_flags);
        format!("{}\n{body}  Replay:\n    {}", title.bold(), printable(replay.trim_end()))
    }

    fn progress(&self, summary: &Summary) -> String {
        let Stats { calls, elapsed_seconds, edges, .. } = summary.stats;
        let left = match self.limits {
            Limits { time: Some(time), .. } => {
                let seconds = (time.as_secs_f64() - elapsed_seconds).max(0.0).ceil() as u64;
                format!(" | {} left", humantime::format_duration(Duration::from_secs(seconds)))
            }
            Limits { calls: Some(limit), .. } => format!(" | {} calls left", limit.saturating_sub(calls)),
            _ => String::new(),
        };
        let (rate, share) = (calls as f64 / elapsed_seconds.max(0.001), summary.stats.successful_share());
        let subject = match self.stage.subject.as_str() {
            "" => String::new(),
            subject => format!(" | {}", printable(&shorten(subject, 60)).replace('\n', " ")),
        };
        format!(
            "{rate:.0} calls/s | {edges} edges | {share}% successful | {} findings{left}{subject}",
            summary.findings.len()
        )
    }

    pub fn end_progress(&self) {
        self.bar.finish_and_clear();
    }

    /// What each tactic spent and earned, the dearest first.
    pub fn show_tactics(&self, stats: &Stats) {
        let mut tactics: Vec<_> = stats.tactics.iter().collect();
        tactics.sort_by(|(_, left), (_, right)| right.seconds.total_cmp(&left.seconds));
        if !tactics.is_empty() {
            self.note(&format!(
                "\n{:<20}{:>10}{:>10}{:>11}{:>10}",
                "Tactic", "Calls", "Seconds", "New edges", "Findings"
            ));
        }
        for (name, TacticStats { calls, seconds, new_edges, findings }) in tactics {
            self.note(&format!("{name:<20}{calls:>10}{seconds:>10.1}{new_edges:>11}{findings:>10}"));
        }
    }

    /// Ends with the verdict, on stderr if stdout carries a document.
    pub fn conclude(&self, summary: &Summary, threshold: Severity) {
        for finding in summary.findings.iter().filter(|it| self.is_human && !self.shown.contains(&it.id)) {
            say!("\n{}", self.describe(finding));
        }
        for finding in summary.findings.iter().filter(|it| self.is_human && !it.shown_in.is_empty()) {
            say!("\n{}", tools_of(finding));
        }
        if self.is_human && !summary.stats.api_routes.is_empty() {
            say!(
                "\nThe mock API answered {} requests:\n{}",
                summary.stats.api_requests,
                mocked_routes(&summary.stats)
            );
        }
        if !self.notes.is_empty() {
            self.note(&format!("\n{}", self.notes.join("\n")));
        }
        summary.unseen.iter().for_each(|unseen| self.note(&Event::Unseen(unseen.clone()).to_string()));
        summary.notes.iter().for_each(|note| self.note(&format!("note: {note}")));
        summary.error.iter().for_each(|error| self.note(&format!("Error: {error}")));
        if !summary.run.target.is_empty() {
            let (verdict, figures) = (style(summary.verdict(threshold)), summary.stats.figures());
            let verdict = match (summary.findings.len(), &summary.error) {
                (0, None) => verdict.green(),
                (0, Some(_)) => verdict.yellow(),
                _ => verdict,
            };
            if self.is_human {
                say!("\n{} {figures}", verdict.bold());
            } else {
                note!("{} {figures}", verdict.for_stderr());
            }
        }
    }
}

/// The JSON summary has them all.
fn tools_of(finding: &Finding) -> String {
    let Finding { id, check, shown_in, .. } = finding;
    let group =
        Some(finding.shared_id()).filter(|group| group != id).map(|group| format!(" (group {group})"));
    let tools = shorten(&finding.tools().collect::<Vec<_>>().join(", "), 600);
    printable(&format!("{check} {id}{} shows in {}: {tools}", group.unwrap_or_default(), shown_in.len()))
}

/// A line for each host, and under it the first of its routes. The JSON summary has them all.
pub fn mocked_routes(stats: &Stats) -> String {
    const SHOWN_ROUTES: usize = 8;
    let mut lines = Vec::new();
    for (origin, routes) in &stats.api_routes {
        lines.push(format!("  {origin}"));
        lines.extend(routes.iter().take(SHOWN_ROUTES).map(|route| format!("    {route}")));
        lines.extend(
            (routes.len() > SHOWN_ROUTES).then(|| format!("    and {} more", routes.len() - SHOWN_ROUTES)),
        );
    }
    lines.join("\n")
}

/// For commands that print no summary: shows skips and warnings as they come.
pub fn print_notes(event: Event) {
    if matches!(event, Event::Skipped(_) | Event::Warning(_) | Event::Failed(_)) {
        note!("{event}");
    }
}
