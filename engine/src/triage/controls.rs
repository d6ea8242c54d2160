//! Control runs that tell a crash of the server's making from one of ours.

use super::{Confirmed, History, Judged, Patience, Result, Suspect, Triage, delayed, excuse};
use crate::model::finding::Stability;
use crate::model::program::Program;
use crate::model::trace::Trace;
use crate::model::violation::{Check, Proof};

/// All the requests of a program together.
const SMALL_INPUT_BYTES: usize = 4096;

impl Triage<'_> {
    /// The reason, if a crash came of a limit of the sandbox or of our killing an earlier process.
    pub(super) fn excuse(&mut self, suspect: &Suspect, confirmed: &Confirmed) -> Result<Option<String>> {
        let Confirmed { violation, program, stability, .. } = confirmed;
        if violation.check != Check::Crash {
            return Ok(None);
        }
        let recurs = *stability != Stability::OneShot;
        let reason = if self.server.has_limits() && excuse::is_death_at_a_limit(violation) {
            // A tool that has never worked may need that much for any input.
            let is_small = |trace: Trace| {
                trace.exchanges.iter().map(|it| it.sent_bytes).sum::<usize>() <= SMALL_INPUT_BYTES
            };
            if recurs
                && !suspect.never_worked.contains(&violation.subject)
                && self.crash_of(program)?.is_some_and(is_small)
            {
                return Ok(None);
            }
            format!("no small input was shown to be why {}; --sandbox none sets no limits", violation.message)
        } else if violation.proof == Proof::RecursAfterCleanStarts {
            if recurs && self.crash_of(&excuse::with_clean_starts(program))?.is_some() {
                return Ok(None);
            }
            "the server fails to start only beside a process of its own or after we killed one, as with a lock \
             file; -v shows its log"
                .to_owned()
        } else {
            return Ok(None);
        };
        Ok(Some(reason))
    }

    /// For a suspect that there was no time to rerun: a crash stands as seen once, unless it needs a control.
    pub fn rule_unseen(&self, Suspect { violation, program, history, .. }: &Suspect) -> Option<Confirmed> {
        let needs_a_control = (self.server.has_limits() && excuse::is_death_at_a_limit(violation))
            || violation.proof == Proof::RecursAfterCleanStarts;
        let stands = violation.check == Check::Crash && !needs_a_control && !self.book.may_explain(violation);
        stands
            .then(|| delayed::seen_once(violation, program, history.as_deref().map(|it| it as &dyn History)))
    }

    /// The trace of a program on a fresh server, if that crashes.
    fn crash_of(&mut self, program: &Program) -> Result<Option<Trace>> {
        self.server.refresh();
        let Judged { trace, violations } = self.server.run(program, Patience::Full, None)?;
        Ok(violations.iter().any(|violation| violation.check == Check::Crash).then_some(trace))
    }
}
