//! What the last program reached, in the form of libFuzzer's counters: the probe's edges, then reply shapes.

use wallfacer_engine::observation::Feedback;
use wallfacer_engine::program::Program;
use wallfacer_engine::search::{SHAPE_MAP_LEN, Shapes};
use wallfacer_engine::trace::Trace;

use crate::config::FeedbackChoice;
use crate::probe::{EDGE_MAP_LEN, Probe};

pub const MAP_LEN: usize = EDGE_MAP_LEN + SHAPE_MAP_LEN;

/// A bit that is no class of count.
const GLIMPSED: u8 = 128;

pub struct Coverage {
    choice: FeedbackChoice,
    last: Vec<(usize, u8)>,
    /// For each counter, the classes of count that it has shown, as bits.
    seen: Vec<u8>,
    shapes: Shapes,
    edges_seen: usize,
    shapes_seen: usize,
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
        }
    }

    pub fn kind(&self, probe: Option<&Probe>) -> Feedback {
        match self.choice {
            FeedbackChoice::None => Feedback::None,
            _ => probe.and_then(Probe::kind).unwrap_or(Feedback::Response),
        }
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

    /// Whether a volley reached anything new. That is still new to whichever of its programs reaches it alone.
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
        probe.into_iter().for_each(|probe| probe.take_edges(|edge, count| hits.push((edge, count))));
        self.shapes.mark(program, trace, |shape| hits.push((EDGE_MAP_LEN + shape, 1)));
        hits.sort_unstable();
        hits.dedup_by(|(edge, count), (first, total)| {
            *total = total.saturating_add(if edge == first && *edge < EDGE_MAP_LEN { *count } else { 0 });
            edge == first
        });
        hits.iter_mut().for_each(|(_, count)| *count = class_of(*count));
    }
}

/// Coarser than libFuzzer's eight classes: on a server with state, counts drift, and each would be kept as news.
fn class_of(count: u8) -> u8 {
    match count {
        0..4 => 1,
        4..32 => 4,
        _ => 32,
    }
}
