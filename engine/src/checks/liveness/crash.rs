//! `crash`: the server's process ended.

use super::size_limit::size_limit;
use crate::base::backtrace::{Backtrace, Bearing};
use crate::base::faulty_line::FaultyLine;
use crate::base::text::{has_word, mask_numbers, tail};
use crate::checks::Case;
use crate::checks::Detector;
use crate::conduct;
use crate::model::program::Step;
use crate::model::violation::{Check, Proof, Violation};
use crate::tactics::{protocol, wrong_types};

pub const DETECTOR: Detector = Detector {
    oracle: judge,
    tactics: &[&protocol::WIRE, &protocol::CANCEL, &protocol::SCRAMBLE, &wrong_types::TACTIC],
    #[cfg(test)]
    examples: tests::examples,
};

const SHOWN_STDERR: usize = 4000;
const STOPPING_WORDS: [&str; 6] = ["shutdown", "exit", "quit", "stop", "restart", "terminate"];

pub fn judge(case: &Case) -> Vec<Violation> {
    let Some(exit) = &case.trace.exit else { return Vec::new() };
    let subject = case.subject(exit.step);
    if exit.status == "exit status 0" {
        if has_word(subject, &STOPPING_WORDS) {
            return Vec::new();
        }
        if let Some(limit) = size_limit(case, exit.step) {
            return vec![limit];
        }
    }
    let ended = format!("the server ended with {}", exit.status);
    let bare = Violation::new(Check::Crash, exit.step, subject, exit.status.clone(), ended);
    let violation = match Backtrace::find(&exit.stderr_tail) {
        Some(backtrace) => explained(bare, &backtrace, &exit.status),
        None if is_unreadable(case, exit.step) => bare.akin_by(opening_of_last_line(&exit.stderr_tail)),
        None => bare,
    };
    let details = match last_words(&exit.stderr_tail) {
        "" => format!("{}, with nothing on stderr", exit.status),
        words => format!("{}\nstderr:\n{words}", exit.status),
    };
    let proof = if exit.was_starting { Proof::RecursAfterCleanStarts } else { Proof::Recurs };
    vec![violation.with_details(details).with_proof(proof)]
}

/// A malformed message ends a server in the code that reads messages, whichever method it names.
fn is_unreadable(case: &Case, step: usize) -> bool {
    let is_message = |step: &Step| step.payload().is_some() && step.tool().is_none();
    case.program.steps.get(step).is_some_and(is_message)
        && case.catalog.tool(case.subject(step)).is_none()
        && !conduct::allows_step(case.program, step, case.catalog)
}

/// Where the error was caught. What follows the colon tends to quote the input.
fn opening_of_last_line(stderr: &str) -> String {
    let line = mask_numbers(stderr.trim_end().lines().next_back().unwrap_or_default());
    line.split(": ").next().unwrap_or_default().to_owned()
}

/// Only a fatal trace makes one bug of the crashes of several tools: every call may log the same handled error.
fn explained(bare: Violation, backtrace: &Backtrace, status: &str) -> Violation {
    let named_after = |how: &str, prefix: &str| Violation {
        cause: format!("{prefix}{}", backtrace.identity()),
        message: format!("{} {how} {}", bare.message, backtrace.title()),
        location: Some(backtrace.location()),
        faulty_line: FaultyLine::new(
            &format!("{prefix}{}", mask_numbers(&backtrace.kind)),
            &backtrace.frame.file,
            &backtrace.frame.function,
        ),
        ..bare.clone()
    };
    let fatal = named_after("after", "").for_all_tools();
    let former_ids = vec![fatal.id()];
    match backtrace.bearing(status) {
        Bearing::Fatal => fatal,
        Bearing::Possible => {
            Violation { former_ids, ..named_after("after logging", &format!("{status} after ")) }
        }
        Bearing::Unrelated => Violation { former_ids, ..bare },
    }
}

/// A process may log its end during one program and be gone only in the next, where its exit then looks silent.
pub fn may_be_the_silent_end_of(crash: &Violation, known_message: &str) -> bool {
    known_message.strip_prefix(&crash.message).is_some_and(|rest| rest.starts_with(" after "))
}

