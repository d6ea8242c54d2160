//! The only module that knows `serde_yaml`, which is no longer developed: YAML text in, JSON values out.

use std::cell::Cell;
use std::fmt;

use serde::de::{DeserializeSeed, Deserializer, Error, IgnoredAny, MapAccess, SeqAccess, Visitor};
use serde_json::{Map, Number, Value};

use super::brackets::line_nested_deeper_than;

pub const MAX_FILE_BYTES: usize = 1 << 20;
/// What a file may grow to for each MiB when its aliases are expanded, counting each value as [`VALUE_BYTES`] more.
const MAX_EXPANDED_BYTES: usize = 16 << 20;
const VALUE_BYTES: usize = 64;
/// The parser refuses more, but only once it has scanned the whole file.
const MAX_OPEN_BRACKETS: usize = 128;

pub struct SyntaxError {
    pub line: Option<usize>,
    pub message: String,
}

/// Reads a rule file.
pub fn parse(text: &str) -> Result<Value, SyntaxError> {
    if text.len() > MAX_FILE_BYTES {
        return Err(SyntaxError { line: None, message: "a rule file may hold at most 1 MiB".into() });
    }
    parse_any_size(text)
}

/// Reads one document. Keys become strings, and aliases and `<<` merges are expanded.
pub fn parse_any_size(text: &str) -> Result<Value, SyntaxError> {
    if let Some(line) = line_nested_deeper_than(MAX_OPEN_BRACKETS, text) {
        return Err(SyntaxError { line: Some(line), message: "brackets are nested too deep".into() });
    }
    let budget = Cell::new(MAX_EXPANDED_BYTES.max(MAX_EXPANDED_BYTES / MAX_FILE_BYTES * text.len()));
    Build(&budget).deserialize(serde_yaml::Deserializer::from_str(text)).map_err(|error| {
        let line = error.location().map(|location| location.line());
        let hint =
            line.and_then(|line| hint(text, line)).map(|hint| format!(" ({hint})")).unwrap_or_default();
        SyntaxError { line, message: format!("{error}{hint}") }
    })
}

/// The line of the value that these keys and indexes lead to, or of the last one of them that is written out.
pub fn line_of(text: &str, route: &[String]) -> Option<usize> {
    // The library gives positions only to errors, so the search fails on purpose when it arrives.
    let arrival = Seek(route).deserialize(serde_yaml::Deserializer::from_str(text)).err()?;
    arrival.location().map(|location| location.line())
}

/// Names what an editor or a chat window left in or just before a line, which the parser only calls a character.
fn hint(text: &str, line: usize) -> Option<&'static str> {
    let nearby = || text.lines().take(line).skip(line.saturating_sub(2));
    if nearby().any(|line| line.trim_start_matches(' ').starts_with('\t')) {
        Some("indent with spaces, not tabs")
    } else {
        nearby().find_map(crate::base::text::pasting_hint)
    }
}

#[derive(Clone, Copy)]
struct Build<'a>(&'a Cell<usize>);

impl Build<'_> {
    fn spend<E: Error>(self, bytes: usize) -> Result<(), E> {
        let left = self.0.get().checked_sub(bytes);
        self.0.set(left.ok_or_else(|| {
            E::custom("aliases expand the file to more than 16 MiB, or keys that are maps do")
        })?);
        Ok(())
    }
}

impl<'de> DeserializeSeed<'de> for Build<'_> {
    type Value = Value;

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<Value, D::Error> {
        self.spend(VALUE_BYTES)?;
        deserializer.deserialize_any(self)
    }
}

impl<'de> Visitor<'de> for Build<'_> {
    type Value = Value;

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("a value that JSON can hold, with no `!tag`")
    }

    fn visit_unit<E>(self) -> Result<Value, E> {
        Ok(Value::Null)
    }

    fn visit_none<E>(self) -> Result<Value, E> {
        Ok(Value::Null)
    }

    fn visit_bool<E>(self, value: bool) -> Result<Value, E> {
        Ok(value.into())
    }

    fn visit_i64<E>(self, value: i64) -> Result<Value, E> {
        Ok(value.into())
    }

    fn visit_u64<E>(self, value: u64) -> Result<Value, E> {
        Ok(value.into())
    }

    fn visit_f64<E: Error>(self, value: f64) -> Result<Value, E> {
        Number::from_f64(value).map(Value::Number).ok_or_else(|| E::custom("JSON has no such number"))
    }

    fn visit_str<E: Error>(self, value: &str) -> Result<Value, E> {
        self.spend(value.len())?;
        Ok(value.into())
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut sequence: A) -> Result<Value, A::Error> {
        let mut items = Vec::new();
        while let Some(item) = sequence.next_element_seed(self)? {
            items.push(item);
        }
        Ok(Value::Array(items))
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Value, A::Error> {
        let mut members = Map::new();
        while let Some(key) = map.next_key_seed(self)? {
            let key = crate::base::json::as_text(&key).into_owned();
            // A key that is itself a map is escaped once more at each level, and so doubles.
            self.spend(key.len())?;
            if members.insert(key.clone(), map.next_value_seed(self)?).is_some() {
                return Err(A::Error::custom(format!("`{key}` is given twice in the map")));
            }
        }
        let merged = match members.shift_remove("<<") {
            None => Vec::new(),
            Some(Value::Array(sources)) => sources,
            Some(source) => vec![source],
        };
        for source in merged {
            let Value::Object(source) = source else {
                return Err(A::Error::custom("`<<` takes a map or a list of maps"));
            };
            for (key, value) in source {
                members.entry(key).or_insert(value);
            }
        }
        Ok(Value::Object(members))
    }
}

struct Seek<'a>(&'a [String]);

impl<'de> DeserializeSeed<'de> for Seek<'_> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<(), D::Error> {
        deserializer.deserialize_any(self)
    }
}

impl<'de> Visitor<'de> for Seek<'_> {
    type Value = ();

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("a list or a map")
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut sequence: A) -> Result<(), A::Error> {
        if let Some((index, rest)) = self.0.split_first() {
            for _ in 0..index.parse().unwrap_or(0) {
                sequence.next_element::<IgnoredAny>()?;
            }
            sequence.next_element_seed(Seek(rest))?;
        }
        Err(A::Error::custom("arrived"))
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<(), A::Error> {
        if let Some((wanted, rest)) = self.0.split_first() {
            while let Some(found) = map.next_key_seed(SeekKey { wanted, is_last: rest.is_empty() })? {
                if found {
                    map.next_value_seed(Seek(rest))?;
                } else {
                    map.next_value::<IgnoredAny>()?;
                }
            }
        }
        Err(A::Error::custom("arrived"))
    }
}

/// Stops at the last key of a route, because its value may begin on a later line.
struct SeekKey<'a> {
    wanted: &'a str,
    is_last: bool,
}

impl<'de> DeserializeSeed<'de> for SeekKey<'_> {
    type Value = bool;

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<bool, D::Error> {
        deserializer.deserialize_str(self)
    }
}

impl Visitor<'_> for SeekKey<'_> {
    type Value = bool;

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("a key")
    }

    fn visit_str<E: Error>(self, key: &str) -> Result<bool, E> {
        if key == self.wanted && self.is_last { Err(E::custom("arrived")) } else { Ok(key == self.wanted) }
    }
}
