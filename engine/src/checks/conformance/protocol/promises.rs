//! A server that promises to announce a change does so.
//!
//! The proof is one shape of program: two looks that agree, a call, a look that differs, a wait, and a look that
//! still differs in the same way. So what changes by itself, such as a clock, is never blamed.

use serde_json::{Value, json};

use super::{Turn, items, meta};
use crate::model::catalog::LISTS;
use crate::model::program::{Action, Step};
use crate::model::violation::{Severity, Violation};

/// How long an announcement may take. Servers that gather changes before they announce them take far less.
pub const QUIET_MS: u64 = 1100;
pub const ACKNOWLEDGED: &str = "notifications/subscriptions/acknowledged";

/// Something that a server can promise to announce changes of.
#[derive(Clone, Debug, PartialEq)]
pub enum Watch {
    /// `tools`, `prompts` or `resources`.
    List(&'static str),
    Resource(String),
}

impl Watch {
    /// What a request looks at, if it is a look.
    pub fn of(method: &str, params: &Value) -> Option<Self> {
        if method == "resources/read" {
            return Some(Self::Resource(params["uri"].as_str()?.to_owned()));
        }
        let list = LISTS.iter().find(|list| list.method == method && list.member == list.capability)?;
        params.is_null().then_some(Self::List(list.member))
    }

    pub fn look(&self) -> Step {
        match self {
            Self::List(member) => Step::request(format!("{member}/list"), Value::Null),
            Self::Resource(uri) => Step::request("resources/read", json!({"uri": uri})),
        }
    }

    /// What a look showed. Of a list that is who is on it, in any order.
    pub fn sight(&self, result: &Value) -> Vec<String> {
        let mut sight: Vec<String> = match self {
            Self::List(member) => items(&result[member])
                .iter()
                .map(|it| it.get("uri").unwrap_or(&it["name"]).to_string())
                .collect(),
            Self::Resource(_) => {
                items(&result["contents"]).iter().map(|it| format!("{}{}", it["text"], it["blob"])).collect()
            }
        };
        sight.sort();
        sight
    }

    fn notification(&self) -> String {
        match self {
            Self::List(member) => format!("notifications/{member}/list_changed"),
            Self::Resource(_) => "notifications/resources/updated".to_owned(),
        }
    }

