//! The four sections of a rule file all compile to one shape: tools to find, and steps to send to them.

use std::collections::BTreeSet;
use std::rc::Rc;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::assertion::read_paths;
use super::fixture::Fixture;
use super::grammar::Grammar;
use super::node::{Node, Read};
use super::overrides::Override;
use super::parameters::{TOOL_NAME, with_tool_name};
use super::selector::Selector;
use super::step::{CALL_KEYS, Callee, Context, Ending, Input, StepRule};
use crate::base::json::{last_key, visit};
use crate::model::violation::{Check, Severity};
use crate::redact::is_sensitive_name;
use crate::resolve::path::{Path, Scope};

pub const RULE_KEYS: [&str; 7] = ["name", "severity", "views", "needs", "max_tools", "restart", "once"];
pub const APPLY_KEYS: [&str; 3] = ["fixed", "cases", "test_fixtures"];
pub const SEQUENCE_KEYS: [&str; 5] = ["tools", "steps", "cleanup", "cases", "test_fixtures"];
pub const CHECKS_KEYS: [&str; 7] = ["run", "where", "cases", "when", "assume", "assert", "test_fixtures"];
/// What `{{tool_name}}` stands for until a rule is bound, and so in fixtures.
pub const STAND_IN: &str = "__pack_test__";
/// The name of the only tool of a rule that is no sequence.
pub const ONLY_TOOL: &str = "tool";

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Form {
    Invariant,
    ForEachTool,
    Sequence,
    /// Names built-in checks, whose own tactics make the calls.
    Checks,
    /// An invariant that was learned from replies, and is in no file.
    Drift,
}

#[derive(Clone)]
pub struct Rule {
    pub form: Form,
    /// May hold `{{tool_name}}` until the rule is bound.
    pub name: String,
    pub description: String,
    pub pack: Option<String>,
    pub severity: Option<Severity>,
    /// The rule is off until these have values.
    pub unset_parameters: Vec<String>,
    pub checks: Vec<Check>,
    /// The rule leaves the server in a state that would spoil other rules.
    pub restart: bool,
    /// One finding stands for all tools.
    pub once: bool,
    /// The values of its file's secret parameters, which may stand under any name in the rule.
    pub(super) secret_parameters: Vec<String>,
    pub(super) overrides: Vec<Override>,
    pub(super) max_tools: Option<usize>,
    pub(super) cases: Option<usize>,
    pub(super) tools: Vec<(String, Selector)>,
    pub(super) views: Vec<(String, Vec<Path>)>,
    pub(super) steps: Vec<StepRule>,
    pub(super) cleanup: Vec<StepRule>,
    pub(super) fixtures: Vec<Fixture>,
    pub(super) used_views: BTreeSet<String>,
    pub(super) source: Value,
    pub(super) grammar: Rc<Grammar>,
}

impl Form {
    pub const IN_FILES: [Self; 4] = [Self::Invariant, Self::ForEachTool, Self::Sequence, Self::Checks];

    pub fn section(self) -> &'static str {
        match self {
            Self::Invariant | Self::Drift => "invariants",
            Self::ForEachTool => "for_each_tool",
            Self::Sequence => "sequences",
            Self::Checks => "checks",
        }
    }

    pub(super) fn keys(self) -> Vec<&'static str> {
        let own = match self {
            Self::Invariant | Self::Drift => [&["tool"][..], &CALL_KEYS, &APPLY_KEYS].concat(),
            Self::ForEachTool => vec!["where", "apply"],
            Self::Sequence => SEQUENCE_KEYS.to_vec(),
            Self::Checks => CHECKS_KEYS.to_vec(),
        };
        [&RULE_KEYS[..], &own].concat()
    }
}

impl Rule {
    pub(super) fn read(form: Form, node: &Node, grammar: &Rc<Grammar>) -> Read<Self> {
        let filled = with_tool_name(node.value, STAND_IN);
        let rule = Self::compile(form, &node.holding(&filled), grammar)?;
        let selects_tools = matches!(form, Form::ForEachTool | Form::Checks) || node.get("tools").is_some();
        if filled != *node.value && !selects_tools {
            return Err(
                node.mistake(format!("`{{{{{TOOL_NAME}}}}}` needs `for_each_tool`, or a sequence's `tools`"))
            );
        }
        Ok(Self { name: node.required("name")?.text()?, source: node.value.clone(), ..rule })
    }

    /// The rule as it reads for one tool.
    pub(super) fn for_tool(&self, tool: &str) -> Result<Self, String> {
        let source = with_tool_name(&self.source, tool);
        let rule = Self::compile(self.form, &Node::root(&source), &self.grammar)
            .map_err(|mistake| mistake.message)?;
        Ok(Self { pack: self.pack.clone(), overrides: self.overrides.clone(), ..rule })
    }

