//! A rule bound to the tools of one server, and the program of each of its cases.

use std::collections::HashMap;

use arbitrary::Unstructured;
use fastrand::Rng;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::rule::{Form, Rule};
use super::selector::Takes;
use super::step::{Callee, Input, StepRule};
use crate::model::catalog::{Catalog, Tool};
use crate::model::program::{Program, Step};
use crate::model::violation::short_digest;
use crate::schema::dice::seeded_bytes;

/// A rule about several tools is tried with at most this many combinations of them, unless it says otherwise.
const USUAL_MAX_COMBINATIONS: usize = 24;

#[derive(Clone)]
pub struct Instance {
    pub rule: Rule,
    pub(super) bindings: Vec<Binding>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Binding {
    pub alias: String,
    pub tool: String,
    pub takes: Takes,
}

/// What binding has to know about a server.
pub struct Server<'a> {
    pub catalog: &'a Catalog,
    /// Why a tool is not to be called in this run, if it is not.
    pub objection: &'a dyn Fn(&Tool) -> Option<String>,
    /// Whether requests carry credentials that a step could leave out.
    pub has_credentials: bool,
}

/// Gives a program that ends in a call of the tool with arguments of this kind, after any steps they refer to.
pub type ArgumentSource<'a> = &'a dyn Fn(&Tool, Input, &mut Unstructured) -> Option<Program>;

/// A rule with the tools that it applies to.
pub struct Bound<'a> {
    rule: &'a Rule,
    combinations: Vec<Vec<Binding>>,
    /// Tools that fit but are not to be called.
    pub withheld: Vec<String>,
    /// Why there is no instance.
    pub reason: Option<String>,
}

impl Bound<'_> {
    /// Each is compiled as it is taken, since there may be one for every tool. That fails if the tool's name does
    /// not fit into the rule's text.
    pub fn instances(&self) -> impl Iterator<Item = Result<Instance, String>> {
        self.combinations.iter().map(|bindings| self.rule.instance(bindings.clone()))
    }

    /// Those of every instance. One may come more than once.
    pub fn tools(&self) -> impl Iterator<Item = &str> {
        self.combinations.iter().flatten().map(|binding| binding.tool.as_str())
    }
}

impl Rule {
    pub fn bind(&self, server: &Server) -> Bound<'_> {
        let mut bound = Bound { rule: self, combinations: Vec::new(), withheld: Vec::new(), reason: None };
        bound.reason = self.bind_into(server, &mut bound).err();
        bound
    }

    fn bind_into(&self, server: &Server, bound: &mut Bound) -> Result<(), String> {
        if !self.unset_parameters.is_empty() {
            return Err(format!("it runs only when given `{}`", self.unset_parameters.join("`, `")));
        }
        if self.steps.iter().any(|step| step.anonymous) && !server.has_credentials {
            return Err("it needs an HTTP server and a header with credentials".into());
        }
        let usual_most = if self.tools.len() > 1 { USUAL_MAX_COMBINATIONS } else { usize::MAX };
        let mut combinations = vec![Vec::<Binding>::new()];
        for (alias, selector) in &self.tools {
            let (mut candidates, mut objection) = (Vec::new(), None);
            for tool in &server.catalog.tools {
                match selector.fit(tool).map(|takes| (takes, (server.objection)(tool))) {
                    Some((takes, None)) => {
                        candidates.push(Binding { alias: alias.clone(), tool: tool.name.clone(), takes })
                    }
                    Some((_, Some(reason))) => {
                        objection = Some(format!("`{}` is not called: {reason}", tool.name));
                        bound.withheld.push(tool.name.clone());
                    }
                    None => {}
                }
            }
            let most = self.max_tools.unwrap_or(usual_most).max(1);
            combinations = extend(&combinations, &candidates, selector.is_by_name(), most, server.catalog);
            if combinations.is_empty() {
                return Err(objection.unwrap_or_else(|| selector.absence(&server.catalog.tools)));
            }
        }
        bound.combinations = combinations;
        Ok(())
    }

    pub(super) fn instance(&self, bindings: Vec<Binding>) -> Result<Instance, String> {
        let rule = self.for_tool(bindings.first().map_or("", |binding| &binding.tool))?;
        Ok(Instance { rule, bindings })
    }
}

/// Adds a candidate to each combination. If that makes too many, each gets its likeliest partners: those that
/// are about the same things as its first tool.
fn extend(
    combinations: &[Vec<Binding>],
    candidates: &[Binding],
    may_repeat: bool,
    most: usize,
    catalog: &Catalog,
) -> Vec<Vec<Binding>> {
    let nouns = |binding: &Binding| catalog.tool(&binding.tool).map(Tool::nouns);
    let mut ranked = Vec::new();
    for (number, chosen) in combinations.iter().enumerate() {
        let is_free = |next: &Binding| may_repeat || chosen.iter().all(|other| other.tool != next.tool);
        let mut partners: Vec<usize> =
            (0..candidates.len()).filter(|next| is_free(&candidates[*next])).collect();
        partners.sort_by_cached_key(|next| {
            chosen.first().is_some_and(|first| nouns(first) != nouns(&candidates[*next]))
        });
        ranked.extend(partners.into_iter().take(most).enumerate().map(|(rank, next)| (rank, number, next)));
    }
    ranked.sort_unstable();
    ranked.truncate(most);
    ranked.sort_unstable_by_key(|(_, number, next)| (*number, *next));
    let combined =
        |(_, number, next): (usize, usize, usize)| [&combinations[number], &candidates[next..=next]].concat();
    ranked.into_iter().map(combined).collect()
}

