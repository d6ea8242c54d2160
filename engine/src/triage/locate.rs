//! Which of the stacks that a run has left is the bug's.

use std::cmp::Reverse;
use std::collections::HashSet;

use super::Task;
use crate::base::backtrace::{Backtrace, Frame};
use crate::base::json;
use crate::base::path::file_name;
use crate::model::place::LocationKind;
use crate::model::site::{Act, Site, Watch};
use crate::model::trace::{Exchange, Trace};
use crate::model::violation::{Check, Severity, Violation};

/// Texts that share a run of this many bytes have something to do with each other.
const TELLING_LENGTH: usize = 6;
const MOST_EVIDENCE: usize = 16 << 10;

/// The acts by which a check's bug takes effect, the most direct first.
fn acts(check: Check, cause: &str) -> &'static [Act] {
    use Act::*;
    match check {
        Check::Crash => &[Exited],
        Check::StdoutNoise => &[Printed, Ran],
        Check::PathEscape => &[Opened, Changed, Ran],
        Check::CommandInjection | Check::ArgumentInjection => &[Ran],
        Check::CodeInjection => &[Evaluated, Ran],
        Check::SqlInjection | Check::ReadOnlyBypass => &[Queried, Ran],
        Check::RegexInjection => &[Compiled],
        Check::OutboundRequest | Check::UrlFilterBypass => &[Requested, Ran, Connected],
        Check::UrlInjection
        | Check::MalformedRequest
        | Check::ErrorAsSuccess
        | Check::MissingTimeout
        | Check::UpstreamReply => &[Requested, Connected],
        Check::CorruptFile => &[Changed, Ran],
        Check::FalseAnnotation => &[Changed, Queried, Requested, Ran],
        Check::ResourceLeak if cause.contains("process") => &[Ran],
        Check::ResourceLeak if cause.contains("thread") => &[Threaded],
        Check::ResourceLeak if cause.contains("temporary") => &[Changed],
        Check::ResourceLeak => &[Opened, Changed, Connected],
        _ => &[],
    }
}

pub fn watch_for(check: Check, severity: Severity) -> Watch {
    match check {
        // A low one is a request that the SDK dropped.
        Check::Hang if severity > Severity::Low => Watch::Stalls,
        Check::SlowInput => Watch::Computing,
        _ if acts(check, "").is_empty() => Watch::Nothing,
        _ => Watch::Effects,
    }
}

impl Task {
    pub fn watch(&self) -> Watch {
        let mut watches = self.violations().map(|it| watch_for(it.check, it.severity));
        watches.find(|watch| *watch != Watch::Nothing).unwrap_or_default()
    }
}

/// The stacks that may be the bug's, the best first. One without a frame of the server's own gives way to the next.
pub fn leads(violation: &Violation, trace: &Trace) -> Vec<(LocationKind, Vec<Frame>)> {
    let errors = raised(violation, trace).into_iter().map(|stack| (LocationKind::Error, stack));
    let stalls = stalled(violation, trace).into_iter().map(|site| (LocationKind::Stall, site.stack.clone()));
    let effects =
        effects(violation, trace).into_iter().map(|site| (LocationKind::Effect, site.stack.clone()));
    errors.chain(stalls).chain(effects).collect()
}

/// The sites of the step. If it ran beside others, they may have been entered under a later one.
fn sites<'a>(trace: &'a Trace, step: usize, acts: &[Act]) -> Vec<&'a Site> {
    let of = |exchange: &'a Exchange| exchange.sites.iter().filter(|it| acts.contains(&it.act)).collect();
    trace.exchanges.iter().skip(step).map(of).find(|sites: &Vec<_>| !sites.is_empty()).unwrap_or_default()
}

