//! The values that all other modules pass around: what a server offers, what is sent, and what comes of it.

pub mod api;
pub mod catalog;
pub mod check;
pub mod effect;
pub mod finding;
pub mod frame;
mod grouping;
pub mod observation;
pub mod place;
pub mod program;
pub mod revision;
pub mod site;
pub mod statement;
pub mod success;
pub mod summary;
pub mod task;
pub mod trace;
pub mod usage;
pub mod verdict;
pub mod violation;
