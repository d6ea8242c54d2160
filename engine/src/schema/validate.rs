//! The only module that knows the `jsonschema` crate.

use std::fmt;

use jsonschema::error::ValidationErrorKind;
use jsonschema::{Draft, ValidationError};
use serde_json::Value;

use super::{Unusable, formats, references};
use crate::base::text::shorten;

const MAX_TEXT: usize = 300;

/// Where a value departs from its schema. Paths are JSON pointers.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Mismatch {
    pub instance_path: String,
    pub schema_path: String,
    pub message: String,
}

pub struct Validator(jsonschema::Validator);

impl Validator {
    pub fn new(schema: &Value) -> Result<Self, Unusable> {
        Self::build(schema, false)
    }

    pub fn asserting_formats(schema: &Value) -> Result<Self, Unusable> {
        Self::build(schema, true)
    }

    fn build(schema: &Value, asserts_formats: bool) -> Result<Self, Unusable> {
        if references::fan_out_without_bound(schema) {
            return Err(Unusable::TooLarge);
        }
        let options = || {
            let plain = jsonschema::options().offline().should_validate_formats(asserts_formats);
            let tests = formats::TESTS.into_iter().filter(|_| asserts_formats);
            tests.fold(plain, |options, (format, test)| options.with_format(format, test))
        };
        let older_drafts: &[Draft] =
            if schema.get("$schema").is_some() { &[] } else { &[Draft::Draft7, Draft::Draft4] };
        let in_older_draft =
            || older_drafts.iter().find_map(|draft| options().with_draft(*draft).build(schema).ok());
        options().build(schema).or_else(|error| in_older_draft().ok_or_else(|| unusable(&error))).map(Self)
    }

    pub fn is_valid(&self, value: &Value) -> bool {
        self.0.is_valid(value)
    }

    pub fn first_mismatch(&self, value: &Value) -> Option<Mismatch> {
        self.0.validate(value).err().map(|error| mismatch(&error))
    }
}

fn unusable(error: &ValidationError) -> Unusable {
    match error.kind() {
        ValidationErrorKind::Referencing(_) => Unusable::Unresolved(mismatch(error).message),
        _ => Unusable::Invalid(mismatch(error).to_string()),
    }
}

fn mismatch(error: &ValidationError) -> Mismatch {
    // The value comes first in a message, and a long one would crowd out the complaint.
    let value = shorten(&error.instance().to_string(), MAX_TEXT / 3);
    Mismatch {
        instance_path: shorten(error.instance_path().as_str(), MAX_TEXT),
        schema_path: shorten(error.schema_path().as_str(), MAX_TEXT),
        message: shorten(&error.masked_with(value).to_string(), MAX_TEXT),
    }
}

impl fmt::Display for Mismatch {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.instance_path.as_str() {
            "" => formatter.write_str(&self.message),
            path => write!(formatter, "at {path}, {}", self.message),
        }
    }
}