/// A word that was cut in two is left out, since the rest of a secret would not be known for one.
fn last_words(stderr: &str) -> &str {
    let end = tail(stderr, SHOWN_STDERR);
    if end.len() == stderr.len() { end } else { end.trim_start_matches(|next: char| !next.is_whitespace()) }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::checks::Examples;
    use crate::model::program::Action;
    use crate::model::trace::{Exit, Outcome};
    use crate::target::case_builder::CaseBuilder;

    fn ending(tool: &str, status: &str, stderr: &str) -> Vec<Violation> {
        let mut builder =
            CaseBuilder::default().with_tool(json!({"name": tool})).ending(tool, json!({}), Outcome::Lost);
        builder.trace.exit =
            Some(Exit { status: status.into(), stderr_tail: stderr.into(), ..Exit::default() });
        judge(&builder.case())
    }

    pub fn examples() -> Examples {
        let exiting = |tool| {
            let mut builder = CaseBuilder::default()
                .with_tool(json!({"name": tool}))
                .saying("add", json!({}), "1")
                .ending(tool, json!({}), Outcome::Lost);
            builder.trace.exit = Some(Exit { step: 1, status: "exit status 0".into(), ..Exit::default() });
            builder
        };
        Examples { fires: exiting("add"), near_miss: exiting("shutdown_server") }
    }

    #[test]
    fn one_frame_is_one_bug_whichever_tool_reaches_it() {
        let log = |key| format!("  File \"/a/s.py\", line 3, in find\n    table[key]\nKeyError: '{key}'");
        let (first, second) =
            (ending("a", "exit status 1", &log("x")), ending("b", "exit status 1", &log("y")));
        assert_eq!(first[0].id(), second[0].id());
        assert_ne!(ending("a", "signal SIGSEGV", "")[0].id(), ending("b", "signal SIGSEGV", "")[0].id());
    }

    #[test]
    fn an_error_that_every_call_logs_joins_no_crashes() {
        let log = "Traceback (most recent call last):\n  File \"s.py\", line 3, in settings\n    open(name)\nOSError: no";
        for status in ["exit status 1", "exit status 70", "signal SIGSEGV"] {
            let [first, second] = ["a", "b"].map(|tool| ending(tool, status, log).remove(0));
            assert_ne!(first.id(), second.id());
            assert_eq!(first.former_ids, second.former_ids);
            assert_eq!(first.message.contains("OSError"), status == "exit status 1");
        }
    }

    #[test]
    fn one_exit_on_malformed_messages_is_one_group_whichever_method_they_name() {
        let group = |action: Action, status: &str, stderr: &str| {
            let mut builder = CaseBuilder::default().ending("a", json!({}), Outcome::Lost);
            builder.program.steps[0].action = action;
            builder.trace.exit =
                Some(Exit { status: status.into(), stderr_tail: stderr.into(), ..Exit::default() });
            judge(&builder.case())[0].group()
        };
        let raw = |method| Action::Raw { message: json!({"jsonrpc": 1, "method": method}) };
        let first = group(raw("ping"), "exit status 1", "10:01:02 server failed: bad version");
        assert_eq!(first, group(raw("tools/list"), "exit status 1", "10:01:07 server failed: bad id"));
        assert_ne!(first, group(raw("tools/list"), "exit status 2", "10:01:07 server failed: bad id"));
        assert_ne!(first, group(raw("tools/list"), "exit status 1", "10:01:07 cannot list: bad id"));
        assert_eq!(group(Step::request("ping", json!({})).action, "exit status 1", "server failed"), None);
    }

    #[test]
    fn a_tool_that_is_meant_to_stop_the_server_may() {
        assert!(ending("shutdown_server", "exit status 0", "").is_empty());
        assert_eq!(ending("shutdown_server", "exit status 1", "").len(), 1);
        assert_eq!(ending("add", "exit status 0", "").len(), 1);
    }

    #[test]
    fn a_long_log_is_not_cut_inside_a_word() {
        let log = format!("key open-sesame {}", "x".repeat(SHOWN_STDERR - "sesame ".len()));
        assert!(!ending("a", "exit status 1", &log)[0].details.contains("sesame"));
    }
}
