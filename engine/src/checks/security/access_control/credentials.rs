//! A call is refused with no credential. With a bad one, it answers as it does with the right one.

use super::item::{Call, is_login_or_logout};
use crate::base::text::shorten;
use crate::lexicon::failure::says_nothing;
use crate::lexicon::purpose::Verb;
use crate::model::program::Credential;
use crate::model::trace::Exchange;
use crate::model::violation::{Check, Violation};

/// How far back a control may lie.
const LONGEST_STORY: usize = 8;

pub fn judge(calls: &[Call]) -> Vec<Violation> {
    let verdict = |position: usize| {
        judge_call(&calls[position], &calls[position.saturating_sub(LONGEST_STORY)..position])
    };
    (0..calls.len()).filter_map(verdict).collect()
}

fn judge_call(call: &Call, earlier: &[Call]) -> Option<Violation> {
    let (cause, what) = match call.step.credential.as_ref()? {
        Credential::Wrong => ("wrong", "a credential that was made up"),
        Credential::Cut => ("cut", "the first half of a credential"),
        Credential::LoggedOut => ("logged out", "a login that was logged out"),
        _ => return None,
    };
    if !call.exchange.worked() || is_login_or_logout(call.tool) {
        return None;
    }
    let twins =
        || earlier.iter().filter(|other| other.asks_the_same_as(call) && other.step.user == call.step.user);
    let missing = twins().find(|other| {
        let has_none = other.step.credential == Some(Credential::Missing) || other.step.http.anonymous;
        has_none
            && (is_turned_away(other.exchange)
                || (other.exchange.reply().is_some() && !other.exchange.worked()))
    })?;
    let right = twins().rfind(|other| other.step.credential.is_none() && !other.step.http.anonymous)?;
    let reply = call.exchange.reply_text();
    // An empty list is also a way to refuse a stranger.
    let is_served = right.exchange.worked()
        && wording(right.exchange) == wording(call.exchange)
        && (is_turned_away(missing.exchange) || !says_nothing(&reply));
    let is_proven = match call.step.credential {
        Some(Credential::LoggedOut) => has_logged_out(call, right, earlier),
        // If any credential will do, that is the bug.
        Some(Credential::Cut) => {
            twins().any(|other| other.step.credential == Some(Credential::Wrong) && !other.exchange.worked())
        }
        _ => true,
    };
    (is_served && is_proven).then(|| {
        let tool = &call.tool.name;
        let details = format!(
            "With none it is refused. With this one it answers as with the right one:\n{}",
            shorten(&reply, 500)
        );
        Violation::new(Check::AccessControl, call.index, tool, cause, format!("{tool} accepts {what}"))
            .with_details(details)
            .resting_on(missing.index.min(right.index)..=call.index)
            .for_all_tools()
    })
}

/// The session's last call with its own login was a logout that worked. Any later one would have logged in again.
fn has_logged_out(call: &Call, right: &Call, earlier: &[Call]) -> bool {
    let last = earlier.iter().rfind(|other| other.step.credential.is_none());
    last.is_some_and(|last| {
        last.tool.verb() == Some(Verb::Logout)
            && last.exchange.worked()
            && last.step.user == call.step.user
            && [last, right].iter().all(|other| other.step.session == call.step.session)
            // With arguments of its own, it may have ended some other session.
            && last.exchange.sent.as_object().is_some_and(|sent| sent.is_empty())
    })
}

fn is_turned_away(exchange: &Exchange) -> bool {
    exchange.http.as_ref().is_some_and(|http| matches!(http.status, Some(401 | 403)))
}

pub fn is_throttled(exchange: &Exchange) -> bool {
    let text = exchange.reply_text().to_lowercase();
    ["rate limit", "too many", "expired"].iter().any(|words| text.contains(words))
}

/// The reply without the ids, counts and times that differ from call to call.
fn wording(exchange: &Exchange) -> Vec<String> {
    let text = exchange.reply_text();
    let words = text.split(|character: char| !character.is_alphanumeric() && character != '-');
    words
        .filter(|word| !word.contains(|character: char| character.is_ascii_digit()))
        .map(str::to_owned)
        .collect()
}
