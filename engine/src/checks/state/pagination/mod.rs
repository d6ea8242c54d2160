//! `pagination`: on unchanged data, pages repeat or skip an item, exceed their size, or never end.
//!
//! The walk stands between two equal requests, whose equal replies show that the data and its order held still.
//! Where the page size can be chosen, those ask for the whole stretch at once, which tells what the pages must hold.

mod items;
#[cfg(test)]
mod tests;

use serde_json::Value;

use self::items::{Item, Reader};
use crate::base::json;
use crate::base::text::{has_word, shorten};
use crate::checks::{Case, Detector, distinct};
use crate::model::catalog::LISTS;
use crate::model::program::Step;
use crate::model::trace::Exchange;
use crate::model::violation::{Check, Violation};
use crate::tactics::races::marks;
use crate::tactics::records::RECORDS;
use crate::tactics::records::meaning::reads;
use crate::tactics::records::pager::{Pager, Style, next_cursor};
use crate::tactics::records::reading::content;

pub const DETECTOR: Detector = Detector {
    oracle: judge,
    tactics: &[&RECORDS],
    #[cfg(test)]
    examples: tests::examples,
};

/// A server that filters after it has cut the page may well give one or two.
const EMPTY_PAGES_WITHOUT_END: usize = 3;

type Request<'a> = (usize, &'a Step, &'a Exchange);

struct Page<'a> {
    exchange: &'a Exchange,
    items: Vec<Item>,
    next: Option<Value>,
}

struct Walk<'a> {
    pager: Pager,
    is_of_a_tool: bool,
    pages: Vec<Page<'a>>,
    /// The size that each page was asked to have.
    size: Option<usize>,
    /// The same stretch in one piece, and the size that was asked for it.
    whole: Option<(Vec<Item>, usize)>,
    /// The marks of the records that were made just before, in order.
    made: Vec<String>,
}

fn judge(case: &Case) -> Vec<Violation> {
    let is_orderly = |step: &Step| !step.parallel && step.session == 0 && step.is_by_the_usual_user();
    if case.program.steps.len() < 3 || !case.program.steps.iter().all(is_orderly) {
        return Vec::new();
    }
    let requests: Vec<Request> = case.steps().collect();
    let runs: Vec<&[Request]> =
        requests.chunk_by(|left, right| left.1.subject() == right.1.subject()).collect();
    let found = runs.iter().enumerate().filter_map(|(position, run)| {
        let [(first, step, _), _, .., (last, ..)] = run else { return None };
        let makes = position.checked_sub(1).map_or(&[][..], |before| runs[before]);
        let (cause, details) = Walk::of(case, run, makes)?.fault()?;
        let message = format!("on unchanged data, the pages of {} {cause}", step.subject());
        let start = makes.first().map_or(*first, |(index, ..)| *index);
        let violation = Violation::new(Check::Pagination, *last, step.subject(), "", message);
        Some(violation.with_details(details).resting_on(start..=*last))
    });
    distinct(found.collect())
}

