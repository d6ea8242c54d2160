//! The short programs that find kinds and scenes, and what is concluded from each.

use std::rc::Rc;
use std::time::Duration;

use arbitrary::Unstructured;
use serde_json::Value;

use super::aim::Fit;
use super::kind::{Handle, Kind, PLENTY, RECORD, WRITE, filled, input};
use super::local_tools;
use super::meaning::{self, reads, share_a_noun};
use super::pager::Pager;
use super::reading::{content, figures, shown_marks};
use super::scene::Scene;
use super::trials::pages::Listing;
use crate::lexicon::purpose::{Purpose, Verb};
use crate::model::catalog::Tool;
use crate::model::program::{Program, Step};
use crate::model::trace::Exchange;
use crate::search::{Knowledge, Proposal};
use crate::tactics::races::marks;
use crate::target::Case;

const READERS: usize = 6;
const KEYS_TRIED: usize = 3;
const VIEWS: usize = 3;
/// A list with this many of our words may leave out a new record because its page is full.
const FULL_PAGE: usize = 10;

#[expect(clippy::large_enum_variant, reason = "there are a few for each tool")]
pub enum Survey {
    /// Does the maker work with marks, and what ids does it give?
    Maker { working: Program, careful: bool },
    /// Which of these reads, each with the key that it goes by, show a new record?
    Views(Kind, Vec<(Step, Option<usize>)>),
    /// Which views does the write change? If it fails, the `fallback` is tried.
    Writer { scene: Scene, rank: u8, fallback: Option<Step>, is_retry: bool },
    /// Does the list have items, and where is its cursor?
    Pages(Listing),
}

#[expect(clippy::large_enum_variant, reason = "there are a few for each tool")]
pub enum Outcome {
    Next(Survey),
    Kind(Kind),
    /// With the time that a write and a read took, if a number moved.
    Changed(Scene, Option<Duration>),
    /// Its write adds [`PLENTY`] to a number.
    Deposit(Scene),
    /// The write worked, and these views stayed as they were.
    Unchanged(Scene),
    Pages(Listing),
}

/// Where a survey's program has its write. The views follow it.
pub struct Layout(usize);

/// Surveys of a higher rank wait for those of a lower one.
const UNRELATED: u8 = 4;
const PAGES: u8 = 6;
const RETRY: u8 = 8;
const ON_EXISTING: u8 = 10;

impl Survey {
    /// What a tool's first working call makes worth asking.
    pub fn first_of(tool: &Tool, knowledge: &Knowledge) -> Vec<Self> {
        if reads(tool) {
            let listing = Pager::of(tool).and_then(|_| Listing::as_it_is(tool, knowledge));
            return Vec::from_iter(listing.map(Self::Pages));
        }
        let working = knowledge.working(&tool.name);
        let suited = working
            .iter()
            .find(|program| (program.steps.len() > 1) == has_a_parent(tool))
            .or(working.first());
        let maker = suited
            .filter(|_| meaning::may_make(tool))
            .map(|it| Self::Maker { working: it.clone(), careful: false });
        maker.into_iter().chain(Self::on_existing(tool, knowledge)).collect()
    }

    pub fn of_writer(kind: &Rc<Kind>, tool: &Tool, knowledge: &Knowledge) -> Option<Self> {
        let (aimed, fit) = kind.aim(tool, knowledge)?;
        let maker = kind.maker_tool(knowledge)?;
        let is_related = share_a_noun(tool, maker);
        // Another maker's `name` is that of what it makes.
        if tool.verb() == Some(Verb::Create) && fit == Fit::SameName && kind.has_issued_key() {
            return None;
        }
        let rank = 2 + (Fit::Id as u8 - fit as u8) + if is_related { 0 } else { UNRELATED };
        let mut views = kind.views.clone();
        views.extend(summaries(kind, tool, knowledge).filter(|view| !kind.views.contains(view)).take(2));
        let scene = Scene { kind: kind.clone(), funding: None, write: aimed, views };
        Some(Self::loading(scene, tool, rank, knowledge))
    }

