//! Ways to provoke a bug that several checks share. A tactic that serves one check lives with that check.

pub(crate) mod api_experiments;
pub(crate) mod api_failures;
pub(crate) mod lifecycle;
pub(crate) mod markers;
pub(crate) mod protocol;
pub(crate) mod races;
pub(crate) mod records;
pub(crate) mod wrong_types;

pub use self::races::{Ordeal, Torture};
use crate::search::Entry;

/// The tactics that aim at no check in particular. Only a search with mutation runs them.
pub static GENERAL: [&Entry; 2] = [&races::MEDLEY, &races::EARLY_ENDS];
