//! Strings that match a schema's regular expression.
//!
//! Look-arounds and back-references are left out when writing a string, and honoured when checking it, so the
//! caller tries until one passes.

use std::sync::{Arc, OnceLock};

use fastrand::Rng;
use regex_syntax::hir::{Class, Hir, HirKind};
use serde_json::json;

use super::fuel::Fuel;
use super::validate::Validator;

/// Compiled on first use, and once for all its clones.
#[derive(Clone)]
pub struct Pattern {
    source: String,
    matcher: Arc<OnceLock<Option<Validator>>>,
    syntax: Arc<OnceLock<Option<Hir>>>,
}

/// How to write one string.
pub struct Style {
    /// How often to take each repetition, where it allows that many.
    pub repeats: std::ops::RangeInclusive<usize>,
    /// Letters and digits only, where a class has some.
    pub plain: bool,
}

impl Pattern {
    pub fn new(source: &str) -> Self {
        Self { source: source.to_owned(), matcher: Arc::default(), syntax: Arc::default() }
    }

    /// An expression that cannot be read matches everything.
    pub fn matches(&self, text: &str) -> bool {
        let matcher = self.matcher.get_or_init(|| {
            let compile = |source: &str| Validator::new(&json!({"pattern": source})).ok();
            compile(&self.source).or_else(|| compile(&simplified(&self.source)))
        });
        matcher.as_ref().is_none_or(|matcher| matcher.is_valid(&text.into()))
    }

    /// A string that probably matches.
    pub fn sample(&self, rng: &mut Rng, style: &Style, fuel: &mut Fuel) -> Option<String> {
        let syntax = self.syntax.get_or_init(|| syntax_of(&self.source));
        let mut writer = Writer { rng, style, text: String::new(), fuel };
        writer.write(syntax.as_ref()?)?;
        Some(writer.text)
    }
}

pub fn syntax_of(source: &str) -> Option<Hir> {
    regex_syntax::parse(&simplified(source)).ok()
}

/// Always the same text for a part of an expression. It takes each repetition this often, where that is allowed.
pub fn plain_sample(syntax: &Hir, repeats: usize) -> Option<String> {
    let (style, fuel) = (Style { repeats: repeats..=repeats, plain: true }, &mut Fuel::little());
    let mut writer = Writer { rng: &mut Rng::with_seed(0), style: &style, text: String::new(), fuel };
    writer.write(syntax)?;
    Some(writer.text)
}

struct Writer<'a> {
    rng: &'a mut Rng,
    style: &'a Style,
    text: String,
    fuel: &'a mut Fuel,
}

impl Writer<'_> {
    fn write(&mut self, syntax: &Hir) -> Option<()> {
        self.fuel.burn(1)?;
        match syntax.kind() {
            HirKind::Empty | HirKind::Look(_) => {}
            HirKind::Literal(literal) => {
                self.fuel.burn(literal.0.len())?;
                self.text.push_str(std::str::from_utf8(&literal.0).ok()?);
            }
            HirKind::Class(class) => {
                let character = self.member(class)?;
                self.text.push(character);
            }
            HirKind::Capture(capture) => self.write(&capture.sub)?,
            HirKind::Concat(parts) => parts.iter().try_for_each(|part| self.write(part))?,
            HirKind::Alternation(branches) => {
                let branch = self.rng.choice(branches)?;
                self.write(branch)?;
            }
            HirKind::Repetition(repetition) => {
                let most = repetition.max.map_or(usize::MAX, |most| most as usize);
                let times = self.rng.usize(self.style.repeats.clone()).clamp(repetition.min as usize, most);
                (0..times).try_for_each(|_| self.write(&repetition.sub))?;
            }
        }
        Some(())
    }

    fn member(&mut self, class: &Class) -> Option<char> {
        let ranges: Vec<(char, char)> = match class {
            Class::Unicode(class) => class.iter().map(|range| (range.start(), range.end())).collect(),
            Class::Bytes(class) => {
                class.iter().map(|range| (range.start().into(), range.end().into())).collect()
            }
        };
        // A Unicode class has hundreds of ranges to go through.
        self.fuel.burn(1 + ranges.len() / 16)?;
        let printable = ranges.iter().flat_map(|(start, end)| *start.max(&' ')..=*end.min(&'~'));
        let mut members: Vec<char> = printable.collect();
        if self.style.plain && members.iter().any(char::is_ascii_alphanumeric) {
            members.retain(char::is_ascii_alphanumeric);
        }
        self.rng.choice(members).or_else(|| self.rng.choice(ranges).map(|(start, _)| start))
    }
}

/// Rewrites ECMA-262 syntax into what `regex-syntax` reads.
fn simplified(source: &str) -> String {
    let mut result = String::new();
    let mut characters = source.chars();
    let mut in_class = false;
    // For each open group, where it starts in the result if it is a look-around.
    let mut groups: Vec<Option<usize>> = Vec::new();
    while let Some(character) = characters.next() {
        let rest = characters.as_str();
        match character {
            '\\' => match characters.next() {
                Some('1'..='9') | None => {}
                Some('0') => result.push_str(r"\x00"),
                Some('Z') => result.push('$'),
                Some(plain @ ('<' | '>')) => result.push(plain),
                Some(escaped) => {
                    result.extend(['\\', escaped]);
                    // In `[\w-.]` the dash is itself.
                    if in_class && "dDsSwW".contains(escaped) && characters.as_str().starts_with('-') {
                        characters.next();
                        result.push_str(r"\-");
                    }
                }
            },
            '[' | '&' | '~' if in_class => result.extend(['\\', character]),
            '[' | ']' => {
                in_class = character == '[';
                result.push(character);
            }
            '(' if !in_class => {
                let looks_around = ["?=", "?!", "?<=", "?<!"].iter().any(|opening| rest.starts_with(opening));
                groups.push(looks_around.then_some(result.len()));
                result.push('(');
            }
            ')' if !in_class => match groups.pop().flatten() {
                Some(start) => result.truncate(start),
                None => result.push(')'),
            },
            '{' if !in_class
                && !rest.starts_with(|next: char| next.is_ascii_digit())
                && !result.ends_with(['p', 'P']) =>
            {
                result.push_str(r"\{");
            }
            _ => result.push(character),
        }
    }
    result
}
