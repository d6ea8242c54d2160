//! Where a bug lies in the server's source.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::base::text::{printable, shorten};

/// What a finding's line has to do with its bug.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum LocationKind {
    /// An error was raised there, or in a library that was called there.
    Error,
    /// The server was stuck there, or spent its time there.
    Stall,
    /// It opened the file, ran the program, or sent the statement or request.
    Effect,
    /// It defines the tool, prompt, resource or server. The fault itself lies further in.
    Definition,
}

/// A call in the server's own source.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct SourceFrame {
    pub file: String,
    pub line: u32,
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub function: String,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Place {
    pub kind: LocationKind,
    /// The innermost first, and never empty.
    pub stack: Vec<SourceFrame>,
}

impl LocationKind {
    /// The words before a file and line.
    pub fn lead(self) -> &'static str {
        match self {
            Self::Error => "raised at",
            Self::Stall => "stuck at",
            Self::Effect => "caused at",
            Self::Definition => "defined at",
        }
    }
}

/// An indented line for each frame, safe to show in a terminal.
impl fmt::Display for Place {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let leads = [self.kind.lead()].into_iter().chain(std::iter::repeat("  from"));
        leads.zip(&self.stack).try_for_each(|(lead, frame)| {
            writeln!(
                formatter,
                "  {lead} {}",
                printable(&shorten(&frame.to_string(), 300)).replace('\n', " ")
            )
        })
    }
}

impl fmt::Display for SourceFrame {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}:{}", self.file, self.line)?;
        if self.function.is_empty() { Ok(()) } else { write!(formatter, " in {}", self.function) }
    }
}
