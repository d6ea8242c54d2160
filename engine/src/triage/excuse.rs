//! Failures that we caused: by a refusal or a limit of the sandbox, or by how we ended an earlier process.

use std::collections::{BTreeSet, HashSet};
use std::sync::LazyLock;

use regex::Regex;

use crate::base::backtrace::Backtrace;
use crate::base::path::file_name;
use crate::base::text::{printable, shorten};
use crate::checks::Case;
use crate::model::effect::Effect;
use crate::model::program::{Action, Closing, Program, Step};
use crate::model::violation::{Check, Violation};

/// In the exit status of a server that the sandbox killed, before the limit that it passed.
pub const PAST_A_LIMIT: &str = "from the sandbox: more than";
const MAX_REMEMBERED: usize = 1024;

/// How runtimes word the errors that the sandbox gives.
static WRITE_ERROR: LazyLock<Regex> = LazyLock::new(|| {
    expression(
        "EACCES|EROFS|permission ?denied|access ?denied|read-?only (file|database)|unable to open database",
    )
});
static NETWORK_ERROR: LazyLock<Regex> = LazyLock::new(|| {
    expression(
        "EACCES|ECONNREFUSED|ENETUNREACH|ENOTFOUND|EAI_AGAIN|permission ?denied|connection ?refused|unreachable \
         network|network is unreachable|name resolution|getaddrinfo|gaierror|no such host|ConnectError|fetch failed",
    )
});
static RENAME_ERROR: LazyLock<Regex> = LazyLock::new(|| expression("EXDEV|cross-device link"));
static SPACE_ERROR: LazyLock<Regex> = LazyLock::new(|| expression("ENOSPC|no space left on device"));

fn expression(source: &str) -> Regex {
    Regex::new(&format!("(?i-u){source}")).expect("a valid expression")
}

#[derive(Clone, PartialEq, Eq, Hash, PartialOrd, Ord)]
enum Refusal {
    Write(String),
    Connection(String),
}

impl Refusal {
    fn of(effect: &Effect) -> Option<Self> {
        match effect {
            Effect::Refused { path } => Some(Self::Write(path.clone())),
            Effect::Dialed { address, blocked: true } => Some(Self::Connection(address.clone())),
            _ => None,
        }
    }

    fn could_cause(&self, error: &str) -> bool {
        match self {
            Self::Write(_) => WRITE_ERROR.is_match(error),
            // Our own made-up hosts fail in the same way with a network.
            Self::Connection(_) => NETWORK_ERROR.is_match(error) && !error.contains(".invalid"),
        }
    }

    fn is_named_in(&self, error: &str) -> bool {
        match self {
            Self::Write(path) => error.contains(file_name(path)),
            Self::Connection(address) => error.contains(address) || !WRITE_ERROR.is_match(error),
        }
    }

    fn reason(&self) -> String {
        let quote = |text| printable(&shorten(text, 120)).replace('\n', " ");
        match self {
            Self::Write(path) => format!(
                "the sandbox refused a write to {}; --root DIR gives the server a copy of DIR",
                quote(path)
            ),
            Self::Connection(address) => format!(
                "the sandbox blocked a connection ({}); --allow-network lets the server connect",
                quote(address)
            ),
        }
    }
}

/// What the sandbox has refused in this run, and what the server made of it.
#[derive(Clone, Default)]
pub struct Refusals {
    all: BTreeSet<Refusal>,
    /// Those in spite of which a tool has answered, so that they do not explain its silent death.
    survived: HashSet<(String, Refusal)>,
}

impl Refusals {
    pub fn learn(&mut self, case: &Case) {
        for (index, _, exchange) in case.steps() {
            for refusal in exchange.effects.iter().filter_map(Refusal::of) {
                if exchange.reply().is_some()
                    && case.trace.exit.is_none()
                    && self.survived.len() < MAX_REMEMBERED
                {
                    self.survived.insert((case.subject(index).to_owned(), refusal.clone()));
                }
                if self.all.len() < MAX_REMEMBERED {
                    self.all.insert(refusal);
                }
            }
        }
    }

    /// The refusal that is to blame and the flag that lifts it, if there is one.
    pub fn excuse(&self, case: &Case, violation: &Violation) -> Option<String> {
        let exit = case.trace.exit.as_ref().filter(|_| violation.check == Check::Crash);
        let (log, error) = match (violation.check, exit) {
            (_, Some(exit)) => (&exit.stderr_tail, Backtrace::find(&exit.stderr_tail).map(|it| it.title())),
            (Check::UnhandledException, _) => (&violation.details, Some(violation.details.clone())),
            (Check::Hang, _) => (&violation.details, None),
            _ => return None,
        };
        // No refusal leads to a fault in memory, or to our own kill.
        if exit.is_some_and(|exit| exit.status.starts_with("signal") && !exit.status.contains("SIGABRT")) {
            return None;
        }
        let last_words = error.as_deref().unwrap_or(log.trim_end().lines().next_back().unwrap_or_default());
        if case.target.sees_effects && RENAME_ERROR.is_match(last_words) {
            return Some(
                "the sandbox cannot rename a directory that it found; --sandbox landlock can".into(),
            );
        }
        // What overlapping calls do is filed under the last of them.
        let later = if case.program.has_parallel_steps() { usize::MAX } else { 1 };
        let exchanges = case.trace.exchanges.iter().skip(violation.step).take(later);
        let mut own = exchanges.flat_map(|exchange| &exchange.effects).filter_map(Refusal::of);
        let direct = own.find(|refusal| {
            let is_new = !self.survived.contains(&(violation.subject.clone(), refusal.clone()));
            let is_silent = error.is_none() && !violation.details.contains(".invalid");
            refusal.could_cause(last_words) || (is_new && (is_silent || refusal.could_cause(log)))
        });
        let named = || self.all.iter().find(|it| it.could_cause(last_words) && it.is_named_in(last_words));
        direct.as_ref().or_else(named).map(Refusal::reason)
    }
}

