//! Whether the probe is in the code that handles calls, or only in a launcher.
//!
//! A launcher sleeps through a call, or passes it on as it does any other message. It does run when a process
//! starts or ends, and not always the same way, so edges from around those moments prove nothing.

use std::collections::HashSet;

use wallfacer_engine::model::program::{Action, Program};
use wallfacer_engine::model::trace::Trace;

#[derive(Default)]
pub struct Sight {
    /// What the first start, the handshake and the lists reached.
    edges_of_start: HashSet<usize>,
    /// How many processes had started by the end of the last program. `None` if one may have ended in it.
    calm_at: Option<u64>,
    verdict: Verdict,
}

/// In rising order of evidence. The highest so far stands.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
enum Verdict {
    #[default]
    Untried,
    /// A call was refused and reached nothing. An SDK does that for arguments that break the schema.
    MissedARefusal,
    /// A program that killed the server reached something: the tool, or a launcher's last lines.
    SawADeath,
    MissedASuccess,
    SawACall,
}

impl Sight {
    pub fn note_edge_of_start(&mut self, edge: usize) {
        self.edges_of_start.insert(edge);
    }

    pub fn is_blind(&self) -> bool {
        matches!(self.verdict, Verdict::MissedARefusal | Verdict::MissedASuccess)
    }

    /// `starts` counts the server's processes so far.
    pub fn observe(
        &mut self,
        program: &Program,
        trace: &Trace,
        mut edges: impl Iterator<Item = usize>,
        starts: u64,
    ) {
        if self.verdict == Verdict::SawACall {
            return;
        }
        let may_end_a_process = trace.exit.is_some()
            || program
                .steps
                .iter()
                .any(|step| step.session != 0 || matches!(step.action, Action::Close { .. }));
        let was_calm = self.calm_at == Some(starts) && !may_end_a_process;
        self.calm_at = (!may_end_a_process).then_some(starts);

        let reached_more = edges.any(|edge| !self.edges_of_start.contains(&edge));
        let calls = || {
            let steps = program.steps.iter().zip(&trace.exchanges);
            steps.filter(|(step, _)| matches!(step.action, Action::Call { .. })).map(|(_, exchange)| exchange)
        };
        let shown = match reached_more {
            true if was_calm => Verdict::SawACall,
            true if trace.exit.is_some() => Verdict::SawADeath,
            false if calls().any(|call| call.succeeded()) => Verdict::MissedASuccess,
            false if calls().any(|call| call.result().is_some()) => Verdict::MissedARefusal,
            _ => Verdict::Untried,
        };
        self.verdict = self.verdict.max(shown);
    }
}
