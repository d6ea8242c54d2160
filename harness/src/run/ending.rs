//! The end of a tester's run: its totals, and whatever keeps it from being a pass.

use wallfacer_engine::base::text::shorten;
use wallfacer_engine::model::program::Program;
use wallfacer_engine::model::success::Blocker;
use wallfacer_engine::model::summary::{Event, Stats};
use wallfacer_engine::model::violation::{Severity, Violation};

use super::{Extra, Found, Tester};
use crate::executor::LEFT_OUT;
use crate::interrupt;

const SHOWN_ERROR_CHARACTERS: usize = 160;

impl Tester {
    pub fn stats(&self) -> Stats {
        let probe = self.executor.server.probe.as_ref();
        let mut stats = Stats {
            elapsed_seconds: self.budget.elapsed().as_secs_f64(),
            edges: self.coverage.edges(probe),
            feedback: self.coverage.kind(probe),
            ..self.executor.stats.clone()
        };
        for (name, tool) in stats.tools.iter_mut().filter(|(_, tool)| tool.successes == 0) {
            let (blocker, error) = match self.executor.guarded.get(name) {
                Some(&LEFT_OUT) => {
                    tool.left_out = true;
                    continue;
                }
                Some(_) => (Blocker::Guard, None),
                None if self.unusable.contains(name) => (Blocker::Arguments, None),
                None => self.executor.tally.blocker(name).unwrap_or((Blocker::Unknown, None)),
            };
            tool.blocked_by = Some(blocker);
            tool.error = error.map(|error| {
                let line = self.redactor.text(error).split_whitespace().collect::<Vec<_>>().join(" ");
                shorten(&line, SHOWN_ERROR_CHARACTERS)
            });
        }
        stats
    }

    /// Reports what holds up, and remembers what an interrupt left undecided.
    pub(super) fn look_into(
        &mut self,
        program: &Program,
        violations: &[Violation],
        is_journaled: bool,
        extra: Extra,
    ) -> anyhow::Result<Vec<Found>> {
        let findings = self.report(program, violations, is_journaled, extra);
        if interrupt::requested() {
            let is_open = |it: &&Violation| it.severity > Severity::Low && !self.settled.contains(&it.id());
            let titles = violations.iter().filter(is_open);
            self.undecided.extend(titles.map(|it| format!("{} in {}: {}", it.check, it.subject, it.message)));
        }
        findings
    }

    /// Sends the last events and ends the server. `outcome` is how the command's own work ended.
    pub fn finish(mut self, outcome: anyhow::Result<()>) {
        for warning in [
            std::mem::take(&mut self.executor.warnings),
            self.executor.server.warnings(),
            self.excuses.take_warnings(),
        ]
        .concat()
        {
            self.warn(warning);
        }
        let unconfirmed = self.doubts.iter().filter(|(id, _)| !self.settled.contains(*id));
        let unconfirmed: Vec<&str> = unconfirmed.map(|(_, (title, _))| title.as_str()).collect();
        if !unconfirmed.is_empty() {
            self.warn(format!(
                "suspected bugs that were not reproduced within the run's limits, and are not reported: {} ({})",
                unconfirmed.len(),
                shorten(&unconfirmed.join("; "), 400)
            ));
        }
        let failure = match outcome {
            _ if !self.undecided.is_empty() => Some(format!(
                "interrupted before a suspected bug was confirmed: {}",
                shorten(&self.redactor.text(&self.undecided.join("; ")), 400)
            )),
            Err(error) if !interrupt::requested() || !self.has_tested => Some(format!("{error:#}")),
            _ => (!self.has_tested).then(|| "nothing was tested: no call was made".to_owned()),
        };
        self.emit(Event::Progress(self.stats()));
        if let Some(failure) = failure {
            self.emit(Event::Failed(self.redactor.text(&failure)));
        }
    }
}