    pub(super) fn compile(form: Form, node: &Node, grammar: &Rc<Grammar>) -> Read<Self> {
        node.allow(&form.keys())?;
        let mut scope = Scope::default();
        let views = node.each_named("views", |paths| read_paths(paths, &scope))?;
        scope.own_views = views.iter().map(|(name, _)| name.clone()).collect();
        let mut context = Context { scope, views: &views, grammar };

        let body = if form == Form::ForEachTool { node.required("apply")? } else { node.clone() };
        let (tools, steps) = match form {
            Form::Sequence => read_sequence(node, &mut context)?,
            _ => {
                let (selector, step) = read_single_call(form, node, &body, &context)?;
                (vec![(ONLY_TOOL.to_owned(), selector)], vec![step])
            }
        };
        let cleanup = node.each("cleanup", |step| StepRule::read_step(step, &mut context))?;
        let used_views = context.scope.used.take();
        let mut rule = Self {
            form,
            name: node.required("name")?.text()?,
            description: node.optional("description", Node::text)?.unwrap_or_default().trim().to_owned(),
            pack: None,
            severity: node.optional("severity", Node::variant)?,
            unset_parameters: Vec::new(),
            secret_parameters: Vec::new(),
            overrides: Vec::new(),
            checks: node.each("run", Node::variant)?,
            restart: node.is_set("restart")?,
            once: node.is_set("once")?,
            max_tools: node.optional("max_tools", Node::count)?,
            cases: body.optional("cases", Node::count)?,
            fixtures: body.each("test_fixtures", |fixture| Fixture::read(fixture, form))?,
            tools,
            views,
            steps,
            cleanup,
            used_views,
            source: node.value.clone(),
            grammar: Rc::clone(grammar),
        };
        rule.add_tools_called_by_name();
        Ok(rule)
    }

    fn add_tools_called_by_name(&mut self) {
        for step in self.steps.iter().chain(&self.cleanup) {
            if let Callee::Tool(name) = &step.callee
                && !self.tools.iter().any(|(alias, _)| alias == name)
            {
                self.tools.push((name.clone(), Selector::named(name)));
            }
        }
    }

    /// The name without the place for a tool's.
    pub fn title(&self) -> String {
        self.name.replace(&format!("{{{{{TOOL_NAME}}}}}"), "*").trim_end_matches(".*").to_owned()
    }

    /// What the rule's first tool is picked for, as in "takes a cursor".
    pub fn purpose(&self) -> Option<&str> {
        let (_, selector) = self.tools.first()?;
        if selector.is_by_name() { Some("is named by the pack") } else { selector.purpose.as_deref() }
    }

    /// The parameters and literal arguments that are named like secrets. Those that the packs make up are none.
    pub fn secrets(&self) -> Vec<String> {
        let mut secrets = self.secret_parameters.clone();
        visit(&self.source, &mut |pointer, value| {
            let is_argument = pointer.contains("/fixed/") || pointer.contains("/with/");
            let literal = value.as_str().filter(|text| !text.contains("{{") && !text.contains("wallfacer"));
            if is_argument && is_sensitive_name(last_key(pointer)) {
                secrets.extend(literal.map(str::to_owned));
            }
        });
        secrets
    }

    /// Whether it starts from arguments that are known to work, which a warm-up has to find first.
    pub fn needs_warm_up(&self) -> bool {
        let mut steps = self.steps.iter().chain(&self.cleanup);
        self.form == Form::Checks || steps.any(|step| step.input == Some(Input::Working))
    }

    /// Whether it makes any claim of its own. An entry of `checks` may leave all to the built-in checks.
    pub fn asserts_anything(&self) -> bool {
        self.form != Form::Checks || !self.steps[0].assert.is_empty()
    }
}

fn read_single_call(form: Form, node: &Node, body: &Node, context: &Context) -> Read<(Selector, StepRule)> {
    let mut selector = node.optional("where", Selector::read)?.unwrap_or_default();
    if form == Form::ForEachTool {
        body.allow(&[&CALL_KEYS[..], &APPLY_KEYS].concat())?;
    }
    let mut step = StepRule::read_call(body, ONLY_TOOL, context)?;
    if form == Form::Checks {
        node.required("run")?;
        step.input = Some(Input::Any);
        step.when = step.when.or(Some(Ending::AnyAnswer));
    } else if body.get("expect").is_none() {
        body.required("assert")?.items()?;
    }
    if form == Form::Invariant {
        selector = Selector::named(&node.required("tool")?.text()?);
        if step.input.is_none() && node.member("fixed").is_some() == node.member("generate").is_some() {
            return Err(node.mistake("an invariant needs `input`, or exactly one of `fixed` and `generate`"));
        }
    }
    Ok((selector, step))
}

type Sequence = (Vec<(String, Selector)>, Vec<StepRule>);

fn read_sequence(node: &Node, context: &mut Context) -> Read<Sequence> {
    let steps = node.each("steps", |step| StepRule::read_step(step, context))?;
    if steps.is_empty() {
        return Err(node.mistake("a sequence needs `steps`"));
    }
    Ok((node.each_named("tools", Selector::read)?, steps))
}
