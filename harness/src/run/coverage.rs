//! What the last program reached, in the form of libFuzzer's counters: the probe's edges, then reply shapes.

use wallfacer_engine::model::observation::Feedback;
use wallfacer_engine::model::program::Program;
use wallfacer_engine::model::trace::Trace;
use wallfacer_engine::search::{SHAPE_MAP_LEN, Shapes};

use super::sight::Sight;
use crate::config::FeedbackChoice;
use crate::probe::{EDGE_MAP_LEN, Probe};

pub const MAP_LEN: usize = EDGE_MAP_LEN + SHAPE_MAP_LEN;

/// Marks a counter that a batch has set. No class of count uses this bit.
const GLIMPSED: u8 = 128;

pub struct Coverage {
    choice: FeedbackChoice,
    last: Vec<(usize, u8)>,
    /// For each counter, the classes of count that it has shown, as bits.
    seen: Vec<u8>,
    shapes: Shapes,
    edges_seen: usize,
    shapes_seen: usize,
    sight: Sight,
}

impl Coverage {
    pub fn new(choice: FeedbackChoice) -> Self {
        Self {
            choice,
            last: Vec::new(),
            seen: vec![0; MAP_LEN],
            shapes: Shapes::default(),
            edges_seen: 0,
            shapes_seen: 0,
            sight: Sight::default(),
        }
    }

    /// Takes the edges of the first start, which count for no program.
    pub fn note_start(&mut self, probe: Option<&mut Probe>) {
        if let Some(probe) = probe {
            probe.take_edges(|edge, _| self.sight.note_edge_of_start(edge));
        }
    }

    pub fn kind(&self, probe: Option<&Probe>) -> Feedback {
        match self.choice {
            FeedbackChoice::None => Feedback::None,
            _ if self.sight.is_blind() => Feedback::Response,
            _ => probe.and_then(Probe::kind).unwrap_or(Feedback::Response),
        }
    }

    /// Why replies had to stand in for a probe that was asked for.
    pub fn warning(&self, probe: Option<&Probe>) -> Option<String> {
        const EFFECT: &str = "so only the shape of its replies guided the search";
        let is_lacking = self.choice == FeedbackChoice::Auto && self.kind(probe) == Feedback::Response;
        is_lacking.then(|| match probe.and_then(Probe::kind) {
            None => format!("no probe applies to this server, {EFFECT}"),
            Some(kind) => format!(
                "no call ran any of the server's code that the {kind} probe covers, {EFFECT}. That code may be \
                 only a launcher. If an installed package handles the calls, name it: --env WALLFACER_OWN_CODE=NAME"
            ),
        })
    }

    /// Edges of the server's code so far, or shapes of reply where there is no probe.
    pub fn edges(&self, probe: Option<&Probe>) -> usize {
        if self.kind(probe) == Feedback::Response { self.shapes_seen } else { self.edges_seen }
    }

    /// The counters that the last program set, with their values.
    pub fn last(&self) -> &[(usize, u8)] {
        &self.last
    }

    /// Takes in the program that has just run. Returns whether it reached anything new.
    pub fn record(&mut self, program: &Program, trace: &Trace, probe: Option<&mut Probe>) -> bool {
        self.take_hits(program, trace, probe);
        let mut novel = false;
        for &(index, class) in &self.last {
            let seen_of_its_kind =
                if index < EDGE_MAP_LEN { &mut self.edges_seen } else { &mut self.shapes_seen };
            *seen_of_its_kind += usize::from(self.seen[index] & !GLIMPSED == 0);
            novel |= self.seen[index] & class == 0;
            self.seen[index] |= class;
        }
        novel
    }

    /// Whether a batch reached anything new. That is still new to whichever of its programs reaches it alone.
    pub fn glimpse(&mut self, program: &Program, trace: &Trace, probe: Option<&mut Probe>) -> bool {
        self.take_hits(program, trace, probe);
        let mut novel = false;
        for (index, _) in self.last.drain(..) {
            novel |= self.seen[index] == 0;
            self.seen[index] |= GLIMPSED;
        }
        novel
    }

    fn take_hits(&mut self, program: &Program, trace: &Trace, probe: Option<&mut Probe>) {
        let hits = &mut self.last;
        hits.clear();
        if self.choice == FeedbackChoice::None {
            return;
        }
        let starts = probe.as_deref().map_or(0, Probe::starts);
        probe.into_iter().for_each(|probe| probe.take_edges(|edge, count| hits.push((edge, count))));
        self.shapes.mark(program, trace, |shape| hits.push((EDGE_MAP_LEN + shape, 1)));
        hits.sort_unstable();
        hits.dedup_by(|(edge, count), (first, total)| {
            *total = total.saturating_add(if edge == first && *edge < EDGE_MAP_LEN { *count } else { 0 });
            edge == first
        });
        hits.iter_mut().for_each(|(_, count)| *count = class_of(*count));
        let edges = hits.iter().map(|(index, _)| *index).filter(|index| *index < EDGE_MAP_LEN);
        self.sight.observe(program, trace, edges, starts);
    }
}

/// Coarser than libFuzzer's eight classes: on a server with state, counts drift, and each would look like new coverage.
fn class_of(count: u8) -> u8 {
    match count {
        0..4 => 1,
        4..32 => 4,
        _ => 32,
    }
}