    fn on_existing(tool: &Tool, knowledge: &Knowledge) -> Option<Self> {
        let working = knowledge.working(&tool.name).first().filter(|_| tool.verb() != Some(Verb::Delete))?;
        let kind = Kind::named_by(tool, working)?;
        let views =
            candidate_views(&kind, tool, knowledge).into_iter().map(|(view, _)| view).take(READERS).collect();
        let scene = Scene { kind: Rc::new(kind), funding: None, write: working.steps.last()?.clone(), views };
        Some(Self::loading(scene, tool, ON_EXISTING, knowledge))
    }

    fn loading(mut scene: Scene, tool: &Tool, rank: u8, knowledge: &Knowledge) -> Self {
        let mut fallback = scene.write.clone();
        scene.kind.load(tool, &mut fallback, true);
        scene.kind.load(tool, &mut scene.write, false);
        scene.views.extend(views_by_new_name(&scene, tool, knowledge));
        Self::Writer { scene, rank, fallback: Some(fallback), is_retry: false }
    }

    pub fn rank(&self) -> u8 {
        match self {
            Self::Views(..) => 0,
            Self::Maker { .. } => 1,
            Self::Writer { rank, .. } => *rank,
            Self::Pages(listing) => PAGES + listing.remoteness,
        }
    }

    pub fn is_likely(&self) -> bool {
        self.rank() <= RETRY
    }

    /// The tool, if it needs no more surveys once one has succeeded.
    pub fn contested_tool(&self) -> Option<&str> {
        match self {
            Self::Writer { scene, .. } => scene.write.tool(),
            Self::Pages(listing) => listing.first.tool(),
            _ => None,
        }
    }

    /// A write that has failed may have lacked something to take from.
    pub fn funded_by(mut self, deposits: &[Scene]) -> Self {
        if let Self::Writer { scene, is_retry: true, fallback, .. } = &mut self {
            let deposit = deposits.iter().find(|deposit| Rc::ptr_eq(&deposit.kind, &scene.kind));
            match deposit.filter(|_| scene.funding.is_none()) {
                Some(deposit) => scene.funding = Some(deposit.write.clone()),
                None => scene.write = fallback.take().unwrap_or_else(|| scene.write.clone()),
            }
        }
        self
    }

    pub fn program(&self, knowledge: &Knowledge, u: &mut Unstructured) -> Option<(Proposal, Layout)> {
        let (stage, write) = match self {
            Self::Maker { working, careful } => {
                let kind =
                    Kind::made_by(knowledge.catalog.tool(working.steps.last()?.tool()?)?, working, *careful)?;
                let mut stage = kind.stage(knowledge, u);
                let cast = kind.make(&mut stage);
                (stage, cast.record)
            }
            Self::Views(kind, views) => {
                let mut stage = kind.stage(knowledge, u);
                let cast = kind.make(&mut stage);
                stage.add_all(views.iter().map(|(view, _)| view), cast);
                (stage, cast.record)
            }
            Self::Writer { scene, is_retry, .. } => {
                scene.views.first()?;
                let (mut stage, cast) = scene.begin(knowledge, u);
                scene.look(&mut stage, cast);
                let write = stage.program.steps.len();
                scene.act(&mut stage, cast, &scene.write);
                if *is_retry && may_use_something_up(scene, knowledge) {
                    return Some((scene.on_unspent_state(stage), Layout(write)));
                }
                (stage, write)
            }
            Self::Pages(listing) => (listing.probe(knowledge, u), 0),
        };
        Some((stage.program.into(), Layout(write)))
    }