fn raised(violation: &Violation, trace: &Trace) -> Vec<Vec<Frame>> {
    let Some(location) = &violation.location else { return Vec::new() };
    let is_named =
        |frame: &Frame| frame.line == location.line && file_name(&frame.file) == file_name(&location.file);
    let printed = Backtrace::find(&violation.details).map(|backtrace| backtrace.frames);
    let reported = sites(trace, violation.step, &[Act::Raised]).into_iter().map(|site| site.stack.clone());
    let whole = printed.into_iter().chain(reported).find(|stack| stack.iter().any(is_named));
    let alone = Frame { file: location.file.clone(), line: location.line, ..Frame::default() };
    vec![whole.unwrap_or_else(|| vec![alone])]
}

fn stalled<'a>(violation: &Violation, trace: &'a Trace) -> Vec<&'a Site> {
    let Some(exchange) = trace.exchanges.get(violation.step) else { return Vec::new() };
    let acts: &[Act] = match violation.check {
        // The main thread was free, wherever it idled.
        Check::Hang if exchange.still_serving == Some(true) => &[Act::Pending],
        Check::Hang | Check::SlowInput => &[Act::Blocking, Act::Pending],
        _ => return Vec::new(),
    };
    let commonest = |act: &Act| {
        let samples = sites(trace, violation.step, &[*act]);
        let line = |site: &'a Site| site.stack.first().map(|frame| (&frame.file, frame.line));
        let count = |site: &&'a Site| samples.iter().filter(|other| line(other) == line(site)).count();
        samples.iter().copied().max_by_key(count).map(|site| (count(&site), site))
    };
    let mut found: Vec<_> = acts.iter().filter_map(commonest).collect();
    // A blocked main thread holds up whatever else is pending, unless it was blocked only for a moment.
    found.sort_by_key(|(count, site)| Reverse(if site.act == Act::Blocking { 2 * count } else { *count }));
    // Node cannot be sampled while it waits for a program.
    let is_blocked = violation.check == Check::Hang && exchange.still_serving == Some(false);
    let program = exchange.sites.last().filter(|site| is_blocked && site.act == Act::Ran);
    program.into_iter().chain(found.into_iter().map(|(_, site)| site)).collect()
}