impl Instance {
    pub fn tools(&self) -> impl Iterator<Item = &str> {
        self.bindings.iter().map(|binding| binding.tool.as_str())
    }

    /// How many programs to run, where `usual` is the number for an invariant that does not say.
    pub fn cases(&self, usual: usize) -> usize {
        let rule = &self.rule;
        if rule.form == Form::Checks {
            return rule.cases.unwrap_or(0);
        }
        let generators = || rule.steps.iter().flat_map(|step| &step.generate);
        let listed: Option<Vec<_>> = generators().map(|(_, generator)| generator.variants()).collect();
        let unstated = match listed.and_then(|counts| counts.into_iter().max()) {
            Some(variants) => variants,
            None if rule.form == Form::Sequence && !rule.steps.iter().any(StepRule::varies) => 1,
            None => usual,
        };
        rule.cases.unwrap_or(unstated).max(1)
    }

    /// Whether another case could go differently up to and including this step of the rule.
    pub fn varies_by(&self, step: usize) -> bool {
        self.rule.steps.iter().take(step + 1).any(StepRule::varies)
    }

    /// The rule's own steps come last, after whatever their arguments refer to.
    pub fn program(
        &self,
        seed: u64,
        case: usize,
        catalog: &Catalog,
        source: ArgumentSource,
    ) -> Option<Program> {
        let digest = short_digest(format!("{seed} {} {case}", self.rule.name).as_bytes());
        let mut rng = Rng::with_seed(u64::from_str_radix(&digest, 16).unwrap_or_default());
        let steps = || self.rule.steps.iter().chain(&self.rule.cleanup);
        let mut program = Program::new(Vec::new());

        let mut working: HashMap<&str, Value> = HashMap::new();
        let mut bases = Vec::new();
        for step in steps() {
            let tool = self.binding(step).and_then(|binding| catalog.tool(&binding.tool));
            bases.push(match (tool, step.input) {
                (Some(tool), Some(Input::Working)) if working.contains_key(tool.name.as_str()) => {
                    working[tool.name.as_str()].clone()
                }
                (Some(tool), Some(input)) => {
                    let bytes = seeded_bytes(rng.u64(..), 512);
                    program.append(&source(tool, input, &mut Unstructured::new(&bytes))?);
                    let arguments = program.steps.pop()?.payload()?.clone();
                    if input == Input::Working {
                        working.insert(&tool.name, arguments.clone());
                    }
                    arguments
                }
                _ => json!({}),
            });
        }

        let mut bound: HashMap<&str, usize> = HashMap::new();
        for (step, base) in steps().zip(bases) {
            for _ in 0..step.calls() {
                let previous = program.steps.len().saturating_sub(1);
                let position =
                    |name: Option<&str>| name.and_then(|name| bound.get(name).copied()).unwrap_or(previous);
                let given = step.with.iter().map(|(name, template)| (name, template.fill(&position)));
                let generated =
                    step.generate.iter().map(|(name, generator)| (name, generator.value(case, &mut rng)));
                let mut arguments = base.clone();
                for (name, value) in given.chain(generated) {
                    self.set(step, catalog, &mut arguments, name, value);
                }
                program.push(self.step(step, arguments));
            }
            bound.extend(step.bind.as_deref().map(|name| (name, program.steps.len() - 1)));
        }
        Some(program)
    }

    /// `name` is the rule's own name for an argument, or else the argument's.
    fn set(&self, step: &StepRule, catalog: &Catalog, arguments: &mut Value, name: &str, value: Value) {
        let place = self.binding(step).and_then(|binding| {
            let (_, pointer) = binding.takes.iter().find(|(alias, _)| alias == name)?;
            Some((catalog.tool(&binding.tool)?.declared_input(), pointer))
        });
        match (place, arguments) {
            (Some((schema, pointer)), arguments) => schema.set(arguments, pointer, value),
            (None, Value::Object(members)) => drop(members.insert(name.to_owned(), value)),
            (None, _) => {}
        }
    }

    fn step(&self, rule: &StepRule, arguments: Value) -> Step {
        let mut step = match &rule.callee {
            Callee::Request(method) => Step::request(method, arguments),
            _ => Step::call(self.subject(rule), arguments),
        };
        step.http.anonymous = rule.anonymous;
        step.in_session(rule.session)
    }

    pub(super) fn binding(&self, step: &StepRule) -> Option<&Binding> {
        let Callee::Tool(alias) = &step.callee else { return None };
        self.bindings.iter().find(|binding| binding.alias == *alias)
    }

    /// The tool that a step calls, or its method.
    pub(super) fn subject<'a>(&'a self, step: &'a StepRule) -> &'a str {
        let (Callee::Tool(name) | Callee::Unlisted(name) | Callee::Request(name)) = &step.callee;
        self.binding(step).map_or(name, |binding| &binding.tool)
    }
}

impl StepRule {
    fn varies(&self) -> bool {
        !self.generate.is_empty() || self.input.is_some_and(|input| input != Input::Working)
    }
}
