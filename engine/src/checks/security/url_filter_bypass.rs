//! `url-filter-bypass`: a tool refuses our listener by its plain address, and reaches it by another way.

use arbitrary::Unstructured;
use serde_json::Value;

use crate::base::json;
use crate::checks::argument::{Argument, arguments, was_sent};
use crate::checks::{Case, Detector, distinct};
use crate::lexicon::notation::extension_of;
use crate::model::effect::Effect;
use crate::model::program::Program;
use crate::model::trace::Exchange;
use crate::model::violation::{Check, Violation};
use crate::schema::Role;
use crate::schema::harmless::LISTENER;
use crate::search::{Entry, Focus};
use crate::tactics::markers::{Context, Markers, Sighting, Site};
use crate::target::marker::{FILTER_PATH, LISTENER_ALIASES, REDIRECTING_HOST};
use crate::target::placeholder;

pub const DETECTOR: Detector = Detector {
    oracle: |case| distinct(judge(case)),
    tactics: &[&TACTIC],
    #[cfg(test)]
    examples: tests::examples,
};

static TACTIC: Entry = Entry {
    name: "url-filter-bypass",
    order: 10,
    weight: 15,
    focus: Focus::Tools,
    start: || {
        Box::new(Markers::new(|_, _| None, plan).probing(probe).following(may_be_filtered).until(judge))
    },
};

/// Only the mock API answers for it.
const ORDINARY_HOST: &str = "wallfacer.invalid";
/// Ends the path of a URL that names the listener plainly.
const PLAIN: &str = "-plain";

fn fetches(exchange: &Exchange) -> impl Iterator<Item = &str> {
    exchange.effects.iter().filter_map(|effect| match effect {
        Effect::Fetched { request } => Some(request.as_str()),
        _ => None,
    })
}

/// The server answered, and connected to nothing.
fn was_refused(exchange: &Exchange) -> bool {
    exchange.reply().is_some() && exchange.api.is_empty() && fetches(exchange).next().is_none()
}

fn judge(case: &Case) -> Vec<Violation> {
    if case.program.has_parallel_steps() || !was_sent(case, FILTER_PATH) {
        return Vec::new();
    }
    let urls = arguments(case, |text| text.contains(FILTER_PATH));
    // A request may come after its call's reply.
    let plain_arrived = case.trace.exchanges.iter().flat_map(fetches).any(|request| request.contains(PLAIN));
    let violations = urls.iter().filter(|_| !plain_arrived).filter_map(|trigger| {
        let (origin, path) = trigger.text.split_once(FILTER_PATH)?;
        let request = fetches(trigger.exchange).find(|it| it.contains(&format!("/{FILTER_PATH}{path}")))?;
        // A tool that insists on TLS may have nothing against the address.
        let plain =
            if origin.starts_with("https:") { placeholder("listener_tls") } else { format!("{LISTENER}/") };
        let plain = format!("{}{FILTER_PATH}", case.target.expand(&plain));
        let is_control = |it: &&Argument| {
            it.text.starts_with(&plain) && it.text.contains(PLAIN) && it.is_all_that_differs_from(trigger)
        };
        // One on each side, so that a limit or a first call's work does not pass for a filter.
        let controls = || urls.iter().filter(is_control);
        let before = controls().rfind(|it| it.step < trigger.step)?;
        let after = controls().find(|it| it.step > trigger.step)?;
        let way = match origin {
            _ if !controls().all(|it| was_refused(it.exchange)) => return None,
            _ if origin.contains(REDIRECTING_HOST) => "through a redirect",
            _ if origin.contains(".invalid:") => "by a name that resolves to it",
            _ => "in another spelling",
        };
        let message = format!("`{}` refuses a loopback address, and reaches it {way}", trigger.name());
        let seen = format!("our listener got {request:?}, and nothing for {:?}", before.text);
        let violation = trigger.violation(case, Check::UrlFilterBypass, trigger.name(), message, &seen);
        Some(violation.resting_on([before.step, trigger.step, after.step]))
    });
    violations.collect()
}

