//! One page that needs nothing else: no script, no font and no image to fetch.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use crate::base::text::shorten;
use crate::model::api::ApiCall;
use crate::model::success::Blocker;
use crate::model::summary::{Sample, Summary};

/// The plot's area, in the units of its `viewBox`.
const PLOT_WIDTH: f64 = 400.0;
const PLOT_HEIGHT: f64 = 180.0;

/// The stored finding has all of the evidence; the page has to stay small enough to open.
const MAX_EVIDENCE: usize = 20_000;
const MAX_TOOLS: usize = 200;

pub fn html(summary: &Summary, title: &str) -> String {
    let findings: Vec<Value> = (summary.findings.iter())
        .map(|finding| {
            let (api, evidence) = part_api_calls(&finding.details);
            json!({
                "id": finding.id,
                "severity": finding.severity,
                "check": finding.check,
                "tool": shorten(&finding.tool, MAX_TOOLS),
                "shown_in": finding.shown_in,
                "stability": finding.stability,
                "message": finding.message,
                "source": finding.whereabouts().lines().map(|line| line.strip_prefix("  ").unwrap_or(line)).collect::<Vec<_>>(),
                "why": pieces(finding.check.row().harm),
                "fix": pieces(finding.check.row().advice),
                "calls": finding.repro.program.to_string().trim_end(),
                "evidence": shorten(evidence.trim(), MAX_EVIDENCE),
                "api": shorten(&api, MAX_EVIDENCE),
            })
        })
        .collect();
    let stats = &summary.stats;
    let tools: Vec<Value> = (stats.tools.iter())
        .map(|(name, tool)| {
            json!({
                "name": name,
                "calls": grouped(tool.calls),
                "success": percent(tool.successes, tool.calls),
                "blocked_by": tool.blocked_by,
            })
        })
        .collect();
    let totals = (stats.calls > 0).then(|| {
        json!({
            "calls": grouped(stats.calls),
            "success": percent(stats.successful_calls, stats.calls),
            "edges": grouped(stats.edges as u64),
            "time": duration(stats.elapsed_seconds),
        })
    });
    // The section on blocked tools says the same in full.
    let advice = stats.advice();
    let warnings: Vec<_> = summary.warnings.iter().filter(|warning| !advice.contains(warning)).collect();
    let is_blocked = |name| stats.tools.get(name).is_some_and(|tool| tool.blocked_by.is_some());
    let skipped: Vec<_> = summary.skipped.iter().filter(|skip| !is_blocked(&skip.tool)).collect();
    let context = json!({
        "title": title,
        "version": env!("CARGO_PKG_VERSION"),
        "run": summary.run,
        "totals": totals,
        "findings": findings,
        "tools": tools,
        "plot": plot(&summary.timeline),
        "accepted": summary.accepted,
        "unseen": summary.unseen,
        "blocked": blocked(summary),
        "api_requests": grouped(stats.api_requests),
        "api_routes": stats.api_routes.iter().collect::<Vec<_>>(),
        "skipped": skipped,
        "notes": summary.notes,
        "warnings": warnings,
        "error": summary.error,
    });
    super::render("page.html", include_str!("page.html.jinja"), &context)
}

/// A sentence of ours, in which every other piece is code.
fn pieces(sentence: &str) -> Vec<&str> {
    sentence.split('`').collect()
}

/// The lines of the evidence that show requests to the mock API with their replies, and the rest.
fn part_api_calls(details: &str) -> (String, String) {
    let is_of_a_call =
        |line: &&str| line.starts_with(ApiCall::HEADING) || line.starts_with(ApiCall::REPLY_HEADING);
    let (api, rest): (Vec<_>, Vec<_>) = details.lines().partition(is_of_a_call);
    (api.join("\n"), rest.join("\n"))
}

/// The tools that never worked, by cause.
fn blocked(summary: &Summary) -> Vec<Value> {
    let mut by_cause: BTreeMap<Blocker, Vec<Value>> = BTreeMap::new();
    for (name, tool) in &summary.stats.tools {
        let Some(cause) = tool.blocked_by else { continue };
        let reason = summary.skipped.iter().find(|skip| skip.tool == *name).map(|skip| skip.reason.as_str());
        let reason = reason.or((tool.calls == 0).then_some("the run ended before it was called"));
        let error = tool.error.as_ref().filter(|_| reason.is_none());
        by_cause.entry(cause).or_default().push(json!({"name": name, "reason": reason, "error": error}));
    }
    let section = |(cause, tools): (Blocker, Vec<Value>)| json!({"cause": cause, "advice": pieces(cause.advice()), "tools": tools});
    by_cause.into_iter().rev().map(section).collect()
}

/// Coverage over time, unless there was none to draw.
fn plot(timeline: &[Sample]) -> Option<Value> {
    let seconds = timeline.last().map(|last| last.seconds).filter(|seconds| *seconds > 0.0)?;
    let edges = timeline.iter().map(|sample| sample.edges).max().filter(|edges| *edges > 0)?;
    let point = |sample: &Sample| {
        let x = sample.seconds / seconds * PLOT_WIDTH;
        let y = (1.0 - sample.edges as f64 / edges as f64) * PLOT_HEIGHT;
        format!("{x:.1},{y:.1}")
    };
    Some(json!({
        "width": PLOT_WIDTH,
        "height": PLOT_HEIGHT,
        "points": timeline.iter().map(point).collect::<Vec<_>>(),
        "edges": grouped(edges as u64),
        "time": duration(seconds),
    }))
}

/// Rounded so that only "none" is 0 and only "all" is 100.
fn percent(part: u64, whole: u64) -> u64 {
    if part == 0 { 0 } else { (part.saturating_mul(100) / whole.max(part)).max(1) }
}

fn grouped(number: u64) -> String {
    match number {
        ..1000 => number.to_string(),
        _ => format!("{},{:03}", grouped(number / 1000), number % 1000),
    }
}

fn duration(seconds: f64) -> String {
    match seconds {
        ..10.0 => format!("{seconds:.1} s"),
        ..120.0 => format!("{seconds:.0} s"),
        ..7200.0 => format!("{:.0} min", seconds / 60.0),
        _ => format!("{:.1} h", seconds / 3600.0),
    }
}