    pub fn is_announced_by(&self, message: &Value) -> bool {
        if message["method"] != self.notification() {
            return false;
        }
        // An update may name a part of the resource, or the whole that it is part of.
        let named = message["params"]["uri"].as_str().unwrap_or_default();
        match self {
            Self::List(_) => true,
            Self::Resource(uri) => named.starts_with(uri.as_str()) || uri.starts_with(named),
        }
    }
}

/// `earlier` are the turns before the last look.
pub(super) fn judge(turn: &Turn, earlier: &[Turn]) -> Option<Violation> {
    let is_long_wait =
        |step: &Step| matches!(step.action, Action::Wait { milliseconds } if milliseconds >= QUIET_MS);
    earlier.last().filter(|wait| is_long_wait(wait.step))?;
    let watch = Watch::of(turn.method(), turn.params())?;
    let before: Vec<&Turn> = turn.same_connection(earlier).collect();
    if let Some(listen) = before.iter().find(|other| is_unacknowledged(other, &before, turn)) {
        let cause = "`subscriptions/listen` is neither acknowledged nor refused";
        return Some(turn.must(cause, listen.params()).with_severity(Severity::Medium).for_all_tools());
    }
    let mut looks =
        before.iter().filter(|other| Watch::of(other.method(), other.params()).as_ref() == Some(&watch));
    let (after, second, first) = (looks.next()?, looks.next()?, looks.next()?);
    let sight = |look: &Turn| Some(watch.sight(look.final_result().filter(|_| !look.step.parallel)?));
    let (old, new) = (sight(second)?, sight(after)?);
    if sight(first)? != old || sight(turn)? != new || old == new {
        return None;
    }
    let between = |other: &&&Turn| (second.index..after.index).contains(&other.index);
    let call = before.iter().filter(between).find(|other| other.step.tool().is_some())?;
    let mut heard = before.iter().copied().chain([turn]).filter(|other| other.index >= second.index);
    if heard.any(|other| other.exchange.messages.iter().any(|message| watch.is_announced_by(message))) {
        return None;
    }
    let severity = promise(turn, &before, call, &watch)?;
    let cause = format!(
        "a call changes {}, and the promised `{}` does not come",
        match watch {
            Watch::List(member) => format!("the list of {member}"),
            Watch::Resource(_) => "a subscribed resource".to_owned(),
        },
        watch.notification()
    );
    let evidence = json!({
        "call": call.step.subject(),
        "gone": old.iter().filter(|it| !new.contains(it)).collect::<Vec<_>>(),
        "new": new.iter().filter(|it| !old.contains(it)).collect::<Vec<_>>(),
    });
    let violation = turn.must(cause, &evidence).with_severity(severity).for_all_tools();
    // Each smaller program would sit out the wait.
    Some(Violation { subject: call.step.subject().to_owned(), reducible: false, ..violation })
}

fn is_unacknowledged(listen: &Turn, before: &[&Turn], last: &Turn) -> bool {
    let mut messages = before.iter().copied().chain([last]).flat_map(|other| &other.exchange.messages);
    listen.method() == "subscriptions/listen"
        && listen.is_modern()
        && listen.step.parallel
        && listen.params()["notifications"].is_object()
        && listen.exchange.reply().is_none()
        && listen.exchange.http.as_ref().is_none_or(|reply| reply.status == Some(200))
        && before.iter().all(|other| !matches!(other.step.action, Action::Cancel { .. }))
        && !messages.any(|message| message["method"] == ACKNOWLEDGED)
}

/// How much it matters that this was not announced. `None` if it was not promised, or had no way to reach us.
///
/// SDKs make the promise for their authors, except for the tools and prompts that they manage in the older revisions.
/// And a server may look for changes to a resource only now and then.
fn promise(turn: &Turn, before: &[&Turn], call: &Turn, watch: &Watch) -> Option<Severity> {
    let ahead = || before.iter().filter(|other| other.index < call.index);
    if turn.is_modern() {
        let listen = ahead().find(|other| other.method() == "subscriptions/listen")?;
        let opens = |message: &&Value| {
            message["method"] == ACKNOWLEDGED
                && *meta(&message["params"], "subscriptionId") == listen.exchange.id
        };
        let agreed =
            &ahead().flat_map(|other| &other.exchange.messages).find(opens)?["params"]["notifications"];
        let is_agreed = match watch {
            Watch::List(member) => agreed[format!("{member}ListChanged")] == true,
            Watch::Resource(uri) => items(&agreed["resourceSubscriptions"]).contains(&json!(uri)),
        };
        let is_cancelled = before.iter().any(|other| matches!(other.step.action, Action::Cancel { .. }));
        return (is_agreed && !is_cancelled && listen.exchange.reply().is_none()).then_some(Severity::Low);
    }
    if turn.exchange.http.is_some() && !has_a_stream(turn) {
        return None;
    }
    match watch {
        Watch::List(member) => (turn.case.catalog.greeting["capabilities"][member]["listChanged"] == true)
            .then_some(if *member == "resources" { Severity::Low } else { Severity::Medium }),
        Watch::Resource(uri) => {
            let latest = before
                .iter()
                .find(|other| other.method().ends_with("subscribe") && other.params()["uri"] == *uri)?;
            (latest.method() == "resources/subscribe"
                && latest.index < call.index
                && latest.exchange.succeeded())
            .then_some(Severity::Low)
        }
    }
}

/// Whether a later GET shows that the session has a stream: it opens another, or is told that there is one. With no
/// session id, the server would not know whose stream is whose.
fn has_a_stream(turn: &Turn) -> bool {
    let own = || turn.case.steps().filter(|(_, step, _)| step.session == turn.step.session);
    let replies = || own().filter_map(|(_, step, exchange)| Some((step, exchange.http.as_ref()?)));
    replies().any(|(_, reply)| reply.header("mcp-session-id").is_some())
        && replies().any(|(step, reply)| {
            step.http.verb.as_deref() == Some("GET") && matches!(reply.status, Some(200 | 409))
        })
}
