//! One page that needs nothing else: no script, no font and no image to fetch.

use serde_json::{Value, json};

use crate::base::text::shorten;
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
            json!({
                "id": finding.id,
                "severity": finding.severity,
                "check": finding.check,
                "tool": shorten(&finding.tool, MAX_TOOLS),
                "shown_in": finding.shown_in,
                "stability": finding.stability,
                "message": finding.message,
                "location": finding.location,
                "calls": finding.repro.program.to_string().trim_end(),
                "evidence": shorten(finding.details.trim_end(), MAX_EVIDENCE),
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
    let context = json!({
        "title": title,
        "version": env!("CARGO_PKG_VERSION"),
        "run": summary.run,
        "totals": totals,
        "findings": findings,
        "tools": tools,
        "plot": plot(&summary.timeline),
        "accepted": summary.accepted,
        "skipped": summary.skipped,
        "notes": summary.notes,
        "warnings": summary.warnings,
        "error": summary.error,
    });
    super::render("page.html", include_str!("page.html.jinja"), &context)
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
