//! The rule packs of the wallfacer MCP fuzzer.
