//! Live tests: protocol.
