//! From a violation to a finding: confirm it, reduce it, verify it.

pub mod excuse;
pub mod reduce;
