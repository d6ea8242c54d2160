//! Live tests: fuzzing.
