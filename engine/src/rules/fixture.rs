//! `test_fixtures`: made-up replies on which a rule is tried without a server.

use std::fmt;

use serde_json::{Value, json};

use super::instance::{Binding, Instance};
use super::node::{Node, Read};
use super::rule::{Form, Rule, STAND_IN};
use super::verdict::{Fault, Verdict};
use crate::base::json::escape;
use crate::checks::Case;
use crate::model::catalog::Catalog;
use crate::model::trace::{Exchange, Outcome, Trace};
use crate::resolve::Scope;
use crate::target::Target;

pub const CALL_FIXTURE_KEYS: [&str; 4] = ["name", "expect", "input", "response"];
pub const SEQUENCE_FIXTURE_KEYS: [&str; 3] = ["name", "expect", "responses"];

#[derive(Clone)]
pub struct Fixture {
    name: String,
    input: Option<Value>,
    /// For each step its replies, of which only a repeated step has several.
    responses: Vec<Vec<Value>>,
    expected: Judged,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Judged {
    Pass,
    Fail,
    Skip,
    /// The fixture does not fit the rule, which matches no expectation.
    Flawed,
}

pub struct Trial {
    pub fixture: String,
    pub expected: Judged,
    pub actual: Judged,
    pub reason: String,
}

impl Fixture {
    pub(super) fn read(node: &Node, form: Form) -> Read<Self> {
        let replies = |node: &Node| match &node.one_or_more()[..] {
            // A step has at least one response, so this is a reply that is an empty list.
            [] => Ok(vec![result(node.value)]),
            replies => Ok(replies.iter().map(|reply| result(reply.value)).collect()),
        };
        let responses = if form == Form::Sequence {
            node.allow(&SEQUENCE_FIXTURE_KEYS)?;
            node.required("responses")?.items()?.iter().map(replies).collect::<Read<_>>()?
        } else {
            node.allow(&CALL_FIXTURE_KEYS)?;
            vec![vec![result(node.required("response")?.value)]]
        };
        let expected = [("pass", &Judged::Pass), ("fail", &Judged::Fail), ("skip", &Judged::Skip)];
        Ok(Self {
            name: node.required("name")?.text()?,
            input: node.get("input").map(|input| input.value.clone()),
            responses,
            expected: node.required("expect")?.choice(&expected)?.clone(),
        })
    }

    fn judge(&self, instance: &Instance) -> (Judged, String) {
        let rule = &instance.rule;
        if !(rule.steps.len()..=rule.steps.len() + rule.cleanup.len()).contains(&self.responses.len()) {
            return (
                Judged::Flawed,
                format!("{} responses for {} steps", self.responses.len(), rule.steps.len()),
            );
        }
        // With no tool in the catalog, nothing asks the source for arguments.
        let (catalog, target) = (Catalog::default(), Target { sees_effects: true, ..Target::default() });
        let Some(program) = instance.program(0, 0, &catalog, &|_, _, _| None) else {
            return (Judged::Flawed, "the rule has no program".into());
        };
        let replies = rule.steps.iter().zip(&self.responses).flat_map(|(step, replies)| {
            replies.iter().chain(replies.last().into_iter().cycle()).take(step.calls())
        });
        let mut trace = Trace::default();
        for (step, reply) in program.steps.iter().zip(replies) {
            let template = self.input.as_ref().or(step.payload()).unwrap_or(&Value::Null);
            trace.exchanges.push(
                match (Scope { target: &target, earlier: &trace.exchanges }).resolve(template) {
                    Ok(sent) => {
                        Exchange { sent, outcome: Outcome::Result(reply.clone()), ..Exchange::default() }
                    }
                    Err(reason) => Exchange { outcome: Outcome::Skipped(reason), ..Exchange::default() },
                },
            );
        }
        match instance.verdict(&Case { catalog: &catalog, target: &target, program: &program, trace: &trace })
        {
            Verdict::Held => (Judged::Pass, "the rule holds".into()),
            Verdict::Unmet(stop) => (Judged::Skip, stop.reason),
            Verdict::Broken(stop) => {
                let is_flaw = stop.fault == Fault::Reference
                    || (stop.fault == Fault::Path && rule.form != Form::Sequence);
                (if is_flaw { Judged::Flawed } else { Judged::Fail }, stop.reason)
            }
        }
    }
}

/// A bare string is short for a result with that text.
fn result(reply: &Value) -> Value {
    if reply.is_string() { json!({"content": [{"type": "text", "text": reply}]}) } else { reply.clone() }
}

impl Rule {
    pub fn try_fixtures(&self) -> Vec<Trial> {
        let bindings = self.tools.iter().map(|(alias, selector)| Binding {
            alias: alias.clone(),
            tool: if self.form == Form::Sequence { alias.clone() } else { STAND_IN.to_owned() },
            takes: selector
                .argument_names()
                .map(|name| (name.to_owned(), format!("/{}", escape(name))))
                .collect(),
        });
        let instance = Instance { rule: self.clone(), bindings: bindings.collect() };
        let trial = |fixture: &Fixture| {
            let (actual, reason) = fixture.judge(&instance);
            Trial { fixture: fixture.name.clone(), expected: fixture.expected.clone(), actual, reason }
        };
        self.fixtures.iter().map(trial).collect()
    }
}

impl fmt::Display for Judged {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(match self {
            Self::Pass => "pass",
            Self::Fail => "fail",
            Self::Skip => "skip",
            Self::Flawed => "a structural error",
        })
    }
}
