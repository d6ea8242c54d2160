//! Pages through a list in small steps, between two requests for the same stretch in one piece.

use std::rc::Rc;

use arbitrary::Unstructured;
use serde_json::{Value, json};

use crate::model::catalog::{LISTS, Tool};
use crate::model::program::Step;
use crate::model::program::template::{Directive, edit_references};
use crate::resolve::record::main_list;
use crate::schema;
use crate::search::{Knowledge, Proposal};
use crate::tactics::races::marks;
use crate::tactics::records::kind::{Cast, Kind, Stage, try_set};
use crate::tactics::records::meaning::{self, is_number, share_a_noun};
use crate::tactics::records::pager::{Pager, Style, next_cursor};
use crate::tactics::records::reading::content;
use crate::target::Case;

/// The first of each that the schema allows.
const PAGE_SIZES: [u64; 3] = [2, 5, 10];
const WHOLE_SIZES: [u64; 4] = [16, 10, 8, 6];
const PAGES: u64 = 9;
/// Odd, so that the last page is not full, and few enough to leave some pages empty.
const RECORDS: usize = 9;
/// More than a page of the usual fixed sizes.
const RECORDS_FOR_FIXED_PAGES: usize = 27;

pub struct Listing {
    kind: Rc<Kind>,
    pager: Pager,
    /// The request for the first page.
    pub first: Step,
    /// The lower, the likelier that the list shows records of this kind.
    pub remoteness: u8,
    /// Whether it is known to show them.
    pub is_fed: bool,
    cursor: Option<Directive>,
    /// How many items the first page had.
    length: u64,
}

pub fn protocol_lists(knowledge: &Knowledge) -> impl Iterator<Item = Listing> {
    let offered = LISTS.iter().filter(|list| knowledge.catalog.declares(list.capability));
    offered.map(|list| {
        Listing::new(Rc::default(), Pager::of_protocol(), Step::request(list.method, json!({})), 0)
    })
}

impl Listing {
    fn new(kind: Rc<Kind>, pager: Pager, first: Step, remoteness: u8) -> Self {
        Self { kind, pager, first, remoteness, is_fed: false, cursor: None, length: 0 }
    }

    /// With the items that the server has already.
    pub fn as_it_is(tool: &Tool, knowledge: &Knowledge) -> Option<Self> {
        let (call, parents) = knowledge.working(&tool.name).first()?.steps.split_last()?;
        let kind = Rc::new(Kind { parents: parents.to_vec(), ..Kind::default() });
        let mut arguments = call.payload()?.clone();
        arguments
            .as_object_mut()?
            .retain(|name, _| meaning::leaves(tool).any(|it| it.name == *name && it.required));
        Self::starting(kind, tool, arguments, 1)
    }

    /// With records that are made for it.
    pub fn of(kind: &Rc<Kind>, tool: &Tool, knowledge: &Knowledge) -> Option<Self> {
        let is_a_view = kind.views.iter().any(|view| view.tool() == Some(&tool.name));
        let is_related = is_a_view || share_a_noun(tool, kind.maker_tool(knowledge)?);
        let mut arguments = kind.near(tool, knowledge);
        for query in
            meaning::leaves(tool).filter(|it| it.required && it.role == schema::Role::Other && !it.closed)
        {
            if arguments.pointer(&query.pointer).is_some_and(Value::is_string) {
                try_set(tool, &mut arguments, &query.pointer, marks::PREFIX.into());
            }
        }
        let listing = Self::starting(kind.clone(), tool, arguments, if is_related { 0 } else { 2 })?;
        Some(Self { is_fed: is_a_view, ..listing })
    }

    fn starting(kind: Rc<Kind>, tool: &Tool, mut arguments: Value, remoteness: u8) -> Option<Self> {
        let pager = Pager::of(tool)?;
        if let Some(size) = &pager.size {
            PAGE_SIZES.into_iter().find(|it| try_set(tool, &mut arguments, &size.pointer, (*it).into()))?;
        }
        // Where an offset counts from 0 after all, starting at 1 only leaves out the first item.
        let position = &pager.position;
        let may_count_from_1 = position.description.contains('1')
            || position.description.contains("line")
            || position.examples.first().is_some_and(|it| *it == 1);
        if pager.style == Style::Offset || (pager.style == Style::PageNumber && position.required) {
            (u64::from(may_count_from_1)..=1)
                .find(|it| try_set(tool, &mut arguments, &position.pointer, (*it).into()))?;
        }
        Some(Self::new(kind, pager, Step::call(&tool.name, arguments), remoteness))
    }

    fn filled(&self, records: usize, knowledge: &Knowledge, u: &mut Unstructured) -> (Stage, Cast) {
        let mut stage = self.kind.stage(knowledge, u);
        let records = if self.pager.size.is_some() { records } else { RECORDS_FOR_FIXED_PAGES };
        let cast = (0..records).map(|_| self.kind.make(&mut stage)).last().unwrap_or_default();
        (stage, cast)
    }

    pub fn probe(&self, knowledge: &Knowledge, u: &mut Unstructured) -> Stage {
        let (mut stage, cast) = self.filled(PAGE_SIZES[0] as usize + 1, knowledge, u);
        stage.add(&self.first, cast);
        stage
    }

    /// `None` if the probe shows nothing to page through.
    pub fn probed(self, case: &Case) -> Option<Self> {
        let page = case.trace.exchanges.last().filter(|page| page.worked())?;
        let cursor = next_cursor(page, 0).map(|(_, place)| place);
        let length = main_list(&content(page)).map_or(0, Vec::len) as u64;
        let has_a_step = self.pager.style != Style::Offset || self.pager.size.is_some() || length > 0;
        (has_a_step && (cursor.is_some() || self.pager.style != Style::Cursor)).then_some(Self {
            cursor,
            length,
            ..self
        })
    }

    pub fn walk(&self, knowledge: &Knowledge, u: &mut Unstructured) -> Option<Proposal> {
        let (mut stage, cast) = self.filled(RECORDS, knowledge, u);
        let (position, first) = (&self.pager.position, self.first.payload()?);
        let size = self.pager.size.as_ref().and_then(|size| first[&size.name].as_u64());
        let mut whole = self.first.clone();
        if let Some(slot) = &self.pager.size {
            let (tool, arguments) = (knowledge.catalog.tool(self.first.tool()?)?, whole.payload_mut()?);
            WHOLE_SIZES.into_iter().find(|it| try_set(tool, arguments, &slot.pointer, (*it).into()))?;
            stage.add(&whole, cast);
        }
        let mut previous = stage.add(&self.first, cast);
        let start = first[&position.name].as_u64().unwrap_or(0);
        for number in 1..PAGES {
            let mut page = self.first.clone();
            page.payload_mut()?[&position.name] = match self.pager.style {
                Style::Offset => (start + number * size.unwrap_or(self.length)).into(),
                Style::PageNumber => (start + number).into(),
                Style::Cursor => {
                    let mut cursor = Value::from(self.cursor.clone()?);
                    edit_references(&mut cursor, &mut |step| *step = previous);
                    if is_number(position) { Directive::Number(cursor).into() } else { cursor }
                }
            };
            previous = stage.add(&page, cast);
        }
        stage.add(&whole, cast);
        // Only there is the list short enough to reach its end.
        Some(Proposal { fresh_server: self.kind.maker.is_some(), ..stage.program.into() })
    }
}
