//! Rules as oracles: for their own programs, for every call of a fuzzer, and for a stored finding.

use std::collections::HashMap;
use std::rc::Rc;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::generator::Generator;
use super::instance::{Binding, Instance};
use super::node::Node;
use super::rule::{Form, Rule};
use super::step::Input;
use super::verdict::{Fault, Stop, Verdict};
use crate::base::text::shorten;
use crate::checks::{Case, Oracle};
use crate::model::catalog::Tool;
use crate::model::violation::{BrokenRule, Check, Violation};

const DEFINITION_VERSION: u32 = 1;

/// What a finding keeps of its rule. Arguments are left out: they may be secret, and the program has them.
#[derive(Serialize, Deserialize)]
struct Definition {
    version: u32,
    form: Form,
    rule: Value,
    tools: Vec<Binding>,
    /// How many steps follow the rule's own. Absent when the rule itself can tell which calls it is about.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    steps_after: Option<usize>,
}

struct Judge {
    instance: Instance,
    /// Where the rule's steps are, or `None` to judge every call that is an instance of it.
    steps_after: Option<usize>,
}

/// The oracle that judges a replay of a finding.
pub fn oracle_for(broken: &BrokenRule) -> Result<Box<dyn Oracle>, UnreadableRule> {
    let unreadable = |cause: String| UnreadableRule { name: broken.name.clone(), cause };
    if broken.definition["version"].as_u64() > Some(DEFINITION_VERSION.into()) {
        return Err(unreadable("only a newer wallfacer reads it".into()));
    }
    let definition =
        Definition::deserialize(&broken.definition).map_err(|error| unreadable(error.to_string()))?;
    let rule = Rule::compile(definition.form, &Node::root(&definition.rule), &Rc::default())
        .map_err(|mistake| unreadable(mistake.message))?;
    let instance = Instance { rule, bindings: definition.tools };
    Ok(Box::new(Judge { instance, steps_after: definition.steps_after }))
}

#[derive(Debug, thiserror::Error)]
#[error("the stored rule `{name}` cannot be read: {cause}")]
pub struct UnreadableRule {
    name: String,
    cause: String,
}

/// An oracle that holds every call, whoever made it, to those of the rules that it is an instance of.
pub fn every_call_oracle(rules: Vec<Rule>) -> Box<dyn Oracle> {
    let mut by_tool: HashMap<String, Vec<Judge>> = HashMap::new();
    Box::new(move |case: &Case| {
        let mut violations = Vec::new();
        for (position, step, _) in case.steps() {
            let Some(tool) = step.tool().and_then(|name| case.catalog.tool(name)) else { continue };
            if !by_tool.contains_key(&tool.name) {
                by_tool.insert(tool.name.clone(), judges_of(&rules, tool));
            }
            violations
                .extend(by_tool[&tool.name].iter().filter_map(|judge| judge.judge_call(case, position)));
        }
        violations
    })
}

fn judges_of(rules: &[Rule], tool: &Tool) -> Vec<Judge> {
    let judge = |rule: &Rule| {
        let (alias, selector) = rule.tools.first()?;
        let binding = Binding { alias: alias.clone(), tool: tool.name.clone(), takes: selector.fit(tool)? };
        Some(Judge { instance: rule.instance(vec![binding]).ok()?, steps_after: None })
    };
    rules.iter().filter(|rule| rule.judges_any_call()).filter_map(judge).collect()
}

impl Rule {
    /// Whether the rule can recognise the calls that it applies to among those that others made.
    pub fn judges_any_call(&self) -> bool {
        self.form != Form::Sequence
            && self.unset_parameters.is_empty()
            && self.asserts_anything()
            && self.steps[0].input != Some(Input::Working)
    }

    /// Whether it can still recognise them in the form that a finding stores, which has no arguments.
    fn is_reducible(&self) -> bool {
        let step = &self.steps[0];
        let by_bounds =
            || step.with.is_empty() && step.generate.iter().all(|(_, generator)| !generator.is_listed());
        self.judges_any_call() && (step.input.is_some() || by_bounds())
    }
}

impl Instance {
    /// The oracle for this instance's own programs.
    pub fn oracle(&self) -> Box<dyn Oracle> {
        Box::new(Judge { instance: self.clone(), steps_after: (!self.rule.is_reducible()).then_some(0) })
    }

