//! A statement that the server sent to the throwaway database, as read from the wire.

use serde::Serialize;

#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Statement {
    /// Cut short if it is very long.
    pub sql: String,
    pub error: Option<SqlError>,
    /// The bound parameters that came as text.
    #[serde(skip)]
    pub parameters: Vec<String>,
    /// Some of the values in its result.
    #[serde(skip)]
    pub values: Vec<Datum>,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct SqlError {
    /// The SQLSTATE.
    pub code: String,
    pub message: String,
}

impl SqlError {
    pub const SYNTAX: &str = "42601";
    pub const READ_ONLY: &str = "25006";
    pub const NO_SUCH_TABLE: &str = "42P01";
}

/// A value of a type that is easily spoiled on its way into JSON.
#[derive(Clone, Debug, PartialEq)]
pub enum Datum {
    /// An integer or a decimal, with all its digits.
    Number(String),
    Date(jiff::civil::Date),
    Instant(jiff::Timestamp),
    Bytes(Vec<u8>),
    /// In the column of this name.
    Null(String),
    /// Text that reads like a NULL, in the column of this name.
    NullWord(String),
}

/// What languages print for a missing value.
pub const NULL_WORDS: [&str; 4] = ["None", "undefined", "<nil>", "nan"];
