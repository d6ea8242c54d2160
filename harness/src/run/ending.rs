//! The end of a run: its totals, and whatever keeps it from being a pass.

use anyhow::bail;
use wallfacer_engine::base::text::shorten;
use wallfacer_engine::model::program::Program;
use wallfacer_engine::model::success::Blocker;
use wallfacer_engine::model::summary::{Event, Stats};
use wallfacer_engine::model::trace::Trace;
use wallfacer_engine::model::violation::{Check, Severity};
use wallfacer_engine::triage::{Suspect, title};

use super::Runner;
use super::lane::Lane;
use crate::executor::LEFT_OUT;
use crate::interrupt;

const SHOWN_ERROR_CHARACTERS: usize = 160;
const REFUSALS_THAT_MEAN_EXPIRY: u32 = 20;

/// What decides whether a run without findings may pass.
#[derive(Default)]
pub(super) struct Status {
    has_tested: bool,
    /// Of the findings so far.
    worst: Option<Severity>,
    refusals_in_a_row: u32,
}

impl Status {
    pub fn note_calls(&mut self, trace: &Trace) {
        self.has_tested |= trace.exchanges.iter().any(|exchange| exchange.was_sent());
    }

    pub fn note_finding(&mut self, severity: Severity) {
        self.worst = self.worst.max(Some(severity));
    }

    /// A token that expires in mid-run ends the run. It is no bug of the server.
    pub fn check_credentials(&mut self, program: &Program, trace: &Trace) -> anyhow::Result<()> {
        for (_, exchange) in program
            .steps
            .iter()
            .zip(&trace.exchanges)
            .filter(|(step, _)| step.http == Default::default() && step.credential.is_none())
        {
            match exchange.http.as_ref().and_then(|http| http.status) {
                Some(status @ (401 | 403)) if self.refusals_in_a_row >= REFUSALS_THAT_MEAN_EXPIRY => {
                    bail!(
                        "the server now answers every request with HTTP {status}\n  Try: credentials that last as long as the run"
                    )
                }
                Some(401 | 403) => self.refusals_in_a_row += 1,
                Some(_) => self.refusals_in_a_row = 0,
                None => {}
            }
        }
        Ok(())
    }
}

impl Runner {
    pub fn stats(&self) -> Stats {
        let probe = self.executor.probe();
        let mut stats = Stats {
            elapsed_seconds: self.budget.elapsed().as_secs_f64(),
            seconds: self.budget.seconds(self.executor.time_starting()),
            edges: self.coverage.edges(probe),
            feedback: self.coverage.kind(probe),
            tactics: self.reporter.tactic_stats(),
            ..self.executor.stats().clone()
        };
        for lane in self.backlog.lanes.iter().chain(&self.backlog.retired) {
            (stats.calls, stats.restarts) = (stats.calls + lane.calls, stats.restarts + lane.restarts);
        }
        if let Some(api) = self.executor.server().mock_api.as_ref().map(|api| api.lock()) {
            let redacted = |text: &String| self.redactor().text(text);
            stats.api_requests = api.requests();
            stats.api_routes = api
                .routes()
                .iter()
                .map(|(origin, routes)| (redacted(origin), routes.iter().map(redacted).collect()))
                .collect();
        }
        for (name, tool) in stats.tools.iter_mut().filter(|(_, tool)| tool.successes == 0) {
            let (blocker, error) = match self.executor.objection(name) {
                Some(LEFT_OUT) => {
                    tool.left_out = true;
                    continue;
                }
                Some(_) => (Blocker::Guard, None),
                None if self.tools.is_unusable(name) => (Blocker::Arguments, None),
                None => self.executor.tally().blocker(name).unwrap_or((Blocker::Unknown, None)),
            };
            tool.blocked_by = Some(blocker);
            tool.error = error.map(|error| {
                let line = self.redactor().text(error).split_whitespace().collect::<Vec<_>>().join(" ");
                shorten(&line, SHOWN_ERROR_CHARACTERS)
            });
        }
        stats
    }

    /// Sends the last events and ends the server. `outcome` is how the command's own work ended.
    pub fn finish(mut self, outcome: anyhow::Result<()>) {
        self.aside.cancel();
        // A program that was cut off may have failed for that reason alone.
        let outcome = outcome.or_else(|error| self.unless_cut_off(error));
        let outcome = outcome.and(self.clear_backlog().or_else(|error| self.unless_cut_off(error)));
        self.backlog.lanes.iter_mut().for_each(Lane::cancel);
        self.save_replies();
        for warning in
            [self.executor.take_warnings(), self.executor.server().warnings(), self.judge.take_warnings()]
                .concat()
        {
            self.warn(warning);
        }
        let unconfirmed: Vec<&str> = self.book.unconfirmed().collect();
        if !unconfirmed.is_empty() {
            self.warn(format!(
                "suspected bugs that were not reproduced within the run's limits, and are not reported: {} ({})",
                unconfirmed.len(),
                shorten(&self.redactor().text(&unconfirmed.join("; ")), 400)
            ));
        }
        let untested = (!self.status.has_tested).then(|| "nothing was tested: no call was made".to_owned());
        let failure =
            outcome.err().map(|error| format!("{error:#}")).or(self.report_undecided()).or(untested);
        self.emit(Event::Progress(self.stats()));
        if let Some(failure) = failure {
            self.emit(Event::Failed(self.redactor().text(&failure)));
        }
    }

    fn unless_cut_off(&self, error: anyhow::Error) -> anyhow::Result<()> {
        if self.executor.is_cancelled() && self.status.has_tested { Ok(()) } else { Err(error) }
    }

    /// Names the suspects that triage never got to the end of. Gives a failure if one of them could change the verdict.
    fn report_undecided(&mut self) -> Option<String> {
        let is_open =
            |it: &&Suspect| it.violation.severity > Severity::Low && !self.book.is_closed(&it.violation);
        let undecided: Vec<&Suspect> = self.backlog.suspects().filter(is_open).collect();
        let is_grave = |Suspect { violation, .. }: &&Suspect| {
            // Such a call had not had its whole timeout when the search ended, like one that is cut off.
            let is_hasty = violation.check == Check::Hang && self.is_recent_hang(violation);
            Some(violation.severity) > self.status.worst && !self.book.is_doubted(violation) && !is_hasty
        };
        let (fails, count) = (undecided.iter().any(is_grave), undecided.len());
        let titles: Vec<String> = undecided.iter().map(|suspect| title(&suspect.violation)).collect();
        let (cause, advice) = match interrupt::is_time_up() {
            true => ("the time ran out", "\n  Try: a longer time limit"),
            false => ("interrupted", ""),
        };
        let named = shorten(&self.redactor().text(&titles.join("; ")), 400);
        let report =
            format!("{cause} before a suspected bug was confirmed: {named} ({count} in all){advice}");
        if count > 0 && !fails {
            self.warn(&report);
        }
        fails.then_some(report)
    }
}
