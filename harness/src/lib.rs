//! Coverage-guided fuzzing of MCP servers.

// Scaffolding until the executor ties the modules together.
#![allow(dead_code)]

mod http;
mod probe;
mod sandbox;
mod transport;