    /// Whether a way to make a record that has just worked failed this time.
    pub fn lacks_its_record(&self, Layout(write): &Layout, case: &Case) -> bool {
        let maker = match self {
            Self::Maker { careful: true, .. } | Self::Views(..) => *write,
            Self::Writer { scene, .. } if scene.kind.maker.is_some() => scene.kind.parents.len(),
            _ => return false,
        };
        case.trace.exchanges.get(maker).is_some_and(|made| !made.worked())
    }

    pub fn outcome(self, Layout(write): &Layout, case: &Case, knowledge: &Knowledge) -> Vec<Outcome> {
        let Some((before, [written, after @ ..])) = case.trace.exchanges.split_at_checked(*write) else {
            return Vec::new();
        };
        match self {
            Self::Pages(listing) => Vec::from_iter(listing.probed(case).map(Outcome::Pages)),
            Self::Maker { working, careful: false } if !written.worked() => {
                vec![Outcome::Next(Self::Maker { working, careful: true })]
            }
            Self::Maker { working, careful } if written.worked() => {
                Vec::from_iter(views_survey(&working, careful, written, knowledge).map(Outcome::Next))
            }
            Self::Views(kind, views) if written.worked() => kind_seen(kind, views, written, after, knowledge),
            Self::Writer { scene, rank, fallback, .. } => {
                let mut outcomes = scene_seen(&scene, before, written, after, knowledge);
                let has_changed = outcomes.iter().any(|it| matches!(it, Outcome::Changed(..)));
                outcomes.extend(
                    as_child(&scene, *write, case, knowledge).filter(|_| has_changed).map(Outcome::Next),
                );
                let may_be_spent = scene.kind.maker.is_none() && has_amount(&scene, knowledge);
                if fallback.is_some() && !has_changed && (!written.worked() || may_be_spent) {
                    let rank = rank.max(RETRY);
                    outcomes = vec![Outcome::Next(Self::Writer { scene, rank, fallback, is_retry: true })];
                }
                outcomes
            }
            _ => Vec::new(),
        }
    }
}

fn has_amount(scene: &Scene, knowledge: &Knowledge) -> bool {
    scene
        .writer(knowledge)
        .is_some_and(|tool| meaning::leaves(tool).any(|slot| meaning::is_amount(tool, slot)))
}

/// A write may take from a balance, or claim the things that it lists.
fn may_use_something_up(scene: &Scene, knowledge: &Knowledge) -> bool {
    has_amount(scene, knowledge) || scene.lists_existing_things()
}

fn has_a_parent(tool: &Tool) -> bool {
    meaning::leaves(tool)
        .any(|slot| meaning::is_needed(tool, slot) && slot.name.to_lowercase().ends_with("id"))
}

/// A maker that has so far worked only with the id of a parent that happened to exist now has one of its own.
fn as_child(scene: &Scene, write: usize, case: &Case, knowledge: &Knowledge) -> Option<Survey> {
    let tool =
        scene.writer(knowledge).filter(|tool| tool.verb() == Some(Verb::Create) && has_a_parent(tool))?;
    let is_news = scene.kind.maker.as_ref()?.tool() != Some(&tool.name)
        && knowledge.working(&tool.name).first().is_none_or(|program| program.steps.len() == 1);
    is_news.then(|| Survey::Maker { working: case.program.leading_to(write), careful: false })
}

fn views_survey(working: &Program, careful: bool, made: &Exchange, knowledge: &Knowledge) -> Option<Survey> {
    let tool = knowledge.catalog.tool(working.steps.last()?.tool()?)?;
    let mut kind = Kind::made_by(tool, working, careful)?;
    kind.learn_keys(made);
    // A tool with a verb of its own, that takes an id and gives none, acts on what exists.
    let makes = tool.purpose() == Purpose::Write || kind.has_issued_key() || kind.context.is_empty();
    let views = candidate_views(&kind, tool, knowledge);
    (makes && (!kind.keys.is_empty() || kind.text.is_some())).then_some(Survey::Views(kind, views))
}

