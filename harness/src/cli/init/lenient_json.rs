//! JSON as editors save it, with comments and trailing commas.

use std::fmt;

use serde::de::{DeserializeSeed, Deserializer, Error, MapAccess, SeqAccess, Visitor};
use serde_json::Value;

const MAX_DEPTH: usize = 128;

pub fn parse(text: &str) -> Result<Value, json5::Error> {
    // The library recurses without a limit of its own.
    Room(MAX_DEPTH).deserialize(&mut json5::Deserializer::from_str(text))?;
    json5::from_str(text)
}

/// Reads past a value that nests no more than this many levels.
#[derive(Clone, Copy)]
struct Room(usize);

impl Room {
    fn inside<E: Error>(self) -> Result<Self, E> {
        let too_deep = || E::custom(format!("it nests deeper than {MAX_DEPTH} levels"));
        self.0.checked_sub(1).map(Self).ok_or_else(too_deep)
    }
}

impl<'de> DeserializeSeed<'de> for Room {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<(), D::Error> {
        deserializer.deserialize_any(self)
    }
}

macro_rules! accept {
    ($($method:ident($($scalar:ty)?)),*) => {
        $(fn $method<E>(self $(, _: $scalar)?) -> Result<(), E> { Ok(()) })*
    };
}

impl<'de> Visitor<'de> for Room {
    type Value = ();

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("JSON")
    }

    accept!(visit_unit(), visit_bool(bool), visit_i64(i64), visit_u64(u64), visit_f64(f64), visit_str(&str));

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<(), A::Error> {
        while items.next_element_seed(self.inside()?)?.is_some() {}
        Ok(())
    }

    fn visit_map<A: MapAccess<'de>>(self, mut members: A) -> Result<(), A::Error> {
        while members.next_key::<String>()?.is_some() {
            members.next_value_seed(self.inside()?)?;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn deep_nesting_is_refused_and_brackets_in_text_are_not() {
        for level in ["[", "{a:", "[']', /* ] */"] {
            assert!(super::parse(&level.repeat(100_000)).unwrap_err().to_string().contains("128 levels"));
        }
        assert!(super::parse(&format!("[null, -1, 0.5, true, '{}']", "[".repeat(1000))).is_ok());
    }
}
