//! Live tests: http.
