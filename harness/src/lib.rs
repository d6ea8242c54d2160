//! Coverage-guided fuzzer and invariant tester for MCP servers.
