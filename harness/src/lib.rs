//! Coverage-guided fuzzing of MCP servers.
//!
//! Most users want the `wallfacer` binary. The library's whole public API is [`fuzz_target!`], which defines
//! a cargo-fuzz target.

// Without the CLI, the parts that only its commands use are still compiled.
#![cfg_attr(not(feature = "cli"), allow(dead_code, unused_imports))]

mod checkout;
#[cfg(feature = "cli")]
mod cli;
mod config;
mod executor;
mod interrupt;
mod libfuzzer;
mod locator;
mod probe;
mod run;
mod scratch;
mod sources;
mod store;
mod transport;
mod world;

/// For [`fuzz_target!`] and the binary. Not covered by any promise of stability.
#[doc(hidden)]
pub mod __private {
    #[cfg(feature = "cli")]
    pub use crate::cli::main;
    pub use crate::libfuzzer::launched::focus;
    pub use crate::libfuzzer::{Focus, Input, initialize, mutate, test_one};
}
