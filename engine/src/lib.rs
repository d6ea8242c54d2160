//! Programs, generation, oracles and findings of the wallfacer MCP fuzzer.
