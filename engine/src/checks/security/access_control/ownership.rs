//! One user makes something. Their listing shows it and no listing of a second user does, so it is private.
//! Yet the second user reads or changes it.

use serde_json::Value;

use super::item::{Call, Item, has_word, is_an_editor, only_reads, share_a_noun};
use crate::base::json;
use crate::base::text::{has_word as names, shorten};
use crate::checks::Case;
use crate::model::program::Credential;
use crate::model::program::template::{Directive, places};
use crate::model::violation::{Check, Violation};

/// No tactic puts more calls between the making of a thing and its use.
const LONGEST_STORY: usize = 40;

/// One attempt on one item.
struct Attempt<'a> {
    /// The calls before the write.
    earlier: &'a [Call<'a>],
    write: &'a Call<'a>,
    between: &'a [Call<'a>],
    access: &'a Call<'a>,
    later: &'a [Call<'a>],
    item: Item,
    /// The values that the access took from the write.
    ids: Vec<String>,
}

pub fn judge(case: &Case, calls: &[Call]) -> Vec<Violation> {
    let mut found = Vec::new();
    for (position, access) in calls.iter().enumerate().filter(|(_, call)| call.step.user.is_some()) {
        // Any other write in between might have shared it.
        let mut recent = position.saturating_sub(LONGEST_STORY)..position;
        let Some(start) = recent.rfind(|earlier| !only_reads(calls[*earlier].tool)) else { continue };
        let write = &calls[start];
        let attempt = Attempt {
            earlier: &calls[start.saturating_sub(LONGEST_STORY)..start],
            write,
            between: &calls[start + 1..position],
            access,
            later: &calls[position + 1..],
            item: Item::made_by(write.exchange),
            ids: values_taken(access, write.index),
        };
        found.extend(attempt.judge(case));
    }
    found
}

fn values_taken(call: &Call, from: usize) -> Vec<String> {
    let payload = call.step.payload().filter(|_| call.step.references().contains(&from));
    let Some(payload) = payload else { return Vec::new() };
    let taken =
        places(payload).into_iter().filter(|place| payload.pointer(place).and_then(Directive::of).is_some());
    taken.filter_map(|place| Some(json::as_text(call.exchange.sent.pointer(&place)?).into_owned())).collect()
}

