//! Notices that a server's state has slowed it, as when a search must go through all the files that calls have made.

use std::collections::HashMap;
use std::time::Duration;

use wallfacer_engine::model::program::Program;
use wallfacer_engine::model::trace::Trace;

/// A tool's pace is the median of this many successful calls, so that one heavy call does not look like a slowdown.
const STRETCH: usize = 9;
/// A tool may be this many times slower than at its best before any time counts as lost.
const LEEWAY: u32 = 2;

/// Of one process.
#[derive(Default)]
pub struct Pace {
    tools: HashMap<String, ToolPace>,
    /// That of all tools.
    lost_time: Duration,
}

#[derive(Default)]
struct ToolPace {
    stretch: Vec<Duration>,
    best: Option<Duration>,
    /// Since it last kept its pace. State slows a tool for good, unlike heavy arguments or a busy machine.
    lost_time: Duration,
}

impl Pace {
    pub fn record(&mut self, program: &Program, trace: &Trace) {
        // A call that overlaps others has also waited for them.
        if program.has_parallel_steps() {
            return;
        }
        for (step, exchange) in program.steps.iter().zip(&trace.exchanges) {
            if let Some(tool) = step.tool().filter(|_| exchange.succeeded()) {
                let tool = self.tools.entry(tool.to_owned()).or_default();
                self.lost_time -= tool.lost_time;
                tool.record(exchange.elapsed);
                self.lost_time += tool.lost_time;
            }
        }
    }

    pub fn lost_time(&self) -> Duration {
        self.lost_time
    }
}

impl ToolPace {
    fn record(&mut self, elapsed: Duration) {
        self.stretch.push(elapsed);
        if self.stretch.len() < STRETCH {
            return;
        }
        let pace = *self.stretch.select_nth_unstable(STRETCH / 2).1;
        self.stretch.clear();
        let best = *self.best.insert(self.best.map_or(pace, |best| best.min(pace)));
        let excess = pace.checked_sub(LEEWAY * best);
        self.lost_time = excess.map_or(Duration::ZERO, |excess| self.lost_time + excess * STRETCH as u32);
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;
    use wallfacer_engine::model::program::Step;
    use wallfacer_engine::model::trace::{Exchange, Outcome};

    use super::*;

    fn record_calls(pace: &mut Pace, tool: &str, count: usize, milliseconds: u64) {
        let exchange = Exchange {
            outcome: Outcome::Result(json!({})),
            elapsed: Duration::from_millis(milliseconds),
            ..Exchange::default()
        };
        let trace = Trace { exchanges: vec![exchange], ..Trace::default() };
        (0..count).for_each(|_| pace.record(&Step::call(tool, json!({})).into(), &trace));
    }

    #[test]
    fn one_tool_that_slows_down_among_quick_ones_loses_time() {
        let mut pace = Pace::default();
        record_calls(&mut pace, "search", STRETCH, 2);
        record_calls(&mut pace, "write", 1000, 1);
        record_calls(&mut pace, "search", STRETCH, 24);
        assert_eq!(pace.lost_time(), Duration::from_millis(20) * STRETCH as u32);
    }

    #[test]
    fn a_tool_that_gets_back_to_its_pace_has_lost_none() {
        let mut pace = Pace::default();
        [2, 24, 3]
            .into_iter()
            .for_each(|milliseconds| record_calls(&mut pace, "search", STRETCH, milliseconds));
        assert_eq!(pace.lost_time(), Duration::ZERO);
    }

    #[test]
    fn a_tool_that_was_always_slow_and_a_few_heavy_calls_lose_none() {
        let mut pace = Pace::default();
        record_calls(&mut pace, "write", STRETCH, 1);
        record_calls(&mut pace, "render", 100, 500);
        record_calls(&mut pace, "write", STRETCH / 2, 900);
        record_calls(&mut pace, "write", 100, 2);
        assert_eq!(pace.lost_time(), Duration::ZERO);
    }
}
