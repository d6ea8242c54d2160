//! Runs a volley, and decides whether its programs need running one by one.

use wallfacer_engine::search::{Proposal, Search};
use wallfacer_engine::trace::{Exchange, Trace};

use super::{Tested, Tester};

impl Tester {
    /// Reports nothing, since any of the volley's calls may be to blame for what it shows.
    pub(super) fn screen(&mut self, search: &mut Search, volley: &Proposal, mut trace: Trace) -> Tested {
        let in_turn = volley.program.serialized();
        let novel = self.coverage.glimpse(&in_turn, &trace, self.executor.server.probe.as_mut());
        let violations = self.judge(&in_turn, &trace, &mut None);
        self.tick(&trace);
        let is_eventful =
            |exchange: &Exchange| !exchange.exceptions.is_empty() || !exchange.effects.is_empty();
        let overhead = self.executor.take_overhead(false);
        if novel || !violations.is_empty() || trace.exchanges.iter().any(is_eventful) {
            search.repeat_singly(volley);
        } else {
            // Each call has also waited for those before it.
            let mut calls_ahead = 0;
            for (step, exchange) in volley.program.steps.iter().zip(&mut trace.exchanges) {
                exchange.elapsed /= calls_ahead + 1;
                calls_ahead = if step.parallel { calls_ahead + 1 } else { 0 };
            }
            search.observe(&in_turn, &trace, false, overhead);
        }
        Tested { trace, violations, findings: Vec::new(), novel: false, overhead }
    }
}
