//! Makes findings of confirmed violations, unless the baseline accepts them.

use wallfacer_engine::model::finding::{Finding, Origin, Sighting};
use wallfacer_engine::model::observation::Feedback;
use wallfacer_engine::model::summary::{Accepted, Event};
use wallfacer_engine::model::trace::Trace;
use wallfacer_engine::model::violation::{Check, Severity, Violation};
use wallfacer_engine::triage::Confirmed;

use super::Runner;
use crate::store::Store;

pub struct Found {
    pub finding: Finding,
    /// The program alone does not show it: it needs some that ran before.
    pub needs_history: bool,
}

impl Runner {
    pub fn store(&self) -> Store {
        Store::new(&self.settings.config.output.corpus_dir)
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
        self.book.settle(violation);
        if violation.check == Check::Hang && !violation.common_to_tools {
            self.executor.deadlines_mut().note_hang(&violation.subject);
        }
    }

    /// One faulty line is one bug, whichever tools reach it.
    pub(super) fn note_sighting(&mut self, violation: &Violation) {
        let is_at_a_line = violation.common_to_tools && violation.faulty_line.is_some();
        if is_at_a_line
            && self.catalog().tool(&violation.subject).is_some()
            && self.book.is_settled(violation)
            && self.book.note_sighting(violation)
        {
            let tool = self.redactor().text(&violation.subject);
            self.emit(Event::Sighted(Sighting { tool, id: violation.id() }));
        }
    }

    /// Makes a finding of a confirmed violation: rated, redacted, stored and announced.
    pub fn record(&mut self, confirmed: Confirmed) -> Found {
        self.settle(&confirmed.violation);
        let needs_history = confirmed.needs_history;
        let finding = self.finding_of(confirmed);
        self.status.note_finding(finding.severity);
        if self.policy.stores {
            self.reporter.save(&self.store(), &finding);
        }
        self.emit(Event::Found(Box::new(finding.clone())));
        Found { finding, needs_history }
    }

    /// Reports a stored finding that has shown again. The file is written again only if the bug's id has changed.
    pub fn report_again(&mut self, stored: &Finding, confirmed: Confirmed) {
        let violation = confirmed.violation.clone();
        let mut finding = self.finding_of(confirmed);
        finding.repro.unreduced = stored.repro.unreduced;
        if finding.id != stored.id {
            let store = self.store();
            // A file of `mcp-wallfacer` stays, for that tool to read.
            let written =
                if stored.is_imported() { store.save(&finding) } else { store.replace(stored, &finding) };
            // The old file still holds the bug, so a read-only checkout loses nothing.
            if let Err(error) = written {
                self.warn(format!("finding {} keeps its former id: {error:#}", stored.id));
            }
        }
        let unlisted: Vec<_> =
            stored.ids().filter(|id| !finding.ids().any(|own| own == *id)).cloned().collect();
        finding.former_ids.extend(unlisted);
        match self.reporter.baseline().accepts_finding(&finding).cloned() {
            Some(accepted) => self.accept(&violation, accepted),
            None => {
                self.settle(&violation);
                self.emit(Event::Found(Box::new(finding)));
            }
        }
    }

    fn finding_of(&self, confirmed: Confirmed) -> Finding {
        let Confirmed { mut violation, program, stability, unreduced, .. } = confirmed;
        if violation.place.is_none() {
            self.locator.locate(&mut violation, &self.executor, &program, &Trace::default());
        }
        let config = &self.settings.config;
        let transport = self.executor.server().capabilities().name;
        let origin = Origin { seed: self.settings.seed, transport, timeout_ms: config.target.timeout_ms };
        let mut finding = Finding::new(violation, program, stability, origin);
        finding.repro.unreduced = unreduced;
        // A severity that is configured for a whole kind does not raise its `low` findings.
        let by_kind = config.severity.get(finding.kind.name()).filter(|_| finding.severity != Severity::Low);
        let rated = config
            .severity
            .get(&finding.check.to_string())
            .or(by_kind)
            .and_then(|rating| rating.parse().ok());
        let forbidden = (finding.check == Check::OutboundRequest && config.sandbox.forbid_outbound)
            .then_some(Severity::High);
        finding.severity = rated.or(forbidden).unwrap_or(finding.severity);
        // Only these probes cover the server's own code and leave out its libraries.
        let feedback = self.coverage.kind(self.executor.probe());
        finding.of_the_sdk &=
            finding.severity == Severity::Low && matches!(feedback, Feedback::Python | Feedback::Node);
        self.redactor().finding(&mut finding);
        finding
    }
}
