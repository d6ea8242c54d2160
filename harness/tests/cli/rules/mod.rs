//! Live tests: rules.
