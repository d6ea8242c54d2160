//! Tries one long text of each likely kind in each place, and climbs through the sizes where one costs time.
//!
//! The first call to a place asks the probe which patterns the text meets. The texts made from those go first.

use std::collections::{BTreeSet, VecDeque};
use std::time::Duration;

use arbitrary::Unstructured;

use super::place::Place;
use super::{LONGEST_TEXT, judge};
use crate::base::json;
use crate::model::observation::Relation;
use crate::model::program::Program;
use crate::model::trace::Exchange;
use crate::model::usage::Measure;
use crate::schema::dice::Dice;
use crate::schema::{Pump, Role};
use crate::search::{Entry, Focus, Knowledge, Proposal, Run, Tactic};
use crate::tactics::markers::{Context, Markers, Site};
use crate::target::Case;

pub static TACTIC: Entry = Entry {
    name: "slow-input",
    order: 15,
    weight: 16,
    focus: Focus::Tools,
    start: || Box::new(Ladder::new()),
};

/// In bytes. Quadratic work that is slow at the longest text just shows at this one.
const LONG_TEXT: usize = 8 << 10;
/// Where a long text is refused. Exponential work never ends at this many repeats.
const FEW_REPEATS: usize = 48;
/// Exponential work shows at this many and still ends, which saves a restart.
const TINY_REPEATS: usize = 22;
const FEWEST_REPEATS: usize = 16;
const SIGN: Duration = Duration::from_millis(6);
/// Well past what the oracle calls slow, so that a finding also shows on a faster machine.
const AIM: Duration = Duration::from_millis(700);
const PATTERNS_PER_PLACE: usize = 32;
const PUMPS_PER_PLACE: usize = 32;
/// It has no long run of any class of character, and no two separators in a row.
const HARMLESS_UNIT: &str = "Ok,7 a.b\n";
/// For the patterns that no probe sees. A start keeps white space from being trimmed.
const IN_ARGUMENTS: [(&str, &str); 6] =
    [("", "a"), ("a", " "), ("", "1"), ("", "a "), ("", "a."), ("a", "\n")];
const IN_REPLIES: [(&str, &str); 5] = [("", "<"), ("a", " "), ("", "a"), ("", "["), ("a", "\n")];

struct Ladder {
    /// Chooses the arguments, and a call for each.
    arguments: Markers,
    places: Vec<Known>,
    met: BTreeSet<(String, bool)>,
    /// Those that come from a pattern.
    likely: VecDeque<Trial>,
    guesses: VecDeque<Trial>,
    /// The trial whose program has not been observed yet.
    current: Option<Trial>,
    /// Its next stage.
    next: Option<Trial>,
    /// Processor time cannot be measured here, so only a text that is never answered shows anything.
    is_blind: bool,
}

struct Known {
    place: Place,
    /// The least time that a call has taken.
    usual: Duration,
    patterns: BTreeSet<String>,
    pumps: BTreeSet<Pump>,
    is_done: bool,
}

#[derive(Clone)]
struct Trial {
    place: usize,
    pump: Pump,
    stage: Stage,
}

#[derive(Clone, Copy)]
enum Stage {
    Usual,
    Tiny,
    Long,
    Short,
    /// The four calls that the oracle judges. `silent_at` is a number of repeats that got no answer.
    Rung {
        repeats: usize,
        silent_at: Option<usize>,
    },
    /// Unmeasured, for `hang` to judge.
    Plain {
        repeats: usize,
    },
}

impl Trial {
    fn repeats(&self) -> usize {
        match self.stage {
            Stage::Usual => 0,
            Stage::Tiny => TINY_REPEATS,
            Stage::Long => LONG_TEXT.div_ceil(self.pump.unit.len()),
            Stage::Short => FEW_REPEATS,
            Stage::Rung { repeats, .. } | Stage::Plain { repeats } => repeats,
        }
    }