/// The acts whose text has most in common with the evidence. If none has anything, there must be only one.
fn effects<'a>(violation: &Violation, trace: &'a Trace) -> Vec<&'a Site> {
    let acts = acts(violation.check, &violation.cause);
    let sites = sites(trace, violation.step, acts);
    let Some(first) = sites.first() else { return Vec::new() };
    // A tool that belies its hint also does harmless things with its arguments.
    let is_told_by_details = violation.check == Check::FalseAnnotation;
    let mut sent = Vec::new();
    if !is_told_by_details {
        json::visit(&trace.exchanges[violation.step].sent, &mut |_, value| {
            sent.extend(value.as_str().map(str::to_owned));
        });
    }
    let evidence = sent.iter().chain([&violation.details]).map(String::as_bytes);
    let pieces: HashSet<&[u8]> =
        evidence.flat_map(|text| text.windows(TELLING_LENGTH).take(MOST_EVIDENCE)).collect();
    let likeness = |site: &Site| {
        let quoted = sent.iter().filter(|text| site.text.contains(*text)).map(String::len).max();
        let shared = site.text.as_bytes().windows(TELLING_LENGTH).filter(|it| pieces.contains(it));
        quoted.unwrap_or(0) + shared.collect::<HashSet<_>>().len()
    };
    let directness = |site: &Site| Reverse(acts.iter().position(|act| *act == site.act));
    let best = sites.iter().map(|site| (likeness(site), directness(site))).max();
    let is_alone = !is_told_by_details && sites.iter().all(|site| site.stack == first.stack);
    let is_best = |site: &&Site| {
        let likeness = likeness(site);
        Some((likeness, directness(site))) == best && (likeness > 0 || site.act == Act::Exited || is_alone)
    };
    // Of two alike, the later is the helper that the earlier has called. In a bundle, that may be a library's.
    sites.iter().copied().rev().filter(is_best).collect()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::model::violation::Location;

    fn frame(line: u32) -> Frame {
        Frame { file: "/app/s.js".into(), line, ..Frame::default() }
    }

    fn trace(argument: &str, sites: &[(Act, &str, u32)]) -> Trace {
        let site =
            |&(act, text, line): &(Act, &str, u32)| Site { act, text: text.into(), stack: vec![frame(line)] };
        let sites = sites.iter().map(site).collect();
        let exchange = Exchange { sent: json!({"a": argument}), sites, ..Exchange::default() };
        Trace { exchanges: vec![exchange], ..Trace::default() }
    }

    fn line(violation: &Violation, trace: &Trace) -> Option<u32> {
        leads(violation, trace).first().map(|(_, stack)| stack[0].line)
    }

    fn violation(check: Check) -> Violation {
        Violation::new(check, 0, "tool", "", "")
    }

    #[test]
    fn the_effect_is_the_one_of_the_checks_kind_that_holds_the_input() {
        let sites = [
            (Act::Opened, "/root/index.json", 1),
            (Act::Opened, "/outside/secret.txt", 2),
            (Act::Printed, "reading ../outside/secret.txt", 3),
            (Act::Opened, "/root/log", 4),
        ];
        assert_eq!(line(&violation(Check::PathEscape), &trace("../outside/secret.txt", &sites)), Some(2));
        assert_eq!(line(&violation(Check::RoundTrip), &trace("../outside/secret.txt", &sites)), None);
    }

    #[test]
    fn a_statement_that_is_handed_on_is_a_lead_at_each_place_from_the_last() {
        let sites =
            [(Act::Queried, "select 'x", 1), (Act::Queried, "select 'x", 2), (Act::Queried, "select 1", 3)];
        let leads = leads(&violation(Check::SqlInjection), &trace("'x", &sites));
        assert_eq!(leads.iter().map(|(_, stack)| stack[0].line).collect::<Vec<_>>(), [2, 1]);
    }

    #[test]
    fn without_evidence_only_a_lone_effect_is_blamed() {
        let sites = [(Act::Opened, "/a", 1), (Act::Opened, "/a", 1), (Act::Opened, "/b", 2)];
        assert_eq!(line(&violation(Check::ResourceLeak), &trace("x", &sites[..2])), Some(1));
        assert_eq!(line(&violation(Check::ResourceLeak), &trace("x", &sites)), None);
    }

    #[test]
    fn a_false_hint_is_blamed_on_the_change_that_the_details_name() {
        let sites = [(Act::Changed, "/root/visits.json", 1), (Act::Queried, "select 'some input'", 2)];
        let named = violation(Check::FalseAnnotation).with_details("{{wf.root0}}/visits.json: overwritten");
        assert_eq!(line(&named, &trace("some input", &sites)), Some(1));
        assert_eq!(line(&named, &trace("some input", &sites[1..])), None);
    }

    #[test]
    fn a_stall_is_the_commonest_sample_and_never_an_idle_main_thread() {
        let blocking = |line| (Act::Blocking, "", line);
        let mut trace =
            trace("", &[blocking(1), blocking(2), blocking(2), blocking(3), (Act::Pending, "", 4)]);
        assert_eq!(line(&violation(Check::Hang), &trace), Some(2));
        trace.exchanges[0].still_serving = Some(true);
        assert_eq!(line(&violation(Check::Hang), &trace), Some(4));
    }

    #[test]
    fn an_error_gets_its_whole_stack_with_columns() {
        let log =
            "TypeError: no\n    at check (node:fs:1:2)\n    at load (/app/s.js:4:3)\n    at /app/s.js:9:7";
        let location = Some(Location { file: "/app/s.js".into(), line: 4 });
        let crash = Violation { location, ..violation(Check::Crash).with_details(log) };
        let [(LocationKind::Error, stack)] = &leads(&crash, &Trace::default())[..] else { panic!() };
        assert_eq!(stack.iter().map(|it| (it.line, it.column)).collect::<Vec<_>>(), [(1, 0), (4, 3), (9, 7)]);
    }
}
