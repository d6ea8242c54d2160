//! Shows a suspect again on a fresh server, with as little of its history as it needs.

use std::time::Duration;

use super::verify::patience_to_verify;
use super::{
    Allowance, Confirmed, History, Judged, Patience, Reducing, Result, Ruling, Suspect, Triage, delayed,
    related,
};
use crate::api::with_replies;
use crate::model::finding::Stability;
use crate::model::program::{Action, Program, Step, UNKNOWN_TOOL};
use crate::model::violation::{Check, Proof, Violation};
use crate::search::defuse;

/// How often a program whose outcome depends on timing is tried.
const RACE_RUNS: usize = 3;
const SMALL_PAYLOAD_BYTES: usize = 300;

/// A program that has shown a violation on a fresh server.
#[derive(Clone)]
pub(super) struct Witness {
    pub violation: Violation,
    pub program: Program,
    /// How long its steps took.
    pub took: Duration,
    pub shortcuts: Vec<Program>,
    /// The deadlines that it ran with, if it has just run.
    pub patience: Option<Patience>,
    /// It ran as verifying would run it, and has passed its control. So it counts as the first of those runs.
    pub is_verified_once: bool,
}

impl Witness {
    pub fn new(violation: Violation, program: Program) -> Self {
        Self {
            violation,
            program,
            took: Duration::ZERO,
            shortcuts: Vec::new(),
            patience: None,
            is_verified_once: false,
        }
    }

    pub fn as_confirmed(&self, stability: Stability) -> Confirmed {
        let confirmed = Confirmed::new(self.violation.clone(), self.program.clone(), stability);
        Confirmed { shortcuts: self.shortcuts.clone(), ..confirmed }
    }
}

pub(super) fn depends_on_timing(program: &Program) -> bool {
    program.steps.iter().any(|step| step.parallel || matches!(step.action, Action::Wait { .. }))
}

/// A long wait for a hang is spent only once it is settled what to blame.
fn patience_to_show(suspect: &Violation) -> Patience {
    Some(patience_to_verify(suspect)).filter(|it| *it != Patience::Doubled).unwrap_or(Patience::Learned)
}

/// Many checks pass over a program in which calls overlap, since they cannot tell whom to blame. But it may have
/// been an overlap that left the state which the suspect needs.
fn ways_to_replay(
    history: Program,
    suspect: &Violation,
    program: &Program,
) -> impl Iterator<Item = Program> + use<> {
    let tries_in_turn =
        history.has_parallel_steps() && !program.has_parallel_steps() && !suspect.check.is_crash_or_hang();
    tries_in_turn.then(|| history.serialized()).into_iter().chain([history])
}