    fn program(&self, place: &Place) -> Program {
        let (pump, repeats) = (&self.pump, self.repeats());
        let measured = |pump: &Pump, times| place.pumped(pump, times).measuring(Measure::Cpu);
        place.program(match self.stage {
            Stage::Usual => vec![place.usual_step().measuring(Measure::Patterns)],
            Stage::Tiny | Stage::Long | Stage::Short => vec![measured(pump, repeats)],
            Stage::Plain { .. } => vec![place.pumped(pump, repeats)],
            Stage::Rung { .. } => {
                let length = pump.start.len() + repeats * pump.unit.len();
                let control = measured(&Pump::new("", HARMLESS_UNIT), length.div_ceil(HARMLESS_UNIT.len()));
                vec![
                    control,
                    measured(pump, repeats.div_ceil(4)),
                    measured(pump, repeats / 2),
                    measured(pump, repeats),
                ]
            }
        })
    }

    /// What to try after this, given the time that its last call took beyond the usual.
    fn next_stage(&self, case: &Case, last: &Exchange, usual: Duration) -> Option<Stage> {
        let extra = |exchange: &Exchange| exchange.cpu.unwrap_or_default().saturating_sub(usual);
        let (repeats, most) = (self.repeats(), LONGEST_TEXT / self.pump.unit.len());
        let rung = |repeats: usize, silent_at| Stage::Rung { repeats: repeats.min(most), silent_at };
        let has_sign = extra(last) >= SIGN.max(usual);
        let shortfall = (AIM.as_secs_f64() / extra(last).max(SIGN).as_secs_f64()).max(1.0);
        // Work that shows at a few repeats is taken to be exponential, and any other to be quadratic.
        let aimed = if repeats <= 2 * FEW_REPEATS {
            rung(repeats + shortfall.log2().ceil() as usize, None)
        } else {
            rung((repeats as f64 * shortfall.sqrt()) as usize, None)
        };
        match self.stage {
            Stage::Usual | Stage::Plain { .. } => None,
            Stage::Rung { silent_at: Some(silent_at), .. } => {
                let is_over = case.trace.broke_down() || repeats >= silent_at.min(most);
                Some(if is_over {
                    Stage::Plain { repeats: silent_at }
                } else {
                    rung(2 * repeats, Some(silent_at))
                })
            }
            _ if case.trace.broke_down() => {
                (last.stalled() && last.cpu.is_some()).then(|| rung(FEWEST_REPEATS, Some(repeats)))
            }
            Stage::Rung { .. } => {
                let is_steep = extra(last) >= 3 * extra(case.trace.exchanges.iter().rev().nth(1)?);
                (has_sign && is_steep && shortfall > 1.5 && repeats < most).then_some(aimed)
            }
            _ if has_sign => Some(aimed),
            Stage::Tiny => Some(Stage::Long),
            Stage::Long => (!last.worked()).then_some(Stage::Short),
            Stage::Short => None,
        }
        // A sign that was only noise must not cost the text its long try.
        .or((matches!(self.stage, Stage::Rung { .. }) && repeats < FEW_REPEATS).then_some(Stage::Long))
    }
}

/// An expression that the caller supplies is as slow as the caller likes, and a command is not ours to garble.
fn rank(site: &Site, _: &Context) -> Option<u8> {
    match site.slot.role {
        Role::Command | Role::Sql | Role::Host | Role::Pattern => None,
        Role::Id | Role::Cursor | Role::Secret => Some(3),
        _ => Some(2),
    }
}

impl Ladder {
    fn new() -> Self {
        Self {
            arguments: Markers::new(rank, |site, _, _| vec![Place::marked(site)]),
            places: Vec::new(),
            met: BTreeSet::new(),
            likely: VecDeque::new(),
            guesses: VecDeque::new(),
            current: None,
            next: None,
            is_blind: false,
        }
    }

    /// A place is met again once its tool has worked.
    fn next_place(&mut self, knowledge: &Knowledge, u: &mut Unstructured) -> Option<Place> {
        let works = |tool: &str| !knowledge.working(tool).is_empty();
        for tool in knowledge.tools().filter(|tool| knowledge.target.has_mock_api && works(&tool.name)) {
            let sample = knowledge.api_sample(&tool.name).filter(|sample| sample.worked);
            if self.met.insert((tool.name.clone(), sample.is_some())) {
                let place =
                    sample.and_then(Place::in_replies).or_else(|| Place::in_fetched_page(tool, knowledge));
                if place.is_some() {
                    return place;
                }
            }
        }
        let marked = std::iter::from_fn(|| self.arguments.propose(knowledge, u));
        let mut places = marked.filter_map(|proposal| Place::of_argument(proposal.program));
        places.find(|place| self.met.insert((place.identity(), works(place.subject()))))
    }

