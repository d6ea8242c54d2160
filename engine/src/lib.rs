//! The pure half of wallfacer: everything that needs no process, socket or fuzzing engine.
//!
//! A [`program::Program`] is run elsewhere and comes back as a [`trace::Trace`]; oracles turn that into
//! violations, and the search proposes the next program.
//!
//! This crate is an implementation detail of `wallfacer` and has no stable API of its own.

pub mod backtrace;
pub mod catalog;
pub mod conduct;
pub mod effect;
pub mod excuse;
pub mod faulty_line;
pub mod finding;
pub mod frame;
pub mod guard;
pub mod json;
pub mod observation;
pub mod oracle;
pub mod program;
pub mod purpose;
pub mod redact;
pub mod reduce;
pub mod report;
pub mod revision;
pub mod rules;
pub mod schema;
pub mod search;
pub mod stage;
pub mod success;
pub mod summary;
pub mod text;
pub mod trace;
pub mod verdict;
pub mod violation;
