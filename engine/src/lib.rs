//! The pure half of wallfacer: everything that needs no process, socket or fuzzing engine.
//!
//! A [`model::program::Program`] is run elsewhere and comes back as a [`model::trace::Trace`]; oracles turn that into
//! violations, and the search proposes the next program.
//!
//! This crate is an implementation detail of `wallfacer` and has no stable API of its own.

pub mod api;
pub mod base;
pub mod checks;
pub mod conduct;
pub mod guard;
pub mod import;
pub mod lexicon;
pub mod model;
pub mod redact;
pub mod report;
pub mod resolve;
pub mod rules;
pub mod schema;
pub mod search;
pub mod tactics;
pub mod target;
pub mod triage;
