//! Live tests: coverage.
