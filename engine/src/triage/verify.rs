//! Reduces a confirmed program on the server, and measures how reliably the result shows the bug.

use super::confirm::{Witness, depends_on_timing};
use super::reduce::reduce;
use super::{Confirmed, Judged, Patience, Result, Triage};
use crate::model::finding::Stability;
use crate::model::program::Program;
use crate::model::violation::{Check, Proof, Severity, Violation};
use crate::search::defuse;

impl Triage<'_> {
    /// Shrinks a program that has just shown `violation` on a fresh server. `None` if that does not hold up.
    pub fn minimize(&mut self, violation: Violation, program: Program) -> Result<Option<Confirmed>> {
        self.reduce_and_verify(Witness::new(violation, program), true)
    }

    pub(super) fn reduce_and_verify(&mut self, witness: Witness, reduces: bool) -> Result<Option<Confirmed>> {
        let Witness { violation, program, .. } = &witness;
        let reduced = if reduces && violation.reducible { self.shrink(&witness)? } else { program.clone() };
        let smaller = if reduced == *program { None } else { self.verify(violation, &reduced)? };
        // A reduction can turn a sure thing into a race, and then the longer program is the better one.
        if smaller.as_ref().is_some_and(|smaller| smaller.stability == Stability::Stable) {
            return Ok(smaller);
        }
        let needs_proof = violation.check == Check::Hang || matches!(violation.proof, Proof::SameEvidence(_));
        if !needs_proof && !depends_on_timing(program) {
            return Ok(Some(witness.as_confirmed(Stability::Stable)));
        }
        let candidates = [smaller, self.verify(violation, program)?].into_iter().flatten();
        let best = candidates.min_by_key(|confirmed| confirmed.stability);
        Ok(best.or_else(|| (!needs_proof).then(|| witness.as_confirmed(Stability::Flaky))))
    }

    /// Runs a program with the longest deadline and the repeats that its check calls for.
    fn verify(&mut self, violation: &Violation, program: &Program) -> Result<Option<Confirmed>> {
        let (is_hang, must_agree) =
            (violation.check == Check::Hang, matches!(violation.proof, Proof::SameEvidence(_)));
        let runs = if must_agree || (depends_on_timing(program) && !is_hang) { 2 } else { 1 };
        let patience = match violation.severity {
            _ if !is_hang => Patience::Learned,
            // Later requests were answered, so this one was dropped and is not just slow.
            Severity::Low => Patience::BriefTwice,
            _ => Patience::Doubled,
        };
        let mut shown = Vec::new();
        for _ in 0..runs {
            let again = self.show_again(violation, program, patience)?;
            shown.extend(again.filter(|again| again.violation.id() == violation.id()));
        }
        let agree = shown.len() == runs
            && shown.iter().all(|witness| witness.violation.proof == shown[0].violation.proof);
        let Some(witness) = shown.pop().filter(|_| agree || !must_agree) else { return Ok(None) };
        Ok(self
            .passes_control(&witness)?
            .then(|| witness.as_confirmed(if agree { Stability::Stable } else { Stability::Flaky })))
    }

    fn shrink(&mut self, witness: &Witness) -> Result<Program> {
        let (id, is_stateless) = (witness.violation.id(), witness.violation.check.is_stateless());
        let mut steps = witness.program.steps.len();
        let allowance = self.server.allowance(if steps > 16 { 2 } else { 8 });
        let (mut failure, mut left_a_session) = (None, witness.program.opens_lasting_session());
        let reduced = reduce(&witness.program, witness.violation.step, &mut |candidate| {
            if !self.server.has_room(allowance, candidate) {
                return None;
            }
            // A shortened URL may name a real host.
            let mut defused = candidate.clone();
            defuse(&mut defused, self.server.catalog());
            if defused != *candidate {
                return Some(false);
            }
            // A minor note is not worth a restart for each candidate. The result is verified on a fresh server.
            let may_need_state = (steps > 1 || !is_stateless) && witness.violation.severity > Severity::Low;
            if std::mem::replace(&mut left_a_session, candidate.opens_lasting_session()) || may_need_state {
                self.server.refresh();
            }
            let Judged { violations, .. } = self
                .server
                .run(candidate, Patience::Learned, Some(allowance))
                .map_err(|error| failure = Some(error))
                .ok()?;
            let fails = violations
                .iter()
                .any(|violation| violation.id() == id && violation.severity >= witness.violation.severity);
            steps = if fails { candidate.steps.len() } else { steps };
            Some(fails)
        });
        failure.map_or(Ok(reduced), Err)
    }
}