fn readers<'k>(writer: &Tool, knowledge: &'k Knowledge) -> Vec<&'k Tool> {
    let mut readers: Vec<&Tool> = local_tools(knowledge).filter(|tool| reads(tool)).collect();
    readers.sort_by_cached_key(|tool| (!share_a_noun(tool, writer), tool.verb() != Some(Verb::Read)));
    readers
}

/// Reads that need no key, such as lists and totals.
fn summaries(kind: &Kind, writer: &Tool, knowledge: &Knowledge) -> impl Iterator<Item = Step> {
    readers(writer, knowledge).into_iter().filter_map(|tool| {
        let is_given = |slot: &crate::schema::Slot| kind.context.iter().any(|it| it.name == slot.name);
        let mut needs = meaning::leaves(tool).filter(|slot| meaning::is_needed(tool, slot));
        needs
            .all(|slot| is_given(slot) || slot.closed)
            .then(|| Step::call(&tool.name, kind.near(tool, knowledge)))
    })
}

fn candidate_views(kind: &Kind, writer: &Tool, knowledge: &Knowledge) -> Vec<(Step, Option<usize>)> {
    let mut aimed: Vec<_> = readers(writer, knowledge)
        .into_iter()
        .filter_map(|tool| Some((tool, kind.aim(tool, knowledge)?.1)))
        .collect();
    aimed.sort_by_key(|(_, fit)| *fit == Fit::Possible);
    let mut views: Vec<(Step, Option<usize>)> = Vec::new();
    for (tool, _) in aimed.into_iter().take(READERS) {
        for key in 0..kind.keys.len().min(KEYS_TRIED) {
            let view = with_key_first(kind, key).aim(tool, knowledge).map(|(view, _)| view);
            let view = view.filter(|view| views.iter().all(|(known, _)| known != view));
            views.extend(view.map(|view| (view, Some(key))));
        }
    }
    views.extend(summaries(kind, writer, knowledge).take(READERS).map(|view| (view, None)));
    views
}

fn with_key_first(kind: &Kind, key: usize) -> Kind {
    let mut kind = kind.clone();
    kind.keys[..=key].rotate_right(1);
    kind
}

/// The first view, by the name that the write gives.
fn views_by_new_name(scene: &Scene, tool: &Tool, knowledge: &Knowledge) -> Option<Step> {
    let (slot, _) =
        filled(tool, scene.write.payload()?).find(|(slot, _)| meaning::is_new_name(tool, slot))?;
    let mut kind = Kind::clone(&scene.kind);
    let key = kind.keys.first_mut().filter(|key| !key.is_issued)?;
    *key = Handle { value: input(WRITE, &slot.pointer), ..key.clone() };
    let reader = knowledge.catalog.tool(kind.views.first()?.tool()?)?;
    Some(kind.aim(reader, knowledge)?.0)
}

fn kind_seen(
    kind: Kind,
    views: Vec<(Step, Option<usize>)>,
    made: &Exchange,
    replies: &[Exchange],
    knowledge: &Knowledge,
) -> Vec<Outcome> {
    let sent = marks::all_in(&made.sent);
    let is_related = |view: &Step| {
        let reader = view.tool().and_then(|name| knowledge.catalog.tool(name));
        reader.zip(kind.maker_tool(knowledge)).is_some_and(|(reader, maker)| share_a_noun(reader, maker))
    };
    let worked = views.into_iter().zip(replies).filter(|(_, reply)| reply.worked());
    let (mut showing, blind): (Vec<_>, Vec<_>) = worked
        .map(|((view, key), reply)| (view, key, shown_marks(reply, &sent).len(), reply))
        .partition(|(_, key, shown, _)| *shown > 0 || key.is_some());
    showing.sort_by_key(|(_, key, shown, _)| (*shown == 0, key.is_none(), std::cmp::Reverse(*shown)));
    let blind = blind.into_iter().find(|(view, .., reply)| {
        is_related(view) && marks::all_in(&content(reply)).len() < FULL_PAGE && !sent.is_empty()
    });
    let best_key = showing.iter().find_map(|(_, key, ..)| *key);
    let mut kind = best_key.map_or_else(|| kind.clone(), |key| with_key_first(&kind, key));
    for (view, ..) in showing {
        if kind.views.len() < VIEWS && kind.views.iter().all(|known| known.tool() != view.tool()) {
            kind.views.push(view);
        }
    }
    let unchanged = blind.and_then(|(view, ..)| Scene::of_maker(&Rc::new(kind.clone()), vec![view]));
    unchanged.map(Outcome::Unchanged).into_iter().chain([Outcome::Kind(kind)]).collect()
}

