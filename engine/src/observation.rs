//! What a probe inside the server reports besides edges.

/// Two values that the server's code compared.
#[derive(Clone, Debug, PartialEq)]
pub struct Comparison {}

/// A programming error that left the server's own code.
#[derive(Clone, Debug, PartialEq)]
pub struct Exception {
    /// Such as `KeyError`.
    pub kind: String,
    pub message: String,
    pub file: String,
    pub line: u32,
    pub function: String,
}