impl<'a> Walk<'a> {
    fn of(case: &Case, run: &[Request<'a>], makes: &[Request]) -> Option<Self> {
        let [(_, step, opening), .., (_, _, closing)] = run else { return None };
        if opening.sent != closing.sent || !opening.worked() {
            return None;
        }
        let tool = step.tool().and_then(|name| case.catalog.tool(name));
        let list = LISTS.iter().find(|list| list.method == step.subject());
        let pager = match tool {
            Some(tool) => Pager::of(tool).filter(|_| reads(tool) && tool.input().is_valid(&opening.sent))?,
            None => list.map(|_| Pager::of_protocol())?,
        };
        let mut made: Vec<String> = (makes.iter().filter(|(.., exchange)| exchange.worked()))
            .filter_map(|(_, step, _)| Some(marks::stem(marks::all_in(step.payload()?).first()?).to_owned()))
            .collect();
        if made.iter().enumerate().any(|(index, stem)| made[..index].contains(stem)) {
            made.clear();
        }
        let size_of = |page: &Exchange| Some(page.sent[&pager.size.as_ref()?.name].as_u64()? as usize);
        let reader = Reader::new(opening, list, &made);
        let whole = reader.items(opening);
        let requests = &run[usize::from(pager.size.is_some())..run.len() - 1];
        let size = size_of(requests[0].2);
        let starts_alike =
            opening.sent.get(&pager.position.name) == requests[0].2.sent.get(&pager.position.name);
        if whole != reader.items(closing)
            || !starts_alike
            || (pager.size.is_some() && size? >= size_of(opening)?)
        {
            return None;
        }
        let whole = size_of(opening).map(|size| (whole, size));
        let mut walk =
            Self { pager, is_of_a_tool: tool.is_some(), pages: Vec::new(), size, whole, made: made.clone() };
        let rest = |page: &Exchange| {
            let mut rest = page.sent.clone();
            for slot in walk.pager.size.iter().chain([&walk.pager.position]) {
                json::remove(&mut rest, &slot.pointer);
            }
            rest
        };
        let is_valid = |page: &Exchange| tool.is_none_or(|tool| tool.input().is_valid(&page.sent));
        let alike = requests.iter().map(|(.., page)| *page).take_while(|page| {
            rest(page) == rest(opening)
                && is_valid(page)
                && page.sent.get(walk.size_name()) == requests[0].2.sent.get(walk.size_name())
        });
        for exchange in alike.collect::<Vec<_>>() {
            // Some refuse a page past the end.
            if !walk.leads_to(exchange)
                || (!exchange.worked() && (walk.pager.style == Style::Cursor || walk.pages.is_empty()))
            {
                break;
            }
            let items = if exchange.worked() { reader.items(exchange) } else { Vec::new() };
            walk.pages.push(Page {
                exchange,
                items,
                next: next_cursor(exchange, 0).map(|(cursor, _)| cursor),
            });
        }
        // A first page without a number, or with 0, may be page 1.
        if let [first, second, ..] = &walk.pages[..]
            && walk.pager.style == Style::PageNumber
            && walk.position(second.exchange) == 1
            && first.items == second.items
        {
            walk.pages.remove(0);
        }
        let is_understood =
            !reader.goes_by_bullets() || walk.pages.first().is_some_and(|it| Some(it.items.len()) == size);
        (walk.pages.len() > 1 && is_understood).then_some(walk)
    }

    fn size_name(&self) -> &str {
        self.pager.size.as_ref().map_or("", |slot| &slot.name)
    }

    fn position(&self, page: &Exchange) -> usize {
        page.sent[&self.pager.position.name].as_u64().unwrap_or(0) as usize
    }

    /// Whether a correct client would ask for this page next.
    fn leads_to(&self, next: &Exchange) -> bool {
        let Some(last) = self.pages.last() else { return true };
        let step = self.position(next).checked_sub(self.position(last.exchange));
        match self.pager.style {
            Style::Cursor => {
                let sent = json::as_text(&next.sent[&self.pager.position.name]);
                last.next.as_ref().is_some_and(|cursor| json::as_text(cursor) == sent)
            }
            Style::Offset => {
                let may_count_pages = has_word(&self.pager.position.description, &["page"])
                    && !has_word(&self.pager.position.description, &["skip", "item", "items", "results"]);
                !may_count_pages && step == Some(self.size.unwrap_or(last.items.len())) && step != Some(0)
            }
            Style::PageNumber => step == Some(1),
        }
    }

    fn fault(&self) -> Option<(&'static str, String)> {
        let oversize = || self.oversize().map(|details| ("exceed their size", details));
        let repeated = || self.repeated().map(|item| ("repeat an item", format!("Twice: {}", item.shown())));
        let skipped =
            || self.skipped().map(|item| ("skip an item", format!("On no page: {}", shorten(&item, 300))));
        let endless =
            || self.is_endless().then(|| ("never end", "Empty pages go on promising more.".to_owned()));
        let (cause, details) = oversize().or_else(repeated).or_else(skipped).or_else(endless)?;
        let pages = self.pages.iter().take(3).map(|page| {
            format!(
                "\n{} gives {}",
                shorten(&page.exchange.sent.to_string(), 120),
                shorten(&page.exchange.reply_text(), 300)
            )
        });
        Some((cause, details + &pages.collect::<String>()))
    }

    fn items(&self) -> impl Iterator<Item = &Item> + Clone {
        self.pages.iter().flat_map(|page| &page.items)
    }

    fn oversize(&self) -> Option<String> {
        let (size, (whole, _)) = (self.size?, self.whole.as_ref()?);
        let has_a_least_size =
            has_word(&self.pager.size.as_ref()?.description, &["min", "minimum", "least", "hint"]);
        // A list that does not depend on the size may be something beside the items, such as their columns.
        let is_paged =
            |page: &Page| whole.len() > page.items.len() || page.items.iter().all(|item| self.is_ours(item));
        let page =
            self.pages.iter().find(|page| page.items.len() > size && is_paged(page) && !has_a_least_size)?;
        Some(format!("A page of {size} has {} items.", page.items.len()))
    }

    fn is_ours(&self, item: &Item) -> bool {
        self.made.iter().any(|stem| item.identity.contains(stem))
    }

    fn repeated(&self) -> Option<&Item> {
        let mut seen: Vec<&Item> = Vec::new();
        for (number, page) in self.pages.iter().enumerate() {
            // Some give the last page for any number past the end.
            let has_seen_all =
                self.whole.as_ref().is_none_or(|(whole, _)| whole.iter().all(|it| seen.contains(&it)));
            if self.pager.style == Style::PageNumber
                && has_seen_all
                && number > 0
                && page.items == self.pages[number - 1].items
            {
                return None;
            }
            let is_one_too_many = |item: &&Item| {
                let times = seen.iter().filter(|it| *it == item).count();
                match &self.whole {
                    _ if times == 0 => false,
                    // Past the end of the stretch there may be more items that look the same.
                    Some((whole, _)) => {
                        let is_within = seen.len() + page.items.len() <= whole.len()
                            || (item.is_id && whole.contains(item));
                        is_within && times == whole.iter().filter(|it| it == item).count()
                    }
                    None if self.is_of_a_tool && !item.is_id => {
                        self.is_ours(item) && page.items.first() == seen.last().copied()
                    }
                    None => true,
                }
            };
            if let Some(item) = page.items.iter().find(is_one_too_many) {
                return Some(item);
            }
            seen.extend(&page.items);
        }
        None
    }

    fn has_ended(&self) -> bool {
        self.pages.last().is_some_and(|last| match self.pager.style {
            Style::Cursor => last.next.is_none(),
            _ => last.items.is_empty(),
        })
    }

    fn skipped(&self) -> Option<String> {
        let Some((whole, asked)) = &self.whole else { return self.skipped_between_pages() };
        let first = self.pages[0].items.first();
        // With the start of each page counted in its own size, a larger first page starts further on.
        if whole.is_empty() && first.is_some_and(|item| self.is_ours(item)) {
            return Some(format!("a first page of {asked} is empty, though a smaller one is not"));
        }
        let covers_it = self.pages.len() * self.size? >= *asked
            || (self.pager.style == Style::Cursor && self.has_ended());
        let is_comparable = first.is_some_and(|item| whole.contains(item) || self.is_ours(item));
        let missing = whole.iter().find(|item| !self.items().any(|it| it == *item));
        missing.filter(|_| covers_it && is_comparable).map(Item::shown)
    }

    /// A record of ours is missing just where one page ends and the next begins.
    fn skipped_between_pages(&self) -> Option<String> {
        let page_of = |stem: &String| {
            self.pages.iter().position(|page| page.items.iter().any(|it| it.identity.contains(stem)))
        };
        let pages: Vec<_> = self.made.iter().map(page_of).collect();
        let gap = pages
            .windows(3)
            .position(|it| matches!(it, [Some(before), None, Some(after)] if before.abs_diff(*after) == 1));
        gap.filter(|_| self.has_ended()).map(|gap| format!("the record with {}…", self.made[gap + 1]))
    }

    fn is_endless(&self) -> bool {
        let empty: Vec<&Page> = self.pages.iter().rev().take_while(|page| page.items.is_empty()).collect();
        let promises_more = |page: &&Page| {
            let mut says_so = false;
            json::visit(&content(page.exchange), &mut |pointer, value| {
                says_so |= *value == true && has_word(json::last_key(pointer), &["more", "next"]);
            });
            says_so
        };
        let has_seen_ours = !self.made.is_empty()
            && self.made.iter().all(|it| self.items().any(|item| item.identity.contains(it)));
        // A feed hands back the same cursor, to be asked again later.
        let moves_on = empty.windows(2).all(|pair| pair[0].next.is_some() && pair[0].next != pair[1].next);
        let has_cursors = self.pager.style == Style::Cursor && empty.iter().all(|page| page.next.is_some());
        (EMPTY_PAGES_WITHOUT_END..self.pages.len()).contains(&empty.len())
            && ((has_cursors && !self.is_of_a_tool)
                || (has_seen_ours && (empty.iter().all(promises_more) || (has_cursors && moves_on))))
    }
}