/// Whether a confined server died of too much memory, too many processes or too many files.
pub fn is_death_at_a_limit(crash: &Violation) -> bool {
    crash.check == Check::Crash
        && (crash.message.contains(PAST_A_LIMIT) || SPACE_ERROR.is_match(&crash.message))
}

/// The program, with every other process ended politely before each start. A server that fails to start only
/// without that found a lock, or half a file.
pub fn with_clean_starts(program: &Program) -> Program {
    let steps = &program.steps;
    let close = |session| Step::from(Action::Close { close: Closing::Politely }).in_session(session);
    // Steps refer to each other by position, which `insert_counted` keeps right. Session 0 may be open from before.
    let mut clean = program.clone();
    for (index, step) in steps.iter().enumerate().rev() {
        match step.action {
            Action::Close { .. } => clean.steps[index] = close(step.session),
            Action::Open { .. } => {
                let used: BTreeSet<_> = steps[..index].iter().map(|step| step.session).chain([0]).collect();
                used.into_iter().for_each(|session| clean.insert_counted(index, vec![close(session)]));
            }
            _ => {}
        }
    }
    clean
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::checks::crash;
    use crate::model::trace::{Exit, Outcome};
    use crate::target::case_builder::CaseBuilder;

    fn refused() -> Effect {
        Effect::Refused { path: "/srv/app.log".into() }
    }

    fn excuse(refusals: &mut Refusals, effect: Option<Effect>, error: &str) -> Option<String> {
        let mut built =
            CaseBuilder::default().with_tool(json!({"name": "a"})).ending("a", json!({}), Outcome::Lost);
        let stderr_tail = match error {
            "" => String::new(),
            _ => format!(
                "Traceback (most recent call last):\n  File \"/s.py\", line 3, in a\n    go()\n{error}"
            ),
        };
        built.trace.exit = Some(Exit { status: "exit status 1".into(), stderr_tail, ..Exit::default() });
        built.trace.exchanges[0].effects.extend(effect);
        refusals.learn(&built.case());
        refusals.excuse(&built.case(), &crash::judge(&built.case())[0])
    }

    #[test]
    fn a_refusal_excuses_only_the_error_that_it_causes() {
        let blocked = || Some(Effect::Dialed { address: "127.0.0.1:5432".into(), blocked: true });
        for (effect, error, flag) in [
            (Some(refused()), "PermissionError: [Errno 13] Permission denied: 'app.log'", Some("--root")),
            (Some(refused()), "", Some("--root")),
            (blocked(), "ConnectionRefusedError: [Errno 111]", Some("--allow-network")),
            (Some(refused()), "KeyError: 'a'", None),
            (blocked(), "OSError: getaddrinfo wallfacer.invalid", None),
            (None, "PermissionError: [Errno 13] Permission denied: 'app.log'", None),
        ] {
            let reason = excuse(&mut Refusals::default(), effect, error);
            assert_eq!(reason.is_some(), flag.is_some(), "{error}");
            assert!(reason.unwrap_or_default().contains(flag.unwrap_or_default()), "{error}");
        }
    }

    #[test]
    fn a_refusal_that_the_tool_has_survived_excuses_no_silent_death() {
        let mut built = CaseBuilder::default().with_tool(json!({"name": "a"})).saying("a", json!({}), "fine");
        built.trace.exchanges[0].effects.push(refused());
        let mut refusals = Refusals::default();
        refusals.learn(&built.case());
        assert_eq!(excuse(&mut refusals, Some(refused()), ""), None);
        assert!(excuse(&mut refusals, None, "OSError: Read-only file system: 'app.log'").is_some());
    }

    #[test]
    fn a_clean_twin_ends_each_process_politely_before_the_next_starts() {
        let parse =
            |steps: &str| Program::parse(format!(r#"{{"version":1,"steps":[{steps}]}}"#).as_bytes()).unwrap();
        for (program, clean) in [
            (
                r#"{"call":"a"},{"open":{},"session":1}"#,
                r#"{"call":"a"},{"close":"politely"},{"open":{},"session":1}"#,
            ),
            (r#"{"close":"abruptly"},{"call":"a"}"#, r#"{"close":"politely"},{"call":"a"}"#),
        ] {
            assert_eq!(with_clean_starts(&parse(program)), parse(clean));
        }
    }
}