impl Attempt<'_> {
    fn judge(&self, case: &Case) -> Option<Violation> {
        let (write, access) = (self.write, self.access);
        let (owner, other) = (write.step.user.as_deref()?, access.step.user.as_deref()?);
        let is_borrowed = access.step.credential == Some(Credential::IdsOf(owner.to_owned()));
        let is_fair = owner != other
            && write.step.credential.is_none()
            && (access.step.credential.is_none() || is_borrowed)
            && write.exchange.worked()
            && !asks_to_share(&write.exchange.sent, other);
        let listing = self.hiding_listing(case).filter(|_| is_fair)?;
        let (tool, writer) = (&access.tool.name, &write.tool.name);
        let is_hijacked = access.asks_the_same_as(listing) && access.step.session != listing.step.session;
        let (shown, cause, message) = if !self.is_read() {
            (
                self.changed_view()?,
                "changed",
                format!("{tool} lets one user change what another made with {writer}"),
            )
        } else if is_borrowed || !self.ids.is_empty() {
            (access, "read", format!("{tool} shows one user what another made with {writer}"))
        } else if is_hijacked && access.step.session == write.step.session {
            (access, "session", "one user's token gets another's data in that other's session".to_owned())
        } else {
            return None;
        };
        let reader = shown.step.user.as_deref()?;
        let details = format!(
            "{} shows it to {owner}, and no listing shows it to {other}. Yet {reader} gets from {}:\n{}",
            listing.tool.name,
            shown.tool.name,
            shorten(&shown.exchange.reply_text(), 500),
        );
        let first = self.earlier.iter().rfind(|call| call.asks_the_same_as(listing)).unwrap_or(write);
        let violation = Violation::new(Check::AccessControl, access.index, tool, cause, message)
            .with_details(details)
            .resting_on(first.index..=shown.index);
        Some(if cause == "session" { violation.for_all_tools() } else { violation })
    }

    fn calls_of<'c>(
        &self,
        user: &'c Call,
        calls: &'c [Call<'c>],
    ) -> impl Iterator<Item = &'c Call<'c>> + use<'c> {
        calls.iter().filter(|call| call.step.user == user.step.user && call.step.credential.is_none())
    }

    /// The second user's listing that shows the item when its owner asks. `None` unless all of them hide it.
    fn hiding_listing(&self, case: &Case) -> Option<&Call<'_>> {
        let mut hiding = None;
        for wanted in self.item.listings(self.write.tool, case.catalog) {
            let is_it = |call: &&Call| call.step.action == wanted.action;
            let Some(theirs) = self.calls_of(self.access, self.between).find(is_it) else {
                // The guard may have stopped it.
                let mut steps = case.program.steps.iter().zip(&case.trace.exchanges);
                steps.find(|(step, exchange)| step.action == wanted.action && !exchange.was_sent())?;
                continue;
            };
            let own = self.calls_of(self.write, self.between).find(is_it);
            let has_id = |call: &Call| self.ids.iter().any(|id| call.has_word(id));
            // A short id may stand in a reply by chance, so it counts only where it was not before.
            let lacked_id =
                self.calls_of(self.write, self.earlier).filter(is_it).last().map(|it| !has_id(it));
            let is_quoted = own.is_some_and(|own| self.item.is_quoted_by(own.exchange));
            let lists_ids = !is_quoted && lacked_id == Some(true) && own.is_some_and(has_id);
            let is_named =
                has_id(theirs) && (lists_ids || (!is_quoted && share_a_noun(theirs.tool, self.write.tool)));
            if self.item.is_quoted_by(theirs.exchange) || is_named {
                return None;
            }
            hiding = hiding
                .or(Some(theirs).filter(|_| (is_quoted || lists_ids) && theirs.exchange.reply().is_some()));
        }
        hiding
    }

    fn is_read(&self) -> bool {
        let access = self.access;
        if !only_reads(access.tool) {
            return false;
        }
        // With no text of ours to look for, the owner's own reply tells what the item looks like.
        let is_as_the_owners =
            |own: &Call| own.asks_the_same_as(access) && own.exchange.result() == access.exchange.result();
        self.item.is_quoted_by(access.exchange)
            || (!self.item.is_marked()
                && access.exchange.worked()
                && share_a_noun(access.tool, self.write.tool)
                && self.ids.iter().any(|id| access.has_word(id))
                && self.calls_of(self.write, self.between).any(is_as_the_owners))
    }

    /// The owner's next look at the item, if two before the access were alike and this one is not.
    fn changed_view(&self) -> Option<&Call<'_>> {
        let is_by_id = !self.ids.is_empty() && is_an_editor(self.access.tool);
        let looks = self.later.iter().take_while(|call| only_reads(call.tool)).take(LONGEST_STORY).count();
        let shows = |call: &Call| match self.item.is_marked() {
            true => self.item.is_quoted_by(call.exchange),
            false => call.exchange.worked() && self.ids.iter().any(|id| call.has_word(id)),
        };
        self.calls_of(self.write, &self.later[..looks]).filter(|_| is_by_id).find(|after| {
            let before: Vec<_> =
                self.calls_of(self.write, self.between).filter(|call| call.asks_the_same_as(after)).collect();
            let [.., first, second] = before[..] else { return false };
            shows(second)
                && first.exchange.reply() == second.exchange.reply()
                && after.exchange.reply().is_some_and(|reply| Some(reply) != second.exchange.reply())
                && self.access.exchange.worked()
                && !super::credentials::is_throttled(after.exchange)
        })
    }
}

/// Whether the owner's own arguments open the item to others.
fn asks_to_share(sent: &Value, other: &str) -> bool {
    const OPEN: [&str; 6] = ["public", "shared", "unlisted", "published", "everyone", "anyone"];
    let mut asks = false;
    json::visit(sent, &mut |pointer, value| {
        let key = json::last_key(pointer);
        asks |= match value {
            Value::Bool(true) => names(key, &OPEN),
            Value::Bool(false) => names(key, &["private"]),
            Value::String(text) => OPEN.contains(&text.to_lowercase().as_str()) || has_word(text, other),
            _ => false,
        };
    });
    asks
}
