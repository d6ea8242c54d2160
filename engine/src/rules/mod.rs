//! The YAML invariant language.
