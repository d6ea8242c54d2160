//! Assertions, compiled once and then evaluated over the record of a call.

use std::borrow::Cow;
use std::cmp::Ordering;
use std::collections::HashSet;

use regex::Regex;
use serde_json::{Number, Value};

use super::node::{Node, Read};
use crate::base::text::shorten;
use crate::base::text::unknown;
use crate::resolve::path::{Path, Scope};
use crate::schema::Schema;

/// Each kind with its keys besides `kind` and `message`.
pub const KINDS: [(&str, &[&str]); 18] = [
    ("equals", &["lhs", "rhs"]),
    ("not_equals", &["lhs", "rhs"]),
    ("contains", &["lhs", "rhs"]),
    ("starts_with", &["lhs", "rhs"]),
    ("at_most", &["path", "value"]),
    ("at_least", &["path", "value"]),
    ("length_eq", &["path", "value"]),
    ("length_at_most", &["path", "value"]),
    ("length_at_least", &["path", "value"]),
    ("exists", &["path"]),
    ("unique", &["path"]),
    ("is_type", &["path", "type"]),
    ("matches_regex", &["path", "pattern"]),
    ("matches_schema", &["path", "schema"]),
    ("all_of", &["assert"]),
    ("any_of", &["assert"]),
    ("not", &["assertion"]),
    ("for_each", &["path", "assert"]),
];

#[derive(Clone)]
pub enum Assertion {
    Relate(Operand, Relation, Operand),
    Exists(Path),
    Unique(Vec<Path>),
    IsType(Path, Type),
    MatchesRegex(Path, Regex),
    MatchesSchema(Path, Schema),
    AllOf(Vec<Assertion>),
    AnyOf(Vec<Assertion>),
    /// The string is the negated assertion as it was written, for the failure's message.
    Not(Box<Assertion>, String),
    ForEach(Path, Vec<Assertion>),
    /// The string is the author's own message for a failure.
    Explained(Box<Assertion>, String),
}

#[derive(Clone)]
pub enum Operand {
    Literal(Value),
    First(Path),
    /// A list of all that the paths select.
    All(Vec<Path>),
    Length(Path),
}

#[derive(Clone, Copy, PartialEq)]
pub enum Relation {
    Equals,
    Differs,
    Contains,
    StartsWith,
    AtMost,
    AtLeast,
}