fn scene_seen(
    scene: &Scene,
    before: &[Exchange],
    written: &Exchange,
    after: &[Exchange],
    knowledge: &Knowledge,
) -> Vec<Outcome> {
    let Some(tool) = scene.writer(knowledge).filter(|_| written.worked()) else { return Vec::new() };
    let asked_before = scene.views.iter().filter(|view| !view.references().contains(&WRITE)).count();
    let pairs = scene.views.iter().zip(&before[before.len().saturating_sub(asked_before)..]).zip(after);
    let (changed, unchanged): (Vec<_>, Vec<_>) =
        pairs.filter(|((_, old), _)| old.worked()).partition(|((_, old), new)| old.reply() != new.reply());
    let with_views = |views: Vec<&Step>| Scene {
        views: views.into_iter().take(VIEWS).cloned().collect(),
        ..scene.clone()
    };
    let mut outcomes = Vec::new();

    let carries_a_value = !marks::all_in(&written.sent).is_empty() || has_amount(scene, knowledge);
    let should_change = |view: &&Step| match scene.kind.maker {
        Some(_) => scene.kind.views.contains(view),
        None => changed.is_empty() && carries_a_value && is_alike(view, tool, knowledge),
    };
    let unchanged: Vec<&Step> = unchanged.iter().map(|((view, _), _)| *view).filter(should_change).collect();
    if !unchanged.is_empty() {
        outcomes.push(Outcome::Unchanged(with_views(unchanged)));
    }
    let Some(((_, old), new)) = changed.first() else { return outcomes };
    let (old_figures, new_figures) = (figures(&content(old)), figures(&content(new)));
    let moves: Vec<f64> =
        old_figures.iter().filter_map(|(key, old)| Some(new_figures.get(key)? - old)).collect();
    let found = with_views(changed.iter().map(|((view, _), _)| *view).collect());
    let amount = filled(tool, &written.sent).find(|(slot, _)| meaning::is_amount(tool, slot));
    if let Some((slot, amount)) = amount
        && amount.as_f64().is_some_and(|amount| moves.contains(&amount))
        && scene.funding.is_none()
        && scene.write.references().iter().all(|step| *step <= RECORD)
    {
        let write = scene.write_with(tool, &slot.pointer, Value::from(PLENTY));
        outcomes.push(Outcome::Deposit(Scene { write, ..found.clone() }));
    }
    let has_moved = moves.iter().any(|moved| moved.is_normal());
    outcomes.push(Outcome::Changed(found, has_moved.then(|| written.elapsed + new.elapsed)));
    outcomes
}

/// Whether the names say that the view is about what the writer writes.
fn is_alike(view: &Step, writer: &Tool, knowledge: &Knowledge) -> bool {
    let shares_an_argument = |reader: &Tool| {
        meaning::leaves(reader)
            .any(|slot| slot.required && meaning::leaves(writer).any(|it| it.name == slot.name))
    };
    let reader = view.tool().and_then(|name| knowledge.catalog.tool(name));
    reader.is_some_and(|reader| share_a_noun(reader, writer) || shares_an_argument(reader))
}
