//! One slip of an API wrapper is often repeated in dozens of its tools, and a restart to confirm each would use up
//! the run. So once a check has a finding, its further suspects wait, and then share a fresh server.

use std::collections::HashSet;

use anyhow::Result;
use wallfacer_engine::api::with_replies;
use wallfacer_engine::model::program::Program;
use wallfacer_engine::model::trace::Trace;
use wallfacer_engine::model::violation::{Check, Violation};
use wallfacer_engine::triage::Judged;

use super::{Found, Past, Runner};

const MOST_SUSPECTS: usize = 32;
/// A suspect waits for no more than this many calls.
const LONGEST_WAIT: u64 = 2000;

#[derive(Default)]
pub(super) struct Postponed {
    /// The checks with a finding that needed no earlier calls.
    pub proven: HashSet<Check>,
    suspects: Vec<(Violation, Program)>,
    since_call: u64,
}

impl Runner {
    /// Returns whether the violation waits.
    pub(super) fn postpone(&mut self, violation: &Violation, program: &Program, trace: &Trace) -> bool {
        let (calls, postponed) = (self.calls(), &mut self.postponed);
        let uses_the_api =
            trace.exchanges.get(violation.step).is_some_and(|exchange| !exchange.api.is_empty());
        let may_wait =
            uses_the_api && !violation.grounds.is_empty() && postponed.proven.contains(&violation.check);
        if may_wait && postponed.suspects.iter().all(|(waiting, _)| waiting.id() != violation.id()) {
            postponed.since_call = if postponed.suspects.is_empty() { calls } else { postponed.since_call };
            postponed
                .suspects
                .push((violation.clone(), with_replies(program, trace).excerpt(&violation.grounds)));
        }
        may_wait
    }

    pub(super) fn confirm_postponed_if_due(&mut self) -> Result<Vec<Found>> {
        let Postponed { suspects, since_call, .. } = &self.postponed;
        let is_due = suspects.len() >= MOST_SUSPECTS
            || (!suspects.is_empty() && self.calls() >= since_call + LONGEST_WAIT);
        if is_due { self.confirm_postponed() } else { Ok(Vec::new()) }
    }

    pub(super) fn confirm_postponed(&mut self) -> Result<Vec<Found>> {
        let mut suspects = std::mem::take(&mut self.postponed.suspects);
        suspects.retain(|(violation, _)| self.is_worth_confirming(violation));
        let shown = self.with_triage(None, |triage| triage.confirm_together(&suspects))?;
        let mut findings = Vec::new();
        for ((violation, program), confirmed) in suspects.into_iter().zip(shown) {
            match confirmed {
                Some(confirmed) => findings.push(self.record(confirmed)),
                // The others may have been in its way. With no trace, it is not postponed again.
                None => findings.extend(self.triage(
                    &program,
                    &Judged { violations: vec![violation], ..Judged::default() },
                    Past::Fresh,
                    None,
                )?),
            }
        }
        Ok(findings)
    }
}