impl Triage<'_> {
    /// Tries ever longer ways to show the suspect, then the controls.
    pub(super) fn confirm(&mut self, suspect: &Suspect, past: Option<&dyn History>) -> Result<Ruling> {
        let Suspect { violation, program, histories_tried, .. } = suspect;
        let ruling = |confirmed: Option<Confirmed>| confirmed.map_or(Ruling::Doubted, Ruling::Confirmed);
        if histories_tried.is_none()
            && let Some((witness, has_missed)) = self.show_alone(violation, program)?
        {
            let confirmed = self.bear_out(witness, false)?;
            let is_flaky = |confirmed: &Confirmed| has_missed && !confirmed.is_delayed_crash();
            let as_seen = |it: Confirmed| {
                if is_flaky(&it) { Confirmed { stability: Stability::Flaky, ..it } } else { it }
            };
            return Ok(ruling(confirmed.map(as_seen)));
        }
        let is_crash = violation.check == Check::Crash;
        let unexplained = || delayed::seen_once(violation, program, past);
        if is_crash && self.book.is_settled(&unexplained().violation) {
            return Ok(Ruling::Confirmed(unexplained()));
        }
        let histories = past.into_iter().flat_map(History::endings);
        let histories = histories.flat_map(|history| ways_to_replay(history, violation, program));
        for (tried, history) in histories.enumerate().skip(histories_tried.unwrap_or(0)) {
            // The shorter tries must not use up the room for the whole.
            let allowance = self.server.allowance(2);
            if !self.server.has_room(allowance, &history) {
                break;
            } else if self.server.must_give_way() {
                return Ok(Ruling::PutOff(tried));
            } else if let Some(witness) =
                self.show_within(violation, &history, Patience::Learned, Some(allowance))?
            {
                return self.bear_out(witness, true).map(ruling);
            }
        }
        if is_crash && let Some(delayed) = self.wait_out(violation, program, past)? {
            return Ok(Ruling::Confirmed(delayed));
        }
        Ok(ruling((is_crash && !self.book.may_explain(violation)).then(unexplained)))
    }

    /// Without the programs before it. Also says whether the program has failed to show it in some run.
    fn show_alone(&mut self, suspect: &Violation, program: &Program) -> Result<Option<(Witness, bool)>> {
        let (mut witness, mut misses) = (self.show_stored(suspect)?, 0);
        if witness.is_none() {
            witness = self.show_excerpt(suspect, program)?;
        }
        if witness.is_none() && suspect.check.is_crash_or_hang() && program.has_parallel_steps() {
            witness = self.show_in_turn(suspect, program)?;
        }
        while witness.is_none() && misses < if depends_on_timing(program) { RACE_RUNS } else { 1 } {
            witness = self.show_again(suspect, program, patience_to_show(suspect))?;
            misses += usize::from(witness.is_none());
        }
        Ok(witness.map(|witness| (witness, misses > 0)))
    }

    /// Settles what to blame, and runs the controls. `None` if the bug does not hold up.
    fn bear_out(&mut self, witness: Witness, needs_history: bool) -> Result<Option<Confirmed>> {
        let mut witness = self.blame_the_named_tool(witness)?;
        if self.book.is_settled(&witness.violation) {
            return Ok(Some(witness.as_confirmed(Stability::Stable)));
        }
        if !self.passes_control(&witness)? {
            return Ok(None);
        }
        witness.is_verified_once = witness.patience == Some(patience_to_verify(&witness.violation));
        if witness.violation.check == Check::Crash
            && let Some(delayed) = self.acquit(&witness)?
        {
            return Ok(Some(delayed));
        }
        let witness = self.blame_no_tool(witness)?;
        let is_put_off = self.reducing == Reducing::Later && witness.violation.reducible;
        let reduces =
            self.reducing == Reducing::AtOnce || (self.reducing == Reducing::OnlyHistories && needs_history);
        let confirmed = self.reduce_and_verify(witness, reduces)?;
        Ok(confirmed.map(|it| Confirmed { needs_history, unreduced: it.unreduced || is_put_off, ..it }))
    }

    /// Shows suspects that need no history one after another, on one fresh server. They are not reduced.
    pub(super) fn confirm_together(&mut self, suspects: &[Suspect]) -> Result<Vec<Ruling>> {
        self.server.refresh();
        let confirm = |Suspect { violation: suspect, program, .. }: &Suspect| {
            let is_whole = suspect.grounds.is_empty();
            let excerpt = if is_whole { program.clone() } else { program.excerpt(&suspect.grounds) };
            let Judged { trace, violations } = self.server.run(&excerpt, Patience::Full, None)?;
            let shown = violations.into_iter().find(|violation| violation.id() == suspect.id());
            Ok(shown.map_or(Ruling::Crowded, |violation| {
                Ruling::Confirmed(Confirmed::new(
                    violation,
                    with_replies(&excerpt, &trace),
                    Stability::Stable,
                ))
            }))
        };
        suspects.iter().map(confirm).collect()
    }

    pub(super) fn show_again(
        &mut self,
        suspect: &Violation,
        program: &Program,
        patience: Patience,
    ) -> Result<Option<Witness>> {
        self.show_within(suspect, program, patience, None)
    }

    /// Without a cutoff, a long history on a server that its state slows down could run minutes past the limit.
    fn show_within(
        &mut self,
        suspect: &Violation,
        program: &Program,
        patience: Patience,
        cutoff: Option<Allowance>,
    ) -> Result<Option<Witness>> {
        self.server.refresh();
        let Judged { trace, violations } = self.server.run(program, patience, cutoff)?;
        let took = trace.exchanges.iter().map(|exchange| exchange.elapsed).sum();
        // On a used server, the log that names a crash may be muddled by earlier calls. The fresh one's counts.
        let is_it = |violation: &Violation| {
            violation.id() == suspect.id()
                || (suspect.check == Check::Crash && violation.check == Check::Crash)
        };
        Ok(violations.into_iter().find(is_it).map(|violation| {
            let program = with_replies(program, &trace);
            let shortcuts = related::shortcuts(&program, &trace, &violation);
            Witness { shortcuts, took, patience: Some(patience), ..Witness::new(violation, program) }
        }))
    }

    /// Among calls in flight together, a crash or a hang may be blamed on the wrong one.
    fn show_in_turn(&mut self, suspect: &Violation, program: &Program) -> Result<Option<Witness>> {
        let program = program.serialized();
        self.server.refresh();
        let Judged { violations, .. } = self.server.run(&program, Patience::Learned, None)?;
        let is_it = |violation: &Violation| {
            (violation.check, violation.severity) == (suspect.check, suspect.severity)
        };
        Ok(violations.into_iter().find(is_it).map(|violation| Witness::new(violation, program)))
    }

    /// Tries the reproducer that an earlier run stored for this bug, so that a longer one never replaces it.
    fn show_stored(&mut self, suspect: &Violation) -> Result<Option<Witness>> {
        let Some(mut program) = self.server.stored_reproducer(suspect) else { return Ok(None) };
        defuse(&mut program, self.server.catalog());
        let witness = self.show_again(suspect, &program, Patience::Learned)?;
        Ok(witness.filter(|witness| witness.violation.id() == suspect.id()))
    }

    /// Tries only the steps that the oracle named. If they are small too, reducing would buy little with many restarts.
    fn show_excerpt(&mut self, suspect: &Violation, program: &Program) -> Result<Option<Witness>> {
        if suspect.grounds.is_empty() {
            return Ok(None);
        }
        let excerpt = program.excerpt(&suspect.grounds);
        let is_small = excerpt
            .steps
            .iter()
            .filter_map(|step| step.payload())
            .all(|payload| payload.to_string().len() <= SMALL_PAYLOAD_BYTES);
        let mut witness = self.show_again(suspect, &excerpt, Patience::Learned)?;
        witness.iter_mut().for_each(|witness| witness.violation.reducible &= !is_small);
        Ok(witness)
    }

    /// A race must not show when the same steps run one after another.
    pub(super) fn passes_control(&mut self, witness: &Witness) -> Result<bool> {
        Ok(witness.violation.proof != Proof::AbsentWhenSerial
            || self.show_again(&witness.violation, &witness.program.serialized(), Patience::Full)?.is_none())
    }

    /// A raw message can call a tool too. If a plain call in its place ends the server alike, the bug is that tool's.
    fn blame_the_named_tool(&mut self, witness: Witness) -> Result<Witness> {
        let Witness { violation, program, .. } = &witness;
        if violation.check != Check::Crash || violation.subject != "tools/call" || violation.common_to_tools {
            return Ok(witness);
        }
        let params = match program.steps.get(violation.step).map(|step| &step.action) {
            Some(Action::Raw { message }) => &message["params"],
            Some(Action::Request { params, .. }) => params,
            _ => return Ok(witness),
        };
        let Some(tool) = params["name"].as_str().filter(|name| self.server.catalog().tool(name).is_some())
        else {
            return Ok(witness);
        };
        let mut plain = program.clone();
        let arguments = params["arguments"].as_object().cloned().unwrap_or_default();
        plain.steps[violation.step].action = Step::call(tool, arguments.into()).action;
        defuse(&mut plain, self.server.catalog());
        let shown = self.show_again(violation, &plain, Patience::Learned)?;
        let Some(mut shown) = shown.filter(|it| it.violation.cause == violation.cause) else {
            return Ok(witness);
        };
        shown.violation.former_ids.push(violation.id());
        Ok(shown)
    }

    /// If a tool that does not exist fails in the same way, the cause is common to all tools.
    fn blame_no_tool(&mut self, witness: Witness) -> Result<Witness> {
        let Witness { violation, program, .. } = &witness;
        let mut anonymous = program.clone();
        match anonymous.steps.get_mut(violation.step).map(|step| &mut step.action) {
            Some(Action::Call { tool, .. })
                if violation.check.is_crash_or_hang() && !violation.common_to_tools =>
            {
                *tool = UNKNOWN_TOOL.to_owned();
            }
            _ => return Ok(witness),
        }
        let Judged { violations, .. } = self.server.run(&anonymous, Patience::Learned, None)?;
        let same = violations.into_iter().find(|other| {
            (other.check, &other.cause, other.step) == (violation.check, &violation.cause, violation.step)
        });
        // That try may have had a quick start.
        let shown = same.map(|same| self.show_again(&same, &anonymous, Patience::Learned)).transpose()?;
        Ok(shown.flatten().unwrap_or(witness))
    }
}
