//! One call of a rule: what to send, and what must hold of the answer.

use std::sync::LazyLock;

use regex::Regex;
use serde_json::{Map, Value};

use super::assertion::Assertion;
use super::generator::Generator;
use super::grammar::Grammar;
use super::node::{Node, Read};
use crate::base::text::unknown;
use crate::model::program::Session;
use crate::model::program::template::Directive;
use crate::resolve::path::{Path, Scope};
use crate::resolve::record::OR_ELSE;

/// The keys that an invariant, an `apply` block and a step of a sequence share.
pub const CALL_KEYS: [&str; 8] =
    ["input", "generate", "when", "assume", "otherwise", "expect", "assert", "anonymous"];
pub const STEP_KEYS: [&str; 7] = ["call", "request", "with", "bind", "times", "session", "unlisted"];
const MAX_TIMES: usize = 1000;

#[derive(Clone)]
pub struct StepRule {
    pub callee: Callee,
    /// The arguments that `with` and `generate` are laid over.
    pub input: Option<Input>,
    pub with: Vec<(String, Template)>,
    pub generate: Vec<(String, Generator)>,
    pub bind: Option<String>,
    /// Set on a step that is repeated, whose binding is then a list.
    pub times: Option<usize>,
    pub session: Session,
    pub anonymous: bool,
    /// The rule does not apply unless the call ends like this and the assumptions hold.
    pub when: Option<Ending>,
    pub assume: Vec<Assertion>,
    /// The reason given for skipping the rule when an assumption fails.
    pub otherwise: Option<String>,
    pub expect: Ending,
    pub assert: Vec<Assertion>,
}

#[derive(Clone)]
pub enum Callee {
    /// One of the rule's tools.
    Tool(String),
    /// A name that is called although the server does not list it.
    Unlisted(String),
    Request(String),
}

#[derive(Clone, Copy, PartialEq)]
pub enum Input {
    SchemaValid,
    SchemaInvalid,
    /// Arguments with which the tool has been seen to succeed.
    Working,
    Any,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Ending {
    Success,
    Refusal,
    AnyAnswer,
}

/// Arguments in which strings may refer to earlier steps.
#[derive(Clone)]
pub enum Template {
    Literal(Value),
    /// A query over the step bound to this name, or over the call just before.
    Reference(Option<String>, String),
    Text(Vec<Template>),
    Array(Vec<Template>),
    Object(Vec<(String, Template)>),
}

/// What the parts of one rule are read with.
pub struct Context<'a> {
    pub scope: Scope,
    pub views: &'a [(String, Vec<Path>)],
    pub grammar: &'a Grammar,
}

impl StepRule {
    /// The single call of an invariant, an `apply` block or an entry of `checks`.
    pub fn read_call(node: &Node, tool: &str, context: &Context) -> Read<Self> {
        let mut step = Self::read_shared(node, Callee::Tool(tool.to_owned()), context)?;
        step.with = node.each_named("fixed", |value| Ok(Template::Literal(value.value.clone())))?;
        match step.input {
            Some(Input::Working) => {}
            Some(_) => (step.with, step.generate) = Default::default(),
            None if node.get("fixed").is_some() => step.generate.clear(),
            None => {}
        }
        // Most calls of a fuzzer are refused, and a rule about every call rarely means those.
        if step.input == Some(Input::Any) && node.get("expect").is_none() {
            step.when = step.when.or(Some(Ending::Success));
        }
        Ok(step)
    }

    /// A step of a sequence. Its binding is added to the context.
    pub fn read_step(node: &Node, context: &mut Context) -> Read<Self> {
        node.allow(&[&CALL_KEYS[..], &STEP_KEYS].concat())?;
        let callee = match (node.optional("call", Node::text)?, node.optional("request", Node::text)?) {
            (Some(tool), None) if node.is_set("unlisted")? => Callee::Unlisted(tool),
            (Some(tool), None) => Callee::Tool(tool),
            (None, Some(method)) if method != "tools/call" => Callee::Request(method),
            (None, Some(_)) => return Err(node.mistake("a tool is called with `call`")),
            _ => return Err(node.mistake("a step needs exactly one of `call` and `request`")),
        };
        let with = node.each_named("with", |value| Template::read(value, context))?;
        let bind = node.optional("bind", Node::text)?;
        context.scope.bound_steps.extend(bind.clone());
        let mut step = Self::read_shared(node, callee, context)?;
        if node.get("expect").is_none() && step.when.is_none() {
            step.expect = Ending::Success;
        }
        Ok(Self {
            with,
            bind,
            times: node.optional("times", |times| Ok(times.count_up_to(MAX_TIMES)?.max(1)))?,
            session: node.optional("session", |session| session.count_up_to(7))?.unwrap_or(0) as Session,
            ..step
        })
    }

