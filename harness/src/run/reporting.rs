//! Decides which violations are news, and makes findings of those that hold up.

use std::path::{Path, PathBuf};

use wallfacer_engine::model::finding::{Finding, Origin, Stability};
use wallfacer_engine::model::observation::Feedback;
use wallfacer_engine::model::program::Program;
use wallfacer_engine::model::summary::{Accepted, Event};
use wallfacer_engine::model::violation::{Check, Location, Proof, Severity, Violation};

use super::triage::Confirmed;
use super::{Extra, Tester, relative};
use crate::store::Store;

/// How often a violation that does not hold up is looked into.
const DOUBTS_PER_ID: u8 = 2;

pub struct Found {
    pub finding: Finding,
    /// The program alone does not show it: it needs some that ran before.
    pub needs_history: bool,
}

impl Tester {
    pub(super) fn report(
        &mut self,
        program: &Program,
        violations: &[Violation],
        is_journaled: bool,
        extra: Extra,
    ) -> anyhow::Result<Vec<Found>> {
        let mut findings = Vec::new();
        let mut journal = None;
        for violation in violations {
            if self.is_anothers_trace(violation) || !self.is_worth_confirming(violation) {
                continue;
            }
            if violation.check == Check::Hang && violation.severity > Severity::Low {
                self.emit(Event::Confirming(self.redactor.text(&violation.subject)));
            }
            let journal = journal.get_or_insert_with(|| self.executor.take_journal());
            let started = self.budget.start_triage(self.executor.stats.calls);
            let confirmed = self.confirm(violation, program, is_journaled.then_some(&*journal), extra);
            self.budget.end_triage(started, self.executor.stats.calls);
            if confirmed.is_err() && violation.check == Check::Crash && !crate::interrupt::requested() {
                // The server does not start any more, and this crash may be why.
                let (violation, program) = (violation.clone(), program.clone());
                self.record(Confirmed {
                    violation,
                    program,
                    stability: Stability::OneShot,
                    needs_history: false,
                });
            }
            match confirmed? {
                Some(confirmed) if self.is_our_doing(violation, &confirmed, extra)? => {}
                Some(confirmed) => {
                    let is_new = confirmed.violation.id() == violation.id()
                        || self.is_worth_confirming(&confirmed.violation);
                    // With calls in flight together, or a timer, the one that was first blamed may be innocent.
                    let was_misplaced = (violation.check == Check::Hang || confirmed.is_delayed_crash())
                        && !confirmed.violation.common_to_tools
                        && confirmed.violation.subject != violation.subject;
                    if !was_misplaced {
                        self.settle(violation);
                    }
                    findings.extend(is_new.then(|| self.record(confirmed)));
                }
                None => {
                    let title =
                        format!("{} in {}: {}", violation.check, violation.subject, violation.message);
                    let (_, doubts) =
                        self.doubts.entry(violation.id()).or_insert((self.redactor.text(&title), 0));
                    if journal.has_forgotten() {
                        // It may need what was forgotten, so this try does not count.
                        self.executor.keep_whole_history();
                    } else {
                        *doubts += 1;
                    }
                }
            }
        }
        Ok(findings)
    }

    /// A script that the probe runs in has its code on this machine, so a trace from elsewhere is data.
    fn is_anothers_trace(&self, violation: &Violation) -> bool {
        let Some(Location { file, .. }) =
            violation.location.as_ref().filter(|_| violation.proof == Proof::OwnCode)
        else {
            return false;
        };
        let probe = self.executor.server.probe.as_ref();
        // A source map may name files that were never shipped.
        let may_be_mapped = [".ts", ".mts", ".cts", ".tsx"].iter().any(|ending| file.ends_with(ending));
        matches!(self.coverage.kind(probe), Feedback::Python | Feedback::Node)
            && !may_be_mapped
            && !file.starts_with("node:")
            && !self.settings.config.target.cwd.as_deref().unwrap_or(Path::new("")).join(file).exists()
    }

    fn is_worth_confirming(&mut self, violation: &Violation) -> bool {
        let id = violation.id();
        if self.settled.contains(&id)
            || self.excuses.is_exhausted(&id)
            || self.settled.contains(&family(violation))
        {
            return false;
        }
        if let Some(accepted) = self.baseline.accepts(&id, &violation.former_ids).cloned() {
            self.accept(violation, accepted);
            return false;
        }
        self.doubts.get(&id).is_none_or(|(_, doubts)| *doubts < DOUBTS_PER_ID)
    }

    pub(super) fn accept(&mut self, violation: &Violation, accepted: Accepted) {
        if violation.faulty_line.is_some() && accepted.id != violation.id() {
            self.warn(format!(
                "the accepted finding {} is now {}. Put that id in the baseline, since it survives edits of the server",
                accepted.id,
                violation.id()
            ));
        }
        self.emit(Event::Accepted(accepted));
        self.settle(violation);
    }

    pub(super) fn settle(&mut self, violation: &Violation) {
        self.settled.extend([violation.id(), family(violation)]);
        if violation.check == Check::Hang && !violation.common_to_tools {
            self.executor.known_hangs.insert(violation.subject.clone());
        }
        if violation.check == Check::Crash {
            self.crashes.push(violation.message.clone());
        }
    }

    /// Makes a finding of a confirmed violation: rated, redacted, stored and announced.
    pub fn record(&mut self, confirmed: Confirmed) -> Found {
        self.settle(&confirmed.violation);
        let needs_history = confirmed.needs_history;
        let finding = self.finding_of(confirmed);
        self.store(&finding, |store| store.save(&finding));
        self.emit(Event::Found(Box::new(finding.clone())));
        Found { finding, needs_history }
    }

    /// The run goes on without its store, since it still prints what it finds. But it does not pass.
    pub(super) fn store(&mut self, finding: &Finding, write: impl FnOnce(&Store) -> anyhow::Result<PathBuf>) {
        let store = Store::new(&self.settings.config.output.corpus_dir);
        if let Some(Err(error)) = self.stores.then(|| write(&store)) {
            let error = self.redactor.text(&format!("finding {} is not stored: {error:#}", finding.id));
            self.warn(&error);
            self.emit(Event::Failed(error.clone()));
            self.store_error = Some(error);
        }
    }

    pub(super) fn finding_of(&self, Confirmed { violation, program, stability, .. }: Confirmed) -> Finding {
        let config = &self.settings.config;
        let transport = self.executor.server.capabilities().name;
        let origin = Origin { seed: self.settings.seed, transport, timeout_ms: config.target.timeout_ms };
        let mut finding = Finding::new(violation, program, stability, origin);
        // A rating for a whole kind does not reach its minor notes.
        let by_kind = config.severity.get(finding.kind.name()).filter(|_| finding.severity != Severity::Low);
        let rated = config
            .severity
            .get(&finding.check.to_string())
            .or(by_kind)
            .and_then(|rating| rating.parse().ok());
        let forbidden = (finding.check == Check::OutboundRequest && config.sandbox.forbid_outbound)
            .then_some(Severity::High);
        finding.severity = rated.or(forbidden).unwrap_or(finding.severity);
        finding.location.iter_mut().for_each(|location| location.file = relative(location.file.as_ref()));
        self.redactor.finding(&mut finding);
        finding
    }
}

/// Noise that quotes data has endless variants, so each tool is faulted for it once.
fn family(violation: &Violation) -> String {
    match violation.check {
        Check::StdoutNoise => format!("noise {}", violation.subject),
        _ => violation.id(),
    }
}
