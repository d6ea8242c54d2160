//! Helpers for JSON and text that know nothing of MCP.

pub mod backtrace;
pub mod definition;
pub mod faulty_line;
pub mod json;
pub mod path;
pub mod text;
pub mod uri;
