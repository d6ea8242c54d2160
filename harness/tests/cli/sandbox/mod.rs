//! Live tests: sandbox.
