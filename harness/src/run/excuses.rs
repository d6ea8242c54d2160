//! Turns the failures that we caused into warnings.

use std::collections::BTreeMap;

use wallfacer_engine::checks::Case;
use wallfacer_engine::model::finding::Stability;
use wallfacer_engine::model::program::Program;
use wallfacer_engine::model::trace::Trace;
use wallfacer_engine::model::violation::{Check, Violation};
use wallfacer_engine::target::SandboxLevel;
use wallfacer_engine::triage::excuse::{self, Refusals};

use super::{Confirmed, Extra, Tester};
use crate::executor::Patience;

/// All the requests of a program together.
const SMALL_INPUT_BYTES: usize = 4096;
const MAX_WARNINGS: usize = 8;
/// How often one crash is looked into, only to be excused.
const EXCUSES_PER_ID: u8 = 3;

#[derive(Default)]
pub(super) struct Excuses {
    refusals: Refusals,
    /// By subject.
    warnings: BTreeMap<String, String>,
    counts: BTreeMap<String, u8>,
    /// Why something was taken out of the program that was judged last.
    pub latest: Option<String>,
}

impl Excuses {
    /// Takes out what a refusal of the sandbox explains.
    pub fn sift(&mut self, case: &Case, violations: &mut Vec<Violation>) {
        self.latest = None;
        self.refusals.learn(case);
        violations.retain(|violation| {
            let reason = self.refusals.excuse(case, violation);
            let Some(reason) = reason else { return true };
            self.note(violation, &reason);
            self.latest = Some(reason);
            false
        });
    }

    pub fn take_warnings(&mut self) -> Vec<String> {
        std::mem::take(&mut self.warnings).into_values().collect()
    }

    pub fn is_exhausted(&self, id: &str) -> bool {
        self.counts.get(id).is_some_and(|count| *count >= EXCUSES_PER_ID)
    }

    fn note(&mut self, violation: &Violation, reason: &str) {
        let warning =
            format!("not counted as a bug: {} in {}, since {reason}", violation.check, violation.subject);
        if self.warnings.len() < MAX_WARNINGS {
            self.warnings.entry(violation.subject.clone()).or_insert(warning);
        }
    }
}

impl Tester {
    /// Whether a crash came of a limit or of our own kill. It takes a control run to tell.
    pub(super) fn is_our_doing(
        &mut self,
        suspect: &Violation,
        confirmed: &Confirmed,
        extra: Extra,
    ) -> anyhow::Result<bool> {
        let Confirmed { violation, program, stability, .. } = confirmed;
        let server = &self.executor.server;
        if violation.check != Check::Crash || !server.is_ours {
            return Ok(false);
        }
        let recurs = *stability != Stability::OneShot;
        let clean = excuse::with_clean_starts(program, violation.step)
            .filter(|_| !server.capabilities().shares_process);
        let reason = if server.world.level() != SandboxLevel::None && excuse::is_death_at_a_limit(violation) {
            // A tool that has never worked may need that much for any input.
            let tool = self.executor.stats.tools.get(&violation.subject);
            let is_small = |trace: Trace| {
                trace.exchanges.iter().map(|it| it.sent_bytes).sum::<usize>() <= SMALL_INPUT_BYTES
            };
            if recurs
                && tool.is_none_or(|tool| tool.successes > 0)
                && self.crash_of(program, extra)?.is_some_and(is_small)
            {
                return Ok(false);
            }
            format!("no small input was shown to be why {}; --sandbox none sets no limits", violation.message)
        } else if let Some(clean) = clean {
            if recurs && self.crash_of(&clean, extra)?.is_some() {
                return Ok(false);
            }
            "the server fails to start only beside a process of its own or after we killed one, as with a lock \
             file; -v shows its log"
                .to_owned()
        } else {
            return Ok(false);
        };
        self.excuses.note(violation, &reason);
        *self.excuses.counts.entry(suspect.id()).or_default() += 1;
        Ok(true)
    }

    /// The trace of a program on a fresh server, if that crashes.
    fn crash_of(&mut self, program: &Program, extra: Extra) -> anyhow::Result<Option<Trace>> {
        self.executor.refresh();
        let (trace, violations) = self.rerun(program, Patience::Full, extra)?;
        Ok(violations.iter().any(|violation| violation.check == Check::Crash).then_some(trace))
    }
}
