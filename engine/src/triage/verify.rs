//! Reduces a confirmed program on the server, and measures how reliably the result shows the bug.

use super::confirm::{Witness, depends_on_timing};
use super::reduce::reduce;
use super::{Confirmed, Judged, Patience, Result, Triage};
use crate::model::finding::Stability;
use crate::model::program::Program;
use crate::model::violation::{Check, Proof, Severity, Violation, short_digest};
use crate::search::defuse;

pub(super) fn patience_to_verify(violation: &Violation) -> Patience {
    match violation.severity {
        _ if violation.check != Check::Hang => Patience::Learned,
        // Later requests were answered, so this one was dropped and is not just slow.
        Severity::Low => Patience::BriefTwice,
        _ => Patience::Doubled,
    }
}

impl Triage<'_> {
    /// Shrinks a program that has just shown `violation` on a fresh server. `None` if that does not hold up.
    pub fn minimize(&mut self, violation: Violation, program: Program) -> Result<Option<Confirmed>> {
        let again = self.show_again(&violation, &program, Patience::Learned)?;
        let again = again.filter(|again| again.violation.id() == violation.id());
        self.reduce_and_verify(again.unwrap_or_else(|| Witness::new(violation, program)), true)
    }

    /// Goes on with a bug that is already verified. A smaller program takes its place if it is as reliable.
    pub(super) fn reduce(&mut self, confirmed: &Confirmed) -> Result<Confirmed> {
        let Confirmed { violation, program, shortcuts, .. } = confirmed.clone();
        self.server.refresh_quickly();
        let (reduced, unreduced) = self.shrink(&Witness { shortcuts, ..Witness::new(violation, program) })?;
        let smaller = if reduced == confirmed.program {
            None
        } else {
            self.verify(&confirmed.violation, &reduced, None)?
        };
        let best = smaller.filter(|smaller| smaller.stability <= confirmed.stability);
        Ok(Confirmed {
            unreduced,
            needs_history: confirmed.needs_history,
            ..best.unwrap_or(confirmed.clone())
        })
    }

    pub(super) fn reduce_and_verify(&mut self, witness: Witness, reduces: bool) -> Result<Option<Confirmed>> {
        let reduces = reduces && witness.violation.reducible;
        let (reduced, unreduced) =
            if reduces { self.shrink(&witness)? } else { (witness.program.clone(), false) };
        Ok(self.most_reliable(&witness, &reduced)?.map(|confirmed| Confirmed { unreduced, ..confirmed }))
    }

    fn most_reliable(&mut self, witness: &Witness, reduced: &Program) -> Result<Option<Confirmed>> {
        let Witness { violation, program, .. } = witness;
        let smaller = if reduced == program { None } else { self.verify(violation, reduced, None)? };
        // A reduction can turn a sure thing into a race, and then the longer program is the better one.
        if smaller.as_ref().is_some_and(|smaller| smaller.stability == Stability::Stable) {
            return Ok(smaller);
        }
        let needs_proof = violation.check == Check::Hang || matches!(violation.proof, Proof::SameEvidence(_));
        if !needs_proof && !depends_on_timing(program) {
            return Ok(Some(witness.as_confirmed(Stability::Stable)));
        }
        let seen = witness.is_verified_once.then_some(witness);
        let candidates = [smaller, self.verify(violation, program, seen)?].into_iter().flatten();
        let best = candidates.min_by_key(|confirmed| confirmed.stability);
        Ok(best.or_else(|| (!needs_proof).then(|| witness.as_confirmed(Stability::Flaky))))
    }

    /// Runs a program with the longest deadline and the repeats that its check calls for. `seen` is a run of it that
    /// counts as the first.
    fn verify(
        &mut self,
        violation: &Violation,
        program: &Program,
        seen: Option<&Witness>,
    ) -> Result<Option<Confirmed>> {
        let (is_hang, must_agree) =
            (violation.check == Check::Hang, matches!(violation.proof, Proof::SameEvidence(_)));
        let runs = if must_agree || (depends_on_timing(program) && !is_hang) { 2 } else { 1 };
        let mut shown = Vec::from_iter(seen.cloned());
        for _ in shown.len()..runs {
            let again = self.show_again(violation, program, patience_to_verify(violation))?;
            shown.extend(again.filter(|again| again.violation.id() == violation.id()));
        }
        let agree = shown.len() == runs
            && shown.iter().all(|witness| witness.violation.proof == shown[0].violation.proof);
        let Some(witness) = shown.pop().filter(|_| agree || !must_agree) else { return Ok(None) };
        Ok((seen.is_some() || self.passes_control(&witness)?)
            .then(|| witness.as_confirmed(if agree { Stability::Stable } else { Stability::Flaky })))
    }

    /// Also says whether it ran out of room.
    fn shrink(&mut self, witness: &Witness) -> Result<(Program, bool)> {
        let (id, is_stateless) = (witness.violation.id(), witness.violation.check.is_stateless());
        let mut steps = witness.program.steps.len();
        let allowance = self.server.allowance(if steps > 16 { 2 } else { 8 });
        let (mut failure, mut left_a_session) = (None, witness.program.opens_lasting_session());
        let mut is_cut_short = false;
        let reduced =
            reduce(&witness.program, witness.violation.step, &witness.shortcuts, &mut |candidate| {
                let cut = short_digest(&[id.as_bytes(), &candidate.encode()].concat());
                if self.book.failed_cuts().contains(&cut) {
                    return Some(false);
                }
                if !self.server.has_room(allowance, candidate) || self.server.must_give_way() {
                    is_cut_short = true;
                    return None;
                }
                // A shortened URL may name a real host.
                let mut defused = candidate.clone();
                defuse(&mut defused, self.server.catalog());
                if defused != *candidate {
                    return Some(false);
                }
                // A minor note is not worth a restart for each candidate. The result is verified on a fresh server.
                let may_need_state =
                    (steps > 1 || !is_stateless) && witness.violation.severity > Severity::Low;
                if std::mem::replace(&mut left_a_session, candidate.opens_lasting_session()) || may_need_state
                {
                    self.server.refresh_quickly();
                }
                let Judged { violations, .. } = self
                    .server
                    .run(candidate, Patience::Learned, Some(allowance))
                    .map_err(|error| failure = Some(error))
                    .ok()?;
                let fails = violations.iter().any(|violation| {
                    violation.id() == id && violation.severity >= witness.violation.severity
                });
                steps = if fails { candidate.steps.len() } else { steps };
                // Without room, the candidate may not have run to its end.
                if !fails && self.server.has_room(allowance, &Program::new(Vec::new())) {
                    self.book.failed_cuts().insert(cut);
                }
                Some(fails)
            });
        failure.map_or(Ok((reduced, is_cut_short)), Err)
    }
}