    fn read_shared(node: &Node, callee: Callee, context: &Context) -> Read<Self> {
        let inputs = [
            ("schema_valid", Input::SchemaValid),
            ("schema_invalid", Input::SchemaInvalid),
            ("working", Input::Working),
            ("any", Input::Any),
        ];
        let endings = [("ok", Ending::Success), ("error", Ending::Refusal), ("answer", Ending::AnyAnswer)];
        Ok(Self {
            callee,
            input: node.optional("input", |input| input.choice(&inputs))?,
            with: Vec::new(),
            generate: node.each_named("generate", |generator| Generator::read(generator, context.grammar))?,
            bind: None,
            times: None,
            session: 0,
            anonymous: node.is_set("anonymous")?,
            when: node.optional("when", |when| when.choice(&endings))?,
            assume: Assertion::read_all(
                node,
                "assume",
                &Scope { in_assumption: true, ..context.scope.clone() },
            )?,
            otherwise: node.optional("otherwise", Node::text)?,
            expect: node.optional("expect", |expect| expect.choice(&endings))?.unwrap_or(Ending::AnyAnswer),
            assert: Assertion::read_all(node, "assert", &context.scope)?,
        })
    }

    /// How many steps of a program this one becomes.
    pub fn calls(&self) -> usize {
        self.times.unwrap_or(1)
    }
}

impl Template {
    fn read(node: &Node, context: &Context) -> Read<Self> {
        Ok(match node.value {
            Value::String(text) => Self::parse(text, context).map_err(|message| node.mistake(message))?,
            Value::Array(_) => {
                Self::Array(node.items()?.iter().map(|item| Self::read(item, context)).collect::<Read<_>>()?)
            }
            Value::Object(_) => {
                let read = |(key, member): (&str, Node)| Ok((key.to_owned(), Self::read(&member, context)?));
                Self::Object(node.members()?.into_iter().map(read).collect::<Read<_>>()?)
            }
            other => Self::Literal(other.clone()),
        })
    }

    fn parse(text: &str, context: &Context) -> Result<Self, String> {
        static REFERENCE: LazyLock<Regex> = LazyLock::new(|| {
            Regex::new(r"\{\{\s*(?:steps\.([\w-]+)|previous\b)(.*?)\s*\}\}").expect("a valid regex")
        });
        let literal = |piece: &str| match piece.replace("{{wf.", "").contains("{{") {
            true => Err(format!("`{piece}` holds a `{{{{` that begins no reference to an earlier step")),
            false => Ok((!piece.is_empty()).then(|| Self::Literal(piece.into()))),
        };
        let (mut parts, mut position) = (Vec::new(), 0);
        for found in REFERENCE.captures_iter(text) {
            let whole = found.get_match();
            parts.extend(literal(&text[position..whole.start()])?);
            let step = found.get(1).map(|name| name.as_str());
            let bound: Vec<_> = context.scope.bound_steps.iter().map(String::as_str).collect();
            if let Some(name) = step.filter(|name| !bound.contains(name)) {
                return Err(unknown("earlier step", name, &bound));
            }
            parts.push(Self::Reference(step.map(str::to_owned), context.query(&found[2])?));
            position = whole.end();
        }
        parts.extend(literal(&text[position..])?);
        Ok(match parts.len() {
            0 => Self::Literal("".into()),
            1 => parts.remove(0),
            _ => Self::Text(parts),
        })
    }

    /// The value for a program, given the position in it of a bound step or of the previous one.
    pub fn fill(&self, position: &dyn Fn(Option<&str>) -> usize) -> Value {
        let fill_all = |parts: &[Self]| parts.iter().map(|part| part.fill(position)).collect::<Vec<_>>();
        match self {
            Self::Literal(value) => value.clone(),
            Self::Reference(step, query) => {
                Directive::Result { step: position(step.as_deref()), path: query.clone(), word: None }.into()
            }
            Self::Text(parts) => Directive::Join(fill_all(parts)).into(),
            Self::Array(items) => fill_all(items).into(),
            Self::Object(members) => members
                .iter()
                .map(|(key, member)| (key.clone(), member.fill(position)))
                .collect::<Map<_, _>>()
                .into(),
        }
    }
}

impl Context<'_> {
    /// What follows a step's name in a reference, as a query that needs nothing of the rule to be resolved.
    fn query(&self, rest: &str) -> Result<String, String> {
        let starts = |view: &str| {
            let tail = rest.strip_prefix('.')?.strip_prefix(view)?;
            (tail.is_empty() || tail.starts_with(['.', '['])).then_some(tail)
        };
        let own_view = self.views.iter().find_map(|(view, paths)| Some((paths, starts(view)?)));
        let paths = match own_view {
            Some((paths, tail)) => paths.iter().map(|path| format!("{path}{tail}")).collect(),
            None => vec![format!("${rest}")],
        };
        paths.iter().try_for_each(|path| Path::parse(path, &Scope::default()).map(drop))?;
        Ok(paths.join(OR_ELSE))
    }
}
