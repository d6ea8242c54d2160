//! The rule packs of the wallfacer MCP fuzzer. They are a crate so that `cargo package` takes them along.

macro_rules! embed {
    ($($name:literal,)*) => {
        [$(($name, include_str!(concat!("../", $name, ".yaml")))),*]
    };
}

/// Each pack's name and YAML text, in alphabetical order.
pub const PACKS: [(&str, &str); 20] = embed![
    "auth",
    "auth-flow",
    "authorization",
    "context-poisoning",
    "error-shape",
    "idempotency",
    "injection-shell",
    "injection-sql",
    "large-payload",
    "mcp-spec-conformance",
    "pagination",
    "path-traversal",
    "prompt-injection",
    "prompt-injection-v2",
    "rate-limit",
    "secrets-leakage",
    "security",
    "stateful",
    "tool-annotations",
    "unicode",
];
