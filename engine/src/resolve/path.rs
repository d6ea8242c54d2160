//! JSONPath, checked against what a rule can see, so that a typo is a load error and not a check that never fails.

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::fmt;
use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;
use serde_json_path::JsonPath;

use super::record::VIEWS;
use crate::base::text::{nearest, unknown};

const RESULT_MEMBERS: [&str; 5] = ["content", "contents", "structuredContent", "isError", "_meta"];
/// The parser recurses at each level, and takes twice as long for each filter inside another.
const MAX_NESTING: usize = 12;

#[derive(Clone, Debug)]
pub struct Path {
    text: String,
    query: JsonPath,
}

/// What the paths in one place of a rule may begin with.
#[derive(Clone, Default)]
pub struct Scope {
    pub bound_steps: Vec<String>,
    pub own_views: Vec<String>,
    pub in_loop: bool,
    /// An assumption may compare constants, to let a parameter switch its rule off.
    pub in_assumption: bool,
    /// The views that any path of the rule reads, `*` for all. The others are never built.
    pub used: std::rc::Rc<RefCell<BTreeSet<String>>>,
}

impl Path {
    pub fn parse(text: &str, scope: &Scope) -> Result<Self, String> {
        static QUOTED: LazyLock<Regex> =
            LazyLock::new(|| Regex::new(r#"'([^'\\]|\\.)*'|"([^"\\]|\\.)*""#).expect("a valid regex"));
        let unquoted = QUOTED.replace_all(text, "''");
        if nesting(&unquoted) > MAX_NESTING {
            return Err(format!("a path may nest at most {MAX_NESTING} brackets"));
        }
        let query = JsonPath::parse(text).map_err(|error| format!("`{text}` is no JSONPath: {error}"))?;
        // A filter can hold further paths from the root.
        for start in unquoted.split('$').skip(1) {
            scope.admit(start).map_err(|problem| format!("in `{text}`: {problem}"))?;
        }
        Ok(Self { text: text.to_owned(), query })
    }

    pub fn all<'a>(&self, document: &'a Value) -> Vec<&'a Value> {
        self.query.query(document).all()
    }

    pub fn first<'a>(&self, document: &'a Value) -> Option<&'a Value> {
        self.query.query(document).first()
    }
}

impl fmt::Display for Path {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.text)
    }
}

impl Scope {
    /// Checks the names that follow a `$`.
    fn admit(&self, rest: &str) -> Result<(), String> {
        let mut names = leading_names(rest);
        let mut known: Vec<&str> =
            VIEWS.into_iter().chain(self.own_views.iter().map(String::as_str)).collect();
        if names.first() == Some(&"steps") {
            let bound: Vec<_> = self.bound_steps.iter().map(String::as_str).collect();
            if let Some(step) = names.get(1).filter(|step| !bound.contains(step)) {
                return Err(unknown("earlier step", step, &bound));
            }
            // A filter over the calls of a repeated step may read any of their views.
            if names.get(1).is_some_and(|step| rest[".steps.".len() + step.len()..].starts_with('[')) {
                self.used.borrow_mut().insert("*".to_owned());
            }
            names.drain(..names.len().min(2));
        } else {
            known.push("steps");
            known.extend(["item", "index"].into_iter().filter(|_| self.in_loop));
        }
        let view = names.first().copied().unwrap_or("*");
        if view != "*" && !known.contains(&view) {
            return Err(unknown("name", view, &known));
        }
        // A result may have further members, so only a near miss is taken for a typo.
        if let ["response", member, ..] = names[..]
            && nearest(member, &RESULT_MEMBERS).is_some_and(|meant| meant != member)
        {
            return Err(unknown("member", member, &RESULT_MEMBERS));
        }
        self.used.borrow_mut().insert(view.to_owned());
        Ok(())
    }
}

fn nesting(text: &str) -> usize {
    let depths = text.bytes().scan(0_usize, |depth, byte| {
        match byte {
            b'[' | b'(' => *depth += 1,
            b']' | b')' => *depth = depth.saturating_sub(1),
            _ => {}
        }
        Some(*depth)
    });
    depths.max().unwrap_or(0)
}

/// The `.name` segments at the start of a path, passing over the index of a repeated step.
fn leading_names(mut rest: &str) -> Vec<&str> {
    let mut names = Vec::new();
    while let Some(segment) = rest.strip_prefix('.') {
        let end = segment.find(|next: char| !next.is_alphanumeric() && next != '_').unwrap_or(segment.len());
        if end == 0 {
            break;
        }
        names.push(&segment[..end]);
        rest = &segment[end..];
        if let ["steps", _] = names[..]
            && rest.starts_with('[')
        {
            rest = rest.split_once("].").map_or("", |(index, _)| &rest[index.len() + 1..]);
        }
    }
    names
}

/// The first match of a single path. Of several, the first match that is not null or empty text.
pub fn first_of<'a>(paths: &[Path], document: &'a Value) -> Option<&'a Value> {
    match paths {
        [only] => only.first(document),
        _ => paths.iter().flat_map(|path| path.all(document)).find(|value| !value.is_null() && *value != ""),
    }
}
