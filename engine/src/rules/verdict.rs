//! Decides whether one run of a rule's steps holds, breaks the rule, or is no instance of it.

use serde_json::{Map, Value, json};

use super::assertion::{Assertion, Failure};
use super::instance::Instance;
use super::step::{Ending, Input, StepRule};
use crate::base::json::last_key;
use crate::base::text::shorten;
use crate::checks::Case;
use crate::model::catalog::Tool;
use crate::model::program::template::{Directive, any_directive};
use crate::model::trace::{Exchange, Outcome};
use crate::resolve::path::first_of;
use crate::resolve::record::{record, select};

#[derive(Debug)]
pub enum Verdict {
    Held,
    Broken(Stop),
    /// A precondition failed, so the run says nothing about the rule.
    Unmet(Stop),
}

#[derive(Debug)]
pub struct Stop {
    /// Counted among the rule's steps.
    pub step: usize,
    /// Counted in the program.
    pub position: usize,
    pub reason: String,
    pub(super) fault: Fault,
}

/// Part of a finding's identity, so that reduction and replay do not take one way of failing for another.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Fault {
    /// The call did not end as expected.
    Ending,
    Reference,
    /// An assertion's path selects nothing.
    Path,
    Assertion,
}

impl Instance {
    /// How many steps at the end of a program are the rule's own.
    pub(super) fn length(&self) -> usize {
        self.rule.steps.iter().chain(&self.rule.cleanup).map(StepRule::calls).sum()
    }

    /// The verdict on a program of [`Self::program`].
    pub fn verdict(&self, case: &Case) -> Verdict {
        self.verdict_from(case, case.program.steps.len().saturating_sub(self.length()))
    }

    pub(super) fn verdict_from(&self, case: &Case, mut start: usize) -> Verdict {
        let mut bound = Map::new();
        for (index, step) in self.rule.steps.iter().enumerate() {
            let stop = |position, reason, fault| Stop { step: index, position, reason, fault };
            let mut records = Vec::new();
            for position in start..start + step.calls() {
                let exchange = case.trace.exchanges.get(position);
                let is_ours =
                    case.program.steps.get(position).is_some_and(|sent| sent.subject() == self.subject(step));
                let Some(exchange) = exchange.filter(|_| is_ours) else {
                    return Verdict::Unmet(stop(
                        position,
                        "the program is not the rule's".into(),
                        Fault::Ending,
                    ));
                };
                if let Outcome::Skipped(reason) = &exchange.outcome {
                    match (has_dangling_reference(case, position), records.is_empty()) {
                        // A repeated step ends when there is nothing more to follow.
                        (true, false) => break,
                        (true, true) if step.when.is_none() => {
                            return Verdict::Broken(stop(position, reason.clone(), Fault::Reference));
                        }
                        _ => return Verdict::Unmet(stop(position, reason.clone(), Fault::Ending)),
                    }
                }
                if let Err(reason) = self.precondition(case, step, exchange) {
                    return Verdict::Unmet(stop(position, reason, Fault::Ending));
                }
                if let Err(reason) = step.expect.check(self.subject(step), exchange) {
                    return Verdict::Broken(stop(position, reason, Fault::Ending));
                }
                records.push(self.record(case, step, exchange));
            }

            let position = start + records.len() - 1;
            let mut document = records.last().cloned().unwrap_or_default();
            if let Some(name) = &step.bind {
                bound.insert(
                    name.clone(),
                    if step.times.is_some() { records.into() } else { document.clone() },
                );
            }
            document["steps"] = bound.clone().into();
            if let Err(Failure { reason, .. }) = Assertion::evaluate_all(&step.assume, &mut document) {
                return Verdict::Unmet(stop(
                    position,
                    step.otherwise.clone().unwrap_or(reason),
                    Fault::Assertion,
                ));
            }
            if let Err(failure) = Assertion::evaluate_all(&step.assert, &mut document) {
                let fault = if failure.nothing_selected { Fault::Path } else { Fault::Assertion };
                return Verdict::Broken(stop(position, failure.reason, fault));
            }
            start += step.calls();
        }
        Verdict::Held
    }

    fn precondition(&self, case: &Case, step: &StepRule, exchange: &Exchange) -> Result<(), String> {
        if matches!(exchange.outcome, Outcome::Sent | Outcome::Unreadable(_)) {
            return Err("no reply was read".into());
        }
        if self.rule.used_views.contains("effects") && !case.target.sees_effects {
            return Err("effects are seen only in the sandbox".into());
        }
        let schema = case.catalog.tool(self.subject(step)).map(Tool::input);
        let is_valid = || schema.map(|schema| schema.is_valid(&exchange.sent));
        match step.input {
            Some(Input::SchemaValid) if is_valid() == Some(false) => {
                Err("the arguments break the schema".into())
            }
            Some(Input::SchemaInvalid) if is_valid() == Some(true) => {
                Err("the arguments satisfy the schema".into())
            }
            _ => step.when.map_or(Ok(()), |ending| ending.check(self.subject(step), exchange)),
        }
    }

    fn record(&self, case: &Case, step: &StepRule, exchange: &Exchange) -> Value {
        let wanted = |view: &str| self.rule.used_views.contains(view) || self.rule.used_views.contains("*");
        let mut record = Value::Object(record(exchange, wanted));
        if wanted("tool") {
            record["tool"] = case.catalog.tool(self.subject(step)).map_or(Value::Null, |tool| {
                json!({"name": tool.name, "description": tool.description(), "annotations": tool.entry["annotations"]})
            });
        }
        if let Some(binding) = self.binding(step).filter(|_| wanted("takes")) {
            let argument =
                |pointer| json!({"name": last_key(pointer), "value": exchange.sent.pointer(pointer)});
            record["takes"] =
                binding.takes.iter().map(|(alias, pointer)| (alias.clone(), argument(pointer))).collect();
        }
        for (name, paths) in &self.rule.views {
            if let Some(value) = first_of(paths, &record).cloned() {
                record[name] = value;
            }
        }
        record
    }
}

impl Ending {
    fn check(self, subject: &str, exchange: &Exchange) -> Result<(), String> {
        let said = || shorten(&exchange.reply_text(), 200);
        match (&exchange.outcome, self) {
            (Outcome::Silence(_), _) => Err(format!("`{subject}` did not answer")),
            (Outcome::Lost, _) if !is_turned_away(exchange) => {
                Err(format!("the server was lost while `{subject}` ran"))
            }
            (_, Self::Success) if !exchange.succeeded() => {
                Err(format!("`{subject}` refused the call: {}", said()))
            }
            (_, Self::Refusal) if exchange.succeeded() => {
                Err(format!("`{subject}` accepted the call: {}", said()))
            }
            _ => Ok(()),
        }
    }
}

/// An HTTP server may refuse with a bare status, such as 401 or 429.
fn is_turned_away(exchange: &Exchange) -> bool {
    exchange.http.as_ref().and_then(|reply| reply.status).is_some_and(|status| (400..500).contains(&status))
}

/// Tells a step that was skipped for want of an earlier result from one that the guard held back.
fn has_dangling_reference(case: &Case, position: usize) -> bool {
    let dangles = |directive: &Directive| match directive {
        Directive::Result { step, path, .. } if path.starts_with('$') => {
            case.trace.exchanges.get(*step).and_then(|earlier| select(path, earlier)).is_none()
        }
        _ => false,
    };
    case.program.steps[position].payload().is_some_and(|payload| any_directive(payload, &dangles))
}