    fn meet(&mut self, place: Place, knowledge: &Knowledge, u: &mut Unstructured) -> Trial {
        let index = self.places.len();
        let units = if place.is_in_a_reply() { &IN_REPLIES[..] } else { &IN_ARGUMENTS };
        let mut guesses: Vec<Pump> = units.iter().map(|(start, unit)| Pump::new(start, unit)).collect();
        let mut declared = Vec::new();
        if !place.is_in_a_reply() {
            guesses.extend([(); 2].map(|()| piece_of(place.usual_text(), u)));
            // An SDK applies these, where no probe looks.
            if let Some(tool) = knowledge.catalog.tool(place.subject()) {
                json::visit(tool.input_schema(), &mut |_, node| {
                    declared.extend(node["pattern"].as_str().into_iter().flat_map(Pump::all_of));
                });
            }
        }
        self.places.push(Known {
            place,
            usual: Duration::MAX,
            patterns: BTreeSet::new(),
            pumps: BTreeSet::new(),
            is_done: false,
        });
        for pump in declared.into_iter().take(4).chain(guesses) {
            self.guesses.push_back(Trial { place: index, pump, stage: Stage::Long });
        }
        Trial { place: index, pump: Pump::new("", HARMLESS_UNIT), stage: Stage::Usual }
    }

    /// Whoever had them recorded.
    fn note_patterns(&mut self, case: &Case) {
        for (_, step, exchange) in case.steps() {
            for comparison in exchange.comparisons.iter().filter(|it| it.relation == Relation::Matches) {
                let Some((matched, pattern)) = comparison.subject.as_str().zip(comparison.others.first())
                else {
                    continue;
                };
                for (index, known) in self.places.iter_mut().enumerate() {
                    if known.place.subject() == step.subject()
                        && known.place.is_source_of(matched, exchange)
                        && known.patterns.len() < PATTERNS_PER_PLACE
                        && known.patterns.insert(json::as_text(pattern).into_owned())
                    {
                        let pumps = Pump::all_of(&json::as_text(pattern)).into_iter();
                        self.likely.extend(pumps.map(|pump| Trial {
                            place: index,
                            pump,
                            stage: Stage::Tiny,
                        }));
                    }
                }
            }
        }
    }

    fn follow_up(&mut self, trial: Trial, case: &Case) {
        let Some((.., last)) = case.steps().last() else { return };
        let known = &mut self.places[trial.place];
        self.is_blind |= case.program.measures(Measure::Cpu) && last.reply().is_some() && last.cpu.is_none();
        known.usual = known.usual.min(last.cpu.unwrap_or(last.elapsed));
        // One slow text, or one restart, is enough for a place.
        let is_found = judge(case).is_some();
        known.is_done |= is_found || case.trace.broke_down();
        if let Some(stage) = trial.next_stage(case, last, known.usual).filter(|_| !is_found) {
            self.next = Some(Trial { stage, ..trial });
        }
    }

    /// The next text that is new to a place which is not done with.
    fn start_trial(&mut self, knowledge: &Knowledge, u: &mut Unstructured) -> Option<Trial> {
        loop {
            if self.likely.is_empty()
                && let Some(place) = self.next_place(knowledge, u)
            {
                return Some(self.meet(place, knowledge, u));
            }
            let trial = self.likely.pop_front().or_else(|| self.guesses.pop_front())?;
            let known = &mut self.places[trial.place];
            if !known.is_done && known.pumps.len() < PUMPS_PER_PLACE && known.pumps.insert(trial.pump.clone())
            {
                return Some(if self.is_blind { Trial { stage: Stage::Short, ..trial } } else { trial });
            }
        }
    }
}