    /// Whether these are arguments that the rule's only step could have sent.
    fn admits(&self, template: &Value, sent: &Value) -> bool {
        let step = &self.rule.steps[0];
        let place = |arguments: &'_ Value, name: &str| {
            let taken =
                self.bindings.iter().flat_map(|binding| &binding.takes).find(|(alias, _)| alias == name);
            taken.map_or_else(|| arguments.get(name), |(_, pointer)| arguments.pointer(pointer)).cloned()
        };
        let in_range = |(name, generator): &(String, Generator)| {
            place(sent, name).is_some_and(|value| generator.admits(&value))
        };
        step.input.is_some()
            || (sent
                .as_object()
                .is_some_and(|members| members.len() == step.with.len() + step.generate.len())
                && step.with.iter().all(|(name, fixed)| place(template, name) == Some(fixed.fill(&|_| 0)))
                && step.generate.iter().all(in_range))
    }

    fn violation(&self, case: &Case, start: usize, stop: Stop, is_placed: bool) -> Violation {
        let rule = &self.rule;
        let check = match rule.form {
            Form::Sequence => Check::Sequence,
            Form::Drift => Check::OutputSchema,
            _ => Check::Invariant,
        };
        let fault = match stop.fault {
            Fault::Ending => "ending",
            Fault::Reference => "reference",
            Fault::Path => "path",
            Fault::Assertion => "assertion",
        };
        let cause = format!("{} step {} {fault}", rule.name, stop.step);
        let exchange = &case.trace.exchanges[stop.position];
        let show = |value: &Value| shorten(&value.to_string(), 2000);
        let (headline, rest) = stop.reason.split_once('\n').unwrap_or((&stop.reason, ""));
        let lines = [
            Some(rest.to_owned()).filter(|rest| !rest.is_empty()),
            Some(rule.description.clone()).filter(|description| !description.is_empty()),
            exchange.was_sent().then(|| format!("input: {}", show(&exchange.sent))),
            exchange.reply().map(|reply| format!("response: {}", show(reply))),
        ];
        let steps_after = is_placed.then(|| case.program.steps.len().saturating_sub(start + self.length()));
        let message = format!("{}: {headline}", rule.name);
        Violation {
            severity: rule.severity.unwrap_or(check.default_severity()),
            // A sequence is one bug, whichever of several tools shows it.
            common_to_tools: rule.once || rule.form == Form::Sequence,
            reducible: steps_after.is_none(),
            rule: Some(BrokenRule { name: rule.name.clone(), definition: self.definition(steps_after) }),
            ..Violation::new(check, stop.position, self.subject(&rule.steps[stop.step]), cause, message)
        }
        .with_details(lines.into_iter().flatten().collect::<Vec<_>>().join("\n"))
    }

    fn definition(&self, steps_after: Option<usize>) -> Value {
        let strip = |call: &mut Value| {
            let Some(members) = call.as_object_mut() else { return };
            members.retain(|key, _| {
                !["with", "where", "tools", "needs", "test_fixtures"].contains(&key.as_str())
            });
            let had_arguments = members.shift_remove("fixed").is_some() || members.contains_key("generate");
            if had_arguments && steps_after.is_some() {
                members.shift_remove("generate");
            }
            if had_arguments && self.rule.form != Form::Sequence && !members.contains_key("generate") {
                members.insert("fixed".into(), json!({}));
            }
        };
        let mut rule = self.rule.source.clone();
        strip(&mut rule);
        for key in ["apply", "steps", "cleanup"] {
            match rule.get_mut(key) {
                Some(Value::Array(steps)) => steps.iter_mut().for_each(strip),
                Some(call) => strip(call),
                None => {}
            }
        }
        let (version, form, tools) = (DEFINITION_VERSION, self.rule.form, self.bindings.clone());
        json!(Definition { version, form, rule, tools, steps_after })
    }
}

impl Judge {
    fn judge_from(&self, case: &Case, start: usize) -> Option<Violation> {
        // A stored rule has lost its arguments, so it cannot say for itself that it is not reducible.
        let is_placed = self.steps_after.is_some() || !self.instance.rule.is_reducible();
        match self.instance.verdict_from(case, start) {
            Verdict::Broken(stop) => Some(self.instance.violation(case, start, stop, is_placed)),
            Verdict::Held | Verdict::Unmet(_) => None,
        }
    }

    fn judge_call(&self, case: &Case, position: usize) -> Option<Violation> {
        let (step, exchange) = (&case.program.steps[position], &case.trace.exchanges[position]);
        // A call in a deliberately broken envelope is not what a rule speaks of.
        let is_ordinary = step.id.is_none()
            && step.http.verb.is_none()
            && step.http.headers.is_empty()
            && step.http.anonymous == self.instance.rule.steps[0].anonymous
            && exchange.revision.is_some();
        let is_instance = step.tool() == self.instance.tools().next()
            && self.instance.admits(step.payload()?, &exchange.sent);
        (is_ordinary && is_instance).then(|| self.judge_from(case, position))?
    }
}

impl Oracle for Judge {
    fn judge(&mut self, case: &Case) -> Vec<Violation> {
        match self.steps_after {
            Some(after) => {
                let start =
                    case.program.steps.len().checked_sub(after.saturating_add(self.instance.length()));
                start.and_then(|start| self.judge_from(case, start)).into_iter().collect()
            }
            None => case.steps().filter_map(|(position, ..)| self.judge_call(case, position)).collect(),
        }
    }
}
