//! The YAML language of invariants, sequences and packs.
//!
//! A file is [loaded](RuleSet::load) into [`Rule`]s, and every mistake in it is an error then. A rule is
//! [bound](Rule::bind) to a server's tools, which gives [`Instance`]s. An instance is a source of programs
//! and an oracle, and runs nothing itself.

mod assertion;
mod brackets;
mod drift;
mod fixture;
mod generator;
mod grammar;
mod instance;
mod judge;
mod load;
mod node;
mod overrides;
mod parameters;
mod rule;
mod selector;
mod step;
#[cfg(test)]
mod tests;
mod verdict;
mod yaml;

pub use wallfacer_packs::PACKS;

pub use self::drift::Learned;
pub use self::instance::{Bound, Instance, Server};
pub use self::judge::{every_call_oracle, oracle_for};
pub use self::load::{Library, LoadError, RuleSet, Source};
pub use self::parameters::{Origin, Parameter};
pub use self::rule::{Form, Rule};
pub use self::step::Input;
pub use self::verdict::Verdict;
pub use self::yaml::{MAX_FILE_BYTES, parse_any_size as parse_yaml};