impl Tactic for Ladder {
    fn propose(&mut self, knowledge: &Knowledge, u: &mut Unstructured) -> Option<Proposal> {
        let trial = self.next.take().or_else(|| self.start_trial(knowledge, u))?;
        let program = trial.program(&self.places[trial.place].place);
        self.current = Some(trial);
        Some(program.into())
    }

    fn is_urgent(&self) -> bool {
        self.next
            .as_ref()
            .is_some_and(|trial| matches!(trial.stage, Stage::Rung { .. } | Stage::Plain { .. }))
    }

    fn observe(&mut self, knowledge: &Knowledge, run: &Run) {
        self.arguments.observe(knowledge, &Run { own: false, ..*run });
        self.note_patterns(&run.case);
        if let Some(trial) = self.current.take().filter(|_| run.own) {
            self.follow_up(trial, &run.case);
        }
    }
}

/// The start of a text that worked, and the one or two characters that come next.
fn piece_of(text: &str, u: &mut Unstructured) -> Pump {
    let (placeholder, rest) = text.split_at(text.rfind("}}").map_or(0, |end| end + 2));
    let characters: Vec<char> = rest.chars().collect();
    let cut = u.below(characters.len());
    let start = placeholder.chars().chain(characters[..cut].iter().copied()).collect();
    let unit: String = characters[cut..].iter().take(1 + u.below(2)).collect();
    if unit.is_empty() || u.one_in(3) {
        Pump { start, unit: u.among(["a-", "a,", "a/", "A", "_", "<a>", "(", "\\"]).into() }
    } else {
        Pump { start, unit }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::model::observation::Comparison;
    use crate::model::trace::Outcome;
    use crate::resolve::Scope;
    use crate::target::case_builder::CaseBuilder;

    /// Runs the tactic against a tool whose time, in milliseconds, depends on the length of a run of `7` after `id:`.
    fn finds(time_for: fn(f64) -> f64) -> bool {
        let tool = json!({"name": "check", "inputSchema": {"properties": {"text": {"type": "string"}}}});
        let empty = || CaseBuilder::default().with_tool(tool.clone());
        let (mut knowledge, _) = Knowledge::new(empty().catalog, empty().target, |_| true, &[]);
        knowledge.confined = true;
        let mut tactic = Ladder::new();
        let refused = empty().ending("check", json!({"text": "a"}), Outcome::Error(json!({})));
        for _ in 0..200 {
            tactic.observe(&knowledge, &Run { case: refused.case(), novel: false, own: false });
        }
        while let Some(proposal) = tactic.propose(&knowledge, &mut Unstructured::new(&[])) {
            let mut built = empty();
            for step in proposal.program.steps {
                let sent = Scope { target: &knowledge.target, earlier: &[] }
                    .resolve(step.payload().unwrap())
                    .unwrap();
                let run = sent["text"]
                    .as_str()
                    .unwrap()
                    .strip_prefix("id:")
                    .map_or(0, |it| it.matches('7').count());
                let time = Duration::from_secs_f64(time_for(run as f64).min(2000.0) / 1000.0);
                let outcome =
                    if time.as_secs() < 2 { Outcome::Result(json!({})) } else { Outcome::Silence(time) };
                let (subject, others) = (sent["text"].clone(), vec![json!("^id:7+$")]);
                let comparisons = vec![Comparison { site: 0, relation: Relation::Matches, subject, others }];
                let cpu = (step.measure == Some(Measure::Cpu)).then_some(time);
                built.trace.exchanges.push(Exchange {
                    sent,
                    outcome,
                    cpu,
                    comparisons,
                    ..Exchange::default()
                });
                built.program.push(step);
            }
            if judge(&built.case()).is_some() {
                return true;
            }
            tactic.observe(&knowledge, &Run { case: built.case(), novel: false, own: true });
        }
        false
    }

    #[test]
    fn quadratic_cubic_and_exponential_work_is_found_behind_a_pattern_and_linear_work_is_not() {
        assert!(finds(|length| length.powi(2) / 5e6));
        assert!(finds(|length| length.powi(3) / 1e6));
        assert!(finds(|length| 1.6_f64.powf(length) / 1e5));
        assert!(!finds(|length| length / 50.0));
    }
}
