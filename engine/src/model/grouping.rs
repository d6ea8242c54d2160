//! Findings with one cause are one finding in a summary, which lists the tools that it shows in.

use std::cmp::Reverse;

use crate::model::finding::{Finding, Sighting};
use crate::model::summary::Summary;

impl Summary {
    /// Returns whether it told anything new.
    pub(super) fn add_finding(&mut self, finding: &Finding) -> bool {
        if let Some(known) = self.findings.iter_mut().find(|known| known.id == finding.id) {
            return known.improve(finding);
        }
        let is_kin = |known: &&mut Finding| known.group.is_some() && known.group == finding.group;
        if let Some(first) = self.findings.iter_mut().find(is_kin) {
            return first.add_sighting(Sighting { tool: finding.tool.clone(), id: finding.id.clone() });
        }
        let place = self.findings.partition_point(|known| known.severity >= finding.severity);
        self.findings.insert(place, finding.explained());
        true
    }

    /// For a bug that has one id in all tools.
    pub(super) fn add_sighting(&mut self, sighting: &Sighting) -> bool {
        let known = self.findings.iter_mut().find(|known| known.id == sighting.id);
        known.is_some_and(|known| known.add_sighting(sighting.clone()))
    }
}

impl Finding {
    pub fn tools(&self) -> impl Iterator<Item = &str> {
        let alone = self.shown_in.is_empty().then_some(self.tool.as_str());
        alone.into_iter().chain(self.shown_in.iter().map(|sighting| sighting.tool.as_str()))
    }

    /// The id that stands for all that it lists, whichever tool was found first.
    pub fn shared_id(&self) -> &str {
        let has_kin = self.shown_in.iter().any(|sighting| sighting.id != self.id);
        self.group.as_ref().filter(|_| has_kin).unwrap_or(&self.id)
    }

    /// Takes a later report of the same bug, if that is further reduced.
    fn improve(&mut self, later: &Self) -> bool {
        let size = |finding: &Self| (finding.repro.unreduced, finding.repro.program.encode().len());
        let is_better = self.repro.unreduced && size(later) < size(self);
        if is_better {
            let earlier = std::mem::replace(self, later.explained());
            self.timestamp = earlier.timestamp;
            earlier.shown_in.into_iter().for_each(|sighting| _ = self.add_sighting(sighting));
        }
        is_better
    }

    fn add_sighting(&mut self, sighting: Sighting) -> bool {
        let own = Sighting { tool: self.tool.clone(), id: self.id.clone() };
        if sighting == own || self.shown_in.contains(&sighting) {
            return false;
        }
        let mut all = std::mem::take(&mut self.shown_in);
        all.extend(all.is_empty().then_some(own).into_iter().chain([sighting]));
        // A long list is cut short where it is shown, so the names that are typical of it go first.
        let verb = |tool: &str| tool.split(['_', '-']).next().unwrap_or_default().to_owned();
        let verbs: Vec<String> = all.iter().map(|it| verb(&it.tool)).collect();
        all.sort_by_cached_key(|it| {
            let own = verb(&it.tool);
            (Reverse(verbs.iter().filter(|other| **other == own).count()), it.tool.clone())
        });
        self.shown_in = all;
        if self.shared_id() != self.id {
            self.tool = self.tools().collect::<Vec<_>>().join(", ");
        }
        true
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::model::finding::{Origin, Stability};
    use crate::model::program::Step;
    use crate::model::summary::Event;
    use crate::model::violation::{Check, Violation};

    fn finding(tool: &str, kinship: Option<&str>) -> Finding {
        let violation = Violation::new(Check::UrlInjection, 0, tool, "route", "it moves");
        let violation = Violation { kinship: kinship.map(str::to_owned), ..violation };
        let origin = Origin { seed: 0, transport: "stdio", timeout_ms: 1 };
        Finding::new(violation, Step::call(tool, json!({})).into(), Stability::Stable, origin)
    }

    fn summary(findings: impl IntoIterator<Item = Finding>) -> Summary {
        let mut summary = Summary::default();
        findings.into_iter().for_each(|finding| _ = summary.absorb(0, &Event::Found(finding.into())));
        summary
    }

    #[test]
    fn only_the_same_evidence_makes_one_finding_and_each_keeps_its_id() {
        let found = [
            ("b", Some("x")),
            ("c", Some("y")),
            ("a", Some("x")),
            ("a", Some("x")),
            ("d", None),
            ("e", None),
        ];
        let Summary { findings, .. } = summary(found.map(|(tool, kinship)| finding(tool, kinship)));
        assert_eq!(findings.iter().map(|it| it.tool.as_str()).collect::<Vec<_>>(), ["a, b", "c", "d", "e"]);
        let ids: Vec<_> = findings[0].shown_in.iter().map(|it| it.id.clone()).collect();
        assert_eq!(ids, ["a", "b"].map(|tool| finding(tool, None).id));
    }

    #[test]
    fn a_reduced_report_replaces_an_unreduced_one_and_keeps_its_kin() {
        let mut long = finding("a", Some("x"));
        long.repro.unreduced = true;
        let found = summary([long.clone(), finding("b", Some("x")), finding("a", Some("x")), long]).findings;
        assert_eq!((found.len(), found[0].tool.as_str(), found[0].repro.unreduced), (1, "a, b", false));
    }

    #[test]
    fn what_an_sdk_does_is_one_note_and_no_finding() {
        let of_the_sdk = |tool| Finding { of_the_sdk: true, id: "1".into(), ..finding(tool, None) };
        let Summary { findings, notes, .. } = summary(["a", "b"].map(of_the_sdk));
        assert_eq!((findings.len(), notes.len()), (0, 1));
    }
}
