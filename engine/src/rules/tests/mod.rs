//! Rules are loaded from text and run against a function that stands in for a server.

mod editor_schema;
mod language;
mod loading;
mod manual;
mod packs;

use serde_json::{Value, json};

use super::*;
use crate::model::catalog::Catalog;
use crate::model::program::{Program, Step};
use crate::model::trace::Outcome;
use crate::model::violation::Violation;
use crate::resolve::Scope;
use crate::target::case_builder::CaseBuilder;

/// The built-in packs after some of the test's own, with these values for parameters.
#[derive(Default)]
struct Shelf<'a> {
    packs: &'a [(&'a str, &'a str)],
    given: &'a [(&'a str, &'a str)],
}

impl Library for Shelf<'_> {
    fn pack(&self, name: &str) -> Result<Source, String> {
        let (_, text) =
            self.packs.iter().chain(&PACKS).find(|(known, _)| *known == name).ok_or("no such pack")?;
        Ok(Source { label: format!("{name}.yaml"), pack: Some(name.into()), text: (*text).into() })
    }

    fn parameter(&self, _: &[&str], name: &str) -> Option<(String, Origin)> {
        self.given
            .iter()
            .find(|(key, _)| *key == name)
            .map(|(_, value)| ((*value).into(), Origin::CommandLine))
    }
}

impl Shelf<'_> {
    fn load(&self, text: &str) -> Result<RuleSet, LoadError> {
        RuleSet::load(Source { label: "rules.yaml".into(), pack: None, text: text.into() }, self)
    }
}

fn rules(text: &str) -> Vec<Rule> {
    Shelf::default().load(text).unwrap_or_else(|error| panic!("{error}")).rules
}

fn catalog(names: &[&str]) -> Catalog {
    Catalog::of_tools(names.iter().map(|name| json!({"name": name, "inputSchema": {"type": "object"}})))
}

fn bind<'a>(rule: &'a Rule, catalog: &Catalog) -> Bound<'a> {
    rule.bind(&Server { catalog, objection: &|_| None, has_credentials: false })
}

fn instances(rule: &Rule, catalog: &Catalog) -> Vec<Instance> {
    bind(rule, catalog).instances().map(Result::unwrap).collect()
}

fn structured(data: Value) -> Outcome {
    Outcome::Result(json!({"content": [], "structuredContent": data}))
}

type Answer<'a> = &'a mut dyn FnMut(&str, &Value) -> Outcome;

fn play(program: &Program, catalog: &Catalog, answer: Answer) -> CaseBuilder {
    let mut builder = CaseBuilder { catalog: catalog.clone(), ..CaseBuilder::default() };
    for step in &program.steps {
        let sent = Scope { target: &builder.target, earlier: &builder.trace.exchanges }
            .resolve(step.payload().unwrap());
        let outcome = sent.clone().map_or_else(Outcome::Skipped, |sent| answer(step.subject(), &sent));
        builder = builder.with_step(step.clone(), outcome);
        builder.trace.exchanges.last_mut().unwrap().sent = sent.unwrap_or_default();
    }
    builder
}

/// The first violation of each instance. The rule that it stores must judge the same run alike.
fn run(text: &str, catalog: &Catalog, answer: Answer) -> Vec<Violation> {
    let instances: Vec<_> = rules(text).iter().flat_map(|rule| instances(rule, catalog)).collect();
    assert!(!instances.is_empty(), "no rule is bound");
    let mut first_violation = |instance: &Instance| {
        (0..instance.cases(5)).find_map(|case| {
            let program = instance
                .program(1, case, catalog, &|tool, _, _| Some(Step::call(&tool.name, json!({})).into()));
            let builder = play(&program.unwrap(), catalog, answer);
            let violation = instance.oracle().judge(&builder.case()).pop()?;
            let replayed = oracle_for(violation.rule.as_ref().unwrap()).unwrap().judge(&builder.case());
            assert_eq!(replayed.iter().map(Violation::id).collect::<Vec<_>>(), [violation.id()]);
            assert_eq!(replayed[0].reducible, violation.reducible);
            assert_eq!(
                replayed[0].rule.as_ref().unwrap().definition["steps_after"],
                violation.rule.as_ref().unwrap().definition["steps_after"]
            );
            Some(violation)
        })
    };
    instances.iter().filter_map(&mut first_violation).collect()
}