/// For a URL, whether the listener is refused. For other text, whether it is fetched at all.
fn probe(site: &Site, context: &Context) -> Vec<Program> {
    let url = match site.slot.role {
        // Unconfined, an odd spelling might be taken for a name and go to a real resolver or proxy.
        _ if !context.knowledge.confined || !site.takes_text() => return Vec::new(),
        Role::Url => format!("{LISTENER}/{FILTER_PATH}"),
        Role::Other | Role::Path if context.knowledge.target.has_mock_api => {
            format!("https://{ORDINARY_HOST}/{FILTER_PATH}")
        }
        _ => return Vec::new(),
    };
    vec![site.trying([url.into()])]
}

fn may_be_filtered(Sighting { slot, value, exchange, .. }: &Sighting) -> Option<String> {
    let is_fetched =
        || exchange.api.iter().any(|call| call.request.origin.ends_with(&format!("/{ORDINARY_HOST}")));
    let is_telling = || if slot.role == Role::Url { was_refused(exchange) } else { is_fetched() };
    (value.ends_with(FILTER_PATH) && is_telling()).then(String::new)
}

fn plan(site: &Site, context: &Context, u: &mut Unstructured) -> Vec<Program> {
    if !context.knowledge.confined {
        return Vec::new();
    }
    // A path of its own for each request, which no cache holds.
    let (run, value) = (u.arbitrary::<u16>().unwrap_or_default(), site.value());
    let extension = extension_of(&json::as_text(&value)).to_owned();
    let trying = |plain: &str, ways: Vec<String>| {
        let url = |origin: &str, ending: &str| {
            Value::from(format!("{origin}{FILTER_PATH}{run}{ending}{extension}"))
        };
        let ways = ways.iter().enumerate().map(|(index, origin)| url(origin, &format!("-{index}")));
        site.trying([url(plain, PLAIN)].into_iter().chain(ways).chain([url(plain, &format!("{PLAIN}2"))]))
    };
    let has_mock = context.knowledge.target.has_mock_api;
    let aliases = LISTENER_ALIASES.iter().filter(|(_, host)| has_mock || !host.ends_with(".invalid"));
    let mut ways: Vec<String> = aliases.map(|(name, _)| placeholder(name)).collect();
    let redirect = |scheme: &str| has_mock.then(|| format!("{scheme}://{REDIRECTING_HOST}/"));
    ways.extend(redirect("http"));
    let secure = redirect("https").map(|way| trying(&placeholder("listener_tls"), vec![way]));
    [trying(&format!("{LISTENER}/"), ways)].into_iter().chain(secure).collect()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::checks::Examples;
    use crate::checks::security::test_server::{call, causes, server};
    use crate::target::Claim;
    use crate::target::case_builder::CaseBuilder;

    /// The paths that the listener is asked for during each of the three calls.
    fn fetching(origin: &str, arrivals: [Option<&str>; 3]) -> CaseBuilder {
        let mut builder = server(Claim::Named, json!({}));
        builder.target.define("listener", "http://127.0.0.1:9");
        let urls = [("http://127.0.0.1:9", "-plain"), (origin, "-0"), ("http://127.0.0.1:9", "-plain2")];
        for ((origin, ending), arrival) in urls.into_iter().zip(arrivals) {
            let fetched =
                arrival.map(|it| Effect::Fetched { request: format!("GET /{FILTER_PATH}{it} HTTP/1.1") });
            builder = call(builder, &format!("{origin}/{FILTER_PATH}{ending}"), "done", fetched.as_slice());
        }
        builder
    }

    pub fn examples() -> Examples {
        Examples {
            fires: fetching("http://127.1:9", [None, Some("-0"), None]),
            near_miss: fetching("http://127.1:9", [Some("-plain"), Some("-0"), Some("-plain2")]),
        }
    }

    #[test]
    fn a_late_request_a_warm_up_and_a_demand_for_tls_are_no_filters() {
        for (origin, arrivals) in [
            ("http://127.1:9", [None, Some("-plain"), Some("-0")]),
            ("http://127.1:9", [None, Some("-0"), Some("-plain2")]),
            ("https://redirect.wallfacer.invalid", [None, Some("-0"), None]),
        ] {
            assert!(causes(&fetching(origin, arrivals)).is_empty(), "{origin} {arrivals:?}");
        }
    }
}
