//! Runs a batch, and decides whether its programs need running one by one.

use wallfacer_engine::model::program::Program;
use wallfacer_engine::model::trace::{Exchange, Trace};
use wallfacer_engine::model::violation::Violation;
use wallfacer_engine::search::{Proposal, Search};

use super::{Found, Tested, Tester};

/// What a batch showed and none of its programs has yet shown alone.
pub(super) struct Unexplained {
    in_turn: Program,
    violations: Vec<Violation>,
}

impl Tester {
    /// Reports only a crash or a hang, which may need the overlap or the state that a restart would lose. For
    /// anything else, any of the batch's calls may be to blame.
    pub(super) fn screen(
        &mut self,
        search: &mut Search,
        batch: &Proposal,
        mut trace: Trace,
    ) -> anyhow::Result<Tested> {
        let in_turn = batch.program.serialized();
        let broke_down = trace.exit.is_some() || trace.exchanges.iter().any(Exchange::stalled);
        let judged = if broke_down { &batch.program } else { &in_turn };
        let novel = self.coverage.glimpse(judged, &trace, self.executor.server.probe.as_mut());
        let violations = self.judge(judged, &trace, &mut None);
        self.tick(&trace);
        let overhead = self.executor.take_overhead(false);
        let is_eventful =
            |exchange: &Exchange| !exchange.exceptions.is_empty() || !exchange.effects.is_empty();
        let mut findings = Vec::new();
        if broke_down {
            search.repeat_singly(batch);
            findings = self.look_into(judged, &violations, true, &mut None)?;
        } else if novel || !violations.is_empty() || trace.exchanges.iter().any(is_eventful) {
            search.repeat_singly(batch);
            // A verdict on several calls takes their order for granted.
            let of_one_call = violations.iter().filter(|violation| violation.grounds.len() <= 1);
            self.unexplained = Some(Unexplained { in_turn, violations: of_one_call.cloned().collect() });
        } else {
            // Each call has also waited for those before it.
            let mut calls_ahead = 0;
            for (step, exchange) in batch.program.steps.iter().zip(&mut trace.exchanges) {
                exchange.elapsed /= calls_ahead + 1;
                calls_ahead = if step.parallel { calls_ahead + 1 } else { 0 };
            }
            search.observe(&in_turn, &trace, false, overhead);
        }
        Ok(Tested { trace, violations, findings, novel: false, overhead })
    }

    /// Takes in what a program showed alone. A bug that shows once for each state was used up by the batch, so
    /// whatever is left after the last of its programs is looked into all the same.
    pub(super) fn follow_up(&mut self, search: &Search, shown: &[Violation]) -> anyhow::Result<Vec<Found>> {
        if let Some(Unexplained { violations, .. }) = &mut self.unexplained {
            violations.retain(|suspect| shown.iter().all(|other| other.check != suspect.check));
        }
        let Some(Unexplained { in_turn, violations }) = self.unexplained.take_if(|_| !search.is_repeating())
        else {
            return Ok(Vec::new());
        };
        let findings = self.look_into(&in_turn, &violations, true, &mut None)?;
        Ok(findings.into_iter().map(|found| Found { needs_history: true, ..found }).collect())
    }
}
