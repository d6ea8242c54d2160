//! Counts the calls that did their work, and weighs the evidence on tools that have none.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use serde_json::Value;

use super::{Blocker, was_cut_off};
use crate::base::json;
use crate::base::text::shorten;
use crate::model::catalog::{Catalog, Tool};
use crate::model::program::{Program, UNKNOWN_TOOL};
use crate::model::summary::Stats;
use crate::model::trace::{Exchange, Trace};

/// We keep far more of a reply than we show, so that no secret is cut in two before it is redacted.
const KEPT_CHARACTERS: usize = 2000;
const ERRORS_PER_BLOCKER: usize = 16;
/// Most calls of a fuzzer are refused for their arguments, so the few that got further say more.
const WEIGHT_OF_A_SIGNAL: u64 = 100;
const WEIGHT_OF_A_NAMED_CAUSE: u64 = 10;

#[derive(Default)]
pub struct Tally {
    tools: BTreeMap<String, Record>,
    /// The reply to a call of a tool that does not exist, if that reply looked like a success.
    control: Option<String>,
}

#[derive(Default)]
struct Record {
    /// How many calls seemed to work, each judged alone.
    worked: u64,
    first_reply: String,
    /// Whether a later reply had a word that is in neither the first reply nor its own arguments.
    has_varied: bool,
    /// Whether any of these calls ran without a refused connection.
    was_unhindered: bool,
    failures: BTreeMap<Blocker, Evidence>,
}

#[derive(Default)]
struct Evidence {
    weight: u64,
    errors: BTreeMap<String, u64>,
}

impl Tally {
    /// Takes in a program's calls, and brings the successes in `stats` up to date.
    pub fn record(&mut self, catalog: &Catalog, program: &Program, trace: &Trace, stats: &mut Stats) {
        for (step, exchange) in program.steps.iter().zip(&trace.exchanges) {
            let by_request = || exchange.sent["name"].as_str().filter(|_| step.subject() == "tools/call");
            match step.tool().or_else(by_request) {
                // A server with one tool has no need to read the name.
                Some(UNKNOWN_TOOL) if catalog.tools.len() > 1 && exchange.worked() => {
                    self.control = Some(kept_text(exchange));
                    self.tools.keys().for_each(|name| self.publish(name, stats));
                }
                Some(name) => {
                    let Some(tool) = catalog.tool(name).filter(|_| exchange.was_sent()) else { continue };
                    let record = self.tools.entry(tool.name.clone()).or_default();
                    if exchange.worked() {
                        record.add_success(exchange);
                    } else if record.worked == 0 {
                        record.add_failure(tool, exchange);
                    }
                    self.publish(name, stats);
                }
                None => {
                    let counts = is_on_offer(catalog, step.subject(), &exchange.sent);
                    stats.successful_calls += u64::from(counts && exchange.worked());
                }
            }
        }
    }

    /// The likeliest reason why a tool has not worked, and the reply that it most often gave for that reason.
    pub fn blocker(&self, tool: &str) -> Option<(Blocker, Option<&str>)> {
        let record = self.tools.get(tool)?;
        let (blocker, evidence) = record.failures.iter().max_by_key(|(_, evidence)| evidence.weight)?;
        let commonest = evidence.errors.iter().max_by_key(|(error, count)| (**count, Reverse(error.len())));
        let stock_reply = (record.worked > 0).then_some(&record.first_reply);
        Some((*blocker, stock_reply.or(commonest.map(|(error, _)| error)).map(String::as_str)))
    }

    /// Updates a tool's successes. A reply that never varies counts for none, if a call that cannot have worked got it too.
    fn publish(&self, name: &str, stats: &mut Stats) {
        let (Some(record), Some(tool)) = (self.tools.get(name), stats.tools.get_mut(name)) else { return };
        let is_stock_reply = !record.has_varied
            && (!record.was_unhindered || self.control.as_ref() == Some(&record.first_reply));
        let successes = if is_stock_reply { 0 } else { record.worked };
        stats.successful_calls = stats.successful_calls + successes - tool.successes;
        tool.successes = successes;
    }
}

impl Record {
    fn add_success(&mut self, exchange: &Exchange) {
        self.worked += 1;
        self.was_unhindered |= !was_cut_off(exchange);
        if self.worked == 1 {
            self.first_reply = kept_text(exchange);
            // Note a likely blocker now, in case this reply never varies and the calls turn out to have failed.
            let named = || Blocker::named_by(exchange, &without_echo(&self.first_reply, exchange));
            let blocker = Blocker::seen_in(exchange).unwrap_or_else(named);
            self.failures.entry(blocker).or_default().weight += WEIGHT_OF_A_SIGNAL;
        } else if !self.has_varied {
            let text = kept_text(exchange);
            let is_news = |word: &str| {
                !words(&self.first_reply).any(|known| known == word) && !json::mentions(&exchange.sent, word)
            };
            self.has_varied = text != self.first_reply && words(&text).any(is_news);
        }
    }

    fn add_failure(&mut self, tool: &Tool, exchange: &Exchange) {
        let text = kept_text(exchange);
        let named = Blocker::named_by(exchange, &without_echo(&text, exchange));
        let (blocker, weight) = match (Blocker::seen_in(exchange), named) {
            // A database on a named host fails at the lookup, which looks the same as for any service.
            (Some(seen), Blocker::Database) => (seen.max(named), WEIGHT_OF_A_SIGNAL),
            (Some(seen), _) => (seen, WEIGHT_OF_A_SIGNAL),
            // We sent invalid arguments, so the refusal says nothing about the tool.
            _ if !tool.input().is_valid(&exchange.sent) => (Blocker::Arguments, 0),
            (None, Blocker::Arguments | Blocker::Unknown) => (named, 1),
            (None, _) => (named, WEIGHT_OF_A_NAMED_CAUSE),
        };
        let evidence = self.failures.entry(blocker).or_default();
        evidence.weight += weight;
        let has_room = evidence.errors.len() < ERRORS_PER_BLOCKER || evidence.errors.contains_key(&text);
        if has_room && !text.is_empty() {
            *evidence.errors.entry(text).or_default() += weight;
        }
    }
}

/// Whether a request is for a resource or prompt that the server lists. An answer about any other is no work.
fn is_on_offer(catalog: &Catalog, method: &str, params: &Value) -> bool {
    let fits_uri = |entry: &Value| {
        let start = entry["uriTemplate"].as_str().and_then(|template| template.split('{').next());
        start.zip(params["uri"].as_str()).is_some_and(|(start, uri)| uri.starts_with(start))
    };
    match method {
        "prompts/get" => catalog.prompts.iter().any(|entry| entry["name"] == params["name"]),
        "resources/read" => {
            catalog.resources.iter().any(|entry| entry["uri"] == params["uri"])
                || catalog.resource_templates.iter().any(fits_uri)
        }
        _ => false,
    }
}

fn kept_text(exchange: &Exchange) -> String {
    shorten(&exchange.reply_text(), KEPT_CHARACTERS)
}

fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|character: char| !character.is_alphanumeric()).filter(|word| !word.is_empty())
}

/// We send words such as "database" and "login", and a reply that quotes them names no cause.
pub(super) fn without_echo(text: &str, exchange: &Exchange) -> String {
    const SHORTEST_ECHO: usize = 3;
    let mut text = text.to_owned();
    json::visit(&exchange.sent, &mut |_, value| {
        if let Some(sent) = value.as_str().filter(|sent| sent.len() >= SHORTEST_ECHO) {
            text = text.replace(sent, "");
        }
    });
    text
}
