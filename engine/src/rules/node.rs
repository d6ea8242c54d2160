//! Reads a parsed file while remembering the way to each value, so that a mistake can be given its line.

use regex::Regex;
use serde_json::Value;

use crate::base::text::unknown;
use crate::resolve::path::{Path, Scope};

/// Something wrong in a rule file, and the keys and indexes that lead to it.
#[derive(Debug)]
pub struct Mistake {
    pub route: Vec<String>,
    pub message: String,
}

pub type Read<T> = Result<T, Mistake>;

#[derive(Clone)]
pub struct Node<'a> {
    pub value: &'a Value,
    route: Vec<String>,
}

impl<'a> Node<'a> {
    pub fn root(value: &'a Value) -> Self {
        Self { value, route: Vec::new() }
    }

    fn child(&self, step: String, value: &'a Value) -> Self {
        Self { value, route: self.route.iter().cloned().chain([step]).collect() }
    }

    /// A node for another value, whose mistakes are reported at this node's line.
    pub fn holding<'b>(&self, value: &'b Value) -> Node<'b> {
        Node { value, route: self.route.clone() }
    }

    pub fn mistake(&self, message: impl Into<String>) -> Mistake {
        Mistake { route: self.route.clone(), message: message.into() }
    }

    fn expected(&self, what: &str) -> Mistake {
        let found = crate::base::text::shorten(&self.value.to_string(), 60);
        self.mistake(format!("expected {what}, found {found}"))
    }

    /// A member, also one that is null.
    pub fn member(&self, key: &str) -> Option<Self> {
        self.value.get(key).map(|value| self.child(key.to_owned(), value))
    }

    /// A member that has a value. A key with nothing after it counts as absent.
    pub fn get(&self, key: &str) -> Option<Self> {
        self.member(key).filter(|member| !member.value.is_null())
    }

    pub fn required(&self, key: &str) -> Read<Self> {
        self.member(key).ok_or_else(|| self.mistake(format!("`{key}` is missing")))
    }

    pub fn optional<T>(&self, key: &str, read: impl FnOnce(&Self) -> Read<T>) -> Read<Option<T>> {
        self.get(key).as_ref().map(read).transpose()
    }

    /// Reads each item of the list under `key`, if there is one.
    pub fn each<T>(&self, key: &str, read: impl FnMut(&Self) -> Read<T>) -> Read<Vec<T>> {
        self.optional(key, Self::items)?.unwrap_or_default().iter().map(read).collect()
    }

    /// Reads each value of the map under `key`, if there is one.
    pub fn each_named<T>(&self, key: &str, mut read: impl FnMut(&Self) -> Read<T>) -> Read<Vec<(String, T)>> {
        let members = self.optional(key, Self::members)?.unwrap_or_default();
        members.into_iter().map(|(name, member)| Ok((name.to_owned(), read(&member)?))).collect()
    }

    pub fn items(&self) -> Read<Vec<Self>> {
        let items = self.value.as_array().ok_or_else(|| self.expected("a list"))?;
        Ok(items.iter().enumerate().map(|(index, item)| self.child(index.to_string(), item)).collect())
    }

    /// The items of a list, or else the value itself.
    pub fn one_or_more(&self) -> Vec<Self> {
        self.items().unwrap_or_else(|_| vec![self.clone()])
    }

    pub fn members(&self) -> Read<Vec<(&'a str, Self)>> {
        let members = self.value.as_object().ok_or_else(|| self.expected("a map"))?;
        Ok(members.iter().map(|(key, value)| (key.as_str(), self.child(key.clone(), value))).collect())
    }

    /// Insists on a map with no other keys, since a misspelt one would quietly switch a check off.
    pub fn allow(&self, keys: &[&str]) -> Read<()> {
        for (key, member) in self.members()? {
            if !keys.contains(&key) && key != "description" && !key.starts_with("x-") {
                return Err(member.mistake(unknown("key", key, keys)));
            }
        }
        Ok(())
    }

    /// A string, or a scalar that YAML took for something else and that can be spelt back.
    pub fn path(&self, scope: &Scope) -> Read<Path> {
        Path::parse(&self.text()?, scope).map_err(|message| self.mistake(message))
    }

    pub fn text(&self) -> Read<String> {
        match self.value {
            Value::String(text) => Ok(text.clone()),
            Value::Number(number) if number.is_f64() => Err(self.expected("text (put it in quotes)")),
            Value::Number(_) | Value::Bool(_) => Ok(self.value.to_string()),
            _ => Err(self.expected("text")),
        }
    }

    /// One text or a list of them, less the empty ones, which parameters leave when they are not set.
    pub fn texts(&self) -> Read<Vec<String>> {
        let mut texts = self.one_or_more().iter().map(Self::text).collect::<Read<Vec<_>>>()?;
        texts.retain(|text| !text.is_empty());
        Ok(texts)
    }

    /// A number, also in quotes, as a quoted parameter leaves it.
    pub fn number(&self) -> Read<serde_json::Number> {
        match self.value {
            Value::Number(number) => Ok(number.clone()),
            Value::String(text) => text.trim().parse().map_err(|_| self.expected("a number")),
            _ => Err(self.expected("a number")),
        }
    }

    pub fn integer(&self) -> Read<i64> {
        let number = self.number()?;
        let whole = number.as_f64().filter(|float| float.fract() == 0.0 && float.abs() < 1e15);
        number.as_i64().or(whole.map(|float| float as i64)).ok_or_else(|| self.expected("a whole number"))
    }

    pub fn count(&self) -> Read<usize> {
        usize::try_from(self.integer()?).map_err(|_| self.expected("a number that is not negative"))
    }

    pub fn count_up_to(&self, most: usize) -> Read<usize> {
        let count = self.count()?;
        if count <= most { Ok(count) } else { Err(self.expected(&format!("at most {most}"))) }
    }

    pub fn flag(&self) -> Read<bool> {
        match self.text().unwrap_or_default().to_ascii_lowercase().as_str() {
            "true" | "yes" => Ok(true),
            "false" | "no" => Ok(false),
            _ => Err(self.expected("true or false")),
        }
    }

    pub fn is_set(&self, key: &str) -> Read<bool> {
        Ok(self.optional(key, Self::flag)?.unwrap_or(false))
    }

    pub fn regex(&self) -> Read<Regex> {
        Regex::new(&self.text()?).map_err(|error| self.mistake(error.to_string()))
    }

    pub fn choice<T: Copy>(&self, choices: &[(&str, T)]) -> Read<T> {
        // YAML reads a bare `null` as no value, and it is the name of a type.
        let word = if self.value.is_null() { "null".to_owned() } else { self.text()? };
        let found = choices.iter().find(|(name, _)| name.eq_ignore_ascii_case(&word));
        found.map(|(_, choice)| *choice).ok_or_else(|| {
            let names: Vec<_> = choices.iter().map(|(name, _)| *name).collect();
            self.mistake(unknown("value", &word, &names))
        })
    }

    /// A name of one of the engine's own enums, spelt as in JSON.
    pub fn variant<T: serde::de::DeserializeOwned>(&self) -> Read<T> {
        serde_json::from_value(self.text()?.to_lowercase().into())
            .map_err(|error| self.mistake(error.to_string()))
    }
}