#[derive(Clone, Copy)]
pub struct Type(&'static str, fn(&Value) -> bool);

const TYPES: [Type; 7] = [
    Type("string", Value::is_string),
    Type("number", Value::is_number),
    Type("integer", |value| value.is_i64() || value.is_u64()),
    Type("boolean", Value::is_boolean),
    Type("array", Value::is_array),
    Type("object", Value::is_object),
    Type("null", Value::is_null),
];

/// Why an assertion does not hold.
#[derive(Debug)]
pub struct Failure {
    /// Its first line can stand alone.
    pub reason: String,
    /// A path selected nothing. That fails a live call, and is a flaw in an invariant's fixture.
    pub nothing_selected: bool,
}

type Evaluated<T = ()> = Result<T, Failure>;

impl Assertion {
    pub fn read_all(parent: &Node, key: &str, scope: &Scope) -> Read<Vec<Self>> {
        parent.each(key, |node| {
            let assertion = Self::read(node, scope)?;
            Ok(match node.optional("message", Node::text)? {
                Some(message) => Self::Explained(Box::new(assertion), message),
                None => assertion,
            })
        })
    }

    fn read(node: &Node, scope: &Scope) -> Read<Self> {
        node.members()?;
        let kind_node = node.required("kind")?;
        let kind = kind_node.text()?;
        let Some((_, keys)) = KINDS.iter().find(|(name, _)| *name == kind) else {
            return Err(kind_node.mistake(unknown("kind", &kind, &KINDS.map(|(name, _)| name))));
        };
        node.allow(&[&["kind", "message"], *keys].concat())?;
        keys.iter().try_for_each(|key| node.required(key).map(drop))?;

        let path = || node.required("path")?.path(scope);
        let pair = |relation| {
            let side = |key| Operand::read(&node.required(key)?, scope);
            match (side("lhs")?, side("rhs")?) {
                (Operand::Literal(left), Operand::Literal(right)) if !scope.in_assumption => Err(node
                    .mistake(format!(
                        "{} and {} are both constants, so this looks at no reply; a path begins with `$.`",
                        show(&left),
                        show(&right)
                    ))),
                (Operand::First(left), Operand::First(right)) if left.to_string() == right.to_string() => {
                    Err(node.mistake(format!("this compares `{left}` with itself")))
                }
                (left, right) => Ok(Self::Relate(left, relation, right)),
            }
        };
        let bound = |measure: fn(Path) -> Operand, relation| {
            let value = node.required("value")?;
            let limit = match Operand::read(&value, scope)? {
                Operand::Literal(_) => {
                    Operand::Literal(value.member("value").unwrap_or(value).number()?.into())
                }
                other => other,
            };
            Ok(Self::Relate(measure(path()?), relation, limit))
        };
        match kind.as_str() {
            "equals" => pair(Relation::Equals),
            "not_equals" => pair(Relation::Differs),
            "contains" => pair(Relation::Contains),
            "starts_with" => pair(Relation::StartsWith),
            "at_most" => bound(Operand::First, Relation::AtMost),
            "at_least" => bound(Operand::First, Relation::AtLeast),
            "length_eq" => bound(Operand::Length, Relation::Equals),
            "length_at_most" => bound(Operand::Length, Relation::AtMost),
            "length_at_least" => bound(Operand::Length, Relation::AtLeast),
            "exists" => Ok(Self::Exists(path()?)),
            "unique" => Ok(Self::Unique(read_paths(&node.required("path")?, scope)?)),
            "is_type" => Ok(Self::IsType(path()?, Type::read(&node.required("type")?)?)),
            "matches_regex" => Ok(Self::MatchesRegex(path()?, node.required("pattern")?.regex()?)),
            "matches_schema" => {
                let schema = node.required("schema")?;
                let compiled =
                    Schema::compile(schema.value).map_err(|error| schema.mistake(error.to_string()))?;
                Ok(Self::MatchesSchema(path()?, compiled))
            }
            "all_of" => Ok(Self::AllOf(Self::read_all(node, "assert", scope)?)),
            "any_of" => Ok(Self::AnyOf(Self::read_all(node, "assert", scope)?)),
            "not" => {
                let child = node.required("assertion")?;
                Ok(Self::Not(Box::new(Self::read(&child, scope)?), shorten(&child.value.to_string(), 300)))
            }
            _ => {
                let inner = Scope { in_loop: true, ..scope.clone() };
                Ok(Self::ForEach(path()?, Self::read_all(node, "assert", &inner)?))
            }
        }
    }

    /// The document is mutable so that a loop can put `item` and `index` into it for a while.
    pub fn evaluate_all(assertions: &[Self], document: &mut Value) -> Evaluated {
        assertions.iter().try_for_each(|assertion| assertion.evaluate(document))
    }

    fn evaluate(&self, document: &mut Value) -> Evaluated {
        match self {
            Self::Relate(left, relation, right) => {
                let (left_value, right_value) = (left.value(document)?, right.value(document)?);
                require(relation.holds(&left_value, &right_value), || {
                    format!(
                        "expected {} {} {}",
                        left.show(&left_value),
                        relation.words(),
                        right.show(&right_value)
                    )
                })
            }
            Self::Exists(path) => {
                require(path.first(document).is_some(), || format!("{path} selects nothing"))
            }
            Self::Unique(paths) => {
                let mut seen = HashSet::new();
                let repeated =
                    paths.iter().flat_map(|path| path.all(document)).find(|value| !seen.insert(*value));
                repeated.map_or(Ok(()), |value| Err(failure(format!("{} occurs twice", show(value)))))
            }
            Self::IsType(path, expected) => {
                let value = first(path, document)?;
                require(expected.1(value), || {
                    format!("expected {path} ({}) to be {}", show(value), expected.0)
                })
            }
            Self::MatchesRegex(path, regex) => {
                let value = first(path, document)?;
                require(value.as_str().is_some_and(|text| regex.is_match(text)), || {
                    format!("expected {path} ({}) to match /{regex}/", show(value))
                })
            }
            Self::MatchesSchema(path, schema) => match schema.first_mismatch(first(path, document)?) {
                Some(mismatch) => Err(failure(format!("{path} breaks the schema: {mismatch}"))),
                None => Ok(()),
            },
            Self::Explained(child, message) => child
                .evaluate(document)
                .map_err(|inner| Failure { reason: format!("{message}\n{}", inner.reason), ..inner }),
            Self::AllOf(children) => Self::evaluate_all(children, document),
            Self::AnyOf(children) => {
                let reasons = children.iter().map(|child| Some(child.evaluate(document).err()?.reason));
                let reasons: Option<Vec<_>> = reasons.collect();
                reasons.map_or(Ok(()), |reasons| Err(failure(format!("none held: {}", reasons.join("; ")))))
            }
            Self::Not(child, source) => require(child.evaluate(document).is_err(), || match &**child {
                Self::MatchesRegex(path, regex) => {
                    let found =
                        path.first(document).and_then(Value::as_str).and_then(|text| regex.find(text));
                    format!("{path} holds {}", show(&found.map(|found| found.as_str()).into()))
                }
                _ => format!("expected this not to hold: {source}"),
            }),
            Self::ForEach(path, children) => {
                let items: Vec<_> = path.all(document).into_iter().cloned().collect();
                let outer = (document["item"].take(), document["index"].take());
                let verdict = items.into_iter().enumerate().try_for_each(|(index, item)| {
                    (document["item"], document["index"]) = (item, index.into());
                    Self::evaluate_all(children, document).map_err(|inner| Failure {
                        reason: format!(
                            "item {index} of {path} ({}): {}",
                            show(&document["item"]),
                            inner.reason
                        ),
                        ..inner
                    })
                });
                (document["item"], document["index"]) = outer;
                verdict
            }
        }
    }
}

impl Type {
    fn read(node: &Node) -> Read<Self> {
        node.choice(&TYPES.map(|kind| (kind.0, kind)))
    }
}

impl Operand {
    fn read(node: &Node, scope: &Scope) -> Read<Self> {
        let path_under = |key| node.member(key).filter(|path| path.value.is_string());
        let starts_path = |path: &Node| path.value.as_str().is_some_and(|text| text.starts_with('$'));
        let only =
            |key| node.member(key).filter(|_| node.value.as_object().is_some_and(|map| map.len() == 1));
        if let Some(path) = path_under("path") {
            Ok(Self::First(path.path(scope)?))
        } else if let Some(literal) = node.member("value") {
            Ok(Self::Literal(literal.value.clone()))
        } else if let Some(paths) = only("all").filter(|paths| paths.one_or_more().iter().any(starts_path)) {
            Ok(Self::All(read_paths(&paths, scope)?))
        } else if let Some(path) = only("length").filter(starts_path) {
            Ok(Self::Length(path.path(scope)?))
        } else if starts_path(node) {
            Ok(Self::First(node.path(scope)?))
        } else if let Some(reference) = node.value.as_str().and_then(|text| text.strip_prefix("{{steps.")) {
            let path = format!("$.steps.{}", reference.trim_end_matches("}}").trim());
            Path::parse(&path, scope).map(Self::First).map_err(|message| node.mistake(message))
        } else {
            Ok(Self::Literal(node.value.clone()))
        }
    }

    fn value<'a>(&'a self, document: &'a Value) -> Evaluated<Cow<'a, Value>> {
        Ok(match self {
            Self::Literal(value) => Cow::Borrowed(value),
            Self::First(path) => Cow::Borrowed(first(path, document)?),
            Self::All(paths) => {
                Cow::Owned(paths.iter().flat_map(|path| path.all(document)).cloned().collect())
            }
            Self::Length(path) => Cow::Owned(match first(path, document)? {
                Value::String(text) => text.chars().count().into(),
                Value::Array(items) => items.len().into(),
                other => return Err(failure(format!("{path} ({}) has no length", show(other)))),
            }),
        })
    }

    fn show(&self, value: &Value) -> String {
        match self {
            Self::Literal(_) | Self::All(_) => show(value),
            Self::First(path) => format!("{path} ({})", show(value)),
            Self::Length(path) => format!("the length of {path} ({value})"),
        }
    }
}

impl Relation {
    fn holds(self, left: &Value, right: &Value) -> bool {
        use Value::{Array, Number, String};
        match (self, left, right) {
            (Self::Equals, ..) => left == right,
            (Self::Differs, ..) => left != right,
            (Self::Contains, String(text), String(part)) => text.contains(part),
            (Self::Contains, Array(items), _) => items.contains(right),
            (Self::StartsWith, String(text), String(start)) => text.starts_with(start),
            (Self::StartsWith, Array(items), Array(start)) => items.starts_with(start),
            (Self::AtMost, Number(left), Number(right)) => compare(left, right).is_some_and(Ordering::is_le),
            (Self::AtLeast, Number(left), Number(right)) => compare(left, right).is_some_and(Ordering::is_ge),
            _ => false,
        }
    }

    fn words(self) -> &'static str {
        match self {
            Self::Equals => "to equal",
            Self::Differs => "to differ from",
            Self::Contains => "to contain",
            Self::StartsWith => "to start with",
            Self::AtMost => "to be at most",
            Self::AtLeast => "to be at least",
        }
    }
}

/// Exact for integers, which a float cannot tell apart beyond 2^53.
fn compare(left: &Number, right: &Number) -> Option<Ordering> {
    match (left.as_i128(), right.as_i128()) {
        (Some(left), Some(right)) => Some(left.cmp(&right)),
        _ => left.as_f64()?.partial_cmp(&right.as_f64()?),
    }
}

pub fn read_paths(node: &Node, scope: &Scope) -> Read<Vec<Path>> {
    node.one_or_more().iter().map(|path| path.path(scope)).collect()
}

fn first<'a>(path: &Path, document: &'a Value) -> Evaluated<&'a Value> {
    path.first(document)
        .ok_or_else(|| Failure { reason: format!("{path} selects nothing"), nothing_selected: true })
}

fn require(holds: bool, reason: impl FnOnce() -> String) -> Evaluated {
    if holds { Ok(()) } else { Err(failure(reason())) }
}

fn failure(reason: String) -> Failure {
    Failure { reason, nothing_selected: false }
}

fn show(value: &Value) -> String {
    shorten(&value.to_string(), 200)
}
