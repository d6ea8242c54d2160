//! Live tests: campaigns.
