//! `crash`: the server's process ended.

use super::{Case, size_limit};
use crate::backtrace::Backtrace;
use crate::text::{name_words, tail};
use crate::violation::{Check, Violation};

const SHOWN_STDERR: usize = 4000;
const STOPPING_WORDS: [&str; 6] = ["shutdown", "exit", "quit", "stop", "restart", "terminate"];

pub fn judge(case: &Case) -> Vec<Violation> {
    let Some(exit) = &case.trace.exit else { return Vec::new() };
    let subject = case.subject(exit.step);
    if exit.status == "exit status 0" {
        if name_words(subject).iter().any(|word| STOPPING_WORDS.contains(&word.as_str())) {
            return Vec::new();
        }
        if let Some(limit) = size_limit(case, exit.step) {
            return vec![limit];
        }
    }
    let ended = format!("the server ended with {}", exit.status);
    let violation = match Backtrace::find(&exit.stderr_tail) {
        Some(backtrace) => {
            let message = format!("{ended} after {}", backtrace.title());
            let violation = Violation::new(Check::Crash, exit.step, subject, backtrace.identity(), message);
            Violation { location: Some(backtrace.location()), ..violation.for_all_tools() }
        }
        None => Violation::new(Check::Crash, exit.step, subject, exit.status.clone(), ended),
    };
    let details = match last_words(&exit.stderr_tail) {
        "" => format!("{}, with nothing on stderr", exit.status),
        words => format!("{}\nstderr:\n{words}", exit.status),
    };
    vec![violation.with_details(details)]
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
    use crate::oracle::scene::Scene;
    use crate::trace::{Exit, Outcome};

    fn ending(tool: &str, status: &str, stderr: &str) -> Vec<Violation> {
        let mut scene =
            Scene::default().with_tool(json!({"name": tool})).ending(tool, json!({}), Outcome::Lost);
        scene.trace.exit = Some(Exit { step: 0, status: status.into(), stderr_tail: stderr.into() });
        judge(&scene.case())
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
