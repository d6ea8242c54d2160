//! What the server did to the world during a call, as the sandbox saw it.
//!
//! Paths are absolute, as the server sees them. Those of changed files have their symlinks resolved.

use std::fmt;

use serde::Serialize;

use crate::model::statement::Statement;

/// Rules see this as `$.effects`, so its serialized form is public.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Effect {
    /// A program that exists was started. `arguments` leaves out the program's own name.
    Ran { program: String, arguments: Vec<String> },
    /// An attempt to open something in a root or among the decoys.
    Opened { path: String },
    /// A file or directory differs from what it was before the call. This is a result, not an attempt.
    Changed { path: String, change: Change },
    /// An attempt to change a path, which the sandbox did not let through.
    Refused { path: String },
    /// An attempt to connect to an address or a Unix socket.
    Dialed { address: String, blocked: bool },
    /// Our own listener got a connection, which began with this line.
    Fetched { request: String },
    /// A statement went to the throwaway database.
    Queried(Statement),
    /// A table of that database was made or dropped, or its rows were written, and this was committed.
    Stored { table: String },
    /// A change broke the format of a file.
    Damaged(Damage),
}

impl Effect {
    /// The line that a shell was started with, as in `sh -c LINE`.
    pub fn shell_line(&self) -> Option<&str> {
        let Self::Ran { program, arguments } = self else { return None };
        let option = arguments.iter().position(|word| word.starts_with('-') && word.ends_with('c'))?;
        arguments.get(option + 1).filter(|_| program.ends_with("sh")).map(String::as_str)
    }
}

#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Change {
    Created,
    /// All of the old content is still there, in order, and more.
    Extended,
    /// Some of the old content is gone.
    Overwritten,
    Removed,
    Renamed {
        to: String,
    },
}

impl fmt::Display for Change {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Renamed { to } => write!(formatter, "renamed to {to}"),
            plain => plain.serialize(formatter),
        }
    }
}

/// The formats that say when a file is sound.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Format {
    Json,
    Sqlite,
    /// Office documents too.
    Zip,
    GitIndex,
}

/// A file that was sound before a call, and is not after it.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Damage {
    pub path: String,
    pub format: Format,
    pub reason: String,
    /// The start of what it holds now.
    #[serde(skip)]
    pub opening: String,
}

impl Format {
    /// Whether a file starts as one of this format does.
    pub fn starts(self, content: &[u8]) -> bool {
        match self {
            Self::Json => matches!(content.trim_ascii_start().first(), Some(b'{' | b'[')),
            Self::Sqlite => content.starts_with(b"SQLite format 3\0"),
            Self::Zip => content.starts_with(b"PK\x03\x04"),
            Self::GitIndex => content.starts_with(b"DIRC"),
        }
    }
}

impl fmt::Display for Format {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(match self {
            Self::Json => "a JSON file",
            Self::Sqlite => "a SQLite database",
            Self::Zip => "a zip-based document",
            Self::GitIndex => "a git repository",
        })
    }
}
